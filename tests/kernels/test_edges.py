"""The kernel's edge objectives: in every build, each step follows the gradient of its loss."""

from dataclasses import replace

import numpy as np
import pytest

from gensim_lexicon import LexiconFastText, LexiconWord2Vec
from gensim_lexicon.kernels.builds import load_kernel
from gensim_lexicon.models.kernel_inputs import build_kernel_inputs
from gensim_lexicon.training.approximations import ApproximationConfig
from gensim_lexicon.training.edges import ATTRACT, PREDICT, TRANSLATE, Edges, build_edge_table
from tests.helpers.builds import FASTEST_BUILD, for_each_build

WORD_COUNT, VECTOR_SIZE, HEAD, TAIL = 30, 19, 4, 9
EDGE_TYPES = {"prediction": PREDICT, "category": ATTRACT, "relation": TRANSLATE + 1}
CORPUS_ALPHA = 1e-12  # so that only the edges change the weights

for_each_objective = pytest.mark.parametrize("objective", EDGE_TYPES)


def make_model(cls=LexiconWord2Vec, **settings):
    model = cls(vector_size=VECTOR_SIZE, sample=0, min_count=1, sorted_vocab=0, **settings)
    model.build_vocab_from_freq({f"word{index}": 10 for index in range(WORD_COUNT)})
    return model


def make_weights(seed=0):
    """Return input vectors, output vectors and relation vectors."""
    return (np.random.default_rng(seed).normal(size=(3, WORD_COUNT, VECTOR_SIZE)) / 3).astype(np.float32)


def train_edges(build, inputs, edges, relations, alpha, margin=3, **approximations):
    """Train an epoch of one two-word batch, and return the edge losses."""
    table = build_edge_table([edges], 2, relations, margin, alpha / CORPUS_ALPHA)
    inputs = replace(inputs, edges=table, subwords=inputs.subwords.with_group_sums())
    kernel = load_kernel(build).Kernel(
        inputs, ApproximationConfig(inputs.negative, inputs.negative, **approximations), 1
    )
    kernel.train([0, 1, -1], np.arange(WORD_COUNT), CORPUS_ALPHA, CORPUS_ALPHA, 5)
    kernel.sync_weights()
    inputs.subwords.update_ngrams()
    return table.pop_losses()


def make_edge(objective, step_count=1):
    return Edges(*np.array([[HEAD], [TAIL], [EDGE_TYPES[objective]], [step_count]]))


def train_step(build, objective, weights, alpha, inputs=None, **options):
    """Train one edge for one step, and return its loss and the change in the weights."""
    after = weights.copy()
    inputs = replace(inputs or build_kernel_inputs(make_model()), vectors=after[0], word_outputs=after[1])
    losses = train_edges(build, inputs, make_edge(objective), after[2], alpha, **options)
    assert list(losses) == [objective]
    return losses[objective], after - weights


@for_each_build
@for_each_objective
@pytest.mark.parametrize("approximations", [{}, {"minibatch": 4, "local_rows": 7}])
def test_a_step_follows_the_finite_differences_of_its_loss(build, objective, approximations):
    weights, inputs, alpha, delta = make_weights(), build_kernel_inputs(make_model(ns_exponent=0)), 1e-3, 1e-2
    _, change = train_step(build, objective, weights, alpha, inputs, **approximations)
    assert np.abs(change).max() > alpha / 10
    for direction in map(make_weights, range(1, 5)):
        loss_forward, loss_backward = (
            train_step(build, objective, weights + sign * delta * direction, 0, inputs, **approximations)[0]
            for sign in (1, -1)
        )
        derivative = (loss_forward - loss_backward) / (2 * delta)
        assert np.vdot(change, direction) / alpha == pytest.approx(-derivative, abs=3e-3)


def test_losses_match_their_definitions():
    vectors, outputs, relations = weights = make_weights()
    build = FASTEST_BUILD
    assert train_step(build, "category", weights, 0)[0] == pytest.approx(
        np.linalg.norm(vectors[HEAD] - vectors[TAIL])
    )

    loss, change = train_step(build, "relation", weights, 0.01)
    [corrupted] = set(np.flatnonzero(change[0].any(axis=1))) - {HEAD, TAIL}
    positive_distance, *negative_distances = np.linalg.norm(
        vectors[[HEAD, HEAD, corrupted]] + relations[1] - vectors[[TAIL, corrupted, TAIL]], axis=1
    )
    assert loss in [pytest.approx(3 + positive_distance - distance) for distance in negative_distances]
    assert np.flatnonzero(change[2].any(axis=1)).tolist() == [1]

    loss, change = train_step(build, "prediction", weights, 0.01, build_kernel_inputs(make_model(negative=1)))
    [negative] = set(np.flatnonzero(change[1].any(axis=1))) - {TAIL}
    assert loss == pytest.approx(np.logaddexp(0, outputs[[TAIL, negative]] @ vectors[HEAD] * [-1, 1]).sum())


def test_triple_that_satisfies_the_margin_has_no_update():
    weights = make_weights()
    weights[0, TAIL] = weights[0, HEAD] + weights[2, 1]
    loss, change = train_step(FASTEST_BUILD, "relation", weights, 0.1, margin=0.5)
    assert (loss, change.any()) == (0, False)


def test_attracted_vectors_converge_to_their_midpoint():
    weights = make_weights()
    inputs = replace(build_kernel_inputs(make_model()), vectors=weights[0].copy())
    train_edges(FASTEST_BUILD, inputs, make_edge("category", step_count=600), None, alpha=0.7)
    np.testing.assert_allclose(
        inputs.vectors[[HEAD, TAIL]], [weights[0, [HEAD, TAIL]].mean(0)] * 2, atol=1e-5
    )


@for_each_objective
def test_locked_vector_is_not_updated(objective):
    model = make_model()
    model.wv.vectors_lockf = np.arange(WORD_COUNT) != HEAD
    _, change = train_step(FASTEST_BUILD, objective, make_weights(), 0.1, build_kernel_inputs(model))
    assert change.any() and not change[0, HEAD].any()


def test_edges_are_sampled_in_proportion_to_their_weights():
    inputs = replace(
        build_kernel_inputs(make_model()), vectors=np.eye(WORD_COUNT, VECTOR_SIZE, dtype=np.float32)
    )
    edges = Edges(*np.array([[2, 4, 6], [3, 5, 7], [ATTRACT] * 3, [3000, 1000, 0]]))
    train_edges(FASTEST_BUILD, inputs, edges, None, alpha=1e-4)
    step_counts = inputs.vectors[[2, 4, 6], [3, 5, 7]] * 2**0.5 / 1e-4
    np.testing.assert_allclose(step_counts, [3000, 1000, 0], rtol=0.1, atol=1e-3)


@for_each_build
@for_each_objective
def test_subword_model_uses_the_composed_word_vectors(build, objective):
    model, weights = make_model(LexiconFastText, bucket=5000), make_weights()
    model.wv.vectors_vocab[:], model.syn1neg[:] = 10 * weights[0], weights[1]
    model._clear_post_train()
    weights[0], ngrams = model.wv.vectors, model.wv.vectors_ngrams.copy()
    expected_loss, expected = train_step(build, objective, weights, 0.01)
    losses = train_edges(build, build_kernel_inputs(model), make_edge(objective), weights[2].copy(), 0.01)
    assert losses[objective] == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(model.wv.vectors_vocab - 10 * make_weights()[0], expected[0], atol=1e-5)
    assert np.abs(model.wv.vectors_ngrams - ngrams).max() > 1e-4
