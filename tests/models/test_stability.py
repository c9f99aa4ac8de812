"""Training stability under maximal update contention: few words, no subsampling and many threads."""

import numpy as np
import pytest

from gensim_lexicon import Lexicon, LexiconWord2Vec

SETTINGS = {"vector_size": 32, "sample": 0, "min_count": 1, "epochs": 1}
MODES = {
    "cbow": {},
    "paper": {"negative": 25, "alpha": 0.05, "window": 8},
    "high_alpha": {"alpha": 0.1},
    "sum": {"cbow_mean": 0},
    "skip_gram": {"sg": 1},
    "softmax": {"hs": 1, "negative": 0},
}


def generate_walks(node_count, community_count):
    """Node n is in community n % community_count, and half of the steps stay within a community."""
    rng, shape, size = np.random.default_rng(0), (3000, 80), node_count // community_count
    community = np.cumsum((rng.random(shape) < 0.5) * rng.integers(community_count, size=shape), axis=1)
    weights = 1 / np.arange(1, size + 1)
    return rng.choice(size, shape, p=weights / weights.sum()) * community_count + community % community_count


def compute_community_accuracy(model, node_count, community_count):
    unit_vectors = np.array([model.wv.get_vector(node, norm=True) for node in range(node_count)])
    community = np.arange(node_count) % community_count
    cosines = unit_vectors @ unit_vectors.T - 2 * np.eye(len(unit_vectors))
    assert np.isfinite(model.wv.vectors).all()
    return (community[cosines.argmax(axis=1)] == community).mean()


@pytest.mark.parametrize("workers", [2, 16])
@pytest.mark.parametrize(("node_count", "community_count"), [(10, 2), (100, 10), (1000, 20)])
@pytest.mark.parametrize("mode", MODES)
def test_communities_are_recovered_from_random_walks(mode, node_count, community_count, workers):
    model = LexiconWord2Vec(
        generate_walks(node_count, community_count), workers=workers, **SETTINGS, **MODES[mode]
    )
    assert compute_community_accuracy(model, node_count, community_count) >= 0.9


@pytest.mark.parametrize("injection", ["balanced", "full"])
@pytest.mark.parametrize("sg", [0, 1])
def test_word_with_thousands_of_paraphrases_trains_stably(injection, sg):
    walks, synonyms = generate_walks(100, 10)[:1000].tolist(), list(range(109, 30_109, 10))
    lexicon = {99: synonyms}
    model = LexiconWord2Vec([*walks, *zip(synonyms)], lexicon=lexicon, injection=injection, sg=sg, **SETTINGS)
    assert len(model.paraphrases(99)) == 3000
    assert compute_community_accuracy(model, 100, 10) >= 0.9


@pytest.mark.parametrize("injection", ["full", "fuzzy"])
def test_dense_paraphrases_do_not_inflate_their_norms(injection):
    walks, rng, synonyms = generate_walks(1000, 20), np.random.default_rng(1), range(990, 1000)
    passages = walks[100::100]
    is_replaced = rng.random(passages.shape) < 0.5
    passages[is_replaced] = rng.choice(synonyms, is_replaced.sum())
    lexicon = [(a, b, 1.0) for a in synonyms for b in synonyms if a != b]
    model = LexiconWord2Vec(
        walks,
        lexicon=Lexicon.from_pairs(lexicon),
        injection=injection,
        workers=1,
        **SETTINGS,
        **MODES["paper"],
    )
    norms = np.linalg.norm(model.wv[list(range(1000))], axis=1)
    assert norms[synonyms].max() < 4 * norms[:990].max()
