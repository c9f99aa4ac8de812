"""The cells of a table as strings, and the parsing of numeric columns."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, chain
from typing import Any, NamedTuple, Self

import numpy as np

from gensim_lexicon.io.files import FilePath, make_line_error
from gensim_lexicon.utils.arrays import KeyIndexer

NumberedRow = tuple[int, list[str]]  # the number of the row's first line, and its cells

MAX_ROWS = 30_000_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_CELLS = 200_000_000  # the row count times the length of the longest row
ROW_BATCH_SIZE = 256

NUMBER = re.compile(r"([-+−]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][-+−]?\d++)?) *+(%?)")
AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3} *%?")
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "null", "none")


class RowBatch(NamedTuple):
    line_numbers: np.ndarray
    lengths: np.ndarray
    cells: Iterable[str]  # of all rows, concatenated


@dataclass(frozen=True, eq=False)
class Sheet:
    """The non-empty rows of a table, with stripped cells. A column that is None or out of range is empty.

    Cells are dictionary-encoded, so an operation on a column runs only for its distinct values.
    """

    path: FilePath
    delimiter: str | None  # None for a workbook or an in-memory table
    texts: list[str]  # the distinct cell values, starting with ""
    codes: np.ndarray  # for each row and column, an index into `texts`
    line_numbers: np.ndarray
    typed_rows: Sequence[Sequence[Any]] = ()  # the original values of a workbook or in-memory table, by line

    @classmethod
    def from_values(cls, path: FilePath, rows: Sequence[Sequence[Any]]) -> Self:
        numbered_rows = enumerate((list(map(format_cell, row)) for row in rows), 1)
        return replace(cls.from_batches(path, None, make_row_batches(numbered_rows)), typed_rows=rows)

    @classmethod
    def from_batches(cls, path: FilePath, delimiter: str | None, batches: Iterable[RowBatch]) -> Self:
        indexer = KeyIndexer([""])
        parts: list[tuple[np.ndarray, ...]] = [(np.empty(0, np.int32),) * 3]
        row_count, column_count = 0, 1
        for line_numbers, lengths, cells in batches:
            row_count += int(np.count_nonzero(lengths))
            column_count = max(column_count, int(lengths.max(initial=0)))
            if limit := _find_exceeded_limit(row_count, column_count):
                cause = f"the table exceeds the limit of {limit}"
                raise make_line_error(path, line_numbers[int(lengths.argmax())], cause)
            line_numbers, lengths = (array[lengths > 0].astype(np.int32) for array in (line_numbers, lengths))
            parts.append((line_numbers, lengths, indexer.encode_keys(cells)))
        line_numbers, lengths, flat_codes = map(np.concatenate, zip(*parts, strict=True))
        texts = list(indexer)
        if (stripped := list(map(str.strip, texts))) != texts:
            indexer = KeyIndexer([""])
            flat_codes, texts = indexer.encode_keys(stripped)[flat_codes], list(indexer)
        codes = np.zeros((len(lengths), column_count), np.int32)
        codes[np.arange(column_count) < lengths[:, None]] = flat_codes
        return cls(path, delimiter, texts, codes, line_numbers).take(np.flatnonzero(codes.any(axis=1)))

    def __len__(self) -> int:
        return len(self.line_numbers)

    @property
    def column_count(self) -> int:
        return int(self.codes.shape[1])

    @cached_property
    def nonempty_counts(self) -> np.ndarray:
        """The number of non-empty cells in each row."""
        return np.count_nonzero(self.codes, axis=1)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, codes=self.codes[rows], line_numbers=self.line_numbers[rows])

    def flatten_columns(self, columns: list[int]) -> Self:
        """Return the cells of `columns` as a single column, in row-major order."""
        codes = np.column_stack([self.get_column_codes(column) for column in columns]).reshape(-1, 1)
        return replace(self, codes=codes, line_numbers=np.repeat(self.line_numbers, len(columns)))

    def get_row(self, row: int) -> list[str]:
        """Return a row without its trailing empty cells."""
        return [self.texts[code] for code in np.trim_zeros(self.codes[row], "b").tolist()]

    def get_column(self, column: int | None) -> list[str]:
        return list(map(self.texts.__getitem__, self.get_column_codes(column).tolist()))

    def get_column_codes(self, column: int | None) -> np.ndarray:
        exists = column is not None and column < self.column_count
        return self.codes[:, column] if exists else np.zeros(len(self), np.int32)

    def factorize_column(self, column: int | None) -> tuple[list[str], np.ndarray]:
        """Return the distinct values of a column, and each row's index into them."""
        codes = self.get_column_codes(column)
        if len(codes) < len(self.texts) // 32:
            distinct_codes, inverse = np.unique(codes, return_inverse=True)
        else:  # faster than sorting
            is_used = np.zeros(codes.max(initial=0) + 1, bool)
            is_used[codes] = True
            distinct_codes, inverse = np.flatnonzero(is_used), (is_used.cumsum() - 1)[codes]
        return list(map(self.texts.__getitem__, distinct_codes.tolist())), inverse

    def map_column(
        self, column: int | None, function: Callable[[str], Any], dtype: type = bool
    ) -> np.ndarray:
        """Apply `function` to each cell of a column. A ValueError is re-raised with the line number."""
        texts, inverse = self.factorize_column(column)
        results: list[Any] = []
        try:
            results.extend(map(function, texts))
        except ValueError as error:
            raise self.make_error(inverse == len(results), error) from error
        return np.fromiter(results, dtype, len(results))[inverse]

    def match_cells(self, pattern: str) -> np.ndarray:
        """Return a mask of the cells that start with `pattern`."""
        joined = self._joined_texts  # one search is much faster than a search per value
        is_match, code, start = np.zeros(len(self.texts), bool), 0, 0
        for match in re.finditer(f"\0(?={pattern})", joined):
            code, start = code + joined.count("\0", start, match.start()), match.start()
            is_match[code] = True
        return is_match[self.codes]

    @cached_property
    def _joined_texts(self) -> str:
        return "\0" + "\0".join(self.texts)

    def make_error(self, rows: np.ndarray | int, cause: object) -> ValueError:
        """Return an error with the line number of the first of `rows`: an index, indices or a mask."""
        return make_line_error(self.path, self.line_numbers[rows].min(), cause)


def _find_exceeded_limit(row_count: int, column_count: int) -> str | None:
    sizes = {
        f"{MAX_COLUMNS:,} columns": column_count > MAX_COLUMNS,
        f"{MAX_ROWS:,} rows": row_count > MAX_ROWS,
        f"{MAX_CELLS:,} cells": row_count * column_count > MAX_CELLS,
    }
    return next((limit for limit, is_exceeded in sizes.items() if is_exceeded), None)


def make_row_batches(rows: Iterable[NumberedRow]) -> Iterator[RowBatch]:
    for batch in batched(rows, ROW_BATCH_SIZE):
        line_numbers, cells = zip(*batch, strict=True)
        yield RowBatch(np.array(line_numbers), np.array(list(map(len, cells))), chain.from_iterable(cells))


def format_cell(value: Any) -> str:
    """Return a typed value as a spreadsheet displays it. A list becomes a literal, as pandas writes it."""
    match value:
        case str():
            return "" if value == "#N/A" else value  # a spreadsheet's missing value
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float() if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        case datetime.datetime() if value.time() == datetime.time() and not value.tzinfo:
            return str(value.date())
        case np.ndarray():
            return format_cell(value.tolist())
        case list() | tuple():
            return repr(list(map(format_cell, value))) if value else ""
        case set():
            return format_cell(sorted(value))
    return str(value)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def parse_scores(sheet: Sheet, column: int | None) -> np.ndarray:
    """Parse a numeric column, allowing decimal commas and percentages. A missing value is NaN."""
    texts, inverse = sheet.factorize_column(column)
    default_separator = "," if sheet.delimiter == ";" else "."
    if default_separator == "." and not "".join(texts).encode(errors="replace").translate(
        None, b"0123456789.-"
    ):
        with suppress(ValueError):  # the slow path reports the invalid cell
            if not np.isinf(scores := np.array([float(text or "nan") for text in texts])).any():
                return scores[inverse]
    scores = sheet.map_column(column, _parse_score, float)
    # The column's other values determine whether the comma in 1,234 is a decimal separator.
    ambiguous = set(filter(AMBIGUOUS_NUMBER.fullmatch, texts))
    separators = {char for text in texts if text not in ambiguous for char in ".," if char in text}
    if ambiguous := {text for text in ambiguous if (separators or {default_separator}).isdisjoint(text)}:
        row = int(sheet.map_column(column, ambiguous.__contains__).argmax())
        raise sheet.make_error(
            row,
            f"{texts[inverse[row]]!r} may have a decimal separator or a thousands separator; "
            "append a 0 to its digits, or remove the separator",
        )
    return scores


def _parse_score(cell: str) -> float:
    if cell.lower() in MISSING_VALUES:
        return math.nan
    match = NUMBER.fullmatch(cell)
    if not match or math.isinf(value := float(match[1].replace(",", ".").replace("−", "-"))):
        raise ValueError(f"the score {cell!r} is not a finite number")
    return value / 100 if match[2] else value
