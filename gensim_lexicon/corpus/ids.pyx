"""Compiled loops over arrays of token ids, in which -1 ends a sentence."""
import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t


def count_ids(const int32_t[::1] ids, int64_t[::1] counts):
    """Increment counts[id] for each id."""
    cdef int64_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= 0:
                counts[ids[i]] += 1


def remap_ids(int32_t[::1] ids, const int32_t[::1] mapping):
    """Replace each id with mapping[id], in place."""
    cdef int64_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= 0:
                ids[i] = mapping[ids[i]]


def expand_ids(const int32_t[::1] ids, const int64_t[::1] offsets, const int32_t[::1] expansions):
    """Replace each id with expansions[offsets[id]:offsets[id + 1]]."""
    cdef int64_t i, j, count = 0
    with nogil:
        for i in range(ids.shape[0]):
            count += offsets[ids[i] + 1] - offsets[ids[i]] if ids[i] >= 0 else 1
    result = np.full(count, -1, np.int32)
    cdef int32_t[::1] out = result
    with nogil:
        count = 0
        for i in range(ids.shape[0]):
            if ids[i] < 0:
                count += 1
                continue
            for j in range(offsets[ids[i]], offsets[ids[i] + 1]):
                out[count] = expansions[j]
                count += 1
    return result


def split_sentences(const int32_t[::1] ids, int64_t open_length, int64_t max_length, bint split_lines):
    """End a sentence at `max_length` words and, with `split_lines`, at each -1. Drop empty sentences.

    `open_length` is the length of the unterminated sentence before `ids`. Return the ids and its new value.
    """
    result = np.empty(ids.shape[0] + ids.shape[0] // max_length + 2, np.int32)
    cdef int32_t[::1] out = result
    cdef int64_t i, count = 0
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= 0:
                out[count] = ids[i]
                count += 1
                open_length += 1
            if open_length == max_length or (ids[i] < 0 and split_lines and open_length):
                out[count] = -1
                count += 1
                open_length = 0
    return result[:count], open_length


def find_last_sentence_end(const int32_t[::1] ids):
    """Return the offset after the last -1, or 0 if there is none."""
    cdef int64_t length = ids.shape[0]
    while length and ids[length - 1] >= 0:
        length -= 1
    return length


def compute_checksum(const int32_t[::1] ids, const int32_t[::1] indices):
    """Sum the hashes of the bigrams of indices[id]. The result does not depend on the order of sentences."""
    cdef int64_t i
    cdef uint64_t word, previous = 0, code, total = 0
    with nogil:
        for i in range(ids.shape[0]):
            word = 0 if ids[i] < 0 else <int64_t>indices[ids[i]] + 2
            code = (previous << 32 | word) * 0x9E3779B97F4A7C15ULL
            total += code ^ (code >> 29)
            previous = word
    return total


def merge_phrases(
    const int32_t[::1] ids, const int32_t[::1] roots, const int64_t[::1] offsets,
    const int32_t[::1] labels, const int32_t[::1] phrase_ids,
):
    """Replace each longest match of a phrase with the phrase's id.

    The phrases form a trie. roots[id] is the node of a first word, or -1. The children of node n are the
    nodes offsets[n]:offsets[n + 1], sorted by `labels`. phrase_ids[n] is the phrase that ends at n, or -1.
    """
    result = np.empty(ids.shape[0], np.int32)
    cdef int32_t[::1] out = result
    cdef int64_t position = 0, count = 0, end, node
    with nogil:
        while position < ids.shape[0]:
            out[count] = ids[position]
            node = roots[ids[position]] if ids[position] >= 0 else -1
            position += 1
            end = position
            while node >= 0 and end < ids.shape[0]:
                node = find_child(&labels[0], offsets[node], offsets[node + 1], ids[end])
                end += 1
                if node >= 0 and phrase_ids[node] >= 0:
                    out[count], position = phrase_ids[node], end
            count += 1
    return result[:count]


cdef inline int64_t find_child(
    const int32_t *labels, int64_t low, int64_t high, int32_t label
) noexcept nogil:
    """Branchless binary search of labels[low:high]. Return the index of `label`, or -1."""
    cdef int64_t half, size = high - low
    while size > 1:
        half = size >> 1
        low += half * (labels[low + half] <= label)
        size -= half
    return low if size and labels[low] == label else -1
