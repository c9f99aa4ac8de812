"""Accuracy on a cluster and on one machine. It measures no time, so it needs no idle machine.

A cluster's workers run the real sharding, training and merging code, but in turn and without a scheduler.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched, product
from multiprocessing import get_context
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cluster import average_runs, score_model
from benchmarks.context import Context
from benchmarks.corpora import write_corpus
from benchmarks.harness import SEEDS, WORKERS
from benchmarks.non_text_data import generate_data
from benchmarks.tables import Row
from gensim_lexicon import Lexicon, LexiconWord2Vec
from tests.helpers.cluster import train_replicas
from tests.helpers.workloads import WORKLOADS, compute_purity

ARCHITECTURES = {"CBOW": 0, "Skip-gram": 1}
WORKER_COUNTS = {"One machine": 0, "4 workers": 4, "8 workers": 8}


def train_model(worker_count: int, **settings: Any) -> LexiconWord2Vec:
    """With a `worker_count` of 0, train on one thread without a cluster."""
    return (
        train_replicas(worker_count, **settings) if worker_count else LexiconWord2Vec(workers=1, **settings)
    )


def run_seeds(function: Callable[..., Any], context: Context, cases: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Return the results of `function(context, *case, seed)`, grouped by case."""
    seeds = context.choose(SEEDS, smoke=SEEDS[:1])
    with ProcessPoolExecutor(WORKERS, get_context("fork"), threadpool_limits, (1,)) as executor:
        futures = [executor.submit(function, context, *case, seed) for case, seed in product(cases, seeds)]
        return list(batched((future.result() for future in futures), len(seeds), strict=True))


def measure_purities(context: Context, workload: str, seed: int) -> list[list[float]]:
    """Return the purity for each architecture and worker count."""

    def measure(sg: int, worker_count: int) -> float:
        data = generate_data(workload, seed)
        path = write_corpus(context.work_directory / "workloads" / f"{workload}-{seed}.txt", data.sentences)
        return compute_purity(train_model(worker_count, corpus_file=path, sg=sg, seed=seed).wv, data.groups)

    return [
        [
            context.run_cached(f"cluster.purity {workload} {seed} {sg} {count}", partial(measure, sg, count))
            for count in WORKER_COUNTS.values()
        ]
        for sg in ARCHITECTURES.values()
    ]


def measure_wikipedia(context: Context, has_lexicon: bool, worker_count: int, seed: int) -> dict[str, float]:
    def measure() -> dict[str, float]:
        settings = {"corpus_file": context.prepare_corpus(), "seed": seed, "enrich": False}
        if has_lexicon:
            settings |= {
                "lexicon": Lexicon.read(context.data / "lexicons/ppdb2-scored.tsv"),
                "threshold": 3.5,
            }
        return score_model(train_model(worker_count, **settings))

    return context.run_cached(f"cluster.wikipedia {has_lexicon} {worker_count} {seed}", measure)


def tabulate_purity(context: Context) -> Iterator[Row]:
    """Purity on the synthetic workloads at default settings, as a mean of 3 seeds.

    The last column is the lower of the two clusters minus one machine. The tolerance is -0.02.
    """
    cases = [(workload,) for workload in context.choose(list(WORKLOADS), smoke=["baskets"])]
    for (workload,), runs in zip(cases, run_seeds(measure_purities, context, cases), strict=True):
        for architecture, purities in zip(ARCHITECTURES, np.mean(runs, axis=0), strict=True):
            yield (
                {"Data": workload.capitalize(), "Architecture": architecture}
                | {title: f"{purity:.3f}" for title, purity in zip(WORKER_COUNTS, purities, strict=True)}
                | {"Worst difference": f"{purities[1:].min() - purities[0]:+.3f}"}
            )


def tabulate_wikipedia(context: Context) -> Iterator[Row]:
    """CBOW on wiki-17m at default settings, without enrichment, as a mean of 3 seeds."""
    context.prepare_corpus()  # before the processes start, so that only one writes it
    cases = list(product([False, True], [0, 8]))
    for (has_lexicon, count), runs in zip(cases, run_seeds(measure_wikipedia, context, cases), strict=True):
        yield {
            "Lexicon": "PPDB above 3.5" if has_lexicon else "None",
            "Trained on": f"{count} workers" if count else "One machine",
        } | average_runs(runs)
