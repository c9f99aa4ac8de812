"""Reads analogy and similarity benchmarks in the formats that their authors distribute."""

import logging
import re
from itertools import combinations
from pathlib import Path
from typing import Unpack

import numpy as np

from gensim_lexicon.io.files import FilePath, get_uncompressed_name, iter_numbered_lines, make_line_error
from gensim_lexicon.io.tables import (
    MISSING_VALUES,
    Header,
    InputTable,
    Schema,
    Sheet,
    TableOptions,
    TableSource,
    is_number,
    normalize_column_name,
    parse_scores,
    read_table,
)

Question = tuple[str, str, str, str]


logger = logging.getLogger(__name__)

RatedPair = tuple[str, str, float]

WORD_HEADING = "(?:word|w|term|lemma|concept|phrase|token|text|sentence|item|target)"
SCORE_HEADINGS = [  # in order of precedence
    re.compile(r"^(?:score|similarity|sim|simlex999|gold|rating|relatedness)$"),
    re.compile(r"mean|avg|average"),
    re.compile(r"sim(?!assoc)|score|human|gold|rating|relatedness"),
]
NON_SCORE_HEADING = re.compile(
    r"^(?:sd|n|no|id|var|count)$|std|^sd|sd$|dev|variance|^num|count$|^n(?:rat|hum)"
)
ROW_ID = re.compile(r"\D{0,8}\d+|")
PART_OF_SPEECH = re.compile(r"[nvajrs]|noun|verb|adj|adv|adjective|adverb|nn|vb|jj|rb", re.IGNORECASE)


def get_benchmark_name(path: FilePath) -> str:
    """Return the file name without its format and compression suffixes."""
    return Path(get_uncompressed_name(path)).stem


def read_analogies(path: FilePath) -> dict[str, list[Question]]:
    """Read analogy questions in the format of Google's ``questions-words.txt``.

    Parameters
    ----------
    path : str or os.PathLike
        UTF-8 text, compressed or not, with four words a line. A line ``: name`` starts a section.
        Questions before the first such line form a section named after the file.

    Returns
    -------
    dict of str to list of (str, str, str, str)
        Each section's questions ``(a, b, c, d)``, "a is to b as c is to d", in the file's own case.

    Raises
    ------
    ValueError
        If a line is not a question, or the file has none.

    Examples
    --------
    >>> from pathlib import Path
    >>> from gensim_lexicon.evaluation import read_analogies
    >>> _ = Path("questions.txt").write_text(": capitals\\nRome Italy Oslo Norway\\n")
    >>> read_analogies("questions.txt")
    {'capitals': [('Rome', 'Italy', 'Oslo', 'Norway')]}
    """
    sections: dict[str, list[Question]] = {}
    section = get_benchmark_name(path)
    for line_number, line in iter_numbered_lines(path, encoding=None):
        if not line.strip() or line.startswith("#"):
            continue
        line = line.rstrip("\n")
        match line.split():
            case [":", *_] | [_] if line.lstrip().startswith(":"):
                section = line.strip().lstrip(": \t")
            case [a, b, c, d]:
                sections.setdefault(section, []).append((a, b, c, d))
            case _:
                raise make_line_error(path, line_number, f"expected four words or ': section', got {line!r}")
    if not sections:
        raise ValueError(f"{path} contains no analogy questions")
    return sections


def read_similarity(path: TableSource, **options: Unpack[TableOptions]) -> list[RatedPair]:
    """Read word pairs and their similarity ratings.

    Parameters
    ----------
    path : path or table
        Delimited text, a workbook, or a pandas, polars or Arrow table.
        The words are in the columns that a header names so, or else the first two after any row number.
        The score is in the column named like a score or a mean, or else the first with numbers.
    **options
        `columns`, `header`, `delimiter`, `sheet` and `encoding`, as for :meth:`Lexicon.from_table`.
        The roles of `columns` are "word1", "word2" and "score".

    Returns
    -------
    list of (str, str, float)
        The rated pairs in the file's own order and case, repeats included.

    Raises
    ------
    ValueError
        If a line is not a rated pair, the file has none, or the score column is ambiguous.

    Examples
    --------
    >>> from pathlib import Path
    >>> from gensim_lexicon.evaluation import read_similarity
    >>> _ = Path("rated.csv").write_text("id,word1,word2,rater1,rater2,mean\\np1,car,bus,6,7,6.5\\n")
    >>> read_similarity("rated.csv")
    [('car', 'bus', 6.5)]
    """
    return parse_rated_pairs(read_table(path, RATED_PAIR_SCHEMA, **options), options.get("header"))


def _has_word_columns(header: Header) -> bool:
    """A number directly after the words is a score, but any later one may be the heading of a rater."""
    columns = [header.roles.get(role, []) for role in ("word1", "word2")]
    if list(map(len, columns)) != [1, 1]:
        return False
    return not any(map(is_number, header.names[: max(columns)[0] + 2]))


RATED_PAIR_SCHEMA = Schema(
    {
        "word1": f"{WORD_HEADING}[1a]|first(?:word|term)",
        "word2": f"{WORD_HEADING}[2b]|second(?:word|term)",
        "score": "",  # detected from the names of the numeric columns
    },
    _has_word_columns,
    column_count=3,
)


def parse_rated_pairs(table: InputTable, has_header: bool | None) -> list[RatedPair]:
    sheet = table.sheet.take(~table.sheet.match_cells("#")[:, 0])
    is_numeric = np.array(list(map(is_number, sheet.texts)))[sheet.codes]
    is_rated = is_numeric.any(axis=1) & (sheet.nonempty_counts >= 3)
    if not is_rated.any():
        raise ValueError(f"{sheet.path} holds no line with two words and then a score")
    first_rated_row, header = int(is_rated.argmax()), table.header if table.has_header else Header([])
    is_skipped = (np.arange(len(sheet)) < first_rated_row) & (sheet.nonempty_counts == 1)  # titles
    if (
        not table.has_header
        and has_header is None
        and (row := _infer_header_row(sheet, first_rated_row)) >= 0
    ):
        header = Header(sheet.get_row(row), int(sheet.line_numbers[row]))
        is_skipped |= (np.arange(len(sheet)) < row) | (sheet.codes == sheet.codes[row]).all(axis=1)
    is_numeric = is_numeric[is_rated]
    word_columns = [
        index for role in ("word1", "word2") if (index := table.get_column_index(role)) is not None
    ]
    if len(word_columns) < 2:
        if table.schema.columns.keys() - {"score"}:
            raise table.make_column_error("needs two columns of words", ["word1", "word2"])
        word_columns = _infer_word_columns(sheet.take(is_rated), is_numeric)
    if (score_column := table.get_column_index("score")) is None:
        score_column = _find_score_column(sheet, header, is_numeric, word_columns)
    table.check_cells(columns := [*word_columns, score_column], allow_dates=False)
    is_skipped |= ~np.any([sheet.get_column_codes(column) for column in columns], axis=0)
    return _extract_pairs(sheet.take(~is_skipped), word_columns, score_column)


def _infer_header_row(sheet: Sheet, first_rated_row: int) -> int:
    """Return the row of a header with unknown names, which is recognized by having no score, or -1."""
    candidates = np.flatnonzero(sheet.nonempty_counts[:first_rated_row] >= 3).tolist()
    if not candidates:
        return -1
    cells = sheet.get_row(row := int(candidates[0]))
    names = list(map(normalize_column_name, cells))
    is_numbered = any(a[:-1] == b[:-1] and a[-1:] + b[-1:] == "12" for a, b in combinations(names, 2))
    if is_numbered or any(pattern.search(name) for pattern in SCORE_HEADINGS for name in names[2:]):
        return row
    # "n/a" and "about 7" are malformed scores, not headings, and must be reported as errors.
    if any(cell.lower() in MISSING_VALUES[1:] or re.search(r"(?<!\w)\d", cell) for cell in cells[2:]):
        return -1
    logger.warning("%s: took line %d, %s, for a header", sheet.path, sheet.line_numbers[row], cells)
    return row


def _infer_word_columns(sheet: Sheet, is_numeric: np.ndarray) -> list[int]:
    """Return the first two columns that are not row ids, part-of-speech tags or a leading score."""
    columns = np.flatnonzero(sheet.codes.any(axis=0)).tolist()
    text_columns = [column for column in columns if not is_numeric[:, column].all()][:2]
    if (
        len(text_columns) == 2
        and not is_numeric[:, text_columns[1] + 1 :].any()
        and text_columns[0] > columns[0]
    ):
        if len(columns) > 3 or not sheet.map_column(columns[0], is_number).all():
            raise sheet.make_error(
                0, "the two words must come before the numbers, unless a header names them"
            )
        return text_columns
    if len(columns) > 3 and sheet.map_column(columns[0], ROW_ID.fullmatch).all():
        is_numbered = is_numeric[:, columns[0]].all() or not is_numeric[:, columns[2]].all()
        if is_numbered and len(sheet.factorize_column(columns[0])[0]) == len(sheet):
            columns = columns[1:]
    if len(columns) > 4 and all(
        sheet.map_column(column, PART_OF_SPEECH.fullmatch).all() for column in columns[1:4:2]
    ):
        return columns[0:3:2]
    return columns[:2]


def _find_score_column(sheet: Sheet, header: Header, is_numeric: np.ndarray, word_columns: list[int]) -> int:
    """Choose a numeric column by its heading, or else the first one after the words."""
    numeric_columns = np.flatnonzero(is_numeric.any(axis=0)).tolist()
    candidates = [column for column in numeric_columns if column not in word_columns] or [word_columns[1] + 1]
    names = {
        column: normalize_column_name(cell)
        for column, cell in enumerate(header.names)
        if cell and column in candidates
    }
    for pattern in SCORE_HEADINGS:
        matches = [
            column
            for column, name in names.items()
            if pattern.search(name) and not NON_SCORE_HEADING.search(name)
        ]
        stems = {names[column].rstrip("0123456789") for column in matches}
        if matches and len(stems) == len(matches):  # human1 and human2 are raters, so neither is the score
            return matches[0]
    candidates = [column for column in candidates if column > max(word_columns)] or candidates
    if len(candidates) == 1 or names.keys().isdisjoint(candidates):
        return candidates[0]
    headings = [header.names[column] for column in candidates if column in names]
    cause = f"cannot tell which of {headings} is the score; pass `columns={{'score': 'COLUMN'}}`"
    raise make_line_error(sheet.path, header.line_number, cause)


def _extract_pairs(sheet: Sheet, word_columns: list[int], score_column: int) -> list[RatedPair]:
    has_words = np.all([sheet.get_column_codes(column) for column in word_columns], axis=0)
    is_valid = sheet.map_column(score_column, is_number) & has_words
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise sheet.make_error(
            row, f"expected two words, and a score in column {score_column + 1}, got {sheet.get_row(row)}"
        )
    first_words, second_words = map(sheet.get_column, word_columns)
    return list(zip(first_words, second_words, parse_scores(sheet, score_column).tolist(), strict=True))
