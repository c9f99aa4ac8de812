"""Results go to stdout or to files, and progress to stderr."""

import json
import logging
import sys
from collections.abc import Callable
from typing import Any

import click

from gensim_lexicon.utils.tables import Table


class OutputPath(click.Path):
    """The type of a parameter that names an output. Every other `click.Path` is an input.

    `cli.guard` checks them before the command runs. `is_directory` receives the command's parameter values.
    """

    def __init__(self, is_directory: Callable[[dict[str, Any]], bool] = lambda options: False) -> None:
        super().__init__(readable=False)
        self.is_directory = is_directory


OUTPUT_PATH = OutputPath()
# Existence is not checked: a model can be remote, and after an interrupted save it loads without its path.
MODEL_PATH = click.Path()


def print_table(table: Table, as_json: bool) -> None:
    click.echo(json.dumps(table.records(), indent=2, default=str) if as_json else repr(table))


def configure_progress(quiet: bool) -> bool:
    """Return whether to draw a progress bar. If stderr is not a terminal, enable log lines instead."""
    show_bar = not quiet and sys.stderr.isatty()
    logging.getLogger("gensim_lexicon").setLevel(logging.WARNING if quiet or show_bar else logging.INFO)
    return show_bar
