"""Splits files into shards at sentence boundaries, using only their sizes.

The boundaries do not depend on the number of shards, so any number of shards gives the same sentences.
"""

from __future__ import annotations

import codecs
import math
import mmap
import re
from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from gensim_lexicon.corpus.encoded import is_encoded_file
from gensim_lexicon.corpus.readers import BLOCK_SIZE, FileReader, read_file_chunks
from gensim_lexicon.corpus.sources import RawTextReader
from gensim_lexicon.corpus.tokenization import CaseCounts
from gensim_lexicon.io.files import is_compressed

TARGET_SEGMENT_BYTES, MIN_SEGMENT_BYTES = 1 << 20, 1 << 12
MIN_SEGMENT_COUNT, MAX_SEGMENT_COUNT = 256, 16_384
MAX_LINE_BYTES = 1 << 20  # a longer sentence is split at whitespace
COMPRESSION_RATIO = 3  # assumed for any compressed file
LINE_END, ANY_LINE_END, BLANK_LINE, SPACE = map(re.compile, [rb"\n", rb"[\n\r]", rb"\n[ \t\r]*\n", rb"\s"])

TextReader = FileReader | RawTextReader


@dataclass(frozen=True)
class Segment:
    """Bytes start:stop of a plain text file, or the blocks start::stripe_count of any other file's text."""

    path: Path
    weight: float  # the estimated bytes of text
    start: int = 0
    stop: int = 0
    stripe_count: int = 0

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class FileShard:
    """Consecutive segments, and a reader of the complete files that contain them."""

    source: TextReader
    segments: list[Segment]

    @property
    def weight(self) -> float:
        return sum(segment.weight for segment in self.segments)

    def create_reader(self, workers: int) -> FileShardReader:
        return FileShardReader(self, workers)


def split_files(reader: TextReader, shard_count: int, machine_count: int) -> list[FileShard]:
    """Return at most `shard_count` shards, in corpus order.

    Reading a stripe decodes its entire file, so there is only about one stripe per machine.
    """
    file_reader = _get_file_reader(reader)
    sizes = [_estimate_text_size(Path(path)) for path in file_reader.paths]
    total_size, segments = sum(sizes), []
    segment_count = min(max(total_size // TARGET_SEGMENT_BYTES, MIN_SEGMENT_COUNT), MAX_SEGMENT_COUNT)
    step = max(total_size // segment_count, MIN_SEGMENT_BYTES)
    for path, size in zip(map(Path, file_reader.paths), sizes, strict=True):
        if is_compressed(path) or file_reader.convert(path):
            count = max(min(math.ceil(size * machine_count / total_size - 0.01), size // BLOCK_SIZE), 1)
            segments += [Segment(path, size / count, stripe, stripe_count=count) for stripe in range(count)]
        else:
            for start in range(0, size, step):
                segments.append(Segment(path, min(step, size - start), start, start + step))
    weights = np.array([segment.weight for segment in segments])
    shard_indices = ((np.cumsum(weights) - weights / 2) / total_size * shard_count).astype(int)
    groups = groupby(zip(shard_indices, segments, strict=True), lambda pair: pair[0])
    return [_build_shard(reader, [segment for _, segment in group]) for _, group in groups]


def _build_shard(reader: TextReader, segments: list[Segment]) -> FileShard:
    """Make the paths absolute, since another process will open them."""
    paths = list(dict.fromkeys(segment.path for segment in segments))
    if isinstance(reader, RawTextReader):
        source: TextReader = reader.select_files(paths)
    else:
        source = replace(reader, paths=[path.absolute() for path in paths])
    return FileShard(source, [replace(segment, path=segment.path.absolute()) for segment in segments])


def _get_file_reader(reader: TextReader) -> FileReader:
    return reader.file_reader if isinstance(reader, RawTextReader) else reader


def _estimate_text_size(path: Path) -> int:
    if not path.is_file() or is_encoded_file(path):
        raise ValueError(f"a cluster needs text files that every worker can open, and {path} is not one")
    return max(path.stat().st_size, 1) * (COMPRESSION_RATIO if is_compressed(path) else 1)


class FileShardReader:
    def __init__(self, shard: FileShard, workers: int) -> None:
        self._file_reader = files = _get_file_reader(shard.source)
        self.tokenization = files.tokenization
        is_wrapped = isinstance(shard.source, RawTextReader) and shard.source.wrapped
        line_end = ANY_LINE_END if files.universal_newlines else LINE_END
        self._sentence_end = BLANK_LINE if is_wrapped else line_end
        segment_reader = replace(files, paths=shard.segments, workers=workers, convert=self._read_segment)
        self._reader: TextReader = segment_reader
        if isinstance(shard.source, RawTextReader):
            self._reader = copy(shard.source)
            self._reader.file_reader = segment_reader

    @property
    def case_counts(self) -> CaseCounts | None:
        return self._reader.case_counts

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        try:
            yield from self._reader.encode(words, grow)
            return
        except ValueError as error:
            segment_error = error
        # Reading the complete files raises the same error, with a line number from the start of the file.
        deque(self._file_reader.encode_blocks(), maxlen=0)
        raise segment_error

    def __iter__(self) -> Iterator[list[Hashable]]:
        return iter(self._reader)

    def _read_segment(self, segment: Segment) -> Iterator[bytes]:
        path = segment.path
        if segment.stripe_count:
            yield from self._select_stripe(self._file_reader.convert(path) or read_file_chunks(path), segment)
        elif path.stat().st_size:
            with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                bom_size = len(codecs.BOM_UTF8) if text[:3] == codecs.BOM_UTF8 else 0
                start = self._find_boundary(text, segment.start) if segment.start else bom_size
                stop = self._find_boundary(text, segment.stop)
                for offset in range(start, stop, BLOCK_SIZE):
                    yield text[offset : min(offset + BLOCK_SIZE, stop)]

    def _select_stripe(self, chunks: Iterable[bytes], segment: Segment) -> Iterator[bytes]:
        block_index = 0
        for chunk_index, chunk in enumerate(chunks):
            boundary = self._find_boundary(chunk, 0) if chunk_index else len(chunk)
            if block_index % segment.stripe_count == segment.start:
                yield chunk[:boundary] + b"\n\n" if boundary < len(chunk) else chunk
            block_index += boundary < len(chunk)
            if block_index % segment.stripe_count == segment.start:
                yield chunk[boundary:]

    def _find_boundary(self, text: bytes | mmap.mmap, start: int) -> int:
        """Return the first offset after `start` at which `text` may be split."""
        match = self._sentence_end.search(text, start, start + MAX_LINE_BYTES)
        if not match and len(text) - start >= MAX_LINE_BYTES:
            match = SPACE.search(text, start)
        return match.end() if match else len(text)
