"""Files that each release saved load completely. write_files.py generated them and their expected values."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec

import gensim_lexicon
from gensim_lexicon import (
    EncodedCorpus,
    Lexicon,
    LexiconWord2Vec,
    Linker,
    RawText,
    load_model,
    read_review,
)
from gensim_lexicon.tuning import Tuning

RAW_TEXT_MODELS = ["raw.model", "checkpoint.model"]
TRAINABLE_MODELS = [*RAW_TEXT_MODELS, "sides.model", "compressed.model.gz", "hs.model", "fasttext.model"]
MODELS = [*TRAINABLE_MODELS, "glove.model", "ppmi.model", "lsa.model", "refined.kv"]
MODELS_SINCE_FORMAT_2 = ["concepts.model", "senses.model", "rcm.model", "rcnet.model"]
RELEASES = ["ce47adf", "fc79ff4"]

pytestmark = pytest.mark.skipif(np.__version__ < "2", reason="ce47adf's NumPy 2 files need NumPy 2")
since_format_2 = pytest.mark.parametrize("expected", RELEASES[1:], indirect=True)


@pytest.fixture(params=RELEASES)
def expected(request, tmp_path, monkeypatch):
    """Change to a copy of a release's directory, and return its expected values."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


def parametrize_models(names):
    cases = [(release, name) for release in RELEASES for name in names]
    cases += [(release, name) for release in RELEASES[1:] for name in MODELS_SINCE_FORMAT_2]
    return pytest.mark.parametrize(("expected", "name"), cases, indirect=["expected"])


def get_vectors(model):
    return getattr(model, "wv", model)


def get_array(model, name):
    if name == "raw_vectors":
        return model.trained_vectors().vectors
    value = getattr(get_vectors(model) if name == "vectors" else model, name)
    return getattr(value, "vectors", value)


def get_gensim_class(record):
    cls = getattr(gensim_lexicon, record["class"], KeyedVectors)
    return next((base for base in (FastText, Word2Vec) if issubclass(cls, base)), KeyedVectors)


def decode_array(record, name):
    return np.frombuffer(bytes.fromhex(record["arrays"][name]), "<f4").reshape(-1, 3)


def list_pairs(lexicon):
    return sorted([p.word, p.paraphrase, p.score, p.relation, p.source] for p in lexicon)


def assert_same_arrays(model, record, exclude=()):
    wv = get_vectors(model)
    assert [(key, wv.get_vecattr(key, "count")) for key in wv.index_to_key] == [*record["counts"].items()]
    tolerance = 1e-6 if record["class"] == "LexiconFastText" else 0  # loading sums the n-grams again
    for name in record["arrays"].keys() - set(exclude):
        np.testing.assert_allclose(get_array(model, name), decode_array(record, name), rtol=0, atol=tolerance)


def assert_same_model(model, record):
    assert type(model).__name__ == record["class"]
    assert_same_arrays(model, record)
    assert {setting: getattr(model, setting) for setting in record["settings"]} == record["settings"]
    lexicon = getattr(model, "lexicon", None)
    assert (lexicon and list_pairs(lexicon)) == (record["pairs"] and sorted(record["pairs"]))


@parametrize_models(MODELS)
def test_model_loads_and_survives_a_round_trip(expected, name):
    assert_same_model(load_model(name), expected[name])
    cls = getattr(gensim_lexicon, expected[name]["class"], KeyedVectors)
    cls.load(name).save("copy")
    assert_same_model(cls.load("copy"), expected[name])


@parametrize_models(MODELS)
def test_gensim_loads_model(expected, name):
    cls = get_gensim_class(expected[name])
    model = cls.load(name)
    assert type(model) is cls
    assert_same_arrays(model, expected[name], exclude=["raw_vectors"])


@parametrize_models(TRAINABLE_MODELS)
def test_further_training_updates_every_word(expected, name):
    model = load_model(name)
    before, token_count = model.wv.vectors.copy(), sum(expected[name]["counts"].values())
    is_raw_text = name in RAW_TEXT_MODELS
    corpus = {"corpus_iterable": RawText("prose.txt")} if is_raw_text else {"corpus_file": "tokens.txt"}
    trained_count, _ = model.train(**corpus, total_words=token_count, epochs=1)
    assert trained_count == token_count and (model.wv.vectors != before).any(axis=1).all()


@parametrize_models(TRAINABLE_MODELS)
def test_gensim_trains_model_further(expected, name):
    model = get_gensim_class(expected[name]).load(name)
    before = model.wv["cat"].copy()
    assert model.train([["the", "cat", "sat"]], total_examples=1, epochs=1) == (3, 3)
    assert (model.wv["cat"] != before).any()


@since_format_2
@pytest.mark.parametrize("name", ["concepts.model", "sides.model", "fasttext.model"])
def test_migrated_model_stays_in_its_space(expected, name):
    model = load_model(name)
    stored = model.wv.get_normed_vectors()
    model.train(corpus_file="tokens.txt", total_words=1000, epochs=1, start_alpha=1e-6, end_alpha=1e-6)
    assert np.median((model.wv.get_normed_vectors() * stored).sum(axis=1)) > 0.95


def test_lexicon_and_phrases_apply_to_raw_text(expected):
    model = load_model("raw.model")
    assert model.join_phrases(["in", "new", "york"]) == ["in", "new_york"]
    assert model.paraphrases("new_york") == [("big_apple", 4.0)] and model.paraphrases("dog") == []
    assert load_model("glove.model").coverage.kept == 2


@pytest.mark.parametrize(
    ("expected", "attribute"),
    [("ce47adf", "from_raw_text"), ("fc79ff4", "tokenization")],
    indirect=["expected"],
)
def test_vectors_keep_their_tokenization(expected, attribute):
    assert getattr(load_model("raw.model").wv, attribute) and getattr(load_model("refined.kv"), attribute)


def test_side_files_are_memory_mapped(expected):
    model = LexiconWord2Vec.load("sides.model", mmap="r")
    assert isinstance(model.wv.vectors, np.memmap) and isinstance(model.syn1neg, np.memmap)
    assert_same_model(model, expected["sides.model"])


def test_checkpoint_resumes(expected):
    with pytest.raises(ValueError, match="not the corpus"):
        LexiconWord2Vec.load("checkpoint.model").resume([["the", "cat"]])
    model = LexiconWord2Vec.load("checkpoint.model")
    model.compute_loss = True  # the sampled loss of so small a corpus is mostly noise
    model.resume(RawText("prose.txt"))
    assert model.loss_history[:2] == expected["checkpoint.model"]["settings"]["loss_history"]
    assert len(model.loss_history) == 5 and model.loss_history[-1] < model.loss_history[2]
    assert load_model("checkpoint.model").loss_history == model.loss_history


def test_out_of_vocabulary_words_keep_their_vectors(expected):
    for model in (load_model("fasttext.model"), FastText.load("fasttext.model")):
        np.testing.assert_allclose(model.wv["kittens"], expected["unseen"], atol=1e-6)


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin", "fasttext.bin"])
def test_exported_vectors_load(expected, name):
    record = expected["fasttext.model"]
    vectors = get_vectors(load_model(name))[list(record["counts"])]
    np.testing.assert_allclose(vectors, decode_array(record, "vectors"), atol=1e-6)


def test_killed_save_loads_the_old_model_and_the_next_save_cleans_up(expected):
    assert not Path("killed/m").exists()
    model = load_model("killed/m")
    assert_same_model(model, expected["killed/m"])
    with pytest.raises(ValueError, match="protocol"):
        model.save("killed/m", pickle_protocol=99)
    assert sorted(os.listdir("killed")) == ["m", "m.syn1neg.npy", "m.wv.vectors.npy"]
    assert_same_arrays(Word2Vec.load("killed/m"), expected["killed/m"])


@pytest.mark.parametrize("name", ["lexicon.npz", "lexicon.tsv", "lexicon.csv"])
def test_lexicon_loads(expected, name):
    assert list_pairs(Lexicon.read(name)) == sorted(expected["pairs"])


def test_tuning_trials_load(expected):
    assert [list(trial) for trial in Tuning.load("tuning.json").trials] == expected["trials"]


@since_format_2
@pytest.mark.parametrize("name", ["concepts.npz", "concepts.tsv"])
def test_concepts_load(expected, name):
    concepts = Lexicon.read(name).concepts
    assert list(concepts) == ["feline", "pet", "city"]
    feline = concepts["feline"]
    assert (list(feline.names), feline.definition) == (["cat", "kitten"], "small, on a mat")
    assert list(feline.links["hypernym"]) == ["pet"]


@since_format_2
def test_encoded_corpora_load(expected):
    assert list(EncodedCorpus.load("prose.encoded")) == list(RawText("prose.txt"))
    lines = Path("tokens.txt").read_text(encoding="utf-8").splitlines()
    assert list(EncodedCorpus.load("tokens.encoded")) == [line.split() for line in lines]


@since_format_2
def test_linker_loads_and_gives_the_same_matches(expected):
    linker = Linker.load("toy.linker")
    for term, matches in expected["links"].items():
        [actual] = linker.link([term])
        assert [[match.id, match.name] for match in actual] == [match[:2] for match in matches]
        assert [match.score for match in actual] == pytest.approx([match[2] for match in matches], abs=1e-5)


@since_format_2
def test_review_sheet_loads(expected):
    sheet = Path("review.csv")
    sheet.write_bytes(sheet.read_bytes().replace(b"\n,cat", b"\nyes,cat"))
    accepted = {(pair.word, pair.paraphrase) for pair in read_review(sheet).accepted}
    assert accepted >= set(map(tuple, expected["suggestions"])) and accepted
