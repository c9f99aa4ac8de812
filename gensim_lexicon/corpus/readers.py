"""Readers, which encode an iterable of token lists or files of tokens as a stream of ids."""

from __future__ import annotations

import codecs
import inspect
import os
import re
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sized
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from gensim.models.word2vec import MAX_WORDS_IN_BATCH

from gensim_lexicon.corpus.batches import BATCH_SIZE, decode_sentences
from gensim_lexicon.corpus.ids import find_last_sentence_end, remap_ids, split_sentences
from gensim_lexicon.corpus.token_lists import TokenEncoder, to_token_list
from gensim_lexicon.corpus.tokenization import CaseCounts, Tokenization
from gensim_lexicon.corpus.vocabulary import FrozenWords, build_word_table
from gensim_lexicon.corpus.word_table import PADDING, WordTable
from gensim_lexicon.io.files import format_encoding_hint, make_line_error, open_file
from gensim_lexicon.utils.threads import map_ordered

BLOCK_SIZE = 2 << 20  # bytes. A longer token may be rejected.
INT32_MAX = 2**31 - 1
LONE_CR = re.compile(rb"\r(?!\n)")

type EncodedBlock = tuple[WordTable, np.ndarray]  # a block's distinct words, and its text as their ids


class Reader(Protocol):
    @property
    def tokenization(self) -> Tokenization | None:
        """The rules that tokenized the prose, to apply to a lexicon's terms. None for pre-tokenized text."""

    @property
    def case_counts(self) -> CaseCounts | None:
        """For prose, available after a complete pass with `grow`."""

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        """Yield chunks of indices into `words`, with -1 after each sentence.

        With `grow`, unknown words are appended by the end of the pass. Without, their id is len(words).
        """

    def __iter__(self) -> Iterator[list[Hashable]]: ...


class IterableReader:
    """Reads any iterable of token lists, and validates each sentence."""

    case_counts = None

    def __init__(self, source: Any, tokenization: Tokenization | None = None) -> None:
        if isinstance(source, (str, bytes, os.PathLike)):
            raise TypeError(
                f"the corpus must be lists of tokens, not the string or path {str(source)[:60]!r}. "
                "To train on a file, pass corpus_file=path."
            )
        if not isinstance(source, Iterable):
            raise TypeError(f"the corpus must be an iterable of lists of tokens, not {source!r}")
        self.source, self.tokenization = source, tokenization

    @property
    def is_empty(self) -> bool:
        """False if the source has no length."""
        return isinstance(self.source, Sized) and len(self.source) == 0

    @property
    def is_single_use(self) -> bool:
        # A Python class may rewind itself in __iter__. Generators and built-in iterators cannot.
        return isinstance(self.source, Iterator) and not inspect.isfunction(type(self.source).__iter__)

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        encoder = words.encoder if isinstance(words, FrozenWords) else TokenEncoder(words)
        # The generator stops each chunk from calling __iter__ again, which could rewind the source.
        sentences, total_count = (sentence for sentence in self.source), 0
        while True:
            ids, sentence_count = encoder.encode(sentences, grow, BATCH_SIZE, total_count)
            if not sentence_count:
                break
            total_count += sentence_count
            yield ids
        if grow:
            words[:] = encoder.token_to_id

    def __iter__(self) -> Iterator[list[Hashable]]:
        return (to_token_list(sentence, number) for number, sentence in enumerate(self.source, 1))


@dataclass
class FileReader:
    """Reads UTF-8 files on several threads, like `LineSentence` or, without `split_lines`, `Text8Corpus`."""

    paths: list[Any]
    workers: int
    max_sentence_length: int = MAX_WORDS_IN_BATCH
    limit: int | None = None  # lines per file
    split_lines: bool = True
    universal_newlines: bool = False  # whether a lone CR ends a line. gensim's readers treat it as a space.
    file_terminator: bytes = b"\n"
    tokenization: Tokenization | None = None  # set for prose, in which a NUL indicates a non-text file
    convert: Callable[[Any], Iterator[bytes] | None] = lambda path: (
        None
    )  # to UTF-8; None reads the file as is
    case_counts = None

    def __post_init__(self) -> None:
        if self.max_sentence_length < 1:
            raise ValueError(f"max_sentence_length must be at least 1, not {self.max_sentence_length}")
        self.max_sentence_length = min(self.max_sentence_length, INT32_MAX)

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        table = words.word_table if isinstance(words, FrozenWords) else build_word_table(words)
        max_size = INT32_MAX if grow else len(words)
        with closing(self._split_sentences(lambda other: table.merge_table(other, max_size))) as blocks:
            for _, ids in blocks:
                yield ids
        if grow:
            words += _decode_words(table, len(words))

    def __iter__(self) -> Iterator[list[Hashable]]:
        """Yield the sentences, without building a vocabulary of the entire corpus."""
        return decode_sentences((_decode_words(table), ids) for table, ids in self._split_sentences())

    def encode_blocks(self) -> Generator[EncodedBlock]:
        """Yield the blocks, with -1 for each newline. Each has its own table, so threads need no lock."""
        blocks = (
            block
            for path in self.paths
            for block in _split_blocks(path, self._read_chunks(path), self.file_terminator)
        )
        line_number = 1
        with map_ordered(_encode_block, blocks, self.workers) as results:
            for block, table, ids in results:
                line_number = 1 if block.is_first else line_number
                _validate_block(block, table, line_number, self.tokenization is not None)
                line_number += int(np.count_nonzero(ids < 0))
                yield table, ids

    def _split_sentences(
        self, get_mapping: Callable[[WordTable], np.ndarray] | None = None
    ) -> Generator[EncodedBlock]:
        """Yield the blocks with sentence boundaries, and with their ids remapped by `get_mapping(table)`."""
        open_length = 0  # of the unterminated sentence

        def prepare_tasks(blocks: Iterable[EncodedBlock]) -> Iterator[tuple[Any, ...]]:
            nonlocal open_length
            for table, ids in blocks:
                initial_length = open_length
                end = find_last_sentence_end(ids) if self.split_lines else 0
                open_length = (0 if end else open_length) + int(np.count_nonzero(ids[end:] >= 0))
                open_length %= self.max_sentence_length
                yield table, ids, get_mapping and get_mapping(table), initial_length

        def run_task(task: tuple[Any, ...]) -> EncodedBlock:
            table, ids, mapping, initial_length = task
            if mapping is not None:
                remap_ids(ids, mapping)
            return table, split_sentences(ids, initial_length, self.max_sentence_length, self.split_lines)[0]

        with (
            closing(self.encode_blocks()) as blocks,
            map_ordered(run_task, prepare_tasks(blocks), self.workers) as results,
        ):
            yield from results
        if open_length:
            yield WordTable(), np.array([-1], np.int32)

    def _read_chunks(self, path: Any) -> Iterator[bytes]:
        chunks = self.convert(path) or read_file_chunks(path)
        chunks = _translate_newlines(chunks) if self.universal_newlines else chunks
        return chunks if self.limit is None else _truncate_lines(chunks, self.limit)


def read_file_chunks(path: Any) -> Iterator[bytes]:
    with open_file(path, "rb") as file:
        yield file.read(BLOCK_SIZE).removeprefix(codecs.BOM_UTF8)
        yield from iter(lambda: file.read(BLOCK_SIZE), b"")


def _translate_newlines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Replace each CR that is not followed by an LF with an LF."""
    is_after_cr = False
    for chunk in chunks:
        if is_after_cr:  # the CR ended the previous chunk, so it has already become an LF
            chunk = chunk.removeprefix(b"\n")
        is_after_cr = chunk.endswith(b"\r")
        yield LONE_CR.sub(b"\n", chunk) if b"\r" in chunk else chunk


def _truncate_lines(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    for chunk in chunks:
        lines = chunk.split(b"\n", limit)
        if len(lines) > limit:
            yield b"\n".join(lines[:limit])
            return
        limit -= len(lines) - 1
        yield chunk


class _Block(NamedTuple):
    path: Any
    is_first: bool  # in its file
    text: bytes


def _split_blocks(path: Any, chunks: Iterable[bytes], terminator: bytes) -> Iterator[_Block]:
    """Regroup the chunks of one file into blocks that end at whitespace."""
    pending, is_first = b"", True
    for chunk, next_chunk in pairwise(chain(filter(None, chunks), [b""])):
        if not next_chunk and len(pending) + len(chunk) <= BLOCK_SIZE:  # a small file is a single block
            pending += chunk
            break
        end = 0
        for space in b" \n\t\r":
            end = max(end, chunk.rfind(space, end) + 1)
        if end:
            yield _Block(path, is_first, b"".join([pending, memoryview(chunk)[:end], PADDING]))
            pending, is_first = b"", False
        pending += chunk[end:]
        if len(pending) > BLOCK_SIZE:
            raise ValueError(
                f"{path}: over {BLOCK_SIZE:,} bytes with no whitespace, starting at {pending[:30]!r}. "
                "A corpus must be text with spaces between its tokens."
            )
    yield _Block(path, is_first, pending + terminator + PADDING)


def _encode_block(block: _Block) -> tuple[_Block, WordTable, np.ndarray]:
    table = WordTable()
    return block, table, table.encode(block.text)


def _validate_block(block: _Block, table: WordTable, line_number: int, is_prose: bool) -> None:
    try:
        table.to_bytes().decode()  # much shorter than the block, and valid UTF-8 if and only if the block is
    except UnicodeDecodeError:
        try:
            block.text.decode()
        except UnicodeDecodeError as error:
            line_number += block.text.count(b"\n", 0, error.start)
            hint = format_encoding_hint() if is_prose else "Convert the file to UTF-8."
            cause = f"not UTF-8 (byte 0x{block.text[error.start]:02x}). {hint}"
            raise make_line_error(block.path, line_number, cause) from None
    if is_prose and (offset := block.text.find(b"\0")) >= 0:
        line_number += block.text.count(b"\n", 0, offset)
        raise make_line_error(block.path, line_number, f"unexpected NUL character. {format_encoding_hint()}")


def _decode_words(table: WordTable, first_id: int = 0) -> list[str]:
    return table.to_bytes(first_id).decode(errors="surrogateescape").split()
