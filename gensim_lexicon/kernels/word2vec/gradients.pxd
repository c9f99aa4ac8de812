# From the scores of the output layer to its updates: logistic regression of hidden vectors on output vectors.
#
# A hidden vector h and an output vector v have the score h.v and the margin m = sign * h.v, where the sign is
# -1 if the label is 1, and 1 if it is 0. The loss is log(1 + exp(m)), and its derivative in the score is
# sign * sigmoid(m). With g = -alpha * that derivative, SGD adds g * h to v, and g * v to the error of h.
# A negative sample that stands for several has its loss multiplied by their number, which is its weight.
from libc.math cimport expf, fabsf, log1pf
from libc.stdint cimport int32_t, int64_t

from ..runtime cimport GOLDEN_GAMMA, draw_bits
from ..vector cimport LANES, MINIBATCH_SIZE, update_rows
from .worker cimport Loss, OutputLayer, Prediction, Update, Worker


cdef enum:
    MAX_MARGIN = 12  # a score with a larger margin gets no gradient; gensim's bound is 6
    DIVERGENCE_MARGIN = 1000  # a stable run stays far below this
    FRACTION_BITS = 30  # of a probability in fixed point


cdef inline void pad_layer(Worker *w, int64_t count) noexcept nogil:
    """Append masked rows, since `score_single` reads MINIBATCH_SIZE rows at a time."""
    cdef int64_t i
    for i in range(count, count + MINIBATCH_SIZE - 1):
        w.layer.rows[i], w.layer.weights[i] = w.zeros, 0


cdef inline bint compute_gradients(Worker *w, int64_t count, int target_count) noexcept nogil:
    """Record the loss, and replace the layer's `count` scores with their g. Return False on divergence."""
    record_loss(&w.loss, &w.layer, count, target_count)
    w.diverged = not convert_scores(w.layer.scores, w.layer.weights, count, w.alpha)
    return not w.diverged


cdef inline float compute_margin(float score, float weight) noexcept nogil:
    return (1 if weight > 0 else weight) * score


cdef inline void record_loss(Loss *loss, OutputLayer *layer, int64_t count, int target_count) noexcept nogil:
    cdef int64_t i
    cdef float margin
    loss.countdown -= 1
    if loss.countdown > 0:
        return
    loss.countdown = loss.interval
    loss.count += target_count
    for i in range(count):
        margin = compute_margin(layer.scores[i], layer.weights[i])
        loss.total += fabsf(layer.weights[i]) * (margin if margin > 20 else log1pf(expf(margin)))


cdef inline bint convert_scores(
    float *scores, const float *weights, int32_t count, float alpha
) noexcept nogil:
    """Replace each score with its g. Return False if a margin is NaN or reaches DIVERGENCE_MARGIN.

    A window that repeats a word updates it several times, and can overshoot. Skipping the margins above
    MAX_MARGIN that follow keeps one overshoot from causing a larger one. For the same reason, a weight cannot
    raise |g| above alpha. The loop has no branches, so that the compiler vectorizes it.
    """
    cdef int32_t i, diverged = 0
    cdef float margin, x, one = 1
    for i in range((count + LANES - 1) & -LANES):
        margin = compute_margin(scores[i], weights[i])
        diverged |= (not margin < <float>DIVERGENCE_MARGIN) & (i < count)
        x = min(max(margin, <float>-16), <float>16) * <float>(-1.0 / 32)
        x = one + x * (one + x * (<float>0.5 + x * (<float>(1.0 / 6) + x * <float>(1.0 / 24))))
        x = x * x  # five squarings turn exp(-margin / 32) into exp(-margin)
        x = x * x
        x = x * x
        x = x * x
        x = (-alpha if margin < <float>MAX_MARGIN else 0) * weights[i] / (one + x * x)
        scores[i] = max(x, -alpha)
    return not diverged


cdef inline void reset_gradient_sampler(Worker *w) noexcept nogil:
    w.sampler.threshold = min(-w.config.min_gradient * w.alpha, <float>-1e-20)
    w.sampler.scale, w.sampler.offset = (1 << FRACTION_BITS) / w.sampler.threshold, draw_bits(&w.rng)


cdef inline void select_negatives(
    Worker *w, Update *update, float **rows, const float *gradients, int64_t count, int stride
) noexcept nogil:
    """Append to `update` a random subset of the negative samples, whose g are gradients[::stride].

    An update costs the same at any magnitude, and most are tiny. A g below the threshold is raised to it, and
    kept with probability g / threshold, which is unbiased. The sampling is systematic: a row is kept when the
    running sum of the probabilities passes an integer, so the sum of the kept g hardly varies.
    """
    w.sampler.offset += GOLDEN_GAMMA  # each term is uniform, and the discrepancy is low
    cdef int64_t i, total = update.count << FRACTION_BITS | w.sampler.offset >> (64 - FRACTION_BITS)
    cdef float gradient, threshold = w.sampler.threshold, scale = w.sampler.scale
    cdef float **kept_rows = update.rows
    cdef float *kept_gradients = update.gradients
    for i in range(count):
        gradient = gradients[stride * i]
        kept_rows[total >> FRACTION_BITS] = rows[i]
        kept_gradients[total >> FRACTION_BITS] = min(gradient, threshold)
        total += min(<int64_t>(max(gradient, threshold) * scale), 1 << FRACTION_BITS)
    update.count = total >> FRACTION_BITS


cdef inline void apply_update(Worker *w, const Prediction *p, Update update) noexcept nogil:
    """Update the output vectors. The error overwrites a CBOW hidden vector, and is added to a skip-gram's."""
    update_rows(
        &w.simd, p.hidden, w.config.skip_gram, p.gain, update.rows, update.frozen_count, update.count,
        update.gradients,
    )
