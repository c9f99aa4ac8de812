"""The command `link`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from gensim_lexicon.cli.messages import rewrite_messages
from gensim_lexicon.cli.options import (
    EXISTING_PATH,
    Options,
    build_corpus,
    combine_options,
    format_flag,
    get_default_settings,
    get_table_options,
    json_option,
    lexicon_options,
    load_lexicon,
    make_corpus_option,
    make_setting_option,
    make_table_options,
    quiet_option,
    select_options,
    text_options,
)
from gensim_lexicon.cli.output import MODEL_PATH, OUTPUT_PATH, print_table
from gensim_lexicon.utils.tables import Table

if TYPE_CHECKING:
    from gensim_lexicon.corpus import CorpusLike
    from gensim_lexicon.linking import Linker, Match
    from gensim_lexicon.linking.term_files import TermTable

TRAINING_SETTINGS = ("vector_size", "epochs", "seed", "workers")
MATCH_COLUMNS = ["id", "name", "score", "probability"]
CONFLICTING_OPTIONS = {
    "linker": ("lexicon", "corpus", "model", "pretrained", "examples", "test_withheld", *TRAINING_SETTINGS),
    "model": ("corpus", "vector_size", "epochs"),
    "test_withheld": ("save",),
}


@click.command(short_help="Link terms to the concepts of a lexicon.")
@click.argument("terms", nargs=-1)
@click.option("--terms", "terms_file", type=EXISTING_PATH, help="A file with one term per line, or a table.")
@click.option("--term-column", metavar="NAME", help="The table's column of terms, unless it is named term.")
@click.option(
    "--topn", "-n", type=click.IntRange(1), default=1, help="The maximum number of matches per term."
)
@click.option("--min-score", type=click.FloatRange(0, 1), default=0, help="Omit matches with a lower score.")
@click.option("--min-probability", type=click.FloatRange(0, 1), default=0, help="Omit less probable matches.")
@click.option("--output", "-o", type=OUTPUT_PATH, help="Write the table here: .csv, .tsv or .xlsx.")
@click.option("--test", type=EXISTING_PATH, help="Score the linker on this table of terms and concept ids.")
@click.option("--id-column", metavar="NAME", help="That table's column of ids, unless it is named id.")
@click.option("--test-withheld", is_flag=True, help="Score the linker on names held out from its training.")
@click.option(
    "--test-by", type=click.Choice(["score", "probability"]), default="score", help="The thresholds to test."
)
@click.option("--save", type=OUTPUT_PATH, help="Save the linker, for --linker.")
@click.option("--linker", type=EXISTING_PATH, help="Load a saved linker instead of training one.")
@make_corpus_option("Prose to train on. Repeatable.")
@click.option("--model", type=MODEL_PATH, help="Pretrained word vectors, instead of a corpus.")
@click.option(
    "--pretrained",
    type=MODEL_PATH,
    help="Vectors to use beside the corpus's: a model or a model2vec hub name.",
)
@click.option("--examples", type=EXISTING_PATH, help="Learn from this table of terms and concept ids.")
@combine_options(make_table_options("terms"), make_table_options("examples"), lexicon_options, text_options)
@combine_options(*map(make_setting_option, TRAINING_SETTINGS), quiet_option, json_option)
def link(terms: tuple[str, ...], output: str | None, as_json: bool, **options: Any) -> None:
    """Link TERMS to the concepts of a --lexicon, or of a saved --linker."""
    from gensim_lexicon.io.tables import write_sheet
    from gensim_lexicon.linking.term_files import TermTable, read_labeled_terms, read_terms

    _check_options(terms, output, options)
    corpus = build_corpus(options) if options["corpus"] else None
    terms_file, term_column = options["terms_file"], options["term_column"]
    table_options = get_table_options(options, "terms")
    with rewrite_messages(("terms-", "")):
        term_table = (
            read_terms(terms_file, term_column, **table_options)
            if terms_file
            else TermTable.from_terms(list(terms))
        )
        answers = options["test"] and read_labeled_terms(
            options["test"], term_column, options["id_column"], **table_options
        )
    linker, held_out_answers = _build_linker(corpus, options)
    if options["save"]:
        linker.save(options["save"])
    if options["test"] or options["test_withheld"]:
        table = linker.evaluate(held_out_answers or answers, by=options["test_by"])
    elif terms or terms_file:
        results = linker.link(
            term_table.terms,
            options["topn"],
            options["min_score"],
            min_probability=options["min_probability"],
        )
        table = _build_match_table(term_table, results, is_typed=bool(output or as_json))
    else:
        return
    if output:
        write_sheet(output, table.header, table.rows)
    else:
        print_table(table, as_json)


def _check_options(terms: tuple[str, ...], output: str | None, options: Options) -> None:
    modes = [terms, options["terms_file"], options["test"], options["test_withheld"]]
    if sum(map(bool, modes)) > 1 or not (any(modes) or (options["save"] and not output)):
        raise click.UsageError("pass one of TERMS, --terms, --test and --test-withheld")
    if not options["linker"] and not options["lexicon"]:
        raise click.UsageError("pass a --lexicon to train with, or a saved --linker")
    for name, conflicts in CONFLICTING_OPTIONS.items():
        if options[name] and (conflict := next(filter(options.get, conflicts), None)):
            raise click.UsageError(f"{format_flag(name)} cannot be used with {format_flag(conflict)}")
    if options["column"] and not options["corpus"]:
        raise click.UsageError("--column is for the corpus. For the terms, use --term-column.")


def _build_linker(corpus: CorpusLike | None, options: Options) -> tuple[Linker, dict[str, list[str]]]:
    """Load or train the linker. Also return the names that were held out from it, if any."""
    from gensim_lexicon.linking import Linker
    from gensim_lexicon.linking.term_files import read_labeled_terms
    from gensim_lexicon.models.files import load_model

    if options["linker"]:
        return Linker.load(options["linker"]), {}
    settings = get_default_settings(options) | select_options(options, TRAINING_SETTINGS)
    if options["examples"]:
        # --term-column and --id-column also apply to the examples, unless --examples-column is given.
        table_options = get_table_options(options, "examples")
        columns = [
            None if "columns" in table_options else options[name] for name in ("term_column", "id_column")
        ]
        with rewrite_messages(("examples-", "")):
            settings["examples"] = read_labeled_terms(options["examples"], *columns, **table_options)
    lexicon = load_lexicon(options)
    held_out_answers: dict[str, list[str]] = {}
    if options["test_withheld"]:
        lexicon, held_out_answers = Linker.withhold(lexicon, **select_options(options, ["seed"]))
    source = load_model(options["model"]) if options["model"] else corpus
    return Linker(source, lexicon, pretrained=options["pretrained"], **settings), held_out_answers


def _build_match_table(term_table: TermTable, results: list[list[Match]], is_typed: bool) -> Table:
    """Append each match to a copy of its term's input row. A term with no match still gets one row.

    Unless `is_typed`, the copied cells are strings, so that a table prints them without number formatting.
    """
    from gensim_lexicon.io.tables.sheet import format_cell

    has_conflict = any(name.lower() in MATCH_COLUMNS for name in term_table.header)
    match_columns = [f"concept_{name}" for name in MATCH_COLUMNS] if has_conflict else MATCH_COLUMNS
    rows: list[list[Any]] = []
    for row, matches in zip(term_table.typed_rows, results, strict=True):
        cells = row if is_typed else list(map(format_cell, row))
        match_rows = [
            [*cells, match.id, match.name, round(match.score, 3), round(match.probability, 3)]
            for match in matches
        ]
        rows += match_rows or [[*cells, *[None] * len(MATCH_COLUMNS)]]
    return Table([*term_table.header, *match_columns], rows)


COMMANDS = [link]
