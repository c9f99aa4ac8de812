"""Finds a saved model's side files, ``<pickle>.<attribute>.npy``, and the models that refer to a file."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gensim_lexicon.io.files import open_decompressed


def list_array_suffixes(path: Path) -> set[str]:
    """Return the suffixes of the array files named ``<path>.*``, whichever pickle refers to them."""
    names = (file.name for file in path.parent.glob("*.np[yz]"))
    return {name.removeprefix(path.name) for name in names if name.startswith(f"{path.name}.")}


def read_referenced_suffixes(path: Path) -> set[str]:
    """Return the suffixes of the side files that a pickle refers to, or none if it is not a saved model."""
    extension = "npz" if path.name.endswith((".gz", ".bz2")) else "npy"
    try:
        if not path.is_file():  # reading a pipe would consume it
            return set()
        with open_decompressed(path) as file:
            stub = _StubUnpickler(file, encoding="latin1").load()
        return {".".join((*parts, extension)) for parts in stub.iter_side_files("")}
    except Exception:  # a file in another format can raise anything
        return set()


def iter_owners(file: Path, exclude: Path | None = None) -> Iterator[Path]:
    """Yield the models, except `exclude`, that have `file` as a side file.

    There can be several: gensim gives both "m" and "m.wv" the side file "m.wv.vectors.npy".
    """
    if file.suffix.lower() not in (".npy", ".npz") or not file.exists():
        return
    for model in (file.parent / file.name[:i] for i in range(1, len(file.name)) if file.name[i] == "."):
        if model != exclude and any(
            _is_same_entry(file, Path(f"{model}{suffix}")) for suffix in read_referenced_suffixes(model)
        ):
            yield model


def find_shared_suffixes(path: Path, suffixes: Iterable[str]) -> set[str]:
    """Return the `suffixes` for which ``<path><suffix>`` is a side file of a model other than `path`."""
    return {suffix for suffix in suffixes if any(iter_owners(Path(f"{path}{suffix}"), exclude=path))}


def _is_same_entry(file: Path, sibling: Path) -> bool:
    """Whether two names in one directory are equal, on a file system that may be case-insensitive."""
    return file.name.casefold() == sibling.name.casefold() and sibling.exists() and file.samefile(sibling)


class _Stub:
    """Replaces every class and function in a pickle, so that inspecting the file executes no code."""

    def __init__(self, *args: object) -> None:
        pass

    def __call__(self, *args: object) -> _Stub:
        return self

    append = __setitem__ = __init__

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def iter_side_files(self, *prefix: str) -> Iterator[tuple[str, ...]]:
        yield from ((*prefix, name) for name in self.state.get("__numpys", ()))
        for name in self.state.get("__scipys", ()):
            yield (*prefix, name)
            yield from ((*prefix, name, part) for part in ("data", "indptr", "indices", "sparse"))
        for name in self.state.get("__recursive_saveloads", ()):
            yield from self.state[name].iter_side_files(*prefix, name)


class _StubUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Stub]:
        return _Stub
