"""The Lexicon class: an immutable set of pairs and concepts, with its constructors and operations."""

from __future__ import annotations

import gc
import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from inspect import signature
from itertools import compress, islice
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from gensim_lexicon.io.archive import load_state, save_state
from gensim_lexicon.io.files import ENCODING, FilePath, get_uncompressed_name
from gensim_lexicon.io.frames import FRAME_NAME, Frame, is_frame
from gensim_lexicon.io.tables import TableOptions, TableSource
from gensim_lexicon.io.tables.headers import ColumnsByRole
from gensim_lexicon.lexicon.builder import (
    WORDNET,
    WORDNET_HYPERNYM_WEIGHT,
    LexiconBuilder,
    ReaderOptions,
    TooManyPairsError,
)
from gensim_lexicon.lexicon.concepts import (
    Concepts,
    ConceptTable,
    iter_rows,
    map_concept_names,
    merge_concepts,
)
from gensim_lexicon.lexicon.pairs import (
    RELATIONS,
    Pair,
    PairColumns,
    concatenate_columns,
    find_equal_range,
    is_member,
    pack_pair_keys,
    pack_symmetric_keys,
)
from gensim_lexicon.lexicon.readers.detection import READER_METHODS, detect_lexicon_format
from gensim_lexicon.lexicon.readers.json_layouts import read_json
from gensim_lexicon.lexicon.readers.objects import read_concepts, read_groups, read_mapping, read_pairs
from gensim_lexicon.lexicon.readers.obo import read_obo
from gensim_lexicon.lexicon.readers.ppdb import read_ppdb
from gensim_lexicon.lexicon.readers.rdf import read_rdf
from gensim_lexicon.lexicon.readers.solr import read_solr
from gensim_lexicon.lexicon.readers.table import read_lexicon_table
from gensim_lexicon.lexicon.readers.thesauri import read_adjacency, read_mythes, read_openthesaurus
from gensim_lexicon.lexicon.readers.wordnet import read_wordnet
from gensim_lexicon.lexicon.selection import (
    Relations,
    Threshold,
    prune_broken_cliques,
    prune_dropped_pairs,
    prune_pair_keys,
    select_pairs,
)
from gensim_lexicon.lexicon.storage import pack_state, unpack_state
from gensim_lexicon.lexicon.terms import to_nfc
from gensim_lexicon.lexicon.writers import write_solr, write_table
from gensim_lexicon.utils.arrays import KeyIndexer, make_slices
from gensim_lexicon.utils.tables import Table, Tabular
from gensim_lexicon.utils.validation import LexiconFormat, check_choice

if TYPE_CHECKING:
    import wn

ITERATION_BATCH_SIZE = 65_536


class Lexicon(Tabular):
    """An immutable set of directed pairs of words, and of concepts with names, definitions and links.

    Create one with :meth:`read` or a ``from_*`` method. Files may be compressed. Case is never changed.

    Other Parameters
    ----------------
    symmetric : bool, optional
        Whether to add the reverse of each pair. By default unscored pairs are symmetric and scored
        ones are not. With False, a group pairs its first word with the others.
    relation : Relation or str, optional
        The relation of pairs that have none of their own: "Exclusion" for a list of antonyms.
    source : str, optional
        The name of the pairs' score scale, by default the file's name. "ppdb" and "wordnet"
        have default thresholds.

    Examples
    --------
    >>> lexicon = Lexicon.from_groups([["car", "auto"]]) | Lexicon.from_pairs([("big", "large", 4.5)])
    >>> len(lexicon), len(lexicon.concepts), lexicon["big"][0].paraphrase
    (3, 1, 'large')
    """

    def __init__(
        self,
        words: Sequence[Hashable],
        columns: PairColumns,
        sources: Mapping[str, float | None],
        concepts: ConceptTable,
    ) -> None:
        """Internal. Create a lexicon with ``Lexicon.read`` or a ``Lexicon.from_*`` method."""
        for column in columns:
            column.flags.writeable = False
        self._words = tuple(words)
        self._columns = columns
        self._sources = dict(sources)
        self._concept_table = concepts

    # Constructors

    @classmethod
    def read(cls, path: TableSource, format: LexiconFormat | None = None, **options: Any) -> Self:
        """Read a file in any supported format, or an in-memory table.

        Parameters
        ----------
        path : path or table
            A file, a WordNet database directory, or a pandas, polars or Arrow table.
        format : str, optional
            "table", "ppdb", "solr", "adjacency", "obo", "skos", "owl", "wordnet", "mythes", "openthesaurus",
            "json" or "saved". Required if the file's name and first lines do not identify it.
        **options
            Passed to that format's ``from_*`` method.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("pairs.csv").write_text("car,auto,4.5")
        >>> len(Lexicon.read("pairs.csv", symmetric=True))
        2
        """
        if not isinstance(path, str | os.PathLike):
            return cls.from_table(path, **options)
        name = format.lower() if format else detect_lexicon_format(path)
        check_choice("format", name, LexiconFormat)
        return getattr(cls, READER_METHODS[name])(path, **options)

    @classmethod
    def from_pairs(cls, pairs: Iterable[Iterable[object]], **options: Unpack[ReaderOptions]) -> Self:
        """Create a lexicon from pairs in memory.

        Parameters
        ----------
        pairs : iterable of tuples, or Lexicon
            Each is (word, paraphrase[, score[, relation]]). A lexicon gives its pairs without its concepts.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> Lexicon.from_pairs([("dog", "animal", 3.2, "ForwardEntailment")])["dog"][0].score
        3.2
        """
        return cls._run_reader(read_pairs, "pairs", options, pairs)

    @classmethod
    def from_groups(cls, groups: Iterable[Iterable[Hashable]], **options: Unpack[ReaderOptions]) -> Self:
        """Create a lexicon from synonym sets. Each is a concept, whose words are paired with each other.

        Parameters
        ----------
        groups : iterable of collections
            Each has at most 2,000 words.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> len(Lexicon.from_groups([["sofa", "couch", "settee"]]))
        6
        """
        return cls._run_reader(read_groups, "groups", options, groups)

    @classmethod
    def from_concepts(
        cls, concepts: Mapping[Any, object] | Iterable[Mapping[str, object]], **options: Unpack[ReaderOptions]
    ) -> Self:
        """Create a lexicon from a glossary. The names of a concept are paired with each other.

        Parameters
        ----------
        concepts : dict from id to entry, or list of entries
            An entry is a definition, a list of names, a `Concept`, or a dict with some of "names" (a list,
            or a dict of weights), "definition", "examples", "links" (a dict from type to ids) and "id".
            An entry without names is named by its key. Ids become strings.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> wal = {"names": ["WAL", "write-ahead log"], "links": {"hypernym": "log"}}
        >>> lexicon = Lexicon.from_concepts({"wal": wal, "log": "a record of events"})
        >>> lexicon.concepts["wal"].links, lexicon.concepts["log"].definition
        ({'hypernym': ('log',)}, 'a record of events')
        """
        return cls._run_reader(read_concepts, "concepts", options, concepts)

    @classmethod
    def from_dict(cls, mapping: Mapping[Any, object], **options: Unpack[ReaderOptions]) -> Self:
        """Create a lexicon from each word's paraphrases.

        Parameters
        ----------
        mapping : dict
            From a word to its paraphrases, to (paraphrase, score) tuples, or to a dict of scores.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> Lexicon.from_dict({"big": ["large", "huge"]}).words
        ('big', 'large', 'huge')
        """
        return cls._run_reader(read_mapping, "dict", options, mapping)

    @classmethod
    def from_ppdb(cls, path: FilePath, **options: Unpack[ReaderOptions]) -> Self:
        """Read an official PPDB pack, skipping its syntactic rules.

        Parameters
        ----------
        path : str or os.PathLike
            A 2.0 pack, or a 1.0 pack, which is unscored and unlabelled.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("pack").write_text("[NN] ||| car ||| auto ||| PPDB2.0Score=4.1 ||| 0-0 ||| Equivalence")
        >>> Lexicon.from_ppdb("pack").sources
        {'ppdb': 3.5}
        """
        return cls._read_file(read_ppdb, path, options, options.get("source"))

    @classmethod
    def from_table(
        cls,
        path: TableSource,
        *,
        columns: ColumnsByRole | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
        separator: str | None = None,
        sheet: str | None = None,
        encoding: str = ENCODING,
        **options: Unpack[ReaderOptions],
    ) -> Self:
        r"""Read a table of pairs, of terms with lists of synonyms, or of terms with definitions.

        Parameters
        ----------
        path : path or table
            CSV, TSV, SSSOM, a workbook, or a pandas, polars or Arrow table. Without a header its columns are
            word, paraphrase[, score[, relation]].
        columns : dict, optional
            From a role to a column's name or number, a list of them, or None for no column. The roles are
            "id", "name", "synonyms", "synonym", "antonyms", "antonym", "definition", "example", "score",
            "relation", "obsolete", "broader", "narrower", "related", "part_of" and "see_also". A plural role
            has a list in each cell. Other roles are recognized by their usual column names.
        header : bool, optional
            Whether there is a header. By default it is recognised by its column names.
        delimiter : str, optional
            By default a tab, semicolon, comma, bar or space, detected from the rows.
        separator : str, optional
            The characters that separate synonyms within a cell. Passing it makes every row a term
            and its synonyms. By default a bar, semicolon or comma, in columns with plural names.
        sheet : str, optional
            The name of a workbook's sheet. By default the only one that has data, or else a header.
        encoding : str
            The encoding of a text file.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("terms.csv").write_text('Term,Synonyms,Definition\ncar,"auto, motor",a road vehicle\n')
        >>> [(list(car.names), car.definition) for car in Lexicon.from_table("terms.csv").concepts.values()]
        [(['car', 'auto', 'motor'], 'a road vehicle')]
        """
        table_options = TableOptions(
            columns=columns, header=header, delimiter=delimiter, sheet=sheet, encoding=encoding
        )
        return cls._read_file(read_lexicon_table, path, options, separator, table_options)

    @classmethod
    def from_solr(cls, path: FilePath, *, encoding: str = ENCODING, **options: Unpack[ReaderOptions]) -> Self:
        """Read a Solr or Elasticsearch synonyms file, with Lucene's semantics.

        Parameters
        ----------
        path : str or os.PathLike
            A line ``a, b`` is a concept, and ``a => b`` is a directed pair.
        encoding : str
            The file's encoding.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("synonyms.txt").write_text("telly, tv => television")
        >>> [pair[:2] for pair in Lexicon.from_solr("synonyms.txt")]
        [('telly', 'television'), ('tv', 'television')]
        """
        return cls._read_file(read_solr, path, options, encoding)

    @classmethod
    def from_adjacency(
        cls, path: FilePath, *, encoding: str = ENCODING, **options: Unpack[ReaderOptions]
    ) -> Self:
        """Read an adjacency list, the format of retrofitting lexicons.

        Parameters
        ----------
        path : str or os.PathLike
            On each line, a word and then its neighbors.
        encoding : str
            The file's encoding.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("neighbors.txt").write_text("big large huge")
        >>> [pair.paraphrase for pair in Lexicon.from_adjacency("neighbors.txt")["big"]]
        ['large', 'huge']
        """
        return cls._read_file(read_adjacency, path, options, encoding)

    @classmethod
    def from_obo(
        cls,
        path: FilePath,
        *,
        scopes: str | Iterable[str] = "EXACT",
        encoding: str = ENCODING,
        **options: Unpack[ReaderOptions],
    ) -> Self:
        r"""Read an OBO ontology, with a concept for each term that is not obsolete.

        Parameters
        ----------
        path : str or os.PathLike
            A file in OBO format 1.0 to 1.4.
        scopes : str or list of str
            The synonyms to read. "EXACT" and "RELATED" ones are names of the term. "NARROW" and "BROAD"
            ones are paired with its names as entailments.
        encoding : str
            The file's encoding.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("body.obo").write_text('[Term]\nid: B:1\nname: kidney\nsynonym: "ren" EXACT []\n')
        >>> Lexicon.from_obo("body.obo").concepts["B:1"].names
        {'kidney': 1.0, 'ren': 1.0}
        """
        return cls._read_file(read_obo, path, options, scopes, encoding)

    @classmethod
    def from_skos(
        cls,
        path: FilePath,
        *,
        language: str | None = None,
        scopes: str | Iterable[str] = "EXACT",
        **options: Unpack[ReaderOptions],
    ) -> Self:
        """Read the non-deprecated concepts and classes of a SKOS thesaurus or an OWL ontology.

        `from_skos` and `from_owl` are the same method, since files mix the two vocabularies.

        Parameters
        ----------
        path : str or os.PathLike
            RDF/XML, Turtle, N-Triples or JSON-LD, detected from the content.
        language : str, optional
            A tag such as "en", which also matches "en-GB" and untagged text. Required if there are several.
        scopes : str or list of str
            As for :meth:`from_obo`, in an ontology whose synonyms have scopes.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> prefix = "@prefix s: <http://www.w3.org/2004/02/skos/core#> . "
        >>> _ = Path("home.ttl").write_text(prefix + '<urn:x:1> s:prefLabel "sofa"; s:altLabel "couch" .')
        >>> Lexicon.from_skos("home.ttl").concepts["urn:x:1"].name
        'sofa'
        """
        return cls._read_file(read_rdf, path, options, language, scopes)

    from_owl = from_skos

    @classmethod
    def from_json(
        cls,
        path: FilePath,
        *,
        scopes: str | Iterable[str] = "EXACT",
        encoding: str = ENCODING,
        **options: Unpack[ReaderOptions],
    ) -> Self:
        """Read synonyms or an ontology from JSON.

        Parameters
        ----------
        path : str or os.PathLike
            An object from each word to a list of synonyms, a list of groups, Algolia's export or OBO Graphs.
        scopes : str or list of str
            As for :meth:`from_obo`, in OBO Graphs.
        encoding : str
            The file's encoding.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("synonyms.json").write_text('{"sofa": ["couch", "settee"]}')
        >>> Lexicon.from_json("synonyms.json").words
        ('sofa', 'couch', 'settee')
        """
        return cls._read_file(read_json, path, options, scopes, encoding)

    @classmethod
    def from_wordnet(
        cls,
        wordnet: FilePath | wn.Wordnet,
        *,
        hypernym_weight: float = WORDNET_HYPERNYM_WEIGHT,
        language: str | None = None,
        encoding: str = ENCODING,
        **options: Unpack[ReaderOptions],
    ) -> Self:
        """Read a wordnet's synsets, and pairs of synonyms, hypernyms (entailment) and antonyms (Exclusion).

        A pair scores from 0 to 1, by how dominant the sense that links it is for both words.

        Parameters
        ----------
        wordnet : path or wn.Wordnet
            A WordNet database directory or its zip archive, WN-LMF XML, a table of the Open Multilingual
            Wordnet, a Prolog file as used by Elasticsearch, or a wordnet opened with the ``wn`` package.
        hypernym_weight : float
            Multiplies the scores of hypernym pairs. 0 omits them.
        language : str, optional
            A tag such as "sv", to select from a WN-LMF file that has several. By default its first.
        encoding : str
            The encoding of a single-file wordnet.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("wn-data-fra.tab").write_text("02084071-n\\tfra:lemma\\tchien")
        >>> Lexicon.from_wordnet("wn-data-fra.tab").concepts["02084071-n"].name
        'chien'
        """
        options = {"source": WORDNET, **options}
        if isinstance(wordnet, str | os.PathLike):
            return cls._read_file(read_wordnet, wordnet, options, hypernym_weight, encoding, language)
        return cls._run_reader(read_wordnet, WORDNET, options, wordnet, hypernym_weight, encoding)

    @classmethod
    def from_mythes(
        cls, path: FilePath, *, encoding: str | None = None, **options: Unpack[ReaderOptions]
    ) -> Self:
        r"""Read a LibreOffice thesaurus, with a concept for each meaning.

        Parameters
        ----------
        path : str or os.PathLike
            The ``.dat`` file.
        encoding : str, optional
            Overrides the encoding declared in its first line.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("th_en.dat").write_text("UTF-8\nhot|1\n(adj)|warm|cold (antonym)\n")
        >>> [(pair.paraphrase, pair.relation.value) for pair in Lexicon.from_mythes("th_en.dat")["hot"]]
        [('warm', 'Unlabelled'), ('cold', 'Exclusion')]
        """
        return cls._read_file(read_mythes, path, options, encoding)

    @classmethod
    def from_openthesaurus(
        cls, path: FilePath, *, encoding: str = ENCODING, **options: Unpack[ReaderOptions]
    ) -> Self:
        """Read OpenThesaurus's text file, with a concept for each line.

        Parameters
        ----------
        path : str or os.PathLike
            Terms are separated by semicolons. Text in brackets is dropped.
        encoding : str
            The file's encoding.
        **options
            `symmetric`, `relation` and `source`: see :class:`Lexicon`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("openthesaurus.txt").write_text("Auto;Wagen;Karre (ugs.)")
        >>> Lexicon.from_openthesaurus("openthesaurus.txt").words
        ('Auto', 'Wagen', 'Karre')
        """
        return cls._read_file(read_openthesaurus, path, options, encoding)

    # Inspection

    @property
    def words(self) -> tuple[Any, ...]:
        """The distinct words, from either side of the pairs.

        Examples
        --------
        >>> Lexicon.from_groups([["car", "auto"]]).words
        ('car', 'auto')
        """
        return self._words

    @cached_property
    def names(self) -> tuple[Any, ...]:
        """The words of the pairs, and then the names of concepts that are in no pair.

        Examples
        --------
        >>> Lexicon.from_concepts({"1": ["bus"], "2": ["car", "auto"]}).names
        ('car', 'auto', 'bus')
        """
        return tuple(dict.fromkeys([*self._words, *self._concept_table.names]))

    @cached_property
    def concepts(self) -> Concepts:
        """A read-only mapping from id to :class:`Concept`. ``concepts.named(name)`` looks up by name.

        Examples
        --------
        >>> car = {"names": ["car", "auto"], "definition": "a vehicle"}
        >>> concepts = Lexicon.from_concepts({"C1": car}).concepts
        >>> concepts["C1"].definition, list(concepts.named("auto"))
        ('a vehicle', ['C1'])
        """
        return Concepts(self._concept_table)

    @property
    def concept_table(self) -> ConceptTable:
        """The concepts as read-only columns.

        Examples
        --------
        >>> Lexicon.from_groups([["car", "auto"]]).concept_table.senses.name.tolist()
        [0, 1]
        """
        return self._concept_table

    @property
    def columns(self) -> PairColumns:
        """The pairs as read-only arrays, sorted by word and then paraphrase.

        Examples
        --------
        >>> Lexicon.from_pairs([("car", "auto", 4.5)], source="ppdb").columns.score.tolist()
        [4.5]
        """
        return self._columns

    @property
    def sources(self) -> dict[str, float | None]:
        """The default threshold of each source. None accepts every score.

        Examples
        --------
        >>> Lexicon.from_pairs([("car", "auto", 4.5)], source="ppdb").sources
        {'ppdb': 3.5}
        """
        return dict(self._sources)

    def scores_of(self, source: str) -> np.ndarray:
        """Return the scores of one source's scored pairs.

        Parameters
        ----------
        source : str
            One of `sources`.

        Examples
        --------
        >>> Lexicon.from_pairs([("car", "auto", 4.5)], source="ppdb").scores_of("ppdb").tolist()
        [4.5]
        """
        scores = self._columns.score[self._columns.source == list(self._sources).index(source)]
        return scores[~np.isnan(scores)]

    def describe_source(self, source: str) -> str:
        """Format a source's name, score range and default threshold as text.

        Parameters
        ----------
        source : str
            One of `sources`.

        Examples
        --------
        >>> print(Lexicon.from_pairs([("car", "auto", 4.5)], source="ppdb").describe_source("ppdb"))
        'ppdb': scores 4.5 to 4.5, default threshold 3.5
        """
        scores, threshold = self.scores_of(source), self._sources[source]
        if not len(scores):
            return f"{source!r}: no scores"
        default = "" if threshold is None else f", default threshold {threshold:g}"
        return f"{source!r}: scores {scores.min():g} to {scores.max():g}{default}"

    def table(self, most: int = 10) -> Table:
        """Return the first pairs as a table, which notebooks display.

        Parameters
        ----------
        most : int
            The maximum number of pairs.

        Examples
        --------
        >>> Lexicon.from_pairs([("car", "auto", 4.5)]).table().records()[0]["paraphrase"]
        'auto'
        """
        return Table(Pair._fields, list(islice(self, most)), caption=repr(self).strip("<>"))

    def summary(self) -> Table:
        """Tabulate the pair count and score range by source and relation, with concept counts as caption.

        Examples
        --------
        >>> Lexicon.from_groups([["car", "auto"]]).summary()
        1 concepts with 2 names, 0 definitions and 0 links
        source  relation    pairs  lowest  highest  threshold
        groups  Unlabelled      2       -        -  -
        """
        rows = []
        for index, (source, threshold) in enumerate(self._sources.items()):
            pairs = self._columns.take(self._columns.source == index)
            for code in np.unique(pairs.relation):
                scores = pairs.score[pairs.relation == code]
                score_range = float(np.fmin.reduce(scores)), float(np.fmax.reduce(scores))
                rows.append((source, RELATIONS[code], len(scores), *score_range, threshold))
        caption = self._concept_table.describe_counts() if self._concept_table else ""
        return Table(["source", "relation", "pairs", "lowest", "highest", "threshold"], rows, caption)

    def __len__(self) -> int:
        return len(self._columns.word)

    def __bool__(self) -> bool:
        return bool(len(self) or self._concept_table)

    def __iter__(self) -> Iterator[Pair]:
        for rows in make_slices(len(self), ITERATION_BATCH_SIZE):
            yield from self._iter_pairs(rows)

    def __contains__(self, word: Hashable) -> bool:
        return word in self._word_to_index

    def __getitem__(self, word: Hashable) -> list[Pair]:
        """Return the pairs from `word`, highest score first. Raise KeyError if it is in no pair."""
        pairs = self._iter_pairs(find_equal_range(self._columns.word, self._word_to_index[word]))
        return sorted(pairs, key=lambda pair: math.inf if pair.score is None else -pair.score)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lexicon):
            return NotImplemented
        return len(self) == len(other) and self.concepts == other.concepts and set(self) == set(other)

    def __hash__(self) -> int:
        return hash((len(self), len(self._words)))

    def __repr__(self) -> str:
        sources = "".join(f"; {self.describe_source(source)}" for source in self._sources)
        concepts = f", {len(self._concept_table):,} concepts" if self._concept_table else ""
        return f"<Lexicon of {len(self):,} pairs, {len(self._words):,} words{concepts}{sources}>"

    # Operations

    def __or__(self, other: Lexicon) -> Self:
        """Return the union. Sources with the same name are merged, as are concepts with the same id."""
        if not isinstance(other, Lexicon):
            return NotImplemented
        word_ids, source_ids = KeyIndexer(), KeyIndexer()
        parts = [
            part._columns.remap_words(word_ids.encode_keys(part._words))._replace(
                source=source_ids.encode_keys(part._sources, np.uint16)[part._columns.source]
            )
            for part in (self, other)
        ]
        thresholds = other._sources | self._sources
        sources = {source: thresholds[source] for source in source_ids}
        concepts = merge_concepts(self._concept_table, other._concept_table)
        return self._from_unsorted(list(word_ids), concatenate_columns(*parts), sources, concepts)

    def filter(self, keep: Callable[[Pair], object]) -> Self:
        """Return a lexicon of the pairs that satisfy a predicate.

        If the words of a removed pair name the same concept, one of them is removed from that concept.
        Definitions and links are kept.

        Parameters
        ----------
        keep : callable
            Takes a pair, and returns whether to keep it.

        Examples
        --------
        >>> Lexicon.from_pairs([("a", "b", 1), ("a", "c", 5)]).filter(lambda pair: pair.score > 2).words
        ('a', 'c')
        """
        is_kept = np.fromiter((bool(keep(pair)) for pair in self), bool, len(self))
        return self._select_rows(is_kept, prune_dropped_pairs(self, ~is_kept))

    def map_words(self, function: Callable[[Any], Hashable]) -> Self:
        """Apply a function to each word and name. Ids, definitions and examples are unchanged.

        A pair whose two words become equal is dropped.

        Parameters
        ----------
        function : callable
            Takes a word, and returns its replacement.

        Examples
        --------
        >>> Lexicon.from_groups([["Car", "Auto"]]).map_words(str.lower).words
        ('car', 'auto')
        """
        word_ids, mapped = KeyIndexer(), dict(zip(self.names, map(function, self.names), strict=True))
        columns = self._columns.remap_words(word_ids.encode_keys(map(mapped.__getitem__, self._words)))
        concepts = map_concept_names(self._concept_table, mapped.__getitem__)
        return self._from_unsorted(list(word_ids), columns.drop_self_pairs(), self._sources, concepts)

    def without(self, pairs: Iterable[Sequence[Any]], symmetric: bool = True) -> Self:
        """Return a lexicon without the given pairs, regardless of their scores, relations and sources.

        If both words name the same concept, one is removed from it. Definitions and links are kept.

        Parameters
        ----------
        pairs : iterable of tuples, or Lexicon
            Only the first two items of a tuple are used. Pairs that this lexicon lacks are ignored.
        symmetric : bool
            Whether to remove the reverse of each pair too.

        Examples
        --------
        >>> lexicon = Lexicon.from_groups([["car", "auto", "bus"]]).without([("car", "bus"), ("auto", "bus")])
        >>> [list(concept.names) for concept in lexicon.concepts.values()]
        [['car', 'auto']]
        """
        name_to_index = KeyIndexer(self.names)
        indices = []
        for pair in pairs:
            if isinstance(pair, str):
                raise TypeError(f"pairs must contain (word, paraphrase) tuples, not the string {pair!r}")
            word, paraphrase, *_ = pair
            indices.append((name_to_index[word], name_to_index[paraphrase]))
        first, second = np.array(indices, np.int32).reshape(-1, 2).T
        symmetric_keys = pack_symmetric_keys(first, second)
        removed_keys = symmetric_keys if symmetric else pack_pair_keys(first, second)
        is_kept = ~is_member(self._columns.pack_keys(), removed_keys)
        return self._select_rows(is_kept, prune_pair_keys(self, symmetric_keys, is_kept))

    # Serialization

    def save(self, path: FilePath) -> None:
        """Write a pickle-free binary file that loads fast. Words must be strings or integers.

        Parameters
        ----------
        path : str or os.PathLike
            By convention it ends in ``.npz``.

        Examples
        --------
        >>> lexicon = Lexicon.from_groups([["car", "auto"]])
        >>> lexicon.save("cars.npz")
        >>> Lexicon.read("cars.npz") == lexicon
        True
        """
        state = self.to_state()
        for word in state["words"] + state["names"]:
            if not isinstance(word, str | int):
                raise TypeError(f"only strings and integers can be saved as words, not {word!r}")
        save_state(state, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Load a file that :meth:`save` wrote.

        Parameters
        ----------
        path : str or os.PathLike
            It may be from an earlier release.

        Examples
        --------
        >>> Lexicon.from_groups([["car", "auto"]]).save("cars.npz")
        >>> Lexicon.load("cars.npz").words
        ('car', 'auto')
        """
        return load_state(path, cls.from_state, "Lexicon.save")

    def to_table(self, path: FilePath) -> None:
        """Write a table that :meth:`from_table` reads back unchanged, with the concepts below the pairs.

        In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

        Parameters
        ----------
        path : str or os.PathLike
            It is CSV or a workbook if it ends in ``.csv`` or ``.xlsx``, and otherwise TSV.

        Examples
        --------
        >>> lexicon = Lexicon.from_groups([["car", "auto"]])
        >>> lexicon.to_table("cars.csv")
        >>> Lexicon.read("cars.csv") == lexicon
        True
        """
        write_table(self, path)

    def to_solr(self, path: FilePath, threshold: Threshold = None, relations: Relations = None) -> None:
        """Write a Solr synonyms file of the pairs that training with the same settings would accept.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.
        threshold, relations
            As for :class:`LexiconWord2Vec`.

        Examples
        --------
        >>> from pathlib import Path
        >>> lexicon = Lexicon.from_groups([["car", "auto"]]) | Lexicon.from_pairs([("tv", "telly", 1)])
        >>> lexicon.to_solr("s.txt")
        >>> Path("s.txt").read_text().splitlines()
        ['car, auto', 'tv => tv, telly']
        """
        write_solr(select_pairs(self, threshold, relations).accepted if self else self, path)

    def to_state(self) -> dict[str, Any]:
        """Return the lexicon as builtins and NumPy arrays, which unpickle without this package.

        Examples
        --------
        >>> Lexicon.from_groups([["car", "auto"]]).to_state()["format"]
        2
        """
        return pack_state(self._words, self._columns, self._sources, self._concept_table)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Restore a lexicon from the result of :meth:`to_state`.

        Parameters
        ----------
        state : dict
            From this release or an earlier one.

        Examples
        --------
        >>> Lexicon.from_state(Lexicon.from_groups([["car", "auto"]]).to_state()).words
        ('car', 'auto')
        """
        return cls(*unpack_state(state))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)

    # Implementation

    @classmethod
    def _read_file(
        cls, reader: Callable[..., None], source: TableSource, options: ReaderOptions, *arguments: Any
    ) -> Self:
        path = source if isinstance(source, str | os.PathLike) else FRAME_NAME
        default_source = get_uncompressed_name(path) if path is source else "table"
        try:
            lexicon = cls._run_reader(reader, default_source, options, source, *arguments)
        except TooManyPairsError as error:
            raise ValueError(f"{path}: {error}") from error
        if not lexicon:
            raise ValueError(f"{path} holds no pairs or concepts: it is empty, or is in another format")
        text = "\n".join([*lexicon.words, *map(str, lexicon.concept_table.names)])
        return lexicon if text.isascii() or text == to_nfc(text) else lexicon.map_words(to_nfc)

    @classmethod
    def _run_reader(
        cls, reader: Callable[..., None], default_source: str, options: ReaderOptions, *arguments: Any
    ) -> Self:
        if unknown := options.keys() - ReaderOptions.__annotations__.keys():
            raise TypeError(f"the reader of {default_source} takes no option {min(unknown)!r}")
        builder = LexiconBuilder(default_source, **options)
        with _disable_garbage_collection():
            reader(builder, *arguments)
            lexicon = cls._from_unsorted(*builder.build())
        if builder.clique_ids:
            return lexicon._select_rows(slice(None), prune_broken_cliques(lexicon, builder.clique_ids))
        return lexicon

    @classmethod
    def _from_unsorted(
        cls,
        words: Sequence[Hashable],
        columns: PairColumns,
        sources: Mapping[str, float | None],
        concepts: ConceptTable,
    ) -> Self:
        return cls(words, columns.deduplicate_rows(), sources, concepts)._drop_unused_words()

    def _select_rows(self, rows: np.ndarray | slice, concepts: ConceptTable | None = None) -> Self:
        """Return a lexicon of the pairs in `rows`, with `concepts` or by default the current ones."""
        concepts = self._concept_table if concepts is None else concepts
        return type(self)(self._words, self._columns.take(rows), self._sources, concepts)._drop_unused_words()

    def _drop_unused_words(self) -> Self:
        is_paired = self._columns.mark_paired_words(len(self._words))
        if is_paired.all():
            return self
        columns = self._columns.remap_words(np.cumsum(is_paired, dtype=np.int32) - 1)
        words = list(compress(self._words, is_paired.tolist()))
        return type(self)(words, columns, self._sources, self._concept_table)

    def _iter_pairs(self, rows: slice) -> Iterator[Pair]:
        words, sources = self._words, list(self._sources)
        for word, paraphrase, score, relation, source in iter_rows(self._columns[: len(Pair._fields)], rows):
            score = None if math.isnan(score) else score
            yield Pair(words[word], words[paraphrase], score, RELATIONS[relation], sources[source])

    @cached_property
    def _word_to_index(self) -> dict[Hashable, int]:
        return {word: index for index, word in enumerate(self._words)}

    @cached_property
    def _name_indices(self) -> np.ndarray:
        """The index into `names` of each name in the concept table."""
        return KeyIndexer(self._word_to_index).encode_keys(self._concept_table.names)


LexiconLike = Lexicon | Mapping[Any, Any] | FilePath | Frame


def as_lexicon(lexicon: LexiconLike) -> Lexicon:
    """Convert a `lexicon=` argument: a Lexicon, a dict of word -> paraphrases, a path or a table."""
    if isinstance(lexicon, Lexicon):
        return lexicon
    if isinstance(lexicon, Mapping):
        return Lexicon.from_dict(lexicon)
    if isinstance(lexicon, str | os.PathLike) or is_frame(lexicon):
        return Lexicon.read(lexicon)
    raise TypeError(
        "lexicon must be a Lexicon, a dict of word -> paraphrases, a path, or a pandas, polars or Arrow "
        f"table, not {type(lexicon).__name__}. For a list, use Lexicon.from_pairs or Lexicon.from_groups"
    )


def list_reader_options(format: str) -> set[str]:
    """Return the keyword arguments that the reader of `format` accepts."""
    _, *parameters = signature(getattr(Lexicon, READER_METHODS[format])).parameters
    return {
        name for key in parameters for name in (ReaderOptions.__annotations__ if key == "options" else [key])
    }


def build_senses_table(lexicon: Lexicon, name: Hashable) -> Table:
    """Tabulate the concepts that have `name`, with its most frequent sense first."""
    if not (concepts := lexicon.concepts.named(name)):
        raise ValueError(f"the lexicon has no concept named {name!r}")
    rows = [
        (key, concept.names[name], list(concept.names), concept.definition)
        for key, concept in concepts.items()
    ]
    return Table(["id", "share", "names", "definition"], rows)


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Cycle detection among a reader's millions of objects would take a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
