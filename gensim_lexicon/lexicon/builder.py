"""Accumulates the pairs and concepts that a reader finds, and applies the rules common to all readers."""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Iterable, Sequence
from typing import TypedDict

import numpy as np

from gensim_lexicon.lexicon.concepts import (
    ANTONYM,
    ConceptTable,
    Links,
    Senses,
    canonicalize_concepts,
    format_group_id,
    normalize_link_type,
)
from gensim_lexicon.lexicon.pairs import (
    RELATION_CODES,
    PairColumns,
    Relation,
    build_pair_columns,
    concatenate_columns,
)
from gensim_lexicon.lexicon.terms import normalize_whitespace
from gensim_lexicon.utils.arrays import KeyIndexer

PPDB, PPDB_1, WORDNET = "ppdb", "ppdb1", "wordnet"
# For the sources whose score scale is known. Any other source accepts every score by default.
DEFAULT_THRESHOLDS = {PPDB: 3.5, WORDNET: 0.1}
# A hypernym is a weaker match than a synonym, so it needs more dominant senses to pass the threshold.
WORDNET_HYPERNYM_WEIGHT = 0.25

MAX_GROUP_SIZE = 2000
# A group of n words makes n * (n - 1) pairs, so a small file could otherwise exhaust memory.
# The limit grows with the number of names, which keeps the cost linear in the size of the input.
BASE_PAIR_LIMIT, MAX_PAIRS_PER_NAME, MAX_PAIRS_FROM_GROUPS = 20_000_000, 100, 100_000_000

# The arguments of the Lexicon constructor: words, pairs, default threshold by source, and concepts.
LexiconContents = tuple[list[Hashable], PairColumns, dict[str, float | None], ConceptTable]


class TooManyPairsError(ValueError):
    """Expanding groups into pairs would exceed a size limit."""


class ReaderOptions(TypedDict, total=False):
    """The keyword arguments common to all readers, documented in :class:`Lexicon`."""

    symmetric: bool | None
    relation: str | None
    source: str


class LexiconBuilder:
    """Accumulates one lexicon. The keyword arguments are the `ReaderOptions`."""

    def __init__(
        self,
        default_source: str,
        /,
        symmetric: bool | None = None,
        relation: str | None = None,
        source: str | None = None,
    ) -> None:
        if not isinstance(source, str | None):
            raise TypeError(f"source must be a string, not {source!r}")
        self.source = source or default_source
        self.symmetric = symmetric
        self.relation = Relation.UNLABELLED if relation is None else Relation(relation)
        self.word_ids = KeyIndexer()
        self.source_ids = KeyIndexer()
        self.concepts = ConceptBuilder(self.word_ids)
        self.table: ConceptTable | None = None  # set by a reader that pairs the concepts' names itself
        self.clique_ids: set[str] = set()  # the concepts in `table` whose names should all be paired
        self.replaced: set[str] = set()  # the words that a Solr rule replaces by their paraphrases
        self._blocks: list[PairColumns] = []
        self._words, self._paraphrases, self._scores = array("i"), array("i"), array("d")
        self._relations, self._sources, self._symmetric_flags = array("B"), array("H"), array("B")

    def add_pairs(
        self,
        word: Hashable,
        paraphrases: Iterable[Hashable],
        score: float = math.nan,
        relation: Relation | None = None,
        source: str | None = None,
        symmetric: bool | None = None,
    ) -> None:
        """Pair `word` with each paraphrase. `symmetric` is the format's default, which the user overrides."""
        word_id, source_id = self.word_ids[word], self.source_ids[source or self.source]
        code = RELATION_CODES[relation or self.relation]
        is_symmetric = self._is_symmetric(math.isnan(score) if symmetric is None else symmetric)
        for paraphrase in paraphrases:
            self._words.append(word_id)
            self._paraphrases.append(self.word_ids[paraphrase])
            self._scores.append(score)
            self._relations.append(code)
            self._sources.append(source_id)
            self._symmetric_flags.append(is_symmetric)

    def add_columns(
        self,
        words: Sequence[str],
        paraphrases: Sequence[str],
        scores: list[float],
        codes: list[int],
        source: str,
    ) -> None:
        """Add directed pairs in bulk, which is faster than `add_pairs`. `codes` are relation codes."""
        self._words.extend(map(self.word_ids.__getitem__, words))
        self._paraphrases.extend(map(self.word_ids.__getitem__, paraphrases))
        self._scores.fromlist(scores)
        self._relations.fromlist(codes)
        self._sources += array("H", [self.source_ids[source]]) * len(words)
        self._symmetric_flags += array("B", [self._is_symmetric(False)]) * len(words)

    def add_block(self, columns: PairColumns, symmetric: np.ndarray | bool) -> None:
        """Add pairs that are already encoded with `word_ids` and `source_ids`."""
        mask = np.broadcast_to(symmetric if self.symmetric is None else self.symmetric, len(columns.word))
        self._blocks += [columns, columns.take(mask.astype(bool)).swap_direction()]

    def add_group(self, group: Sequence[Hashable]) -> None:
        """Add an anonymous concept or, if not symmetric, pair the first word with the others."""
        if self._is_symmetric(True):
            self.concepts.add_names(self.concepts.allocate_id(), group)
        elif group:
            self.add_pairs(group[0], [word for word in group if word != group[0]])

    def build(self) -> LexiconContents:
        """Return the contents, with the pairs unsorted. The builder cannot be used afterwards."""
        table = self.concepts.build() if self.table is None else self.table
        if table and self.table is None:
            self._add_concept_pairs(table)
            if self.relation not in (Relation.UNLABELLED, Relation.EQUIVALENCE):
                table = ConceptTable()  # a group of antonyms, for example, is not a concept
        arrays = self._words, self._paraphrases, self._scores, self._relations, self._sources
        is_replaced = np.zeros(len(self.word_ids), bool)
        is_replaced[[self.word_ids[word] for word in self.replaced if word in self.word_ids]] = True
        word_column, *other_columns = map(np.asarray, arrays)
        columns = PairColumns._make([word_column, *other_columns, is_replaced[word_column]])
        is_symmetric = np.frombuffer(self._symmetric_flags, bool)
        if is_symmetric.any() or self._blocks:
            columns = concatenate_columns(columns, columns.take(is_symmetric).swap_direction(), *self._blocks)
        thresholds = {source: DEFAULT_THRESHOLDS.get(source) for source in self.source_ids}
        words = list(self.word_ids)
        self.word_ids.clear()  # free the memory before the pairs are sorted
        self._blocks.clear()
        return words, columns, thresholds, table

    def _is_symmetric(self, default: bool) -> bool:
        return default if self.symmetric is None else bool(self.symmetric)

    def _add_concept_pairs(self, table: ConceptTable) -> None:
        """Pair the names of each concept with each other, and with the names of its antonyms."""
        words = self.word_ids.encode_keys(table.names)[table.senses.name]
        source = self.source_ids[self.source]

        def build_block(left: np.ndarray, right: np.ndarray, relation: Relation) -> PairColumns:
            return build_pair_columns(words[left], words[right], math.nan, RELATION_CODES[relation], source)

        if self._is_symmetric(True):
            left, right = expand_concepts(table)
        else:
            right = np.setdiff1d(np.arange(len(words)), table.starts)
            left = table.starts[table.senses.concept[right]]
        self.add_block(build_block(left, right, self.relation), True)
        antonyms = table.select_links(ANTONYM)
        left, right = expand_links(table, antonyms.source, antonyms.target)
        self.add_block(build_block(left, right, Relation.EXCLUSION).drop_self_pairs(), True)


class ConceptBuilder:
    """Accumulates a concept table. The data of an id may arrive in any order, and with duplicates."""

    def __init__(self, name_ids: KeyIndexer) -> None:
        self.name_ids = name_ids
        self.ids, self._link_types = KeyIndexer(), KeyIndexer()
        self._concepts, self._names, self._weights = array("i"), array("i"), array("d")
        self._links = array("i")
        self._definitions: dict[int, str] = {}
        self._examples: dict[int, list[str]] = {}

    def allocate_id(self) -> str:
        """Return a new id for an anonymous concept."""
        concept_id = format_group_id(len(self.ids))
        self.ids[concept_id]  # the lookup registers it, so that the next id differs
        return concept_id

    def add_names(
        self, concept_id: str, names: Sequence[Hashable], weights: Iterable[float] | None = None
    ) -> None:
        self._concepts.fromlist([self.ids[concept_id]] * len(names))
        self._names.fromlist([*map(self.name_ids.__getitem__, names)])
        self._weights.fromlist([1.0] * len(names) if weights is None else list(weights))

    def add_name(self, concept_id: str, name: Hashable, weight: float = 1.0) -> None:
        """Equivalent to `add_names` for one name, and faster."""
        self._concepts.append(self.ids[concept_id])
        self._names.append(self.name_ids[name])
        self._weights.append(weight)

    def add_definition(self, concept_id: str, text: str) -> None:
        """A concept keeps its first definition."""
        if text := normalize_whitespace(text):
            self._definitions.setdefault(self.ids[concept_id], text)

    def add_example(self, concept_id: str, text: str) -> None:
        if text := normalize_whitespace(text):
            self._examples.setdefault(self.ids[concept_id], []).append(text)

    def add_link(self, source: str, link_type: str, target: str) -> None:
        link_type, is_inverse = normalize_link_type(link_type)
        endpoints = [self.ids[source], self.ids[target]]
        self._links.fromlist([*(endpoints[::-1] if is_inverse else endpoints), self._link_types[link_type]])

    def build(self) -> ConceptTable:
        if not self.ids:
            return ConceptTable()
        definitions, examples = [""] * len(self.ids), [""] * len(self.ids)
        for index, text in self._definitions.items():
            definitions[index] = text
        for index, texts in self._examples.items():
            examples[index] = "\n".join(dict.fromkeys(texts))
        senses = Senses(*map(np.asarray, (self._concepts, self._names, self._weights)))
        links = Links(*np.asarray(self._links).reshape(-1, 3).T)
        ids, names, types = list(self.ids), list(self.name_ids), list(self._link_types)
        return canonicalize_concepts(ConceptTable(ids, names, senses, definitions, examples, types, links))


def expand_concepts(table: ConceptTable) -> tuple[np.ndarray, np.ndarray]:
    """Return `table.list_senses_within()`, after checking the size limits."""
    sizes = np.diff(table.starts)
    if (max_size := int(sizes.max(initial=0))) > MAX_GROUP_SIZE:
        check_group_size(table.names[table.senses.name[table.starts[sizes.argmax()]]], max_size, max_size)
    check_pair_count(int(sizes @ (sizes - 1)), int(sizes.sum()))
    return table.list_senses_within()


def expand_links(
    table: ConceptTable, sources: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `table.list_senses_across(sources, targets)`, after checking the size limit."""
    sizes = np.diff(table.starts)
    check_pair_count(2 * int(sizes[sources] @ sizes[targets]), int(sizes.sum()))
    return table.list_senses_across(sources, targets)


def check_group_size(first_word: Hashable, word_count: int, paraphrase_count: int) -> None:
    """Reject the Cartesian product of two long lists."""
    pair_count = word_count * paraphrase_count
    if word_count > 1 and pair_count > MAX_GROUP_SIZE**2:
        raise TooManyPairsError(
            f"the group that starts with {first_word!r} would make about {pair_count:,} pairs; the limit "
            f"is a group of {MAX_GROUP_SIZE:,} words. Split it, or pair each word with one head word, as "
            "rows of a table or with Lexicon.from_dict({head: words})"
        )


def check_pair_count(pair_count: int, name_count: int) -> None:
    limit = min(max(BASE_PAIR_LIMIT, MAX_PAIRS_PER_NAME * name_count), MAX_PAIRS_FROM_GROUPS)
    if pair_count > limit:
        raise TooManyPairsError(
            f"the groups would make {pair_count:,} pairs; the limit for {name_count:,} names is {limit:,}. "
            "Split the largest groups, or pair each word with one head word: Lexicon.from_dict({head: words})"
        )
