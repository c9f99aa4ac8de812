"""Trains one model, saves its vectors and prints its resource usage as JSON. benchmarks.jobs starts it.

It imports nothing from this directory, because PYTHONPATH may name the checkout of another release.
"""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from time import perf_counter, process_time, thread_time

import numpy as np
from gensim.models import KeyedVectors


class SentenceStream:
    """A user-defined iterable, which must be read again in each epoch."""

    def __init__(self, path: str | Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[list[str]]:
        with open(self.path, encoding="utf-8") as file:
            yield from map(str.split, file)


def read_clocks() -> np.ndarray:
    return np.array([perf_counter(), thread_time(), process_time()])


def read_memory_mb(field: str) -> float:
    """Return a field of /proc/self/status, such as VmHWM (peak resident memory) or RssAnon."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def main(module: str, trainer: str, corpus: str, is_streamed: bool, settings: dict, output: str) -> None:
    train = getattr(import_module(module), trainer)
    if trainer == "train_best":
        settings["corpus"] = corpus
    else:
        settings |= {"sentences": SentenceStream(corpus)} if is_streamed else {"corpus_file": corpus}
    start_times = read_clocks()
    model = train(**settings)
    trained = getattr(model, "wv", model)
    seconds, thread_seconds, process_seconds = read_clocks() - start_times
    serial_percent, peak_mb = 100 * thread_seconds / process_seconds, read_memory_mb("VmHWM")
    wv = KeyedVectors(trained.vector_size)
    wv.add_vectors(trained.index_to_key, trained.vectors)
    wv.save(output)
    print(json.dumps({"seconds": seconds, "serial_percent": serial_percent, "peak_mb": peak_mb}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
