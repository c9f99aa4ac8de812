"""Creating lexicons from Python objects, and the operations on them."""

import copy
import pickle

import numpy as np
import pytest

from gensim_lexicon.lexicon import Lexicon, Pair, Relation, as_lexicon
from tests.helpers.word_pairs import collect_word_pairs

SCORED = Lexicon.from_pairs([("car", "auto", 3.0), ("car", "automobile", 4.5, "equivalence")], source="ppdb")


def test_only_unscored_pairs_are_symmetric_by_default():
    pairs = [("a", "b"), ("c", "d", 1.0)]
    assert collect_word_pairs(Lexicon.from_pairs(pairs)) == {("a", "b"), ("b", "a"), ("c", "d")}
    assert collect_word_pairs(Lexicon.from_pairs(pairs, symmetric=False)) == {("a", "b"), ("c", "d")}
    assert len(Lexicon.from_pairs(pairs, symmetric=True)) == 4


def test_reversing_a_pair_inverts_its_entailment():
    lexicon = Lexicon.from_pairs([("dog", "animal", 2, "forward entailment")], symmetric=True)
    assert lexicon["animal"] == [Pair("animal", "dog", 2.0, Relation.REVERSE_ENTAILMENT, "pairs")]


def test_relation_option_applies_only_to_unlabelled_pairs():
    lexicon = Lexicon.from_pairs([("a", "b", 1), ("a", "c", 0, "Independent")], relation="antonym")
    assert [pair.relation for pair in lexicon["a"]] == ["Exclusion", "Independent"]


def test_duplicate_pair_keeps_its_highest_score():
    assert [pair.score for pair in Lexicon.from_pairs([("a", "b", 1), ("a", "b", 3), ("a", "b", 2)])] == [3]


def test_from_groups_pairs_the_words_of_each_group():
    assert len(Lexicon.from_groups([{"a", "b", "c"}, ["alone"]])) == 6
    assert Lexicon.from_groups([{"c", "b", "a"}, ["alone"]]).words == ("a", "b", "c")
    assert collect_word_pairs(Lexicon.from_groups([["a", "b", "c"]], symmetric=False)) == {
        ("a", "b"),
        ("a", "c"),
    }


def test_group_size_limit_does_not_apply_to_a_head_word():
    with pytest.raises(ValueError, match=r"100,000,000 pairs.*from_dict"):
        Lexicon.from_groups([range(10_000)])
    assert len(Lexicon.from_dict({"head": range(10_000)})["head"]) == 10_000


def test_as_lexicon_accepts_each_form_of_dict():
    lexicon = as_lexicon({"a": ["b"], "big": "large", 1: {2: 0.5}})
    assert collect_word_pairs(lexicon) == {("a", "b"), ("b", "a"), ("big", "large"), ("large", "big"), (1, 2)}
    assert lexicon[1][0].score == 0.5
    assert as_lexicon({"a": [("b", 0.5)]}) == as_lexicon({"a": {"b": 0.5}})
    assert as_lexicon({("a", 1): [("b", 2)]}).words == (("a", 1), ("b", 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Lexicon.from_pairs(["ab"]), "pair 1 must be a list"),
        (lambda: Lexicon.from_pairs([("a", "b"), ("a",)]), "pair 2"),
        (lambda: Lexicon.from_pairs([("a", "b", "c")]), "'c' is not a number"),
        (lambda: Lexicon.from_pairs([("a", "b", np.inf)]), "finite"),
        (lambda: Lexicon.from_pairs([("a", np.nan)]), "nan is not a word"),
        (lambda: Lexicon.from_pairs([("a", "b", 1, "cousin")]), "'cousin' is not a relation"),
        (lambda: Lexicon.from_groups(["car", "auto"]), "group 1 must be a list"),
        (lambda: as_lexicon([("a", "b")]), "from_pairs"),
        (lambda: SCORED.without(("car", "auto")), "not the string 'car'"),
    ],
)
def test_error_identifies_the_invalid_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_getitem_contains_and_repr():
    assert [pair.paraphrase for pair in SCORED["car"]] == ["automobile", "auto"]
    assert SCORED["auto"] == []
    assert "auto" in SCORED and "Car" not in SCORED
    with pytest.raises(KeyError):
        SCORED["bus"]
    assert repr(SCORED) == "<Lexicon of 2 pairs, 3 words; 'ppdb': scores 3 to 4.5, default threshold 3.5>"


def test_columns_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        SCORED.columns.score[0] = 9


def test_union_preserves_sources():
    other = Lexicon.from_groups([["auto", "motor"]])
    merged = other | SCORED
    assert set(merged) == set(other) | set(SCORED)
    assert merged.sources == {"groups": None, "ppdb": 3.5}
    assert merged | SCORED == merged


def test_filter_map_words_and_without():
    assert SCORED.filter(lambda pair: pair.score > 4).words == ("car", "automobile")
    assert len(SCORED.filter(lambda pair: False)) == 0
    cased = Lexicon.from_pairs([("Car", "car", 1), ("Car", "auto", 1), ("car", "Auto", 2)])
    assert [pair[:3] for pair in cased.map_words(str.lower)] == [("car", "auto", 2)]
    assert collect_word_pairs(SCORED.without([("auto", "car", 9.5), ("bus", "car")])) == {
        ("car", "automobile")
    }
    assert SCORED.without([("auto", "car")], symmetric=False) == SCORED


def test_pickle_deepcopy_and_state_round_trip():
    lexicon = SCORED | Lexicon.from_pairs([(np.int64(1), (2, 3))])
    assert pickle.loads(pickle.dumps(lexicon)) == copy.deepcopy(lexicon) == lexicon
    pickled_state = pickle.dumps(lexicon.to_state())
    assert b"gensim_lexicon" not in pickled_state
    assert Lexicon.from_state(pickle.loads(pickled_state)) == lexicon
