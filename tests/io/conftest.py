import os

import pytest

from gensim_lexicon import load_model


@pytest.fixture(autouse=True)
def disable_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("vectors") / "v"


@pytest.fixture(scope="module")
def load_bytes(path):
    def write_and_load(content, suffix=""):
        path.with_suffix(suffix).write_bytes(content)
        return load_model(path.with_suffix(suffix))

    return write_and_load
