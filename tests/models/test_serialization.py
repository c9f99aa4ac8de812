"""The state that our models add to gensim's files: format numbers, arrays, and the random stream."""

import io
import pickle
import pickletools

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec

from gensim_lexicon import GloVe, LexiconFastText, LexiconWord2Vec, Lsa, load_model
from gensim_lexicon.io.archive import FileFormat
from gensim_lexicon.models import serialization
from gensim_lexicon.tuning import Trial, Tuning

SMALL_SETTINGS = {"vector_size": 4, "epochs": 1, "workers": 1}


def test_migrations_run_in_order_from_the_saved_number():
    file_format = FileFormat([lambda s: s | {"x": s["x"] + 1}, lambda s: s | {"x": s["x"] * 10}])
    assert [file_format.upgrade({"format": n, "x": 1}, "f") for n in (1, 2, 3)] == [
        {"format": 3, "x": x} for x in (20, 10, 1)
    ]
    for unknown in (0, 4, "1"):
        with pytest.raises(ValueError, match=f"f has format {unknown}, .* up to 3"):
            file_format.upgrade({"format": unknown}, "f")


@pytest.mark.parametrize("cls", [LexiconWord2Vec, GloVe])
def test_new_model_format_migrates_only_model_files(cls, sentences, tmp_path, monkeypatch):
    cls(sentences, lexicon={"w1": ["w2"]}, **SMALL_SETTINGS).save(tmp_path / "old")
    Tuning([Trial(None, None, 0, 0.5, None)]).save(tmp_path / "before.json")
    next_format = FileFormat(
        [*serialization.MODEL_FORMAT.migrations, lambda saved: saved | {"lexicon": None}]
    )
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "MODEL_FORMAT", next_format)
        model = load_model(tmp_path / "old")
        model.save(tmp_path / "new")
        Tuning.load(tmp_path / "before.json").save(tmp_path / "after.json")
    assert model.lexicon is None
    assert (tmp_path / "before.json").read_text() == (tmp_path / "after.json").read_text()
    with pytest.raises(ValueError, match=f"has format {next_format.number}"):
        load_model(tmp_path / "new")


def test_state_array_is_saved_to_a_side_file(sentences, tmp_path, monkeypatch):
    monkeypatch.setattr(LexiconWord2Vec, "_state_fields", (*LexiconWord2Vec._state_fields, "extra"))
    model = LexiconWord2Vec(sentences, **SMALL_SETTINGS)
    model.extra = np.arange(500)
    model.save(tmp_path / "m", sep_limit=500)
    assert (tmp_path / "m.gensim_lexicon_state.extra.npy").exists()
    loaded = LexiconWord2Vec.load(tmp_path / "m", mmap="r")
    assert isinstance(loaded.extra, np.memmap) and loaded.extra.tolist() == list(range(500))
    assert not [name for name in vars(loaded) if name.startswith(serialization.STATE_ATTRIBUTE)]


def test_load_rejects_files_of_another_class(sentences, tmp_path):
    Lsa(sentences, vector_size=2).save(tmp_path / "lsa")
    KeyedVectors(2).save(str(tmp_path / "kv"))
    for cls, name, actual in [
        (GloVe, "lsa", "Lsa"),
        (LexiconWord2Vec, "lsa", "Lsa"),
        (Lsa, "kv", "KeyedVectors"),
    ]:
        with pytest.raises(AttributeError, match=f"holds a {actual}, which {cls.__name__} cannot load"):
            cls.load(tmp_path / name)


@pytest.mark.parametrize(
    ("cls", "gensim_class", "options"),
    [(LexiconWord2Vec, Word2Vec, {}), (LexiconFastText, FastText, {"bucket": 20})],
)
def test_random_state_is_saved_portably_and_restored(cls, gensim_class, options, sentences, tmp_path):
    model, handle = cls(sentences, **SMALL_SETTINGS, **options), io.BytesIO()
    model.random.normal()  # caches a second Gaussian value in the state
    model.save(tmp_path / "m")
    model.save(handle)
    for saved in ((tmp_path / "m").read_bytes(), handle.getvalue()):
        names = {arg for _, arg, _ in pickletools.genops(saved) if isinstance(arg, str)}
        assert "RandomState" in names and "numpy.random._pickle" not in names
    copies = [
        cls.load(tmp_path / "m"),
        gensim_class.load(str(tmp_path / "m")),
        pickle.loads(handle.getvalue()),
    ]
    expected = model.random.normal(size=3).tolist()
    assert [other.random.normal(size=3).tolist() for other in copies] == [expected] * 3
    for other in (model, *copies):
        other.train(sentences, total_examples=len(sentences), epochs=1)
    assert (copies[0].wv.vectors == model.wv.vectors).all()


def test_user_attributes_are_saved_and_process_state_is_not(sentences, tmp_path):
    model = LexiconWord2Vec(sentences, lexicon={"w1": ["w2"]}, checkpoint=tmp_path / "m", **SMALL_SETTINGS)
    model.source, model._revision = "news", 3
    model.save(tmp_path / "m")
    for loaded in (LexiconWord2Vec.load(tmp_path / "m"), saved := Word2Vec.load(str(tmp_path / "m"))):
        assert (loaded.source, loaded._revision) == ("news", 3)
    added = vars(saved).keys() - vars(Word2Vec(sentences, **SMALL_SETTINGS)).keys()
    assert {name for name in added if not name.startswith(("gensim_lexicon_state", "__"))} == {
        "source",
        "_revision",
    }
