"""Runs the Python blocks of the manual's worked examples as written, on the real data."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import chdir
from itertools import islice
from typing import Any

import smart_open

from benchmarks.context import Context
from benchmarks.tables import ROOT, Row

PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SMOKE_LINE_COUNT = 1000


def run_page(name: str, inputs: Mapping[str, str], context: Context, truncated: str) -> Any:
    """Return the `results` of page `name`, run beside uncompressed copies of `inputs`.

    `inputs` maps the page's paths to those in the data directory. A smoke run shortens the file `truncated`.
    """
    directory = context.work_directory / name
    for target, source in inputs.items():
        (directory / target).parent.mkdir(parents=True, exist_ok=True)
        line_count = context.choose(None, smoke=SMOKE_LINE_COUNT) if target == truncated else None
        with smart_open.open(str(context.data / source), "rb") as file:
            (directory / target).write_bytes(b"".join(islice(file, line_count)))
    namespace: dict[str, Any] = {}
    with chdir(directory):
        for block in PYTHON_BLOCK.findall((ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")):
            exec(block, namespace)
    shutil.rmtree(directory)
    return namespace["results"]


def tabulate_search(context: Context) -> list[Row]:
    """nDCG@10 on WANDS, from docs/example-search.md."""
    inputs = {
        "WANDS/dataset/product.csv": "texts/wands/product.tsv.xz",
        "WANDS/dataset/query.csv": "texts/wands/query.tsv",
        "WANDS/dataset/label.csv": "texts/wands/label.tsv.xz",
    }
    return run_page("example-search", inputs, context, "WANDS/dataset/product.csv").to_dict("records")


def tabulate_linking(context: Context) -> Iterator[Row]:
    """Precision and recall on disease mentions at each threshold, from docs/example-linking.md."""
    inputs = {
        "doid.obo": "medical/doid-2016.obo.xz",
        "abstracts.txt": "medical/abstracts.txt.xz",
        "mentions.tsv": "medical/mentions.tsv",
    }
    for row in run_page("example-linking", inputs, context, "abstracts.txt"):
        yield {
            "Minimum probability": f"{row['min_probability']:.2f}",
            "Mentions linked": row["linked"],
            "Precision, %": 100 * row["precision"],
            "Recall, %": 100 * row["recall"],
        }
