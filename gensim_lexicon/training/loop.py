"""The epoch loop, with its progress bar and log lines. It takes a config and callbacks, never a model."""

import logging
from contextlib import closing
from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.training.trainer import ResultCallback, TaskResult, TrainSettings
from gensim_lexicon.utils.progress import make_progress_bar
from gensim_lexicon.utils.validation import DivergenceError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoopConfig:
    schedule: Schedule  # advanced in place
    show_progress: bool | None = None  # None shows a bar only in terminals and notebooks
    log_interval_seconds: float = 1.0
    label: str = ""  # prefix of the bar and of the log lines


@dataclass
class EpochStats:
    words: int = 0  # tokens read
    trained: int = 0  # in-vocabulary tokens that subsampling kept
    loss: float = 0.0
    predictions: int = 0  # number of terms in `loss`
    run_progress: float = 0.0  # fraction of the whole run that is complete

    def add(self, result: TaskResult) -> None:
        self.words += result.task.batch.word_count
        self.trained += result.trained
        self.loss += result.loss
        self.predictions += result.predictions
        self.run_progress = result.task.end

    @property
    def mean_loss(self) -> float:
        return self.loss / self.predictions if self.predictions else float("nan")


class LoopCallbacks(Protocol):
    """The steps of one epoch, in the order in which `run_epochs` calls them."""

    def start_epoch(self) -> TrainSettings:
        """Prepare the epoch, and return its settings."""

    def train_epoch(self, settings: TrainSettings, on_result: ResultCallback) -> None:
        """Train the rest of the epoch, and pass each task's result to `on_result` in order."""

    def finish_task(self, result: TaskResult, learning_rate: float) -> None:
        """Called for each result, with the learning rate that the run has reached."""

    def finish_epoch(self, stats: EpochStats, seconds: float) -> None:
        """Called after the schedule has advanced, so a checkpoint resumes at the next epoch."""


def run_epochs(config: LoopConfig, callbacks: LoopCallbacks) -> list[EpochStats]:
    """Train until the schedule is finished, and return the statistics of each epoch."""
    history = []
    with closing(ProgressReporter(config)) as reporter:
        while not config.schedule.is_finished:
            history.append(_run_epoch(config, callbacks, reporter))
    return history


def make_divergence_error(config: LoopConfig, alpha: float) -> DivergenceError:
    return DivergenceError(
        f"{config.label}training diverged in epoch {config.schedule.epoch + 1}: scores are huge or NaN, "
        "from too high a learning rate or from NaN in the initial vectors",
        alpha,
    )


class ProgressReporter:
    def __init__(self, config: LoopConfig) -> None:
        self._config = config
        self._bar = make_progress_bar(config.show_progress, config.schedule.epoch / config.schedule.epochs)
        self.start_timer()

    def start_timer(self) -> None:
        self._start_time = self._last_log_time = perf_counter()

    def update(self, stats: EpochStats) -> None:
        if not self._bar.disable:
            self._bar.set_description_str(self._format_title(), refresh=False)
            self._bar.set_postfix_str(self._format_status(stats), refresh=False)
            self._bar.update(stats.run_progress - self._bar.n)
        if perf_counter() - self._last_log_time >= self._config.log_interval_seconds:
            self._last_log_time = perf_counter()
            title, status = self._format_title(), self._format_status(stats)
            logger.info("%s: %.0f%% of the run, %s", title, 100 * stats.run_progress, status)

    def log_epoch(self, stats: EpochStats) -> None:
        title, status = self._format_title(), self._format_status(stats)
        logger.info("%s done: %i words, %i trained, %s", title, stats.words, stats.trained, status)

    def get_elapsed_seconds(self) -> float:
        return perf_counter() - self._start_time

    def close(self) -> None:
        self._bar.close()

    def _format_title(self) -> str:
        schedule = self._config.schedule
        return f"{self._config.label}epoch {schedule.epoch + 1}/{schedule.epochs}"

    def _format_status(self, stats: EpochStats) -> str:
        words_per_second = stats.words / max(self.get_elapsed_seconds(), 1e-9)
        return f"{words_per_second:,.0f} words/s, loss {stats.mean_loss:.3f}"


def _run_epoch(config: LoopConfig, callbacks: LoopCallbacks, reporter: ProgressReporter) -> EpochStats:
    settings, stats = callbacks.start_epoch(), EpochStats()

    def record_result(result: TaskResult) -> None:
        if result.diverged:
            raise make_divergence_error(config, settings.alpha)
        config.schedule.record_result(result)
        stats.add(result)
        callbacks.finish_task(result, settings.get_learning_rate(stats.run_progress))
        reporter.update(stats)

    reporter.start_timer()
    callbacks.train_epoch(settings, record_result)
    reporter.log_epoch(stats)
    config.schedule.advance_epoch()
    callbacks.finish_epoch(stats, reporter.get_elapsed_seconds())
    return stats
