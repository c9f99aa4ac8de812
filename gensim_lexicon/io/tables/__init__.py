"""The table reader and writer, for delimited text, workbooks and in-memory tables.

A caller describes its columns with a `Schema`. `read_table` detects the delimiter and the header, and returns
the rows with the columns of each role.
"""

from gensim_lexicon.io.tables.delimited import DELIMITED_SUFFIXES, DELIMITERS
from gensim_lexicon.io.tables.headers import Column, Header, Schema, normalize_column_name
from gensim_lexicon.io.tables.reading import (
    InputTable,
    TableOptions,
    TableSource,
    is_table_file,
    read_columns,
    read_table,
)
from gensim_lexicon.io.tables.sheet import MISSING_VALUES, Sheet, is_number, parse_scores
from gensim_lexicon.io.tables.writing import unescape_cell, write_sheet

__all__ = [
    "DELIMITED_SUFFIXES",
    "DELIMITERS",
    "MISSING_VALUES",
    "Column",
    "Header",
    "InputTable",
    "Schema",
    "Sheet",
    "TableOptions",
    "TableSource",
    "is_number",
    "is_table_file",
    "normalize_column_name",
    "parse_scores",
    "read_columns",
    "read_table",
    "unescape_cell",
    "write_sheet",
]
