"""The notations of a term, and the expansion of abbreviations."""

from collections import Counter

import pytest

from gensim_lexicon.corpus.tokenization import Tokenization
from gensim_lexicon.linking.notation import AbbreviationExpander, TermNotation, rank_long_forms

NOTATION = TermNotation(Tokenization())


def tokenize_term(term):
    chunks = NOTATION.rewrite_terms([term])[0].split()
    return tuple(word for chunk in chunks for word in NOTATION.get_tokenizer()(chunk))


@pytest.mark.parametrize(
    "terms",
    [
        "type II|type 2|Type-2|type2|type two|type Ⅱ",
        "MPS IIIA|MPS 3a|mps III-A",
        "factor X|factor 10",
        "TNF-α|TNFα|TNF alpha",
        "IL2|IL-2|IL 2",
        "first degree|1st-degree",
        "age ≤ 65|age<=65|age <=65",
        "50%|50 %|５０％",
        "CD4+|CD4 +",
        "Ca2+|Ca²⁺",
        "R&D|R & D|r and d",
        "U.S.A.|USA",
        "10,000|10000",
        "−5|-5",
        "Tylenol™|Tylenol®|tylenol",
    ],
)
def test_notations_have_equal_words(terms):
    assert len(set(map(tokenize_term, terms.split("|")))) == 1


@pytest.mark.parametrize(
    "terms",
    ["age < 65|age > 65|age >= 65|age 65", "C|C++|C#", "5|-5|5%|$5|€5", "trisomy X|trisomy 10", "10²|102"],
)
def test_meaningful_symbols_distinguish_terms(terms):
    assert len(set(map(tokenize_term, terms.split("|")))) == terms.count("|") + 1


@pytest.mark.parametrize(
    "words",
    ["tumours tumor", "anaemias anemia", "sjögren sjogren", "anomalies anomaly", "organiser organizer"],
)
def test_spellings_have_equal_keys(words):
    assert len(set(map(NOTATION.get_spelling_key, words.split()))) == 1


@pytest.mark.parametrize(
    ("term", "expansions"),
    [
        ("DM", ["diabetes mellitus", "myotonic dystrophy"]),
        ("mild DMs", ["mild diabetes mellitus", "mild myotonic dystrophy"]),
        ("DM-like", ["diabetes mellitus-like", "myotonic dystrophy-like"]),
        ("myotonic dystrophy (DM)", ["myotonic dystrophy ()"]),
        ("IDDM", ["insulin-dependent diabetes mellitus"]),
        ("one dm", []),
    ],
)
def test_abbreviations_are_expanded(term, expansions):
    abbreviations = {
        "DM": Counter({"diabetes mellitus": 9, "myotonic dystrophy": 2}),
        "IDDM": Counter(["insulin-dependent DM"]),
    }
    assert list(AbbreviationExpander(rank_long_forms(abbreviations)).expand_term(term)) == [term, *expansions]
