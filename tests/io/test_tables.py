"""The shared table reader and writer: headers, workbooks, in-memory tables and escaping."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon import Lexicon, RawText
from gensim_lexicon.corpus.sources import create_reader
from gensim_lexicon.corpus.texts import iter_text_batches
from gensim_lexicon.evaluation import read_similarity
from gensim_lexicon.io import workbooks
from gensim_lexicon.io.tables import read_columns, sheet, unescape_cell, write_sheet
from gensim_lexicon.lexicon import as_lexicon
from gensim_lexicon.linking.term_files import read_labeled_terms, read_terms

ROLES = {"text": "text query", "label": "label"}
EXPECTED = {"text": ["red sofa", "oak"], "label": ["7", "b"]}
DATE = datetime.date(2024, 3, 1)


@pytest.fixture
def csv_path(tmp_path):
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Label;Notes;QUERY\n7;x;red sofa\nb;;oak\n", {}),
        ("Stock\n\nitemName,kind\nred sofa,7\noak,b\n", {"columns": {"text": "item name", "label": "Kind"}}),
        ("# body\tlabel\nred sofa\t7\noak\tb\n", {"columns": {"query": "body"}}),
        ("1,7,red sofa\n2,b,oak\n", {"columns": {"text": 3, "label": "2"}}),
        ("Frage,Klasse\nred sofa,7\noak,b\n", {"header": True}),
        ("red sofa:7\noak:b\n", {"header": False, "delimiter": ":"}),
        ("```csv\ntext,label\nred sofa,7\noak,b\n```\n", {}),
        ("text,label,count\nred sofa,7,2\noak,b,3\nTotal,,5\n", {}),
    ],
)
def test_columns_are_found_by_name_or_number(csv_path, caplog, text, options):
    csv_path.write_text(text)
    assert read_columns(csv_path, ROLES, **options) == EXPECTED
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\nx,y,z\n", {}, r"no recognized column for text, label.*`columns=.*'a', 'b', 'c'"),
        ("kind,text\nx,y\n", {}, "no recognized column for .*'kind', 'text'"),
        ("text,Text,label\nx,y,z\n", {}, "several columns that may be the text"),
        ("text,label\nx,y\n", {"columns": {"text": "body"}}, "no column 'body'.*'text', 'label'"),
        ("text,label\nx,y\n", {"columns": {"class": "label"}}, "unknown role 'class'.* text, label"),
    ],
)
def test_ambiguous_table_lists_its_columns(csv_path, text, options, message):
    csv_path.write_text(text)
    with pytest.raises(ValueError, match=message):
        read_columns(csv_path, ROLES, **options)


def test_last_row_named_total_is_data_unless_it_is_the_sum(csv_path):
    csv_path.write_text("term,count\nsome,2\nmany,3\ntotal,9\n")
    assert read_terms(csv_path).terms == ["some", "many", "total"]


def test_row_limit_applies_before_the_rest_is_read(csv_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 1000)
    csv_path.write_bytes(b"a,b\n" * 200_000 + b"\xff")
    with pytest.raises(ValueError, match="limit of 1,000 rows"):
        Lexicon.read(csv_path)


def test_quote_after_the_first_block_keeps_line_numbers(csv_path):
    csv_path.write_text("a,b\n" * 150_000 + '"c, d",e\nf\n')
    with pytest.raises(ValueError, match="line 150002: expected a word and a paraphrase"):
        Lexicon.read(csv_path)


# Workbooks


@pytest.fixture
def save_workbook(tmp_path):
    def save_sheets(merged=None, replacements=(), **sheets):
        workbook, path = openpyxl.Workbook(), tmp_path / "t.xlsx"  # whose first sheet stays empty
        for name, rows in sheets.items():
            worksheet = workbook.create_sheet(name)
            for row in rows:
                worksheet.append(row)
        if merged:
            worksheet.merge_cells(merged)
        workbook.save(path)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, xml in members.items():
                for old, new in replacements:
                    xml = xml.replace(old, new)
                archive.writestr(name, xml)
        return path

    return save_sheets


def list_names(lexicon):
    return [list(concept.names) for concept in lexicon.concepts.values()]


def test_worksheet_is_selected_by_name_or_by_its_header(save_workbook, caplog):
    rows = [["Our terms"], [], [None, "Term", "Synonym", "Score"], [None, "café", 747, 1.234]]
    path = save_workbook(Notes=[["Read me"]], Terms=rows)
    assert [pair[:3] for pair in Lexicon.read(path)] == [("café", "747", 1.234)]
    assert "read only the sheet 'Terms'" in caplog.text
    assert read_terms(path).terms == list(RawText(path, columns="term").lines()) == ["café"]
    path = save_workbook(Terms=rows, More=[["word", "synonym", "score"], ["c"]])
    assert len(Lexicon.read(path, sheet="Terms")) == 1
    for options, message in [({}, "sheet="), ({"sheet": "x"}, "no sheet 'x'"), ({"sheet": "More"}, "line 2")]:
        with pytest.raises(ValueError, match=message):
            Lexicon.read(path, **options)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ValueError, match=r"t\.xlsx cannot be read as a workbook"):
        Lexicon.read(path)


def test_cells_are_read_as_excel_displays_them(save_workbook):
    rows = [["term", "synonyms", "notes"], ["car", "autoCR\nride", "#REF!"], [None, "motor"], ["bus", "#N/A"]]
    strict_namespaces = [
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
        ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
    ]
    path = save_workbook("A2:A3", [("CR\n", "_x000D_\n"), *strict_namespaces], Terms=rows)
    assert list_names(Lexicon.read(path)) == [["car", "auto", "ride"], ["car", "motor"], ["bus"]]


@pytest.mark.parametrize(
    ("value", "message"),
    [("=A1", "a formula without a value"), ("#REF!", "#REF!"), (DATE, "the date 2024-03-01")],
)
def test_invalid_cell_is_named(save_workbook, value, message):
    with pytest.raises(ValueError, match=rf"t\.xlsx: cell B3 contains {message}"):
        Lexicon.read(save_workbook(Terms=[["term", "synonym"], ["car", "auto"], ["septin", value]]))


def test_sparse_worksheet_exceeds_the_cell_limit(save_workbook, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match="limit of 100 cells"):
        Lexicon.read(save_workbook(Terms=[[None] * 19 + ["a"], *[[]] * 20, ["b"]]))


def test_opendocument_cell_that_spans_rows_belongs_to_each(tmp_path):
    def format_cell(text, attribute=""):
        paragraph = f"<text:p>{text}</text:p>"
        return f'<table:table-cell office:value-type="string" {attribute}>{paragraph}</table:table-cell>'

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [
        format_cell("id") + format_cell("name"),
        format_cell("C1", 'table:number-rows-spanned="2"') + format_cell("gout"),
        "<table:covered-table-cell/>" + format_cell("podagra"),
    ]
    content = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    content += "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
    content = f'<table:table table:name="Terms">{content}</table:table>'
    prefixes = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {prefixes}>{content}</office:document-content>"
        )
    assert list(Lexicon.read(tmp_path / "t.ods").concepts["C1"].names) == ["gout", "podagra"]


# In-memory tables


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def make_frame(request):
    library = pytest.importorskip(request.param)
    return library.table if request.param == "pyarrow" else library.DataFrame


def test_frame_is_a_lexicon(make_frame):
    synonyms = [["heparin, sodium", "UFH"], None]
    frame = make_frame({"id": [7, None], "name": ["heparin", "aspirin"], "synonyms": synonyms})
    concepts = as_lexicon(frame).concepts
    assert {key: list(concept.names) for key, concept in concepts.items()} == {
        "7": ["heparin", "heparin, sodium", "UFH"],
        "aspirin": ["aspirin"],
    }
    pairs = make_frame({"left": ["car"], "right": ["auto"], "p": [0.5]})
    with pytest.raises(ValueError, match=r"`columns=.*'left', 'right', 'p'"):
        Lexicon.read(pairs)
    lexicon = Lexicon.read(pairs, columns={"name": "left", "synonym": "right", "score": "p"})
    assert [pair[:3] for pair in lexicon] == [pair[:3] for pair in Lexicon.from_pairs(pairs)]
    assert read_similarity(pairs) == [("car", "auto", 0.5)]
    assert read_labeled_terms(make_frame({"id": [4011], "mention": ["gout"]})) == {"gout": {"4011"}}


def test_frame_is_a_corpus(make_frame):
    frame = make_frame({"Text": ["A red Sofa.", None], "tokens": [["A", "New York"], ["C++", "is", "old"]]})
    assert list(create_reader(frame["Text"], None, 1)) == [["a", "red", "sofa"]]
    assert list(RawText(frame, columns="text")) == [["a", "red", "sofa"]]
    assert list(create_reader(frame["tokens"], None, 1)) == [["A", "New York"], ["C++", "is", "old"]]
    with pytest.raises(TypeError, match=r"RawText\(table, columns=.*'Text', 'tokens'"):
        create_reader(frame, None, 1)
    with pytest.raises(ValueError, match=r"no column 'body'.*'Text', 'tokens'"):
        list(RawText(frame, columns="body"))


def test_one_column_gives_one_text_per_row(make_frame):
    texts = ["red sofa", "oak"]
    frame = make_frame({"text": texts})
    for argument in (frame, frame["text"], np.array(texts, object).reshape(-1, 1)):
        assert list(iter_text_batches(argument, 10)) == [texts]
    for argument in (make_frame({"a": texts, "b": texts}), np.array([texts, texts])):
        with pytest.raises(TypeError, match="must be one column"):
            list(iter_text_batches(argument, 10))


def test_pandas_index_is_a_column_if_named():
    frame = pytest.importorskip("pandas").DataFrame({"id": ["C1"], "name": ["gout"]})
    assert Lexicon.read(frame.set_index("id")) == Lexicon.read(frame)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_token_list_is_one_sentence(tmp_path, suffix):
    rows = [["the", "New York", "office"], ["Two words.", "Two more."]]
    frame, path = pytest.importorskip("polars").DataFrame({"text": rows}), tmp_path / f"t{suffix}"
    frame.write_ndjson(path) if suffix == ".jsonl" else frame.write_parquet(path)
    assert list(RawText(path, columns="text").lines()) == ["the New York office", *rows[1]]


def test_parquet_map_is_selected_by_key(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    column = arrow.array([[("en", "hello there")]], arrow.map_(arrow.string(), arrow.string()))
    parquet.write_table(arrow.table({"text": column}), path := tmp_path / "t.parquet")
    assert list(RawText(path, columns="text.en").lines()) == ["hello there"]
    with pytest.raises(ValueError, match=r"'text\.en'"):
        list(RawText(path, columns="text"))


# Writing


def test_copied_cells_keep_their_text_and_type(csv_path, save_workbook, tmp_path):
    text = "term,code,zip,seen,change,price\n4011,900456,007,2024-03-01,-5,1.10\n"
    csv_path.write_text(text)
    table = read_terms(csv_path)
    write_sheet(tmp_path / "out.csv", table.header, table.typed_rows)
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == text
    row = ["=1+1", "4011", 4011, datetime.datetime(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30), True]
    write_sheet(tmp_path / "in.xlsx", ["term", *"abcde"], [row])
    table = read_terms(tmp_path / "in.xlsx")
    write_sheet(tmp_path / "out.xlsx", table.header, table.typed_rows)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in cells] == row and "".join(cell.data_type for cell in cells) == "ssnddb"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text("'=+-@#1a_", min_size=1, max_size=4) | st.just("_x0041_"), st.sampled_from([".csv", ".xlsx"]))
def test_escaping_round_trip(tmp_path_factory, text, suffix):
    write_sheet(path := tmp_path_factory.getbasetemp() / f"t{suffix}", ["label", "text"], [["x", text]])
    [cell] = read_columns(path, ROLES)["text"]
    assert unescape_cell(cell) == text
    assert suffix == ".xlsx" or cell[0] not in "=+-@" or cell[1:].strip("1") == ""


def test_files_with_the_previous_escaping_read_back(csv_path):
    csv_path.write_text("word,paraphrase,lexicon_source\n'007,'SEPT2,s\n'# x,''70s,s\n")
    assert Lexicon.read(csv_path).words == ("007", "SEPT2", "# x", "'70s")
    csv_path.write_text("term,id,name,score\n'2nd toe,'4011,toe,0.9\n")
    assert read_labeled_terms(csv_path) == {"2nd toe": {"4011"}}
    csv_path.write_text("term,id\n'70s,A\n")
    assert read_terms(csv_path).terms == ["'70s"]


def test_failed_workbook_write_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="cannot hold row 2"):
        write_sheet(tmp_path / "t.xlsx", ["text"], [["a" * 40_000]])
    assert not list(tmp_path.iterdir())
