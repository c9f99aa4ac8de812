"""Opens plain and compressed files, and decodes text with errors that give the line number."""

import codecs
import importlib
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import smart_open
from smart_open.compression import compression_wrapper, get_supported_extensions

FilePath = str | os.PathLike[str]
NumberedLines = Iterator[tuple[int, str]]

ENCODING = "utf-8-sig"
BLOCK_SIZE = 1 << 18
MAX_LINE_LENGTH = 1 << 24
COMPRESSION_SUFFIXES = tuple(get_supported_extensions())
COMPRESSION_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d1AY&SY",
    ".xz": rb"\xfd7zXZ\0",
    ".zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a data frame or a skippable frame
}
COMPRESSION_ALIASES = (".gzip", ".bgz", ".bzip2", ".zstd")  # the signature selects their decompressor
ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# Concatenated files have a byte-order mark at the start of each part.
LEADING_BOM = re.compile("^\ufeff+", re.MULTILINE)


def has_compression_suffix(path: FilePath) -> bool:
    return Path(path).suffix.lower() in COMPRESSION_SUFFIXES


def get_uncompressed_name(path: FilePath) -> str:
    """Return the file name without its compression suffix."""
    path = Path(path)
    return path.stem if path.suffix.lower() in COMPRESSION_SUFFIXES + COMPRESSION_ALIASES else path.name


def get_format_suffix(path: FilePath) -> str:
    """Return the lowercase suffix of the uncompressed name: ".csv" for "a.CSV.gz"."""
    return Path(get_uncompressed_name(path)).suffix.lower()


def make_line_error(path: FilePath, line_number: int, cause: object) -> ValueError:
    return ValueError(f"{path}, line {line_number}: {cause}")


def is_compressed(path: FilePath) -> bool:
    """Return whether `open_file` decompresses this local file."""
    with open(path, "rb") as file:
        return has_compression_suffix(path) or _detect_compression(file.read(16)) is not None


def _detect_compression(head: bytes) -> str | None:
    return next((suffix for suffix, magic in COMPRESSION_SIGNATURES.items() if re.match(magic, head)), None)


@contextmanager
def _open_binary(path: FilePath, opened: IO[bytes], compression: str | None) -> Iterator[io.BufferedReader]:
    """Decompress and close `opened`. Without `compression`, its signature selects the decompressor."""
    errors: tuple[type[Exception], ...] = (EOFError, OSError, zlib.error, lzma.LZMAError)
    with opened, opened if isinstance(opened, io.BufferedReader) else io.BufferedReader(opened) as raw:  # type: ignore[type-var]
        compression, options = compression or _detect_compression(raw.peek()), {}
        if compression == ".zst":
            zstd = importlib.import_module(ZSTD_MODULE)
            window_log = zstd.DecompressionParameter.window_log_max  # the default rejects zstd --long=28
            errors, options = (*errors, zstd.ZstdError), {"options": {window_log: window_log.bounds()[1]}}
        try:
            with compression_wrapper(raw, "rb", compression or "disable", compression_kwargs=options) as file:
                yield file  # type: ignore[misc]
        except errors as error:
            if isinstance(error, OSError) and error.errno:  # from the operating system, not from gzip or bz2
                raise
            raise ValueError(
                f"{path} is truncated, corrupt, or not compressed as its suffix indicates: {error}"
            ) from error


@contextmanager
def open_file(path: FilePath, mode: str, **text_options: Any) -> Iterator[IO[Any]]:
    """Open a file or URI for reading. The suffix, or else the signature, selects the decompressor."""
    compression = Path(path).suffix.lower() if has_compression_suffix(path) else None
    with _open_binary(
        path, smart_open.open(os.fspath(path), "rb", compression="disable"), compression
    ) as file:
        if "b" in mode:
            yield file
        else:
            with io.TextIOWrapper(file, **text_options) as text_file:
                yield text_file


def open_local(path: FilePath | zipfile.Path, mode: str, **options: Any) -> AbstractContextManager[IO[Any]]:
    """Like `open_file`, but treat a path that looks like a URI as a local path."""
    if isinstance(path, zipfile.Path):
        return path.open("rb")
    return open_file(Path(path).expanduser().absolute(), mode, **options)


def open_decompressed(path: FilePath) -> AbstractContextManager[io.BufferedReader]:
    """Open a binary file whose signature, rather than its suffix, selects the decompressor."""
    return _open_binary(path, smart_open.open(os.fspath(path), "rb", compression="disable"), None)


def read_head(path: FilePath, size: int = 4096) -> bytes:
    """Return the first `size` decompressed bytes of a local file, for format detection."""
    path = Path(path).expanduser()
    with open(path, "rb") as file:  # much faster than `open_local`, for a directory of many small files
        head = file.read(size)
    if not has_compression_suffix(path) and not _detect_compression(head):
        return head
    with open_local(path, "rb") as decompressed:
        return decompressed.read(size)


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)  # also rejects non-text codecs
    except (LookupError, ValueError):
        raise ValueError(f"{encoding!r} is not the name of an encoding, such as utf-8 or cp1252") from None


def format_encoding_hint(has_encoding_parameter: bool = True) -> str:
    if has_encoding_parameter:
        return "If it is text, pass its encoding, such as `encoding='cp1252'` or `encoding='utf-16'`."
    return "If it is text, convert the file to UTF-8."


def iter_text_blocks(path: FilePath, encoding: str | None, split_length: int | None = None) -> Iterator[str]:
    """Decode a local file into blocks of complete lines, with newlines translated to LF.

    `encoding` is None if the caller has no such parameter: the file must be UTF-8, and no error suggests one.
    A long line is yielded in parts of `split_length`. Without that, one over MAX_LINE_LENGTH is an error.
    """
    hint = format_encoding_hint(encoding is not None)
    encoding = ENCODING if encoding is None else encoding
    check_encoding(encoding)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line_number, partial_line = 1, ""
    with open_local(path, "rb") as file:
        for data in chain(iter(partial(file.read, BLOCK_SIZE), b""), [b""]):
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                valid_bytes = data.partition(b"\0")[0][: getattr(error, "start", 0)]
                line_number += len((valid_bytes + b".").splitlines()) - 1
                cause = f"not {encoding.removesuffix('-sig').upper()}. {hint}"
                raise make_line_error(path, line_number, cause) from error
            if (nul_offset := text.find("\0")) >= 0:
                line_number += text.count("\n", 0, nul_offset)
                raise make_line_error(path, line_number, f"found a NUL character. {hint}")
            line_number += text.count("\n")
            end = text.rfind("\n") + 1 if data else len(text)
            if end or not data:
                block, partial_line = partial_line + text[:end], ""
                yield LEADING_BOM.sub("", block) if "\ufeff" in block else block
            partial_line += text[end:]
            if split_length is None and len(partial_line) > MAX_LINE_LENGTH:
                cause = f"the line exceeds the limit of {MAX_LINE_LENGTH:,} characters"
                raise make_line_error(path, line_number, cause)
            while split_length and len(partial_line) >= split_length:
                yield partial_line[:split_length].lstrip("\ufeff")
                partial_line = partial_line[split_length:]


def iter_lines(path: FilePath, encoding: str | None, split_length: int | None = None) -> Iterator[str]:
    """Iterate over the lines of a text file. The parameters are those of `iter_text_blocks`."""

    def split_block(block: str) -> Iterable[str]:
        if split_length and len(block) > split_length:
            return iter(partial(io.StringIO(block).readline, split_length), "")
        return io.StringIO(block) if "\n" in block else filter(None, [block])

    return chain.from_iterable(map(split_block, iter_text_blocks(path, encoding, split_length)))


def iter_numbered_lines(path: FilePath, encoding: str | None) -> NumberedLines:
    return enumerate(iter_lines(path, encoding), 1)


def skip_leading_comments(lines: NumberedLines, comment_markers: str) -> tuple[str, NumberedLines]:
    """Return the first line that is neither blank nor a comment, and an iterator that starts at that line."""
    for line_number, line in lines:
        if line.strip() and line[0] not in comment_markers:
            return line, chain([(line_number, line)], lines)
    return "", lines


def join_into_chunks(texts: Iterable[str], min_length: int) -> Iterator[str]:
    """Concatenate consecutive `texts` into chunks of at least `min_length` characters, except the last."""
    buffer, length = [], 0
    for text in texts:
        buffer.append(text)
        length += len(text)
        if length >= min_length:
            yield "".join(buffer)
            buffer, length = [], 0
    if buffer:
        yield "".join(buffer)
