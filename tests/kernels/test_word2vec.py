"""Each build of the word2vec kernel, compared with the NumPy reference."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import Lexicon, LexiconFastText, LexiconWord2Vec
from gensim_lexicon.kernels.alias import build_alias_table
from gensim_lexicon.kernels.builds import choose_build, list_builds, load_kernel
from gensim_lexicon.models.kernel_inputs import build_kernel_inputs
from gensim_lexicon.training.approximations import ApproximationConfig
from tests.helpers.builds import for_each_build
from tests.helpers.reference import ReferenceKernel, ReferenceSubwords

WORD_COUNT = 30
MATRIX_NAMES = ("vectors", "word_outputs", "node_outputs")
LEXICON = Lexicon.from_pairs(
    [
        (int(a), int(b), float(score))
        for a, b, score in np.random.default_rng(1).integers(1, WORD_COUNT, (40, 3))
    ]
)
MODES = {
    "cbow": {},
    "cbow_sum": {"cbow_mean": 0},
    "fixed_window": {"shrink_windows": False},
    "skip_gram": {"sg": 1},
    "softmax": {"hs": 1, "negative": 0},
    "skip_gram_with_both": {"sg": 1, "hs": 1},
}


def make_inputs(vector_size=19, lexicon=None, **settings):
    """Return kernel inputs with random weights and lock factors."""
    rng = np.random.default_rng(2)
    settings = {"window": 3, "negative": 7, "sample": 0.01, "min_count": 1, "sorted_vocab": 0} | settings
    model = LexiconWord2Vec(vector_size=vector_size, lexicon=lexicon, **settings)
    model.build_vocab_from_freq({word: 300 // (word + 1) for word in range(WORD_COUNT)})
    model.wv.vectors_lockf = rng.choice([0, 0.5, 1], WORD_COUNT)
    inputs = build_kernel_inputs(model)
    # Separate allocations, so that a memory checker detects any out-of-bounds access.
    weights = {
        name: (rng.normal(size=(WORD_COUNT, vector_size)) / vector_size**0.25 * 0.7).astype(np.float32)
        for name in MATRIX_NAMES
        if getattr(inputs, name) is not None
    }
    return replace(inputs, **weights)


def make_exact_config(inputs):
    return ApproximationConfig(inputs.negative, inputs.negative)


def make_approximate_config(inputs, min_gradient=0.8):
    is_grouped = inputs.skip_gram and inputs.supports_minibatches
    scored_negatives = inputs.negative * 4 // 3 if is_grouped else -(-inputs.negative * 2 // 3)
    return ApproximationConfig(
        scored_negatives=scored_negatives,
        fresh_negatives=scored_negatives // 2,
        grouped_targets=3 if is_grouped else 1,
        min_gradient=min_gradient if inputs.negative else 0,
        block_size=13,
        max_word_step=0.33,
        max_repeat_fraction=0.3,
        minibatch=4 if inputs.supports_minibatches else 1,
        top_nodes=5,
        local_rows=9,
        local_nodes=7,
        input_sync_interval=2,
        output_sync_interval=3,
        flush_interval=17,
    )


def make_fused_config(inputs):
    """The learning rate starts at 0.05, so that only the first block has two passes."""
    return replace(make_approximate_config(inputs), max_fused_alpha=0.049)


def run_kernel(build, inputs, sentences, make_config=make_approximate_config, seed=3):
    ids = np.array([word for words in sentences for word in [*words, -1]], np.int32)
    kernel = load_kernel(build).Kernel(inputs, make_config(inputs), 1)
    result = kernel.train(ids, np.arange(WORD_COUNT, dtype=np.int32), 0.05, 0.03, seed)
    kernel.sync_weights()
    return result


def assert_matches_reference(inputs, sentences, make_config=make_approximate_config):
    """Check each build that supports the vector size, and return the reference."""
    expected = ReferenceKernel(inputs, make_config(inputs), seed=3)
    expected.train(sentences, 0.05, 0.03)
    for build, actual in iter_build_inputs(inputs):
        _, loss, prediction_count, diverged = run_kernel(build, actual, sentences, make_config)
        assert (prediction_count, diverged) == (expected.prediction_count, False), build
        assert loss == pytest.approx(expected.loss, rel=1e-4), build
        for name in MATRIX_NAMES:
            if getattr(actual, name) is not None:
                np.testing.assert_allclose(
                    getattr(actual, name), getattr(expected, name), atol=3e-5, err_msg=build
                )
    return expected


def iter_build_inputs(inputs):
    for build in list_builds():
        if inputs.vectors.shape[1] >= load_kernel(build).VECTOR_LANES:
            yield build, copy.deepcopy(inputs)


def make_sentences(lengths):
    rng = np.random.default_rng(4)
    return [rng.integers(WORD_COUNT, size=length).tolist() for length in lengths]


@pytest.mark.parametrize("make_config", [make_exact_config, make_approximate_config, make_fused_config])
@pytest.mark.parametrize("injection", [None, "full", "fuzzy", "balanced"])
@pytest.mark.parametrize("mode", MODES)
def test_each_mode_matches_the_reference(make_config, injection, mode):
    lexicon = {"lexicon": LEXICON, "injection": injection} if injection else {}
    inputs = make_inputs(**lexicon, **MODES[mode])
    sentences = [*make_sentences([34, 1, 0, 2, 5]), [28, 29, 29] * 9]
    trained = assert_matches_reference(inputs, sentences, make_config)
    assert np.abs(trained.vectors - inputs.vectors).max() > 0.01


@pytest.mark.parametrize("mode", ["cbow", "skip_gram", "skip_gram_with_both"])
def test_every_vector_size_matches_the_reference(mode):
    for vector_size in [*range(1, 71), 100, 105, 113, 128, 129, 200, 209]:
        assert_matches_reference(
            make_inputs(vector_size, lexicon=LEXICON, **MODES[mode]), make_sentences([9])
        )


def assert_subwords_match_reference(make_config=make_approximate_config, vector_size=19, **settings):
    """Uses few buckets, so that n-grams collide, and short words, some of which have no n-grams."""
    rng = np.random.default_rng(5)
    vocabulary = [
        *"abc",
        *(f"{stem}{suffix}" for stem in ("ban", "walk", "né") for suffix in range(8)),
        "banana",
        "nana",
        "x",
    ]
    lexicon = LEXICON.map_words(vocabulary.__getitem__)
    settings = {"window": 3, "negative": 7, "sample": 0.01, "min_count": 1, "sorted_vocab": 0} | settings
    model = LexiconFastText(vector_size=vector_size, lexicon=lexicon, bucket=200, min_n=4, **settings)
    model.build_vocab_from_freq({word: 300 // (rank + 1) for rank, word in enumerate(vocabulary)})
    wv = model.wv
    wv.vectors_vocab, wv.vectors_ngrams = (
        rng.normal(size=(n, vector_size)).astype("f4") / 2 for n in (WORD_COUNT, 200)
    )
    wv.vectors_vocab_lockf, wv.vectors_ngrams_lockf = (rng.choice([0, 0.5, 1], n) for n in (WORD_COUNT, 200))
    inputs, sentences = build_kernel_inputs(model), make_sentences([54, 1, 2, 15])
    expected = ReferenceKernel(inputs, make_config(inputs), 3, ReferenceSubwords(model))
    expected.train(sentences, 0.05, 0.03)
    for build, actual in iter_build_inputs(replace(inputs, subwords=inputs.subwords.with_group_sums())):
        run_kernel(build, actual, sentences, make_config)
        actual.subwords.update_ngrams()
        matrix = np.concatenate([actual.vectors, actual.subwords.ngrams])
        np.testing.assert_allclose(matrix, expected.subwords.rows, atol=3e-5, err_msg=build)
        assert np.abs(actual.subwords.ngrams - wv.vectors_ngrams).max() > 0.003


@pytest.mark.parametrize("make_config", [make_exact_config, make_approximate_config])
@pytest.mark.parametrize("word_share", [None, 0.6])
@pytest.mark.parametrize("mode", ["cbow", "cbow_sum", "skip_gram", "skip_gram_with_both"])
def test_subwords_match_the_reference(make_config, word_share, mode):
    assert_subwords_match_reference(make_config, word_share=word_share, **MODES[mode])


def test_subwords_match_the_reference_with_a_partial_simd_tail():
    for vector_size in (16, 17, 31, 40):
        assert_subwords_match_reference(vector_size=vector_size, injection="full")


@given(
    st.lists(st.lists(st.integers(0, WORD_COUNT - 1), max_size=30), min_size=1, max_size=4),
    st.sampled_from([1, 2, 40, 10**9]),
    st.integers(1, 9),
    st.booleans(),
)
def test_arbitrary_sentences_match_the_reference(sentences, window, negative, sg):
    inputs = make_inputs(lexicon=LEXICON, injection="fuzzy", window=window, negative=negative, sg=sg)
    assert_matches_reference(inputs, sentences)


@for_each_build
@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize("injection", ["full", "fuzzy", "balanced"])
def test_paraphrases_and_the_target_are_never_negatives(build, sg, injection):
    lexicon = Lexicon.from_pairs([(0, 2, 1.0), (0, 3, 1e-9), (1, 4, 1.0), (5, 6, 1.0)])
    inputs = make_inputs(lexicon=lexicon, injection=injection, sg=sg, sample=0, negative=50)
    before = inputs.word_outputs.copy()
    run_kernel(build, inputs, [[0, 1]] * 200)
    assert np.flatnonzero((inputs.word_outputs == before).all(axis=1)).tolist() == [2, 3, 4]

    # If every negative sample is the target, its output vector must only move toward the context.
    inputs = replace(
        make_inputs(sg=sg, sample=0),
        negative_table=build_alias_table(np.eye(WORD_COUNT)[7]),
        lock_factors=np.zeros(WORD_COUNT, "f4"),
    )
    before = inputs.word_outputs[7] @ inputs.vectors[7]
    run_kernel(build, inputs, [[7, 7]])
    assert inputs.word_outputs[7] @ inputs.vectors[7] > before


def test_minibatches_of_two_and_margins_above_the_limit_match_the_reference():
    inputs = make_inputs(sample=0, sg=1)
    inputs.word_outputs[::3] *= 10
    assert np.abs(inputs.vectors @ inputs.word_outputs.T).max() > 12
    assert_matches_reference(
        inputs, make_sentences([12]), lambda each: replace(make_exact_config(each), minibatch=2)
    )


def compute_loss(inputs, words, vectors, word_outputs, node_outputs, negative_word):
    """Compute word2vec's loss on one sentence from its definition."""
    total = 0
    for position, target in enumerate(words):
        context = [w for p, w in enumerate(words) if 0 < abs(p - position) <= inputs.window]
        for hidden in vectors[context] if inputs.skip_gram else [vectors[context].mean(axis=0)]:
            if inputs.negative:
                total += np.logaddexp(0, -word_outputs[target] @ hidden)
                total += inputs.negative * np.logaddexp(0, word_outputs[negative_word] @ hidden)
            for offset in range(*inputs.paths.starts[target : target + 2]) if inputs.paths.max_length else ():
                score = node_outputs[inputs.paths.steps[offset] // 2] @ hidden
                total += np.logaddexp(0, score if inputs.paths.steps[offset] % 2 else -score)
    return total


@for_each_build
@pytest.mark.parametrize("mode", ["cbow", "skip_gram", "softmax", "skip_gram_with_both"])
def test_a_small_step_follows_the_gradient_of_the_loss(build, mode):
    words, negative_word, alpha = [1, 2, 3, 2], 9, 1e-4  # every window covers the sentence
    inputs = make_inputs(sample=0, shrink_windows=False, **MODES[mode])
    inputs = replace(
        inputs, lock_factors=None, negative_table=build_alias_table(np.eye(WORD_COUNT)[negative_word])
    )
    initial = {name: getattr(inputs, name) for name in MATRIX_NAMES}
    initial = {name: None if matrix is None else matrix.astype(float) for name, matrix in initial.items()}
    config = make_approximate_config(inputs, min_gradient=0)
    # With this many samples no weight exceeds 1, so no gradient is truncated.
    config = replace(config, scored_negatives=config.grouped_targets * inputs.negative)
    kernel = load_kernel(build).Kernel(inputs, replace(config, max_word_step=1, top_nodes=0), 1)
    kernel.train(words, np.arange(WORD_COUNT), alpha, alpha, 0)
    kernel.sync_weights()
    for name, matrix in initial.items():
        if matrix is not None:
            # As in gensim, each term of CBOW's mean gets the full error, which is 3 times its gradient.
            learning_rate = alpha * (3 if name == "vectors" and not inputs.skip_gram else 1)
            step = (getattr(inputs, name) - matrix) / learning_rate
            for direction in (step, step * np.random.default_rng(0).random(step.shape)):
                loss_forward, loss_backward = (
                    compute_loss(
                        inputs, words, **initial | {name: matrix + h * direction}, negative_word=negative_word
                    )
                    for h in (1e-6, -1e-6)
                )
                descent = (loss_backward - loss_forward) / 2e-6
                assert descent == pytest.approx((step * direction).sum(), rel=0.02)


@for_each_build
@pytest.mark.parametrize("sync_weight", [1, 0.25])
def test_sync_sums_the_local_updates_of_two_threads(build, sync_weight):
    matrix = np.arange(5 * 19, dtype=np.float32).reshape(5, 19)
    expected = matrix.copy()
    first, second = (load_kernel(build).LocalWeights(matrix, 1, 3, 2, sync_weight) for _ in range(2))
    first.copies[:2] += 100
    second.copies[1:3] += 1000
    for thread in (first, second, first):
        thread.sync_weights()
    expected[1:3] += 100 * sync_weight
    expected[2:4] += 1000 * sync_weight
    assert np.array_equal(matrix, expected)
    assert np.array_equal(first.copies[:3], expected[1:4])
    assert np.array_equal(second.copies[:3], expected[1:4])


@pytest.mark.parametrize(
    "invalid",
    [{"block_size": 512}, {"minibatch": 5}, {"input_sync_interval": 0}, {"local_rows": WORD_COUNT + 1}],
    ids=str,
)
def test_approximations_out_of_range_are_rejected(invalid):
    with pytest.raises(ValueError, match=next(iter(invalid))):
        load_kernel("scalar").Kernel(make_inputs(), ApproximationConfig(7, 7, **invalid), 1)


def test_the_largest_block_matches_the_reference():
    config = ApproximationConfig(7, 7, block_size=511, minibatch=4)
    assert_matches_reference(make_inputs(sample=0), make_sentences([520]), lambda _: config)


def test_gradient_subsampling_is_unbiased():
    def sum_updates(min_gradient):
        initial = make_inputs(sample=0, shrink_windows=False)
        total = np.zeros_like(initial.word_outputs)
        for seed in range(1500):
            inputs = copy.deepcopy(initial)
            run_kernel(
                choose_build(19),
                inputs,
                [[1, 2, 3, 4]],
                partial(make_approximate_config, min_gradient=min_gradient),
                seed,
            )
            total += inputs.word_outputs - initial.word_outputs
        return total

    exact, subsampled = sum_updates(0), sum_updates(2)
    assert 0 < np.linalg.norm(subsampled - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("sg", [0, 1])
def test_shrunk_windows_give_each_distance_its_word2vec_probability(sg):
    inputs = make_inputs(window=4, sg=sg)
    reference = ReferenceKernel(inputs, make_exact_config(inputs), seed=0)
    radii = np.array([reference.draw_radii(3) for _ in range(4000)])
    for distance in range(1, 6):
        np.testing.assert_allclose((radii >= distance).mean(axis=0), (5 - distance) / 4, atol=0.03)


def test_control_variate_reduces_the_variance_of_grouped_skip_gram_without_bias():
    inputs = make_inputs(sample=0, sg=1, shrink_windows=False, negative=1)
    inputs = replace(inputs, lock_factors=None, vectors=inputs.vectors / 100)  # so every gradient is near 0.5
    ids = np.array([*np.tile(np.arange(20), 5), -1, 27, 28, 29], np.int32)

    def sample_steps(config):
        steps = []
        for seed in range(400):
            trained = replace(inputs, vectors=inputs.vectors.copy(), word_outputs=inputs.word_outputs.copy())
            kernel = load_kernel(choose_build(19)).Kernel(trained, config, 1)
            kernel.train(ids, np.arange(WORD_COUNT, dtype=np.int32), 1e-3, 1e-3, seed)
            steps.append((trained.vectors - inputs.vectors)[27:])
        return np.array(steps)

    exact = sample_steps(make_exact_config(inputs))
    grouped = sample_steps(ApproximationConfig(1, 1, block_size=20, minibatch=4, grouped_targets=6))
    assert np.linalg.norm(grouped.mean(axis=0) - exact.mean(axis=0)) < 0.1 * np.linalg.norm(
        exact.mean(axis=0)
    )
    assert (
        grouped.var(axis=0).sum() < exact.var(axis=0).sum() / 2
    )  # twice as large without the control variate
