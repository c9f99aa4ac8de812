"""retrofit, attract_repel and blend."""

import copy
from functools import partial

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import Lexicon, attract_repel, blend, retrofit
from gensim_lexicon.refine.specialization import _SphericalAdaGrad

SYNONYMS = Lexicon.from_pairs([(f"w{i}", f"w{i + 1}", 1.0 + i) for i in range(0, 40, 2)])
ANTONYMS = Lexicon.from_pairs([(f"w{i}", f"w{i + 1}") for i in range(40, 80, 2)], relation="antonym")


def make_random_vectors(word_count=100, vector_size=12, seed=0, first=0):
    wv = KeyedVectors(vector_size)
    rng = np.random.default_rng(seed)
    wv.add_vectors(
        [f"w{i}" for i in range(first, first + word_count)], rng.normal(0.3, 1, (word_count, vector_size))
    )
    return wv


def compute_cosines(wv, lexicon):
    return np.array([wv.similarity(pair.word, pair.paraphrase) for pair in lexicon])


@pytest.mark.parametrize(
    "refine",
    [
        partial(retrofit, lexicon=SYNONYMS),
        partial(attract_repel, lexicon=SYNONYMS),
        lambda wv: blend([wv, wv], 5),
    ],
)
def test_input_is_not_modified_or_aliased(refine):
    wv = make_random_vectors()
    wv.vectors[99], wv.expandos["count"] = 0, np.arange(100)
    wv.vectors.flags.writeable = False
    before = copy.deepcopy(wv)
    refined = refine(wv)
    assert (refined.index_to_key, refined.get_vecattr("w7", "count")) == (wv.index_to_key, 7)
    assert np.isfinite(refined.vectors).all()
    refined.add_vectors(["new"], np.ones((1, refined.vector_size)))
    refined.set_vecattr("w7", "count", 0)
    assert (wv.key_to_index, wv.index_to_key, wv.norms) == (before.key_to_index, before.index_to_key, None)
    assert wv.get_vecattr("w7", "count") == 7


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=15),
    st.sampled_from([0, 0.3, 1]),
)
def test_retrofitting_converges_to_the_published_fixed_point(pairs, strength):
    wv, pairs = make_random_vectors(10), [(0, 1), *pairs]
    adjacency = np.zeros((10, 10))
    for a, b in pairs:
        adjacency[a, b] = adjacency[b, a] = a != b
    transition = np.where(
        adjacency.any(axis=1)[:, None], adjacency / np.maximum(adjacency.sum(axis=1), 1)[:, None], np.eye(10)
    )
    expected = np.linalg.solve((1 + strength) * np.eye(10) - strength * transition, wv.get_normed_vectors())
    lexicon = Lexicon.from_pairs([(f"w{a}", f"w{b}", 1.0) for a, b in pairs])
    np.testing.assert_allclose(
        retrofit(wv, lexicon, strength=strength, iterations=30).vectors, expected, atol=1e-5
    )


@pytest.mark.parametrize("refine", [retrofit, attract_repel])
def test_only_accepted_pairs_move(refine):
    wv = make_random_vectors()
    has_moved = ~np.isclose(
        refine(wv, SYNONYMS, threshold=20).vectors, wv.get_normed_vectors(), atol=1e-6
    ).all(axis=1)
    assert np.flatnonzero(has_moved).tolist() == list(range(20, 40))


def test_synonyms_attract_and_antonyms_repel():
    wv = make_random_vectors()
    contradiction = Lexicon.from_pairs([("w40", "w41", 9.0, "synonym")])
    refined = attract_repel(wv, SYNONYMS | ANTONYMS | contradiction, epochs=30)
    assert compute_cosines(refined, SYNONYMS).min() > 0.8
    assert compute_cosines(refined, ANTONYMS).max() < -0.3
    assert (
        compute_cosines(attract_repel(wv, ANTONYMS), ANTONYMS).mean()
        < compute_cosines(wv, ANTONYMS).mean() - 0.1
    )
    np.testing.assert_array_equal(attract_repel(wv, SYNONYMS).vectors, attract_repel(wv, SYNONYMS).vectors)


@pytest.mark.parametrize(("sign", "margin"), [(1, 0.6), (-1, 0.1)])
def test_a_step_agrees_with_finite_differences_of_the_hinge_loss(sign, margin):
    start, pairs = make_random_vectors(7, 5).vectors.astype(float), [(0, 1), (2, 3), (4, 0), (5, 6)]
    start /= np.linalg.norm(start, axis=1, keepdims=True)

    def compute_loss(vectors):
        unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        scores = sign * unit_vectors @ unit_vectors.T
        ordered = [*pairs, *((b, a) for a, b in pairs)]
        return sum(max(margin + np.delete(scores[a], [a, b]).max() - scores[a, b], 0) for a, b in ordered)

    optimizer = _SphericalAdaGrad(start.copy(), alpha=1e-3)
    optimizer.accumulators[:] = 1e6
    optimizer.update(np.array([pairs]), sign, margin)
    steps = 1e-6 * np.eye(start.size).reshape(-1, *start.shape)
    gradient = np.reshape(
        [(compute_loss(start + step) - compute_loss(start - step)) / 2e-6 for step in steps], start.shape
    )
    assert np.abs(gradient).max() > 1
    np.testing.assert_allclose((start - optimizer.vectors) * 1e6, gradient, atol=1e-3)


def test_blend_keeps_the_principal_components_of_the_centered_inputs():
    sets = make_random_vectors(), make_random_vectors(vector_size=7, seed=1)
    unit_vectors = [wv.get_normed_vectors() for wv in sets]
    expected = np.hstack(
        [weight * (u - u.mean(axis=0)) for u, weight in zip(unit_vectors, (1, 0.5), strict=True)]
    )
    np.testing.assert_allclose(blend(sets, weights=[1, 0.5]).vectors, expected, atol=1e-6)
    left, values, _ = np.linalg.svd(expected, full_matrices=False)
    projected = blend(sets, 6, weights=[1, 0.5]).vectors
    np.testing.assert_allclose(np.abs(projected), np.abs(left * values)[:, :6], atol=1e-4)
    assert np.ptp(blend(sets, 6, whitening=1).vectors.std(axis=0)) < 1e-4


def test_blend_keeps_the_union_of_the_vocabularies():
    wv = blend([make_random_vectors(), make_random_vectors(first=50)], 8)
    assert wv.index_to_key == [f"w{i}" for i in range(150)]
    assert wv.vectors.any(axis=1).all()


@pytest.mark.parametrize("key", ["heart attack", "heart_attack"])
def test_phrase_matches_a_key_with_spaces_or_underscores(key):
    wv = KeyedVectors(2)
    wv.add_vectors([key, "mi"], np.eye(2))
    assert retrofit(wv, {"heart attack": ["mi"]}).similarity(key, "mi") > 0.3


def test_invalid_input_raises_a_descriptive_error():
    wv = make_random_vectors()
    for refine in (retrofit, attract_repel):
        with pytest.raises(ValueError, match="a difference of case"):
            refine(wv, {"W1": ["W2"]})
        with pytest.raises(ValueError, match="no score is above"):
            refine(wv, SYNONYMS | ANTONYMS, threshold=99)
        with pytest.raises(TypeError, match=r"such as model\.wv"):
            refine({}, SYNONYMS)
    with pytest.raises(ValueError, match="vector_size must be a number from 1 to 24"):
        blend([wv, wv], 25)
    with pytest.raises(ValueError, match="share no word"):
        blend([wv, make_random_vectors(first=100)])
    wv.vectors[3, 0] = np.nan
    with pytest.raises(ValueError, match="'w3' has no finite length"):
        retrofit(wv, SYNONYMS)
