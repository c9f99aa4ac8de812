"""Typed edges between words, which define the auxiliary objective of the joint models."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gensim_lexicon.kernels.alias import build_alias_table

# An edge's type is PREDICT, ATTRACT, or TRANSLATE plus its relation index.
PREDICT = 0  # the head's input vector predicts the tail, as in skip-gram
ATTRACT = 1  # minimizes the distance between the two input vectors
TRANSLATE = 2  # TransE: head + relation must be closer to the tail, by a margin, than in a corrupted triple
OBJECTIVES = ("prediction", "category", "relation")
MAX_EDGE_ALPHA = 0.15  # an `alpha_multiplier` above 1 raises the learning rate to at most this


class Edges(NamedTuple):
    """Parallel arrays. An edge's weight is its expected number of SGD steps per epoch."""

    heads: np.ndarray
    tails: np.ndarray
    types: np.ndarray
    weights: np.ndarray

    @classmethod
    def make_empty(cls) -> Edges:
        return cls(*np.zeros((4, 0), np.int32))

    @classmethod
    def concatenate(cls, parts: list[Edges]) -> Edges:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, indices: np.ndarray) -> Edges:
        """Select edges by index or by boolean mask."""
        return Edges(*(column[indices] for column in self))

    def with_type(self, edge_type: int) -> Edges:
        return self._replace(types=np.full(len(self.heads), edge_type))


@dataclass(frozen=True)
class EdgeTable:
    """Edges in the kernel's layout, and the losses that the kernel reports for them."""

    rows: np.ndarray | None = None  # (head, tail, type)
    alias_table: np.ndarray | None = None  # samples the rows by weight
    relations: np.ndarray | None = None  # a vector per relation, trained in place
    steps_per_word: float = 0  # per token after subsampling
    alpha_multiplier: float = 1  # the edges' learning rate relative to the corpus's
    margin: float = 1
    _losses: list[list[tuple[float, int]]] = field(default_factory=list)

    def __len__(self) -> int:
        return 0 if self.rows is None else len(self.rows)

    def clip_learning_rate(self, alpha: float) -> EdgeTable:
        """Return a table that is stable in a run that starts at `alpha`. It shares this table's losses."""
        max_multiplier = max(MAX_EDGE_ALPHA / max(alpha, 1e-9), 1)
        return replace(self, alpha_multiplier=min(self.alpha_multiplier, max_multiplier))

    def add_losses(self, losses: list[tuple[float, int]]) -> None:
        """Record one batch's (summed loss, step count) for each objective. Thread-safe."""
        self._losses.append(losses)

    def pop_losses(self) -> dict[str, float]:
        """Return the mean loss per step of each objective that was trained since the last call."""
        sums = np.reshape(self._losses, (-1, len(OBJECTIVES), 2)).sum(axis=0).tolist()
        self._losses.clear()
        return {name: total / count for name, (total, count) in zip(OBJECTIVES, sums, strict=True) if count}


def build_edge_table(
    parts: list[Edges],
    token_count: float,
    relations: np.ndarray | None = None,
    margin: float = 1,
    alpha_multiplier: float = 1,
) -> EdgeTable:
    """`token_count` is the number of tokens per epoch after subsampling."""
    edges = Edges.concatenate(parts)
    if not edges.weights.any():
        return EdgeTable()
    weights = edges.weights.astype(np.float64)
    return EdgeTable(
        rows=np.column_stack([edges.heads, edges.tails, edges.types]).astype(np.int32),
        alias_table=build_alias_table(weights),
        relations=relations,
        steps_per_word=weights.sum() / max(token_count, 1),
        alpha_multiplier=alpha_multiplier,
        margin=margin,
    )
