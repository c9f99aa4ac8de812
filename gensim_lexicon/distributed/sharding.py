"""Splits a corpus into shards, assigns them to workers, and has the workers count and encode them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Generator, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from dask.bag import Bag
from dask.sizeof import sizeof
from distributed import Future

from gensim_lexicon.corpus import Corpus, CorpusSize, EncodedCorpus, Phrases
from gensim_lexicon.corpus.readers import FileReader, Reader
from gensim_lexicon.corpus.sharding import split_files
from gensim_lexicon.corpus.sources import RawTextReader
from gensim_lexicon.corpus.tokenization import CaseCounts
from gensim_lexicon.corpus.vocabulary import VocabularyEncoding
from gensim_lexicon.distributed.pool import WorkerPool
from gensim_lexicon.distributed.worker import (
    EncodingResult,
    WordCounts,
    WorkerState,
    drop_rare_words,
    sum_word_counts,
)
from gensim_lexicon.utils.arrays import KeyIndexer, make_slices

SHARDS_PER_WORKER = 4  # so that a lost worker's text is spread over several others
PARTITIONS_PER_SHARD = 16  # the ids of all of a shard's partitions are in memory at the same time
MAX_SHARDS_PER_WORKER = 64
REDUCTION_FAN_IN = 8  # count tables that one task sums

type ShardAssignment = dict[str, list[int]]  # shard ids by worker id


class ClusterCorpus(Corpus):
    """A corpus whose shards are on the workers. The client receives word counts only, and no batches."""

    reader: Any
    is_on_cluster = True

    def __init__(self, source: FileReader | RawTextReader | Bag, pool: WorkerPool) -> None:
        metadata: Any = SimpleNamespace(tokenization=getattr(source, "tokenization", None), case_counts=None)
        super().__init__(metadata, reuse=True)
        self.pool, self.checksum, self.has_context = pool, 0, False
        self.is_counted = False  # whether a vocabulary was built from it
        self.assignment: ShardAssignment = {}
        self._source, self._split_worker_count = source, len(pool.thread_counts)
        self._shard_specs = _split_corpus(source, self._split_worker_count)
        self._shard_sizes: dict[int, CorpusSize] = {}  # of the shards that have been read
        self._encoded_shards: dict[int, EncodingResult] = {}

    def __iter__(self) -> Iterator[list[Any]]:
        raise TypeError(
            "max_vocab_size, or an override of _scan_vocab, requires the client to read the corpus. "
            "On a cluster, limit the vocabulary with `min_count=` or `max_final_vocab=`."
        )

    def use_vocabulary(self, encoding: VocabularyEncoding) -> np.ndarray:
        if encoding is not self._encoding:
            self._discard_encoded_shards()
            self._encoding = encoding
            self.pool.retry_on_worker_loss(self.prepare_shards)
        return self._indices

    def prepare_shards(self) -> None:
        """Ensure that every shard is read and encoded on one of the pool's current workers."""
        self._read_shards()
        if self._encoding and (owners := self._get_shard_owners(exclude=self._encoded_shards)):
            encoding = VocabularyEncoding(self._encoding.key_to_index, self._encoding.phrases)  # no caches
            encode = self.pool.scatter_method(partial(WorkerState.encode_shard, encoding=encoding))
            futures = [self.pool.call_method(worker, encode, shard_id) for shard_id, worker in owners.items()]
            self._encoded_shards.update(zip(owners, self.pool.gather_results(futures), strict=True))
            self.checksum = sum(result.checksum for result in self._encoded_shards.values())
            self.has_context = any(result.has_context for result in self._encoded_shards.values())

    def close(self) -> None:
        self.pool.close()

    def _read_and_count(self, store: bool, min_count: int) -> dict[Hashable, int]:
        self._discard_encoded_shards()
        self.is_counted = True
        return self._count_with_phrases({}, min_count)

    def _count_with_phrases(self, phrases: Phrases, min_count: int) -> dict[Hashable, int]:
        total = self.pool.retry_on_worker_loss(partial(self._reduce_word_counts, phrases, min_count))
        if total.counts.shape[1] > 1:
            self.reader.case_counts = CaseCounts(total.words, total.counts[:, 1:])
        return defaultdict(int, zip(total.words, total.counts[:, 0].tolist(), strict=True))

    def _reduce_word_counts(self, phrases: Phrases, min_count: int) -> WordCounts:
        """Count each shard, and sum the counts on the workers by tree reduction."""
        self._read_shards()
        pool = self.pool
        count_shard = pool.scatter_method(partial(WorkerState.count_shard, phrases=phrases))
        level = [
            (worker, pool.call_method(worker, count_shard, shard_id))
            for shard_id, worker in self._get_shard_owners().items()
        ]
        while len(level) > 1:
            groups, level = [level[batch] for batch in make_slices(len(level), REDUCTION_FAN_IN)], []
            for index, group in enumerate(groups):
                worker, futures = group[index % len(group)][0], [future for _, future in group]
                level.append((worker, pool.submit_task(worker, sum_word_counts, futures)))
        [(worker, total)] = level
        return pool.gather_results([pool.submit_task(worker, drop_rare_words, total, min_count)])[0]

    def _read_shards(self) -> None:
        if (worker_count := len(self.pool.thread_counts)) >= 2 * self._split_worker_count:
            # The cluster has grown, and there are too few shards to balance over it.
            self.assignment, self._shard_sizes, self._encoded_shards = {}, {}, {}
            self._drop_unassigned_shards()
            self._shard_specs = _split_corpus(self._source, worker_count)
            self._split_worker_count = worker_count
        weights = [spec.weight for spec in self._shard_specs]
        assignment = assign_shards(self.assignment, self.pool.thread_counts, weights)
        if assignment == self.assignment and len(self._shard_sizes) == len(self._shard_specs):
            return
        for worker, shard_ids in assignment.items():
            for shard_id in set(shard_ids) - set(self.assignment.get(worker, [])):
                self._shard_sizes.pop(shard_id, None)
                self._encoded_shards.pop(shard_id, None)
        self.assignment = assignment
        self._drop_unassigned_shards()
        owners = self._get_shard_owners(exclude=self._shard_sizes)
        futures = [self._submit_read(shard_id, worker) for shard_id, worker in owners.items()]
        self._shard_sizes.update(zip(owners, self.pool.gather_results(futures), strict=True))
        self.size = CorpusSize(*map(sum, zip(*self._shard_sizes.values(), strict=True)))

    def _submit_read(self, shard_id: int, worker: str) -> Future:
        spec = self._shard_specs[shard_id]
        partitions = self.pool.compute_delayed(worker, spec.partitions)
        return self.pool.call_method(worker, WorkerState.read_shard, shard_id, spec.make_reader, *partitions)

    def _discard_encoded_shards(self) -> None:
        """Encoding overwrites a shard's ids, so a new vocabulary requires reading the text again."""
        if self._encoded_shards:
            self.assignment = {}
            self.pool.retry_on_worker_loss(self._drop_unassigned_shards)

    def _drop_unassigned_shards(self) -> None:
        futures = [
            self.pool.call_method(worker, WorkerState.prune_shards, self.assignment.get(worker, []))
            for worker in self.pool.thread_counts
        ]
        self.pool.gather_results(futures)

    def _get_shard_owners(self, exclude: Container[int] = ()) -> dict[int, str]:
        """Return the worker id for each shard id, in corpus order."""
        owners = {shard_id: worker for worker, ids in self.assignment.items() for shard_id in ids}
        return {shard_id: owners[shard_id] for shard_id in sorted(owners) if shard_id not in exclude}


def assign_shards(
    previous: ShardAssignment, thread_counts: dict[str, int], weights: list[float]
) -> ShardAssignment:
    """Balance the shards' `weights` over the threads. A shard moves only if that shortens a round."""
    assignment = {worker: list(previous.get(worker, [])) for worker in thread_counts}

    def compute_load(worker: str, extra_weight: float = 0) -> float:
        total_weight = sum(weights[shard_id] for shard_id in assignment[worker]) + extra_weight
        return total_weight / thread_counts[worker]

    def find_least_loaded_worker(shard_id: int) -> str:
        return min(assignment, key=lambda worker: compute_load(worker, weights[shard_id]))

    unassigned = set(range(len(weights))).difference(*assignment.values())
    for shard_id in sorted(unassigned, key=lambda shard_id: (-weights[shard_id], shard_id)):
        assignment[find_least_loaded_worker(shard_id)].append(shard_id)
    while True:
        most_loaded = max(assignment, key=compute_load)
        shard_id = min(assignment[most_loaded], key=weights.__getitem__)
        least_loaded = find_least_loaded_worker(shard_id)
        if compute_load(least_loaded, weights[shard_id]) >= 0.95 * compute_load(most_loaded):
            return {worker: sorted(shard_ids) for worker, shard_ids in assignment.items() if shard_ids}
        assignment[least_loaded].append(shard_id)
        assignment[most_loaded].remove(shard_id)


@dataclass(frozen=True)
class ShardSpec:
    """A worker opens the shard with ``make_reader(thread_count, *computed_partitions)``."""

    make_reader: Callable[..., Reader]
    weight: float
    partitions: list[Any] = field(default_factory=list)  # of a bag, as Delayed objects


def _split_corpus(source: FileReader | RawTextReader | Bag, worker_count: int) -> list[ShardSpec]:
    """Split `source` into shards without reading it."""
    shard_count = SHARDS_PER_WORKER * worker_count
    if not isinstance(source, Bag):
        splits = split_files(source, shard_count, worker_count)
        return [ShardSpec(split.create_reader, split.weight) for split in splits]
    bag = source.repartition(shard_count) if source.npartitions < worker_count else source
    partitions = bag.map_partitions(_encode_partition).to_delayed()
    max_shard_count = MAX_SHARDS_PER_WORKER * worker_count
    shard_count = max(shard_count, min(len(partitions) // PARTITIONS_PER_SHARD, max_shard_count))
    groups = np.array_split(np.arange(len(partitions)), min(shard_count, len(partitions)))
    return [ShardSpec(PartitionReader, len(group), [partitions[i] for i in group]) for group in groups]


def _encode_partition(sentences: Iterable[list[Hashable]]) -> list[EncodedCorpus]:
    return [EncodedCorpus(sentences)]


@sizeof.register(EncodedCorpus)
def _estimate_bytes(corpus: EncodedCorpus) -> int:
    """Lets Dask spill queued partitions to disk."""
    return corpus.ids.nbytes + 64 * len(corpus.words)


class PartitionReader:
    """A `Reader` of encoded bag partitions."""

    tokenization = case_counts = None

    def __init__(self, thread_count: int, *partitions: list[EncodedCorpus]) -> None:
        self._corpora = [corpus for [corpus] in partitions]

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        indexer = KeyIndexer(words)
        for corpus in self._corpora:
            yield np.append(indexer.encode_keys(corpus.words), np.int32(-1))[corpus.ids]
        words[:] = indexer

    def __iter__(self) -> Iterator[list[Hashable]]:
        return (sentence for corpus in self._corpora for sentence in corpus)
