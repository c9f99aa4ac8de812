"""The results of `evaluate` and `compare`, and their 95% confidence intervals. NaN means too little data."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from gensim_lexicon.utils.tables import Table, Tabular

Interval = tuple[float, float]

UNDEFINED_INTERVAL = (math.nan, math.nan)
Z_CRITICAL = 1.959964  # the 97.5th percentile of the standard normal distribution
BOOTSTRAP_RESAMPLES, BOOTSTRAP_BATCH_SIZE = 1000, 50


@dataclass(frozen=True, repr=False)
class Score:
    """A result on one benchmark, or one part of it.

    Attributes
    ----------
    score : float
        Accuracy or Spearman's correlation over the covered items, as a fraction. NaN if there are too few.
    covered : int
        Items whose words all have vectors.
    size : int
        Items in the benchmark.
    """

    score: float
    covered: int
    size: int
    _compute_interval: Callable[[], Interval] = field(compare=False)

    @property
    def coverage(self) -> float:
        """The fraction of the items that were scored."""
        return self.covered / self.size if self.size else 0.0

    @cached_property
    def interval(self) -> Interval:
        """The 95% confidence interval of `score`, computed on first use."""
        return self._compute_interval()

    def __repr__(self) -> str:
        return f"{self._format_score()}  covered {self.covered}/{self.size} ({self.coverage:.1%})"

    def _format_score(self) -> str:
        low, high = self.interval
        return f"{self.score:.3f} [{low:.3f}, {high:.3f}]"

    def _get_columns(self) -> dict[str, Any]:
        low, high = self.interval
        return {"score": self.score, "low": low, "high": high, "covered": self.covered, "size": self.size}


@dataclass(frozen=True, repr=False)
class Accuracy(Score):
    """A `Score` on analogies, with the number of correct answers in `correct`."""

    correct: int


@dataclass(frozen=True, repr=False)
class Difference(Score):
    """A `Score` that is ``b - a``, where `a` and `b` are the scores on the items that both cover."""

    a: float
    b: float

    @property
    def significant(self) -> bool:
        """Whether the interval excludes zero."""
        low, high = self.interval
        return low > 0 or high < 0

    def _format_score(self) -> str:
        low, high = self.interval
        marker = "*" if self.significant else " "
        return f"{self.a:.3f} -> {self.b:.3f}  {self.score:+.3f} [{low:+.3f}, {high:+.3f}]{marker}"

    def _get_columns(self) -> dict[str, Any]:
        columns = super()._get_columns()
        return {"before": self.a, "after": self.b, "change": columns.pop("score")} | columns


@dataclass(frozen=True, repr=False)
class Analogies[AnalogyScore: Score](Tabular):
    """Results on analogies.

    Attributes
    ----------
    total, semantic, syntactic : Accuracy or Difference
        As in Google's set, sections named ``gram...`` are syntactic, and all others semantic.
    sections : dict of str to Accuracy or Difference
        Each section's result, in the file's order.
    """

    total: AnalogyScore
    semantic: AnalogyScore
    syntactic: AnalogyScore
    sections: dict[str, AnalogyScore]

    def rows(self, sections: bool = True) -> list[tuple[str, AnalogyScore]]:
        """The name and result of each group that has questions."""
        rows = [("analogies", self.total)] if self.total.size else []
        if self.semantic.size and self.syntactic.size:
            rows += [("semantic analogies", self.semantic), ("syntactic analogies", self.syntactic)]
        return [*self.sections.items(), *rows] if sections else rows

    def table(self) -> Table:
        return _build_table(self.rows())

    def __repr__(self) -> str:
        return _format_rows(self.rows())


@dataclass(frozen=True, repr=False)
class Evaluation[AnalogyScore: Score, SimilarityScore: Score](Tabular):
    """Results on every benchmark. Printing it gives a table.

    Attributes
    ----------
    analogies : Analogies
        With ``analogies=None`` it has no sections, and its scores are NaN.
    similarity : dict of str to Score or Difference
        Each similarity set's result, by the stem of its file name.
    """

    analogies: Analogies[AnalogyScore]
    similarity: dict[str, SimilarityScore]

    def rows(self, sections: bool = False) -> list[tuple[str, AnalogyScore | SimilarityScore]]:
        """The name and result of each benchmark."""
        return [*self.analogies.rows(sections), *self.similarity.items()]

    def table(self, sections: bool = False) -> Table:
        return _build_table(self.rows(sections))

    def __repr__(self) -> str:
        return _format_rows(self.rows())


def _build_table(rows: Sequence[tuple[str, Score]]) -> Table:
    header = ["benchmark", *(rows[0][1]._get_columns() if rows else ())]
    return Table(header, [(name, *score._get_columns().values()) for name, score in rows])


def _format_rows(rows: Sequence[tuple[str, Score]]) -> str:
    name_width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{name_width}}  {score}" for name, score in rows)


def compute_mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def compute_spearman(ratings: np.ndarray, cosines: np.ndarray) -> float:
    if len(ratings) < 2 or np.ptp(ratings) == 0 or np.ptp(cosines) == 0:
        return math.nan
    return float(stats.spearmanr(ratings, cosines)[0])


def compute_accuracy_interval(outcomes: np.ndarray, pair_ids: np.ndarray) -> Interval:
    """Return the Wilson score interval at the effective sample size."""
    if not len(outcomes):
        return UNDEFINED_INTERVAL
    accuracy, variance = compute_mean(outcomes), _compute_clustered_variance(outcomes, pair_ids)
    if variance:
        effective_size = accuracy * (1 - accuracy) / variance
    else:
        effective_size = min(len(outcomes), len(np.unique(pair_ids)) / 2)
    shrinkage = Z_CRITICAL**2 / effective_size
    center = (accuracy + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * accuracy * (1 - accuracy) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(0.0, min(accuracy, center - margin)), min(1.0, max(accuracy, center + margin))


def compute_accuracy_change_interval(changes: np.ndarray, pair_ids: np.ndarray) -> Interval:
    """Return Student's t interval for the mean change in outcomes."""
    if len(changes) < 2:
        return UNDEFINED_INTERVAL
    degrees_of_freedom = max(1, min(len(changes), len(np.unique(pair_ids))) - 1)
    standard_error = math.sqrt(_compute_clustered_variance(changes, pair_ids))
    mean, margin = compute_mean(changes), float(stats.t.ppf(0.975, degrees_of_freedom)) * standard_error
    return max(-1.0, mean - margin), min(1.0, mean + margin)


def _compute_clustered_variance(values: np.ndarray, pair_ids: np.ndarray) -> float:
    """Return the variance of the mean, clustered by word pair. `pair_ids` has two ids per question.

    Analogy sets combine a few pairs with each other, so one inaccurate vector fails dozens of questions.
    Treating those as independent would make the interval several times too narrow.
    """
    residuals = values - values.mean()
    pair_sums = np.bincount(pair_ids.ravel(), weights=np.repeat(residuals, 2))
    sum_of_squares = residuals @ residuals
    # Each question's squared residual is counted in both of its pairs, so subtract it once.
    return float(max(pair_sums @ pair_sums - sum_of_squares, sum_of_squares)) / len(values) ** 2


def compute_spearman_interval(correlation: float, size: int) -> Interval:
    """Return Fisher's interval, with Bonett and Wright's variance for ranks."""
    if size <= 3:
        return UNDEFINED_INTERVAL
    margin = math.tanh(Z_CRITICAL * math.sqrt((1 + correlation**2 / 2) / (size - 3)))
    # This is tanh(atanh(r) -+ z), in a form that also holds at r = 1.
    return (
        (correlation - margin) / (1 - correlation * margin),
        (correlation + margin) / (1 + correlation * margin),
    )


def compute_spearman_change_interval(ratings: np.ndarray, a: np.ndarray, b: np.ndarray) -> Interval:
    """Return a paired percentile bootstrap interval. The seed is fixed, so it is reproducible."""
    if len(ratings) <= 3 or math.isnan(compute_spearman(ratings, a) + compute_spearman(ratings, b)):
        return UNDEFINED_INTERVAL

    def compute_change(*samples: np.ndarray, axis: int) -> np.ndarray:
        ranks = stats.rankdata(samples, axis=axis) - (len(ratings) + 1) / 2
        rating_ranks, a_ranks, b_ranks = ranks / np.linalg.norm(ranks, axis=axis, keepdims=True)
        return (rating_ranks * (b_ranks - a_ranks)).sum(axis=axis)

    # A resample of a tiny set can be all ties, which gives NaN. SciPy's interval would then be NaN too,
    # so the quantiles are taken here.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        result = stats.bootstrap(
            (ratings, a, b),
            compute_change,
            n_resamples=BOOTSTRAP_RESAMPLES,
            batch=BOOTSTRAP_BATCH_SIZE,
            paired=True,
            method="percentile",
            rng=np.random.default_rng(0),
        )
    low, high = np.nanquantile(result.bootstrap_distribution, [0.025, 0.975])
    return float(low), float(high)
