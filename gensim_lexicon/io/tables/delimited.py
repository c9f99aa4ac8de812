"""Detects the delimiter of a text file, and streams its rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from gensim_lexicon.io.files import FilePath, get_format_suffix, iter_text_blocks, make_line_error
from gensim_lexicon.io.tables.headers import HEADER_SEARCH_ROWS, Schema
from gensim_lexicon.io.tables.sheet import NUMBER, NumberedRow, RowBatch, Sheet, make_row_batches

MAX_CHARACTERS = 1 << 30  # of a table that is read into memory
SAMPLE_LENGTH = 1 << 18  # characters, from which the delimiter is detected

DELIMITERS = "\t;,|"
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
# Excel's delimiter declaration, followed by comments, whose quotes may be unbalanced.
PREAMBLE = re.compile(r'(?:"?sep=(.)"?[\t;,]*\n)?(?:#(?:[ #]|\w+:).*\n|\n)*+')
COMMENT = re.compile(r"^# .*", re.MULTILINE)
QUOTED_CELL = re.compile(r'(?<![^\n\t;,| ])"(?:[^"]++|"")*+"')
COMMA_OUTSIDE_NUMBERS = re.compile(r",(?:(?<!\d,)|(?!\d))")


class DelimitedText(NamedTuple):
    path: FilePath
    delimiter: str
    sample: str  # the first lines, with those of the preamble emptied
    blocks: Iterator[str]  # the lines after the sample

    def parse_sample(self) -> list[NumberedRow]:
        return _parse_sample(self.path, self.sample, self.delimiter)

    def iter_lines(self) -> Iterator[str]:
        return chain.from_iterable(map(io.StringIO, chain([self.sample], self.blocks)))

    def read_sheet(self) -> Sheet:
        return Sheet.from_batches(self.path, self.delimiter, self._iter_batches())

    def _iter_blocks(self) -> Iterator[str]:
        length = 0
        for block in filter(None, chain([self.sample], self.blocks)):
            if (length := length + len(block)) > MAX_CHARACTERS:
                raise ValueError(
                    f"{self.path} exceeds the limit of {MAX_CHARACTERS:,} characters for a table"
                )
            yield block

    def _iter_batches(self) -> Iterator[RowBatch]:
        """Up to the first quote, the text needs neither a parser nor a list per row."""
        delimiter, line_number, blocks = self.delimiter, 1, self._iter_blocks()
        for block in blocks:
            if delimiter not in DELIMITERS or '"' in block:
                trimmed = (_trim_whitespace(text, delimiter) for text in chain([block], blocks))
                lines = chain.from_iterable(map(io.StringIO, trimmed))
                yield from make_row_batches(_parse_csv(self.path, lines, line_number, delimiter=delimiter))
                return
            block = block.removesuffix("\n")
            data = np.frombuffer(f"{block}\n".encode(errors="replace"), np.uint8)
            terminators = data[(data == ord("\n")) | (data == ord(delimiter))]
            lengths = np.diff(np.flatnonzero(terminators == ord("\n")), prepend=-1)
            cells = block.replace("\n", delimiter).split(delimiter)
            yield RowBatch(line_number + np.arange(len(lengths)), lengths, cells)
            line_number += len(lengths)


def open_delimited(
    path: FilePath, schema: Schema, has_header: bool | None, delimiter: str | None, encoding: str | None
) -> DelimitedText:
    """Read the start of a file, and detect its delimiter unless `delimiter` is set."""
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '\r\n"'):
        raise ValueError(f"delimiter must be one character other than a quote or newline, not {delimiter!r}")
    blocks, sample = iter_text_blocks(path, encoding), ""
    while len(sample) < SAMPLE_LENGTH and (block := next(blocks, None)) is not None:
        sample += block
    if (preamble := PREAMBLE.match(sample)) and preamble[0]:
        delimiter = delimiter or (preamble[1] if preamble[1] != '"' else None)
        end = preamble.end()
        # A commented line is the header only if it has the names that the user passed.
        last_line_start = sample.rfind("\n", 0, end - 1) + 1
        if schema.has_named_columns and _find_header_delimiter(path, sample[last_line_start:end], schema):
            end = last_line_start
        sample = "\n" * sample.count("\n", 0, end) + sample[end:]
    delimiter = delimiter or _find_header_delimiter(path, sample, schema, has_header)
    delimiter = delimiter or _infer_delimiter(path, sample, schema)
    return DelimitedText(path, delimiter, sample, blocks)


# Parsing


def _trim_whitespace(text: str, delimiter: str) -> str:
    if delimiter == " ":
        return text.replace("\t", " ")
    # The strict parser rejects spaces after a closing quote.
    return re.sub(rf'(?m)(?<!")" ++(?={re.escape(delimiter)}|$)', '"', text) if '" ' in text else text


def _parse_csv(path: FilePath, lines: Iterable[str], start: int = 1, **dialect: Any) -> Iterator[NumberedRow]:
    dialect = {"skipinitialspace": True, "strict": True, **dialect}
    reader, line_number = csv.reader(lines, **dialect), start
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + start
    except csv.Error as error:
        cause = "a quote is unbalanced" + (", or a cell is too long" if "limit" in str(error) else "")
        raise make_line_error(path, line_number, f'{cause}; write " in a cell as "" ({error})') from error


def iter_csv_rows(
    path: FilePath, lines: Iterable[str], max_row_length: int, **dialect: Any
) -> Iterator[NumberedRow]:
    """Stream the non-empty rows in `lines`. A cell may be as long as `max_row_length` characters."""
    row_length, row_line_count = 0, 0

    def iter_checked_lines() -> Iterator[str]:
        nonlocal row_length, row_line_count
        for line_number, line in enumerate(lines, 1):
            if (row_length := row_length + len(line)) > max_row_length:
                cause = f"the row exceeds the limit of {max_row_length:,} characters, or a quote is unclosed"
                raise make_line_error(path, line_number - row_line_count, cause)
            row_line_count += 1
            yield line

    rows = _parse_csv(path, iter_checked_lines(), 1, **dialect)
    while True:
        previous_limit = csv.field_size_limit(max_row_length)  # process-wide, so it must be restored
        try:
            row = next(rows, None)
        finally:
            csv.field_size_limit(previous_limit)
        if row is None:
            return
        if row[1]:
            yield row
        row_length = row_line_count = 0


def _parse_sample(path: FilePath, sample: str, delimiter: str) -> list[NumberedRow]:
    lines = (match[0] for match in re.finditer(r".*\n|.+", sample))  # lazily, since few are needed
    rows = iter_csv_rows(path, lines, len(sample) + 1, delimiter=delimiter, strict=False)
    stripped = ((line_number, list(map(str.strip, cells))) for line_number, cells in rows)
    return list(islice((row for row in stripped if any(row[1])), HEADER_SEARCH_ROWS))


# Delimiter detection


def _find_header_delimiter(
    path: FilePath, sample: str, schema: Schema, has_header: bool | None = None
) -> str | None:
    """Return the delimiter that yields a header. A single column, which may have commas, gets a tab."""
    tables = {each: _parse_sample(path, sample, each) for each in DELIMITERS if each in sample}
    for delimiter, rows in tables.items():
        if (header := schema.find_header(rows)) and len(header.names) > 1:
            return delimiter
    if schema.column_count > 1:
        return None
    header = schema.find_header(_parse_sample(path, sample, "\t"), has_header or None)
    if not header or any(each in header.names[0] for each in tables):
        return None
    # It is only a title if most rows below it have a delimiter. In prose, a space follows a comma.
    lines = list(filter(str.strip, sample.split("\n")[header.line_number :][:HEADER_SEARCH_ROWS]))
    is_title = len(lines) > 1 and any(
        2 * sum(bool(re.search(f"[{each}](?! )", line)) for line in lines) > len(lines) for each in tables
    )
    return None if is_title else "\t"


def _infer_delimiter(path: FilePath, text: str, schema: Schema) -> str:
    """Return the delimiter that gives the most lines with `schema.column_count` cells."""
    text, column_count = COMMENT.sub("", text), max(schema.column_count, 2)
    if len(present := [each for each in DELIMITERS + " " if each in text]) == 1 and present != [" "]:
        return present[0]
    text = QUOTED_CELL.sub("x", text) if '"' in text else text
    row_counts = {delimiter: _count_rows(text, delimiter, column_count) for delimiter in DELIMITERS}
    max_count = max(row_counts.values())
    best, *tied = (delimiter for delimiter in DELIMITERS if row_counts[delimiter] == max_count)
    if not row_counts["\t"] and " " in text and schema.column_count > 1:
        spaced_text = text.replace("\t", " ")
        spaced_count = _count_rows(spaced_text, " ", column_count)
        # A .csv or .tsv file without its delimiter is a single column of terms, unless they have scores.
        if spaced_count > 2 * max_count and (
            get_format_suffix(path) not in DELIMITED_SUFFIXES
            or _has_scores(spaced_text, " ", spaced_count)
            or schema.find_header([(1, text.lstrip().partition("\n")[0].split())])
        ):
            return " "
        # The comma in "car auto 3,5" is a decimal separator.
        if (
            best == ","
            and _has_scores(spaced_text, " ", max_count)
            and not COMMA_OUTSIDE_NUMBERS.search(text)
        ):
            return " "
    # A tie is resolved for tabs, which never occur in words, and for "car;auto;3,5".
    if tied and best != "\t" and not _has_scores(text, best, max_count):
        raise ValueError(f"{path} could be delimited by {best!r} or by {tied[0]!r}; pass `delimiter=`")
    return best


def _count_rows(text: str, delimiter: str, column_count: int) -> int:
    """Count the lines that have at least `column_count` non-empty cells."""
    if delimiter not in text:
        return 0
    escaped = re.escape(delimiter)
    cell = rf"[ {escaped}]*+[^\n{escaped}]++"
    return re.subn(rf"(?m)^(?:{cell}){{{column_count}}}", "", text)[1]


def _has_scores(text: str, delimiter: str, row_count: int) -> bool:
    """Return whether more than half of `row_count` rows have a number after their second cell."""
    escaped = re.escape(delimiter)
    cell = rf"[ {escaped}]*+[^\n{escaped}]++"
    line = rf"(?m)^(?:{cell}){{2,}}?[ {escaped}]++{NUMBER.pattern} *(?:(?<= )|{escaped}|$)"
    return 2 * re.subn(line, "", text)[1] > row_count
