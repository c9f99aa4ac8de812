"""The count-based models, compared with their definitions."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gensim_lexicon import GloVe, Lsa, PpmiSvd, count_cooccurrences
from gensim_lexicon.models.glove import CELL_DTYPE, GloveWeights

WEIGHTINGS = {"flat": lambda d, w: 1, "harmonic": lambda d, w: 1 / d, "linear": lambda d, w: (w + 1 - d) / w}


def count_by_brute_force(sentences, words, window, weighting):
    matrix = np.zeros((len(words), len(words)))
    for sentence in sentences:
        known = [words.index(word) for word in sentence if word in words]
        for i, j in permutations(range(len(known)), 2):
            if abs(i - j) <= window:
                matrix[known[i], known[j]] += WEIGHTINGS[weighting](abs(i - j), window)
    return matrix


@given(
    st.lists(st.lists(st.sampled_from([*"abcdefg", 1, 2]), max_size=20), min_size=1, max_size=8),
    st.sampled_from([1, 2, 5, 50]),
    st.sampled_from(list(WEIGHTINGS)),
    st.integers(1, 3),
    st.sampled_from([8, 400, 1 << 30]),
)
def test_counts_match_a_brute_force_count(sentences, window, weighting, min_count, memory):
    vocabulary = {
        word for word, n in Counter(word for words in sentences for word in words).items() if n >= min_count
    }
    assume(vocabulary)
    matrix, words = count_cooccurrences(
        sentences, window=window, weighting=weighting, min_count=min_count, memory=memory
    )
    expected = count_by_brute_force(sentences, words, window, weighting)
    assert (set(words), matrix.nnz) == (vocabulary, np.count_nonzero(expected))
    np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-6)


def test_sentence_longer_than_a_batch_is_counted_completely():
    matrix, _ = count_cooccurrences([["a", "b"] * 50_000], window=1)
    assert matrix.toarray().tolist() == [[0, 99_999], [99_999, 0]]


def test_small_memory_budget_uses_memory_maps_and_gives_the_same_vectors(sentences):
    matrix, _ = count_cooccurrences(sentences, memory=4096)
    base = matrix.data
    while not isinstance(base, np.memmap | None):
        base = base.base
    assert base is not None
    small, large = (GloVe(sentences, epochs=2, workers=1, memory=size).wv.vectors for size in (4096, 1 << 30))
    np.testing.assert_array_equal(small, large)


def test_jointreps_is_stable_at_the_published_weight(sentences):
    wv = GloVe(sentences, vector_size=10, lexicon={"w0": ["w1"]}, lexicon_weight=10_000, workers=1).wv
    assert wv.most_similar("w0")[0][0] == "w1"


def compute_truncated_gram(matrix, vector_size, power):
    left, values, _ = np.linalg.svd(matrix)
    return left[:, :vector_size] * values[:vector_size] ** (2 * power) @ left[:, :vector_size].T


def test_ppmi_svd_matches_a_dense_calculation(sentences):
    wv = PpmiSvd(sentences, vector_size=30, window=2, shift=1.5, smoothing=0.7, singular_power=1).wv
    counts = count_by_brute_force(sentences, wv.index_to_key, 2, "linear")
    contexts = counts.sum(axis=0) ** 0.7
    ratios = counts / counts.sum(axis=1, keepdims=True) / (contexts / contexts.sum())
    expected = compute_truncated_gram(np.log(np.maximum(ratios / 1.5, 1)), 30, 1)
    np.testing.assert_allclose(wv.vectors @ wv.vectors.T, expected, atol=1e-3)


def test_lsa_matches_a_dense_calculation(sentences):
    wv = Lsa([[], *sentences, ["rare"]], vector_size=30).wv
    counts = np.array([[words.count(word) for words in sentences] for word in wv.index_to_key])
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    entropies = -(probabilities * np.log(np.where(counts, probabilities, 1))).sum(
        axis=1, keepdims=True
    ) / np.log(201)
    np.testing.assert_allclose(
        wv.vectors @ wv.vectors.T,
        compute_truncated_gram(np.log1p(counts) * (1 - entropies), 30, 0.5),
        atol=1e-3,
    )


def test_invalid_input_raises_a_descriptive_error(sentences):
    with pytest.raises(ValueError, match="weighting must be one of"):
        count_cooccurrences(sentences, weighting="gauss")
    with pytest.raises(ValueError, match="vector_size=100 must be less than the 50 words"):
        PpmiSvd(sentences)
    with pytest.raises(ValueError, match="nothing to count"):
        GloVe([["a"], ["b"]] * 5)
    with pytest.raises(ValueError, match="no pair of the lexicon occurs within"):
        GloVe([["a", "b"], ["c", "d"]] * 5, lexicon={"a": ["c"]})
    with pytest.raises(FloatingPointError, match="diverged"):
        GloVe(sentences, alpha=1e20)


def test_index_within_a_group_fits_the_cell_dtype():
    factors = GloveWeights(1_100_000, 2, np.random.default_rng(0))
    assert factors.rows.shape[2] - 1 <= np.iinfo(CELL_DTYPE["word"]).max
