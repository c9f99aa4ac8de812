import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon.corpus.abbreviations import find_abbreviations, iter_definitions


@pytest.mark.parametrize(
    "line, short_form, long_form",
    [
        ("They had a heart attack (HA) at home.", "HA", "heart attack"),
        ("with deep-vein thrombosis ( DVT ) .", "DVT", "deep-vein thrombosis"),
        ("Wilson disease (WD; MIM 277900) is rare.", "WD", "Wilson disease"),
        ("One had multiple myeloma (MM).", "MM", "multiple myeloma"),
        ("in colon or colorectal carcinomas (CRC)", "CRC", "colorectal carcinomas"),
        ("the superior sagittal sinus (SSS)", "SSS", "superior sagittal sinus"),
        ("concurrent serum and cerebrospinal fluid (CSF)", "CSF", "cerebrospinal fluid"),
        ("They measured the testosterone (TT).", "TT", "testosterone"),
        ("after azathioprine (Aza)", "Aza", "azathioprine"),
        ("It binds interleukin-2 (IL-2).", "IL-2", "interleukin-2"),
        ("The WHO (World Health Organization) agrees.", "WHO", "World Health Organization"),
        ("in myotonic dystrophy (DM)", "DM", "myotonic dystrophy"),
        ("İstanbul Teknik Üniversitesi (İTÜ)", "İTÜ", "İstanbul Teknik Üniversitesi"),
        ('a "support vector machine" (SVM)', "SVM", "support vector machine"),
    ],
)
def test_definition_is_extracted(line, short_form, long_form):
    assert list(iter_definitions(line)) == [(short_form, long_form)]


@pytest.mark.parametrize(
    "line",
    [
        "patients (P < 0.05)",
        "a large and rather old town (London)",
        "It is hard. A test (HAT) follows.",
        "the function fix(FX)",
        "the DNA assay (DNA)",
        "three mice (see below)",
        "(AB)",
    ],
)
def test_other_parentheses_yield_no_definition(line):
    assert list(iter_definitions(line)) == []


def test_long_forms_are_counted_case_insensitively():
    lines = ["Aortic stenosis (AS)", "mild aortic stenosis (AS), and Angelman syndrome (AS)"]
    assert find_abbreviations(lines) == {"AS": {"aortic stenosis": 2, "Angelman syndrome": 1}}


@given(st.lists(st.sampled_from([*"() ;-İ", "AB", "ab", "alpha ", "beta ", " (AB)"])).map("".join))
def test_both_forms_are_substrings_of_the_line(line):
    for short_form, long_form in iter_definitions(line):
        assert len(short_form) < len(long_form) and all(
            form in " ".join(line.split()) for form in (short_form, long_form)
        )
