"""A saved model loads under any name, but one with the suffix of a vector file executes no code."""

import gzip
import os
import pickle
import threading

import pytest
from gensim.models import Word2Vec
from gensim.test.utils import common_texts
from scipy import sparse

from gensim_lexicon import GloVe, LexiconFastText, LexiconWord2Vec, load_model
from gensim_lexicon.cli import main

SMALL_MODEL = {"vector_size": 4, "min_count": 1, "epochs": 1, "workers": 1}
LEXICON = {"lexicon": {"human": ["interface"]}}


@pytest.mark.parametrize(
    ("model_class", "parameters", "options"),
    [
        (LexiconWord2Vec, {"hs": 1, **LEXICON}, {}),
        (LexiconWord2Vec, LEXICON, {"sep_limit": 5}),
        (LexiconWord2Vec, LEXICON, {"pickle_protocol": 0}),
        (LexiconWord2Vec, LEXICON, {"pickle_protocol": 2}),
        (LexiconWord2Vec, LEXICON, {"pickle_protocol": 5}),
        (LexiconFastText, {"bucket": 9, **LEXICON}, {}),
        (GloVe, LEXICON, {}),
        (Word2Vec, {}, {}),
    ],
)
def test_saved_model_loads_with_a_vector_file_suffix(tmp_path, model_class, parameters, options):
    model = model_class(common_texts, **SMALL_MODEL, **parameters)
    for name in ("model.bin", "model.txt.gz"):
        model.save(str(tmp_path / name), **options)
        loaded = load_model(tmp_path / name)
        assert isinstance(loaded, model_class) and (loaded.wv.vectors == model.wv.vectors).all()
        assert bool(loaded.lexicon) == bool(parameters)


def test_compression_is_detected_from_content(load_bytes, path):
    LexiconWord2Vec(common_texts, **SMALL_MODEL).save(path)
    uncompressed = path.read_bytes()
    assert len(load_bytes(gzip.compress(uncompressed)).wv) == len(load_bytes(uncompressed, ".gz").wv) == 12
    with pytest.raises(ValueError, match=r"cannot be opened as a saved model: .*truncated"):
        load_bytes(uncompressed[:-100])


def test_pickle_with_a_vector_file_suffix_executes_no_code(load_bytes, tmp_path):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match=r"is a pickle that calls \w+.mkdir"):
        load_bytes(pickle.dumps(MakesDirectory()), ".vec")
    model = Word2Vec(common_texts, **SMALL_MODEL)
    model.counts = sparse.csr_matrix([[1]])
    model.save(str(tmp_path / "m.bin"), separately=["counts"])
    (tmp_path / "m.bin.counts.npy").write_bytes(pickle.dumps(MakesDirectory()))
    with pytest.raises(ValueError, match="pickled"):
        load_model(tmp_path / "m.bin")
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX files")
def test_pipe_is_read_in_a_single_pass(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for content in (b"human 1 0\n", pickle.dumps(Word2Vec(common_texts, **SMALL_MODEL).wv)):
        writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content])
        writer.start()
        assert "human" in load_model(tmp_path / "pipe")
        writer.join()


def test_cli_loads_and_exports_each_format(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LexiconFastText(common_texts, **SMALL_MODEL, bucket=9).save("model.bin")
    (tmp_path / "glove").write_text("sun 1 0\n. . . 1 1\nmoon 0 1\n")
    for command in ("export model.bin ft.gz --format fasttext", "similar ft.gz humane", "export glove g.vec"):
        main(command.split())
    main(["similar", "g.vec", "sun", "-n", "1"])
    assert ". . ." in capsys.readouterr().out.splitlines()[-1]
