"""SenseVectors: training, disambiguation and saving."""

import json
import pickle
from itertools import product

import numpy as np
import pytest
from gensim.models import Word2Vec

from gensim_lexicon import Lexicon, LexiconWord2Vec, RawText, SenseVectors, load_model
from gensim_lexicon.cli import main

SETTINGS = {"vector_size": 16, "workers": 1, "sample": 0}
MONEY, RIVER, OTHER = ([f"{topic}{number}" for number in range(8)] for topic in ("cash", "water", "sky"))
LEXICON = Lexicon.from_concepts(
    {
        "1-n": {"names": {"bank": 2}, "definition": "Where cash0 is kept"},
        "2-n": {"names": {"bank": 1, "river bank": 1}, "examples": ["the bank of the water0"]},
        "3-v": {"names": {"bank": 0.1}, "links": {"derivation": "1-n"}},
        "4-n": {"names": ["levee"], "links": {"hypernym": "2-n"}},
    }
)


@pytest.fixture(scope="module")
def text():
    rng = np.random.default_rng(0)
    topics = [[*MONEY, "bank"], [*RIVER, "bank"], OTHER]
    return [rng.choice(topics[line % 3], 8).tolist() for line in range(600)]


@pytest.fixture(scope="module")
def model(text):
    return SenseVectors(text, lexicon=LEXICON, **SETTINGS)


def test_context_determines_the_sense(model):
    document = [["cash3", "bank", "cash5"], [], ["water3", "water4", "Bank", "water5"], ["levee", "?"]]
    assert model.disambiguate(document, [[None, "n", None], [], [None] * 4, ["n", None]]) == [
        [None, "1-n", None],
        [],
        [None, None, "2-n", None],
        ["4-n", None],
    ]
    assert model.disambiguate([["bank", "levee", "river_bank"]], ["vvn"]) == [["3-v", None, "2-n"]]
    assert (model.disambiguate([]), model.disambiguate([[]])) == ([], [[]])


def test_document_disambiguation_matches_single_token_queries(model, text):
    tokens = [token for sentence in text[:40] for token in sentence]
    [chosen] = model.disambiguate([tokens])
    for position in [position for position, token in enumerate(tokens) if token == "bank"]:
        masked = [
            "unknown" if token == "bank" and index != position else token
            for index, token in enumerate(tokens)
        ]
        assert chosen[position] == model.senses_of("bank", masked)[0].concept
    assert {"1-n", "2-n"} <= set(chosen)


def test_sense_vectors_are_in_the_word_vector_space(model):
    assert {*model.senses.index_to_key} == {"bank#1-n", "bank#2-n", "bank#3-v", *MONEY, *RIVER, *OTHER}
    for key, topic in (("bank#1-n", MONEY), ("bank#2-n", RIVER)):
        assert {word for word, _ in model.wv.similar_by_vector(model.senses[key], 6)} <= {"bank", *topic}
    senses = model.senses_of("bank", ["water2"])
    assert senses[0][:2] == ("2-n", "bank#2-n")
    assert sum(sense.probability for sense in senses) == pytest.approx(1)
    assert (model.senses_of("levee")[0].key, model.senses_of("cash0")) == (None, [])


def test_contextual_vector_depends_on_the_context(model):
    without_context, with_context = (
        model.vector_in_context(["bank"], 0),
        model.vector_in_context(["water2", "bank"], -1),
    )
    np.testing.assert_allclose(without_context, model.wv.get_vector("bank", norm=True), atol=1e-6)
    assert (with_context - without_context) @ (model.wv["water7"] - model.wv["cash7"]) > 0.1
    np.testing.assert_allclose(model.vector_in_context(["levee"], 0), model.concepts["4-n"], atol=1e-6)


def test_corpus_training_separates_senses_without_definitions(text):
    lexicon = Lexicon.from_concepts({"1": ["bank", "cash0"], "2": ["bank", "water0"]})
    model = SenseVectors(text, lexicon=lexicon, sense_epochs=0, **SETTINGS)
    words, before = model.wv.vectors.copy(), model.senses.similarity("bank#1", "bank#2")
    model.train_senses(text, epochs=4)
    assert model.senses.similarity("bank#1", "bank#2") < before - 0.1
    assert model.senses.similarity("bank#1", "cash5") > model.senses.similarity("bank#2", "cash5") + 0.3
    assert {name: len(losses) for name, losses in model.lexicon_losses.items()} == {
        "corpus": 4,
        "prediction": 4,
    }
    np.testing.assert_array_equal(model.wv.vectors, words)


def test_inflection_has_the_senses_of_its_lemma():
    stems = ["".join(letters) for letters in product("bcdfg", "aeiou", "kt")]
    rng = np.random.default_rng(0)
    text = [[stem + suffix for suffix in rng.choice(["", "s"], 6)] for stem in stems * 8]
    entries = {"1": ["bak", "bat"], "2": ["Baks", "bek"], "3": ["bits", "bok"], "4": ["bit", "zip"]}
    model = SenseVectors(text, lexicon=Lexicon.from_concepts(entries), **SETTINGS)
    concepts = {
        word: {sense.concept for sense in model.senses_of(word)} for word in ("bats", "baks", "bits", "zips")
    }
    assert concepts == {"bats": {"1"}, "baks": {"1", "2"}, "bits": {"3"}, "zips": {"4"}}


def test_phrases_in_raw_text_have_senses(tmp_path):
    (tmp_path / "t.txt").write_text("The River Bank has water0. The bank has cash0.\n" * 20)
    model = SenseVectors(RawText(tmp_path / "t.txt"), lexicon=LEXICON, phrases=True, **SETTINGS)
    assert model.senses_of("River bank")[0].key == "river_bank#2-n"
    assert pickle.loads(pickle.dumps(model)).senses_of("bank") == model.senses_of("bank")


def test_saved_senses_load_in_gensim(model, tmp_path):
    probabilities = model.senses_of("bank", ["water2"])
    model.save(tmp_path / "m", sep_limit=10)
    assert SenseVectors.load(tmp_path / "m", mmap="r").senses_of("bank", ["water2"]) == probabilities
    np.testing.assert_array_equal(Word2Vec.load(str(tmp_path / "m")).senses.vectors, model.senses.vectors)
    assert b"gensim_lexicon.models" not in (tmp_path / "m").read_bytes()


def test_senses_persist_after_a_short_run_and_are_rebuilt_for_a_new_lexicon(text):
    model = SenseVectors(text, lexicon=LEXICON, epochs=2, sense_epochs=1, **SETTINGS)
    senses = model.senses
    model.train(text[:3], total_examples=3, epochs=1)
    assert model.senses is senses
    model.wv["<pad>"] = np.zeros(16, np.float32)
    assert model.disambiguate([["<pad>", "levee"]]) == [[None, "4-n"]]
    model.lexicon = Lexicon.from_concepts({"9": ["sky0", "sky1"]})
    with pytest.raises(RuntimeError, match="no senses of this lexicon"):
        model.senses_of("sky0")
    model.train(text[:3], total_examples=3, epochs=1)
    assert model.disambiguate([["sky0", "bank"]]) == [["9", None]]


def test_short_update_gives_new_words_senses_and_keeps_the_others(text):
    model = SenseVectors(text, lexicon=LEXICON, epochs=2, sense_epochs=1, **SETTINGS)
    senses, update = model.senses, [["levee", "water1", "heron"]] * 5
    model.build_vocab(update, update=True)
    model.train(update, total_examples=5, epochs=1)
    assert model.senses.index_to_key == [*senses.index_to_key, "levee#4-n", "heron"]
    assert (model.senses.vectors[: len(senses)] == senses.vectors).all()
    assert model.senses_of("levee")[0].key == "levee#4-n"
    assert model.senses["levee#4-n"] @ model.concepts["4-n"] > 0.8


def test_invalid_input_raises_a_descriptive_error(model, text):
    for call, error, message in [
        (lambda: SenseVectors(text), ValueError, "none was given as `lexicon=`"),
        (
            lambda: SenseVectors(text, lexicon={"a": ["b"]}),
            ValueError,
            "only pairs. These kinds have them: a wordnet",
        ),
        (lambda: SenseVectors(lexicon=LEXICON, hs=1, negative=0), ValueError, "negative must be more than 0"),
        (lambda: SenseVectors(lexicon=LEXICON, sense_epochs=-1), ValueError, "sense_epochs"),
        (lambda: SenseVectors(lexicon=LEXICON).train_senses(text), RuntimeError, "words must be trained"),
        (lambda: SenseVectors(lexicon=LEXICON).senses_of("bank"), RuntimeError, "no senses"),
        (lambda: SenseVectors([OTHER] * 5, lexicon=LEXICON), ValueError, "in the vocabulary"),
        (lambda: model.disambiguate(["the bank"]), TypeError, "list of tokens, not the string"),
        (lambda: model.disambiguate([["bank"]], [["NOUN"]]), ValueError, "part of speech.*'NOUN'"),
        (lambda: model.disambiguate([["bank"]], [["n", "n"]]), ValueError, r"pos\[0\] has 2 entries for 1"),
        (lambda: model.disambiguate([["bank"]], []), ValueError, "0 lists for 1"),
        (lambda: model.vector_in_context(["bank"], 1), ValueError, "position"),
        (lambda: model.vector_in_context(["?"], 0), KeyError, "neither"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_command_line_lists_senses(text, write_corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LEXICON.save("l.npz")
    options = "--lexicon l.npz --set sense_epochs=1 --vector-size 16 --epochs 5 --sample 0 --workers 1 -q"
    main(f"train {write_corpus(text).name} --model senses -o m --baseline plain {options}".split())
    assert type(load_model("plain")) is LexiconWord2Vec
    capsys.readouterr()
    main(["similar", "m", "Bank", "-n", "3", "--json"])
    rows = {row["concept"]: row for row in json.loads(capsys.readouterr().out)}
    assert (len(rows), rows["1-n"]["definition"]) == (3, "Where cash0 is kept")
    assert len({*rows["2-n"]["neighbours"]} & {*RIVER}) == 3
    main(["similar", "m", "sky0", "-n", "1", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["word"] in OTHER
