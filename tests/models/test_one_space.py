"""The vectors of an enriched model stay in one space, whatever is done to the model."""

import copy
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from gensim.models.callbacks import CallbackAny2Vec
from numpy.testing import assert_allclose, assert_array_equal

from gensim_lexicon import Lexicon, LexiconFastText, LexiconWord2Vec, load_model
from gensim_lexicon.models import enrichment
from gensim_lexicon.models.gensim_compat import get_word_matrix, get_word_matrix_name
from gensim_lexicon.models.serialization import convert_to_gensim
from gensim_lexicon.utils.arrays import normalize_rows
from tests.helpers.language import SENTENCES, STEMS, make_glossary

TEXT = SENTENCES[:1500]
SETTINGS = {
    "lexicon": make_glossary(),
    "vector_size": 16,
    "workers": 1,
    "min_count": 2,
    "sample": 1e-2,
    "sg": 1,
}


@pytest.fixture(scope="module")
def trained_model():
    model = LexiconWord2Vec(TEXT, **SETTINGS)
    assert not model._enrichment.space.is_identity
    return model


@pytest.fixture
def model(trained_model):
    return copy.deepcopy(trained_model)


def train(model, text=TEXT, epochs=1, **options):
    model.train(text, total_examples=len(text), epochs=epochs, **options)
    return model


def compute_cosines(first, second):
    return (normalize_rows(first.copy()) * normalize_rows(second[: len(first)].copy())).sum(axis=1)


def compute_space_cosines(model):
    """Return the cosine of each vector with the image of its raw vector."""
    expected = model._enrichment.space.transform(model.trained_vectors().vectors)
    return compute_cosines(model.wv.vectors, expected)


class InterruptCallback(CallbackAny2Vec):
    def on_epoch_end(self, model):
        raise KeyboardInterrupt


class RandomSession:
    """Applies each operation to an enriched model, and to a baseline with enrich=False."""

    OPERATIONS = (
        "train",
        "train_small",
        "update",
        "lock",
        "unlock",
        "edit",
        "reload",
        "interrupt_and_resume",
    )

    def __init__(self, make_model, seed, path):
        self.model, self.baseline = make_model(), make_model(enrich=False)
        self.rng, self.path = np.random.default_rng(seed), path

    def sample_text(self, sentence_count):
        return [SENTENCES[index] for index in self.rng.integers(len(SENTENCES), size=sentence_count)]

    def train(self, text=None):
        text = text or self.sample_text(300)
        train(self.model, text), train(self.baseline, text)

    def train_small(self):
        self.train(self.sample_text(3))

    def update(self):
        original, alias = self.model.wv.index_to_key[self.rng.integers(5, 20)], f"new{len(self.model.wv)}"
        text = [[alias if word == original else word for word in line] for line in TEXT if original in line]
        for model in self.model, self.baseline:
            model.build_vocab(text, update=True)
        self.train(text)

    def lock(self, probabilities=(0.1, 0.1, 0.8)):
        locks = self.rng.choice(np.float32([0, 0.01, 1]), len(self.model.wv), p=probabilities)
        for wv in self.model.wv, self.baseline.wv:
            setattr(wv, f"{get_word_matrix_name(wv)}_lockf", locks.copy())

    def unlock(self):
        self.lock((0, 0, 1))

    def edit(self):
        wv = self.model.wv
        index, source = self.rng.choice(np.flatnonzero(self.get_locks() == 1), 2, replace=False)
        wv.vectors[index] = wv.vectors[source]
        self.baseline.wv.vectors[index] = self.model.trained_vectors().vectors[index]
        assert_allclose(wv.vectors[index], wv.vectors[source])

    def reload(self):
        expected = self.model.wv.vectors
        self.model.save(self.path)
        self.model = load_model(self.path)
        assert_allclose(self.model.wv.vectors, expected, atol=1e-4)

    def interrupt_and_resume(self):
        text, epochs = self.sample_text(200), int(self.rng.integers(1, 3))
        with pytest.raises(KeyboardInterrupt):
            train(self.model, text, epochs, callbacks=[InterruptCallback()])
        self.reload()
        assert self.model.resume(text).training_schedule.is_finalized
        train(self.baseline, text, epochs)

    def get_locks(self):
        wv = self.model.wv
        return np.broadcast_to(getattr(wv, f"{get_word_matrix_name(wv)}_lockf"), len(wv))


@pytest.mark.parametrize("seed", range(4))
def test_random_operations_keep_one_space(seed, tmp_path):
    cls, settings = (LexiconFastText, {"bucket": 5000}) if seed % 2 else (LexiconWord2Vec, {})
    session = RandomSession(lambda **extra: cls(TEXT, **SETTINGS | settings | extra), seed, tmp_path / "m")
    for operation in session.rng.permutation(2 * session.OPERATIONS):
        is_locked, stored = session.get_locks() == 0, session.model.wv.vectors.copy()
        locked_rows = get_word_matrix(session.model.wv)[is_locked]
        getattr(session, operation)()
        model = session.model
        assert_allclose(model.trained_vectors().vectors, session.baseline.wv.vectors, atol=2e-3)
        assert_array_equal(get_word_matrix(model.wv)[np.flatnonzero(is_locked)], locked_rows)
        assert np.median(compute_cosines(stored, model.wv.vectors)) > 0.95, operation
        cosines = compute_space_cosines(model)
        for group in session.get_locks() < 1, np.char.startswith(model.wv.index_to_key, "new"), cosines < 2:
            assert not group.any() or np.median(cosines[group]) > 0.75, operation


@pytest.mark.parametrize("lock", [0, 0.001])
def test_lock_scales_all_change_to_pretrained_vectors(trained_model, lock):
    pretrained = trained_model.trained_vectors()
    model = LexiconWord2Vec(initial_vectors=pretrained, **SETTINGS)
    model.build_vocab(TEXT)
    model.wv.vectors_lockf = np.where(np.arange(len(model.wv)) % 30, 1, lock).astype(np.float32)
    cosines = compute_cosines(pretrained.vectors, train(model).wv.vectors)
    assert cosines[::30].min() > 0.9999 and 0.9 < np.median(cosines) < 0.9999
    assert model._enrichment.space.is_identity


def test_stored_pretrained_vectors_find_their_words_after_enrichment(trained_model):
    pretrained = trained_model.trained_vectors()
    model = LexiconWord2Vec(initial_vectors=pretrained, **SETTINGS)
    model.build_vocab(TEXT)
    train(model, start_alpha=1e-6, end_alpha=1e-6)
    nearest = (pretrained.vectors @ model.wv.get_normed_vectors().T).argmax(axis=1)
    assert (nearest == np.arange(len(nearest))).mean() > 0.99
    assert np.median(compute_cosines(pretrained.vectors, model.wv.vectors)) < 0.9999  # they did move


def test_locked_zero_vector_does_not_fix_the_space():
    model = LexiconWord2Vec(**SETTINGS)
    model.build_vocab(TEXT)
    model.wv.vectors_lockf = np.ones(len(model.wv), np.float32)
    model.wv.vectors[9] = model.wv.vectors_lockf[9] = 0
    assert not train(model, epochs=5).wv.vectors[9].any() and not model._enrichment.space.is_identity


def test_space_moves_only_as_far_as_training_moves_the_vectors(trained_model):
    model = LexiconWord2Vec(TEXT, **SETTINGS, enrich=False)
    model.enrich, stored = True, model.wv.vectors.copy()
    train(model, start_alpha=1e-6, end_alpha=1e-6)
    assert_allclose(model._enrichment.space.transform(stored), stored, atol=1e-2)
    for _ in range(6):
        train(model, epochs=3, start_alpha=0.05)
    assert np.linalg.norm(model.wv.get_normed_vectors().mean(axis=0)) < 0.2  # it has become centered


@pytest.mark.parametrize("is_deferred", [True, False])
def test_added_word_lands_next_to_its_nearest_raw_vector(is_deferred):
    original, *unrelated = STEMS[:4, 0].tolist()
    lexicon = Lexicon.from_concepts({"1": {"names": [original], "definition": " ".join(unrelated)}})
    model = LexiconWord2Vec(TEXT, **SETTINGS | {"lexicon": lexicon})
    text = [["qqq" if word == original else word for word in line] for line in TEXT if original in line]
    model.build_vocab(text, update=True)
    model._enrichment.remaining_tokens = 10**9 * is_deferred
    train(model, text, epochs=5)
    unenriched = model._enrichment.space.transform(model.trained_vectors()[["qqq"]])
    assert model.wv.similarity("qqq", original) > compute_cosines(unenriched, model.wv[[original]])[0]
    assert compute_space_cosines(model)[-1] > 0.85


@pytest.mark.parametrize("has_raw_space", [False, True])
def test_space_of_a_format_2_model_is_recovered(model, tmp_path, has_raw_space):
    if has_raw_space:
        model = LexiconWord2Vec(TEXT, **SETTINGS, initial_vectors=model.trained_vectors(), alpha=1e-4)
    saved = convert_to_gensim(model)
    state = saved.gensim_lexicon_state
    state["format"] = 2
    del state["space"], state["movement"], state["schedule"]["is_finalized"]
    delattr(saved, "gensim_lexicon_state.word_origins")
    saved.save(str(tmp_path / "model"))
    loaded = load_model(tmp_path / "model")
    assert loaded.training_schedule.is_finalized
    assert_allclose(loaded._enrichment.space.matrix, model._enrichment.space.matrix, atol=0.02)


def test_concurrent_calls_take_turns(model, trained_model):
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda _: train(model), range(4)))
    expected = copy.deepcopy(trained_model)
    for _ in range(4):
        train(expected)
    assert_array_equal(model.wv.vectors, expected.wv.vectors)


def test_resume_enriches_after_an_interruption_during_enrichment(trained_model, monkeypatch):
    model = LexiconWord2Vec(**SETTINGS)
    model.build_vocab(TEXT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(enrichment, "compute_enriched_vectors", Mock(side_effect=KeyboardInterrupt))
        train(model, epochs=5)
    assert_array_equal(model.resume(TEXT).wv.vectors, trained_model.wv.vectors)
    assert (model.train_count, len(model.loss_history)) == (1, 5)


def test_resume_enriches_a_model_that_was_saved_after_its_last_epoch(trained_model, tmp_path):
    class SaveCallback(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.save(tmp_path / "model")

    LexiconWord2Vec(TEXT, **SETTINGS, callbacks=[SaveCallback()])
    assert_array_equal(load_model(tmp_path / "model").resume(TEXT).wv.vectors, trained_model.wv.vectors)


def test_failed_enrichment_does_not_lose_the_model(trained_model, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="`resume`.*MemoryError"):
        patch.setattr(enrichment, "compute_enriched_vectors", Mock(side_effect=MemoryError))
        model = LexiconWord2Vec(TEXT, **SETTINGS)
    assert_array_equal(model.wv.vectors, trained_model.trained_vectors().vectors)
    assert_array_equal(model.resume(TEXT).wv.vectors, trained_model.wv.vectors)


@pytest.mark.parametrize("make_corpus", [list, iter, lambda text: dict(enumerate(text)).values()])
def test_small_call_reads_only_the_vectors_of_its_words(model, monkeypatch, make_corpus):
    spy = Mock(wraps=enrichment.find_modified_rows)
    monkeypatch.setattr(enrichment, "find_modified_rows", spy)
    before = model.wv.vectors.copy()
    model.train(make_corpus(TEXT[:2]), total_examples=2, epochs=1)
    assert 0 < (model.wv.vectors != before).any(axis=1).sum() <= len(spy.call_args.args[0]) < 30
    assert spy.call_count == 1


def test_overridden_training_hook_trains_the_raw_vectors():
    class HookedModel(LexiconWord2Vec):
        def _log_train_end(self, *args):
            pass

    settings = SETTINGS | {"lexicon": None}
    model, baseline = (train(HookedModel(TEXT, **settings, enrich=value)) for value in (True, False))
    assert_array_equal(model.trained_vectors().vectors, baseline.wv.vectors)
    assert np.median(compute_space_cosines(model)) > 0.75 and not model._enrichment.space.is_identity
