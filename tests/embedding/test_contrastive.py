"""The contrastive trainer, against a float64 loss and a dense AdaGrad."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from gensim_lexicon.embedding.contrastive import EPSILON, PairBatch, compute_gradient, train_contrastive

WORD_COUNT, PAIR_COUNT = 14, 5


def make_problem(has_features):
    rng = np.random.default_rng(0)
    bags = rng.random((12, WORD_COUNT)) * (rng.random((12, WORD_COUNT)) < 0.5)
    bags[:, 3] = 0
    groups = np.array([0, 0, 1, 2, 3, 0, 0, 4, 1, 3, 2, 9])  # the last two texts are extra negatives
    batch = PairBatch(sparse.csr_array(bags, dtype=np.float32), groups, PAIR_COUNT, 0.2)
    features = sparse.random_array((WORD_COUNT, 9), density=0.4, format="csr", dtype=np.float32, rng=rng)
    vectors = rng.standard_normal((9 if has_features else WORD_COUNT, 6), np.float32)
    return vectors, batch, features if has_features else None


def compute_loss(vectors, batch, features):
    texts = batch.bags @ (vectors if features is None else features @ vectors)
    texts /= np.linalg.norm(texts, axis=1, keepdims=True)
    scores = texts[:PAIR_COUNT] @ texts[PAIR_COUNT:].T / batch.temperature
    for pair, candidate in np.ndindex(scores.shape):
        if (
            pair != candidate
            and batch.groups[PAIR_COUNT + candidate] in batch.groups[[pair, PAIR_COUNT + pair]]
        ):
            scores[pair, candidate] = -np.inf
    totals = logsumexp(scores, axis=1) + logsumexp(scores[:, :PAIR_COUNT], axis=0)
    return (totals - 2 * scores.diagonal()).sum()


@pytest.mark.parametrize("has_features", [False, True])
def test_gradient_matches_finite_differences(has_features):
    vectors, batch, features = make_problem(has_features)
    expected = np.zeros(vectors.shape)
    for index in np.ndindex(vectors.shape):
        step = np.zeros(vectors.shape)
        step[index] = 1e-5
        losses = [compute_loss(vectors + sign * step, batch, features) for sign in (1, -1)]
        expected[index] = (losses[0] - losses[1]) / 2e-5
    matrix, gradient = compute_gradient(vectors, batch, features)
    assert np.abs(expected).max() > 0.1  # 1,000 times the tolerance
    np.testing.assert_allclose(matrix @ gradient / batch.temperature, expected, atol=1e-4)


@pytest.mark.parametrize("has_features", [False, True])
def test_steps_match_dense_adagrad(has_features):
    vectors, batch, features = make_problem(has_features)
    learning_rates = np.linspace(0, 0.3, len(vectors))
    initial, expected, squares = vectors.copy(), vectors.copy(), EPSILON
    for _ in range(3):
        matrix, factor = compute_gradient(expected, batch, features)
        gradient = matrix @ factor
        squares += (gradient**2).sum(axis=1)
        expected -= (learning_rates / np.sqrt(squares))[:, None] * gradient
    train_contrastive(vectors, [batch] * 9, 3, features=features, learning_rate=learning_rates)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert np.array_equal(vectors[0], initial[0])
    assert compute_loss(vectors, batch, features) < compute_loss(initial, batch, features)


def test_progress_bar_completes(capsys):
    vectors, batch, _ = make_problem(False)
    train_contrastive(vectors, [batch] * 3, 3, progress=True)
    assert "100%" in capsys.readouterr().err


def test_bags_must_match_the_vectors():
    vectors, batch, _ = make_problem(False)
    with pytest.raises(ValueError, match="14 columns; expected 4"):
        train_contrastive(vectors[:4], [batch], 1)
