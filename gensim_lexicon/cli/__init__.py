"""The command line. Each command imports the library when it runs, so that --help is fast."""

import io
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from gensim_lexicon.cli import embedding, lexicon, linking, training, vectors
from gensim_lexicon.cli.guard import check_command_paths
from gensim_lexicon.cli.messages import describe_error, is_user_error, rewrite_messages


@click.group(
    "gensim-lexicon",
    commands=[
        *training.COMMANDS,
        *vectors.COMMANDS,
        *embedding.COMMANDS,
        *linking.COMMANDS,
        *lexicon.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="gensim_lexicon")
def commands() -> None:
    """Word vectors from a corpus and a lexicon."""
    logging.basicConfig(format="%(message)s")


def _wrap_commands(command: click.Command) -> None:
    """Give every command the output guard, the rewriting of messages, and --quiet."""
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _wrap_commands(subcommand)
    elif callback := command.callback:

        def run_command(**options: Any) -> None:
            with rewrite_messages():
                check_command_paths(click.get_current_context())
                callback(**options)

        command.callback = run_command
        if not any(parameter.name == "quiet" for parameter in command.params):  # it shows no progress
            command.params.append(
                click.Option(["--quiet", "-q"], is_flag=True, expose_value=False, hidden=True)
            )


_wrap_commands(commands)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy encoding cannot represent every word
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _exit_on_sigterm():
            commands.main(arguments, "gensim-lexicon", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail_with_message(error.format_message(), error.exit_code)
    except click.Abort:
        _fail_with_message("interrupted", 130)
    except Exception as error:
        if not is_user_error(error):
            raise
        _fail_with_message(describe_error(error), 1)


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into `SystemExit`, so that writers remove their temporary files."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        yield


def _fail_with_message(message: str, exit_code: int) -> None:
    click.echo(f"error: {' '.join(message.split())}", err=True)
    sys.exit(exit_code)
