"""Construction and scaling of sparse weight matrices."""

import numpy as np
from scipy import sparse


def build_csr_matrix(
    weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    return sparse.csr_array((weights.astype(np.float32), (rows, columns)), shape)


def scale_matrix(
    matrix: sparse.csr_array, rows: np.ndarray | float = 1, columns: np.ndarray | None = None
) -> sparse.csr_array:
    """Multiply each entry by its row's factor in `rows` and its column's factor in `columns`."""
    data = matrix.data * (np.repeat(rows, np.diff(matrix.indptr)) if np.ndim(rows) else rows)
    data = data if columns is None else data * columns[matrix.indices]
    return sparse.csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def normalize_rows_l1(matrix: sparse.csr_array, total: float = 1) -> sparse.csr_array:
    """Scale each row to sum to `total`. A zero row stays zero."""
    return scale_matrix(matrix, total / np.maximum(matrix.sum(axis=1), 1e-30))
