"""The client's training loop: splits an epoch into rounds, and merges the replicas after each."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, count, cycle, pairwise
from operator import getitem
from time import perf_counter

import numpy as np

from gensim_lexicon.corpus import Batch
from gensim_lexicon.distributed.merge import choose_output_gain, get_weight_matrices, merge_block
from gensim_lexicon.distributed.replica import RoundConfig, RoundStats, Span
from gensim_lexicon.distributed.sharding import ClusterCorpus
from gensim_lexicon.distributed.worker import WorkerState
from gensim_lexicon.training.kernel_inputs import KernelInputs
from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.training.trainer import Task, TaskResult, TrainSettings
from gensim_lexicon.utils.arrays import make_slices

logger = logging.getLogger(__name__)

FETCH_CHUNK_BYTES = 32 << 20  # of weights, per request to a worker

BASE_ROUND_COUNT = 10  # a run needs this many rounds, times sqrt(replica_count - 1)
MAX_OPTIONAL_ROUND_COUNT = 500
SMALL_MODEL_ROUND_COUNT = 40  # repetitive data needs about this many
MAX_FREE_WEIGHT_COUNT = 200_000_000  # over all of a run's merges; a worker merges these in a few seconds
ROUND_LENGTH_EXPONENT = 1.5  # round r of R ends at the fraction (r / R) ** exponent of the run
UPDATES_PER_MERGED_ROW = 3000  # a merge is cheap after this many row updates per thread and model row
MIN_WORDS_PER_ROUND = 1000  # per replica, on average
MAX_WARMUP_WORDS = 500_000
MAX_WARMUP_FRACTION = 0.5  # of one replica's shards


class ClusterTrainer:
    """The replicas hold the current weights. The client's are those of the last call of `fetch_weights`."""

    def __init__(self, corpus: ClusterCorpus) -> None:
        self._corpus, self._pool = corpus, corpus.pool
        self._workers_with_replica: set[str] = set()
        self._round_ids, self._committed_round_id = count(1), 0
        self._output_gain = 0.0
        self._stale_inputs: KernelInputs | None = None  # the client's, if the replicas have trained further

    def invalidate_replicas(self) -> None:
        """Start the next epoch from the client's weights, which may have been modified."""
        self._workers_with_replica.clear()

    def train_epoch(
        self,
        inputs: KernelInputs,
        schedule: Schedule,
        settings: TrainSettings,
        report: Callable[[TaskResult], None],
    ) -> None:
        pool = self._pool
        pool.add_new_workers()
        if pool.thread_counts.keys() - self._workers_with_replica:  # they start from the client's weights
            self.fetch_weights()
        inputs = self._stale_inputs or replace(inputs, subwords=inputs.subwords.with_group_sums())
        pool.retry_on_worker_loss(partial(self._create_replicas, inputs))
        thread_counts = [pool.thread_counts[worker] for worker in self._corpus.assignment]
        round_count = _choose_round_count(inputs, settings.run_words, len(thread_counts), sum(thread_counts))

        def train_round(span: Span, shard_spans: dict[int, Span]) -> None:
            result = pool.retry_on_worker_loss(
                partial(self._train_round, span, shard_spans, schedule, settings)
            )
            if result.predictions:
                mean_loss = result.loss / result.predictions
                self._output_gain = choose_output_gain(inputs, mean_loss, result.task.end, settings.run_words)
            report(result)

        offsets = dict.fromkeys(chain(*self._corpus.assignment.values()), 0.0)
        if not schedule.epoch and len(thread_counts) > 1:
            offsets |= (warmup := self._plan_warmup())
            train_round((0, 0), {shard_id: (0, end) for shard_id, end in warmup.items()})
        for start, end in split_epoch(schedule.epoch, schedule.epochs, round_count):
            spans = {
                key: (offset + (1 - offset) * start, offset + (1 - offset) * end)
                for key, offset in offsets.items()
            }
            train_round((start, end), spans)
        self._stale_inputs = inputs

    def fetch_weights(self) -> None:
        """Update the client's weights to the result of the last epoch."""
        if inputs := self._stale_inputs:
            self._pool.retry_on_worker_loss(partial(self._download_weights, inputs))
            inputs.subwords.update_ngrams()
            self._stale_inputs = None

    def _create_replicas(self, inputs: KernelInputs) -> None:
        """Every worker gets a replica, since one without shards may inherit those of a lost worker."""
        self._corpus.prepare_shards()
        pool = self._pool
        if workers := [worker for worker in pool.thread_counts if worker not in self._workers_with_replica]:
            # Replicas train the sums of n-gram groups, and need neither the n-gram vectors nor the groups.
            inputs = replace(inputs, subwords=replace(inputs.subwords, ngrams=None, members=None))
            create_replica = pool.scatter_method(partial(WorkerState.create_replica, inputs=inputs))
            pool.gather_results([pool.call_method(worker, create_replica) for worker in workers])
            self._workers_with_replica.update(workers)

    def _plan_warmup(self) -> dict[int, float]:
        """Return the fraction of each shard, by id, that one replica trains on before the others start.

        From random weights, each replica would pick its own direction for the component that all vectors
        share. The sum of those deltas inflates the input vectors, and slows the rest of the run.
        """
        assignment = self._corpus.assignment
        fraction = MAX_WARMUP_WORDS * len(assignment) / max(self._corpus.size.words, 1)
        return dict.fromkeys(next(iter(assignment.values())), min(fraction, MAX_WARMUP_FRACTION))

    def _train_round(
        self, span: Span, shard_spans: dict[int, Span], schedule: Schedule, settings: TrainSettings
    ) -> TaskResult:
        """All-reduce: each worker trains, merges one block of rows from all replicas, and gets all blocks."""
        self._corpus.prepare_shards()
        start_time, round_id = perf_counter(), next(self._round_ids)
        pool, workers, assignment = self._pool, list(self._pool.thread_counts), self._corpus.assignment
        config = RoundConfig(
            round_id, self._committed_round_id, *span, len(workers), replace(schedule), settings
        )
        updates = {}
        for worker in workers:
            spans = {key: shard_spans[key] for key in assignment.get(worker, []) if key in shard_spans}
            updates[worker] = pool.call_method(worker, WorkerState.train_round, config, spans)
        merged_blocks = []
        for block, owner in enumerate(workers):
            blocks = [pool.submit_task(worker, getitem, updates[worker], block) for worker in assignment]
            merged_blocks.append(pool.submit_task(owner, merge_block, blocks, self._output_gain))
        worker_stats = pool.gather_results(
            [
                pool.call_method(worker, WorkerState.receive_updates, round_id, merged_blocks)
                for worker in workers
            ]
        )
        self._committed_round_id = round_id
        _log_round(worker_stats, perf_counter() - start_time)
        return _summarize_round(config, worker_stats)

    def _download_weights(self, inputs: KernelInputs) -> None:
        pool, weights = self._pool, get_weight_matrices(inputs)
        if not (workers := [worker for worker in pool.thread_counts if worker in self._workers_with_replica]):
            raise RuntimeError("every worker that had the trained weights was lost")
        chunk_size = max(FETCH_CHUNK_BYTES // inputs.vectors[0].nbytes, 1)
        chunks = [(name, rows) for name in weights for rows in make_slices(len(weights[name]), chunk_size)]
        for batch in make_slices(len(chunks), 2 * len(workers)):
            futures = [
                pool.call_method(worker, WorkerState.get_weights, self._committed_round_id, *chunk)
                for chunk, worker in zip(chunks[batch], cycle(workers))
            ]
            for (name, rows), values in zip(chunks[batch], pool.gather_results(futures), strict=True):
                weights[name][rows] = values


def count_required_rounds(replica_count: int) -> int:
    return math.ceil(BASE_ROUND_COUNT * math.sqrt(replica_count - 1))


def _choose_round_count(
    inputs: KernelInputs, word_count: int, replica_count: int, total_thread_count: int
) -> int:
    """Return the rounds that a run of `word_count` tokens requires, or more if their merges take little time.

    That time may be small either in relation to the training, or in absolute terms.
    """
    predictions = word_count * inputs.token_frequencies.sum() * (inputs.window + 1 if inputs.skip_gram else 1)
    row_updates = predictions * (2 + inputs.negative + inputs.paths.max_length / 2)
    row_count = sum(map(len, get_weight_matrices(inputs).values()))
    free_count = MAX_FREE_WEIGHT_COUNT / (row_count * inputs.vectors.shape[1]) if replica_count > 1 else 0
    preferred = max(
        count_required_rounds(replica_count),
        min(
            row_updates / total_thread_count / (UPDATES_PER_MERGED_ROW * row_count), MAX_OPTIONAL_ROUND_COUNT
        ),
        min(free_count, SMALL_MODEL_ROUND_COUNT),
    )
    return int(min(preferred, word_count / replica_count / MIN_WORDS_PER_ROUND))


def split_epoch(epoch: int, epochs: int, run_round_count: int) -> list[Span]:
    """Return the start and end of each round, as fractions of the epoch.

    Early rounds are shorter, because the weights change fastest then.
    """
    start, end = (np.array([epoch, epoch + 1]) / epochs) ** (1 / ROUND_LENGTH_EXPONENT)
    round_count = max(round(run_round_count * (end - start)), 1)
    boundaries = np.linspace(start, end, round_count + 1)[1:-1] ** ROUND_LENGTH_EXPONENT * epochs - epoch
    return list(pairwise([0.0, *boundaries.tolist(), 1.0]))


def _summarize_round(config: RoundConfig, worker_stats: list[RoundStats]) -> TaskResult:
    """Represent the round as the result of one task, for progress reporting."""
    totals = ((stats.words, stats.trained, stats.loss, stats.predictions) for stats in worker_stats)
    word_count, trained_count, loss, prediction_count = map(sum, zip(*totals, strict=True))
    start, end = (
        (config.schedule.epoch + fraction) / config.schedule.epochs
        for fraction in (config.start_fraction, config.end_fraction)
    )
    task = Task(Batch(np.zeros(0, np.int32), word_count, 0), 0, start, end, ends_batch=False)
    return TaskResult(task, trained_count, loss, prediction_count, False, 0)


def _log_round(worker_stats: list[RoundStats], seconds: float) -> None:
    training_seconds, worker_count = max(stats.training_seconds for stats in worker_stats), len(worker_stats)
    total_bytes = sum(stats.sent_bytes + stats.received_bytes for stats in worker_stats)
    network_bytes = total_bytes * (worker_count - 1) / worker_count**2  # a worker's own block stays local
    message = "round on %i workers: %.2f s training, %.2f s merging, %.1f MB sent per worker"
    logger.debug(message, worker_count, training_seconds, seconds - training_seconds, network_bytes / 1e6)
