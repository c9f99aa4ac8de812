"""The position of a training run, in enough detail to resume it after an interruption."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gensim_lexicon.corpus import Batch, CorpusSize
from gensim_lexicon.corpus.batches import BATCH_SIZE, iter_batches
from gensim_lexicon.corpus.ids import compute_checksum
from gensim_lexicon.training.trainer import MIN_TASK_SIZE, Task, TaskResult


@dataclass
class Schedule:
    """The field names are keys in saved models."""

    epochs: int
    seed: int
    words: int | None  # tokens per epoch, if known
    sentences: int | None  # sentences per epoch, if known
    checkpoints: bool  # whether the run writes checkpoints
    epoch: int = 0
    batch: int = 0  # completed batches of this epoch
    checksum: int = 0  # of the completed batches of the first epoch
    is_finalized: bool = False  # whether the steps after the last epoch, such as enrichment, are done too

    @property
    def is_finished(self) -> bool:
        return self.epoch >= self.epochs

    def iter_tasks(self, batches: Iterable[Batch], max_size: int, workers: int = 1) -> Iterator[Task]:
        """Yield the remaining batches of this epoch, in chunks of at most `max_size` token ids."""
        consumed, completed_count = CorpusSize(), self.batch
        for batch_index, batch in enumerate(batches):
            if batch_index < completed_count:
                consumed = consumed.add_batch(batch)
                continue
            # A corpus of one batch stays on one thread, so that its result is deterministic.
            is_only_batch = (
                not batch_index
                and self._compute_progress(consumed.add_batch(batch)) * self.epochs >= self.epoch + 1 - 1e-9
            )
            size = min(max_size, self._compute_chunk_size(consumed, workers))
            is_split = not is_only_batch and len(batch.ids) > size
            chunks = list(iter_batches([batch.ids], size)) if is_split else [batch]
            for chunk_index, chunk in enumerate(chunks):
                start, consumed = self._compute_progress(consumed), consumed.add_batch(chunk)
                ends_batch = chunk_index == len(chunks) - 1
                checksum_ids = batch.ids if ends_batch and not self.epoch else None
                seed = self.derive_batch_seed(batch_index) ^ chunk_index << 48
                yield Task(chunk, seed, start, self._compute_progress(consumed), ends_batch, checksum_ids)

    def record_result(self, result: TaskResult) -> None:
        self.batch += result.task.ends_batch
        self.checksum += result.checksum

    def advance_epoch(self) -> None:
        self.epoch, self.batch = self.epoch + 1, 0

    def derive_batch_seed(self, batch_index: int) -> int:
        """The seed depends only on the position, so a resumed run draws the same random numbers."""
        key = b"%d %d %d" % (self.seed, self.epoch, batch_index)
        return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest())

    def matches_corpus_checksum(self, batches: Iterable[Batch], indices: np.ndarray) -> bool:
        """Return whether `batches` holds the sentences that the run started on."""
        completed = batches if self.epoch else islice(batches, self.batch)
        return (
            sum(compute_checksum(batch.ids, indices) for batch in completed) % 2**64 == self.checksum % 2**64
        )

    def _compute_progress(self, consumed: CorpusSize) -> float:
        """Return the fraction of the run that is complete after `consumed` of this epoch."""
        fraction = consumed.words / self.words if self.words else consumed.sentences / (self.sentences or 1)
        return (self.epoch + min(fraction, 1)) / self.epochs

    def _compute_chunk_size(self, consumed: CorpusSize, workers: int) -> int:
        """Chunks shrink toward the end of the epoch, so that the workers finish together."""
        remaining = int(self.words or 0) - consumed.words  # gensim accepts a float as `total_words`
        return max(remaining // (4 * workers), MIN_TASK_SIZE) if workers > 1 and remaining > 0 else BATCH_SIZE
