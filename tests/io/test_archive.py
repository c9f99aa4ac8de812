"""The zip archive that stores lexicons, linkers and encoded corpora."""

import json
import os

import numpy as np
import pytest

from gensim_lexicon.io import archive
from gensim_lexicon.io.archive import load_state, save_state

STATE = {"words": ["é", 7], "vectors": np.arange(6, dtype=np.float32).reshape(2, 3).T}


def test_saved_state_is_an_npz_file_with_the_header_first(tmp_path):
    save_state(STATE, tmp_path / "state")
    with np.load(tmp_path / "state") as members:
        assert members.files == ["header", "vectors"]
        assert json.loads(members["header"].tobytes()) == {"words": STATE["words"]}
        np.testing.assert_array_equal(members["vectors"], STATE["vectors"], strict=True)


def test_state_can_be_written_to_the_null_device():
    save_state(STATE, os.devnull)


def test_truncated_file_raises_a_value_error_that_names_it(tmp_path):
    path = tmp_path / "state"
    save_state(STATE, path)
    data = path.read_bytes()
    for length in range(0, len(data), 37):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="state is corrupt, or was not written by save_state"):
            load_state(path, dict, "save_state")


def test_oversized_archive_is_rejected(tmp_path, monkeypatch):
    save_state(STATE, tmp_path / "state.gz")
    monkeypatch.setattr(archive, "MAX_STATE_BYTES", 100)
    with pytest.raises(ValueError, match=r"state\.gz: the uncompressed size is \d+ bytes; the limit is 100"):
        load_state(tmp_path / "state.gz", dict, "save_state")
