"""NumPy helpers. A matrix is float32 with one vector per row, unless stated otherwise."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np

CACHE_LINE_BYTES = 64
PAIR_BATCH_SIZE = 512
UNKNOWN_INDEX = -1


class KeyIndexer(defaultdict[Any, int]):
    """Assigns consecutive indices to keys on first lookup. The initial `keys` must be distinct."""

    def __init__(self, keys: Iterable[Hashable] = ()) -> None:
        super().__init__(None, zip(keys, count()))
        self.default_factory = count(len(self)).__next__  # much faster than a __missing__ in Python

    def encode_keys(self, keys: Iterable[Hashable], dtype: type = np.int32) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, keys), dtype)


def lookup_indices(keys: Iterable[Hashable], key_to_index: Mapping[Any, int]) -> np.ndarray:
    """Return the int32 index of each key, or `UNKNOWN_INDEX`."""
    return np.fromiter(map(key_to_index.get, keys, repeat(UNKNOWN_INDEX)), np.int32)


def allocate_aligned(shape: tuple[int, int]) -> np.ndarray:
    """Return a zero matrix aligned to a cache line, so that fewer SIMD loads cross a line boundary."""
    size = shape[0] * shape[1]
    buffer = np.zeros(size + CACHE_LINE_BYTES // 4, np.float32)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES // 4
    return buffer[offset : offset + size].reshape(shape)


def compute_row_norms(matrix: np.ndarray) -> np.ndarray:
    """Return the L2 norms. Unlike `np.linalg.norm`, this does not copy the matrix."""
    return np.sqrt(np.einsum("...i,...i", matrix, matrix))


def normalize_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each nonzero row to unit L2 norm in place, and return the matrix."""
    norms = compute_row_norms(matrix)
    with np.errstate(invalid="ignore"):
        matrix /= np.where(norms > 0, norms, 1)[..., None]
    return matrix


def compute_finite_norms(matrix: np.ndarray, keys: Sequence[object]) -> np.ndarray:
    """Return the L2 norms, or raise a ValueError that names the first key whose norm is infinite or NaN."""
    norms = compute_row_norms(matrix)
    if invalid := np.flatnonzero(~np.isfinite(norms)).tolist():
        raise ValueError(
            f"the vector of {keys[invalid[0]]!r} has no finite length: its norm is {norms[invalid[0]]}. "
            "Training may have diverged."
        )
    return norms


def compute_principal_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues of ``matrix.T @ matrix`` in ascending order, and the eigenvectors as columns."""
    eigenvalues, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    return np.maximum(eigenvalues, 0).astype(np.float32), axes.astype(np.float32)


def make_slices(length: int, batch_size: int) -> list[slice]:
    """Split `range(length)` into slices of at most `batch_size`."""
    return [slice(start, start + batch_size) for start in range(0, length, batch_size)]


def compute_offsets(lengths: np.ndarray | list[int]) -> np.ndarray:
    """Return the CSR offsets of consecutive segments: 0, followed by the cumulative sum of `lengths`."""
    return np.concatenate([[0], np.cumsum(lengths)])


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate ``range(start, start + length)`` over all starts and lengths."""
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def compute_pair_products(
    left: np.ndarray, left_indices: np.ndarray, right: np.ndarray, right_indices: np.ndarray
) -> np.ndarray:
    """Return the dot product of ``left[left_indices[i]]`` and ``right[right_indices[i]]`` for each i."""
    products = np.empty(len(left_indices), left.dtype)
    for batch in make_slices(len(left_indices), PAIR_BATCH_SIZE):
        products[batch] = np.einsum("ij,ij->i", left[left_indices[batch]], right[right_indices[batch]])
    return products
