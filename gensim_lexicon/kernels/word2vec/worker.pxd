# The state of one thread while it trains a batch. Functions take it as `w`.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..vector cimport MINIBATCH_SIZE, SimdState, SlidingWindows, Window
from .batch cimport Batch, Block
from .negatives cimport NegativeSampler
from .paraphrases cimport LexiconLayer
from .subwords cimport WordCache, get_cached_vector
from .weights cimport Weights, get_row


cdef enum:
    QUEUE_SIZE = 512  # predictions; for CBOW it must exceed the block size
    MAX_TARGETS = 6  # of one prediction
    ERROR_BUCKET_COUNT = 4096


cdef struct Config:  # From KernelInputs and ApproximationConfig, which document the fields.
    bint skip_gram, cbow_mean, shrink_windows
    int64_t window, negative, block_size, minibatch, grouped_targets, scored_negatives, fresh_negatives
    int64_t flush_interval, top_nodes
    float min_gradient, max_repeat_fraction, max_word_step, max_fused_alpha
    const float *lock_factors


cdef struct HuffmanPaths:  # Mirrors the Python class of that name.
    const int64_t *starts
    const uint32_t *steps
    int64_t max_length


cdef struct Prediction:
    float *hidden  # CBOW's combined context, or skip-gram's input vector
    float gain  # a factor on the error of `hidden`
    Window window  # the positions whose paraphrases are not negative samples
    int32_t target_count  # above 1 only in a skip-gram minibatch
    int32_t targets[MAX_TARGETS]


cdef struct OutputLayer:  # The output vectors that a minibatch or a single prediction is scored against.
    float **rows
    float *weights  # per score: -1 if the label is 1, positive if it is 0, and 0 if the score is masked
    float *scores  # and later their gradients


cdef struct GradientSampler:  # For `select_negatives`.
    float threshold  # negative, as the gradients of negative samples are
    float scale  # converts a gradient to a probability in fixed point
    uint64_t offset


cdef struct Update:  # The output vectors that one prediction updates.
    float **rows
    float *gradients
    int64_t count
    int64_t frozen_count  # the leading rows, which add to the error but are not updated


cdef struct ControlVariate:  # See `update_control_variate`.
    float *mean  # a moving average of the negative samples' vectors
    float *deviation  # of the current samples' mean from it
    float gradient  # the coefficient of `deviation` in an error, per target
    int64_t step_count


cdef struct CbowBuffers:  # Indexed by position in the block's span.
    float **inputs  # the word's vector, or a row of `bags`
    float **hidden  # a row of `hidden_rows`, or zeros if the position is not a target
    float *hidden_rows  # each target's hidden vector, and later its error
    float *bags  # a row per position with injected paraphrases: the bag's sum, and later its error
    float *scales  # of each window's sum in the forward pass, and of each position's error in the backward
    SlidingWindows sliding
    int32_t *error_counts  # hashed by word: the number of errors that it is about to receive
    float max_error_count  # above this, a word's errors are scaled down


cdef struct Loss:  # Sampled from one minibatch in every `interval`.
    int64_t interval, countdown, count
    double total


cdef struct Worker:
    Config config
    Weights inputs, outputs, nodes  # gensim's wv.vectors, syn1neg and syn1
    HuffmanPaths paths
    NegativeSampler negatives
    LexiconLayer lexicon
    WordCache subwords

    Batch batch
    Block block
    float alpha
    bint sequential  # whether this block trains one prediction at a time, each with its own negative samples
    CbowBuffers cbow
    Prediction empty_prediction  # pads an incomplete minibatch
    Prediction *queue
    int64_t queue_length
    OutputLayer layer
    GradientSampler sampler
    ControlVariate control_variate
    Update updates[MINIBATCH_SIZE]
    float *errors  # a row per prediction of a minibatch
    Loss loss

    SimdState simd
    int64_t trained_path_count
    int64_t prefetch_position  # the vectors of all earlier positions have been prefetched
    int64_t stride  # between scratch rows, in floats
    float *zeros  # one row
    uint64_t rng
    const volatile uint8_t *stopped
    bint diverged


cdef inline float *get_input_vector(Worker *w, int32_t word) noexcept nogil:
    return get_cached_vector(&w.subwords, word) if w.subwords.table.max_length else get_row(&w.inputs, word)


cdef inline float get_lock_factor(Worker *w, int32_t word) noexcept nogil:
    return w.config.lock_factors[word] if w.config.lock_factors else 1
