"""The command `embed`, and the part of `train` that is specific to a text encoder."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import click

from gensim_lexicon.cli.messages import rewrite_messages
from gensim_lexicon.cli.options import (
    EXISTING_PATH,
    TABLE_OPTIONS,
    Options,
    combine_options,
    drop_unset,
    get_table_options,
    json_option,
    make_table_options,
)
from gensim_lexicon.cli.output import MODEL_PATH, OUTPUT_PATH, print_table
from gensim_lexicon.utils.tables import Table

ENCODER_OPTIONS = ("pretrained", "label_column", "pairs", *(f"pairs_{name}" for name in TABLE_OPTIONS))
TEXT_HEADERS = "text sentence query question"

encoder_options = combine_options(
    click.option(
        "--pretrained", type=MODEL_PATH, help="text-encoder: a model2vec name or directory, or vectors."
    ),
    click.option("--label-column", metavar="NAME", help="text-encoder: the column with each row's class."),
    click.option("--pairs", type=EXISTING_PATH, help="text-encoder: a table of texts that belong together."),
    make_table_options("pairs"),
)


@click.command(short_help="Write a vector for each line of a file, or each row of a table.")
@click.argument("model", type=MODEL_PATH)
@click.argument("texts", type=EXISTING_PATH)
@click.option(
    "--output", "-o", required=True, type=OUTPUT_PATH, help="A .npy matrix, or a .csv or .tsv table."
)
@click.option("--column", multiple=True, metavar="NAME", help="A table's column of text. Several are joined.")
@combine_options(make_table_options("texts"), json_option)
def embed(model: str, texts: str, output: str, as_json: bool, **options: Any) -> None:
    """Write a unit vector for each line or row of TEXTS, in order.

    MODEL is a text encoder's directory or Hugging Face name, or any model or file of word vectors.
    """
    import numpy as np

    from gensim_lexicon import embedding
    from gensim_lexicon.io.atomic import open_atomic_writer
    from gensim_lexicon.io.files import get_format_suffix
    from gensim_lexicon.io.tables import write_sheet
    from gensim_lexicon.recipes.pretrained import load_pretrained

    if (suffix := get_format_suffix(output)) not in (".npy", ".csv", ".tsv"):
        raise click.UsageError(f"--output must end in .npy, .csv or .tsv, not {output}")
    lines = _read_texts(texts, options["column"], get_table_options(options, "texts"))
    vectors = embedding.embed(load_pretrained(model), lines)
    if suffix == ".npy":
        with open_atomic_writer(output, "wb") as file:
            np.save(file, vectors)
    else:
        rows = (
            [line, *row.astype(float).round(7).tolist()] for line, row in zip(lines, vectors, strict=True)
        )
        write_sheet(output, ["text", *(f"d{index}" for index in range(vectors.shape[1]))], rows)
    row = output, *vectors.shape, int((~vectors.any(axis=1)).sum())
    print_table(Table(["saved", "texts", "dimensions", "zero vectors"], [row]), as_json)


def train_encoders(trainers: dict[str, Callable[..., Any]], corpus: Any, options: Options) -> Table:
    """Call each trainer with the corpus and the encoder's options, and save the result in its directory."""
    from gensim_lexicon.io.tables import read_columns
    from gensim_lexicon.recipes.text_encoder import PAIR_ROLES

    for path in map(Path, trainers):
        if path.is_dir() and any(path.iterdir()) and not (path / "model.safetensors").exists():
            raise click.UsageError(f"{path} has files and is no text encoder: choose a new directory")
    settings = drop_unset(pretrained=options["pretrained"])
    if options["pairs"]:
        with rewrite_messages(("pairs-", "")):
            columns = read_columns(options["pairs"], PAIR_ROLES, **get_table_options(options, "pairs"))
        settings["pairs"] = list(zip(columns["text"], columns["match"], strict=True))
    if options["label_column"]:
        if not options["column"]:
            raise click.UsageError("--label-column requires --column, for the text of each row")
        table_options = get_table_options(options | {"corpus_columns": None}, "corpus")
        names = [options["label_column"], *options["column"]]
        with rewrite_messages(("corpus-", "")):
            records = [row for file in corpus.files for row in _read_rows(file, names, table_options)]
        corpus, settings["labels"] = [" ".join(row[1:]) for row in records], [row[0] for row in records]
    rows = []
    for directory, trainer in trainers.items():
        start_time = perf_counter()
        encoder = trainer(corpus, **settings)
        _save_encoder(encoder, directory)
        rows.append((directory, len(encoder.tokens), encoder.dim, perf_counter() - start_time))
    return Table(["saved", "tokens", "dimensions", "seconds"], rows)


@rewrite_messages(("texts-", ""))
def _read_texts(path: str, columns: tuple[str, ...], table_options: Options) -> list[str]:
    from gensim_lexicon.io.files import ENCODING, iter_lines
    from gensim_lexicon.io.tables import is_table_file, read_columns

    if columns:
        return list(map(" ".join, _read_rows(path, list(columns), table_options)))
    if table_options.keys() - {"encoding"} or is_table_file(path):
        return read_columns(path, {"text": TEXT_HEADERS}, **table_options)["text"]
    return [line.rstrip("\r\n") for line in iter_lines(path, table_options.get("encoding", ENCODING))]


def _read_rows(
    path: str | os.PathLike[str], names: list[str], table_options: Options
) -> list[tuple[str, ...]]:
    from gensim_lexicon.io.tables import read_columns

    roles = {f"column{index}": name for index, name in enumerate(names, 1)}
    options: Options = table_options | {"columns": roles}
    columns = read_columns(path, {role: role for role in roles}, **options)
    return list(zip(*map(columns.__getitem__, roles), strict=True))


def _save_encoder(encoder: Any, directory: str) -> None:
    """Write every file before replacing any, so that a failure leaves a previous encoder complete."""
    from gensim_lexicon.io.atomic import get_local_path, stage_file

    if local_path := get_local_path(directory):
        local_path.mkdir(exist_ok=True)
    with TemporaryDirectory() as source, ExitStack() as stack:
        encoder.save_pretrained(source)
        for file in Path(source).iterdir():
            shutil.copyfile(file, stack.enter_context(stage_file(f"{directory.rstrip('/')}/{file.name}")))


COMMANDS = [embed]
