"""The command `link`."""

import json
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

from gensim_lexicon import EncodedCorpus, RawText
from gensim_lexicon.cli import main
from tests.helpers.ontology import CORPUS, LEXICON


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LEXICON.save("lexicon.npz")
    Path("notes.txt").write_text("\n".join(CORPUS))
    Path("empty.txt").touch()
    Path("cases.csv").write_text("id,finding,right\n7,RI,kidney:failure\n08,=zzzz,\n")

    def run_command(command):
        main(["link", "--json", *command.split()])
        return json.loads(capsys.readouterr().out or "null")

    return run_command


def test_link_trains_links_saves_and_scores(run_command):
    training = "-l lexicon.npz -c notes.txt --vector-size 32 --epochs 1 --workers 1"
    [row] = run_command(f"RI {training} --save saved")
    assert 0 < (probability := row.pop("probability")) < 1
    assert row == {"term": "RI", "id": "kidney:failure", "name": "kidney failure", "score": 0.999}
    assert run_command("RI --linker saved --min-probability 1")[0]["id"] is None
    run_command("--linker saved --terms cases.csv --term-column finding -o out.csv")
    assert Path("out.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "id,finding,right,concept_id,concept_name,concept_score,concept_probability",
        f"7,RI,kidney:failure,kidney:failure,kidney failure,0.999,{probability}",
        "08,'=zzzz,,,,,",
    ]
    scores = run_command("--linker saved --test cases.csv --term-column finding --id-column right")
    assert scores[-1] == {"min_score": 0, "linked": 1, "precision": 1, "recall": 1, "false_alarms": 0}
    assert run_command(f"{training} --test-withheld")[0]["linked"] == 0
    assert run_command(f"{training} --test-withheld --test-by probability")[0]["min_probability"] == 0.9


def test_link_prints_copied_cells_unchanged(run_command, capsys):
    Path("visits.csv").write_text("patient,term,year,dose\n900456,cold,2023,0.12345\n")
    main(["link", "-l", "lexicon.npz", "--terms", "visits.csv", "--vector-size", "8"])
    assert capsys.readouterr().out.splitlines()[1].split()[:4] == ["900456", "cold", "2023", "0.12345"]


def test_link_learns_from_examples_and_pretrained_vectors(run_command):
    wv = KeyedVectors(8)
    wv.add_vectors(["sofa", "couch", "lamp", "rug"], np.eye(8)[[0, 0, 1, 2]])
    wv.save("vectors.kv")
    Path("items.csv").write_text("term,synonyms\nsofa,\nlamp,lantern|torch\nrug,carpet\n")
    [sofa] = run_command("sofa -l items.csv --vector-size 32")  # a row with no synonyms is a concept too
    Path("labels.csv").write_text(f"text,code\nchesterfield,{sofa['id']}\n")
    options = "--pretrained vectors.kv --examples labels.csv --examples-column term=text --vector-size 32"
    rows = run_command(f"couch chesterfields -l items.csv {options}")
    assert [row["name"] for row in [sofa, *rows]] == ["sofa"] * 3


def test_link_accepts_tokenized_and_encoded_corpora(run_command):
    EncodedCorpus(RawText("notes.txt")).save("notes.corpus")
    for corpus in ("notes.txt --tokens", "notes.corpus"):
        assert run_command(f"grave -l lexicon.npz -c {corpus} --vector-size 32")[0]["id"] == "kidney:failure"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("-l lexicon.npz", "pass one of TERMS"),
        ("-l lexicon.npz --terms empty.txt", "empty.txt has no terms"),
        ("flu", "pass a --lexicon"),
        ("flu -l lexicon.npz --linker notes.txt", "--linker cannot be used with --lexicon"),
        ("-l lexicon.npz --terms cases.csv", "--term-column. It has: 'id', 'finding', 'right'"),
        ("-l lexicon.npz --terms cases.csv --column finding", "use --term-column"),
        ("-l lexicon.npz --terms cases.csv -o cases.csv", "would be overwritten"),
        ("flu -l lexicon.npz --antonyms cases.csv -o cases.csv", "would be overwritten"),
    ],
)
def test_link_reports_invalid_options(run_command, capsys, command, message):
    with pytest.raises(SystemExit):
        run_command(command)
    assert message in capsys.readouterr().err
