"""Rewrites the parameters that the library's messages name as options of the running command.

The library writes a parameter in backticks, as `name=` or `name=<literal>`:

    `encoding=`                 --corpus-encoding
    `encoding='cp1252'`         --corpus-encoding cp1252
    `header=False`              --no-lexicon-header
    `columns=['a', 'b c']`      --column a --column 'b c'
    `threshold={'ppdb': 3.5}`   --threshold ppdb=3.5
"""

import ast
import linecache
import logging
import re
import shlex
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import click

ENVIRONMENT_ERRORS = (OSError, MemoryError)
VALIDATION_ERRORS = (ValueError, TypeError, RuntimeError, ImportError, FloatingPointError)

PARAMETER_PATTERN = re.compile(r"`(\w+)=([^`]*)`")
# Option prefixes, in order of preference. A lexicon and a corpus both have an encoding and a format.
DEFAULT_PREFIXES = ("corpus-", "")
LEXICON_PREFIXES = ("lexicon-", *DEFAULT_PREFIXES)


@contextmanager
def rewrite_messages(prefixes: Sequence[str] = DEFAULT_PREFIXES) -> Iterator[None]:
    """Rewrite the errors and log records of the enclosed code. If nested, the innermost `prefixes` apply."""
    flags = get_command_flags()  # read here, because click's context is unavailable on worker threads

    def filter_record(record: logging.LogRecord) -> logging.LogRecord:
        if not record.name.startswith("gensim_lexicon"):
            return record
        message = replace_parameters(record.getMessage(), flags, prefixes)
        return logging.makeLogRecord(vars(record) | {"msg": message, "args": ()})

    # A logger's own filters do not see its descendants' records, so the filter goes on the handlers.
    handlers = list(logging.getLogger().handlers)
    for handler in handlers:
        handler.filters.insert(0, filter_record)
    try:
        yield
    except Exception as error:
        message = describe_error(error)
        if not is_user_error(error) or (rewritten := replace_parameters(message, flags, prefixes)) == message:
            raise
        raise click.ClickException(rewritten) from error
    finally:
        for handler in handlers:
            handler.removeFilter(filter_record)


def is_user_error(error: Exception) -> bool:
    """Whether `error` is reported in one line, without its traceback.

    That holds for a failure of the environment, and for a check of this package, which is a `raise` statement
    with a message for the user. An error from any other operation, or from another library, is a bug here.
    """
    if isinstance(error, ENVIRONMENT_ERRORS):
        return True
    if not isinstance(error, VALIDATION_ERRORS) or isinstance(error, NotImplementedError):
        return False
    *_, (frame, line_number) = traceback.walk_tb(error.__traceback__)
    if frame.f_globals.get("__name__", "").partition(".")[0] != "gensim_lexicon":
        return False
    filename = frame.f_code.co_filename
    # The source of a compiled module is not installed.
    return filename.endswith(".pyx") or linecache.getline(filename, line_number).lstrip().startswith("raise ")


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    return str(error)


def get_command_flags() -> set[str]:
    parameters = click.get_current_context().command.params
    return {flag for parameter in parameters for flag in (*parameter.opts, *parameter.secondary_opts)}


def replace_parameters(
    message: str, flags: Collection[str], prefixes: Sequence[str] = DEFAULT_PREFIXES
) -> str:
    """Rewrite each parameter that matches one of `flags`, and leave the others unchanged."""

    def replace_match(match: re.Match[str]) -> str:
        try:
            value = ast.literal_eval(match[2]) if match[2] else True  # no value: a bare flag, as for True
        except (ValueError, TypeError, SyntaxError):
            return match[0]
        return _format_option(match[1], value, flags, prefixes) or match[0]

    return PARAMETER_PATTERN.sub(replace_match, message)


def _format_option(name: str, value: object, flags: Collection[str], prefixes: Sequence[str]) -> str | None:
    stem, negation = name.replace("_", "-"), "no-" if value is False else ""
    # A repeatable option has a singular name.
    candidates = (
        f"--{negation}{prefix}{form}" for prefix in prefixes for form in (stem, stem.removesuffix("s"))
    )
    flag = next((candidate for candidate in candidates if candidate in flags), None)
    if flag is None or value is None:  # no option can pass None
        return None
    if isinstance(value, bool):
        return flag
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    arguments = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(argument))}" for argument in arguments)
