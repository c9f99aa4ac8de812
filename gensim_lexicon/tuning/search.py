"""Grid search over a lexicon's threshold and relations, against a baseline with no lexicon."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus import CorpusLike, EncodedCorpus
from gensim_lexicon.corpus.ids import count_ids
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.evaluation import GOOGLE_ANALOGIES, SIMLEX999
from gensim_lexicon.evaluation.benchmarks import Benchmarks, Paths
from gensim_lexicon.evaluation.scoring import Vocabulary
from gensim_lexicon.io.archive import FileFormat
from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import ENCODING, FilePath, open_file
from gensim_lexicon.lexicon import (
    Lexicon,
    LexiconLike,
    NoPairsError,
    Relations,
    as_lexicon,
    normalize_selection_settings,
)
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.lexicon.normalization import NormalizedLexicon
from gensim_lexicon.models.settings import make_baseline_factory
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.tuning.held_out import MIN_TEST_PAIRS, PairFolds, merge_lexicon_phrases
from gensim_lexicon.utils.arrays import make_slices
from gensim_lexicon.utils.tables import Table, Tabular
from gensim_lexicon.utils.validation import Goal, TuningGoal, check_choice, check_integer

Scorer = Callable[[KeyedVectors], float | Sequence[float]]
GridPoint = tuple[Any, Any] | None  # a threshold and relations, or None for the baseline

TRIALS_FORMAT = FileFormat(migrations=[])


class Trial(NamedTuple):
    """The result for one threshold and set of relations."""

    threshold: float | None
    relations: list[str] | None
    pairs: int  # the number used in training: 0 for the baseline
    score: float  # the validation score, which selects the best trial
    held_out: float | None  # the test score; report this one, since the best `score` is biased upward


@dataclass(frozen=True, repr=False)
class Tuning(Tabular):
    """The trials, starting with the baseline, which has no lexicon. Printing it gives a table."""

    trials: list[Trial]
    lexicon: Lexicon | None = None
    source: str | None = None  # the source whose threshold was varied

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.score)

    @property
    def settings(self) -> dict[str, Any]:
        """The best trial's arguments, as in ``LexiconWord2Vec(corpus, **tuning.settings)``."""
        best = self.best
        if not best.pairs:
            return {}
        if self.lexicon is None:
            raise ValueError("saved trials have no lexicon: use best.threshold and best.relations")
        return _build_lexicon_arguments(self.lexicon, self.source, best.threshold, best.relations)

    def save(self, path: FilePath) -> None:
        """Write the trials, without the lexicon, as JSON."""
        with open_atomic_writer(path, "w", encoding="utf-8") as file:
            json.dump({"format": TRIALS_FORMAT.number, "trials": self.table().records()}, file, indent=2)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file that :meth:`save` wrote."""
        try:
            with open_file(path, "r", encoding=ENCODING) as file:
                saved = TRIALS_FORMAT.upgrade(json.load(file), path)
            return cls([Trial(*(trial[field] for field in Trial._fields)) for trial in saved["trials"]])
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} does not hold saved trials; expected JSON from Tuning.save") from error

    def table(self) -> Table:
        best = self.best
        return Table([*Trial._fields, "best"], [(*trial, trial is best) for trial in self.trials])

    def __repr__(self) -> str:
        return repr(self.table())


def tune_threshold(
    corpus: CorpusLike,
    lexicon: LexiconLike,
    *,
    thresholds: int | Iterable[float] = 5,
    relation_sets: Iterable[Relations] = (None,),
    source: str | None = None,
    goal: TuningGoal | None = None,
    analogies: FilePath | None = None,
    similarity: Paths = None,
    score: Scorer | None = None,
    seeds: int = 1,
    executor: Executor | None = None,
    model: Callable[..., ModelOrVectors] = LexiconWord2Vec,
    **settings: Any,
) -> Tuning:
    """Find the threshold, if any, at which a lexicon improves the score most.

    Parameters
    ----------
    corpus : path, RawText or sentences
        Read once, and held in memory at 4 bytes per token.
    lexicon : Lexicon, dict or path
        The pairs, whose scores the thresholds apply to.
    thresholds : int or iterable of float
        The thresholds, or a number of evenly spaced score quantiles, of which the first accepts every pair.
        A threshold that leaves no pair to train on is omitted.
    relation_sets : iterable
        Values for `relations`, each tried with every threshold.
    source : str, optional
        The source whose threshold varies, if several sources have scores.
    goal : {"analogy", "similarity", "withheld"}, optional
        Score by accuracy on Google's analogies, the default; by correlation on SimLex-999; or by the ranks of
        the lexicon's own held-out pairs, as in :func:`evaluate_lexicon`. Half of the items select the best
        trial, and the other half are held out.
    analogies, similarity : path, optional
        One of the two, as for :func:`evaluate`, to replace the default benchmark.
    score : callable, optional
        A custom objective to maximize. It takes KeyedVectors, and returns a score, or a score and a held-out
        score.
    seeds : int
        The number of runs that each trial averages.
    executor : concurrent.futures.Executor, optional
        Runs the trials, such as Dask's ``client.get_executor()``. By default they run serially.
    model : callable
        Any model class of this package that takes a lexicon, or `train_best`.
    **settings
        Passed to `model`.

    Returns
    -------
    Tuning
        Its `trials`, the `best` of them, and that trial's `settings` for a model.

    Examples
    --------
    >>> sentences = [["the", "cat", "purrs"], ["the", "kitten", "purrs"], ["a", "dog", "barks"]] * 5
    >>> lexicon = Lexicon.from_pairs([("cat", "kitten", 4.5), ("cat", "dog", 2.0)])
    >>> def score_vectors(wv):
    ...     return wv.similarity("cat", "kitten")
    >>> tuning = tune_threshold(sentences, lexicon, thresholds=[1, 3], score=score_vectors, vector_size=8)
    >>> [(trial.threshold, trial.pairs) for trial in tuning.trials]
    [(None, 0), (1.0, 2), (3.0, 1)]
    >>> model = LexiconWord2Vec(sentences, vector_size=8, **tuning.settings)
    """
    if reserved := settings.keys() & {"threshold", "relations", "checkpoint"}:
        raise TypeError(
            f"tune_threshold does not accept `{reserved.pop()}=`: it trains a model for each of "
            "`thresholds=` and `relation_sets=`"
        )
    lexicon, first_seed = as_lexicon(lexicon), settings.pop("seed", 1)
    source = _resolve_scored_source(lexicon, source)
    relation_sets = [relation_sets] if isinstance(relation_sets, str) else relation_sets
    grid = [
        normalize_selection_settings(threshold, relations)
        for relations in relation_sets
        for threshold in _resolve_thresholds(lexicon, source, thresholds)
    ]
    seed_range = range(first_seed, first_seed + check_integer("seeds", seeds))
    check_choice("goal", goal or "analogy", TuningGoal)
    if goal != "withheld":
        score = score or BenchmarkScorer(goal, analogies, similarity)
    elif score or analogies or similarity:
        conflict = "score" if score else "analogies" if analogies else "similarity"
        raise ValueError(f"tuning has one goal: `goal='withheld'` conflicts with `{conflict}=`")
    encoded, min_count = EncodedCorpus(corpus, settings.get("workers", 3)), settings.get("min_count", 5)
    if isinstance(score, BenchmarkScorer):
        score.check_coverage(encoded, min_count)
    if goal == "withheld":
        encoded = merge_lexicon_phrases(encoded, lexicon, settings)
    scorer = score or HeldOutPairScorer(encoded, lexicon, min_count)
    runner = _TrialRunner(encoded, lexicon, source, model, settings, scorer)
    results = _execute_runs(
        runner, [(point, seed) for point in [None, *grid] for seed in seed_range], executor
    )
    return Tuning(list(_average_over_seeds(results, len(seed_range))), lexicon, source)


def _resolve_scored_source(lexicon: Lexicon, source: str | None) -> str | None:
    scored = [name for name in lexicon.sources if len(lexicon.scores_of(name))]
    if source in scored or (source is None and len(scored) < 2):
        return source or next(iter(scored), None)
    raise ValueError(f"`source=` must name one of the sources that have scores, {scored}, not {source!r}")


def _resolve_thresholds(lexicon: Lexicon, source: str | None, thresholds: int | Iterable[float]) -> list[Any]:
    if isinstance(thresholds, Iterable):
        if source is None:
            raise ValueError("the lexicon has no scores, so `thresholds=` does not apply")
        return list(thresholds)
    if source is None:
        return [None]
    scores, count = lexicon.scores_of(source), check_integer("thresholds", thresholds)
    digits = 2 - math.floor(math.log10(np.ptp(scores) or 1))
    quantiles = np.round(np.quantile(scores, np.arange(count) / count), digits)
    quantiles[0] = np.round(scores.min() - 10.0**-digits, digits)
    return np.unique(quantiles).tolist()


class BenchmarkScorer:
    """Scores vectors on each half of a benchmark."""

    def __init__(self, goal: Goal | None, analogies: FilePath | None, similarity: Paths) -> None:
        goal = goal or ("similarity" if similarity else "analogy")
        if similarity if goal == "analogy" else analogies:
            conflict = "similarity" if goal == "analogy" else "analogies"
            raise ValueError(f"tuning has one goal: `goal={goal!r}` conflicts with `{conflict}=`")
        if goal == "analogy":
            benchmarks = Benchmarks.read(analogies or GOOGLE_ANALOGIES, None)
        else:
            benchmarks = Benchmarks.read(None, similarity or SIMLEX999)
        self._goal, self._splits = goal, [benchmarks.select_half(0), benchmarks.select_half(1)]

    def __call__(self, wv: KeyedVectors) -> list[float]:
        vocabulary = Vocabulary(wv)
        results = [split.evaluate(vocabulary) for split in self._splits]
        if self._goal == "analogy":
            return [result.analogies.total.score for result in results]
        return [fmean(benchmark.score for benchmark in result.similarity.values()) for result in results]

    def check_coverage(self, corpus: EncodedCorpus, min_count: int) -> None:
        """Fail before any training if the vocabulary gives no score, by scoring random vectors."""
        counts = np.zeros(len(corpus.words), np.int64)
        count_ids(corpus.ids, counts)
        words = [word for word, count in zip(corpus.words, counts, strict=True) if count >= min_count]
        wv = KeyedVectors(2)
        wv.index_to_key, wv.vectors = words, np.random.default_rng(0).normal(size=(len(words), 2))
        if np.isnan(self(wv)).any():
            raise ValueError(
                f"the corpus has too few of the {self._goal} benchmark's words to compute a score: "
                "pass your own benchmark, or `goal='withheld'`"
            )


class HeldOutPairScorer:
    """Scores every trial on the same held-out pairs: synonyms that the lexicon accepts by default."""

    def __init__(self, corpus: EncodedCorpus, lexicon: Lexicon, min_count: int) -> None:
        untrained = LexiconWord2Vec(vector_size=1, min_count=min_count)
        untrained.build_vocab(corpus)
        self._folds = PairFolds(NormalizedLexicon(untrained, lexicon), untrained.wv)
        if (pair_count := len(self._folds.test_pairs)) < MIN_TEST_PAIRS:
            raise ValueError(
                f"only {pair_count} of the lexicon's pairs have their words in the corpus; "
                f"`goal='withheld'` requires at least {MIN_TEST_PAIRS}"
            )

    def compute_scores(self, fit: Callable[[Lexicon], KeyedVectors]) -> list[float]:
        """Return the mean rank score of each half of the pairs. `fit` takes a fold's training lexicon."""
        folds, ranks = self._folds, np.empty(len(self._folds.test_pairs))
        for is_held_out, train_lexicon in folds:
            ranks[is_held_out] = folds.compute_ranks(fit(train_lexicon), folds.test_pairs[is_held_out])
        scores = np.nan_to_num(folds.score_ranks(ranks))
        return [float(scores[split::2].mean()) for split in (0, 1)]


class _TrialRunner:
    """Trains and scores one grid point with one seed. It is picklable, so an executor can send it."""

    def __init__(
        self,
        corpus: EncodedCorpus,
        lexicon: Lexicon,
        source: str | None,
        model_factory: Callable[..., ModelOrVectors],
        settings: dict[str, Any],
        scorer: Scorer | HeldOutPairScorer,
    ) -> None:
        self.corpus, self.lexicon, self.source = corpus, lexicon, source
        self.model_factory, self.settings, self.scorer = model_factory, settings, scorer

    def __call__(self, point: GridPoint, seed: int) -> Trial | NoPairsError:
        arguments = _build_lexicon_arguments(self.lexicon, self.source, *point) if point else {}
        train = partial(self.model_factory, seed=seed, **arguments, **self.settings)
        model: ModelOrVectors = None

        def fit(train_lexicon: Lexicon = self.lexicon) -> KeyedVectors:
            nonlocal model
            if point:
                model = train(self.corpus, lexicon=train_lexicon)
            elif model is None:  # all folds share one baseline
                model = make_baseline_factory(train)(self.corpus)
            return get_keyed_vectors(model)

        scorer = self.scorer
        try:
            scores = scorer.compute_scores(fit) if isinstance(scorer, HeldOutPairScorer) else scorer(fit())
        except NoPairsError as error:
            return error
        score, held_out = [*np.ravel(scores).astype(float).tolist(), None][:2]
        if score is None or math.isnan(score):
            raise ValueError(f"the scoring function must return a number, not {scores!r}")
        threshold, relations = point or (None, None)
        has_full_lexicon = getattr(model, "lexicon", None) is self.lexicon
        matcher = create_matcher(model) if has_full_lexicon else create_matcher(model, **arguments)
        pair_count = matcher.bind(get_keyed_vectors(model)).coverage.kept if matcher else 0
        return Trial(threshold, relations, pair_count, score, held_out)


def _build_lexicon_arguments(
    lexicon: Lexicon, source: str | None, threshold: Any, relations: Any
) -> dict[str, Any]:
    if source is not None and len(lexicon.sources) > 1:
        threshold = {source: threshold}
    return {"lexicon": lexicon, "threshold": threshold, "relations": relations}


def _execute_runs(
    runner: _TrialRunner, runs: list[tuple[GridPoint, int]], executor: Executor | None
) -> list[Any]:
    if executor is None:
        return [runner(*run) for run in runs]
    futures = [executor.submit(runner, *run) for run in runs]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _average_over_seeds(results: list[Any], seed_count: int) -> Iterator[Trial]:
    """Skip the grid points that have no pairs, or raise their error if only the baseline is left."""
    if len(results) > seed_count and all(isinstance(result, NoPairsError) for result in results[seed_count:]):
        raise results[seed_count]
    for group in make_slices(len(results), seed_count):
        first, *_ = runs = results[group]
        if isinstance(first, Trial):
            held_out = None if first.held_out is None else fmean(run.held_out for run in runs)
            yield first._replace(score=fmean(run.score for run in runs), held_out=held_out)
