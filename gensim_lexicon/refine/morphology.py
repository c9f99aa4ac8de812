"""Finds the morphological variants in a vocabulary, and smooths their centered unit vectors."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gensim_lexicon.lexicon.affixes import AffixRules
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.refine.blocks import (
    build_unit_rows,
    compute_products,
    multiply_block,
    normalize_block,
    run_concurrently,
    sum_and_normalize,
)
from gensim_lexicon.refine.vectors import compute_reliability
from gensim_lexicon.utils.arrays import compute_pair_products
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix
from gensim_lexicon.utils.threads import map_ordered

MIN_PAIR_COSINE = 0.1  # rejects pairs such as "news" and "new"

# Thresholds for the cosine between an inflected word and its base form plus their rule's offset
RELIABLE_THRESHOLD, RARE_THRESHOLD = 0.32, 0.2  # a rare word's vector is noisy, so its cosines are lower
UNLISTED_THRESHOLD = 0.0  # for a rare word whose base form the lexicon lists, since lexicons omit inflections
LINKED_ADJUSTMENT, UNLINKED_ADJUSTMENT = -0.25, 0.08  # if the lexicon lists both words
# The thresholds are scaled by the upper quartile of all pairs' cosines, divided by TYPICAL_COSINE.
TYPICAL_COSINE, MAX_THRESHOLD_SCALE = 0.47, 1.2
THRESHOLD_WIDTH = 0.05  # a pair's weight rises from 0 over this interval, so it is continuous in the vectors
# Below this precision of its rule on similar stems, a pair's threshold rises, by up to PRECISION_PENALTY.
MIN_PRECISION, PRECISION_PENALTY = 0.45, 0.5

MAX_EVIDENCE_COUNT = 200  # a higher count gives a pair no more weight in its rule's offset
MIN_LISTED_RELIABILITY = 0.7  # of a word that the lexicon lists
OFFSET_WEIGHT = 1.6  # above 1, so that smoothing does not also pull a word and its inflections together
MAX_VARIANT_COSINE = 0.8  # above this, a word's variants would displace its other nearest neighbors
LISTED_SEPARATION = 0.8  # a word with its own senses is moved this fraction as far from its base form


class Inflections(NamedTuple):
    """Word pairs that are related by an affix rule, as parallel arrays."""

    inflected: np.ndarray  # vocabulary indices
    base: np.ndarray  # vocabulary indices
    rule: np.ndarray  # indices into `rules`
    cosine: np.ndarray
    rules: list[tuple[str, str]]  # (inflected affix, base affix)


def find_inflections(words: Sequence[Hashable], unit_vectors: np.ndarray) -> Inflections:
    """Find the inflections among `words`. The vectors must be centered. Ids and k-mers have none."""
    rules = AffixRules(words, unit_vectors)
    inflected, base, rule, _ = rules.find_pairs(words)
    cosine = compute_pair_products(unit_vectors, inflected, unit_vectors, base)
    mask = cosine > MIN_PAIR_COSINE
    return Inflections(inflected[mask], base[mask], rule[mask], cosine[mask], rules.rules)


class Variants(NamedTuple):
    """Weighted word pairs that are related by a suffix rule or a prefix rule, as parallel arrays."""

    inflected: np.ndarray
    base: np.ndarray
    rule: np.ndarray
    weight: np.ndarray

    def compute_offsets(self, vectors: np.ndarray, counts: np.ndarray, workers: int) -> np.ndarray:
        """Return each rule's mean difference between an inflected word and its base form."""
        inflected, base, rule, weight = self
        evidence = weight * np.minimum(counts[inflected], counts[base]).clip(max=MAX_EVIDENCE_COUNT)
        evidence /= np.bincount(rule, evidence)[rule] + 1e-30
        shape = rule.max(initial=0) + 1, len(vectors)
        tasks = (
            lambda words=words: build_csr_matrix(evidence, rule, words, shape) @ vectors
            for words in (inflected, base)
        )
        return np.subtract(*run_concurrently(*tasks, workers=workers))

    def build_inheritance(self, fractions: np.ndarray) -> sparse.csr_array:
        """Return a words x words matrix that gives each word's base forms its fraction of the weight."""
        bases = build_csr_matrix(self.weight, self.inflected, self.base, (len(fractions), len(fractions)))
        fractions = fractions * (np.diff(bases.indptr) > 0)
        identity = sparse.eye_array(len(fractions), format="csr")
        return scale_matrix(identity, 1 - fractions) + scale_matrix(normalize_rows_l1(bases), fractions)


def find_variants(
    words: Sequence[Hashable],
    vectors: np.ndarray,
    counts: np.ndarray,
    binding: ConceptBinding | None,
    workers: int = 1,
) -> Variants:
    """Accept a pair if its rule's offset maps the base form to near the inflected word.

    The threshold is lower for rare words, and depends on whether the lexicon connects the two words.
    """

    def find_candidates(is_prefix: bool) -> tuple[np.ndarray, np.ndarray]:
        pairs = AffixRules(words, vectors, is_prefix).find_pairs(words)
        return pairs, _compute_thresholds(pairs[0], pairs[1], counts, binding)

    with map_ordered(find_candidates, (False, True), workers) as results:
        (suffixed, prefixed), thresholds = zip(*results, strict=True)
    prefixed[2] += suffixed[2].max(initial=-1) + 1
    inflected, base, rule, stem_letter = np.hstack([suffixed, prefixed])
    cosines = compute_products(vectors, inflected, vectors, base, workers)
    candidates = Variants(inflected, base, rule, np.maximum(cosines - MIN_PAIR_COSINE, 0))
    offsets = candidates.compute_offsets(vectors, counts, workers)
    squared_norms = 1 + 2 * compute_products(vectors, base, offsets, rule, workers)
    squared_norms += (offsets**2).sum(axis=1)[rule]
    shifted_cosines = cosines + compute_products(vectors, inflected, offsets, rule, workers)
    shifted_cosines /= np.sqrt(np.maximum(squared_norms, 1e-6))
    scale = min(np.quantile(shifted_cosines, 0.75) / TYPICAL_COSINE, MAX_THRESHOLD_SCALE) if len(rule) else 1
    margins = shifted_cosines - scale * np.concatenate(thresholds)
    precision = _estimate_rule_precision(rule, stem_letter, margins > 0)
    margins -= PRECISION_PENALTY * np.maximum(1 - precision / MIN_PRECISION, 0)
    weights = np.clip(margins / THRESHOLD_WIDTH, 0, 1) * np.maximum(cosines, MIN_PAIR_COSINE) * (cosines > 0)
    return Variants(*(column[weights > 0] for column in (inflected, base, rule, weights)))


def _estimate_rule_precision(
    rule: np.ndarray, stem_letter: np.ndarray, is_accepted: np.ndarray
) -> np.ndarray:
    """Return the accepted fraction of the pairs that have the same rule and stem letter next to the affix.

    The rule "d" -> "" is precise after "e" ("used") but not after "r" ("beard"). The pair itself counts as
    half accepted.
    """
    _, groups = np.unique(rule << 32 | stem_letter, return_inverse=True)
    return (np.bincount(groups, is_accepted)[groups] - is_accepted + 0.5) / np.bincount(groups)[groups]


def _compute_thresholds(
    inflected: np.ndarray, base: np.ndarray, counts: np.ndarray, binding: ConceptBinding | None
) -> np.ndarray:
    rare_thresholds: np.ndarray | float = RARE_THRESHOLD
    adjustments: np.ndarray | float = 0
    if binding is not None:
        senses, is_listed = binding.senses, binding.senses.sum(axis=1) > 0
        rare_thresholds = np.where(
            is_listed[base] & ~is_listed[inflected], UNLISTED_THRESHOLD, RARE_THRESHOLD
        )
        concepts = senses[inflected]
        is_linked = ((concepts + concepts @ binding.build_link_graph()) * senses[base]).sum(axis=1) > 0
        adjustments = np.where(is_linked, LINKED_ADJUSTMENT, UNLINKED_ADJUSTMENT)
        adjustments *= is_listed[inflected] & is_listed[base]
    reliability = compute_reliability(counts[inflected]) * compute_reliability(counts[base])
    return reliability * RELIABLE_THRESHOLD + (1 - reliability) * rare_thresholds + adjustments


def smooth_variants(
    vectors: np.ndarray,
    variants: Variants,
    counts: np.ndarray,
    listed_weights: np.ndarray,
    weight: float,
    workers: int,
) -> np.ndarray:
    """Average each word with its variants, each shifted by its rule's offset, and then separate them.

    `listed_weights` are 1 for the words whose vectors the lexicon has informed, and 0 for the others.
    """
    inflected, base, rule, pair_weights = variants
    offsets, word_count = variants.compute_offsets(vectors, counts, workers), len(vectors)
    reliability = np.maximum(compute_reliability(counts), MIN_LISTED_RELIABILITY * listed_weights)
    # Each pair gives an edge in both directions.
    targets, sources, edge_rules = np.r_[inflected, base], np.r_[base, inflected], np.r_[rule, rule]
    weights = np.tile(pair_weights, 2) * reliability[sources]
    weights *= weight / np.maximum(np.bincount(targets, weights), 1)[targets]
    shift_weights = OFFSET_WEIGHT * weights * np.repeat([1, -1], len(rule))
    vectors = sum_and_normalize(
        (reliability, vectors),
        (build_csr_matrix(weights, targets, sources, (word_count, word_count)), vectors),
        (build_csr_matrix(shift_weights, targets, edge_rules, (word_count, len(offsets))), offsets),
        workers=workers,
    )
    # A step along an orthogonal unit vector divides the cosine by sqrt(1 + step ** 2). The rarer word moves.
    excess = np.maximum(compute_products(vectors, inflected, vectors, base, workers) / MAX_VARIANT_COSINE, 1)
    steps = np.zeros(word_count)
    np.maximum.at(
        steps, inflected, np.sqrt(excess**2 - 1) * counts[base] / (counts[base] + counts[inflected])
    )
    steps *= 1 - (1 - LISTED_SEPARATION) * listed_weights
    rule_weights = pair_weights * np.bincount(rule)[rule]
    word_rules = build_csr_matrix(rule_weights, inflected, rule, (word_count, len(offsets)))
    directions = normalize_block(offsets)

    def separate_block(rows: slice) -> np.ndarray:
        return vectors[rows] + normalize_block(multiply_block(word_rules, directions, rows), steps[rows])

    return build_unit_rows(separate_block, vectors.shape, workers, out=vectors)
