"""When a model enriches its vectors: it follows the `enrich` setting before a run, and refits after one."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gensim_lexicon.embedding.weighting import estimate_counts
from gensim_lexicon.lexicon import normalize_selection_settings
from gensim_lexicon.lexicon.matching import LexiconGraphs
from gensim_lexicon.models.enrichment import Enrichment, compute_first_enrichment, has_initial_values
from gensim_lexicon.models.kernel_inputs import prepare_trainer
from gensim_lexicon.utils.memory import release_freed_memory
from gensim_lexicon.utils.snapshot import Snapshot

if TYPE_CHECKING:
    from gensim_lexicon.models.base import LexiconModel


@contextmanager
def expose_raw_vectors(model: LexiconModel) -> Iterator[None]:
    """gensim's loop trains `model.wv`, so an enriched model lends it a copy of the raw vectors."""
    if (enrichment := model._enrichment) is None:
        yield
        return
    wv, update = model.wv, enrichment.begin_update(model.wv)
    model.wv, model._enrichment = enrichment.build_raw_vectors(wv), None
    model._record_baseline()
    try:
        yield
    finally:
        enrichment.copy_raw_vectors(model.wv)
        enrichment.commit_update(wv, update)
        model.wv, model._enrichment = wv, enrichment
        model._clear_post_train()


def prepare_enrichment(model: LexiconModel) -> None:
    """Before a new run, follow the `enrich` setting. Vectors that already exist define the space."""
    if model.uses_enrichment == bool(model._enrichment):
        return
    is_first_run_unfinished = model.training_schedule and not model.training_schedule.is_finalized
    prepare_trainer(model)  # validates the matrices
    if model._enrichment:
        model._enrichment.detach_from(model.wv)
        model._enrichment = None
        model._clear_post_train()
    elif not (is_first_run_unfinished or has_initial_values(model.wv)):
        model._enrichment = Enrichment.attach_to(model.wv, is_from_scratch=False)


@contextmanager
def prefetch_graphs(model: LexiconModel) -> Iterator[Future[LexiconGraphs] | None]:
    """Match the lexicon for the first enrichment on another thread, while the kernel runs without the GIL."""
    matcher = model.lexicon_matcher
    if matcher is None or model._enrichment or not model.uses_enrichment:
        yield None
        return
    with ThreadPoolExecutor(1, thread_name_prefix="gensim_lexicon") as pool:
        yield pool.submit(lambda: matcher.build_graphs(model.wv).evaluate_eagerly())


def update_enrichment(
    model: LexiconModel, token_count: int = 0, prefetched: Future[LexiconGraphs] | None = None
) -> None:
    """Enrich after a run on `token_count` tokens, unless too little has changed to justify the cost."""
    if not model.uses_enrichment:
        return
    model._sync_user_changes()
    if enrichment := model._enrichment:
        enrichment.remaining_tokens -= token_count
        if not is_enrichment_stale(model, enrichment):
            if enrichment.position_new_words(model.wv):
                model._clear_post_train()
            return
    graphs = None
    if matcher := model.lexicon_matcher:
        graphs = prefetched.result() if prefetched else matcher.build_graphs(model.wv)
    release_freed_memory()
    arguments = model.wv, getattr(model, "syn1neg", None), graphs, int(model.workers)
    computed = None if enrichment else compute_first_enrichment(*arguments)
    enrichment = model._enrichment = enrichment or Enrichment.attach_to(model.wv, is_from_scratch=True)
    try:
        enrichment.enrich_vectors(*arguments, computed)
    finally:
        model._clear_post_train()
    # A tenth of an epoch or, if fewer, about the tokens that gensim trains in the time that this took.
    concept_count = len(model.lexicon.concept_table) if model.lexicon else 0
    interval = min(estimate_counts(model.wv).sum() / 10, 10 * (len(model.wv) + concept_count))
    enrichment.remaining_tokens = int(interval)
    enrichment.dependencies = list_enrichment_dependencies(model)


def list_enrichment_dependencies(model: LexiconModel) -> list[Any]:
    return [[model.lexicon], normalize_selection_settings(model.threshold, model.relations)]


def is_enrichment_stale(model: LexiconModel, enrichment: Enrichment) -> bool:
    if enrichment.remaining_tokens <= 0:
        return True
    return not Snapshot(enrichment.dependencies).matches(list_enrichment_dependencies(model))
