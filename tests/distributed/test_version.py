"""The description of a process's code, by which mismatched workers are rejected."""

from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from gensim_lexicon.distributed.version import describe_code

KERNEL_NAME = f"kernel{EXTENSION_SUFFIXES[0]}"


@pytest.mark.parametrize(
    ("file_name", "content", "is_equal"),
    [
        ("model.py", b"edited", False),
        ("kernel.pxd", b"edited", False),
        (KERNEL_NAME, b"\x7fELF\0source-digest:0c\0", False),  # a stale build of the same sources
        (KERNEL_NAME, b"another compiler\0source-digest:0a\0", True),
        ("model.py", b"line\r\n", True),
    ],
)
def test_description_depends_on_sources_and_build_digests_only(tmp_path, file_name, content, is_equal):
    for name in ("model.py", "kernel.pxd"):
        (tmp_path / name).write_bytes(b"line\n")
    (tmp_path / KERNEL_NAME).write_bytes(b"\x7fELF\0source-digest:0a\0")
    original = describe_code(tmp_path)
    (tmp_path / file_name).write_bytes(content)
    assert (describe_code(tmp_path) == original) == is_equal
