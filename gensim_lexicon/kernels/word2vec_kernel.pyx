"""The Python binding and the training loop, which runs without the GIL. Compiled for each instruction set.

A batch is subsampled and split into blocks of targets. For each block, the lexicon layer (paraphrases.pxd)
injects paraphrases of the context words, CBOW or skip-gram (architectures.pxd) computes the hidden vectors,
and the output layer (output_layer.pxd) trains on them and returns the errors for the input vectors.
"""
import numpy as np

from gensim_lexicon.utils.arrays import allocate_aligned

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from .runtime cimport Arena, allocate_zeros, draw_bits, release_arena, get_address
from .vector cimport (
    LANES, MINIBATCH_SIZE, STRIP_SIZE, SimdState, SlidingWindows, Window,
    compute_stride,
)
from .word2vec.architectures cimport train_cbow, train_skip_gram
from .word2vec.batch cimport (
    BIGRAM_HASH_BITS, advance_block, measure_repeated_bigrams, shrink_cbow_windows, shrink_skip_gram_windows,
    subsample_batch,
)
from .word2vec.edges cimport EdgeState, make_edge_state, report_losses, train_edges
from .word2vec.negatives cimport init_negative_sampler
from .word2vec.paraphrases cimport draw_paraphrases, init_lexicon_layer
from .word2vec.subwords cimport SubwordTable, cache_words, compute_new_vectors, flush_cache, init_cache
from .word2vec.weights cimport Weights, count_use, sync_copy
from .word2vec.worker cimport (
    ERROR_BUCKET_COUNT, MAX_TARGETS, QUEUE_SIZE, Config, HuffmanPaths, Prediction, Worker
)

VECTOR_LANES = LANES


@cython.final
cdef class Kernel:
    """Trains the arrays of a `KernelInputs`, without bounds checks. Threads may call `train` concurrently."""

    cdef Worker prototype  # the initial state of every batch
    cdef EdgeState edges
    cdef readonly object inputs, approximations
    cdef list idle_weights  # a pool of LocalWeights triples, which grows to the number of concurrent threads
    cdef uint8_t stopped

    def __init__(self, inputs, approximations, loss_interval):
        check_approximations(inputs, approximations)
        self.inputs, self.approximations, self.idle_weights = inputs, approximations, []
        self.edges = make_edge_state(inputs.edges)
        cdef Worker *w = &self.prototype
        w.config = Config(
            skip_gram=inputs.skip_gram,
            cbow_mean=inputs.cbow_mean,
            shrink_windows=inputs.shrink_windows,
            window=inputs.window,
            block_size=approximations.block_size,
            minibatch=approximations.minibatch,
            grouped_targets=approximations.grouped_targets,
            negative=inputs.negative,
            scored_negatives=approximations.scored_negatives,
            max_fused_alpha=approximations.max_fused_alpha,
            fresh_negatives=approximations.fresh_negatives,
            flush_interval=approximations.flush_interval,
            top_nodes=approximations.top_nodes,
            min_gradient=approximations.min_gradient,
            max_repeat_fraction=approximations.max_repeat_fraction,
            max_word_step=approximations.max_word_step,
            lock_factors=<float *>get_address(inputs.lock_factors),
        )
        w.negatives.table_size, w.simd.vector_size = inputs.vectors.shape
        w.negatives.alias_table = <uint32_t *>get_address(inputs.negative_table)
        w.negatives.count = max(w.config.negative, w.config.scored_negatives)
        w.loss.interval, w.stopped = loss_interval, &self.stopped
        paths, paraphrases, subwords = inputs.paths, inputs.paraphrases, inputs.subwords
        w.paths = HuffmanPaths(
            <int64_t *>get_address(paths.starts), <uint32_t *>get_address(paths.steps), paths.max_length
        )
        w.lexicon.starts = <int64_t *>get_address(paraphrases.starts)
        w.lexicon.words = <int32_t *>get_address(paraphrases.words)
        w.lexicon.probabilities = <float *>get_address(paraphrases.probabilities)
        w.lexicon.max_length, w.lexicon.average = paraphrases.max_length, paraphrases.average
        w.subwords.table = SubwordTable(
            <float *>get_address(inputs.vectors), <float *>get_address(subwords.sums),
            <int64_t *>get_address(subwords.starts), <int32_t *>get_address(subwords.rows),
            <float *>get_address(subwords.gains), <float *>get_address(subwords.scales), subwords.max_length,
        )

    def train(self, ids, indices, float alpha, float end_alpha, uint64_t seed):
        """Train on `ids`, where -1 ends a sentence. indices[id] is a vocabulary index, or -1 if unknown.

        Returns (trained word count, summed loss, prediction count of that sum, whether training diverged).
        """
        ids, indices = np.ascontiguousarray(ids, np.int32), np.ascontiguousarray(indices, np.int32)
        cdef const int32_t *id_data = <int32_t *>get_address(ids)
        cdef const int32_t *index_data = <int32_t *>get_address(indices)
        cdef const uint32_t *keep_thresholds = <uint32_t *>get_address(self.inputs.keep_thresholds)
        cdef int64_t id_count = len(ids)
        cdef Arena arena = Arena(NULL, False)
        cdef Worker w = self.prototype
        cdef EdgeState edges = self.edges
        cdef LocalWeights inputs, outputs, nodes
        local_weights = self.idle_weights.pop() if self.idle_weights else self.make_local_weights()
        inputs, outputs, nodes = local_weights
        w.inputs, w.outputs, w.nodes, w.rng = inputs.weights, outputs.weights, nodes.weights, seed
        with nogil:
            subsample_batch(&w.batch, id_data, id_count, index_data, keep_thresholds, &w.rng, &arena)
            if w.batch.length and init_worker(&w, &arena):
                train_batch(&w, alpha, end_alpha)
                train_edges(&w, &edges, (alpha + end_alpha) / 2, &arena)
            release_arena(&arena)
        report_losses(&edges, self.inputs.edges)
        self.idle_weights.append(local_weights)
        if arena.out_of_memory:
            raise MemoryError(
                f"cannot allocate a training thread's buffers. Lower `window=` (now {self.inputs.window})."
            )
        return w.batch.kept_count, w.loss.total, w.loss.count, w.diverged

    def start(self):
        self.stopped = False

    def stop(self):
        """Make every call of `train` return immediately, until `start` is called."""
        self.stopped = True

    def sync_weights(self):
        """Add all thread-local updates to the shared matrices. No call of `train` may be running."""
        while self.idle_weights:
            for weights in self.idle_weights.pop():
                weights.sync_weights()

    cdef tuple make_local_weights(self):
        inputs, config = self.inputs, self.approximations
        input_count = 0 if inputs.subwords.max_length else config.local_rows
        node_start = len(inputs.vectors) - config.local_nodes  # the top nodes of the Huffman tree come last
        interval, weight = config.output_sync_interval, config.sync_share
        return (
            LocalWeights(inputs.vectors, 0, input_count, config.input_sync_interval, weight),
            LocalWeights(inputs.word_outputs, 0, config.local_rows, interval, weight),
            LocalWeights(inputs.node_outputs, node_start, config.local_nodes, interval, weight),
        )


def check_approximations(inputs, approximations):
    """Reject values that would overflow the kernel's buffers or counters."""
    limits = {
        "block_size": (1, QUEUE_SIZE - 1),
        "minibatch": (1, MINIBATCH_SIZE if inputs.supports_minibatches else 1),
        "grouped_targets": (1, MAX_TARGETS if inputs.skip_gram and approximations.minibatch > 1 else 1),
        "scored_negatives": (min(inputs.negative, 1), MAX_TARGETS * inputs.negative),
        "fresh_negatives": (0, approximations.scored_negatives),
        "local_rows": (0, len(inputs.vectors)),
        "top_nodes": (0, len(inputs.vectors)),
        "local_nodes": (0, len(inputs.vectors)),
        "input_sync_interval": (1, 1000),
        "output_sync_interval": (1, 1000),
        "flush_interval": (1, 1 << 30),
    }
    for name, (minimum, maximum) in limits.items():
        value = getattr(approximations, name)
        if not minimum <= value <= maximum:
            raise ValueError(f"{name} must be from {minimum} to {maximum}, got {value}")


@cython.final
cdef class LocalWeights:
    """Owns one thread's copies of matrix[start:start + count]."""

    cdef Weights weights
    cdef readonly object copies
    cdef object use_counts

    def __init__(self, matrix, int64_t start, int64_t count, uint16_t sync_interval, float sync_weight):
        if matrix is None:
            return
        cdef Weights *w = &self.weights
        cdef int64_t vector_size = matrix.shape[1], stride = compute_stride(vector_size)
        self.copies = allocate_aligned((2 * count, stride))[:, :vector_size]
        self.use_counts = np.zeros(count + 1, np.uint16)
        self.copies[:count] = matrix[start:start + count]
        self.copies[count:] = self.copies[:count]
        w.shared, w.local = <float *>get_address(matrix), <float *>get_address(self.copies)
        w.synced, w.use_counts = w.local + count * stride, <uint16_t *>get_address(self.use_counts)
        w.start, w.count = start, count
        w.sync_interval, w.use_increment, w.sync_weight = sync_interval, 1, sync_weight
        w.origins, w.strides = [w.shared, w.local - start * stride], [vector_size, stride]

    def sync_weights(self):
        cdef SimdState simd
        cdef int64_t copy
        simd.vector_size = self.weights.strides[0]
        for copy in range(self.weights.count):
            sync_copy(&self.weights, &simd, copy)


cdef inline void train_batch(Worker *w, float alpha, float end_alpha) noexcept nogil:
    cdef uint64_t[1 << BIGRAM_HASH_BITS] recent_bigrams
    cdef int64_t last_flush = 0
    memset(recent_bigrams, 0, sizeof(recent_bigrams))
    w.prefetch_position = w.config.block_size + w.config.window // 2  # the prefetch distance
    while w.block.stop < w.batch.length:
        w.alpha = alpha + (end_alpha - alpha) * w.block.stop / w.batch.length
        advance_block(&w.block, &w.batch, w.config.block_size, w.config.window)
        if w.config.shrink_windows and w.config.skip_gram:
            shrink_skip_gram_windows(&w.block, w.config.window, &w.rng)
        elif w.config.shrink_windows:
            shrink_cbow_windows(&w.block, w.config.window, &w.rng)
        # In repetitive text the predictions are correlated, so shared negatives would give too little signal.
        w.sequential = (
            measure_repeated_bigrams(&w.batch, &w.block, recent_bigrams) > w.config.max_repeat_fraction
        )
        w.inputs.use_increment = 4 if w.sequential else 1
        prepare_inputs(w)
        if not (train_skip_gram(w) if w.config.skip_gram else train_cbow(w)):
            return
        if w.subwords.table.max_length and should_flush_cache(w, last_flush):
            flush_cache(&w.subwords, &w.simd)
            last_flush = w.block.stop


cdef inline void prepare_inputs(Worker *w) noexcept nogil:
    """Draw the block's paraphrases and, with subwords, compute the vectors of the uncached words."""
    cdef const int32_t *words = w.batch.words + w.block.span_start
    cdef int64_t span_length = w.block.span_stop - w.block.span_start
    cdef int64_t i, injected_count = draw_paraphrases(&w.lexicon, words, span_length, &w.rng)
    for i in range(injected_count):
        count_use(&w.inputs, &w.simd, w.lexicon.injected[i])
    if w.subwords.table.max_length:
        cache_words(&w.subwords, words, span_length)
        cache_words(&w.subwords, w.lexicon.injected, injected_count)
        compute_new_vectors(&w.subwords, &w.simd)


cdef inline bint should_flush_cache(Worker *w, int64_t last_flush) noexcept nogil:
    cdef int64_t pending_count = max(w.block.stop - last_flush, w.subwords.size)
    return pending_count >= w.config.flush_interval or w.block.stop == w.batch.length


cdef inline bint init_worker(Worker *w, Arena *arena) noexcept nogil:
    """Allocate the buffers for w.batch. Return False if allocation fails."""
    cdef int64_t window = min(w.config.window, w.batch.max_sentence_length)
    cdef int64_t max_span = w.config.block_size + 2 * window
    cdef int64_t max_cached = w.config.flush_interval + max_span * (1 + w.lexicon.max_length)
    w.stride = compute_stride(w.simd.vector_size)
    w.simd.prefetches[0] = w.empty_prediction.hidden = w.zeros = allocate_rows(w, 1, arena)
    w.queue = <Prediction *>allocate_zeros(arena, QUEUE_SIZE, sizeof(Prediction))
    w.block.windows = <Window *>allocate_zeros(arena, w.config.block_size, sizeof(Window))
    w.block.transposed = <Window *>allocate_zeros(arena, max_span + 1, sizeof(Window))
    init_cbow_buffers(w, window, max_span, arena)
    init_output_layer(w, arena)
    init_lexicon_layer(&w.lexicon, max_span, arena)
    init_negative_sampler(&w.negatives, draw_bits(&w.rng), arena)
    if w.subwords.table.max_length:
        init_cache(&w.subwords, min(w.negatives.table_size, max_cached), w.stride, arena)
    return not arena.out_of_memory


cdef inline void init_output_layer(Worker *w, Arena *arena) noexcept nogil:
    cdef int64_t lane, max_rows = w.paths.max_length + MAX_TARGETS + w.negatives.count + 1
    cdef int64_t max_scores = MINIBATCH_SIZE * max_rows + LANES
    w.layer.rows = <float **>allocate_zeros(arena, max_scores, sizeof(float *))
    w.layer.weights = <float *>allocate_zeros(arena, max_scores, sizeof(float))
    w.layer.scores = <float *>allocate_zeros(arena, max_scores, sizeof(float))
    for lane in range(MINIBATCH_SIZE):
        w.updates[lane].rows = <float **>allocate_zeros(arena, max_rows, sizeof(float *))
        w.updates[lane].gradients = <float *>allocate_zeros(arena, max_rows, sizeof(float))
    w.errors = allocate_rows(w, MINIBATCH_SIZE, arena)
    w.control_variate.mean = allocate_rows(w, 1, arena)
    w.control_variate.deviation = allocate_rows(w, 1, arena)


cdef inline void init_cbow_buffers(Worker *w, int64_t window, int64_t max_span, Arena *arena) noexcept nogil:
    cdef SlidingWindows *sliding = &w.cbow.sliding
    sliding.radius, sliding.ring_size = window, 4
    while sliding.ring_size <= 2 * window + 1:
        sliding.ring_size *= 2
    sliding.ring = <float *>allocate_zeros(arena, sliding.ring_size * STRIP_SIZE * LANES, sizeof(float))
    sliding.scales = w.cbow.scales = <float *>allocate_zeros(arena, max_span, sizeof(float))
    w.cbow.inputs = <float **>allocate_zeros(arena, max_span, sizeof(float *))
    w.cbow.hidden = <float **>allocate_zeros(arena, max_span, sizeof(float *))
    w.cbow.hidden_rows = allocate_rows(w, w.config.block_size, arena)
    w.cbow.bags = allocate_rows(w, max_span if w.lexicon.max_length else 0, arena)
    w.cbow.error_counts = <int32_t *>allocate_zeros(arena, ERROR_BUCKET_COUNT, sizeof(int32_t))


cdef inline float *allocate_rows(Worker *w, int64_t count, Arena *arena) noexcept nogil:
    return <float *>allocate_zeros(arena, count * w.stride, sizeof(float))
