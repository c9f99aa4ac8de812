"""Each build of the GloVe kernel, compared with the definition of its loss."""

import copy

import numpy as np
import pytest
from scipy import sparse

from gensim_lexicon.kernels.builds import load_kernel
from gensim_lexicon.lexicon import Binding
from gensim_lexicon.models import glove
from gensim_lexicon.models.glove import BIAS, BIAS_ACCUMULATOR, VECTOR_ACCUMULATOR, GloveWeights, Tiles
from tests.helpers.builds import for_each_build

WORD_COUNT, VECTOR_SIZE, X_MAX, POWER = 21, 19, 5.0, 0.75


def make_problem(counts, pairs, seed=0):
    rng = np.random.default_rng(seed)
    factors = GloveWeights(WORD_COUNT, VECTOR_SIZE, rng)
    factors.rows[:] = rng.normal(size=factors.rows.shape) / 3
    factors.extras[..., BIAS] = rng.normal(size=factors.extras.shape[:-1])
    factors.update_norms()
    table = sparse.csr_array(pairs)
    binding = Binding(table.indptr.astype("i8"), table.indices.astype("i4"), None, None, None)
    return factors, Tiles(sparse.csr_array(counts), binding, factors.groups, (X_MAX, POWER), 1, 1 << 20)


def get_parameters(factors):
    """Return the word and context vectors, each with its bias appended."""
    parameters = np.concatenate([factors.rows, factors.extras[..., :1]], axis=-1, dtype=float)
    return np.array([factors.gather_by_word(side) for side in parameters])


def compute_loss(values, counts, pairs, lexicon_weight):
    (w, b), (c, d) = ((side[:, :-1], side[:, -1]) for side in values)
    residuals = w @ c.T + b[:, None] + d - np.log(np.where(counts, counts, 1))
    squared_distances = np.square(w[:, None] - c).sum(axis=2)
    return (
        np.minimum(counts / X_MAX, 1) ** POWER * residuals**2
        + lexicon_weight * squared_distances * (pairs & (counts > 0))
    ).sum() / 2


def train_epoch(build, factors, layout, alpha, lexicon_weight):
    kernel = load_kernel(build, "glove")
    return kernel.train_tiles(factors, layout.cells, layout.table, alpha, lexicon_weight)


@for_each_build
@pytest.mark.parametrize("lexicon_weight", [0, 2], ids=["glove", "jointreps"])
def test_the_updates_agree_with_finite_differences(build, lexicon_weight, monkeypatch):
    monkeypatch.setattr(glove, "MIN_GROUPS", 2)  # so that tiles have full minibatches
    rng = np.random.default_rng(1)
    counts = (
        rng.exponential(4, (WORD_COUNT, WORD_COUNT)) * (rng.random((WORD_COUNT, WORD_COUNT)) < 0.4)
    ).astype(np.float32)
    pairs = rng.random((WORD_COUNT, WORD_COUNT)) < 0.2
    factors, layout = make_problem(counts, pairs)
    factors.extras[..., [BIAS_ACCUMULATOR, VECTOR_ACCUMULATOR]] = 1e8  # fixes AdaGrad's rate at alpha / 1e4
    before = get_parameters(factors)
    loss = train_epoch(build, factors, layout, 1, lexicon_weight)
    assert loss == pytest.approx(compute_loss(before, counts, pairs, lexicon_weight), rel=5e-3)

    gradients = np.zeros_like(before)
    for index in np.ndindex(before.shape):
        step = np.zeros_like(before)
        step[index] = 1e-5
        losses = [compute_loss(before + sign * step, counts, pairs, lexicon_weight) for sign in (1, -1)]
        gradients[index] = (losses[0] - losses[1]) / 2e-5
    np.testing.assert_allclose(
        (before - get_parameters(factors)) * 1e4, gradients, atol=0.005 * np.abs(gradients).max()
    )


@for_each_build
def test_adagrad_matches_numpy_over_several_steps(build):
    counts = np.zeros((WORD_COUNT, WORD_COUNT), np.float32)
    counts[3, 7] = 20
    factors, layout = make_problem(counts, counts < 0)
    values, accumulators = get_parameters(copy.deepcopy(factors)), np.ones((2, VECTOR_SIZE + 1))
    w, c = values[0, 3], values[1, 7]
    for _ in range(5):
        train_epoch(build, factors, layout, 0.2, 0)
        residual = w[:-1] @ c[:-1] + w[-1] + c[-1] - np.log(20)
        gradients = residual * np.array([[*c[:-1], 1], [*w[:-1], 1]])
        accumulators[:, :-1] += np.square(0.2 * gradients[:, :-1]).mean(axis=1, keepdims=True)
        accumulators[:, -1] += (0.2 * residual) ** 2
        for row, change in zip((w, c), 0.2 * gradients / np.sqrt(accumulators), strict=True):
            row -= change
    np.testing.assert_allclose(get_parameters(factors), values, atol=1e-5)
