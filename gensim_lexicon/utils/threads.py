"""A thread pool with ordered results and a bounded queue, whose threads are always joined."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

MAX_WORKERS = 4096


@contextmanager
def map_ordered[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    stop: Callable[[], None] = lambda: None,
    wakeup_count: int = 1,
) -> Iterator[Iterator[Result]]:
    """Yield an iterator over `function(item)` for each item, computed on `workers` threads.

    `items` is read on the caller's thread, so its errors, the workers' and Ctrl-C are all raised there.
    On exit, `stop` is called to cancel the running calls, and the threads are joined.
    The caller sleeps until `wakeup_count` results are ready, since waking it can cost more than handling one.
    """

    def iter_results() -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * workers + wakeup_count:
                _wait_for_futures(pending[0], pending[wakeup_count - 1])
            while pending and pending[0].done():
                yield pending.popleft().result()
        while pending:
            _wait_for_futures(pending[0], pending[min(wakeup_count, len(pending)) - 1])
            while pending and pending[0].done():
                yield pending.popleft().result()

    pool = ThreadPoolExecutor(workers, thread_name_prefix="gensim_lexicon")
    try:
        yield iter_results()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)


def run_parallel[Item](function: Callable[[Item], object], items: Iterable[Item], workers: int) -> None:
    with map_ordered(function, items, workers) as results:
        deque(results, maxlen=0)


def _wait_for_futures[Result](first: Future[Result], last: Future[Result]) -> None:
    """Block until `first` is done. Also wait for `last`, up to the polling timeout."""
    # Without a timeout, the wait would miss Ctrl-C on Windows, or when another thread receives the signal.
    while not first.done():
        with suppress(TimeoutError):
            (first if last.done() else last).exception(timeout=0.1)
