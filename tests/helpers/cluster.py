"""Runs the cluster's sharding, training and merging code in one thread, without a Dask scheduler."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from gensim_lexicon import LexiconWord2Vec
from gensim_lexicon.distributed.worker import WorkerState


class InProcessPool:
    """A `WorkerPool` that runs each task when it is submitted, and uses its result as its future."""

    def __init__(self, worker_count: int) -> None:
        self.thread_counts = {str(index): 1 for index in range(worker_count)}
        self._states = {worker: WorkerState(1) for worker in self.thread_counts}

    def submit_task(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def call_method(self, worker: str, method: Callable[..., Any], *arguments: Any) -> Any:
        return method(self._states[worker], *arguments)

    def retry_on_worker_loss(self, operation: Callable[[], Any]) -> Any:
        return operation()

    def compute_delayed(self, worker: str, delayed: list[Any]) -> list[Any]:
        return [item.compute(scheduler="synchronous") for item in delayed]

    def gather_results(self, futures: Any) -> Any:
        return futures

    scatter_method = gather_results

    def add_new_workers(self) -> None:
        """The workers are fixed."""

    acquire_workers = add_new_workers

    def close(self) -> None:
        self._states.clear()


def train_replicas(worker_count: int, **arguments: Any) -> LexiconWord2Vec:
    """Train as a cluster of `worker_count` one-thread workers would."""
    with patch("gensim_lexicon.distributed.pool.WorkerPool", InProcessPool):
        return LexiconWord2Vec(client=worker_count, **arguments)  # type: ignore[arg-type]
