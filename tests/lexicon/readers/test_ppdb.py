"""PPDB packs."""

import gzip

import pytest

from gensim_lexicon.lexicon import Lexicon, as_lexicon, select_pairs

FEATURES = "PPDB1.0Score=6.7 -logp(e1|e2,LHS)=2.6 MVLSASim=NA Exclusion=0.1"


def make_line(word="car", paraphrase="auto", score="4.25", relation="Equivalence"):
    return (
        f"[NN] ||| {word} ||| {paraphrase} ||| {FEATURES} PPDB2.0Score={score} A=0 ||| 0-0 ||| {relation}\n"
    )


PACK = make_line() + make_line(score="3.6") + make_line("café", "coffee shop", "3.5", "ForwardEntailment")
VERSION_1_LINE = "[NN] ||| voiture ||| auto ||| Abstract=0 p(e|f)=0.6 ||| 0-0\n"


@pytest.mark.parametrize(
    "text",
    [
        PACK,
        PACK.rstrip(),
        "\ufeff" + PACK.replace("\n", " \r\n\r\n"),
        PACK.replace("0-0 ", ""),
        PACK + make_line("the [NP/NP,1] 's", "[NP/NP,1] of"),
    ],
)
def test_pairs_scores_and_relations_are_read(write, text):
    lexicon = Lexicon.from_ppdb(write("pack", text))
    assert list(lexicon) == [
        ("car", "auto", 4.25, "Equivalence", "ppdb"),
        ("café", "coffee shop", 3.5, "ForwardEntailment", "ppdb"),
    ]
    assert select_pairs(lexicon).words == ["car", "auto"]


def test_compressed_pack_spans_several_blocks(tmp_path):
    path = tmp_path / "ppdb-2.0-s-lexical.gz"
    data = gzip.compress("".join(make_line(f"w{number}") for number in range(6000)).encode())
    path.write_bytes(data)
    assert {pair.word for pair in as_lexicon(path)} == {f"w{number}" for number in range(6000)}
    path.write_bytes(data[:-20])
    with pytest.raises(ValueError, match="truncated"):
        as_lexicon(path)


def test_version_1_pack_is_unscored(write):
    assert list(Lexicon.from_ppdb(write("pack", VERSION_1_LINE))) == [
        ("voiture", "auto", None, "Unlabelled", "ppdb1")
    ]
    assert (
        Lexicon.from_ppdb(write("pack", VERSION_1_LINE), symmetric=True, source="fr")["auto"][0].source
        == "fr"
    )


@pytest.mark.parametrize(
    ("invalid_line", "message"),
    [
        ("car\tauto\n", "found 1 fields"),
        (make_line().rpartition("|||")[0], "the line has no relation"),
        (VERSION_1_LINE, "the line has no PPDB2.0Score"),
        (make_line(score="NA"), "'NA'"),
        (make_line(score="nan"), "not a finite number"),
        (make_line(relation="Equiv"), "'Equiv' is not a relation"),
        (make_line(word=""), "is empty"),
        (make_line(word="café"), "utf-8"),
    ],
)
def test_errors_give_the_line_number(write, invalid_line, message):
    with pytest.raises(ValueError, match=f"pack, line 3002: .*{message}"):
        Lexicon.from_ppdb(write("pack", make_line() * 3000 + "\n" + invalid_line, "cp1252"))
