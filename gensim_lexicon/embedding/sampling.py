"""Samples the pairs of texts that train a text encoder. A text is a range of one array of token ids."""

from collections.abc import Callable, Iterable, Iterator
from math import ceil, sqrt
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.bags import multiply
from gensim_lexicon.embedding.contrastive import BATCH_SIZE, PairBatch
from gensim_lexicon.utils.arrays import compute_offsets, concatenate_ranges, make_slices, normalize_rows

MAX_SAMPLE_CHARACTERS = 100_000_000
MIN_ITEM_CHARACTERS = 400  # the cost of a shorter text, which bounds the number of texts
MAX_PASSAGE_LENGTH = 400  # tokens
MAX_SHORT_LENGTH = 40  # a short text is paired with its neighbors, and a longer one with its own spans

MIN_SPAN_LENGTH, MAX_SPAN_LENGTH = 2, 12
LEADING_SPAN_PROBABILITY = 0.5  # a text often starts with its title
SPAN_BATCHES_PER_MILLION_TOKENS = 60  # at one million; it grows as the square root
SPAN_TEMPERATURE = 0.15

NEIGHBOR_COUNT, MAX_NEIGHBOR_FRACTION = 20, 0.01
NEIGHBOR_BLOCK_SIZE, MAX_NEIGHBOR_BLOCKS = 12_000, 2  # the search is exact within a random block
NEIGHBOR_EPOCHS, MAX_NEIGHBOR_BATCHES = 10, 250
NEIGHBOR_TEMPERATURE = 0.3

SUPERVISED_EPOCHS = 10
SUPERVISED_TEMPERATURE = 0.1
MIN_SUPERVISED_BATCHES, MAX_SUPERVISED_BATCHES = 50, 2000


class Ranges(NamedTuple):
    """Texts, each with the group within which texts are no negatives for each other."""

    starts: np.ndarray
    lengths: np.ndarray
    groups: np.ndarray

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def append_ranges(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def clip_lengths(self, max_length: int) -> Self:
        return self._replace(lengths=np.minimum(self.lengths, max_length))

    def split_passages(self) -> Self:
        """Drop the empty texts, and divide each long one into passages of nearly equal length."""
        counts = -(-self.lengths // MAX_PASSAGE_LENGTH)
        texts = self.select_rows(np.repeat(np.arange(len(counts)), counts))
        positions, counts = concatenate_ranges(0 * counts, counts), np.repeat(counts, counts)
        begins, ends = (texts.lengths * (positions + step) // counts for step in (0, 1))
        return type(self)(texts.starts + begins, ends - begins, texts.groups)


class PairSource(NamedTuple):
    sample_batch: Callable[[], PairBatch]
    batch_count: int


def sample_items[Item](
    items: Iterable[Item], count_characters: Callable[[Item], int], rng: np.random.Generator
) -> list[Item]:
    """Return all the items or, beyond `MAX_SAMPLE_CHARACTERS`, a uniform sample. Iterates once."""
    sample: list[tuple[float, int, Item]] = []
    total, probability = 0, 1.0
    for item in items:
        if (key := rng.random()) < probability:
            sample.append((key, max(count_characters(item), MIN_ITEM_CHARACTERS), item))
            total += sample[-1][1]
        if total > MAX_SAMPLE_CHARACTERS and len(sample) > 1:
            sample.sort(key=lambda entry: entry[0])
            while total > 0.9 * MAX_SAMPLE_CHARACTERS and len(sample) > 1:
                probability, size, _ = sample.pop()
                total -= size
    return [item for *_, item in sample]


class PairSampler:
    """Collects sources of pairs, each with a number of batches that follows from its size."""

    def __init__(
        self, ids: np.ndarray, weights: np.ndarray, passages: Ranges, rng: np.random.Generator
    ) -> None:
        self._ids, self._weights, self._passages, self._rng = ids, weights, passages, rng
        self._sources: list[PairSource] = []

    @property
    def batch_count(self) -> int:
        return sum(source.batch_count for source in self._sources)

    def iter_batches(self) -> Iterator[PairBatch]:
        schedule = [source for source in self._sources for _ in range(source.batch_count)]
        return (schedule[index].sample_batch() for index in self._rng.permutation(len(schedule)))

    def add_spans(self) -> None:
        """Pair a span with its passage. Half of the passages omit the span, so topics count besides words."""
        passages, rng = self._passages.select_rows(self._passages.lengths > MAX_SHORT_LENGTH), self._rng

        def sample_batch() -> PairBatch:
            positives = passages.select_rows(self._sample_rows(len(passages.starts)))
            count = len(positives.starts)
            lengths = rng.integers(MIN_SPAN_LENGTH, MAX_SPAN_LENGTH + 1, count)
            offsets = rng.integers(positives.lengths - lengths + 1)
            offsets[rng.random(count) < LEADING_SPAN_PROBABILITY] = 0
            spans = Ranges(positives.starts + offsets, lengths, positives.groups)
            batch = self._build_batch(spans, positives, SPAN_TEMPERATURE)
            omitted_lengths = lengths * rng.integers(2, size=count)
            batch.bags.data[concatenate_ranges(batch.bags.indptr[count:-1] + offsets, omitted_lengths)] = 0
            return batch

        batch_count = ceil(SPAN_BATCHES_PER_MILLION_TOKENS * sqrt(passages.lengths.sum() / 1e6))
        self._sources.append(PairSource(sample_batch, batch_count))

    def add_neighbors(self, features: sparse.csr_array, vectors: np.ndarray) -> None:
        """Pair a short text with one of its nearest short texts."""
        rows = self._rng.permutation(np.flatnonzero(self._passages.lengths <= MAX_SHORT_LENGTH))
        texts = self._passages.select_rows(rows[: MAX_NEIGHBOR_BLOCKS * NEIGHBOR_BLOCK_SIZE])
        count = len(texts.starts)
        if not (neighbor_count := min(NEIGHBOR_COUNT, int(MAX_NEIGHBOR_FRACTION * count))):
            return
        vectors = normalize_rows(multiply(self._build_bags(texts) @ features, vectors))
        blocks = np.array_split(np.arange(count), ceil(count / NEIGHBOR_BLOCK_SIZE))
        neighbors = np.vstack([block[_find_neighbors(vectors[block], neighbor_count)] for block in blocks])

        def sample_batch() -> PairBatch:
            rows = self._sample_rows(count)
            positives = texts.select_rows(neighbors[rows, self._rng.integers(neighbor_count, size=len(rows))])
            return self._build_batch(texts.select_rows(rows), positives, NEIGHBOR_TEMPERATURE)

        batch_count = min(ceil(NEIGHBOR_EPOCHS * count / BATCH_SIZE), MAX_NEIGHBOR_BATCHES)
        self._sources.append(PairSource(sample_batch, batch_count))

    def add_pairs(self, texts: Ranges) -> None:
        """Pair each even text with the next one."""
        count = len(texts.starts) // 2

        def sample_pairs() -> tuple[Ranges, Ranges]:
            rows = 2 * self._sample_rows(count)
            return texts.select_rows(rows), texts.select_rows(rows + 1)

        self._add_supervised(sample_pairs, count)

    def add_groups(self, texts: Ranges, weights: np.ndarray | None = None) -> None:
        """Pair a text with another of its group. An anchor's probability is proportional to its weight."""
        order = np.argsort(texts.groups, kind="stable")
        texts = texts.select_rows(order)
        begins, ends = (
            texts.groups.searchsorted(texts.groups),
            texts.groups.searchsorted(texts.groups, "right"),
        )
        weights = (ends - begins > 1) * (1.0 if weights is None else weights[order].astype(float))
        totals, batch_size = np.cumsum(weights), min(BATCH_SIZE, int(np.count_nonzero(weights)))

        def sample_pairs() -> tuple[Ranges, Ranges]:
            rows = totals.searchsorted(self._rng.random(batch_size) * totals[-1], "right")
            sizes = ends[rows] - begins[rows]
            others = begins[rows] + (rows - begins[rows] + self._rng.integers(1, sizes)) % sizes
            return texts.select_rows(rows), texts.select_rows(others)

        self._add_supervised(sample_pairs, weights.sum())

    def _add_supervised(self, sample_pairs: Callable[[], tuple[Ranges, Ranges]], pair_count: float) -> None:
        """A few pairs are too few negatives for each other, so the starts of passages fill their batch.

        A passage that contains a one-token text of the batch, such as a name, is no negative.
        """

        def sample_batch() -> PairBatch:
            anchors, positives = sample_pairs()
            rows = self._sample_rows(len(self._passages.starts))[: BATCH_SIZE - len(anchors.starts)]
            negatives = self._passages.select_rows(rows).clip_lengths(MAX_SPAN_LENGTH)
            is_name = np.zeros(len(self._weights), np.float32)
            is_name[self._ids[np.append(*(x.starts[x.lengths == 1] for x in (anchors, positives)))]] = 1
            negatives = negatives.select_rows(self._build_bags(negatives) @ is_name == 0)
            return self._build_batch(anchors, positives.append_ranges(negatives), SUPERVISED_TEMPERATURE)

        if pair_count:
            batch_count = ceil(SUPERVISED_EPOCHS * pair_count / BATCH_SIZE)
            batch_count = min(max(batch_count, MIN_SUPERVISED_BATCHES), MAX_SUPERVISED_BATCHES)
            self._sources.append(PairSource(sample_batch, batch_count))

    def _sample_rows(self, count: int) -> np.ndarray:
        return self._rng.choice(count, min(count, BATCH_SIZE), replace=False)

    def _build_batch(self, anchors: Ranges, candidates: Ranges, temperature: float) -> PairBatch:
        texts = anchors.append_ranges(candidates).clip_lengths(MAX_PASSAGE_LENGTH)
        return PairBatch(self._build_bags(texts), texts.groups, len(anchors.starts), temperature)

    def _build_bags(self, texts: Ranges) -> sparse.csr_array:
        """Return a row per text, with an entry for each token in order."""
        indices = self._ids[concatenate_ranges(texts.starts, texts.lengths)]
        shape = len(texts.starts), len(self._weights)
        return sparse.csr_array((self._weights[indices], indices, compute_offsets(texts.lengths)), shape)


def _find_neighbors(vectors: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` other rows with the highest dot product, for each row."""
    neighbors = []
    for batch in make_slices(len(vectors), BATCH_SIZE):
        cosines = vectors[batch] @ vectors.T
        np.fill_diagonal(cosines[:, batch], -np.inf)
        neighbors.append(np.argpartition(cosines, -count)[:, -count:].copy())
    return np.vstack(neighbors)
