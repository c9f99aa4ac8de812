"""Replaces words with senses sampled in context, without the GIL. Compiled for each instruction set."""
import numpy as np

from libc.math cimport expf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from .runtime cimport Arena, allocate_zeros, draw_integer, release_arena, get_address
from .vector cimport MINIBATCH_SIZE, SimdState, add_scaled_row, queue_prefetch, score_single
from .word2vec.batch cimport Batch, subsample_batch


cdef struct Tagger:
    # From TaggingTable, which documents them.
    const int64_t *starts
    const int32_t *senses
    const float *log_priors
    float *sense_vectors
    const float *context_vectors
    int64_t word_count, radius, max_senses
    float inverse_temperature, tag_probability

    SimdState simd
    float *context_sum  # of the context vectors within the radius
    float **rows
    float *scores
    uint64_t rng


def sample_senses(table, ids, indices, uint64_t seed):
    """Subsample `ids` as training does, and replace some words that have senses with word_count + a sense.

    Returns vocabulary indices, with -1 after each sentence. `table` is a `TaggingTable`, and is not checked.
    """
    ids, indices = np.ascontiguousarray(ids, np.int32), np.ascontiguousarray(indices, np.int32)
    tagged = np.empty(len(ids) + 1, np.int32)
    cdef const int32_t *id_data = <int32_t *>get_address(ids)
    cdef const int32_t *index_data = <int32_t *>get_address(indices)
    cdef const uint32_t *keep_thresholds = <uint32_t *>get_address(table.keep_thresholds)
    cdef int32_t *out = <int32_t *>get_address(tagged)
    cdef int64_t i, start, id_count = len(ids)
    cdef Tagger t = make_tagger(table, seed)
    cdef Arena arena = Arena(NULL, False)
    cdef Batch batch = Batch(NULL, NULL, 0, 0, 0, 0)
    with nogil:
        subsample_batch(&batch, id_data, id_count, index_data, keep_thresholds, &t.rng, &arena)
        t.context_sum = <float *>allocate_zeros(&arena, t.simd.vector_size, sizeof(float))
        t.rows = <float **>allocate_zeros(&arena, t.max_senses + 1 + MINIBATCH_SIZE, sizeof(float *))
        t.scores = <float *>allocate_zeros(&arena, t.max_senses + 1 + MINIBATCH_SIZE, sizeof(float))
        t.simd.prefetches[0] = t.context_sum
        for i in range(0 if arena.out_of_memory else batch.sentence_count):
            start = batch.sentence_ends[i - 1]
            sample_sentence(&t, batch.words + start, batch.sentence_ends[i] - start, out + start + i)
        release_arena(&arena)
    if arena.out_of_memory:
        raise MemoryError(f"cannot allocate the buffers to sample senses for a batch of {id_count} tokens")
    return tagged[:batch.length + batch.sentence_count]


cdef Tagger make_tagger(table, uint64_t seed) except *:
    cdef Tagger t
    memset(&t, 0, sizeof(t))
    t.starts, t.senses = <int64_t *>get_address(table.starts), <int32_t *>get_address(table.senses)
    t.log_priors = <float *>get_address(table.log_priors)
    t.sense_vectors = <float *>get_address(table.sense_vectors)
    t.context_vectors = <float *>get_address(table.context_vectors)
    t.word_count, t.simd.vector_size = table.context_vectors.shape
    t.radius, t.max_senses, t.rng = table.radius, table.max_senses, seed
    t.inverse_temperature, t.tag_probability = table.inverse_temperature, table.tag_probability
    return t


cdef void sample_sentence(Tagger *t, const int32_t *words, int64_t length, int32_t *out) noexcept nogil:
    cdef int64_t i
    memset(t.context_sum, 0, t.simd.vector_size * sizeof(float))
    for i in range(min(t.radius, length)):
        add_context(t, words[i], 1)
    for i in range(length):
        if i + t.radius < length:
            add_context(t, words[i + t.radius], 1)
        if i + t.radius + 2 < length:
            queue_prefetch(&t.simd, t.context_vectors + words[i + t.radius + 2] * t.simd.vector_size)
        out[i] = words[i]
        if t.starts[words[i] + 1] > t.starts[words[i]] and draw_uniform(t) < t.tag_probability:
            add_context(t, words[i], -1)
            out[i] = t.word_count + draw_sense(t, words[i])
            add_context(t, words[i], 1)
        if i >= t.radius:
            add_context(t, words[i - t.radius], -1)
    out[length] = -1


cdef inline void add_context(Tagger *t, int32_t word, float sign) noexcept nogil:
    add_scaled_row(&t.simd, t.context_sum, t.context_vectors + word * t.simd.vector_size, sign)


cdef int32_t draw_sense(Tagger *t, int32_t word) noexcept nogil:
    """Sample a sense in proportion to prior * exp(inverse_temperature * cosine(sense, context))."""
    cdef int64_t i, start = t.starts[word], count = t.starts[word + 1] - start
    cdef float scale, total = 0
    for i in range(count):
        t.rows[i] = t.sense_vectors + t.senses[start + i] * t.simd.vector_size
    for i in range(count, count + MINIBATCH_SIZE):  # the first of these yields the context's squared norm
        t.rows[i] = t.context_sum
    score_single(&t.simd, t.scores, t.context_sum, t.rows, count + 1)
    scale = t.inverse_temperature / sqrtf(t.scores[count] + <float>1e-8)
    for i in range(count):
        total += expf(t.log_priors[start + i] + scale * t.scores[i])
        t.scores[i] = total
    total *= draw_uniform(t)
    i = 0
    while i < count - 1 and t.scores[i] <= total:
        i += 1
    return t.senses[start + i]


cdef inline float draw_uniform(Tagger *t) noexcept nogil:
    return draw_integer(&t.rng, 1 << 24) / <float>(1 << 24)
