"""Compiled loops over character n-grams: hashing them, and summing and updating their vectors.

A `pattern` is a CSR matrix whose columns index the rows of `ngrams`. Indices are not bounds-checked.
"""
import numpy as np

from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t

from gensim_lexicon.utils.prefetch cimport prefetch


cdef enum:
    PREFETCH_DISTANCE = 8  # in n-grams
    FLOATS_PER_CACHE_LINE = 16

cdef uint32_t FNV_OFFSET_BASIS = 2166136261, FNV_PRIME = 16777619


def hash_ngrams(words, int64_t min_n, int64_t max_n, uint32_t bucket_count):
    """Return gensim's `buckets_word`: for each word, the buckets of its n-grams by start and then length."""
    return [hash_word_ngrams(f"<{word}>".encode(), min_n, max_n, bucket_count) for word in words]


cdef hash_word_ngrams(bytes word, int64_t min_n, int64_t max_n, uint32_t bucket_count):
    """fastText's FNV-1a hash sign-extends each byte. The brackets alone are not n-grams."""
    cdef const uint8_t *text = word  # ends in a NUL
    cdef int64_t size = len(word), count = 0, start, end, length
    cdef bytearray buffer = bytearray(4 * size * max(min(max_n, size) - min_n + 1, 0))
    cdef uint32_t *buckets = <uint32_t *><char *>buffer
    cdef uint32_t code
    for start in range(size if bucket_count else 0):
        if is_continuation_byte(text[start]):
            continue
        code, length = FNV_OFFSET_BASIS, 0
        for end in range(start + 1, size + 1):
            code = (code ^ <uint32_t><int8_t>text[end - 1]) * FNV_PRIME
            if is_continuation_byte(text[end]):
                continue
            length += 1
            if length > max_n:
                break
            if length >= min_n and not (length == 1 and (start == 0 or end == size)):
                buckets[count] = code % bucket_count
                count += 1
    return np.frombuffer(buffer, np.uint32, count).copy()


cdef inline bint is_continuation_byte(uint8_t byte) noexcept:
    return byte & 0xC0 == 0x80


def add_ngram_sums(float[:, ::1] sums, pattern, int64_t first_row, const float[:, ::1] ngrams):
    """Add to ``sums[i]`` the n-grams of row `first_row + i` of `pattern`, in order and unweighted."""
    cdef const int64_t[::1] starts = pattern.indptr[first_row:first_row + len(sums) + 1].astype(np.int64)
    cdef const int64_t[::1] indices = pattern.indices[starts[0]:starts[len(sums)]].astype(np.int64)
    cdef int64_t i, j
    with nogil:
        for i in range(sums.shape[0]):
            for j in range(starts[i] - starts[0], starts[i + 1] - starts[0]):
                prefetch_row(ngrams, indices[min(j + PREFETCH_DISTANCE, indices.shape[0] - 1)])
                add_scaled_row(&sums[i, 0], &ngrams[indices[j], 0], 1, sums.shape[1])


def distribute_updates(const float[:, ::1] sums, pattern, int64_t first_row, float[:, ::1] ngrams):
    """Update the n-grams of row `first_row + i` of `pattern` by their fractions of the change in their sum.

    ``sums[i]`` is the new sum, and the float32 values of `pattern` are the fractions.
    """
    cdef const int64_t[::1] starts = pattern.indptr[first_row:first_row + len(sums) + 1].astype(np.int64)
    cdef const int64_t[::1] indices = pattern.indices[starts[0]:starts[len(sums)]].astype(np.int64)
    cdef const float[::1] fractions = pattern.data[starts[0]:starts[len(sums)]]
    cdef float[::1] delta = np.empty(sums.shape[1], np.float32)
    cdef int64_t i, j, k, size = sums.shape[1]
    with nogil:
        for i in range(sums.shape[0]):
            for k in range(size):
                delta[k] = 0
            for j in range(starts[i] - starts[0], starts[i + 1] - starts[0]):
                prefetch_row(ngrams, indices[min(j + PREFETCH_DISTANCE, indices.shape[0] - 1)])
                add_scaled_row(&delta[0], &ngrams[indices[j], 0], -1, size)
            add_scaled_row(&delta[0], &sums[i, 0], 1, size)  # exactly 0 for an unchanged sum
            for j in range(starts[i] - starts[0], starts[i + 1] - starts[0]):
                add_scaled_row(&ngrams[indices[j], 0], &delta[0], fractions[j], size)


cdef inline void prefetch_row(const float[:, ::1] matrix, int64_t row) noexcept nogil:
    cdef int64_t line
    for line in range(matrix.shape[1] // FLOATS_PER_CACHE_LINE + 1):
        prefetch(&matrix[row, 0] + line * FLOATS_PER_CACHE_LINE)


cdef inline void add_scaled_row(float *target, const float *source, float scale, int64_t size) noexcept nogil:
    cdef int64_t i
    for i in range(size):
        target[i] += scale * source[i]
