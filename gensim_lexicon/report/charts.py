"""The report's charts, as SVG data URIs. They contain no user-supplied text."""

import base64
import io
from itertools import groupby
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus.vocabulary import HasVectors, ModelOrVectors
from gensim_lexicon.lexicon.matching import LexiconMatcher
from gensim_lexicon.lexicon.selection import resolve_thresholds
from gensim_lexicon.tuning import Tuning
from gensim_lexicon.utils.validation import import_extra

BLUE, GRAY, RED = "#2563a8", "#9aa3ad", "#b3402a"


def plot_score_histograms(matcher: LexiconMatcher) -> dict[str, str]:
    """Return a histogram for each source that has scores."""
    lexicon, charts = matcher.lexicon, {}
    for source, threshold in resolve_thresholds(lexicon, matcher.settings[0]).items():
        if len(scores := lexicon.scores_of(source)):
            axes, edges = _create_axes("score", "pairs"), np.histogram_bin_edges(scores, 40)
            if threshold is not None and np.isfinite(threshold):
                axes.axvline(threshold, color=RED, label=f"threshold {threshold:g}")
                # Shift the edges so that no bin straddles the threshold.
                bin_width = edges[1] - edges[0]
                edges = np.append(edges[0] - bin_width, edges) + (threshold - edges[0]) % bin_width
            above = scores > (-np.inf if threshold is None else threshold)
            labels = ["accepted", "at or below the threshold"]
            axes.hist([scores[above], scores[~above]], edges, stacked=True, color=[BLUE, GRAY], label=labels)
            charts[source] = _render_data_uri(axes)
    return charts


def plot_losses(model: ModelOrVectors, baseline: HasVectors | KeyedVectors) -> str | None:
    histories = getattr(model, "loss_history", []), getattr(baseline, "loss_history", [])
    if not any(histories):
        return None
    axes = _create_axes("epoch", "mean loss")
    for history, label, color in zip(histories, ("model", "baseline"), (BLUE, GRAY), strict=True):
        if history:
            axes.plot(range(1, len(history) + 1), history, "o-", markersize=4, color=color, label=label)
    axes.xaxis.get_major_locator().set_params(integer=True)
    return _render_data_uri(axes)


def plot_threshold_curves(tuning: Tuning) -> str | None:
    baseline, *trials = tuning.trials
    if not any(trial.threshold is not None for trial in trials):
        return None
    axes = _create_axes("threshold", "score")
    for field, label, style in (("score", "validation", "-"), ("held_out", "held out", "--")):
        if getattr(baseline, field) is None:
            continue
        axes.axhline(getattr(baseline, field), color=GRAY, linestyle=style, label=f"no lexicon, {label}")
        for index, (relations, curve) in enumerate(groupby(trials, lambda trial: trial.relations)):
            x, y = zip(*sorted((trial.threshold, getattr(trial, field)) for trial in curve), strict=True)
            name = " + ".join(relations or ["lexicon"])
            axes.plot(x, y, f"C{index}o{style}", markersize=4, label=f"{name}, {label}")
    return _render_data_uri(axes)


def _create_axes(x_label: str, y_label: str) -> Any:
    figure = import_extra("matplotlib.figure", "report").Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _render_data_uri(axes: Any) -> str:
    axes.legend(frameon=False, fontsize="small")
    image = io.BytesIO()
    axes.figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
