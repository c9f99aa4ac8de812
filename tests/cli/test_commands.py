"""The command line, as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath

from gensim_lexicon import Lexicon, LexiconWord2Vec, RawText, load_model
from gensim_lexicon.cli import commands, main
from gensim_lexicon.cli.options import LEXICON_FORMATS, count_usable_cpus
from gensim_lexicon.cli.training import MODELS
from gensim_lexicon.lexicon.readers.detection import READER_METHODS
from gensim_lexicon.recipes.settings import choose_small_corpus_settings

SMALL_MODEL = "--vector-size 12 --workers 1 --quiet"
SOLR_LEXICON = "--lexicon synonyms.txt --lexicon-format solr"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Prose, two lexicons, a model and its baseline."""
    directory = tmp_path_factory.mktemp("cli")
    (directory / "prose").mkdir()
    articles = Path(datapath("lee_background.cor")).read_text(encoding="utf-8").splitlines()
    for number, article in enumerate(articles[:60]):
        (directory / "prose" / f"{number}.txt").write_text(article, encoding="utf-8")
    (directory / "synonyms.txt").write_text("Said, says\nUS, United States\nfire => fires\n")
    (directory / "scored.tsv").write_text("said\tsays\t4\nfire\tfires\t3.6\nsaid\tpolice\t2\n")
    (directory / "glossary.tsv").write_text("term\tdefinition\npolice\tThey keep the peace\n")
    (directory / "antonyms.txt").write_text("north south\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        main(f"train prose {SOLR_LEXICON} --phrases -o m --baseline baseline {SMALL_MODEL}".split())
    return directory


@pytest.fixture
def run_command(directory, monkeypatch, capsys):
    monkeypatch.chdir(directory)

    def run_command(line):
        capsys.readouterr()
        main(line.split())
        captured = capsys.readouterr().out
        return json.loads(captured) if "--json" in line else captured

    return run_command


def test_train_matches_the_library(run_command):
    lexicon = Lexicon.from_solr("synonyms.txt")
    settings = {"vector_size": 12, "workers": 1, "epochs": 60, "window": 8, "negative": 15, "sample": 3e-4}
    expected = LexiconWord2Vec(RawText("prose"), lexicon=lexicon, phrases=True, **settings)
    np.testing.assert_array_equal(load_model("m").wv.vectors, expected.wv.vectors)
    assert load_model("m").paraphrases("US") == [("united_states", None)]
    assert load_model("baseline").lexicon is None


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name != "text-encoder"]
)  # it has no word vectors
def test_every_model_trains(run_command, name):
    extra_options = "" if name in ("lsa", "ppmi-svd") else "--lexicon scored.tsv --threshold 1 --epochs 1"
    extra_options += " --set bucket=999" if "fasttext" in name else ""
    extra_options += " --lexicon glossary.tsv" if name == "senses" else ""
    [row] = run_command(f"train prose --model {name} -o any {extra_options} {SMALL_MODEL} --json")
    assert row["width"] == 12
    assert len(run_command("similar any Said --json")) == 10


def test_omitted_settings_depend_on_corpus_size(run_command):
    run_command(f"train prose -o given --epochs 2 --set window=3 {SMALL_MODEL}")
    model = load_model("given")
    assert (model.epochs, model.window, model.negative) == (2, 3, 15)
    epochs = [
        choose_small_corpus_settings(tokens, skip_gram=False).get("epochs")
        for tokens in (10**6, 4 * 10**6, 10**8)
    ]
    assert epochs == [30, 15, None]


def test_tokens_option_preserves_case_and_punctuation(run_command):
    run_command(f"train prose --tokens -o tokens {SMALL_MODEL}")
    assert {"The", "the", "said."} <= load_model("tokens").wv.key_to_index.keys()


def test_evaluate_reports_scores_changes_and_sections(run_command):
    rows = run_command("evaluate m baseline --json")
    assert [row["model"] for row in rows if row["benchmark"] == "simlex999"] == ["m", "baseline"]
    assert {row["change"] for row in run_command("evaluate m --baseline m --json")} <= {0, None}
    assert "capital-world" in run_command("evaluate m --sections")


def test_similar_matches_most_similar(run_command):
    expected = load_model("m").wv.most_similar(["united_states", "said"], ["fire"], topn=3)
    rows = run_command("similar m United_States said --minus fire -n 3 --json")
    assert [(row["word"], row["cosine"]) for row in rows] == expected


def test_refine_applies_each_method(run_command):
    before = load_model("baseline").wv.similarity("north", "south")
    run_command("refine baseline -o refined --method attract-repel --antonyms antonyms.txt --set epochs=20")
    assert load_model("refined").similarity("north", "south") < before
    run_command("refine baseline -o refined -l scored.tsv --strength 100")
    assert load_model("refined").similarity("fire", "fires") > load_model("baseline").wv.similarity(
        "fire", "fires"
    )
    assert run_command("refine m baseline -o refined --method blend --vector-size 5 --json")[0]["width"] == 5


def test_report_includes_saved_tuning_trials(run_command):
    rows = run_command(
        f"tune prose -l scored.tsv --try 1 --try 3.7 --goal similarity -o trials.json {SMALL_MODEL} --json"
    )
    assert [row["pairs"] for row in rows] == [0, 3, 1]
    assert "report.html" in run_command("report m baseline --tuning trials.json")
    assert "Other thresholds" in Path("report.html").read_text(encoding="utf-8")


def test_lexicon_commands_inspect_convert_and_measure_coverage(run_command):
    [row] = run_command("lexicon inspect scored.tsv --json")
    assert (row["pairs"], row["lowest"], row["highest"]) == (3, 2, 4)
    assert [row["paraphrase"] for row in run_command("lexicon inspect scored.tsv --word said --json")] == [
        "says",
        "police",
    ]
    run_command(
        "lexicon convert scored.tsv synonyms.txt --lexicon-format solr --threshold scored.tsv=3.7 -o both.npz"
    )
    assert len(Lexicon.read("both.npz")) == 6
    run_command("lexicon convert scored.tsv --threshold 3.7 -o out.txt --to solr")
    assert Path("out.txt").read_text() == "said => said, says\n"
    rows = run_command("lexicon coverage synonyms.txt --lexicon-format solr -c prose --json")
    assert {"measure": "that phrases could rescue, at most", "value": 2} in rows
    assert tuple(READER_METHODS) == LEXICON_FORMATS


def test_suggest_writes_a_lexicon_and_lists_outliers(run_command):
    rows = run_command("suggest m Fire --topn 2 --min-chance 0 -o new.csv --json")
    assert [(row["word"], row["suggestion"]) for row in rows] == [
        pair[:2] for pair in Lexicon.read("new.csv")
    ]
    assert len(rows) == 2
    assert run_command("suggest baseline --doubtful -l scored.tsv").startswith("word")


def test_antonyms_merge_into_the_model_lexicon_without_adding_query_words(run_command):
    words = [
        {row["word"] for row in run_command(f"suggest m --min-chance 0 {extra_options} --json")}
        for extra_options in ("", "--antonyms antonyms.txt")
    ]
    assert words[0] == words[1] != set()


def test_reviewed_sheet_filters_suggestions_and_merges_into_solr(run_command, capsys):
    first = run_command("suggest m said --corpus prose --min-chance 0 --sheet round.csv --json")
    assert "said" in first[0]["word_example"]
    Path("round.csv").write_text(
        Path("round.csv").read_text(encoding="utf-8-sig").replace("\n,", "\nyes,", 1), "utf-8"
    )
    second = run_command("suggest m said --corpus prose --min-chance 0 --reviewed round.csv --json")
    assert first[0]["suggestion"] not in [row["suggestion"] for row in second]
    assert run_command("lexicon merge synonyms.txt round.csv -o merged.txt --json") == [
        {"added": f"Said, {first[0]['suggestion']}"}
    ]
    assert Path("merged.txt").read_text().startswith(Path("synonyms.txt").read_text())
    with pytest.raises(SystemExit):
        run_command("suggest m said --sheet round.csv")
    assert "has verdicts" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.vec.gz"])
def test_exported_vectors_load_in_gensim(run_command, name):
    run_command(f"export m {name}")
    expected, exported = load_model("m").wv, KeyedVectors.load_word2vec_format(name, binary="bin" in name)
    assert exported.index_to_key == expected.index_to_key == load_model(name).index_to_key
    np.testing.assert_array_equal(exported.vectors, expected.vectors)


@pytest.mark.parametrize(
    "line", ["export glossed added.txt", "refine glossed -o added.txt --method enrich -l defined.tsv"]
)
def test_add_words_writes_names_that_the_corpus_lacks(run_command, line):
    Path("defined.tsv").write_text("term\tdefinition\npolice\tThey keep order\nconstable\ta police officer\n")
    run_command(f"train prose -l defined.tsv -o glossed --epochs 1 {SMALL_MODEL}")
    for option, expected in (("", False), ("--add-words", True)):
        run_command(f"{line} {option}")
        assert ("constable" in load_model("added.txt")) == expected


def test_fasttext_export_preserves_subword_vectors(run_command):
    run_command(f"train prose -m fasttext --set bucket=999 -o sub {SMALL_MODEL}")
    run_command("export sub sub.bin --format fasttext")
    np.testing.assert_allclose(load_facebook_vectors("sub.bin")["unseen"], load_model("sub").wv["unseen"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train missing -o x", "'missing' does not exist"),
        ("train prose", "Missing option '--output'"),
        ("train prose -o nowhere/x --epochs 99999", "there is no directory"),
        ("train prose -l scored.tsv -o scored.tsv", "it would be overwritten"),
        ("train prose -o model.bin", "then use `export`"),
        ("train prose -o x --baseline x -l scored.tsv", "it would be overwritten"),
        ("train prose -o x --baseline y", "Missing option '--lexicon'"),
        ("train prose -o x --threshold 3", "Missing option '--lexicon'"),
        ("train prose -o x -l antonyms.txt", "set --lexicon-format"),
        ("train prose -o x -l scored.tsv --threshold 9", "no score is above"),
        ("train prose -o x -l scored.tsv --threshold high", "'high' is not a valid float"),
        ("train prose -o x -l scored.tsv -m lsa", "lsa takes no lexicon"),
        ("train prose -o x --window 0", "window must be"),
        ("train prose -o x --set hs", "NAME=VALUE"),
        ("train m -o x", "m, line 1: not UTF-8"),
        ("similar m zzz", "'zzz' is not in the vocabulary"),
        ("similar missing said", "No such file"),
        ("evaluate scored.tsv", "not a saved model"),
        ("evaluate synonyms.txt", "not in word2vec's text or binary format"),
        ("export m x.bin --format fasttext", "for subword models"),
        ("refine m baseline -o x -l scored.tsv", "takes one model"),
        ("refine m -o x -l scored.tsv --add-words", "retrofit takes no add_words"),
        ("export baseline x --add-words", "--add-words needs a lexicon"),
        ("similar prose said", "prose is a directory; expected a saved model"),
        ("refine m -o x -l scored.tsv --set depth=3", "retrofit takes no depth"),
        ("report m baseline --tuning scored.tsv", "does not hold saved trials"),
        ("lexicon convert scored.tsv -o x", "add --to"),
        ("lexicon inspect scored.tsv --word zzz", "no pair with 'zzz'"),
        ("suggest baseline", "has no lexicon"),
        ("trian", "No such command"),
    ],
)
def test_user_error_prints_one_line(run_command, capsys, line, message):
    with pytest.raises(SystemExit) as exit_info:
        run_command(line)
    captured = capsys.readouterr()
    assert exit_info.value.code
    [error] = [line for line in captured.err.splitlines() if not line.startswith("chosen for")]
    assert not captured.out
    assert message in error
    assert not Path("x").exists()


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "gensim_lexicon", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in commands.commands)
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


def test_progress_goes_to_stderr(directory):
    command = [sys.executable, "-m", "gensim_lexicon", "train", "prose", "-o", "other", "--json"]
    command += ["--vector-size", "8"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=directory)
    assert "tokens: --epochs 60 --window 8" in result.stderr
    assert "epoch 60/60 done" in result.stderr
    assert json.loads(result.stdout)[0]["saved"] == "other"


def test_default_workers_follow_cpu_affinity_or_else_cpu_count(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 7)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0, 2, 4}, raising=False)
    assert count_usable_cpus() == 3
    monkeypatch.delattr("os.sched_getaffinity")
    assert count_usable_cpus() == 7
