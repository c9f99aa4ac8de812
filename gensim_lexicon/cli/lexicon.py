"""The commands that inspect, convert and extend lexicons: the group `lexicon`, and `suggest`."""

from collections.abc import Hashable, Mapping
from typing import Any

import click

from gensim_lexicon.cli.guard import Output, check_outputs
from gensim_lexicon.cli.messages import (
    LEXICON_PREFIXES,
    get_command_flags,
    replace_parameters,
    rewrite_messages,
)
from gensim_lexicon.cli.options import (
    EXISTING_PATH,
    Options,
    build_corpus,
    build_corpus_for_model,
    combine_options,
    json_option,
    lexicon_options,
    lexicon_reader_options,
    load_lexicon,
    load_optional_lexicon,
    make_corpus_option,
    make_setting_option,
    parse_selection,
    quiet_option,
    select_options,
    selection_options,
    text_options,
)
from gensim_lexicon.cli.output import MODEL_PATH, OUTPUT_PATH, print_table
from gensim_lexicon.utils.tables import Table

OUTPUT_FORMATS = ["table", "solr", "saved"]
FORMATS_BY_SUFFIX = {".csv": "table", ".tsv": "table", ".xlsx": "table", ".npz": "saved"}
SUGGESTION_SETTINGS = ("words", "topn", "min_chance", "min_cosine", "min_count", "reviewed")
MAX_PREVIEW_ROWS, MAX_WORDS_PER_REASON = 20, 10

lexicon_argument = click.argument("lexicon", nargs=-1, required=True, type=EXISTING_PATH)
output_format_option = click.option(
    "--to", type=click.Choice(OUTPUT_FORMATS), help="The output format. By default inferred from the suffix."
)


@click.group("lexicon")
def lexicon_group() -> None:
    """Inspect or convert a lexicon, or match it with a corpus."""


@lexicon_group.command()
@lexicon_argument
@click.option("--word", help="List this word's pairs.")
@click.option("--concepts", "concept_name", metavar="WORD", help="List this word's concepts.")
@combine_options(lexicon_reader_options, json_option)
def inspect(word: str | None, concept_name: str | None, as_json: bool, **options: Any) -> None:
    """Count the concepts in LEXICON, and the pairs of each source and relation."""
    from gensim_lexicon.lexicon import Pair
    from gensim_lexicon.lexicon.lexicon import build_senses_table

    if word is not None and concept_name is not None:
        raise click.UsageError("--word cannot be used with --concepts")
    lexicon = load_lexicon(options)
    if concept_name is not None:
        print_table(build_senses_table(lexicon, concept_name), as_json)
    elif word is None:
        print_table(lexicon.summary(), as_json)
    elif word in lexicon:
        print_table(Table(Pair._fields, lexicon[word]), as_json)
    else:
        hint = ", but see --concepts" if lexicon.concepts.named(word) else ""
        raise click.ClickException(f"the lexicon has no pair with {word!r}{hint}")


@lexicon_group.command()
@lexicon_argument
@click.option("--output", "-o", required=True, type=OUTPUT_PATH, help="Where to write the lexicon.")
@combine_options(output_format_option, lexicon_reader_options, selection_options)
def convert(output: str, to: str | None, **options: Any) -> None:
    """Merge the files of LEXICON, and write them in another format.

    With --threshold or --relation, or as Solr synonyms, only the accepted pairs are written.
    """
    from gensim_lexicon.lexicon import select_pairs

    output_format, selection = to or _infer_output_format(output), parse_selection(options)
    lexicon = load_lexicon(options)
    pairs = select_pairs(lexicon, **selection).accepted if selection and output_format != "solr" else lexicon
    _write_lexicon(pairs, output, output_format, selection)


@lexicon_group.command()
@lexicon_argument
@make_corpus_option("A file or a directory.", required=True)
@make_setting_option("min_count")
@click.option("--phrases", is_flag=True, help="Count multi-word terms as single words.")
@click.option("--keep-rare", is_flag=True, help="Exempt the lexicon's words from --min-count.")
@combine_options(lexicon_reader_options, selection_options, text_options, json_option)
def coverage(as_json: bool, **options: Any) -> None:
    """Report how much of LEXICON training on a corpus would use."""
    from gensim_lexicon.models.word2vec import LexiconWord2Vec

    settings = select_options(options, ["min_count", "phrases", "keep_rare"])
    model = LexiconWord2Vec(
        vector_size=1, lexicon=load_lexicon(options), **parse_selection(options), **settings
    )
    model.build_vocab(build_corpus(options))
    assert model.coverage is not None
    print_table(model.coverage.table(), as_json)


@lexicon_group.command()
@click.argument("synonyms", type=EXISTING_PATH)
@click.argument("sheets", nargs=-1, required=True, type=EXISTING_PATH)
@click.option("--output", "-o", type=OUTPUT_PATH, help="Write a copy. By default SYNONYMS is updated.")
@click.option(
    "--lexicon-encoding", default="utf-8", metavar="NAME", help="The encoding of SYNONYMS. By default UTF-8."
)
@json_option
def merge(
    synonyms: str, sheets: tuple[str, ...], output: str | None, lexicon_encoding: str, as_json: bool
) -> None:
    """Add the accepted rows of SHEETS to the Solr file SYNONYMS, and leave its existing lines unchanged."""
    from gensim_lexicon.suggestions import merge_into_solr

    if not output:
        check_outputs([Output(synonyms)], sheets)
    with rewrite_messages(LEXICON_PREFIXES):
        rules = merge_into_solr(synonyms, *sheets, output=output, encoding=lexicon_encoding)
    print_table(Table(["added"], [(rule,) for rule in rules]), as_json)


@click.command(short_help="Suggest synonyms that the lexicon lacks.")
@click.argument("model_path", metavar="MODEL", type=MODEL_PATH)
@click.argument("words", nargs=-1)
@make_corpus_option("The training corpus, for abbreviations, spelling variants, phrases and examples.")
@click.option("--sheet", type=OUTPUT_PATH, help="Write the suggestions for review: .csv, .tsv or .xlsx.")
@click.option("--reviewed", type=EXISTING_PATH, multiple=True, help="A reviewed sheet, to learn from.")
@click.option("--doubtful", is_flag=True, help="Instead, list the pairs that the corpus contradicts.")
@click.option("--topn", "-n", type=int, help="The maximum number of suggestions per word.")
@click.option("--min-chance", type=float, help="The minimum probability of a suggestion.")
@click.option("--min-cosine", type=float, help="The minimum cosine similarity of a suggestion.")
@make_setting_option("min_count")
@click.option("--output", "-o", type=OUTPUT_PATH, help="Write the suggestions as a lexicon.")
@combine_options(output_format_option, lexicon_options, text_options, quiet_option, json_option)
def suggest(
    model_path: str, doubtful: bool, sheet: str | None, output: str | None, as_json: bool, **options: Any
) -> None:
    """Suggest synonyms that the lexicon lacks, for its own words or for WORDS, most probable first."""
    from gensim_lexicon.models.files import load_model
    from gensim_lexicon.suggestions import Doubt, Suggestion, doubtful_pairs, suggest_synonyms
    from gensim_lexicon.suggestions.review import check_no_verdicts

    settings = select_options(options, SUGGESTION_SETTINGS)
    if doubtful and (output or sheet or options["corpus"] or settings.keys() - {"min_count"}):
        raise click.UsageError("--doubtful can be used only with --min-count, --json and the lexicon options")
    output_format = output and (options["to"] or _infer_output_format(output))
    model = load_model(model_path)
    corpus = build_corpus_for_model(model, options)
    lexicon = load_optional_lexicon(options)
    if lexicon and not options["lexicon"] and (model_lexicon := getattr(model, "lexicon", None)):
        model.lexicon, lexicon = model_lexicon | lexicon, None  # --antonyms alone extends the model's lexicon
    if doubtful:
        return print_table(Table(Doubt._fields, doubtful_pairs(model, lexicon, **settings)), as_json)
    if sheet:
        check_no_verdicts(sheet)
    suggestions = suggest_synonyms(model, lexicon, corpus=corpus, **settings)
    if sheet:
        suggestions.to_sheet(sheet)
    if output and output_format:
        _write_lexicon(suggestions, output, output_format, {})
    if as_json:
        print_table(Table(Suggestion._fields, suggestions.rows), as_json)
    else:
        print_table(suggestions.table(MAX_PREVIEW_ROWS if sheet else None), as_json)
    _print_skipped_words(suggestions.skipped)
    if sheet and not options["quiet"]:
        click.echo(
            f"{sheet} has {len(suggestions.rows):,} rows: write yes or no in the column accept", err=True
        )


def _print_skipped_words(reasons: Mapping[Hashable, str]) -> None:
    words_by_reason: dict[str, list[str]] = {}
    for word, reason in reasons.items():
        words_by_reason.setdefault(reason, []).append(repr(word))
    for reason, words in sorted(words_by_reason.items()):
        listing = ", ".join(words[:MAX_WORDS_PER_REASON])
        if len(words) > MAX_WORDS_PER_REASON:
            listing += f" and {len(words) - MAX_WORDS_PER_REASON:,} more"
        click.echo(
            f"no suggestions for {listing}: {replace_parameters(reason, get_command_flags())}", err=True
        )


def _infer_output_format(path: str) -> str:
    from gensim_lexicon.io.files import get_format_suffix

    if output_format := FORMATS_BY_SUFFIX.get(get_format_suffix(path)):
        return output_format
    raise click.UsageError(
        f"cannot infer a format from the suffix of {path}: add --to {'|'.join(OUTPUT_FORMATS)}"
    )


def _write_lexicon(lexicon: Any, path: str, output_format: str, selection: Options) -> None:
    if output_format == "solr":
        lexicon.to_solr(path, **selection)
    elif output_format == "saved":
        lexicon.save(path)
    else:
        lexicon.to_table(path)


COMMANDS = [lexicon_group, suggest]
