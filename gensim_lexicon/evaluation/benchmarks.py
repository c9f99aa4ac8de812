"""`evaluate` and `compare`, and the benchmark sets that they run."""

import os
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Self

import gensim
import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.evaluation.readers import (
    Question,
    RatedPair,
    get_benchmark_name,
    read_analogies,
    read_similarity,
)
from gensim_lexicon.evaluation.results import (
    Accuracy,
    Analogies,
    Difference,
    Evaluation,
    Score,
    compute_accuracy_change_interval,
    compute_accuracy_interval,
    compute_mean,
    compute_spearman,
    compute_spearman_change_interval,
    compute_spearman_interval,
)
from gensim_lexicon.evaluation.scoring import DEFAULT_RESTRICT_VOCAB, Vocabulary, score_analogies, score_pairs
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.utils.arrays import KeyIndexer

Paths = FilePath | Iterable[FilePath] | None

_GENSIM_DATA = Path(gensim.__file__).parent / "test" / "test_data"
GOOGLE_ANALOGIES = _GENSIM_DATA / "questions-words.txt"
SIMLEX999 = _GENSIM_DATA / "simlex999.txt"
WORDSIM353 = _GENSIM_DATA / "wordsim353.tsv"


def evaluate(
    wv: KeyedVectors,
    *,
    analogies: FilePath | None = GOOGLE_ANALOGIES,
    similarity: Paths = (SIMLEX999, WORDSIM353),
    restrict_vocab: int | None = DEFAULT_RESTRICT_VOCAB,
    case_insensitive: bool = True,
    compose: bool = False,
) -> Evaluation[Accuracy, Score]:
    """Score word vectors on analogies and word similarity.

    The scores are those of gensim's ``evaluate_word_analogies`` and ``evaluate_word_pairs``. As there,
    items with an out-of-vocabulary word are skipped, so read each score together with its coverage.

    Parameters
    ----------
    wv : KeyedVectors
        The vectors, which are not modified.
    analogies : path or None, optional
        A file for `read_analogies`, or None for no analogies. The default is Google's set.
    similarity : path, iterable of paths or None, optional
        Files for `read_similarity`, or None for none. The default is SimLex-999 and WordSim-353.
    restrict_vocab : int or None, optional
        Use only this many leading words, which are the most frequent. None uses all.
    case_insensitive : bool, optional
        Ignore case. Of the keys that differ only in case, the first is used.
    compose : bool, optional
        Compute the vectors of all rated terms with :func:`embed`, so that a multi-word term is covered if any
        of its words is. `restrict_vocab` and `case_insensitive` then apply only to the analogies.

    Returns
    -------
    Evaluation
        Each score, as a fraction, with its coverage and its 95% confidence interval.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["cup", "mug", "jug", "sky"], [[1, 0], [1, 0.1], [1, 1], [0, 1]])
    >>> from pathlib import Path
    >>> _ = Path("ratings.tsv").write_text("cup\\tmug\\t9\\ncup\\tjug\\t6\\ncup\\tsky\\t1\\n")
    >>> result = evaluate(wv, analogies=None, similarity="ratings.tsv")
    >>> round(result.similarity["ratings"].score, 2)
    1.0
    """
    vocabulary = Vocabulary(wv, restrict_vocab, case_insensitive, compose)
    return Benchmarks.read(analogies, similarity).evaluate(vocabulary)


def compare(
    a: KeyedVectors,
    b: KeyedVectors,
    *,
    analogies: FilePath | None = GOOGLE_ANALOGIES,
    similarity: Paths = (SIMLEX999, WORDSIM353),
    restrict_vocab: int | None = DEFAULT_RESTRICT_VOCAB,
    case_insensitive: bool = True,
    compose: bool = False,
) -> Evaluation[Difference, Difference]:
    """Measure how much better `b` scores than `a`, on the items that both cover.

    Parameters
    ----------
    a, b : KeyedVectors
        The baseline and the candidate, which are not modified. Vocabularies and vector sizes may differ.
    analogies, similarity, restrict_vocab, case_insensitive, compose
        As in `evaluate`.

    Returns
    -------
    Evaluation
        Each ``score`` is b's minus a's, with a paired 95% confidence interval. The interval reflects
        the sampling of test items, but not the training seed.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["cup", "mug", "jug", "sky"], [[1, 0], [1, 0.1], [1, 1], [0, 1]])
    >>> from pathlib import Path
    >>> _ = Path("ratings.tsv").write_text("cup\\tmug\\t9\\ncup\\tjug\\t6\\ncup\\tsky\\t1\\n")
    >>> distorted = retrofit(wv, {"cup": ["sky"]}, strength=4)
    >>> result = compare(wv, distorted, analogies=None, similarity="ratings.tsv")
    >>> round(result.similarity["ratings"].score, 2)
    -1.5
    """
    vocabularies = [Vocabulary(wv, restrict_vocab, case_insensitive, compose) for wv in (a, b)]
    return Benchmarks.read(analogies, similarity).compare(*vocabularies)


@dataclass(frozen=True)
class Benchmarks:
    """Test items that are read once and used to score many sets of vectors."""

    sections: dict[str, list[Question]]
    similarity: dict[str, list[RatedPair]]

    @classmethod
    def read(cls, analogies: FilePath | None, similarity: Paths) -> Self:
        pairs_by_name = {}
        for path in [similarity] if isinstance(similarity, str | os.PathLike) else similarity or ():
            name = get_benchmark_name(path)
            if name in pairs_by_name:
                raise ValueError(f"two similarity files are both named {name!r}; rename {path}")
            pairs_by_name[name] = read_similarity(path)
        return cls({} if analogies is None else read_analogies(analogies), pairs_by_name)

    @property
    def questions(self) -> list[Question]:
        return [question for section in self.sections.values() for question in section]

    def select_half(self, index: int) -> Self:
        """Return half 0 or 1. Questions with the same answer are correlated, so they are in the same half."""

        def is_selected(words: Iterable[str]) -> bool:
            return zlib.crc32(" ".join(sorted(word.lower() for word in words)).encode()) % 2 == index

        return type(self)(
            {name: [q for q in questions if is_selected(q[3:])] for name, questions in self.sections.items()},
            {name: [p for p in pairs if is_selected(p[:2])] for name, pairs in self.similarity.items()},
        )

    def list_word_pairs(self) -> list[tuple[str, str]]:
        """Return every rated pair and every two words of a question, lowercased, for `Lexicon.without`."""
        pairs = [pair[:2] for rated_pairs in self.similarity.values() for pair in rated_pairs]
        pairs += [pair for question in self.questions for pair in combinations(question, 2)]
        return sorted({(a.lower(), b.lower()) for a, b in pairs})

    def evaluate(self, vocabulary: Vocabulary) -> Evaluation[Accuracy, Score]:
        return self._run_benchmarks([vocabulary], _summarize_accuracy, _summarize_correlation)

    def compare(self, a: Vocabulary, b: Vocabulary) -> Evaluation[Difference, Difference]:
        return self._run_benchmarks([a, b], _summarize_accuracy_change, _summarize_correlation_change)

    def _run_benchmarks[AnalogyScore: Score, SimilarityScore: Score](
        self,
        vocabularies: list[Vocabulary],
        summarize_outcomes: Callable[..., AnalogyScore],
        summarize_cosines: Callable[..., SimilarityScore],
    ) -> Evaluation[AnalogyScore, SimilarityScore]:
        correlations = {}
        for name, pairs in self.similarity.items():
            ratings = np.array([rating for _, _, rating in pairs])
            cosines = (score_pairs(vocabulary, pairs) for vocabulary in vocabularies)
            correlations[name] = summarize_cosines(ratings, *cosines)
        outcomes = [score_analogies(vocabulary, self.questions) for vocabulary in vocabularies]
        return Evaluation(self._summarize_sections(summarize_outcomes, outcomes), correlations)

    def _summarize_sections[AnalogyScore: Score](
        self, summarize: Callable[..., AnalogyScore], outcomes: list[np.ndarray]
    ) -> Analogies[AnalogyScore]:
        pairs = (pair for question in self.questions for pair in (question[:2], question[2:]))
        pair_ids = KeyIndexer().encode_keys(pairs, int).reshape(-1, 2)
        section_ids = np.repeat(np.arange(len(self.sections)), list(map(len, self.sections.values())))
        is_syntactic = np.array([name.startswith("gram") for name in self.sections], bool)[section_ids]

        def summarize_subset(subset: np.ndarray | slice) -> AnalogyScore:
            return summarize(pair_ids[subset], *(column[subset] for column in outcomes))

        return Analogies(
            total=summarize_subset(slice(None)),
            semantic=summarize_subset(~is_syntactic),
            syntactic=summarize_subset(is_syntactic),
            sections={name: summarize_subset(section_ids == i) for i, name in enumerate(self.sections)},
        )


def _summarize_accuracy(pair_ids: np.ndarray, outcomes: np.ndarray) -> Accuracy:
    is_covered = ~np.isnan(outcomes)
    outcomes = outcomes[is_covered]
    interval = partial(compute_accuracy_interval, outcomes, pair_ids[is_covered])
    return Accuracy(compute_mean(outcomes), len(outcomes), len(is_covered), interval, int(outcomes.sum()))


def _summarize_accuracy_change(pair_ids: np.ndarray, a: np.ndarray, b: np.ndarray) -> Difference:
    is_covered = ~np.isnan(a + b)
    a, b = a[is_covered], b[is_covered]
    before, after = compute_mean(a), compute_mean(b)
    interval = partial(compute_accuracy_change_interval, b - a, pair_ids[is_covered])
    return Difference(after - before, len(a), len(is_covered), interval, before, after)


def _summarize_correlation(ratings: np.ndarray, cosines: np.ndarray) -> Score:
    is_covered = ~np.isnan(cosines)
    score, covered = compute_spearman(ratings[is_covered], cosines[is_covered]), int(is_covered.sum())
    return Score(score, covered, len(is_covered), partial(compute_spearman_interval, score, covered))


def _summarize_correlation_change(ratings: np.ndarray, a: np.ndarray, b: np.ndarray) -> Difference:
    is_covered = ~np.isnan(a + b)
    ratings, a, b = ratings[is_covered], a[is_covered], b[is_covered]
    before, after = compute_spearman(ratings, a), compute_spearman(ratings, b)
    interval = partial(compute_spearman_change_interval, ratings, a, b)
    return Difference(after - before, len(ratings), len(is_covered), interval, before, after)
