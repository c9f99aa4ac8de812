"""One table for the terminal, JSON, notebooks and the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from numbers import Number
from typing import Any


@dataclass(frozen=True, repr=False)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""

    def records(self) -> list[dict[str, Any]]:
        """A dict for each row. NaN and infinity, which JSON lacks, are None."""
        return [dict(zip(self.header, map(_replace_nonfinite, row), strict=True)) for row in self.rows]

    def __repr__(self) -> str:
        lines = [list(self.header), *([_format_cell(value) for value in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        layout = "  ".join(
            f"{{:{'>' if n else '<'}{w}}}" for n, w in zip(self._find_numeric_columns(), widths, strict=True)
        )
        return "\n".join([*filter(None, [self.caption]), *(layout.format(*line).rstrip() for line in lines)])

    def _repr_html_(self) -> str:
        styles = [
            f' style="text-align: {"right" if numeric else "left"}"'
            for numeric in self._find_numeric_columns()
        ]

        def render_row(tag: str, values: Sequence[Any]) -> str:
            cells = zip(styles, map(_format_cell, values), strict=True)
            return f"<tr>{''.join(f'<{tag}{style}>{escape(text)}</{tag}>' for style, text in cells)}</tr>"

        caption = f"<caption>{escape(self.caption)}</caption>" if self.caption else ""
        header, body = render_row("th", self.header), "".join(render_row("td", row) for row in self.rows)
        # The CSS classes stop notebooks from typesetting text between two dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore">{caption}<thead>{header}</thead>'
            f"<tbody>{body}</tbody></table>"
        )

    def _find_numeric_columns(self) -> list[bool]:
        return [any(isinstance(row[i], Number) for row in self.rows) for i in range(len(self.header))]


class Tabular:
    """A result that notebooks show as a table."""

    def table(self) -> Table:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def _replace_nonfinite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _format_cell(value: Any) -> str:
    if _replace_nonfinite(value) is None:
        return "-"
    if isinstance(value, list):
        return ",".join(map(_format_cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"
    # A control character in a user's word could be interpreted by the terminal.
    return "".join(ascii(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" else c for c in str(value))
