"""Versioned file formats, and the pickle-free zip archives that store lexicons, linkers and corpora."""

import errno
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import FilePath, has_compression_suffix, open_local

State = dict[str, Any]

MAX_STATE_BYTES = 1 << 34
# Raised by zipfile, json and the code that reads a state, if a file is corrupt or of another kind.
CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    json.JSONDecodeError,
    UnicodeDecodeError,
    AttributeError,
    EOFError,
    KeyError,
    RuntimeError,
    TypeError,
)


class FileFormat(NamedTuple):
    """The format of one kind of saved file. Migration i converts format i + 1 to format i + 2."""

    migrations: Sequence[Callable[[State], State]] = ()

    @property
    def number(self) -> int:
        """The current format number. Appending a migration increments it."""
        return len(self.migrations) + 1

    def upgrade(self, state: State, path: FilePath) -> State:
        """Migrate `state` to the current format. `path` names it in the error for an unknown format."""
        if state["format"] not in range(1, self.number + 1):
            raise ValueError(
                f"{path} has format {state['format']}, and this version of gensim_lexicon reads formats "
                f"up to {self.number}"
            )
        for migrate in self.migrations[state["format"] - 1 :]:
            state = migrate(state)
        return state | {"format": self.number}


def save_state(state: State, path: FilePath) -> None:
    """Write an .npz archive with a member for each array, and all other values as JSON in "header"."""
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    header = json.dumps({name: value for name, value in state.items() if name not in arrays})
    with create_archive(path) as archive:
        # The header comes first, because format detection looks for its name.
        for name, array in {"header": np.frombuffer(header.encode(), np.uint8), **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_state[Result](path: FilePath, restore: Callable[[State], Result], writer_name: str) -> Result:
    """Read a file from `save_state` and return `restore(state)`, reporting errors as `open_archive` does."""
    with open_archive(path, writer_name) as archive:
        if (size := sum(entry.file_size for entry in archive.infolist())) > MAX_STATE_BYTES:
            raise ValueError(f"the uncompressed size is {size:,} bytes; the limit is {MAX_STATE_BYTES:,}")
        header = json.loads(_read_array(archive, "header.npy").tobytes())
        arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()}
        return restore(header | arrays)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


@contextmanager
def create_archive(path: FilePath) -> Iterator[zipfile.ZipFile]:
    """Yield an empty zip archive with uncompressed members, which atomically replaces `path` on exit."""
    # zipfile seeks backward to patch each member's header, which compressed streams and devices cannot do.
    buffer = io.BytesIO() if has_compression_suffix(path) or Path(path).is_char_device() else None
    with open_atomic_writer(path, "wb") as file:
        with zipfile.ZipFile(buffer or file, "w") as archive:
            yield archive
        if buffer:
            file.write(buffer.getbuffer())


@contextmanager
def open_archive(path: FilePath, writer_name: str) -> Iterator[zipfile.ZipFile]:
    """Yield a zip archive for reading. Invalid content raises a ValueError that names `path`.

    This includes errors in the `with` block. `writer_name` is the method that writes this kind of file.
    """
    try:
        with open_local(path, "rb") as file, zipfile.ZipFile(file) as archive:
            yield archive
    except (*CORRUPTION_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # a corrupt offset gives EINVAL
            raise
        raise ValueError(f"{path} is corrupt, or was not written by {writer_name} ({error})") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
