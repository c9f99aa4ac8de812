"""The lexicon outliers that doubtful_pairs finds."""

import random

import numpy as np
import pytest

from gensim_lexicon import Lexicon, LexiconWord2Vec, doubtful_pairs
from tests.helpers.suggestions import PLANAR_LEXICON, make_counted_vectors, make_pseudowords


def test_min_rank_applies_in_both_directions(wv):
    model = LexiconWord2Vec(lexicon=PLANAR_LEXICON, vector_size=2)
    model.wv = wv
    [outlier] = doubtful_pairs(model, min_rank=2)
    assert ({outlier.word, outlier.paraphrase}, outlier.rank) == ({"motor van", "fish"}, 4)
    assert outlier.cosine == pytest.approx(np.cos(np.radians(108)))
    assert doubtful_pairs(wv, PLANAR_LEXICON, min_rank=4) == []


def test_incorrect_pairs_rank_before_distant_pairs_with_similar_spelling():
    words = make_pseudowords(random.Random(0), 300)
    centroids, vectors = np.random.default_rng(0).normal(size=(2, 320, 24))
    vectors[:300] = 0.7 * vectors[:300] + np.repeat(centroids[:100], 3, axis=0)
    wv = make_counted_vectors(words + [word[:4] + "x" for word in words[:20]], vectors)
    groups = [words[start : start + 3] for start in range(0, 300, 3)]
    groups += [[word, word[:4] + "x"] for word in words[:20]]
    groups[50].append(words[299])
    incorrect_pairs = [(words[100], words[200]), *((word, words[299]) for word in words[150:153])]
    outliers = doubtful_pairs(wv, Lexicon.from_groups([*groups, incorrect_pairs[0]]))
    assert {frozenset(outlier[:2]) for outlier in outliers[:4]} == set(map(frozenset, incorrect_pairs))
    assert len(outliers) < 15
