"""Batches of token ids, and their storage in memory or in a temporary file."""

from __future__ import annotations

import tempfile
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gensim_lexicon.corpus.ids import find_last_sentence_end

BATCH_SIZE = 1 << 16
MAX_MEMORY_BYTES = 128 << 20  # of token ids. The rest spills to a temporary file.
ENCODED_CORPUS_DESCRIPTION = "the encoded corpus (4 bytes per token)"
ZERO_BLOCK = np.zeros(1 << 20, np.uint8)


class Batch(NamedTuple):
    """Token ids, with -1 after each sentence. The counts are those before phrases were merged."""

    ids: np.ndarray
    word_count: int
    sentence_count: int

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Batch:
        sentence_count = int(np.count_nonzero(ids < 0))
        return cls(ids, len(ids) - sentence_count, sentence_count)


class CorpusSize(NamedTuple):
    words: int = 0
    sentences: int = 0

    def add_batch(self, batch: Batch) -> CorpusSize:
        return CorpusSize(self.words + batch.word_count, self.sentences + batch.sentence_count)


def iter_batches(chunks: Iterable[np.ndarray], batch_size: int | None = None) -> Iterator[Batch]:
    """Split a stream of ids at sentence boundaries, or inside a sentence longer than `batch_size`.

    The batches do not depend on the sizes of `chunks`, so every kind of corpus gives the same vectors.
    """
    pending, batch_size = np.empty(0, np.int32), batch_size or BATCH_SIZE
    for chunk in chunks:
        while len(pending) + len(chunk) > batch_size:
            head = chunk[: batch_size - len(pending)]
            if len(pending):  # only a batch that spans two chunks is copied
                head = np.concatenate([pending, head])
            length = find_last_sentence_end(head) or batch_size
            yield Batch.from_ids(head[:length])
            pending, chunk = pending[length:], chunk[max(length - len(pending), 0) :]
        pending = np.concatenate([pending, chunk]) if len(pending) else chunk
    if len(pending):
        yield Batch.from_ids(pending)


def has_context(ids: np.ndarray, indices: np.ndarray) -> bool:
    """Return whether any sentence has two words of the vocabulary. `indices[id]` is -1 for any other word."""
    return not np.diff(np.cumsum(ids < 0)[indices[ids] >= 0]).all()


def decode_sentences(chunks: Iterable[tuple[Sequence[Hashable], np.ndarray]]) -> Iterator[list[Hashable]]:
    """Yield token lists from (words, ids) chunks. A sentence may span chunks."""
    sentence: list[Hashable] = []
    for words, ids in chunks:
        for token_id in ids.tolist():
            if token_id >= 0:
                sentence.append(words[token_id])
            else:
                yield sentence
                sentence = []


def concatenate_ids(chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Return a stream of ids as one read-only array, which is memory-mapped above `MAX_MEMORY_BYTES`."""
    with closing(Spool(ENCODED_CORPUS_DESCRIPTION, MAX_MEMORY_BYTES)) as spool:
        for chunk in chunks:
            spool.write(chunk)
        ids = np.asarray(spool.to_array(np.int32))
    ids.flags.writeable = False
    return ids


class BatchCache:
    """Keeps batches between epochs. With `can_spill`, those beyond `MAX_MEMORY_BYTES` go to a file."""

    def __init__(self, can_spill: bool = True) -> None:
        self._can_spill = can_spill
        self._byte_count = 0
        self._in_memory: list[Batch] = []
        self._spool = Spool(ENCODED_CORPUS_DESCRIPTION, 0)
        self._spilled_counts: list[tuple[int, int]] = []

    def add(self, batch: Batch) -> None:
        self._byte_count += batch.ids.nbytes
        if self._can_spill and self._byte_count > MAX_MEMORY_BYTES:
            self._spool.write(batch.ids)
            self._spilled_counts.append((batch.word_count, batch.sentence_count))
        else:
            self._in_memory.append(batch)

    def read(self) -> Generator[Batch]:
        yield from self._in_memory
        offset = 0
        for word_count, sentence_count in self._spilled_counts:
            ids = np.frombuffer(self._spool.read(offset, 4 * (word_count + sentence_count)), np.int32)
            offset += ids.nbytes
            yield Batch(ids, word_count, sentence_count)

    def close(self) -> None:
        self._spool.close()


class Spool:
    """A byte buffer that spills to an unnamed temporary file, which even a crash cannot leave behind.

    `description` names the contents in the error for a full disk.
    """

    def __init__(self, description: str, max_memory_bytes: int) -> None:
        self._description, self._max_memory_bytes, self._size = description, max_memory_bytes, 0
        self._file = tempfile.SpooledTemporaryFile(max_memory_bytes)  # noqa: SIM115

    def write(self, array: np.ndarray) -> None:
        try:
            if self._size + array.nbytes > self._max_memory_bytes:
                self._file.rollover()
            self._file.write(array.data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot write {self._description} in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, or set TMPDIR to a directory on a larger disk.",
            ) from error
        self._size += array.nbytes

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)

    def to_array(self, dtype: DTypeLike) -> np.ndarray:
        """Return the contents as an array that stays valid after `close`."""
        if self._size > self._max_memory_bytes:
            return np.memmap(self._file, dtype, "r+")
        array = np.empty(self._size // np.dtype(dtype).itemsize, dtype)
        self._file.seek(0)
        self._file.readinto(array.view(np.uint8).data)
        return array

    def close(self) -> None:
        with suppress(OSError):  # on a full disk the final flush fails again, and would mask the first error
            self._file.close()


def allocate_array(description: str, length: int, dtype: DTypeLike, max_memory_bytes: int) -> np.ndarray:
    """Return an uninitialized array, which is memory-mapped above `max_memory_bytes`."""
    size = length * np.dtype(dtype).itemsize
    if size <= max_memory_bytes:
        return np.empty(length, dtype)
    with closing(Spool(description, max_memory_bytes)) as spool:
        # Write every block: on a full disk, a store to a page of a sparse file would crash the process.
        for offset in range(0, size, len(ZERO_BLOCK)):
            spool.write(ZERO_BLOCK[: size - offset])
        return spool.to_array(dtype)
