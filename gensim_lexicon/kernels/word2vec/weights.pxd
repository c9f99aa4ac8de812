# One thread's view of a weight matrix.
#
# Threads share the model without locks (Hogwild). When two of them keep writing the same row, moving its
# cache lines between cores can cost more than the arithmetic. So each thread trains local copies of the most
# frequent rows. After a few uses of a copy, it adds its updates to the shared row and reads back the result.
from libc.stdint cimport int64_t, uint16_t, uint64_t

from ..vector cimport SimdState, queue_prefetch, sync_row


cdef enum:
    MAX_PENDING_SYNCS = 64


cdef struct Weights:
    float *shared  # the model's matrix

    # Rows start:start + count have two copies: the one being trained, and its value at the last sync.
    int64_t start, count
    float *local
    float *synced
    float *origins[2]  # the address that row 0 has, or would have, in `shared` and in `local`
    int64_t strides[2]  # the row stride of each; copies are aligned to cache lines
    uint16_t *use_counts  # per copy, since its last sync
    uint16_t sync_interval
    uint16_t use_increment
    float sync_weight  # the fraction of a copy's updates that a sync adds to the shared row

    int64_t pending[MAX_PENDING_SYNCS]  # copies to sync after their shared rows have been prefetched
    int64_t pending_count


cdef inline float *get_row(Weights *weights, int64_t index) noexcept nogil:
    cdef bint is_local = <uint64_t>(index - weights.start) < <uint64_t>weights.count
    return weights.origins[is_local] + index * weights.strides[is_local]


cdef inline void prepare_row(Weights *weights, SimdState *simd, int64_t index) noexcept nogil:
    """Prefetch a row that is about to be trained, and count that use."""
    queue_prefetch(simd, get_row(weights, index))
    count_use(weights, simd, index)


cdef inline void count_use(Weights *weights, SimdState *simd, int64_t index) noexcept nogil:
    # Rows without a copy share an extra counter that stays at 0, which avoids an unpredictable branch.
    cdef int64_t copy = min(<uint64_t>(index - weights.start), <uint64_t>weights.count)
    weights.use_counts[copy] += weights.use_increment * (copy < weights.count)
    if weights.use_counts[copy] >= weights.sync_interval:
        weights.use_counts[copy] = 0
        if weights.pending_count == MAX_PENDING_SYNCS:
            sync_pending_copies(weights, simd)
        weights.pending[weights.pending_count] = copy
        weights.pending_count += 1
        queue_prefetch(simd, weights.shared + index * weights.strides[0])
        queue_prefetch(simd, weights.synced + copy * weights.strides[1])


cdef inline void sync_pending_copies(Weights *weights, SimdState *simd) noexcept nogil:
    while weights.pending_count:
        weights.pending_count -= 1
        sync_copy(weights, simd, weights.pending[weights.pending_count])


cdef inline void sync_copy(Weights *weights, SimdState *simd, int64_t copy) noexcept nogil:
    cdef int64_t offset = copy * weights.strides[1]
    cdef float *shared = weights.shared + (weights.start + copy) * weights.strides[0]
    sync_row(simd, shared, weights.local + offset, weights.synced + offset, weights.sync_weight)
