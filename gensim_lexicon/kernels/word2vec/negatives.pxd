# Negative samples: a stream of independent draws from an alias table.
#
# Fetching a vector costs more than using it. So a step uses the next `count` words of the stream, and may
# then advance by fewer, which reuses the others while they are still in the CPU cache.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memmove

from ..runtime cimport Arena, allocate_zeros, draw_bits
from ..vector cimport SimdState, prefetch
from .weights cimport Weights, prepare_row


cdef enum:
    DRAW_BATCH_SIZE = 256  # samples drawn together, so that their cache misses overlap
    PREFETCH_DISTANCE = 12  # samples beyond those in use whose vectors have been prefetched


cdef struct NegativeSampler:
    const uint32_t *alias_table  # shape (table_size, 2)
    int64_t table_size  # the vocabulary size
    int64_t count  # word2vec's `negative`
    int32_t *words  # points into `buffer`; the first `count` are in use
    int32_t *buffer
    int32_t *end  # of the drawn samples
    uint64_t rng


cdef inline void init_negative_sampler(NegativeSampler *sampler, uint64_t seed, Arena *arena) noexcept nogil:
    sampler.buffer = <int32_t *>allocate_zeros(
        arena, 2 * sampler.count + PREFETCH_DISTANCE + DRAW_BATCH_SIZE, sizeof(int32_t)
    )
    sampler.words, sampler.end, sampler.rng = sampler.buffer, sampler.buffer, seed
    if sampler.buffer and sampler.count:
        fill_buffer(sampler)


cdef inline void advance_negatives(
    NegativeSampler *sampler, int64_t new_count, Weights *outputs, SimdState *simd
) noexcept nogil:
    """Replace the `new_count` oldest samples with new ones."""
    cdef int64_t i
    for i in range(sampler.count + PREFETCH_DISTANCE, sampler.count + PREFETCH_DISTANCE + new_count):
        prepare_row(outputs, simd, sampler.words[i])
    sampler.words += new_count
    if new_count:
        fill_buffer(sampler)


cdef inline void fill_buffer(NegativeSampler *sampler) noexcept nogil:
    cdef int64_t remaining
    while sampler.end - sampler.words < 2 * sampler.count + PREFETCH_DISTANCE:
        remaining = sampler.end - sampler.words
        sampler.words = <int32_t *>memmove(sampler.buffer, sampler.words, remaining * sizeof(int32_t))
        draw_samples(sampler, sampler.words + remaining)
        sampler.end = sampler.words + remaining + DRAW_BATCH_SIZE


cdef inline void draw_samples(NegativeSampler *sampler, int32_t *out) noexcept nogil:
    """Write DRAW_BATCH_SIZE independent samples. Evenly spaced ones would keep grouping the same words."""
    cdef uint64_t[DRAW_BATCH_SIZE] offsets  # into the alias table, in 32.32 fixed point
    cdef uint64_t rng = sampler.rng
    cdef uint32_t word, alias_mask  # a mask avoids an unpredictable branch
    cdef int64_t i
    for i in range(DRAW_BATCH_SIZE):
        offsets[i] = (draw_bits(&rng) >> 32) * sampler.table_size
        prefetch(sampler.alias_table + 2 * (offsets[i] >> 32))
    sampler.rng = rng
    for i in range(DRAW_BATCH_SIZE):
        word = offsets[i] >> 32
        alias_mask = -<uint32_t>(<uint32_t>offsets[i] >= sampler.alias_table[2 * word])
        out[i] = word ^ ((word ^ sampler.alias_table[2 * word + 1]) & alias_mask)
