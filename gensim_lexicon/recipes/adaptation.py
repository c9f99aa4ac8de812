"""`adapt`: fine-tunes pretrained vectors on a corpus, and keeps the words that the corpus lacks."""

from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus import CorpusLike, open_corpus, split_corpus_argument
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.embedding.weighting import estimate_frequencies
from gensim_lexicon.lexicon import LexiconLike
from gensim_lexicon.lexicon.normalization import copy_normalization, get_tokenization
from gensim_lexicon.models.initialization import log_pretrained_coverage, match_pretrained_words
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.recipes.settings import TOPICAL_SETTINGS, train_with_token_budget
from gensim_lexicon.refine.vectors import FREQUENT_WORD_COUNT, check_vectors
from gensim_lexicon.utils.arrays import compute_finite_norms, lookup_indices, normalize_rows
from gensim_lexicon.utils.validation import check_integer, check_number

INITIAL_NORM = 2  # typical of trained skip-gram vectors, so it suits the default learning rate
PRETRAINED_WEIGHT = 3  # a vector moves halfway if its word is this many times as frequent as in pretraining
MIN_MATCHES_PER_DIMENSION = 2  # needed to estimate a rotation


def adapt(
    pretrained: ModelOrVectors,
    corpus: CorpusLike,
    lexicon: LexiconLike | None = None,
    *,
    strength: float = 1,
    epochs: int | None = None,
    **settings: Any,
) -> KeyedVectors:
    """Train pretrained vectors on a corpus, keeping all their words in one space.

    The more typical of the corpus a word is, the further it moves. Words that the corpus lacks keep their
    vectors exactly, and words that only the corpus has are added.

    Parameters
    ----------
    pretrained : any model, or KeyedVectors
        It is not modified. Without counts, its most frequent words must come first, as is usual.
    corpus : path, RawText or sentences
        A word of a `RawText` matches all its case variants among the keys, and all of them are updated.
    lexicon : Lexicon, dict or path, optional
        The lexicon to train with.
    strength : float
        Higher values move vectors further. With 0 none moves, and the corpus only adds words and counts.
    epochs : int, optional
        By default from 3 to 30: enough to read 5 million tokens.
    **settings
        For :class:`LexiconWord2Vec`, overriding ``sg=1, window=10, min_count=2``.

    Returns
    -------
    KeyedVectors
        Sorted by their counts, which are the mean of a word's frequency in the corpus and before. The last
        of their `lifecycle_events` says how many of the corpus's words were matched.

    Examples
    --------
    >>> pretrained = LexiconWord2Vec([["Wing", "bird", "feather"]] * 5, vector_size=4)
    >>> wv = adapt(pretrained, [["Wing", "aileron"]] * 5)
    >>> sorted(wv.index_to_key), wv.lifecycle_events[-1]["matched"]
    (['Wing', 'aileron', 'bird', 'feather'], 1)
    """
    source = get_keyed_vectors(pretrained)
    check_vectors(source)
    strength = check_number("strength", strength)
    pass_count = 2 + (check_integer("epochs", epochs) if epochs is not None else 1)
    if settings.setdefault("vector_size", source.vector_size) != source.vector_size:
        raise ValueError(
            f"got `vector_size={settings['vector_size']!r}`, but the pretrained vectors have "
            f"{source.vector_size} dimensions: omit `vector_size=`"
        )
    source_norms = compute_finite_norms(np.asarray(source.vectors, np.float32), source.index_to_key)
    model = LexiconWord2Vec(lexicon=lexicon, **TOPICAL_SETTINGS | settings)
    with open_corpus(*split_corpus_argument(corpus), model.workers, pass_count) as opened_corpus:
        model.build_vocab(opened_corpus)
        model.check_vocabulary()
        source_indices = match_pretrained_words(source, model.wv)
        is_matched = source_indices >= 0
        original = _get_unit_vectors(source, source_indices[is_matched])
        center = _get_unit_vectors(source, np.arange(min(len(source), FREQUENT_WORD_COUNT))).mean(axis=0)
        model.wv.vectors[is_matched] = INITIAL_NORM * normalize_rows(original - center)
        train_with_token_budget(model, opened_corpus, epochs)
    aligned = _align_vectors(normalize_rows(model.wv.vectors.copy()), original, is_matched, center)
    wv = _merge_vectors(source, source_norms, model.wv, aligned, source_indices, strength)
    log_pretrained_coverage(source_indices, model.wv)
    wv.lifecycle_events.append(model.wv.lifecycle_events[-1])
    return wv


def _get_unit_vectors(wv: KeyedVectors, indices: np.ndarray) -> np.ndarray:
    return normalize_rows(np.asarray(wv.vectors[indices], np.float32))


def _align_vectors(
    trained: np.ndarray, original: np.ndarray, is_matched: np.ndarray, center: np.ndarray
) -> np.ndarray:
    """Undo the drift that all words share, by a translation and a rotation (orthogonal Procrustes)."""
    if len(original) >= MIN_MATCHES_PER_DIMENSION * original.shape[1]:
        center = original.mean(axis=0)
        trained -= trained[is_matched].mean(axis=0)
        left, _, right = np.linalg.svd(trained[is_matched].T @ (original - center))
        trained = normalize_rows(trained @ (left @ right))
    return normalize_rows(trained * np.linalg.norm(original - center, axis=1).mean() + center)


def _merge_vectors(
    source: KeyedVectors,
    source_norms: np.ndarray,
    corpus_wv: KeyedVectors,
    aligned: np.ndarray,
    source_indices: np.ndarray,
    strength: float,
) -> KeyedVectors:
    """Interpolate the pretrained and the `aligned` vectors, over the union of both vocabularies.

    `source_indices` has the index in `source` that each word of `corpus_wv` matches, or -1.
    """
    is_matched = source_indices >= 0
    source_frequencies = estimate_frequencies(source)
    matched_frequencies = np.where(is_matched, source_frequencies[source_indices], 0)
    corpus_frequencies = corpus_wv.expandos["count"] / corpus_wv.expandos["count"].sum()
    corpus_weights = strength * corpus_frequencies
    total_weights = corpus_weights + PRETRAINED_WEIGHT * source_frequencies[source_indices]
    fractions = np.where(is_matched, corpus_weights / total_weights, 1).astype(np.float32)

    def interpolate_vectors(from_indices: np.ndarray, to_indices: np.ndarray) -> np.ndarray:
        fraction = fractions[to_indices, None]
        start = _get_unit_vectors(source, from_indices)
        return normalize_rows((1 - fraction) * start + fraction * aligned[to_indices])

    merged_indices = lookup_indices(corpus_wv.index_to_key, source.key_to_index)
    added = np.flatnonzero(merged_indices < 0)
    merged_indices[added] = len(source) + np.arange(len(added))
    keys = [*source.index_to_key, *map(corpus_wv.index_to_key.__getitem__, added.tolist())]
    frequencies = np.append(source_frequencies, np.zeros(len(added)))
    frequencies[merged_indices] = matched_frequencies + corpus_frequencies
    order = np.argsort(-frequencies, kind="stable")
    ranks = np.argsort(order)

    wv = KeyedVectors(source.vector_size)
    wv.vectors = np.empty((len(keys), source.vector_size), np.float32)
    wv.vectors[ranks[: len(source)]] = source.vectors
    corpus_indices = _match_case_variants(source, corpus_wv)
    variants = np.flatnonzero(corpus_indices >= 0)
    wv.vectors[ranks[variants]] = (
        interpolate_vectors(variants, corpus_indices[variants]) * source_norms[variants, None]
    )
    median_norm = np.median(source_norms[source_indices[is_matched]])
    norms = np.where(is_matched, source_norms[source_indices], median_norm)
    wv.vectors[ranks[merged_indices]] = (
        interpolate_vectors(source_indices, np.arange(len(corpus_wv))) * norms[:, None]
    )
    wv.index_to_key = list(map(keys.__getitem__, order.tolist()))
    wv.key_to_index = dict(zip(wv.index_to_key, range(len(keys)), strict=True))
    wv.expandos["count"] = np.round(frequencies[order] / frequencies.min()).astype(np.int64)
    wv.lifecycle_events = []
    copy_normalization(corpus_wv, wv)
    return wv


def _match_case_variants(source: KeyedVectors, corpus_wv: KeyedVectors) -> np.ndarray:
    """Return the index in `corpus_wv` of each key of `source`, or -1. For prose, case is ignored."""
    get_index = corpus_wv.key_to_index.get
    if not get_tokenization(corpus_wv):
        return np.array([get_index(key, -1) for key in source.index_to_key])
    return np.array(
        [get_index(key.lower(), -1) if isinstance(key, str) else -1 for key in source.index_to_key]
    )
