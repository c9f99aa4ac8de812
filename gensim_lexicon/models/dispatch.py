"""Chooses the loop that trains a model: ours on this machine, ours on a cluster, or gensim's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gensim.models.callbacks import CallbackAny2Vec

from gensim_lexicon.io.files import FilePath
from gensim_lexicon.io.saving import check_writable
from gensim_lexicon.models.auto_enrichment import expose_raw_vectors, prepare_enrichment, update_enrichment
from gensim_lexicon.models.cluster import Client, ClusterRun
from gensim_lexicon.models.gensim_compat import TRAINING_HOOKS, find_overrides
from gensim_lexicon.models.run import TrainingRun, warn_on_failure
from gensim_lexicon.training.loop import LoopConfig

if TYPE_CHECKING:
    from gensim_lexicon.models.base import LexiconModel


@contextmanager
def open_run(
    model: LexiconModel,
    sentences: Any,
    corpus_file: Any,
    client: Client,
    passes: int,
    config: LoopConfig,
    callbacks: Iterable[CallbackAny2Vec],
    checkpoint: FilePath | None,
) -> Iterator[TrainingRun]:
    """Open the corpus for `passes` passes, and yield a validated run that has trained nothing yet."""
    if checkpoint is not None:
        check_writable(checkpoint)
    with model._open_corpus(sentences, corpus_file, passes, model.workers, client, bool(callbacks)) as corpus:
        if config.schedule is not model.training_schedule:  # a resumed run is already prepared
            prepare_enrichment(model)
        run_class = ClusterRun if corpus.is_on_cluster else TrainingRun
        yield run_class(model, corpus, config, callbacks, checkpoint)


def needs_gensim_loop(model: LexiconModel) -> bool:
    """Raise a TypeError if it does, but has a setting that gensim's loop would ignore."""
    hooks = find_overrides(model, *TRAINING_HOOKS)
    settings = [name for name in model._kernel_only_settings if getattr(model, name) is not None]
    if hooks and settings:
        raise TypeError(
            f"{type(model).__name__} overrides {', '.join(hooks)}, so it is trained by gensim's loop, "
            f"which does not support {' or '.join(settings)}. Remove the setting or the override."
        )
    return bool(hooks)


def run_gensim_loop(model: LexiconModel, train: Callable[[], tuple[int, int]]) -> tuple[int, int]:
    """Call gensim's `train` on the raw vectors, and then enrich them."""
    prepare_enrichment(model)
    with expose_raw_vectors(model):
        trained_count, read_count = train()
    with warn_on_failure("enrichment"):
        update_enrichment(model, read_count)
    return trained_count, read_count
