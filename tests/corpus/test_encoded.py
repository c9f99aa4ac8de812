"""`EncodedCorpus` trains like its source, and its file round-trips or is rejected."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.test.utils import lee_corpus_list
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import EncodedCorpus, GloVe, LexiconFastText, LexiconWord2Vec, Lsa, PpmiSvd, RawText
from gensim_lexicon.cli import main
from gensim_lexicon.corpus import batches
from gensim_lexicon.corpus.encoded import HEADER_MEMBER, IDS_MEMBER

SETTINGS = {"vector_size": 4, "workers": 1}
TEXT = lee_corpus_list[:60]
# Strings that differ only in length, in bytes per character, or in a middle byte.
SIMILAR_STRINGS = [
    "",
    "a",
    "\0a",
    "a\0",
    "ab",
    "扡",
    "\ud800",
    "😀",
    "a" * 8,
    "a" * 9,
    "a" * 16,
    "a" * 17,
    "aaaaaaaabaaaaaaaa",
]
tokens = st.sampled_from(SIMILAR_STRINGS) | st.text("aé語 ", max_size=18) | st.integers(-1, 2**70)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@given(st.lists(st.lists(tokens, max_size=40), max_size=8))
def test_sentences_round_trip(tmp_path_factory, sentences):
    corpus, path = EncodedCorpus(iter(sentences)), tmp_path_factory.getbasetemp() / "any.corpus"
    corpus.save(path)
    for copy in (corpus, EncodedCorpus.load(path), EncodedCorpus(path), pickle.loads(pickle.dumps(corpus))):
        assert list(copy) == sentences
        assert (len(copy), copy.total_words) == (len(sentences), sum(map(len, sentences)))
        assert copy.words == tuple(dict.fromkeys(token for sentence in sentences for token in sentence))


def test_equal_tokens_of_different_types_share_an_id():
    numerals = [str(number) for number in range(1000)]
    corpus = EncodedCorpus(
        [[np.str_("a"), "a", "b", np.str_("b"), np.int64(1), 1], numerals, numerals, ["a"]]
    )
    assert corpus.ids.tolist() == [0, 0, 1, 1, 2, 2, -1, *[*range(3, 1003), -1] * 2, 0, -1]
    corpus.save("a.corpus")
    assert EncodedCorpus.load("a.corpus").words[:3] == ("a", "b", 1)


@pytest.mark.parametrize(
    "model, settings",
    [
        (LexiconWord2Vec, {"lexicon": {"prime minister": ["premier", "leader"]}, "phrases": True}),
        (LexiconWord2Vec, {"max_vocab_size": 900}),
        (LexiconFastText, {"bucket": 100, "epochs": 1}),
        (GloVe, {"epochs": 1}),
        (PpmiSvd, {}),
        (Lsa, {}),
    ],
)
def test_every_model_gives_the_same_vectors_as_on_the_source(model, settings, monkeypatch):
    expected = model(TEXT, **SETTINGS, **settings).wv
    monkeypatch.setattr(batches, "MAX_MEMORY_BYTES", 1000)
    corpus = EncodedCorpus(sentence for sentence in TEXT)
    corpus.save("news.corpus")
    for source in ({"sentences": corpus}, {"sentences": corpus}, {"corpus_file": "news.corpus"}):
        wv = model(**source, **SETTINGS, **settings).wv
        assert wv.index_to_key == expected.index_to_key
        np.testing.assert_array_equal(wv.vectors, expected.vectors)


def test_trains_a_model_with_a_different_vocabulary():
    models = [LexiconWord2Vec(lee_corpus_list[40:90], **SETTINGS) for _ in range(2)]
    for model, corpus in zip(models, (TEXT, EncodedCorpus(TEXT)), strict=True):
        model.train(corpus, total_examples=len(corpus), epochs=2)
    np.testing.assert_array_equal(*(model.wv.vectors for model in models))


def test_gensim_training_loop_reads_the_saved_file():
    class GensimLoopModel(LexiconWord2Vec):
        def _raw_word_count(self, job):
            return super()._raw_word_count(job)

    EncodedCorpus(TEXT).save("news.corpus")
    np.testing.assert_array_equal(
        GensimLoopModel(corpus_file="news.corpus", **SETTINGS).wv.vectors,
        GensimLoopModel(TEXT, **SETTINGS).wv.vectors,
    )


def test_prose_keeps_its_tokenization_and_case_counts(capsys):
    Path("prose.txt").write_text("Tell me of Maine, and of DNA in a gene.\n" * 50)
    Path("terms.csv").write_text("ME,Maine\nDNA,gene\n")
    main(["encode", "prose.txt", "--language", "fr", "-o", "prose.corpus", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["tokens"] == 500
    main(["train", "prose.corpus", "-l", "terms.csv", "-o", "my.model", "--epochs", "1"])
    model = LexiconWord2Vec.load("my.model")
    assert (model.paraphrases("maine"), model.paraphrases("gene")) == ([], [("dna", None)])
    assert model.wv.tokenization["language"] == "fr"
    with pytest.raises(ValueError, match="train on the raw text instead"):
        model.train(EncodedCorpus(RawText("prose.txt")), total_examples=50, epochs=1)
    for invalid_arguments in (["--wrapped"], ["prose.txt"]):
        with pytest.raises(SystemExit):
            main(["train", "prose.corpus", *invalid_arguments, "-o", "other.model"])
        assert "is encoded already" in capsys.readouterr().err


def test_a_failed_save_keeps_the_old_file():
    EncodedCorpus([["a"]]).save("a.corpus")
    with pytest.raises(TypeError, match="only strings and integers"):
        EncodedCorpus([[("a", 1)]]).save("a.corpus")
    with pytest.raises(ValueError, match="without compression"):
        EncodedCorpus([["a"]]).save("a.corpus.gz")
    assert list(EncodedCorpus.load("a.corpus")) == [["a"]]


def test_corrupt_file_never_yields_different_text():
    sentences = [["cat", "dog"], ["cat"]]
    EncodedCorpus(sentences).save("a.corpus")
    data, rejected_count = Path("a.corpus").read_bytes(), 0
    for offset in range(0, len(data), 3):
        for corrupt in (data[:offset], data[:offset] + bytes([data[offset] ^ 0x81]) + data[offset + 1 :]):
            Path("b.corpus").write_bytes(corrupt)
            try:
                assert list(EncodedCorpus.load("b.corpus")) == sentences
            except ValueError as error:
                rejected_count += "b.corpus" in str(error)
    assert rejected_count > len(data) / 3


@pytest.mark.parametrize(
    "header, ids, message",
    [
        ({"format": 3}, [0, -1], "has format 3"),
        ({}, [1, -1], "token id 1 is out of range"),
        ({}, [-2, -1], "token id -2 is out of range"),
        ({}, [0], "expected the sentence terminator"),
        ({"words": ["a", "a"]}, [1, -1], "not distinct"),
    ],
)
def test_invalid_file_is_rejected(header, ids, message):
    with zipfile.ZipFile("a.corpus", "w") as archive:
        valid_header = {"format": 1, "tokenization": None, "has_case_counts": False, "words": ["a"]}
        archive.writestr(HEADER_MEMBER, json.dumps(valid_header | header))
        archive.writestr(IDS_MEMBER, np.array(ids, "<i4").tobytes())
    with pytest.raises(ValueError, match=message):
        LexiconWord2Vec(corpus_file="a.corpus")
