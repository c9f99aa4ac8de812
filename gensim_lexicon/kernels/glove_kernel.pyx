"""GloVe's AdaGrad updates on a sequence of tiles, without the GIL. Compiled for each instruction set.

A cell's loss is weight * residual**2 / 2, where residual = w.c + both biases - log(count). A pair in the
lexicon adds lexicon_weight * |w - c|**2 / 2. AdaGrad accumulates the squares of alpha * gradient, with one
accumulator per vector, for the mean over its components.
"""
import numpy as np

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

from .runtime cimport Cell, get_address
from .vector cimport (
    MINIBATCH_SIZE, SimdState, add_scaled_row, queue_prefetch, score_minibatch, update_rows,
)


cdef struct Scalars:  # The scalar state of one vector.
    float bias, bias_accumulator, vector_accumulator
    float squared_norm  # determines the gradient norm of the vectors that it is paired with


cdef struct Tile:
    int64_t word_group, context_group, start, stop


cdef struct Group:  # The parameters of a group of words or of contexts.
    float *vectors
    Scalars *scalars


cdef struct Worker:
    SimdState simd
    float *scratch  # MINIBATCH_SIZE rows, all zero between uses
    float alpha, lexicon_weight
    double loss


def train_tiles(factors, cells, tiles, float alpha, float lexicon_weight):
    """Update `factors` in place and return the summed loss. Each row of `tiles` has the fields of `Tile`."""
    cdef Worker w
    memset(&w, 0, sizeof(Worker))
    cdef int64_t tile_count = len(tiles), group_count, group_size, vector_size
    _, group_count, group_size, vector_size = factors.rows.shape
    tiles = np.ascontiguousarray(tiles, np.int64)
    scratch = np.zeros((MINIBATCH_SIZE, vector_size), np.float32)
    w.simd.vector_size, w.scratch = vector_size, <float *>get_address(scratch)
    w.alpha, w.lexicon_weight = alpha, lexicon_weight
    w.simd.prefetches[0] = w.scratch
    cdef float *vectors = <float *>get_address(factors.rows)
    cdef Scalars *scalars = <Scalars *>get_address(factors.extras)
    cdef const Cell *first_cell = <Cell *>get_address(cells)
    cdef const Tile *tile = <Tile *>get_address(tiles)
    cdef int64_t word, context
    cdef Group words, contexts
    with nogil:
        while tile_count:
            word, context = tile.word_group * group_size, (group_count + tile.context_group) * group_size
            words = Group(vectors + word * vector_size, scalars + word)
            contexts = Group(vectors + context * vector_size, scalars + context)
            train_tile(&w, words, contexts, first_cell + tile.start, tile.stop - tile.start)
            tile, tile_count = tile + 1, tile_count - 1
    return w.loss


cdef void train_tile(Worker *w, Group words, Group contexts, const Cell *cells, int64_t count) noexcept nogil:
    """Adjacent cells have the same word, so each minibatch takes its cells at the largest possible stride."""
    cdef const Cell *minibatch[MINIBATCH_SIZE]
    cdef int64_t step, size, next_context, step_count = (count + MINIBATCH_SIZE - 1) // MINIBATCH_SIZE
    for step in range(step_count):
        size = 0
        while size < MINIBATCH_SIZE and step + size * step_count < count:
            minibatch[size] = cells + step + size * step_count
            next_context = cells[min(step + size * step_count + 1, count - 1)].context
            queue_prefetch(&w.simd, contexts.vectors + next_context * w.simd.vector_size)
            size += 1
        train_minibatch(w, words, contexts, minibatch, size)


cdef inline void train_minibatch(
    Worker *w, Group words, Group contexts, const Cell **cells, int64_t size
) noexcept nogil:
    cdef float *word_vectors[MINIBATCH_SIZE]
    cdef float *context_vectors[MINIBATCH_SIZE]
    cdef float[MINIBATCH_SIZE] dots, word_alphas, context_alphas, weights, gains
    cdef int64_t j, stride = w.simd.vector_size
    cdef Scalars *word
    cdef Scalars *context
    cdef float residual, gradient
    for j in range(MINIBATCH_SIZE):
        word_vectors[j] = words.vectors + cells[j].word * stride if j < size else w.scratch + j * stride
        context_vectors[j] = (
            contexts.vectors + cells[j].context * stride if j < size else w.scratch + j * stride
        )
    score_minibatch(&w.simd, dots, word_vectors, context_vectors, NULL, 0)
    for j in range(size):
        word, context = words.scalars + cells[j].word, contexts.scalars + cells[j].context
        residual = dots[j] + word.bias + context.bias - cells[j].log_count
        gradient = fabsf(cells[j].weight) * residual
        w.loss += gradient * residual / 2
        word_alphas[j] = apply_adagrad(w, word, gradient, context.squared_norm)
        context_alphas[j] = apply_adagrad(w, context, gradient, word.squared_norm)
        weights[j], gains[j] = -gradient * context_alphas[j], word_alphas[j] / context_alphas[j]
        update_norms(word, context, dots[j], -gradient * word_alphas[j], weights[j])
    for j in range(size):
        update_rows(&w.simd, word_vectors[j], 1, gains[j], context_vectors + j, 0, 1, weights + j)
        if cells[j].weight < 0:
            apply_lexicon_penalty(w, word_vectors[j], context_vectors[j], word_alphas[j], context_alphas[j])


cdef inline float apply_adagrad(
    Worker *w, Scalars *scalars, float gradient, float other_squared_norm
) noexcept nogil:
    """Update the accumulators and the bias, and return the learning rate for the vector."""
    cdef float step = w.alpha * gradient
    scalars.bias_accumulator += step * step
    scalars.vector_accumulator += step * step * other_squared_norm / w.simd.vector_size
    scalars.bias -= step / sqrtf(scalars.bias_accumulator)
    return w.alpha / sqrtf(scalars.vector_accumulator)


cdef inline void update_norms(Scalars *word, Scalars *context, float dot, float a, float b) noexcept nogil:
    """Account for w += a * c and c += b * w. Data races cause drift, so each epoch recomputes the norms."""
    word.squared_norm, context.squared_norm = (
        fabsf(word.squared_norm + a * (2 * dot + a * context.squared_norm)),
        fabsf(context.squared_norm + b * (2 * dot + b * word.squared_norm)),
    )


cdef inline void apply_lexicon_penalty(
    Worker *w, float *word, float *context, float word_alpha, float context_alpha
) noexcept nogil:
    """Take an implicit (proximal) gradient step, which cannot overshoot at any `lexicon_weight`."""
    cdef float step = w.lexicon_weight / (1 + w.lexicon_weight * (word_alpha + context_alpha))
    cdef float *difference = w.scratch
    cdef int64_t i
    for i in range(w.simd.vector_size):
        difference[i] = word[i] - context[i]
        w.loss += w.lexicon_weight * difference[i] * difference[i] / 2
    add_scaled_row(&w.simd, word, difference, -step * word_alpha)
    add_scaled_row(&w.simd, context, difference, step * context_alpha)
    memset(difference, 0, w.simd.vector_size * sizeof(float))
