"""An open corpus, for the duration of one call: counted, cached where that is safe, and read in batches."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Generator, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from gensim_lexicon.corpus.batches import Batch, BatchCache, CorpusSize, iter_batches
from gensim_lexicon.corpus.encoded import EncodedText, EncodedTextReader, resolve_encoded_text
from gensim_lexicon.corpus.ids import count_ids
from gensim_lexicon.corpus.phrases import PhraseMerger, Phrases
from gensim_lexicon.corpus.readers import IterableReader, Reader
from gensim_lexicon.corpus.sources import create_reader
from gensim_lexicon.corpus.tokenization import Tokenization, check_tokens_are_words
from gensim_lexicon.corpus.vocabulary import VocabularyEncoding

RESTARTABLE_HINT = (
    "Training reads the corpus once for the vocabulary and once per epoch, so pass a list, an "
    "EncodedCorpus, or an object whose __iter__ restarts on each call."
)


@contextmanager
def open_corpus(
    sentences: Any,
    corpus_file: Any,
    workers: int,
    passes: int,
    lists_may_change: bool = False,
    tokenization: Tokenization | None = None,
) -> Iterator[Corpus]:
    """Open gensim's `sentences` or `corpus_file`, to be read `passes` times. A `Corpus` is yielded as is.

    `tokenization` is that of a model that already has a vocabulary. It overrides that of a `RawText`.
    """
    if isinstance(sentences, Corpus):
        yield sentences
        return
    corpus: Corpus
    if (text := resolve_encoded_text(sentences, corpus_file, tokenization)) is not None:
        corpus = PreEncodedCorpus(text)
    else:
        reader = create_reader(sentences, corpus_file, workers, tokenization)
        if isinstance(reader, IterableReader) and reader.is_single_use and passes > 1:
            raise TypeError(f"a {type(sentences).__name__} can be read only once. {RESTARTABLE_HINT}")
        # Any other iterable may yield new text on each pass, as random walks do.
        is_constant = not isinstance(reader, IterableReader) or (
            type(sentences) in (list, tuple) and not lists_may_change
        )
        corpus = Corpus(reader, reuse=is_constant and passes > 1)
    with closing(corpus):
        yield corpus


class Corpus:
    """The sentences of `reader`. With `reuse` they are read once and cached; without, read on every pass."""

    is_on_cluster = False

    def __init__(self, reader: Reader, reuse: bool) -> None:
        self.reader, self.reuse = reader, reuse
        self.size = CorpusSize()  # of the latest complete pass
        self._words: list[Hashable] = []  # by id. Any other word has the id len(_words).
        self._counted_ids = np.zeros(0, np.int64)  # of the words that `count_words` returned
        self._cache: BatchCache | None = None
        self._caches_all_words = False  # if False, only the words of `_encoding` have distinct ids
        self._encoding: VocabularyEncoding | None = None
        self._merger: PhraseMerger | None = None
        self._indices = np.array([-1], np.int32)

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self.reader)

    def count_words(self, phrases: Phrases, min_count: int, keep_rare: bool = True) -> dict[Hashable, int]:
        """Count words in order of first occurrence. A phrase that reaches `min_count` counts as one word.

        Without `keep_rare`, omit the words below `min_count`, which are the majority.
        """
        self._words, self._encoding, self._merger, self._caches_all_words = [], None, None, True
        cutoff = 1 if keep_rare else max(min_count, 1)
        counts = self._read_and_count(self.reuse or bool(phrases), cutoff)
        if phrases:
            # A phrase below min_count would be dropped, and would remove its words from the text.
            counts = self._count_with_phrases(phrases, cutoff)
            frequent = {tokens: key for tokens, key in phrases.items() if counts.get(key, 0) >= min_count}
            counts = self._count_with_phrases(frequent, cutoff)
        if not self.reuse:
            self._close_cache()
        return counts

    def use_vocabulary(self, encoding: VocabularyEncoding) -> np.ndarray:
        """Prepare `iter_batches` for a vocabulary. Return the vocabulary index of each id, or -1."""
        if encoding is self._encoding:
            return self._indices
        if self._cache is not None and self._caches_all_words:
            self._words, self._merger, self._indices = encoding.build_mapping(self._words, self._counted_ids)
        else:
            self._words, self._merger, self._indices = encoding.default_mapping
            self._caches_all_words = False
            if self.reuse:
                deque(self._read_batches(grow=False, use_cache=True), maxlen=0)
        self._encoding = encoding
        return self._indices

    def iter_batches(self) -> Generator[Batch]:
        """Yield one pass over the corpus, with phrases merged."""
        batches = self._cache.read() if self._cache else self._read_batches(grow=False, use_cache=False)
        with closing(batches):
            for batch in batches:
                yield batch._replace(ids=self._merger.merge_ids(batch.ids)) if self._merger else batch

    def release_memory(self) -> None:
        """Free the cached batches and the word list. Another pass must start with `use_vocabulary`."""
        self._words, self._encoding = [], None
        self._close_cache()

    def close(self) -> None:
        self._close_cache()

    def _close_cache(self) -> None:
        if self._cache is not None:
            self._cache.close()
            self._cache = None

    def _read_and_count(self, use_cache: bool, min_count: int) -> dict[Hashable, int]:
        return self._count_batches(self._read_batches(grow=True, use_cache=use_cache), min_count)

    def _count_with_phrases(self, phrases: Phrases, min_count: int) -> dict[Hashable, int]:
        self._merger = PhraseMerger(phrases, self._words)
        return self._count_batches(self.iter_batches(), min_count)

    def _count_batches(self, batches: Iterable[Batch], min_count: int) -> dict[Hashable, int]:
        counts = np.zeros(0, np.int64)
        for batch in batches:
            min_length = int(batch.ids.max()) + 1
            if min_length > len(counts):
                counts = np.concatenate([counts, np.zeros(min_length, np.int64)])
            count_ids(batch.ids, counts)
        if min_count > 1 and self.reader.tokenization is None:  # otherwise unique tokens may be intended
            check_tokens_are_words(self._words, counts)
        ids = self._counted_ids = np.flatnonzero(counts >= min_count)
        words = map(self._words.__getitem__, ids.tolist())
        return defaultdict(int, zip(words, counts[ids].tolist(), strict=True))

    def _read_batches(self, grow: bool, use_cache: bool) -> Generator[Batch]:
        self._close_cache()
        if use_cache:
            # Batches of pre-encoded text are views, which use no memory of their own.
            self._cache = BatchCache(can_spill=not isinstance(self.reader, EncodedTextReader))
        size = CorpusSize()
        with closing(self.reader.encode(self._words, grow)) as chunks:
            for batch in iter_batches(chunks):
                if self._cache is not None:
                    self._cache.add(batch)
                size = size.add_batch(batch)
                yield batch
        if isinstance(self.reader, IterableReader) and not (grow or size.sentences or self.reader.is_empty):
            raise ValueError(f"the corpus yielded no sentences, and may be exhausted. {RESTARTABLE_HINT}")
        self.size = size


class PreEncodedCorpus(Corpus):
    """A corpus whose batches are views of an `EncodedText`, and serve any vocabulary without a copy."""

    def __init__(self, text: EncodedText) -> None:
        super().__init__(EncodedTextReader(text), reuse=True)
        self._caches_all_words = True
        deque(self._read_batches(grow=True, use_cache=True), maxlen=0)
