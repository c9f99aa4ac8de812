"""word2vec's text and binary formats, and GloVe's text."""

import bz2
import gzip
import lzma
import random
import struct
import tracemalloc

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import export_vectors, load_model, retrofit
from gensim_lexicon.io import vector_reader
from gensim_lexicon.io.float_text import format_row, parse_row

VECTORS = {"sun": [1.0, -0.25], "moon": [0.5, 2.0], "café": [0.125, 3.0]}
ROWS = "sun 1.000 -0.250\nmoon 0.500 2.000\ncafé 0.125 3.000\n".encode()
TEXT = b"3 2\n" + ROWS


def encode_binary(rows, end=b"\n", header=b"3 2\n"):
    return header + b"".join(
        key.encode() + b" " + struct.pack("<2f", *row) + end for key, row in rows.items()
    )


def as_dict(wv):
    assert wv.key_to_index == {key: index for index, key in enumerate(wv.index_to_key)}
    return dict(zip(wv.index_to_key, wv.vectors.tolist(), strict=True))


def make_keyed_vectors(rows):
    wv = KeyedVectors(len(next(iter(rows.values()))))
    wv.index_to_key, wv.vectors = list(rows), np.array(list(rows.values()), np.float32)
    return wv


LAYOUTS = {
    "text": TEXT,
    "GloVe": ROWS,
    "word2vec's binary": encode_binary(VECTORS),
    "gensim's binary": encode_binary(VECTORS, b""),
    "trailing spaces": TEXT.replace(b"\n", b" \n"),
    "CRLF": TEXT.replace(b"\n", b"\r\n"),
    "CR": TEXT.replace(b"\n", b"\r"),
    "byte-order mark": b"\xef\xbb\xbf" + TEXT,
    "GloVe with a byte-order mark": b"\xef\xbb\xbf" + ROWS,
    "tabs": TEXT.replace(b" ", b"\t"),
    "pandas's header": b"\t0\t1\n" + ROWS.replace(b" ", b"\t"),
    "pandas's header without index_label": b"0 1\n" + ROWS,
    "aligned columns": b" " + TEXT.replace(b" ", b"   ").replace(b"\n", b"\n "),
    "empty lines": b"\n" + TEXT.replace(b"\n", b"\n\n"),
    "no final newline": TEXT[:-1],
    "other notations": "sun +1 -25e-2\nmoon .5 2.\ncafé 1.25E-01 3.0000000000000000000001\n".encode(),
    "gzip": gzip.compress(TEXT),
    "bzip2": bz2.compress(encode_binary(VECTORS)),
    "xz": lzma.compress(ROWS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_format_is_detected_from_content(load_bytes, layout):
    for suffix in ("", ".txt", ".bin", ".gz"):
        assert as_dict(load_bytes(LAYOUTS[layout], suffix)) == VECTORS


@pytest.mark.parametrize("layout", ["CRLF", "CR", "word2vec's binary", "gensim's binary"])
def test_rows_may_cross_buffer_boundaries(load_bytes, monkeypatch, layout):
    monkeypatch.setattr("gensim_lexicon.io.word2vec_format.SAMPLE_BYTES", 30)
    monkeypatch.setattr(vector_reader, "MAX_KEY_BYTES", 6)
    for buffer_size in range(1, 20):
        monkeypatch.setattr(vector_reader, "BUFFER_SIZE", buffer_size)
        assert as_dict(load_bytes(LAYOUTS[layout])) == VECTORS


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("euclidean_vectors.bin", {"binary": True}),
        ("crime-and-punishment.vec", {}),
        ("test_glove.txt", {"no_header": True}),
    ],
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_third_party_files_match_gensim(name, options):
    actual, expected = (
        load_model(datapath(name)),
        KeyedVectors.load_word2vec_format(datapath(name), **options),
    )
    assert as_dict(actual) == as_dict(expected)
    assert (actual.expandos["count"] == expected.expandos["count"]).all()


@pytest.mark.parametrize(
    ("content", "expected_keys"),
    [
        (b"word\t0\t1\t2\nsun\t0.5\t1.0\t2.0\n", ["sun"]),
        (b"moon 0 1 2\nsun 0.5 1 2\n", ["moon", "sun"]),
        (b"moon 0 1\nsun 0.5 1.5\n", ["moon", "sun"]),
        (b"0 1 2\n1 0.5 1.5\n", ["0", "1"]),
    ],
)
def test_column_header_is_distinguished_from_a_row(load_bytes, content, expected_keys):
    assert load_bytes(content).index_to_key == expected_keys


def test_duplicate_key_keeps_its_first_vector(load_bytes, caplog):
    wv = load_bytes(b"4 2\nsun 1 0\nmoon 0 1\nsun 2 2\nstar 1 1\n")
    assert as_dict(wv) == {"sun": [1, 0], "moon": [0, 1], "star": [1, 1]}
    assert "duplicate keys keep their first vector: 'sun'" in caplog.text
    assert len(retrofit(wv, {"sun": ["star"]})) == 3


@pytest.mark.parametrize(
    "key",
    [
        ". . .",
        "offset name@domain.com",
        "apollo 11",
        "a\xa0b",
        "\xa0",
        "\x85",
        "\u2028",
        "",
        " ",
        "\t",
        "7",
        "nan",
        "\0",
    ],
)
def test_unusual_key_round_trip(load_bytes, path, key):
    extra_row = f"{key} 2.0 2.0\n".encode()
    for content in (extra_row + ROWS, ROWS + extra_row, b"4 2\n" + extra_row + ROWS):
        wv = load_bytes(content)
        assert as_dict(wv) == VECTORS | {key: [2, 2]}
    export_vectors(wv, path)
    assert as_dict(load_model(path)) == as_dict(wv)


def test_key_truncated_inside_a_character_is_escaped(load_bytes, caplog):
    for content in (TEXT, encode_binary(VECTORS)):
        assert load_bytes(content.replace(b"\xc3\xa9", b"\xc3")).index_to_key == ["sun", "moon", "caf\\xc3"]
    assert "not UTF-8" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            TEXT.replace(b"0.125 3.000", b"0.125"),
            "line 4: expected a key and 2 numbers, but found 1 after 'café'",
        ),
        (ROWS.replace(b"1.000 ", b""), "line 1: expected a key and 2 numbers"),
        (ROWS.replace(b"moon ", b""), "line 2: expected a key and 2 numbers, but found 2 and no key"),
        (TEXT.replace(b"-0.250", b"-0.2x0"), "line 2: .* after '-0.2x0'"),
        (TEXT.replace(b".", b","), "line 2: .* after '-0,250'"),
        (TEXT.replace(b"moon", b"moon 0.1"), "line 3: found more than 2 numbers"),
        (b"2 2\nsun 1 0\nmoon 0 1 1\n", "line 3: found more than 2 numbers"),
        (ROWS.replace(b"\nmoon", b"moon") + b"star 1 1\n", "line 1: found more than 2 numbers"),
        (b"3 1\n" + ROWS, "line 2: found more than 1 numbers"),
        (TEXT.replace(b"2.000", b"nan"), "line 3: this vector has a NaN"),
        (TEXT.replace(b"2.000", b"1e99"), "line 3: this vector has a NaN"),
        (TEXT[:-2], "line 4: the file may be truncated in '3.00'"),
        (b"4 2\n" + ROWS, "line 4: the file ends after 3 of its header's 4 rows"),
        (b"2 2\n" + ROWS, "line 4: the header declares 2 rows, but the file has more"),
        (b"3 0\n" + ROWS, "line 1: vector_size must be from 1"),
        (b"\tword\t0\t1\t2\n0\tsun\t0.5\t1.0\t2.0\n", "line 1: the header has several columns"),
        (b"My vectors\n" + ROWS, "line 1: expected a key"),
        (encode_binary(VECTORS)[:-3], "byte 43: the file ends inside a vector"),
        (encode_binary(VECTORS, header=b"2 2\n"), "byte 30: the file does not end with the 2 rows"),
        (encode_binary(VECTORS, header=b"3 3\n"), "byte .*(corrupt|header)"),
        (encode_binary(VECTORS | {"moon": [np.inf, 0]}), "byte 16: this vector has a NaN"),
        (encode_binary(VECTORS).replace(b"moon \0", b"moon "), "byte 30: row 3 is misaligned"),
        (gzip.compress(TEXT)[:-6], "truncated"),
        (b"0.1 0.2 0.3\n0.4 0.5 0.6\n", "only numbers"),
        (TEXT + b"\n" * 100_002, "line 100005: more than 100,000 consecutive lines are blank"),
        (b"1 0 0\n0 1 0\n0 0 1\n", "only numbers"),
        (b"the 1061396\nof 593677\n", "not a saved model, .* it begins 'the 1061396"),
        (b"", "it is empty"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04" + TEXT, "unpack it"),
        (b"\x93NUMPY\x01", "bare array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_file_error_gives_the_line_or_offset(load_bytes, content, message):
    with pytest.raises(ValueError, match=message):
        load_bytes(content, ".bin")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"100000000 300\nsun" + b" 0.5" * 300 + b"\n", "ends after 1 of"),
        (b"100000000 300\nsun " + bytes(1200), "ends inside a key"),
        (b"1000000000 300\n", "the limit is 34,359,738,368 numbers"),
        (b"1 1000001\nsun \0\0\0\0", "from 1 to 1,000,000, not"),
        (gzip.compress(b"1 2\n" + bytes(3 << 20), 1), "a key exceeds the limit"),
        (gzip.compress(b"x" * (5 << 20), 1), "line 1: the line exceeds the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_oversized_header_or_row_uses_bounded_memory(load_bytes, monkeypatch, content, message):
    monkeypatch.setattr(vector_reader, "MAX_LINE_BYTES", 1 << 21)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load_bytes(content)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content", [TEXT, encode_binary(VECTORS), encode_binary(VECTORS, b"")], ids=["text", "C", "gensim"]
)
def test_truncation_at_any_offset_is_an_error_or_lossless(load_bytes, content):
    for length in range(len(content)):
        try:
            assert as_dict(load_bytes(content[:length])) == VECTORS
        except ValueError as error:
            assert type(error) is ValueError


@pytest.mark.parametrize("layout", ["text", "GloVe", "word2vec's binary", "gensim's binary", "gzip"])
def test_fuzzed_file_loads_or_is_named_in_the_error(load_bytes, path, layout):
    rng = random.Random(0)
    for _ in range(200):
        content, offset = LAYOUTS[layout], rng.randrange(len(LAYOUTS[layout]))
        patch = bytes(rng.choices(b" \t\r\n\0\x0b\xff.-e9a", k=rng.randrange(4)))
        try:
            wv = load_bytes(content[:offset] + patch + content[offset + rng.randrange(4) :])
        except ValueError as error:
            assert str(error).startswith(str(path))
        else:
            assert len(as_dict(wv)) == len(wv.vectors) and np.isfinite(wv.vectors).all()


def test_float_text_round_trip_is_exact():
    rng = np.random.default_rng(0)
    random_bits = rng.integers(2**32, size=10_000, dtype=np.uint32).view(np.float32)
    powers_of_ten = (10.0 ** np.arange(-14, 8)).astype(np.float32)
    edges = [powers_of_ten, np.nextafter(powers_of_ten, 0), np.nextafter(powers_of_ten, np.inf), [0, -0.0]]
    row = np.concatenate(
        [random_bits[np.isfinite(random_bits)], rng.normal(size=10_000), *edges], dtype=np.float32
    )
    text, parsed = format_row(row), np.empty_like(row)
    assert parse_row(text, parsed) == (len(row), 1)
    assert parsed.tobytes() == row.tobytes() == np.array(list(map(float, text.split())), np.float32).tobytes()
    assert format_row(np.float32([1, -0.1, 0, 1234.5])) == b" 1.0 -0.1 0.0 1234.5"


KEYS = st.text(st.characters(codec="utf-8", exclude_characters=" \t\r\n"), max_size=5)
FLOATS = st.floats(-(2.0**60), 2.0**60, width=32)
VECTOR_DICTS = st.integers(1, 5).flatmap(
    lambda vector_size: st.dictionaries(
        KEYS, st.lists(FLOATS, min_size=vector_size, max_size=vector_size), min_size=1, max_size=4
    )
)


@given(VECTOR_DICTS, st.sampled_from([".txt", ".bin", ".vec.gz", ".bin.bz2"]))
def test_export_loads_here_and_in_gensim(path, rows, suffix):
    file = f"{path}{suffix}"
    export_vectors(make_keyed_vectors(rows), file)
    for wv in (load_model(file), KeyedVectors.load_word2vec_format(file, binary="bin" in suffix)):
        assert list(as_dict(wv).items()) == list(rows.items())


def test_export_is_sorted_by_frequency(path):
    wv = make_keyed_vectors(VECTORS)
    wv.expandos["count"] = np.array([1, 5, 1], np.uint32)
    export_vectors(wv, path)
    assert path.read_text(encoding="utf-8") == "3 2\nmoon 0.5 2.0\nsun 1.0 -0.25\ncafé 0.125 3.0\n"


@pytest.mark.parametrize(
    ("rows", "format", "message"),
    [
        ({"new york": [1]}, "binary", "'new york' could not be read back .* the text format supports it"),
        ({"a\r": [1]}, "text", "the binary format supports it"),
        ({"web 2.0": [1]}, "text", "'web 2.0' could not be read back"),
        ({"a\nb": [1]}, "text", "could not be read back"),
        ({"\udc80": [1]}, "binary", "could not be read back"),
        ({1: [1], "1": [2]}, "text", "both be written as '1'"),
        ({"sun": [np.nan]}, "text", "'sun' has no finite length"),
    ],
)
def test_unreadable_key_or_vector_is_not_exported(tmp_path, rows, format, message):
    with pytest.raises(ValueError, match=message):
        export_vectors(make_keyed_vectors(rows), tmp_path / "v", format)
    assert not list(tmp_path.iterdir())
