"""The kernel that tags a corpus with senses."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from gensim_lexicon.kernels.builds import choose_build, load_kernel
from gensim_lexicon.training.senses import build_tagging_table, compute_tagged_counts
from gensim_lexicon.utils.arrays import normalize_rows
from tests.helpers.builds import for_each_build


def make_table(vector_size=19, radius=2):
    """Six words and four senses: word 0 has the first three, word 1 the last, and the others none."""
    rng = np.random.default_rng(1)
    priors = sparse.csr_array(([0.5, 0.3, 0.2, 1], ([0, 0, 0, 1], [0, 1, 2, 3])), (6, 4))
    senses, contexts = normalize_rows(rng.normal(size=(4, vector_size))), rng.normal(size=(6, vector_size))
    return build_tagging_table(
        priors, senses, contexts, np.full(6, 2**32 - 1), radius, inverse_temperature=5
    ), priors


@for_each_build
def test_senses_are_sampled_by_their_probability_in_context(build):
    (table, priors), sentence, repeat_count = make_table(), [5, 2, 3, 0, 1, 4, 2, -1], 8000
    ids = (
        load_kernel(build, "senses")
        .sample_senses(table, sentence * repeat_count, np.arange(6), 7)
        .reshape(repeat_count, -1)
    )
    context = normalize_rows(table.context_vectors[[2, 3, 1, 4]].sum(axis=0))
    probabilities = softmax(np.log([0.5, 0.3, 0.2]) + 5 * table.sense_vectors[:3] @ context)
    assert np.abs(probabilities - [0.5, 0.3, 0.2]).max() > 0.1
    np.testing.assert_allclose(
        np.bincount(ids[:, 3])[[0, 6, 7, 8]] / repeat_count, [0.5, *probabilities / 2], atol=0.02
    )
    assert np.mean(ids[:, 4] == 9) == pytest.approx(compute_tagged_counts(np.ones(6), priors)[9], abs=0.02)


@given(st.lists(st.lists(st.integers(0, 6), max_size=9), max_size=5), st.integers(1, 40), st.integers(1, 12))
def test_tagging_preserves_the_known_words_of_each_sentence(sentences, vector_size, radius):
    table = replace(make_table(vector_size, radius)[0], tag_probability=1)
    ids = [word for sentence in sentences for word in [*sentence, -1]]
    tagged = load_kernel(choose_build(vector_size), "senses").sample_senses(table, ids, [*range(6), -1], 3)
    known = [[word for word in sentence if word != 6] for sentence in sentences]
    words = [word for sentence in known if len(sentence) > 1 for word in [*sentence, -1]]
    assert [[0, 0, 0, 1][index - 6] if index >= 6 else index for index in tagged] == words
    assert not np.isin(tagged, [0, 1]).any()
