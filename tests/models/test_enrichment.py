"""An enriched model has enriched vectors in `wv`, and continues training from its raw vectors."""

import copy
import pickle
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from gensim.models import FastText, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from numpy.testing import assert_allclose, assert_array_equal

from gensim_lexicon import Lexicon, LexiconFastText, LexiconWord2Vec, enrich, export_vectors, load_model
from gensim_lexicon.models import enrichment
from tests.helpers.language import SENTENCES, STEMS, make_glossary

TEXT = SENTENCES[:1500]
LEXICON = make_glossary()
MODEL_CLASSES = {"words": (LexiconWord2Vec, {}), "subwords": (LexiconFastText, {"bucket": 500})}


@pytest.fixture(params=MODEL_CLASSES)
def make_model(request):
    cls, class_settings = MODEL_CLASSES[request.param]
    settings = {
        "lexicon": LEXICON,
        "vector_size": 16,
        "epochs": 2,
        "workers": 1,
        "min_count": 2,
    } | class_settings
    return lambda text=TEXT, **overrides: cls(text, **settings | overrides)


def train_epoch(model, text=TEXT, **options):
    model.train(text, total_examples=len(text), epochs=1, **options)
    return model


def assert_same_raw_weights(model, baseline):
    assert_allclose(model.trained_vectors().vectors, baseline.wv.vectors, atol=1e-5)
    assert_array_equal(model.syn1neg, baseline.syn1neg)


def test_default_applies_enrich_to_the_raw_vectors(make_model):
    model, baseline = make_model(), make_model(enrich=False)
    assert_same_raw_weights(model, baseline)
    assert not np.allclose(model.wv.vectors, baseline.wv.vectors, atol=1e-2)
    assert_allclose(model.wv.vectors, enrich(baseline, LEXICON).vectors, atol=1e-4)
    assert_allclose(model.wv.vectors, enrich(model, LEXICON).vectors, atol=1e-3)


@pytest.mark.parametrize("settings", [{"lexicon": None}, {"injection": "full"}, {"injection": "fuzzy"}])
def test_wv_holds_the_raw_vectors_without_enrichment(make_model, settings):
    model = make_model(**settings)
    assert model.trained_vectors() is model.wv


def test_second_run_does_not_compound_enrichment(make_model, tmp_path):
    make_model = partial(make_model, sg=1, sample=1e-2, epochs=5)  # trained enough for a stable fit
    baseline = train_epoch(make_model(enrich=False))
    make_model().save(tmp_path / "model")
    for first in (make_model(), load_model(tmp_path / "model"), pickle.loads(pickle.dumps(make_model()))):
        assert_same_raw_weights(train_epoch(first), baseline)
        assert_allclose(first.wv.vectors, enrich(baseline, LEXICON).vectors, atol=1e-4)


def test_disabling_enrichment_restores_the_raw_vectors(make_model):
    model = make_model()
    model.enrich = False
    assert_array_equal(
        train_epoch(model, TEXT[:2]).wv.vectors, train_epoch(make_model(enrich=False), TEXT[:2]).wv.vectors
    )


def test_small_runs_defer_enrichment(make_model, monkeypatch):
    model, baseline = make_model(), make_model(enrich=False)
    spy = Mock(wraps=enrichment.compute_enriched_vectors)
    monkeypatch.setattr(enrichment, "compute_enriched_vectors", spy)
    transform = model._enrichment.space.transform
    offsets = model.wv.vectors - transform(baseline.wv.vectors)
    for start in range(0, 40, 2):
        train_epoch(model, TEXT[start : start + 2]), train_epoch(baseline, TEXT[start : start + 2])
    assert spy.call_count == 0
    assert_same_raw_weights(model, baseline)
    assert_allclose(model.wv.vectors - transform(baseline.wv.vectors), offsets, atol=1e-4)
    for start in range(0, 200, 10):
        train_epoch(model, TEXT[start : start + 10])
    assert spy.call_count == 1


def test_new_lexicon_takes_effect_in_the_next_run(make_model, tmp_path):
    model = make_model()
    first, second = model.wv.index_to_key[20], model.wv.index_to_key[-1]
    model.lexicon = other = Lexicon.from_pairs([(first, second)])
    model.save(tmp_path / "model")
    for changed in (model, load_model(tmp_path / "model")):
        train_epoch(changed, TEXT[:1], start_alpha=1e-6, end_alpha=1e-6)
        assert_allclose(changed.wv.vectors, enrich(changed, other).vectors, atol=1e-3)


def test_assigned_vector_is_in_the_enriched_space(make_model):
    model = make_model()
    model.wv.vectors[30] = assigned = model.wv.vectors[60].copy()
    raw = model.trained_vectors()
    assert_allclose(model._enrichment.space.transform(raw.vectors[30:31])[0], assigned, atol=1e-4)
    train_epoch(model, start_alpha=1e-6, end_alpha=1e-6)
    assert_allclose(model.trained_vectors().vectors[30], raw.vectors[30], atol=1e-3)


def test_raw_vectors_are_reindexed_with_their_words(make_model):
    model = make_model()
    before = copy.deepcopy(model.trained_vectors())
    model.wv.set_vecattr(model.wv.index_to_key[-1], "count", 10**6)
    model.wv.sort_by_descending_frequency()
    model.build_vocab([["brandnew"] * 5], update=True)
    assert model.wv.index_to_key[0] == before.index_to_key[-1]
    assert_allclose(model.trained_vectors()[before.index_to_key], before.vectors, atol=1e-5)
    assert np.isfinite(train_epoch(model, [["brandnew", *TEXT[0]]]).wv["brandnew"]).all()


def test_locked_vectors_are_unchanged():
    model = LexiconWord2Vec(lexicon=LEXICON, vector_size=16, workers=1)
    model.build_vocab(TEXT)
    model.wv.vectors_lockf = np.ones(len(model.wv), np.float32)
    for indices in ([20, 21], [40, 41]):  # before the first enrichment, and then after it
        model.wv.vectors_lockf[indices], before = 0, model.wv.vectors.copy()
        is_changed = (train_epoch(model).wv.vectors != before).any(axis=1)
        assert_array_equal(is_changed, model.wv.vectors_lockf == 1)


def test_predictions_and_scores_use_the_raw_vectors(make_model):
    model, baseline = make_model(hs=1), make_model(hs=1, enrich=False)
    (words, probabilities), (expected_words, expected) = (
        zip(*m.predict_output_word([*TEXT[0], f"{TEXT[0][1]}x"]), strict=True) for m in (model, baseline)
    )
    assert words == expected_words
    assert_allclose(probabilities, expected, rtol=1e-4)
    assert_allclose(model.score(TEXT[:5], 5), baseline.score(TEXT[:5], 5), rtol=1e-4)


def test_saved_and_exported_files_hold_the_enriched_vectors(make_model, tmp_path):
    model = make_model()
    model.save(tmp_path / "model")
    loaded = (FastText if isinstance(model, FastText) else Word2Vec).load(str(tmp_path / "model"))
    assert_allclose(loaded.wv.vectors, model.wv.vectors, atol=1e-5)
    export_vectors(model, tmp_path / "out.bin", "fasttext" if isinstance(model, FastText) else None)
    exported = load_model(tmp_path / "out.bin")
    assert_allclose(getattr(exported, "wv", exported).vectors, model.wv.vectors, atol=1e-5)


def test_unknown_word_offsets_correlate_with_their_stems():
    model = LexiconFastText(TEXT, lexicon=LEXICON, vector_size=16, bucket=20_000, workers=1)
    raw = model.trained_vectors()
    offsets = [
        (model.wv[key] - raw[key]).ravel() for key in (STEMS[:, 0], [f"{stem}s" for stem in STEMS[:, 0]])
    ]
    assert np.corrcoef(offsets)[0, 1] > 0.8


class InterruptCallback(CallbackAny2Vec):
    def on_epoch_begin(self, model):
        if len(model.loss_history) == 3:
            raise KeyboardInterrupt


def test_interrupted_run_resumes_to_the_same_vectors(make_model, tmp_path):
    uninterrupted, interrupted = make_model(), make_model(checkpoint=tmp_path / "model")
    uninterrupted.train(TEXT, total_examples=len(TEXT), epochs=2)
    with pytest.raises(KeyboardInterrupt):
        interrupted.train(TEXT, total_examples=len(TEXT), epochs=2, callbacks=[InterruptCallback()])
    for model in (load_model(tmp_path / "model"), interrupted):
        assert_allclose(model.resume(TEXT).wv.vectors, uninterrupted.wv.vectors, atol=1e-3)


def test_glossary_without_pairs_is_used(make_model):
    first, second = make_model(lexicon=None).wv.index_to_key[40:42]
    lexicon = Lexicon.from_concepts({"1": {"names": [first], "definition": second}})
    model, baseline = make_model(lexicon=lexicon), make_model(lexicon=None, enrich=True)
    assert model.wv.similarity(first, second) > baseline.wv.similarity(first, second)
    coverage = model.coverage
    assert (coverage.kept, coverage.concepts, coverage.definitions) == (0, 1, 1)
    assert coverage.busiest_words == ((first, model.wv.get_vecattr(first, "count")),)
    with pytest.raises(ValueError, match="concepts alone"):
        make_model(lexicon=lexicon, enrich=False)
    with pytest.raises(ValueError, match="too few of the lexicon's names, such as 'absent'"):
        make_model(lexicon=Lexicon.from_concepts({"1": {"names": ["absent"], "definition": second}}))


def test_callbacks_see_enriched_vectors_that_follow_training(make_model):
    class RecordingCallback(CallbackAny2Vec):
        def on_epoch_end(self, model):
            offsets.append(model.wv.vectors - transform(model.trained_vectors().vectors))

    model, offsets = make_model(), []
    transform, callback = model._enrichment.space.transform, RecordingCallback()
    callback.on_epoch_end(model)
    model.train(TEXT, total_examples=len(TEXT), epochs=2, callbacks=[callback])
    assert_allclose(offsets[1:], [offsets[0]] * 2, atol=1e-3)


def test_invalid_enriched_matrix_is_rejected_before_training():
    model = LexiconWord2Vec(TEXT, lexicon=LEXICON, vector_size=16, epochs=1, workers=1)
    model.wv.vectors.setflags(write=False)
    with pytest.raises(ValueError, match="read-only"):
        train_epoch(model)
