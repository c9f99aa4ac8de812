"""Identifies the code that a process runs, so that the client can compare its own with the cluster's."""

import hashlib
import re
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
SOURCE_SUFFIXES = (".py", ".pyx", ".pxd", ".h")
SOURCE_DIGEST = re.compile(rb"source-digest:([0-9a-f]+)")  # setup.py compiles this into every extension


def read_source_digests(directory: Path) -> list[str]:
    """Return the digests of the sources from which this interpreter's extension modules were built.

    The binaries themselves differ by compiler and platform.
    """
    binaries = (path.read_bytes() for path in directory.rglob(f"*{EXTENSION_SUFFIXES[0]}"))
    return sorted({match[1].decode() for match in map(SOURCE_DIGEST.search, binaries) if match})


def describe_code(directory: Path) -> str:
    """Two checkouts with one version number may differ, and so may two builds of one checkout."""
    try:
        version = metadata.version("gensim_lexicon")
    except metadata.PackageNotFoundError:
        version = "a copy that is not installed"
    paths = (path for path in directory.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    digest = hashlib.sha256("".join(sorted(path.read_text("utf-8") for path in paths)).encode()).hexdigest()
    return f"{version} (source {digest[:8]}, build {'+'.join(read_source_digests(directory)) or 'unknown'})"


# Computed on import, because an upgrade replaces the files but not the code of a running worker.
CODE_VERSION = describe_code(PACKAGE_DIRECTORY)
