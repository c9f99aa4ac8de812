"""The model's side of `client=`. Dask is imported only when one of these functions is called."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gensim_lexicon.corpus.readers import FileReader
from gensim_lexicon.corpus.sources import RawTextReader, create_reader
from gensim_lexicon.corpus.tokenization import Tokenization
from gensim_lexicon.models.gensim_compat import TRAINING_HOOKS, find_overrides
from gensim_lexicon.models.run import TrainingRun
from gensim_lexicon.training.loop import make_divergence_error
from gensim_lexicon.training.trainer import ResultCallback, TrainSettings
from gensim_lexicon.utils.validation import import_extra

if TYPE_CHECKING:
    import distributed

    from gensim_lexicon.distributed.sharding import ClusterCorpus
    from gensim_lexicon.distributed.trainer import ClusterTrainer
    from gensim_lexicon.models.base import LexiconModel

type Client = distributed.Client | None


def check_cluster_support(model: LexiconModel) -> None:
    name = type(model).__name__
    if hooks := find_overrides(model, *TRAINING_HOOKS):
        raise TypeError(f"{name} overrides {', '.join(hooks)}, which a cluster's workers would not call")
    if model._has_second_objective:
        raise TypeError(f"{name} has a second objective, which a cluster cannot train: omit `client=`")


@contextmanager
def open_cluster_corpus(
    client: Client, sentences: Any, corpus_file: Any, tokenization: Tokenization | None
) -> Iterator[ClusterCorpus]:
    import_extra("distributed", "dask")
    from dask.bag import Bag

    from gensim_lexicon.distributed.pool import WorkerPool
    from gensim_lexicon.distributed.sharding import ClusterCorpus

    is_bag = isinstance(sentences, Bag) and corpus_file is None
    source = sentences if is_bag else create_reader(sentences, corpus_file, 1, tokenization)
    reads_files = isinstance(source, RawTextReader) or (
        isinstance(source, FileReader) and source.limit is None
    )
    if not (is_bag or reads_files):
        raise TypeError(
            f"a cluster's workers read the corpus, and cannot read this {type(sentences).__name__}. "
            "Pass files as corpus_file, a RawText, or a Dask bag of lists of tokens."
        )
    with closing(WorkerPool(client)) as pool:
        pool.acquire_workers()
        yield pool.retry_on_worker_loss(lambda: ClusterCorpus(source, pool))


def count_tokens_on_cluster(client: Client, sentences: Any) -> int:
    with open_cluster_corpus(client, sentences, None, None) as corpus:
        corpus.pool.retry_on_worker_loss(corpus.prepare_shards)
        return corpus.size.words


class ClusterRun(TrainingRun):
    corpus: ClusterCorpus

    @cached_property
    def _cluster_trainer(self) -> ClusterTrainer:
        from gensim_lexicon.distributed.trainer import ClusterTrainer

        return ClusterTrainer(self.corpus)

    def train_epoch(self, settings: TrainSettings, on_result: ResultCallback) -> None:
        """Train a complete epoch, even if a local run was interrupted within it."""
        if self._is_first_run and not self.corpus.has_context:
            self._reject_contextless_corpus(self.corpus.size.words)
        if self.callbacks:  # they may have changed the weights that the workers hold copies of
            self._cluster_trainer.invalidate_replicas()
        try:
            self._cluster_trainer.train_epoch(self.trainer.tables, self.schedule, settings, on_result)
        except FloatingPointError:
            raise make_divergence_error(self.config, settings.alpha) from None
        if self._needs_weights():
            self._cluster_trainer.fetch_weights()
        if not self.schedule.epoch:
            self.schedule.checksum = self.corpus.checksum

    def _needs_weights(self) -> bool:
        """Return whether anything can read the model after this epoch, even if the next one fails.

        Only a constructor trains on the corpus object that it counted. If it fails, the caller gets no model.
        """
        has_reader = bool(self.callbacks or self._pending_update) or self.checkpoint is not None
        return has_reader or not self.corpus.is_counted or self.schedule.epoch + 1 == self.schedule.epochs

    def _matches_corpus_checksum(self) -> bool:
        """Until the first epoch ends, the schedule has no checksum of the complete corpus."""
        return not self.schedule.epoch or (self.corpus.checksum - self.schedule.checksum) % 2**64 == 0
