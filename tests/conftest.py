import os
import threading

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Dask's sampling profiler and GIL monitor are costly with in-process workers. Subprocesses inherit these.
os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
os.environ["DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED"] = "False"
os.environ["DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL"] = "500ms"


@pytest.fixture
def sentences():
    """200 sentences of 10 tokens, from 50 words."""
    return [[f"w{i}" for i in row] for row in np.random.default_rng(0).integers(50, size=(200, 10))]


@pytest.fixture
def write_corpus(tmp_path):
    def write(sentences, name="corpus.txt"):
        path = tmp_path / name
        path.write_text("".join(" ".join(words) + "\n" for words in sentences), encoding="utf-8")
        return path

    return write


@pytest.fixture(autouse=True)
def assert_no_leaked_threads():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gensim_lexicon")]
