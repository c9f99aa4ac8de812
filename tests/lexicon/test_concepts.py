"""Concepts, and the effect of each lexicon operation on them."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon.lexicon import Lexicon, NoPairsError, select_pairs
from gensim_lexicon.lexicon.selection import select_concepts
from tests.helpers.word_pairs import collect_word_pairs

GLOSSARY = Lexicon.from_concepts(
    {
        "car": {
            "names": {"car": 3, "auto": 1, "motor": 1},
            "definition": "a road\n vehicle",
            "links": {"is a": "vehicle", "made_by": ["maker"], "narrower": ["taxi"]},
            "examples": "=a red car",
        },
        "wagon": ["car", "railcar"],
        "vehicle": "a means of transport",
        "taxi": {},
    }
)


def list_concept_names(lexicon):
    return sorted(list(concept.names) for concept in lexicon.concepts.values())


def test_from_concepts_reads_names_definitions_links_and_examples():
    assert dict(GLOSSARY.concepts) == {
        "car": (
            {"car": 0.75, "auto": 1, "motor": 1},
            "a road vehicle",
            {"hypernym": ("vehicle",)},
            ("=a red car",),
        ),
        "wagon": ({"car": 0.25, "railcar": 1}, None, {}, ()),
        "vehicle": ({"vehicle": 1}, "a means of transport", {}, ()),
        "taxi": ({"taxi": 1}, None, {"hypernym": ("car",)}, ()),
    }
    assert GLOSSARY.words == ("car", "auto", "motor", "railcar") and len(GLOSSARY) == 8
    assert GLOSSARY.names == (*GLOSSARY.words, "vehicle", "taxi")
    assert list(GLOSSARY.concepts.named("car")) == ["car", "wagon"] and not GLOSSARY.concepts.named("bus")
    assert dict(Lexicon.from_concepts(GLOSSARY.concepts).concepts) == dict(GLOSSARY.concepts)
    assert GLOSSARY.summary().caption == "4 concepts with 6 names, 2 definitions and 2 links: 2 hypernym"
    with pytest.raises(TypeError):
        GLOSSARY.concepts["bus"] = GLOSSARY.concepts["car"]


def test_lexicon_with_only_concepts_is_nonempty():
    lexicon = Lexicon.from_concepts([{"names": "bank", "definition": text} for text in ("a shore", "a firm")])
    assert lexicon and not len(lexicon)
    assert [concept.names for concept in lexicon.concepts.values()] == [{"bank": 0.5}] * 2
    with pytest.raises(NoPairsError, match="concepts alone"):
        select_pairs(lexicon)


@pytest.mark.parametrize(
    ("concepts", "message"),
    [
        ({"a": {"name": "x"}}, "concept 'a': 'name' is not one of"),
        ([{"definition": "x"}], "concept 1: it has no names"),
        ({"a": {"names": {"x": 0}}}, "weight must be greater than 0, not 0"),
        ({"a": {"links": ["b"]}}, "links must be a dict"),
        ({"a": {"definition": 3}}, "definition must be a string"),
        ("glossary.csv", "concepts must be a list"),
    ],
)
def test_invalid_glossary_raises(concepts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Lexicon.from_concepts(concepts)


def test_self_links_are_dropped_and_antonym_links_become_exclusions():
    lexicon = Lexicon.from_concepts(
        {"hot": {"links": {"antonym": "cold", "similar": "hot"}}, "cold": {"links": {"antonym": "hot"}}}
    )
    assert lexicon.concepts["hot"].links == {"antonym": ("cold",)}
    assert [pair.relation for pair in lexicon] == ["Exclusion"] * 2


def test_union_merges_equal_ids_and_resolves_dangling_links():
    extension = Lexicon.from_concepts({"car": {"names": "coche", "definition": "other"}, "maker": {}})
    car = (GLOSSARY | extension).concepts["car"]
    assert list(car.names) == ["car", "auto", "motor", "coche"] and car.definition == "a road vehicle"
    assert car.links == {"hypernym": ("vehicle",), "made_by": ("maker",)}
    assert GLOSSARY | GLOSSARY == GLOSSARY != GLOSSARY | extension


def test_union_avoids_collisions_of_group_ids_and_numeric_ids(caplog):
    first, second = Lexicon.from_groups([["a", "b"]]), Lexicon.from_groups([["c", "d"], ["b", "a"]])
    assert list_concept_names(first | second) == [["a", "b"], ["c", "d"]]
    assert list_concept_names(first | first.map_words(str.upper)) == [["A", "B"], ["a", "b"]]
    numbered = Lexicon.from_concepts({1: ["a", "b"], 2: ["x"]}) | Lexicon.from_concepts(
        {1: ["c", "d"], 2: ["x", "y"]}
    )
    assert list_concept_names(numbered) == [["a", "b"], ["c", "d"], ["x", "y"]] and "such as 1" in caplog.text


@pytest.mark.parametrize("options", [{"relation": "antonym"}, {"symmetric": False}])
def test_only_a_symmetric_synonym_group_is_a_concept(options):
    assert not Lexicon.from_groups([["a", "b", "c"]], **options).concepts


def test_map_words_merges_equal_names():
    lexicon = Lexicon.from_concepts({"x": ["Tumor", "growth", "tumor"], "y": ["Lone"]}).map_words(str.lower)
    assert list_concept_names(lexicon) == [["lone"], ["tumor", "growth"]]


def test_removing_a_pair_removes_a_name_from_its_concept():
    assert list(GLOSSARY.without([("auto", "car")]).concepts["car"].names) == ["car", "motor"]
    no_car = GLOSSARY.filter(lambda pair: "car" not in pair[:2]).concepts
    assert list(no_car["car"].names) == ["auto", "motor"] and no_car["car"].definition
    assert GLOSSARY.filter(lambda pair: True) == GLOSSARY


def test_selection_removes_a_name_vetoed_by_an_antonym():
    lexicon = Lexicon.from_groups([["hot", "warm", "cold"]])
    lexicon |= Lexicon.from_dict({"cold": ["hot", "warm"]}, relation="Exclusion")
    assert select_concepts(lexicon).names == ["hot", "warm"]
    assert list_concept_names(select_pairs(lexicon).accepted) == [["hot", "warm"]]


def test_concepts_survive_pickle_npz_and_table_round_trips(tmp_path):
    GLOSSARY.save(tmp_path / "g.npz")
    GLOSSARY.to_table(tmp_path / "g.csv")
    maker = Lexicon.from_concepts({"maker": {}})
    for copy in pickle.loads(pickle.dumps(GLOSSARY)), *map(Lexicon.read, tmp_path.iterdir()):
        assert copy == GLOSSARY and copy | maker == GLOSSARY | maker
    with pytest.raises(ValueError, match="sense_name column is out of range"):
        Lexicon.from_state(GLOSSARY.to_state() | {"names": ["car"]})


def test_format_1_file_loads(tmp_path):
    header = b'{"format": 1, "words": ["a", "b"], "sources": {"mine": 0.5}}'
    columns = {"word": [0], "paraphrase": [1], "score": [2.0], "relation": [1], "source": [0]}
    np.savez(tmp_path / "old.npz", header=np.frombuffer(header, np.uint8), **columns)
    assert Lexicon.read(tmp_path / "old.npz") == Lexicon.from_pairs([("a", "b", 2, "synonym")], source="mine")


WORDS = st.sampled_from("abcdef")
GROUPS = st.lists(st.lists(WORDS, max_size=5), max_size=4)


@given(GROUPS, GROUPS, st.lists(st.tuples(WORDS, WORDS), max_size=4))
def test_names_of_one_concept_are_always_paired(first, second, removed):
    merged = Lexicon.from_groups(first) | Lexicon.from_groups(second)
    assert merged == Lexicon.from_groups(second + first)
    for lexicon in merged.without(removed), merged.filter(lambda pair: pair[:2] not in removed):
        implied = {pair for group in list_concept_names(lexicon) for pair in combinations(group, 2)}
        assert implied | {(b, a) for a, b in implied} <= collect_word_pairs(lexicon)
        table = lexicon.concept_table
        assert np.allclose(np.bincount(table.senses.name, table.sense_fractions, len(table.names)), 1)
