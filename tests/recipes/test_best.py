"""`train_best`."""

import numpy as np
import pytest
from gensim.test.utils import lee_corpus_list

from gensim_lexicon import Lexicon, LexiconWord2Vec, train_best
from gensim_lexicon.cli import main
from gensim_lexicon.recipes import best
from gensim_lexicon.recipes.best import CBOW_SETTINGS, fit_to_lexicon, train_blend

SMALL_SETTINGS = {"vector_size": 16, "epochs": 3, "workers": 1}
LEXICON = Lexicon.from_pairs([("said", "fire", 1.0), ("north", "south", None, "antonym")], source="ppdb")


@pytest.fixture(scope="module")
def lee_corpus():
    return list(lee_corpus_list)[:60]


@pytest.mark.parametrize("goal", ["analogy", "similarity"])
def test_lexicon_is_applied_last_for_any_corpus_type(goal, lee_corpus, write_corpus):
    baseline = train_best(iter(lee_corpus), None, goal, **SMALL_SETTINGS)
    with_lexicon = train_best(write_corpus(lee_corpus), LEXICON, goal, threshold=0, **SMALL_SETTINGS)
    assert (with_lexicon.vectors.shape, with_lexicon.get_vecattr("said", "count") > 5) == (
        (len(baseline), 16),
        True,
    )
    blend = train_blend(lee_corpus, goal, 3, {"vector_size": 16, "workers": 1})
    np.testing.assert_array_equal(with_lexicon.vectors, fit_to_lexicon(blend, LEXICON, goal, 0).vectors)
    assert with_lexicon.similarity("said", "fire") > baseline.similarity("said", "fire")


def test_similarity_uses_every_pair_and_repels_antonyms(lee_corpus):
    baseline, with_lexicon = (
        train_best(lee_corpus, lexicon, "similarity", **SMALL_SETTINGS) for lexicon in (None, LEXICON)
    )
    assert with_lexicon.similarity("said", "fire") > 0.8
    assert with_lexicon.similarity("north", "south") < baseline.similarity("north", "south")


@pytest.mark.parametrize(("goal", "expected_epochs"), [("analogy", 1), ("similarity", 2)])
def test_large_corpus_gets_fewer_epochs_only_for_analogies(goal, expected_epochs, lee_corpus, monkeypatch):
    rule = best.BLEND_RULE._replace(reference_tokens=1, min_epochs=1, max_epochs=2)
    monkeypatch.setattr(best, "BLEND_RULE", rule)
    actual, expected = (
        train_best(lee_corpus, None, goal, **SMALL_SETTINGS | {"epochs": epochs})
        for epochs in (None, expected_epochs)
    )
    np.testing.assert_array_equal(actual.vectors, expected.vectors)


def test_invalid_arguments_raise_before_training(lee_corpus, monkeypatch):
    monkeypatch.setattr(LexiconWord2Vec, "train", None)
    with pytest.raises(ValueError, match="goal must be"):
        train_best(lee_corpus, goal="best")
    with pytest.raises(ValueError, match="a difference of case"):
        train_best(lee_corpus, {"Said": ["Told"]})


def test_divergence_hint_names_alpha_only_if_the_caller_can_set_it(
    sentences, write_corpus, monkeypatch, capsys
):
    monkeypatch.setitem(CBOW_SETTINGS, "alpha", 50)
    with pytest.raises(FloatingPointError, match="fixes the learning rate at 50") as error:
        train_best(sentences, vector_size=8)
    assert "alpha" not in str(error.value)
    corpus = write_corpus(sentences)
    for options, hint in (
        ("--alpha 50", "Lower --alpha (now 50)."),
        ("-m best-analogy", "fixes the learning rate"),
    ):
        with pytest.raises(SystemExit):
            main(["train", str(corpus), "-o", f"{corpus}.model", *options.split()])
        assert hint in capsys.readouterr().err
