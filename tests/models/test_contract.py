"""The behavior that all model classes share."""

import gzip
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.word2vec import LineSentence

from gensim_lexicon import (
    GloVe,
    JointRcm,
    Lexicon,
    LexiconFastText,
    LexiconWord2Vec,
    Lsa,
    PpmiSvd,
    RawText,
    RcNet,
    SenseVectors,
    load_model,
)

COMMON_SETTINGS = {"vector_size": 8, "workers": 1}
LEXICON_MODELS = {
    "cbow": partial(LexiconWord2Vec, epochs=20, sample=0, **COMMON_SETTINGS),
    "skip-gram": partial(LexiconWord2Vec, sg=1, sample=0, **COMMON_SETTINGS),
    "fasttext": partial(LexiconFastText, epochs=20, sample=0, bucket=500, **COMMON_SETTINGS),
    "fasttext-skip-gram": partial(LexiconFastText, sg=1, sample=0, bucket=500, **COMMON_SETTINGS),
    "joint-rcm": partial(JointRcm, epochs=20, sample=0, **COMMON_SETTINGS),
    "rc-net": partial(RcNet, sample=0, **COMMON_SETTINGS),
    "glove": partial(GloVe, **COMMON_SETTINGS),
}
CONCEPTS = Lexicon.from_groups([["w0", "w5"], ["w1", "w6"]])
MODELS = LEXICON_MODELS | {
    "senses": partial(SenseVectors, lexicon=CONCEPTS, sample=0, **COMMON_SETTINGS),
    "ppmi-svd": partial(PpmiSvd, **COMMON_SETTINGS),
    "lsa": partial(Lsa, **COMMON_SETTINGS),
}

parametrize_models = pytest.mark.parametrize("train", MODELS.values(), ids=MODELS)
parametrize_lexicon_models = pytest.mark.parametrize("train", LEXICON_MODELS.values(), ids=LEXICON_MODELS)


@pytest.fixture(scope="module")
def topics():
    """Each sentence has the words of one of five topics, and their n-grams do not indicate the topic."""
    return [[f"w{number}" for number in range(topic, 50, 5)] for topic in range(5)]


@pytest.fixture(scope="module")
def text(topics):
    rng = np.random.default_rng(0)
    return [rng.choice(topics[line % 5], 10).tolist() for line in range(500)]


@parametrize_models
def test_nearest_neighbors_share_a_topic(train, text, topics):
    wv = train(text, workers=3).wv
    assert isinstance(wv, KeyedVectors)
    assert (wv.vectors.shape, wv.vectors.dtype, wv.vector_size) == ((50, 8), np.float32, 8)
    assert np.mean([wv.most_similar(word)[0][0] in topic for topic in topics for word in topic]) > 0.95


@parametrize_models
def test_vocabulary_is_counted_sorted_and_trimmed(train, text):
    wv = train([*text, ["rare"] * 4, ["kept"] * 5]).wv
    counts = [wv.get_vecattr(word, "count") for word in wv.index_to_key]
    assert (wv.index_to_key[-1], "rare" in wv.key_to_index) == ("kept", False)
    assert counts == sorted(counts, reverse=True)
    assert sum(counts) == 5005


@parametrize_models
def test_all_corpus_types_give_identical_vectors(train, text, write_corpus, tmp_path):
    path, compressed = write_corpus(text), tmp_path / "corpus.txt.gz"
    compressed.write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")))
    expected = train(text).wv.vectors
    for model in (
        train(corpus_file=path),
        train(corpus_file=compressed),
        train(LineSentence(path)),
        train(RawText(path)),
    ):
        np.testing.assert_array_equal(model.wv.vectors, expected)


@parametrize_models
def test_save_and_load_round_trip(train, text, tmp_path):
    model = train(text)
    model.save(tmp_path / "m")
    for loaded in (type(model).load(tmp_path / "m"), load_model(tmp_path / "m")):
        assert type(loaded) is type(model)
        assert (loaded.wv.index_to_key, loaded.min_count) == (model.wv.index_to_key, 5)
        np.testing.assert_allclose(loaded.wv.vectors, model.wv.vectors, atol=1e-6)


def test_gensim_loads_every_model_without_this_package(text, tmp_path):
    sums = []
    for name, train in MODELS.items():
        model = train(text, **({"lexicon": {"w0": ["w5"]}} if name in LEXICON_MODELS else {}))
        model.save(tmp_path / name)
        sums.append(model.wv["w1"].sum())
    script = (
        "import sys; sys.modules['gensim_lexicon'] = None; from gensim.utils import SaveLoad\n"
        "for m in map(SaveLoad.load, sys.argv[1:]): print(getattr(m, 'wv', m)['w1'].sum())"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *MODELS], cwd=tmp_path, text=True)
    np.testing.assert_allclose(list(map(float, output.split())), sums, atol=1e-5)


@parametrize_models
def test_invalid_arguments_raise_specific_errors(train, text, tmp_path):
    with pytest.raises(TypeError, match="is the string"):
        train(["the cat sat"] * 9)
    with pytest.raises(TypeError, match="only once"):
        train(iter(text))
    with pytest.raises(TypeError, match="corpus_file"):
        train(corpus_file=tmp_path / "missing.txt")
    with pytest.raises(RuntimeError, match="min_count=9999"):
        train(text, min_count=9999)
    for name in ("vector_size", "workers"):
        with pytest.raises(ValueError, match=name):
            train(text, **{name: 0})


def train_with_and_without_lexicon(train, text):
    corpus = [*text, *[["w0", "w1"]] * 5]  # jointReps needs the pair to co-occur
    lexicon = {"w0": {"w1": 4.0, "w2": 3.0}, "w1": {"w0": 4.0}}
    return train(corpus, lexicon=lexicon, threshold=3.5), train(corpus)


@parametrize_lexicon_models
def test_lexicon_increases_pair_similarity(train, text, tmp_path):
    model, baseline = train_with_and_without_lexicon(train, text)
    assert model.wv.similarity("w0", "w1") > baseline.wv.similarity("w0", "w1") + 0.1
    model.save(tmp_path / "m")
    coverage = load_model(tmp_path / "m").coverage
    assert (coverage.kept, coverage.dropped_by_threshold) == (2, 1)


@parametrize_lexicon_models
def test_lexicon_without_vocabulary_words_raises(train, text):
    with pytest.raises(ValueError, match="not in the vocabulary"):
        train(text, lexicon={"W0": ["W1"]})


@parametrize_lexicon_models
def test_loss_decreases_and_vectors_depend_on_the_seed(train, text):
    model = train(text)
    assert model.loss_history[-1] < model.loss_history[0]
    assert not np.array_equal(model.wv.vectors, train(text, seed=2).wv.vectors)
