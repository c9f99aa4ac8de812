"""Word frequencies, the word weights derived from them, and whitening."""

from typing import NamedTuple, Self

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.utils.arrays import compute_finite_norms, compute_principal_axes, normalize_rows

ASSUMED_TOKEN_COUNT = 2e9  # the corpus size for vectors without counts
IDF_FREQUENCY = 0.01  # above this frequency, a word's weight falls quickly
WHITENING_WORD_COUNT = 20_000
MIN_WORDS_PER_DIMENSION = 10  # for whitening at full strength
WHITENING_RIDGE = 1e-3  # as a fraction of the mean variance


def estimate_counts(wv: KeyedVectors) -> np.ndarray:
    """Return the stored counts or, for vectors that have only a rank order, counts from Zipf's law."""
    counts, ranks = wv.expandos.get("count", np.zeros(0)), np.arange(len(wv))
    # A file without counts is loaded with the placeholders n, n - 1, ..., 1.
    if len(counts) == len(wv) and counts.any() and not np.array_equal(counts, len(wv) - ranks):
        return np.maximum(counts, counts[counts > 0].min()).astype(np.float64)
    weights = 1 / (ranks + 3)
    return ASSUMED_TOKEN_COUNT * weights / weights.sum()


def get_observed_counts(wv: KeyedVectors) -> np.ndarray | None:
    """Return the stored counts, or None if they are missing or placeholders."""
    counts = wv.expandos.get("count", np.zeros(0))[: len(wv)]
    return counts if np.array_equal(estimate_counts(wv), np.maximum(counts, 1)) else None


def estimate_frequencies(wv: KeyedVectors) -> np.ndarray:
    counts = estimate_counts(wv)
    return counts / counts.sum()


def compute_idf_weights(frequencies: np.ndarray) -> np.ndarray:
    """Approximate the inverse document frequency, which word vectors do not record."""
    return np.log1p(IDF_FREQUENCY / frequencies).astype(np.float32)


def compute_sif_weights(frequencies: np.ndarray, smoothing: float) -> np.ndarray:
    """Smooth inverse frequency (Arora et al. 2017). A word with the frequency `smoothing` has weight 0.5."""
    return smoothing / (smoothing + frequencies)


def build_whitening_matrix(
    axes: np.ndarray, variances: np.ndarray, strength: float = 1, *, symmetric: bool
) -> np.ndarray:
    """Return the matrix that divides each principal component by its standard deviation ** `strength`.

    `axes` are columns, and the caller regularizes `variances` to be positive. The `symmetric` matrix (ZCA)
    keeps the original coordinates. The other (PCA) projects onto `axes`.
    """
    if symmetric:
        return (axes * variances ** (-strength / 2)) @ axes.T
    return axes / np.sqrt(variances) ** np.float32(strength)


def select_whitening_indices(frequencies: np.ndarray) -> np.ndarray:
    return np.argsort(-frequencies, kind="stable")[:WHITENING_WORD_COUNT]


class ZipfianWhitening(NamedTuple):
    """Centering and ZCA whitening, fitted with each word weighted by its total weight in running text."""

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, wv: KeyedVectors, frequencies: np.ndarray) -> Self:
        indices = select_whitening_indices(frequencies)
        vectors = np.asarray(wv.vectors[indices], np.float32)
        norms = compute_finite_norms(vectors, list(map(wv.index_to_key.__getitem__, indices.tolist())))
        vectors /= np.where(norms > 0, norms, 1)[:, None]
        weights = (frequencies[indices] * compute_idf_weights(frequencies[indices])).astype(np.float32)
        weights /= weights.sum()
        mean = weights @ vectors
        vectors -= mean
        vectors *= np.sqrt(weights)[:, None]
        variances, axes = compute_principal_axes(vectors)
        if variances[-1] < 1e-9:  # all the vectors have the same direction
            return cls(0 * mean, np.eye(len(mean), dtype=np.float32))
        # Full whitening would make the words of a small vocabulary equidistant, so reduce its strength.
        strength = min(len(indices) / (MIN_WORDS_PER_DIMENSION * wv.vector_size), 1.0)
        variances += WHITENING_RIDGE * variances.mean()
        return cls(strength * mean, build_whitening_matrix(axes, variances, strength, symmetric=True))

    def transform(self, unit_vectors: np.ndarray) -> np.ndarray:
        """Return whitened unit vectors. Zero vectors stay zero."""
        whitened = (unit_vectors - self.mean) @ self.matrix
        whitened[~unit_vectors.any(axis=1)] = 0
        return normalize_rows(whitened)
