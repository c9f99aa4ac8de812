"""The parts of the text encoder's token vectors and weights that contrastive training does not learn.

A vector has a block of pretrained dimensions and a block of latent semantic analysis (LSA) of the corpus.
A random vector for its spelling spans both, so that every token at least matches itself.
"""

import unicodedata

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.bags import multiply
from gensim_lexicon.embedding.spelling import build_spelling_matrix, list_ngrams, project_randomly
from gensim_lexicon.embedding.wordpiece import CONTINUATION, PREFIX_LENGTHS
from gensim_lexicon.utils.arrays import compute_principal_axes, compute_row_norms, normalize_rows
from gensim_lexicon.utils.sparse import scale_matrix

MIN_VECTOR_SIZE = 512
LSA_SIZE, LSA_ITERATIONS = 256, 2
LSA_WEIGHT, SPELLING_WEIGHT = 0.8, 0.35  # relative to the pretrained block

HALF_RELIABLE_PASSAGE_COUNT = 50
IDF_EXPONENT, BURSTINESS_EXPONENT = 0.35, 0.4
PUNCTUATION_WEIGHT = 0.1
CONTINUATION_WEIGHT_PER_CHARACTER = 0.15

# For an encoder whose only text is a lexicon's, at `strength` 1.
SHARPENING_EXPONENT, NGRAM_WEIGHT = 1.3, 0.8
NUMBER_WEIGHT, NUMBER_SEMANTIC_WEIGHT = 2.5, 0.3  # different numbers have similar word vectors


def compute_token_weights(tokens: list[str], counts: sparse.csr_array, pretrained: np.ndarray) -> np.ndarray:
    """Favor tokens that are rare, that have a long pretrained vector, and that recur within a passage.

    `counts` has a row per passage, and `pretrained` has a row per token, with zeros for unknown ones.
    """
    passage_count, idf = counts.shape[0], _compute_idf(counts)
    expected_frequencies = passage_count * -np.expm1(-counts.sum(axis=0) / passage_count)  # if Poisson
    burstiness = (expected_frequencies + 2) / (np.bincount(counts.indices, minlength=len(tokens)) + 2)
    norms = compute_row_norms(pretrained)
    is_known = norms > 0
    estimates = idf * (np.median(norms[is_known] / idf[is_known]) if is_known.any() else 1)
    priors = np.where(is_known, norms, estimates) ** (1 - compute_reliability(counts) / 2)
    priors[~is_known] *= [_get_form_weight(tokens[index]) for index in np.flatnonzero(~is_known)]
    weights = priors * (idf**IDF_EXPONENT * burstiness**BURSTINESS_EXPONENT) ** compute_reliability(counts)
    return (weights / weights.max()).astype(np.float32)


def initialize_vectors(
    tokens: list[str], counts: sparse.csr_array, pretrained: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a unit vector for each token. Normalizes `pretrained` in place."""
    prefixes = _build_prefix_matrix(tokens, PREFIX_LENGTHS)
    topics = _compute_lsa_vectors(counts, rng)
    # Tokens with a common prefix share evidence, which also gives vectors to those that the corpus lacks.
    weighted_prefixes = scale_matrix(prefixes, np.log1p(counts.sum(axis=0))).T.tocsr()
    topics += normalize_rows(multiply(prefixes, multiply(weighted_prefixes, topics)))

    spellings = _build_prefix_matrix(tokens, (*PREFIX_LENGTHS, None))
    vector_size = max(MIN_VECTOR_SIZE, pretrained.shape[1] + LSA_SIZE)
    vectors = project_randomly(spellings * SPELLING_WEIGHT, vector_size, rng)
    vectors[:, : pretrained.shape[1]] += normalize_rows(pretrained)
    vectors[:, vector_size - topics.shape[1] :] += (
        LSA_WEIGHT * compute_reliability(counts) * normalize_rows(topics)
    )
    return normalize_rows(vectors)


def sharpen_weights(tokens: list[str], weights: np.ndarray, strength: float) -> np.ndarray:
    """Favor the heavier tokens and the numbers. `strength` is from 0, which changes nothing, to 1."""
    factors = np.where(_find_numbers(tokens), NUMBER_WEIGHT**strength, 1)
    return (factors * weights ** (SHARPENING_EXPONENT**strength)).astype(np.float32)


def add_ngram_vectors(
    tokens: list[str], vectors: np.ndarray, strength: float, rng: np.random.Generator
) -> None:
    """Add a random vector for each token's character n-grams, and normalize `vectors`, in place."""
    vectors[_find_numbers(tokens)] *= NUMBER_SEMANTIC_WEIGHT**strength
    ngrams = build_spelling_matrix(map(list_ngrams, tokens))
    vectors += project_randomly(ngrams * (NGRAM_WEIGHT * strength), vectors.shape[1], rng)
    normalize_rows(vectors)


def compute_reliability(counts: sparse.csr_array) -> float:
    """From 0 to 1. A few passages say little, so they leave pretrained vectors and weights nearly intact."""
    return counts.shape[0] / (counts.shape[0] + HALF_RELIABLE_PASSAGE_COUNT)


def _compute_idf(counts: sparse.csr_array) -> np.ndarray:
    return np.log((counts.shape[0] + 1) / (np.bincount(counts.indices, minlength=counts.shape[1]) + 0.5))


def _find_numbers(tokens: list[str]) -> np.ndarray:
    return np.array([token.removeprefix(CONTINUATION).isdigit() for token in tokens])


def _get_form_weight(token: str) -> float:
    if token.startswith(CONTINUATION):
        return CONTINUATION_WEIGHT_PER_CHARACTER * (len(token) - len(CONTINUATION))
    return PUNCTUATION_WEIGHT if unicodedata.category(token[0]).startswith("P") else 1


def _compute_lsa_vectors(counts: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Return centered unit vectors from a randomized SVD of the TF-IDF matrix, or zeros for absent tokens.

    Unlike `Lsa`'s ARPACK, this takes a fixed number of sparse products, and accepts a matrix of any rank.
    """
    if not counts.nnz:
        return np.zeros((counts.shape[1], 0), np.float32)
    idf, matrix = _compute_idf(counts), counts.copy()
    matrix.data = np.log1p(matrix.data)
    matrix = scale_matrix(matrix, columns=idf)
    matrix = scale_matrix(matrix, np.maximum(matrix.power(2).sum(axis=1), 1e-12) ** -0.5)
    transposed = matrix.T.tocsr()
    basis = rng.standard_normal((matrix.shape[0], LSA_SIZE), np.float32)
    for _ in range(LSA_ITERATIONS):
        basis = _scale_principal_axes(multiply(matrix, multiply(transposed, basis)), -1)
    vectors = normalize_rows(_scale_principal_axes(multiply(transposed, basis), -0.5))
    weights = (counts.sum(axis=0) * idf).astype(np.float32)
    vectors[weights > 0] -= weights @ vectors / (weights.sum() + LSA_SIZE)  # shrunk for a tiny corpus
    return normalize_rows(vectors)


def _scale_principal_axes(matrix: np.ndarray, exponent: float) -> np.ndarray:
    """Project onto the non-null principal axes, and multiply each by its singular value ** `exponent`."""
    eigenvalues, axes = compute_principal_axes(matrix)
    is_kept = eigenvalues > 1e-7 * eigenvalues[-1]
    return matrix @ (axes[:, is_kept] * eigenvalues[is_kept] ** (exponent / 2))


def _build_prefix_matrix(tokens: list[str], lengths: tuple[int | None, ...]) -> sparse.csr_array:
    """Return a unit row per token, with a column for each distinct prefix of each length."""
    return build_spelling_matrix([(length, token[:length]) for length in lengths] for token in tokens)
