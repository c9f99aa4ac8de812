"""Binds selected pairs to a vocabulary as a CSR table, and reports the coverage."""

from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gensim_lexicon.lexicon.pairs import PairColumns, find_best_rows
from gensim_lexicon.lexicon.selection import NoPairsError, Selection
from gensim_lexicon.lexicon.terms import lookup_nfc_indices, to_phrase_key
from gensim_lexicon.utils.arrays import UNKNOWN_INDEX
from gensim_lexicon.utils.tables import Table, Tabular

MAX_LISTED_WORDS = 5  # in a one-line message


@dataclass(frozen=True, repr=False)
class Coverage(Tabular):
    """How much of a lexicon a model uses. The four dropped counts and `kept` sum to `read`.

    Attributes
    ----------
    read : int
        Directed pairs in the lexicon.
    dropped_by_relation : int
        Pairs whose relation is not selected, or that an Exclusion entry vetoes.
    dropped_by_threshold : int
        Remaining pairs whose score is not above the threshold.
    dropped_by_unknown_word : int
        Accepted pairs with a word that is not in the vocabulary.
    dropped_as_repeats : int
        Duplicates of a pair kept under another relation or source, and pairs of a word with itself.
    kept : int
        Pairs in use.
    token_share : float
        The fraction of the corpus's in-vocabulary tokens whose word is in a kept pair.
    rescuable_by_phrases : int
        Pairs dropped for a multi-word term whose words are all in the vocabulary. This is an upper bound
        on what ``phrases=True`` recovers: the words must also occur consecutively often enough.
    concepts_read, concepts, definitions, links, antonyms : int
        For a model that enriches: the lexicon's concepts; those with a vocabulary word in a name or
        definition; and the definitions, concept links and antonym pairs in use. Otherwise 0.
    words_with_senses : int
        Vocabulary words that name a concept.
    busiest_words : tuple of (word, count)
        The lexicon's most frequent words in the corpus, where a wrong entry has the largest effect.
    kept_apart : tuple of str
        Terms that match nothing because their lowercase form is a different word, such as ME and He.
    """

    read: int
    dropped_by_relation: int
    dropped_by_threshold: int
    dropped_by_unknown_word: int
    dropped_as_repeats: int
    kept: int
    token_share: float
    rescuable_by_phrases: int
    concepts_read: int = 0
    concepts: int = 0
    definitions: int = 0
    links: int = 0
    antonyms: int = 0
    words_with_senses: int = 0
    busiest_words: tuple[tuple[Hashable, int], ...] = ()
    kept_apart: tuple[str, ...] = ()

    def table(self) -> Table:
        rows: dict[str, object] = {
            "pairs read": self.read,
            "dropped by relation": self.dropped_by_relation,
            "dropped by threshold": self.dropped_by_threshold,
            "dropped for an unknown word": self.dropped_by_unknown_word,
            "dropped as repeats": self.dropped_as_repeats,
            "kept": self.kept,
            "that phrases could rescue, at most": self.rescuable_by_phrases,
            "share of the corpus touched": self.token_share,
        }
        optional_rows = {
            "concepts read": self.concepts_read,
            **{f"{name} used": count for name, count in self._get_usage_counts().items()},
            "words that name a concept": self.words_with_senses,
            "most frequent words": _format_word_counts(self.busiest_words),
            "terms kept apart by their capitals": len(self.kept_apart),
        }
        return Table(["measure", "value"], [*rows.items(), *(row for row in optional_rows.items() if row[1])])

    def summary(self) -> str:
        text = (
            f"{self.kept:,} of {self.read:,} pairs kept, touching {self.token_share:.1%} of the corpus; "
            f"dropped: {self.dropped_by_relation:,} by relation, {self.dropped_by_threshold:,} by threshold, "
            f"{self.dropped_by_unknown_word:,} for an unknown word, {self.dropped_as_repeats:,} as repeats"
        )
        if self.rescuable_by_phrases:
            text += f"; joining phrases could rescue up to {self.rescuable_by_phrases:,}"
        if used := [f"{count:,} {name}" for name, count in self._get_usage_counts().items() if count]:
            text += f"; also used: {', '.join(used)}"
        if self.busiest_words:
            text += f"; most frequent: {_format_word_counts(self.busiest_words[:MAX_LISTED_WORDS])}"
        return text

    def __repr__(self) -> str:
        return f"<Coverage: {self.summary()}>"

    def _get_usage_counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("concepts", "definitions", "links", "antonyms")}


def _format_word_counts(word_counts: Sequence[tuple[Hashable, int]]) -> str:
    return ", ".join(f"{word} ({count:,})" for word, count in word_counts)


@dataclass(frozen=True, eq=False)
class Binding:
    """The accepted paraphrases of each vocabulary word, as a CSR table.

    Attributes
    ----------
    indptr : ndarray of int64
        Word i has the entries from ``indptr[i]`` to ``indptr[i + 1]``.
    indices : ndarray of int32
        The paraphrases, sorted and distinct within each word.
    scores : ndarray of float64
        NaN for an unscored pair.
    strengths : ndarray of float32
        The score divided by the word's highest kept score from the same source, in (0, 1]. 1 if unscored.
    coverage : Coverage
    """

    indptr: np.ndarray
    indices: np.ndarray
    scores: np.ndarray
    strengths: np.ndarray
    coverage: Coverage

    def to_adjacency(self) -> sparse.csr_array:
        """Return the symmetric binary adjacency matrix of the pairs."""
        ones, word_count = np.ones(len(self.indices), np.float32), len(self.indptr) - 1
        directed = sparse.csr_array((ones, self.indices, self.indptr), (word_count, word_count))
        return directed.maximum(directed.T)


def bind_pairs(
    selection: Selection,
    key_to_index: Mapping[Any, int],
    counts: np.ndarray,
    phrases: bool = False,
    require_pairs: bool = True,
    case_sensitive_terms: Container[Hashable] = (),
) -> Binding:
    """Keep the accepted pairs whose words are both in a vocabulary.

    Parameters
    ----------
    selection : Selection
    key_to_index : dict
        The vocabulary.
    counts : ndarray
        The corpus frequency of each vocabulary word.
    phrases : bool
        Whether to look up each term by its phrase key.
    require_pairs : bool
        Whether to raise `NoPairsError` if no pair is kept.
    case_sensitive_terms : container
        The terms that were deliberately not lowercased. Used only in the error message.
    """
    accepted = selection.accepted
    words, paraphrases = accepted.columns.word, accepted.columns.paraphrase
    keys = list(map(to_phrase_key, accepted.words)) if phrases else accepted.words
    indices = lookup_nfc_indices(keys, key_to_index)
    is_known = indices != UNKNOWN_INDEX
    is_known_pair = is_known[words] & is_known[paraphrases]
    known_count = int(is_known_pair.sum())

    is_matchable = is_known.copy()  # if phrases were merged
    candidates = [i for i in np.flatnonzero(~is_known).tolist() if not str(keys[i]).isalnum()]
    is_matchable[candidates] = [_is_mergeable_phrase(keys[i], key_to_index) for i in candidates]
    recoverable_count = int((is_matchable[words] & is_matchable[paraphrases]).sum()) - known_count

    # Two forms of one phrase map to the same index, which makes a self-pair.
    columns = accepted.columns.take(is_known_pair).remap_words(indices).drop_self_pairs()
    if require_pairs and not len(columns.word):
        cause = _describe_empty_binding(keys, key_to_index, recoverable_count, case_sensitive_terms)
        raise NoPairsError(f"none of the lexicon's {len(accepted):,} accepted pairs can be used: {cause}")
    strengths = _compute_strengths(columns)
    # Scores from different sources are not comparable, so strength has priority.
    rows = find_best_rows([columns.pack_keys()], [strengths, columns.score])
    kept = columns.take(rows)

    coverage = Coverage(
        read=selection.read,
        dropped_by_relation=selection.dropped_by_relation,
        dropped_by_threshold=selection.dropped_by_threshold,
        dropped_by_unknown_word=len(accepted) - known_count,
        dropped_as_repeats=selection.dropped_as_repeats + known_count - len(rows),
        kept=len(rows),
        token_share=_compute_token_fraction(kept, np.asarray(counts)),
        rescuable_by_phrases=recoverable_count,
    )
    indptr = kept.word.searchsorted(np.arange(len(key_to_index) + 1)).astype(np.int64)
    return Binding(indptr, kept.paraphrase, kept.score, strengths[rows], coverage)


def _is_mergeable_phrase(term: Hashable, key_to_index: Mapping[Any, int]) -> bool:
    if not isinstance(term, str) or len(words := term.split()) < 2:
        return False
    return to_phrase_key(term) in key_to_index or all(word in key_to_index for word in words)


def _compute_strengths(columns: PairColumns) -> np.ndarray:
    _, groups = np.unique(columns.word.astype(np.int64) << 16 | columns.source, return_inverse=True)
    group_maxima = np.full(groups.max(initial=0) + 1, np.nan)
    np.fmax.at(group_maxima, groups, columns.score)
    maxima = group_maxima[groups]
    # A ratio needs a positive maximum. Otherwise the scores are treated as log-probabilities.
    with np.errstate(all="ignore"):
        ratios = np.where(maxima > 0, columns.score / maxima, np.exp(columns.score - maxima))
    return np.nan_to_num(ratios, nan=1).clip(np.finfo(np.float32).tiny, 1).astype(np.float32)


def _compute_token_fraction(columns: PairColumns, counts: np.ndarray) -> float:
    total = counts.sum()
    return float(counts[columns.mark_paired_words(len(counts))].sum() / total) if total else 0.0


def _describe_empty_binding(
    keys: Sequence[Hashable],
    key_to_index: Mapping[Any, int],
    recoverable_count: int,
    case_sensitive_terms: Container[Hashable],
) -> str:
    missing = [key for key in keys if key not in key_to_index]
    if not missing:
        return "each pairs two forms of one phrase"
    examples = ", ".join(map(repr, missing[:MAX_LISTED_WORDS]))
    cause = f"each has a word that is not in the vocabulary, such as {examples}."
    lowercase_to_key = {str(key).lower(): key for key in key_to_index}
    if near_misses := [key for key in missing if str(key).lower() in lowercase_to_key]:
        term = near_misses[0]
        cause += (
            f" {_describe_mismatch(term, lowercase_to_key[str(term).lower()], term in case_sensitive_terms)}"
        )
    if recoverable_count:
        cause += (
            f" {recoverable_count:,} pairs have multi-word terms, and the vocabulary has no merged phrases."
        )
    return f"{cause} Rare words are not in the vocabulary."


def _describe_mismatch(term: Hashable, key: Hashable, is_case_sensitive: bool) -> str:
    mismatch = f"The lexicon has {term!r} where the corpus has {key!r}"
    if is_case_sensitive:
        return f"{mismatch}, which is treated as a different word. To match it, write {key!r} in the lexicon."
    if not (isinstance(term, str) and isinstance(key, str)):
        return f"{mismatch}, a difference of type: use the same type in both."
    if key == term.lower():
        hint = "lowercase the lexicon (in Python, with lexicon.map_words(str.lower))"
    else:
        hint = "use the same case in both"
    return f"{mismatch}, a difference of case. Unless case distinguishes some of its terms, {hint}."
