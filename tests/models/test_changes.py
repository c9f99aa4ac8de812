"""Each word keeps its weights through any change to `wv` that gensim allows between runs."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.utils import SaveLoad

from gensim_lexicon import LexiconFastText, LexiconWord2Vec, export_vectors

SMALL_SETTINGS = {"vector_size": 8, "min_count": 1, "workers": 1, "sample": 0, "sorted_vocab": 0}
MODELS = {
    "negatives": partial(LexiconWord2Vec, **SMALL_SETTINGS),
    "softmax": partial(LexiconWord2Vec, hs=1, negative=0, **SMALL_SETTINGS),
    "lexicon": partial(LexiconWord2Vec, lexicon={"w1": ["w2"]}, **SMALL_SETTINGS),
    "subwords": partial(LexiconFastText, bucket=300, **SMALL_SETTINGS),
    "no n-grams": partial(LexiconFastText, bucket=0, **SMALL_SETTINGS),
}
ONES = np.ones(8, np.float32)


def rename_key(wv):
    wv.index_to_key[index := wv.key_to_index.pop("w7")] = "renamed"
    wv.key_to_index["renamed"] = index


def intersect_vectors(wv):
    other = KeyedVectors(8)
    other.add_vectors(["w3", "absent"], [ONES, ONES])
    other.save_word2vec_format("other.txt")
    wv.vectors_lockf = np.ones(len(wv), np.float32)
    wv.intersect_word2vec_format("other.txt", lockf=1)


EDITS = {
    "add": lambda wv: wv.__setitem__("<pad>", ONES),
    "add one": lambda wv: wv.add_vector("<pad>", ONES),
    "add many": lambda wv: wv.add_vectors([f"new{n}" for n in range(120)], np.ones((120, 8))),
    "assign": lambda wv: wv.__setitem__("w3", ONES),
    "sort": lambda wv: wv.sort_by_descending_frequency(),
    "normalize": lambda wv: wv.unit_normalize_all(),
    "intersect": intersect_vectors,
    "rename": rename_key,
}

parametrize_models = pytest.mark.parametrize("make_model", MODELS.values(), ids=MODELS)
pytestmark = pytest.mark.filterwarnings("ignore:Adding single vectors")


def train_epoch(model, corpus, alpha=0.025):
    return model.train(corpus, total_examples=len(corpus), epochs=1, start_alpha=alpha, end_alpha=alpha)


def get_output_vectors(model, word):
    if model.hs:
        return model.syn1[model.wv.get_vecattr(word, "point")[:4]]
    return model.syn1neg[model.wv.key_to_index[word]]


@parametrize_models
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("next_step", ["train", "pickle", "save", "update"])
def test_each_word_keeps_its_weights(make_model, edit, next_step, sentences, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_model(sentences, epochs=1)
    before = copy.deepcopy(model)
    edit(model.wv)
    edited = {word: model.wv[word].copy() for word in model.wv.index_to_key}
    if next_step == "save":
        model.save("model")
        np.testing.assert_allclose(SaveLoad.load("model").wv[[*edited]], [*edited.values()], atol=1e-5)
        model = type(model).load("model")
    elif next_step == "pickle":
        model = pickle.loads(pickle.dumps(model))
    elif next_step == "update":
        model.build_vocab([["more", "words"]], update=True)
    assert train_epoch(model, [list(edited)], alpha=1e-9)[0] == len(edited)
    if not before.lexicon:
        np.testing.assert_allclose(model.wv[[*edited]], [*edited.values()], atol=1e-5)
    for word in edited.keys() & before.wv.key_to_index:
        np.testing.assert_allclose(
            get_output_vectors(model, word), get_output_vectors(before, word), atol=1e-6
        )


@parametrize_models
def test_added_word_is_trained(make_model, sentences):
    model = make_model(sentences)
    model.wv["<pad>"] = np.zeros(8)
    train_epoch(model, [["<pad>", "w1"]] * 300, alpha=0.1)
    assert np.linalg.norm(model.wv["<pad>"]) > 0.1
    if model.hs:
        codes = ["".join(map(str, code)) for code in model.wv.expandos["code"]]
        assert len(set(codes)) == 51 and sum(0.5 ** len(code) for code in codes) == 1
    else:
        assert model.predict_output_word(["w1"])[0][0] == "<pad>"


def test_remaining_words_keep_their_weights_after_a_removal(sentences):
    model = LexiconWord2Vec(sentences, **SMALL_SETTINGS)
    wv, before = model.wv, model.syn1neg[1:].copy()
    wv.index_to_key, wv.vectors = wv.index_to_key[1:], wv.vectors[1:].copy()
    wv.key_to_index = {word: index for index, word in enumerate(wv.index_to_key)}
    wv.expandos = {name: values[1:] for name, values in wv.expandos.items()}
    train_epoch(model, sentences, alpha=1e-9)
    np.testing.assert_allclose(model.syn1neg, before, atol=1e-5)


def test_locks_are_reindexed_with_their_words(sentences):
    model = MODELS["negatives"](sentences)
    model.wv.vectors_lockf = np.array([word != "w3" for word in model.wv.index_to_key], np.float32)
    train_epoch(model, sentences)
    before = {word: model.wv[word].copy() for word in model.wv.index_to_key}
    model.wv.sort_by_descending_frequency()
    model.wv["<pad>"] = ONES
    train_epoch(model, sentences)
    assert [word for word in before if (model.wv[word] == before[word]).all()] == ["w3"]


def test_outputs_reindexed_by_the_user_are_not_reindexed_again(sentences):
    model = MODELS["negatives"](sentences)
    old_indices, expected = dict(model.wv.key_to_index), get_output_vectors(model, "w3").copy()
    model.wv.sort_by_descending_frequency()
    model.syn1neg = model.syn1neg[[old_indices[word] for word in model.wv.index_to_key]]
    train_epoch(model, sentences, alpha=1e-9)
    np.testing.assert_allclose(get_output_vectors(model, "w3"), expected, atol=1e-6)


def test_subsampling_uses_the_total_counts_after_an_update(sentences):
    single_pass, updated = (LexiconWord2Vec(min_count=1, sorted_vocab=0) for _ in range(2))
    single_pass.build_vocab([*sentences, ["w1", "rare"]])
    updated.build_vocab(sentences)
    updated.build_vocab([["w1", "rare"]], update=True)
    assert np.array_equal(updated.wv.expandos["sample_int"], single_pass.wv.expandos["sample_int"])
    assert updated.wv.get_vecattr("rare", "sample_int") == 2**32 - 1


def test_integer_token_is_not_treated_as_an_index():
    model = LexiconWord2Vec([[70, 80], [90, 60]] * 200, lexicon={70: [90]}, **SMALL_SETTINGS)
    assert model.predict_output_word([1]) is None
    assert model.predict_output_word([60, 1]) == model.predict_output_word([60])
    assert model.paraphrases(0) == []
    with pytest.raises(KeyError):
        model.vector_for(1)


def test_fasttext_predicts_from_unknown_words_and_loads_from_bin(tmp_path):
    model = MODELS["subwords"]([["walking", "boots"], ["tennis", "racket"]] * 300)
    assert model.predict_output_word(["walkings"])[0][0] == "boots"
    export_vectors(model, tmp_path / "model.bin", "fasttext")
    loaded = LexiconFastText.load_fasttext_format(tmp_path / "model.bin")
    loaded.lexicon = {"boots": ["racket"]}
    train_epoch(loaded, [["walking", "boots"]])
    assert (type(loaded), loaded.coverage.kept) == (LexiconFastText, 2)


def test_load_fasttext_format_decodes_words_with_the_given_encoding(tmp_path):
    model, path = MODELS["subwords"]([["cafX", "tea"]] * 5), tmp_path / "model.bin"
    export_vectors(model, path, "fasttext")
    path.write_bytes(path.read_bytes().replace(b"cafX\0", b"caf\xe9\0"))
    assert set(LexiconFastText.load_fasttext_format(path, "latin1").wv.index_to_key) == {"café", "tea"}
