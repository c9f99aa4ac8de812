"""Lowercasing a lexicon's terms to match raw text never maps a term to an unrelated word."""

import pickle
from collections import Counter

import pytest

from gensim_lexicon import GloVe, Lexicon, LexiconWord2Vec, RawText, load_model, retrofit, train_best
from gensim_lexicon.corpus import readers, sources
from gensim_lexicon.lexicon.normalization import TermNormalizer, get_case_counts

PROSE = """He told me that, as a rule, all of us stay in Maine or in the US. As for me, I will rest.
The DNA of COPD patients has IL-2. They have AIDS, take 5 mg and watch tv on the sofa, with an iphone.
Sofa or car? He gave us the mass, and the WHO gave it to William.
"""
CASE_INSENSITIVE = ["IL-2", "DNA", "TV", "Sofa", "COPD", "Maine", "Car", "iPhone", "me", "us"]
CASE_SENSITIVE = ["ME", "AS", "ALL", "He", "IN", "In", "OR", "US", "MG", "MASS", "I", "A"]


def list_matching_terms(model, terms):
    return [term for term in terms if model.paraphrases(term)]


def make_model(tmp_path, prose, terms, **settings):
    (tmp_path / "a.txt").write_text(prose, encoding="utf-8")
    model = LexiconWord2Vec(lexicon={"patients": terms}, min_count=1, **settings)
    model.build_vocab(RawText(tmp_path / "a.txt"))
    return model


@pytest.mark.parametrize("settings", [{}, {"max_vocab_size": 999}, {"phrases": True, "keep_rare": True}])
def test_term_matches_unless_its_lowercase_is_a_different_word(tmp_path, settings):
    model = make_model(tmp_path, PROSE, [*CASE_INSENSITIVE, *CASE_SENSITIVE, "AIDS", "WHO"], **settings)
    assert list_matching_terms(model, [*CASE_INSENSITIVE, *CASE_SENSITIVE, "AIDS", "WHO"]) == [
        *CASE_INSENSITIVE,
        "AIDS",
        "WHO",
    ]
    assert (model.vector_for("ME") == model.wv["patients"]).all()


@pytest.mark.parametrize("convert_case", [str.lower, str.upper])
def test_single_case_corpus_gives_the_same_matches(tmp_path, convert_case):
    assert (
        list_matching_terms(
            make_model(tmp_path, convert_case(PROSE), CASE_INSENSITIVE + CASE_SENSITIVE),
            CASE_INSENSITIVE + CASE_SENSITIVE,
        )
        == CASE_INSENSITIVE
    )


@pytest.mark.parametrize(("convert_case", "warning_count"), [(str.lower, 1), (str, 0)])
def test_terms_that_a_single_case_corpus_leaves_ambiguous_are_named(
    tmp_path, caplog, convert_case, warning_count
):
    model = make_model(tmp_path, convert_case(PROSE), ["DNA", "WHO", "ME", "NATO"])
    assert model.paraphrases("DNA")
    assert (
        sum("2 terms of the lexicon, such as WHO, ME," in text for text in caplog.messages) == warning_count
    )


def test_case_rules_apply_to_french_german_and_russian(tmp_path):
    prose = "Les patients ont un os, l'OMS le dit.\nDer Arm tut weh.\nОн живёт в США, и он рад.\n"
    terms = ["OS", "UN", "OMS", "ARM", "Arm", "ОН", "США"]
    assert list_matching_terms(make_model(tmp_path, prose, terms), terms) == ["OMS", "Arm", "США"]


def test_capitalization_convention_is_detected_per_source(tmp_path):
    names = [f"Ana{letter}a" for letter in "bcdfghjklmnpqrstvwxz"]
    model = make_model(tmp_path, f"{PROSE} we met {' and '.join(names)}", ["rule"])
    uppercase = Lexicon.from_groups([["SOFA", "CAR", "ME"]], source="sheet")
    model.lexicon = uppercase | Lexicon.from_groups([["Will", "William", *names]], source="names")
    model.lexicon |= Lexicon.from_groups([["Rest", "Stay"]], source="titles")
    assert list_matching_terms(model, ["SOFA", "ME", "Will", "William", "Rest"]) == [
        "SOFA",
        "William",
        "Rest",
    ]


def test_vocabulary_update_accumulates_case_counts(tmp_path):
    model = make_model(tmp_path, PROSE, ["ALL", "DNA"])
    assert list_matching_terms(model, ["ALL"]) == []
    (tmp_path / "b.txt").write_text("Some patients have ALL, and ALL is rare.")
    model.build_vocab(RawText(tmp_path / "b.txt"), update=True)
    assert list_matching_terms(model, ["ALL"]) == ["ALL"]
    assert dict(zip(*get_case_counts(model.wv), strict=True))["all"].tolist() == [1, 0, 2, 0]


def test_saved_and_derived_vectors_preserve_case_counts(tmp_path):
    model = make_model(tmp_path, PROSE * 5, ["DNA"])
    model.save(tmp_path / "m")
    prose, settings = RawText(tmp_path / "a.txt"), {"vector_size": 4, "epochs": 1}
    for wv in (
        load_model(tmp_path / "m").wv,
        pickle.loads(pickle.dumps(model)).wv,
        retrofit(model.wv, model.lexicon),
        GloVe(prose, **settings).wv,
        train_best(prose, goal="similarity", **settings),
    ):
        terms = ["WHO", "ALL", "Maine", "Ohio"]
        assert [TermNormalizer(wv, [terms]).find_key(term, wv) for term in terms] == [
            "who",
            None,
            "maine",
            None,
        ]


@pytest.mark.parametrize("cache_size", [0, 1000])
def test_every_occurrence_is_counted_once(tmp_path, monkeypatch, cache_size):
    monkeypatch.setattr(readers, "BLOCK_SIZE", 16)
    monkeypatch.setattr(sources, "MAX_CACHED_CHUNKS", cache_size)
    model = make_model(tmp_path, PROSE + "Us, Us. Us US/UK “Us", ["DNA"])
    counts = dict(zip(*get_case_counts(model.wv), strict=True))
    tokens = Counter(word for words in RawText(tmp_path) for word in words)
    assert {word: row.sum() for word, row in counts.items()} == tokens
    assert counts["us"].tolist() == [2, 1, 2, 3]


def test_error_for_a_case_sensitive_term_says_it_is_a_different_word(tmp_path):
    model = make_model(tmp_path, PROSE * 5, ["ME"])
    with pytest.raises(
        ValueError, match="'ME' where the corpus has 'me', which is treated as a different word"
    ):
        model.train(RawText(tmp_path / "a.txt"), total_examples=15, epochs=1)
