"""An in-memory positional index of a corpus, and the collocations and context vectors that it gives."""

import os
import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus import CorpusLike, EncodedCorpus, RawText
from gensim_lexicon.corpus.encoded import is_encoded_file
from gensim_lexicon.lexicon.normalization import get_tokenization
from gensim_lexicon.utils.arrays import KeyIndexer, normalize_rows

BOUNDARY_ID = 0  # the token id of a sentence boundary
EXAMPLE_WINDOW = 12  # chunks on each side of the term
OCCURRENCE_SAMPLE_SIZE = 30  # for choosing an example and for measuring capitalization
SENTENCE_END = re.compile(r"\w\w[)\"”]?[.!?][)\"”]?$")
NON_WORD_CHARACTER = re.compile(r"[\d_.,'&+#\s]")

FUNCTION_WORD_FREQUENCY = 2.5e-3  # a word with a higher relative frequency is no part of a collocation
MIN_NPMI = 0.4  # normalized pointwise mutual information
FRAGMENT_FRACTION = 0.7  # a bigram is dropped if one trigram contains this fraction of its occurrences

MAX_CONTEXT_OCCURRENCES, MAX_REGRESSION_WORDS, RIDGE_PENALTY = 100, 4000, 0.5
CONTEXT_WINDOWS = ([-1], [1], [-5, -4, -3, -2, 2, 3, 4, 5])


class Occurrences(NamedTuple):
    """Token spans, sorted by term and then by position."""

    term_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray  # exclusive


class Concordance:
    """A positional index. Raw text is also stored as whitespace-separated chunks, with their punctuation.

    Attributes
    ----------
    words : list
        The word of each token id.
    token_ids : ndarray
        The corpus, with BOUNDARY_ID at the start and after each sentence.
    counts : ndarray
        The count of each token id.
    is_contiguous : ndarray of bool
        Whether only whitespace separates each token from the next.
    parenthesized_lines : list of str
        The lines of raw text that may define an abbreviation.
    """

    def __init__(self, corpus: CorpusLike, wv: KeyedVectors) -> None:
        tokenization, corpus = get_tokenization(wv), resolve_training_corpus(corpus, wv)
        self.parenthesized_lines: list[str] = []
        encoded = EncodedCorpus(self._iter_chunked_lines(corpus) if isinstance(corpus, RawText) else corpus)
        self._chunks: list[Any] = ["", *encoded.words]
        self._chunk_ids = np.pad(encoded.ids + 1, 1)
        if isinstance(corpus, RawText):
            self.tokenize = (tokenization or corpus.tokenization).get_tokenizer()
            self._expand_chunks(list(map(self.tokenize, self._chunks[1:])))
        else:
            self.tokenize = str.split
            self._expand_chunks([[word] for word in encoded.words])
        if not any(word in wv.key_to_index for word in self.words):
            raise ValueError("`corpus=` has none of the model's words; expected its training corpus")
        size = len(self.token_ids)
        postings = sparse.csr_array(
            (np.ones(size, bool), self.token_ids, np.arange(size + 1, dtype=np.int32))
        ).tocsc()
        self._posting_offsets, self._positions = postings.indptr, postings.indices
        self.counts = np.diff(postings.indptr)

    def _iter_chunked_lines(self, text: RawText) -> Iterator[list[str]]:
        for line in text.lines():
            if "(" in line:
                self.parenthesized_lines.append(line)
            yield line.split()

    def _expand_chunks(self, tokens_by_chunk: Sequence[Sequence[Hashable]]) -> None:
        """Derive the token sequence from the chunk sequence, given the tokens of each distinct chunk."""
        self._word_to_id = KeyIndexer([None])
        tokens = self._word_to_id.encode_keys(chain([None], *tokens_by_chunk))
        self.words: list[Any] = list(self._word_to_id)
        offsets = np.cumsum([0, 1, *map(len, tokens_by_chunk)], dtype=np.int32)
        expanded = sparse.csr_array((np.ones(len(tokens), bool), tokens, offsets))[self._chunk_ids]
        self.token_ids, self._chunk_offsets = expanded.indices, expanded.indptr
        starts_alnum, ends_alnum = (
            np.array([str(chunk)[side].isalnum() for chunk in self._chunks])[self._chunk_ids]
            for side in (slice(1), slice(-1, None))
        )
        self.is_contiguous = np.zeros(len(self.token_ids), bool)
        self.is_contiguous[self._chunk_offsets[1:-1][ends_alnum[:-1] & starts_alnum[1:]] - 1] = True

    def get_token_id(self, word: Hashable) -> int:
        """Return BOUNDARY_ID for a word that the corpus lacks."""
        return self._word_to_id.get(word, BOUNDARY_ID)

    def count_term(self, term: Hashable) -> int:
        return len(self._find_term(term)[0])

    def _find_term(self, term: Hashable) -> tuple[np.ndarray, int]:
        """Return a term's start positions and token count. A phrase is split at spaces or underscores."""
        words: Sequence[Hashable] = [term]
        if isinstance(term, str) and term not in self._word_to_id:
            words = term.split(" " if " " in term else "_")
        ids = [self._word_to_id[word] for word in words if word in self._word_to_id]
        if len(ids) < len(words):
            return np.zeros(0, np.int32), len(words)
        rarest = min(range(len(ids)), key=lambda offset: self.counts[ids[offset]])
        starts = self._positions[self._posting_offsets[ids[rarest]] : self._posting_offsets[ids[rarest] + 1]]
        if len(ids) > 1:
            starts = starts - rarest
            for offset, token_id in enumerate(ids):
                starts = starts[self.token_ids.take(starts + offset, mode="clip") == token_id]
        return starts, len(ids)

    def find_occurrences(self, terms: Sequence[Hashable], max_per_term: int | None = None) -> Occurrences:
        """Return all occurrences, or an evenly spaced sample of at most `max_per_term` for each term."""
        matches = list(map(self._find_term, terms))
        samples = [sample_evenly(starts, max_per_term) if max_per_term else starts for starts, _ in matches]
        term_indices = np.repeat(np.arange(len(terms), dtype=np.int32), list(map(len, samples)))
        starts = np.concatenate([np.zeros(0, np.int32), *samples])
        lengths = np.array([length for _, length in matches], np.int32)
        return Occurrences(term_indices, starts, starts + lengths[term_indices])

    def count_contexts(
        self, occurrences: Occurrences, term_count: int, offsets: Sequence[int]
    ) -> sparse.csr_array:
        """Return a term-by-word matrix of counts at `offsets` before (negative) or after each term."""
        term_indices, starts, ends = occurrences
        positions = [starts + offset if offset < 0 else ends + offset - 1 for offset in offsets]
        context_ids = self.token_ids.take(np.column_stack(positions).ravel(), mode="clip")
        indptr = term_indices.searchsorted(np.arange(term_count + 1)) * len(offsets)
        ones = np.ones(len(context_ids), np.float32)
        return sparse.csr_array((ones, context_ids, indptr), (term_count, len(self.words)))

    def sample_surface_forms(self, term: Hashable) -> list[str]:
        """Return the first chunk of each of a sample of the term's occurrences."""
        chunk_ids = self._chunk_ids[self._sample_chunk_positions(term)]
        return [self._chunks[chunk_id] for chunk_id in chunk_ids.tolist()]

    def _sample_chunk_positions(self, term: Hashable) -> np.ndarray:
        starts, _ = self._find_term(term)
        return self._chunk_offsets.searchsorted(sample_evenly(starts, OCCURRENCE_SAMPLE_SIZE), "right") - 1

    def find_example(self, term: Hashable) -> str:
        """Return an original sentence with the term, truncated if long. Prefer prose to code and titles."""
        if not len(positions := self._sample_chunk_positions(term)):
            return ""
        nearby = self._chunk_offsets.take(positions[:, None] + np.arange(-6, 7), mode="clip")
        position = int(positions[self.is_contiguous.take(nearby, mode="clip").sum(axis=1).argmax()])
        before, after = (self._collect_context(position, step) for step in (-1, 1))
        return " ".join([*reversed(before), self._get_chunk(position), *after])

    def _collect_context(self, center: int, step: int) -> list[str]:
        """Return the chunks from `center`, exclusive, to the sentence boundary in the direction `step`."""
        chunks: list[str] = []
        for position in count(center + step, step):
            earlier_chunk = self._get_chunk(min(position, position - step))
            if self._chunk_ids[position] == BOUNDARY_ID or SENTENCE_END.search(earlier_chunk):
                break
            if len(chunks) == EXAMPLE_WINDOW:
                return [*chunks, "…"]
            chunks.append(self._get_chunk(position))
        return chunks

    def _get_chunk(self, position: int) -> str:
        return str(self._chunks[self._chunk_ids[position]])


def find_collocations(concordance: Concordance, min_count: int, max_phrases: int) -> list[str]:
    """Return the most frequent strongly associated bigrams and trigrams, as space-separated phrases."""
    words, ids, word_counts = concordance.words, concordance.token_ids, concordance.counts
    is_eligible = (word_counts >= min_count) & (np.arange(len(words)) != BOUNDARY_ID)
    is_eligible[is_eligible] = [is_word(words[token_id]) for token_id in np.flatnonzero(is_eligible)]
    is_content = (is_eligible & (word_counts < FUNCTION_WORD_FREQUENCY * len(ids)))[ids]
    starts = np.flatnonzero(is_content[:-1] & is_content[1:] & concordance.is_contiguous[:-1])
    bigrams, bigram_ids, counts = np.unique(
        ids[starts].astype(np.int64) * len(words) + ids[starts + 1], return_inverse=True, return_counts=True
    )
    first, second = np.divmod(bigrams, len(words))
    npmi = np.log(counts / word_counts[first] * len(ids) / word_counts[second]) / -np.log(counts / len(ids))
    is_phrase = (counts >= min_count) & (npmi >= MIN_NPMI)

    # A trigram is two overlapping bigrams, at least one of which is a phrase.
    overlaps = np.flatnonzero(
        (np.diff(starts) == 1) & (is_phrase[bigram_ids[:-1]] | is_phrase[bigram_ids[1:]])
    )
    trigrams, trigram_counts = np.unique(
        bigram_ids[overlaps] * len(bigrams) + bigram_ids[overlaps + 1], return_counts=True
    )
    left, right = np.divmod(trigrams, len(bigrams))
    is_kept = (trigram_counts >= min_count) & (
        trigram_counts >= 0.3 * np.minimum(counts[left], counts[right])
    )
    left, right, trigram_counts = left[is_kept], right[is_kept], trigram_counts[is_kept]
    for bigram in (left, right):
        is_phrase[bigram[trigram_counts > FRAGMENT_FRACTION * counts[bigram]]] = False

    phrases: list[tuple[int, ...]] = [
        *zip(counts[is_phrase], first[is_phrase], second[is_phrase], strict=True),
        *zip(trigram_counts, first[left], second[left], second[right], strict=True),
    ]
    phrases.sort(reverse=True)
    return [" ".join(words[token_id] for token_id in phrase) for _, *phrase in phrases[:max_phrases]]


def infer_context_vectors(
    concordance: Concordance, words: Sequence[Hashable], layers: Sequence[np.ndarray], terms: Sequence[str]
) -> np.ndarray:
    """Predict each term's vector in each of `layers`, concatenated. The layers' first rows are of `words`.

    A linear map from a term's mean context vectors to its own vector is fitted on `words` by ridge
    regression (after Khodak et al. 2018).
    """
    ids = np.array([concordance.get_token_id(word) for word in words])
    vectors_by_id = np.zeros((len(concordance.words), layers[0].shape[1]), np.float32)
    vectors_by_id[ids] = layers[0][: len(ids)]
    vectors_by_id[BOUNDARY_ID] = 0
    frequencies = concordance.counts / len(concordance.token_ids)
    vectors_by_id *= np.sqrt(1e-3 / (1e-3 + frequencies))[:, None]  # frequent words are less informative
    train_indices = np.flatnonzero(ids != BOUNDARY_ID)[: 5 * MAX_REGRESSION_WORDS]
    if not len(train_indices):
        raise ValueError(
            "`corpus=` has none of the model's words that reach `min_count=`; expected its training corpus"
        )
    train_indices = sample_evenly(train_indices, MAX_REGRESSION_WORDS)
    all_terms, train_count = [*(words[index] for index in train_indices.tolist()), *terms], len(train_indices)
    occurrences = concordance.find_occurrences(all_terms, MAX_CONTEXT_OCCURRENCES)
    means = [
        normalize_rows(concordance.count_contexts(occurrences, len(all_terms), window) @ vectors_by_id)
        for window in CONTEXT_WINDOWS
    ]
    contexts = np.hstack([normalize_rows(mean - mean[:train_count].mean(axis=0)) for mean in means])
    inputs, targets = contexts[:train_count], np.hstack([layer[train_indices] for layer in layers])
    gram = inputs.T @ inputs + RIDGE_PENALTY * np.eye(inputs.shape[1], dtype=np.float32)
    return contexts[train_count:] @ np.linalg.solve(gram, inputs.T @ targets)


def resolve_training_corpus(corpus: CorpusLike, wv: KeyedVectors) -> CorpusLike:
    """Wrap a path in `RawText` if `wv` was trained on raw text."""
    tokenization = get_tokenization(wv)
    if tokenization and isinstance(corpus, str | os.PathLike) and not is_encoded_file(corpus):
        return RawText(corpus, language=tokenization.language)
    return corpus


def is_word(token: Hashable) -> bool:
    """Return whether `token` is a string with no digit, and no punctuation other than a hyphen."""
    return isinstance(token, str) and not NON_WORD_CHARACTER.search(token)


def sample_evenly(items: np.ndarray, max_size: int) -> np.ndarray:
    """Return at most `max_size` evenly spaced items."""
    return items[:: -(-len(items) // max_size) or 1]
