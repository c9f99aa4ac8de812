"""What the count-based models share: a base class, the corpus as word indices, and co-occurrence counts."""

from collections.abc import Hashable
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from gensim.models import KeyedVectors
from gensim.utils import SaveLoad
from scipy import sparse

from gensim_lexicon.corpus import Sentences, open_corpus
from gensim_lexicon.corpus.batches import ENCODED_CORPUS_DESCRIPTION, Spool, allocate_array
from gensim_lexicon.corpus.ids import count_ids
from gensim_lexicon.corpus.vocabulary import (
    VocabularyEncoding,
    add_words,
    make_empty_vocabulary_error,
    trim_vocabulary,
)
from gensim_lexicon.io.archive import State
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.io.saving import load_committed, save_atomically
from gensim_lexicon.kernels.counting import count_cooccurrence_rows, find_positions
from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.lexicon.normalization import add_case_counts, set_tokenization, trim_case_counts
from gensim_lexicon.models.serialization import SerializableModel, convert_from_gensim, convert_to_gensim
from gensim_lexicon.utils.arrays import compute_offsets
from gensim_lexicon.utils.threads import MAX_WORKERS, map_ordered
from gensim_lexicon.utils.validation import Weighting, check_choice, check_integer, check_number

DEFAULT_MEMORY_BYTES = 1 << 30
MEMORY_PARTITIONS = 8  # of the budget: one for each large array, and the rest for the blocks in progress
MAX_WINDOW = 1 << 16
MAX_BLOCK_ENTRIES = 1 << 19  # so that there are enough row blocks for every thread


class CountModel(SerializableModel):
    """Trained by its constructor. All its attributes except `wv` and `lexicon` are builtins or arrays."""

    _gensim_class = KeyedVectors

    wv: KeyedVectors
    lexicon: Lexicon | None = None

    def save(self, path: FilePath) -> None:
        """Save atomically, in a file that gensim's ``KeyedVectors.load`` opens.

        Parameters
        ----------
        path : path
            The output file. A name that ends in ``.gz`` or ``.bz2`` is compressed.

        Examples
        --------
        >>> from gensim.models import KeyedVectors
        >>> Lsa([["cat", "purrs"], ["dog", "barks"]], vector_size=1, min_count=1).save("lsa.model")
        >>> len(KeyedVectors.load("lsa.model"))
        4
        """
        save_atomically(convert_to_gensim(self), path)

    @classmethod
    def load(cls, path: FilePath, mmap: str | None = None) -> Self:
        """Load what :meth:`save` wrote. A pickle can run code, so load only files that you trust.

        Parameters
        ----------
        path : path
            The saved model.
        mmap : {"r", "c"}, optional
            Memory-map large arrays from their side files, read-only or copy-on-write.

        Examples
        --------
        >>> Lsa([["cat", "purrs"], ["dog", "barks"]], vector_size=1, min_count=1).save("lsa.model")
        >>> Lsa.load("lsa.model")
        <Lsa of 4 words, vector_size=1>
        """
        return convert_from_gensim(cls, load_committed(path, mmap), path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.wv):,} words, vector_size={self.wv.vector_size}>"

    def _set_vectors(self, vocabulary: KeyedVectors, vectors: np.ndarray) -> None:
        self.wv = vocabulary
        self.wv.vectors, self.wv.vector_size = np.ascontiguousarray(vectors, np.float32), vectors.shape[1]

    @classmethod
    def _get_saved_name(cls) -> str:
        return cls.__name__

    def _export_fields(self) -> tuple[dict[str, Any], State]:
        settings = {name: value for name, value in vars(self).items() if name not in ("wv", "lexicon")}
        return vars(self.wv), {"settings": settings}

    def _import_fields(self, saved: SaveLoad, state: State) -> None:
        vars(self).update(state["settings"], wv=saved)


class Cooccurrences(NamedTuple):
    """``matrix[i, j]`` is how often ``words[j]`` occurs within the window of ``words[i]``."""

    matrix: sparse.csr_array
    words: list[Hashable]


class IndexedCorpus(NamedTuple):
    vocabulary: KeyedVectors  # with counts, most frequent first, and without vectors
    ids: np.ndarray  # word indices, with -1 before, between and after the sentences; rare words are removed


def count_cooccurrences(
    sentences: Sentences | None = None,
    corpus_file: FilePath | None = None,
    *,
    window: int = 5,
    weighting: Weighting = "flat",
    min_count: int = 5,
    workers: int = 3,
    memory: int = DEFAULT_MEMORY_BYTES,
) -> Cooccurrences:
    """Count the words within `window` tokens of each word, on either side and in the same sentence.

    Parameters
    ----------
    sentences : iterable of lists of tokens, or RawText, optional
        The corpus.
    corpus_file : path, optional
        Alternatively, a file with one sentence per line and spaces between its tokens.
    window : int
        The maximum distance between a word and a context word.
    weighting : {"flat", "harmonic", "linear"}
        The weight of a context word at distance d: 1; 1 / d, as in GloVe; or (window + 1 - d) / window, which
        is word2vec's expected weight.
    min_count : int
        Words with a lower count are removed from the text first.
    workers : int
        The number of threads.
    memory : int
        Bytes for the counting and its result. Larger arrays are memory-mapped from temporary files.

    Returns
    -------
    Cooccurrences
        A symmetric float32 matrix with unsorted indices, and its words, most frequent first.

    Examples
    --------
    >>> matrix, words = count_cooccurrences([["to", "be", "or", "not", "to", "be"]], window=1, min_count=1)
    >>> float(matrix[words.index("to"), words.index("be")])
    2.0
    """
    weights = compute_window_weights(window, weighting)
    corpus = read_indexed_corpus(sentences, corpus_file, min_count, workers, memory)
    matrix = build_cooccurrence_matrix(corpus, weights, workers, memory)
    return Cooccurrences(matrix, corpus.vocabulary.index_to_key)


def compute_window_weights(window: int, weighting: Weighting) -> np.ndarray:
    distances = np.arange(1.0, min(check_integer("window", window), MAX_WINDOW) + 1)
    weights = {"flat": distances**0, "harmonic": 1 / distances, "linear": (window + 1 - distances) / window}
    check_choice("weighting", weighting, Weighting)
    return weights[weighting]


def read_indexed_corpus(
    sentences: Sentences | None, corpus_file: FilePath | None, min_count: int, workers: int, memory: int
) -> IndexedCorpus:
    check_number("min_count", min_count)
    workers = check_integer("workers", workers, 1, MAX_WORKERS)
    memory = check_integer("memory", memory, MEMORY_PARTITIONS)
    with (
        open_corpus(sentences, corpus_file, workers, passes=2) as corpus,
        closing(Spool(ENCODED_CORPUS_DESCRIPTION, memory // MEMORY_PARTITIONS)) as spool,
    ):
        counts = corpus.count_words({}, min_count, False)  # no phrases, and no counts of rare words
        if not (selected := trim_vocabulary(counts, min_count, None, ())):
            raise make_empty_vocabulary_error(corpus.size.words, min_count)
        vocabulary = KeyedVectors(0)
        add_words(vocabulary, sorted(selected, key=lambda word: -counts[word]), counts)
        set_tokenization(vocabulary, corpus.reader.tokenization)
        add_case_counts(vocabulary, corpus.reader.case_counts)
        trim_case_counts(vocabulary)
        indices = corpus.use_vocabulary(VocabularyEncoding(vocabulary.key_to_index, {}))
        spool.write(np.array([-1], np.int32))
        with closing(corpus.iter_batches()) as batches:
            for batch in batches:
                ids = indices[batch.ids]  # indices[-1] is -1, so sentence boundaries are preserved
                spool.write(ids[(ids >= 0) | (batch.ids < 0)])
        return IndexedCorpus(vocabulary, spool.to_array(np.int32))


def build_cooccurrence_matrix(
    corpus: IndexedCorpus, weights: np.ndarray, workers: int, memory: int, min_value: float = 0
) -> sparse.csr_array:
    """Each row is summed in a dense buffer from its word's positions, so no hash tables need merging."""
    word_count, partition_bytes = len(corpus.vocabulary), int(memory) // MEMORY_PARTITIONS
    counts = np.zeros(word_count, np.int64)
    count_ids(corpus.ids, counts)
    starts = compute_offsets(counts)
    positions = allocate_array(
        "the words' positions (8 bytes per token)", starts[-1], np.int64, partition_bytes
    )
    find_positions(corpus.ids, starts, positions)
    max_offsets = compute_offsets(np.minimum(2 * len(weights) * counts, word_count))  # bounds `indptr`
    index_type = np.int32 if max_offsets[-1] < 2**31 else np.int64

    def count_block(bounds: tuple[int, int]) -> tuple[np.ndarray, ...]:
        start, stop = bounds
        capacity = max_offsets[stop] - max_offsets[start]
        block = count_cooccurrence_rows(
            corpus.ids, starts[start : stop + 1], positions, weights, word_count, capacity
        )
        return _drop_small_entries(*block, min_value) if min_value else block

    block_entries = min(2 * partition_bytes // (8 * (2 * int(workers) + 2)), MAX_BLOCK_ENTRIES)
    description, row_lengths = "the co-occurrence matrix (8 bytes per entry)", []
    with (
        closing(Spool(description, partition_bytes)) as columns,
        closing(Spool(description, partition_bytes)) as values,
        map_ordered(count_block, _split_row_blocks(max_offsets, block_entries), int(workers)) as blocks,
    ):
        for block_lengths, block_columns, block_values in blocks:
            row_lengths.append(block_lengths)
            columns.write(block_columns.astype(index_type, copy=False))
            values.write(block_values)
        indptr = compute_offsets(np.concatenate(row_lengths)).astype(index_type)
        arrays = values.to_array(np.float32), columns.to_array(index_type), indptr
        return sparse.csr_array(arrays, (word_count, word_count))


def _drop_small_entries(
    row_lengths: np.ndarray, columns: np.ndarray, values: np.ndarray, min_value: float
) -> tuple[np.ndarray, ...]:
    selected = np.flatnonzero(values >= min_value)
    return np.diff(selected.searchsorted(compute_offsets(row_lengths))), columns[selected], values[selected]


def _split_row_blocks(offsets: np.ndarray, block_entries: int) -> list[tuple[int, int]]:
    """Return (start, stop) ranges of rows that each hold about `block_entries` entries."""
    starts = np.flatnonzero(np.diff(offsets[:-1] // max(block_entries, 1), prepend=-1))
    return list(pairwise([*starts.tolist(), len(offsets) - 1]))
