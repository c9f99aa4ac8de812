"""Extraction of prose from HTML, Markdown and tables."""

import csv
import gzip
import io
import json
import random
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon import RawText, load_model
from gensim_lexicon.cli import main
from gensim_lexicon.corpus import documents
from gensim_lexicon.corpus.documents import iter_sentence_texts, markup, tables

PAGE = """<!DOCTYPE html><html><head><title>Sofas</title><style>td { color: red }</style>
<script>var hidden = "<p>code</p>";</script></head><body><nav><a href="/">Home</a></nav><!-- a note -->
<p class="lead">A <b>sofa</b>bed seats
three &amp; more<sup class="reference">[1]</sup>, see https://example.org/a<br>Caf&eacute;
<table><tr><td>Oak<td>Pine</table><div hidden>Secret</div><svg><text>Logo</text></svg>
<pre>From: Ann
Hello</pre><pre><code>x = 1</code></pre></body></html><p>After"""
PAGE_LINES = [
    "Sofas",
    "A sofabed seats three & more, see",
    "Café",
    "Oak",
    "Pine",
    "From: Ann",
    "Hello",
    "After",
]
MARKDOWN = """---
title: Unread
---
# Sofas {#top}

A **sofa** [seats](https://example.org/a "tip")
three.[^1] ![photo](a.png) <span class="x">Really.</span>

```python
x = 1

y = 2
```

---
Wood: oak

---

| Size | Seats |
|---|---|
| `L` | 3 |

[^1]: Or four.
"""
MARKDOWN_LINES = ["Sofas", "A sofa seats three. Really.", "Wood: oak", "Size", "Seats", "L", "3", "Or four."]
SHOP = """id,Name,description,url
1,Sofa,"Soft, 72"" wide",https://a.org
2,Café table,"Oak
or pine",
3,Lamp,,
"""
SHOP_LINES = ["Sofa", 'Soft, 72" wide', "Café table", "Oak", "or pine", "Lamp"]
COLUMN_OPTIONS = {"columns": ["Name", "description"]}


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    data = content.encode() if isinstance(content, str) else content
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).unlink(missing_ok=True)  # overwriting makes some file systems wait for the disk
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


def read_lines(name, content, **options):
    """Return the extracted lines, after checking that training gets their tokens."""
    text = RawText(write_file(name, content), **options)
    lines = list(text.lines())
    assert list(text) == list(filter(None, map(text.tokenization.get_tokenizer(), lines)))
    return lines


def as_table(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_parquet(rows):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


SHOP_ROWS = list(csv.reader(io.StringIO(SHOP)))
SHOP_RECORDS = list(csv.DictReader(io.StringIO(SHOP)))
needs_markup = pytest.mark.skipif(
    not (find_spec("lxml") and find_spec("pyromark")), reason="needs the extra 'markup'"
)


@needs_markup
@pytest.mark.parametrize("name", ["a.html", "a.HTM", "a.html.gz", "page", "a.txt"])
def test_html_prose_is_extracted(name):
    assert read_lines(name, PAGE) == PAGE_LINES


@needs_markup
@pytest.mark.parametrize("size", [7, 20, 50])
def test_long_html_is_split_only_between_blocks(monkeypatch, size):
    monkeypatch.setattr(markup, "HTML_CHUNK_LENGTH", 0)
    page = PAGE + "<!-- <p>a</p><p>b</p> --><nav><p>c</p><p>d</p></nav><p title='<p>e</p>'>"
    chunks = [page[start : start + size] for start in range(0, len(page), size)]
    assert list(iter_sentence_texts(markup.iter_html_paragraphs(chunks, Path()), False)) == PAGE_LINES


@needs_markup
def test_html_charset_declaration_is_used():
    assert read_lines("a.html", b'<meta charset="ISO-8859-1"><p>caf\xe9 \x93a\x94') == ["café “a”"]
    assert read_lines("a.html", '<?xml version="1.0" encoding="koi8-r"?><p>да</p>'.encode("koi8-r")) == ["да"]
    assert read_lines("a.html", '\ufeff<meta charset="ISO-8859-1"><script src="a"/><p>café') == ["café"]
    assert read_lines("a.html", "") == []


@needs_markup
@pytest.mark.parametrize("chunk_length", [20, 1000])
def test_markdown_prose_is_extracted(monkeypatch, chunk_length):
    monkeypatch.setattr(markup, "MARKDOWN_CHUNK_LENGTH", chunk_length)
    is_single_chunk = chunk_length > len(
        MARKDOWN
    )  # otherwise a footnote and its reference would be separated
    content = MARKDOWN if is_single_chunk else MARKDOWN.replace("three.[^1]", "three.")
    assert read_lines("a.md", content.replace("\n", "\r\n")) == MARKDOWN_LINES


@needs_markup
def test_site_directory_skips_assets_and_auxiliary_files(caplog):
    for name in ("a.html", "b.html"):
        write_file(f"site/{name}", "<p>Page")
    for name in ("a.css", "a.js", "a.svg", "a.png", "sitemap.xml", "prices.csv"):
        write_file(f"site/{name}", b"\xff")
    assert list(RawText("site")) == [["page"], ["page"]]
    assert "1 .csv, 1 .xml" in caplog.text
    write_file("site/book.pdf", "%PDF-")
    with pytest.raises(ValueError, match=r"book\.pdf has the format PDF"):
        RawText("site")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", "text"),
        ("a.json", '{"text": "a"}'),
        ("a.css", "td {}"),
        ("a.txt", '<?xml version="1.0"?><a/>'),
        ("wiki_00", '<doc id="1">\nText'),
        ("a.txt.gz", '[\n {\n  "text": "a"}]'),
        ("a", "%PDF-1.4"),
        ("a.txt", "{\\rtf1 text}"),
    ],
)
def test_unsupported_format_is_refused_unless_forced(name, content):
    with pytest.raises(ValueError, match=r"has the format .*in memory"):
        read_lines(name, content)
    assert read_lines(name, content, format="text") == [line.strip() for line in content.splitlines()]


@pytest.mark.parametrize(
    "start", ["<unk> said", "{sic} said", "[1] said", "\tIndented\n" * 9, "1\tOne\n" * 9]
)
def test_prose_is_not_detected_as_markup(start):
    assert read_lines("a.txt", start) == start.strip().replace("\n\t", "\n").split("\n")


SHOP_FILES = {
    "a.csv": SHOP,
    "a.csv.gz": SHOP,
    "excel.csv": "\ufeffsep=;\r\n"
    + as_table([["Stock", "", "", ""], [], *SHOP_ROWS, [""] * 4], delimiter=";"),
    "mac.csv": SHOP.replace("\n", "\r"),
    "joined.csv": SHOP + SHOP.splitlines()[0],
    "a.tsv": as_table(SHOP_ROWS, delimiter="\t"),
    "sheet.txt": as_table(SHOP_ROWS, delimiter="\t"),
    "a.jsonl": as_json_lines(SHOP_RECORDS),
    "a.json.gz": as_json_lines(SHOP_RECORDS),
    "a.parquet": None,
    "a.parquet.gzip": None,
}


@pytest.mark.parametrize("name", SHOP_FILES)
def test_table_yields_selected_columns_or_lists_them(name):
    content = SHOP_FILES[name] or as_parquet(SHOP_RECORDS)
    assert read_lines(name, content, **COLUMN_OPTIONS) == SHOP_LINES
    with pytest.raises(ValueError, match=r"no column 'text'.*'id', 'Name', 'description', 'url'"):
        read_lines(name, content, columns=["Name", "text"])
    if name not in ("sheet.txt", "a.json.gz"):
        with pytest.raises(ValueError, match=r"is a table.*columns=.*'id', 'Name', 'description', 'url'"):
            RawText(name)


def test_tables_without_a_header_or_quotes():
    assert read_lines("a.csv", "1;One, two\n2;Three\n", columns=2) == ["One, two", "Three"]
    assert read_lines("a.csv", "text\nOne, two\nThree\n", columns="TEXT") == ["One, two", "Three"]
    assert read_lines("a.csv", "Text\nid,text\n1,One\n", columns="text") == ["One"]
    unquoted = 'text\tid\n"Go, he said\t1\nIt is 6"\t2\n'
    assert read_lines("a.tsv", unquoted, columns="text") == ['"Go, he said', 'It is 6"']
    assert read_lines("a.tsv", 'id\ttext\n1\t"Go," he said\n', columns="text") == ['"Go," he said']
    with pytest.raises(ValueError, match=r"is a table"):
        read_lines("a.txt", "1\ta\tb\n" * 5)


def test_non_utf8_file_requires_an_encoding():
    for name, content, options in [("a.csv", SHOP, COLUMN_OPTIONS), ("a.txt", "\n\nCafé", {})]:
        with pytest.raises(ValueError, match=r"line 3: not UTF-8.*encoding='cp1252'"):
            list(RawText(write_file(name, content.encode("cp1252")), **options))
        assert read_lines(name, content.encode("utf-16"), encoding="utf-16", **options) == read_lines(
            name, content, **options
        )


@needs_markup
def test_markup_in_cells_is_stripped():
    cells = [
        '<p class="a">Soft</p><ul><li>Oak</li></ul>',
        "Tom &amp; Ann, R&D, 1 < 2 https://a.org/b",
        "a\0b \ud83d",
    ]
    text = RawText(write_file("a.jsonl", as_json_lines({"text": cell} for cell in cells)), columns="text")
    assert list(text) == [["soft"], ["oak"], ["tom", "ann", "r&d", "1", "2"], ["a", "b"]]


@pytest.mark.parametrize(("name", "dump"), [("a.jsonl", as_json_lines), ("a.parquet", as_parquet)])
def test_dotted_names_select_nested_columns(name, dump):
    rows = [
        {"chat": [{"by": "Ann", "text": "Hi all"}, {"text": "Bye now"}], "tags": ["a", None], "n": 7},
        {"chat": None},
    ]
    assert read_lines(name, dump(rows), columns=["chat.text", "tags", "n"]) == ["Hi all", "Bye now", "a", "7"]
    with pytest.raises(ValueError, match=r"'chat\.by', 'chat\.text'"):
        read_lines(name, dump(rows), columns="chat")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n1,a\n2,b, c\n", "line 3: found 3 cells; expected 2"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: a quote is unbalanced"),
        ("a.csv", 'id,text\n2,"' + "b\n" * 99, "line 2: the row exceeds the limit of 99"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: Expecting value"),
        ("a.jsonl", '["a"]\n', "line 1: each line must be a JSON object"),
        ("a.jsonl", json.dumps({"text": "a" * 99}), "line 1: the record exceeds the limit of 99"),
        ("a.jsonl", '{"text": [[[[[["a"]]]]]]}', "nested more than 5"),
        ("a.parquet", None, "more than 396 bytes of text"),
        pytest.param("a.html", "<div>" * 9, "nested more than 5", marks=needs_markup),
        pytest.param("a.html", "a <b>b</b>" * 99, "paragraph of more than 99", marks=needs_markup),
        pytest.param(
            "a.html", "<!--" + "a" * 9999, "block that exceeds the limit of 9,999", marks=needs_markup
        ),
        pytest.param("a.md", "a\n" * 99, "line 50: the block exceeds the limit of 99", marks=needs_markup),
    ],
)
def test_errors_give_the_cause_or_limit(monkeypatch, name, content, message):
    for module in (markup, tables):
        monkeypatch.setattr(module, "MAX_TEXT_LENGTH", 99)
    monkeypatch.setattr(markup, "MAX_MARKDOWN_CHUNK_LENGTH", 99)
    monkeypatch.setattr(markup, "MAX_HTML_BLOCK_LENGTH", 9999)
    monkeypatch.setattr(markup, "MAX_ELEMENT_DEPTH", 5)
    monkeypatch.setattr(tables, "MAX_RECORD_DEPTH", 5)
    with pytest.raises(ValueError, match=message):
        content = content or as_parquet([{"text": "a" * 999}])
        read_lines(name, content, columns=None if name.endswith(("html", "md")) else "text")


def test_long_line_is_split(monkeypatch):
    for module in (documents, markup):
        monkeypatch.setattr(module, "MAX_TEXT_LENGTH", 1000)
    parts = list(RawText(write_file("a.txt", "word " * 500_000)).lines())
    assert len(parts) > 1 and " ".join(parts).split() == ["word"] * 500_000


@pytest.mark.parametrize(
    ("module", "name"), [("lxml.etree", "a.html"), ("pyromark", "a.md"), ("pyarrow.parquet", "a.parquet")]
)
def test_missing_dependency_error_gives_the_install_command(monkeypatch, module, name):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match="pip install"):
        read_lines(name, "text")


def test_cli_errors_name_the_corpus_options(capsys):
    arguments = ["train", write_file("a.dat", SHOP.encode("cp1252")), "-o", "m", "--min-count", "1", "-q"]
    for expected_option, options in [
        ("--corpus-encoding", "--corpus-format csv"),
        ("--column", "--corpus-encoding cp1252"),
    ]:
        arguments += options.split()
        with pytest.raises(SystemExit):
            main(arguments)
        assert expected_option in capsys.readouterr().err
    main([*arguments, "--column", "name", "--language", "fr"])
    assert sorted(load_model("m").wv.key_to_index) == ["café", "lamp", "sofa", "table"]


CELLS = st.text('ab ,;"\n', max_size=6)


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.sampled_from(",;\t|"))
def test_csv_round_trip(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(as_table([("id", "text"), *rows], delimiter=delimiter).encode())
    expected = [line.strip() for _, cell in rows for line in cell.split("\n") if line.strip()]
    assert list(RawText(path, columns="text").lines()) == expected


@pytest.mark.parametrize(
    "name",
    [
        "a.csv",
        "a.tsv",
        "a.jsonl",
        "a.parquet",
        *(pytest.param(name, marks=needs_markup) for name in ("a.html", "a.md")),
    ],
)
def test_fuzzed_file_is_read_or_named_in_the_error(name):
    sample = {**SHOP_FILES, "a.html": PAGE, "a.md": MARKDOWN}[name]
    sample, rng, outcomes = sample.encode() if sample else as_parquet(SHOP_RECORDS), random.Random(0), set()
    for _ in range(100):
        data = bytearray(sample)
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(data))
            data[offset : offset + rng.randrange(4)] = rng.choices(
                b"\"'\n\r\t,;<>&{}[]`\\\0\xff a", k=rng.randrange(4)
            )
        try:
            read_lines(name, bytes(data), **COLUMN_OPTIONS if name in SHOP_FILES else {})
            outcomes.add("read")
        except ValueError as error:
            assert name in str(error)
            outcomes.add("rejected")
    assert outcomes == {"read", "rejected"}
