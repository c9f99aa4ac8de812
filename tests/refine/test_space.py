"""`Space` is an invertible transform that applies to any vector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gensim_lexicon.refine.space import Space, fit_space
from gensim_lexicon.utils.arrays import compute_row_norms, normalize_rows

RAW, OUTPUTS = (np.random.default_rng(0).normal(size=(2, 300, 8)) * np.arange(1, 9) + 5).astype(np.float32)
RAW[7] = 0
SAMPLE = np.arange(200)


def test_transform_gives_the_fitted_directions_with_the_raw_norms():
    vectors, space = fit_space(RAW, None, SAMPLE)
    assert_allclose(space.transform(RAW), vectors * compute_row_norms(RAW)[:, None], atol=1e-4)
    assert np.linalg.norm(vectors.mean(axis=0)) < 0.2 < np.linalg.norm(space.mean)


@pytest.mark.parametrize("fraction", [0, 0.3, 1])
def test_invert_undoes_transform(fraction):
    space = Space.create_identity(8).interpolate_toward(fit_space(RAW, OUTPUTS, SAMPLE)[1], fraction)
    assert_allclose(space.invert_transform(space.transform(RAW)), RAW, atol=1e-3)
    assert_allclose(space.transform(space.invert_transform(RAW)), RAW, atol=1e-3)


def test_word_with_a_zero_output_vector_is_positioned_by_its_input_vector():
    outputs = OUTPUTS * (np.arange(300) % 2)[:, None].astype(np.float32)
    vectors, space = fit_space(RAW, outputs, SAMPLE)
    expected = normalize_rows(space.transform(RAW))
    assert_allclose(vectors[::2], expected[::2], atol=1e-5)
    assert not np.allclose(vectors[1::2], expected[1::2], atol=0.1)
