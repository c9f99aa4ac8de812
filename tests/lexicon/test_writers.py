"""Saving lexicons, and writing them as text."""

import csv
import os

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon.lexicon import Lexicon, Relation
from tests.helpers.word_pairs import collect_word_pairs

MERGED = Lexicon.from_pairs([("car", "auto", 3.8), ("car", "bus", 3.1)], source="ppdb") | Lexicon.from_pairs(
    [("café", "coffee shop"), ("hot", "cold", None, "Exclusion")]
)
AMBIGUOUS_CELLS = [
    "=1+1",
    "+x",
    "-x",
    "@x",
    "007",
    "1e5",
    "1/2",
    "$5",
    "SEPT2",
    "March 1",
    "TRUE",
    "'=x",
    "# x",
]
TERMS = st.sampled_from([*AMBIGUOUS_CELLS, "word", "synonym", "NA", "'s", "a|0.5"]) | st.text(
    "a1é,;\"'\\=>#| ", max_size=5
).map(lambda text: " ".join(text.split())).filter(bool)
SCORES = st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.just(1.234)
fast_settings = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("name", ["saved.npz", "saved.npz.gz"])
def test_save_and_load_round_trip(tmp_path, name):
    lexicon = MERGED | Lexicon.from_pairs([(1, "1")])
    lexicon.save(tmp_path / name)
    loaded = Lexicon.read(tmp_path / name)
    assert list(loaded) == list(lexicon) and loaded.sources == {"ppdb": 3.5, "pairs": None}


def test_failed_save_preserves_the_existing_file(tmp_path, monkeypatch):
    path = tmp_path / "saved.npz"
    MERGED.save(path)
    with pytest.raises(TypeError, match="strings and integers"):
        Lexicon.from_pairs([((1, 2), "a")]).save(path)

    def raise_disk_full(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        Lexicon.from_pairs([("a", "b")]).save(path)
    assert Lexicon.load(path) == MERGED and list(tmp_path.iterdir()) == [path]


def test_corrupt_or_foreign_file_raises(tmp_path):
    path = tmp_path / "saved.npz"
    MERGED.save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"saved\.npz is corrupt"):
        Lexicon.load(path)
    np.savez(path, vectors=np.ones(3))
    with pytest.raises(ValueError, match=r"not written by Lexicon\.save"):
        Lexicon.load(path)
    with pytest.raises(ValueError, match="format 3"):
        Lexicon.from_state(MERGED.to_state() | {"format": 3})
    with pytest.raises(ValueError, match="out of range"):
        Lexicon.from_state(MERGED.to_state() | {"words": ["car"]})


def test_table_escapes_only_formulas(tmp_path):
    path = tmp_path / "out.csv"
    Lexicon.from_pairs([(word, "plain", -1) for word in AMBIGUOUS_CELLS]).to_table(path)
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))[1:]
    assert [row[:3] for row in rows] == [
        ["'" * (word[0] in "=+-@'") + word, "plain", "-1.0"] for word in AMBIGUOUS_CELLS
    ]


def test_workbook_contains_no_formula_cells(tmp_path):
    lexicon = Lexicon.from_concepts({"=A1": {"names": AMBIGUOUS_CELLS, "definition": "=1+1"}})
    lexicon.to_table(tmp_path / "out.xlsx")
    assert Lexicon.read(tmp_path / "out.xlsx") == lexicon
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}


def test_deleting_a_pair_from_a_table_removes_a_concept_name(tmp_path):
    path, lexicon = tmp_path / "out.tsv", Lexicon.from_groups([["car", "auto", "bus"]])
    lexicon.to_table(path)
    lines = path.read_text("utf-8").splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "bus" not in line.split("\t")[:2]), "utf-8")
    assert Lexicon.read(path) == Lexicon.from_groups([["car", "auto"]])


def test_table_preserves_sources_and_thresholds(tmp_path):
    MERGED.to_table(tmp_path / "out.tsv.gz")
    loaded = Lexicon.read(tmp_path / "out.tsv.gz")
    assert loaded == MERGED and loaded.sources == MERGED.sources


@pytest.mark.parametrize("word", [7, " padded", "two\nlines"])
def test_terms_that_cannot_round_trip_are_rejected(tmp_path, word):
    with pytest.raises(ValueError, match="would not read back"):
        Lexicon.from_pairs([(word, "a")]).to_table(tmp_path / "out.csv")


def test_solr_file_contains_only_accepted_pairs(tmp_path):
    MERGED.to_solr(tmp_path / "synonyms.txt")
    assert (tmp_path / "synonyms.txt").read_text("utf-8").splitlines() == [
        "car => car, auto",
        "café => café, coffee shop",
        "coffee shop => coffee shop, café",
    ]


@fast_settings
@given(
    st.lists(st.tuples(TERMS, TERMS, SCORES, st.sampled_from(Relation)), min_size=1, max_size=6),
    st.sampled_from([None, False]),
    st.sampled_from(["out.csv", "out.tsv"]),
)
def test_pairs_round_trip_through_a_table(tmp_path_factory, rows, symmetric, name):
    path = tmp_path_factory.getbasetemp() / name
    lexicon = Lexicon.from_pairs(rows, symmetric=symmetric)
    lexicon.to_table(path)
    assert Lexicon.read(path) == lexicon


WORDS = TERMS.filter(lambda term: any(map(str.isalnum, term)))
IDS = st.sampled_from(["1", "=x", "a b"])
CONCEPT = st.fixed_dictionaries(
    {"names": st.dictionaries(TERMS, st.floats(0.001, 1000), min_size=1, max_size=3)},
    optional={
        "id": IDS,
        "definition": TERMS,
        "examples": st.lists(TERMS, max_size=2),
        "links": st.dictionaries(st.sampled_from(["hyponym", "antonym", "my own"]), IDS),
    },
)


@given(
    st.lists(CONCEPT, min_size=1, max_size=3), st.sampled_from([None, False]), st.sampled_from(["csv", "npz"])
)
def test_concepts_round_trip_through_table_and_npz(tmp_path_factory, concepts, symmetric, suffix):
    path = tmp_path_factory.getbasetemp() / f"out.{suffix}"
    lexicon = Lexicon.from_concepts(concepts, symmetric=symmetric) | MERGED
    (lexicon.save if suffix == "npz" else lexicon.to_table)(path)
    assert Lexicon.read(path) == lexicon


@fast_settings
@given(st.sets(st.tuples(WORDS, WORDS).filter(lambda pair: pair[0] != pair[1]), min_size=1, max_size=6))
def test_pairs_round_trip_through_a_solr_file(tmp_path_factory, pairs):
    path = tmp_path_factory.getbasetemp() / "synonyms.txt"
    Lexicon.from_pairs(pairs, symmetric=False).to_solr(path)
    assert collect_word_pairs(Lexicon.from_solr(path)) == pairs
