"""Word pairs: their relations, their columnar representation, and vectorized operations on it."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np


class Relation(StrEnum):
    """PPDB's relations, and one for pairs that have no label.

    ``Relation(name)`` ignores case, spaces and underscores, and accepts "synonym" and "antonym".
    In a forward entailment the first word is the more specific: dog -> animal.

    Examples
    --------
    >>> Relation("antonym") is Relation.EXCLUSION
    True
    """

    # Saved lexicons store indices into this list, so new members must be appended.
    UNLABELLED = "Unlabelled"
    EQUIVALENCE = "Equivalence"
    FORWARD_ENTAILMENT = "ForwardEntailment"
    REVERSE_ENTAILMENT = "ReverseEntailment"
    EXCLUSION = "Exclusion"
    OTHER_RELATED = "OtherRelated"
    INDEPENDENT = "Independent"

    @classmethod
    def _missing_(cls, value: object) -> Relation:
        relation = _find_relation(value)
        if relation is None:
            raise ValueError(f"{value!r} is not a relation; expected one of {', '.join(cls)}")
        return relation


_RELATION_ALIASES = {relation.lower(): relation for relation in Relation} | {
    "unlabeled": Relation.UNLABELLED,
    **dict.fromkeys(["synonym", "synonyms", "synonymy"], Relation.EQUIVALENCE),
    **dict.fromkeys(["antonym", "antonyms", "antonymy", "opposite", "opposites"], Relation.EXCLUSION),
}
_INVERSE_RELATIONS = {
    Relation.FORWARD_ENTAILMENT: Relation.REVERSE_ENTAILMENT,
    Relation.REVERSE_ENTAILMENT: Relation.FORWARD_ENTAILMENT,
}

DEFAULT_RELATIONS = (
    Relation.EQUIVALENCE,
    Relation.FORWARD_ENTAILMENT,
    Relation.REVERSE_ENTAILMENT,
    Relation.UNLABELLED,
)
RELATIONS = tuple(Relation)
RELATION_CODES = {relation: code for code, relation in enumerate(RELATIONS)}
_INVERSE_CODES = np.array(
    [RELATION_CODES[_INVERSE_RELATIONS.get(relation, relation)] for relation in RELATIONS], np.uint8
)


def is_relation(name: str) -> bool:
    return _find_relation(name) is not None


def _find_relation(name: object) -> Relation | None:
    return _RELATION_ALIASES.get(re.sub(r"[\s_-]", "", str(name).lower()))


class Pair(NamedTuple):
    """One directed entry of a lexicon. `score` is None for an unscored pair."""

    word: Any
    paraphrase: Any
    score: float | None
    relation: Relation
    source: str


class PairColumns(NamedTuple):
    """Directed pairs, one per row. Words, relations and sources are indices into lists stored elsewhere."""

    word: np.ndarray
    paraphrase: np.ndarray
    score: np.ndarray  # NaN if unscored; float64, so that it compares with a threshold as the user wrote it
    relation: np.ndarray
    source: np.ndarray
    replaces: np.ndarray  # whether a Solr rule replaces the word by the paraphrase instead of expanding it

    def take(self, rows: np.ndarray | slice) -> PairColumns:
        return PairColumns(*(column[rows] for column in self))

    def pack_keys(self) -> np.ndarray:
        return pack_pair_keys(self.word, self.paraphrase)

    def pack_symmetric_keys(self) -> np.ndarray:
        return pack_symmetric_keys(self.word, self.paraphrase)

    def has_relation(self, relation: Relation) -> np.ndarray:
        return self.relation == RELATION_CODES[relation]

    def mark_paired_words(self, word_count: int) -> np.ndarray:
        """Return a mask of the words that are on either side of some pair."""
        is_paired = np.zeros(word_count, bool)
        is_paired[self.word] = is_paired[self.paraphrase] = True
        return is_paired

    def swap_direction(self) -> PairColumns:
        relation, replaces = _INVERSE_CODES[self.relation], np.zeros_like(self.replaces)
        return PairColumns(self.paraphrase, self.word, self.score, relation, self.source, replaces)

    def remap_words(self, new_indices: np.ndarray) -> PairColumns:
        return self._replace(word=new_indices[self.word], paraphrase=new_indices[self.paraphrase])

    def drop_self_pairs(self) -> PairColumns:
        return self.take(self.word != self.paraphrase)

    def deduplicate_rows(self) -> PairColumns:
        """Sort by pair, and keep the highest score for each pair, relation and source.

        An unscored row is kept in addition to a scored one, because it passes every threshold.
        """
        groups = [self.word, self.paraphrase, self.source, self.relation, np.isnan(self.score)]
        return self.take(find_best_rows(groups, [self.score, -self.replaces.view(np.int8)]))


PAIR_DTYPES = (np.int32, np.int32, np.float64, np.uint8, np.uint16, np.bool_)


def build_pair_columns(
    words: np.ndarray,
    paraphrases: np.ndarray,
    scores: Any,
    relations: Any,
    sources: Any,
    replaces: Any = False,
) -> PairColumns:
    """Each of the last four arguments is an array, or a scalar that is broadcast to every row."""
    columns = np.broadcast_arrays(words, paraphrases, scores, relations, sources, replaces)
    return PairColumns(*(column.astype(dtype) for column, dtype in zip(columns, PAIR_DTYPES, strict=True)))


def concatenate_columns[Columns: tuple[np.ndarray, ...]](*parts: Columns) -> Columns:
    """Concatenate named tuples of arrays, field by field."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def pack_pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pack each pair of indices into one int64 key. Keys sort in the order of their pairs."""
    return (first.astype(np.int64) << 32) | second


def unpack_pair_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> 32, keys & 0xFFFFFFFF


def pack_symmetric_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the keys of the pairs, followed by the keys of the reversed pairs."""
    return np.concatenate([pack_pair_keys(first, second), pack_pair_keys(second, first)])


def is_member(keys: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Equivalent to `np.isin`, which is several times slower on integers with a wide range."""
    members = np.append(np.sort(members), np.iinfo(np.int64).max)
    return members[members.searchsorted(keys)] == keys


def find_equal_range(column: np.ndarray, value: int) -> slice:
    """Return the rows of a sorted int32 column that equal `value`."""
    # Searching for any other dtype would copy the column.
    return slice(*column.searchsorted(np.array([value, value + 1], np.int32)).tolist())


def find_best_rows(groups: list[np.ndarray], priorities: list[np.ndarray]) -> np.ndarray:
    """Group by the columns `groups`, and return the first row of highest priority in each, sorted by group.

    `priorities` are compared lexicographically. NaN is the lowest.
    """
    keys = _pack_group_keys(groups)
    order = np.argsort(keys)
    keys = keys[order]
    is_group_start = np.ones(len(keys) + 1, bool)
    is_group_start[1:-1] = keys[1:] != keys[:-1]
    # lexsort is slow, so it is applied only to the groups that have several rows.
    ties = np.flatnonzero(~(is_group_start[:-1] & is_group_start[1:]))
    rows = order[ties]
    order[ties] = rows[np.lexsort([rows, *(-column[rows] for column in reversed(priorities)), keys[ties]])]
    return order[is_group_start[:-1]]


def _pack_group_keys(columns: list[np.ndarray]) -> np.ndarray:
    """Pack columns of non-negative integers into one int64 key per row, preserving the rows' sort order."""
    keys = columns[0].astype(np.int64)
    for column in columns[1:]:
        radix = int(column.max(initial=0)) + 1
        if (int(keys.max(initial=0)) + 1) * radix >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys *= radix
        keys += column
    return keys
