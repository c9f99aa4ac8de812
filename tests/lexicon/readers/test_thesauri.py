"""Thesauri, single-file wordnets and adjacency lists."""

import pytest

from gensim_lexicon.lexicon import Lexicon
from tests.helpers.lexicon_samples import MULTILINGUAL, MYTHES, OPENTHESAURUS, PROLOG


def test_mythes_meanings_become_linked_concepts(write):
    lexicon = Lexicon.read(write("th_en.dat", MYTHES, "latin-1"))
    groups = [list(concept.names) for concept in lexicon.concepts.values()]
    assert groups == [["Café", "bistro"], ["café", "coffee"], ["diner", "eatery"], ["hot", "warm"]]
    [cafe], [diner] = lexicon.concepts.named("bistro").values(), lexicon.concepts.named("diner")
    assert cafe.links == {"hypernym": (diner,)}
    relations = {pair.paraphrase: pair.relation for pair in lexicon["hot"]}
    assert relations == {"warm": "Unlabelled", "cold": "Exclusion", "spicy": "OtherRelated"}
    assert {pair.relation for pair in lexicon["eatery"]} == {"Unlabelled", "ReverseEntailment"}


def test_openthesaurus_notes_are_stripped(write):
    assert Lexicon.read(write("de.txt", OPENTHESAURUS)) == Lexicon.from_groups(
        [["Auto", "Karre", "Wagen"]], source="de.txt"
    )


@pytest.mark.parametrize("format", [None, "solr"])
def test_prolog_wordnet_is_read(write, links, format):
    lexicon = Lexicon.read(write("synonyms.txt", PROLOG), format)
    assert links(lexicon) == {("sofa", "lover's seat"), ("lover's seat", "sofa")}
    assert lexicon.concepts["100000001"].names == {"sofa": 2 / 3, "lover's seat": 1}


def test_open_multilingual_wordnet(write):
    lexicon = Lexicon.read(write("wn-data-fra.tab", MULTILINGUAL))
    assert dict(lexicon.concepts) == {
        "00000001-a": ({"chaud": 1, "en feu": 1}, "qui chauffe", {}, ("un plat chaud",))
    }
    assert lexicon["chaud"][0][1:] == ("en feu", 1, "Equivalence", "wordnet")


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("mythes", "hot|1\n-|warm\n", "line 1: a thesaurus must start with its encoding"),
        ("mythes", "UTF-8\nhot|1\n-|warm\n-|spicy\n", "line 4: expected a word"),
        ("mythes", "UTF-8\nhot|2\n-|warm\n", "line 2: the file ends"),
        ("wordnet", PROLOG + "s(100000002,2,'cou", "line 5: expected a sense"),
        ("wordnet", MULTILINGUAL + "chaud\n", "line 7: expected a synset"),
        ("wordnet", MULTILINGUAL + "00000001-a\tspa:lemma\tcaliente\n", "mixes the languages"),
        ("adjacency", "car, auto\n", "line 1: 'car,' ends in a separator"),
    ],
    ids=range(7),
)
def test_errors_name_the_file_and_cause(write, format, text, message):
    with pytest.raises(ValueError, match=rf"x\.txt.*{message}"):
        Lexicon.read(write("x.txt", text), format)


def test_adjacency_lists_become_pairs(write, links):
    path = write("a.txt", "a b\tc a\n\nalone\n# number\n")
    assert links(Lexicon.from_adjacency(path, symmetric=False)) == {("a", "b"), ("a", "c"), ("#", "number")}
    assert len(Lexicon.from_adjacency(path)) == 6
