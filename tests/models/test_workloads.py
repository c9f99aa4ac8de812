"""Neighbor purity and stability on non-text data, versus gensim: a reduced benchmarks/other_data.py."""

import numpy as np
import pytest
from gensim.models import Word2Vec
from gensim.models.word2vec import LineSentence
from gensim.test.utils import datapath, lee_corpus_list

from gensim_lexicon import LexiconWord2Vec
from tests.helpers.workloads import WORKLOADS, compute_purity

PAPER_SETTINGS = {"window": 8, "negative": 25, "sample": 1e-4, "alpha": 0.05}


@pytest.mark.parametrize(
    ("workload", "scale", "settings"),
    [
        ("baskets", 1, {}),
        ("bursts", 0.5, {}),
        ("bursts", 0.5, PAPER_SETTINGS),
        ("loops", 0.5, {}),
        ("duplicates", 1, {}),
        ("logs", 1, {}),
        ("communities", 0.5, {"sg": 1, "epochs": 1}),
        ("communities", 0.5, {"hs": 1, "alpha": 0.05, "epochs": 1}),  # karateclub's DeepWalk
        ("bipartite", 0.5, {}),
        ("kmers", 1, {"sg": 1, "epochs": 1}),
    ],
)
def test_purity_is_at_least_gensims_within_tolerance(workload, scale, settings):
    data = WORKLOADS[workload](np.random.default_rng(1), scale)
    baseline, actual = (
        compute_purity(model(data.sentences, vector_size=48, workers=1, **settings).wv, data.groups)
        for model in (Word2Vec, LexiconWord2Vec)
    )
    assert baseline > 0.25  # far above the random baseline
    assert actual > baseline - 0.03  # the benchmark allows 0.02 on the mean of three seeds


@pytest.mark.parametrize("lexicon", [None, {"ha": ["said"]}])
def test_repeated_word_does_not_inflate_the_vector_norms(lexicon):
    text = lee_corpus_list * 8
    baseline, repeated = (
        LexiconWord2Vec(sentences, workers=1, lexicon=lexicon, **PAPER_SETTINGS).wv.vectors
        for sentences in ([*text, ["ha"] * 5], [*text, ["ha"] * 300])
    )
    assert np.linalg.norm(repeated, axis=1).max() < 1.2 * np.linalg.norm(baseline, axis=1).max()


@pytest.mark.parametrize("alpha", [0.1, 0.2])
@pytest.mark.parametrize("word_count", [1, 2, 5, 30])
@pytest.mark.parametrize("mode", [{}, {"cbow_mean": 0}, {"sg": 1}, {"hs": 1}], ids=str)
def test_tiny_vocabulary_is_stable_at_a_high_learning_rate(mode, word_count, alpha):
    sentences = np.random.default_rng(0).integers(word_count, size=(200, 50))
    model = LexiconWord2Vec(sentences, vector_size=32, epochs=1, alpha=alpha, sample=0, workers=1, **mode)
    assert np.linalg.norm(model.wv.vectors, axis=1).max() < 40


@pytest.mark.slow
def test_neighbor_overlap_between_seeds_is_close_to_gensims():
    def find_neighbors(model, seed):
        wv = model(LineSentence(datapath("head500.noblanks.cor")), epochs=20, seed=seed, workers=1).wv
        unit_vectors = wv.get_normed_vectors()
        return np.argpartition(-unit_vectors[:3000] @ unit_vectors.T, 11)[:, :11]  # includes the word itself

    baseline, actual = (
        np.mean(
            [
                len({*a} & {*b}) - 1
                for a, b in zip(find_neighbors(model, 1), find_neighbors(model, 2), strict=True)
            ]
        )
        for model in (Word2Vec, LexiconWord2Vec)
    )
    assert actual > 0.93 * baseline
