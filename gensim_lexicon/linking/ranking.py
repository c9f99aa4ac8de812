"""Ranks the candidate concepts of terms, and estimates the probability that each is correct."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from gensim_lexicon.linking.search import Neighbors, select_top_concepts

CANDIDATE_COUNT = 16  # the concepts that are reranked, and over which probabilities are normalized
MAX_INEXACT_SCORE = 0.999
CENTROID_WEIGHT = 0.5
MENTION_EXPONENT, EXAMPLE_EXPONENT = 0.015, 0.05
SHARPNESS_EXPONENT = 4  # the softmax over the candidates is sharper if the best is near its centroid

# Fitted by `python -m benchmarks.linking_weights`.
DEFAULT_WEIGHTS = np.array([5.79, 1.29, 1.67, 13.24, 0.64, -2.94, -0.77, 7.91, 0.26, -1.67, -5.45])
CANDIDATE_FEATURE_COUNT = 5  # the first weights; the others are for the term's features
WEIGHT_PRIOR_SCALES = np.array([5, 2, 2, 5, 2, 2, 2, 2, 2, 2, 2], float)


class Queries(NamedTuple):
    """One entry for each term, and for each expansion of its abbreviations."""

    terms: np.ndarray  # the index of the term
    multipliers: np.ndarray  # below 1 for a rare expansion
    norms: np.ndarray
    lengths: np.ndarray  # the number of characters in the words


class Candidates(NamedTuple):
    """Each array has a row per term. Concepts are sorted by rank, and padding has a score of 0."""

    concepts: np.ndarray
    scores: np.ndarray
    features: np.ndarray  # of each concept
    term_features: np.ndarray  # of the best match

    def compute_probabilities(self, weights: np.ndarray) -> np.ndarray:
        """Multiply the probability that any candidate is correct by a softmax over the candidates."""
        candidate_weights, term_weights = np.split(weights, [CANDIDATE_FEATURE_COUNT])
        logits = np.where(self.scores > 0, self.features @ candidate_weights, -1e3)
        logits += log_softmax(logits[:, :CANDIDATE_COUNT], axis=1)[:, :1] - logits[:, :1]
        return np.exp(logits) * expit(self.term_features @ term_weights)[:, None]


def compute_popularity(mention_counts: np.ndarray, example_counts: np.ndarray) -> np.ndarray:
    """Return a multiplier per concept, which favors those that the corpus or the examples often refer to."""
    mention_exponent = MENTION_EXPONENT / (1 + example_counts.mean())  # examples are the better evidence
    return (1 + mention_counts) ** mention_exponent * (1 + example_counts) ** EXAMPLE_EXPONENT


def rank_candidates(
    queries: Queries,
    neighbors: Neighbors,
    exact_concepts: list[list[int]],
    popularity: np.ndarray,
    centroid_weight: float,
) -> Candidates:
    """Merge the neighbors of each term's queries, and put its `exact_concepts` first.

    A neighbor's relevance is a weighted geometric mean of its two cosines, times its popularity. The most
    relevant one scores its cosine, and the others score less in proportion to their relevance.
    """
    term_count, column_count = len(exact_concepts), neighbors.concepts.shape[1]
    # Columns that `topn` added rank last, so that the best matches do not depend on `topn`.
    is_extra = np.arange(column_count) >= CANDIDATE_COUNT
    cosines = neighbors.cosines.clip(0, MAX_INEXACT_SCORE)
    centroid_cosines = neighbors.centroid_cosines.clip(0.01)
    relevance = cosines ** (1 - centroid_weight) * centroid_cosines**centroid_weight
    relevance = relevance * queries.multipliers[:, None] * popularity[neighbors.concepts]
    relevance[:, is_extra] = relevance[:, is_extra].clip(max=relevance[:, ~is_extra].min(1, keepdims=True))
    coverage = np.minimum(cosines * queries.norms[:, None] / neighbors.name_norms, 1)
    cosines = cosines * queries.multipliers[:, None]

    terms = np.repeat(queries.terms, column_count)
    best, _ = select_top_concepts(terms, neighbors.concepts.ravel(), relevance.ravel(), 1)
    ratios = relevance.ravel() / relevance.flat[best][terms].clip(1e-9)
    exact = [(term, *pair) for term, row in enumerate(exact_concepts) for pair in enumerate(row)]
    exact_terms, exact_ranks, concepts = np.array(exact, int).reshape(-1, 3).T
    terms, concepts = np.append(terms, exact_terms), np.append(neighbors.concepts, concepts)
    keys = np.append(ratios, 1 + 1 / (1 + exact_ranks))
    selected, ranks = select_top_concepts(terms, concepts, keys, column_count)

    def scatter_values(values: np.ndarray) -> np.ndarray:
        matrix = np.zeros((term_count, column_count), values.dtype)
        matrix[terms[selected], ranks] = values[selected]
        return matrix

    concepts, keys = scatter_values(concepts), scatter_values(keys)
    is_exact, ratios = keys > 1, np.minimum(keys, 1)
    similarities = [cosines.flat[best], centroid_cosines.flat[best], coverage.flat[best]]
    lengths = np.maximum.reduceat(queries.lengths, queries.terms.searchsorted(np.arange(term_count)))
    term_features = [
        np.ones(term_count),
        *(np.where(is_exact[:, 0], 1, values) for values in similarities),
        is_exact[:, 0],
        ~is_exact[:, 0] / np.sqrt(lengths.clip(1)),  # a very short term is often a placeholder
    ]
    sharpness = ~is_exact[:, :1] * centroid_cosines.flat[best][:, None] ** SHARPNESS_EXPONENT
    is_first_inexact = ~is_exact & (np.arange(column_count) == 0)
    return Candidates(
        concepts,
        np.where(is_exact, 1, ratios * cosines.flat[best][:, None]),
        np.dstack([ratios, is_exact, keys == 2, sharpness * ratios, is_first_inexact]),
        np.column_stack(term_features),
    )


def fit_calibration(candidates: Candidates, is_correct: np.ndarray, prior_mean: np.ndarray) -> np.ndarray:
    """Return the maximum a posteriori weights, so that a few examples change `prior_mean` little."""
    is_correct = is_correct & (candidates.scores > 0)

    def compute_loss(weights: np.ndarray) -> float:
        probabilities = candidates.compute_probabilities(weights)
        likelihoods = np.where(
            is_correct.any(axis=1), (probabilities * is_correct).sum(axis=1), 1 - probabilities.sum(axis=1)
        )
        penalty = np.square((weights - prior_mean) / WEIGHT_PRIOR_SCALES).sum() / 2
        return penalty - np.log(likelihoods.clip(1e-12)).sum()

    # With nonnegative candidate weights, the probabilities are in the order of the ranks.
    bounds = [(0 if index < CANDIDATE_FEATURE_COUNT else None, None) for index in range(len(prior_mean))]
    return minimize(compute_loss, prior_mean, bounds=bounds, options={"ftol": 1e-6}).x
