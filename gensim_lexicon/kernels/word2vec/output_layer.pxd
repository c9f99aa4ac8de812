# The output layer: a queue of predictions, which are trained one at a time or in minibatches.
from libc.stdint cimport int32_t, int64_t

from ..vector cimport Window, score_single
from .gradients cimport apply_update, compute_gradients, pad_layer, reset_gradient_sampler, select_negatives
from .minibatch cimport train_sampled_minibatch
from .negatives cimport advance_negatives
from .paraphrases cimport mask_paraphrases
from .softmax cimport gather_path, prefetch_path, train_softmax_minibatch
from .weights cimport get_row, prepare_row, sync_pending_copies
from .worker cimport MAX_TARGETS, QUEUE_SIZE, OutputLayer, Prediction, Update, Worker


cdef inline void queue_prediction(
    Worker *w, float *hidden, float gain, Window window, const int32_t *targets, int32_t target_count
) noexcept nogil:
    cdef Prediction *prediction = w.queue + w.queue_length
    cdef int32_t i
    prediction.hidden, prediction.gain, prediction.window = hidden, gain, window
    prediction.target_count = target_count
    for i in range(min(target_count, MAX_TARGETS)):  # with a constant bound, the compiler unrolls the loop
        prediction.targets[i] = targets[i]
    w.queue_length += 1
    if w.queue_length == QUEUE_SIZE:
        train_queue(w)


cdef inline bint train_queue(Worker *w) noexcept nogil:
    """Train the queued predictions. Return False if training must stop.

    Adjacent windows overlap, and would give their shared negative samples correlated updates. So a minibatch
    is strided over the queue, and consecutive minibatches that reuse negative samples start far apart.
    """
    cdef int64_t size = 1 if w.sequential else w.config.minibatch
    cdef int64_t _, start = 0, step_count = (w.queue_length + size - 1) // size
    cdef int64_t fresh_count = w.config.negative if w.sequential else w.config.fresh_negatives
    cdef int64_t jump = (step_count + 4) // 5 if size > 1 and fresh_count < w.config.scored_negatives else 1
    reset_gradient_sampler(w)
    for _ in range(step_count):
        if w.stopped[0] or w.diverged:
            break
        prefetch_next_block(w, size)
        if size == 1:
            train_prediction(w, w.queue + start)
        elif w.paths.max_length:
            train_softmax_minibatch(w, start, step_count)
        else:
            train_sampled_minibatch(w, start, step_count)
        start = start + jump if start + jump < step_count else start % jump + 1
        advance_negatives(&w.negatives, fresh_count, &w.outputs, &w.simd)
        sync_pending_copies(&w.inputs, &w.simd)
        sync_pending_copies(&w.outputs, &w.simd)
        sync_pending_copies(&w.nodes, &w.simd)
    w.queue_length = 0
    return not (w.stopped[0] or w.diverged)


cdef inline void train_prediction(Worker *w, const Prediction *p) noexcept nogil:
    """The standard word2vec step for one target: hierarchical softmax, negative sampling, or both."""
    cdef OutputLayer *layer = &w.layer
    cdef int32_t target = p.targets[0]
    cdef const int32_t *negatives = w.negatives.words
    cdef Update update = Update(layer.rows, layer.scores, 0, 0)
    if w.paths.max_length:
        update = gather_path(w, target, 0)
    if w.config.negative:
        layer.rows[update.count], layer.weights[update.count] = get_row(&w.outputs, target), -1
        update.count += 1
    cdef int64_t i, count = update.count
    for i in range(w.config.negative):
        layer.rows[count], layer.weights[count] = get_row(&w.outputs, negatives[i]), negatives[i] != target
        if w.lexicon.max_length:
            mask_paraphrases(&w.lexicon, negatives[i], &p.window, layer.weights + count, 1)
        count += 1
    pad_layer(w, count)
    score_single(&w.simd, layer.scores, p.hidden, layer.rows, count)
    if compute_gradients(w, count, 1):
        select_negatives(
            w, &update, layer.rows + update.count, layer.scores + update.count, w.config.negative, 1
        )
        apply_update(w, p, update)


cdef inline void prefetch_next_block(Worker *w, int64_t count) noexcept nogil:
    """Prefetch the vectors of up to `count` more positions."""
    cdef int64_t stop = min(
        w.prefetch_position + count, w.block.span_stop + w.config.block_size, w.batch.length
    )
    cdef int32_t word
    while w.prefetch_position < stop:
        word = w.batch.words[w.prefetch_position]
        prepare_row(&w.inputs, &w.simd, word)
        if w.config.negative:
            prepare_row(&w.outputs, &w.simd, word)
        if w.paths.max_length:
            prefetch_path(w, w.prefetch_position)
        w.prefetch_position += 1
