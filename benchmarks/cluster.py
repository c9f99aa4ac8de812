"""Speed and memory on a LocalCluster of one-thread processes, and an estimate for large corpora."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.context import Context
from benchmarks.corpora import prepare_corpus, write_corpus
from benchmarks.harness import PAPER_SETTINGS, SEEDS, Timer
from benchmarks.metrics import compute_scores
from benchmarks.run_job import read_memory_mb
from benchmarks.tables import Row
from gensim_lexicon import LexiconWord2Vec
from gensim_lexicon.distributed.trainer import count_required_rounds, split_epoch

CLUSTER_OPTIONS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "threads_per_worker": 1,
    "silence_logs": logging.CRITICAL,
}
EPOCHS = 5

# The assumptions of the estimate.
MACHINE_CORE_COUNT = 8
LARGE_VOCABULARY_SIZE = 2_000_000
NETWORK_MB_PER_SECOND = 1250  # 10 Gbit/s


class RoundRecorder(logging.Handler):
    """Records each round's worker count, training seconds, merge seconds and MB sent per worker."""

    def __init__(self) -> None:
        super().__init__()
        self.rounds: list[Any] = []
        logger = logging.getLogger("gensim_lexicon.distributed.trainer")
        logger.setLevel(logging.DEBUG)
        logger.handlers, logger.propagate = [self], False

    def emit(self, record: logging.LogRecord) -> None:
        self.rounds.append(record.args)


@contextmanager
def start_cluster(worker_count: int, memory_limit: int | str = 0) -> Iterator[Client]:
    """Workers import the package before timing starts, as a local run does."""
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),  # only the dashboard shows profiles
        LocalCluster(n_workers=worker_count, memory_limit=memory_limit, **CLUSTER_OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        client.run(lambda: __import__("gensim_lexicon.distributed.worker") and None)
        yield client


def score_model(model: LexiconWord2Vec) -> dict[str, float]:
    scores = compute_scores(model.wv)
    return {"Analogies": scores["analogies"], "SimLex": scores["simlex999"]}


def average_runs(runs: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}


def time_training(corpus: Path, worker_count: int, seed: int) -> dict[str, float]:
    with start_cluster(worker_count) as client:
        rounds = RoundRecorder().rounds
        with Timer() as timer:
            model = LexiconWord2Vec(
                corpus_file=corpus, epochs=EPOCHS, seed=seed, client=client, **PAPER_SETTINGS
            )
    _, training_seconds, merge_seconds, _ = np.sum(rounds, axis=0)
    return score_model(model) | {
        "seconds": timer.seconds,
        "training_seconds": training_seconds,
        "merge_seconds": merge_seconds,
        "round_count": len(rounds),
        "token_count": model.corpus_total_words,
        "vocabulary_size": len(model.wv),
    }


def measure_speed(context: Context) -> dict[int, dict[str, float]]:
    """Return the mean results by worker count. The two counts alternate, since the machine's speed drifts."""
    sources = [str(context.data / "corpus" / f"{name}.txt.xz") for name in ("wiki-17m", "wiki-next-53m")]
    corpus = context.prepare_corpus() if context.smoke else prepare_corpus(sources, context.work_directory)
    runs: dict[int, list[dict[str, float]]] = {1: [], 2: []}
    for seed in context.choose(SEEDS, smoke=SEEDS[:1]):
        for count, results in runs.items():
            key = f"cluster.speed {count} {seed}"
            results.append(context.run_cached(key, partial(time_training, corpus, count, seed)))
    return {count: average_runs(results) for count, results in runs.items()}


def tabulate_speed(context: Context) -> Iterator[Row]:
    """wiki-70m at paper settings, from text to model, on one-thread Dask workers. Means of 3 seeds.

    The client and the scheduler share the two cores with the workers. Dask's settings are its defaults,
    except that its profiler and its memory limit are off.
    """
    results = measure_speed(context)
    for worker_count, result in results.items():
        yield {
            "Workers": worker_count,
            "Seconds": result["seconds"],
            "Speed-up": f"{results[1]['seconds'] / result['seconds']:.2f}",
            "Training (s)": result["training_seconds"],
            "Merging (s)": result["merge_seconds"],
            "Merges": round(result["round_count"]),
            "Analogies": result["Analogies"],
            "SimLex": result["SimLex"],
        }


def tabulate_estimate(context: Context) -> Iterator[Row]:
    """An extrapolation from the run on two workers, not a measurement: paper settings and 2 million words.

    A machine is assumed to train 8 times as fast as one of those workers. The times of a merge and of the
    setup are scaled by the vocabulary size, and each merge also sends all rows twice at 10 Gbit/s. It omits
    the time to read the text, and the optional merges that a long run adds when they are cheap.
    """
    result = measure_speed(context)[2]
    tokens_per_second = MACHINE_CORE_COUNT * result["token_count"] / (2 * result["training_seconds"])
    scale = LARGE_VOCABULARY_SIZE / result["vocabulary_size"]
    setup_seconds = scale * (result["seconds"] - result["training_seconds"] - result["merge_seconds"])
    delta_mb = LARGE_VOCABULARY_SIZE * PAPER_SETTINGS["vector_size"] * 2 * 2 / 1e6  # 2 matrices of bfloat16
    merge_seconds = scale * result["merge_seconds"] / result["round_count"]
    merge_seconds += 2 * delta_mb / NETWORK_MB_PER_SECOND
    for machine_count in (1, 8, 16, 32, 64):
        merge_count, overhead_seconds = 0, 0.0
        if machine_count > 1:
            spans = (
                split_epoch(epoch, EPOCHS, count_required_rounds(machine_count)) for epoch in range(EPOCHS)
            )
            merge_count = 1 + sum(map(len, spans))  # the first is the warm-up's
            overhead_seconds = setup_seconds + merge_count * merge_seconds
        row = {"Machines": machine_count, "Merges": merge_count}
        for billions in (1, 10, 100):
            seconds = billions * 1e9 / tokens_per_second / machine_count + overhead_seconds
            row[f"{billions} billion tokens (min)"] = round(seconds / 60)
        yield row


def measure_peak_memory(corpus: Path, copy_count: int, seed: int) -> dict[str, float]:
    with start_cluster(1, memory_limit="400MB") as client:
        model = LexiconWord2Vec(
            corpus_file=[corpus] * copy_count, vector_size=8, sample=1e-7, epochs=1, seed=seed, client=client
        )
        [peak_mb] = client.run(read_memory_mb, "VmHWM").values()
    return {"token_count": model.corpus_total_words, "peak_mb": peak_mb}


def tabulate_memory(context: Context) -> Iterator[Row]:
    """The peak resident memory of one worker that holds the whole corpus, under `memory_limit="400MB"`.

    The corpus is random text of 10,000 words, and the vectors have 8 dimensions, so that the shards would
    dominate if they were resident. Each row has 3 seeds.
    """
    lines = np.random.default_rng(0).integers(10_000, size=(context.choose(3000, smoke=20), 1000))
    corpus = write_corpus(context.work_directory / "random-words.txt", (list(map(str, ids)) for ids in lines))
    for copy_count in (25, 50):
        runs = [
            context.run_cached(
                f"cluster.memory {copy_count} {seed}", partial(measure_peak_memory, corpus, copy_count, seed)
            )
            for seed in context.choose(SEEDS, smoke=SEEDS[:1])
        ]
        peaks = [run["peak_mb"] for run in runs]
        yield {
            "Tokens": runs[0]["token_count"],
            "Lowest peak (MB)": min(peaks),
            "Highest peak (MB)": max(peaks),
        }
