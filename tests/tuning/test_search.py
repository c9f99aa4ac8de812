"""The grid search of tune_threshold."""

import numpy as np
import pytest

from gensim_lexicon import GloVe, Lexicon, LexiconWord2Vec, tune_threshold
from gensim_lexicon.evaluation import GOOGLE_ANALOGIES, SIMLEX999
from gensim_lexicon.evaluation.benchmarks import Benchmarks
from gensim_lexicon.tuning import Tuning

SETTINGS = {"vector_size": 16, "epochs": 20, "workers": 1, "sample": 0}
TRUE_PAIRS = [(f"w{i}", f"w{i + 1}") for i in range(0, 24, 2)]
FALSE_PAIRS = [(f"w{i}", f"w{i + 1}") for i in range(24, 48, 2)]
LEXICON = Lexicon.from_pairs(
    [*((*p, 4.0, "synonym") for p in TRUE_PAIRS), *((*p, 2.0) for p in FALSE_PAIRS)], symmetric=True
)


@pytest.fixture
def ratings(tmp_path):
    path = tmp_path / "ratings.tsv"
    path.write_text("".join(f"{a}\t{b}\t{int((a, b) in TRUE_PAIRS)}\n" for a, b in TRUE_PAIRS + FALSE_PAIRS))
    return {"similarity": path}


def test_best_threshold_separates_true_from_false_pairs(sentences, ratings, tmp_path):
    class CountingCorpus:
        pass_count = 0

        def __iter__(self):
            CountingCorpus.pass_count += 1
            return iter(sentences)

    tuning = tune_threshold(CountingCorpus(), LEXICON, thresholds=[1, 3, 5], seeds=2, **ratings, **SETTINGS)
    assert [(trial.threshold, trial.pairs) for trial in tuning.trials] == [(None, 0), (1, 48), (3, 24)]
    assert (tuning.best.threshold, CountingCorpus.pass_count) == (3, 1)
    assert tuning.best.held_out > tuning.trials[0].held_out
    assert LexiconWord2Vec(sentences, **tuning.settings).coverage.kept == 24
    tuning.save(tmp_path / "trials.json")
    assert Tuning.load(tmp_path / "trials.json").trials == tuning.trials


def test_held_out_pairs_select_threshold_without_benchmark(sentences):
    groups = Lexicon.from_groups([[f"w{n + i}" for i in range(4)] for n in range(0, 48, 4)])
    true_pairs = [(*pair[:2], 4.0) for pair in groups]
    false_pairs = [(f"w{n}", f"w{(n + step) % 48}", 2.0) for n in range(48) for step in (7, 17, -7, -17)]
    lexicon = Lexicon.from_pairs(true_pairs + false_pairs, source="ppdb")
    tuning = tune_threshold(sentences, lexicon, thresholds=[1, 3], goal="withheld", **SETTINGS)
    assert [(trial.threshold, trial.pairs) for trial in tuning.trials] == [(None, 0), (1, 336), (3, 144)]
    assert tuning.best.threshold == 3 and tuning.best.held_out > tuning.trials[0].held_out
    with pytest.raises(ValueError, match="only 1 of the lexicon's pairs"):
        tune_threshold(sentences, {"w0": ["w1"]}, goal="withheld")


def test_trial_score_equals_score_of_directly_trained_model(sentences, write_corpus):
    def score_vectors(wv):
        return -wv.similarity("w0", "w1")

    tuning = tune_threshold(write_corpus(sentences), LEXICON, thresholds=2, score=score_vectors, **SETTINGS)
    assert [trial.pairs for trial in tuning.trials] == [0, 48, 24]
    assert tuning.trials[1].score == score_vectors(LexiconWord2Vec(sentences, lexicon=LEXICON, **SETTINGS).wv)
    assert (tuning.settings, tuning.best.held_out) == ({}, None)


def test_relation_sets_other_models_and_several_sources(sentences, ratings):
    lexicon = LEXICON | Lexicon.from_pairs([("w48", "w49", 0.5)], source="other")
    with pytest.raises(ValueError, match="`source=` must name"):
        tune_threshold(sentences, lexicon)
    tuning = tune_threshold(
        sentences,
        lexicon,
        source="pairs",
        thresholds=[0],
        relation_sets=["synonym", None],
        model=GloVe,
        **ratings,
    )
    assert [(t.relations, t.pairs) for t in tuning.trials] == [(None, 0), (["Equivalence"], 24), (None, 49)]


def test_dask_executor_gives_same_trials(sentences, ratings):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        remote = tune_threshold(sentences, LEXICON, executor=client.get_executor(), **ratings, **SETTINGS)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 3
    assert remote.trials == tune_threshold(sentences, LEXICON, **ratings, **SETTINGS).trials


def test_benchmark_splits_are_balanced_with_disjoint_answers():
    benchmarks = Benchmarks.read(GOOGLE_ANALOGIES, SIMLEX999)
    first, second = benchmarks.select_half(0), benchmarks.select_half(1)
    assert sorted(first.questions + second.questions) == sorted(benchmarks.questions)
    assert not {q[3] for q in first.questions} & {q[3] for q in second.questions}
    assert len(first.questions) == pytest.approx(len(second.questions), rel=0.2)
    assert len(first.similarity["simlex999"]) == pytest.approx(500, rel=0.1)


def test_invalid_arguments_raise(sentences, ratings):
    with pytest.raises(ValueError, match="too few of the analogy benchmark's words"):
        tune_threshold(sentences, LEXICON, model=None)
    with pytest.raises(ValueError, match="no score is above"):
        tune_threshold(sentences, LEXICON, thresholds=[9], **ratings)
    with pytest.raises(ValueError, match="must return a number"):
        tune_threshold(sentences, LEXICON, score=lambda wv: np.nan)
    with pytest.raises(ValueError, match="one goal"):
        tune_threshold(sentences, LEXICON, goal="analogy", **ratings)
    with pytest.raises(ValueError, match="has no scores"):
        tune_threshold(sentences, {"w0": ["w1"]}, thresholds=[1, 2])
    with pytest.raises(TypeError, match="does not accept `threshold=`"):
        tune_threshold(sentences, LEXICON, threshold=3)
