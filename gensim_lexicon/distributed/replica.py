"""A worker's copy of the model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gensim_lexicon.corpus.batches import BATCH_SIZE, iter_batches
from gensim_lexicon.corpus.ids import count_ids
from gensim_lexicon.distributed.deltas import add_packed_deltas, pack_changed_rows
from gensim_lexicon.distributed.merge import (
    CurvatureEstimator,
    ReplicaUpdate,
    SparseUpdate,
    get_weight_matrices,
)
from gensim_lexicon.training.kernel_inputs import KernelInputs
from gensim_lexicon.training.loop import EpochStats
from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.training.trainer import MIN_TASK_SIZE, Task, TaskResult, Trainer, TrainSettings
from gensim_lexicon.utils.arrays import allocate_aligned
from gensim_lexicon.utils.threads import map_ordered, run_parallel

SAMPLE_SPAN_COUNT, SAMPLE_SPAN_LENGTH = 32, 128  # spans of token ids from which the curvature is estimated
STRIPE_SIZE = 32  # consecutive rows in one block, which the processor can prefetch

type Span = tuple[float, float]  # a start and an end, as fractions


class Segment(NamedTuple):
    """The part of a shard that one round trains on."""

    start: int  # offsets in the shard's token ids
    stop: int
    word_count: int  # before phrases were merged
    chunks: Iterator[np.ndarray]  # the token ids, which are read on demand


@dataclass(frozen=True)
class RoundConfig:
    """A round is the training between two merges."""

    round_id: int  # a retried round gets a new id
    committed_round_id: int  # the last round whose merged update every replica received
    start_fraction: float  # of the epoch
    end_fraction: float
    block_count: int  # each worker merges one block of the rows
    schedule: Schedule
    settings: TrainSettings


@dataclass
class RoundStats(EpochStats):
    training_seconds: float = 0
    sent_bytes: int = 0
    received_bytes: int = 0


class TextSummary:
    """The word counts and evenly spaced spans of `id_count` token ids, which are added in batches."""

    def __init__(self, word_count: int, id_count: int) -> None:
        self.id_count, self.added_count = id_count, 0
        self.counts, self.spans = np.zeros(word_count, np.int64), [np.zeros(0, np.int32)]

    def add_ids(self, ids: np.ndarray) -> None:
        count_ids(ids, self.counts)
        stride = max(self.id_count // SAMPLE_SPAN_COUNT, SAMPLE_SPAN_LENGTH)
        for start in range(-self.added_count % stride, len(ids), stride):
            self.spans.append(ids[start : start + SAMPLE_SPAN_LENGTH].copy())
        self.added_count += len(ids)


class Replica:
    """Commits an update only after every replica has received it, so a failure cannot desynchronize them."""

    def __init__(self, inputs: KernelInputs, thread_count: int) -> None:
        weights = {name: _copy_aligned(matrix) for name, matrix in get_weight_matrices(inputs).items()}
        inputs = replace(
            inputs,
            vectors=weights["vectors"],
            word_outputs=weights.get("word_outputs"),
            node_outputs=weights.get("node_outputs"),
            subwords=replace(inputs.subwords, sums=weights.get("subword_sums")),
        )
        self.round_id, self._thread_count = 0, thread_count
        self._weights = weights
        self._committed_weights = {name: matrix.copy() for name, matrix in weights.items()}
        self._delta_buffers = {name: np.empty(matrix.shape, np.uint16) for name, matrix in weights.items()}
        self._trainer, self._estimator = Trainer(inputs), CurvatureEstimator(inputs)
        # The last entry of each is for out-of-vocabulary words.
        self._word_indices = np.append(np.arange(len(inputs.vectors), dtype=np.int32), np.int32(-1))
        self._keep_probabilities = np.append(inputs.keep_thresholds / 2**32, 0)
        self._is_dirty = False  # whether `_weights` differs from `_committed_weights`
        self._pending_blocks: list[dict[str, SparseUpdate]] = []
        self._stats = RoundStats()

    def train_round(
        self, config: RoundConfig, segments: dict[int, Segment]
    ) -> list[dict[str, ReplicaUpdate]]:
        """Return the deltas for each block of rows, in buffers that the next round overwrites."""
        self._commit_round(config.committed_round_id)
        self.round_id, self._is_dirty, self._stats = config.round_id, True, RoundStats()
        settings, start_time = config.settings._replace(workers=self._thread_count), perf_counter()
        id_count = sum(segment.stop - segment.start for segment in segments.values())
        summary = TextSummary(len(self._keep_probabilities), id_count)
        tasks = self._iter_tasks(config, segments, summary)
        try:
            self._trainer.train(tasks, self._word_indices, settings, self._record_result)
        finally:
            self._trainer.sync_weights()
        self._stats.words = sum(segment.word_count for segment in segments.values())
        self._stats.training_seconds = perf_counter() - start_time
        blocks = self._compute_updates(config, summary)
        self._stats.sent_bytes = _count_bytes(blocks)
        return blocks

    def receive_updates(self, blocks: list[dict[str, SparseUpdate]]) -> RoundStats:
        self._pending_blocks, self._stats.received_bytes = blocks, _count_bytes(blocks)
        return self._stats

    def get_weights(self, committed_round_id: int, matrix_name: str, rows: slice) -> np.ndarray:
        self._commit_round(committed_round_id)
        return self._committed_weights[matrix_name][rows]

    def _commit_round(self, round_id: int) -> None:
        """Set the weights to the merged result of round `round_id`, and roll back any later round."""

        def apply_block(block: dict[str, SparseUpdate]) -> None:
            for name, update in block.items():
                committed = self._committed_weights[name]
                add_packed_deltas(committed, update.indices, update.deltas, self._weights[name])

        if self._is_dirty and self.round_id == round_id:
            run_parallel(apply_block, self._pending_blocks, self._thread_count)
        elif self._is_dirty:
            for name, matrix in self._weights.items():
                matrix[:] = self._committed_weights[name]
        self._is_dirty, self._pending_blocks = False, []

    def _iter_tasks(
        self, config: RoundConfig, segments: dict[int, Segment], summary: TextSummary
    ) -> Iterator[Task]:
        """The learning rate decays over the round as it would in local training."""
        schedule, round_fraction = config.schedule, config.end_fraction - config.start_fraction
        id_count, task_size = summary.id_count, BATCH_SIZE
        if self._thread_count > 1:
            task_size = min(max(id_count // (8 * self._thread_count), MIN_TASK_SIZE), BATCH_SIZE)

        def compute_progress() -> float:
            fraction = config.start_fraction + round_fraction * summary.added_count / id_count
            return (schedule.epoch + fraction) / schedule.epochs

        for shard_id, (offset, _, _, chunks) in segments.items():
            for batch in iter_batches(chunks, task_size):
                start_progress, seed = compute_progress(), schedule.derive_batch_seed(shard_id << 48 | offset)
                summary.add_ids(batch.ids)
                offset += len(batch.ids)
                yield Task(batch, seed, start_progress, compute_progress())

    def _record_result(self, result: TaskResult) -> None:
        if result.diverged:
            raise FloatingPointError
        self._stats.add(result)

    def _compute_updates(self, config: RoundConfig, summary: TextSummary) -> list[dict[str, ReplicaUpdate]]:
        schedule, sample = config.schedule, np.concatenate(summary.spans)
        is_kept = np.random.default_rng(schedule.seed).random(len(sample)) < self._keep_probabilities[sample]
        curvatures = self._estimator.estimate_curvatures(
            (summary.counts * self._keep_probabilities)[:-1], sample[(sample < 0) | is_kept]
        )
        if not all(np.isfinite(curvature.second_moments).all() for curvature in curvatures.values()):
            raise FloatingPointError
        midpoint = (config.start_fraction + config.end_fraction) / 2
        alpha = config.settings.get_learning_rate((schedule.epoch + midpoint) / schedule.epochs)

        def compute_update(name: str, block: int) -> ReplicaUpdate:
            update_counts, second_moments = curvatures[name]
            blocks = split_rows(len(update_counts), config.block_count)
            rows, buffer = blocks[block], self._delta_buffers[name][sum(map(len, blocks[:block])) :]
            indices = pack_changed_rows(self._weights[name], self._committed_weights[name], rows, buffer)
            step_sizes = (alpha * update_counts[indices]).astype(np.float32)
            return ReplicaUpdate(
                indices, buffer[: len(indices)], step_sizes, second_moments, self._stats.trained
            )

        def compute_block(block: int) -> dict[str, ReplicaUpdate]:
            return {name: compute_update(name, block) for name in self._weights}

        with map_ordered(compute_block, range(config.block_count), self._thread_count) as blocks:
            return list(blocks)


@lru_cache(maxsize=4)
def split_rows(row_count: int, block_count: int) -> list[np.ndarray]:
    """Assign stripes of rows to the blocks round-robin, so that the frequent words are spread over them."""
    owners = np.arange(row_count) // STRIPE_SIZE % block_count
    return [np.flatnonzero(owners == block).astype(np.int32) for block in range(block_count)]


def _count_bytes(blocks: Iterable[Mapping[str, SparseUpdate]]) -> int:
    return sum(update.__sizeof__() for block in blocks for update in block.values())


def _copy_aligned(matrix: np.ndarray) -> np.ndarray:
    copy = allocate_aligned((len(matrix), matrix.shape[1]))
    copy[:] = matrix
    return copy
