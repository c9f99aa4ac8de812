"""Neighbor purity compared with gensim's, on baskets, listening histories, logs, graph walks and k-mers.

The table has a few configurations. After a change to the kernel, run this module as a script: it tries them
all, and fails if any purity is more than PURITY_TOLERANCE below gensim's.
"""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from gensim.models import FastText, Word2Vec

from benchmarks.context import Context
from benchmarks.harness import PAPER_SETTINGS, SEEDS, SOFTMAX_SETTINGS, WORKERS, run_cached
from benchmarks.tables import Row
from gensim_lexicon import LexiconFastText, LexiconWord2Vec
from tests.helpers.workloads import LARGE_WORKLOADS, WORKLOADS, Workload, compute_purity

PURITY_TOLERANCE = 0.02
SUBWORD_SETTINGS = {"bucket": 50_000}
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "CBOW": {},
    "CBOW, 1 worker": {"workers": 1},
    "CBOW, 16 workers": {"workers": 16},
    "CBOW, 1 epoch": {"epochs": 1},
    "CBOW, 30 epochs": {"epochs": 30},
    "CBOW, paper settings": PAPER_SETTINGS,
    "CBOW, no subsampling": {"sample": 0},
    "CBOW, softmax": SOFTMAX_SETTINGS,
    "CBOW, subwords": SUBWORD_SETTINGS,
    "skip-gram": {"sg": 1},
    "skip-gram, 1 epoch, window 10": {"sg": 1, "epochs": 1, "window": 10},
    "skip-gram, 20 epochs": {"sg": 1, "epochs": 20},
    "skip-gram, 16 workers": {"sg": 1, "workers": 16},
    "skip-gram, softmax": SOFTMAX_SETTINGS | {"sg": 1, "epochs": 2},
    "skip-gram, subwords": SUBWORD_SETTINGS | {"sg": 1, "epochs": 2},
}
LARGE_WORKLOAD_CONFIGURATIONS = (
    "CBOW",
    "CBOW, 16 workers",
    "CBOW, softmax",
    "skip-gram",
    "skip-gram, 1 epoch, window 10",
)
TABLE_CONFIGURATIONS = {"CBOW": "CBOW", "CBOW, softmax": "Softmax", "skip-gram": "Skip-gram"}


@cache
def generate_data(workload: str, seed: int) -> Workload:
    return WORKLOADS[workload](np.random.default_rng(seed))


def train_and_score(workload: str, settings: dict[str, Any], seed: int, use_gensim: bool) -> float:
    if "bucket" in settings:
        model_class = FastText if use_gensim else LexiconFastText
    else:
        model_class = Word2Vec if use_gensim else LexiconWord2Vec
    data = generate_data(workload, seed)
    try:
        model = model_class(data.sentences, seed=seed, **{"workers": WORKERS} | settings)
    except FloatingPointError:
        return 0
    return compute_purity(model.wv, data.groups)


def compare_purities(
    workload: str, configuration: str, seeds: Sequence[int], work_directory: Path
) -> tuple[float, float]:
    """Return our mean purity and gensim's. Only gensim's is cached, since it does not depend on our code."""
    ours, gensim = [], []
    for seed in seeds:
        arguments = workload, CONFIGURATIONS[configuration], seed
        ours.append(train_and_score(*arguments, use_gensim=False))
        train_gensim = partial(train_and_score, *arguments, use_gensim=True)
        gensim.append(run_cached(work_directory, f"gensim's purity: {arguments}", train_gensim))
    return mean(ours), mean(gensim)


def tabulate_purity(context: Context) -> Iterator[Row]:
    """The large workloads have one seed, and the others two."""
    for workload in context.choose(list(WORKLOADS), smoke=["baskets"]):
        seeds = SEEDS[: 1 if context.smoke or WORKLOADS[workload] in LARGE_WORKLOADS else 2]
        row: dict[str, Any] = {"Data": workload.capitalize()}
        for configuration, title in TABLE_CONFIGURATIONS.items():
            ours, gensim = compare_purities(workload, configuration, seeds, context.work_directory)
            row |= {f"{title}, ours": 100 * ours, f"{title}, gensim": 100 * gensim}
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--work-directory", type=Path, required=True, help="where gensim's results are cached"
    )
    parser.add_argument("--rows", default="", help="run only the rows that match this regular expression")
    parser.add_argument("--seeds", type=int, default=len(SEEDS), help="number of seeds per row")
    arguments, max_deficit = parser.parse_args(), 0.0
    seeds = range(1, arguments.seeds + 1)
    for workload, name in product(WORKLOADS, CONFIGURATIONS):
        is_too_slow = WORKLOADS[workload] in LARGE_WORKLOADS and name not in LARGE_WORKLOAD_CONFIGURATIONS
        if not is_too_slow and re.search(arguments.rows, label := f"{workload}: {name}"):
            ours, gensim = compare_purities(workload, name, seeds, arguments.work_directory)
            max_deficit = max(max_deficit, gensim - ours)
            print(f"{label}: ours {ours:.3f}, gensim {gensim:.3f}, {ours - gensim:+.3f}", flush=True)
    if max_deficit > PURITY_TOLERANCE:
        sys.exit(f"purity is up to {max_deficit:.3f} below gensim's; the tolerance is {PURITY_TOLERANCE}")


if __name__ == "__main__":
    main()
