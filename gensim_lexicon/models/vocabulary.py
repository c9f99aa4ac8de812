"""A model's vocabulary and initial weights: gensim's steps, vectorized, with the same results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable
from typing import TYPE_CHECKING

import numpy as np
from gensim.models import Word2Vec

from gensim_lexicon.corpus import Corpus, PhraseMerger
from gensim_lexicon.corpus.vocabulary import (
    TrimRule,
    add_words,
    clear_words,
    compute_effective_min_count,
    compute_keep_probabilities,
    compute_subsampled_counts,
    set_subsampling,
    sort_by_frequency,
    trim_vocabulary,
    wrap_trim_rule,
)
from gensim_lexicon.lexicon.normalization import add_case_counts, set_tokenization, trim_case_counts
from gensim_lexicon.models.changes import reindex_rows
from gensim_lexicon.models.gensim_compat import WORD_LOCK_ATTRIBUTES, find_overrides
from gensim_lexicon.models.huffman import extend_huffman_tree
from gensim_lexicon.models.initialization import initialize_node_vectors, initialize_output_vectors
from gensim_lexicon.training.kernel_inputs import build_huffman_paths
from gensim_lexicon.utils.arrays import allocate_aligned

if TYPE_CHECKING:
    from gensim_lexicon.models.base import LexiconModel


def count_words(
    model: LexiconModel, corpus: Corpus, progress_per: int, trim_rule: TrimRule | None
) -> tuple[int, int]:
    """Set `model.raw_vocab`, and return the numbers of tokens and of sentences."""
    set_tokenization(model.wv, model._get_tokenization() or corpus.reader.tokenization)
    phrases = model._get_phrases()
    if model.max_vocab_size or find_overrides(model, "_scan_vocab"):
        # gensim's pruning depends on the counts after each sentence, so this needs gensim's scan.
        sentences = map(PhraseMerger.from_phrases(phrases).merge_tokens, corpus) if phrases else corpus
        if protected := _get_protected_words(model):
            trim_rule = wrap_trim_rule(trim_rule, protected)
        size = Word2Vec.scan_vocab(model, sentences, None, progress_per, trim_rule=trim_rule)
    else:
        min_count = 1 if model.keep_rare else model.min_count
        model.raw_vocab = corpus.count_words(phrases, min_count, model._process_state.counts_rare_words)
        size = corpus.size
    add_case_counts(model.wv, corpus.reader.case_counts)
    return size


def select_vocabulary(
    model: LexiconModel,
    update: bool,
    keep_raw_vocab: bool,
    trim_rule: TrimRule | None,
    min_count: int,
    sample: float,
    dry_run: bool,
) -> dict[str, int]:
    """Add the words of `model.raw_vocab` that are kept to `model.wv`, and return gensim's report."""
    if update and not len(model.wv.vectors):
        raise RuntimeError("there is no vocabulary to update: first call build_vocab without update=True")
    raw_counts = model.raw_vocab
    model.effective_min_count = compute_effective_min_count(raw_counts, min_count, model.max_final_vocab)
    selected = trim_vocabulary(raw_counts, model.effective_min_count, trim_rule, _get_protected_words(model))
    counts = np.array(list(selected.values()))
    keep_probabilities = compute_keep_probabilities(counts, sample)
    report = {
        "drop_unique": len(raw_counts) - len(selected),
        "retain_total": sum(selected.values()),
        "downsample_unique": int(np.count_nonzero(keep_probabilities < 1)),
        "downsample_total": int((keep_probabilities * counts).sum()),
        "num_retained_words": len(selected),
    }
    message = (
        f"effective_min_count={model.effective_min_count} keeps {len(selected)} words and "
        f"{report['retain_total']} tokens, {report['downsample_total']} after subsampling"
    )
    model.add_lifecycle_event("prepare_vocab", msg=message)
    if dry_run:
        return report
    if update:
        model._sync_user_changes()
    else:
        model.min_count, model.sample = min_count, sample
        clear_words(model.wv)
    sorts_now = model.sorted_vocab and not update and not model.null_word  # else after adding the null word
    add_words(model.wv, sort_by_frequency(selected, counts) if sorts_now else selected, raw_counts)
    set_subsampling(model.wv, sample)
    if not keep_raw_vocab:
        model.raw_vocab = defaultdict(int)
    _finalize_vocabulary(model, update)
    return report


def initialize_weights(model: LexiconModel) -> None:
    shape = (len(model.wv), model.vector_size)
    model._enrichment = None
    model._initialize_inputs()
    model.wv.allocate_vecattrs()
    model.wv.norms = None
    if model.hs:
        model.syn1 = allocate_aligned(shape)
    if model.negative:
        model.syn1neg = allocate_aligned(shape)
    if model._initial_vectors is not None and len(model.wv):
        model._copy_initial_vectors(model._initial_vectors)
        model._initial_vectors = None
    elif len(model.wv):
        _initialize_outputs(model)
    model._record_baseline()


def extend_word_arrays(model: LexiconModel, old_count: int) -> None:
    """Extend what gensim's `update_weights` does not, for the words from index `old_count` on."""
    indices = np.arange(len(model.wv))
    old_indices = np.where(indices < old_count, indices, -1)
    for name in vars(model.wv).keys() & WORD_LOCK_ATTRIBUTES:
        if old_count > 1 and np.shape(locks := getattr(model.wv, name)) == (old_count,):
            setattr(model.wv, name, reindex_rows(np.asarray(locks, np.float32), old_indices, fill=1))
    if model._enrichment:
        model._enrichment.append_words(model.wv)
        model._clear_post_train()
    model._record_baseline()


def _finalize_vocabulary(model: LexiconModel, update: bool) -> None:
    wv = model.wv
    trim_case_counts(wv)
    if model.null_word and "\0" not in wv.key_to_index:
        model.add_null_word()
        wv.allocate_vecattrs()
    if model.null_word and model.sorted_vocab and not update:
        wv.sort_by_descending_frequency()
    if model.hs and update and model.train_count > 0 and len(wv) <= 2 * len(model.syn1):
        # gensim builds a new tree, which reassigns every trained node vector to other words.
        wv.allocate_vecattrs()
        extend_huffman_tree(wv.expandos, np.arange(len(wv)) >= len(model.syn1))
    elif model.hs:
        model.create_binary_tree()
    if model.negative:
        model.make_cum_table()


def _initialize_outputs(model: LexiconModel) -> None:
    wv, counts = model.wv, compute_subsampled_counts(model.wv)
    if model.negative:
        initialize_output_vectors(model.syn1neg, wv.vectors, counts, model.workers)
    if model.hs and "point" in wv.expandos:
        paths = build_huffman_paths(wv.expandos["point"], wv.expandos["code"], len(wv))
        initialize_node_vectors(model.syn1, wv.vectors, counts, paths)


def _get_protected_words(model: LexiconModel) -> Container[Hashable]:
    """Return the words that `keep_rare` exempts from `min_count`."""
    return matcher.keys if model.keep_rare and (matcher := model.lexicon_matcher) else ()
