# Declarations of vector.h.
from libc.stdint cimport int32_t, int64_t


cdef extern from "vector.h" nogil:
    enum: LANES
    enum: MINIBATCH_SIZE
    enum: STRIP_SIZE

    ctypedef struct SimdState:
        int64_t vector_size
        const float **prefetches

    ctypedef struct Window:
        int32_t start, stop

    ctypedef struct SlidingWindows:
        float **rows
        int64_t length
        const Window *windows
        int64_t first_center, count, radius
        float **totals
        const float *scales
        float *ring
        int64_t ring_size

    void prefetch "PREFETCH_TO_READ" (const void *address)
    void queue_prefetch(SimdState *simd, const float *row)
    void score_minibatch(
        SimdState *simd, float *scores, float **x, float **targets, float **shared, int64_t count
    )
    void score_single(SimdState *simd, float *scores, float *x, float **rows, int64_t count)
    void update_rows(
        SimdState *simd, float *x, float accumulate, float gain, float **rows, int64_t frozen_count,
        int64_t count, const float *weights,
    )
    void scatter_rows(
        SimdState *simd, float *x, float accumulate, const float *error, float **rows, int64_t count,
        const float *weights,
    )
    void sum_rows(SimdState *simd, float *out, float scale, float **rows, int64_t count)
    void sum_windows(SimdState *simd, SlidingWindows sliding, bint accumulate)
    void add_scaled_row(SimdState *simd, float *out, const float *row, float scale)
    void sync_row(SimdState *simd, float *shared, float *local, float *synced, float weight)


cdef inline int64_t compute_stride(int64_t vector_size) noexcept nogil:
    """Round `vector_size` up to a multiple of the floats in a cache line."""
    return (vector_size + 15) & ~15
