"""Validation and shared errors. It imports no NumPy, so that `--help` lists the choices quickly.

A message names a parameter in backticks, as `name=` or `name=<literal>`. The command line rewrites that
as the matching option, so the library needs no knowledge of the command line.
"""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Literal, get_args

Injection = Literal["balanced", "full", "fuzzy"]
Goal = Literal["analogy", "similarity"]
TuningGoal = Literal[Goal, "withheld"]
Weighting = Literal["flat", "harmonic", "linear"]
ExportFormat = Literal["text", "binary", "fasttext"]
CorpusFormat = Literal[
    "text",
    "html",
    "markdown",
    "csv",
    "tsv",
    "jsonl",
    "parquet",
    "workbook",
    "conllu",
    "pubtator",
    "wikiextractor",
]
LexiconFormat = Literal[
    "table",
    "ppdb",
    "solr",
    "adjacency",
    "obo",
    "skos",
    "owl",
    "wordnet",
    "mythes",
    "openthesaurus",
    "json",
    "saved",
]


def check_choice(name: str, value: object, choices: Any) -> None:
    """`choices` is a `Literal` type."""
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, get_args(choices)))}, not {value!r}")


def check_number(name: str, value: Any, minimum: float = 0, maximum: float = math.inf) -> float:
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and minimum <= number <= maximum):
        bounds = f"from {minimum:,} to {maximum:,}" if maximum < 2**63 else f"of at least {minimum:,}"
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}")
    return number


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    if not check_number(name, value, minimum, maximum).is_integer():
        raise ValueError(f"{name} must be an integer, not {value!r}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if not check_number(name, value):
        raise ValueError(f"{name} must be greater than 0, not {value!r}")
    return float(value)


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or raise an ImportError that names the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}, from the extra {extra!r}: in a clone of gensim_lexicon, "
            f"run pip install '.[{extra}]'"
        ) from error


class DivergenceError(FloatingPointError):
    """Training produced huge or non-finite scores at the learning rate `alpha`."""

    def __init__(self, cause: str, alpha: float) -> None:
        super().__init__(cause, alpha)
        self.cause, self.alpha = cause, alpha

    def __str__(self) -> str:
        return f"{self.cause}. Lower `alpha=` (now {self.alpha:g})."


@contextmanager
def report_fixed_learning_rate() -> Iterator[None]:
    """Replace the hint of a `DivergenceError`, in a task whose caller cannot set the learning rate."""
    try:
        yield
    except DivergenceError as error:
        raise FloatingPointError(
            f"{error.cause}. This task fixes the learning rate at {error.alpha:g}: "
            "train a single model on this corpus, with a lower learning rate."
        ) from error
