"""`enrich`: improves word vectors with a lexicon and with morphology. docs/how-it-works.md has the steps.

In this module, `vectors` are unit vectors unless stated otherwise.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus.vocabulary import ModelOrVectors
from gensim_lexicon.embedding.weighting import compute_sif_weights, estimate_counts
from gensim_lexicon.lexicon import LexiconLike, Relations, Threshold
from gensim_lexicon.lexicon.matching import LexiconGraphs, create_matcher
from gensim_lexicon.refine.blocks import (
    Weights,
    compute_products,
    multiply_block,
    normalize_block,
    run_blocks,
    sum_and_normalize,
)
from gensim_lexicon.refine.concepts import compute_sense_offsets, weight_senses
from gensim_lexicon.refine.morphology import Variants, find_variants, smooth_variants
from gensim_lexicon.refine.space import Space, fit_space, whiten_in_place
from gensim_lexicon.refine.vectors import (
    add_lexicon_words,
    build_keyed_vectors,
    check_vectors,
    compute_reliability,
    find_frequent_words,
    get_unenriched_vectors,
)
from gensim_lexicon.utils.arrays import compute_finite_norms
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix
from gensim_lexicon.utils.validation import check_integer, check_number

SMALL_CORPUS_TOKENS = 2e7  # above this size the vectors are better, and the weights decrease slowly

# Natural language
MIN_ZIPF_RATIO = 30  # of the highest count to the median count
MIN_LANGUAGE_WORDS, MIN_ALPHABET_SIZE = 200, 10
IDENTIFIER_CHARACTERS = re.compile(r"[\d_]")

# Weights relative to a frequent word's own vector
PAIR_WEIGHT, ANTONYM_WEIGHT, VARIANT_WEIGHT = 0.27, 0.33, 2.1
SHRINKAGE_COUNT = 3  # a word with this count keeps half of its weight against the lexicon
FUNCTION_WORD_FREQUENCY = 1e-3  # at this frequency, the lexicon's weight is halved

BASE_OFFSET_FRACTION = 0.25  # of a listed word's offset, which it inherits from its base forms
# A pair's weight falls to 0 at MAX_PAIR_COSINE, so that synonyms do not displace a word's other neighbors.
MAX_PAIR_COSINE, PAIR_COSINE_WIDTH = 0.65, 0.3
# The offsets favor a few directions. Whitening them has its full strength at this fraction of listed words.
OFFSET_WHITENING_STRENGTH, FULL_WHITENING_FRACTION = 0.3, 0.4

# Without affix rules, the strength is divided by 1 + UNINFLECTED_PENALTY * the fraction of listed words.
UNINFLECTED_PENALTY = 4
INFLECTED_FRACTION = 0.1  # there is no penalty if this fraction of the words is inflected

SMALL_LEXICON_WORD_COUNT = 300  # the synonyms of a lexicon with far fewer words keep their full weight

# Outlier pairs. The distance below the median cosine is in units of the upper quartile minus the median.
OUTLIER_DISTANCE, MIN_OUTLIER_SAMPLE_SIZE = 2, 40


def enrich(
    wv: ModelOrVectors,
    lexicon: LexiconLike | None = None,
    *,
    strength: float = 1,
    threshold: Threshold = None,
    relations: Relations = None,
    add_words: bool = False,
    workers: int = 3,
) -> KeyedVectors:
    """Improve any word vectors with a lexicon's pairs, concepts, definitions, links and antonyms.

    Inflected forms improve too, and so do words that the lexicon lacks.

    Parameters
    ----------
    wv : KeyedVectors, or a model
        It is not modified. A model supplies its raw vectors and its output vectors, which increase the gain.
    lexicon : Lexicon, dict or path, optional
        Without a lexicon, only the steps that need none are applied.
    strength : float
        The lexicon's weight. A lower value favors analogies, and a higher one favors similarity.
    threshold, relations : optional
        Which pairs to use, as for :class:`LexiconWord2Vec`. Concepts and antonyms are always used.
    add_words : bool
        Also return a vector for each name of a concept that `wv` lacks, composed from its concepts.
    workers : int
        The number of threads. The result does not depend on it.

    Returns
    -------
    KeyedVectors
        The same words, with vectors of the same norms, followed by any added words.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(3)
    >>> wv.add_vectors(["sofa", "couch", "seat"], [[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    >>> glossary = {"1": {"names": ["sofa", "couch"], "definition": "a long, soft seat"}}
    >>> enriched = enrich(wv, Lexicon.from_concepts(glossary))
    >>> bool(enriched.similarity("sofa", "couch") > enriched.similarity("sofa", "seat") > 0)
    True
    """
    strength, workers = check_number("strength", strength), check_integer("workers", workers)
    raw = get_unenriched_vectors(wv)
    check_vectors(raw)
    matcher = create_matcher(raw, lexicon, threshold, relations, uses_concepts=True)
    words = collect_word_arrays(raw, getattr(wv, "syn1neg", None))
    graphs = matcher.build_graphs(raw) if matcher else None
    vectors, _ = compute_enriched_vectors(words, graphs, strength, workers)
    enriched = build_keyed_vectors(vectors, raw)
    return add_lexicon_words(enriched, matcher) if add_words else enriched


class WordArrays(NamedTuple):
    """The keys, input vectors, output vectors and counts of a vocabulary. The vectors are not normalized."""

    keys: Sequence[Hashable]
    inputs: np.ndarray
    outputs: np.ndarray | None
    counts: np.ndarray


def collect_word_arrays(wv: KeyedVectors, outputs: np.ndarray | None = None) -> WordArrays:
    inputs = np.asarray(wv.vectors, np.float32)
    outputs = outputs if getattr(outputs, "shape", None) == inputs.shape else None
    return WordArrays(wv.index_to_key, inputs, outputs, estimate_counts(wv))


def compute_enriched_vectors(
    words: WordArrays,
    graphs: LexiconGraphs | None,
    strength: float = 1,
    workers: int = 1,
    weight_scale: float = 1,
) -> tuple[np.ndarray, Space]:
    """Return new vectors with the norms of `words.inputs`, and the space that they are in.

    A `weight_scale` below 1 suits vectors that are better than is usual for the size of their corpus.
    """
    counts, norms = words.counts, compute_finite_norms(words.inputs, words.keys)
    weight_scale *= float(np.clip((SMALL_CORPUS_TOKENS / counts.sum()) ** 0.15, 0.5, 1))
    # Output vectors and whitening help on prose but harm on random walks, so other data is only normalized.
    if is_natural_language(words.keys, counts):
        vectors, space = _enrich_language(words, graphs, strength, weight_scale, workers)
    else:
        vectors, space = normalize_block(words.inputs), Space.create_identity(words.inputs.shape[1])
        if graphs is not None:
            vectors = _apply_lexicon(vectors, graphs, None, words, weight_scale * strength, workers)
    norms = np.where(norms > 0, norms, np.median(norms))[:, None]
    run_blocks(
        lambda rows: np.multiply(vectors[rows], norms[rows], out=vectors[rows]), vectors.shape, workers
    )
    return vectors, space


def _enrich_language(
    words: WordArrays, graphs: LexiconGraphs | None, strength: float, weight_scale: float, workers: int
) -> tuple[np.ndarray, Space]:
    counts, frequent = words.counts, find_frequent_words(words.counts)
    vectors, space = fit_space(words.inputs, words.outputs, frequent, workers)
    variants = find_variants(
        words.keys, vectors, counts, graphs.concepts if graphs and strength else None, workers
    )
    listed_weights = np.zeros(len(counts))
    if graphs is not None:
        listed_weights += min(strength, 1) * (np.diff(graphs.concepts.senses.indptr) > 0)
        listed_fraction = find_listed_words(graphs)[frequent].mean()
        # Analogies break if many words move far, and their related forms cannot inherit the offsets.
        shortfall = max(1 - len(np.unique(variants.inflected)) / len(counts) / INFLECTED_FRACTION, 0)
        strength /= 1 + UNINFLECTED_PENALTY * shortfall * listed_fraction
        vectors = _apply_lexicon(vectors, graphs, variants, words, weight_scale * strength, workers)
        whitening = min(strength, 1) * min(listed_fraction / FULL_WHITENING_FRACTION, 1)
        whiten_in_place(vectors, frequent, OFFSET_WHITENING_STRENGTH * whitening, workers)
    weight = weight_scale**2 * VARIANT_WEIGHT
    return smooth_variants(vectors, variants, counts, listed_weights, weight, workers), space


def find_listed_words(graphs: LexiconGraphs) -> np.ndarray:
    """Return whether each word has a sense or a pair."""
    return np.diff(graphs.concepts.senses.indptr) + np.diff(graphs.pairs.indptr) > 0


def is_natural_language(keys: Sequence[Hashable], counts: np.ndarray) -> bool:
    """Whether the counts are Zipfian, and most of the frequent keys are neither identifiers nor k-mers."""
    if len(keys) < MIN_LANGUAGE_WORDS or counts.max() < MIN_ZIPF_RATIO * np.median(counts):
        return False
    frequent = [keys[index] for index in np.argsort(-counts, kind="stable")[:MIN_LANGUAGE_WORDS].tolist()]
    words = [key for key in frequent if isinstance(key, str) and not IDENTIFIER_CHARACTERS.search(key)]
    letters = "".join(words)
    has_fixed_length = letters.isascii() and len(set(map(len, words))) == 1
    return 2 * len(words) > len(frequent) and len(set(letters)) >= MIN_ALPHABET_SIZE and not has_fixed_length


def _apply_lexicon(
    vectors: np.ndarray,
    graphs: LexiconGraphs,
    variants: Variants | None,
    words: WordArrays,
    strength: float,
    workers: int,
) -> np.ndarray:
    """Move each word toward its senses and its paraphrases, and away from its antonyms.

    `variants` is None for data that is not language. `vectors` is overwritten.
    """
    offsets, usage = _compute_offsets(vectors, graphs, words, variants is not None, workers)
    counts = words.counts
    weights: Weights = strength
    if variants is not None:
        inheritance = variants.build_inheritance(np.where(find_listed_words(graphs), BASE_OFFSET_FRACTION, 1))
        sif_weights = compute_sif_weights(counts / counts.sum(), FUNCTION_WORD_FREQUENCY)
        weights = scale_matrix(inheritance, strength * sif_weights)
    own_weights = counts / (counts + SHRINKAGE_COUNT)
    sum_and_normalize((own_weights, vectors), (weights, offsets), workers=workers, out=vectors)
    if graphs.antonyms.nnz:
        # Words are antonyms only in their listed senses: a king bed is not the opposite of a queen bed.
        repulsion = scale_matrix(normalize_rows_l1(graphs.antonyms, -strength * ANTONYM_WEIGHT), usage, usage)
        return sum_and_normalize((1, vectors), (repulsion, vectors), workers=workers, out=offsets)
    return vectors


def _compute_offsets(
    vectors: np.ndarray, graphs: LexiconGraphs, words: WordArrays, is_language: bool, workers: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's offset toward its senses and its paraphrases, and its `SenseWeights.usage`."""
    (pairs, _, binding), counts = graphs, words.counts
    if binding.senses.nnz:
        links = normalize_rows_l1(binding.build_link_graph())
        sense_weights = weight_senses(binding, links, vectors, counts, workers)
        offsets = compute_sense_offsets(binding, links, sense_weights, vectors, counts, workers)
        usage = sense_weights.usage
        pairs = _scale_synonym_pairs(pairs, binding.senses, usage)
    else:
        offsets, usage = np.zeros_like(vectors), np.ones(len(vectors))
    attraction, sense_scales = scale_matrix(pairs, columns=compute_reliability(counts)), np.ones(len(counts))
    rows = np.repeat(np.arange(len(vectors)), np.diff(pairs.indptr))
    listed_count = max(int(find_listed_words(graphs).sum()), 1)
    reduction = 1 / (1 + (SMALL_LEXICON_WORD_COUNT / listed_count) ** 4)
    if is_language:
        cosines = compute_products(vectors, rows, vectors, pairs.indices, workers)
        attraction.data *= 1 - reduction * np.clip(1 + (cosines - MAX_PAIR_COSINE) / PAIR_COSINE_WIDTH, 0, 1)
    else:
        # Centered offsets would split vectors that lie in a narrow cone, so a thesaurus acts only as pairs.
        sense_scales -= reduction * (normalize_rows_l1(binding.senses) @ binding.has_only_synonyms)
        if attraction.nnz >= MIN_OUTLIER_SAMPLE_SIZE:
            totals, confidence = attraction.sum(axis=1), counts[rows] / (counts[rows] + SHRINKAGE_COUNT)
            attraction.data *= 1 - confidence * _estimate_outliers(words, rows, pairs.indices, workers)
            sense_scales *= np.divide(
                attraction.sum(axis=1), totals, out=np.ones(len(totals)), where=totals > 0
            )
    pair_weights = PAIR_WEIGHT * np.minimum(attraction.sum(axis=1), 1)

    def add_pair_offsets(rows: slice) -> None:
        offsets[rows] *= sense_scales[rows, None].astype(np.float32)
        offsets[rows] += normalize_block(multiply_block(attraction, vectors, rows), pair_weights[rows])

    run_blocks(add_pair_offsets, vectors.shape, workers)
    return offsets, usage


def _estimate_outliers(words: WordArrays, left: np.ndarray, right: np.ndarray, workers: int) -> np.ndarray:
    """Return a value from 0 to 1 for each pair, which is 1 if its cosine is far below the others'.

    Injection has made even a wrong pair's input vectors similar, so the output vectors count as much.
    """
    cosines = np.zeros(len(left))
    for matrix in (words.inputs, words.outputs):
        if matrix is not None:
            vectors = normalize_block(matrix)
            vectors = normalize_block(vectors - vectors.mean(axis=0))
            cosines += compute_products(vectors, left, vectors, right, workers)
    median, upper_quartile = np.quantile(cosines, [0.5, 0.75])
    spread = max(upper_quartile - median, 1e-6)
    if median < spread:  # the data supports hardly any pair, so it cannot identify the wrong ones
        return np.zeros(len(cosines))
    return np.clip((median - cosines) / spread - OUTLIER_DISTANCE + 1, 0, 1)


def _scale_synonym_pairs(
    pairs: sparse.csr_array, senses: sparse.csr_array, usage: np.ndarray
) -> sparse.csr_array:
    """Scale the pairs that share a concept by the `usage` of both words. Other pairs keep their weights."""
    rows, columns = np.repeat(np.arange(len(usage)), np.diff(pairs.indptr)), pairs.indices
    factors = usage[rows] * usage[columns]
    reduced = np.flatnonzero(factors < 1)
    factors[reduced[(senses[rows[reduced]] * senses[columns[reduced]]).sum(axis=1) == 0]] = 1
    return build_csr_matrix(pairs.data * factors, rows, columns, pairs.shape)
