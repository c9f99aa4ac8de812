"""Chooses the approximations of standard word2vec that speed up the kernel. See docs/how-it-works.md."""

import math
from dataclasses import dataclass

import numpy as np

from gensim_lexicon.training.kernel_inputs import KernelInputs

CORE_CACHE_BYTES = 1 << 19
SHARED_CACHE_BYTES = 1 << 23
MAX_GROUPED_TARGETS = 6  # the kernel's limit
MAX_NEGATIVE_WEIGHT = 2.75
MAX_WEIGHTED_ALPHA = 0.05  # above this learning rate, weighted negative samples could make training diverge
MAX_FEEDBACK = 0.2  # training can diverge from about 0.8
CONVERGENCE_COUNT = 10_000  # occurrences in a run after which a word's vector improves little


@dataclass(frozen=True)
class ApproximationConfig:
    """If the first two fields equal `negative`, the defaults give standard word2vec."""

    scored_negatives: int  # of a minibatch, weighted so that each target has a total of `negative`
    fresh_negatives: int  # those of them that are newly drawn; the others are reused
    min_gradient: float = 0  # a negative sample's smaller gradient is applied at this size, but less often
    block_size: int = 1  # CBOW: targets that are trained before their context vectors are updated
    max_word_step: float = math.inf  # CBOW: bounds alpha * the number of errors that a word gets in a block
    max_repeat_fraction: float = 1  # a block with more recently seen bigrams shares no negative samples
    minibatch: int = 1  # predictions that are trained together and share their negative samples
    grouped_targets: int = 1  # skip-gram: targets of one input word that share its negative samples
    max_fused_alpha: float = 0  # below this learning rate, one pass sums errors and updates shared samples
    local_rows: int = 0  # the most frequent rows of each matrix, of which each thread trains a copy
    local_nodes: int = 0  # the same for the top nodes of the Huffman tree
    top_nodes: int = 0  # top nodes of the Huffman tree, which only some predictions update
    input_sync_interval: int = 1  # uses of a thread-local input vector between syncs with the model
    output_sync_interval: int = 1  # the same for an output vector or a tree node
    sync_share: float = 1  # the fraction of a thread-local row's updates that is added to the model
    flush_interval: int = 1  # subwords: targets trained before the cached updates are added to the n-grams


def choose_approximations(
    inputs: KernelInputs, alpha: float, workers: int, token_count: int
) -> ApproximationConfig:
    """Choose the approximations for a run that reads `token_count` tokens over all its epochs."""
    occurrences = inputs.token_frequencies * token_count
    sync_interval, sync_share = _choose_sync_policy(inputs, alpha, workers)
    flush_interval = _choose_flush_interval(inputs, alpha, workers)
    block_size = min(_choose_block_size(inputs, alpha, occurrences), flush_interval)
    minibatch, reuse_count = _choose_negative_sharing(inputs) if block_size >= 16 else (1, 1)
    # When even the median word nearly converges, the variance from reuse and staleness limits the accuracy.
    converges = np.median(occurrences) > CONVERGENCE_COUNT / 2
    grouped_targets, scored_negatives = _choose_target_grouping(inputs, alpha, minibatch)
    # With fused updates, alpha² times this bounds the fraction of other hidden vectors in an input's error.
    negative_weight = grouped_targets * inputs.negative / max(scored_negatives, 1)
    feedback = inputs.negative * negative_weight * inputs.mean_context_size
    node_uses = occurrences.sum() / np.arange(1, len(occurrences) + 1)  # an estimate; every path has the root

    def count_local_rows(uses: np.ndarray) -> int:
        return _count_local_rows(inputs, workers, uses, sync_interval, sync_share) if workers > 1 else 0

    return ApproximationConfig(
        scored_negatives=scored_negatives,
        fresh_negatives=scored_negatives if converges else -(-scored_negatives // reuse_count),
        min_gradient=0.01 / max(alpha, 0.04),  # bounds the step of a gradient that was raised to this size
        block_size=block_size,
        max_word_step=0.5,
        max_repeat_fraction=0.3,
        minibatch=minibatch,
        grouped_targets=grouped_targets,
        max_fused_alpha=math.sqrt(MAX_FEEDBACK / max(feedback, 1)),
        local_rows=0 if converges else count_local_rows(occurrences),
        local_nodes=count_local_rows(node_uses),
        top_nodes=int(np.count_nonzero(node_uses > 50 * CONVERGENCE_COUNT)),
        input_sync_interval=sync_interval,
        # One use carries several errors for an input vector in CBOW, and for an output vector in skip-gram.
        output_sync_interval=(
            max(sync_interval // 3, 2) if inputs.skip_gram and inputs.negative else 4 * sync_interval
        ),
        sync_share=sync_share,
        flush_interval=flush_interval,
    )


def _choose_block_size(inputs: KernelInputs, alpha: float, occurrences: np.ndarray) -> int:
    """Input vectors are stale within a block: no prediction sees the updates of the others.

    So a block must be a tiny fraction of the run, and most of its words must occur in it only once. At a high
    learning rate with a large window, it must be shorter still.
    """
    token_count = max(occurrences.sum(), 1)
    collision_probability = max(np.square(occurrences).sum() / token_count**2, 1e-9)  # of two random tokens
    stability_limit = 128 if inputs.skip_gram or alpha * inputs.mean_context_size <= 1 else 1 / alpha
    # The cache must hold each target's hidden vector or path. 64 long rows would conflict in its sets.
    fits_cache = 128 * inputs.vectors[0].nbytes <= CORE_CACHE_BYTES // 2 and not inputs.paths.max_length
    cache_limit = 128 if fits_cache else 60
    return max(int(min(stability_limit, cache_limit, token_count / 16_000, 0.5 / collision_probability)), 1)


def _choose_negative_sharing(inputs: KernelInputs) -> tuple[int, int]:
    """Return the minibatch size, and the number of minibatches that use each negative sample.

    Larger CBOW windows make nearby hidden vectors more correlated, so shared negatives give less signal.
    """
    window = 1 if inputs.skip_gram else inputs.window
    # In a small vocabulary one word is drawn several times per minibatch, and its update would overshoot.
    is_large_enough = len(inputs.vectors) >= 10 * inputs.negative
    can_share = inputs.supports_minibatches and is_large_enough and window <= 32
    minibatch = 1 if not can_share else 2 if window > 16 else 4
    # Reuse saves only cache misses, which a small model does not have.
    reuse_count = 1 if inputs.vectors.nbytes <= SHARED_CACHE_BYTES or window > 12 else 2 if window > 8 else 5
    return minibatch, reuse_count


def _choose_target_grouping(inputs: KernelInputs, alpha: float, minibatch: int) -> tuple[int, int]:
    """Return `grouped_targets` and `scored_negatives`.

    Fewer samples with larger weights add variance. The kernel cancels most of it in skip-gram, where the
    samples have similar gradients. In CBOW it would cost accuracy.
    """
    if not inputs.skip_gram or minibatch == 1 or alpha > MAX_WEIGHTED_ALPHA:
        return 1, inputs.negative
    group_count = math.ceil(inputs.mean_context_size / MAX_GROUPED_TARGETS)
    grouped_targets = math.ceil(inputs.mean_context_size / group_count)
    return grouped_targets, math.ceil(grouped_targets * inputs.negative / MAX_NEGATIVE_WEIGHT)


def _choose_sync_policy(inputs: KernelInputs, alpha: float, workers: int) -> tuple[int, float]:
    """Return the sync interval and `sync_share`.

    Threads do not see each other's local updates, so too many of them would overshoot when summed. An
    interval under 4 would save no time, so with many threads each adds only a fraction of its updates.
    """
    safe_interval = 3.2 / max(_estimate_step_size(inputs, alpha), 0.2) / max(workers - 1, 1)
    return max(int(safe_interval), 4), min(safe_interval / 4, 1)


def _choose_flush_interval(inputs: KernelInputs, alpha: float, workers: int) -> int:
    """Until the cache is flushed, words that share n-grams each correct the same error, and can overshoot."""
    overlap = inputs.subwords.overlap  # a large overlap comes from a few n-grams, with correlated updates
    return (
        int(1.6 / max(_estimate_step_size(inputs, alpha) * workers * overlap * (1 + 4 * overlap), 4e-4)) + 1
    )


def _estimate_step_size(inputs: KernelInputs, alpha: float) -> float:
    """Return the relative size of the update that one occurrence makes to an input vector."""
    return alpha * inputs.window * (1 if inputs.cbow_mean and not inputs.skip_gram else 2.5)


def _count_local_rows(
    inputs: KernelInputs, workers: int, uses: np.ndarray, sync_interval: int, sync_share: float
) -> int:
    """Count the rows that the run syncs at least 100 times, capped so that most of the model is never stale.

    If `sync_share` discards part of their updates, the rows must be frequent enough to converge anyway.
    """
    min_syncs = 500 if inputs.skip_gram else 100
    min_uses = min_syncs * sync_interval if sync_share == 1 else CONVERGENCE_COUNT / sync_share
    frequent_count = int(np.count_nonzero(uses >= min_uses))
    word_count = len(inputs.vectors)
    # The copies add at most a quarter to each matrix in total, or 4 MB per matrix and thread.
    memory_limit = max(word_count // (8 * workers), (2 << 20) // inputs.vectors[0].nbytes)
    return min(frequent_count, word_count // 8, memory_limit, 8192)
