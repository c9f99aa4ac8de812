"""`Trainer`: runs the kernel on batches of token ids, with several threads."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gensim_lexicon.corpus import Batch
from gensim_lexicon.corpus.batches import BATCH_SIZE
from gensim_lexicon.corpus.ids import compute_checksum
from gensim_lexicon.kernels import builds
from gensim_lexicon.training.approximations import ApproximationConfig, choose_approximations
from gensim_lexicon.training.kernel_inputs import KernelInputs
from gensim_lexicon.utils.arrays import concatenate_ranges
from gensim_lexicon.utils.threads import map_ordered

SMALL_RUN_TOKENS = 100_000
MIN_TASK_SIZE = 4096  # token ids, when a batch is split across threads


class TrainSettings(NamedTuple):
    alpha: float
    min_alpha: float
    workers: int
    run_words: int  # tokens in all epochs together
    exact_loss: bool = False

    @property
    def max_task_size(self) -> int:
        """Concurrent tasks must be close in the schedule, or a short run ends at a high learning rate."""
        return max(self.run_words // (32 * self.workers), MIN_TASK_SIZE) if self.workers > 1 else BATCH_SIZE

    def get_learning_rate(self, progress: float) -> float:
        """Interpolate linearly from `alpha` at progress 0 to `min_alpha` at progress 1."""
        return max(self.min_alpha, self.alpha + (self.min_alpha - self.alpha) * progress)


class Task(NamedTuple):
    """One kernel call: a batch or a chunk of one, and its position in the run."""

    batch: Batch
    seed: int
    start: float  # fraction of the run that is complete before this task
    end: float  # fraction that is complete after it
    ends_batch: bool = True  # False for all but the last chunk of a batch
    checksum_ids: np.ndarray | None = None  # token ids to add to the corpus checksum


class TaskResult(NamedTuple):
    task: Task
    trained: int  # in-vocabulary tokens that subsampling kept
    loss: float
    predictions: int  # number of terms in `loss`
    diverged: bool
    checksum: int


type ResultCallback = Callable[[TaskResult], None]


class Trainer:
    """Some updates stay in thread-local copies of vectors until `sync_weights` writes them to `tables`."""

    def __init__(self, tables: KernelInputs) -> None:
        self.tables = tables
        self._kernel: Any = None
        self._kernel_settings: TrainSettings | None = None
        self._approximations: tuple[tuple[float, int, int], ApproximationConfig] | None = (
            None  # (cache key, value)
        )

    def train(
        self, tasks: Iterable[Task], indices: np.ndarray, settings: TrainSettings, on_result: ResultCallback
    ) -> None:
        """`indices` maps token ids to word indices. Results are reported in order, on the calling thread."""
        if settings != self._kernel_settings:
            self.sync_weights()
            self._create_kernel(settings)

        def run_task(task: Task) -> TaskResult:
            learning_rates = map(settings.get_learning_rate, (task.start, task.end))
            outputs = self._kernel.train(task.batch.ids, indices, *learning_rates, task.seed)
            trained, loss, predictions, diverged = outputs
            task_checksum = 0 if task.checksum_ids is None else compute_checksum(task.checksum_ids, indices)
            return TaskResult(task, trained, loss, predictions, diverged, task_checksum)

        self._kernel.start()
        with map_ordered(run_task, tasks, settings.workers, self._kernel.stop, wakeup_count=16) as results:
            for result in results:
                on_result(result)

    def sync_weights(self) -> None:
        """Flush pending updates to the weights, which may then be read or modified until the next `train`."""
        if self._kernel_settings is not None:
            kernel, workers = self._kernel, self._kernel_settings.workers
            self._kernel = self._kernel_settings = None
            kernel.sync_weights()
            kernel.inputs.subwords.update_ngrams(workers)

    def find_affected_words(self, word_indices: np.ndarray) -> np.ndarray:
        """Return the indices of the input vectors that these words update: theirs and their paraphrases'."""
        is_affected, paraphrases = np.zeros(len(self.tables.vectors), bool), self.tables.paraphrases
        is_affected[word_indices[word_indices >= 0]] = True
        if paraphrases.starts is not None and paraphrases.words is not None:
            present = np.flatnonzero(is_affected)
            starts, stops = paraphrases.starts[present], paraphrases.starts[present + 1]
            is_affected[paraphrases.words[concatenate_ranges(starts, stops - starts)]] = True
        return np.flatnonzero(is_affected)

    def _create_kernel(self, settings: TrainSettings) -> None:
        tables = replace(
            self.tables,
            subwords=self.tables.subwords.with_group_sums(settings.workers),
            edges=self.tables.edges.clip_learning_rate(settings.get_learning_rate(0)),
        )
        approximations = self._get_approximations(settings)
        loss_interval = 1 if settings.exact_loss else min(max(settings.run_words // 50_000, 16), 251)
        build = builds.load_kernel(builds.choose_build(tables.vectors.shape[1]))
        self._kernel, self._kernel_settings = build.Kernel(tables, approximations, loss_interval), settings

    def _get_approximations(self, settings: TrainSettings) -> ApproximationConfig:
        """Choosing them reads every word count, so small runs round their size down and reuse the choice."""
        token_count = int(settings.run_words)
        if 0 < token_count < min(len(self.tables.vectors), SMALL_RUN_TOKENS):
            token_count = 1 << token_count.bit_length() - 1
        key = settings.get_learning_rate(0), settings.workers, token_count
        if self._approximations is None or self._approximations[0] != key:
            self._approximations = key, choose_approximations(self.tables, *key)
        return self._approximations[1]
