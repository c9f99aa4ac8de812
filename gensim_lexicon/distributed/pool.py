"""The client's interface to Dask: tasks pinned to workers, and checks of their status, links and versions."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, wait
from functools import partial
from itertools import chain, count
from typing import Any
from uuid import uuid4

from dask.utils import format_bytes
from distributed import Client, Future, KilledWorker

from gensim_lexicon.distributed.version import CODE_VERSION
from gensim_lexicon.distributed.worker import (
    WorkerLostError,
    acquire_lease,
    call_with_state,
    find_unreachable_peers,
    prevent_retirement,
)

logger = logging.getLogger(__name__)

WORKER_POLL_SECONDS = 0.5
WORKER_STARTUP_WARNING_SECONDS, WORKER_STARTUP_TIMEOUT_SECONDS = 10, 600
WORKER_PAUSE_TIMEOUT_SECONDS = 30  # a worker that is paused or retiring for this long is dropped
CONNECTION_CHECK_SECONDS = 20  # during a longer wait, the connections between workers are tested


class WorkerPool:
    """The workers that one call uses. Each has a unique id, since a restarted one may reuse its address."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise TypeError(f"client must be a distributed.Client that is not asynchronous, not {client!r}")
        self._client = client
        self.thread_counts: dict[str, int] = {}  # by worker id
        self._addresses: dict[str, str] = {}
        self._leases: dict[str, list[Future]] = {}
        self._pause_deadlines: dict[str, float] = {}  # by the address of a worker that is not running
        self._last_loss = ""  # the cause, for the error if no worker remains
        self._candidates: dict[str, int] = {}  # thread counts by address, during `add_new_workers`
        self._key_prefix, self._key_counter = uuid4().hex, count()
        self._futures: list[Future] = []  # not yet released

    def acquire_workers(self) -> None:
        """Wait until the pool has at least one worker."""
        start_time, has_warned = time.monotonic(), False
        # No worker can run this task. While it is pending, an adaptive cluster keeps at least one worker.
        key = self._make_task_key("request_worker")
        request = self._client.submit(int, key=key, workers=[key])
        try:
            self.add_new_workers()
            while not self.thread_counts:
                states = [_describe_worker(*item) for item in self._get_worker_info().items()]
                problem = "; ".join(["the cluster has no running worker", *states[:3]])
                if (seconds := time.monotonic() - start_time) > WORKER_STARTUP_TIMEOUT_SECONDS:
                    raise TimeoutError(f"after {seconds:.0f} s, {problem}")
                if seconds > WORKER_STARTUP_WARNING_SECONDS and not has_warned:
                    logger.warning("waiting up to %i s: %s", WORKER_STARTUP_TIMEOUT_SECONDS, problem)
                    has_warned = True
                time.sleep(WORKER_POLL_SECONDS)
                self.add_new_workers()
        finally:
            request.release()

    def add_new_workers(self) -> None:
        """A version mismatch is an error while the pool is empty. Later, it only excludes that worker."""
        self._candidates = {
            address: info["nthreads"]
            for address, info in sorted(self._get_worker_info().items())
            if address not in self._addresses.values() and info["status"] == "running"
        }
        try:
            if self._candidates:
                self._register_candidates()
        except WorkerLostError as error:
            self._remove_lost_workers(error)
            self.add_new_workers()
        finally:
            self._candidates = {}

    def submit_task(
        self, worker: str, function: Callable[..., Any], *arguments: Any, label: str = ""
    ) -> Future:
        key, address = self._make_task_key(label or function.__name__), self._addresses[worker]
        self._futures.append(self._client.submit(function, *arguments, key=key, workers=[address]))
        return self._futures[-1]

    def call_method(self, worker: str, method: Callable[..., Any] | Future, *arguments: Any) -> Future:
        """Call a method of the worker's `WorkerState`, given directly or as a result of `scatter_method`."""
        label = getattr(method, "__name__", "prepare")
        return self.submit_task(worker, call_with_state, worker, method, *arguments, label=label)

    def compute_delayed(self, worker: str, delayed: list[Any]) -> list[Future]:
        """Prefer `worker`, but allow others: the tasks may depend on data that is stored elsewhere."""
        return self._client.compute(delayed, workers=[self._addresses[worker]], allow_other_workers=True)

    def scatter_method(self, method: Callable[..., Any]) -> Future:
        """Send a method with large bound arguments to one worker, from which the others fetch it."""
        address = next(iter(self._addresses.values()))
        scatter = self._client.scatter([method], [address], hash=False, asynchronous=True)
        self._futures += self._run_coroutine(scatter)
        return self._futures[-1]

    def gather_results(self, futures: list[Future]) -> list[Any]:
        """Wait for the results of `futures`, and then release all tasks submitted so far."""
        try:
            return self._run_coroutine(self._client.gather(futures, asynchronous=True))
        finally:
            self._release_futures()

    def retry_on_worker_loss[T](self, operation: Callable[[], T]) -> T:
        """Call `operation`, and repeat it on the remaining workers whenever one is lost during the call."""
        while self.thread_counts:
            try:
                return operation()
            except WorkerLostError as error:
                self._remove_lost_workers(error)
        raise RuntimeError(
            f"every worker of the cluster was lost. The last: {self._last_loss}. "
            "A run with a checkpoint can be resumed."
        )

    def close(self) -> None:
        self._futures += chain(*self._leases.values())
        self._release_futures()

    def _register_candidates(self) -> None:
        version_check = asyncio.to_thread(_find_version_mismatches, self._client, list(self._candidates))
        mismatches, message = self._run_coroutine(version_check)
        if mismatches and not self.thread_counts:
            raise RuntimeError(message)
        if mismatches:
            logger.warning("some new workers are excluded: %s", message)
        addresses = [address for address in self._candidates if address not in mismatches]
        leases = []
        for address in addresses:
            key = self._make_task_key("lease")
            leases.append(self._client.submit(acquire_lease, key, key=key, workers=[address]))
        for worker, address, lease in zip(self.gather_results(leases), addresses, leases, strict=True):
            self.thread_counts[worker] = self._candidates[address]
            key = self._make_task_key("prevent_retirement")
            guard = self._client.submit(prevent_retirement, worker, key=key, workers=[address])
            self._addresses[worker], self._leases[worker] = address, [lease, guard]

    def _remove_lost_workers(self, error: WorkerLostError) -> None:
        for worker in self.thread_counts.keys() & error.args:
            address = self._addresses.pop(worker)
            self._last_loss = _describe_worker(address, self._get_worker_info().get(address))
            logger.warning("a worker was lost, so its shards are reassigned: %s", self._last_loss)
            del self.thread_counts[worker]
            self._futures += self._leases.pop(worker)
        self._release_futures()

    def _run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Poll the workers meanwhile: a task that is pinned to a lost or paused one would never finish."""
        loop = self._client.loop.asyncio_loop
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        monitor = asyncio.run_coroutine_threadsafe(
            self._monitor_connections([*self._addresses.values()]), loop
        )
        try:
            while not wait([future], WORKER_POLL_SECONDS).done:
                self._check_workers()
                if monitor.done():
                    monitor.result()
            result = future.result()
        except (OSError, CancelledError, KilledWorker, KeyError):  # KeyError: a scatter to a removed worker
            time.sleep(WORKER_POLL_SECONDS)  # the scheduler may not have detected the loss yet
            self._check_workers()
            if self._pause_deadlines:  # a scatter to a paused worker times out
                raise WorkerLostError from None
            raise
        finally:
            monitor.cancel()
        self._pause_deadlines.clear()
        return result

    async def _monitor_connections(self, addresses: list[str]) -> None:
        """Raise ConnectionError if a worker cannot reach another. Dask would retry indefinitely."""
        run = partial(self._client.run, workers=addresses, on_error="ignore")
        while True:
            await asyncio.sleep(CONNECTION_CHECK_SECONDS)
            unreachable = await run(find_unreachable_peers, addresses)
            # A peer that the scheduler cannot reach either is lost, and `_check_workers` will report it.
            responding = await run(int) if any(unreachable.values()) else {}
            for address, peers in unreachable.items():
                if blocked := [peer for peer in peers if peer in responding]:
                    raise ConnectionError(
                        f"worker {address} cannot connect to worker {blocked[0]}, but the scheduler can. "
                        "Workers send weights directly to each other: check the firewall, and the "
                        "options --host and --worker-port of the command 'dask worker'."
                    )

    def _check_workers(self) -> None:
        """A paused worker starts no task. It may resume when its current task ends, or data is spilled."""
        info, now = self._get_worker_info(), time.monotonic()
        self._pause_deadlines = {
            address: self._pause_deadlines.get(address, now + WORKER_PAUSE_TIMEOUT_SECONDS)
            for address in info.keys() & {*self._addresses.values(), *self._candidates}
            if info[address]["status"] != "running"
            and not info[address]["metrics"]["task_counts"].get("executing")
        }
        usable = {address for address in info if self._pause_deadlines.get(address, now) >= now}
        lost = [worker for worker, address in self._addresses.items() if address not in usable]
        if lost or self._candidates.keys() - usable:
            raise WorkerLostError(*lost)

    def _get_worker_info(self) -> dict[str, dict[str, Any]]:
        return self._client.scheduler_info(n_workers=-1)["workers"]

    def _release_futures(self) -> None:
        while self._futures:
            self._futures.pop().release()

    def _make_task_key(self, label: str) -> str:
        return f"{label}-{self._key_prefix}-{next(self._key_counter)}"


def _describe_worker(address: str, info: dict[str, Any] | None) -> str:
    if info is None or info["status"] == "running":
        return f"{address} exited, restarted or became unreachable; its log has the cause"
    if info["status"] != "paused":
        return f"{address} has the status {info['status']}"
    memory, limit = format_bytes(info["metrics"]["memory"]), format_bytes(info["memory_limit"] or 0)
    return (
        f"Dask paused {address}, which uses {memory} of its memory limit of {limit}. "
        "Raise the limit, or reduce `vector_size=` or the vocabulary"
    )


def _find_version_mismatches(client: Client, addresses: list[str]) -> tuple[dict[str, str], str]:
    """Return the versions that differ from the client's, by address, and an error message for them."""

    # A local function is pickled by value. With no use of globals, it runs where this package is missing.
    def get_version() -> str:
        from importlib import import_module

        try:
            return import_module("gensim_lexicon.distributed.version").CODE_VERSION
        except ImportError as error:
            return f"none, or another release ({error})"

    versions = client.run(get_version, workers=addresses)
    versions["the scheduler"] = client.run_on_scheduler(get_version)
    mismatches = {address: version for address, version in versions.items() if version != CODE_VERSION}
    examples = "; ".join(f"{address} has {version}" for address, version in list(mismatches.items())[:3])
    return mismatches, (
        f"every worker and the scheduler must have the client's gensim_lexicon, {CODE_VERSION}, "
        f"but {len(mismatches)} of {len(versions)} differ: {examples}. Restart each one after installing it."
    )
