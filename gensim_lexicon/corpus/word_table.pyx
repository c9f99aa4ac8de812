"""Splits UTF-8 text as `str.split` does and assigns ids to its words, without the GIL."""
import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

from gensim_lexicon.utils.prefetch cimport prefetch


cdef enum:
    PREFETCH_DISTANCE = 16  # in words
    WINDOW_BYTES = 256  # of text, whose words are prefetched together
    SENTENCE_END = -1
    OUT_OF_MEMORY = -2

PADDING = b" " * 16  # must follow the text, so that 16 bytes can be read from the start of any word
OUT_OF_MEMORY_MESSAGE = "cannot grow the hash table beyond {:,} distinct words"


cdef struct Slot:
    uint64_t head  # the first eight bytes
    uint32_t tag  # the next three bytes and the length, which decide most comparisons; 0 in an empty slot
    int32_t id


cdef struct Word:
    const uint8_t *text
    int64_t length
    uint64_t code  # its hash
    Slot key


@cython.final
cdef class WordTable:
    """A hash table that assigns ids to byte strings in order of first occurrence. Not thread-safe."""

    cdef Slot *slots
    cdef int64_t *offsets  # of each word in `text`, where a space follows it
    cdef uint8_t *text
    cdef int64_t capacity, text_capacity, count

    def __cinit__(self):
        if not self.resize_slots() or not self.resize_text(0):
            raise MemoryError
        self.offsets[0] = 0

    def __dealloc__(self):
        free(self.slots)
        free(self.offsets)
        free(self.text)

    def to_bytes(self, int64_t first_id=0):
        """Return the words from `first_id` on, each followed by a space."""
        return (<char *>self.text)[self.offsets[min(first_id, self.count)]:self.offsets[self.count]]

    def encode(self, const uint8_t[::1] text):
        """Return the word ids of `text`, with -1 for each newline. `text` must end in PADDING."""
        cdef int64_t size = text.shape[0] - len(PADDING), count
        with nogil:
            count = estimate_max_ids(&text[0], size)
        ids = np.empty(count + 1, np.int32)  # `split_words` writes one element beyond its result
        cdef int32_t[::1] out = ids
        with nogil:
            count = self.split_words(&text[0], size, &out[0])
        if count == OUT_OF_MEMORY:
            raise MemoryError(OUT_OF_MEMORY_MESSAGE.format(self.count))
        return ids[:count]

    def merge_table(self, WordTable other, int64_t max_size=0x7FFFFFFF):
        """Add the words of `other` and return their ids. In a full table, new words get the id `max_size`."""
        ids = np.empty(other.count, np.int32)
        cdef int32_t[::1] out = ids
        cdef int64_t i
        with nogil:
            for i in range(other.count):
                self.prefetch_slot(other.get_word(min(i + PREFETCH_DISTANCE, other.count - 1)))
                out[i] = self.get_or_add(other.get_word(i), max_size)
        if (ids == OUT_OF_MEMORY).any():
            raise MemoryError(OUT_OF_MEMORY_MESSAGE.format(self.count))
        return ids

    cdef int64_t split_words(self, const uint8_t *text, int64_t size, int32_t *out) noexcept nogil:
        """Run each stage over a window of text, so that cache misses overlap and few branches mispredict."""
        cdef int64_t[WINDOW_BYTES] boundaries, out_indices
        cdef Word[WINDOW_BYTES] words
        cdef int64_t window, i, end, space_size, word_count, start = 0, count = 0
        for window in range(size // WINDOW_BYTES + 1):  # the padding ends the last word
            end, word_count = min((window + 1) * WINDOW_BYTES, size + 1), 0
            for i in range(find_boundary_candidates(text, window * WINDOW_BYTES, end, boundaries)):
                end = boundaries[i]
                space_size = measure_whitespace(text + end)
                if not space_size:
                    continue
                if end > start:
                    words[word_count], out_indices[word_count] = make_word(text + start, end - start), count
                    self.prefetch_slot(words[word_count])
                    word_count, count = word_count + 1, count + 1
                out[count] = SENTENCE_END
                count += text[end] == 10
                start = end + space_size
            for i in range(word_count):
                out[out_indices[i]] = self.get_or_add(words[i], 0x7FFFFFFF)
                if out[out_indices[i]] == OUT_OF_MEMORY:
                    return OUT_OF_MEMORY
        return count

    cdef inline int32_t get_or_add(self, Word word, int64_t max_size) noexcept nogil:
        cdef Slot *slot = self.find_slot(word)
        if slot.tag:
            return slot.id
        if self.count >= max_size:
            return max_size
        if 2 * self.count >= self.capacity:
            if not self.resize_slots():
                return OUT_OF_MEMORY
            slot = self.find_slot(word)
        cdef int64_t start = self.offsets[self.count], end = start + word.length
        if end + 17 > self.text_capacity and not self.resize_text(end):
            return OUT_OF_MEMORY
        memcpy(self.text + start, word.text, word.length)
        self.text[end] = 32
        slot.head, slot.tag, slot.id = word.key.head, word.key.tag, self.count
        self.count += 1
        self.offsets[self.count] = end + 1
        return slot.id

    cdef inline Slot *find_slot(self, Word word) noexcept nogil:
        """Return the slot of `word`, or the empty slot at which to insert it."""
        cdef uint64_t code = word.code
        cdef Slot *slot
        while True:
            slot = self.slots + (code & (self.capacity - 1))
            if slot.head == word.key.head and slot.tag == word.key.tag:
                if word.length <= 11 or self.matches_word(slot.id, word.text, word.length):
                    return slot
            elif slot.tag == 0:
                return slot
            code += 1

    cdef inline void prefetch_slot(self, Word word) noexcept nogil:
        prefetch(self.slots + (word.code & (self.capacity - 1)))

    cdef inline bint matches_word(self, int64_t id, const uint8_t *word, int64_t length) noexcept nogil:
        cdef int64_t start = self.offsets[id]
        return self.offsets[id + 1] - start - 1 == length and memcmp(self.text + start, word, length) == 0

    cdef inline Word get_word(self, int64_t id) noexcept nogil:
        return make_word(self.text + self.offsets[id], self.offsets[id + 1] - self.offsets[id] - 1)

    cdef bint resize_slots(self) noexcept nogil:
        cdef int64_t i, capacity = max(1024, 2 * self.capacity)
        cdef int64_t *offsets = <int64_t *>realloc(self.offsets, (capacity // 2 + 1) * sizeof(int64_t))
        cdef Word word
        if offsets == NULL:
            return False
        self.offsets = offsets
        cdef Slot *slots = <Slot *>calloc(capacity, sizeof(Slot)) if capacity < 1LL << 32 else NULL
        if slots == NULL:
            return False
        free(self.slots)
        self.slots, self.capacity = slots, capacity
        for i in range(self.count):  # the first words are the most frequent, and get the shortest probes
            word = self.get_word(i)
            word.key.id = i
            self.find_slot(word)[0] = word.key
        return True

    cdef bint resize_text(self, int64_t min_size) noexcept nogil:
        cdef uint8_t *text = <uint8_t *>realloc(self.text, 2 * min_size + 4096)
        if text == NULL:
            return False
        self.text, self.text_capacity = text, 2 * min_size + 4096
        return True


cdef int64_t estimate_max_ids(const uint8_t *text, int64_t size) noexcept nogil:
    """Return a tight upper bound. The allocator would retain much of a worst-case buffer once it is freed."""
    cdef int64_t i, count = 1
    for i in range(size):
        count += <uint8_t>((text[i] <= 32) + (text[i] >= 0xC2) + (text[i] == 10))
    return count


cdef inline int64_t find_boundary_candidates(
    const uint8_t *text, int64_t start, int64_t end, int64_t *offsets
) noexcept nogil:
    """Store the offsets of the bytes that may start a whitespace character, and return their number."""
    cdef int64_t i, count = 0
    for i in range(start, end):
        offsets[count] = i
        count += <uint8_t>(text[i] - 33) >= 0xC2 - 33
    return count


cdef inline Word make_word(const uint8_t *text, int64_t length) noexcept nogil:
    cdef uint64_t head = load_prefix(text, length), tail = load_prefix(text + 8, max(length - 8, 0))
    cdef uint64_t code = hash_integer(head) ^ tail
    cdef int64_t offset = 16
    while offset < length:
        code = hash_integer(code) ^ load_prefix(text + offset, length - offset)
        offset += 8
    tail = load_prefix(text + 8, min(max(length - 8, 0), 3))
    # The three bytes are at either end of `tail`, depending on endianness.
    cdef uint32_t tag = (tail | tail >> 40) & 0xFFFFFF
    return Word(text, length, hash_integer(hash_integer(code)), Slot(head, tag << 8 | min(length, 255), 0))


cdef inline uint64_t hash_integer(uint64_t code) noexcept nogil:
    code *= 0x9E3779B97F4A7C15ULL
    return code ^ (code >> 32)


cdef inline uint64_t load_prefix(const uint8_t *word, int64_t length) noexcept nogil:
    """Load the first min(length, 8) bytes of `word`, padded with zeros."""
    cdef uint64_t head, mask
    cdef const char *masks = b"\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0"
    memcpy(&head, word, 8)
    memcpy(&mask, masks + 8 - min(length, 8), 8)
    return head & mask


cdef inline int measure_whitespace(const uint8_t *text) noexcept nogil:
    """Return the size in bytes of the whitespace character at `text`, or 0 for any other character."""
    if text[0] <= 32:
        return text[0] >= 28 or 9 <= text[0] <= 13
    if text[0] == 0xC2:
        return 2 * (text[1] == 0x85 or text[1] == 0xA0)
    cdef uint32_t code = text[0] << 16 | text[1] << 8 | text[2]
    return 3 * (
        0xE28080 <= code <= 0xE2808A or code in (0xE19A80, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE38080)
    )
