"""Reads a table from any source into memory."""

import datetime
import logging
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import TypedDict, Unpack

import numpy as np

from gensim_lexicon.io.files import ENCODING, FilePath, get_format_suffix
from gensim_lexicon.io.frames import FRAME_NAME, Frame, is_column, is_frame, list_frame_rows
from gensim_lexicon.io.tables.delimited import DELIMITED_SUFFIXES, open_delimited
from gensim_lexicon.io.tables.headers import (
    HEADER_SEARCH_ROWS,
    ColumnsByRole,
    Header,
    Schema,
    find_first_wide_row,
    make_column_error,
)
from gensim_lexicon.io.tables.sheet import NumberedRow, Sheet, is_number, parse_scores
from gensim_lexicon.io.workbooks import ErrorCell, format_cell_address, is_workbook, read_worksheets

logger = logging.getLogger(__name__)

TableSource = FilePath | Frame

TOTAL_LABEL = re.compile(r"(?:grand )?total:?|sum:?", re.IGNORECASE)


class TableOptions(TypedDict, total=False):
    """The options of every table reader, documented in `Lexicon.from_table`."""

    columns: ColumnsByRole | None
    header: bool | None
    delimiter: str | None
    sheet: str | None
    encoding: str


@dataclass
class InputTable:
    sheet: Sheet  # the rows below the header
    header: Header  # without one in the table, its names are the cells of the first row
    schema: Schema
    skipped_lines: list[int]  # titles, a footer, and the headers of concatenated files

    @property
    def has_header(self) -> bool:
        return self.header.line_number > 0

    def get_column_index(self, role: str) -> int | None:
        """Return the column of a role, which must not be ambiguous."""
        indices = self.header.roles.get(role, [])
        if len(indices) > 1:
            names = [self.header.names[index] for index in indices]
            raise self.make_column_error(f"has several columns that may be the {role}, {names}", [role])
        return indices[0] if indices else None

    def check_cells(self, columns: Iterable[int], allow_dates: bool = True) -> None:
        """Reject a workbook's error cells in `columns`. A date among terms is one that Excel converted."""
        invalid_types = (ErrorCell,) if allow_dates else (ErrorCell, datetime.date)
        columns = sorted(columns)
        for line_number in self.sheet.line_numbers.tolist() if self.sheet.typed_rows else ():
            row = self.sheet.typed_rows[line_number - 1]
            for column in columns:
                if column < len(row) and isinstance(value := row[column], invalid_types):
                    content = value if isinstance(value, ErrorCell) else f"the date {value}; expected text"
                    address = format_cell_address(line_number, column)
                    raise ValueError(f"{self.sheet.path}: cell {address} contains {content}")

    def check_first_row(self, header: bool | None) -> None:
        """Report a file's first row that may be an unknown header. `header` is the user's `header=`.

        A single column has nothing that tells its header from its data, so that is an error.
        """
        if self.has_header or header is not None or self.sheet.path == FRAME_NAME or not len(self.sheet):
            return
        cells = [cell[:40] for cell in self.header.names if cell]
        if not self.header.roles and np.count_nonzero(self.sheet.codes.any(axis=0)) == 1:
            raise ValueError(
                f"{self.sheet.path} has one column, which starts with {cells[0]!r}. "
                "Pass `header=True` if that is its name, or `header=False` if it is data"
            )
        message = "%s: read the first row, %s, as data. If it is a header, pass `header=True`"
        logger.warning(message, self.sheet.path, cells)

    def make_column_error(self, cause: str, roles: Iterable[str]) -> ValueError:
        return make_column_error(self.sheet.path, cause, self.header.names, self.schema.format_option(roles))


def is_table_file(path: FilePath) -> bool:
    return get_format_suffix(path) in DELIMITED_SUFFIXES or is_workbook(path)


def read_table(
    source: TableSource,
    schema: Schema,
    *,
    columns: ColumnsByRole | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    encoding: str = ENCODING,
) -> InputTable:
    """Read a table, find its header and assign roles to its columns. The keywords are the `TableOptions`."""
    if not isinstance(header, bool | None):
        raise TypeError(f"header must be True, False or None, not {header!r}")
    schema = schema.with_columns(columns) if columns is not None else schema
    if is_frame(source) or is_column(source):
        names, rows = list_frame_rows(source)
        cells, header = Sheet.from_values(FRAME_NAME, [names, *rows] if names else rows), False
        if names:
            found = schema.match_columns(names, line_number=1)
            return _check_columns(InputTable(cells.take(cells.line_numbers > 1), found, schema, []))
    elif not isinstance(source, str | PathLike):
        raise TypeError(f"expected a path, or a pandas, polars or Arrow table, not {type(source).__name__}")
    elif is_workbook(source):
        cells = _read_worksheet(source, schema, sheet)
    else:
        cells = open_delimited(source, schema, header, delimiter, encoding or ENCODING).read_sheet()
    return _check_columns(_split_header(cells, schema, header))


def _read_worksheet(path: FilePath, schema: Schema, name: str | None) -> Sheet:
    """Without `name`, select the only worksheet that has data, or else the only one that has a header."""
    sheets = {title: Sheet.from_values(path, rows) for title, rows in read_worksheets(path, name)}
    if len(sheets := {title: sheet for title, sheet in sheets.items() if len(sheet)}) <= 1:
        return next(iter(sheets.values()), Sheet.from_values(path, []))
    titles = [title for title, sheet in sheets.items() if schema.find_header(_list_first_rows(sheet))]
    if len(titles) != 1:
        raise ValueError(f"{path}: the sheets {list(sheets)} all contain data; select one with `sheet=`")
    logger.warning("%s: read only the sheet %r of %s; `sheet=` selects another", path, *titles, list(sheets))
    return sheets[titles[0]]


def _list_first_rows(sheet: Sheet) -> list[NumberedRow]:
    rows = range(min(len(sheet), HEADER_SEARCH_ROWS))
    return [(int(sheet.line_numbers[row]), sheet.get_row(row)) for row in rows]


def _split_header(sheet: Sheet, schema: Schema, is_expected: bool | None) -> InputTable:
    rows = _list_first_rows(sheet)
    if not (header := schema.find_header(rows, is_expected)):
        cells = find_first_wide_row(rows)[1]
        names = cells + [""] * (sheet.column_count - len(cells))
        return InputTable(sheet, replace(schema, patterns={}).match_columns(names), schema, [])
    is_skipped = sheet.line_numbers <= header.line_number
    if len(header.names) > 1:  # in a single column, a cell equal to the header is data
        header_codes = sheet.codes[np.count_nonzero(is_skipped) - 1]
        is_skipped |= (sheet.codes == header_codes).all(axis=1)
    is_skipped[-1] |= _has_footer(sheet.take(~is_skipped))
    skipped_lines = [line for line in sheet.line_numbers[is_skipped].tolist() if line != header.line_number]
    return InputTable(sheet.take(~is_skipped), header, schema, skipped_lines)


def _has_footer(body: Sheet) -> bool:
    """Return whether the last row closes a Markdown code block, or is a total of the rows above it."""
    cells = body.get_row(-1) if len(body) else []
    if not (cells and TOTAL_LABEL.fullmatch(cells[0])):
        return cells == ["```"]
    for column in (column for column, cell in enumerate(cells) if is_number(cell)):
        with suppress(ValueError):  # not a numeric column
            values = parse_scores(body, column)
            if len(body) > 2 and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3):
                return True
    return False


def _check_columns(table: InputTable) -> InputTable:
    names = table.header.names
    if any(names) and (missing := table.schema.list_missing_columns(names)):
        roles = [role for role, columns in table.schema.columns.items() if missing[0] in columns]
        raise table.make_column_error(f"has no column {missing[0]!r}", roles)
    return table


def read_columns(
    source: TableSource,
    roles: Mapping[str, str],
    *,
    optional: Collection[str] = (),
    **options: Unpack[TableOptions],
) -> dict[str, list[str]]:
    """Return the cells of each role that the table has. `roles` are the `patterns` of a `Schema`.

    A table that has exactly the required columns, and none of their names, is read in order.
    """
    required = [role for role in roles if role not in optional]
    table = read_table(source, make_schema(roles, required), **options)
    indices = resolve_columns(table, required, options.get("header"))
    if not table.header.roles:
        table.check_first_row(options.get("header"))
    return {role: table.sheet.get_column(index) for role, index in indices.items()}


def make_schema(patterns: Mapping[str, str], required_roles: Collection[str]) -> Schema:
    return Schema(patterns, partial(_has_roles, required_roles), column_count=len(required_roles))


def _has_roles(roles: Collection[str], header: Header) -> bool:
    return header.roles.keys() >= set(roles)


def resolve_columns(table: InputTable, required_roles: list[str], header: bool | None) -> dict[str, int]:
    """Return the column index of each role, and check the cells of those columns."""
    indices = {
        role: index for role in table.header.roles if (index := table.get_column_index(role)) is not None
    }
    if missing := [role for role in required_roles if role not in indices]:
        # Empty columns, as in a spreadsheet's margin, do not count.
        columns = np.flatnonzero(table.sheet.codes.any(axis=0)).tolist() or list(range(len(required_roles)))
        has_names = table.has_header or table.schema.match_columns(table.header.names).roles
        if (
            indices
            or len(columns) != len(required_roles)
            or (has_names and header is None and len(columns) > 1)
        ):
            raise table.make_column_error(f"has no recognized column for {', '.join(missing)}", missing)
        indices = dict(zip(required_roles, columns, strict=True))
    table.check_cells(indices.values())
    return indices
