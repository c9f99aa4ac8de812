"""Steps of enrichment that depend on a word's nearest neighbors. A bounded search keeps their cost linear."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from gensim_lexicon.refine.blocks import normalize_block, run_blocks
from gensim_lexicon.utils.arrays import compute_row_norms

NEIGHBOR_COUNT, NEIGHBOR_TEMPERATURE = 10, 0.03
SEARCH_BLOCK_FACTOR = 8  # a block of cosines is this many times the usual size, for a faster matrix product
DISTANCE_SAMPLE_SIZE = 2000
MAX_DISPLACEMENT = 0.5  # as a fraction of the distance to the nearest word in the sample


def build_neighbor_matrix(
    unit_vectors: np.ndarray, queries: np.ndarray, candidates: np.ndarray, workers: int = 1
) -> sparse.csr_array:
    """Return a square matrix whose rows `queries` have softmax weights for their nearest `candidates`."""
    count, candidate_vectors = min(NEIGHBOR_COUNT, len(candidates)), unit_vectors[candidates]
    columns, weights = np.empty((len(queries), count), int), np.empty((len(queries), count), np.float32)

    def search_block(rows: slice) -> None:
        cosines = unit_vectors[queries[rows]] @ candidate_vectors.T
        nearest = np.argpartition(cosines, -count)[:, -count:]
        columns[rows] = candidates[nearest]
        weights[rows] = softmax(np.take_along_axis(cosines, nearest, 1) / NEIGHBOR_TEMPERATURE, axis=1)

    run_blocks(search_block, (len(queries), len(candidates) // SEARCH_BLOCK_FACTOR + 1), workers)
    shape = len(unit_vectors), len(unit_vectors)
    return sparse.csr_array((weights.ravel(), (queries.repeat(count), columns.ravel())), shape)


def limit_displacements(current: np.ndarray, targets: np.ndarray, indices: np.ndarray, workers: int) -> None:
    """Move the `targets` at `indices` toward `current`, until they are nearer to it than other words are.

    The current vector then still finds its own word. Norms are unchanged, and a zero vector sets no limit.
    """
    stride = len(current) // DISTANCE_SAMPLE_SIZE + 1
    sample = normalize_block(current[::stride])

    def limit_block(block: slice) -> None:
        rows = indices[block]
        start = normalize_block(current[rows])
        cosines, sampled = start @ sample.T, np.flatnonzero(rows % stride == 0)
        cosines[sampled, rows[sampled] // stride] = -1
        limits = MAX_DISPLACEMENT * np.sqrt(np.maximum(2 - 2 * cosines.max(axis=1), 0))
        steps = normalize_block(targets[rows]) - start
        fractions = np.minimum(limits / np.maximum(compute_row_norms(steps), 1e-12), 1)
        targets[rows] = normalize_block(start + fractions[:, None] * steps, compute_row_norms(targets[rows]))

    run_blocks(limit_block, (len(indices), len(sample) // SEARCH_BLOCK_FACTOR + current.shape[1]), workers)
