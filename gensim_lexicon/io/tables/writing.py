"""Writes tables, and escapes the text that a spreadsheet would run as a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import ENCODING, FilePath, get_format_suffix
from gensim_lexicon.io.tables.sheet import NUMBER, format_cell
from gensim_lexicon.io.workbooks import WORKBOOK_SUFFIXES, write_workbook

FORMULA = re.compile(rf"(?!-$|(?:{NUMBER.pattern})\Z)[=+\-@\t\r]")
# An escaped cell. Version 1 of the exported tables also escaped comments, numbers, Booleans and dates.
ESCAPED_CELL = re.compile(
    r"'+(?:[=+\-@#\t\r]|[($€£¥.,]* ?\d|(?:true|false)$"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]*\d)",
    re.IGNORECASE,
)


def write_sheet(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a workbook for the suffix .xlsx, CSV for .csv, and otherwise TSV. None is an empty cell."""
    suffix, rows = get_format_suffix(path), chain([header], rows)
    if suffix == ".xlsx":  # its text cells are never run
        write_workbook(path, ([_escape_apostrophe(cell) for cell in row] for row in rows))
        return
    if suffix in WORKBOOK_SUFFIXES:
        raise ValueError(f"cannot write {path}: expected the suffix .xlsx, .csv or .tsv")
    # Excel detects UTF-8 only by the byte-order mark, which ENCODING writes.
    with open_atomic_writer(path, "w", encoding=ENCODING, newline="") as file:
        writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t", lineterminator="\n")
        writer.writerows(map(_format_text_cell, row) for row in rows)


def _format_text_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if FORMULA.match(cell) else _escape_apostrophe(cell)
    return cell if isinstance(cell, float) else format_cell(cell)


def _escape_apostrophe(cell: Any) -> Any:
    """Double an apostrophe that `unescape_cell` would otherwise remove."""
    return f"'{cell}" if isinstance(cell, str) and ESCAPED_CELL.match(cell) else cell


def unescape_cell(text: str) -> str:
    return text[1:] if ESCAPED_CELL.match(text) else text
