"""No command replaces an input. The cases are generated from the commands' parameters."""

import io
import os
import signal
import sys
from itertools import combinations, product
from pathlib import Path

import click
import pytest
from gensim.models import KeyedVectors, Word2Vec

from gensim_lexicon import load_model
from gensim_lexicon.cli import commands, main
from gensim_lexicon.cli.guard import Output, check_outputs
from gensim_lexicon.cli.output import OutputPath
from tests.helpers.remote import register_memory_transport

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and signals")

# Each input, and a file that it consists of.
INPUT_FILES = [
    ("a.csv", "a.csv"),
    ("texts", "texts/nested/b.csv"),
    ("m", "m"),
    ("m", "m.syn1neg.npy"),
    ("m", "m.wv.vectors.npy"),
]


def iter_commands(group=commands, prefix=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from iter_commands(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


COMMANDS = dict(iter_commands())


def list_path_parameters(command, is_output):
    paths = [parameter for parameter in command.params if isinstance(parameter.type, click.Path)]
    return [parameter for parameter in paths if isinstance(parameter.type, OutputPath) == is_output]


WRITING_COMMANDS = [name for name, command in COMMANDS.items() if list_path_parameters(command, True)]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("texts/nested").mkdir(parents=True)
    for name in ("a.csv", "other.csv", "texts/nested/b.csv"):
        Path(name).write_text("cat,tnf-β\n", encoding="utf-8")
    model = Word2Vec(vector_size=4, min_count=1)
    model.build_vocab([["cat", "tnf-β"]])
    model.save("m", sep_limit=1)
    Path("latest").symlink_to("m")
    return tmp_path


def build_arguments(name, values):
    """Return a command line with `values`, by parameter, and a placeholder for other required parameters."""
    arguments = name.split()
    for parameter in COMMANDS[name].params:
        if parameter in values or parameter.required:
            value = values.get(
                parameter, "new.csv" if isinstance(parameter.type, OutputPath) else "other.csv"
            )
            arguments.append(
                value if isinstance(parameter, click.Argument) else f"{parameter.opts[0]}={value}"
            )
    return arguments


def create_aliases(file, index):
    Path(f"symbolic{index}.csv").symlink_to(file)
    Path(f"hard{index}.csv").hardlink_to(file)
    return [f"texts/../{file}", f"~/{file}", f"symbolic{index}.csv", f"hard{index}.csv"]


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def assert_fails(arguments, capsys, message="it would be overwritten"):
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code and message in capsys.readouterr().err, arguments


@pytest.mark.parametrize("name", WRITING_COMMANDS)
def test_output_cannot_be_an_input_or_its_side_file(name, directory, capsys):
    cases = [
        (path, alias)
        for index, (path, file) in enumerate(INPUT_FILES)
        for alias in create_aliases(file, index)
    ]
    cases += [("m", "m.wv"), ("latest", "~/m.wv"), ("m", f"file://{directory}/m")]
    expected = read_files(directory)
    inputs, outputs = (list_path_parameters(COMMANDS[name], is_output) for is_output in (False, True))
    assert inputs
    for input_parameter, output_parameter, (path, alias) in product(inputs, outputs, cases):
        assert_fails(build_arguments(name, {input_parameter: path, output_parameter: alias}), capsys)
    for first, second in combinations(outputs, 2):
        assert_fails(build_arguments(name, {first: "out.csv", second: "~/out.csv"}), capsys)
    assert read_files(directory) == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_every_path_parameter_has_a_type_that_the_guard_finds(name):
    for parameter in COMMANDS[name].params:
        if parameter.name in ("output", "save"):
            assert isinstance(parameter.type, OutputPath), parameter.name
        if parameter.metavar in ("PATH", "FILE", "DIRECTORY", "MODEL"):
            assert isinstance(parameter.type, click.Path), parameter.name


@pytest.mark.parametrize(
    "line",
    [
        "train a.csv -o new --set checkpoint=~/a.csv",
        "refine m -o a.csv --set lexicon=./a.csv",
        "lexicon merge a.csv ./a.csv",
    ],
)
def test_implicit_paths_are_checked(line, capsys):
    assert_fails(line.split(), capsys)


@pytest.mark.parametrize("path", ["texts", "~/texts/nested", "texts/nested/b.csv", "link.csv"])
def test_output_directory_cannot_contain_an_input(path, capsys):
    Path("link.csv").symlink_to("texts/nested/b.csv")
    assert_fails(["train", "a.csv", "--model", "text-encoder", "--pretrained", path, "-o", "texts/"], capsys)
    check_outputs([Output("new", is_directory=True)], [path])


@pytest.mark.parametrize("output", ["m.v2", "m.txt", "m.lexicon.npz", "texts/new"])
def test_unrelated_output_is_replaced(output):
    for _ in range(2):
        main(["export", "m", output])
    assert len(load_model(output)) == len(load_model("m").wv) == 2


def test_remote_output_is_written_or_rejected_before_any_work(monkeypatch, capsys):
    register_memory_transport(monkeypatch)
    main(["export", "m", "mem://bucket/v.txt"])
    assert len(KeyedVectors.load_word2vec_format("mem://bucket/v.txt")) == 2
    assert_fails(["export", "mem://bucket/v.txt", "mem://bucket/v.txt"], capsys)
    assert_fails(["export", "missing", "mem://other/v.txt"], capsys, "cannot save to mem://other/v.txt")


def test_sigterm_removes_temporary_files(directory, monkeypatch):
    monkeypatch.setattr(
        "gensim_lexicon.models.files.write_vectors", lambda *_, **__: signal.raise_signal(signal.SIGTERM)
    )
    expected = sorted(os.listdir()), signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        main(["export", "m", "v.txt"])
    assert (sorted(os.listdir()), signal.getsignal(signal.SIGTERM)) == expected


def test_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr("gensim_lexicon.models.files.write_vectors", None)
    with pytest.raises(TypeError, match="not callable"):
        main(["export", "m", "v.txt"])


def test_legacy_stdout_encoding_escapes_other_characters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    main(["similar", "m", "cat"])
    assert rb"tnf-\u03b2" in stdout.buffer.getvalue()


@pytest.mark.parametrize("name", COMMANDS)
def test_command_accepts_quiet(name):
    assert any("--quiet" in parameter.opts for parameter in COMMANDS[name].params)
