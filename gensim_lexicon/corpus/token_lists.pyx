"""Encodes Python lists of tokens as ids."""
import numpy as np

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from gensim_lexicon.utils.prefetch cimport prefetch


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT(object)
    int PyUnicode_KIND(object)
    int64_t PyUnicode_GET_LENGTH(object)
    void *PyUnicode_DATA(object)


cdef enum:
    WINDOW_SIZE = 32  # tokens whose entries are prefetched together


cdef struct Entry:  # a string of 1 to 16 bytes
    uint64_t head, tail  # the first and last eight bytes, which may overlap
    uint32_t shape  # size in bytes << 8 | bytes per character; 0 in an empty entry
    int32_t id


@cython.final
cdef class TokenEncoder:
    """Assigns consecutive ids to tokens, starting with `words`.

    A dict lookup must hash each new string and follow three pointers. Short strings are therefore also
    stored inline in an open-addressing hash table, which is three times as fast.
    """

    cdef readonly dict token_to_id
    cdef Entry *entries
    cdef int64_t capacity_bits

    def __init__(self, words):
        self.token_to_id = dict(zip(words, range(len(words))))
        self.rebuild_table()

    def __dealloc__(self):
        free(self.entries)

    def encode(self, sentences, bint grow, int64_t min_length, int64_t previous_count):
        """Consume the iterator `sentences` up to at least `min_length` ids. Return (ids, sentence count).

        An unknown token gets the id len(token_to_id), and is added if `grow`. Error messages number the
        sentences from `previous_count` + 1.
        """
        result = np.empty(2 * min_length, np.int32)
        cdef int32_t[::1] out = result
        cdef int64_t count = 0, sentence_number = previous_count
        cdef list tokens
        for sentence in sentences:
            sentence_number += 1
            tokens = sentence if type(sentence) is list else to_token_list(sentence, sentence_number)
            if count + len(tokens) >= out.shape[0]:
                out = result = np.resize(result, count + len(tokens) + 1)
            try:
                count += self.encode_tokens(tokens, grow, &out[count], out.shape[0] - count - 1)
            except TypeError as error:
                raise TypeError(f"sentence {sentence_number} has an invalid token: {error}") from error
            out[count] = -1
            count += 1
            if count >= min_length:
                break
        return result[:count], sentence_number - previous_count

    cdef int64_t encode_tokens(self, list tokens, bint grow, int32_t *out, int64_t capacity) except -1:
        cdef int64_t i, start = 0, size
        cdef Entry[WINDOW_SIZE] keys
        cdef Entry *entry
        while start < len(tokens):
            size = min(len(tokens) - start, WINDOW_SIZE)
            if start + size > capacity:
                raise RuntimeError("a sentence changed size during iteration")
            for i in range(size):
                if fill_key(&keys[i], tokens[start + i]):
                    prefetch(self.entries + (hash_key(&keys[i]) >> (64 - self.capacity_bits)))
                else:
                    keys[i].shape = 0
            for i in range(size):
                entry = self.find_entry(&keys[i]) if keys[i].shape else NULL
                if entry != NULL and entry.shape:
                    out[start + i] = entry.id
                else:
                    with cython.boundscheck(True):  # a token's __hash__ may have modified the list
                        out[start + i] = self.lookup_in_dict(tokens[start + i], grow)
            start += size
        return start

    cdef int32_t lookup_in_dict(self, token, bint grow) except -1:
        cdef PyObject *known_id = PyDict_GetItemWithError(self.token_to_id, token)
        if known_id != NULL:
            return <object>known_id
        cdef int32_t token_id = len(self.token_to_id)
        if grow:
            self.token_to_id[token] = token_id
            self.insert_entry(token, token_id)
            if token_id >> (self.capacity_bits - 1):
                self.rebuild_table()
        return token_id

    cdef rebuild_table(self):
        """Insert in id order: the first tokens are the most frequent, and get the shortest probes."""
        cdef int64_t capacity_bits = int(2 * len(self.token_to_id) + 64).bit_length()
        cdef Entry *entries = <Entry *>calloc(1LL << capacity_bits, sizeof(Entry))
        if entries == NULL:
            raise MemoryError(f"cannot allocate a hash table for {len(self.token_to_id):,} distinct words")
        free(self.entries)
        self.entries, self.capacity_bits = entries, capacity_bits
        for token, token_id in self.token_to_id.items():
            self.insert_entry(token, token_id)

    cdef inline void insert_entry(self, token, int32_t token_id) noexcept:
        cdef Entry key
        if fill_key(&key, token):
            key.id = token_id
            self.find_entry(&key)[0] = key

    cdef inline Entry *find_entry(self, const Entry *key) noexcept:
        """Return the entry of `key`, or the empty entry at which to insert it."""
        cdef uint64_t index = hash_key(key) >> (64 - self.capacity_bits)
        cdef Entry *entry
        while True:
            entry = self.entries + index
            if not (entry.head ^ key.head) | (entry.tail ^ key.tail) | (entry.shape ^ key.shape):
                return entry
            if not entry.shape:
                return entry
            index = (index + 1) & ((1ULL << self.capacity_bits) - 1)


cdef inline bint fill_key(Entry *key, token) noexcept:
    """Return False if `token` cannot be stored inline."""
    if type(token) is not str or not PyUnicode_IS_COMPACT(token):
        return False
    cdef const uint8_t *text = <uint8_t *>PyUnicode_DATA(token)
    cdef int64_t kind = PyUnicode_KIND(token), size = kind * PyUnicode_GET_LENGTH(token)
    if not 0 < size <= 16:
        return False
    key.head, key.tail = load_bytes_before(text + min(size, 8), size), load_bytes_before(text + size, size)
    key.shape = size << 8 | kind
    return True


cdef inline uint64_t load_bytes_before(const uint8_t *end, int64_t size) noexcept:
    """Load min(size, 8) bytes. A compact string's header precedes its data, so reading 8 is always safe."""
    cdef uint64_t value, mask
    cdef const char *masks = b"\0\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff"
    memcpy(&value, end - 8, 8)
    memcpy(&mask, masks + min(size, 8), 8)
    return value & mask


cdef inline uint64_t hash_key(const Entry *key) noexcept:
    """A multiplicative hash, whose high bits are the best mixed."""
    cdef uint64_t code = key.head * 0x9E3779B97F4A7C15ULL + key.tail
    return (code ^ (code >> 32)) * 0xD6E8FEB86659FD93ULL


cpdef list to_token_list(sentence, int64_t sentence_number):
    """Convert `sentence` to a list, or raise a TypeError that names `sentence_number`."""
    if isinstance(sentence, (str, bytes)):
        raise TypeError(
            f"sentence {sentence_number} is the string {sentence[:40]!r}, not a list of tokens. "
            "Split it first, as in sentence.split(), or use list(sentence) to train on its characters."
        )
    if isinstance(sentence, np.ndarray) and sentence.ndim:
        return sentence.tolist()
    if not hasattr(sentence, "__len__"):
        raise TypeError(
            f"sentence {sentence_number} is of type {type(sentence).__name__}, not a list of tokens"
        )
    return list(sentence)
