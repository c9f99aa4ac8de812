"""Merges the replicas' deltas into an estimate of what sequential training on all their text would give.

Near its optimum, a vector covers the fraction 1 - exp(-a) of its distance to it, where a is the sum of the
learning rates times the curvature. The deltas of n replicas therefore add up to n (1 - exp(-a)), whereas
sequential training would move by 1 - exp(-n a). The sum is scaled by the ratio of the two, which is 1 for
small a and 1 / n for large a. The curvature varies 1000-fold between directions, so each eigenvector of the
Hessian has its own a, for each row.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from gensim_lexicon.distributed.deltas import add_packed_deltas, compute_overshoot, pack_bfloat16
from gensim_lexicon.training.kernel_inputs import KernelInputs
from gensim_lexicon.utils.arrays import make_slices

ROW_BATCH_SIZE = 512
OVERSHOOT_TOLERANCE = 0.05  # a direction that overshoots by less than this fraction is not damped
MAX_OUTPUT_GAIN = 0.5
GAIN_LOSS_RATIOS = 0.8, 1.0  # of the baseline loss. Between them, the gain rises from 0 to its maximum.
MIN_GAIN_PROGRESS = 0.2  # before this fraction of a run, the loss is high whether or not the model will fit
GAIN_OCCURRENCES = 150, 300  # of the median word in a run. Between them, the gain falls to 0.

# The sigmoid's derivative at one Huffman node. Those of a target and its negative samples add up to 1.
NODE_SLOPE = 0.3
MIN_INPUT_CURVATURE_FACTOR = 1.5
CORRELATED_CONTEXT_FRACTION = 0.4  # CBOW: the fraction of a window that is assumed to correct the same error
MAX_SAMPLE_ROWS = 1024
MAX_REPEAT_DISTANCE = 16


@dataclass(frozen=True)
class SparseUpdate:
    """Deltas for some rows of one weight matrix."""

    indices: np.ndarray  # ascending
    deltas: np.ndarray  # bfloat16, one row per index

    def __sizeof__(self) -> int:
        """Dask uses this to manage a worker's memory."""
        return sum(getattr(field, "nbytes", 0) for field in vars(self).values())


@dataclass(frozen=True)
class ReplicaUpdate(SparseUpdate):
    """One replica's deltas to one block of a matrix in one round."""

    step_sizes: np.ndarray  # per index: the learning rate times the row's update count
    second_moments: np.ndarray  # times a row's step size, this is its a
    trained_word_count: int


def get_weight_matrices(inputs: KernelInputs) -> dict[str, np.ndarray]:
    """Return the matrices that the kernel updates, by name."""
    matrices = {
        "vectors": inputs.vectors,
        "subword_sums": inputs.subwords.sums,
        "word_outputs": inputs.word_outputs,
        "node_outputs": inputs.node_outputs,
    }
    return {name: matrix for name, matrix in matrices.items() if matrix is not None}


def choose_output_gain(inputs: KernelInputs, mean_loss: float, progress: float, token_count: int) -> float:
    """Return the fraction by which to enlarge the output layer's deltas in a run of `token_count` tokens.

    In sequential training each layer benefits from the other's progress, and a replica sees only its own.
    The gain compensates for that if the model underfits: most words are rare, as in prose, or the last
    round's `mean_loss` is still high at the fraction `progress` of the run. A model that is going to fit
    catches up without it, and would be left with too much of its scale in the output layer.
    """
    # The loss of a model that ignores the context.
    baseline_loss = (inputs.negative + 1) * entr(np.array([1, inputs.negative]) / (inputs.negative + 1)).sum()
    if inputs.node_outputs is not None:
        baseline_loss += entr(inputs.token_frequencies / inputs.token_frequencies.sum()).sum()
    loss_factor = np.interp(mean_loss, np.multiply(GAIN_LOSS_RATIOS, baseline_loss), [0, 1])
    loss_factor *= progress >= MIN_GAIN_PROGRESS
    rarity_factor = np.interp(np.median(inputs.token_frequencies) * token_count, GAIN_OCCURRENCES, [1, 0])
    return MAX_OUTPUT_GAIN * float(max(loss_factor, rarity_factor))


def merge_block(replicas: list[dict[str, ReplicaUpdate]], output_gain: float = 0) -> dict[str, SparseUpdate]:
    """Merge one block of rows of each weight matrix over all replicas."""
    return {
        name: _merge_updates([block[name] for block in replicas], output_gain * name.endswith("outputs"))
        for name in replicas[0]
    }


def _merge_updates(updates: list[ReplicaUpdate], gain: float) -> SparseUpdate:
    all_indices = np.concatenate([update.indices for update in updates])
    indices = np.flatnonzero(np.bincount(all_indices)).astype(np.int32)
    positions = [indices.searchsorted(update.indices).astype(np.int32) for update in updates]
    word_counts = np.array([update.trained_word_count for update in updates])
    replica_weights = word_counts / max(word_counts.sum(), 1)
    damping = OvershootDamping(updates, positions, len(indices), replica_weights)
    # A row that one replica dominates, as in a burst, has converged there and gets no gain.
    scales = 1 + gain * (1 - 1 / damping.replica_counts)
    deltas = np.empty((len(indices), updates[0].deltas.shape[1]), np.uint16)
    buffer = np.empty((ROW_BATCH_SIZE, deltas.shape[1]), np.float32)
    for batch in make_slices(len(indices), ROW_BATCH_SIZE):
        sums = buffer[: len(indices[batch])]
        sums.fill(0)
        for update, rows in zip(updates, positions, strict=True):
            start, stop = rows.searchsorted(np.array([batch.start, batch.stop], np.int32))
            add_packed_deltas(sums, rows[start:stop] - batch.start, update.deltas[start:stop])
        damping.subtract_overshoot(sums, batch)
        if gain:
            sums *= scales[batch, None]
        pack_bfloat16(sums, deltas[batch])
    return SparseUpdate(indices, deltas)


class OvershootDamping:
    """Damps `row_count` summed deltas. The rows of `updates[i]` are at `positions[i]` among them."""

    def __init__(
        self,
        updates: list[ReplicaUpdate],
        positions: list[np.ndarray],
        row_count: int,
        replica_weights: np.ndarray,
    ) -> None:
        self._step_sizes, squared_steps = np.zeros((2, row_count), np.float32)
        for update, rows in zip(updates, positions, strict=True):
            self._step_sizes[rows] += update.step_sizes
            squared_steps[rows] += update.step_sizes**2
        # The effective number of replicas per row: 1 for a word that only one replica has read.
        self.replica_counts = np.maximum(self._step_sizes**2 / np.maximum(squared_steps, 1e-30), 1)
        second_moments = np.tensordot(replica_weights, [update.second_moments for update in updates], 1)
        eigenvalues, eigenvectors = np.linalg.eigh(second_moments)
        self._curvatures = np.ascontiguousarray(eigenvalues[::-1], np.float32)  # descending
        self._eigenvectors = np.ascontiguousarray(eigenvectors.T[::-1], np.float32)
        # Reused, because a Dask worker returns freed memory to the operating system immediately.
        self._buffers = np.empty((2, ROW_BATCH_SIZE * len(eigenvalues)), np.float32)

    def subtract_overshoot(self, sums: np.ndarray, batch: slice) -> None:
        step_sizes, replica_counts = self._step_sizes[batch], self.replica_counts[batch]
        max_foreign_step = (step_sizes - step_sizes / replica_counts).max()
        rank = np.count_nonzero(self._curvatures * max_foreign_step > 2 * OVERSHOOT_TOLERANCE)
        eigenvectors, overshoot = self._eigenvectors[:rank], self._buffers[0, : len(sums) * rank]
        overshoot = np.matmul(sums, eigenvectors.T, out=overshoot.reshape(len(sums), rank))
        compute_overshoot(overshoot, step_sizes, self._curvatures, replica_counts)
        sums -= np.matmul(overshoot, eigenvectors, out=self._buffers[1, : sums.size].reshape(sums.shape))


class Curvature(NamedTuple):
    """The Hessian of the loss for row i is approximately ``update_counts[i] * second_moments``."""

    update_counts: np.ndarray
    second_moments: np.ndarray  # vector_size × vector_size


class CurvatureEstimator:
    """Estimates the `Curvature` of each weight matrix.

    An output vector's Hessian is the sum of h hᵀ over the hidden vectors h that it was scored against. An
    input vector's is the same sum over output vectors. Each term is weighted by the sigmoid's derivative.
    """

    def __init__(self, inputs: KernelInputs) -> None:
        self._inputs, word_count = inputs, len(inputs.vectors)
        paths, paraphrases, subwords = inputs.paths, inputs.paraphrases, inputs.subwords
        self._node_slopes = self._injection_matrix = self._subword_gains = self._subword_incidence = None
        shape = word_count, word_count
        if paths.steps is not None:
            slopes = np.full(len(paths.steps), NODE_SLOPE, np.float32)
            self._node_slopes = sparse.csr_array((slopes, paths.steps // 2, paths.starts), shape)
        if paraphrases.starts is not None:
            self._injection_matrix = sparse.csr_array(
                (paraphrases.probabilities, paraphrases.words, paraphrases.starts), shape
            )
        if subwords.sums is not None and subwords.starts is not None:
            is_group = np.ones(subwords.starts[-1], np.float32)
            is_group[subwords.starts[:-1]] = 0  # a word's first entry is its own vector, not an n-gram group
            layout, shape = (subwords.rows, subwords.starts), (word_count, len(subwords.sums))
            self._subword_incidence = sparse.csr_array((is_group, *layout), shape)
            self._subword_gains = sparse.csr_array((is_group * subwords.gains, *layout), shape)

    def estimate_curvatures(self, word_counts: np.ndarray, sample: np.ndarray) -> dict[str, Curvature]:
        """Estimate for a text with these `word_counts`, by matrix name.

        `sample` holds word indices from that text, with -1 after each sentence. Both are after subsampling.
        """
        inputs, sample_words = self._inputs, sample[sample >= 0]
        context_size = self._compute_mean_context_size(sample)
        target_counts = input_counts = word_counts * (context_size if inputs.skip_gram else 1)
        if self._injection_matrix is not None:
            input_counts = input_counts + target_counts @ self._injection_matrix
        if inputs.lock_factors is not None:
            input_counts = input_counts * inputs.lock_factors
        correlated_words = 0 if inputs.skip_gram else CORRELATED_CONTEXT_FRACTION * context_size
        input_factor = max(MIN_INPUT_CURVATURE_FACTOR, correlated_words)
        hidden_moments = self._compute_hidden_moments(sample_words, context_size)
        output_moments = input_factor * self._compute_output_moments(sample_words)
        # A word that is absent from this text is still drawn as a negative sample, by its vocabulary count.
        frequencies = inputs.token_frequencies
        expected_counts = frequencies * target_counts.sum() / max(frequencies.sum(), 1e-30)
        curvatures = {
            "vectors": Curvature(input_counts, output_moments),
            "word_outputs": Curvature(np.maximum(target_counts, expected_counts), hidden_moments),
        }
        if self._subword_gains is not None:
            curvatures["subword_sums"] = Curvature(input_counts @ self._subword_gains, output_moments)
        if self._node_slopes is not None:
            curvatures["node_outputs"] = Curvature(target_counts @ self._node_slopes, hidden_moments)
        return curvatures

    def _compute_mean_context_size(self, sample: np.ndarray) -> float:
        max_size = self._inputs.mean_context_size
        lengths = np.diff(np.flatnonzero(sample < 0), prepend=-1, append=len(sample)) - 1
        return max(float(lengths @ np.minimum(lengths - 1, max_size) / max(lengths.sum(), 1)), 1)

    def _compute_hidden_moments(self, words: np.ndarray, context_size: float) -> np.ndarray:
        inputs, subwords = self._inputs, self._inputs.subwords
        positions, width = _sample_rows(np.arange(len(words))), 1 if inputs.skip_gram else round(context_size)
        contexts = words.take(positions[:, None] + np.arange(width) - width // 2, mode="wrap").ravel()
        # A prediction that was just trained has saturated the sigmoid, so its repeats add no curvature.
        weights = np.repeat(~_find_repeated_bigrams(words)[positions], width).astype(np.float32)
        weights /= width if inputs.cbow_mean else 1
        if subwords.scales is not None:
            weights *= subwords.scales[contexts]
        offsets, shape = np.arange(len(positions) + 1) * width, (len(positions), len(inputs.vectors))
        pooling = sparse.csr_array((weights, contexts, offsets), shape)
        hidden = pooling @ inputs.vectors
        if self._subword_incidence is not None:
            hidden += pooling @ self._subword_incidence @ subwords.sums
        return _compute_second_moments(hidden)

    def _compute_output_moments(self, words: np.ndarray) -> np.ndarray:
        inputs = self._inputs
        moments = np.zeros((inputs.vectors.shape[1],) * 2, np.float32)
        if inputs.word_outputs is not None:
            moments += _compute_second_moments(inputs.word_outputs[_sample_rows(words)])
        if inputs.node_outputs is not None and self._node_slopes is not None:
            nodes = self._node_slopes[words].indices
            slope_per_word = NODE_SLOPE * len(nodes) / max(len(words), 1)
            moments += _compute_second_moments(inputs.node_outputs[_sample_rows(nodes)]) * slope_per_word
        return moments


def _find_repeated_bigrams(words: np.ndarray) -> np.ndarray:
    """Return whether each word and its predecessor also occur in the last MAX_REPEAT_DISTANCE words."""
    is_repeat, bigrams = np.zeros(len(words), bool), words.astype(np.int64) << 32 | np.roll(words, 1)
    for distance in range(1, MAX_REPEAT_DISTANCE + 1):
        is_repeat[distance:] |= bigrams[distance:] == bigrams[:-distance]
    return is_repeat


def _compute_second_moments(vectors: np.ndarray) -> np.ndarray:
    sample = np.ascontiguousarray(_sample_rows(vectors))
    return sample.T @ sample / max(len(sample), 1)


def _sample_rows(array: np.ndarray) -> np.ndarray:
    return array[:: len(array) // MAX_SAMPLE_ROWS + 1]
