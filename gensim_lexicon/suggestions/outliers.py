"""Outliers in a lexicon: the pairs that a classifier cannot distinguish from random pairs."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gensim_lexicon.corpus.vocabulary import ModelOrVectors
from gensim_lexicon.evaluation.neighbors import (
    build_undirected_graph,
    compute_neighbor_ranks,
    has_common_neighbor,
)
from gensim_lexicon.lexicon import Lexicon, LexiconLike
from gensim_lexicon.lexicon.normalization import NormalizedLexicon
from gensim_lexicon.suggestions.features import (
    FUNCTION_WORD_COUNT,
    compute_string_features,
    whiten_against_reference,
)
from gensim_lexicon.suggestions.ranker import fit_logistic_regression
from gensim_lexicon.suggestions.terms import IndexPairs, TermVectors
from gensim_lexicon.utils.arrays import (
    compute_offsets,
    compute_pair_products,
    compute_row_norms,
    concatenate_ranges,
    make_slices,
    normalize_rows,
)

MIN_NEGATIVE_COUNT, MAX_EXAMPLES_PER_CLASS = 2000, 25_000
MAX_DEGREE, PAIR_BATCH_SIZE = 32, 1 << 15
# This fraction of the negative examples are lexicon pairs with one word replaced. The rest are random pairs.
CORRUPTED_FRACTION = 0.1
STRING_FEATURES = ("prefix", "suffix", "lcs_fraction_of_shorter", "is_prefix", "initials")
LINEAR_PRIOR_SCALE, QUADRATIC_PRIOR_SCALE = 0.5, 0.1  # standard deviations of the weights' priors


class Doubt(NamedTuple):
    """A lexicon pair that is an outlier."""

    word: Hashable
    paraphrase: Hashable
    cosine: float
    rank: int  # of one term among the other's neighbors: the minimum over both directions


def doubtful_pairs(
    model: ModelOrVectors,
    lexicon: LexiconLike | None = None,
    *,
    min_rank: int | None = None,
    min_count: int = 10,
) -> list[Doubt]:
    """Find the accepted pairs that resemble random pairs more than the lexicon's others, the worst first.

    The features are a pair's vectors, its spelling, and each word's similarity to the other's other synonyms.
    Training with a lexicon makes its pairs similar, so a model trained without it gives better results.

    Parameters
    ----------
    model : any model, or KeyedVectors
        The vectors that score the pairs.
    lexicon : Lexicon, dict or path, optional
        Filtered with its default threshold and relations. By default, the pairs that the model accepts.
    min_rank : int, optional
        Instead, list every pair in which neither word is among this many nearest neighbors of the other.
    min_count : int
        Words with a lower count have unreliable vectors, and are excluded.

    Returns
    -------
    list of Doubt
        Each has a `word`, its `paraphrase`, their `cosine`, and `rank`, the lower of two neighbor ranks.
        If the number of results times the vocabulary size exceeds 200 million, `rank` is a sampled estimate.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["sofa", "couch", "settee", "rain"], [[1, 0], [1, 0.1], [1, 0.2], [-1, 1]])
    >>> [(d.word, d.paraphrase, d.rank) for d in doubtful_pairs(wv, {"sofa": ["couch", "rain"]}, min_rank=2)]
    [('sofa', 'rain', 3)]
    """
    accepted = NormalizedLexicon(model, lexicon).select_accepted_pairs()
    terms = TermVectors(model, min_count)
    # Training makes the input vectors of any lexicon pair similar, but affects the output vectors far less.
    if getattr(model, "lexicon", None) is not None and terms.output_vectors is not None:
        terms.input_vectors = vectors = terms.output_vectors
    else:
        vectors = terms.compute_uncentered_vectors()
    classifier = _PairClassifier(terms, accepted)
    log_odds = classifier.compute_log_odds()
    order = np.argsort(log_odds, kind="stable")
    left, right = classifier.term_pairs.select_subset(
        order[log_odds[order] < 0] if min_rank is None else order
    )
    ranks = np.minimum(
        compute_neighbor_ranks(vectors, left, right), compute_neighbor_ranks(vectors, right, left)
    )
    cosines = compute_pair_products(vectors, left, vectors, right)
    names = {terms.get_index(term): term for term in accepted.words}
    rows = zip(left.tolist(), right.tolist(), cosines.tolist(), ranks.tolist(), strict=True)
    return [Doubt(names[i], names[j], cosine, rank) for i, j, cosine, rank in rows if rank > (min_rank or 0)]


class _PairClassifier:
    """Separates a lexicon's pairs from negative examples. Nodes are its terms, those with vectors first.

    An example has `words`, the two nodes that are compared, and `slots`, the two nodes whose other edges in
    the lexicon give its graph features. They differ only for a corrupted pair.
    """

    def __init__(self, terms: TermVectors, lexicon: Lexicon) -> None:
        indices = terms.get_indices(lexicon.words)
        has_vector, nodes = indices >= 0, np.empty(len(indices), int)
        self._term_indices, nodes[has_vector] = np.unique(indices[has_vector], return_inverse=True)
        size = len(self._term_indices)
        nodes[~has_vector] = size + np.arange(np.count_nonzero(~has_vector))
        left, right = nodes[lexicon.columns.word], nodes[lexicon.columns.paraphrase]
        full_graph = build_undirected_graph(left[left != right], right[left != right], len(indices))
        self._graph = graph = full_graph[:size, :size]
        self._positives = IndexPairs(*sparse.triu(graph).nonzero())
        self.term_pairs = IndexPairs(*self._term_indices[np.array(self._positives)])
        self._capped_full_graph, self._capped_graph = _truncate_degrees(full_graph), _truncate_degrees(graph)
        self._terms = terms
        self._lemmas = np.unique(terms.lemma_indices[self._term_indices], return_inverse=True)[1]
        self._lemma_graph = sparse.csr_array(
            (graph.data, self._lemmas[np.array(graph.nonzero())]), graph.shape
        )
        lemma_edges = IndexPairs(*sparse.triu(self._lemma_graph, 1).nonzero())
        self._capped_lemma_graph = _truncate_degrees(build_undirected_graph(*lemma_edges, size))

        inputs = terms.input_vectors
        outputs = inputs if terms.output_vectors is None else terms.output_vectors
        frequent = normalize_rows(inputs[: terms.frequent_count] + outputs[: terms.frequent_count])
        self._inputs, self._outputs = inputs[self._term_indices], outputs[self._term_indices]
        self._syntax = normalize_rows(self._inputs @ outputs[:FUNCTION_WORD_COUNT].T)
        inflection_sums = (terms.sum_inflections(layer, self._term_indices) for layer in (inputs, outputs))
        self._lemma_vectors = whiten_against_reference(np.add(*inflection_sums), frequent)
        # Scale so that a dot product is in standard deviations of the two words' cosines with all words.
        combined = normalize_rows(self._inputs + self._outputs)
        variances = np.einsum("ij,ij->i", combined @ (frequent.T @ frequent / len(frequent)), combined)
        combined /= variances.clip(1e-6)[:, None] ** 0.25
        self._combined, self._neighbor_sums = combined, graph @ combined

    def compute_log_odds(self) -> np.ndarray:
        """Return the log likelihood ratio of each of `term_pairs`: lexicon pair against negative example."""
        if not len(self._positives.left):
            return np.zeros(0)
        rng = np.random.default_rng(0)
        positives = self._compute_features(self._positives, self._positives)
        negatives = self._compute_features(*self._sample_negatives(rng))
        if not len(negatives):
            return positives[:, 0]
        train_indices = rng.permutation(len(positives))[:MAX_EXAMPLES_PER_CLASS]
        examples = np.vstack([positives[train_indices], negatives])
        labels = np.arange(len(examples)) < len(train_indices)
        mean, scale = examples.mean(axis=0), examples.std(axis=0).clip(0.2)
        class_log_ratio = np.log(labels.sum() / len(negatives))

        def compute_prior_logits(features: np.ndarray) -> np.ndarray:
            """With few pairs this dominates: a pair is an outlier unless its words are unusually similar."""
            return features[:, 0] - 1

        size = examples.shape[1]
        prior_scales = np.repeat(
            [LINEAR_PRIOR_SCALE, QUADRATIC_PRIOR_SCALE], [1 + size, size * (size + 1) // 2]
        )
        design = _expand_quadratic((examples - mean) / scale)
        fit = fit_logistic_regression(
            design, labels, compute_prior_logits(examples) + class_log_ratio, prior_scales
        )
        batches = (positives[batch] for batch in make_slices(len(positives), PAIR_BATCH_SIZE))
        log_odds = np.concatenate(
            [
                compute_prior_logits(batch) + _expand_quadratic((batch - mean) / scale) @ fit.weights
                for batch in batches
            ]
        )
        train_logits = log_odds[train_indices] + class_log_ratio
        train_logits = fit.compute_leave_one_out_logits(design[: len(train_indices)], train_logits)
        log_odds[train_indices] = train_logits - class_log_ratio
        return log_odds

    def _sample_negatives(self, rng: np.random.Generator) -> tuple[IndexPairs, IndexPairs]:
        """Return the `words` and `slots` of pairs that are not in the lexicon."""
        positive_count = len(self._positives.left)
        count = int(np.clip(positive_count, MIN_NEGATIVE_COUNT, MAX_EXAMPLES_PER_CLASS))
        by_degree = rng.choice(np.ravel(self._positives), (2, count))
        uniform = rng.integers(len(self._term_indices), size=(2, count))
        words = IndexPairs(*np.where(np.arange(count) % 2, by_degree, uniform))
        originals = rng.permuted(
            np.array(self._positives)[:, rng.integers(positive_count, size=count)], axis=0
        )
        is_corrupted = rng.random(count) < CORRUPTED_FRACTION
        words.right[is_corrupted] = originals[1, is_corrupted]
        slots = IndexPairs(np.where(is_corrupted, originals[0], words.left), words.right)
        is_negative = (words.left != words.right) & ~words.is_edge_in(self._graph)
        return words.select_subset(is_negative), slots.select_subset(is_negative)

    def _compute_features(self, words: IndexPairs, slots: IndexPairs) -> np.ndarray:
        # Unlike `make_slices`, this gives one empty batch for no pairs, and so a matrix with no rows.
        batches = np.split(
            np.arange(len(words.left)), range(PAIR_BATCH_SIZE, len(words.left), PAIR_BATCH_SIZE)
        )
        keys = [str(self._terms.keys[index]).lower() for index in self._term_indices.tolist()]
        string_features = compute_string_features(keys, *words)
        features = np.vstack(
            [
                self._compute_batch_features(words.select_subset(batch), slots.select_subset(batch))
                for batch in batches
            ]
        )
        return np.column_stack([features, *(string_features[name] for name in STRING_FEATURES)]).astype(
            np.float32
        )

    def _compute_batch_features(self, words: IndexPairs, slots: IndexPairs) -> np.ndarray:
        """Return the vector features of `words`, and the graph features of `slots`."""
        (left, right), is_edge = words, slots.is_edge_in(self._graph)
        log_counts = np.log(self._terms.counts[self._term_indices])
        centroids, centroid_similarities, max_similarities = [], [], []
        for slot, other_slot, word in ((slots.left, slots.right, right), (slots.right, slots.left, left)):
            sums = self._neighbor_sums[slot] - is_edge[:, None] * self._combined[other_slot]
            centroids.append(normalize_rows(sums * (compute_row_norms(sums) > 1e-3)[:, None]))
            centroid_similarities.append(np.einsum("ij,ij->i", centroids[-1], self._combined[word]))
            max_similarities.append(self._compute_max_similarities(slot, other_slot, word))
        word_lemmas, slot_lemmas = (IndexPairs(*self._lemmas[np.array(pairs)]) for pairs in (words, slots))
        lemma_edge_counts = self._lemma_graph[word_lemmas] if len(left) else 0
        has_inflected_edge = lemma_edge_counts > words.is_edge_in(self._graph)
        return np.column_stack(
            [
                *(
                    compute_pair_products(vectors, left, vectors, right)
                    for vectors in (self._combined, self._inputs, self._syntax, self._lemma_vectors)
                ),
                compute_pair_products(self._inputs, left, self._outputs, right)
                + compute_pair_products(self._outputs, left, self._inputs, right),
                *np.sort([log_counts[left], log_counts[right]], axis=0),
                *np.sort(centroid_similarities, axis=0),
                *np.sort(max_similarities, axis=0),
                np.einsum("ij,ij->i", *centroids),
                has_common_neighbor(self._capped_full_graph, *slots),
                has_common_neighbor(self._capped_lemma_graph, *slot_lemmas),
                has_inflected_edge | (word_lemmas.left == word_lemmas.right),
            ]
        )

    def _compute_max_similarities(
        self, slot: np.ndarray, excluded: np.ndarray, word: np.ndarray
    ) -> np.ndarray:
        """Return the highest similarity of `word` to a graph neighbor of `slot` except `excluded`, or 0."""
        edges = self._capped_graph[slot].tocoo()
        products = compute_pair_products(self._combined, edges.col, self._combined, word[edges.row])
        maxima = np.zeros(len(slot), np.float32)
        np.maximum.at(maxima, edges.row, products * (edges.col != excluded[edges.row]))
        return maxima


def _truncate_degrees(graph: sparse.csr_array) -> sparse.csr_array:
    """Keep the first MAX_DEGREE edges of each node."""
    degrees = np.minimum(np.diff(graph.indptr), MAX_DEGREE)
    kept = concatenate_ranges(graph.indptr[:-1], degrees)
    return sparse.csr_array((graph.data[kept], graph.indices[kept], compute_offsets(degrees)), graph.shape)


def _expand_quadratic(features: np.ndarray) -> np.ndarray:
    """Return a constant column, the features, and their pairwise products."""
    first, second = np.triu_indices(features.shape[1])
    return np.column_stack(
        [np.ones(len(features), np.float32), features, features[:, first] * features[:, second]]
    )
