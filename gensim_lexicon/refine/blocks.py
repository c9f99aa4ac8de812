"""Matrix operations on blocks of rows, so that they run on all workers and need no full-size temporaries.

The blocks do not depend on the number of workers, and so neither do the results.
"""

from collections.abc import Callable
from operator import call
from typing import Any

import numpy as np
from scipy import sparse

from gensim_lexicon.refine.products import add_product, copy_normalized
from gensim_lexicon.utils.arrays import compute_pair_products, make_slices
from gensim_lexicon.utils.threads import map_ordered, run_parallel

BLOCK_FLOATS = 1 << 17  # a block and its temporaries stay in the CPU cache
TASKS_PER_WORKER = 3  # a task is many blocks, since the calling thread handles each task
SAMPLE_BLOCK_ROWS, PRODUCT_BLOCK_SIZE = 2048, 4096

type Weights = sparse.csr_array | np.ndarray | float


def run_blocks(function: Callable[[slice], object], shape: tuple[int, ...], workers: int) -> None:
    """Call `function` with each slice of a partition of the rows of a matrix with this `shape`."""
    blocks, task_count = make_slices(shape[0], BLOCK_FLOATS // shape[1] + 1), TASKS_PER_WORKER * workers

    def run_task(task: int) -> None:
        for rows in blocks[task::task_count]:
            function(rows)

    run_parallel(run_task, range(min(task_count, len(blocks))), workers)


def run_concurrently(*tasks: Callable[[], Any], workers: int) -> list[Any]:
    """Return the results of independent tasks."""
    with map_ordered(call, tasks, workers) as results:
        return list(results)


def sum_blocks(function: Callable[[np.ndarray], np.ndarray], indices: np.ndarray, workers: int) -> Any:
    """Return the sum of `function(block)` over the blocks of `indices`."""
    blocks = (indices[rows] for rows in make_slices(len(indices), SAMPLE_BLOCK_ROWS))
    with map_ordered(function, blocks, workers) as results:
        return sum(results)


def build_unit_rows(
    function: Callable[[slice], np.ndarray],
    shape: tuple[int, ...],
    workers: int,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return the matrix whose rows are those of `function(rows)` with unit L2 norm. A zero row stays zero.

    If `out` is int16, it gets fixed-point values, which only `multiply_block` can read.
    """
    result = np.empty(shape, np.float32) if out is None else out
    run_blocks(lambda rows: copy_normalized(result[rows], function(rows)), shape, workers)
    return result


def sum_and_normalize(
    *terms: tuple[Weights, np.ndarray], workers: int = 1, out: np.ndarray | None = None
) -> np.ndarray:
    """Return the sum of ``weights @ vectors`` over the `terms`, with each row scaled to unit L2 norm.

    The weights are a sparse matrix, a scalar per row, or one scalar. `out` may alias the vectors of a term,
    unless that term's weights are a sparse matrix.
    """
    operands = [(_to_csr_matrix(weights, len(vectors)), vectors) for weights, vectors in terms]

    def sum_block(rows: slice) -> np.ndarray:
        total = None
        for weights, vectors in operands:
            total = multiply_block(weights, vectors, rows, total)
        assert total is not None
        return total

    return build_unit_rows(sum_block, (operands[0][0].shape[0], terms[0][1].shape[1]), workers, out)


def _to_csr_matrix(weights: Weights, row_count: int) -> sparse.csr_array:
    """Scalar weights become a diagonal matrix."""
    if isinstance(weights, sparse.csr_array):
        return weights.astype(np.float32, copy=False)
    indptr = np.arange(row_count + 1, dtype=np.int32)
    return sparse.csr_array((np.full(row_count, weights, np.float32), indptr[:-1], indptr), (row_count,) * 2)


def multiply_block(
    weights: sparse.csr_array, vectors: np.ndarray, rows: slice, total: np.ndarray | None = None
) -> np.ndarray:
    """Return ``weights[rows] @ vectors``, added in place to `total` if that is given."""
    assert weights.shape[1] == len(vectors)
    start, stop, _ = rows.indices(weights.shape[0])
    total = np.zeros((stop - start, vectors.shape[1]), np.float32) if total is None else total
    add_product(total, weights.indptr[start:], weights.indices, weights.data, vectors)
    return total


def normalize_block(block: np.ndarray, norms: np.ndarray | float | None = None) -> np.ndarray:
    """Return a copy whose nonzero rows have the L2 norm 1, or else `norms`."""
    result = np.empty(block.shape, np.float32)
    copy_normalized(result, np.ascontiguousarray(block, np.float32))
    if norms is not None:
        result *= np.asarray(norms, np.float32).reshape(-1, 1)
    return result


def compute_products(
    left: np.ndarray, left_indices: np.ndarray, right: np.ndarray, right_indices: np.ndarray, workers: int
) -> np.ndarray:
    """`compute_pair_products` on several threads."""
    products = np.empty(len(left_indices), np.float32)

    def compute_block(rows: slice) -> None:
        products[rows] = compute_pair_products(left, left_indices[rows], right, right_indices[rows])

    run_blocks(compute_block, (len(products), BLOCK_FLOATS // PRODUCT_BLOCK_SIZE), workers)
    return products
