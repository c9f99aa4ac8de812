"""Inner loops of the merge. Deltas are sent as bfloat16: the upper half of a float32, accurate to 0.4%."""
import numpy as np

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcmp, memcpy


cdef inline uint16_t to_bfloat16(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return (bits + 0x8000U) >> 16  # round to nearest


cdef inline float from_bfloat16(uint16_t packed) noexcept nogil:
    cdef uint32_t bits = <uint32_t>packed << 16
    cdef float value
    memcpy(&value, &bits, 4)
    return value


def pack_changed_rows(
    const float[:, ::1] current, const float[:, ::1] base, const int32_t[::1] candidates, uint16_t[:, ::1] out
):
    """Return the `candidates` at which `current` and `base` differ, and write their differences to `out`."""
    result = np.empty(candidates.shape[0], np.int32)
    cdef int32_t[::1] indices = result
    cdef int64_t i, j, row, count = 0
    with nogil:
        for i in range(candidates.shape[0]):
            row = candidates[i]
            if memcmp(&current[row, 0], &base[row, 0], 4 * current.shape[1]):
                for j in range(current.shape[1]):
                    out[count, j] = to_bfloat16(current[row, j] - base[row, j])
                indices[count] = row
                count += 1
    return result[:count]


def pack_bfloat16(const float[:, ::1] values, uint16_t[:, ::1] out):
    cdef int64_t i, j
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                out[i, j] = to_bfloat16(values[i, j])


def add_packed_deltas(
    float[:, ::1] matrix, const int32_t[::1] indices, const uint16_t[:, ::1] deltas, float[:, ::1] copy=None
):
    """matrix[indices] += deltas, and then copy[indices] = matrix[indices]."""
    cdef int64_t i, j, row
    cdef bint has_copy = copy is not None
    with nogil:
        for i in range(indices.shape[0]):
            row = indices[i]
            for j in range(matrix.shape[1]):
                matrix[row, j] += from_bfloat16(deltas[i, j])
            if has_copy:
                memcpy(&copy[row, 0], &matrix[row, 0], 4 * matrix.shape[1])


cdef inline float compute_saturation(float a) noexcept nogil:
    """a / (1 - exp(-a)), to within 2%: a + a / (exp(a) - 1), with a truncated Taylor series for exp."""
    cdef float one = 1
    return a + one / (one + a * (one / 2 + a * (one / 6 + a * (one / 24))))


def compute_overshoot(
    float[:, ::1] sums,
    const float[::1] step_sizes,
    const float[::1] curvatures,
    const float[::1] replica_counts,
):
    """Replace the summed deltas (rows × eigenvectors) with their excess over sequential training.

    The module `merge` derives the factor.
    """
    cdef int64_t i, j
    cdef float total_step, replica_step, one = 1
    with nogil:
        for i in range(sums.shape[0]):
            total_step, replica_step = step_sizes[i], step_sizes[i] / replica_counts[i]
            for j in range(sums.shape[1]):
                sums[i, j] *= one - (
                    compute_saturation(replica_step * curvatures[j])
                    / compute_saturation(total_step * curvatures[j])
                )
