"""`evaluate` against gensim's evaluators, and the intervals against simulation."""

import copy
import itertools
import math
import pickle

import numpy as np
import pytest
from gensim.models import KeyedVectors, Word2Vec
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon.evaluation import SIMLEX999, compare, evaluate, read_similarity, scoring
from gensim_lexicon.evaluation.results import (
    compute_accuracy_change_interval,
    compute_accuracy_interval,
    compute_spearman,
    compute_spearman_change_interval,
    compute_spearman_interval,
)

CASE_VARIANTS = [
    "".join(letters)
    for word in ("ab", "cd", "efg")
    for letters in itertools.product(*zip(word, word.upper(), strict=True))
]


def build_keyed_vectors(words, vectors):
    wv = KeyedVectors(len(vectors[0]))
    wv.add_vectors(list(words), np.asarray(vectors, np.float32))
    return wv


def write_rows(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def make_offset_vectors(error_scale, pair_count=12):
    """Each y is its x plus a constant offset and Gaussian error with standard deviation `error_scale`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(pair_count, 16))
    y = x + 1 + error_scale * rng.normal(size=x.shape)
    return build_keyed_vectors([f"{kind}{i}" for kind in "xy" for i in range(pair_count)], np.vstack([x, y]))


@pytest.fixture
def files(tmp_path):
    def make_questions(indices):
        return [(f"x{i}", f"y{i}", f"x{j}", f"y{j}") for i, j in itertools.permutations(indices, 2)]

    questions = [[": capitals"], *make_questions(range(6)), [": gram-verbs"], *make_questions(range(6, 13))]
    exact = make_offset_vectors(0)
    rated = [(a, b, exact.similarity(a, b)) for a, b in itertools.combinations(exact.index_to_key, 2)]
    return {
        "analogies": write_rows(tmp_path / "questions.txt", questions),
        "similarity": [write_rows(tmp_path / "rated.tsv", [*rated, ("x0", "unknown", 1)])],
    }


@pytest.mark.filterwarnings("ignore:invalid value")  # raised by gensim for zero vectors
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    size=st.integers(0, 30),
    ties=st.booleans(),
    restrict_vocab=st.sampled_from([12, 300_000]),
    case_insensitive=st.booleans(),
)
def test_scores_match_gensim(tmp_path_factory, seed, size, ties, restrict_vocab, case_insensitive):
    rng, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("agree")
    words = rng.permutation(CASE_VARIANTS + [f"w{i}" for i in range(size)]).tolist()
    vectors = rng.normal(size=(len(words), 3))
    wv = build_keyed_vectors(words, vectors.round() if ties else vectors)
    query_words = [*words[:10], "unknown"]
    rows = [[": one"], *rng.choice(query_words, (20, 4)), [": two"], *rng.choice(query_words, (20, 4))]
    questions = write_rows(directory / "q.txt", rows)
    rated = write_rows(directory / "r.txt", [(*rng.choice(query_words, 2), i % 7) for i in range(30)])
    options = {"restrict_vocab": restrict_vocab, "case_insensitive": case_insensitive}

    with pytest.MonkeyPatch.context() as patch:  # so that every loop runs several times
        limits = {"MAX_BATCH_WORDS": 4 + seed % 9, "CANDIDATE_BLOCK_SIZE": 7, "MAX_CHUNK_SCORES": 40}
        for name, value in limits.items():
            patch.setattr(scoring, name, value)
        result = evaluate(wv, analogies=questions, similarity=rated, **options)

    parts = [*result.analogies.sections.values(), result.analogies.total]
    _, sections = wv.evaluate_word_analogies(str(questions), **options)
    assert [(part.correct, part.covered - part.correct) for part in parts] == [
        (len(section["correct"]), len(section["incorrect"])) for section in sections
    ]
    _, spearman, unknown = wv.evaluate_word_pairs(str(rated), **options)
    np.testing.assert_equal(result.similarity["r"].score, spearman[0])
    assert result.similarity["r"].coverage == pytest.approx(1 - unknown / 100)


def test_reports_totals_and_coverage(files):
    result = evaluate(make_offset_vectors(0), **files)
    parts = result.analogies.semantic, result.analogies.syntactic, result.analogies.total
    assert [(part.correct, part.covered, part.size) for part in parts] == [
        (30, 30, 30),
        (30, 30, 42),
        (60, 60, 72),
    ]
    assert result.similarity["rated"].interval == pytest.approx((1, 1))
    assert "analogies            1.000 [0.610, 1.000]  covered 60/72 (83.3%)" in repr(result)
    assert "gram-verbs" in repr(result.analogies)


def test_default_benchmarks_handle_zero_coverage():
    words = sorted({word for pair in read_similarity(SIMLEX999)[:40] for word in pair[:2]})
    wv = build_keyed_vectors([*words, 7], np.random.default_rng(0).normal(size=(len(words) + 1, 5)))
    result = evaluate(wv)
    assert {name: part.size for name, part in result.similarity.items()} == {
        "simlex999": 999,
        "wordsim353": 353,
    }
    assert (result.analogies.semantic.size, result.analogies.syntactic.size) == (8869, 10675)
    assert result.similarity["simlex999"].covered >= 40
    assert math.isnan(result.analogies.total.score) and result.analogies.total.coverage == 0


def test_empty_vectors_score_nan(files):
    for result in (
        evaluate(KeyedVectors(3), **files),
        compare(make_offset_vectors(0), KeyedVectors(3), **files),
    ):
        assert "nan" in repr(result) and result.similarity["rated"].covered == 0


def test_vectors_are_not_modified_and_stale_norms_are_ignored(files):
    wv = make_offset_vectors(1)
    wv.vectors[1] = wv.vectors[0]  # ties, which are deferred to gensim
    before = pickle.dumps(wv)
    result = evaluate(wv, **files)
    assert pickle.dumps(wv) == before and wv.norms is None and wv.vectors.flags.writeable
    wv.norms = np.arange(1.0, 25)
    assert evaluate(wv, **files) == result == pickle.loads(pickle.dumps(result))


def test_compare_finds_a_gain_and_is_antisymmetric(files):
    gain, loss = (
        compare(make_offset_vectors(3), make_offset_vectors(0), **files),
        compare(make_offset_vectors(0), make_offset_vectors(3), **files),
    )
    for increase, decrease in [
        (gain.analogies.total, loss.analogies.total),
        (gain.similarity["rated"], loss.similarity["rated"]),
    ]:
        assert increase.significant and decrease.significant and increase.b == pytest.approx(1)
        assert (
            0
            < increase.interval[0]
            < increase.score
            == increase.b - increase.a
            == -decrease.score
            < increase.interval[1]
        )
        assert increase.interval == pytest.approx((-decrease.interval[1], -decrease.interval[0]))


def test_compare_uses_only_shared_items(files):
    complete = make_offset_vectors(0)
    subset = complete.vectors_for_all([key for key in complete.index_to_key if key != "x0"])
    result = compare(complete, subset, **files)
    for part, covered in [(result.analogies.total, 50), (result.similarity["rated"], 253)]:
        assert (part.covered, part.score, part.significant) == (covered, 0, False)


def test_analogy_intervals_have_nominal_coverage_when_questions_share_pairs():
    rng, pairs = np.random.default_rng(0), np.array(list(itertools.permutations(range(40), 2)))
    hits = np.zeros(2)
    for _ in range(300):
        a, b = (rng.random((2, 40)) < 0.7)[:, pairs].all(axis=2).astype(float)  # correct if both pairs are
        low, high = np.transpose(
            [compute_accuracy_interval(a, pairs), compute_accuracy_change_interval(b - a, pairs)]
        )
        hits += (low <= [0.49, 0]) & (high >= [0.49, 0])
    assert hits / 300 == pytest.approx([0.95, 0.95], abs=0.035)


def test_spearman_intervals_match_the_sampling_distribution():
    samples = np.random.default_rng(0).normal(size=(200, 3, 200))
    samples[:, 1:] += samples[:, :1]
    a, b = np.array([[compute_spearman(rated, x) for x in models] for rated, *models in samples]).T
    assert np.ptp(compute_spearman_interval(a.mean(), 200)) == pytest.approx(3.92 * a.std(), rel=0.2)
    width = np.mean([np.ptp(compute_spearman_change_interval(*sample)) for sample in samples[:3]])
    assert width == pytest.approx(3.92 * (b - a).std(), rel=0.2)


def test_invalid_arguments_raise(files):
    wv = make_offset_vectors(0)
    with pytest.raises(TypeError, match=r"model\.wv"):
        evaluate(Word2Vec())
    with pytest.raises(ValueError, match="restrict_vocab"):
        evaluate(wv, restrict_vocab=0)
    with pytest.raises(ValueError, match="both named 'rated'"):
        evaluate(wv, analogies=None, similarity=files["similarity"] * 2)
    diverged = copy.deepcopy(wv)
    diverged.vectors[3, 0] = np.nan
    with pytest.raises(ValueError, match=r"'x3'.*diverge"):
        compare(wv, diverged)


def test_bootstrap_interval_ignores_resamples_that_are_all_ties():
    ratings = np.array([1.0, 1, 1, 2])
    assert compute_spearman_change_interval(ratings, -ratings, ratings) == pytest.approx((2, 2))
