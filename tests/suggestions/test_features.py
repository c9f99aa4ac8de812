"""The ranker's features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import RawText
from gensim_lexicon.suggestions.concordance import Concordance
from gensim_lexicon.suggestions.features import _count_gaps, compute_pair_features, compute_string_features
from gensim_lexicon.suggestions.ranker import RankerNetwork, load_pretrained_network
from gensim_lexicon.suggestions.terms import IndexPairs, TermVectors


def test_pretrained_network_matches_features_and_round_trips(corpus_and_model, tmp_path):
    path, model = corpus_and_model
    pairs = IndexPairs(np.array([5]), np.array([6]))
    features = compute_pair_features(TermVectors(model, 10), pairs, Concordance(path, model.wv))
    network = load_pretrained_network()
    assert network.feature_names == list(features)
    network.save(tmp_path / "ranker.tsv")
    loaded = RankerNetwork.parse_tsv((tmp_path / "ranker.tsv").read_text())
    assert all(np.array_equal(*fields) for fields in zip(network, loaded, strict=True))


def test_adjacent_mentions_count_no_more_than_average_against_a_pair(corpus_and_model):
    path, model = corpus_and_model
    terms = TermVectors(model, 10)
    pairs = IndexPairs(*terms.get_indices(["couch", "sofa"])[:, None])
    sentences = [*RawText(path), *[["sofa", "couch"], ["couch", "sofa"]] * 20]
    features = compute_pair_features(terms, pairs, Concordance(sentences, model.wv))
    assert features["text.adjacent"] == features["text.both_orders"] == 0 < features["text.cooccurrence"]


@given(*[st.text("abé", min_size=1, max_size=24)] * 2)
def test_lcs_feature_matches_dynamic_programming(first, second):
    lengths = np.zeros((len(first) + 1, len(second) + 1), int)
    for i, j in np.ndindex(len(first), len(second)):
        lengths[i + 1, j + 1] = max(
            lengths[i, j] + (first[i] == second[j]), lengths[i, j + 1], lengths[i + 1, j]
        )
    features = compute_string_features([first, second], np.array([0]), np.array([1]))
    assert features["lcs_fraction_of_longer"] == pytest.approx(lengths[-1, -1] / max(len(first), len(second)))


def test_gaps_are_measured_from_phrase_boundaries(wv):
    concordance = Concordance([["car", "red", "bus", "or", "car"], ["red", "bus", *"abcdefgh", "car"]], wv)
    occurrences, token_count = concordance.find_occurrences(["red bus", "car"]), len(concordance.token_ids)
    [[before, after]] = _count_gaps(occurrences, occurrences, np.array([0]), np.array([1]), token_count)
    assert (before.tolist(), after.tolist()) == ([1, 1, 0, 0, 0], [0, 1, 0, 1, 0])
