"""The alias table of a discrete distribution."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon.kernels.alias import build_alias_table


@given(st.lists(st.sampled_from([0, 1e-6, 0.5, 1, 1, 3, 1000]), min_size=1, max_size=40).filter(any))
def test_alias_table_encodes_the_distribution(weights):
    weights = np.array(weights, float)
    thresholds, aliases = build_alias_table(weights).T
    keep_probabilities = thresholds / 2**32
    probabilities = (keep_probabilities + np.bincount(aliases, 1 - keep_probabilities, len(weights))) / len(
        weights
    )
    np.testing.assert_allclose(probabilities, weights / weights.sum(), atol=1e-8)
