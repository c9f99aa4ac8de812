"""Embeds concepts, weights each word's senses, and computes its offset toward them.

In this module, `vectors` are the centered unit vectors of the words. A matrix with a row for each concept is
int16 (see `build_unit_rows`), since a large lexicon has more concepts than a vocabulary has words.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.weighting import compute_sif_weights
from gensim_lexicon.lexicon.concepts import HYPERNYM
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.refine.blocks import (
    multiply_block,
    normalize_block,
    run_blocks,
    run_concurrently,
    sum_and_normalize,
    sum_blocks,
)
from gensim_lexicon.refine.vectors import FREQUENT_WORD_COUNT, compute_cosine_deviation, compute_reliability
from gensim_lexicon.utils.arrays import compute_pair_products, compute_row_norms, make_slices
from gensim_lexicon.utils.memory import release_freed_memory
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix
from gensim_lexicon.utils.threads import run_parallel

# Weights relative to a frequent word's own vector
CONCEPT_WEIGHT, PARENT_WEIGHT, ANCESTOR_WEIGHT, MENTION_WEIGHT = 0.8, 0.27, 0.12, 0.3
MENTION_COUNT = 2  # a word in this many definitions has half of MENTION_WEIGHT

# Senses
SENSE_PRIOR_EXPONENT = 0.7
SENSE_COSINE_SCALE = 3  # a sense's weight is multiplied by exp(scale * its fit)
# A sense's score is its fit, in standard deviations of the cosines of random words. The threshold for it
# rises as the lexicon misfits more of the frequent words, as it does in another domain.
SCORE_THRESHOLDS, MISFIT_FRACTIONS, SCORE_THRESHOLD_WIDTH = (-1.5, 2.25), (0.2, 0.4), 1.5
CONFIDENT_COUNT = 50  # a word with this count keeps half of the weight of an unused sense
FULL_USAGE_FRACTION = 0.5  # a word has its full weight if the used senses have this fraction of its prior
GLOSSARY_WORD_COUNT = 1000  # a lexicon that lists far fewer words was written for the corpus, and is trusted
# Bhattacharyya coefficients of the word distributions of a corpus and of the definitions. With WordNet,
# catalogs and medical abstracts are below the first, and news and Wikipedia are above the second.
DOMAIN_OVERLAPS = 0.76, 0.8
FIT_BLOCK_ROWS = 4096

# Concept vectors
SIF_SMOOTHING = 1e-4
DEFINITION_WEIGHT = 1.2  # relative to the names
# For each step of propagation, the weight of a concept's initial vector against the mean of its neighbors.
# Offsets have their own terms for links, and so need less propagation than concept vectors alone.
OFFSET_RESTART_WEIGHTS, CONCEPT_RESTART_WEIGHTS = (0.5, 0.5), (0.3, 0.3, 0.3)
# Pseudo-count that shrinks the mean toward zero. The mean of a few concepts is signal as much as bias.
MEAN_SHRINKAGE_COUNT = 100


class SenseWeights(NamedTuple):
    senses: sparse.csr_array  # words x concepts
    usage: np.ndarray  # how far the corpus uses each word in any of its senses, from 0 to 1


def weight_senses(
    binding: ConceptBinding, links: sparse.csr_array, vectors: np.ndarray, counts: np.ndarray, workers: int
) -> SenseWeights:
    """`links` is the row-normalized link graph."""
    senses = normalize_rows_l1(binding.senses.power(SENSE_PRIOR_EXPONENT))
    word_count, is_listed = len(vectors), np.diff(senses.indptr) > 0
    words = np.repeat(np.arange(word_count), np.diff(senses.indptr))
    fits = _compute_sense_fits(binding, links, vectors, counts, words, senses.indices, workers)
    scores = fits / compute_cosine_deviation(vectors, counts, workers)
    # A poor fit shows that a sense is unused only if the word is frequent and the lexicon is a general one.
    confidence = is_listed / (1 + (CONFIDENT_COUNT / counts) ** 2)
    is_misfit = np.bincount(words, senses.data * scores, word_count) < SCORE_THRESHOLDS[1]
    misfit_fraction = np.average(is_misfit, weights=confidence)
    # Synonyms alone, as in a thesaurus, are too little evidence that the domain differs.
    misfit_fraction *= np.mean(np.diff(binding.definition_words.indptr) + np.diff(links.indptr) > 0)
    generality = 1 / (1 + (GLOSSARY_WORD_COUNT / is_listed.sum()) ** 4)
    confidence *= generality
    threshold = np.interp(misfit_fraction, MISFIT_FRACTIONS, SCORE_THRESHOLDS)
    is_used = np.clip((scores - threshold) / SCORE_THRESHOLD_WIDTH, 0, 1)
    used_fractions = np.bincount(words, senses.data * is_used, word_count)
    usage = 1 - confidence * np.maximum(1 - used_fractions / FULL_USAGE_FRACTION, 0)
    # In another domain, a rare word is no more likely to have its listed senses than a frequent one is.
    mismatch = generality * _measure_domain_mismatch(binding, counts)
    mismatch *= np.interp(misfit_fraction, MISFIT_FRACTIONS, (0, 1))
    usage -= mismatch * is_listed * (1 - confidence) * (1 - np.average(usage, weights=confidence))
    senses.data *= 1 - confidence[words] * (1 - is_used)
    senses.data *= np.exp(SENSE_COSINE_SCALE * fits)
    return SenseWeights(senses, usage)


def _measure_domain_mismatch(binding: ConceptBinding, counts: np.ndarray) -> float:
    """Return 0 if the corpus has about the word distribution of the definitions, and 1 if it differs."""
    definition_counts = binding.definition_words.sum(axis=0)
    overlap = np.sqrt(counts / counts.sum() * definition_counts / max(definition_counts.sum(), 1)).sum()
    return float(np.interp(overlap, DOMAIN_OVERLAPS, (1, 0)))


def _compute_sense_fits(
    binding: ConceptBinding,
    links: sparse.csr_array,
    vectors: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    concepts: np.ndarray,
    workers: int,
) -> np.ndarray:
    """Return each word's cosine with the other words of its concept's names, definition and linked names."""
    sif_weights = compute_sif_weights(counts / counts.sum(), SIF_SMOOTHING)
    names, (named, sense_rows) = run_concurrently(
        lambda: normalize_rows_l1(binding.build_name_matrix(sif_weights)),
        lambda: np.unique(concepts, return_inverse=True),
        workers=workers,
    )
    # Injection has already moved a rare word toward its synonyms, so it is little evidence for them.
    evidence = compute_reliability(counts) ** 2
    blocks = make_slices(len(named), FIT_BLOCK_ROWS)
    block_senses = sparse.csr_array((np.ones(len(words)), (sense_rows, np.arange(len(words)))))
    fits = np.empty(len(words), np.float32)

    def fit_block(block: slice) -> None:
        selected, senses = named[block], block_senses[block].indices
        weights = names[selected] + links[selected] @ names
        weights += normalize_rows_l1(scale_matrix(binding.definition_words[selected], columns=sif_weights))
        weights, rows = scale_matrix(weights, columns=evidence), sense_rows[senses] - block.start
        contexts, own_weights = multiply_block(weights, vectors, slice(None)), weights[rows, words[senses]]
        products = compute_pair_products(vectors, words[senses], contexts, rows)
        squared_norms = compute_row_norms(contexts)[rows] ** 2 - 2 * own_weights * products + own_weights**2
        fits[senses] = (products - own_weights) / np.sqrt(np.maximum(squared_norms, 1e-4))

    run_parallel(fit_block, blocks, workers)
    return np.clip(fits, -1, 1)


def compute_sense_offsets(
    binding: ConceptBinding,
    links: sparse.csr_array,
    weights: SenseWeights,
    vectors: np.ndarray,
    counts: np.ndarray,
    workers: int,
) -> np.ndarray:
    """Return each word's offset toward its concepts, their ancestors, and the concepts that it defines.

    A word describes a concept only as far as the corpus uses it in a sense that the lexicon knows.
    """
    (senses, usage), reliability = weights, compute_reliability(counts)
    word_weights = usage * compute_sif_weights(counts / counts.sum(), SIF_SMOOTHING)
    is_listed = np.diff(senses.indptr) > 0
    name_weights, (parents, ancestors), mentions = run_concurrently(
        lambda: scale_matrix(binding.build_name_matrix(word_weights), columns=usage * reliability),
        lambda: _build_ancestor_matrices(binding, senses),
        lambda: _build_mention_matrix(binding, word_weights, is_listed),
        workers=workers,
    )
    release_freed_memory()  # this step and the next allocate the largest matrices of enrichment
    concepts = _embed_concepts(
        binding, links, name_weights, word_weights, vectors, OFFSET_RESTART_WEIGHTS, workers
    )
    release_freed_memory()
    offsets = sum_and_normalize((senses, concepts), workers=workers)
    # Propagation makes siblings similar. The directed terms keep a hypernym or a whole nearer than they are.
    names = sum_and_normalize((name_weights, vectors), workers=workers, out=concepts)
    mention_counts = np.diff(mentions.indptr)
    mention_weights = MENTION_WEIGHT * mention_counts / (mention_counts + MENTION_COUNT)
    terms = (parents, PARENT_WEIGHT), (ancestors, ANCESTOR_WEIGHT), (mentions, mention_weights)

    def add_related_names(rows: slice) -> None:
        offsets[rows] *= CONCEPT_WEIGHT
        for matrix, weight in terms:
            block = multiply_block(matrix, names, rows)
            offsets[rows] += normalize_block(block, np.broadcast_to(weight, len(offsets))[rows])

    run_blocks(add_related_names, offsets.shape, workers)
    # The part that a word's own vector predicts adds no information, and would only stretch the space.
    listed = np.flatnonzero(is_listed & (usage > 0))
    sample = listed[np.argsort(-counts[listed], kind="stable")[: 3 * FREQUENT_WORD_COUNT // 2]]
    regression = _fit_ridge_regression(vectors, offsets, sample, workers)
    scales = (is_listed * usage).astype(np.float32)[:, None]

    def subtract_prediction(rows: slice) -> None:
        offsets[rows] = scales[rows] * (offsets[rows] - vectors[rows] @ regression)

    run_blocks(subtract_prediction, offsets.shape, workers)
    return offsets


def _build_ancestor_matrices(binding: ConceptBinding, senses: sparse.csr_array) -> list[sparse.csr_array]:
    """Return two words x concepts matrices: the targets of all links, and the hypernyms of hypernyms."""
    links = binding.build_link_graph(is_directed=True)
    links += sparse.diags_array(links.sum(axis=1) == 0, dtype=np.float32)  # a root is its own parent
    source, target, _ = binding.table.select_links(HYPERNYM)
    hypernyms = normalize_rows_l1(build_csr_matrix(np.ones(len(source)), source, target, links.shape))
    grandparents = senses @ hypernyms @ hypernyms
    return [senses @ normalize_rows_l1(links), grandparents + grandparents @ hypernyms]


def _build_mention_matrix(
    binding: ConceptBinding, word_weights: np.ndarray, is_listed: np.ndarray
) -> sparse.csr_array:
    """Return a words x concepts matrix of each listed word's fraction of each definition."""
    mentions = normalize_rows_l1(scale_matrix(binding.definition_words, columns=word_weights)).T.tocsr()
    mentions = scale_matrix(mentions, is_listed)
    mentions.eliminate_zeros()
    return mentions


def _fit_ridge_regression(
    inputs: np.ndarray, targets: np.ndarray, sample: np.ndarray, workers: int
) -> np.ndarray:
    """Return a linear map, which is shrunk toward zero when `sample` has few rows per dimension."""
    vector_size = inputs.shape[1]

    def multiply_rows(rows: np.ndarray) -> np.ndarray:
        block = inputs[rows]
        return np.array([block.T @ block, block.T @ targets[rows]], np.float64)

    gram, products = np.zeros((2, vector_size, vector_size)) + sum_blocks(multiply_rows, sample, workers)
    shrinkage = len(sample) ** 2 / (len(sample) ** 2 + (10 * vector_size) ** 2)
    return (shrinkage * np.linalg.solve(gram + np.eye(vector_size), products)).astype(np.float32)


def compute_concept_vectors(
    binding: ConceptBinding, vectors: np.ndarray, frequencies: np.ndarray, workers: int = 1
) -> np.ndarray:
    """Embed each concept, as float32, from its names, definition and links. Unknown words are ignored."""
    weights = compute_sif_weights(frequencies, SIF_SMOOTHING)
    links, names = normalize_rows_l1(binding.build_link_graph()), binding.build_name_matrix(weights)
    concepts = _embed_concepts(binding, links, names, weights, vectors, CONCEPT_RESTART_WEIGHTS, workers)
    return sum_and_normalize((1, concepts), workers=workers)


def _embed_concepts(
    binding: ConceptBinding,
    links: sparse.csr_array,
    name_weights: sparse.csr_array,
    word_weights: np.ndarray,
    vectors: np.ndarray,
    restart_weights: tuple[float, ...],
    workers: int,
) -> np.ndarray:
    """Average each concept's names with its definition, and then with its linked concepts."""
    concepts, buffer = (np.empty((len(binding.table), vectors.shape[1]), np.int16) for _ in range(2))
    definitions = sum_and_normalize(
        (scale_matrix(binding.definition_words, columns=word_weights), vectors), workers=workers, out=buffer
    )
    sum_and_normalize((name_weights, vectors), workers=workers, out=concepts)
    terms = (1, concepts), (DEFINITION_WEIGHT, center_vectors(definitions, workers))
    sum_and_normalize(*terms, workers=workers, out=concepts)
    result = concepts
    outputs = [buffer, *(np.empty_like(buffer) for _ in restart_weights[2:]), concepts]
    for weight, out in zip(restart_weights, outputs, strict=True) if links.nnz else ():
        result = sum_and_normalize((links, result), (weight, concepts), workers=workers, out=out)
    return center_vectors(result, workers)


def center_vectors(vectors: np.ndarray, workers: int = 1) -> np.ndarray:
    """Subtract the mean from unit vectors and renormalize, in place. Zero vectors are ignored."""
    is_nonzero, identity = (
        np.empty(len(vectors), bool),
        sparse.eye_array(len(vectors), dtype=np.float32, format="csr"),
    )

    def sum_block(indices: np.ndarray) -> np.ndarray:
        block = multiply_block(identity, vectors, slice(indices[0], indices[-1] + 1))
        is_nonzero[indices] = compute_row_norms(block) > 0
        return block.sum(axis=0, keepdims=True)

    total = sum_blocks(sum_block, np.arange(len(vectors)), workers)
    mean = total / np.float32(is_nonzero.sum() + MEAN_SHRINKAGE_COUNT)
    shifts = sparse.csr_array(is_nonzero[:, None], dtype=np.float32)
    return sum_and_normalize((identity, vectors), (shifts, -mean), workers=workers, out=vectors)
