"""Wall time from a text file to a model, compared with gensim and with the baseline release."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.context import Context
from benchmarks.corpora import write_corpus
from benchmarks.harness import SOFTMAX_SETTINGS
from benchmarks.jobs import (
    Implementation,
    Job,
    load_vectors,
    make_injection_job,
    make_paper_job,
    measure_job,
    score_job,
    select_columns,
)
from benchmarks.tables import Row
from tests.helpers.workloads import compute_purity, generate_communities

IMPLEMENTATION_TITLES: dict[Implementation, str] = {
    "current": "Ours",
    "baseline": "Baseline",
    "gensim": "gensim",
}
GENSIM_METHOD = "gensim"
SEED_COUNT = 4  # gensim runs only the first seed


class Comparison(NamedTuple):
    name: str
    job: Job
    groups: dict[str, int] | None = None  # if given, the metric is purity


def list_comparisons(context: Context) -> list[Comparison]:
    corpus = context.prepare_corpus()
    walks = generate_communities(np.random.default_rng(0), context.choose(8, smoke=0.25), walks_per_node=10)
    walks_job = Job(
        write_corpus(context.work_directory / "walks.txt", walks.sentences),
        {"sg": 1, "vector_size": 128, "window": 10, "epochs": 1},
    )
    subword_settings = {"epochs": 1} | context.choose({}, smoke={"bucket": 10_000})
    return [
        Comparison("CBOW, paper settings, with PPDB", make_injection_job(context)),
        Comparison("CBOW, default settings", Job(corpus, {"epochs": 5})),
        Comparison("CBOW, 300 dimensions", Job(corpus, {"vector_size": 300, "epochs": 2})),
        Comparison("CBOW, 768 dimensions", Job(corpus, {"vector_size": 768, "epochs": 1})),
        Comparison("Skip-gram, 300 dimensions", Job(corpus, {"sg": 1, "vector_size": 300, "epochs": 1})),
        Comparison("DeepWalk, 128 dimensions, window 10", walks_job, groups=walks.groups),
        Comparison("CBOW, hierarchical softmax", Job(corpus, SOFTMAX_SETTINGS | {"epochs": 2})),
        Comparison("Subword CBOW", Job(corpus, subword_settings, "LexiconFastText")),
    ]


def list_runs(context: Context, comparison: Comparison) -> list[tuple[str, Job, int]]:
    """Return each run's column title, job and seed. Each release runs first for half of the seeds."""
    titles = list(IMPLEMENTATION_TITLES.items())
    return [
        (title, comparison.job.with_implementation(implementation), seed)
        for seed in range(1, context.choose(SEED_COUNT, smoke=1) + 1)
        for implementation, title in (titles if seed <= SEED_COUNT // 2 else titles[::-1])
        if (implementation != "baseline" or context.baseline) and (implementation != "gensim" or seed == 1)
    ]


def average_by_title(values: list[tuple[str, float]]) -> dict[str, float]:
    return {title: np.mean([value for key, value in values if key == title]) for title, _ in values}


def tabulate_training(context: Context) -> Iterator[Row]:
    for comparison in list_comparisons(context):
        runs = list_runs(context, comparison)
        seconds = average_by_title([(title, measure_job(context, *run)["seconds"]) for title, *run in runs])
        yield (
            {"Work": comparison.name, "Epochs": comparison.job.settings["epochs"]}
            | {f"{title}, s": value for title, value in seconds.items()}
            | ({"× baseline": f"{seconds['Baseline'] / seconds['Ours']:.2f}"} if context.baseline else {})
            | {"× gensim": seconds["gensim"] / seconds["Ours"]}
        )


def tabulate_accuracy(context: Context) -> Iterator[Row]:
    """The scores of the runs that `tabulate_training` timed."""

    def score_run(comparison: Comparison, metric: str, job: Job, seed: int) -> float:
        if comparison.groups:
            return 100 * compute_purity(load_vectors(context, job, seed), comparison.groups)
        return score_job(context, job, [seed])[metric]

    for comparison in list_comparisons(context):
        for metric in ["Purity"] if comparison.groups else ["Analogies", "SimLex"]:
            runs = list_runs(context, comparison)
            scores = average_by_title([(title, score_run(comparison, metric, *run)) for title, *run in runs])
            yield {"Work": comparison.name, "Metric": metric} | scores


def make_wordnet_job(context: Context) -> Job:
    """The lexicon is a path, so reading it is timed."""
    return make_paper_job(context).with_settings(lexicon=str(context.wordnet_directory))


def list_methods(context: Context) -> dict[str, Job]:
    job = make_paper_job(context)
    return {
        GENSIM_METHOD: job.with_implementation("gensim"),
        "Ours, no lexicon": job,
        "Ours, no lexicon, `enrich=True`": job.with_settings(enrich=True),
        "Ours, with WordNet": make_wordnet_job(context),
    }


def summarize_job(context: Context, job: Job) -> Row:
    """The speedup is over gensim's five epochs."""
    result = score_job(context, job)
    speedup = measure_job(context, list_methods(context)[GENSIM_METHOD])["seconds"] / result["seconds"]
    return {"Seconds": result["seconds"], "Speedup": speedup, **select_columns(result)}


def tabulate_headline(context: Context) -> Iterator[Row]:
    for method, job in list_methods(context).items():
        yield {"17 million tokens, 2 cores": method, **summarize_job(context, job)}


def tabulate_time_to_accuracy(context: Context) -> list[Row]:
    """Each row is a separate run, with its own learning rate schedule."""
    default_job = Job(context.prepare_corpus(), {"lexicon": str(context.wordnet_directory)})
    methods = list_methods(context) | {"Ours, with WordNet, default settings": default_job}
    rows = [
        {"Method": method, "Epochs": epochs, **summarize_job(context, job.with_settings(epochs=epochs))}
        for method, job in methods.items()
        for epochs in context.choose((1, 5) if method == GENSIM_METHOD else (1, 2, 5), smoke=(5,))
    ]
    paper_rows = [row for row in rows if methods[row["Method"]] is not default_job]
    plot_accuracy_by_time(paper_rows, context.get_plot_path("accuracy-time.png"))
    return rows


def plot_accuracy_by_time(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    titles = {"Analogies": "Google analogies, % correct", "SimLex": "SimLex-999, Spearman × 100"}
    styles = [("#555555", "s"), ("#0072B2", "o"), ("#009E73", "^"), ("#D55E00", "D")]
    for axes, (metric, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for method, (color, marker) in zip(dict.fromkeys(row["Method"] for row in rows), styles, strict=True):
            points = [(row["Seconds"], row[metric], row["Epochs"]) for row in rows if row["Method"] == method]
            axes.plot(*np.transpose(points)[:2], color=color, marker=marker, label=method.replace("`", ""))
            for *point, epochs in points:
                offset = {"xytext": (5, -9), "textcoords": "offset points"}
                axes.annotate(str(epochs), point, color=color, fontsize=8, **offset)
        axes.set(title=title, xscale="log", xlabel="Seconds on 2 cores (log scale); labels are epochs")
        axes.set_ylim(bottom=0)
        axes.set_xticks([3, 10, 30, 100, 300], ["3", "10", "30", "100", "300"])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def tabulate_resources(context: Context) -> Iterator[Row]:
    """The serial fraction is the calling thread's part of the process's CPU time."""
    job = make_paper_job(context)
    jobs = {
        "A file": job,
        "A file, with WordNet": make_wordnet_job(context),
        "A streaming iterable, 2 epochs": replace(job, is_streamed=True).with_settings(epochs=2),
        "A file, in gensim": job.with_implementation("gensim"),
    }
    for name, job in jobs.items():
        result = measure_job(context, job)
        yield {
            "Input": name,
            "Serial, %": result["serial_percent"],
            "Peak memory, MB": round(result["peak_mb"]),
        }
