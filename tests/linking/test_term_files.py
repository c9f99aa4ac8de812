"""Files of terms to link, and of labeled terms."""

import pytest

from gensim_lexicon.io.tables import write_sheet
from gensim_lexicon.linking.term_files import read_labeled_terms, read_terms


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.txt", "\ufeffcancer, lung\r\n\r\nred nose \r\n", None),
        ("a.csv", "Term\ncancer, lung\nred nose\n", None),
        ("a.csv", "Diagnosis\ncancer, lung\nred nose\n", "diagnosis"),
        ("a.csv", "Diagnosis\n\nn;Diagnosis\n1;cancer, lung\n2;red nose\n", "Diagnosis"),
        ("a.tsv", "1\tcancer, lung\n2\tred nose\n", "2"),
    ],
)
def test_read_terms_handles_common_layouts(tmp_path, name, text, column):
    (tmp_path / name).write_bytes(text.encode())
    assert read_terms(tmp_path / name, column).terms == ["cancer, lung", "red nose"]


@pytest.mark.parametrize("header", [None, ["Mention", "Gold"]])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_read_answers_merges_and_splits_labels(tmp_path, name, header):
    first, *rows = filter(None, [header, ["flu", "1"], ["flu", "2|3"], ["chair", "NIL"], ["desk", None]])
    write_sheet(tmp_path / name, first, rows)
    assert read_labeled_terms(tmp_path / name) == {
        "flu": {"1", "2", "3", "2|3"},
        "chair": set(),
        "desk": set(),
    }


def test_unknown_first_row_of_one_column_requires_the_header_option(tmp_path, caplog):
    (path := tmp_path / "a.csv").write_bytes("diagnosis\ncafé spots, many\n".encode("cp1252"))
    assert read_terms(path, header=True, encoding="cp1252").terms == ["café spots, many"]
    path.write_text('"cancer, lung"\ngout\n')
    assert read_terms(path, header=False).terms == ["cancer, lung", "gout"] and not caplog.text
    with pytest.raises(ValueError, match=r"starts with 'cancer, lung'\. Pass `header=True`"):
        read_terms(path)


def test_row_without_a_term_is_kept_and_reported(tmp_path, caplog):
    (path := tmp_path / "a.csv").write_text("term,cost\n,USD\ngout,7\n")
    assert read_terms(path).typed_rows == [["", "USD"], ["gout", 7]]
    assert "no term in 1 of the rows, first on line 2" in caplog.text


def test_title_is_not_the_header_of_one_column(tmp_path):
    (path := tmp_path / "a.csv").write_text("Terms\nid,finding\n1,gout\n")
    with pytest.raises(ValueError, match=r"`term_column=`.*'id', 'finding'"):
        read_terms(path)
