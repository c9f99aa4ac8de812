"""`RawText` and the tokenization of prose."""

import bz2
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import LexiconWord2Vec, PpmiSvd, RawText, load_model, retrofit
from gensim_lexicon import tokenize as tokenize_with_model
from gensim_lexicon.corpus import readers, sources
from gensim_lexicon.corpus.tokenization import Tokenization

tokenize = Tokenization().get_tokenizer()


@pytest.mark.parametrize(
    ("prose", "tokens"),
    [
        ("IL-2, p53 and (TNF-α).", "il-2 p53 and tnf-α"),
        ("“Don’t!” she said—'twice'... don't", "don't she said twice don't"),
        ("3.5 mg/kg; 1,000, or 2--3%", "3.5 mg kg 1,000 or 2 3"),
        ("CD4+ cells, C++ & C#; a+b R&D #tag", "cd4+ cells c++ c# a b r&d tag"),
        ("the U.S. _stressed_ heart_attack", "the u.s stressed heart_attack"),
        ("हिन्दी भाषा। தமிழ், كَتَبَ؟ می\u200cخواهم", "हिन्दी भाषा தமிழ் كَتَبَ می\u200cخواهم"),
        ("Привет, ΟΔΟΣ! 東京、大阪。", "привет οδος 東京 大阪"),
        (unicodedata.normalize("NFD", "Café hy\xadphen"), "café hyphen"),
        (
            "İnsan insan I\u0307NSAN, Işık ILIĞI İstanbul'da Italy",
            "insan insan insan ışık ılığı istanbul'da italy",
        ),
        ("L'homme à l’hôtel qu'il n'y a jusqu'à", "l homme à l hôtel qu il n y a jusqu à"),
        ("aujourd'hui, quelqu'un, chef-d'œuvre", "aujourd'hui quelqu'un chef-d'œuvre"),
        ("Dell'arte, un'amica, c'è, l'8, dell'FBI", "dell arte un amica c è l 8 dell fbi"),
        (
            "All's Dell's o'clock c'mon d'you O'Hara I'd t's",
            "all's dell's o'clock c'mon d'you o'hara i'd t's",
        ),
        ('צה"ל צה״ל צה”ל, "שלום"', 'צה"ל צה"ל צה"ל שלום'),
        ("ג׳ירפה ג'ירפה וכו׳, וכו'. 'שלום' בית־ספר", "ג'ירפה ג'ירפה וכו' וכו' שלום בית-ספר"),
        ("ab\u200fc a\u2066b a\u200bb Hawai‘i col·lecció", "abc ab a b hawai'i col·lecció"),
        ("ինչո՞ւ ٣٫٥ ١٬٠٠٠ 1⁄2 ma˨˩ 葛\U000e0100城 東．西", "ինչու ٣٫٥ ١٬٠٠٠ 1⁄2 ma˨˩ 葛\U000e0100城 東 西"),
        ("ﬁnal 5µg note:this 1995;12", "final 5μg note this 1995 12"),
    ],
)
def test_default_tokenization(prose, tokens):
    assert tokenize(prose) == tokens.split()


@pytest.mark.parametrize(
    ("language", "prose", "tokens"),
    [
        ("tr-TR", "ILIK Irmak İyi İzmir'de", "ılık ırmak iyi izmir de"),
        (
            "fr",
            "Dit-il, a-t-elle rendez-vous? Est-ce l'arc-en-ciel",
            "dit il a t elle rendez-vous est ce l arc-en-ciel",
        ),
        ("it", "vent'anni, po' ILIK", "vent anni po ilik"),
        ("sv", "EU:s S:t 12:30 så: här", "eu:s s:t 12 30 så här"),
    ],
)
def test_language_specific_tokenization(tmp_path, language, prose, tokens):
    (tmp_path / "a.txt").write_text(prose, encoding="utf-8")
    assert list(RawText(tmp_path, language=language)) == [tokens.split()]


PROSE = st.text("aBélIİ'\"-.,+ 1ש\t\u0301\u200f\xa0", max_size=30)


@given(st.lists(PROSE, max_size=12), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([0, 1000]))
def test_reading_a_file_equals_tokenizing_its_lines(tmp_path_factory, lines, newline, cache_size):
    path = tmp_path_factory.getbasetemp() / "prose.txt"
    path.write_bytes(newline.join(lines).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readers, "BLOCK_SIZE", 96)
        patch.setattr(sources, "MAX_CACHED_CHUNKS", cache_size)
        assert list(RawText(path)) == list(filter(None, map(tokenize, lines)))


def test_directory_is_read_in_order_without_hidden_files(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "deep.txt.bz2").write_bytes(bz2.compress(b"Third,\r\nline.\r\n\r\nFourth"))
    (tmp_path / "a.txt").write_text("First\nsecond", encoding="utf-8-sig")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / ".DS_Store").write_bytes(b"\xff")
    assert list(RawText(tmp_path)) == [["first"], ["second"], ["third"], ["line"], ["fourth"]]
    assert list(RawText(tmp_path, wrapped=True)) == [["first", "second"], ["third", "line"], ["fourth"]]


def test_invalid_input_raises_a_descriptive_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="has no files"):
        RawText(tmp_path)
    with pytest.raises(ValueError, match="two-letter code"):
        RawText(__file__, language="Turkish")
    with pytest.raises(FileNotFoundError, match="no file or directory"):
        RawText(tmp_path / "missing")
    (tmp_path / "old.txt").write_text("fine\ncafé", encoding="cp1252")
    with pytest.raises(ValueError, match=r"old\.txt, line 2: not UTF-8"):
        LexiconWord2Vec(RawText(tmp_path))
    (tmp_path / "old.txt").write_text("wide text", encoding="utf-16-le")
    with pytest.raises(ValueError, match=r"old\.txt, line 1: .*NUL"):
        LexiconWord2Vec(RawText(tmp_path))


def test_lexicon_is_normalized_like_the_text(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Interleukin 2 (IL-2) binds. Crohn’s Disease, or CD.\n" * 20, encoding="utf-8"
    )
    lexicon = {"IL-2": ["Interleukin 2"], "CD": ["Crohn's disease"]}
    settings = {"lexicon": lexicon, "phrases": True, "workers": 1, "sample": 0}
    direct, stepwise = LexiconWord2Vec(RawText(tmp_path), **settings), LexiconWord2Vec(**settings)
    stepwise.build_vocab(RawText(tmp_path))
    stepwise.train(RawText(tmp_path), total_examples=20, epochs=5)
    np.testing.assert_array_equal(direct.wv.vectors, stepwise.wv.vectors)
    direct.save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert model.paraphrases("IL-2") == [("interleukin_2", None)]
    assert (model.coverage.kept, "IL-2" in model.lexicon) == (4, True)
    pair = "cd", "crohn's_disease"
    assert retrofit(model.wv, lexicon).similarity(*pair) > model.wv.similarity(*pair)


def test_vectors_keep_the_tokenization_of_their_corpus(tmp_path):
    (tmp_path / "a.txt").write_text("Irmak ILIK akar.\n" * 9, encoding="utf-8")
    model = LexiconWord2Vec(RawText(tmp_path, language="tr"), lexicon={"Irmak": ["Ilık"]})
    count_model = PpmiSvd(RawText(tmp_path, language="tr"), vector_size=2)
    model.build_vocab(RawText(tmp_path), update=True)
    assert (sorted(model.wv.key_to_index), model.coverage.kept) == (["akar", "ılık", "ırmak"], 2)
    model.save(tmp_path / "m")
    for wv in (load_model(tmp_path / "m").wv, count_model.wv, retrofit(model.wv, model.lexicon)):
        assert tokenize_with_model("Irmak, akar", wv) == ["ırmak", "akar"]
    assert tokenize_with_model("Irmak, akar", LexiconWord2Vec([["Irmak,", "akar"]] * 5)) == ["Irmak,", "akar"]
    model.wv.tokenization["version"] = 99
    with pytest.raises(ValueError, match="version 99"):
        tokenize_with_model("Irmak", model)


@pytest.mark.parametrize(
    "text_class", [RawText, type("Subclass", (RawText,), {"__iter__": lambda self: RawText.__iter__(self)})]
)
def test_format_1_model_keeps_its_tokenization(tmp_path, text_class):
    old = LexiconWord2Vec([["l'homme", "i\u0307nsan", "me"]] * 9, sample=0)
    old.wv.from_raw_text = True
    old.save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    model.lexicon = {"L'homme": ["İnsan", "ME"]}
    (tmp_path / "a.txt").write_text("L'homme, İnsan, me.\n" * 9, encoding="utf-8")
    assert model.train(text_class(tmp_path / "a.txt"), total_examples=9, epochs=1) == (27, 27)
    model.build_vocab(text_class(tmp_path / "a.txt"), update=True)
    assert (len(model.wv), model.coverage.kept) == (3, 4)
    assert tokenize_with_model("L'homme", model) == ["l'homme"]


@pytest.mark.parametrize(("corpus_form", "lexicon_form"), [("NFD", "NFC"), ("NFC", "NFD"), ("NFD", "NFD")])
def test_accents_match_across_unicode_normal_forms(corpus_form, lexicon_form):
    corpus = ["une crème brûlée ou un dessert"] * 9 + ["un café"]
    corpus = [unicodedata.normalize(corpus_form, line).split() for line in corpus]
    terms = [unicodedata.normalize(lexicon_form, term) for term in ("crème brûlée", "café")]
    model = LexiconWord2Vec(corpus, lexicon={"dessert": terms}, phrases=True, keep_rare=True)
    assert model.coverage.kept == 4
    assert len(model.join_phrases(corpus[0])) == 5
