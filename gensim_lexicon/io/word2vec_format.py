"""Reads and writes word2vec's text and binary formats, and reads GloVe's text format.

word2vec's formats start with a header line of the vector count and the vector size. GloVe's has no header.
"""

import codecs
import logging
import re
from array import array
from collections import Counter
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.io.files import FilePath, make_line_error
from gensim_lexicon.io.float_text import format_row, parse_row
from gensim_lexicon.io.vector_reader import (
    BUFFER_SIZE,
    MAX_KEY_BYTES,
    MAX_VECTOR_SIZE,
    ByteReader,
    build_finite_matrix,
    check_matrix_shape,
    decode_keys,
    format_key_sample,
)
from gensim_lexicon.utils.arrays import compute_finite_norms

logger = logging.getLogger(__name__)

HEADER = re.compile(rb"\s*(\d{1,20})[ \t]+(\d{1,20})[ \t]*(?:\r\n?|\n|\Z)")
WHITESPACE = b" \t\r\n"
# The start of the file from which the format, and a vector size that no header declares, are inferred.
SAMPLE_BYTES = 1 << 16
SAMPLE_LINES = 9


def read_vectors(reader: ByteReader) -> KeyedVectors:
    """Detect the format and read the file. A duplicate key keeps its first vector."""
    if reader.peek_bytes(3) == codecs.BOM_UTF8:
        reader.read_bytes(3, "the byte-order mark")
    sample = reader.peek_bytes(SAMPLE_BYTES)
    if (header := HEADER.match(sample)) and not _is_text_format(sample[header.end() :], int(header[2])):
        keys, vectors = _read_binary_format(reader, header)
    else:
        keys, vectors = _read_text_format(reader)
    words = decode_keys(keys, reader.path)
    first_indices = dict(zip(reversed(words), reversed(range(len(words))), strict=True))
    if len(first_indices) < len(words):
        duplicates = format_key_sample([word for i, word in enumerate(words) if first_indices[word] != i])
        logger.warning("%s: duplicate keys keep their first vector: %s", reader.path, duplicates)
        words, vectors = list(dict.fromkeys(words)), vectors[sorted(first_indices.values())]
    wv = KeyedVectors(vectors.shape[1])
    wv.vectors, wv.index_to_key, wv.next_index = vectors, words, len(words)
    wv.key_to_index = {word: index for index, word in enumerate(words)}
    wv.expandos["count"] = np.arange(len(words), 0, -1)  # as in gensim: the file has an order but no counts
    return wv


def _is_text_format(body: bytes, vector_size: int) -> bool:
    """Corrupt text must pass too, or its characters would be read as binary floats."""
    lines = [line for line in body.splitlines() if line.strip()][:SAMPLE_LINES]
    numeric_line_count = sum(bool(re.search(rb"[ \t][-+.,\deE]+\Z", line.rstrip()[-40:])) for line in lines)
    is_printable = not re.search(r"[\0-\b\x0e-\x1f\ufffd]", body.decode(errors="replace"))
    return 2 * numeric_line_count >= len(lines) or (is_printable and vector_size >= 4)


def _read_binary_format(reader: ByteReader, header: re.Match[bytes]) -> tuple[list[bytes], np.ndarray]:
    """A row is a key, a space and float32 values. word2vec appends a newline, and gensim does not."""
    row_count, vector_size = map(int, header.groups())
    check_matrix_shape(row_count, vector_size, reader.make_error)
    reader.read_bytes(header.end(), "the header")
    keys, data, offsets, has_newlines = [], bytearray(), array("q"), False
    for row in range(row_count):
        offsets.append(reader.offset)
        key = reader.read_key(b" ")
        has_newlines = key.startswith(b"\n") if row == 1 else has_newlines
        if key.rfind(b"\n") != (0 if has_newlines else -1):
            cause = f"row {row + 1:,} is misaligned: the file is corrupt before this offset"
            raise reader.make_error(cause, offsets[-1])
        keys.append(key[has_newlines:])
        data += reader.read_bytes(4 * vector_size, "a vector")
    if reader.peek_bytes(2) not in ([b"\n"] if has_newlines else [b"", b"\n"]):
        raise reader.make_error(f"the file does not end with the {row_count:,} rows that its header declares")
    return keys, build_finite_matrix(
        data, vector_size, lambda row, cause: reader.make_error(cause, offsets[row])
    )


def _read_text_format(reader: ByteReader) -> tuple[list[bytes], np.ndarray]:
    path, lines = reader.path, reader.iter_lines()
    sample = list(islice(lines, SAMPLE_LINES))
    if len(sample) > 1 and _is_column_header(sample[0][1], sample[1][1]):
        if sample[0][1].count(b"\t") > int(sample[0][1].split()[-1]) + 1:
            cause = "the header has several columns before the vector's; expected one, for the key"
            raise make_line_error(path, sample[0][0], cause)
        del sample[0]
    if header := HEADER.fullmatch(sample[0][1]) if sample else None:
        row_count, vector_size = map(int, header.groups())
    else:
        row_count, vector_size = 0, _infer_vector_size(path, [line for _, line in sample])
    line_number, first_rows = sample[0][0], sample[bool(header) :]
    check_matrix_shape(row_count, vector_size, partial(make_line_error, path, line_number))
    keys: list[bytes] = []
    data, vector, line_numbers = bytearray(), np.empty(vector_size, "<f4"), array("q")
    for line_number, line in chain(first_rows, lines):
        try:
            if header and len(keys) == row_count:
                raise ValueError(f"the header declares {row_count:,} rows, but the file has more")
            keys.append(_parse_line(line, vector))
            if line[-1] not in WHITESPACE:
                _check_last_number(line, first_rows[0][1], vector_size)
        except ValueError as error:
            raise make_line_error(path, line_number, error) from None
        data += vector.data
        line_numbers.append(line_number)
    if len(keys) < row_count:
        cause = f"the file ends after {len(keys):,} of its header's {row_count:,} rows"
        raise make_line_error(path, line_number, cause)
    return keys, build_finite_matrix(
        data, vector_size, lambda row, cause: make_line_error(path, line_numbers[row], cause)
    )


def _is_column_header(line: bytes, next_line: bytes) -> bool:
    """Whether `line` is pandas's header, which numbers the columns from 0 and may name the key's column."""
    fields, next_fields = line.split(maxsplit=MAX_VECTOR_SIZE), next_line.split(maxsplit=MAX_VECTOR_SIZE)
    has_key_name = fields[0] != b"0"
    labels = fields[has_key_name:]
    if not 2 + has_key_name <= len(labels) < len(next_fields):
        return False
    # With a name, the line could be a row. But a file's rows do not differ in how they write numbers.
    return all(label == b"%d" % index for index, label in enumerate(labels)) and not (
        has_key_name and any(field.lstrip(b"-").isdigit() for field in next_fields[-len(labels) :])
    )


def _infer_vector_size(path: FilePath, lines: list[bytes]) -> int:
    """Return the most frequent count of trailing numbers, so that one unusual row does not decide."""
    rows = [line.split(maxsplit=MAX_VECTOR_SIZE + 1) for line in lines]
    size_counts = Counter(
        parse_row(line, np.empty(len(fields) - 1, "<f4"))[0] for line, fields in zip(lines, rows, strict=True)
    )
    vector_size = max(size_counts, key=size_counts.__getitem__, default=0)
    if vector_size < 2:  # a file with one number per word holds counts or scores
        raise ValueError(
            f"{path} is not a saved model, and not in word2vec's text or binary format, GloVe's format "
            f"or fastText's: {f'it begins {_format_excerpt(lines[0])}' if lines else 'it is empty'}"
        )
    keys = [fields[0] for fields in rows]
    are_numbers = parse_row(b" ".join(keys), np.empty(len(keys), "<f4"))[0] == len(keys)
    if are_numbers and len(set(filter(bytes.isdigit, keys))) < len(keys):  # distinct integers can be ids
        raise ValueError(f"{path} has only numbers: each line must start with its key")
    return vector_size


def _parse_line(line: bytes, vector: np.ndarray) -> bytes:
    """Parse the trailing fields into `vector`, and return the rest of the line as the key."""
    number_count, start = parse_row(line, vector)
    if number_count < len(vector) or not start:
        fields = line[:start].split()
        context = f"after {_format_excerpt(fields[-1])}" if fields else "and no key"
        raise ValueError(f"expected a key and {len(vector):,} numbers, but found {number_count:,} {context}")
    key = line[:start].strip(WHITESPACE) or line[: start - 1]  # the key itself can be whitespace
    if (b" " in key or b"\t" in key) and _has_extra_number(key, line[start:]):
        raise ValueError(
            f"found more than {len(vector):,} numbers, or the key {_format_excerpt(key)} is ambiguous"
        )
    return key


def _has_extra_number(key: bytes, numbers: bytes) -> bool:
    """A key may end in an integer, as in "apollo 11", but only if the vector contains no integers."""
    if re.search(rb"[ \t][-+]?(\d*\.\d|\d+\.(?!\S)|\d+[eE][-+]\d|[-+]\d+$)", key):
        return True
    return bool(re.search(rb"[ \t]\d+$", key)) and any(n.lstrip(b"-").isdigit() for n in numbers.split())


def _check_last_number(line: bytes, first_line: bytes, vector_size: int) -> None:
    """Without a final newline, the last number is known to be complete only if no other has more decimals."""
    fields = first_line.split()[-vector_size:] + line.split()[-vector_size:]
    decimal_counts = [len(field.partition(b".")[2]) for field in fields]
    if decimal_counts[-1] < max(decimal_counts):
        raise ValueError(
            f"the file may be truncated in {_format_excerpt(fields[-1])}; if it is complete, append a newline"
        )


def _format_excerpt(text: bytes) -> str:
    return repr(text[:40].decode(errors="replace"))


def write_vectors(wv: KeyedVectors, file: IO[bytes], binary: bool) -> None:
    """Write float32 vectors by descending frequency, as readers that load only the first rows expect."""
    vectors = np.ascontiguousarray(wv.vectors, "<f4")
    compute_finite_norms(vectors, wv.index_to_key)
    keys, counts = _encode_keys(wv, binary), wv.expandos.get("count", ())
    has_counts = len(counts) == len(wv)
    order = np.argsort(-np.asarray(counts, float), kind="stable") if has_counts else np.arange(len(wv))
    file.write(b"%d %d\n" % (len(wv), wv.vector_size))
    encode_vector = (lambda vector: b" " + vector.tobytes()) if binary else format_row
    for batch in np.array_split(order, vectors.nbytes // BUFFER_SIZE + 1):
        file.write(b"".join([keys[i] + encode_vector(vectors[i]) + b"\n" for i in batch.tolist()]))


def _encode_keys(wv: KeyedVectors, binary: bool) -> list[bytes]:
    words = list(map(str, wv.index_to_key))
    if len(set(words)) < len(words):
        raise ValueError(f"two keys would both be written as {Counter(words).most_common(1)[0][0]!r}")
    for word in filter(re.compile(r"[ \t\r\n\ud800-\udfff]|\A.{1000}").search, words):
        if not _can_round_trip(word, binary):
            format, other_format = ("binary", "text") if binary else ("text", "binary")
            hint = f"; the {other_format} format supports it" if _can_round_trip(word, not binary) else ""
            raise ValueError(f"the key {word[:80]!r} could not be read back from the {format} format{hint}")
    if phrases := [word for word in words if " " in word]:
        logger.warning(
            "load_model reads keys with spaces, but gensim and fastText do not: %s",
            format_key_sample(phrases),
        )
    return [word.encode() for word in words]


def _can_round_trip(word: str, binary: bool) -> bool:
    try:
        key = word.encode()
        if len(key) >= MAX_KEY_BYTES or re.search(rb"[ \n]" if binary else rb"[\r\n]", key):
            return False
        return binary or _parse_line(key + b" 0.0", np.empty(1, "<f4")) == key
    except ValueError:
        return False
