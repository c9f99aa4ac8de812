# fastText's input layer: a word's vector is the mean of its vocabulary row and its n-gram rows.
#
# Reading and writing all those rows at every use is too slow. So a thread caches each word's vector and
# trains it like an ordinary row. A periodic flush adds each word's accumulated update to all of its rows.
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ..runtime cimport Arena, allocate_zeros, hash_bits
from ..vector cimport SimdState, add_scaled_row, prefetch, queue_prefetch, sum_rows, update_rows


cdef struct SubwordTable:  # gensim's vectors_vocab, followed by fields of the Python class of this name.
    float *vocabulary_vectors
    float *sums
    const int64_t *starts
    const int32_t *rows
    const float *gains
    const float *scales
    int64_t max_length


cdef struct WordCache:
    SubwordTable table
    int32_t *words
    int64_t size, computed_count  # the cached words, and those of them whose vectors have been computed
    float *vectors  # two rows per word: its current vector, and its vector when it was cached
    int64_t stride
    int32_t *slots  # an open-addressing hash table of 1 + an index into `words`; 0 is empty
    int64_t slot_mask
    float **rows  # of the word being processed


cdef inline void init_cache(WordCache *cache, int64_t capacity, int64_t stride, Arena *arena) noexcept nogil:
    while cache.slot_mask < 2 * capacity:
        cache.slot_mask = 2 * cache.slot_mask + 1
    cache.slots = <int32_t *>allocate_zeros(arena, cache.slot_mask + 1, sizeof(int32_t))
    cache.words = <int32_t *>allocate_zeros(arena, capacity, sizeof(int32_t))
    cache.vectors = <float *>allocate_zeros(arena, 2 * capacity * stride, sizeof(float))
    cache.stride = stride
    cache.rows = <float **>allocate_zeros(arena, cache.table.max_length, sizeof(float *))


cdef inline void cache_words(WordCache *cache, const int32_t *words, int64_t count) noexcept nogil:
    """Insert the words that are not cached. Call `compute_new_vectors` before using them."""
    cdef int32_t *slot
    cdef int64_t i
    for i in range(count):
        slot = find_slot(cache, words[i])
        if not slot[0]:
            cache.words[cache.size] = words[i]
            cache.size += 1
            slot[0] = cache.size


cdef inline void compute_new_vectors(WordCache *cache, SimdState *simd) noexcept nogil:
    cdef int64_t i, count
    cdef float *vector
    for i in range(cache.computed_count, cache.size):
        vector, count = get_entry(cache, i), select_rows(cache, simd, i, 1)
        sum_rows(simd, vector, cache.table.scales[cache.words[i]], cache.rows, count)
        memcpy(vector + cache.stride, vector, cache.stride * sizeof(float))
    cache.computed_count = cache.size


cdef inline float *get_cached_vector(WordCache *cache, int32_t word) noexcept nogil:
    return get_entry(cache, find_slot(cache, word)[0] - 1)


cdef inline void flush_cache(WordCache *cache, SimdState *simd) noexcept nogil:
    """Apply the updates, newest word first, since its rows are the most likely to be in the CPU cache."""
    cdef int64_t i, count
    cdef const float *gains
    cdef float *delta
    for i in range(cache.size - 1, -1, -1):
        delta, count = get_entry(cache, i), select_rows(cache, simd, i, -1)
        add_scaled_row(simd, delta, delta + cache.stride, -1)
        gains = cache.table.gains + cache.table.starts[cache.words[i]]
        update_rows(simd, delta, 0, 0, cache.rows, 0, count, gains)
    memset(cache.slots, 0, (cache.slot_mask + 1) * sizeof(int32_t))
    cache.size = cache.computed_count = 0


cdef inline int32_t *find_slot(WordCache *cache, int32_t word) noexcept nogil:
    cdef int64_t slot = hash_bits(word) & cache.slot_mask
    while cache.slots[slot] and cache.words[cache.slots[slot] - 1] != word:
        slot = (slot + 1) & cache.slot_mask
    return cache.slots + slot


cdef inline float *get_entry(WordCache *cache, int64_t index) noexcept nogil:
    return cache.vectors + 2 * index * cache.stride


cdef inline int64_t select_rows(
    WordCache *cache, SimdState *simd, int64_t index, int64_t step
) noexcept nogil:
    """Set cache.rows to the rows of the word at `index`, and return their count. Prefetch later words."""
    cdef int32_t next_word = get_clamped_word(cache, index + step)
    cdef int64_t i, prefetch_start = cache.table.starts[get_clamped_word(cache, index + 3 * step)]
    prefetch(cache.table.starts + get_clamped_word(cache, index + 6 * step))
    prefetch(cache.table.rows + prefetch_start)
    prefetch(cache.table.rows + prefetch_start + 16)
    prefetch(cache.table.gains + prefetch_start)
    prefetch(cache.table.gains + prefetch_start + 16)
    for i in range(gather_word_rows(&cache.table, simd.vector_size, next_word, cache.rows)):
        queue_prefetch(simd, cache.rows[i])
    return gather_word_rows(&cache.table, simd.vector_size, cache.words[index], cache.rows)


cdef inline int32_t get_clamped_word(const WordCache *cache, int64_t index) noexcept nogil:
    return cache.words[min(max(index, 0), cache.size - 1)]


cdef inline int64_t gather_word_rows(
    const SubwordTable *table, int64_t vector_size, int32_t word, float **out
) noexcept nogil:
    """Write the addresses of the word's vocabulary row and n-gram groups to `out`, and return their count."""
    cdef int64_t i, start = table.starts[word], count = table.starts[word + 1] - start
    out[0] = table.vocabulary_vectors + word * vector_size
    for i in range(1, count):
        out[i] = table.sums + table.rows[start + i] * vector_size
    return count
