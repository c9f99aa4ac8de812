"""Nearest-neighbor search and neighbor ranks."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon.evaluation.neighbors import compute_neighbor_ranks, find_nearest_neighbors
from gensim_lexicon.utils.arrays import normalize_rows


@given(st.integers(2, 2500), st.integers(1, 12), st.integers(0, 3))
def test_nearest_neighbors_match_full_sort(size, count, offset):
    vectors = normalize_rows(np.random.default_rng(size).normal(size=(size + offset, 5)))
    queries = np.arange(min(size, 6))
    cosines = vectors[queries] @ vectors.T
    cosines[queries, queries] = cosines[:, :offset] = -np.inf
    expected = np.argsort(-cosines, axis=1)[:, : min(count, size - 1)]
    neighbors, _ = find_nearest_neighbors(vectors, queries, count, slice(offset, None))
    np.testing.assert_array_equal(neighbors, expected)


def test_ranks_are_exact_or_unbiased_estimates(monkeypatch):
    vectors, queries = normalize_rows(np.random.default_rng(0).normal(size=(4000, 5))), np.arange(200)
    target_cosines = (vectors[queries] * vectors[queries + 1]).sum(axis=1)
    expected = (vectors[queries] @ vectors.T > target_cosines[:, None] + 1e-12).sum(axis=1)
    np.testing.assert_array_equal(compute_neighbor_ranks(vectors, queries, queries + 1), expected)
    monkeypatch.setattr("gensim_lexicon.evaluation.neighbors.MAX_EXACT_COSINES", 1)
    errors = compute_neighbor_ranks(vectors, queries, queries + 1) - expected
    assert abs(errors.mean()) < 20 < np.abs(errors).max() < 300
