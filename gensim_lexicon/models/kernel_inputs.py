"""Builds the kernel's validated inputs from a model's attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.fasttext import FastTextKeyedVectors

from gensim_lexicon.corpus.batches import BATCH_SIZE
from gensim_lexicon.corpus.vocabulary import VocabularyEncoding
from gensim_lexicon.models.changes import describe_buffer
from gensim_lexicon.models.enrichment import NgramStore
from gensim_lexicon.models.gensim_compat import get_locks, get_word_matrix, get_word_matrix_name
from gensim_lexicon.models.settings import HYPERPARAMETERS
from gensim_lexicon.training.kernel_inputs import (
    MAX_KEEP_THRESHOLD,
    HuffmanPaths,
    KernelInputs,
    build_huffman_paths,
    build_negative_table,
    build_paraphrase_table,
    check_lock_factors,
    check_weights,
    check_word_values,
)
from gensim_lexicon.training.subwords import SubwordTable, build_ngram_matrix, build_subword_table
from gensim_lexicon.training.trainer import Trainer

if TYPE_CHECKING:
    from gensim_lexicon.models.base import LexiconModel

MODEL_DEPENDENCIES = (
    *("vector_size", "window", "negative", "ns_exponent", "sg", "hs", "cbow_mean", "shrink_windows"),
    *("injection", "lexicon_matcher"),
)
WV_DEPENDENCIES = (
    *("index_to_key", "key_to_index", "buckets_word"),
    *("vectors_lockf", "vectors_vocab_lockf", "vectors_ngrams_lockf"),
)


def prepare_trainer(model: LexiconModel) -> tuple[Trainer, VocabularyEncoding]:
    """Validate the model. The result is cached: building it takes far longer than a small run."""
    model._check_settings({name: getattr(model, name) for name in HYPERPARAMETERS})
    model._sync_user_changes()
    return model._process_state.cache.get_or_build(
        "trainer",
        lambda: list_kernel_dependencies(model),
        lambda: (
            Trainer(build_kernel_inputs(model)),
            VocabularyEncoding(model.wv.key_to_index, model._get_phrases()),
        ),
    )


def build_kernel_inputs(model: LexiconModel) -> KernelInputs:
    """The result shares the model's raw input vectors and its output vectors, which training updates."""
    wv, word_count = model.wv, len(model.wv)
    _check_key_to_index(wv)
    counts = check_word_values("the words' counts", wv.expandos.get("count"), word_count, 2**63)
    thresholds = check_word_values("the words' sample_int", wv.expandos.get("sample_int"), word_count, 2**32)
    subsampled_counts = counts * thresholds / 2**32
    shape, negative = (word_count, int(model.vector_size)), int(model.negative)

    name = get_word_matrix_name(wv)
    locks = check_lock_factors(f"wv.{name}_lockf", get_locks(wv, name), word_count)
    check_weights(f"wv.{name}", get_word_matrix(wv), shape)  # a run updates the enriched vectors too
    vectors = check_weights(f"wv.{name}", model._get_raw_word_matrix(), shape)
    subwords, locks = model._build_subword_inputs(locks, subsampled_counts)

    word_outputs = check_weights("syn1neg", getattr(model, "syn1neg", None), shape) if negative else None
    node_outputs, paths = None, HuffmanPaths()
    if model.hs:
        node_outputs = check_weights("syn1", getattr(model, "syn1", None), shape)
        paths = build_huffman_paths(wv.expandos.get("point"), wv.expandos.get("code"), word_count)
    matcher = None if model._has_second_objective else model.lexicon_matcher
    return KernelInputs(
        vectors=vectors,
        word_outputs=word_outputs,
        node_outputs=node_outputs,
        lock_factors=None if (locks == 1).all() else locks.astype(np.float32),
        keep_thresholds=np.minimum(thresholds, MAX_KEEP_THRESHOLD).astype(np.uint32),
        token_frequencies=subsampled_counts / max(counts.sum(), 1),
        negative_table=build_negative_table(counts, model.ns_exponent) if negative else None,
        paths=paths,
        paraphrases=build_paraphrase_table(
            matcher.bind(wv) if matcher else None, model.injection, subsampled_counts
        ),
        subwords=subwords,
        window=min(int(model.window), BATCH_SIZE),
        negative=negative,
        skip_gram=bool(model.sg),
        cbow_mean=bool(model.cbow_mean),
        shrink_windows=bool(model.shrink_windows),
        edges=model._build_edge_table(subsampled_counts),
    )


def build_ngram_inputs(
    wv: FastTextKeyedVectors,
    store: NgramStore | None,
    word_locks: np.ndarray,
    word_share: float | None,
    subsampled_counts: np.ndarray,
) -> tuple[SubwordTable, np.ndarray]:
    """Return the kernel's n-gram table, and the lock factor of each word's composed vector.

    The kernel trains the n-grams in `store` if there is one, and otherwise those in `wv`.
    """
    if not np.all(get_locks(wv, "vectors") == 1):
        raise ValueError(
            "wv.vectors_lockf must be all ones with subwords: "
            "set wv.vectors_vocab_lockf and wv.vectors_ngrams_lockf instead"
        )
    if not wv.bucket:
        return SubwordTable(), word_locks
    if len(wv.buckets_word) != len(wv):
        raise ValueError(
            f"wv.buckets_word has {len(wv.buckets_word)} entries; expected one for each of {len(wv)} words: "
            "call wv.recalc_char_ngram_buckets()"
        )
    ngram_locks = check_lock_factors("wv.vectors_ngrams_lockf", get_locks(wv, "vectors_ngrams"), wv.bucket)
    ngrams = check_weights("wv.vectors_ngrams", wv.vectors_ngrams, (wv.bucket, wv.vectors_vocab.shape[1]))
    if store is None:
        incidence = build_ngram_matrix(wv.buckets_word, wv.bucket)
    else:
        incidence = store.sync_buckets(wv)
        ngrams, ngram_locks = store.matrix, ngram_locks[store.buckets]
    return build_subword_table(incidence, ngrams, (word_locks, ngram_locks), word_share, subsampled_counts)


def list_kernel_dependencies(model: LexiconModel) -> list[Any]:
    """List all that `build_kernel_inputs` reads, except the values in the weights and the Huffman paths."""
    wv = model.wv
    weights = [model._get_raw_word_matrix(), *(getattr(model, name, None) for name in ("syn1neg", "syn1"))]
    return [
        *(getattr(model, name) for name in MODEL_DEPENDENCIES),
        *(getattr(wv, name, None) for name in WV_DEPENDENCIES),
        *(wv.expandos.get(name) for name in ("count", "sample_int", "point", "code")),
        *map(describe_buffer, weights),
        # The enriched matrix is validated, but the kernel does not hold its address.
        _describe_layout(get_word_matrix(wv)),
        *model._list_extra_kernel_dependencies(),
    ]


def _describe_layout(array: object) -> tuple[Any, ...] | None:
    if not isinstance(array, np.ndarray):
        return None
    return array.shape, array.dtype, array.flags.c_contiguous, array.flags.writeable


def _check_key_to_index(wv: KeyedVectors) -> None:
    indices = np.fromiter(wv.key_to_index.values(), np.int64, len(wv.key_to_index))
    if not np.array_equal(np.sort(indices), np.arange(len(wv))):
        raise ValueError(
            f"the values of wv.key_to_index must be the indices 0 to {len(wv) - 1} of wv.index_to_key"
        )
