# CBOW and skip-gram: which input vectors predict each target, and how their errors are applied.
#
# A position's bag is its word plus the paraphrases that the lexicon layer injected there.
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..vector cimport SlidingWindows, Window, add_scaled_row, sum_windows
from .batch cimport count_windows, transpose_windows
from .output_layer cimport queue_prediction, train_queue
from .paraphrases cimport count_injected
from .worker cimport ERROR_BUCKET_COUNT, MAX_TARGETS, Worker, get_input_vector, get_lock_factor


cdef inline bint train_cbow(Worker *w) noexcept nogil:
    """Train one block with CBOW. Return False if training must stop."""
    cdef const int32_t *words = w.batch.words + w.block.span_start
    # Forward: each target's hidden vector is the mean, or the sum, of its context words and paraphrases.
    gather_inputs(w, words)
    compute_hidden_vectors(w, words)
    # The output layer trains on each target, and overwrites each hidden vector with its error.
    if not train_queue(w):
        return False
    # Backward: each input vector receives the errors of all the windows that contain it.
    transpose_windows(&w.block)
    count_errors(w, words, 1)
    update_input_vectors(w, words)
    count_errors(w, words, -1)
    return True


cdef inline void gather_inputs(Worker *w, const int32_t *words) noexcept nogil:
    cdef int64_t p, i
    for p in range(w.block.span_stop - w.block.span_start):
        w.cbow.inputs[p], w.cbow.hidden[p] = get_input_vector(w, words[p]), w.zeros
    for i in range(w.lexicon.bag_count):
        p = w.lexicon.bag_positions[i]
        w.cbow.inputs[p] = sum_bag(w, p, w.cbow.bags + i * w.stride)


cdef inline void compute_hidden_vectors(Worker *w, const int32_t *words) noexcept nogil:
    """Compute the hidden vector of each target, and queue its prediction."""
    cdef SlidingWindows sliding = w.cbow.sliding
    cdef int64_t t, center
    cdef Window window
    cdef float inverse_count
    sliding.rows, sliding.length = w.cbow.inputs, w.block.span_stop - w.block.span_start
    sliding.first_center, sliding.count = w.block.start - w.block.span_start, w.block.stop - w.block.start
    sliding.windows, sliding.totals = w.block.windows, w.cbow.hidden + sliding.first_center
    for t in range(sliding.count):
        window, center = w.block.windows[t], sliding.first_center + t
        inverse_count = <float>1 / count_context_terms(w, window, center)
        # gensim's convention, which users' learning rates assume: each term of a mean receives the full
        # error, and the terms of a sum divide it.
        w.cbow.scales[t] = inverse_count if w.config.cbow_mean else 1
        w.cbow.hidden[center] = w.cbow.hidden_rows + t * w.stride
        queue_prediction(
            w, w.cbow.hidden[center], 1 if w.config.cbow_mean else inverse_count, window, words + center, 1
        )
    sum_windows(&w.simd, sliding, False)


cdef inline void update_input_vectors(Worker *w, const int32_t *words) noexcept nogil:
    """A bag's row first accumulates its error, which is then added to each word in the bag."""
    cdef SlidingWindows sliding = w.cbow.sliding
    cdef int64_t p, i
    sliding.rows, sliding.totals, sliding.windows = w.cbow.hidden, w.cbow.inputs, w.block.transposed
    sliding.length = sliding.count = w.block.span_stop - w.block.span_start
    w.cbow.max_error_count = max(min(w.config.max_word_step / w.alpha, 1e9), 2 * w.config.window)
    for p in range(sliding.length):
        w.cbow.scales[p] = compute_word_gain(w, words[p])
    for i in range(w.lexicon.bag_count):
        w.cbow.scales[w.lexicon.bag_positions[i]] = 1
    memset(w.cbow.bags, 0, w.lexicon.bag_count * w.stride * sizeof(float))
    sum_windows(&w.simd, sliding, True)
    for i in range(w.lexicon.bag_count):
        update_bag(w, w.lexicon.bag_positions[i], w.cbow.bags + i * w.stride)


cdef inline int64_t count_context_terms(Worker *w, Window window, int64_t center) noexcept nogil:
    cdef int64_t count = window.stop - window.start - 1
    if w.lexicon.max_length and not w.lexicon.average:
        count += count_injected(&w.lexicon, window.start, window.stop)
        count -= count_injected(&w.lexicon, center, center + 1)
    return count


cdef inline void count_errors(Worker *w, const int32_t *words, int sign) noexcept nogil:
    """Add to each word's count the number of windows that have it as context. A `sign` of -1 undoes this."""
    cdef int32_t *counts = w.cbow.error_counts
    cdef int64_t p, i, j
    for p in range(w.block.span_stop - w.block.span_start):
        counts[words[p] & (ERROR_BUCKET_COUNT - 1)] += sign * count_windows(&w.block, p)
    for i in range(w.lexicon.bag_count):
        p = w.lexicon.bag_positions[i]
        for j in range(w.lexicon.injected_starts[p], w.lexicon.injected_starts[p + 1]):
            counts[w.lexicon.injected[j] & (ERROR_BUCKET_COUNT - 1)] += sign * count_windows(&w.block, p)


cdef inline float compute_word_gain(Worker *w, int32_t word) noexcept nogil:
    """Damp a word that recurs in the block: its errors are correlated, and their sum would overshoot."""
    cdef int32_t count = w.cbow.error_counts[word & (ERROR_BUCKET_COUNT - 1)]
    return get_lock_factor(w, word) * (w.cbow.max_error_count / max(<float>count, w.cbow.max_error_count))


cdef inline float *sum_bag(Worker *w, int64_t position, float *bag) noexcept nogil:
    cdef int64_t i, start = w.lexicon.injected_starts[position]
    cdef int64_t count = count_injected(&w.lexicon, position, position + 1)
    cdef float weight = <float>1 / (1 + count) if w.lexicon.average else 1
    memset(bag, 0, w.stride * sizeof(float))
    add_scaled_row(&w.simd, bag, w.cbow.inputs[position], weight)
    for i in range(start, start + count):
        add_scaled_row(&w.simd, bag, get_input_vector(w, w.lexicon.injected[i]), weight)
    return bag


cdef inline void update_bag(Worker *w, int64_t position, const float *error) noexcept nogil:
    cdef int32_t word = w.batch.words[w.block.span_start + position]
    cdef int64_t i
    add_scaled_row(&w.simd, get_input_vector(w, word), error, compute_word_gain(w, word))
    for i in range(w.lexicon.injected_starts[position], w.lexicon.injected_starts[position + 1]):
        word = w.lexicon.injected[i]
        add_scaled_row(&w.simd, get_input_vector(w, word), error, compute_word_gain(w, word))


cdef inline bint train_skip_gram(Worker *w) noexcept nogil:
    """Train one block with skip-gram. Return False if training must stop.

    Each window pairs its center with its other words. One word of a pair, and each paraphrase injected for
    it, predicts the other. The pairs are symmetric, so it makes no difference which of them is the center.
    """
    cdef const int32_t *words = w.batch.words + w.block.span_start
    cdef int64_t t, first_center = w.block.start - w.block.span_start
    for t in range(w.block.stop - w.block.start):
        if w.sequential or w.config.grouped_targets == 1:
            predict_center(w, words, first_center + t, w.block.windows[t])
        else:
            predict_context(w, words, first_center + t, w.block.windows[t])
    return train_queue(w)


cdef inline void predict_center(
    Worker *w, const int32_t *words, int64_t center, Window window
) noexcept nogil:
    """Queue a prediction for each context word. The center's output vectors then stay in the CPU cache."""
    cdef int64_t position
    for position in range(window.start, window.stop):
        if position != center:
            queue_bag(w, position, window, words + center, 1)


cdef inline void predict_context(
    Worker *w, const int32_t *words, int64_t center, Window window
) noexcept nogil:
    """Queue the center with the context words as its targets, in groups of nearly equal size."""
    cdef int32_t[MAX_TARGETS] targets
    cdef int32_t i, size, position = window.start, remaining = window.stop - window.start - 1
    cdef int32_t group_count = (remaining + w.config.grouped_targets - 1) // w.config.grouped_targets
    while group_count:
        size = remaining // group_count
        for i in range(size):
            position += position == center
            targets[i] = words[position]
            position += 1
        queue_bag(w, center, window, targets, size)
        remaining, group_count = remaining - size, group_count - 1


cdef inline void queue_bag(
    Worker *w, int64_t position, Window window, const int32_t *targets, int32_t count
) noexcept nogil:
    cdef int64_t i
    queue_word(w, w.batch.words[w.block.span_start + position], window, targets, count)
    for i in range(w.lexicon.injected_starts[position], w.lexicon.injected_starts[position + 1]):
        queue_word(w, w.lexicon.injected[i], window, targets, count)


cdef inline void queue_word(
    Worker *w, int32_t word, Window window, const int32_t *targets, int32_t count
) noexcept nogil:
    queue_prediction(w, get_input_vector(w, word), get_lock_factor(w, word), window, targets, count)
