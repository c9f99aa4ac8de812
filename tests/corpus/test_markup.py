"""Corpora whose prose is interleaved with annotations, hidden markup or a job's uncommitted files."""

import pyarrow.parquet
import pytest

from gensim_lexicon import RawText

CONLLU_TOKENS = [("1", "Vamos"), ("2-3", "al"), ("2", "a"), ("3", "el"), ("3.1", "x"), ("4", "mar")]
CONLLU = "# sent_id = 1\n" + "".join(f"{index}\t{form}" + "\t_" * 8 + "\n" for index, form in CONLLU_TOKENS)


@pytest.fixture
def read_lines(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(RawText(tmp_path / name, **options).lines())

    return write_and_read


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.conllu", f"{CONLLU}\n{CONLLU}", ["Vamos al mar"] * 2),
        ("a.txt", CONLLU, ["Vamos al mar"]),
        ("a.txt", "7|t|On gout\n7|a|It hurts.\n7\t3\t7\tgout\tDisease\tD1\n\n", ["On gout", "It hurts."]),
        (
            "wiki_00",
            '<doc id="1" url="u" title="Oak">\nOak\n\nOak &amp; ash.\n</doc>\n',
            ["Oak", "Oak & ash."],
        ),
    ],
)
def test_annotations_are_not_words(read_lines, name, content, expected):
    assert read_lines(name, content) == expected


def test_conllu_column_can_be_selected(read_lines):
    assert read_lines("a.txt", CONLLU.partition("\n")[2], columns=[2]) == [form for _, form in CONLLU_TOKENS]


@pytest.mark.parametrize("name", ["a.conllu", "a.pubtator"])
def test_invalid_line_is_an_error(read_lines, name):
    with pytest.raises(ValueError, match="line 2: expected a"):
        read_lines(name, "\nplain prose\n")


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>one<embed hidden> two</p><source hidden><p>three", ["one two", "three"]),
        ("<p hidden>x<section>one</section>", ["one"]),
        ("<ul><li hidden><b>x<ul><li>y</ul><li>one</ul><dl><dd hidden>x<dd>two</dl>", ["one", "two"]),
        ("<div hidden>x<section>y</section></div><div hidden=until-found>one</div>", ["one"]),
        ("<ruby>漢<rp>(<rt>kan<rb>字<rt>ji</ruby>", ["漢字"]),
        ('<meta charset="gb2312"><p>镕'.encode("gbk"), ["镕"]),
        ('<meta charset="Shift_JIS"><p>①髙'.encode("cp932"), ["①髙"]),
        ("<p>café".encode("utf-16"), ["café"]),
    ],
)
def test_html_is_read_as_a_browser_reads_it(read_lines, page, expected):
    assert read_lines("a.html", page) == expected


def test_uncommitted_output_is_skipped(tmp_path):
    for name in ("table/part-0", "table/_temporary/0/part-0", "table/_staging/part-0"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.table({"text": ["a row"]}), tmp_path / f"{name}.parquet")
    assert list(RawText(tmp_path / "table", columns="text").lines()) == ["a row"]
    for name in ("_posts", "_temporary"):
        (tmp_path / "text" / name).mkdir(parents=True)
        (tmp_path / "text" / name / "part-0").write_text(name)
    assert list(RawText(tmp_path / "text").lines()) == ["_posts"]
