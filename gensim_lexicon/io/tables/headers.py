"""Finds the header of a table, and the role of each of its columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from gensim_lexicon.io.files import FilePath
from gensim_lexicon.io.tables.sheet import NumberedRow

Column = str | int  # a name, or a number from 1
ColumnsByRole = Mapping[str, Column | Sequence[Column] | None]

HEADER_SEARCH_ROWS = 30  # titles may precede the header
MAX_WIDE_TITLE_ROWS = 3
MAX_NAME_LENGTH = 200
MAX_LISTED_COLUMNS = 40  # in an error message
LAST_WORD = re.compile(r"(?:(?<=[\W_])[^\W_]+|(?<=[a-z])[A-Z]+[a-z]*)$")


@dataclass
class Header:
    names: list[str]
    line_number: int = 0  # 0 if the table has no header
    roles: dict[str, list[int]] = field(default_factory=dict)  # the indices of each role's columns
    suffix_roles: set[str] = field(default_factory=set)  # those that only the last word of a name matched


@dataclass(frozen=True)
class Schema:
    """The columns that a reader looks for.

    Attributes
    ----------
    patterns
        For each role, its normalized column names as space-separated regular expressions, by priority.
        ``*id`` matches any otherwise unused name whose last word is "id".
    is_complete
        Whether a row with these roles is a header.
    column_count
        The minimum number of cells in a row. With 1, spaces are never detected as the delimiter.
    repeatable_roles
        The roles that take all matching columns, instead of those of the first matching pattern.
    format_option
        Returns the option that selects the columns of some roles, for error messages.
    columns
        The user's choices, which override `patterns`. An empty list disables a role.
    """

    patterns: Mapping[str, str]
    is_complete: Callable[[Header], object]
    column_count: int = 2
    repeatable_roles: Collection[str] = ()
    format_option: Callable[[Iterable[str]], str] = lambda roles: (
        f"`columns={dict.fromkeys(roles, 'COLUMN')}`"
    )
    columns: Mapping[str, list[str]] = field(default_factory=dict)

    def with_columns(self, columns: ColumnsByRole | None) -> Self:
        """Apply the user's `columns=`. Any column name of a role may stand for the role."""
        if not isinstance(columns, Mapping | None):
            raise TypeError(f"columns must be a dict from role to column name, not {columns!r}")
        selected: dict[str, list[str]] = {}
        for key, value in (columns or {}).items():
            if not (role := key if key in self.patterns else self._find_role(str(key))):
                roles = ", ".join(role for role in self.patterns if not role.startswith("_"))
                raise ValueError(f"`columns=` has the unknown role {key!r}; expected one of {roles}")
            selected.setdefault(role, []).extend(map(str, normalize_columns(value)))
        return replace(self, columns=selected)

    @property
    def has_named_columns(self) -> bool:
        return any(not name.isdecimal() for names in self.columns.values() for name in names)

    def find_header(self, rows: Sequence[NumberedRow], is_expected: bool | None = None) -> Header | None:
        """Return the header among the first non-empty `rows`. `is_expected` is the user's `header=`."""
        if is_expected is False:
            return None
        sizes = [sum(map(bool, cells)) for _, cells in rows]
        is_certain = is_expected or self.has_named_columns
        has_one_column = 2 * sizes.count(1) > len(sizes)
        for index in sorted(range(len(rows)), key=lambda index: sizes[index] == 1):
            if sizes[index] == 1 and not has_one_column:  # a title
                break
            line_number, cells = rows[index]
            # Earlier rows as wide as this one may be data, unless they are few and not adjacent to it.
            wide_lines = [rows[other][0] for other in range(index) if sizes[other] >= sizes[index]]
            follows_data = len(wide_lines) > MAX_WIDE_TITLE_ROWS or line_number - 1 in wide_lines
            if (is_certain or not follows_data) and self.is_header(cells):
                return self.match_columns(cells, line_number)
        return self.match_columns(*find_first_wide_row(rows)[::-1]) if is_expected and rows else None

    def is_header(self, cells: list[str]) -> bool:
        if self.columns and not self.has_named_columns:  # column numbers match any row
            return replace(self, columns={}).is_header(cells)
        if self.has_named_columns:
            return not self.list_missing_columns(cells)
        return bool(self.is_complete(self.match_columns(cells)))

    def list_missing_columns(self, cells: list[str]) -> list[str]:
        return [name for names in self.columns.values() for name in names if not find_columns(cells, name)]

    def match_columns(self, cells: list[str], line_number: int = 0) -> Header:
        """Assign roles to the columns named `cells`. Each has one role, unless the user gave it several."""
        header = Header(cells, line_number)
        for role, names in self.columns.items():
            if indices := [index for name in names for index in find_columns(cells, name)]:
                header.roles[role] = indices
        unused = {index: cell for index, cell in enumerate(cells) if 0 < len(cell) <= MAX_NAME_LENGTH}
        for is_suffix, get_key in enumerate([normalize_column_name, _get_suffix_key]):
            used = {index for indices in header.roles.values() for index in indices}
            keys = {index: get_key(cell) for index, cell in unused.items() if index not in used}
            keys = {index: key for index, key in keys.items() if self._any_pattern.fullmatch(key)}
            for role, patterns in self._compiled_patterns.items() if keys else ():
                if role in header.roles or role in self.columns:
                    continue
                for pattern in patterns:
                    if indices := [index for index, key in keys.items() if pattern.fullmatch(key)]:
                        header.roles.setdefault(role, []).extend(indices)
                        header.suffix_roles.update([role] * is_suffix)
                        keys = {index: key for index, key in keys.items() if index not in indices}
                        if role not in self.repeatable_roles:
                            break
        return header

    def _find_role(self, name: str) -> str | None:
        key, items = normalize_column_name(name), self._compiled_patterns.items()
        return next((role for role, patterns in items if any(each.fullmatch(key) for each in patterns)), None)

    @cached_property
    def _compiled_patterns(self) -> dict[str, list[re.Pattern[str]]]:
        return {
            role: [re.compile(re.sub(r"^\*", r"\\*", pattern)) for pattern in patterns.split()]
            for role, patterns in self.patterns.items()
        }

    @cached_property
    def _any_pattern(self) -> re.Pattern[str]:
        return re.compile(
            "|".join(each.pattern for group in self._compiled_patterns.values() for each in group)
        )


def normalize_columns(columns: Column | Iterable[Column] | None) -> list[Column]:
    """Validate a column or a list of columns, and return the distinct ones."""
    items = [] if columns is None else [columns] if isinstance(columns, str | int) else list(columns)
    for item in items:
        if not isinstance(item, str | int) or str(item) == "0" or (isinstance(item, int) and item < 0):
            raise ValueError(f"each of columns must be a name or a number from 1, not {item!r}")
    return list(dict.fromkeys(item for item in items if item != ""))


def normalize_column_name(cell: str) -> str:
    """Lowercase a column name, and remove its spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell).casefold())


def _get_suffix_key(cell: str) -> str:
    """Return "*id" for "DrugBank ID", "drug_id" and "drugId", but not for "acid"."""
    return f"*{match[0].lower()}" if (match := LAST_WORD.search(cell)) else ""


def find_columns(cells: list[str], name: str) -> list[int]:
    """Return the indices of the columns that `name` selects, by number, exact name or normalized name."""
    if name.isdecimal() and 1 <= int(name) <= len(cells):
        return [int(name) - 1]
    if name in cells:
        return [index for index, cell in enumerate(cells) if cell == name]
    key = normalize_column_name(name)
    keys = (normalize_column_name(cell[:MAX_NAME_LENGTH]) for cell in cells)
    return [index for index, other in enumerate(keys) if key and other == key]


def find_first_wide_row(rows: Sequence[NumberedRow]) -> NumberedRow:
    """Return the first row that is not a title: one with over half as many cells as the median row."""
    sizes = [sum(map(bool, cells)) for _, cells in rows]
    median = sorted(sizes)[len(sizes) // 2] if sizes else 0
    return next((row for row, size in zip(rows, sizes, strict=True) if 2 * size > median), (0, []))


def make_column_error(path: FilePath, cause: str, names: Iterable[str], option: str) -> ValueError:
    """Return an error that lists the column `names`, and shows the `option` that selects among them."""
    names = [name if len(name) <= 40 else f"{name[:37]}..." for name in dict.fromkeys(names) if name]
    listing = ", ".join(map(repr, names[:MAX_LISTED_COLUMNS])) + ", ..." * (len(names) > MAX_LISTED_COLUMNS)
    return ValueError(f"{path} {cause}. Select by name or number with {option}. It has: {listing or 'none'}")
