"""Saves a model in gensim's format as a transaction, so that a failed or killed save keeps the old model.

A pickle and its side files have fixed names, so no single rename can replace them. A commit moves the old
pickle and then the old arrays out, and the new arrays and then the new pickle in. After each rename, one
complete set of files can be located. In between there is no pickle, so gensim cannot mix the two sets.
"""

import copy
import errno
import logging
import os
import pickle
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import smart_open
from gensim import utils
from scipy import sparse

from gensim_lexicon.io.atomic import (
    check_local_target,
    get_local_path,
    is_remote,
    lock_directory,
    open_directory,
    report_write_errors,
    stage_file,
    sync_staged_file,
)
from gensim_lexicon.io.files import COMPRESSION_SIGNATURES, FilePath, open_decompressed
from gensim_lexicon.io.side_files import find_shared_suffixes, list_array_suffixes, read_referenced_suffixes

logger = logging.getLogger(__name__)

REMOTE_PROBE_NAME = ".gensim_lexicon_write_test"
# The classes and functions that the pickle of an ordinary model refers to, each as "module name".
ALLOWED_GLOBALS = r"""
    gensim\.models\.(word2vec|fasttext|keyedvectors)\ (Word2Vec|FastText|(FastText)?KeyedVectors)
    | gensim\.utils\ call_on_class_only | numpy\ (ndarray|dtype)
    | numpy\._?core\.(multiarray|numeric)\ (scalar|_reconstruct|_frombuffer)
    | numpy\.random(\.(mtrand|_mt19937|_pickle))?\ (RandomState|MT19937|__\w+_ctor)
    | (builtins|__builtin__)\ (int|long|bytes|object|hash|set|frozenset)
    | collections\ (defaultdict|OrderedDict) | _codecs\ encode | copy_reg\ _reconstructor
"""


def save_atomically(
    obj: utils.SaveLoad,
    path_or_handle: FilePath | IO[bytes],
    separately: list[str] | None = None,
    sep_limit: int = 10 * 1024**2,
    ignore: Iterable[str] = frozenset(),
    pickle_protocol: int = utils.PICKLE_PROTOCOL,
) -> None:
    """Like ``SaveLoad.save``, but atomic, and without removing attributes from `obj` while it runs."""
    options = {"separately": str(separately), "sep_limit": sep_limit, "ignore": ignore}
    obj.add_lifecycle_event("saving", fname_or_handle=str(path_or_handle), **options)
    obj = _make_portable_copy(obj)

    def write_single_file(staged_path: Path) -> None:
        obj._smart_save(str(staged_path), None, sys.maxsize, ignore, pickle_protocol)

    if not isinstance(path_or_handle, str | os.PathLike):
        pickle.dump(obj, path_or_handle, protocol=pickle_protocol)
    elif path := get_local_path(path_or_handle):
        check_writable(path_or_handle)
        with _SaveTransaction(_resolve_symlink(path)).open_staging_area() as transaction:
            obj._smart_save(str(transaction.staged_path), separately, sep_limit, ignore, pickle_protocol)
            suffixes = list_array_suffixes(transaction.staged_path)
            if any(find_shared_suffixes(name, suffixes) for name in {path, transaction.path}):
                logger.warning("%s is saved as one file: its side files would replace another model's", path)
                transaction.delete_temporary_files()
                write_single_file(transaction.staged_path)
            with _link_side_files(path, transaction.path, transaction.staged_path):
                transaction.commit()
    else:  # gensim reads side files only from a local directory
        with stage_file(path_or_handle) as staged_path:
            write_single_file(staged_path)


def load_committed(path: FilePath, mmap: str | None = None, data_only: bool = False) -> Any:
    """Like ``SaveLoad.load``, but return the last committed save, even during or after an incomplete one."""
    local_path = get_local_path(path)
    if local_path is None:
        return utils.SaveLoad.load(os.fspath(path), mmap=mmap)
    while True:  # retry if a concurrent save moved the files
        transaction = _SaveTransaction(_resolve_symlink(local_path))
        name, fingerprint = transaction.path.name, transaction.compute_fingerprint()
        try:
            with open_decompressed(transaction.find_committed_file(name)) as file:
                obj = read_pickle(file, name, transaction.find_committed_file, mmap, data_only)
        except Exception:
            if transaction.compute_fingerprint() == fingerprint:
                raise
            continue
        if transaction.compute_fingerprint() == fingerprint:
            obj.add_lifecycle_event("loaded", fname=os.fspath(path))
            return obj


def check_writable(path: FilePath, is_directory: bool = False) -> None:
    """Raise an `OSError` if a save to `path` would fail. Call it before the work that produces the data."""
    local_path = get_local_path(path)
    if is_directory and not local_path:
        raise OSError(errno.ENOTDIR, f"cannot save to {path}: expected a local directory")
    if local_path:
        check_local_target(path, _resolve_symlink(local_path), is_directory)
    elif is_remote(path):
        with report_write_errors(path, Exception):
            _probe_remote_directory(path)


def _probe_remote_directory(uri: FilePath) -> None:
    """Open a sibling of `uri` for writing, since opening `uri` itself could truncate it.

    S3 checks the permission when an upload starts, so the upload is aborted and leaves nothing. Other
    transports check it only by creating the file, which smart_open cannot delete.
    """
    location, separator, query = os.fspath(uri).partition("?")
    probe_uri = f"{location.rpartition('/')[0]}/{REMOTE_PROBE_NAME}{separator}{query}"
    with suppress(_AbortUpload), smart_open.open(probe_uri, "wb"):
        if probe_uri.startswith("s3"):
            raise _AbortUpload


class _AbortUpload(Exception):
    """smart_open discards an upload whose `with` block raises."""


class _SaveTransaction:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.directory = path.parent / f".{path.name}.saving"
        self.staged_path = self.directory / "new" / path.name
        self.backup_path = self.directory / "old" / path.name

    @contextmanager
    def open_staging_area(self) -> Iterator[Self]:
        """Lock and prepare `staged_path` for writing. Roll back an incomplete commit on entry and on exit."""
        with ExitStack() as stack:
            lock_directory(self.directory, stack)
            self._roll_back()
            self.delete_temporary_files()
            try:
                is_private = self.path.exists() and not self.path.stat().st_mode & stat.S_IROTH
                self.staged_path.parent.mkdir(0o700 if is_private else 0o777, exist_ok=True)
                self.backup_path.parent.mkdir(exist_ok=True)
                yield self
            finally:
                self._roll_back()
                with suppress(OSError):  # remaining files are harmless, and the next save deletes them
                    self.delete_temporary_files()
                    for directory in (self.staged_path.parent, self.backup_path.parent, self.directory):
                        directory.rmdir()

    def commit(self) -> None:
        suffixes = list_array_suffixes(self.staged_path)
        for suffix in ["", *suffixes]:
            new_file, old_file = Path(f"{self.staged_path}{suffix}"), Path(f"{self.path}{suffix}")
            # The .npy file of a sparse matrix is a pickle, so it cannot be checked as an array.
            if suffix.endswith(".npy") and suffix.removesuffix("npy") + "indptr.npy" not in suffixes:
                _check_array_complete(new_file)
            sync_staged_file(new_file, mode_source=old_file if old_file.exists() else self.path)
        if stale_suffixes := list_array_suffixes(self.path) - suffixes:
            stale_suffixes &= read_referenced_suffixes(self.path)
            stale_suffixes -= find_shared_suffixes(self.path, stale_suffixes)
        if suffixes or stale_suffixes:
            _move_files(self.path, self.backup_path, ["", *suffixes, *stale_suffixes])
            _move_files(self.staged_path, self.path, suffixes)
        os.replace(self.staged_path, self.path)
        with suppress(OSError), ExitStack() as stack:  # some systems cannot sync a directory
            os.fsync(open_directory(self.path.parent, stack))

    def find_committed_file(self, name: str) -> str:
        """Return the current path of a file of the last committed model."""
        backup = self.backup_path.with_name(name)
        if not (self._is_commit_incomplete() and os.path.lexists(backup)):
            return str(self.path.with_name(name))
        return str(self.path.parent / backup.readlink() if backup.is_symlink() else backup)

    def compute_fingerprint(self) -> object:
        """Return a value that changes whenever a save moves one of the model's files."""
        for pickle_path in (self.path, self.staged_path):
            with suppress(FileNotFoundError):
                status = pickle_path.stat()
                backup_suffixes = list_array_suffixes(self.backup_path)
                return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, backup_suffixes
        return None

    def _is_commit_incomplete(self) -> bool:
        return not os.path.lexists(self.path) and self.staged_path.exists()

    def _roll_back(self) -> None:
        """Undo the renames in reverse order, so that the rollback can also be killed at any point."""
        if self._is_commit_incomplete():
            moved = read_referenced_suffixes(self.staged_path) - list_array_suffixes(self.staged_path)
            _move_files(self.path, self.staged_path, moved)
            _move_files(self.backup_path, self.path, [*list_array_suffixes(self.backup_path), ""])

    def delete_temporary_files(self) -> None:
        # The staged pickle is deleted first, because it marks a commit as incomplete.
        for pickle_path in (self.staged_path, self.backup_path):
            for suffix in ["", *list_array_suffixes(pickle_path)]:
                Path(f"{pickle_path}{suffix}").unlink(missing_ok=True)
        for listing in self.directory.glob("side-files.*"):  # left by a killed save in format 1
            listing.unlink()


def _move_files(source: Path, target: Path, suffixes: Iterable[str]) -> None:
    for suffix in suffixes:
        if os.path.lexists(f"{source}{suffix}"):
            os.replace(f"{source}{suffix}", f"{target}{suffix}")


def _check_array_complete(path: Path) -> None:
    try:
        np.load(path, mmap_mode="r")  # np.save does not report a failure to write its last bytes
    except ValueError as error:
        raise OSError(f"{path.name} cannot be read back ({error}); is the disk full?") from error


def _resolve_symlink(path: Path) -> Path:
    """Follow a symbolic link, unless the model is readable only under the name of the link."""
    target = Path(os.path.realpath(path))
    changes_compression = any(
        (path.suffix == suffix) != (target.suffix == suffix) for suffix in COMPRESSION_SIGNATURES
    )
    if not path.is_symlink() or changes_compression:
        return path
    link_only_suffixes = {
        suffix
        for suffix in list_array_suffixes(path)
        if Path(f"{path}{suffix}").resolve() != Path(f"{target}{suffix}").resolve()
    }
    return path if link_only_suffixes and link_only_suffixes & read_referenced_suffixes(path) else target


@contextmanager
def _link_side_files(link: Path, target: Path, staged_path: Path) -> Iterator[None]:
    """Link each staged side file too, because gensim derives its name from the unresolved path."""
    for suffix in list_array_suffixes(staged_path) if link != target else ():
        side_link, side_target = Path(f"{link}{suffix}"), Path(f"{target}{suffix}")
        if side_link.resolve() != side_target.resolve():
            side_link.unlink(missing_ok=True)
            side_link.symlink_to(os.path.relpath(side_target, link.parent.resolve()))
    yield
    for suffix in list_array_suffixes(link):
        side_link, side_target = Path(f"{link}{suffix}"), Path(f"{target}{suffix}")
        if side_link.is_symlink() and not side_link.exists() and side_link.resolve() == side_target:
            side_link.unlink()


def _make_portable_copy(obj: Any) -> Any:
    """Return a copy whose pickle loads in NumPy 1 and 2, and which gensim may mutate. Arrays are shared."""
    clone = copy.copy(obj)
    for name, value in vars(obj).items():
        if hasattr(value, "_save_specials") or sparse.issparse(value):
            vars(clone)[name] = _make_portable_copy(value)
        elif isinstance(value, np.random.RandomState) and isinstance(value._bit_generator, np.random.MT19937):
            vars(clone)[name] = _PortableRandomState(value)
    return clone


class _PortableRandomState:
    """Unpickles as a RandomState through the public API. NumPy 1 rejects the calls in NumPy 2's pickle."""

    def __init__(self, random_state: np.random.RandomState) -> None:
        self.state = random_state.get_state()

    def __reduce__(self) -> tuple[Any, ...]:
        return np.random.RandomState, (), self.state


def read_pickle(
    file: IO[bytes], name: str, resolve_path: Callable[[str], str], mmap: str | None, data_only: bool
) -> Any:
    """Load the pickle called `name`, and its side files, whose names `resolve_path` maps to paths.

    `data_only` rejects a pickle that refers to anything outside ALLOWED_GLOBALS.
    """
    obj = (_RestrictedUnpickler if data_only else pickle.Unpickler)(file, encoding="latin1").load()
    if not isinstance(obj, utils.SaveLoad):
        raise ValueError(f"{name} contains a {type(obj).__name__}; expected a model saved by gensim")
    is_compressed, make_side_name = utils.SaveLoad._adapt_by_suffix(name)

    def resolve_side_file(*parts: str) -> str:
        path = resolve_path(make_side_name(*parts))
        if data_only:  # gensim unpickles the side file of a sparse matrix
            np.load(path, mmap_mode="r", allow_pickle=False)
        return path

    obj._load_specials(name, mmap, is_compressed, resolve_side_file)
    return obj


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not re.fullmatch(ALLOWED_GLOBALS, f"{module} {name}", re.VERBOSE):
            raise pickle.UnpicklingError(
                f"it has the suffix of a vector file, but is a pickle that calls {module}.{name}. "
                "If you trust it, rename it and its side files with the suffix .model"
            )
        return super().find_class(module, name)
