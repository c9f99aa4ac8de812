"""`PpmiSvd` and `Lsa`: the truncated SVD of a weighted count matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from gensim_lexicon.corpus import Sentences
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.models.cooccurrence import (
    DEFAULT_MEMORY_BYTES,
    CountModel,
    IndexedCorpus,
    build_cooccurrence_matrix,
    compute_window_weights,
    read_indexed_corpus,
)
from gensim_lexicon.utils.arrays import make_slices
from gensim_lexicon.utils.validation import check_integer, check_number, check_positive

ROW_BATCH_SIZE = 512


class PpmiSvd(CountModel):
    """Factorizes the shifted positive PMI of words and their contexts (Levy and Goldberg 2014).

    Parameters
    ----------
    sentences : iterable of lists of tokens, or RawText, optional
        The corpus.
    corpus_file : path, optional
        Alternatively, a file with one sentence per line and spaces between its tokens.
    vector_size : int
        The number of dimensions, which must be less than the number of words.
    window : int
        The maximum distance to a context word. Nearer ones have more weight, as in word2vec.
    min_count : int
        Words with a lower count are removed from the text first.
    shift : float
        Its logarithm is subtracted from the PMI. It corresponds to word2vec's `negative`.
    smoothing : float
        The contexts' counts are raised to this power, so that rare ones do not get a high PMI by chance.
    singular_power : float
        Each dimension is scaled by its singular value to this power.
    seed : int
        For the SVD's initial vector.
    workers : int
        The number of threads that read and count.
    memory : int
        Bytes for the counts, as for :func:`count_cooccurrences`. The PPMI matrix and the SVD are extra.

    Examples
    --------
    >>> sentences = [["the", "cat", "purrs"], ["the", "kitten", "purrs"], ["a", "dog", "barks"]] * 5
    >>> PpmiSvd(sentences, vector_size=4).wv.most_similar("cat", topn=1)
    [('kitten', ...)]
    """

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
        vector_size: int = 100,
        *,
        window: int = 5,
        min_count: int = 5,
        shift: float = 1,
        smoothing: float = 0.75,
        singular_power: float = 0.5,
        seed: int = 1,
        workers: int = 3,
        memory: int = DEFAULT_MEMORY_BYTES,
    ) -> None:
        self.vector_size = check_integer("vector_size", vector_size)
        self.shift = check_positive("shift", shift)
        self.smoothing = check_number("smoothing", smoothing, 0, 1)
        self.singular_power = check_number("singular_power", singular_power, 0, 2)
        self.window, self.min_count, self.seed = window, min_count, seed
        weights = compute_window_weights(window, "linear")
        corpus = read_indexed_corpus(sentences, corpus_file, min_count, workers, memory)
        matrix = build_cooccurrence_matrix(corpus, weights, workers, memory)
        matrix = compute_ppmi(matrix, self.shift, self.smoothing)
        vectors = compute_svd_vectors(matrix, self.vector_size, self.singular_power, seed)
        self._set_vectors(corpus.vocabulary, vectors)


class Lsa(CountModel):
    """Latent semantic analysis: factorizes the log-entropy weights of words in documents.

    Each sentence or line is a document. The counts are held in memory.

    Parameters
    ----------
    sentences : iterable of lists of tokens, or RawText, optional
        The corpus.
    corpus_file : path, optional
        Alternatively, a file with one sentence per line and spaces between its tokens.
    vector_size : int
        The number of dimensions, which must be less than the numbers of words and of documents.
    min_count : int
        Words with a lower count are removed from the text first.
    singular_power : float
        Each dimension is scaled by its singular value to this power.
    seed : int
        For the SVD's initial vector.
    workers : int
        The number of threads that read and count.

    Examples
    --------
    >>> sentences = [["the", "cat", "purrs"], ["the", "kitten", "purrs"], ["a", "dog", "barks"]] * 5
    >>> Lsa(sentences, vector_size=2).wv.doesnt_match(["cat", "kitten", "dog"])
    'dog'
    """

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
        vector_size: int = 100,
        *,
        min_count: int = 5,
        singular_power: float = 0.5,
        seed: int = 1,
        workers: int = 3,
    ) -> None:
        self.vector_size = check_integer("vector_size", vector_size)
        self.singular_power = check_number("singular_power", singular_power, 0, 2)
        self.min_count, self.seed = min_count, seed
        corpus = read_indexed_corpus(sentences, corpus_file, min_count, workers, DEFAULT_MEMORY_BYTES)
        matrix = apply_log_entropy(build_term_document_matrix(corpus))
        vectors = compute_svd_vectors(matrix, self.vector_size, self.singular_power, seed)
        self._set_vectors(corpus.vocabulary, vectors)


def compute_ppmi(counts: sparse.csr_array, shift: float, smoothing: float) -> sparse.csr_array:
    """Return max(log(P(context | word) / P(context) / shift), 0) for symmetric counts."""
    batches = make_slices(counts.shape[0], ROW_BATCH_SIZE)
    totals = np.concatenate([counts[batch].astype(np.float64).sum(axis=1) for batch in batches])
    context_probabilities = totals**smoothing / max((totals**smoothing).sum(), 1e-300)

    def transform_batch(batch: slice) -> sparse.csr_array:
        block = counts[batch].copy()
        expected = (
            np.repeat(totals[batch] * shift, np.diff(block.indptr)) * context_probabilities[block.indices]
        )
        block.data = np.log(np.maximum(block.data / expected, 1), dtype=np.float32)
        block.eliminate_zeros()
        return block

    return sparse.vstack([transform_batch(batch) for batch in batches], format="csr")


def build_term_document_matrix(corpus: IndexedCorpus) -> sparse.csr_array:
    """Return counts with a row for each word, and a column for each nonempty sentence."""
    boundaries = np.flatnonzero(corpus.ids < 0)
    starts = np.unique(boundaries - np.arange(len(boundaries)))
    indices = corpus.ids[corpus.ids >= 0]
    shape = (len(corpus.vocabulary), len(starts) - 1)
    counts = sparse.csc_array((np.ones(len(indices), np.float32), indices, starts), shape).tocsr()
    counts.sum_duplicates()
    return counts


def apply_log_entropy(counts: sparse.csr_array) -> sparse.csr_array:
    """Return log(1 + count) times 1 minus the normalized entropy of the word over the documents."""
    row_lengths, weighted = np.diff(counts.indptr), counts.copy()
    probabilities = counts.data / np.repeat(counts.sum(axis=1), row_lengths)
    weighted.data = -probabilities * np.log(probabilities)
    entropy = weighted.sum(axis=1) / np.log(counts.shape[1] + 1)
    weighted.data = (np.log1p(counts.data) * np.repeat(1 - entropy, row_lengths)).astype(np.float32)
    return weighted


def compute_svd_vectors(matrix: sparse.csr_array, vector_size: int, power: float, seed: int) -> np.ndarray:
    """Return the left singular vectors, scaled by the singular values to `power`, in descending order."""
    if not matrix.nnz:
        raise ValueError("no two words co-occur more often than by chance, so there is nothing to factorize")
    if vector_size >= min(matrix.shape):
        raise ValueError(
            f"vector_size={vector_size} must be less than the {matrix.shape[0]:,} words "
            f"and the {matrix.shape[1]:,} contexts or documents"
        )
    initial = np.random.default_rng(seed).standard_normal(min(matrix.shape), np.float32)
    left, singular_values, _ = svds(matrix, vector_size, tol=1e-2, v0=initial, return_singular_vectors="u")
    return (left * singular_values**power)[:, np.argsort(-singular_values)]
