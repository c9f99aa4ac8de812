"""Review sheets, in which a user accepts or rejects suggestions."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gensim_lexicon.io.files import FilePath, make_line_error
from gensim_lexicon.io.tables import read_table, unescape_cell, write_sheet
from gensim_lexicon.io.tables.reading import make_schema
from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.lexicon.terms import normalize_whitespace, to_nfc
from gensim_lexicon.lexicon.writers import append_solr_pairs

REQUIRED_COLUMNS = ("accept", "word", "suggestion")
REVIEW_SCHEMA = make_schema({name: name for name in REQUIRED_COLUMNS}, REQUIRED_COLUMNS)
# "x" is omitted because it means yes to some users and no to others.
VERDICT_BY_LABEL = dict.fromkeys(["yes", "y", "1", "true", "ok", "accept", "accepted", "✓", "✔"], True)
VERDICT_BY_LABEL |= dict.fromkeys(["no", "n", "0", "false", "reject", "rejected", "✗", "✘"], False)
UNDECIDED_LABELS = ("", "?")


class Review(NamedTuple):
    accepted: Lexicon
    rejected: Lexicon


def read_review(*sheets: FilePath) -> Review:
    """Read the verdicts from sheets that :meth:`Suggestions.to_sheet` wrote.

    Parameters
    ----------
    *sheets : path
        Tables with the columns accept, word and suggestion, in any order. Other columns are ignored.
        A verdict is yes, y, 1 or true, or else no, n, 0 or false. An empty cell or ? is undecided. If a pair
        has several verdicts, the last one applies.

    Returns
    -------
    Review
        Two symmetric lexicons, `accepted` and `rejected`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("review.csv").write_text("accept,word,suggestion\\nyes,sofa,settee\\nno,sofa,bed")
    >>> review = read_review("review.csv")
    >>> review.accepted.words, review.rejected.words
    (('sofa', 'settee'), ('sofa', 'bed'))
    """
    latest = {frozenset(pair): (pair, verdict) for sheet in sheets for pair, verdict in _iter_verdicts(sheet)}
    return Review(
        Lexicon.from_pairs([pair for pair, verdict in latest.values() if verdict], source="accepted"),
        Lexicon.from_pairs([pair for pair, verdict in latest.values() if not verdict], source="rejected"),
    )


def merge_into_solr(
    path: FilePath, *sheets: FilePath, output: FilePath | None = None, encoding: str = "utf-8"
) -> list[str]:
    """Append a rule to a Solr synonyms file for each accepted pair that it lacks. No existing line changes.

    Parameters
    ----------
    path : path
        The synonyms file.
    *sheets : path
        As for :func:`read_review`.
    output : path, optional
        Where to write the result. By default it replaces `path` atomically.
    encoding : str
        The encoding of the synonyms file.

    Returns
    -------
    list of str
        The rules that were added.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("synonyms.txt").write_text("# furniture\\nSofa, Couch\\n")
    >>> _ = Path("review.csv").write_text("accept,word,suggestion\\nyes,sofa,settee\\nno,sofa,bed")
    >>> merge_into_solr("synonyms.txt", "review.csv")
    ['Sofa, settee']
    """
    if not sheets:
        raise TypeError(f"merge_into_solr got only the synonyms file {path}; expected at least one sheet too")
    return append_solr_pairs(
        path, [pair[:2] for pair in read_review(*sheets).accepted], output or path, encoding
    )


def write_review_sheet(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write `rows` after an empty accept column."""
    check_no_verdicts(path)
    write_sheet(path, [REQUIRED_COLUMNS[0], *header], ([None, *row] for row in rows))


def check_no_verdicts(path: FilePath) -> None:
    """Raise a ValueError if overwriting `path` could lose a user's verdicts."""
    expanded_path = os.path.expanduser(path)
    if not os.path.isfile(expanded_path) or not os.path.getsize(expanded_path):
        return
    try:
        has_verdicts = any(label for _, (label, *_) in _read_rows(path))
    except ValueError as error:
        raise ValueError(f"{path} may have verdicts, so it is not overwritten: {error}") from error
    if has_verdicts:
        raise ValueError(
            f"{path} has verdicts, so it is not overwritten: write the new sheet to another path"
        )


def _iter_verdicts(path: FilePath) -> Iterator[tuple[tuple[Any, Any], bool]]:
    for line_number, (label, *pair) in _read_rows(path):
        if label in UNDECIDED_LABELS:
            continue
        if label.lower() not in VERDICT_BY_LABEL:
            raise make_line_error(
                path, line_number, f"column accept is {label!r}; expected yes, no or an empty cell"
            )
        if not all(pair):
            raise make_line_error(
                path, line_number, "the row has a verdict, but its word or suggestion is empty"
            )
        word, suggestion = (to_nfc(normalize_whitespace(unescape_cell(cell))) for cell in pair)
        yield (word, suggestion), VERDICT_BY_LABEL[label.lower()]


def _read_rows(path: FilePath) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Return the line number of each row below the header, and its cells in REQUIRED_COLUMNS."""
    table = read_table(path, REVIEW_SCHEMA)
    if not table.has_header:
        raise ValueError(
            f"{path} is not a review sheet: expected a header with the columns {', '.join(REQUIRED_COLUMNS)}"
        )
    columns = [table.header.roles[name][0] for name in REQUIRED_COLUMNS]
    table.check_cells(columns)
    rows = zip(*map(table.sheet.get_column, columns), strict=True)
    return zip(table.sheet.line_numbers.tolist(), rows, strict=True)
