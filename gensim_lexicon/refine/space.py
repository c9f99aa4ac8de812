"""`Space`: the transform from raw vectors to the coordinates of enriched vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gensim_lexicon.embedding.weighting import build_whitening_matrix
from gensim_lexicon.refine.blocks import build_unit_rows, normalize_block, run_blocks, sum_blocks
from gensim_lexicon.utils.arrays import compute_row_norms, normalize_rows

OUTPUT_WEIGHT, WHITENING_STRENGTH = 0.5, 0.3
MIN_RELATIVE_VARIANCE = 1e-2  # keeps the whitening matrix well conditioned
DISTANCE_SAMPLE_SIZE = 1000
APPROACH_FRACTIONS = (0.8 ** np.arange(24)).tolist()


class Space(NamedTuple):
    """Maps the direction u of a raw vector to that of ``(u - mean) @ matrix``, and keeps its norm.

    `mean` is inside the unit sphere and `matrix` is positive definite, so the map is invertible.
    """

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def create_identity(cls, vector_size: int) -> Space:
        """Return the space of the raw vectors themselves."""
        return cls(np.zeros(vector_size, np.float32), np.eye(vector_size, dtype=np.float32))

    @property
    def is_identity(self) -> bool:
        return not self.mean.any() and np.array_equal(self.matrix, np.eye(len(self.mean)))

    def transform(self, raw: np.ndarray) -> np.ndarray:
        """Return raw vectors in this space."""
        if self.is_identity:
            return raw.copy()
        norms = compute_row_norms(raw)[:, None]
        return normalize_rows((raw - norms * self.mean) @ self.matrix) * norms

    def invert_transform(self, vectors: np.ndarray) -> np.ndarray:
        """Return the raw vectors that `transform` maps to `vectors`."""
        return vectors.copy() if self.is_identity else self._invert_with(np.linalg.inv(self.matrix), vectors)

    def convert_in_place(self, vectors: np.ndarray, target: Space, workers: int) -> None:
        """Replace vectors of this space by the vectors of `target` that have the same raw vectors."""
        inverse = np.linalg.inv(self.matrix)

        def convert_block(rows: slice) -> None:
            vectors[rows] = target.transform(self._invert_with(inverse, vectors[rows]))

        if target is not self:
            run_blocks(convert_block, vectors.shape, workers)

    def _invert_with(self, inverse: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        directions = normalize_rows(vectors @ inverse)
        # The distance from `mean`, along each direction, to the unit sphere.
        projections = directions @ self.mean
        distances = np.sqrt(projections**2 + max(1 - self.mean @ self.mean, 0)) - projections
        return (self.mean + distances[:, None] * directions) * compute_row_norms(vectors)[:, None]

    def interpolate_toward(self, other: Space, fraction: float) -> Space:
        """Return this space at `fraction` 0, and `other` at 1."""
        return Space(*(start + fraction * (end - start) for start, end in zip(self, other, strict=True)))

    def step_toward(self, target: Space, raw: np.ndarray, max_distance: float) -> Space:
        """Return the space nearest to `target` that moves `raw` by a summed distance up to `max_distance`."""
        sample = raw[:: len(raw) // DISTANCE_SAMPLE_SIZE + 1]
        max_fraction = max_distance / max(float(compute_row_norms(raw).sum()), 1e-30)
        start, limit = self.transform(sample), max_fraction * float(compute_row_norms(sample).sum())
        for fraction in APPROACH_FRACTIONS:
            space = target if fraction == 1 else self.interpolate_toward(target, fraction)
            if not compute_row_norms(space.transform(sample) - start).sum() > limit:
                return space
        return self


def fit_space(
    inputs: np.ndarray,
    outputs: np.ndarray | None,
    sample: np.ndarray,
    workers: int = 1,
    whitening_strength: float = WHITENING_STRENGTH,
) -> tuple[np.ndarray, Space]:
    """Fit centering and partial ZCA whitening on the words at the indices `sample`.

    Return each word's unit vector in the space, and the space. A word's output vector is added to its input
    vector unless it is zero. Neither needs to be normalized.
    """
    input_mean = _compute_mean_direction(inputs, sample, workers)
    output_mean = 0 if outputs is None else _compute_mean_direction(outputs, sample, workers)

    def combine_vectors(rows: slice | np.ndarray) -> np.ndarray:
        block = _center_directions(inputs[rows], input_mean)
        if outputs is not None:
            block += OUTPUT_WEIGHT * _center_directions(outputs[rows], output_mean)
        return block

    matrix = _fit_whitening(combine_vectors, sample, whitening_strength, workers)
    vectors = build_unit_rows(lambda rows: combine_vectors(rows) @ matrix, inputs.shape, workers)
    return vectors, Space(input_mean, matrix)


def whiten_in_place(vectors: np.ndarray, sample: np.ndarray, strength: float, workers: int) -> None:
    """Apply partial ZCA whitening without centering, fitted on the rows `sample`, and renormalize."""
    matrix = _fit_whitening(vectors.__getitem__, sample, strength, workers)
    build_unit_rows(lambda rows: vectors[rows] @ matrix, vectors.shape, workers, out=vectors)


def _fit_whitening(
    get_rows: Callable[[np.ndarray], np.ndarray], sample: np.ndarray, strength: float, workers: int
) -> np.ndarray:
    gram = sum_blocks(lambda rows: (block := get_rows(rows)).T @ block, sample, workers)
    variances, axes = np.linalg.eigh(gram.astype(np.float64))
    variances = np.maximum(variances / max(variances.mean(), 1e-30), MIN_RELATIVE_VARIANCE)
    return build_whitening_matrix(axes, variances, strength, symmetric=True).astype(np.float32)


def _compute_mean_direction(vectors: np.ndarray, sample: np.ndarray, workers: int) -> np.ndarray:
    """Return the mean of the unit vectors at the indices `sample`. Zero vectors are ignored."""

    def sum_directions(rows: np.ndarray) -> np.ndarray:
        block = normalize_block(vectors[rows])
        return np.r_[block.sum(axis=0, dtype=np.float64), np.count_nonzero(compute_row_norms(block))]

    totals = sum_blocks(sum_directions, sample, workers)
    return (totals[:-1] / max(totals[-1], 1)).astype(np.float32)


def _center_directions(vectors: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
    """Return the unit vectors minus `mean`. A zero vector stays zero."""
    directions = normalize_block(vectors)
    is_zero = compute_row_norms(directions) == 0
    directions -= mean
    directions[is_zero] = 0
    return directions
