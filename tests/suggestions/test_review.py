"""Review sheets, and merging their accepted rows into a Solr file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import Lexicon, merge_into_solr, read_review
from gensim_lexicon.io.tables import Schema, read_table, write_sheet
from gensim_lexicon.lexicon.writers import append_solr_pairs
from gensim_lexicon.suggestions import Suggestion, Suggestions

PAIRS = [("sofa", "settee"), ("=1+1", "march 1"), ("tv", "bed"), ("a, b", 'c "d"')]


def get_unordered_pairs(lexicon):
    return {frozenset(pair[:2]) for pair in lexicon}


@pytest.fixture
def write_review(tmp_path):
    def write_rows(*rows):
        (tmp_path / "review.csv").write_text("\n".join(["accept,word,suggestion", *rows]), encoding="utf-8")
        return tmp_path / "review.csv"

    return write_rows


@pytest.mark.parametrize("name", ["r.csv", "r.tsv", "r.xlsx"])
def test_verdicts_round_trip_and_are_never_overwritten(name, tmp_path):
    path = tmp_path / name
    suggestions = Suggestions.from_evidence(
        [Suggestion(*pair, 0.5, "neighbour", 0.7, 9, 9, "@x", None) for pair in PAIRS], {}
    )
    suggestions.to_sheet(path)
    suggestions.to_sheet(path)
    table = read_table(path, Schema({}, bool))
    header = table.header.names
    assert table.sheet.get_column(1)[:2] == ["sofa", "=1+1" if path.suffix == ".xlsx" else "'=1+1"]
    labeled_rows = [
        [label, *pair, "a note"] for label, pair in zip([" Yes", 1, "n", "?"], PAIRS, strict=True)
    ]
    write_sheet(path, [*header[:3], "notes"][::-1], [row[::-1] for row in labeled_rows])
    review = read_review(path)
    assert (get_unordered_pairs(review.accepted), get_unordered_pairs(review.rejected)) == (
        set(map(frozenset, PAIRS[:2])),
        {frozenset(PAIRS[2])},
    )
    with pytest.raises(ValueError, match="has verdicts"):
        suggestions.to_sheet(path)


def test_last_verdict_wins_and_errors_give_line_number(write_review, tmp_path):
    review = read_review(write_review("yes,a,b", "no,b,a"))
    assert (len(review.accepted), len(review.rejected)) == (0, 2)
    with pytest.raises(ValueError, match="line 3: column accept is 'x'"):
        read_review(write_review("yes,a,b", "x,c,d"))
    with pytest.raises(
        ValueError, match="line 2: the row has a verdict, but its word or suggestion is empty"
    ):
        read_review(write_review("yes,a,"))
    (tmp_path / "other.csv").write_text("word,paraphrase\na,b\n")
    with pytest.raises(ValueError, match="expected a header with the columns accept, word, suggestion"):
        read_review(tmp_path / "other.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_merge_only_appends(write_review, tmp_path, encoding, newline):
    path, text = tmp_path / "synonyms.txt", newline.join(["# café", "", "TV ,  Telly", "slave => standby"])
    path.write_bytes(text.encode(encoding))
    review = write_review("y,tv,telly", "y,tv,télé", "y,secondary,slave", "n,tv,bed", "y,tv,&")
    assert merge_into_solr(path, review, encoding=encoding) == ["TV, télé", "slave => secondary"]
    assert merge_into_solr(path, review, encoding=encoding) == []
    assert path.read_bytes() == newline.join([text, "TV, télé", "slave => secondary", ""]).encode(encoding)


def test_failed_merge_leaves_file_unchanged(write_review, tmp_path):
    (path := tmp_path / "synonyms.txt").write_text("a, b\n")
    with pytest.raises(ValueError, match="'я' cannot be written"):
        merge_into_solr(path, write_review("y,a,c", "y,a,я"), encoding="cp1252")
    assert path.read_text() == "a, b\n"


@given(st.lists(st.tuples(*[st.text("ab#=,\\", max_size=3).map(lambda start: f"{start}x")] * 2), max_size=5))
def test_merged_file_has_existing_and_new_pairs(tmp_path_factory, pairs):
    (path := tmp_path_factory.mktemp("solr") / "synonyms.txt").write_text("x, ax\n")
    append_solr_pairs(path, pairs, path, "utf-8")
    assert get_unordered_pairs(Lexicon.from_solr(path)) == {
        frozenset(p) for p in [("x", "ax"), *pairs] if p[0] != p[1]
    }
