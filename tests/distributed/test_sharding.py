"""Splitting files into shards and assigning shards to workers. These tests start no cluster."""

import gzip
import subprocess
import sys
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("distributed")

from gensim_lexicon import RawText
from gensim_lexicon.corpus import TokenizedText
from gensim_lexicon.corpus.sharding import split_files
from gensim_lexicon.corpus.sources import create_reader
from gensim_lexicon.distributed.sharding import assign_shards


def read_shards(source, shard_count):
    shards = split_files(create_reader(source, None, 1, None), shard_count, shard_count)
    return [list(shard.create_reader(1)) for shard in shards]


@pytest.fixture(scope="class")
def small_block_directory(tmp_path_factory):
    """A directory, with block sizes so small that a few lines exercise every kind of split."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gensim_lexicon.corpus.sharding.MIN_SEGMENT_BYTES", 16)
        patch.setattr("gensim_lexicon.corpus.sharding.MAX_LINE_BYTES", 64)
        patch.setattr("gensim_lexicon.corpus.sharding.BLOCK_SIZE", 128)
        patch.setattr("gensim_lexicon.corpus.readers.BLOCK_SIZE", 128)
        yield tmp_path_factory.mktemp("texts")


class TestFileSplitting:
    @given(
        lines=st.lists(st.lists(st.sampled_from(["a", "bé", "ccc"]), max_size=8), max_size=60),
        newline=st.sampled_from(["\n", "\r\n", "\r"]),
        filename=st.sampled_from(["text.txt", "text.txt.gz"]),
        mode=st.sampled_from(["tokens", "raw", "wrapped"]),
        shard_count=st.integers(1, 5),
    )
    def test_each_sentence_is_in_exactly_one_shard(
        self, small_block_directory, lines, newline, filename, mode, shard_count
    ):
        separator = ("\n" if newline == "\r" else newline) * 2 if mode == "wrapped" else newline
        data = ("\ufeff" + separator.join(map(" ".join, lines))).encode()
        path = small_block_directory / filename
        path.write_bytes(gzip.compress(data, 0) if filename.endswith("gz") else data)
        source = TokenizedText(path) if mode == "tokens" else RawText(path, wrapped=mode == "wrapped")
        assert sorted(chain(*read_shards(source, shard_count))) == sorted(filter(None, lines))

    @pytest.mark.parametrize("filename", ["line.txt", "line.txt.gz"])
    def test_long_line_splits_are_independent_of_shard_count(self, small_block_directory, filename):
        words, path = [f"w{index}" for index in range(500)], small_block_directory / filename
        data = " ".join(words).encode()
        path.write_bytes(gzip.compress(data) if filename.endswith("gz") else data)
        one_shard, three_shards = (read_shards(TokenizedText(path), count) for count in (1, 3))
        assert len(three_shards) == 3 and all(three_shards)
        assert sorted(chain(*one_shard)) == sorted(chain(*three_shards))
        assert sorted(chain(*one_shard[0])) == sorted(words)


def test_assignment_is_proportional_to_threads_and_changes_only_with_the_workers():
    weights = [1.0] * 12
    initial = assign_shards({}, {"a": 1, "b": 1, "c": 2}, weights)
    assert [len(initial[worker]) for worker in "abc"] == [3, 3, 6]
    assert assign_shards(initial, {"a": 1, "b": 1, "c": 2}, weights) == initial
    after_loss = assign_shards(initial, {"a": 1, "c": 2}, weights)
    assert all(set(initial[worker]) < set(after_loss[worker]) for worker in "ac")
    after_join = assign_shards(after_loss, {"a": 1, "c": 2, "d": 1}, weights)
    assert sorted(chain(*after_join.values())) == list(range(12)) and len(after_join["d"]) == 3


def test_local_training_on_multiple_files_does_not_import_dask(write_corpus, sentences):
    files = [str(write_corpus(sentences[:50], "a.txt")), str(write_corpus(sentences[50:], "b.txt"))]
    code = (
        "import sys, gensim_lexicon.cli; from gensim_lexicon import LexiconWord2Vec\n"
        f"assert LexiconWord2Vec(corpus_file={files}).corpus_count == 200\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
