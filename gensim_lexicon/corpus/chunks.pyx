"""Tokenizes each distinct whitespace-delimited chunk of prose once, and counts its words by letter case."""
import re
from array import array

import numpy as np

from gensim_lexicon.corpus.ids import expand_ids, remap_ids
from gensim_lexicon.corpus.tokenization import Case
from gensim_lexicon.corpus.word_table import WordTable

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

LETTERS = re.compile(r"[^\W\d_]+")
cdef uint8_t LOWER = Case.LOWER, TITLE = Case.TITLE, UPPER = Case.UPPER, INITIAL = Case.INITIAL


cpdef uint8_t classify_case(str word) noexcept:
    """Return the Case of `word`. TITLE means that its first letter is its only capital."""
    cdef uint8_t case = LOWER
    cdef bint is_first = True
    for character in word:
        if character.isupper():
            case = TITLE if is_first else UPPER
        is_first &= not character.isalpha()
    return case


@cython.final
cdef class ChunkCache:
    """Caches the tokens of about `max_size` chunks, as indices into `words`. With `grow` it adds to those."""

    cdef object words
    cdef dict word_to_id
    cdef object tokenize, chunk_table
    cdef bint grow
    cdef bint is_mid_sentence  # at the end of the previous block
    cdef int64_t max_size
    cdef object offsets, word_ids  # chunk i has the tokens word_ids[offsets[i]:offsets[i + 1]]
    cdef bytearray cases  # parallel to word_ids
    cdef bytearray continues_sentence  # per chunk: true if it cannot end a sentence
    cdef object case_counts

    def __init__(self, words, dict word_to_id, bint grow, tokenize, int64_t max_size):
        self.words, self.grow, self.tokenize, self.max_size = words, grow, tokenize, max_size
        self.word_to_id = word_to_id
        self.case_counts = np.zeros((0, len(Case)), np.int64)
        self.clear()

    def expand_chunks(self, block_table, ids):
        """Convert the `ids` of chunks in the WordTable `block_table` to the ids of their tokens."""
        if len(self.continues_sentence) >= self.max_size:
            self.clear()
        chunk_ids = self.chunk_table.merge_table(block_table)
        for chunk in self.chunk_table.to_bytes(len(self.continues_sentence)).decode().split():
            self.add_chunk(chunk)
        if self.grow:
            self.count_cases(ids, chunk_ids)
        remap_ids(ids, chunk_ids)
        return expand_ids(ids, self.offsets, self.word_ids)

    def get_case_counts(self):
        """Return a matrix with one row per word and one column per Case."""
        return self.case_counts[:len(self.words)].copy()

    cdef add_chunk(self, str chunk):
        cdef list tokens = self.tokenize(chunk)
        cdef uint8_t case = classify_case(chunk)
        cdef Py_UCS4 first = chunk[0], last = chunk[len(chunk) - 1]
        if case == TITLE and not first.isalpha():  # after a quotation mark or a bracket
            case = INITIAL
        cdef dict cases = None
        if case != LOWER and len(tokens) > 1:  # as in HIV/AIDS
            cases = {"".join(self.tokenize(part)): classify_case(part) for part in LETTERS.findall(chunk)}
        for token in tokens:
            self.word_ids.append(self.encode_word(token))
            self.cases.append(case if cases is None else cases.get(token, LOWER))
        self.offsets.append(len(self.cases))
        self.continues_sentence.append(<uint8_t>(last.isalnum() or last == ","))

    cdef encode_word(self, word):
        if not self.grow:
            return self.word_to_id.get(word, len(self.words))
        word_id = self.word_to_id.setdefault(word, len(self.words))
        if len(self.word_to_id) > len(self.words):
            self.words.append(word)
        return word_id

    cdef count_cases(self, const int32_t[::1] ids, const int32_t[::1] chunk_ids):
        """Add a block to `case_counts`. Counting by block-local `ids` first avoids CPU cache misses."""
        if len(self.words) > len(self.case_counts):
            self.case_counts.resize((2 * len(self.words), len(Case)), refcheck=False)
        cdef int64_t[:, ::1] totals = self.case_counts
        cdef int32_t[:, ::1] counts = np.zeros((len(chunk_ids), 2), np.int32)  # by is_mid_sentence
        cdef const uint8_t[::1] continues = np.frombuffer(self.continues_sentence, np.uint8)[chunk_ids]
        cdef const uint8_t[::1] cases = self.cases
        cdef const int64_t[::1] offsets = self.offsets
        cdef const int32_t[::1] word_ids = self.word_ids
        cdef int64_t i, j
        cdef bint is_mid_sentence = self.is_mid_sentence
        with nogil:
            for i in range(ids.shape[0]):
                if ids[i] >= 0:
                    counts[ids[i], is_mid_sentence] += 1
                is_mid_sentence = ids[i] >= 0 and continues[ids[i]]
            for i in range(chunk_ids.shape[0]):
                for j in range(offsets[chunk_ids[i]], offsets[chunk_ids[i] + 1]):
                    totals[word_ids[j], INITIAL if cases[j] == TITLE else cases[j]] += counts[i, 0]
                    totals[word_ids[j], cases[j]] += counts[i, 1]
        self.is_mid_sentence = is_mid_sentence

    cdef clear(self):
        self.chunk_table, self.offsets, self.word_ids = WordTable(), array("q", [0]), array("i")
        self.cases, self.continues_sentence = bytearray(), bytearray()
