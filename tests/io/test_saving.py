"""Saves of a gensim Word2Vec that fail or are killed at each file operation."""

import builtins
import copy
import errno
import io
import itertools
import os
import pickle
import shutil
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gensim_lexicon import Lexicon, export_vectors
from gensim_lexicon.io.saving import check_writable, load_committed, save_atomically

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")
ALL_SIDE_FILES, ONE_SIDE_FILE, NO_SIDE_FILES = {"sep_limit": 10}, {"separately": ["syn1neg"]}, {}
ALL_FILE_NAMES = ["m", "m.syn1neg.npy", "m.wv.vectors.npy"]
OPERATIONS = [(builtins, "open"), (io, "open"), (np, "save"), (pickle, "dump")] + [
    (os, name) for name in ("open", "mkdir", "rmdir", "replace", "unlink", "fsync", "chmod", "symlink")
]


def make_model(version):
    model = Word2Vec(vector_size=4, min_count=1)
    model.build_vocab([list("abcdef")])
    model.version = model.wv.vectors[:] = model.syn1neg[:] = version
    return model


def get_version(model):
    """Return the model's version, after checking that all its arrays are from that version."""
    assert (model.wv.vectors == model.version).all() and (model.syn1neg == model.version).all()
    return model.version


def load_gensim_version(path):
    try:
        return get_version(Word2Vec.load(str(path)))
    except FileNotFoundError:
        return None


def list_names(directory):
    return sorted(os.listdir(directory))


@contextmanager
def patch_file_operations(action):
    """Call `action` before each file operation, except those that it performs itself."""
    in_action = False

    def wrap_operation(operation):
        def wrapper(*args, **kwargs):
            nonlocal in_action
            if not in_action:
                in_action = True
                try:
                    action()
                finally:
                    in_action = False
            return operation(*args, **kwargs)

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        for module, name in OPERATIONS:
            patch.setattr(module, name, wrap_operation(getattr(module, name)))
        yield


def inject_failure(step, error):
    steps = itertools.count()

    def raise_at_step():
        if next(steps) == step:
            raise error

    return patch_file_operations(raise_at_step), lambda: next(steps) > step


def collect_crash_states(model, path, options):
    """Return a copy of each distinct directory state that a kill during the save could leave."""
    states = {}

    def copy_directory():
        files = tuple((file, file.lstat().st_size) for file in sorted(path.parent.rglob("*")))
        if files not in states:
            states[files] = Path(f"{path.parent}-{len(states)}") / path.name
            shutil.copytree(path.parent, states[files].parent, symlinks=True)

    with patch_file_operations(copy_directory):
        save_atomically(model, path, **options)
    return list(states.values())


@pytest.fixture
def path(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models" / "m"


@pytest.mark.parametrize("name", ["m", "m.gz", "m.bz2", "m [1]*.npy" if os.name == "posix" else "m [1].npy"])
@pytest.mark.parametrize(
    "options", [NO_SIDE_FILES, ALL_SIDE_FILES, ONE_SIDE_FILE, {"ignore": ["comment"], **ALL_SIDE_FILES}]
)
def test_files_match_gensim_save(tmp_path, path, name, options):
    model, path = make_model(1), path.with_name(name)
    model.comment, model.counts = "kept", sparse.csr_matrix(np.ones((4, 4)))
    save_atomically(model, path, **options)
    copy.deepcopy(model).save(str(tmp_path / name), **options)
    assert list_names(path.parent) == [file for file in list_names(tmp_path) if file != "models"]
    for loaded in (Word2Vec.load(str(path)), load_committed(path), load_committed(tmp_path / name)):
        assert get_version(loaded) == 1 and loaded.counts.sum() == 16
        assert loaded.comment == (None if "ignore" in options else "kept")
    saving, loading = load_committed(path).lifecycle_events[-2:]
    assert saving["fname_or_handle"] == loading["fname"] == str(path)
    save_atomically(model, path)
    assert list_names(path.parent) == [name]


def test_fasttext_and_keyed_vectors_round_trip(path):
    model = FastText([["cat", "hat"]], vector_size=4, min_count=1, bucket=20, epochs=1, workers=1)
    save_atomically(model, path, **ALL_SIDE_FILES)
    assert np.array_equal(load_committed(path).wv["mat"], model.wv["mat"])
    save_atomically(model.wv, path)
    assert np.array_equal(KeyedVectors.load(str(path))["mat"], model.wv["mat"])
    assert list_names(path.parent) == ["m"]


def test_save_to_a_file_object():
    handle = io.BytesIO()
    save_atomically(make_model(1), handle)
    assert get_version(pickle.loads(handle.getvalue())) == 1


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (old, new, OSError(errno.ENOSPC, "full"))
        for old in (ALL_SIDE_FILES, NO_SIDE_FILES)
        for new in (ALL_SIDE_FILES, NO_SIDE_FILES)
    ]
    + [(ALL_SIDE_FILES, ALL_SIDE_FILES, KeyboardInterrupt())],
)
def test_failure_at_each_operation(path, old, new, error):
    first, model, outcomes = make_model(1), make_model(2), set()
    attributes = set(vars(model)), set(vars(model.wv))
    for step in itertools.count():
        save_atomically(first, path, **old)
        assert list_names(path.parent) == (ALL_FILE_NAMES if old else ["m"])
        failure, has_failed = inject_failure(step, error)
        finished = False
        with failure, suppress(type(error)):
            save_atomically(model, path, **new)
            finished = True
        version = get_version(load_committed(path))
        assert load_gensim_version(path) == version
        assert version == 2 if finished else version == 1 or isinstance(error, KeyboardInterrupt)
        assert (set(vars(model)), set(vars(model.wv))) == attributes
        outcomes.add(version)
        if not has_failed():
            break
    assert outcomes == {1, 2}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ALL_SIDE_FILES, ALL_SIDE_FILES),
        (ALL_SIDE_FILES, ONE_SIDE_FILE),
        (ALL_SIDE_FILES, NO_SIDE_FILES),
        (NO_SIDE_FILES, ALL_SIDE_FILES),
        (NO_SIDE_FILES, NO_SIDE_FILES),
    ],
)
def test_kill_at_each_operation(path, old, new):
    save_atomically(make_model(1), path, **old)
    versions, last = [], make_model(3)
    for crash_state in collect_crash_states(make_model(2), path, new):
        versions.append(get_version(load_committed(crash_state)))
        assert load_gensim_version(crash_state) == versions[-1] or ((old or new) and not crash_state.exists())
        save_atomically(last, crash_state)
        assert list_names(crash_state.parent) == ["m"] and load_gensim_version(crash_state) == 3
    assert versions == sorted(versions) and set(versions) == {1, 2}


def test_kill_during_rollback(path):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    incomplete_states = [
        crash_state
        for crash_state in collect_crash_states(make_model(2), path, ALL_SIDE_FILES)
        if not crash_state.exists()
    ]
    assert len(incomplete_states) == 5
    for incomplete_state in incomplete_states:
        for crash_state in collect_crash_states(make_model(3), incomplete_state, ONE_SIDE_FILE):
            version = get_version(load_committed(crash_state))
            assert version in (1, 3) and load_gensim_version(crash_state) in (version, None)


def test_next_save_cleans_up_a_killed_first_save(path):
    for crash_state in collect_crash_states(make_model(1), path, ALL_SIDE_FILES):
        if not crash_state.exists():
            with pytest.raises(FileNotFoundError):
                load_committed(crash_state)
        save_atomically(make_model(2), crash_state)
        assert list_names(crash_state.parent) == ["m"]


def test_stale_temporary_files_do_not_override_later_changes(path):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    for crash_state in collect_crash_states(make_model(2), path, ALL_SIDE_FILES):
        if crash_state.exists():
            crash_state.unlink()
            with pytest.raises(FileNotFoundError):
                load_committed(crash_state)
        make_model(3).save(str(crash_state), **ALL_SIDE_FILES)
        with pytest.raises(ValueError, match="protocol"):
            save_atomically(make_model(4), crash_state, pickle_protocol=99)
        assert get_version(load_committed(crash_state)) == 3


def test_unpicklable_attribute_keeps_the_old_model(path):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    model = make_model(2)
    model.lock = threading.Lock()
    for target in (path, io.BytesIO()):
        with pytest.raises(TypeError, match="cannot pickle"):
            save_atomically(model, target, **ALL_SIDE_FILES)
    assert (get_version(model), load_gensim_version(path), list_names(path.parent)) == (2, 1, ALL_FILE_NAMES)


def test_silently_truncated_array_is_detected(path, monkeypatch):
    def save_truncated(file, array, save=np.save):
        save(file, array)
        os.truncate(file, os.path.getsize(file) - 4)

    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    monkeypatch.setattr(np, "save", save_truncated)
    with pytest.raises(OSError, match="disk full"):
        save_atomically(make_model(2), path, **ALL_SIDE_FILES)
    assert load_gensim_version(path) == 1


@needs_posix
@pytest.mark.parametrize("mmap", ["r", "c", "r+"])
def test_save_over_memory_mapped_files(path, mmap):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    mapped = load_committed(path, mmap=mmap)
    assert isinstance(mapped.wv.vectors, np.memmap)
    save_atomically(mapped, path, **ALL_SIDE_FILES)
    assert get_version(Word2Vec.load(str(path), mmap="r")) == 1
    save_atomically(make_model(2), path, **ALL_SIDE_FILES)
    assert (get_version(mapped), load_gensim_version(path)) == (1, 2)


@needs_posix
def test_load_retries_after_a_concurrent_save(path):
    first, second = make_model(1), make_model(2)
    for step in range(2):
        save_atomically(first, path, **ALL_SIDE_FILES)
        steps = iter([False] * step + [True])
        with patch_file_operations(
            lambda s=steps: next(s, False) and save_atomically(second, path, **ALL_SIDE_FILES)
        ):
            loaded = load_committed(path)
        assert get_version(loaded) == 2


@needs_posix
def test_concurrent_saves_are_serialized(path):
    def save_and_load(version):
        save_atomically(make_model(version), path, **ALL_SIDE_FILES)
        return get_version(load_committed(path))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, range(12))) <= set(range(12))
    assert list_names(path.parent) == ALL_FILE_NAMES


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["m", "m.v2", "m.gz"]),
            st.sampled_from([ALL_SIDE_FILES, ONE_SIDE_FILE, NO_SIDE_FILES]),
        )
    )
)
def test_sibling_files_are_unchanged(tmp_path_factory, saves):
    directory, latest = tmp_path_factory.mktemp("siblings"), {}
    user_files = ["m.notes.npy", "m.syn1.npy", "m.bak", "m.saving"]
    for name in user_files:
        (directory / name).write_text("mine")
    for version, (name, options) in enumerate(saves):
        save_atomically(make_model(version), directory / name, **options)
        latest[name] = version, 1 + [NO_SIDE_FILES, ONE_SIDE_FILE, ALL_SIDE_FILES].index(options)
    assert all(load_gensim_version(directory / name) == version for name, (version, _) in latest.items())
    assert all((directory / name).read_text() == "mine" for name in user_files)
    assert len(list_names(directory)) == len(user_files) + sum(count for _, count in latest.values())


def test_array_shared_with_exported_vectors_is_kept(path):
    model = make_model(1)
    save_atomically(model, path, **ALL_SIDE_FILES)
    model.wv.save(f"{path}.wv", **ALL_SIDE_FILES)
    save_atomically(make_model(2), path)
    assert list_names(path.parent) == ["m", "m.wv", "m.wv.vectors.npy"]
    assert (KeyedVectors.load(f"{path}.wv").vectors == 1).all()


@pytest.mark.parametrize("name", ["m", "m.gz"])
def test_save_does_not_replace_a_side_file_of_the_enclosing_model(path, name, caplog):
    path = path.with_name(name)
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    save_atomically(make_model(2).wv, f"{path}.wv", **ALL_SIDE_FILES)
    assert load_gensim_version(path) == 1 and (KeyedVectors.load(f"{path}.wv").vectors == 2).all()
    assert ("saved as one file" in caplog.text) == (name == "m")  # the side files of m.gz end in .npz


def test_save_does_not_replace_a_side_file_of_exported_vectors(path):
    make_model(1).wv.save(f"{path}.wv", **ALL_SIDE_FILES)
    save_atomically(make_model(2), path, **ALL_SIDE_FILES)
    assert load_gensim_version(path) == 2 and (KeyedVectors.load(f"{path}.wv").vectors == 1).all()
    assert list_names(path.parent) == ["m", "m.wv", "m.wv.vectors.npy"]


@needs_posix
def test_save_through_a_link_does_not_replace_a_side_file_beside_the_link(path, tmp_path):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    path.with_name("m.wv").symlink_to(tmp_path / "vectors")
    save_atomically(make_model(2).wv, path.with_name("m.wv"), **ALL_SIDE_FILES)
    assert load_gensim_version(path) == 1


@needs_posix
@pytest.mark.parametrize("name", ["m.syn1neg.npy", "m.wv.vectors.npy", "link"])
@pytest.mark.parametrize(
    "write", [save_atomically, export_vectors, lambda _, path: Lexicon.from_pairs([("a", "b")]).save(path)]
)
def test_writing_to_a_side_file_is_an_error(path, name, write):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    path.with_name("link").symlink_to("m.syn1neg.npy")
    with pytest.raises(FileExistsError, match="is a side file of the model m"):
        write(make_model(2), path.with_name(name))
    assert load_gensim_version(path) == 1


def test_replaced_pickle_is_not_executed(path):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("ran")),)

    path.write_bytes(pickle.dumps(MakesDirectory()))
    path.with_name("m.mine.npy").touch()
    save_atomically(make_model(1), path)
    assert list_names(path.parent) == ["m", "m.mine.npy"]


@needs_posix
def test_permissions_are_preserved(path):
    save_atomically(make_model(1), path)
    path.with_name("default_mode").touch()
    assert path.stat().st_mode == path.with_name("default_mode").stat().st_mode
    path.chmod(0o640)
    save_atomically(make_model(2), path, **ALL_SIDE_FILES)
    assert {stat.S_IMODE(path.with_name(name).stat().st_mode) for name in ALL_FILE_NAMES} == {0o640}


@needs_posix
def test_symlink_is_followed(path):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    link = path.with_name("latest")
    link.symlink_to("m")
    for crash_state in collect_crash_states(make_model(2), link, ALL_SIDE_FILES):
        assert load_gensim_version(crash_state) in (get_version(load_committed(crash_state)), None)
    assert link.is_symlink() and load_gensim_version(link) == load_gensim_version(path) == 2
    save_atomically(make_model(3), link)
    assert list_names(path.parent) == ["latest", "m"] and load_gensim_version(path) == 3


@needs_posix
def test_symlinks_into_a_blob_store_are_replaced(path):
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    for number, name in enumerate(ALL_FILE_NAMES):
        path.with_name(name).rename(path.with_name(f"blob{number}"))
        path.with_name(name).symlink_to(f"blob{number}")
    stored = {blob: blob.read_bytes() for blob in path.parent.glob("blob*")}
    assert {
        get_version(load_committed(crash_state))
        for crash_state in collect_crash_states(make_model(2), path, ALL_SIDE_FILES)
    } == {1, 2}
    assert load_gensim_version(path) == 2 and all(blob.read_bytes() == data for blob, data in stored.items())


@needs_posix
def test_pipe_is_written_not_replaced(path):
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    save_atomically(make_model(1), path, **ALL_SIDE_FILES)
    with open(reader, "rb") as pipe:
        assert get_version(pickle.loads(pipe.read())) == 1 and path.is_fifo()


def test_check_writable(path, monkeypatch):
    check_writable(path)
    assert list_names(path.parent) == []
    with pytest.raises(FileNotFoundError, match=r"cannot save to .* there is no directory"):
        check_writable(path / "m")
    for directory in (path.parent, f"{path}/"):
        with pytest.raises(IsADirectoryError, match="names a directory"):
            check_writable(directory)
    check_writable(path.parent, is_directory=True)
    path.touch()
    with pytest.raises(NotADirectoryError, match="names a file"):
        check_writable(path, is_directory=True)
    monkeypatch.setattr(os, "access", lambda file, mode: False)  # chmod would not stop root
    with pytest.raises(PermissionError, match="read-only"):
        save_atomically(make_model(1), path)


def test_non_model_pickle_is_an_error(path):
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="contains a list"):
        load_committed(path)
