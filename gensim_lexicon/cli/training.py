"""The commands `demo`, `encode`, `train` and `tune`."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from time import perf_counter
from typing import Any, get_args

import click

import gensim_lexicon
from gensim_lexicon.cli.embedding import ENCODER_OPTIONS, encoder_options, train_encoders
from gensim_lexicon.cli.options import (
    BENCHMARK_OPTIONS,
    Options,
    benchmark_options,
    build_corpus,
    combine_options,
    corpus_argument,
    drop_unset,
    format_flag,
    get_model_settings,
    json_option,
    lexicon_options,
    load_lexicon,
    load_optional_lexicon,
    model_options,
    parse_selection,
    select_options,
    selection_options,
    text_options,
)
from gensim_lexicon.cli.output import MODEL_PATH, OUTPUT_PATH, OutputPath, print_table
from gensim_lexicon.utils.tables import Table
from gensim_lexicon.utils.validation import TuningGoal, import_extra

Trainer = Callable[..., Any]  # from a corpus to a model or KeyedVectors

# Each --model's constructor and fixed settings. Constructors are given by name, so that --help imports none.
MODELS: dict[str, tuple[str, Options]] = {
    "cbow": ("LexiconWord2Vec", {}),
    "skip-gram": ("LexiconWord2Vec", {"sg": 1}),
    "fasttext": ("LexiconFastText", {}),
    "fasttext-skip-gram": ("LexiconFastText", {"sg": 1}),
    "joint-rcm": ("JointRcm", {}),
    "rc-net": ("RcNet", {"sg": 1}),
    "senses": ("SenseVectors", {"sg": 1}),
    "glove": ("GloVe", {}),
    "ppmi-svd": ("PpmiSvd", {}),
    "lsa": ("Lsa", {}),
    "best-analogy": ("train_best", {"goal": "analogy"}),
    "best-similarity": ("train_best", {"goal": "similarity"}),
    "text-encoder": ("train_text_encoder", {}),
}
# The baseline of a model that requires a lexicon is the model that it extends.
BASELINE_MODELS: dict[str, tuple[str, Options]] = {
    "joint-rcm": ("cbow", {"enrich": False}),
    "rc-net": ("skip-gram", {"enrich": False}),
    "senses": ("skip-gram", {}),
}
DISTRIBUTED_CONSTRUCTORS = ("LexiconWord2Vec", "LexiconFastText")
SIZE_DEPENDENT_CONSTRUCTORS = ("LexiconWord2Vec", "LexiconFastText", "JointRcm", "RcNet", "SenseVectors")

MODEL_OUTPUT_PATH = OutputPath(is_directory=lambda options: options["model"] == "text-encoder")

model_name_option = click.option(
    "--model",
    "-m",
    type=click.Choice(list(MODELS)),
    default="cbow",
    show_default=True,
    help="The kind of model.",
)


@click.command()
def demo() -> None:
    """Show what a small lexicon changes on a sample of Wikipedia."""
    from gensim_lexicon.cli.demo import run_demo

    run_demo()


@click.command(short_help="Read a corpus once, for other commands to train on.")
@corpus_argument
@click.option("--output", "-o", required=True, type=OUTPUT_PATH, help="Where to save the encoded corpus.")
@combine_options(text_options, json_option)
def encode(output: str, as_json: bool, **options: Any) -> None:
    """Read CORPUS once, and save it as token ids. Other commands accept that file as their corpus."""
    from gensim_lexicon.corpus import EncodedCorpus

    encoded = EncodedCorpus(build_corpus(options))
    encoded.save(output)
    row = output, len(encoded), encoded.total_words, len(encoded.words)
    print_table(Table(["saved", "sentences", "tokens", "words"], [row]), as_json)


@click.command(short_help="Train a model on files or directories of text.")
@corpus_argument
@click.option("--output", "-o", required=True, type=MODEL_OUTPUT_PATH, help="Where to save the model.")
@click.option(
    "--baseline", type=MODEL_OUTPUT_PATH, help="Also train without the lexicon, and save that here."
)
@click.option(
    "--initial-vectors", type=MODEL_PATH, help="Adapt these pretrained vectors, and keep all their words."
)
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster, as in tcp://host:8786.")
@combine_options(
    model_name_option,
    lexicon_options,
    selection_options,
    text_options,
    model_options,
    encoder_options,
    json_option,
)
def train(output: str, baseline: str | None, as_json: bool, **options: Any) -> None:
    """Train on CORPUS: files or directories of UTF-8 prose, optionally compressed."""
    from gensim_lexicon.corpus.vocabulary import get_keyed_vectors
    from gensim_lexicon.models.files import infer_export_format, save_model
    from gensim_lexicon.models.settings import make_baseline_factory

    name, initial_vectors = options["model"], options["initial_vectors"]
    corpus, settings = build_corpus(options), get_model_settings(options)
    if name != "text-encoder":
        for option in select_options(options, ENCODER_OPTIONS):
            raise click.UsageError(f"{format_flag(option)} requires --model text-encoder")
    elif options["workers"] is None:
        del settings["workers"]  # BLAS chooses its own threads
    for path in filter(infer_export_format, filter(None, [output, baseline])):
        raise click.UsageError(f"{path} has a vector format's suffix: save as .model, and then use `export`")
    lexicon_settings = parse_selection(options)
    lexicon_settings |= {key: settings.pop(key) for key in ("phrases", "keep_rare") if key in settings}
    lexicon = load_optional_lexicon(options, required=bool(lexicon_settings or baseline))
    lexicon_settings |= drop_unset(lexicon=lexicon)
    settings |= _connect_client(options)
    factory = _make_adaptation_factory(options) if initial_vectors else _make_trainer
    factory(name, **settings, **lexicon_settings)  # rejects unknown settings before the corpus is read
    if not initial_vectors:
        corpus, settings = _apply_small_corpus_settings(corpus, settings, options)
    trainers = {output: factory(name, **settings, **lexicon_settings)}
    if baseline:
        baseline_name, baseline_settings = _choose_baseline(name, settings)
        trainers[baseline] = factory(baseline_name, **baseline_settings)
    if name == "text-encoder":
        return print_table(train_encoders(trainers, corpus, options), as_json)
    if baseline:
        trainers[baseline] = make_baseline_factory(trainers[baseline])
    rows = []
    for path, trainer in trainers.items():
        start_time = perf_counter()
        model = trainer(corpus)
        save_model(model, path)
        wv, coverage = get_keyed_vectors(model), getattr(model, "coverage", None)
        if coverage and not options["quiet"]:
            click.echo(coverage.summary(), err=True)
        rows.append((path, len(wv), wv.vector_size, coverage and coverage.kept, perf_counter() - start_time))
    print_table(Table(["saved", "words", "width", "pairs", "seconds"], rows), as_json)


@click.command()
@corpus_argument
@click.option("--try", "thresholds", type=float, multiple=True, help="A threshold to try. By default five.")
@click.option("--relations", multiple=True, metavar="NAME,NAME", help="A set of relations to try.")
@click.option("--source", metavar="NAME", help="The source whose threshold varies, if several have scores.")
@click.option(
    "--goal",
    type=click.Choice(get_args(TuningGoal)),
    help="By default analogy, unless --similarity. withheld needs no benchmark.",
)
@click.option("--seeds", type=int, help="Runs to average for each trial.")
@click.option("--output", "-o", type=OUTPUT_PATH, help="Also save the trials as JSON, for `report --tuning`.")
@combine_options(
    model_name_option, lexicon_options, benchmark_options, text_options, model_options, json_option
)
def tune(output: str | None, as_json: bool, **options: Any) -> None:
    """Find the best threshold for a lexicon, if any."""
    from gensim_lexicon.tuning import tune_threshold

    name, corpus, settings = options["model"], build_corpus(options), get_model_settings(options)
    if name in ("senses", "text-encoder"):
        raise click.UsageError(f"tune does not support --model {name}; use --model skip-gram")
    lexicon = load_lexicon(options)
    _make_trainer(name, lexicon=lexicon, **settings)  # rejects unknown settings before the corpus is read
    corpus, settings = _apply_small_corpus_settings(corpus, settings, options)
    search_settings = select_options(options, ["thresholds", "source", "goal", "seeds", *BENCHMARK_OPTIONS])
    search_settings |= drop_unset(relation_sets=tuple(names.split(",") for names in options["relations"]))
    tuning = tune_threshold(corpus, lexicon, model=_make_trainer(name), **search_settings, **settings)
    print_table(tuning.table(), as_json)
    if output:
        tuning.save(output)


def _make_trainer(name: str, **settings: Any) -> Trainer:
    """Bind `settings` to the constructor of model `name`. Raise a ValueError if it does not accept one."""
    from gensim_lexicon.recipes.settings import get_parameter_names

    constructor_name, fixed_settings = MODELS[name]
    constructor = getattr(gensim_lexicon, constructor_name)
    parameters = get_parameter_names(constructor)
    if "progress" not in parameters:
        settings.pop("progress", None)
    if unknown := [setting for setting in settings if setting not in parameters]:
        raise ValueError(f"the model {name} takes no {' or '.join(unknown)}")
    return partial(constructor, **fixed_settings | settings)


def _make_adaptation_factory(options: Options) -> Callable[..., Trainer]:
    """Return the equivalent of `_make_trainer` for --initial-vectors, whose default model is skip-gram."""
    from gensim_lexicon.models.files import load_model
    from gensim_lexicon.recipes.adaptation import adapt

    if MODELS[options["model"]][0] != "LexiconWord2Vec":
        raise click.UsageError(
            f"--initial-vectors requires --model skip-gram or cbow, not {options['model']}"
        )
    is_explicit = (
        click.get_current_context().get_parameter_source("model") is not click.ParameterSource.DEFAULT
    )
    pretrained = load_model(options["initial_vectors"])

    def make_trainer(name: str, **settings: Any) -> Trainer:
        _make_trainer(name, **{key: value for key, value in settings.items() if key != "strength"})
        if is_explicit and name == "cbow":
            settings.setdefault("sg", 0)
        return partial(adapt, pretrained, **settings)

    return make_trainer


def _choose_baseline(name: str, settings: Options) -> tuple[str, Options]:
    """Return the name and settings of the model that --baseline trains."""
    if name not in BASELINE_MODELS:
        return name, settings
    baseline_name, defaults = BASELINE_MODELS[name]
    parameters = signature(_make_trainer(baseline_name)).parameters
    return baseline_name, defaults | {key: value for key, value in settings.items() if key in parameters}


def _connect_client(options: Options) -> Options:
    """Return the setting `client` for --scheduler, if it is set. The client closes when the command ends."""
    if not options["scheduler"]:
        return {}
    if MODELS[options["model"]][0] not in DISTRIBUTED_CONSTRUCTORS:
        raise click.UsageError(f"--scheduler is for word2vec and fastText, not for {options['model']}")
    for name in select_options(options, ["initial_vectors", "workers"]):
        raise click.UsageError(f"{format_flag(name)} cannot be used with --scheduler")
    client = import_extra("distributed", "dask").Client(
        options["scheduler"], timeout=10, set_as_default=False
    )
    return {"client": click.get_current_context().with_resource(client)}


def _apply_small_corpus_settings(corpus: Any, settings: Options, options: Options) -> tuple[Any, Options]:
    """Encode a small corpus, and fill in the settings that the user omitted from its size."""
    from gensim_lexicon.recipes.settings import choose_small_corpus_settings, measure_small_corpus

    constructor_name, fixed_settings = MODELS[options["model"]]
    if constructor_name not in SIZE_DEPENDENT_CONSTRUCTORS:
        return corpus, settings
    corpus, token_count = measure_small_corpus(corpus, settings["workers"], settings.get("client"))
    defaults = choose_small_corpus_settings(token_count, bool((fixed_settings | settings).get("sg")))
    defaults = {name: value for name, value in defaults.items() if name not in settings}
    if defaults and not options["quiet"]:
        flags = " ".join(f"{format_flag(name)} {value}" for name, value in defaults.items())
        click.echo(f"chosen for {token_count:,} tokens: {flags}", err=True)
    return corpus, defaults | settings


COMMANDS = [demo, encode, train, tune]
