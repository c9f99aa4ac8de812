"""Exact and nearest-neighbor search over concept names."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.bags import multiply
from gensim_lexicon.embedding.embedder import build_occurrence_matrix
from gensim_lexicon.utils.arrays import compute_row_norms, make_slices
from gensim_lexicon.utils.sparse import scale_matrix

NAME_BLOCK_SIZE = 2048
MAX_BATCH_FLOATS = 1 << 24
MIN_QUERY_BATCH_SIZE, MAX_QUERY_BATCH_SIZE = 16, 256
MAX_COUNTED_NAME_LENGTH = 8  # words


class Neighbors(NamedTuple):
    """Each array has a row per query and a column per concept. Cosines include the concept's prior."""

    concepts: np.ndarray
    cosines: np.ndarray  # with the concept's nearest name, in descending order
    centroid_cosines: np.ndarray  # with the mean of its names
    name_norms: np.ndarray  # of the nearest name


class NameIndex:
    """Exact and nearest-neighbor search over concept names, which stores no vector per name.

    A name's vector is the sum of a few word vectors, so its dot product with a query is the sum of theirs.
    `token_ids` has the words of each name followed by -1, and the names are sorted by their `concepts`.
    A concept's cosines are multiplied by its prior.
    """

    def __init__(
        self, token_ids: np.ndarray, concepts: np.ndarray, vectors: np.ndarray, priors: np.ndarray
    ) -> None:
        self._vectors = np.ascontiguousarray(vectors[: token_ids.max() + 1], np.float32)
        self._concepts = concepts
        self._concept_offsets = np.searchsorted(concepts, np.arange(concepts[-1] + 2))
        word_counts = build_occurrence_matrix(token_ids, len(self._vectors))
        self._name_norms = self._compute_norms(word_counts)
        unit_names = scale_matrix(word_counts, priors[concepts] / self._name_norms)
        bounds = np.unique(np.append(self._concept_offsets[concepts[::NAME_BLOCK_SIZE]], len(concepts)))
        self._blocks = [(start, unit_names[start:end]) for start, end in pairwise(bounds.tolist())]
        sums = sparse.csr_array(
            (unit_names.data, unit_names.indices, unit_names.indptr[self._concept_offsets]),
            (len(priors), len(self._vectors)),
            copy=True,
        )
        sums.sum_duplicates()
        self._centroids = scale_matrix(sums, priors / self._compute_norms(sums))
        hashes = _hash_sequences(token_ids)
        self._hash_order = np.argsort(hashes, kind="stable")
        self._sorted_hashes = hashes[self._hash_order]

    def _compute_norms(self, bags: sparse.csr_array) -> np.ndarray:
        blocks = make_slices(bags.shape[0], NAME_BLOCK_SIZE)
        norms = [compute_row_norms(multiply(bags[block], self._vectors)) for block in blocks]
        return np.maximum(np.concatenate(norms), 1e-6)

    def find_exact_names(self, token_ids: np.ndarray) -> list[list[int]]:
        """Return, for each text, the indices of the names with the same token sequence."""
        hashes = _hash_sequences(token_ids)
        starts, ends = (self._sorted_hashes.searchsorted(hashes, side).tolist() for side in ("left", "right"))
        return [
            self._hash_order[start:end].tolist() if value and start < end else []
            for value, start, end in zip(hashes.tolist(), starts, ends, strict=True)
        ]

    def find_nearest_concepts(self, queries: np.ndarray, topn: int) -> Neighbors:
        """Return, for each query, the `topn` concepts that have the nearest names."""
        batch_size = MAX_BATCH_FLOATS // len(self._vectors)
        batches = make_slices(len(queries), min(max(batch_size, MIN_QUERY_BATCH_SIZE), MAX_QUERY_BATCH_SIZE))
        results = [self._search_batch(queries[batch], topn) for batch in batches]
        return Neighbors(*map(np.concatenate, zip(*results, strict=True)))

    def _search_batch(self, queries: np.ndarray, topn: int) -> Neighbors:
        word_scores = self._vectors @ queries.T.astype(np.float32)
        names = np.zeros((len(queries), topn), int)
        scores = np.full((len(queries), topn), -np.inf, np.float32)
        hits = []
        for count, (offset, block) in enumerate(self._blocks, 1):
            name_scores = multiply(block, word_scores)
            thresholds = scores[:, -1] if offset else self._bound_scores(name_scores, topn)
            rows, columns = np.divmod(np.flatnonzero(name_scores > thresholds), len(queries))
            hits.append((rows + offset, columns, name_scores[rows, columns]))
            # A merge raises the thresholds but sorts all results, so merges are spaced geometrically.
            if count.bit_count() == 1 or count == len(self._blocks):
                self._merge_hits(names, scores, *map(np.concatenate, zip(*hits, strict=True)))
                hits.clear()
        concepts = self._concepts[names]
        centroids = self._centroids[concepts.ravel()]
        query_indices = np.repeat(np.arange(concepts.size) // topn, np.diff(centroids.indptr))
        centroids.data *= word_scores[centroids.indices, query_indices]
        return Neighbors(concepts, scores, centroids.sum(axis=1).reshape(-1, topn), self._name_norms[names])

    def _bound_scores(self, name_scores: np.ndarray, topn: int) -> np.ndarray | float:
        """Return a lower bound for each query's results, from the scores of the first block of names."""
        starts = self._concept_offsets[: self._concepts[len(name_scores) - 1] + 1]
        if len(starts) < topn:
            return -np.inf
        return np.partition(name_scores[starts], -topn, axis=0)[-topn] - 1e-6

    def _merge_hits(
        self,
        names: np.ndarray,
        scores: np.ndarray,
        hit_names: np.ndarray,
        hit_queries: np.ndarray,
        hit_scores: np.ndarray,
    ) -> None:
        """Merge names into each query's sorted results, which have one name per concept."""
        query_count, topn = scores.shape
        all_names, all_scores = np.append(names, hit_names), np.append(scores, hit_scores)
        queries = np.append(np.repeat(np.arange(query_count), topn), hit_queries)
        concepts = np.where(all_scores > -np.inf, self._concepts[all_names], -1)
        selected, ranks = select_top_concepts(queries, concepts, all_scores, topn)
        names[queries[selected], ranks] = all_names[selected]
        scores[queries[selected], ranks] = all_scores[selected]


def select_top_concepts(
    queries: np.ndarray, concepts: np.ndarray, scores: np.ndarray, topn: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the best entries of each query's `topn` best concepts, and their ranks."""
    order = np.lexsort([-scores, queries])
    keys = queries[order].astype(np.int64) << 32 | (concepts[order] + 1)
    order = order[np.sort(np.unique(keys, return_index=True)[1])]
    ranks = np.arange(len(order)) - queries[order].searchsorted(queries[order])
    return order[ranks < topn], ranks[ranks < topn]


def count_name_occurrences(name_ids: np.ndarray, corpus_ids: np.ndarray) -> np.ndarray:
    """Count each name in the corpus. Equal names share the count. Both arrays use one vocabulary."""
    hashes, inverse, sizes = np.unique(_hash_sequences(name_ids), return_inverse=True, return_counts=True)
    counts = np.zeros(len(hashes))
    name_starts = np.append(0, np.flatnonzero(name_ids < 0)[:-1] + 1)
    name_prefixes, starts = np.zeros(len(name_starts), np.uint64), np.flatnonzero(corpus_ids >= 0)
    prefixes = np.zeros(len(starts), np.uint64)
    for position in range(MAX_COUNTED_NAME_LENGTH):
        # Only the n-grams that are a prefix of a name are extended. A text ends in -1, which matches none.
        is_longer = name_ids[name_starts + position] >= 0
        name_starts = name_starts[is_longer]
        name_prefixes = name_prefixes[is_longer] + _hash_tokens(name_ids[name_starts + position], position)
        prefixes += _hash_tokens(corpus_ids[starts + position], position)
        ngrams, indices, ngram_counts = np.unique(prefixes, return_inverse=True, return_counts=True)
        _, found_names, found_ngrams = np.intersect1d(hashes, ngrams, True, return_indices=True)
        counts[found_names] += ngram_counts[found_ngrams]
        is_prefix = np.isin(ngrams, name_prefixes)[indices]
        starts, prefixes = starts[is_prefix], prefixes[is_prefix]
    return (counts / sizes)[inverse]


def _hash_tokens(token_ids: np.ndarray, positions: np.ndarray | int) -> np.ndarray:
    hashes = (positions << 32 | token_ids.astype(np.int64) + 1).astype(np.uint64)
    for _ in range(3):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(31)
    return hashes


def _hash_sequences(token_ids: np.ndarray) -> np.ndarray:
    """Return an order-sensitive 64-bit hash of each text's tokens. An empty text hashes to 0."""
    ends = np.flatnonzero(token_ids < 0)
    starts = np.append(0, ends[:-1] + 1)
    positions = np.arange(len(token_ids)) - np.repeat(starts, ends - starts + 1)
    hashes = _hash_tokens(token_ids, positions)
    hashes[ends] = 0
    return np.add.reduceat(hashes, starts)
