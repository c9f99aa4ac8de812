"""The options that several commands share, and their conversion to the library's arguments."""

from __future__ import annotations

import ast
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import starmap
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from gensim_lexicon.cli.messages import LEXICON_PREFIXES, rewrite_messages
from gensim_lexicon.cli.output import configure_progress
from gensim_lexicon.utils.validation import CorpusFormat, Injection, LexiconFormat

if TYPE_CHECKING:
    from gensim_lexicon.corpus import RawText, TokenizedText
    from gensim_lexicon.corpus.vocabulary import ModelOrVectors
    from gensim_lexicon.lexicon import Lexicon

Options = dict[str, Any]
Decorator = Callable[..., Any]

EXISTING_PATH = click.Path(exists=True)


def combine_options(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda result, decorate: decorate(result), reversed(decorators), command)


def format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def drop_unset(**values: Any) -> Options:
    """Drop the values that click gives to omitted options."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def select_options(options: Options, names: Iterable[str]) -> Options:
    """Return those of the named options that are set."""
    return drop_unset(**{name: options[name] for name in names if name in options})


quiet_option = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")

BENCHMARK_OPTIONS = ("analogies", "similarity")
benchmark_options = combine_options(
    click.option("--analogies", type=EXISTING_PATH, help="Analogy questions, instead of Google's."),
    click.option(
        "--similarity",
        type=EXISTING_PATH,
        multiple=True,
        help="Rated word pairs, instead of the default sets.",
    ),
)


# Model settings

MODEL_SETTINGS = {
    "vector_size": (int, "The number of dimensions."),
    "window": (int, "The maximum distance between a word and its context."),
    "epochs": (int, "Passes over the corpus."),
    "min_count": (int, "Ignore less frequent words."),
    "negative": (int, "Negative samples per prediction."),
    "sample": (float, "Subsample words whose frequency is above this threshold."),
    "alpha": (float, "The learning rate."),
    "seed": (int, "The random seed."),
    "workers": (int, "Threads. By default one per core."),
    "injection": (click.Choice(get_args(Injection)), "How often paraphrases are injected."),
}


def make_setting_option(name: str) -> Decorator:
    value_type, help_text = MODEL_SETTINGS[name]
    return click.option(format_flag(name), type=value_type, help=help_text)


model_options = combine_options(
    *map(make_setting_option, MODEL_SETTINGS),
    click.option(
        "--enrich/--no-enrich", default=None, help="Enrich the trained vectors. By default with a lexicon."
    ),
    click.option("--phrases", is_flag=True, default=None, help="Train multi-word terms as single words."),
    click.option(
        "--keep-rare", is_flag=True, default=None, help="Exempt the lexicon's words from --min-count."
    ),
    click.option(
        "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Any other parameter: hs=1."
    ),
    quiet_option,
)


def get_model_settings(options: Options) -> Options:
    """Return the command line's defaults, overridden by the options that are set."""
    explicit = select_options(options, [*MODEL_SETTINGS, "enrich", "phrases", "keep_rare"])
    return get_default_settings(options) | explicit | parse_assignments(options["assignments"])


def get_default_settings(options: Options) -> Options:
    return {"workers": count_usable_cpus(), "progress": configure_progress(options["quiet"])}


def count_usable_cpus() -> int:
    """Count the CPUs that the affinity mask and a container's quota allow."""
    # macOS and Windows have no affinity mask.
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, *map(math.ceil, iter_cpu_quotas())])


def iter_cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """Yield the CPU quota of this process's control group and of each ancestor that has one."""
    try:
        entries = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:  # not Linux
        return
    for _, controllers, group in entries:
        if controllers and "cpu" not in controllers.split(","):
            continue
        # cgroup v2 lists no controllers. A container may see its own group as the root of the hierarchy.
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for ancestor in [path := Path(group.lstrip("/")), *path.parents]:
            directory = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / ancestor
            with suppress(OSError, ValueError):  # no such file, or the quota "max"
                quota, period = map(int, " ".join((directory / name).read_text() for name in names).split())
                if quota > 0:
                    yield quota / period


def parse_assignments(assignments: Iterable[str]) -> Options:
    """Parse each NAME=VALUE. A value that is not a Python literal is a string."""
    values = {}
    for text in assignments:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes NAME=VALUE, not {text!r}")
        try:
            values[name.replace("-", "_")] = ast.literal_eval(value)
        except (ValueError, SyntaxError):
            values[name.replace("-", "_")] = value
    return values


# Reading a table


def _parse_delimiter(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return "\t" if value in ("tab", "\\t") else value


def _parse_columns(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, list[str]] | None:
    columns: dict[str, list[str]] = {}
    for text in values:
        role, equals, column = text.partition("=")
        if not equals:
            raise click.BadParameter(f"expected ROLE=COLUMN, not {text!r}")
        columns.setdefault(role, []).append(column)
    return columns or None


# The attributes of --PREFIX-NAME, for each of the library's table options.
TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "columns": {
        "multiple": True,
        "metavar": "ROLE=COLUMN",
        "callback": _parse_columns,
        "help": "The role of a table's column, by name or number. Repeatable.",
    },
    "header": {"default": None, "help": "Whether a table has a header. By default it is detected."},
    "delimiter": {
        "metavar": "CHARACTER",
        "callback": _parse_delimiter,
        "help": "A table's column delimiter, such as , or tab.",
    },
    "sheet": {"metavar": "NAME", "help": "The sheet to read, if a workbook has several."},
    "encoding": {"metavar": "NAME", "help": "The encoding of text files. By default UTF-8."},
}


def make_table_options(prefix: str) -> Decorator:
    """Add --PREFIX-column, --PREFIX-header, --PREFIX-delimiter, --PREFIX-sheet and --PREFIX-encoding."""
    return _make_prefixed_options(prefix, TABLE_OPTIONS)


def get_table_options(options: Options, prefix: str) -> Options:
    """Return the arguments for a table reader that the options of `make_table_options` set."""
    return drop_unset(**{name: options[f"{prefix}_{name}"] for name in TABLE_OPTIONS})


def _make_prefixed_options(prefix: str, attributes_by_name: dict[str, dict[str, Any]]) -> Decorator:
    def make_option(name: str, attributes: dict[str, Any]) -> Decorator:
        flag = _format_prefixed_flag(prefix, name)
        declaration = f"{flag}/--no-{flag.removeprefix('--')}" if "default" in attributes else flag
        return click.option(declaration, f"{prefix}_{name}", **attributes)

    return combine_options(*starmap(make_option, attributes_by_name.items()))


def _format_prefixed_flag(prefix: str, name: str) -> str:
    return format_flag(f"{prefix}_{name.removesuffix('s')}")


# Reading a corpus

RAW_TEXT_PARAMETERS = {  # by option name
    "column": "columns",
    "corpus_format": "format",
    **{f"corpus_{name}": name for name in ("header", "delimiter", "sheet", "encoding")},
    "wrapped": "wrapped",
    "language": "language",
}

corpus_argument = click.argument("corpus", nargs=-1, required=True, type=EXISTING_PATH)
text_options = combine_options(
    click.option("--column", multiple=True, metavar="NAME", help="A table's column of prose. Repeatable."),
    click.option(
        "--corpus-format",
        type=click.Choice(get_args(CorpusFormat)),
        help="By default inferred from file names.",
    ),
    _make_prefixed_options(
        "corpus", {name: TABLE_OPTIONS[name] for name in TABLE_OPTIONS if name != "columns"}
    ),
    click.option("--wrapped", is_flag=True, help="Only a blank line ends a sentence, not every line."),
    click.option("--language", metavar="CODE", help="The prose's language, such as tr. Turkish needs it."),
    click.option("--tokens", is_flag=True, help="The corpus is tokenized: keep its case and punctuation."),
)


def make_corpus_option(help_text: str, required: bool = False) -> Decorator:
    return click.option(
        "--corpus", "-c", type=EXISTING_PATH, multiple=True, required=required, help=help_text
    )


def build_corpus(options: Options) -> RawText | TokenizedText:
    from gensim_lexicon.corpus import RawText, TokenizedText
    from gensim_lexicon.corpus.encoded import is_encoded_file

    paths, prose_options = options["corpus"], [name for name in RAW_TEXT_PARAMETERS if options[name]]
    prose_options += ["corpus_header"] * (options["corpus_header"] is False)
    if encoded_path := next(filter(is_encoded_file, paths), None):
        if prose_options or len(paths) > 1:
            raise click.UsageError(f"{encoded_path} is encoded already: pass it alone, without prose options")
    elif not options["tokens"]:
        return RawText(*paths, **{RAW_TEXT_PARAMETERS[name]: options[name] for name in prose_options})
    if prose_options:
        raise click.UsageError(
            f"{format_flag(prose_options[0])} is for prose, and cannot be used with --tokens"
        )
    return TokenizedText(*paths)


def build_corpus_for_model(model: ModelOrVectors, options: Options) -> RawText | TokenizedText | None:
    """Return the --corpus, if any. By default it is tokenized as the model's training corpus was."""
    from gensim_lexicon.corpus.encoded import is_encoded_file
    from gensim_lexicon.lexicon.normalization import get_tokenization

    if not options["corpus"]:
        return None
    wv = getattr(model, "wv", model)
    if (tokenization := get_tokenization(wv)) and not is_encoded_file(options["corpus"][0]):
        options = options | {"language": options["language"] or tokenization.language}
    elif wv is not model and not any(options[name] for name in RAW_TEXT_PARAMETERS):
        options = options | {"tokens": True}
    return build_corpus(options)


# Reading a lexicon, and selecting its pairs

LEXICON_FORMATS = get_args(LexiconFormat)
ANTONYM_PARAMETERS = {*TABLE_OPTIONS, "separator"}
# Each becomes --lexicon-NAME, and is passed to the readers that have a parameter of that name.
READER_OPTIONS: dict[str, dict[str, Any]] = {
    **TABLE_OPTIONS,
    "separator": {"metavar": "CHARACTERS", "help": "The separator of synonyms within one cell."},
    "language": {"metavar": "TAG", "help": "The language of SKOS, OWL or WN-LMF labels, such as en."},
    "scopes": {
        "multiple": True,
        "metavar": "NAME",
        "help": "EXACT, NARROW, BROAD or RELATED synonyms. Repeatable.",
    },
    "hypernym_weight": {"type": float, "help": "Scales a wordnet's hypernym pairs. 0 omits them."},
    "symmetric": {"default": None, "help": "Whether to add the reverse of each pair."},
    "relation": {"metavar": "NAME", "help": "The relation of pairs that have none."},
    "source": {"metavar": "NAME", "help": "The name of the scores' scale, such as ppdb."},
}


lexicon_reader_options = combine_options(
    click.option(
        "--lexicon-format",
        type=click.Choice(LEXICON_FORMATS),
        metavar="NAME",
        help=f"For files whose format is not detected: {', '.join(LEXICON_FORMATS)}.",
    ),
    _make_prefixed_options("lexicon", READER_OPTIONS),
    click.option(
        "--antonyms", type=EXISTING_PATH, multiple=True, help="A table of antonyms, to add to the lexicon."
    ),
)
lexicon_options = combine_options(
    click.option("--lexicon", "-l", type=EXISTING_PATH, multiple=True, help="Repeat it to merge several."),
    lexicon_reader_options,
)
selection_options = combine_options(
    click.option(
        "--threshold", multiple=True, metavar="[SOURCE=]NUMBER", help="Accept the pairs that score higher."
    ),
    click.option("--relation", multiple=True, metavar="NAME", help="Accept only these relations."),
)


def list_lexicon_files(options: Options) -> list[str]:
    """Return the paths that `load_lexicon` reads."""
    return [*options["lexicon"], *options["antonyms"]]


def load_optional_lexicon(options: Options, required: bool = False) -> Lexicon | None:
    if required or list_lexicon_files(options):
        return load_lexicon(options)
    _get_reader_settings(options, supported=set())  # rejects reader options, which would be ignored
    return None


@rewrite_messages(LEXICON_PREFIXES)
def load_lexicon(options: Options) -> Lexicon:
    """Read and merge the files of --lexicon and --antonyms."""
    from gensim_lexicon.lexicon import Lexicon
    from gensim_lexicon.lexicon.lexicon import list_reader_options

    files = [(path, _detect_lexicon_format(path, options)) for path in options["lexicon"]]
    parameters = [list_reader_options(file_format) for _, file_format in files]
    supported = set().union(*parameters, ANTONYM_PARAMETERS if options["antonyms"] else ())
    settings = _get_reader_settings(options, supported)
    lexicons = [
        Lexicon.read(*file, **select_options(settings, names))
        for file, names in zip(files, parameters, strict=True)
    ]
    antonym_settings = select_options(settings, ANTONYM_PARAMETERS)
    lexicons += [
        Lexicon.from_table(path, relation="Exclusion", **antonym_settings) for path in options["antonyms"]
    ]
    if not lexicons:
        raise click.UsageError("Missing option '--lexicon'.")
    return reduce(or_, lexicons)


def _detect_lexicon_format(path: str, options: Options) -> Any:
    from gensim_lexicon.lexicon.readers.detection import detect_lexicon_format

    if options["lexicon_format"] and len(options["lexicon"]) == 1:
        return options["lexicon_format"]
    return detect_lexicon_format(path, options["lexicon_format"])


def _get_reader_settings(options: Options, supported: set[str]) -> Options:
    from gensim_lexicon.io.files import check_encoding

    settings = drop_unset(**{name: options[f"lexicon_{name}"] for name in READER_OPTIONS})
    if "encoding" in settings:  # checked here, because formats that declare their own encoding ignore it
        check_encoding(settings["encoding"])
    if unsupported := settings.keys() - supported - {"encoding"}:
        flag = _format_prefixed_flag("lexicon", min(unsupported))
        raise click.UsageError(f"{flag} applies to none of these lexicons")
    return settings


def parse_selection(options: Options) -> Options:
    """Return the arguments `threshold` and `relations`, where they are set."""
    parts = [text.rpartition("=") for text in options["threshold"]]
    thresholds = {source: click.FLOAT.convert(number, None, None) for source, _, number in parts}
    if len(thresholds) < len(parts) or ("" in thresholds and len(thresholds) > 1):
        raise click.UsageError("pass --threshold once, or once per source as SOURCE=NUMBER")
    return drop_unset(threshold=thresholds.get("", thresholds or None), relations=options["relation"])
