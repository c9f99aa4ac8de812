"""`suggest_synonyms` and its result."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import compress
from operator import or_
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from gensim_lexicon.corpus import CorpusLike
from gensim_lexicon.corpus.vocabulary import ModelOrVectors
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import ConceptTable, Lexicon, LexiconLike, Relation
from gensim_lexicon.lexicon.normalization import SYNONYM_RELATIONS, NormalizedLexicon
from gensim_lexicon.lexicon.pairs import RELATION_CODES, is_member
from gensim_lexicon.suggestions.concordance import Concordance, find_collocations
from gensim_lexicon.suggestions.ranker import (
    INTERCEPT_PRIOR_SCALE,
    LabeledPairs,
    fit_logistic_regression,
    score_candidates,
)
from gensim_lexicon.suggestions.review import Review, read_review, write_review_sheet
from gensim_lexicon.suggestions.terms import WORD_SEPARATOR, TermVectors, is_numeral
from gensim_lexicon.suggestions.variants import (
    find_abbreviation_variants,
    find_spelling_variants,
    measure_common_prefix,
)
from gensim_lexicon.utils.tables import Table
from gensim_lexicon.utils.validation import check_integer, check_number

WORDS_PER_COLLOCATION = 5  # limits the number of collocations, relative to the vocabulary size
MIN_STEM_LENGTH, MIN_STEM_FRACTION = 4, 0.7


class Suggestion(NamedTuple):
    """A pair and its evidence. A field is None if the corpus or the vector that it needs is missing."""

    word: Hashable
    suggestion: Hashable
    chance: float  # the probability that the two are synonyms
    kind: str  # "neighbour", "same stem", "phrase", "abbreviation" or "spelling"
    cosine: float | None
    word_count: int | None
    suggestion_count: int | None
    word_example: str | None
    suggestion_example: str | None


class Suggestions(Lexicon):
    """A lexicon from each word to its suggestions, scored by the probability that they are synonyms.

    Attributes
    ----------
    rows : list of Suggestion
        One for each unordered pair, by descending probability.
    skipped : dict
        The reason for each word that has no suggestion.
    """

    _evidence: Sequence[Suggestion] = ()
    skipped: Mapping[Hashable, str] = {}

    @classmethod
    def from_evidence(cls, evidence: Sequence[Suggestion], skipped: Mapping[Hashable, str]) -> Self:
        suggestions = cls.from_pairs([row[:3] for row in evidence], source="suggestions")
        suggestions._evidence, suggestions.skipped = evidence, skipped
        return suggestions

    @property
    def rows(self) -> list[Suggestion]:
        pairs = {pair[:2] for pair in self}
        row_by_pair: dict[frozenset[Hashable], Suggestion] = {}
        for row in self._evidence:
            if row[:2] in pairs:
                row_by_pair.setdefault(frozenset(row[:2]), row)
        return list(row_by_pair.values())

    def table(self, max_rows: int | None = 50) -> Table:
        """Return the most probable rows, without their examples."""
        column_count = Suggestion._fields.index("word_example")
        return Table(Suggestion._fields[:column_count], [row[:column_count] for row in self.rows[:max_rows]])

    def to_sheet(self, path: FilePath) -> None:
        """Write the rows for review, with an empty first column for a yes or no.

        Parameters
        ----------
        path : str or os.PathLike
            The format is CSV for ``.csv``, a workbook for ``.xlsx``, and otherwise TSV. A sheet that already
            has verdicts is not overwritten.
        """
        write_review_sheet(path, Suggestion._fields, self.rows)

    def _select_rows(self, rows: np.ndarray | slice, concepts: ConceptTable | None = None) -> Self:
        """Preserve the evidence in the results of `filter` and `without`."""
        subset = super()._select_rows(rows, concepts)
        subset._evidence, subset.skipped = self._evidence, self.skipped
        return subset

    def __reduce__(self) -> tuple[Any, ...]:
        return (*super().__reduce__(), {"_evidence": self._evidence, "skipped": self.skipped})


class _Candidate(NamedTuple):
    word: Hashable
    suggestion: Hashable
    probability: float
    kind: str


def suggest_synonyms(
    model: ModelOrVectors,
    lexicon: LexiconLike | None = None,
    *,
    words: Iterable[Hashable] | None = None,
    corpus: CorpusLike | None = None,
    reviewed: FilePath | Iterable[FilePath] = (),
    topn: int = 3,
    min_chance: float = 0.02,
    min_cosine: float = -1,
    min_count: int = 10,
) -> Suggestions:
    """Suggest synonyms that the lexicon lacks, by descending probability, for a person to review.

    A pretrained ranker scores each word's neighbors, after calibration on the lexicon's own pairs. Numbers,
    inflections and the lexicon's antonyms are excluded.

    Parameters
    ----------
    model : any model, or KeyedVectors
        Output vectors improve the ranking, so prefer a model to its KeyedVectors.
    lexicon : Lexicon, dict or path, optional
        By default the model's. Its pairs are excluded, in either direction and with any score or relation.
    words : iterable, optional
        The words to find synonyms for. By default the lexicon's, except those that occur only as antonyms.
    corpus : path, RawText or sentences, optional
        The training corpus. It improves the ranking, and adds multi-word terms, spelling variants, examples
        and, from a `RawText`, abbreviations. Without `words`, variants and abbreviations cover every word.
    reviewed : path or list of paths
        Sheets from ``to_sheet`` that have verdicts. These calibrate the ranker, and their pairs are excluded.
    topn : int
        The maximum number of suggestions for one word.
    min_chance, min_cosine : float
        The minimum probability and the minimum cosine similarity of a suggested neighbor.
    min_count : int
        Words with a lower count have unreliable vectors, and are excluded as queries and as suggestions.

    Returns
    -------
    Suggestions
        A lexicon scored by probability. Its `rows` have the evidence, ``to_sheet(path)`` writes them for
        review, and `skipped` gives the reason for each word that has no suggestion.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["sofa", "couch", "settee", "rain"], [[1, 0], [1, 0.1], [1, 0.2], [-1, 1]])
    >>> suggestions = suggest_synonyms(wv, {"sofa": ["couch"]}, words=["sofa", "divan"], topn=1)
    >>> [(row.word, row.suggestion) for row in suggestions.rows], suggestions.skipped
    ([('sofa', 'settee')], {'divan': 'it is not in the vocabulary'})
    """
    if isinstance(words, str):
        raise TypeError(f"words must be a list, such as [{words!r}], not the string {words!r}")
    topn, min_chance = check_integer("topn", topn), check_number("min_chance", min_chance, 0, 1)
    check_number("min_cosine", min_cosine, -1, 1)
    terms, normalized = (
        TermVectors(model, min_count),
        NormalizedLexicon(model, lexicon, required=words is None),
    )
    review = read_review(*([reviewed] if isinstance(reviewed, str | os.PathLike) else reviewed))
    review = Review(*map(normalized.normalizer.normalize_lexicon, review))
    existing = reduce(or_, filter(None, review), normalized.unfiltered)
    if words is None:
        queries = _list_default_queries(normalized.unfiltered)
    else:
        queries = list(dict.fromkeys(map(normalized.normalizer.normalize_term, words)))
    concordance = None if corpus is None else Concordance(corpus, terms.wv)
    if concordance:
        collocations = find_collocations(concordance, min_count, terms.word_count // WORDS_PER_COLLOCATION)
        terms.add_phrases(concordance, [*queries, *existing.words, *collocations])

    labeled = LabeledPairs(
        terms.build_graph(normalized.select_accepted_pairs(required=False), SYNONYM_RELATIONS),
        terms.build_graph(review.accepted),
        terms.build_graph(review.rejected),
        trained_with_lexicon=getattr(model, "lexicon", None) is not None,
    )
    candidates = list(_find_neighbors(terms, queries, existing, labeled, concordance, min_chance, min_cosine))
    if concordance:
        variants = _find_variants(terms, concordance, review, set(queries), all_words=words is None)
        candidates += (variant for variant in variants if variant.probability >= min_chance)
    selected = _select_top_candidates(terms, candidates, set(queries), existing, topn)
    answered = {candidate.word for candidate in selected}
    skipped = {
        word: _describe_skip_reason(word, terms, normalized, concordance)
        for word in queries
        if word not in answered
    }
    evidence = [_attach_evidence(candidate, terms, concordance) for candidate in selected]
    return Suggestions.from_evidence(evidence, skipped)


def _list_default_queries(lexicon: Lexicon) -> list[Hashable]:
    pairs = lexicon.columns.take(lexicon.columns.relation != RELATION_CODES[Relation.EXCLUSION])
    words = [lexicon.words[index] for index in np.union1d(pairs.word, pairs.paraphrase).tolist()]
    return list(dict.fromkeys([*words, *lexicon.concept_table.names]))


def _find_neighbors(
    terms: TermVectors,
    queries: list[Hashable],
    existing: Lexicon,
    labeled: LabeledPairs,
    concordance: Concordance | None,
    min_probability: float,
    min_cosine: float,
) -> Iterator[_Candidate]:
    queries = [word for word in queries if terms.get_index(word) >= 0]
    # Report the user's "flat screen" for the model's "flat_screen". A single word is its own key.
    user_terms = [*(word for word in existing.words if " " in str(word)), *queries]
    names = dict(zip(terms.get_indices(user_terms).tolist(), user_terms, strict=True))
    query_indices = np.unique(terms.get_indices(word for word in queries if not is_numeral(word)))
    pairs, probabilities = score_candidates(terms, query_indices, labeled, concordance)
    # An antonym of a word's synonym is also the word's antonym.
    antonyms = labeled.lexicon_synonyms @ terms.build_graph(existing, [Relation.EXCLUSION])
    is_kept = (probabilities >= min_probability) & ~pairs.is_edge_in(antonyms + antonyms.T)
    is_kept[is_kept] = terms.compute_cosines(*pairs.select_subset(is_kept)) >= min_cosine - 1e-6
    columns = (column[is_kept].tolist() for column in (*pairs, probabilities))
    for left, right, probability in zip(*columns, strict=True):
        word, neighbor = names[left], names.get(right, terms.keys[right])
        yield _Candidate(word, neighbor, probability, _classify_neighbor(word, neighbor))


def _classify_neighbor(word: Hashable, neighbor: Hashable) -> str:
    if not (isinstance(word, str) and isinstance(neighbor, str)):
        return "neighbour"
    first, second = WORD_SEPARATOR.split(word), WORD_SEPARATOR.split(neighbor)
    if len(first) == len(second) and all(map(_has_common_stem, first, second)):
        return "same stem"
    return "phrase" if " " in neighbor else "neighbour"


def _has_common_stem(first: str, second: str) -> bool:
    length = min(len(first), len(second))
    return measure_common_prefix(first, second) >= max(
        min(MIN_STEM_LENGTH, length), MIN_STEM_FRACTION * length
    )


def _find_variants(
    terms: TermVectors, concordance: Concordance, review: Review, queries: set[Hashable], all_words: bool
) -> Iterator[_Candidate]:
    """Yield abbreviations and spelling variants, with each kind's intercept calibrated on the `review`."""
    accepted, rejected = ({pair[:2] for pair in lexicon} for lexicon in review)
    for kind, unfiltered in (
        ("abbreviation", find_abbreviation_variants(concordance, terms.min_count)),
        ("spelling", find_spelling_variants(concordance, terms)),
    ):
        variants = [variant for variant in unfiltered if variant.probability > 0]
        logits = logit([variant.probability for variant in variants])
        is_accepted = np.array([variant[:2] in accepted for variant in variants], bool)
        is_reviewed = is_accepted | np.array([variant[:2] in rejected for variant in variants], bool)
        design, prior_scales = np.ones((is_reviewed.sum(), 1)), np.array([INTERCEPT_PRIOR_SCALE])
        logits += fit_logistic_regression(
            design, is_accepted[is_reviewed], logits[is_reviewed], prior_scales
        ).weights
        for (term, alternative, _), probability in zip(variants, expit(logits).tolist(), strict=True):
            pairs = [pair for pair in ((term, alternative), (alternative, term)) if pair[0] in queries]
            if all_words and not pairs:
                pairs = [(term, alternative)]
            yield from (_Candidate(*pair, probability, kind) for pair in pairs)


def _select_top_candidates(
    terms: TermVectors, candidates: list[_Candidate], queries: set[Hashable], existing: Lexicon, topn: int
) -> list[_Candidate]:
    """Keep each word's `topn` most probable, with one inflection of each and none of an `existing` pair."""
    candidates = sorted(candidates, key=lambda candidate: -candidate.probability)
    left, right = (terms.get_lemma_ids(candidate[side] for candidate in candidates) for side in (0, 1))
    # Finding lemmas is slow, so it is limited to the words that may match a candidate's.
    # A single word without a vector has no inflections, so it can match only if it is a candidate itself.
    candidate_terms = {term for candidate in candidates for term in candidate[:2]}
    can_match = np.array(
        [word in candidate_terms or not str(word).isalpha() for word in existing.words], bool
    )
    indices, candidate_indices = terms.get_indices(existing.words), terms.get_indices(candidate_terms)
    can_match |= (indices >= 0) & np.isin(
        terms.lemma_indices[indices], terms.lemma_indices[candidate_indices]
    )
    lemma_ids = np.full(len(can_match), -1)
    lemma_ids[can_match] = terms.get_lemma_ids(compress(existing.words, can_match))
    first, second = lemma_ids[np.array(existing.columns[:2])]
    is_new = ~is_member(left << 32 | right, np.r_[first << 32 | second, second << 32 | first])
    selected, seen, counts = [], set(), Counter[Hashable]()
    for candidate, *ids in compress(
        zip(candidates, left.tolist(), right.tolist(), strict=True), is_new.tolist()
    ):
        key = (candidate.word, ids[1]) if candidate.word in queries else frozenset(ids)
        if counts[candidate.word] < topn and key not in seen:
            seen.add(key)
            counts[candidate.word] += 1
            selected.append(candidate)
    return selected


def _attach_evidence(
    candidate: _Candidate, terms: TermVectors, concordance: Concordance | None
) -> Suggestion:
    pair, indices = candidate[:2], terms.get_indices(candidate[:2])
    cosine = (
        round(float(terms.compute_cosines(indices[:1], indices[1:])[0]), 4) if indices.min() >= 0 else None
    )
    counts = map(concordance.count_term if concordance else terms.get_count, pair)
    examples = map(concordance.find_example, pair) if concordance else (None, None)
    return Suggestion._make(
        (*pair, round(candidate.probability, 4), candidate.kind, cosine, *counts, *examples)
    )


def _describe_skip_reason(
    word: Hashable, terms: TermVectors, lexicon: NormalizedLexicon, concordance: Concordance | None
) -> str:
    if word in lexicon.normalizer.case_sensitive_terms:
        return "the corpus is lowercase, and its lowercase form is a different word"
    if terms.get_index(word) >= 0:
        return "it is a number" if is_numeral(word) else "no new neighbour is likely enough"
    count = concordance.count_term(word) if concordance else terms.get_count(word)
    if count and count < terms.min_count:
        return f"it occurs less often than `min_count={terms.min_count!r}`"
    if concordance and not count:
        return "it is not in the corpus"
    if isinstance(word, str) and " " in word:
        return "it has several words and no vector: pass `corpus=`"
    return "it is not in the vocabulary"
