"""Contrastive training of pooled vectors, for the text encoder and the linker.

A text is a weighted bag of words, and its vector is the normalized sum of theirs. The loss is a symmetric
softmax cross-entropy over the cosines in a batch of pairs, in which the other pairs are the negatives.
"""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.bags import apply_adagrad, multiply
from gensim_lexicon.utils.arrays import compute_row_norms
from gensim_lexicon.utils.progress import make_progress_bar

BATCH_SIZE = 512
TEMPERATURE = 0.1
LEARNING_RATE = 0.1
EPSILON = 1e-6


class PairBatch(NamedTuple):
    """`pair_count` anchors, then the positive of each, then any number of extra negatives.

    A candidate is no negative for a pair if it is in the group of the pair's anchor or of its positive.
    """

    bags: sparse.csr_array  # a row per text and a column per word; duplicate entries are summed
    groups: np.ndarray  # an integer per text
    pair_count: int
    temperature: float = TEMPERATURE  # at least 0.025, below which float32 underflows


def train_contrastive(
    vectors: np.ndarray,
    batches: Iterable[PairBatch],
    batch_count: int,
    *,
    features: sparse.csr_array | None = None,
    learning_rate: float | np.ndarray = LEARNING_RATE,
    progress: bool | None = None,
) -> None:
    """Train the float32 `vectors` in place by AdaGrad, on at most `batch_count` batches.

    The word vectors are ``features @ vectors``, or `vectors` itself. `learning_rate` is the length of a
    row's first step. It may be an array with a value per row, in which 0 freezes the row.
    """
    learning_rates = np.full(len(vectors), learning_rate, np.float32)
    squared_gradients = np.full(len(vectors), EPSILON, np.float32)
    with make_progress_bar(progress) as bar:
        bar.set_description_str("Contrastive training", refresh=False)
        for step, batch in enumerate(islice(batches, batch_count), 1):
            matrix, gradient = compute_gradient(vectors, batch, features)
            apply_adagrad(vectors, squared_gradients, learning_rates, matrix, gradient)
            bar.update(step / batch_count - bar.n)


def compute_gradient(
    vectors: np.ndarray, batch: PairBatch, features: sparse.csr_array | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return two factors, whose product is the gradient of the loss times the temperature."""
    if features is None:
        return batch.bags.T.tocsr(), _compute_text_gradient(multiply(batch.bags, vectors), batch)
    bags, words = _drop_empty_columns(batch.bags)
    features = features[words]
    gradient = _compute_text_gradient(multiply(bags, multiply(features, vectors)), batch)
    return features.T.tocsr(), multiply(bags.T.tocsr(), gradient)


def _compute_text_gradient(text_vectors: np.ndarray, batch: PairBatch) -> np.ndarray:
    count, groups = batch.pair_count, batch.groups
    norms = compute_row_norms(text_vectors)[:, None]
    inverse_norms = (norms > EPSILON) / np.maximum(norms, EPSILON)  # an empty text has no gradient
    text_vectors *= inverse_norms
    anchors, candidates = text_vectors[:count], text_vectors[count:]
    scale = np.float32(1 / batch.temperature)
    odds = (anchors * scale) @ candidates.T
    np.exp(odds, out=odds)
    is_negative = (groups[:count, None] != groups[count:]) & (
        groups[count : 2 * count, None] != groups[count:]
    )
    np.fill_diagonal(is_negative, True)
    odds *= is_negative
    column_weights = 1 / odds[:, :count].sum(axis=0)  # only a positive has a softmax over the anchors
    odds *= 1 / odds.sum(axis=1, keepdims=True) + np.pad(column_weights, (0, len(candidates) - count))
    odds[np.diag_indices(count)] -= 2
    gradient = np.vstack([odds @ candidates, odds.T @ anchors])
    # The loss does not depend on the norms, so the radial component is removed.
    gradient -= text_vectors * np.einsum("ij,ij->i", gradient, text_vectors)[:, None]
    gradient *= inverse_norms
    return gradient


def _drop_empty_columns(matrix: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the matrix without its empty columns, and the original indices of the others."""
    is_used = np.zeros(matrix.shape[1], bool)
    is_used[matrix.indices] = True
    columns = np.flatnonzero(is_used)
    indices = np.empty(matrix.shape[1], matrix.indices.dtype)
    indices[columns] = np.arange(len(columns))
    shape = matrix.shape[0], len(columns)
    return sparse.csr_array((matrix.data, indices[matrix.indices], matrix.indptr), shape), columns
