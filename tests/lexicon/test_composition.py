"""Vectors for the names and inflections that a vocabulary lacks."""

import numpy as np
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose, assert_array_equal

from gensim_lexicon import Lexicon, enrich
from gensim_lexicon.lexicon.matching import create_matcher
from tests.helpers.language import STEMS

A, B, C = STEMS[:3, 0].tolist()
LEXICON = Lexicon.from_concepts(
    {
        "1": ["synonym", A],
        "2": {"names": ["Defined Term"], "definition": f"A {B}."},
        "3": {"names": ["linked"], "links": {"hypernym": ["4"]}},
        "4": [C],
        "5": ["isolated"],
    }
)


@pytest.fixture
def wv():
    """Each stem has a form with a suffix and a form with a prefix."""
    rng, wv = np.random.default_rng(0), KeyedVectors(30)
    keys = [form.format(stem) for stem in STEMS.flat for form in ("{}", "{}lar", "wa{}")]
    wv.add_vectors(keys, rng.normal(size=(STEMS.size, 30)).repeat(3, 0) + rng.normal(size=(len(keys), 30)))
    return wv


@pytest.mark.parametrize(
    ("term", "expected"),
    [("synonym", A), ("defined term", B), ("linked", C), ("synonymlar", A), ("walinked", C)],
)
def test_missing_term_is_composed_from_its_concept(wv, term, expected):
    matcher = create_matcher(wv, LEXICON, uses_concepts=True)
    assert_allclose(matcher.compose_vector(term, wv), wv[expected], rtol=1e-5)
    wv[expected] = -wv[expected]
    assert_allclose(matcher.compose_vector(term, wv), wv[expected], rtol=1e-5)


def test_missing_compound_is_also_composed_from_its_parts(wv):
    lexicon = Lexicon.from_concepts({"1": [f"{B}x{C}", A], "2": STEMS[3, :2].tolist()})
    composer = create_matcher(wv, lexicon, uses_concepts=True).get_composer(wv)
    words = {wv.index_to_key[index] for index in composer.build_weights([f"{B}x{C}"]).indices}
    assert words == {A, B, f"{B}lar", C}


@pytest.mark.parametrize("term", ["isolated", "unlisted", "synonymxyz", 7])
def test_term_without_evidence_has_no_vector(wv, term):
    assert create_matcher(wv, LEXICON, uses_concepts=True).compose_vector(term, wv) is None


def test_add_words_appends_the_missing_names(wv):
    extended = enrich(wv, LEXICON, add_words=True)
    assert extended.index_to_key[len(wv) :] == ["synonym", "defined_term", "linked"]
    assert_array_equal(extended.vectors[: len(wv)], enrich(wv, LEXICON).vectors)
    assert extended.most_similar("defined_term")[0][0] == B
    with pytest.raises(ValueError, match="needs a lexicon"):
        enrich(wv, add_words=True)


def test_missing_name_includes_its_base_form(wv):
    lexicon = Lexicon.from_concepts({"1": {"names": [f"{A}larlar"], "definition": B}, "2": [B, C]})
    weights = create_matcher(wv, lexicon, uses_concepts=True).get_composer(wv).build_weights([f"{A}larlar"])
    assert {wv.index_to_key[index] for index in weights.indices} == {f"{A}lar", B}
