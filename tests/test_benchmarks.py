"""The benchmarks' tables and the documentation's markers."""

import pytest

from benchmarks.tables import MARKED_TABLE, format_table, list_pages, list_tables, write_table


def test_markers_match_table_functions():
    texts = [page.read_text(encoding="utf-8") for page in list_pages()]
    names = [name for text in texts for name in MARKED_TABLE.findall(text)]
    assert set(names) == set(list_tables())
    # A missing end marker would make `write_table` overwrite the text up to the next table's.
    assert len(names) == sum(text.count("<!-- table:") for text in texts)


def test_write_table_replaces_only_the_named_table(tmp_path):
    page = tmp_path / "page.md"
    other = "\nText\n<!-- table: a.c -->\nkept\n<!-- end -->\n"
    page.write_text(f"<!-- table: a.b -->\nstale\n<!-- end -->{other}")
    write_table("a.b", format_table([{"Name": r"\1", "Count": 1200}, {"Name": "x", "Score": 2.26}]), [page])
    table = "| Name | Count | Score |\n| --- | --: | --: |\n| \\1 | 1,200 |  |\n| x |  | 2.3 |\n"
    assert page.read_text() == f"<!-- table: a.b -->\n\n{table}\n<!-- end -->{other}"


def test_format_table_rejects_empty_rows():
    with pytest.raises(ValueError, match="`rows` is empty"):
        format_table([])
