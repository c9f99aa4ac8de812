"""Decompression by suffix and by signature."""

import gzip
import importlib

import pytest

from gensim_lexicon import Lexicon, RawText
from gensim_lexicon.io.files import ZSTD_MODULE, is_compressed, open_decompressed, open_file

zstd = importlib.import_module(ZSTD_MODULE)
TEXT = b"sofa\tcouch\n"


def compress_with_long_window(data):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    return compressor.compress(data, compressor.FLUSH_BLOCK) + compressor.flush()


@pytest.mark.parametrize("name", ["a.tsv.gzip", "a.tsv"])
def test_signature_selects_the_decompressor(tmp_path, name):
    (path := tmp_path / name).write_bytes(gzip.compress(TEXT))
    assert is_compressed(path)
    assert Lexicon.read(path).words == ("sofa", "couch")
    assert list(RawText(path, columns=[2])) == [["couch"]]


@pytest.mark.parametrize(
    "compress", [compress_with_long_window, lambda data: b"\x50\x2a\x4d\x18\1\0\0\0x" + zstd.compress(data)]
)
def test_zstandard_long_window_and_skippable_frame_are_read(tmp_path, compress):
    (path := tmp_path / "a.zst").write_bytes(compress(TEXT))
    with open_file(path, "rb") as by_suffix, open_decompressed(path) as by_signature:
        assert by_suffix.read() == by_signature.read() == TEXT


@pytest.mark.parametrize("content", [TEXT, zstd.compress(TEXT)[:-3]])
def test_corrupt_zstandard_is_an_error(tmp_path, content):
    (path := tmp_path / "a.txt.zst").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.txt\.zst is truncated, corrupt"):
        list(RawText(path))
