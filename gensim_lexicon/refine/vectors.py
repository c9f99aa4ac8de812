"""Matrices of word vectors: their statistics, and conversion from and to KeyedVectors."""

from collections.abc import Hashable
from itertools import compress

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.lexicon.matching import LexiconMatcher
from gensim_lexicon.lexicon.normalization import copy_normalization
from gensim_lexicon.refine.blocks import sum_blocks
from gensim_lexicon.utils.arrays import compute_finite_norms, normalize_rows

FREQUENT_WORD_COUNT = 20_000  # statistics use only the most frequent words, whose vectors are reliable
RELIABLE_COUNT = 30  # a word with this count keeps half of its weight against related words


def compute_reliability(counts: np.ndarray) -> np.ndarray:
    return counts / (counts + RELIABLE_COUNT)


def find_frequent_words(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[:FREQUENT_WORD_COUNT]


def compute_cosine_deviation(unit_vectors: np.ndarray, counts: np.ndarray, workers: int) -> float:
    """Return the standard deviation of the cosines between frequent words. Lower dimensions raise it."""
    sample = find_frequent_words(counts)
    mean = sum_blocks(lambda rows: unit_vectors[rows].sum(axis=0), sample, workers) / len(sample)
    gram = sum_blocks(lambda rows: (block := unit_vectors[rows] - mean).T @ block, sample, workers)
    return max(float(np.linalg.norm(gram)) / len(sample), 1e-6)


def check_vectors(wv: object) -> None:
    if not isinstance(wv, KeyedVectors):
        raise TypeError(f"expected KeyedVectors, such as model.wv, got {type(wv).__name__}")
    if not len(wv):
        raise ValueError("these KeyedVectors have no words")


def get_unenriched_vectors(model: ModelOrVectors) -> KeyedVectors:
    """Return the raw vectors of any model: those that training produced, before enrichment."""
    return model.trained_vectors() if hasattr(model, "trained_vectors") else get_keyed_vectors(model)


def copy_unit_vectors(wv: KeyedVectors) -> np.ndarray:
    """Return a float32 copy with unit L2 norms. A zero vector stays zero."""
    check_vectors(wv)
    vectors = np.array(wv.vectors, np.float32, order="C")
    compute_finite_norms(vectors, wv.index_to_key)
    return normalize_rows(vectors)


def build_keyed_vectors(
    vectors: np.ndarray, template: KeyedVectors, keys: list[Hashable] | None = None
) -> KeyedVectors:
    """Wrap `vectors` with the keys, counts and normalization of `template`. Extra `keys` get the count 1."""
    wv = KeyedVectors(vectors.shape[1])
    wv.vectors, wv.index_to_key = vectors, list(template.index_to_key if keys is None else keys)
    wv.key_to_index = {key: index for index, key in enumerate(wv.index_to_key)}
    if "count" in template.expandos:
        extra_count = len(wv) - len(template)
        wv.expandos["count"] = np.pad(template.expandos["count"], (0, extra_count), constant_values=1)
    copy_normalization(template, wv)
    return wv


def add_lexicon_words(wv: KeyedVectors, matcher: LexiconMatcher | None) -> KeyedVectors:
    """Return a copy of `wv` that also has a composed vector for each name of a concept that it lacks."""
    if matcher is None:
        raise ValueError("`add_words=` needs a lexicon, and these vectors have none")
    composer = matcher.get_composer(wv)
    keys = composer.list_missing_keys()
    vectors = composer.compose_vectors(keys)
    is_covered = np.any(vectors, axis=1)
    keys = [*wv.index_to_key, *compress(keys, is_covered)]
    return build_keyed_vectors(np.concatenate([wv.vectors, vectors[is_covered]]), wv, keys)
