"""Checks a command's outputs before it runs: each must be writable, and must not replace an input.

The paths are found by the types of the command's parameters, so a command contains no check of its own.
"""

import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from gensim_lexicon.cli.options import parse_assignments
from gensim_lexicon.cli.output import OutputPath

CONSEQUENCE = "it would be overwritten"


class Output(NamedTuple):
    path: str
    is_directory: bool = False


def check_command_paths(context: click.Context) -> None:
    outputs, inputs = list[Output](), list[str]()
    for parameter in context.command.params:
        if isinstance(parameter.type, click.Path) and (value := context.params[parameter.name]) is not None:
            paths = value if isinstance(value, tuple) else [value]
            if isinstance(parameter.type, OutputPath):
                outputs += [Output(path, parameter.type.is_directory(context.params)) for path in paths]
            else:
                inputs += paths
    # --set can name files too. A checkpoint may equal the output, which replaces it after training.
    settings = parse_assignments(context.params.get("assignments", ()))
    checkpoint = settings.pop("checkpoint", None)
    inputs += [value for value in settings.values() if isinstance(value, str) and value]
    if outputs:
        check_outputs(outputs, inputs)
    if isinstance(checkpoint, str):
        check_outputs([Output(checkpoint)], inputs)


def check_outputs(outputs: Sequence[Output], inputs: Sequence[str]) -> None:
    """Raise unless each output is writable, and shares no file with the inputs or the other outputs."""
    from gensim_lexicon.io.saving import check_writable

    written: dict[Hashable, str] = {}
    for output in outputs:
        identities = _identify_contents(output.path) if output.is_directory else [_identify_file(output.path)]
        for identity in set(filter(None, identities)):
            if identity in written:
                raise click.UsageError(f"{output.path} is also the output {written[identity]}: {CONSEQUENCE}")
            written[identity] = output.path
    for path in inputs:
        for identity in filter(written.__contains__, _identify_contents(path)):
            raise click.UsageError(f"{written[identity]} is the input {path}, or overlaps it: {CONSEQUENCE}")
        _check_side_files(path, [output.path for output in outputs])
    for output in outputs:
        check_writable(*output)


def _check_side_files(model_path: str, output_paths: Sequence[str]) -> None:
    """Raise if an output, or a side file that it would have, is a side file of the model."""
    from gensim_lexicon.io.side_files import list_array_suffixes, read_referenced_suffixes

    for model in filter(list_array_suffixes, _list_aliases(model_path)):
        for suffix in read_referenced_suffixes(model):
            side_file, last_suffixes = f"{model}{suffix}", "".join(Path(f"m{suffix}").suffixes[-2:])
            for path in output_paths:
                # "m.wv" would have the side file "m.wv.vectors.npy", which is also that of "m".
                files = [path, *(f"{alias}{last_suffixes}" for alias in _list_aliases(path))]
                if _identify_file(side_file) in map(_identify_file, files):
                    raise click.UsageError(
                        f"{path} conflicts with {Path(side_file).name}, a side file of the input "
                        f"{model_path}: {CONSEQUENCE}"
                    )


def _list_aliases(path: str) -> set[Path]:
    """Return a local path and its resolved form. Side files can be named after either."""
    from gensim_lexicon.io.atomic import get_local_path

    local_path = get_local_path(path)
    return {local_path, Path(os.path.realpath(local_path))} if local_path else set()


def _identify_contents(path: str) -> Iterator[Hashable]:
    """Yield the key of `path` and, if it is a directory, those of the files below it."""
    from gensim_lexicon.corpus.documents.detection import list_files

    yield _identify_file(path)
    if os.path.isdir(os.path.expanduser(path)):
        with suppress(FileNotFoundError):  # the directory is empty
            yield from map(_identify_local_file, list_files(path))


def _identify_file(path: str) -> Hashable:
    """Return a key that all names of a file share, or None for a pipe or device, which stores no data."""
    from gensim_lexicon.io.atomic import get_local_path, is_remote

    if local_path := get_local_path(path):
        return _identify_local_file(local_path)
    return path if is_remote(path) else None


def _identify_local_file(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:  # case is ignored, because the file system may do so once the file exists
        return os.path.realpath(path).casefold()
    return status.st_dev, status.st_ino
