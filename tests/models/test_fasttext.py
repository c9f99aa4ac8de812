"""The behavior of LexiconFastText beyond the contract that all models share."""

from inspect import signature

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_model, save_facebook_model
from gensim.test.utils import lee_corpus_list
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import LexiconFastText, LexiconWord2Vec
from gensim_lexicon.training.ngrams import hash_ngrams

SETTINGS = {"vector_size": 16, "bucket": 5000, "workers": 1, "epochs": 2}
WORDS = ["said", "government", "governmentally", "naïveté"]


@pytest.fixture(scope="module")
def lee_corpus():
    return list(lee_corpus_list)[:100]


@pytest.fixture(scope="module", params=[None, 0.7])
def model(request, lee_corpus):
    return LexiconFastText(lee_corpus, lexicon={"said": ["told"]}, word_share=request.param, **SETTINGS)


def test_signature_starts_with_gensims_parameters():
    expected = [(p.name, p.default) for p in signature(FastText).parameters.values()]
    assert [(p.name, p.default) for p in signature(LexiconFastText).parameters.values()][
        : len(expected)
    ] == expected


def test_training_starts_from_gensims_vectors(lee_corpus):
    actual, expected = (cls(vector_size=15, bucket=100_000) for cls in (LexiconFastText, FastText))
    for model in (actual, expected):
        model.build_vocab(lee_corpus)
    np.testing.assert_allclose(actual.wv.vectors, expected.wv.vectors, atol=1e-7)


def test_out_of_vocabulary_word_is_similar_to_its_stem(model):
    assert "governmentally" not in model.wv.key_to_index
    np.testing.assert_array_equal(model.vector_for("governmentally"), model.wv["governmentally"])
    assert model.wv.similarity("governmentally", "government") > model.wv.similarity("zebras", "government")


def test_gensim_reads_both_formats_with_the_same_vectors(model, tmp_path):
    model.save(tmp_path / "m")
    save_facebook_model(model, str(tmp_path / "m.bin"))
    for other in (FastText.load(str(tmp_path / "m")), load_facebook_model(str(tmp_path / "m.bin"))):
        assert type(other) is FastText
        np.testing.assert_array_equal(other.wv[WORDS], model.wv[WORDS])
    assert LexiconFastText.load(tmp_path / "m").word_share == model.word_share
    with pytest.raises(AttributeError, match="holds a FastText"):
        LexiconWord2Vec.load(tmp_path / "m")


def test_native_fasttext_reads_the_same_vectors(model, tmp_path):
    fasttext = pytest.importorskip("fasttext")
    save_facebook_model(model, str(tmp_path / "m.bin"))
    native = fasttext.load_model(str(tmp_path / "m.bin"))
    np.testing.assert_allclose([native.get_word_vector(word) for word in WORDS], model.wv[WORDS], atol=1e-5)


def test_gensim_model_supports_vocabulary_update_and_further_training(lee_corpus, tmp_path):
    FastText(lee_corpus, **SETTINGS).save(str(tmp_path / "m"))
    model, new_sentences = LexiconFastText.load(tmp_path / "m"), [["zebra", "said", "giraffe"]] * 50
    model.wv.vectors_vocab_lockf = np.zeros(len(model.wv), np.float32)
    vocabulary_vectors, unseen = model.wv.vectors_vocab.copy(), model.wv["zebras"]
    model.build_vocab(new_sentences, update=True)
    model.train(new_sentences, total_examples=50, epochs=20)
    np.testing.assert_array_equal(model.wv.vectors_vocab[: len(vocabulary_vectors)], vocabulary_vectors)
    assert not np.allclose(model.wv["zebras"], unseen)


def test_callbacks_see_current_vectors_and_a_stopped_run_resumes(lee_corpus, tmp_path):
    class InterruptAfterSecondEpoch(CallbackAny2Vec):
        def on_epoch_end(self, model):
            vectors = model.wv.vectors.copy()
            model.wv.adjust_vectors()
            np.testing.assert_allclose(vectors, model.wv.vectors, atol=1e-6)
            if len(model.loss_history) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        LexiconFastText(
            lee_corpus, callbacks=[InterruptAfterSecondEpoch()], checkpoint=tmp_path / "m", **SETTINGS
        )
    resumed = LexiconFastText.load(tmp_path / "m").resume(lee_corpus)
    np.testing.assert_array_equal(resumed.wv.vectors, LexiconFastText(lee_corpus, **SETTINGS).wv.vectors)


def test_initial_vectors_initialize_the_word_vectors(model, lee_corpus):
    word_vectors = KeyedVectors(16)
    word_vectors.add_vectors(["said"], np.ones((1, 16)))
    for source, words in ((word_vectors, ["said"]), (model.wv, WORDS)):
        initialized = LexiconFastText(initial_vectors=source, **SETTINGS)
        initialized.build_vocab(lee_corpus)
        initialized.wv.adjust_vectors()
        np.testing.assert_allclose(initialized.wv[words], source[words], atol=1e-5)


def test_words_too_short_for_any_ngram_train(lee_corpus):
    losses = LexiconFastText(lee_corpus, min_n=40, max_n=41, **SETTINGS).loss_history
    assert losses[1] < losses[0]


def test_model_without_ngrams_matches_word2vec(lee_corpus):
    model = LexiconFastText(lee_corpus, max_n=0, **SETTINGS)
    word_model = LexiconWord2Vec(lee_corpus, vector_size=16, workers=1, epochs=2)
    np.testing.assert_array_equal(model.wv.vectors, word_model.wv.vectors)


def test_reset_from_keeps_the_ngrams(model, lee_corpus):
    other = LexiconFastText(**SETTINGS)
    other.reset_from(model)
    other.train(lee_corpus, total_examples=len(lee_corpus), epochs=1)
    assert other.wv.index_to_key == model.wv.index_to_key
    assert other.wv["unheard"].any()


@pytest.mark.parametrize("settings", [{"alpha": 0.1}, {"sg": 1, "window": 10}, {"cbow_mean": 0}], ids=str)
@pytest.mark.parametrize(("prefix", "workers"), [("customer_", 1), ("customer_", 3), ("id", 1)])
def test_words_that_share_many_ngrams_train_stably(settings, prefix, workers):
    rng = np.random.default_rng(0)
    text = [[f"{prefix}{n}" for n in rng.integers(100, size=20) + 100 * (line % 10)] for line in range(5000)]
    losses = LexiconFastText(text, **SETTINGS | {"workers": workers} | settings).loss_history
    assert losses[1] < losses[0] < 6 * np.log(2)


def test_invalid_input_raises_a_descriptive_error(lee_corpus):
    with pytest.raises(TypeError, match="strings, but the corpus has 1"):
        LexiconFastText([[1, 2]] * 9, **SETTINGS)
    with pytest.raises(ValueError, match="word_share"):
        LexiconFastText(word_share=2)
    for name, value, message in [
        ("vectors_lockf", np.zeros(1), "vectors_vocab_lockf"),
        ("vectors_ngrams", np.zeros((3, 16), "f4"), "vectors_ngrams must be"),
        ("vectors_ngrams_lockf", np.ones(7), "vectors_ngrams_lockf"),
        ("buckets_word", [], "buckets_word"),
    ]:
        model = LexiconFastText(**SETTINGS)
        model.build_vocab(lee_corpus)
        setattr(model.wv, name, value)
        with pytest.raises(ValueError, match=message):
            model.train(lee_corpus, total_examples=len(lee_corpus), epochs=1)


@given(st.text(max_size=12), st.integers(0, 4), st.integers(0, 7), st.sampled_from([1, 1000, 2**31 - 1]))
def test_ngram_hashes_match_gensim(word, min_n, max_n, bucket):
    (actual,) = hash_ngrams([word], min_n, max_n, bucket)
    assert actual.tolist() == ft_ngram_hashes(word, min_n, max_n, bucket)
