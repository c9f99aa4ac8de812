"""One call of `train` or `resume`: connects a model to the epoch loop."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from gensim.models.callbacks import CallbackAny2Vec

from gensim_lexicon.corpus import Batch, Corpus
from gensim_lexicon.corpus.batches import has_context
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.models.auto_enrichment import prefetch_graphs, update_enrichment
from gensim_lexicon.models.enrichment import PendingUpdate
from gensim_lexicon.models.kernel_inputs import prepare_trainer
from gensim_lexicon.training.loop import EpochStats, LoopConfig, run_epochs
from gensim_lexicon.training.trainer import ResultCallback, TaskResult, TrainSettings

if TYPE_CHECKING:
    from gensim_lexicon.models.base import LexiconModel

logger = logging.getLogger(__name__)

DEFAULT_SENTENCE_LENGTH = 10  # tokens


@contextmanager
def warn_on_failure(step_name: str) -> Iterator[None]:
    """Turn an error after training into a warning, since a constructor that raised would lose the model."""
    try:
        yield
    except Exception as error:
        logger.debug("%s failed", step_name, exc_info=True)
        message = f"the model is trained, but {step_name} failed with {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


class TrainingRun:
    """Implements `LoopCallbacks` for a model. The constructor validates the model, and trains nothing."""

    def __init__(
        self,
        model: LexiconModel,
        corpus: Corpus,
        config: LoopConfig,
        callbacks: Iterable[CallbackAny2Vec],
        checkpoint: FilePath | None,
    ) -> None:
        self.model, self.corpus, self.config, self.schedule = model, corpus, config, config.schedule
        self.callbacks, self.checkpoint = list(callbacks), checkpoint
        self._pending_update: PendingUpdate | None = None
        self._is_first_run = not (model.train_count or self.schedule.epoch or self.schedule.batch)
        self._refresh_trainer()

    def check_corpus(self) -> None:
        if not self._matches_corpus_checksum():
            raise ValueError(
                "this is not the corpus that the interrupted run was training on: its checksum differs. "
                "If the corpus changes on every pass, as random walks do, pass `check_corpus=False`."
            )

    def run_schedule(self) -> tuple[int, int]:
        """Train to the end of the schedule, and return the numbers of tokens trained and read."""
        model = self.model
        model.add_lifecycle_event("train", msg=f"training {model} with {model.workers} workers")
        self._call_callbacks("on_train_begin")
        if self.callbacks:
            self._refresh_trainer()
        try:
            # A callback may change the vocabulary that the graphs are built for.
            with nullcontext() if self.callbacks else prefetch_graphs(model) as graphs:
                history = run_epochs(self.config, self)
        finally:
            self._commit_update()
        trained_count = sum(stats.trained for stats in history)
        read_count = sum(stats.words for stats in history)
        if read_count and not trained_count:
            logger.warning("nothing was trained: all %i words were unknown or subsampled away", read_count)
        message = f"trained on {read_count} raw words ({trained_count} effective words)"
        model.add_lifecycle_event("train", msg=message)
        model.train_count += bool(history)
        if not model._rereads_corpus:
            self.corpus.release_memory()
        with warn_on_failure("the step after the last epoch, which `resume` retries,"):
            update_enrichment(model, prefetched=graphs)
            model._finish_run(self.corpus)
            self.schedule.is_finalized = True
        self._call_callbacks("on_train_end")
        if self.checkpoint is not None:
            with warn_on_failure("saving the last checkpoint"):
                model.save(self.checkpoint)
        return trained_count, read_count

    def start_epoch(self) -> TrainSettings:
        model = self.model
        self._call_callbacks("on_epoch_begin")
        if self.callbacks:  # they may have changed any setting or array
            self._refresh_trainer()
        if self.corpus.size.words:
            self.schedule.words, self.schedule.sentences = self.corpus.size
        model.wv.norms = None
        if self.corpus.is_on_cluster:
            self._begin_update(None)
        token_count = self._estimate_run_tokens()
        return TrainSettings(
            model.alpha, model.min_alpha, int(model.workers), token_count, model.compute_loss
        )

    def train_epoch(self, settings: TrainSettings, on_result: ResultCallback) -> None:
        try:
            with closing(self.corpus.iter_batches()) as batches:
                tracked = self._check_contexts(self._track_updates(batches))
                tasks = self.schedule.iter_tasks(tracked, settings.max_task_size, settings.workers)
                self.trainer.train(tasks, self.word_indices, settings, on_result)
        finally:
            self.trainer.sync_weights()

    def finish_task(self, result: TaskResult, learning_rate: float) -> None:
        self.model.min_alpha_yet_reached = learning_rate
        if self.model._enrichment:
            self.model._enrichment.remaining_tokens -= result.task.batch.word_count
        if self.model.compute_loss:
            self.model.running_training_loss += result.loss

    def finish_epoch(self, stats: EpochStats, seconds: float) -> None:
        model = self.model
        model.total_train_time += seconds
        model.loss_history.append(stats.mean_loss)
        model._record_lexicon_losses(self.trainer.tables.edges.pop_losses())
        self._warn_on_size_mismatch()
        # An update sums its movement by epoch, so that callbacks and checkpoints do not change the result.
        if self._pending_update or self.callbacks or self.checkpoint is not None:
            self._commit_update()
        self._call_callbacks("on_epoch_end")
        if self.checkpoint is not None and not self.schedule.is_finished:
            model.save(self.checkpoint)

    def _refresh_trainer(self) -> None:
        self.trainer, encoding = prepare_trainer(self.model)
        self.word_indices = self.corpus.use_vocabulary(encoding)

    def _call_callbacks(self, event: str) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(self.model)

    def _matches_corpus_checksum(self) -> bool:
        with closing(self.corpus.iter_batches()) as batches:
            return self.schedule.matches_corpus_checksum(batches, self.word_indices)

    def _track_updates(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Read ahead to find the words of a small corpus, so that it costs no pass over all vectors."""
        if self.model._enrichment is None:
            return batches
        head, token_count = [], 0
        for batch in batches:
            head.append(batch)
            if (token_count := token_count + len(batch.ids)) > len(self.model.wv):
                break
        if token_count > len(self.model.wv) or self.trainer.tables.edges:
            self._begin_update(None)
        else:
            ids = np.concatenate([np.zeros(0, np.int32), *(batch.ids for batch in head)])
            self._begin_update(self.trainer.find_affected_words(self.word_indices[ids]))
        return chain(head, batches)

    def _begin_update(self, indices: np.ndarray | None) -> None:
        """Prepare an enriched model to train the words at `indices`, or any word if that is None."""
        model = self.model
        if model._enrichment:
            self._pending_update = model._enrichment.begin_update(model.wv, indices)

    def _commit_update(self) -> None:
        """Make `wv` reflect all training so far."""
        model, pending, self._pending_update = self.model, self._pending_update, None
        if pending and model._enrichment:
            model._enrichment.commit_update(model.wv, pending)
        model._clear_post_train()

    def _check_contexts(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Raise ValueError if a first run on the whole corpus has nothing to predict.

        Subsampling is ignored, since it leaves a tiny corpus without predictions by chance.
        """
        needs_context, token_count = self._is_first_run and not self.trainer.tables.edges, 0
        self._is_first_run = False
        for batch in batches:
            if needs_context:
                needs_context = not has_context(batch.ids, self.word_indices)
                token_count += batch.word_count
            yield batch
        if needs_context:
            self._reject_contextless_corpus(token_count)

    def _reject_contextless_corpus(self, token_count: int) -> None:
        """Raise ValueError if those tokens are the whole corpus that the vocabulary was built from."""
        if token_count >= self.model.wv.expandos["count"].sum():
            raise ValueError(
                f"nothing was trained: none of the corpus's {self.corpus.size.sentences:,} sentences "
                f"({token_count:,} tokens) has two words of the vocabulary, so no word has a context. "
                f"Each sentence must be a list of tokens, and a word must reach "
                f"`min_count={self.model.min_count}`."
            )

    def _estimate_run_tokens(self) -> int:
        """Until the corpus has been read, assume the mean sentence length that `build_vocab` measured."""
        model, schedule = self.model, self.schedule
        mean_length = (model.corpus_total_words or 0) / (model.corpus_count or 1) or DEFAULT_SENTENCE_LENGTH
        return int(schedule.epochs * (schedule.words or (schedule.sentences or 0) * mean_length))

    def _warn_on_size_mismatch(self) -> None:
        schedule, actual = self.schedule, self.corpus.size
        if (schedule.words or actual.words, schedule.sentences or actual.sentences) != actual:
            logger.warning(
                "epoch %i had %i words in %i sentences, but its learning rate was set for %s in %s",
                *(schedule.epoch, *actual, schedule.words, schedule.sentences),
            )
