"""Reads the terms to link, and terms that are labeled with their concept ids."""

from __future__ import annotations

import datetime
import logging
import re
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple, Unpack

import numpy as np

from gensim_lexicon.io.files import ENCODING, iter_lines
from gensim_lexicon.io.tables import (
    InputTable,
    Schema,
    TableOptions,
    TableSource,
    is_table_file,
    read_table,
    unescape_cell,
)
from gensim_lexicon.io.tables.sheet import format_cell

logger = logging.getLogger(__name__)

TERM_SCHEMA = Schema(
    {"term": "term terms mention mentions", "id": "conceptid conceptids concept concepts id ids"},
    lambda header: "term" in header.roles,
    column_count=1,
    format_option=lambda roles: " and ".join(f"`{role}_column=`" for role in roles),
)
NIL_LABELS = ("", "-", "nil", "none", "null", "na", "n/a")
LINK_OUTPUT_COLUMNS = (["id", "name", "score"], ["concept_id", "concept_name", "concept_score"])
MAX_NUMBER_LENGTH = 15  # a spreadsheet rounds any further digits


class TermTable(NamedTuple):
    header: list[str]
    typed_rows: list[list[Any]]  # with numbers and dates as typed values
    term_index: int

    @classmethod
    def from_terms(cls, terms: list[str]) -> TermTable:
        return cls(["term"], [[term] for term in terms], 0)

    @property
    def terms(self) -> list[str]:
        return [format_cell(row[self.term_index]).strip() for row in self.typed_rows]


def read_terms(
    source: TableSource, term_column: str | None = None, **options: Unpack[TableOptions]
) -> TermTable:
    """Read one term per line of a text file, or per row of a table."""
    if isinstance(source, str | PathLike) and not (
        term_column or options.keys() - {"encoding", "header"} or is_table_file(source)
    ):
        terms = list(filter(None, map(str.strip, iter_lines(source, options.get("encoding", ENCODING)))))
        result, name = TermTable.from_terms(terms[bool(options.get("header")) :]), source
    else:
        table = _read_table(source, {"term": term_column}, options)
        result, name = _build_term_table(table), table.sheet.path
        table.check_first_row(options.get("header"))
        if lines := table.sheet.line_numbers[np.array(result.terms, object) == ""].tolist():
            logger.warning("%s: no term in %d of the rows, first on line %d", name, len(lines), lines[0])
    if not any(result.terms):
        raise ValueError(f"{name} has no terms")
    return result


def read_labeled_terms(
    source: TableSource,
    term_column: str | None = None,
    id_column: str | None = None,
    **options: Unpack[TableOptions],
) -> dict[str, set[str]]:
    """Map each distinct term to its correct concept ids. Without a header, the columns are term and id."""
    table = _read_table(source, {"term": term_column, "id": id_column}, options)
    columns = _list_columns(table)
    if len(columns) < 2:
        raise ValueError(
            f"{table.sheet.path} needs a column of terms, and one with the ids of their concepts"
        )
    indices = [table.get_column_index(role) for role in ("term", "id")]
    remaining = [column for column in columns if column not in indices]
    if len(remaining) != indices.count(None) and None in indices:
        raise table.make_column_error("has several columns", ["term" if indices[0] is None else "id"])
    term_index, id_index = (remaining.pop(0) if index is None else index for index in indices)
    table.check_cells([term_index, id_index])
    labels: dict[str, set[str]] = {}
    for term, cell in zip(*map(table.sheet.get_column, (term_index, id_index)), strict=True):
        # An id may contain a space, so the entire cell is a candidate as well as its parts.
        ids = () if cell.lower() in NIL_LABELS else (cell, *re.split(r"[\s|;,]+", cell))
        if term:
            labels.setdefault(term, set()).update(filter(None, ids))
    return labels


def _read_table(source: TableSource, columns: dict[str, str | None], options: TableOptions) -> InputTable:
    selected = {role: column for role, column in columns.items() if column} | dict(
        options.get("columns") or {}
    )
    table = read_table(source, TERM_SCHEMA, **options | {"columns": selected})
    names = table.header.names
    if any(names[start : start + 3] in LINK_OUTPUT_COLUMNS for start in range(len(names))):
        table.sheet = replace(table.sheet, texts=list(map(unescape_cell, table.sheet.texts)))
    return table


def _list_columns(table: InputTable) -> list[int]:
    """Return the columns that have a name or a value."""
    named = [column for column, name in enumerate(table.header.names) if name]
    return sorted(
        {*named, *table.header.roles.get("term", []), *np.flatnonzero(table.sheet.codes.any(axis=0)).tolist()}
    )


def _build_term_table(table: InputTable) -> TermTable:
    sheet, columns = table.sheet, _list_columns(table)
    if (term_index := table.get_column_index("term")) is None:
        if len(columns) > 1:
            raise table.make_column_error("has several columns", ["term"])
        term_index = columns[0] if columns else 0
    table.check_cells([term_index])
    names = dict(enumerate(table.header.names)) if table.has_header else {}
    if names and sheet.delimiter and (is_too_long := np.any(sheet.codes[:, len(names) :], axis=1)).any():
        cause = f"the row has more cells than the header. Quote a cell that has {sheet.delimiter!r}"
        raise sheet.make_error(is_too_long, cause)
    header = [names.get(column, f"column{column + 1}" if len(columns) > 1 else "term") for column in columns]
    position = columns.index(term_index) if columns else 0
    if sheet.typed_rows:
        typed_rows = (dict(enumerate(sheet.typed_rows[line - 1])) for line in sheet.line_numbers.tolist())
        return TermTable(header, [list(map(row.get, columns)) for row in typed_rows], position)
    cells = [
        sheet.map_column(column, str if column == term_index else _parse_cell, object) for column in columns
    ]
    return TermTable(header, list(map(list, zip(*cells, strict=True))), position)


def _parse_cell(cell: str) -> Any:
    """Convert a cell to a number or a date, if that formats back to the same text."""
    if cell[-1:].isdigit() and len(cell) <= MAX_NUMBER_LENGTH:
        for parse in (int, float, datetime.date.fromisoformat):
            with suppress(ValueError):
                if str(value := parse(cell)) == cell:
                    return value
    return cell
