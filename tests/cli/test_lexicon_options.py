"""The readers' options on the command line, and errors that name them."""

import json
import shlex

import pytest

from gensim_lexicon.cli import main
from gensim_lexicon.cli.options import LEXICON_FORMATS, READER_OPTIONS
from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.lexicon.lexicon import list_reader_options

LABEL = "<http://www.w3.org/2004/02/skos/core#prefLabel>"
FILES = {
    "old.csv": "café,bar\n".encode("cp1252"),
    "titled.csv": b"word,other\na,b\n",
    "column.csv": b"hot cold\n",
    "rows.csv": b"a,b,c\n",
    "two.ttl": f'<urn:a> {LABEL} "a"@en, "b"@en, "c"@de .'.encode(),
    "x.obo": b'[Term]\nid: X:1\nname: a\ndef: "first" []\nsynonym: "b" BROAD []\n',
    "ppdb-2.0-s": b"[NN] ||| a ||| b ||| PPDB2.0Score=4 ||| 0-0 ||| Equivalence\n",
    "scored.tsv": b"a\tb\t1\n",
}


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)

    def run_command(line):
        try:
            main(["lexicon", *shlex.split(line)])
        except SystemExit:
            return capsys.readouterr().err
        return capsys.readouterr().out

    return run_command


def test_every_reader_option_has_a_command_line_option():
    assert set().union(*map(list_reader_options, LEXICON_FORMATS)) == set(READER_OPTIONS)


@pytest.mark.parametrize(
    ("name", "hint", "pair_count"),
    [
        ("old.csv", "--lexicon-encoding cp1252", 2),
        ("titled.csv", "--lexicon-column synonyms=COLUMN", 2),
        ("titled.csv", "--no-lexicon-header", 4),
        ("column.csv", "--lexicon-delimiter ' '", 2),
        ("rows.csv", "--lexicon-separator ,", 6),
        ("two.ttl", "--lexicon-language en", 2),
    ],
)
def test_error_names_the_option_that_fixes_it(run_command, name, hint, pair_count):
    error = run_command(f"inspect {name}")
    assert hint in error and "`" not in error and error.count("\n") == 1
    hint = hint.replace("COLUMN", "other")
    assert json.loads(run_command(f"inspect {name} {hint} --json"))[0]["pairs"] == pair_count


def test_option_is_passed_only_to_readers_that_accept_it(run_command):
    run_command(
        "convert old.csv ppdb-2.0-s x.obo --lexicon-encoding cp1252 --lexicon-scope broad -o all.xlsx"
    )
    assert Lexicon.read("all.xlsx").sources.keys() == {"old.csv", "ppdb", "x.obo"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect old.csv --lexicon-encoding cp1525", "'cp1525' is not the name of an encoding"),
        ("inspect x.obo --lexicon-sheet A", "--lexicon-sheet applies to none"),
        ("inspect x.obo --word a", "see --concepts"),
        ("convert scored.tsv ppdb-2.0-s --threshold 2 -o x.npz", "as in --threshold scored.tsv=2"),
        ("convert scored.tsv --relation antonym -o x.npz", "see --relation"),
    ],
)
def test_invalid_options_are_reported(run_command, line, message):
    assert message in run_command(line)


def test_inspect_lists_concepts(run_command):
    assert "1 definitions" in run_command("inspect x.obo")
    [row] = json.loads(run_command("inspect x.obo --concepts a --json"))
    assert row == {"id": "X:1", "share": 1, "names": ["a"], "definition": "first"}
