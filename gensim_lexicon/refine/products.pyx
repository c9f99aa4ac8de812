"""Sparse-dense matrix products and row normalization, in place and without the GIL."""
from libc.math cimport sqrtf
from libc.stdint cimport int16_t, int32_t, int64_t

ctypedef fused index_t:
    int32_t
    int64_t

ctypedef fused element_t:
    float
    int16_t  # fixed point: a component of a unit vector, times FIXED_POINT_SCALE

cdef enum:
    ACCUMULATOR_COUNT = 16  # independent partial sums, which the compiler can vectorize
    FIXED_POINT_SCALE = 32000


def add_product(
    float[:, ::1] out,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const float[::1] data,
    const element_t[:, ::1] dense,
):
    """out += csr_array((data, indices, indptr))[:len(out)] @ dense"""
    cdef int64_t row, entry, i, vector_size = out.shape[1]
    cdef float *out_row
    cdef const element_t *first
    cdef const element_t *second
    cdef float first_weight, second_weight, scale = 1 if element_t is float else 1.0 / FIXED_POINT_SCALE
    with nogil:
        for row in range(out.shape[0]):
            out_row, entry = &out[row, 0], indptr[row]
            while entry < indptr[row + 1]:  # two entries per iteration halve the stores
                first, first_weight = &dense[indices[entry], 0], scale * data[entry]
                second, second_weight = first, 0
                if entry + 1 < indptr[row + 1]:
                    second, second_weight = &dense[indices[entry + 1], 0], scale * data[entry + 1]
                for i in range(vector_size):
                    out_row[i] += first_weight * first[i] + second_weight * second[i]
                entry += 2


def copy_normalized(element_t[:, ::1] out, const float[:, ::1] matrix):
    """Copy each row of `matrix` to `out` with unit L2 norm. A zero row stays zero."""
    cdef int64_t row, i, vector_size = matrix.shape[1]
    cdef float scale, norm = 1 if element_t is float else FIXED_POINT_SCALE
    with nogil:
        for row in range(matrix.shape[0]):
            scale = compute_norm(&matrix[row, 0], vector_size)
            scale = norm / scale if scale > 0 else 0
            for i in range(vector_size):
                out[row, i] = <element_t>(scale * matrix[row, i])


cdef inline float compute_norm(const float *vector, int64_t size) noexcept nogil:
    cdef float[ACCUMULATOR_COUNT] sums
    cdef float total = 0
    cdef int64_t block, i
    for i in range(ACCUMULATOR_COUNT):
        sums[i] = 0
    for block in range(size // ACCUMULATOR_COUNT):
        for i in range(ACCUMULATOR_COUNT):
            sums[i] += vector[ACCUMULATOR_COUNT * block + i] * vector[ACCUMULATOR_COUNT * block + i]
    for i in range(size - size % ACCUMULATOR_COUNT, size):
        total += vector[i] * vector[i]
    for i in range(ACCUMULATOR_COUNT):
        total += sums[i]
    return sqrtf(total)
