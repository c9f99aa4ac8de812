"""The experiments of Ke and Hagiwara (2017). They compare training methods, so nothing is enriched."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.context import Context
from benchmarks.harness import GLOVE_SETTINGS
from benchmarks.jobs import (
    Job,
    average_metrics,
    get_ppdb_path,
    load_vectors,
    make_injection_job,
    make_paper_job,
    score_job,
    score_vectors,
    select_columns,
)
from benchmarks.metrics import Metrics, read_test_pairs
from benchmarks.tables import Row
from gensim_lexicon import Lexicon, Relation, retrofit
from gensim_lexicon.lexicon import select_pairs

COLUMNS = ("Semantic", "Syntactic", "Analogies", "SimLex")
THRESHOLDS = (2.5, 3.5, 4.0)
INJECTIONS = ("balanced", "full")
TWO_SEEDS = (1, 2)


def tabulate_comparison(context: Context) -> Iterator[Row]:
    """The last column quotes the paper's Table VI, which is for text8."""
    plain, injected = make_paper_job(context), make_injection_job(context)
    ppdb, filtered_path = Lexicon.read(get_ppdb_path(context)), context.work_directory / "filtered-ppdb.npz"
    filtered = ppdb.without(read_test_pairs())
    filtered.save(filtered_path)

    def score_retrofit(lexicon: Lexicon, **settings: Any) -> Metrics:
        vectors = (load_vectors(context, plain, seed) for seed in TWO_SEEDS)
        refined = (retrofit(wv, lexicon, threshold=-math.inf, **settings) for wv in vectors)
        return average_metrics([score_vectors(context, wv) for wv in refined])

    def make_row(method: str, metrics: Metrics, published: float | None = None, seed_count: int = 1) -> Row:
        cells = {"Method": method, "Seeds": seed_count, **select_columns(metrics, COLUMNS)}
        return cells | {"Analogies in the paper": published}

    yield make_row("CBOW", score_job(context, plain, TWO_SEEDS), 43.9, seed_count=2)
    yield make_row("gensim's CBOW", score_job(context, plain.with_implementation("gensim")))
    full, fuzzy = injected.with_settings(injection="full"), {"injection": "fuzzy", "threshold": -math.inf}
    yield make_row('The paper\'s method, `injection="full"`', score_job(context, full), 44.7)
    yield make_row('The default, `"balanced"`', score_job(context, injected, TWO_SEEDS), seed_count=2)
    held_out = injected.with_settings(lexicon=str(filtered_path))
    yield make_row('`"balanced"`, without test pairs', score_job(context, held_out))
    yield make_row('CBOFP, `"fuzzy"`', score_job(context, injected.with_settings(**fuzzy)), 43.9)
    yield make_row("`retrofit`", score_retrofit(ppdb), seed_count=2)
    yield make_row("`retrofit`, without test pairs", score_retrofit(filtered), seed_count=2)
    yield make_row("`retrofit`, published strength", score_retrofit(ppdb, strength=1), 44.6, seed_count=2)
    subword = Job(
        plain.corpus, plain.settings | context.choose({}, smoke={"bucket": 10_000}), "LexiconFastText"
    )
    yield make_row("Subword CBOW", score_job(context, subword), 49.6)
    yield make_row("GloVe", score_job(context, Job(plain.corpus, GLOVE_SETTINGS, "GloVe")), 29.7)


def tabulate_relations(context: Context) -> Iterator[Row]:
    """The scored table has only these relations, so the paper's other three sets cannot be tried."""
    job = make_injection_job(context)
    entailment = [Relation.FORWARD_ENTAILMENT, Relation.REVERSE_ENTAILMENT]
    jobs = {
        "None": make_paper_job(context),
        "Equivalence": job.with_settings(relations=[Relation.EQUIVALENCE]),
        "Entailment": job.with_settings(relations=entailment),
        "Both": job,
    }
    for name, job in jobs.items():
        yield {"Relations": name, **summarize_selection(context, job)}


def tabulate_thresholds(context: Context) -> list[Row]:
    rows = []
    for injection in INJECTIONS:
        job = make_injection_job(context)
        if injection != "balanced":  # omitting the default lets other tables share the run
            job = job.with_settings(injection=injection)
        for threshold in THRESHOLDS:
            summary = summarize_selection(context, job.with_settings(threshold=threshold))
            rows.append({"Injection": injection, "Threshold": threshold, **summary})
    plot_thresholds(
        rows, score_job(context, make_paper_job(context)), context.get_plot_path("thresholds.png")
    )
    return rows


def summarize_selection(context: Context, job: Job) -> Row:
    """Return the number of pairs that the job's settings accept, and its scores."""
    pair_count = 0
    if path := job.settings.get("lexicon"):
        selection = select_pairs(Lexicon.read(path), job.settings["threshold"], job.settings.get("relations"))
        pair_count = len(selection.accepted)
    return {"Pairs": pair_count, **select_columns(score_job(context, job), COLUMNS)}


def plot_thresholds(rows: list[Row], plain_scores: Metrics, path: Path) -> None:
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(COLUMNS)), COLUMNS, strict=True):
        axes.axhline(plain_scores[metric], color="grey", linestyle="--", label="no lexicon")
        for injection in INJECTIONS:
            scores = [row[metric] for row in rows if row["Injection"] == injection]
            axes.plot(THRESHOLDS, scores, "o-", label=injection)
        axes.set(title=metric, xlabel="threshold", xticks=THRESHOLDS)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)
