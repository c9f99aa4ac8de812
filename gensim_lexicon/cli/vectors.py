"""The commands that work on saved models: `evaluate`, `similar`, `refine`, `export` and `report`."""

from __future__ import annotations

from inspect import signature
from typing import TYPE_CHECKING, Any, get_args

import click

import gensim_lexicon
from gensim_lexicon.cli.options import (
    BENCHMARK_OPTIONS,
    EXISTING_PATH,
    benchmark_options,
    build_corpus_for_model,
    combine_options,
    drop_unset,
    json_option,
    lexicon_options,
    load_optional_lexicon,
    make_corpus_option,
    parse_assignments,
    parse_selection,
    select_options,
    selection_options,
    text_options,
)
from gensim_lexicon.cli.output import MODEL_PATH, OUTPUT_PATH, print_table
from gensim_lexicon.utils.tables import Table
from gensim_lexicon.utils.validation import ExportFormat

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

add_words_option = click.option(
    "--add-words",
    is_flag=True,
    default=None,
    help="Add a vector for each lexicon name that the corpus lacks.",
)


@click.command()
@click.argument("models", nargs=-1, required=True, type=MODEL_PATH)
@click.option("--baseline", type=MODEL_PATH, help="Report each score as the change from this model's.")
@click.option("--sections", is_flag=True, help="Also report each section of the analogies.")
@click.option("--compose", is_flag=True, help="Compose each rated term's vector from its words'.")
@combine_options(benchmark_options, json_option)
def evaluate(
    models: tuple[str, ...], baseline: str | None, sections: bool, as_json: bool, **options: Any
) -> None:
    """Score MODELS on analogies and word similarity."""
    from gensim_lexicon.evaluation import compare, evaluate

    baseline_wv = baseline and _load_vectors(baseline)
    settings, rows = select_options(options, [*BENCHMARK_OPTIONS, "compose"]), []
    for path in models:
        wv = _load_vectors(path)
        result = compare(baseline_wv, wv, **settings) if baseline else evaluate(wv, **settings)
        table = result.table(sections)
        rows += [(path, *row) for row in table.rows]
    print_table(Table(["model", *table.header], rows), as_json)


@click.command(short_help="List the words nearest to the sum of WORDS.")
@click.argument("model_path", metavar="MODEL", type=MODEL_PATH)
@click.argument("words", nargs=-1, required=True)
@click.option("--minus", multiple=True, metavar="WORD", help="Subtract this word, for an analogy.")
@click.option(
    "--topn", "-n", type=click.IntRange(1), default=10, show_default=True, help="The number of words."
)
@json_option
def similar(
    model_path: str, words: tuple[str, ...], minus: tuple[str, ...], topn: int, as_json: bool
) -> None:
    """List the words nearest to the sum of WORDS, or to each sense of one word in a sense model."""
    from gensim_lexicon.corpus.vocabulary import get_keyed_vectors
    from gensim_lexicon.lexicon.normalization import resolve_query_key
    from gensim_lexicon.models.files import load_model
    from gensim_lexicon.models.senses.model import build_sense_table

    model = load_model(model_path)
    wv = get_keyed_vectors(model)
    if len(words) == 1 and not minus and (senses := build_sense_table(model, words[0], topn)):
        return print_table(senses, as_json)
    positive, negative = ([resolve_query_key(wv, word) for word in side] for side in (words, minus))
    print_table(Table(["word", "cosine"], wv.most_similar(positive, negative, topn)), as_json)


@click.command()
@click.argument("models", nargs=-1, required=True, type=MODEL_PATH)
@click.option("--output", "-o", required=True, type=OUTPUT_PATH, help="Where to save the new vectors.")
@click.option(
    "--method",
    type=click.Choice(["retrofit", "enrich", "attract-repel", "blend"]),
    default="retrofit",
    show_default=True,
    help="blend combines several MODELS. The others move the vectors of one toward a lexicon.",
)
@click.option("--strength", type=float, help="For retrofit and enrich: the weight of the lexicon.")
@click.option("--vector-size", type=int, help="For blend: the number of dimensions to project to.")
@click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Any other parameter: epochs=3."
)
@combine_options(add_words_option, lexicon_options, selection_options, json_option)
def refine(models: tuple[str, ...], output: str, method: str, as_json: bool, **options: Any) -> None:
    """Fit one of MODELS to a lexicon, or blend several."""
    from gensim_lexicon.models.files import load_model, save_model

    if len(models) > 1 and method != "blend":
        raise click.UsageError(
            f"{method} takes one model, got {len(models)}. To combine them, use --method blend."
        )
    settings = select_options(options, ["strength", "vector_size", "add_words"])
    settings |= drop_unset(lexicon=load_optional_lexicon(options, required=method not in ("blend", "enrich")))
    settings |= parse_selection(options) | parse_assignments(options["assignments"])
    refine_vectors = getattr(gensim_lexicon, method.replace("-", "_"))
    if unknown := settings.keys() - list(signature(refine_vectors).parameters)[1:]:
        raise ValueError(f"the method {method} takes no {' or '.join(sorted(unknown))}")
    load_input = load_model if method == "enrich" else _load_vectors  # enrich uses the output vectors too
    inputs = list(map(load_input, models))
    wv = refine_vectors(inputs if method == "blend" else inputs[0], **settings)
    save_model(wv, output)
    print_table(Table(["saved", "words", "width"], [(output, len(wv), wv.vector_size)]), as_json)


@click.command()
@click.argument("model_path", metavar="MODEL", type=MODEL_PATH)
@click.argument("output", type=OUTPUT_PATH)
@click.option(
    "--format", type=click.Choice(get_args(ExportFormat)), help="By default binary for .bin, or text."
)
@add_words_option
def export(model_path: str, output: str, format: ExportFormat | None, add_words: bool | None) -> None:
    """Write MODEL's vectors in word2vec's or fastText's format."""
    from gensim_lexicon.models.files import export_vectors, load_model

    export_vectors(load_model(model_path), output, format, add_words=bool(add_words))


@click.command()
@click.argument("model_path", metavar="MODEL", type=MODEL_PATH)
@click.argument("baseline", type=MODEL_PATH)
@click.option(
    "--output", "-o", default="report.html", show_default=True, type=OUTPUT_PATH, help="The HTML file."
)
@click.option("--tuning", type=EXISTING_PATH, help="The file that `tune --output` wrote.")
@make_corpus_option("The training corpus. With it, pairs are also held out from training, which is slower.")
@combine_options(lexicon_options, text_options, benchmark_options, json_option)
def report(
    model_path: str, baseline: str, output: str, tuning: str | None, as_json: bool, **options: Any
) -> None:
    """Write a page that measures what a lexicon changed.

    MODEL was trained with the lexicon and BASELINE without. --lexicon is for vectors that store none.
    """
    from gensim_lexicon.models.files import load_model
    from gensim_lexicon.report import write_report
    from gensim_lexicon.tuning import Tuning

    model = load_model(model_path)
    corpus = build_corpus_for_model(model, options)
    settings = select_options(options, BENCHMARK_OPTIONS)
    settings |= drop_unset(
        lexicon=load_optional_lexicon(options), corpus=corpus, tuning=tuning and Tuning.load(tuning)
    )
    verdict = write_report(output, model, load_model(baseline), **settings)
    print_table(Table(["saved", "verdict"], [(output, verdict)]), as_json)


def _load_vectors(path: str) -> KeyedVectors:
    from gensim_lexicon.corpus.vocabulary import get_keyed_vectors
    from gensim_lexicon.models.files import load_model

    return get_keyed_vectors(load_model(path))


COMMANDS = [evaluate, similar, refine, export, report]
