"""Selecting pairs, and binding them to a vocabulary."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon.lexicon import (
    DEFAULT_RELATIONS,
    Lexicon,
    Relation,
    bind_pairs,
    normalize_selection_settings,
    select_pairs,
    to_phrase_key,
)
from tests.helpers.word_pairs import collect_word_pairs


def bind_to_vocabulary(lexicon, vocabulary, phrases=False):
    key_to_index = {word: index for index, word in enumerate(vocabulary)}
    return bind_pairs(select_pairs(lexicon), key_to_index, np.arange(1, len(key_to_index) + 1), phrases)


@pytest.mark.parametrize("float_type", [float, np.float32, np.float64])
@pytest.mark.parametrize("boundary", [3.7, 3.8])
def test_score_equal_to_the_threshold_is_rejected(float_type, boundary):
    for score, threshold in [(float_type(boundary), boundary), (boundary, float_type(boundary))]:
        lexicon = Lexicon.from_pairs([("a", "b", score), ("a", "c", boundary + 1e-5)])
        assert select_pairs(lexicon, threshold).words == ["a", "c"]


def test_thresholds_apply_per_source():
    ppdb = Lexicon.from_pairs([("a", "b", 3), ("a", "c", 4)], source="ppdb")
    combined = ppdb | Lexicon.from_pairs([("a", "d", 0.1)], source="mine")
    assert select_pairs(combined).words == ["a", "c", "d"]
    assert select_pairs(combined, {"mine": 0.5}).words == ["a", "c"]
    assert select_pairs(ppdb | Lexicon.from_groups([["x", "y"]]), 5).words == ["x", "y"]
    with pytest.raises(ValueError, match="different scales"):
        select_pairs(combined, 1)
    with pytest.raises(ValueError, match="sources are"):
        select_pairs(combined, {"wordnet": 1})


def test_exclusion_vetoes_unlabelled_pairs_in_both_directions():
    lexicon = Lexicon.from_groups([["hot", "cold", "warm"]]) | Lexicon.from_pairs(
        [("hot", "cold", 1, "Exclusion")]
    )
    assert collect_word_pairs(lexicon) - collect_word_pairs(select_pairs(lexicon).accepted) == {
        ("hot", "cold"),
        ("cold", "hot"),
    }
    assert collect_word_pairs(select_pairs(lexicon, relations="exclusion").accepted) == {("hot", "cold")}


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "it is empty"),
        ([("a", "a")], "with itself"),
        ([("a", "b", 1), ("a", "c", 2)], "scores from 1 to 2 and threshold 5"),
        ([("a", "b", 9, "Independent")], "its relations are Independent"),
        ([("a", "b"), ("a", "b", None, "Exclusion")], "vetoed"),
    ],
)
def test_empty_selection_error_gives_the_cause(pairs, message):
    with pytest.raises(ValueError, match=message):
        select_pairs(Lexicon.from_pairs(pairs), 5)


@pytest.mark.parametrize(
    "settings", [("3", None), (np.nan, None), (True, None), (1, []), (1, "cousin"), (1, 2)]
)
def test_invalid_threshold_or_relations_raises(settings):
    with pytest.raises((TypeError, ValueError), match=r"threshold|relation"):
        normalize_selection_settings(*settings)


def test_normalized_settings_are_builtins():
    assert (
        repr(normalize_selection_settings({"a": np.float32(3.7)}, {Relation.EXCLUSION}))
        == "({'a': 3.7}, ['Exclusion'])"
    )


def test_strengths_are_normalized_per_word_and_source():
    lexicon = (
        Lexicon.from_pairs([(0, 1, 4), (0, 2, 2), (0, 3, -1), (1, 0, -1), (1, 2, -2), (2, 0, 0)])
        | Lexicon.from_pairs([(0, 4, 0.1)], source="other")
        | Lexicon.from_pairs([(0, 5)], symmetric=False)
    )
    strengths = bind_to_vocabulary(lexicon, range(6)).strengths
    np.testing.assert_allclose(strengths, [1, 0.5, 0, 1, 1, 1, np.exp(-1), 1], atol=1e-6)
    assert strengths.min() > 0 and strengths.dtype == np.float32


def test_multi_word_terms_bind_only_with_phrases():
    lexicon = Lexicon.from_groups([["heart attack", "heart_attack", "infarct"], ["ice cream", "infarct"]])
    vocabulary = ["heart_attack", "infarct", "ice", "cream"]
    assert bind_to_vocabulary(lexicon, vocabulary).coverage.rescuable_by_phrases == 6
    binding = bind_to_vocabulary(lexicon, vocabulary, phrases=True)
    assert binding.indices.tolist() == [1, 0]
    assert (binding.coverage.dropped_as_repeats, binding.coverage.token_share) == (4, 0.3)
    assert "2 of 8 pairs kept, touching 30.0%" in repr(binding.coverage)
    assert (to_phrase_key(" heart \t attack"), to_phrase_key(7)) == ("heart_attack", 7)


def test_nfc_term_matches_nfd_key():
    assert (
        bind_to_vocabulary(Lexicon.from_pairs([("caf\xe9", "bar")]), ["cafe\u0301", "bar"]).coverage.kept == 2
    )


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("car", "bus"), "such as 'bus'"),
        (("Car", "auto"), "'Car' where the corpus has 'car', a difference of case"),
        (("7", "auto"), "a difference of type"),
        (("car auto", "car"), "no merged phrases"),
    ],
)
def test_empty_binding_error_gives_the_cause(pair, message):
    with pytest.raises(ValueError, match=message):
        bind_to_vocabulary(Lexicon.from_pairs([pair]), ["car", "auto", 7])


WORDS = st.integers(0, 4)
ROWS = st.tuples(WORDS, WORDS, st.none() | st.integers(-1, 3), st.sampled_from(Relation))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(ROWS, max_size=25), st.integers(-2, 2), st.permutations(range(4)))
def test_binding_matches_a_reference_implementation(rows, threshold, vocabulary):
    rows = [*rows, (0, 1, 3, Relation.EQUIVALENCE)]
    antonyms = {frozenset(row[:2]) for row in rows if row[3] == Relation.EXCLUSION}
    expected = {}
    for word, other, score, relation in rows:
        vetoed = relation == Relation.UNLABELLED and frozenset((word, other)) in antonyms
        usable = relation in DEFAULT_RELATIONS and not vetoed and (score is None or score > threshold)
        if usable and word != other and {word, other} <= set(vocabulary):
            scores = expected.setdefault((vocabulary.index(word), vocabulary.index(other)), [])
            scores += [] if score is None else [score]

    lexicon = Lexicon.from_pairs(rows, symmetric=False)
    key_to_index = {word: index for index, word in enumerate(vocabulary)}
    binding = bind_pairs(select_pairs(lexicon, threshold), key_to_index, np.ones(4))

    words = np.repeat(range(4), np.diff(binding.indptr))
    assert list(zip(words, binding.indices, strict=True)) == sorted(expected)
    np.testing.assert_equal(
        binding.scores, [max(expected[pair], default=np.nan) for pair in sorted(expected)]
    )
    assert ((binding.strengths > 0) & (binding.strengths <= 1)).all()
    dropped = sum(count for name, count in vars(binding.coverage).items() if name.startswith("dropped"))
    assert binding.coverage.read == len(lexicon) == dropped + binding.coverage.kept
