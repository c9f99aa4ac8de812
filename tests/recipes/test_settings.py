"""Epochs as a function of corpus size."""

import pytest

from gensim_lexicon.recipes.settings import CBOW_RULE, SKIP_GRAM_RULE, TOKEN_BUDGET_RULE


@pytest.mark.parametrize(
    ("rule", "expected"),
    [(TOKEN_BUDGET_RULE, [30, 20, 5, 3]), (CBOW_RULE, [60, 60, 30, 7]), (SKIP_GRAM_RULE, [40, 40, 20, 5])],
)
def test_epochs_fall_with_corpus_size_within_bounds(rule, expected):
    assert [rule.compute_epochs(token_count) for token_count in (0, 250_000, 10**6, 2 * 10**7)] == expected
