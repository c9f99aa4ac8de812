"""Nearest neighbors and neighbor ranks by cosine similarity, and neighbors in a graph of pairs."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from gensim_lexicon.evaluation.top_k import update_top_k
from gensim_lexicon.utils.arrays import compute_pair_products, make_slices

COSINES_PER_BATCH = 1 << 22
MIN_QUERIES_PER_BATCH = 128  # with fewer, the matrix product is memory-bound
BLOCK_SIZE = 1024  # queries and candidates of one matrix product, whose result stays in the CPU cache
MAX_EXACT_COSINES, MIN_RANK_SAMPLE_SIZE = 100_000_000, 1000
ALL_INDICES = slice(None)


def iter_cosine_batches(queries: np.ndarray, unit_vectors: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each batch of `queries` with its dot products with `unit_vectors`, in one reused buffer."""
    batch_size = max(COSINES_PER_BATCH // len(unit_vectors), MIN_QUERIES_PER_BATCH)
    buffer = np.empty((min(batch_size, len(queries)), len(unit_vectors)), unit_vectors.dtype)
    for batch in make_slices(len(queries), batch_size):
        yield batch, np.matmul(queries[batch], unit_vectors.T, out=buffer[: len(queries[batch])])


def find_nearest_neighbors(
    unit_vectors: np.ndarray, query_indices: np.ndarray, count: int, search_range: slice = ALL_INDICES
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and cosines of each query's `count` nearest neighbors, by descending cosine.

    Only the vectors in `search_range` are searched, and a query is not its own neighbor.
    """
    candidates, offset = unit_vectors[search_range], search_range.start or 0
    count = max(min(count, len(candidates) - 1), 0)
    shape = len(query_indices), count
    top_indices, top_cosines = np.zeros(shape, np.int64), np.full(shape, -np.inf, unit_vectors.dtype)
    for batch in make_slices(len(query_indices) if count else 0, BLOCK_SIZE):
        queries = unit_vectors[query_indices[batch]]
        for block in make_slices(len(candidates), BLOCK_SIZE):
            cosines = queries @ candidates[block].T
            self_columns = query_indices[batch] - offset - block.start
            in_block = np.flatnonzero((self_columns >= 0) & (self_columns < cosines.shape[1]))
            cosines[in_block, self_columns[in_block]] = -np.inf
            update_top_k(cosines, block.start, top_cosines[batch], top_indices[batch])
    return top_indices + offset, top_cosines


def compute_neighbor_ranks(unit_vectors: np.ndarray, queries: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the 1-based rank of the index ``targets[i]`` among the neighbors of the index ``queries[i]``.

    Where that takes too many cosines, the ranks are estimated from a strided sample of the vectors.
    """
    size = len(unit_vectors)
    stride = max(min(len(queries) * size // MAX_EXACT_COSINES, size // MIN_RANK_SAMPLE_SIZE), 1)
    target_cosines = compute_pair_products(unit_vectors, queries, unit_vectors, targets)
    sample, nearer_counts = np.ascontiguousarray(unit_vectors[::stride]), np.empty(len(queries), int)
    for batch, cosines in iter_cosine_batches(unit_vectors[queries], sample):
        for excluded in (queries[batch], targets[batch]):
            in_sample = np.flatnonzero(excluded % stride == 0)
            cosines[in_sample, excluded[in_sample] // stride] = -np.inf
        nearer_counts[batch] = np.count_nonzero(cosines > target_cosines[batch, None], axis=1)
    return 1 + stride * nearer_counts


def build_undirected_graph(left: np.ndarray, right: np.ndarray, size: int) -> sparse.csr_array:
    """Return the symmetric binary adjacency matrix with an edge between each ``left[i]`` and ``right[i]``."""
    coordinates = np.r_[left, right], np.r_[right, left]
    graph = sparse.csr_array((np.ones(2 * len(left), np.float32), coordinates), (size, size))
    graph.data[:] = 1
    return graph


def has_common_neighbor(graph: sparse.csr_array, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return whether some node is adjacent to both ``left[i]`` and ``right[i]``, for each i."""
    return graph[left].multiply(graph[right]).sum(axis=1) > 0
