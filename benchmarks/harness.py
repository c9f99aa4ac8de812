"""Settings, timers and the result cache that the benchmarks share."""

import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from benchmarks.run_job import read_memory_mb
from gensim_lexicon.io.atomic import open_atomic_writer

WORKERS = 2
SEEDS = (1, 2, 3)

PAPER_SETTINGS = {"vector_size": 200, "window": 8, "negative": 25, "sample": 1e-4, "alpha": 0.05}
SOFTMAX_SETTINGS = {"hs": 1, "negative": 0}
GLOVE_SETTINGS = {"vector_size": 200, "window": 15}
# The defaults of gensim and of the Python API. Without them, the command line adapts to the corpus size.
GENSIM_DEFAULT_OPTIONS = "--epochs 5 --window 5 --negative 5 --sample 0.001"


class Timer:
    """A context manager that sets `seconds` on exit."""

    def __init__(self, clock: Callable[[], float] = perf_counter) -> None:
        self._clock = clock

    def __enter__(self) -> Self:
        self._start_time = self._clock()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.seconds = self._clock() - self._start_time


class ResourceMeter(Timer):
    """Also sets `added_mb`: the peak resident memory in the block, minus that at its start. Linux only."""

    def __enter__(self) -> Self:
        Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
        self._start_mb = read_memory_mb("VmRSS")
        return super().__enter__()

    def __exit__(self, *exception_info: object) -> None:
        super().__exit__(*exception_info)
        self.added_mb = read_memory_mb("VmHWM") - self._start_mb


def time_call(
    function: Callable[..., object], *arguments: Any, clock: Callable[[], float] = perf_counter
) -> float:
    with Timer(clock) as timer:
        function(*arguments)
    return timer.seconds


def run_cached[T](work_directory: Path, key: str, function: Callable[[], T]) -> T:
    """Return the JSON-serializable result of `function`, calling it only if none is stored for `key`."""
    path = work_directory / "results" / f"{sha256(key.encode()).hexdigest()[:20]}.json"
    if not path.exists():
        text = json.dumps({"key": key, "result": function()}, default=float)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic_writer(path, "w", encoding="utf-8") as file:
            file.write(text)
    return json.loads(path.read_text(encoding="utf-8"))["result"]


def run_in_fork[T](function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, get_context("fork")) as executor:
        return executor.submit(function, *arguments).result()
