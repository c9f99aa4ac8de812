"""WordNet's database directory, as specified by the manual pages wndb(5) and cntlist(5).

Each file becomes one array of field ids, so that parsing creates no Python object per field.
"""

import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gensim_lexicon.corpus.word_table import PADDING, WordTable
from gensim_lexicon.io.files import iter_text_blocks, make_line_error, open_local
from gensim_lexicon.lexicon.concepts import (
    ANTONYM,
    HYPERNYM,
    ConceptTable,
    Links,
    Senses,
    canonicalize_concepts,
)
from gensim_lexicon.lexicon.pairs import concatenate_columns, pack_pair_keys
from gensim_lexicon.lexicon.readers.detection import make_lexicon_type_error
from gensim_lexicon.utils.arrays import KeyIndexer, compute_offsets, concatenate_ranges

WordPairs = list[tuple[str, str]]

PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
TYPE_NUMBERS = {"n": 1, "v": 2, "a": 3, "r": 4, "s": 5}
ADJECTIVE, SATELLITE = TYPE_NUMBERS["a"], TYPE_NUMBERS["s"]
# The pointers that start with ~, % or - are omitted: each is the inverse of one of these.
POINTERS = {
    "@": HYPERNYM,
    "@i": "instance",
    "#p": "part_of",
    "#m": "member_of",
    "#s": "substance_of",
    ";c": "domain",
    ";r": "domain_region",
    ";u": "domain_usage",
    "*": "entailment",
    ">": "cause",
    "!": ANTONYM,
    "^": "also_see",
    "&": "similar",
    "$": "verb_group",
    "+": "derivation",
    "\\": "pertainym",
    "<": "participle",
    "=": "attribute",
}
# An id is a byte offset, so Debian's corrections to WordNet 3.0 moved half of the verbs and adjectives.
DEBIAN_SHIFTS = {"v": (613_036, 2_422_967, 18), "a": (1_681_478, 99_999_999, 1)}  # first, last, distance
ADJECTIVE_MARKER = re.compile(r"\((?:a|p|ip)\)")
POINTER_CODES = {symbol: code for code, symbol in enumerate(POINTERS)}
FIRST_EXAMPLE = re.compile(r'[;:,]\s*(?:e\.g\.,? )?"')
QUOTED_EXAMPLE = re.compile(r'"\s*([^"]*[^"\s])\s*(?:"|$)')


def read_zipped_database(path: Path) -> tuple[ConceptTable, WordPairs]:
    try:
        with open_local(path, "rb") as file, zipfile.ZipFile(file) as archive:
            archive.filename = str(path)  # the prefix of a member's path in error messages
            members = [name for name in archive.namelist() if name.rpartition("/")[2] == "data.noun"]
            if len(members) != 1:
                raise make_lexicon_type_error(path, "zip archive")
            return read_database(zipfile.Path(archive, members[0].removesuffix("data.noun")))
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:  # the last, if it is encrypted
        raise ValueError(f"{path} cannot be read as a zip archive: {error}") from error


def read_database(directory: Path | zipfile.Path) -> tuple[ConceptTable, WordPairs]:
    """Return the synsets and the antonym pairs."""
    names = [f"{stem}.{pos}" for stem in ("data", "index") for pos in PARTS_OF_SPEECH]
    if missing := [name for name in names if not (directory / name).is_file()]:
        raise FileNotFoundError(
            f"{directory} is not a WordNet database directory: it lacks {missing[0]}. "
            "A wordnet installed with wn can be passed in Python, as wn.Wordnet(name)"
        )
    database = _Database(directory)
    try:
        return database.build_synsets()
    except LookupError as error:
        raise ValueError(f"the files in {directory} are truncated or inconsistent: {error}") from error


def format_synset_id(offset: str, synset_type: str) -> str:
    """A satellite, of type "s", counts as an adjective."""
    return f"{offset}-{'a' if synset_type == 's' else synset_type}"


def restore_princeton_ids(ids: list[str]) -> list[str]:
    """If these are Debian's synset ids, return those that other wordnets and annotated corpora refer to."""
    if not all(format_synset_id(f"{first:08}", pos) in ids for pos, (first, _, _) in DEBIAN_SHIFTS.items()):
        return ids

    def restore_id(synset_id: str) -> str:
        pos, offset = synset_id[-1], int(synset_id[:-2])
        first, last, shift = DEBIAN_SHIFTS[pos]
        return format_synset_id(f"{offset - shift:08}", pos) if first <= offset <= last else synset_id

    return [restore_id(synset_id) if synset_id[-1] in DEBIAN_SHIFTS else synset_id for synset_id in ids]


def _read_lines(path: Any) -> list[str]:
    """The license, which is indented, becomes empty lines."""
    lines = "".join(iter_text_blocks(path, encoding=None)).split("\n")
    return ["" if line[:2] == "  " else line for line in lines]


class _FieldTable:
    """Assigns an id to each distinct whitespace-delimited field."""

    def __init__(self) -> None:
        self._table = WordTable()
        self.texts: list[str] = []

    def encode(self, text: str) -> np.ndarray:
        """Return the ids, with -1 for each newline."""
        ids = self._table.encode(text.encode() + PADDING)
        self.texts += self._table.to_bytes(len(self.texts)).decode().split()
        return ids

    def decode(self, ids: np.ndarray) -> list[str]:
        return list(map(self.texts.__getitem__, ids.tolist()))


class _Records:
    """The nonblank lines of one file. `rows` are indices of those, and `columns` of fields within them."""

    def __init__(self, path: Any, lines: list[str], fields: _FieldTable) -> None:
        self._path, self._fields = path, fields
        self._ids = fields.encode(ADJECTIVE_MARKER.sub("", "\n".join(lines)) + "\n")
        ends = np.flatnonzero(self._ids < 0)
        lengths = np.diff(ends, prepend=-1) - 1
        self.line_indices = np.flatnonzero(lengths)
        self.rows, self.lengths = np.arange(len(self.line_indices)), lengths[self.line_indices]
        self._starts = ends[self.line_indices] - self.lengths

    def get_ids(self, rows: np.ndarray, columns: np.ndarray | int) -> np.ndarray:
        self.check_rows(rows, (columns >= 0) & (columns < self.lengths[rows]), "it has too few fields")
        return self._ids[self._starts[rows] + columns]

    def parse_fields(self, rows: np.ndarray, columns: Any, parse: Callable[[str], int]) -> np.ndarray:
        """`parse` is called once for each distinct field."""
        ids, values = self.get_ids(rows, columns), np.zeros(len(self._fields.texts), np.int32)
        for field_id in np.flatnonzero(np.bincount(ids)).tolist():
            try:
                values[field_id] = parse(self._fields.texts[field_id])
            except (KeyError, OverflowError, ValueError):
                self.check_rows(rows, ids != field_id, f"unexpected field {self._fields.texts[field_id]!r}")
        return values[ids]

    def expand_groups(self, columns: Any, counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's row and column. Row i has `counts[i]` of `size` fields from `columns[i]`."""
        is_valid = (counts >= 0) & (columns + size * counts.astype(np.int64) <= self.lengths)
        self.check_rows(self.rows, is_valid, "its counts do not match its number of fields")
        rows = np.repeat(self.rows, counts)
        group_indices = concatenate_ranges(np.zeros_like(counts), counts)
        return rows, np.broadcast_to(columns, counts.shape)[rows] + size * group_indices

    def check_rows(self, rows: np.ndarray, is_valid: np.ndarray, cause: str) -> None:
        if not is_valid.all():
            line_number = int(self.line_indices[rows[is_valid.argmin()]]) + 1
            raise make_line_error(self._path, line_number, f"not a WordNet record: {cause}")


class _Synsets(NamedTuple):
    offset: np.ndarray  # field id
    lexicographer_file: np.ndarray  # field id
    type: np.ndarray  # a value of TYPE_NUMBERS
    word_count: np.ndarray


class _Words(NamedTuple):
    """One row for each word of each synset."""

    word: np.ndarray  # field id
    lexical_id: np.ndarray


class _Pointers(NamedTuple):
    source: np.ndarray  # synset index
    target_key: np.ndarray
    code: np.ndarray  # a value of POINTER_CODES
    word_numbers: np.ndarray  # of the source's word in the high byte and the target's in the low; 0 for all


class _IndexEntries(NamedTuple):
    """One row for each sense of each lowercased word."""

    lemma: np.ndarray  # field id
    synset_key: np.ndarray
    rank: np.ndarray  # 1 for the most frequent sense


class _Database:
    def __init__(self, directory: Path | zipfile.Path) -> None:
        self.fields = _FieldTable()
        self.glosses: list[str] = []
        data = zip(*(self._read_data(directory / f"data.{pos}") for pos in PARTS_OF_SPEECH), strict=True)
        self.synsets, self.words, self.pointers = (concatenate_columns(*parts) for parts in data)
        self.index = concatenate_columns(
            *(self._read_index(directory / f"index.{p}") for p in PARTS_OF_SPEECH)
        )
        self.frequencies = self._read_counts(path) if (path := directory / "cntlist.rev").exists() else {}
        self.starts = compute_offsets(self.synsets.word_count)

    def build_synsets(self) -> tuple[ConceptTable, WordPairs]:
        synsets, pointers, letters = self.synsets, self.pointers, ["", *TYPE_NUMBERS]
        offsets, types = self.fields.decode(synsets.offset), map(letters.__getitem__, synsets.type.tolist())
        ids = restore_princeton_ids(list(map(format_synset_id, offsets, types)))
        keys = _pack_synset_keys(synsets.offset, synsets.type)
        targets = _find_rows(keys, pointers.target_key, "a pointer's synset").astype(np.int32)
        links = Links(pointers.source.astype(np.int32), targets, pointers.code)
        concepts = np.repeat(np.arange(len(ids), dtype=np.int32), synsets.word_count)
        text = "\n".join(self.fields.decode(self.words.word))
        lemmas = self.fields.encode(text.lower().replace("\n", " "))
        words, names = text.replace("_", " ").splitlines(), KeyIndexer()
        indexed = pack_pair_keys(
            self.index.lemma, _find_rows(keys, self.index.synset_key, "an indexed synset")
        )
        ranks = self.index.rank[
            _find_rows(indexed, pack_pair_keys(lemmas, concepts), "a sense's index entry")
        ]
        # Most senses have no count, but the index sorts them by frequency.
        weights = 1 / ranks + self._lookup_counts(lemmas, concepts, links)
        senses = Senses(concepts, names.encode_keys(words), weights)
        table = ConceptTable(
            ids, list(names), senses, *_split_glosses(self.glosses), [*POINTERS.values()], links
        )
        return canonicalize_concepts(table), self._list_antonyms(links, words)

    def _read_data(self, path: Any) -> tuple[_Synsets, _Words, _Pointers]:
        parts = [line.partition(" | ") for line in _read_lines(path)]
        records = _Records(path, [part[0] for part in parts], self.fields)
        rows, first_synset = records.rows, len(self.glosses)
        self.glosses += [parts[index][2].strip() for index in records.line_indices.tolist()]
        word_counts = records.parse_fields(rows, 3, _parse_hexadecimal)
        records.check_rows(rows, word_counts > 0, "it has no word")
        types = records.parse_fields(rows, 2, TYPE_NUMBERS.__getitem__)
        synsets = _Synsets(records.get_ids(rows, 0), records.get_ids(rows, 1), types, word_counts)

        rows, columns = records.expand_groups(4, word_counts, 2)
        words = _Words(
            records.get_ids(rows, columns), records.parse_fields(rows, columns + 1, _parse_hexadecimal)
        )

        pointer_counts = records.parse_fields(records.rows, 4 + 2 * word_counts, int)
        rows, columns = records.expand_groups(5 + 2 * word_counts, pointer_counts, 4)
        codes = records.parse_fields(rows, columns, lambda symbol: POINTER_CODES.get(symbol, -1))
        rows, columns, codes = rows[codes >= 0], columns[codes >= 0], codes[codes >= 0]
        types = records.parse_fields(rows, columns + 2, TYPE_NUMBERS.__getitem__)
        keys = _pack_synset_keys(records.get_ids(rows, columns + 1), types)
        word_numbers = records.parse_fields(rows, columns + 3, _parse_hexadecimal)
        return synsets, words, _Pointers(first_synset + rows, keys, codes, word_numbers)

    def _read_index(self, path: Any) -> _IndexEntries:
        """A line ends with the offsets of the lemma's synsets, the most frequent first."""
        records = _Records(path, _read_lines(path), self.fields)
        types = records.parse_fields(records.rows, 1, TYPE_NUMBERS.__getitem__)
        sense_counts = records.parse_fields(records.rows, 2, int)
        first_columns = 6 + records.parse_fields(records.rows, 3, int)
        rows, columns = records.expand_groups(first_columns, sense_counts, 1)
        keys = _pack_synset_keys(records.get_ids(rows, columns), types[rows])
        return _IndexEntries(records.get_ids(rows, 0), keys, columns - first_columns[rows] + 1)

    def _read_counts(self, path: Any) -> dict[str, int]:
        """Return the counts by sense key."""
        records = _Records(path, _read_lines(path), self.fields)
        sense_keys = self.fields.decode(records.get_ids(records.rows, 0))
        return dict(zip(sense_keys, records.parse_fields(records.rows, 2, int).tolist(), strict=True))

    def _lookup_counts(self, lemmas: np.ndarray, concepts: np.ndarray, links: Links) -> np.ndarray:
        counted_lemmas = self.fields.encode(" ".join(key.partition("%")[0] for key in self.frequencies))
        rows, counts = np.flatnonzero(np.isin(lemmas, counted_lemmas)), np.zeros(len(lemmas))
        synsets, heads = concepts[rows], self._find_satellite_heads(lemmas, links)
        counts[rows] = [
            self.frequencies.get(f"{lemma}%{kind}:{file}:{lexical_id:02}:{heads.get(synset, ':')}", 0)
            for lemma, kind, file, lexical_id, synset in zip(
                self.fields.decode(lemmas[rows]),
                self.synsets.type[synsets].tolist(),
                self.fields.decode(self.synsets.lexicographer_file[synsets]),
                self.words.lexical_id[rows].tolist(),
                synsets.tolist(),
                strict=True,
            )
        ]
        return counts

    def _find_satellite_heads(self, lemmas: np.ndarray, links: Links) -> dict[int, str]:
        """Map each satellite to the suffix of its sense keys, which identifies its first head synset."""
        is_head_link = (links.type == POINTER_CODES["&"]) & (self.synsets.type[links.source] == SATELLITE)
        satellites, heads, _ = links.take(np.flatnonzero(is_head_link)[::-1])
        rows = self.starts[heads]
        suffixes = map(
            "{}:{:02}".format, self.fields.decode(lemmas[rows]), self.words.lexical_id[rows].tolist()
        )
        return dict(zip(satellites.tolist(), suffixes, strict=True))

    def _list_antonyms(self, links: Links, words: list[str]) -> WordPairs:
        def select_words(synset: int, number: int) -> list[str]:
            members = words[self.starts[synset] : self.starts[synset + 1]]
            return members[number - 1 : number] if number else members

        rows = links.type == POINTER_CODES["!"]
        columns = (
            column[rows].tolist() for column in (links.source, links.target, self.pointers.word_numbers)
        )
        return [
            (word, other)
            for source, target, numbers in zip(*columns, strict=True)
            for word in select_words(source, numbers >> 8)
            for other in select_words(target, numbers & 0xFF)
        ]


def _parse_hexadecimal(text: str) -> int:
    return int(text, 16)


def _pack_synset_keys(offset_ids: np.ndarray, types: np.ndarray) -> np.ndarray:
    return pack_pair_keys(offset_ids, np.where(types == SATELLITE, ADJECTIVE, types))


def _find_rows(keys: np.ndarray, queries: np.ndarray, description: str) -> np.ndarray:
    """Return the index in `keys` of each query. `description` names one in the error if any is missing."""
    order = np.argsort(keys)
    sorted_keys = np.append(keys[order], np.iinfo(np.int64).max)
    positions = sorted_keys.searchsorted(queries)
    if missing_count := np.count_nonzero(sorted_keys[positions] != queries):
        raise LookupError(f"{description} is missing in {missing_count:,} of {len(queries):,} cases")
    return order[positions]


def _split_glosses(glosses: list[str]) -> tuple[list[str], list[str]]:
    """A gloss is a definition, followed by any quoted examples."""
    definitions, examples = glosses.copy(), [""] * len(glosses)
    for index, gloss in enumerate(glosses):
        if '"' in gloss and (first := FIRST_EXAMPLE.search(gloss)):
            definitions[index] = gloss[: first.start()].rstrip(" ;")
            examples[index] = "\n".join(QUOTED_EXAMPLE.findall(gloss, first.start()))
    return definitions, examples
