"""The data for the report's tables and its verdict."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus import CorpusLike
from gensim_lexicon.corpus.vocabulary import HasVectors, ModelOrVectors
from gensim_lexicon.embedding.weighting import get_observed_counts
from gensim_lexicon.evaluation import GOOGLE_ANALOGIES, SIMLEX999, WORDSIM353, Difference, Evaluation
from gensim_lexicon.evaluation.neighbors import find_nearest_neighbors
from gensim_lexicon.evaluation.readers import get_benchmark_name
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import Binding, Coverage, Lexicon, to_phrase_key
from gensim_lexicon.lexicon.matching import LexiconMatcher
from gensim_lexicon.lexicon.normalization import copy_normalization
from gensim_lexicon.recipes.settings import get_parameter_names
from gensim_lexicon.refine.vectors import copy_unit_vectors, get_unenriched_vectors
from gensim_lexicon.suggestions import Suggestion, suggest_synonyms
from gensim_lexicon.suggestions.terms import get_output_vectors
from gensim_lexicon.tuning import Withheld, evaluate_lexicon

BenchmarkScores = list[tuple[str, Difference]]
ParaphrasesByWord = dict[Hashable, set[Hashable]]

# The subset of a large vocabulary that is analyzed.
MAX_FREQUENT_WORDS, MAX_RARE_LEXICON_WORDS = 30_000, 10_000
MIN_BENCHMARK_ITEMS = 20  # for a benchmark to affect the verdict
MIN_ENGLISH_COVERAGE = 0.6  # lower coverage of an English benchmark implies another language or domain
INCONCLUSIVE_VERDICT = (
    "Nothing was measured: the vocabulary covers too few pairs and benchmark items. Compare the neighbors."
)
VERDICT_SCOPE = "These measures compare words; search, classification and other tasks were not tested."
UNCOPIED_PARAMETERS = {
    "sentences",
    "corpus_file",
    "lexicon",
    "threshold",
    "relations",
    "checkpoint",
    "callbacks",
}
SUGGESTION_QUERY_COUNT, SUGGESTION_MIN_COUNT = 300, 10
# Without a limit for each kind, abbreviations would fill the table.
MAX_SUGGESTIONS_BY_KIND = {"neighbour": 10, "abbreviation": 4, "spelling": 4, "phrase": 2}
MAX_COMPARED_WORDS, MAX_NEIGHBOR_CHANGES, NEIGHBOR_COUNT = 1000, 15, 8


@dataclass
class ModelSlice:
    """A model's raw vectors for a subset of its vocabulary. It can be passed as a model."""

    wv: KeyedVectors
    syn1neg: np.ndarray | None
    lexicon: Lexicon | None


class FrequentTerm(NamedTuple):
    word: Hashable
    corpus_count: int
    corpus_fraction: float
    paraphrases: list[Hashable]


class NeighborChange(NamedTuple):
    word: Hashable
    corpus_count: int | None
    before: list[Hashable]
    after: list[Hashable]
    paraphrases: set[Hashable]


def select_report_words(wv: KeyedVectors, binding: Binding | None) -> list[Hashable]:
    """Return the most frequent words, followed by the most frequent of the lexicon's remaining words."""
    indices = np.flatnonzero(np.diff(binding.to_adjacency().indptr)) if binding else np.zeros(0, int)
    rare_indices = indices[indices >= MAX_FREQUENT_WORDS][:MAX_RARE_LEXICON_WORDS].tolist()
    return [*wv.index_to_key[:MAX_FREQUENT_WORDS], *(wv.index_to_key[index] for index in rare_indices)]


def slice_model(model: ModelOrVectors, words: list[Hashable]) -> ModelSlice:
    wv = get_unenriched_vectors(model)
    subset, output_vectors = slice_vectors(wv, words), get_output_vectors(model, wv)
    if output_vectors is not None:
        output_vectors = output_vectors[_get_indices(wv, subset.index_to_key)]
    return ModelSlice(subset, output_vectors, getattr(model, "lexicon", None))


def slice_vectors(wv: KeyedVectors, words: list[Hashable]) -> KeyedVectors:
    """Copy the vectors and counts of those `words` that are in the vocabulary."""
    words = [word for word in words if word in wv.key_to_index]
    subset, indices = KeyedVectors(wv.vector_size), _get_indices(wv, words)
    subset.vectors, subset.index_to_key = wv.vectors[indices], words
    subset.key_to_index = {word: index for index, word in enumerate(words)}
    copy_normalization(wv, subset)
    if (counts := get_observed_counts(wv)) is not None:
        subset.expandos["count"] = counts[indices]
    return subset


def _get_indices(wv: KeyedVectors, words: list[Hashable]) -> np.ndarray:
    return np.array([wv.key_to_index[word] for word in words], int)


def build_verdict(held_out: Withheld | None, matches_model: bool, scores: BenchmarkScores) -> str:
    """The held-out result comes first if it `matches_model`: it tested the method that made the model."""
    findings = _summarize_benchmarks(scores)
    if held_out and held_out.has_enough_pairs:
        if matches_model:
            findings.insert(0, held_out.verdict)
        else:
            findings.append(
                f"The baseline was also enriched with this lexicon, as a test. {held_out.verdict}"
            )
    return " ".join([*findings, VERDICT_SCOPE]) if findings else INCONCLUSIVE_VERDICT


def _summarize_benchmarks(scores: BenchmarkScores) -> list[str]:
    eligible = [(name, score) for name, score in scores if score.covered >= MIN_BENCHMARK_ITEMS]
    sentences = []
    for direction, sign in (("higher", 1), ("lower", -1)):
        changes = ", ".join(
            f"{name} ({score.a:.3f} to {score.b:.3f})"
            for name, score in eligible
            if score.significant and sign * score.score > 0
        )
        if changes:
            sentences.append(f"The model scores {direction} than the baseline on {changes}.")
    if eligible and not sentences:
        names = ", ".join(name for name, _ in eligible)
        return [f"No score changed by more than chance would explain on {names}."]
    return sentences


def can_retrain(model: ModelOrVectors) -> bool:
    return {"sentences", "lexicon"} <= get_parameter_names(type(model))


def evaluate_by_retraining(model: HasVectors, matcher: LexiconMatcher, corpus: CorpusLike) -> Withheld:
    """Run the held-out evaluation with the model's own class and settings."""
    attributes = vars(model.wv) | vars(model)  # fastText stores its n-gram settings on `wv`
    names = get_parameter_names(type(model)) & attributes.keys() - UNCOPIED_PARAMETERS
    settings = _get_selection_settings(matcher) | {name: attributes[name] for name in names}
    return evaluate_lexicon(corpus, matcher.lexicon, model=type(model), **settings)


def evaluate_by_enriching(baseline: ModelSlice, matcher: LexiconMatcher) -> Withheld:
    return evaluate_lexicon(baseline, matcher.lexicon, **_get_selection_settings(matcher))


def _get_selection_settings(matcher: LexiconMatcher) -> dict[str, Any]:
    return dict(zip(("threshold", "relations"), matcher.settings, strict=False))


def select_covered_benchmarks(
    comparison: Evaluation[Difference, Difference], analogies: FilePath | None, similarity: list[FilePath]
) -> BenchmarkScores:
    """Keep the user's own benchmarks, and the English ones that reach MIN_ENGLISH_COVERAGE."""
    english_names = {get_benchmark_name(path) for path in similarity if path in (SIMLEX999, WORDSIM353)}
    has_analogies = (
        analogies != GOOGLE_ANALOGIES or comparison.analogies.total.coverage >= MIN_ENGLISH_COVERAGE
    )
    similarity_scores = [
        (name, score)
        for name, score in comparison.similarity.items()
        if name not in english_names or score.coverage >= MIN_ENGLISH_COVERAGE
    ]
    return [*(comparison.analogies.rows(sections=False) if has_analogies else ()), *similarity_scores]


def compute_axis_limit(scores: BenchmarkScores) -> float:
    """Return the limit of a symmetric axis that contains every confidence interval."""
    values = [value for _, score in scores for value in (score.score, *score.interval)]
    return max([0.01, *map(abs, filter(math.isfinite, values))])


def select_suggestions(
    model: ModelSlice, matcher: LexiconMatcher, corpus: CorpusLike | None
) -> list[Suggestion]:
    """Return the top suggestions for the lexicon's words or, if they are many, for a strided sample."""
    counts = get_observed_counts(model.wv)
    if len(model.wv) < 2 or (counts is not None and np.count_nonzero(counts >= SUGGESTION_MIN_COUNT) < 2):
        return []
    keys = model.wv.key_to_index
    terms = [
        term
        for term in matcher.selection.words
        if (to_phrase_key(term) if " " in str(term) else term) in keys
    ]
    words = (
        None if len(terms) <= 2 * SUGGESTION_QUERY_COUNT else terms[:: len(terms) // SUGGESTION_QUERY_COUNT]
    )
    suggestions = suggest_synonyms(
        model, matcher.lexicon, words=words, corpus=corpus, min_count=SUGGESTION_MIN_COUNT
    )
    selected, kind_counts = [], Counter[str]()
    for row in suggestions.rows:
        kind_counts[row.kind] += 1
        if kind_counts[row.kind] <= MAX_SUGGESTIONS_BY_KIND.get(row.kind, 0):
            selected.append(row)
    return selected


def list_frequent_terms(wv: KeyedVectors, binding: Binding, coverage: Coverage) -> list[FrequentTerm]:
    if (counts := get_observed_counts(wv)) is None:
        return []
    adjacency = (
        binding.to_adjacency()[[wv.key_to_index[word] for word, _ in coverage.busiest_words]].tolil().rows
    )
    return [
        FrequentTerm(word, count, count / counts.sum(), [wv.index_to_key[index] for index in indices])
        for (word, count), indices in zip(coverage.busiest_words, adjacency, strict=True)
    ]


def collect_paraphrases(wv: KeyedVectors, binding: Binding) -> ParaphrasesByWord:
    """Return the paraphrases of the most frequent words that have any."""
    keys, offsets = wv.index_to_key, binding.indptr
    indices = np.flatnonzero(np.diff(offsets))[: 2 * MAX_COMPARED_WORDS].tolist()
    return {keys[i]: {keys[j] for j in binding.indices[offsets[i] : offsets[i + 1]]} for i in indices}


def find_neighbor_changes(
    before: KeyedVectors, after: KeyedVectors, paraphrases: ParaphrasesByWord | None
) -> list[NeighborChange]:
    """Among the most frequent words with paraphrases, return those whose neighbor lists overlap least."""
    words = [
        word
        for word in paraphrases or after.index_to_key
        if word in before.key_to_index and word in after.key_to_index
    ][:MAX_COMPARED_WORDS]
    counts, changes = get_observed_counts(after), []
    for word, old, new in zip(
        words, _list_neighbors(before, words), _list_neighbors(after, words), strict=True
    ):
        count = None if counts is None else int(counts[after.key_to_index[word]])
        changes.append(NeighborChange(word, count, old, new, paraphrases[word] if paraphrases else set()))
    return sorted(changes, key=lambda change: len(set(change.before) & set(change.after)))[
        :MAX_NEIGHBOR_CHANGES
    ]


def _list_neighbors(wv: KeyedVectors, words: list[Hashable]) -> list[list[Hashable]]:
    if not words:
        return []
    neighbors, _ = find_nearest_neighbors(copy_unit_vectors(wv), _get_indices(wv, words), NEIGHBOR_COUNT)
    return [[wv.index_to_key[index] for index in row] for row in neighbors.tolist()]
