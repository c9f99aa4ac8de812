"""Finds the table functions, formats their results as Markdown, and writes them into the documentation."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
MARKED_TABLE = re.compile(r"<!-- table: (\S+) -->.*?<!-- end -->", re.DOTALL)

type Row = Mapping[str, Any]  # cells by column title


def list_tables() -> list[str]:
    """Return the name of every table, without importing the benchmarks' optional dependencies."""
    return [
        f"{path.stem}.{table}"
        for path in sorted(ROOT.glob("benchmarks/*.py"))
        for table in re.findall(r"^def tabulate_(\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    ]


def list_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return f"{value:,}" if hasattr(value, "__index__") else f"{value:,.1f}"


def format_table(rows: Iterable[Row]) -> str:
    """Return a Markdown table in which numeric columns are right-aligned, and missing cells are empty."""
    rows = list(rows)
    if not rows:
        raise ValueError("`rows` is empty")
    titles = list(dict.fromkeys(title for row in rows for title in row))
    cells = [[format_cell(row.get(title)) for title in titles] for row in rows]
    alignments = [
        "--:" if re.fullmatch(r"[-+\d,.]*", "".join(column)) else "---" for column in zip(*cells, strict=True)
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in [titles, alignments, *cells])


def write_table(name: str, markdown: str, pages: Iterable[Path]) -> None:
    """Replace the text between the markers of table `name`, in each of `pages` that has them."""
    block = f"<!-- table: {name} -->\n\n{markdown}\n<!-- end -->"
    for page in pages:
        text = page.read_text(encoding="utf-8")
        updated = MARKED_TABLE.sub(lambda match: block if match[1] == name else match[0], text)
        if updated != text:
            page.write_text(updated, encoding="utf-8")
