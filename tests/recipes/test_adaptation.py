"""`adapt`, and matching a vocabulary with pretrained vectors."""

import logging

import numpy as np
import pytest
from gensim.models import KeyedVectors

from gensim_lexicon import LexiconFastText, LexiconWord2Vec, RawText, adapt, export_vectors, load_model
from gensim_lexicon.cli import main

ANIMALS, MACHINES = ([f"{kind}{n}" for n in range(30)] for kind in ("animal", "machine"))
SETTINGS = {"workers": 1, "epochs": 5, "sample": 0}


@pytest.fixture
def pretrained():
    """Two clusters, with the mouse among the animals."""
    wv, rng = KeyedVectors(8), np.random.default_rng(0)
    centers = np.eye(8)[[0] * 30 + [1] * 30 + [0, 0]]
    wv.add_vectors([*ANIMALS, *MACHINES, "Mouse", "MOUSE"], 3 * rng.normal(centers, 0.2))
    return wv


@pytest.fixture
def corpus(write_corpus):
    """It has half of each cluster, and uses "mouse" and a new word as machines."""
    rng, groups = np.random.default_rng(0), [ANIMALS[:15], [*MACHINES[:15], *["mouse"] * 5, "gadget"]]
    return RawText(write_corpus([rng.choice(group, 8) for group in groups * 300]))


def test_adapted_vectors_stay_aligned_with_unchanged_vectors(pretrained, corpus):
    before = pretrained.vectors.copy()
    wv = adapt(pretrained, corpus, **SETTINGS)
    assert (pretrained.vectors == before).all()
    assert set(wv.index_to_key) == {*pretrained.index_to_key, "mouse", "gadget"}
    unseen = ANIMALS[15:] + MACHINES[15:]
    assert (wv[unseen] == pretrained[unseen]).all()
    for word in ["gadget", "mouse", "Mouse", "MOUSE", "machine0"]:
        assert wv.most_similar_to_given(word, unseen) in MACHINES
    assert wv.most_similar_to_given("animal0", unseen) in ANIMALS
    assert (np.diff(wv.expandos["count"]) <= 0).all()
    assert (wv.lifecycle_events[-1]["matched"], wv.lifecycle_events[-1]["words"]) == (31, 32)


def test_zero_strength_only_adds_words(pretrained, corpus):
    wv = adapt(pretrained, corpus, strength=0, **SETTINGS)
    np.testing.assert_allclose(wv[pretrained.index_to_key], pretrained.vectors, atol=1e-5)
    assert "gadget" in wv


@pytest.mark.parametrize("cls", [LexiconWord2Vec, LexiconFastText])
def test_initial_vectors_match_case_according_to_tokenization(cls, write_corpus, caplog):
    source = KeyedVectors(5)
    source.add_vectors(["Haus", "haus", "Ba\u0308r", "und", "UND"], np.eye(5))
    words = ["Haus", "haus", "bär", "Und", "neu", "neu"]

    def find_source_indices(corpus, keys):
        model = cls(
            initial_vectors=source,
            vector_size=5,
            min_count=1,
            **{"bucket": 9} if cls is LexiconFastText else {},
        )
        model.build_vocab(corpus)
        return model.wv[keys].argmax(axis=1).tolist()

    with caplog.at_level(logging.WARNING):
        assert find_source_indices(RawText(write_corpus([words])), ["haus", "bär", "und"]) == [0, 2, 3]
    assert "match 3 of 4 words, and 66.7% of their tokens" in caplog.text
    assert find_source_indices([words], ["Haus", "haus", "bär", "Und"]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("sentences", "settings", "message"),
    [
        ([["x", "y"]] * 2, {}, "none of the corpus's words"),
        ([["animal0"]], {}, "vocabulary is empty"),
        ([["animal0"]] * 2, {"vector_size": 4}, "have 8 dimensions"),
        ([["animal0"]] * 2, {"strength": -1}, "strength"),
    ],
)
def test_invalid_arguments_raise(pretrained, sentences, settings, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        adapt(pretrained, sentences, **settings)


def test_train_command_with_initial_vectors_matches_adapt(pretrained, corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    export_vectors(pretrained, "old.bin")
    command = "train corpus.txt --initial-vectors old.bin --workers 1 --epochs 2 --set strength=2 -o"
    main([*command.split(), "new.kv"])
    expected = adapt(load_model("old.bin"), corpus, strength=2, workers=1, epochs=2)
    assert (load_model("new.kv").vectors == expected.vectors).all()
    with pytest.raises(SystemExit):
        main([*command.split(), "new.kv", "--model", "glove"])
    assert "requires --model skip-gram or cbow" in capsys.readouterr().err
