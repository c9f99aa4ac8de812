import gc
import pickle
import weakref

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from gensim_lexicon import (
    GloVe,
    Lexicon,
    LexiconFastText,
    LexiconWord2Vec,
    Lsa,
    RawText,
    embed,
    evaluate,
    tokenize,
)
from gensim_lexicon.sklearn import TextEmbedder

SETTINGS = {"vector_size": 8, "min_count": 1, "epochs": 1, "workers": 1}


def make_one_hot_vectors(*keys, counts=None):
    """Give each key its own axis, so that a text's vector shows the weight of each key."""
    wv = KeyedVectors(len(keys))
    wv.add_vectors(list(keys), np.eye(len(keys)))
    if counts:
        wv.expandos["count"] = np.array(counts)
    return wv


def find_matched_keys(wv, text):
    return [wv.index_to_key[index] for index in np.flatnonzero(embed(wv, [text], whiten=False)[0])]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Haus", ["Haus"]),
        ("(haus),", ["Haus"]),
        ("THE Apple.", ["the", "Apple"]),
        ("apple/pear", ["apple"]),
        ("New York", ["New_York"]),
        ("boundary-layer", ["boundary-layer", "layer"]),
        ("layer's", ["layer"]),
        (["the", 7, "nothing"], ["the", 7]),
        ([0], []),
        ("", []),
    ],
)
def test_lookup_handles_case_punctuation_and_compounds(text, keys):
    wv = make_one_hot_vectors("the", "Haus", "apple", "Apple", "New_York", "boundary-layer", "layer", 7)
    assert find_matched_keys(wv, text) == keys


@pytest.mark.parametrize("counts", [[9000, 900, 1], [3, 2, 1], None])
def test_idf_weights_use_counts_or_fall_back_to_ranks(counts):
    [vector] = embed(
        make_one_hot_vectors("the", "big", "aileron", counts=counts), ["the big aileron"], whiten=False
    )
    frequencies = np.array(counts if counts and counts[0] > 3 else [1 / 3, 1 / 4, 1 / 5])
    weights = np.sqrt(np.log1p(0.01 * frequencies.sum() / frequencies))
    np.testing.assert_allclose(vector, weights / np.linalg.norm(weights), rtol=1e-5)


def test_whitening_removes_the_common_component():
    wv = KeyedVectors(8)
    wv.add_vectors([f"w{n}" for n in range(400)], np.random.default_rng(0).normal(5, 1, (400, 8)))
    raw, whitened = (embed(wv, wv.index_to_key, whiten=whiten) for whiten in (False, True))
    assert (raw @ raw.T).mean() > 0.9 and abs((whitened @ whitened.T).mean()) < 0.05


CHUNKS = st.sampled_from(
    ["a", "B", "c d", "c", "é", "x-a", " ", "\n", "\r", "\0", ",", "\ud800", "\u2028", "\x1c"]
)
VECTORS = make_one_hot_vectors("a", "b", "c_d", "c", "é")


@given(st.lists(st.lists(CHUNKS).map("".join), max_size=5))
def test_text_vector_is_independent_of_its_batch(texts):
    batch_vectors = embed(VECTORS, iter(texts))
    assert batch_vectors.shape == (len(texts), 5) and batch_vectors.dtype == np.float32
    for text, vector in zip(texts, batch_vectors, strict=True):
        np.testing.assert_allclose(embed(VECTORS, [tokenize(text, VECTORS)])[0], vector, atol=1e-6)
        assert np.linalg.norm(vector) == pytest.approx(float(bool(find_matched_keys(VECTORS, text))))


def test_result_is_independent_of_the_batch_size(monkeypatch):
    texts = ["a b", "", ["c", "d"], "c d é"] * 3
    expected = embed(VECTORS, texts)
    monkeypatch.setattr("gensim_lexicon.corpus.texts.MAX_BATCH_LENGTH", 4)
    np.testing.assert_allclose(embed(VECTORS, texts), expected, atol=1e-6)


def test_text_is_tokenized_like_the_training_corpus(tmp_path):
    (tmp_path / "a.txt").write_text("IRMAK kalp krizi, enfarktüs user_id\n", encoding="utf-8")
    text, lexicon = RawText(tmp_path / "a.txt", language="tr"), {"Kalp krizi": ["enfarktüs"]}
    model = LexiconWord2Vec(text, lexicon=lexicon, phrases=True, **SETTINGS)
    assert tokenize("IRMAK: Kalp Krizi", model) == ["ırmak", "kalp_krizi"]
    assert tokenize("user id", LexiconWord2Vec(text, **SETTINGS)) == ["user", "id"]
    assert tokenize("IRMAK", language="tr") == ["ırmak"]


@pytest.mark.parametrize("cls", [LexiconWord2Vec, GloVe])
def test_unknown_word_falls_back_to_its_paraphrases(cls, sentences):
    model = cls(sentences, lexicon={"w1": ["w2"], "unseen": ["w3"]}, **SETTINGS)
    unseen, w3, other = embed(model, ["unseen", "w3", "other"])
    np.testing.assert_allclose(unseen, w3, atol=1e-6)
    assert not other.any() and not embed(model.wv, ["unseen"]).any()


def test_unknown_word_falls_back_to_its_ngrams(sentences):
    model = LexiconFastText(sentences, bucket=50, **SETTINGS)
    expected = model.wv.get_vector("w123", norm=True)
    np.testing.assert_allclose(embed(model, ["w123"], whiten=False)[0], expected, atol=1e-6)


@pytest.mark.parametrize("edit", ["vector", "count", "key"])
def test_cache_follows_an_edit_of_any_word(edit):
    wv = KeyedVectors(4)
    wv.add_vectors([f"w{index}" for index in range(500)], np.random.default_rng(0).normal(size=(500, 4)))
    wv.expandos["count"] = np.full(500, 7)
    texts = ["w1 w2", "w431", "new key"]
    before = embed(wv, texts)
    if edit == "vector":
        wv["w431"] = np.ones(4)
    elif edit == "count":
        wv.set_vecattr("w431", "count", 90)
    else:
        wv.index_to_key[431], wv.key_to_index["new_key"] = "new_key", wv.key_to_index.pop("w431")
    after = embed(wv, texts)
    assert (after != before).any() and np.array_equal(after, embed(pickle.loads(pickle.dumps(wv)), texts))


def test_unknown_name_is_composed_from_concepts(sentences):
    model = LexiconWord2Vec(
        sentences, lexicon=Lexicon.from_concepts({"a": ["w1", "w2"], "c": ["w3", "unseen"]}), **SETTINGS
    )
    w3, *composed = embed(model, ["w3", "unseen"])
    np.testing.assert_allclose(composed, [w3], atol=1e-5)


def test_cache_is_invalidated_by_changes_and_holds_a_weak_reference(sentences):
    model = LexiconWord2Vec(sentences, **SETTINGS | {"vector_size": 4})
    before = embed(model, ["w1 w2"])
    model.train(sentences, total_examples=200, epochs=3)
    after = embed(model, ["w1 w2"])
    assert (after != before).any() and (after == embed(pickle.loads(pickle.dumps(model)), ["w1 w2"])).all()
    model.wv["new_key"] = np.ones(4)
    assert tokenize("new key", model) == ["new_key"]
    reference = weakref.ref(model)
    del model
    gc.collect(1)
    assert reference() is None


@pytest.mark.parametrize(
    ("model", "texts", "message"),
    [
        (VECTORS, "a b", r"pass \['a b'\]"),
        (VECTORS, ["a", float("nan")], r"texts\[1\] is nan"),
        (VECTORS, [b"a"], r"texts\[0\] is b'a'"),
        (["a"], VECTORS, "expected a model"),
        (KeyedVectors(2), ["a"], "no words"),
    ],
)
def test_invalid_input_raises_a_descriptive_error(model, texts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        embed(model, texts)


def test_evaluate_composes_terms(tmp_path):
    wv, path = make_one_hot_vectors("heart", "attack", "lung", "acute"), tmp_path / "terms.tsv"
    rows = [
        "heart attack\tacute heart attack\t9",
        "heart attack\theart lung\t5",
        "lung\theart\t1",
        "x y\tlung\t3",
    ]
    path.write_text("\n".join(rows))
    baseline, composed = (evaluate(wv, analogies=None, similarity=path, compose=c) for c in (False, True))
    assert baseline.similarity["terms"].covered == 1
    assert (composed.similarity["terms"].covered, composed.similarity["terms"].score) == (3, pytest.approx(1))


def test_the_transformer_passes_scikit_learns_checks():
    """The other checks pass numeric input, and scikit-learn skips them for estimators that take text."""
    embedder = TextEmbedder()
    names = """estimator_cloneable estimator_repr estimator_tags_renamed valid_tag_types mixin_order
        no_attributes_set_in_init do_not_raise_errors_in_init_or_set_params parameters_default_constructible
        get_params_invariance set_params"""
    for name in names.split():
        getattr(estimator_checks, f"check_{name}")("TextEmbedder", embedder)
    with pytest.raises(NotFittedError):
        embedder.transform(["a"])


@pytest.mark.parametrize("model", [None, lambda corpus: Lsa(corpus, vector_size=2, min_count=1)])
def test_the_transformer_learns_in_a_pipeline(model):
    topics, rng = (
        (["Cat", "purr", "whisker", "paw"], ["Car", "wheel", "road", "fuel"]),
        np.random.default_rng(0),
    )
    labels = [0, 1] * 100
    texts = [" ".join(rng.choice(topics[label], 6)) for label in labels]
    pipeline = make_pipeline(TextEmbedder(model), LogisticRegression())
    assert cross_val_score(pipeline, texts, labels, cv=2).min() > 0.95


def test_the_transformer_shares_trained_vectors_and_pickles():
    embedder = clone(TextEmbedder(VECTORS, whiten=False)).fit([])
    assert embedder.model_ is VECTORS and len(embedder.get_feature_names_out()) == 5
    assert pickle.loads(pickle.dumps(embedder)).transform(["B"]).tolist() == [[0, 1, 0, 0, 0]]
