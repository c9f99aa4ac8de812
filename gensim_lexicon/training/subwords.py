"""The character n-grams of each word of a fastText model, in the kernel's layout.

N-grams that occur in exactly the same words, such as "vernme" and "ernmen", always receive the same updates.
So the kernel trains one row per such group: the sum of its n-gram vectors. The sums are contiguous, with the
frequent words' groups first, whereas hashing scatters the n-grams over a matrix ten times as large.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from gensim_lexicon.training.ngrams import add_ngram_sums, distribute_updates
from gensim_lexicon.utils.arrays import allocate_aligned, make_slices
from gensim_lexicon.utils.threads import run_parallel

ROW_BATCH_SIZE = 1 << 13


@dataclass(frozen=True)
class SubwordTable:
    """Word j has the entries `starts[j]:starts[j + 1]`: its vocabulary row, followed by its n-gram groups.

    Its vector is `scales[j]` times their sum. Each entry is updated by its gain times the vector's update.
    """

    starts: np.ndarray | None = None
    rows: np.ndarray | None = None  # each entry's row of `sums`; unused for a vocabulary row
    gains: np.ndarray | None = None
    scales: np.ndarray | None = None
    max_length: int = 0
    overlap: float = 0  # the expected fraction of one token's update that reaches another token's vector
    ngrams: np.ndarray | None = None  # the model's vectors_ngrams
    members: sparse.csr_array | None = None  # groups by n-grams: the n-gram's fraction of the group's updates
    sums: np.ndarray | None = None  # a row per group, set by `with_group_sums`

    def with_group_sums(self, workers: int = 1) -> SubwordTable:
        """Return a copy with the `sums` that the kernel trains instead of the n-gram vectors."""
        if self.members is None or self.ngrams is None:
            return self
        sums = allocate_aligned((self.members.shape[0], self.ngrams.shape[1]))
        _run_on_rows(add_ngram_sums, sums, self.members, self.ngrams, workers)
        return replace(self, sums=sums)

    def update_ngrams(self, workers: int = 1) -> None:
        """Add the updates of `sums` to the n-grams, which must be unchanged since `with_group_sums`."""
        if self.sums is not None and self.members is not None and self.ngrams is not None:
            # Groups are disjoint, so threads never write the same n-gram.
            _run_on_rows(distribute_updates, self.sums, self.members, self.ngrams, workers)


def _run_on_rows(
    function: Callable[..., None],
    sums: np.ndarray,
    pattern: sparse.csr_array,
    ngrams: np.ndarray,
    workers: int,
) -> None:
    """`sums` has a row for each row of `pattern`, and `ngrams` for each of its columns."""
    if (len(sums), len(ngrams)) != pattern.shape or sums.shape[1] != ngrams.shape[1]:
        raise ValueError(
            f"the word and n-gram matrices have shapes {sums.shape} and {ngrams.shape}; "
            f"expected {pattern.shape[0]} and {pattern.shape[1]} rows of the same size"
        )
    batches = make_slices(len(sums), ROW_BATCH_SIZE)
    run_parallel(lambda rows: function(sums[rows], pattern, rows.start, ngrams), batches, workers)


def build_ngram_matrix(buckets_word: list[np.ndarray], bucket_count: int) -> sparse.csr_array:
    """Convert gensim's `buckets_word` to a words-by-buckets matrix with a 1 for each n-gram."""
    starts = np.cumsum([0, *map(len, buckets_word)])
    buckets = np.concatenate([np.zeros(0, np.int64), *buckets_word], dtype=np.int64)
    if not ((buckets >= 0) & (buckets < bucket_count)).all():
        raise ValueError(
            f"wv.buckets_word has indices from {buckets.min()} to {buckets.max()}, out of range for "
            f"wv.bucket={bucket_count}: call wv.recalc_char_ngram_buckets()"
        )
    shape = len(buckets_word), bucket_count
    return sparse.csr_array((np.ones(len(buckets), np.float32), buckets, starts), shape)


def compose_word_vectors(
    word_ngrams: sparse.csr_array, vocabulary_vectors: np.ndarray, ngrams: np.ndarray, workers: int = 1
) -> np.ndarray:
    """Average each word's vocabulary row and n-gram vectors, in gensim's order for bit-identical results."""
    vectors = np.array(vocabulary_vectors, np.float32, order="C")
    if word_ngrams.nnz:
        _run_on_rows(add_ngram_sums, vectors, word_ngrams, np.ascontiguousarray(ngrams, np.float32), workers)
        vectors /= (np.diff(word_ngrams.indptr)[:, None] + 1).astype(np.float32)
    return vectors


def build_subword_table(
    word_ngrams: sparse.csr_array,
    ngrams: np.ndarray,
    lock_factors: tuple[np.ndarray, np.ndarray],  # of the vocabulary rows, and of the n-grams
    word_share: float | None,
    occurrences: np.ndarray,
) -> tuple[SubwordTable, np.ndarray]:
    """Return the table, and the effective lock factor of each word's vector."""
    vocabulary_locks, ngram_locks = lock_factors
    members = _group_ngrams(word_ngrams)
    # Each group is represented by its first n-gram. One that occurs twice in a word has two entries.
    word_groups = word_ngrams[:, members.indices[members.indptr[:-1]]]
    ngram_counts, group_counts = np.diff(word_ngrams.indptr), np.diff(word_groups.indptr)
    vocabulary_gains, ngram_gains = _compute_gains(ngram_counts, word_share)
    group_locks = members @ ngram_locks
    gains = np.repeat(ngram_gains, group_counts) * group_locks[word_groups.indices]
    frequencies = occurrences / max(occurrences.sum(), 1e-300)
    overlap = _compute_overlap(word_groups, gains, frequencies, ngram_counts + 1)

    starts = (word_groups.indptr + np.arange(len(word_groups.indptr))).astype(np.int64)
    gains = np.insert(gains, word_groups.indptr[:-1], vocabulary_gains * vocabulary_locks)
    word_locks = np.add.reduceat(gains, starts[:-1]) / (ngram_counts + 1)
    gains /= np.repeat(np.where(word_locks > 0, word_locks, 1), group_counts + 1)
    lock_totals = np.repeat(np.maximum(group_locks, 1e-300), np.diff(members.indptr))
    members.data = (ngram_locks[members.indices] / lock_totals).astype(np.float32)
    table = SubwordTable(
        starts=starts,
        rows=np.insert(word_groups.indices, word_groups.indptr[:-1], 0).astype(np.int32),
        gains=gains.astype(np.float32),
        scales=1 / (ngram_counts + 1).astype(np.float32),
        max_length=int(group_counts.max()) + 1,
        overlap=overlap,
        ngrams=ngrams,
        members=members,
    )
    return table, word_locks


def _group_ngrams(word_ngrams: sparse.csr_array) -> sparse.csr_array:
    """Return the groups-by-buckets membership matrix, with the groups in order of first occurrence.

    An n-gram's set of words is hashed as the sum of a random integer per word.
    """
    word_count, bucket_count = word_ngrams.shape
    word_hashes = np.random.default_rng(0).integers(2**64, size=word_count, dtype=np.uint64)
    signatures = np.zeros(bucket_count, np.uint64)
    np.add.at(signatures, word_ngrams.indices, np.repeat(word_hashes, np.diff(word_ngrams.indptr)))
    buckets = word_ngrams.indices[_find_first_occurrences(word_ngrams.indices, bucket_count)]
    distinct_signatures, groups = np.unique(signatures[buckets], return_inverse=True)
    group_count = len(distinct_signatures)
    ranks = np.empty(group_count, np.int64)
    ranks[groups[_find_first_occurrences(groups, group_count)]] = np.arange(group_count)
    groups, shape = ranks[groups], (group_count, bucket_count)
    return sparse.csr_array((np.ones(len(buckets), np.float32), (groups, buckets)), shape)


def _find_first_occurrences(values: np.ndarray, value_count: int) -> np.ndarray:
    """Return a mask of the first occurrence of each value. `np.unique` would sort, which is much slower."""
    offsets, first_offsets = (
        np.arange(len(values), dtype=np.int32),
        np.full(value_count, len(values), np.int32),
    )
    np.minimum.at(first_offsets, values, offsets)
    return first_offsets[values] == offsets


def _compute_gains(ngram_counts: np.ndarray, word_share: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's gain for its vocabulary row, and for each of its n-grams. fastText's are all 1."""
    if word_share is None:
        return np.ones(len(ngram_counts)), np.ones(len(ngram_counts))
    vocabulary_gains = np.where(ngram_counts, word_share * (ngram_counts + 1), 1)
    return vocabulary_gains, (ngram_counts + 1 - vocabulary_gains) / np.maximum(ngram_counts, 1)


def _compute_overlap(
    word_groups: sparse.csr_array, gains: np.ndarray, frequencies: np.ndarray, row_counts: np.ndarray
) -> float:
    group_counts = np.diff(word_groups.indptr)
    updates = np.repeat(frequencies, group_counts) * gains
    updates_from_others = np.bincount(word_groups.indices, updates)[word_groups.indices] - updates
    return float(updates_from_others @ np.repeat(frequencies / row_counts, group_counts))
