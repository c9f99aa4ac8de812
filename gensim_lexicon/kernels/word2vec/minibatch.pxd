# Negative sampling for a minibatch of predictions, which share their negative samples.
#
# Each prediction has a lane. The output layer holds one score per lane for each slot of targets, followed by
# one per lane for each negative sample.
from libc.stdint cimport int32_t, int64_t

from ..vector cimport (
    MINIBATCH_SIZE, Window, add_scaled_row, scatter_rows, score_minibatch, sum_rows, update_rows
)
from .gradients cimport apply_update, compute_gradients, select_negatives
from .paraphrases cimport mask_paraphrases
from .weights cimport get_row
from .worker cimport MAX_TARGETS, ControlVariate, Prediction, Update, Worker


cdef enum:
    MEAN_HORIZON = 128  # minibatches in the moving average of the negative samples


cdef struct Minibatch:  # Unused lanes and slots are masked.
    int32_t size
    int32_t slot_count  # the largest target count
    int32_t target_count  # of all lanes
    int32_t offset  # of the negative samples in the output layer
    const Prediction *predictions[MINIBATCH_SIZE]
    float *hidden[MINIBATCH_SIZE]
    Window windows[MINIBATCH_SIZE]
    int32_t target_counts[MINIBATCH_SIZE]
    int32_t targets[MAX_TARGETS][MINIBATCH_SIZE]  # -1 if unused


cdef inline void train_sampled_minibatch(Worker *w, int64_t start, int64_t stride) noexcept nogil:
    """Train queue[start::stride] stage by stage, so that memory latencies overlap."""
    cdef Minibatch minibatch
    cdef int64_t lane
    gather_predictions(w, &minibatch, start, stride)
    gather_targets(w, &minibatch)
    gather_negatives(w, &minibatch)
    compute_scores(w, &minibatch)
    if not compute_gradients(
        w, minibatch.offset + MINIBATCH_SIZE * w.config.scored_negatives, minibatch.target_count
    ):
        return
    if w.config.grouped_targets > 1:
        update_control_variate(w, &minibatch)
    for lane in range(minibatch.size):
        select_outputs(w, &minibatch, lane)
    if w.alpha < w.config.max_fused_alpha:
        for lane in range(minibatch.size):
            apply_update(w, minibatch.predictions[lane], w.updates[lane])
    else:
        compute_errors(w, &minibatch)
        apply_updates(w, &minibatch)


cdef inline void gather_predictions(
    Worker *w, Minibatch *minibatch, int64_t start, int64_t stride
) noexcept nogil:
    cdef const Prediction *p
    cdef int64_t lane
    minibatch.size = minibatch.slot_count = minibatch.target_count = 0
    for lane in range(MINIBATCH_SIZE):
        p = w.queue + start + lane * stride if start + lane * stride < w.queue_length else &w.empty_prediction
        minibatch.predictions[lane], minibatch.hidden[lane], minibatch.windows[lane] = p, p.hidden, p.window
        minibatch.target_counts[lane] = p.target_count
        minibatch.size += p.target_count > 0
        minibatch.slot_count = max(minibatch.slot_count, p.target_count)
        minibatch.target_count += p.target_count
    minibatch.offset = MINIBATCH_SIZE * minibatch.slot_count


cdef inline void gather_targets(Worker *w, Minibatch *minibatch) noexcept nogil:
    cdef int64_t slot, lane
    cdef int32_t target
    for slot in range(minibatch.slot_count):
        for lane in range(MINIBATCH_SIZE):
            target = minibatch.predictions[lane].targets[slot] | -(slot >= minibatch.target_counts[lane])
            minibatch.targets[slot][lane] = target
            w.layer.rows[MINIBATCH_SIZE * slot + lane] = get_row(&w.outputs, max(target, 0))
            w.layer.weights[MINIBATCH_SIZE * slot + lane] = -(target >= 0)


cdef inline void gather_negatives(Worker *w, const Minibatch *minibatch) noexcept nogil:
    """Each target contributes a total weight of `negative`, except to a sample that is the target itself."""
    cdef float weight = <float>w.config.negative / w.config.scored_negatives
    cdef float *weights = w.layer.weights + minibatch.offset
    cdef int32_t[MINIBATCH_SIZE] counts
    cdef int64_t i, slot, lane
    cdef int32_t word
    for i in range(w.config.scored_negatives):
        word = w.negatives.words[i]
        w.layer.rows[minibatch.offset + i] = get_row(&w.outputs, word)
        for lane in range(MINIBATCH_SIZE):
            counts[lane] = minibatch.target_counts[lane] - (minibatch.targets[0][lane] == word)
        for slot in range(1, minibatch.slot_count):
            for lane in range(MINIBATCH_SIZE):
                counts[lane] -= minibatch.targets[slot][lane] == word
        for lane in range(MINIBATCH_SIZE):
            weights[lane] = weight * counts[lane]
        if w.lexicon.max_length:
            mask_paraphrases(&w.lexicon, word, minibatch.windows, weights, MINIBATCH_SIZE)
        weights += MINIBATCH_SIZE


cdef inline void compute_scores(Worker *w, Minibatch *minibatch) noexcept nogil:
    cdef int64_t slot
    for slot in range(minibatch.slot_count):
        score_minibatch(
            &w.simd, w.layer.scores + MINIBATCH_SIZE * slot, minibatch.hidden,
            w.layer.rows + MINIBATCH_SIZE * slot, w.layer.rows + minibatch.offset,
            w.config.scored_negatives if slot + 1 == minibatch.slot_count else 0,
        )


cdef inline void update_control_variate(Worker *w, const Minibatch *minibatch) noexcept nogil:
    """Compute a term with mean zero that cancels most of the sampling noise in each prediction's error.

    A few samples stand for the negatives of several targets, so their mean vector deviates more from that of
    all words. An error contains this deviation times the sum of its negative gradients. Those balance the
    gradients of the targets, which are therefore an estimate that is independent of the samples.
    """
    cdef ControlVariate *control = &w.control_variate
    cdef int64_t i, count = w.config.scored_negatives
    cdef float total = 0
    for i in range(minibatch.offset if control.step_count else 0):
        total += w.layer.scores[i]
    control.gradient = total / minibatch.target_count
    control.step_count = min(control.step_count + 1, MEAN_HORIZON)
    sum_rows(&w.simd, control.deviation, <float>1 / count, w.layer.rows + minibatch.offset, count)
    add_scaled_row(&w.simd, control.deviation, control.mean, -1)
    add_scaled_row(&w.simd, control.mean, control.deviation, <float>1 / control.step_count)


cdef inline void select_outputs(Worker *w, const Minibatch *minibatch, int64_t lane) noexcept nogil:
    """List the rows of a prediction's update: the control variate, if any, its targets and some negatives."""
    cdef Update *update = w.updates + lane
    cdef int64_t slot, first = w.config.grouped_targets > 1, count = minibatch.target_counts[lane]
    update.rows[0], update.gradients[0] = w.control_variate.deviation, count * w.control_variate.gradient
    for slot in range(count):
        update.rows[first + slot] = w.layer.rows[MINIBATCH_SIZE * slot + lane]
        update.gradients[first + slot] = w.layer.scores[MINIBATCH_SIZE * slot + lane]
    update.frozen_count, update.count = first, first + count
    select_negatives(
        w, update, w.layer.rows + minibatch.offset, w.layer.scores + minibatch.offset + lane,
        w.config.scored_negatives, MINIBATCH_SIZE,
    )


cdef inline void compute_errors(Worker *w, const Minibatch *minibatch) noexcept nogil:
    """Run before any update, so that no shared row feeds one lane's hidden vector into another's error."""
    cdef Update update
    cdef int64_t lane
    for lane in range(minibatch.size):
        update = w.updates[lane]
        update_rows(
            &w.simd, w.errors + lane * w.stride, 0, minibatch.predictions[lane].gain, update.rows,
            update.count, update.count, update.gradients,
        )


cdef inline void apply_updates(Worker *w, const Minibatch *minibatch) noexcept nogil:
    cdef Update update
    cdef int64_t lane
    for lane in range(minibatch.size):
        update = w.updates[lane]
        scatter_rows(
            &w.simd, minibatch.hidden[lane], w.config.skip_gram, w.errors + lane * w.stride,
            update.rows + update.frozen_count, update.count - update.frozen_count,
            update.gradients + update.frozen_count,
        )
