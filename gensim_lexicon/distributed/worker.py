"""The worker side: the state that persists between tasks, and the tasks that use it."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from distributed import Worker, get_worker, secede

from gensim_lexicon.corpus import Batch, CorpusSize, PhraseMerger, Phrases
from gensim_lexicon.corpus.batches import BATCH_SIZE, Spool, has_context, iter_batches
from gensim_lexicon.corpus.ids import compute_checksum, count_ids, remap_ids
from gensim_lexicon.corpus.readers import Reader
from gensim_lexicon.corpus.vocabulary import VocabularyEncoding
from gensim_lexicon.distributed.merge import ReplicaUpdate, SparseUpdate
from gensim_lexicon.distributed.replica import Replica, RoundConfig, RoundStats, Segment, Span
from gensim_lexicon.training.kernel_inputs import KernelInputs
from gensim_lexicon.utils.arrays import KeyIndexer
from gensim_lexicon.utils.memory import configure_malloc

LEASE_POLL_SECONDS = 0.5
READ_SIZE = 4 * BATCH_SIZE  # token ids

WORKER_STATES: dict[str, WorkerState] = {}  # by worker id; several workers may share a process


class WorkerLostError(Exception):
    """Its arguments are the ids of the lost workers."""


def acquire_lease(task_key: str) -> str:
    """Create a `WorkerState` and return its id. It lives until this task is released or its client exits."""
    worker, worker_id = get_worker(), uuid4().hex
    WORKER_STATES[worker_id] = WorkerState(worker.state.nthreads)
    configure_malloc(retain_freed_memory=True)

    async def delete_state_on_expiry() -> None:
        while task_key in worker.state.tasks and worker.status.name not in ("closing", "closed"):
            await asyncio.sleep(LEASE_POLL_SECONDS)
        WORKER_STATES.pop(worker_id).expired.set()
        configure_malloc(retain_freed_memory=bool(WORKER_STATES))

    worker.loop.add_callback(delete_state_on_expiry)
    return worker_id


def prevent_retirement(worker_id: str) -> None:
    """Run until the lease expires, without using a thread of the worker's pool.

    An adaptive cluster retires an idle worker, unless it has such a task (`Scheduler.workers_to_close`).
    """
    if state := WORKER_STATES.get(worker_id):
        secede()
        state.expired.wait()


async def find_unreachable_peers(addresses: list[str], dask_worker: Worker) -> list[str]:
    """Return those of `addresses` to which this worker cannot connect within Dask's timeout."""
    requests = (dask_worker.rpc(address).identity() for address in addresses)
    responses = await asyncio.gather(*requests, return_exceptions=True)
    return list(compress(addresses, [isinstance(response, OSError) for response in responses]))


def call_with_state(worker_id: str, method: Callable[..., Any], *arguments: Any) -> Any:
    if (state := WORKER_STATES.get(worker_id)) is None:  # the worker was restarted at the same address
        raise WorkerLostError(worker_id)
    with state.lock:  # a task of an aborted round may still be running
        return method(state, *arguments)


class WorkerState:
    """Kept outside Dask's data store, which may spill a task's result to disk or copy it to other workers."""

    def __init__(self, thread_count: int) -> None:
        self.lock, self.expired, self._thread_count = threading.Lock(), threading.Event(), thread_count
        self._shards: dict[int, Shard] = {}
        self._replica: Replica

    def prune_shards(self, retained_ids: list[int]) -> None:
        self._shards = {key: shard for key, shard in self._shards.items() if key in retained_ids}

    def read_shard(self, shard_id: int, make_reader: Callable[..., Reader], *partitions: Any) -> CorpusSize:
        if shard_id not in self._shards:
            self._shards[shard_id] = Shard(make_reader(self._thread_count, *partitions))
        return self._shards[shard_id].size

    def count_shard(self, shard_id: int, *, phrases: Phrases) -> WordCounts:
        return self._shards[shard_id].compute_word_counts(phrases)

    def encode_shard(self, shard_id: int, *, encoding: VocabularyEncoding) -> EncodingResult:
        return self._shards[shard_id].apply_encoding(encoding)

    def create_replica(self, *, inputs: KernelInputs) -> None:
        self._replica = Replica(inputs, self._thread_count)

    def train_round(self, config: RoundConfig, spans: dict[int, Span]) -> list[dict[str, ReplicaUpdate]]:
        """`spans` holds the fractions of each shard between which to train, by shard id."""
        if config.round_id <= self._replica.round_id:
            raise RuntimeError(
                f"round {config.round_id} was aborted or already trained; "
                f"expected a round after {self._replica.round_id}"
            )
        segments = {shard_id: self._shards[shard_id].get_segment(*span) for shard_id, span in spans.items()}
        return self._replica.train_round(config, segments)

    def receive_updates(self, round_id: int, blocks: list[dict[str, SparseUpdate]]) -> RoundStats | None:
        return self._replica.receive_updates(blocks) if round_id == self._replica.round_id else None

    def get_weights(self, committed_round_id: int, matrix_name: str, rows: slice) -> np.ndarray:
        return self._replica.get_weights(committed_round_id, matrix_name, rows)


class EncodingResult(NamedTuple):
    checksum: int  # as local training would compute it
    has_context: bool  # whether any sentence has two words of the vocabulary


class Shard:
    """A part of the corpus, as token ids in a temporary file on the worker.

    The ids index the shard's own word list, until `apply_encoding` converts them to vocabulary indices.
    """

    def __init__(self, reader: Reader) -> None:
        self._words: list[Hashable] = []
        self._encoding_result: EncodingResult | None = None
        with closing(reader.encode(self._words, grow=True)) as chunks:
            self._file = TokenFile(chunks)
        self.size, self._case_counts = self._file.size, reader.case_counts

    def compute_word_counts(self, phrases: Phrases) -> WordCounts:
        words = list(self._words)
        phrase_merger = PhraseMerger(phrases, words) if phrases else None
        counts = np.zeros(len(words), np.int64)
        for ids in self._iter_batch_ids(phrase_merger):
            count_ids(ids, counts)
        case_columns = [self._case_counts.counts] if self._case_counts and not phrases else []
        return WordCounts(words, np.column_stack([counts, *case_columns]))

    def apply_encoding(self, encoding: VocabularyEncoding) -> EncodingResult:
        """Convert the ids. An out-of-vocabulary word gets the index `len(vocabulary)`."""
        if self._encoding_result is None:
            _, phrase_merger, indices = encoding.build_mapping(self._words)
            new_ids = np.where(indices < 0, len(encoding.key_to_index), indices)
            checksum, found_context = 0, False

            def convert_ids(ids: np.ndarray) -> np.ndarray:
                nonlocal checksum, found_context
                checksum += compute_checksum(ids, indices)
                found_context = found_context or has_context(ids, indices)
                remap_ids(ids := ids.copy(), new_ids)
                return ids

            self._file = TokenFile(map(convert_ids, self._iter_batch_ids(phrase_merger)))
            self._encoding_result = EncodingResult(checksum, found_context)
            self._words, self._case_counts = [], None
        return self._encoding_result

    def get_segment(self, start_fraction: float, end_fraction: float) -> Segment:
        start, stop = self._find_sentence_start(start_fraction), self._find_sentence_start(end_fraction)
        word_count = round(self.size.words * end_fraction) - round(self.size.words * start_fraction)
        return Segment(start, stop, word_count, self._file.iter_chunks(start, stop))

    def _find_sentence_start(self, fraction: float) -> int:
        """Return the offset at `fraction`, advanced to a sentence start if one is within `BATCH_SIZE` ids."""
        offset = round(fraction * len(self._file))
        return offset and offset + int(np.argmax(self._file.read_ids(offset - 1, BATCH_SIZE + 1) < 0))

    def _iter_batch_ids(self, phrase_merger: PhraseMerger | None) -> Iterator[np.ndarray]:
        for batch in iter_batches(self._file.iter_chunks(0, len(self._file))):
            yield phrase_merger.merge_ids(batch.ids) if phrase_merger else batch.ids


class TokenFile:
    """Token ids in a temporary file. It is not memory-mapped: Dask counts mapped pages against its limit."""

    def __init__(self, chunks: Iterable[np.ndarray]) -> None:
        self._spool = Spool("a shard of the corpus (4 bytes per token)", max_memory_bytes=0)
        weakref.finalize(self, self._spool.close)
        self.size = CorpusSize()
        for chunk in chunks:
            self._spool.write(chunk)
            self.size = self.size.add_batch(Batch.from_ids(chunk))

    def __len__(self) -> int:
        return sum(self.size)

    def read_ids(self, offset: int, count: int) -> np.ndarray:
        return np.frombuffer(self._spool.read(4 * offset, 4 * count), np.int32)

    def iter_chunks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for offset in range(start, stop, READ_SIZE):
            yield self.read_ids(offset, min(READ_SIZE, stop - offset))


@dataclass(frozen=True)
class WordCounts:
    words: list[Hashable]
    counts: np.ndarray  # one row per word: its total count and then, for raw text, its count in each Case


def sum_word_counts(tables: list[WordCounts]) -> WordCounts:
    """The words stay in order of first occurrence."""
    indexer = KeyIndexer()
    word_indices = [indexer.encode_keys(table.words) for table in tables]
    counts = np.zeros((len(indexer), tables[0].counts.shape[1]), np.int64)
    for indices, table in zip(word_indices, tables, strict=True):
        counts[indices] += table.counts
    return WordCounts(list(indexer), counts)


def drop_rare_words(table: WordCounts, min_count: int) -> WordCounts:
    is_frequent = table.counts[:, 0] >= min_count
    return WordCounts(list(compress(table.words, is_frequent.tolist())), table.counts[is_frequent])
