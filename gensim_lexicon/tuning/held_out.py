"""Evaluation of a lexicon on its own held-out pairs. It needs no benchmark, so it suits any domain."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus import CorpusLike, EncodedCorpus, PhraseMerger, filter_phrases
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.embedding.embedder import build_incidence_matrix
from gensim_lexicon.evaluation.neighbors import (
    build_undirected_graph,
    has_common_neighbor,
    iter_cosine_batches,
)
from gensim_lexicon.evaluation.results import compute_accuracy_change_interval
from gensim_lexicon.lexicon import (
    Lexicon,
    LexiconLike,
    NoPairsError,
    Relation,
    Relations,
    Threshold,
    as_lexicon,
    select_pairs,
    to_phrase_key,
)
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.lexicon.normalization import SYNONYM_CODES, NormalizedLexicon
from gensim_lexicon.lexicon.pairs import RELATION_CODES
from gensim_lexicon.lexicon.terms import lookup_term_index
from gensim_lexicon.models.settings import make_baseline_factory
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.refine import enrich
from gensim_lexicon.utils.arrays import KeyIndexer, normalize_rows
from gensim_lexicon.utils.tables import Table, Tabular
from gensim_lexicon.utils.validation import check_integer

LEXICON_ONLY_SETTINGS = ("phrases", "keep_rare")
# The baseline ranks the median true synonym in this top fraction of the terms.
MAX_BASELINE_RANK_FRACTION = 0.1

DEFAULT_FOLD_COUNT = 5  # a fold has at most a fifth of the pairs
MAX_FOLD_SIZE = 1000
MIN_TEST_PAIRS, TARGET_TEST_PAIRS = 10, 300  # over all folds
MAX_RANKED_WORDS, MAX_RANKED_LEXICON_TERMS = 20_000, 10_000


class Change(NamedTuple):
    """The lexicon's effect on some pairs' ranks. A `factor` of 2 means that their geometric mean halved."""

    pairs: int
    median_before: float
    median_after: float
    top_10_before: float  # a fraction of the pairs
    top_10_after: float
    factor: float
    low: float  # the bounds of the factor's 95% confidence interval
    high: float

    def describe_effect(self) -> str:
        if not (self.low > 1 or self.high < 1):
            return "moved no more than chance would explain"
        direction, ratios = "nearer", [self.factor, self.low, self.high]
        if self.factor < 1:
            direction, ratios = "further away", [1 / self.factor, 1 / self.high, 1 / self.low]
        factor, low, high = (f"{ratio:.{2 if ratio < 10 else 0}f}" for ratio in ratios)
        return f"ranked {factor} times {direction} (95% interval {low} to {high})"


@dataclass(frozen=True, repr=False)
class Withheld(Tabular):
    """The neighbor ranks of a lexicon's pairs, without the lexicon and with it. Printing it gives a table.

    Attributes
    ----------
    withheld : Change or None
        For the held-out pairs. None if there are none.
    unlinked : Change or None
        For the held-out pairs whose words have no synonym in common.
    listed : Change or None
        For training pairs. This shows the lexicon's effect, but not that the lexicon is correct.
    folds : int
        The number of folds.
    terms : int
        The number of ranked terms.
    """

    withheld: Change | None
    unlinked: Change | None
    listed: Change | None
    folds: int
    terms: int

    @property
    def has_enough_pairs(self) -> bool:
        return self.withheld is not None and self.withheld.pairs >= MIN_TEST_PAIRS

    @property
    def verdict(self) -> str:
        """How far the held-out pairs moved, and any reason to doubt a gain."""
        change = self.withheld
        if change is None or not self.has_enough_pairs:
            return "Too few of the lexicon's pairs are in the vocabulary to withhold any."
        summary = f"Withheld synonyms {change.describe_effect()}."
        if change.low > 1:
            return " ".join([summary, *self._iter_caveats()])
        if not change.high < 1 and self.listed and self.listed.low > 1:
            return f"{summary} The pairs that the model was given {self.listed.describe_effect()}."
        return summary

    def _iter_caveats(self) -> Iterator[str]:
        """Even random groups make two words with a common synonym more similar."""
        unlinked = self.unlinked
        if unlinked is None or unlinked.pairs < MIN_TEST_PAIRS:
            yield "Nearly all of them share another synonym, so an incorrect lexicon would gain too."
            return
        if unlinked != self.withheld:
            yield f"Those that share no other synonym {unlinked.describe_effect()}."
        if unlinked.low > 1 and unlinked.median_before > MAX_BASELINE_RANK_FRACTION * self.terms:
            yield "Without the lexicon they rank nearly at random, so the corpus does not confirm them."

    def list_changes(self) -> list[tuple[str, Change]]:
        unlinked = None if self.unlinked == self.withheld else self.unlinked
        changes = {"withheld": self.withheld, "withheld, no shared synonym": unlinked, "listed": self.listed}
        return [(kind, change) for kind, change in changes.items() if change]

    def table(self) -> Table:
        rows = [(kind, *change) for kind, change in self.list_changes()]
        return Table(["kind", *Change._fields], rows, self.verdict)

    def __repr__(self) -> str:
        return repr(self.table())


def evaluate_lexicon(
    source: CorpusLike | ModelOrVectors,
    lexicon: LexiconLike,
    *,
    model: Callable[..., ModelOrVectors] | None = None,
    folds: int | None = None,
    threshold: Threshold = None,
    relations: Relations = None,
    **settings: Any,
) -> Withheld:
    """Hold out some of a lexicon's synonyms, and compare their neighbor ranks with and without the rest.

    Parameters
    ----------
    source : path, RawText, sentences, a model or KeyedVectors
        A corpus to train on, once without the lexicon and once for each fold. Or vectors that were trained
        without the lexicon, to refine for each fold, which is much faster.
    lexicon : Lexicon, dict or path
        Its accepted synonym pairs are tested, if all their words are in the vocabulary.
    model : callable, optional
        Takes `source` and ``lexicon=``. By default `LexiconWord2Vec` for a corpus, and `enrich` for vectors.
    folds : int, optional
        Each holds out at most a fifth of the pairs, and at most 1,000. By default there are enough folds to
        test 300 pairs, up to five.
    threshold, relations : optional
        Select the pairs to use, as for :class:`LexiconWord2Vec`.
    **settings
        Passed to `model`.

    Returns
    -------
    Withheld
        Its `verdict` is a sentence, and `withheld.factor` is the factor by which the held-out ranks improved.

    Examples
    --------
    >>> import numpy as np
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(20)
    >>> wv.add_vectors([f"w{n}" for n in range(90)], np.random.default_rng(0).normal(size=(90, 20)))
    >>> groups = Lexicon.from_groups([wv.index_to_key[n : n + 3] for n in range(0, 90, 3)])
    >>> evaluate_lexicon(wv, groups, model=retrofit).verdict
    'Withheld synonyms ranked ... times nearer (95% interval ... to ...). Nearly all of them share ...'
    """
    if "checkpoint" in settings:
        raise TypeError("evaluate_lexicon does not accept `checkpoint=`, because it trains several models")
    if getattr(source, "lexicon", None) is not None:
        raise ValueError(
            "source was trained with a lexicon; expected a model trained without one, or a corpus"
        )
    lexicon, fold_count = as_lexicon(lexicon), None if folds is None else check_integer("folds", folds)
    # Validate the arguments before any training.
    select_pairs(lexicon, threshold, relations, require_pairs=False)
    is_corpus = not isinstance(getattr(source, "wv", source), KeyedVectors)
    model = model or (LexiconWord2Vec if is_corpus else enrich)
    data: Any = source
    selection: dict[str, Any] = {"threshold": threshold, "relations": relations}
    if is_corpus:
        data = merge_lexicon_phrases(
            EncodedCorpus(data, settings.get("workers", 3)), lexicon, settings | selection
        )
    if is_corpus or model is enrich:
        baseline_settings = {
            name: value for name, value in settings.items() if name not in LEXICON_ONLY_SETTINGS
        }
        baseline = get_keyed_vectors(make_baseline_factory(partial(model, **baseline_settings))(data))
    else:  # only `enrich` uses a model's output vectors
        baseline = data = get_keyed_vectors(data)
    normalized = NormalizedLexicon(baseline, lexicon)
    normalized.threshold, normalized.relations = threshold, relations
    fit = partial(model, data, **selection, **settings)
    pair_folds = PairFolds(normalized, baseline, fold_count)
    return _run_cross_validation(
        pair_folds, baseline, lambda train_lexicon: get_keyed_vectors(fit(lexicon=train_lexicon))
    )


def _run_cross_validation(
    folds: PairFolds, baseline: KeyedVectors, fit: Callable[[Lexicon], KeyedVectors]
) -> Withheld:
    test_pairs = folds.test_pairs
    if not len(test_pairs):
        return Withheld(None, None, None, 0, len(folds.terms))
    baseline_ranks = folds.compute_ranks(baseline, np.r_[test_pairs, folds.train_pairs])
    before, train_before = np.split(baseline_ranks, [len(test_pairs)])
    after, train_change = before.copy(), None
    for fold, (is_held_out, train_lexicon) in enumerate(folds):
        try:
            wv = fit(train_lexicon)
        except NoPairsError:  # with no usable pair left, the model equals the baseline
            continue
        train_pairs = folds.train_pairs if fold == 0 else folds.train_pairs[:0]
        ranks = folds.compute_ranks(wv, np.r_[test_pairs[is_held_out], train_pairs])
        # A pair that has no vector in this model keeps its baseline rank.
        ranks = np.where(np.isnan(ranks), np.r_[before[is_held_out], train_before][: len(ranks)], ranks)
        after[is_held_out], train_after = np.split(ranks, [is_held_out.sum()])
        train_change = train_change or _compare_ranks(folds, train_pairs, train_before, train_after)
    is_unlinked = ~folds.has_common_synonym
    return Withheld(
        withheld=_compare_ranks(folds, test_pairs, before, after),
        unlinked=_compare_ranks(folds, test_pairs[is_unlinked], before[is_unlinked], after[is_unlinked]),
        listed=train_change,
        folds=int(folds.fold_indices.max()) + 1,
        terms=len(folds.terms),
    )


def _compare_ranks(
    folds: PairFolds, pairs: np.ndarray, before: np.ndarray, after: np.ndarray
) -> Change | None:
    if not len(pairs):
        return None
    gains = folds.score_ranks(after) - folds.score_ranks(before)
    interval = compute_accuracy_change_interval(gains, pairs)  # pairs that share a word are correlated
    factors = (len(folds.terms) ** np.array([gains.mean(), *interval])).tolist()
    medians = (float(np.median(ranks)) for ranks in (before, after))
    top_10_fractions = (float(np.mean(ranks <= 10)) for ranks in (before, after))
    return Change(len(pairs), *medians, *top_10_fractions, *factors)


class PairFolds:
    """The lexicon's synonym pairs whose words are all in a vocabulary, split into folds. It is picklable.

    Attributes
    ----------
    terms : list
        The terms that are ranked: a sample of the lexicon's, then the most frequent words.
    test_pairs : ndarray
        Two indices into `terms` for each held-out pair.
    fold_indices : ndarray
        The fold that holds out each test pair.
    train_pairs : ndarray
        A sample of the pairs that the first fold does not hold out.
    has_common_synonym : ndarray of bool
        Whether each test pair's terms have a synonym in common, which makes the pair easy.
    """

    def __init__(self, lexicon: NormalizedLexicon, wv: KeyedVectors, fold_count: int | None = None) -> None:
        self._lexicon, accepted = lexicon.unfiltered, lexicon.select_accepted_pairs(required=False)
        words, columns = accepted.words, accepted.columns
        is_synonym = np.isin(columns.relation, SYNONYM_CODES)
        pairs = _select_testable_pairs(words, np.array(columns[:2])[:, is_synonym | ~is_synonym.any()], wv)

        fold_size = min(-(-len(pairs) // max(fold_count or 0, DEFAULT_FOLD_COUNT)), MAX_FOLD_SIZE) or 1
        fold_count = fold_count or min(-(-TARGET_TEST_PAIRS // fold_size), DEFAULT_FOLD_COUNT)
        test_pairs, train_pairs = pairs[: fold_size * fold_count], pairs[fold_size:][-TARGET_TEST_PAIRS:]
        self.fold_indices = np.arange(len(test_pairs)) // fold_size
        ranked = np.unique(np.vstack([test_pairs, train_pairs, pairs[: MAX_RANKED_LEXICON_TERMS // 2]]))
        self.test_pairs, self.train_pairs = ranked.searchsorted(test_pairs), ranked.searchsorted(train_pairs)
        self.terms = [words[index] for index in ranked.tolist()]
        self.has_common_synonym = _has_common_synonym(self._lexicon, self.terms, self.test_pairs)
        lexicon_keys = set(map(to_phrase_key, self.terms))
        self.terms += [word for word in wv.index_to_key[:MAX_RANKED_WORDS] if word not in lexicon_keys]
        self._graph = build_undirected_graph(columns.word, columns.paraphrase, len(words))[ranked][:, ranked]

    def __iter__(self) -> Iterator[tuple[np.ndarray, Lexicon]]:
        """Yield each fold's mask over `test_pairs`, and the lexicon without those pairs."""
        for fold in np.unique(self.fold_indices):
            is_held_out = self.fold_indices == fold
            pairs = [(self.terms[i], self.terms[j]) for i, j in self.test_pairs[is_held_out].tolist()]
            yield is_held_out, self._lexicon.without(pairs)

    def compute_ranks(self, wv: KeyedVectors, pairs: np.ndarray) -> np.ndarray:
        """Return the geometric mean of each pair's two neighbor ranks, or NaN if a term has no vector.

        The ranks are filtered: they ignore the query's component words and its other synonyms.
        """
        components, wv_indices = build_incidence_matrix([_lookup_components(term, wv) for term in self.terms])
        component_counts = np.diff(components.indptr)
        vectors = normalize_rows(components @ normalize_rows(np.array(wv.vectors[wv_indices], np.float32)))
        queries, targets = pairs.ravel(), pairs[:, ::-1].ravel()
        query_words = (
            (components[queries] @ components.T.multiply(component_counts == 1).tocsr()).tolil().rows
        )
        synonyms, ranks = self._graph[queries].tolil().rows, np.empty(len(queries))
        for batch, batch_cosines in iter_cosine_batches(vectors[queries], vectors):
            for i, cosines in enumerate(batch_cosines, batch.start):
                target_cosine = cosines[targets[i]]
                cosines[[queries[i], *synonyms[i], *query_words[i]]] = -np.inf
                ranks[i] = 1 + np.count_nonzero(cosines >= target_cosine)
        ranks[component_counts[queries] == 0] = np.nan
        return np.sqrt(ranks.reshape(-1, 2).prod(axis=1))

    def score_ranks(self, ranks: np.ndarray) -> np.ndarray:
        """Map ranks to a logarithmic scale, from 1 for the first to 0 for the last."""
        return 1 - np.log(ranks) / np.log(max(len(self.terms), 2))


def _select_testable_pairs(words: Sequence[Hashable], pairs: np.ndarray, wv: KeyedVectors) -> np.ndarray:
    """Return the distinct pairs, shuffled, whose terms both have vectors and have different components."""
    indexer, vector_ids = KeyIndexer([frozenset()]), np.zeros(len(words), int)  # id 0 means no vector
    candidates = [i for i, word in enumerate(words) if word in wv.key_to_index or " " in str(word)]
    vector_ids[candidates] = indexer.encode_keys(
        frozenset(_lookup_components(words[i], wv)) for i in candidates
    )
    left, right = np.sort(pairs, axis=0).astype(np.int64)
    is_testable = (vector_ids[left] > 0) & (vector_ids[right] > 0) & (vector_ids[left] != vector_ids[right])
    packed_pairs = np.unique((left << 32 | right)[is_testable])
    return np.column_stack(np.divmod(np.random.default_rng(0).permutation(packed_pairs), 1 << 32))


def _lookup_components(term: Hashable, wv: KeyedVectors) -> list[int]:
    """Return the term's own index, or else its words' indices if all of them are in the vocabulary."""
    if (index := lookup_term_index(term, wv.key_to_index)) is not None:
        return [index]
    indices = list(map(wv.key_to_index.get, term.split())) if isinstance(term, str) else []
    return [] if None in indices else indices


def _has_common_synonym(lexicon: Lexicon, terms: list[Hashable], pairs: np.ndarray) -> np.ndarray:
    """Ignore scores, because a threshold does not remove a name from its concepts."""
    columns = lexicon.columns.take(lexicon.columns.relation != RELATION_CODES[Relation.EXCLUSION])
    graph = build_undirected_graph(columns.word, columns.paraphrase, len(lexicon.words))
    return has_common_neighbor(graph, *KeyIndexer(lexicon.words).encode_keys(terms)[pairs.T])


def merge_lexicon_phrases(
    corpus: EncodedCorpus, lexicon: Lexicon, settings: Mapping[str, Any]
) -> EncodedCorpus:
    """If `settings` enable phrases, merge those of the full lexicon, for the baseline and all folds.

    Otherwise a phrase would have its own vector only in the models whose lexicon contains it.
    """
    if not settings.get("phrases"):
        return corpus
    names = settings.keys() & {"phrases", "keep_rare", "min_count", "threshold", "relations"}
    untrained = LexiconWord2Vec(vector_size=1, lexicon=lexicon, **{name: settings[name] for name in names})
    untrained.build_vocab(corpus)
    matcher, merged, words = create_matcher(untrained), copy(corpus), list(corpus.words)
    assert matcher is not None
    phrases = filter_phrases(matcher.phrases, untrained.wv.key_to_index)
    merged.ids = PhraseMerger(phrases, words).merge_ids(corpus.ids)
    merged.words = tuple(words)
    return merged
