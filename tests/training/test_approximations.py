"""The choice of approximations, and training with reused negative samples."""

from dataclasses import replace

import numpy as np
import pytest

from gensim_lexicon import LexiconFastText, LexiconWord2Vec
from gensim_lexicon.kernels.builds import choose_build, load_kernel
from gensim_lexicon.models.kernel_inputs import build_kernel_inputs
from gensim_lexicon.training.approximations import choose_approximations
from tests.helpers.workloads import WORKLOADS, compute_purity

LARGE_VECTOR_SIZE = 1100  # with 2,000 words, the input matrix exceeds the 8 MiB shared cache


def make_inputs(word_count=2000, model_class=LexiconWord2Vec, prefix="w", **settings):
    model = model_class(min_count=1, **settings)
    model.build_vocab_from_freq({f"{prefix}{rank}": 10**6 // (rank + 10) for rank in range(word_count)})
    return build_kernel_inputs(model)


def choose_config(inputs, alpha=0.025, workers=1, token_count=10**7):
    return choose_approximations(inputs, alpha, workers, token_count)


def test_small_model_uses_minibatches_without_reusing_negatives():
    config = choose_config(make_inputs())
    assert (config.block_size, config.minibatch, config.fresh_negatives) == (128, 4, 5)
    assert (config.min_gradient, config.local_rows, config.local_nodes) == (0.25, 0, 0)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"window": 8}, (4, 25, 5)),
        ({"window": 9}, (4, 25, 13)),
        ({"window": 13}, (4, 25, 25)),
        ({"window": 17}, (2, 25, 25)),
        ({"window": 33}, (1, 25, 25)),
        ({"window": 33, "sg": 1}, (4, 55, 11)),
        ({"hs": 1}, (1, 25, 5)),
    ],
    ids=str,
)
def test_wider_cbow_windows_share_fewer_negatives(settings, expected):
    config = choose_config(make_inputs(vector_size=LARGE_VECTOR_SIZE, negative=25, **settings))
    assert (config.minibatch, config.scored_negatives, config.fresh_negatives) == expected


def test_short_run_is_trained_sequentially():
    config = choose_config(make_inputs(vector_size=LARGE_VECTOR_SIZE), token_count=10_000)
    assert (config.block_size, config.minibatch, config.fresh_negatives) == (1, 1, 5)


def test_converging_run_has_no_reused_negatives_or_local_copies():
    config = choose_config(make_inputs(vector_size=LARGE_VECTOR_SIZE), workers=4, token_count=10**9)
    assert (config.fresh_negatives, config.local_rows) == (5, 0)


@pytest.mark.parametrize(("window", "expected"), [(1, (2, 4)), (5, (6, 11)), (6, (4, 8)), (10, (6, 11))])
def test_skip_gram_divides_a_window_into_equal_groups_of_targets(window, expected):
    config = choose_config(make_inputs(sg=1, window=window))
    assert (config.grouped_targets, config.scored_negatives) == expected
    assert choose_config(make_inputs(sg=1, hs=1, window=window)).grouped_targets == 1


def test_high_learning_rate_has_unweighted_negatives_and_a_lower_gradient_threshold():
    config = choose_config(make_inputs(sg=1), alpha=0.2)
    assert (config.grouped_targets, config.scored_negatives) == (1, 5)
    assert config.min_gradient == pytest.approx(0.05)


@pytest.mark.parametrize("sg", [0, 1])
def test_updates_are_fused_only_at_a_low_learning_rate_with_few_negatives(sg):
    assert 0.025 < choose_config(make_inputs(sg=sg)).max_fused_alpha < 0.1
    assert choose_config(make_inputs(sg=sg, window=8, negative=25), alpha=0.05).max_fused_alpha < 0.03


def test_block_size_is_bounded_by_learning_rate_cache_and_vocabulary():
    assert choose_config(make_inputs(window=20), alpha=0.05).block_size == 20
    assert choose_config(make_inputs(vector_size=LARGE_VECTOR_SIZE)).block_size == 60
    assert choose_config(make_inputs(hs=1, negative=0)).block_size == 60
    assert choose_config(make_inputs(10, sample=0)).block_size == 4


def test_small_vocabulary_has_no_minibatches():
    assert [choose_config(make_inputs(200, negative=count)).minibatch for count in (20, 21)] == [4, 1]


def test_more_workers_sync_more_often_and_then_scale_their_updates():
    inputs = make_inputs()
    configs = [choose_config(inputs, workers=workers) for workers in (2, 5, 9)]
    assert [(config.input_sync_interval, config.sync_share) for config in configs] == [
        (16, 1),
        (4, 1),
        (4, 0.5),
    ]
    assert all(0 < config.local_rows <= 2000 // 8 for config in configs)


def test_ngram_overlap_shortens_the_flush_interval_and_the_block():
    inputs = make_inputs(model_class=LexiconFastText, prefix="customer_", bucket=50_000)
    disjoint_inputs = replace(inputs, subwords=replace(inputs.subwords, overlap=0))
    overlapping, disjoint = (choose_config(each, alpha=0.1) for each in (inputs, disjoint_inputs))
    assert overlapping.block_size == overlapping.flush_interval < 16
    assert disjoint.flush_interval > 1000


@pytest.mark.parametrize("sg", [0, 1])
def test_reusing_negatives_in_a_large_model_preserves_accuracy(sg, monkeypatch):
    sentences, groups = WORKLOADS["baskets"](np.random.default_rng(1))
    settings = {"vector_size": 1400, "min_count": 1, "sg": sg, "alpha": 0.05, "workers": 1}
    kernel_module, configs = load_kernel(choose_build(1400)), []
    kernel_class = kernel_module.Kernel

    def train_model(**overrides):
        def make_kernel(inputs, config, loss_interval):
            configs.append(replace(config, **overrides))
            return kernel_class(inputs, configs[-1], loss_interval)

        monkeypatch.setattr(kernel_module, "Kernel", make_kernel)
        return LexiconWord2Vec(sentences, **settings)

    with_reuse = train_model()
    without_reuse = train_model(grouped_targets=1, scored_negatives=5, fresh_negatives=5)
    assert (configs[0].minibatch, configs[0].fresh_negatives) == (4, 3 if sg else 1)
    assert not np.array_equal(with_reuse.wv.vectors, without_reuse.wv.vectors)
    assert with_reuse.loss_history[-1] == pytest.approx(without_reuse.loss_history[-1], rel=0.05)
    expected_purity = compute_purity(without_reuse.wv, groups)
    assert expected_purity > 0.5  # a random neighbor is in the same group with probability 1/40
    assert compute_purity(with_reuse.wv, groups) > expected_purity - 0.03
