"""The terms that can be suggested, their raw vectors, and the candidate pairs among them."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus.vocabulary import ModelOrVectors
from gensim_lexicon.embedding.weighting import estimate_counts, get_observed_counts
from gensim_lexicon.evaluation.neighbors import build_undirected_graph, find_nearest_neighbors
from gensim_lexicon.lexicon import Lexicon, Relation
from gensim_lexicon.lexicon.pairs import RELATION_CODES
from gensim_lexicon.lexicon.terms import lookup_term_index
from gensim_lexicon.refine.morphology import Inflections, find_inflections
from gensim_lexicon.refine.vectors import check_vectors, get_unenriched_vectors
from gensim_lexicon.suggestions.concordance import Concordance, infer_context_vectors
from gensim_lexicon.utils.arrays import (
    KeyIndexer,
    compute_finite_norms,
    compute_pair_products,
    lookup_indices,
    make_slices,
    normalize_rows,
)

FREQUENT_WORD_COUNT = 10_000  # the vectors are centered on these words, and neighborhoods measured among them
MIN_WORDS_FOR_CENTERING = 100
BATCH_SIZE = 256
MAX_INFLECTION_WORDS = 100_000  # suffix analysis is slow, so it skips rarer words
MIN_LEMMA_COSINE = 0.25
WORD_CANDIDATE_COUNT, PHRASE_CANDIDATE_COUNT = 20, 4  # for each query
WORD_SEPARATOR = re.compile(r"[ _-]")
NUMBER_WITH_UNIT = re.compile(r"\d[\d.,]*[^\W\d]{1,2}")  # such as "8kb" or "21st"
DIGITS = re.compile(r"\d+")


class TermVectors:
    """The words that reach `min_count`, by descending frequency, followed by any added phrases.

    Attributes
    ----------
    input_vectors, output_vectors : ndarray
        Centered and L2-normalized. `output_vectors` is None if the model has none.
    norms : ndarray
        The L2 norms of the words' raw input vectors.
    """

    def __init__(self, model: ModelOrVectors, min_count: int) -> None:
        self.wv, self.min_count = get_unenriched_vectors(model), min_count
        check_vectors(self.wv)
        counts, self._has_corpus_counts = estimate_counts(self.wv), get_observed_counts(self.wv) is not None
        size = np.count_nonzero(counts >= min_count) if self._has_corpus_counts else len(counts)
        self._wv_indices = indices = np.argsort(-counts, kind="stable")[:size]
        if size < 2:
            raise ValueError(
                f"the number of words that reach `min_count={min_count!r}` is {size}; expected 2 or more"
            )
        self.keys: list[Any] = list(map(self.wv.index_to_key.__getitem__, indices.tolist()))
        self.counts, self.word_count = counts[indices], len(indices)
        self.frequent_count = min(self.word_count, FREQUENT_WORD_COUNT)
        self._key_to_index = dict(zip(self.keys, range(self.word_count), strict=True))
        self._lemma_indexer = KeyIndexer()
        self.input_vectors, self.norms = self._center_vectors(self.wv.vectors)
        output_vectors = get_output_vectors(model, self.wv)
        self.output_vectors = None if output_vectors is None else self._center_vectors(output_vectors)[0]

    def _center_vectors(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the words' centered unit vectors and their raw norms. Each batch stays in the CPU cache."""
        indices, mean = self._wv_indices, np.float32(0)
        if self.frequent_count >= MIN_WORDS_FOR_CENTERING:
            mean = normalize_rows(vectors[indices[: self.frequent_count]].astype(np.float32)).mean(axis=0)
        centered, norms = (
            np.empty((len(indices), vectors.shape[1]), np.float32),
            np.empty(len(indices), np.float32),
        )
        for batch in make_slices(len(indices), BATCH_SIZE):
            rows = vectors[indices[batch]].astype(np.float32, copy=False)
            norms[batch] = compute_finite_norms(rows, self.keys[batch])
            rows /= np.where(norms[batch] > 0, norms[batch], 1)[:, None]
            rows -= mean
            centered[batch] = normalize_rows(rows)
        return centered, norms

    def __len__(self) -> int:
        return len(self.keys)

    def add_phrases(self, concordance: Concordance, terms: Iterable[Hashable]) -> None:
        """Infer vectors for the multi-word terms that have none and that reach `min_count`."""
        phrases = [
            t for t in dict.fromkeys(terms) if isinstance(t, str) and " " in t and self.get_index(t) < 0
        ]
        counts = {
            term: count for term in phrases if (count := concordance.count_term(term)) >= self.min_count
        }
        if not counts:
            return
        vectors, vector_size = self.infer_vectors(concordance, list(counts)), self.wv.vectors.shape[1]
        self.input_vectors = np.vstack([self.input_vectors, normalize_rows(vectors[:, :vector_size])])
        if self.output_vectors is not None:
            self.output_vectors = np.vstack([self.output_vectors, normalize_rows(vectors[:, vector_size:])])
        self._key_to_index |= {term: index for index, term in enumerate(counts, len(self))}
        self.keys += counts
        self.counts = np.append(self.counts, list(counts.values()))

    def infer_vectors(self, concordance: Concordance, terms: Sequence[str]) -> np.ndarray:
        """Return each corpus term's predicted input vector, concatenated with any output vector."""
        layers = [layer for layer in (self.input_vectors, self.output_vectors) if layer is not None]
        return infer_context_vectors(concordance, self.keys[: self.word_count], layers, terms)

    def get_index(self, term: Hashable) -> int:
        """Return -1 for a term that has no vector."""
        index = lookup_term_index(term, self._key_to_index)
        return -1 if index is None else index

    def get_indices(self, terms: Iterable[Hashable]) -> np.ndarray:
        terms = list(terms)
        indices = lookup_indices(terms, self._key_to_index).astype(int)
        phrase_positions = [i for i in np.flatnonzero(indices < 0).tolist() if " " in str(terms[i])]
        indices[phrase_positions] = [self.get_index(terms[i]) for i in phrase_positions]
        return indices

    def get_count(self, term: Hashable) -> int | None:
        """Return the model's count of `term`, even below `min_count`, or None if it has no count."""
        index = lookup_term_index(term, self.wv.key_to_index)
        return (
            int(self.wv.expandos["count"][index]) if index is not None and self._has_corpus_counts else None
        )

    def compute_uncentered_vectors(self) -> np.ndarray:
        """Return the words' raw input vectors, L2-normalized."""
        return normalize_rows(self.wv.vectors[self._wv_indices].astype(np.float32, copy=False))

    def compute_cosines(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Use the uncentered vectors, except for pairs with an added phrase, which has no such vector."""
        cosines = compute_pair_products(self.input_vectors, left, self.input_vectors, right)
        is_word_pair = np.maximum(left, right) < self.word_count
        left, right, vectors = left[is_word_pair], right[is_word_pair], self.wv.vectors
        products = compute_pair_products(vectors, self._wv_indices[left], vectors, self._wv_indices[right])
        cosines[is_word_pair] = products / (self.norms[left] * self.norms[right]).clip(1e-30)
        return cosines

    def build_graph(
        self, pairs: Lexicon, relations: Sequence[Relation] = tuple(Relation)
    ) -> sparse.csr_array:
        """Return the symmetric adjacency matrix of the `pairs` that have one of `relations`."""
        codes = [RELATION_CODES[relation] for relation in relations]
        columns = pairs.columns.take(np.isin(pairs.columns.relation, codes))
        is_paired, indices = columns.mark_paired_words(len(pairs.words)), np.full(len(pairs.words), -1)
        indices[is_paired] = self.get_indices(compress(pairs.words, is_paired.tolist()))
        left, right = indices[columns.word], indices[columns.paraphrase]
        is_edge = (left >= 0) & (right >= 0) & (left != right)
        return build_undirected_graph(left[is_edge], right[is_edge], len(self))

    @cached_property
    def inflections(self) -> Inflections:
        """The pairs of words that differ by a learned suffix rule."""
        return find_inflections(self.keys[: min(self.word_count, MAX_INFLECTION_WORDS)], self.input_vectors)

    @cached_property
    def lemma_indices(self) -> np.ndarray:
        """The index of each term's lemma, which is the term itself unless it is inflected."""
        inflections, lemmas = self.inflections, np.arange(len(self))
        confident = np.flatnonzero(inflections.cosine > MIN_LEMMA_COSINE)
        # Where several suffix rules match a word, the most frequent rule wins.
        rule_counts = np.bincount(inflections.rule)[inflections.rule[confident]]
        confident = confident[np.argsort(-rule_counts, kind="stable")]
        inflected, first_matches = np.unique(inflections.inflected[confident], return_index=True)
        lemmas[inflected] = inflections.base[confident[first_matches]]
        for _ in range(2):  # follow chains such as "walking" -> "walked" -> "walk"
            lemmas = lemmas[lemmas]
        return lemmas

    def sum_inflections(self, vectors: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """For each index, sum the `vectors` of all terms with the same lemma, itself included."""
        size, lemmas = len(self), self.lemma_indices
        members = sparse.csr_array((np.ones(size, np.float32), (lemmas, np.arange(size))), (size, size))
        return members[lemmas[indices]] @ vectors

    def get_lemmas(self, term: Hashable) -> tuple[Hashable, ...]:
        """Return the lemma of each of the term's words."""
        words = WORD_SEPARATOR.split(term) if isinstance(term, str) else [term]
        return tuple(
            word if (index := self._key_to_index.get(word)) is None else self.keys[self.lemma_indices[index]]
            for word in words
        )

    def get_lemma_ids(self, terms: Iterable[Hashable]) -> np.ndarray:
        """Return ids that are equal for variants of one term, such as "index scan" and "index-scans"."""
        return self._lemma_indexer.encode_keys(map(self.get_lemmas, terms), np.int64)


def get_output_vectors(model: ModelOrVectors, wv: KeyedVectors) -> np.ndarray | None:
    """Return the model's negative-sampling output matrix, if it has one row for each word of `wv`."""
    output_vectors = getattr(model, "syn1neg", None)
    return output_vectors if output_vectors is not None and len(output_vectors) == len(wv) else None


class IndexPairs(NamedTuple):
    """Pairs of term indices, as two parallel arrays."""

    left: np.ndarray
    right: np.ndarray

    def select_subset(self, selector: np.ndarray) -> Self:
        """`selector` is a boolean mask or an array of indices."""
        return type(self)(self.left[selector], self.right[selector])

    def is_edge_in(self, graph: sparse.csr_array) -> np.ndarray:
        return graph[self.left, self.right] > 0 if len(self.left) else np.zeros(0, bool)


def find_candidate_pairs(terms: TermVectors, query_indices: np.ndarray) -> IndexPairs:
    """Pair each query with its nearest words and phrases, except for trivial pairs."""
    # Inferred phrase vectors are hubs that would displace the words, so they are searched separately.
    phrases = find_neighbor_pairs(terms, query_indices, PHRASE_CANDIDATE_COUNT, slice(terms.word_count, None))
    words = find_neighbor_pairs(terms, query_indices, WORD_CANDIDATE_COUNT, slice(terms.word_count))
    return _drop_trivial_pairs(terms, IndexPairs(*np.hstack([words, phrases])))


def find_neighbor_pairs(
    terms: TermVectors, query_indices: np.ndarray, count: int, search_range: slice
) -> IndexPairs:
    neighbors, _ = find_nearest_neighbors(terms.input_vectors, query_indices, count, search_range)
    return IndexPairs(np.repeat(query_indices, neighbors.shape[1]), neighbors.ravel())


def _drop_trivial_pairs(terms: TermVectors, pairs: IndexPairs) -> IndexPairs:
    """Drop numbers, inflections, pairs such as "int4" and "int8", and terms that contain the other."""
    indices, inverse = np.unique(pairs, return_inverse=True)
    left, right = inverse.reshape(2, -1)
    keys = [terms.keys[index] for index in indices.tolist()]
    is_number = np.array(
        [is_numeral(key) or bool(NUMBER_WITH_UNIT.fullmatch(str(key))) for key in keys], bool
    )
    shapes = np.array([hash(DIGITS.sub("0", key) if isinstance(key, str) else key) for key in keys])
    is_trivial = is_number[right] | (shapes[left] == shapes[right])
    is_trivial |= terms.lemma_indices[pairs.left] == terms.lemma_indices[pairs.right]
    inflection_graph = build_undirected_graph(terms.inflections.inflected, terms.inflections.base, len(terms))
    is_trivial |= pairs.is_edge_in(inflection_graph)
    get_lemma_set = cache(lambda index: set(terms.get_lemmas(keys[index])))
    is_phrase = np.array([isinstance(key, str) and bool(WORD_SEPARATOR.search(key)) for key in keys], bool)
    for i in np.flatnonzero(is_phrase[left] | is_phrase[right]).tolist():
        first, second = get_lemma_set(left[i]), get_lemma_set(right[i])
        is_trivial[i] |= max(len(first), len(second)) > 1 and (first <= second or second <= first)
    return pairs.select_subset(~is_trivial)


def is_numeral(key: object) -> bool:
    """Return whether `key` is a string with no letter. An `int` token is an id, and not a numeral."""
    return isinstance(key, str) and not any(map(str.isalpha, key))
