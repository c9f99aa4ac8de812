"""Parameters in the library's messages are rewritten as command-line options."""

import json
import logging
import threading

import click
import pytest

from gensim_lexicon.cli.messages import LEXICON_PREFIXES, is_user_error, replace_parameters, rewrite_messages
from gensim_lexicon.io.files import iter_lines
from gensim_lexicon.utils.tables import Table, Tabular
from gensim_lexicon.utils.validation import check_integer, import_extra

FLAGS = [
    *(
        "--column",
        "--encoding",
        "--corpus-encoding",
        "--lexicon-encoding",
        "--language",
        "--lexicon-language",
    ),
    *("--header", "--no-header", "--phrases", "--min-count", "--threshold", "--delimiter"),
]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pass `min_count=`.", "pass --min-count."),
        ("`min_count=5`", "--min-count 5"),
        (
            "`encoding='cp1252'` or `encoding='utf-16'`",
            "--corpus-encoding cp1252 or --corpus-encoding utf-16",
        ),
        ("`language='tr'`", "--language tr"),
        ("`header=True`", "--header"),
        ("`header=False`", "--no-header"),
        ("`delimiter=' '`", "--delimiter ' '"),
        ("`columns=`", "--column"),
        ("`columns=['title', 'full text']`", "--column title --column 'full text'"),
        ("`threshold={'ppdb': 3.5, 'a b': -1}`", "--threshold ppdb=3.5 --threshold 'a b=-1'"),
        ("`export` takes `window=` and `header=`", "`export` takes `window=` and --header"),
    ],
)
def test_parameters_are_rewritten_as_options(message, expected):
    assert replace_parameters(message, FLAGS) == expected


@pytest.mark.parametrize(
    "message",
    [
        "`window=5`",
        "`phrases=False`",
        "min_count=5",
        "`min_count`",
        "`threshold=None`",
        "`threshold=f(`",
        "`columns=[]`",
    ],
)
def test_text_without_an_equivalent_option_is_unchanged(message):
    assert replace_parameters(message, FLAGS) == message


def test_lexicon_options_take_precedence_only_with_lexicon_prefixes():
    message = "`encoding=` `language=` `min_count=`"
    assert (
        replace_parameters(message, FLAGS, LEXICON_PREFIXES)
        == "--lexicon-encoding --lexicon-language --min-count"
    )
    assert replace_parameters(message, FLAGS) == "--corpus-encoding --language --min-count"
    assert replace_parameters("`encoding=`", ["--encoding"], LEXICON_PREFIXES) == "--encoding"


@pytest.fixture
def command_context():
    with click.Context(click.Command("test", params=[click.Option([flag]) for flag in FLAGS])):
        yield


def test_errors_use_the_innermost_prefixes(command_context, tmp_path):
    (tmp_path / "latin1.txt").write_bytes(b"caf\xe9\n")
    with (
        pytest.raises(click.ClickException, match="--lexicon-encoding cp1252"),
        rewrite_messages(),
        rewrite_messages(LEXICON_PREFIXES),
    ):
        list(iter_lines(tmp_path / "latin1.txt", "utf-8"))


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (lambda: check_integer("window", 0), True),
        (lambda: import_extra("no_such_module", "all"), True),
        (lambda: open(""), True),  # noqa: SIM115
        (lambda: check_integer("window", 1, minimum=None), False),  # a TypeError from a comparison
        (lambda: Table(["a"], [(1, 2)]).records(), False),  # a ValueError from a builtin
        (lambda: json.loads("{"), False),  # a `raise` statement of another library
        (lambda: Tabular().table(), False),
    ],
)
def test_only_checks_and_environment_failures_are_user_errors(operation, expected):
    with pytest.raises(Exception) as error_info:
        operation()
    assert is_user_error(error_info.value) == expected


@pytest.mark.parametrize(
    "error", [click.Abort(), BrokenPipeError(), ValueError("`window=`"), KeyError("`header=`")]
)
def test_other_errors_propagate_unchanged(command_context, error):
    with pytest.raises(type(error)) as error_info, rewrite_messages():
        raise error
    assert error_info.value is error


def test_warnings_are_rewritten_on_any_thread_until_the_context_exits(command_context, caplog):
    def log_warning():
        logging.getLogger("gensim_lexicon.corpus").warning("5%% failed: pass `encoding=%r`", "ascii")

    with rewrite_messages():
        with rewrite_messages(LEXICON_PREFIXES):
            log_warning()
        thread = threading.Thread(target=log_warning)
        thread.start()
        thread.join()
    log_warning()
    hints = ["--lexicon-encoding ascii", "--corpus-encoding ascii", "`encoding='ascii'`"]
    assert caplog.messages == [f"5% failed: pass {hint}" for hint in hints]
