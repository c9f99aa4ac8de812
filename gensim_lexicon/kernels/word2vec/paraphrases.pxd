# The paper's lexicon layer: the paraphrases that are injected beside each context word of a block, and those
# that are excluded from its negative samples. The threshold node has already filtered the table by score.
# Positions are relative to the start of the block's span.
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..runtime cimport Arena, allocate_zeros, draw_integer
from ..vector cimport Window


cdef enum:
    EXCLUSION_BUCKET_COUNT = 4096


cdef struct ExcludedNegative:  # `word` is a paraphrase of the word at `position`.
    int32_t word, position
    int64_t previous_id  # of the previous entry in its bucket


cdef struct LexiconLayer:
    # From ParaphraseTable, which documents them.
    const int64_t *starts
    const int32_t *words
    const float *probabilities
    int64_t max_length
    bint average

    # The paraphrases injected at position p are injected[injected_starts[p]:injected_starts[p + 1]].
    int64_t *injected_starts
    int32_t *injected
    int32_t *bag_positions  # the positions with at least one
    int64_t bag_count

    # A chained hash table of all the block's paraphrases, injected or not. Entry ids increase throughout the
    # batch, so the entries of earlier blocks, which are below `first_entry_id`, need no clearing.
    int64_t *buckets
    ExcludedNegative *entries
    int64_t first_entry_id, next_entry_id


cdef inline void init_lexicon_layer(LexiconLayer *layer, int64_t max_span, Arena *arena) noexcept nogil:
    """Allocate the buffers for blocks whose windows cover up to `max_span` positions."""
    layer.injected_starts = <int64_t *>allocate_zeros(arena, max_span + 1, sizeof(int64_t))
    layer.injected = <int32_t *>allocate_zeros(arena, max_span * layer.max_length, sizeof(int32_t))
    layer.bag_positions = <int32_t *>allocate_zeros(arena, max_span, sizeof(int32_t))
    layer.buckets = <int64_t *>allocate_zeros(arena, EXCLUSION_BUCKET_COUNT, sizeof(int64_t))
    layer.entries = <ExcludedNegative *>allocate_zeros(
        arena, max_span * layer.max_length, sizeof(ExcludedNegative)
    )
    layer.first_entry_id = layer.next_entry_id = 1


cdef inline int64_t draw_paraphrases(
    LexiconLayer *layer, const int32_t *words, int64_t span_length, uint64_t *rng
) noexcept nogil:
    """Inject each paraphrase of each word with its probability, and return the number injected."""
    cdef int64_t position, pair, count = 0
    layer.first_entry_id, layer.bag_count = layer.next_entry_id, 0
    for position in range(span_length if layer.max_length else 0):
        for pair in range(layer.starts[words[position]], layer.starts[words[position] + 1]):
            exclude_negative(layer, layer.words[pair], position)
            layer.injected[count] = layer.words[pair]
            count += draw_integer(rng, 1 << 24) < layer.probabilities[pair] * (1 << 24)
        layer.injected_starts[position + 1] = count
        layer.bag_positions[layer.bag_count] = position
        layer.bag_count += count > layer.injected_starts[position]
    return count


cdef inline void exclude_negative(LexiconLayer *layer, int32_t word, int32_t position) noexcept nogil:
    cdef int64_t *bucket = layer.buckets + (word & (EXCLUSION_BUCKET_COUNT - 1))
    layer.entries[layer.next_entry_id - layer.first_entry_id] = ExcludedNegative(word, position, bucket[0])
    bucket[0] = layer.next_entry_id
    layer.next_entry_id += 1


cdef inline void mask_paraphrases(
    const LexiconLayer *layer, int32_t negative, const Window *windows, float *weights, int count
) noexcept nogil:
    """Set weights[j] to 0 if `negative` is a paraphrase of a word in windows[j]."""
    cdef int64_t j, entry_id = layer.buckets[negative & (EXCLUSION_BUCKET_COUNT - 1)]
    cdef ExcludedNegative *entry
    while entry_id >= layer.first_entry_id:
        entry = layer.entries + (entry_id - layer.first_entry_id)
        for j in range(count):
            if (entry.word == negative) & (windows[j].start <= entry.position < windows[j].stop):
                weights[j] = 0
        entry_id = entry.previous_id


cdef inline int64_t count_injected(const LexiconLayer *layer, int64_t start, int64_t stop) noexcept nogil:
    return layer.injected_starts[stop] - layer.injected_starts[start]
