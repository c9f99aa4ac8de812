"""Training jobs. Each runs once, in a new interpreter, and every table that needs it shares the result."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from hashlib import sha256
from pathlib import Path
from statistics import mean
from typing import Any, Literal, Self

from gensim.models import KeyedVectors

from benchmarks.context import Context
from benchmarks.harness import PAPER_SETTINGS, WORKERS
from benchmarks.metrics import Metrics, compute_scores
from benchmarks.tables import ROOT, Row
from gensim_lexicon.evaluation import SIMLEX999

PPDB_THRESHOLD = 3.5
LEXICON_SETTINGS = ("lexicon", "threshold", "enrich")

type Implementation = Literal["current", "baseline", "gensim"]


@dataclass(frozen=True)
class Job:
    corpus: Path
    settings: dict[str, Any]  # JSON-serializable, so a lexicon is a path
    trainer: str = "LexiconWord2Vec"
    implementation: Implementation = "current"
    is_streamed: bool = False

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings | settings)

    def with_implementation(self, implementation: Implementation) -> Self:
        if implementation != "gensim":
            return replace(self, implementation=implementation)
        settings = {name: value for name, value in self.settings.items() if name not in LEXICON_SETTINGS}
        trainer = self.trainer.removeprefix("Lexicon")
        return replace(self, implementation=implementation, settings=settings, trainer=trainer)


def get_ppdb_path(context: Context) -> Path:
    return context.data / "lexicons/ppdb2-scored.tsv"


def list_similarity_datasets(context: Context) -> list[Any]:
    return [SIMLEX999, context.data / "benchmarks/men-3000.txt"]


def make_paper_job(context: Context) -> Job:
    return Job(context.prepare_corpus(), PAPER_SETTINGS | {"epochs": 5})


def make_injection_job(context: Context) -> Job:
    """Paper settings with PPDB. Enrichment is off, so that the work is comparable with gensim's."""
    lexicon = str(get_ppdb_path(context))
    return make_paper_job(context).with_settings(lexicon=lexicon, threshold=PPDB_THRESHOLD, enrich=False)


def measure_job(context: Context, job: Job, seed: int = 1) -> Metrics:
    """Return the job's seconds, serial_percent and peak_mb."""
    checkout = context.baseline if job.implementation == "baseline" else ROOT
    arguments = [
        "gensim.models" if job.implementation == "gensim" else "gensim_lexicon",
        job.trainer,
        str(job.corpus),
        job.is_streamed,
        job.settings | {"seed": seed, "workers": WORKERS},
        str(_get_vectors_path(context, job, seed)),
    ]
    command = [sys.executable, "-P", ROOT / "benchmarks/run_job.py", json.dumps(arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return context.run_cached(
        _format_key(job, seed), lambda: json.loads(subprocess.check_output(command, env=environment))
    )


def load_vectors(context: Context, job: Job, seed: int = 1) -> KeyedVectors:
    measure_job(context, job, seed)
    return KeyedVectors.load(str(_get_vectors_path(context, job, seed)))


def score_vectors(context: Context, wv: KeyedVectors) -> Metrics:
    """Return the scores by column title."""
    scores = compute_scores(wv, list_similarity_datasets(context))
    return dict(zip(("Analogies", "Semantic", "Syntactic", "SimLex", "MEN"), scores.values(), strict=True))


def score_job(context: Context, job: Job, seeds: Sequence[int] = (1,)) -> Metrics:
    """Return the mean over `seeds` of each score and of each result of `measure_job`."""

    def score_seed(seed: int) -> Metrics:
        key = f"scores of {_format_key(job, seed)}"
        scores = context.run_cached(key, lambda: score_vectors(context, load_vectors(context, job, seed)))
        return scores | measure_job(context, job, seed)

    return average_metrics(list(map(score_seed, seeds)))


def average_metrics(runs: Sequence[Metrics]) -> Metrics:
    return {name: mean(run[name] for run in runs) for name in runs[0]}


def select_columns(metrics: Metrics, titles: Sequence[str] = ("Analogies", "SimLex", "MEN")) -> Row:
    return {title: metrics[title] for title in titles}


def _format_key(job: Job, seed: int) -> str:
    return json.dumps([*astuple(job), seed], sort_keys=True, default=str)


def _get_vectors_path(context: Context, job: Job, seed: int) -> Path:
    return context.work_directory / f"{sha256(_format_key(job, seed).encode()).hexdigest()[:20]}.kv"
