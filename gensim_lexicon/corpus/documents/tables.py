"""Streams the cells of selected columns from delimited text, JSON Lines, Parquet and other tables."""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gensim_lexicon.corpus.documents.markup import MAX_TEXT_LENGTH, iter_document_lines
from gensim_lexicon.io.files import ENCODING, FilePath, iter_text_blocks, make_line_error, open_decompressed
from gensim_lexicon.io.frames import FRAME_NAME, Frame, get_frame_columns, list_column
from gensim_lexicon.io.tables import Column, Schema, read_table
from gensim_lexicon.io.tables.delimited import iter_csv_rows, open_delimited
from gensim_lexicon.io.tables.headers import (
    MAX_LISTED_COLUMNS,
    find_columns,
    find_first_wide_row,
    make_column_error,
)
from gensim_lexicon.utils.validation import import_extra

COLUMN_SAMPLE_RECORDS = 100  # from which an error message lists the columns
MAX_RECORD_DEPTH = 100  # of nested lists and objects
MAX_PARQUET_BATCH_SIZE = 64  # small, because a row may hold a book
FRAME_BATCH_SIZE = 4096
QUOTED_CELL_START = re.compile(r'"(?<![^\t\n]")')
TEXT_SCHEMA = Schema({"text": ""}, lambda _: False, column_count=1, format_option=lambda _: "`columns=`")


def iter_table_cells(
    path: Path,
    format: str,
    columns: list[Column],
    encoding: str | None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    frame: Frame | None = None,
) -> Iterator[str]:
    """Yield the selected cells of the file, or else of the in-memory `frame`, in row-major order."""
    if frame is not None:
        return _iter_frame_cells(frame, columns)
    if format == "parquet":
        return _iter_record_cells(path, _iter_parquet_records(path, columns), columns)
    if format == "jsonl":
        return _iter_record_cells(path, _iter_json_records(path, encoding), columns)
    schema = TEXT_SCHEMA.with_columns({"text": columns})
    if format == "workbook":
        return _iter_worksheet_cells(path, schema, header, sheet)
    return _iter_delimited_cells(path, schema, header, delimiter, encoding)


def _make_column_error(path: FilePath, missing: list[Any], available: Iterable[str]) -> ValueError:
    """Report a `missing` column or, if there is none, that no columns were selected."""
    cause = f"has no column {missing[0]!r}" if missing else "is a table, and needs its columns of text"
    return make_column_error(path, cause, available, "`columns=`")


# Workbooks, CSV and TSV


def _iter_worksheet_cells(
    path: Path, schema: Schema, header: bool | None, sheet: str | None
) -> Iterator[str]:
    table = read_table(path, schema, header=header, sheet=sheet)
    if not (indices := table.header.roles.get("text")):
        raise _make_column_error(path, schema.columns["text"], table.header.names)
    table.check_cells(indices)
    yield from table.sheet.flatten_columns(indices).get_column(0)


def _iter_delimited_cells(
    path: Path, schema: Schema, has_header: bool | None, delimiter: str | None, encoding: str | None
) -> Iterator[str]:
    text = open_delimited(path, schema, has_header, delimiter, encoding or ENCODING)
    if not (sample := text.parse_sample()):
        return
    header = schema.find_header(sample, has_header) or schema.match_columns(find_first_wide_row(sample)[1])
    missing, indices = schema.list_missing_columns(header.names), header.roles.get("text")
    if missing or not indices:
        raise _make_column_error(path, missing, header.names)
    delimiter, column_count = text.delimiter, len(header.names)
    is_quoted = True
    if delimiter == "\t" and path.is_file():
        status = path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns
        is_quoted = _is_quoted_tsv(path.absolute(), version, encoding, column_count)
    dialect = {"quotechar": '"' if is_quoted else None, "skipinitialspace": column_count > 1}
    rows, header_cells = (
        iter_csv_rows(path, text.iter_lines(), MAX_TEXT_LENGTH, delimiter=delimiter, **dialect),
        None,
    )
    for line_number, cells in rows:
        if line_number <= header.line_number:
            header_cells = cells
        elif cells == header_cells:  # concatenated files repeat the header
            continue
        elif column_count == 1:  # the delimiter is then part of the text
            yield delimiter.join(cells)
        elif len(cells) > column_count and any(map(str.strip, cells[column_count:])):
            cause = f"found {len(cells)} cells; expected {column_count}. Quote a cell that has {delimiter!r}."
            raise make_line_error(path, line_number, cause)
        else:
            for index in indices:
                if index < len(cells):
                    yield cells[index]


@lru_cache(maxsize=16)  # by `version`, because language detection opens the file before training does
def _is_quoted_tsv(path: Path, version: Hashable, encoding: str | None, column_count: int) -> bool:
    """Spreadsheets quote the cells of a TSV file. Other programs do not, and their quotes are literal."""
    blocks = iter_text_blocks(path, encoding or "utf-8", MAX_TEXT_LENGTH + 1)
    if not any(map(QUOTED_CELL_START.search, blocks)):
        return False
    try:
        rows = iter_csv_rows(path, iter_document_lines(path, encoding), MAX_TEXT_LENGTH, delimiter="\t")
        cells = (cell for _, row in rows for cell in row if "\n" in cell)
        # An unmatched opening quote would merge all rows up to the next quote into one cell.
        return not any(cell.count("\t") >= column_count - 1 > 0 for cell in cells)
    except ValueError:
        return False


# JSON Lines, Parquet and in-memory tables. A dotted column name is a path into nested objects.


def _iter_frame_cells(frame: Frame, columns: list[Column]) -> Iterator[str]:
    data = {str(name): column for name, column in get_frame_columns(frame)}
    columns = columns or (list(data) if len(data) == 1 else [])
    roots = _select_root_columns(FRAME_NAME, list(data), columns)

    def iter_records() -> Iterator[dict[str, Any]]:
        for start in range(0, len(data[roots[0]]), FRAME_BATCH_SIZE):
            sliceable = (getattr(data[root], "iloc", data[root]) for root in roots)
            values = [list_column(column[start : start + FRAME_BATCH_SIZE]) for column in sliceable]
            yield from (dict(zip(roots, row, strict=True)) for row in zip(*values, strict=True))

    return _iter_record_cells(FRAME_NAME, iter_records(), columns)


def _select_root_columns(path: FilePath, names: list[str], columns: list[Column]) -> list[str]:
    """Return the top-level columns that contain `columns`."""
    roots = [_find_key(names, str(key)) or _find_key(names, str(key).partition(".")[0]) for key in columns]
    if (missing := [key for key, root in zip(columns, roots, strict=True) if not root]) or not columns:
        raise _make_column_error(path, missing, names)
    return list(dict.fromkeys(filter(None, roots)))


def _find_key(keys: Iterable[str], name: str) -> str | None:
    """Return the key that `name` selects, as it would in a header. Records have no column numbers."""
    keys = list(map(str, keys))
    if name in keys or name.isdecimal():
        return name if name in keys else None
    return next((keys[index] for index in find_columns(keys, name)), None)


def _iter_json_records(path: Path, encoding: str | None) -> Iterator[dict[str, Any]]:
    # Numbers keep their original text.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    for line_number, line in enumerate(iter_document_lines(path, encoding), 1):
        if len(line) > MAX_TEXT_LENGTH:
            cause = f"the record exceeds the limit of {MAX_TEXT_LENGTH:,} characters"
            raise make_line_error(path, line_number, cause)
        try:
            record = decoder.decode(line) if line.strip() else {}
        except json.JSONDecodeError as error:
            cause = f"{error.msg} at character {error.pos + 1}. Each line must be one complete JSON object."
            raise make_line_error(path, line_number, cause) from None
        except RecursionError:
            raise make_line_error(path, line_number, f"nested more than {MAX_RECORD_DEPTH} deep") from None
        if not isinstance(record, dict):
            raise make_line_error(
                path, line_number, 'each line must be a JSON object, such as {"text": "..."}'
            )
        if record:
            yield record


def _iter_parquet_records(path: Path, columns: list[Column]) -> Iterator[dict[str, Any]]:
    parquet, arrow = import_extra("pyarrow.parquet", "parquet"), import_extra("pyarrow", "parquet")
    # Arrow gets a file object, because it would fetch a path that looks like a URI.
    with open_decompressed(path) as file:
        try:
            table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            roots = _select_root_columns(path, table.schema_arrow.names, columns)
            batch_size, max_bytes = _choose_batch_size(table.metadata), 4 * MAX_TEXT_LENGTH
            for batch in table.iter_batches(batch_size, columns=roots, use_threads=False):
                if batch.nbytes > max_bytes:
                    raise ValueError(f"{path} has more than {max_bytes:,} bytes of text in {len(batch)} rows")
                yield from batch.to_pylist(maps_as_pydicts="lossy")
        except (arrow.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def _choose_batch_size(metadata: Any) -> int:
    # Uses the sizes of row groups, because Arrow aborts the process on the metadata of a corrupt column.
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
    return max(1, min(MAX_PARQUET_BATCH_SIZE, (1 << 20) // max(row_bytes, 1)))


def _iter_record_cells(
    path: FilePath, records: Iterable[dict[str, Any]], columns: list[Column]
) -> Iterator[str]:
    """A record may lack a column, but a column that no record has is an error."""
    names, unseen, record_count = list(map(str, columns)), set(map(str, columns)), 0
    available: dict[str, None] = {}
    for record_count, record in enumerate(records, 1):
        if record_count <= COLUMN_SAMPLE_RECORDS and len(available) <= MAX_LISTED_COLUMNS:
            available |= dict.fromkeys(_iter_leaf_names(record))
        elif not names:
            break
        for name in names:
            value = record.get(name)
            for cell in [value] if type(value) is str else _iter_values(path, record, name, MAX_RECORD_DEPTH):
                unseen.discard(name)
                if isinstance(cell, dict):
                    raise _make_column_error(path, [name], _iter_leaf_names(cell, f"{name}."))
                if isinstance(cell, bytes):
                    raise ValueError(f"{path}: the column {name!r} contains bytes; expected text")
                if cell is not None and cell == cell:  # pandas writes an empty cell as NaN
                    yield str(cell)
    if record_count and (unseen or not names):
        raise _make_column_error(path, [name for name in names if name in unseen], available)


def _iter_values(path: FilePath, value: Any, dotted_name: str, max_depth: int) -> Iterator[Any]:
    """Yield the values at `dotted_name`. A list of tokens is one value, and any other list is flattened."""
    if not max_depth:
        raise ValueError(f"{path} has a record that is nested more than {MAX_RECORD_DEPTH} deep")
    if isinstance(value, list | tuple | np.ndarray):
        values = list(value)
        if dotted_name or set(map(type, values)) != {str}:
            nested = (_iter_values(path, item, dotted_name, max_depth - 1) for item in values or [None])
            values = list(chain.from_iterable(nested))
        yield from _join_tokens(values)
    elif not dotted_name or value is None:
        yield value
    elif isinstance(value, dict):
        if key := dotted_name if dotted_name in value else _find_key(value, dotted_name):
            yield from _iter_values(path, value[key], "", max_depth - 1)
        elif "." in dotted_name and (key := _find_key(value, dotted_name.partition(".")[0])):
            yield from _iter_values(path, value[key], dotted_name.partition(".")[2], max_depth - 1)


def _join_tokens(values: list[Any]) -> list[Any]:
    """Join a list into one sentence if most of its items are single words."""
    tokens = [value.strip() for value in values if isinstance(value, str)]
    has_only_strings = len(tokens) == sum(value is not None for value in values)
    is_token_list = has_only_strings and 2 * sum(" " in token for token in tokens) < len(tokens)
    return [" ".join(tokens)] if is_token_list else values


def _iter_leaf_names(record: dict[str, Any], prefix: str = "", max_depth: int = 3) -> Iterator[str]:
    for key, value in record.items():
        item = value[0] if isinstance(value, list) and value else value
        if isinstance(item, dict) and item and max_depth:
            yield from _iter_leaf_names(item, f"{prefix}{key}.", max_depth - 1)
        else:
            yield f"{prefix}{key}"
