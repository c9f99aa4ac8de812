# Subsampling of frequent words, and the division of a batch into blocks of windows.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..runtime cimport GOLDEN_GAMMA, Arena, allocate_zeros, draw_bits, draw_integer
from ..vector cimport Window, prefetch


cdef enum:
    SENTENCE_END = -2  # -1 marks an unknown word
    BIGRAM_HASH_BITS = 10


cdef struct Batch:  # Sentences after subsampling.
    int32_t *words
    int32_t *sentence_ends  # the position after each sentence; sentence_ends[-1] is 0
    int64_t length, sentence_count, max_sentence_length
    int64_t kept_count  # `length` plus the words of the one-word sentences, which are dropped


cdef struct Block:  # Windows that are trained together. A block may cross sentences; a window never does.
    int64_t start, stop  # the positions of their centers
    int64_t span_start, span_stop  # the positions that their windows may cover
    Window *windows  # relative to `span_start`
    Window *transposed  # per position in the span: the centers of the windows that contain it
    int64_t sentence  # the index of the last center's sentence


cdef inline void subsample_batch(
    Batch *batch,  # output
    const int32_t *ids,  # with -1 after each sentence
    int64_t id_count,
    const int32_t *indices,  # the vocabulary index of each id, or -1 if it is unknown
    const uint32_t *keep_thresholds,  # a token is kept if a random uint32 is at most its word's threshold
    uint64_t *rng,
    Arena *arena,
) noexcept nogil:
    cdef int64_t i, length = 0, sentence_start = 0
    cdef int32_t word
    cdef uint64_t bits = draw_bits(rng)
    batch.words = <int32_t *>allocate_zeros(arena, id_count + 1, sizeof(int32_t))
    batch.sentence_ends = <int32_t *>allocate_zeros(arena, id_count + 2, sizeof(int32_t))
    if arena.out_of_memory:
        return
    batch.sentence_ends += 1
    cdef int32_t *words = batch.words
    for i in range(id_count):  # a separate pass, so that its cache misses overlap
        words[i] = indices[ids[i]] if ids[i] >= 0 else SENTENCE_END
        prefetch(keep_thresholds + words[i])
    words[id_count] = SENTENCE_END
    for i in range(id_count + 1):
        word = words[i]
        if word != SENTENCE_END:
            bits = bits * 6364136223846793005ULL + 1  # a linear congruential step is faster than SplitMix64
            words[length] = word
            length += (word >= 0) & (bits >> 32 <= keep_thresholds[max(word, 0)])
            continue
        batch.kept_count += length - sentence_start
        if length - sentence_start < 2:  # no context
            length = sentence_start
        else:
            batch.sentence_ends[batch.sentence_count] = length
            batch.sentence_count += 1
            batch.max_sentence_length = max(batch.max_sentence_length, length - sentence_start)
            sentence_start = length
    batch.length = length


cdef inline void advance_block(Block *block, const Batch *batch, int64_t size, int64_t window) noexcept nogil:
    """Advance to the next `size` centers, and give each a window of full radius within its sentence."""
    cdef int64_t center, start = block.stop, stop = min(block.stop + size, batch.length)
    cdef const int32_t *ends = batch.sentence_ends
    cdef int64_t sentence = block.sentence + (start == ends[block.sentence])
    cdef int64_t span_start = max(ends[sentence - 1], start - window)
    for center in range(start, stop):
        sentence += center == ends[sentence]
        block.windows[center - start] = Window(
            max(ends[sentence - 1], center - window) - span_start,
            min(ends[sentence], center + window + 1) - span_start,
        )
    block.start, block.stop, block.sentence = start, stop, sentence
    block.span_start, block.span_stop = span_start, min(ends[sentence], stop + window)


cdef inline void shrink_cbow_windows(Block *block, int64_t window, uint64_t *rng) noexcept nogil:
    """Step the radius from 1 up to `window` and back, from a random phase.

    Each radius is uniform, as in word2vec. Neither end of the window moves backward, so the windows that
    contain a position are consecutive.
    """
    cdef int64_t t, radius, phase = draw_integer(rng, 2 * window)
    for t in range(block.stop - block.start):
        radius = min(phase + 1, 2 * window - phase)
        clip_window(block, t, radius, radius)
        phase = phase + 1 if phase + 1 < 2 * window else 0


cdef inline void shrink_skip_gram_windows(Block *block, int64_t window, uint64_t *rng) noexcept nogil:
    """Draw each left radius, and make the right one its complement.

    Each pair of words has the probability that it has in word2vec, and the number of pairs does not vary.
    """
    cdef int64_t t, radius
    for t in range(block.stop - block.start):
        radius = 1 + draw_integer(rng, window)
        clip_window(block, t, radius, window + 1 - radius)


cdef inline void clip_window(Block *block, int64_t index, int64_t left, int64_t right) noexcept nogil:
    cdef int64_t center = block.start - block.span_start + index
    cdef Window window = block.windows[index]
    block.windows[index] = Window(max(window.start, center - left), min(window.stop, center + right + 1))


cdef inline void transpose_windows(Block *block) noexcept nogil:
    """For each position in the span, find the range of targets whose windows contain it."""
    cdef int32_t p, t, first_center = block.start - block.span_start
    cdef int32_t span_length = block.span_stop - block.span_start
    cdef Window latest = Window(first_center, first_center)
    cdef Window *out = block.transposed
    memset(out, 0, (span_length + 1) * sizeof(Window))
    for t in range(block.stop - block.start):
        out[block.windows[t].start].stop = out[block.windows[t].stop].start = first_center + t + 1
    for p in range(span_length):
        latest = Window(max(latest.start, out[p].start), max(latest.stop, out[p].stop))
        out[p] = latest


cdef inline int32_t count_windows(const Block *block, int64_t position) noexcept nogil:
    """Count the targets that have this position of the span as context. Requires `transpose_windows`."""
    cdef Window targets = block.transposed[position]
    return targets.stop - targets.start - ((targets.start <= position) & (position < targets.stop))


cdef inline float measure_repeated_bigrams(
    const Batch *batch, const Block *block, uint64_t *recent
) noexcept nogil:
    """Return the fraction of the block's bigrams found in `recent`, a direct-mapped cache, and add them."""
    cdef int64_t position, repeat_count = 0
    cdef uint64_t key
    for position in range(max(block.start, 1), block.stop):
        key = (<uint64_t>batch.words[position - 1] << 32 | <uint64_t>batch.words[position] + 1) * GOLDEN_GAMMA
        repeat_count += recent[key >> (64 - BIGRAM_HASH_BITS)] == key
        recent[key >> (64 - BIGRAM_HASH_BITS)] = key
    return <float>repeat_count / (block.stop - block.start)
