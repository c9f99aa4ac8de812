"""`blend`: a meta-embedding of several sets of word vectors, by concatenation and PCA."""

from collections.abc import Hashable, Iterable

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.embedding.weighting import build_whitening_matrix
from gensim_lexicon.refine.vectors import FREQUENT_WORD_COUNT, build_keyed_vectors, check_vectors
from gensim_lexicon.utils.arrays import (
    compute_finite_norms,
    compute_principal_axes,
    lookup_indices,
    make_slices,
    normalize_rows,
)
from gensim_lexicon.utils.validation import check_integer, check_number, check_positive

BATCH_SIZE = 2048


def blend(
    vectors: Iterable[KeyedVectors],
    vector_size: int | None = None,
    *,
    weights: Iterable[float] | None = None,
    whitening: float = 0,
) -> KeyedVectors:
    """Concatenate each word's normalized and centered vectors, and keep the principal components.

    Parameters
    ----------
    vectors : iterable of KeyedVectors
        They may differ in `vector_size`. A word that is missing from a set gets that set's mean vector.
    vector_size : int, optional
        The number of principal components to keep. By default, the sum of the input sizes.
    weights : iterable of float, optional
        A scale factor for each set's vectors. By default 1.
    whitening : float
        The strength of PCA whitening, from 0 for none to 1 for equal variances.

    Returns
    -------
    KeyedVectors
        The words of the first set, followed by any others.

    Examples
    --------
    >>> sentences = [["the", "cat", "purrs"], ["the", "kitten", "purrs"], ["a", "dog", "barks"]] * 5
    >>> both = blend([PpmiSvd(sentences, vector_size=3).wv, Lsa(sentences, vector_size=2).wv], vector_size=4)
    >>> both.vectors.shape
    (7, 4)
    """
    sets = [vectors] if isinstance(vectors, KeyedVectors) else list(vectors)
    weights = [1.0] * len(sets) if weights is None else [check_positive("each weight", w) for w in weights]
    if not sets or len(weights) != len(sets):
        raise ValueError(
            "blend needs at least one set of vectors and one weight per set, "
            f"got {len(sets)} sets and {len(weights)} weights"
        )
    for wv in sets:
        check_vectors(wv)
    total_size = sum(wv.vector_size for wv in sets)
    size = check_integer("vector_size", total_size if vector_size is None else vector_size, 1, total_size)
    check_number("whitening", whitening, 0, 1)
    keys = list(dict.fromkeys(key for wv in sets for key in wv.index_to_key))
    if len(sets) > 1 and len(keys) == sum(map(len, sets)):
        first_keys = [wv.index_to_key[:3] for wv in sets]
        raise ValueError(f"the sets of vectors share no word: their first keys are {first_keys}")
    sources = [_AlignedVectors(wv, weight, keys) for wv, weight in zip(sets, weights, strict=True)]

    def concatenate_batch(batch: slice) -> np.ndarray:  # the full concatenation would set the peak memory
        return np.hstack([source.get_batch(batch) for source in sources])

    projection = None
    if size < total_size or whitening:
        projection = _fit_projection(concatenate_batch(slice(FREQUENT_WORD_COUNT)), size, whitening)
    blended = np.empty((len(keys), size), np.float32)
    for batch in make_slices(len(keys), BATCH_SIZE):
        concatenated = concatenate_batch(batch)
        blended[batch] = concatenated if projection is None else concatenated @ projection
    return build_keyed_vectors(blended, sets[0], keys)


class _AlignedVectors:
    """One set of vectors, indexed in the order of `keys`."""

    def __init__(self, wv: KeyedVectors, weight: float, keys: list[Hashable]) -> None:
        self._vectors, self._weight = wv.vectors, weight
        self._indices = lookup_indices(keys, wv.key_to_index)
        sample = normalize_rows(wv.vectors[:FREQUENT_WORD_COUNT].astype(np.float32))
        self._mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        compute_finite_norms(np.asarray(wv.vectors, np.float32), wv.index_to_key)

    def get_batch(self, batch: slice) -> np.ndarray:
        """Return normalized, centered and weighted vectors. A missing word has a zero vector."""
        vectors = normalize_rows(self._vectors[self._indices[batch]].astype(np.float32, copy=False))
        vectors -= self._mean
        vectors *= np.float32(self._weight) * (self._indices[batch, None] >= 0)
        return vectors


def _fit_projection(sample: np.ndarray, size: int, whitening: float) -> np.ndarray:
    variances, axes = compute_principal_axes(sample)
    variances = np.maximum(variances[::-1][:size] / max(variances[-1], 1e-30), 1e-6)
    return build_whitening_matrix(axes[:, ::-1][:, :size], variances, whitening, symmetric=False)
