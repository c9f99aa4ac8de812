"""Buffered reading, size limits and validation, shared by the readers of word vector files."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np

from gensim_lexicon.io.files import FilePath, make_line_error
from gensim_lexicon.utils.arrays import compute_row_norms

logger = logging.getLogger(__name__)

MAX_VECTOR_SIZE = 1_000_000
MAX_MATRIX_SIZE = 1 << 35
MAX_KEY_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 25
MAX_BLANK_LINES = 100_000
BUFFER_SIZE = 1 << 20


class ByteReader:
    """A forward-only reader. Memory use depends on the bytes read, never on the sizes in a header."""

    def __init__(self, file: IO[bytes], path: FilePath) -> None:
        self.file, self.path = file, path
        self._buffer = b""
        self._buffer_offset = 0  # of the buffer in the file
        self._cursor = 0  # in the buffer

    @property
    def offset(self) -> int:
        return self._buffer_offset + self._cursor

    def make_error(self, cause: str, offset: int | None = None) -> ValueError:
        return ValueError(f"{self.path}, byte {self.offset if offset is None else offset}: {cause}")

    def peek_bytes(self, size: int) -> bytes:
        """Return the next `size` bytes without consuming them, or fewer at the end of the file."""
        if self._cursor + size > len(self._buffer):
            self._buffer_offset += self._cursor
            self._buffer = self._buffer[self._cursor :] + self.file.read(max(size, BUFFER_SIZE))
            self._cursor = 0
        return self._buffer[self._cursor : self._cursor + size]

    def read_bytes(self, size: int, section: str) -> bytes:
        """Read exactly `size` bytes. `section` names this part of the file in errors."""
        data = self.peek_bytes(size)
        self._cursor += len(data)
        if len(data) < size:
            raise self.make_error(f"the file ends inside {section}: it is truncated, or its header is wrong")
        return data

    def read_key(self, delimiter: bytes) -> bytes:
        """Return the bytes before the next `delimiter`, and consume that too."""
        size = self._buffer.find(delimiter, self._cursor) - self._cursor
        if size < 0:
            size = len(self.peek_bytes(MAX_KEY_BYTES + 1).partition(delimiter)[0])
        if size > MAX_KEY_BYTES:
            raise self.make_error(f"a key exceeds the limit of {MAX_KEY_BYTES:,} bytes")
        return self.read_bytes(size + 1, "a key")[:-1]

    def read_matrix(self, row_count: int, vector_size: int, section: str) -> np.ndarray:
        data, size, start = bytearray(), 4 * row_count * vector_size, self.offset
        while len(data) < size:
            data += self.read_bytes(min(BUFFER_SIZE, size - len(data)), section)
        return build_finite_matrix(
            data, vector_size, lambda row, cause: self.make_error(cause, start + 4 * vector_size * row)
        )

    def iter_lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield the numbered non-blank lines, including their terminators: LF, CRLF or CR."""
        line_number, last_nonblank, partial_line = 0, 0, b""
        while block := self.peek_bytes(max(BUFFER_SIZE, len(partial_line))):
            self._cursor += len(block)
            *lines, partial_line = (partial_line + block).splitlines(keepends=True)
            for line in lines:
                line_number += 1
                if line.strip():
                    yield (last_nonblank := line_number), line
                elif line_number - last_nonblank > MAX_BLANK_LINES:
                    cause = f"more than {MAX_BLANK_LINES:,} consecutive lines are blank"
                    raise make_line_error(self.path, line_number, cause)
            if len(partial_line) > MAX_LINE_BYTES:
                cause = f"the line exceeds the limit of {MAX_LINE_BYTES:,} bytes"
                raise make_line_error(self.path, line_number + 1, cause)
        if partial_line.strip():
            yield line_number + 1, partial_line


def check_matrix_shape(row_count: int, vector_size: int, make_error: Callable[[str], ValueError]) -> None:
    if not 0 < vector_size <= MAX_VECTOR_SIZE:
        raise make_error(f"vector_size must be from 1 to {MAX_VECTOR_SIZE:,}, not {vector_size:,}")
    if not 0 <= row_count * vector_size <= MAX_MATRIX_SIZE:
        raise make_error(
            f"the header declares {row_count:,} vectors of {vector_size:,} dimensions; "
            f"the limit is {MAX_MATRIX_SIZE:,} numbers"
        )


def build_finite_matrix(
    data: bytearray, vector_size: int, make_error: Callable[[int, str], ValueError]
) -> np.ndarray:
    """View `data` as float32 vectors. Norms are checked, because misaligned bytes decode as huge values."""
    matrix = np.frombuffer(data, "<f4").reshape(-1, vector_size)
    if len(invalid_rows := np.flatnonzero(~np.isfinite(compute_row_norms(matrix)))):
        raise make_error(int(invalid_rows[0]), "this vector has a NaN or an infinity, or its norm overflows")
    return matrix


def decode_keys(keys: Sequence[bytes], path: FilePath, encoding: str = "utf8") -> list[str]:
    """Decode and escape invalid bytes, because word2vec can truncate a long word inside a character."""
    words = [key.decode(encoding, errors="backslashreplace") for key in keys]
    if escaped := [
        word for word, key in zip(words, keys, strict=True) if "\\" in word and word.encode(encoding) != key
    ]:
        logger.warning("%s: escaped the bytes that are not UTF-8 in %s", path, format_key_sample(escaped))
    return words


def format_key_sample(keys: Sequence[str]) -> str:
    remainder = f" and {len(keys) - 3:,} more" if len(keys) > 3 else ""
    return ", ".join(repr(key[:40]) for key in keys[:3]) + remainder
