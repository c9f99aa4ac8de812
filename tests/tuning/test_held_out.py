"""The held-out evaluation of evaluate_lexicon."""

import re

import numpy as np
import pytest
from gensim.models import KeyedVectors

from gensim_lexicon import Lexicon, LexiconWord2Vec, evaluate_lexicon, retrofit

WORDS = [f"w{n}" for n in range(120)]
TRIPLES = Lexicon.from_groups([WORDS[n : n + 3] for n in range(0, 120, 3)])
PAIRS = Lexicon.from_groups([WORDS[n : n + 2] for n in range(0, 120, 2)])


@pytest.fixture
def wv():
    wv = KeyedVectors(20)
    wv.add_vectors(WORDS, np.random.default_rng(0).normal(size=(120, 20)))
    return wv


def test_held_out_pairs_improve_only_if_training_pairs_imply_them(wv):
    triples, pairs = (
        evaluate_lexicon(wv, lexicon, model=retrofit, strength=2) for lexicon in (TRIPLES, PAIRS)
    )
    assert "an incorrect lexicon would gain too" in triples.verdict and triples.unlinked is None
    assert "chance would explain. The pairs that the model was given ranked" in pairs.verdict
    assert pairs.withheld.low < 1 < pairs.withheld.high < pairs.listed.low
    assert (pairs.withheld.pairs, pairs.folds) == (60, 5)


def test_positive_verdict_requires_gain_and_baseline_support(wv):
    weakly_fitted, strongly_fitted = retrofit(wv, PAIRS, strength=0.25), retrofit(wv, PAIRS, strength=2)

    def get_verdict(before, after):
        return evaluate_lexicon(before, PAIRS, model=lambda _, lexicon, **settings: after).verdict

    assert re.fullmatch(
        r"Withheld synonyms ranked \S+ times nearer \([^()]*\)\.", get_verdict(weakly_fitted, strongly_fitted)
    )
    assert get_verdict(wv, strongly_fitted).endswith("the corpus does not confirm them.")
    assert "times further away" in get_verdict(strongly_fitted, wv)


def test_each_pair_is_held_out_once_from_pairs_and_concepts(sentences):
    train_lexicons = []

    def train_model(corpus, lexicon=None, **settings):
        train_lexicons.append(lexicon)
        return LexiconWord2Vec(corpus, lexicon=lexicon, vector_size=4, epochs=1, **settings)

    pairs = [(f"w{n}", f"w{n + 1} w{n + 2}") for n in range(0, 45, 3)]
    lexicon = Lexicon.from_groups([*pairs, ("w1", "unknown")]) | Lexicon.from_pairs(pairs, source="again")
    assert evaluate_lexicon(iter(sentences), lexicon, model=train_model).withheld.pairs == 15
    assert train_lexicons[0] is None
    for pair in pairs:
        assert sum(pair[0] in train_lexicon for train_lexicon in train_lexicons[1:]) == 4
        assert (
            sum(
                set(pair) == set(c.names)
                for train_lexicon in train_lexicons[1:]
                for c in train_lexicon.concepts.values()
            )
            == 4
        )


def test_every_model_merges_phrases_of_held_out_pairs(sentences):
    has_phrase = []

    def train_model(corpus, **settings):
        trained = LexiconWord2Vec(corpus, vector_size=4, epochs=1, **settings)
        has_phrase.append("w1_w2" in trained.wv)
        return trained

    evaluate_lexicon(
        [*sentences, *[["w1", "w2"]] * 5], {"w1 w2": ["w3"], "w4": ["w5"]}, model=train_model, phrases=True
    )
    assert has_phrase == [True] * 3


def test_ranks_ignore_other_synonyms(wv):
    collapsed = retrofit(wv, TRIPLES, strength=50)
    result = evaluate_lexicon(collapsed, TRIPLES, model=retrofit, folds=1)
    assert (result.withheld.pairs, result.withheld.median_before) == (24, 1)


def test_small_lexicons_and_model_trained_with_lexicon(wv, sentences):
    assert evaluate_lexicon(wv, {"w0": ["w1"]}).verdict.startswith("Too few")
    assert evaluate_lexicon(wv, {"zebra": ["w1"]}).withheld is None
    with pytest.raises(ValueError, match="source was trained with a lexicon"):
        evaluate_lexicon(LexiconWord2Vec(sentences, lexicon=PAIRS, vector_size=4), PAIRS)
