"""Writers of single files, on a local disk and on a remote store."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim.models import KeyedVectors, Word2Vec

from gensim_lexicon import LexiconWord2Vec, export_vectors, load_model
from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.saving import REMOTE_PROBE_NAME, check_writable
from tests.helpers.remote import register_memory_transport

KILLED_WRITER = """
import os, sys
from gensim_lexicon.io.atomic import open_atomic_writer
with open_atomic_writer(sys.argv[1], "w") as file:
    file.write("partial")
    file.flush()
    os._exit(0)
"""


@pytest.fixture
def objects(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    yield register_memory_transport(monkeypatch)
    assert os.listdir(tmp_path) == []


@pytest.fixture
def model(sentences):
    return LexiconWord2Vec(sentences, vector_size=4, epochs=1, workers=1)


def write_text(path, text):
    with open_atomic_writer(path, "w") as file:
        file.write(text)


def test_next_write_removes_the_files_of_a_killed_one(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    subprocess.run([sys.executable, "-c", KILLED_WRITER, path], check=True)
    assert path.read_text() == "old" and len(os.listdir(tmp_path)) == 2
    write_text(path, "new")
    assert path.read_text() == "new" and os.listdir(tmp_path) == ["out.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="limits the length of the complete path")
def test_name_may_have_the_maximum_length(tmp_path):
    write_text(path := tmp_path / ("x" * 255), "text")
    assert path.read_text() == "text"


@pytest.mark.skipif(sys.platform == "win32", reason="needs directory locks")
def test_concurrent_writes_are_serialized(tmp_path):
    texts = [str(number) * 1000 for number in range(10)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: write_text(tmp_path / "out.txt", text), texts))
    assert (tmp_path / "out.txt").read_text() in texts and os.listdir(tmp_path) == ["out.txt"]


@pytest.mark.parametrize("uri", ["mem://bucket/m.model", "mem://bucket/m.model.gz"])
def test_remote_model_is_one_object_that_gensim_loads(objects, model, uri):
    model.save(uri, sep_limit=1)
    assert list(objects) == [uri]
    for load in (Word2Vec.load, LexiconWord2Vec.load, load_model):
        np.testing.assert_array_equal(load(uri).wv.vectors, model.wv.vectors)


@pytest.mark.parametrize("uri", ["mem://bucket/v.txt", "mem://bucket/v.txt.gz"])
def test_remote_export_loads_in_gensim(objects, model, uri):
    export_vectors(model, uri)
    np.testing.assert_array_equal(KeyedVectors.load_word2vec_format(uri).vectors, model.wv.vectors)


def test_remote_object_survives_the_check_and_a_failed_write(objects):
    objects["mem://bucket/a/out.txt"] = b"old"
    check_writable("mem://bucket/a/out.txt")
    with pytest.raises(TypeError):
        write_text("mem://bucket/a/out.txt", None)
    assert objects == {"mem://bucket/a/out.txt": b"old", f"mem://bucket/a/{REMOTE_PROBE_NAME}": b""}


def test_s3_check_starts_an_upload_and_aborts_it(monkeypatch):
    objects = register_memory_transport(monkeypatch, "s3")
    check_writable("s3://bucket/out.txt")
    assert objects == {}
    with pytest.raises(OSError, match="cannot save to s3://other/out"):
        check_writable("s3://other/out.txt")


def test_remote_checkpoint_is_checked_before_the_corpus_is_read(objects):
    corpus = (pytest.fail("the corpus was read") for _ in range(1))
    with pytest.raises(OSError, match="cannot save to mem://other/m: NoSuchBucket"):
        LexiconWord2Vec(corpus, checkpoint="mem://other/m")


def test_unknown_scheme_is_an_error():
    with pytest.raises(ValueError, match="unknown://bucket/m: Unable to handle scheme"):
        check_writable("unknown://bucket/m")
