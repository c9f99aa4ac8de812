"""Atomic replacement of a single file, and the checks that every writer applies to its target."""

import errno
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import smart_open

from gensim_lexicon.io.files import FilePath
from gensim_lexicon.io.side_files import iter_owners


@contextmanager
def open_atomic_writer(path: FilePath, mode: str, **options: Any) -> Iterator[IO[Any]]:
    """Open a plain or compressed file that replaces `path` only if the block succeeds."""
    with stage_file(path) as staged_path, smart_open.open(os.fspath(staged_path), mode, **options) as file:
        yield file


@contextmanager
def stage_file(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds."""
    if is_remote(path):
        with tempfile.TemporaryDirectory() as directory:
            yield (staged_path := Path(directory, Path(path).name))
            with (
                report_write_errors(path, Exception),
                open(staged_path, "rb") as source,
                smart_open.open(os.fspath(path), "wb", compression="disable") as destination,
            ):
                shutil.copyfileobj(source, destination)
    elif local_path := get_local_path(path):
        target = local_path.resolve()
        check_local_target(path, target)
        # The name depends only on `target`, so that the next write removes what a killed process left.
        staging_directory = target.with_name(f".saving-{zlib.crc32(os.fsencode(target.name)):08x}")
        with ExitStack() as stack:
            lock_directory(staging_directory, stack)
            stack.callback(shutil.rmtree, staging_directory, ignore_errors=True)
            yield (staged_path := Path(tempfile.mkdtemp(dir=staging_directory), local_path.name))
            sync_staged_file(staged_path, mode_source=target)
            staged_path.replace(target)
    else:
        yield Path(_parse_uri(path).uri_path)


def is_remote(path: FilePath) -> bool:
    return _parse_uri(path).scheme != "file"


def get_local_path(path: FilePath) -> Path | None:
    """Return the absolute path, or None for a remote URI, pipe or device, which no rename can replace."""
    if (uri := _parse_uri(path)).scheme != "file":
        return None
    local_path = Path(uri.uri_path).absolute()
    return None if local_path.exists() and not (local_path.is_file() or local_path.is_dir()) else local_path


def _parse_uri(path: FilePath) -> Any:
    try:
        return smart_open.parse_uri(os.fspath(path))
    except (NotImplementedError, ImportError, ValueError) as error:  # the scheme is unknown or not installed
        raise ValueError(f"{path}: {error}") from error


def check_local_target(path: FilePath, target: Path, is_directory: bool = False) -> None:
    """Raise an `OSError` unless `target`, to which `path` resolves, may be created or replaced."""
    with report_write_errors(path, OSError):
        if is_directory and target.is_file():
            raise OSError(errno.ENOTDIR, "it names a file; expected a directory")
        if not is_directory and (target.is_dir() or os.fspath(path).endswith(("/", os.sep))):
            raise OSError(errno.EISDIR, "it names a directory; expected a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "the file is read-only")
        if not target.parent.is_dir():
            raise OSError(errno.ENOENT, f"there is no directory {target.parent}")
        for owner in chain(iter_owners(Path(_parse_uri(path).uri_path)), iter_owners(target)):
            raise OSError(errno.EEXIST, f"it is a side file of the model {owner.name}")
        with tempfile.TemporaryFile(dir=target if target.is_dir() else target.parent, buffering=0) as probe:
            probe.write(b"\0")


@contextmanager
def report_write_errors(path: FilePath, error_type: type[Exception]) -> Iterator[None]:
    """Convert `error_type` to an `OSError` that names `path`. A remote transport can raise any type."""
    try:
        yield
    except error_type as error:
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, f"cannot save to {path}: {error.strerror}") from error
        raise OSError(f"cannot save to {path}: {error}") from error


def sync_staged_file(path: Path, mode_source: Path) -> None:
    """Flush a file to disk, and give it the permissions of `mode_source` if that exists."""
    with open(path, "rb+") as file:
        os.fsync(file.fileno())
    if mode_source.exists() and mode_source.stat().st_mode != path.stat().st_mode:
        shutil.copymode(mode_source, path)


def open_directory(directory: Path, stack: ExitStack) -> int:
    stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY))
    return descriptor


def lock_directory(directory: Path, stack: ExitStack) -> None:
    """Create `directory` if it is missing, and hold its lock until `stack`, which must be empty, closes."""
    while not _try_lock_directory(directory, stack):
        stack.close()


def _try_lock_directory(directory: Path, stack: ExitStack) -> bool:
    """Wait for the lock. Return False if the previous lock holder removed the directory."""
    with suppress(FileExistsError):
        directory.mkdir()
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        descriptor = open_directory(directory, stack)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked process may share the descriptor
        return os.path.samestat(os.fstat(descriptor), directory.stat())
    except FileNotFoundError:
        return directory.is_symlink()  # a broken link never opens, and the first write reports that
    except OSError:  # some network file systems do not support locks
        return True
