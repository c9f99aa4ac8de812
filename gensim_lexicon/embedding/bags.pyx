"""Pooling of weighted bags of matrix rows, and its AdaGrad step. BLAS supplies the SIMD instructions."""
import numpy as np

from libc.math cimport sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset
from scipy.linalg.cython_blas cimport saxpy, sdot


cdef class Bags:
    """The arrays of a CSR matrix. Its column indices are not checked."""

    cdef const int64_t[::1] indptr
    cdef const int[::1] indices
    cdef const float[::1] data

    def __init__(self, matrix):
        self.indptr = np.ascontiguousarray(matrix.indptr, np.int64)
        self.indices = np.ascontiguousarray(matrix.indices, np.intc)
        self.data = np.ascontiguousarray(matrix.data, np.float32)

    cdef void add_rows(self, int64_t bag, const float *matrix, int size, float *out) noexcept nogil:
        cdef int stride = 1
        cdef int64_t entry
        cdef float *row
        for entry in range(self.indptr[bag], self.indptr[bag + 1]):
            row = <float *>matrix + <int64_t>self.indices[entry] * size
            saxpy(&size, <float *>&self.data[entry], row, &stride, out, &stride)


def multiply(matrix, const float[:, ::1] vectors):
    """Return ``matrix @ vectors`` for a CSR `matrix`."""
    if matrix.shape[1] != vectors.shape[0]:
        raise ValueError(f"the bags have {matrix.shape[1]} columns; expected {vectors.shape[0]}")
    cdef Bags bags = Bags(matrix)
    result = np.zeros((matrix.shape[0], vectors.shape[1]), np.float32)
    cdef float[:, ::1] out = result
    cdef int64_t bag
    with nogil:
        for bag in range(out.shape[0]):
            bags.add_rows(bag, &vectors[0, 0], vectors.shape[1], &out[bag, 0])
    return result


def apply_adagrad(
    float[:, ::1] vectors,
    float[::1] squared_gradients,
    const float[::1] learning_rates,
    matrix,
    const float[:, ::1] gradient,
):
    """Step `vectors` against ``matrix @ gradient``, with one accumulator per row. `matrix` is CSR."""
    cdef Bags bags = Bags(matrix)
    cdef int size = vectors.shape[1], stride = 1
    cdef float[::1] total = np.empty(size, np.float32)
    cdef float step
    cdef int64_t row
    with nogil:
        for row in range(vectors.shape[0]):
            if bags.indptr[row] == bags.indptr[row + 1] or learning_rates[row] == 0:
                continue
            memset(&total[0], 0, size * sizeof(float))
            bags.add_rows(row, &gradient[0, 0], size, &total[0])
            squared_gradients[row] += sdot(&size, &total[0], &stride, &total[0], &stride)
            step = -learning_rates[row] / sqrtf(squared_gradients[row])
            saxpy(&size, &step, &total[0], &stride, &vectors[row, 0], &stride)
