"""The probability that a pair is a synonym: a small pretrained network, calibrated on the user's examples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.suggestions.concordance import Concordance, sample_evenly
from gensim_lexicon.suggestions.features import Features, compute_pair_features
from gensim_lexicon.suggestions.terms import IndexPairs, TermVectors, find_candidate_pairs

OPTIONAL_FEATURE_PREFIXES = ("out.", "text.")
SIMILARITY_FEATURE_PREFIXES = (
    "in.",
    "out.",
    "text.",
)  # these correlate with similarity in the trained vectors
MAX_INPUT_Z_SCORE = 6
SMALL_VOCABULARY_SIZE, COSINE_SLOPE = 700, 10
MAX_CALIBRATION_WORDS = 500  # lexicon words whose candidates become training examples
# Standard deviations of the Gaussian priors. The weights' is selected from these by marginal likelihood.
WEIGHT_PRIOR_SCALES, INJECTED_WEIGHT_PRIOR_SCALES = (0.015, 0.04, 0.1, 0.25), (0.015, 0.03)
INTERCEPT_PRIOR_SCALE = 2.0
MAX_NEWTON_STEPS, STEP_TOLERANCE = 30, 1e-2


class LabeledPairs(NamedTuple):
    """The user's examples, as symmetric adjacency matrices over the terms."""

    lexicon_synonyms: sparse.csr_array
    accepted: sparse.csr_array
    rejected: sparse.csr_array
    trained_with_lexicon: bool


def score_candidates(
    terms: TermVectors, query_indices: np.ndarray, labeled: LabeledPairs, concordance: Concordance | None
) -> tuple[IndexPairs, np.ndarray]:
    """Return the queries' candidate pairs, and the probability that each is a synonym."""
    lexicon_words = np.flatnonzero(np.diff(labeled.lexicon_synonyms.indptr))
    calibration_words = sample_evenly(lexicon_words, MAX_CALIBRATION_WORDS)
    candidates = find_candidate_pairs(terms, np.union1d(query_indices, calibration_words))
    review_graph = labeled.accepted + labeled.rejected
    reviewed = IndexPairs(*sparse.triu(review_graph).nonzero())
    pairs = IndexPairs(*np.hstack([candidates, reviewed]))
    is_reviewed = np.arange(len(pairs.left)) >= len(candidates.left)

    network = load_pretrained_network()
    inputs = network.build_inputs(compute_pair_features(terms, pairs, concordance))
    # The network was trained on large vocabularies. With a few hundred words, only the cosine is reliable.
    network_weight = 1 / (1 + (SMALL_VOCABULARY_SIZE / terms.word_count) ** 4)
    logits = network_weight * network.predict_logits(inputs)
    logits = logits + (1 - network_weight) * COSINE_SLOPE * (terms.compute_cosines(*pairs) - 1)

    examples = np.flatnonzero(np.isin(pairs.left, calibration_words) & ~pairs.is_edge_in(review_graph))
    examples = examples[
        np.unique(np.sort(pairs.select_subset(examples), axis=0), axis=1, return_index=True)[1]
    ]
    if (labels := pairs.select_subset(examples).is_edge_in(labeled.lexicon_synonyms)).any():
        # Training with the lexicon made these same pairs similar, so similarity features leak their labels.
        leaky_prefixes = SIMILARITY_FEATURE_PREFIXES if labeled.trained_with_lexicon else ()
        columns = np.flatnonzero([not name.startswith(leaky_prefixes) for name in network.feature_names])
        prior_scales = INJECTED_WEIGHT_PRIOR_SCALES if labeled.trained_with_lexicon else WEIGHT_PRIOR_SCALES
        deltas, _ = _fit_calibration(inputs[:, columns], logits, examples, labels, prior_scales)
        # A lexicon omits many synonyms, so it may reorder the pairs but must not change the base rate.
        logits += deltas - np.log(expit(logits + deltas)[examples].sum() / expit(logits[examples]).sum())
    if len(reviewed.left):
        labels = reviewed.is_edge_in(labeled.accepted)
        deltas, intercept = _fit_calibration(
            inputs, logits, np.flatnonzero(is_reviewed), labels, WEIGHT_PRIOR_SCALES
        )
        logits += deltas + intercept
    is_requested = np.isin(pairs.left, query_indices) & ~is_reviewed
    return pairs.select_subset(is_requested), expit(logits[is_requested])


def _fit_calibration(
    inputs: np.ndarray,
    logits: np.ndarray,
    examples: np.ndarray,
    labels: np.ndarray,
    prior_scales: Sequence[float],
) -> tuple[np.ndarray, float]:
    """Return a correction to each logit, and an intercept, fitted on the rows `examples`.

    The prior with the highest marginal likelihood determines the regularization strength.
    """
    mean = inputs[examples].mean(axis=0)
    design = np.c_[inputs[examples] - mean, np.ones(len(examples))]
    priors = (np.append(np.full(len(mean), scale), INTERCEPT_PRIOR_SCALE) for scale in prior_scales)
    fits = (fit_logistic_regression(design, labels, logits[examples], prior) for prior in priors)
    weights = max(fits, key=lambda fit: fit.log_evidence).weights.astype(np.float32)
    return inputs @ weights[:-1] - mean @ weights[:-1], weights[-1]


class RankerNetwork(NamedTuple):
    """A perceptron with one hidden ReLU layer. Its last inputs flag the missing OPTIONAL_FEATURE_PREFIXES."""

    feature_names: list[str]
    means: np.ndarray
    scales: np.ndarray
    hidden: np.ndarray  # one row of weights for each input, then a row of biases
    output: np.ndarray  # one weight for each hidden unit, then the bias

    def build_inputs(self, features: Features) -> np.ndarray:
        """Return the standardized features, with zeros for the missing ones."""
        is_missing = [
            not any(name.startswith(prefix) for name in features) for prefix in OPTIONAL_FEATURE_PREFIXES
        ]
        shape = len(features["in.cosine"]), len(self.feature_names) + len(is_missing)
        inputs = np.zeros(shape, np.float32, order="F")
        for column, name in enumerate(self.feature_names):
            if name in features:
                inputs[:, column] = (features[name] - self.means[column]) / self.scales[column]
        inputs[:, -len(is_missing) :] = is_missing
        return inputs.clip(-MAX_INPUT_Z_SCORE, MAX_INPUT_Z_SCORE, out=inputs)

    def predict_logits(self, inputs: np.ndarray) -> np.ndarray:
        return np.maximum(inputs @ self.hidden[:-1] + self.hidden[-1], 0) @ self.output[:-1] + self.output[-1]

    def save(self, path: FilePath) -> None:
        """Write TSV: a line with each feature's mean, scale and weights, then the remaining weights."""
        feature_weights, other_weights = np.split(self.hidden, [len(self.feature_names)])
        names = [*self.feature_names, *OPTIONAL_FEATURE_PREFIXES, "bias", "output"]
        rows = [*np.c_[self.means, self.scales, feature_weights], *other_weights, self.output]
        with open_atomic_writer(path, "w", encoding="utf-8") as file:
            for name, values in zip(names, rows, strict=True):
                print(name, *(f"{value:.4g}" for value in values), sep="\t", file=file)

    @classmethod
    def parse_tsv(cls, text: str) -> Self:
        lines = [line.split("\t") for line in text.splitlines()]
        *rows, output = (np.array(line[1:], np.float32) for line in lines)
        feature_count = len(rows) - len(OPTIONAL_FEATURE_PREFIXES) - 1
        means, scales = np.array(rows[:feature_count])[:, :2].T
        hidden = np.array([row[1 - len(output) :] for row in rows])
        return cls([line[0] for line in lines[:feature_count]], means, scales, hidden, output)


@cache
def load_pretrained_network() -> RankerNetwork:
    """Load the weights that benchmarks/make_ranker.py trained."""
    return RankerNetwork.parse_tsv(files(__package__).joinpath("ranker.tsv").read_text(encoding="utf-8"))


class LogisticFit(NamedTuple):
    """The Laplace approximation to the posterior of a logistic regression."""

    weights: np.ndarray  # the maximum a posteriori estimate
    covariance: np.ndarray
    log_evidence: float  # the log marginal likelihood of the labels

    def compute_leave_one_out_logits(self, inputs: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Estimate each positive example's logit in a fit without that example, by one Newton step."""
        variances = np.einsum("ij,ij->i", inputs @ self.covariance.astype(inputs.dtype), inputs)
        residuals = expit(-logits)
        return logits - residuals * variances / (1 - residuals * (1 - residuals) * variances).clip(0.01)


def fit_logistic_regression(
    inputs: np.ndarray, labels: np.ndarray, offsets: np.ndarray | float, prior_scales: np.ndarray
) -> LogisticFit:
    """Fit the logits ``offsets + inputs @ weights`` by Newton's method with step halving.

    Each weight has a zero-mean Gaussian prior with its standard deviation in `prior_scales`, so a few
    examples change the logits little. `scipy.optimize.minimize` is slower at the same precision.
    """
    scaled = inputs.astype(np.float32, copy=False) * prior_scales.astype(np.float32)
    weights, signs = np.zeros(len(prior_scales), np.float32), np.where(labels, -1.0, 1.0)

    def compute_loss(weights: np.ndarray) -> float:
        return float(np.logaddexp(0, signs * (offsets + scaled @ weights)).sum() + weights @ weights / 2)

    for _ in range(MAX_NEWTON_STEPS):
        probabilities = expit(offsets + scaled @ weights).astype(np.float32)
        weighted = scaled * np.sqrt(probabilities * (1 - probabilities))[:, None]
        hessian = weighted.T @ weighted + np.eye(len(weights))
        step = np.linalg.solve(hessian, (labels - probabilities) @ scaled - weights).astype(np.float32)
        loss = compute_loss(weights)
        while np.abs(step).max() > STEP_TOLERANCE and compute_loss(weights + step) > loss:
            step /= 2
        weights += step
        if np.abs(step).max() <= STEP_TOLERANCE:
            break
    log_evidence = -compute_loss(weights) - np.linalg.slogdet(hessian)[1] / 2
    covariance = np.linalg.inv(hessian) * np.outer(prior_scales, prior_scales)
    return LogisticFit(weights * prior_scales, covariance, float(log_evidence))
