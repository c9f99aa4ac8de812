"""Scripts without spaces, compatibility forms, and the versions of the tokenization rules."""

import sys

import pytest

from gensim_lexicon import EncodedCorpus, LexiconWord2Vec, RawText, load_model, tokenize
from gensim_lexicon.corpus import tokenization
from gensim_lexicon.corpus.tokenization import Tokenization

CHINESE = "明天我们去公园散步。"


@pytest.fixture
def write_corpus(tmp_path):
    def write_text(text, name="a.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_text


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        ("zh", "我们明天去公园，买USB电缆。", "我们 明天 去 公园 买 usb 电缆"),
        ("ja", "私はｶﾒﾗを東京で使う。", "私 は カメラ を 東京 で 使う"),
        ("th", "วันนี้ฉันกำลังทำงานที่บ้าน", "วัน นี้ ฉัน กำลัง ทำงาน ที่ บ้าน"),
    ],
)
def test_language_is_detected_and_segmented(write_corpus, language, text, tokens):
    for corpus in (
        RawText(write_corpus(text)),
        RawText(write_corpus(f"text\n{text}", "a.csv"), columns="text"),
    ):
        assert (corpus.tokenization.language, list(corpus)) == (language, [tokens.split()])


@pytest.mark.parametrize(
    "text",
    [
        "我们 明天 去 北京大学 的 图书馆",
        "新しい スマートフォン を 買う",
        "the official name is 中华人民共和国 and it is often shortened to two characters in speech",
    ],
)
def test_segmented_text_and_quoted_names_are_unchanged(write_corpus, text):
    assert list(RawText(write_corpus(text))) == [text.split()]


def test_unsegmented_text_after_the_sample_is_refused(write_corpus, monkeypatch):
    monkeypatch.setattr(tokenization, "LANGUAGE_SAMPLE_LENGTH", 10)
    path = write_corpus("An English preface.\n" + f"{CHINESE}\n" * 9)
    with pytest.raises(ValueError, match=r"no spaces between its words.*`language='zh'`"):
        LexiconWord2Vec(RawText(path))


def test_unsegmented_clauses_are_refused_as_tokens(write_corpus):
    lines = [f"{CHINESE}{number}" for number in range(200)] + ["目录 第一章"] * 5
    for corpus in ({"corpus_file": write_corpus("\n".join(lines))}, {"sentences": [*map(str.split, lines)]}):
        with pytest.raises(ValueError, match=r"no spaces between its words\. Read it with RawText"):
            LexiconWord2Vec(**corpus)


def test_long_product_names_are_valid_tokens():
    baskets = [[f"不锈钢保温水杯{number}", f"不锈钢保温水杯{number % 10}"] for number in range(200)]
    model = LexiconWord2Vec(baskets)
    assert len(model.wv) == 10
    unique_names = [[name, f"{name}号"] for name, _ in baskets]
    model.build_vocab(unique_names, update=True)
    assert len(LexiconWord2Vec(unique_names, min_count=1).wv) == 400


def test_missing_segmenter_names_the_extra(write_corpus, monkeypatch):
    tokenization._build_tokenizer.cache_clear()
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    with pytest.raises(ImportError, match="extra 'segmentation'"):
        LexiconWord2Vec(RawText(write_corpus(CHINESE)))


def test_saved_files_keep_their_segmentation(write_corpus, tmp_path):
    EncodedCorpus(RawText(write_corpus(f"{CHINESE}\n" * 9))).save(tmp_path / "corpus")
    model = LexiconWord2Vec(corpus_file=tmp_path / "corpus", lexicon={"公园": ["散步"]}, sample=0)
    model.save(tmp_path / "model")
    assert model.coverage.kept == 2
    assert tokenize("我们散步", load_model(tmp_path / "model")) == ["我们", "散步"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("ｶﾞｲﾄﾞ ＵＳＢ－Ｃ ３．５㎏ Ｃ＋＋", "ガイド usb-c 3.5kg c++"),
        ("CO₂ 𝐁𝐨𝐥𝐝 Ⅳ ﻛﺘﺎﺏ ⼤", "co2 bold iv كتاب 大"),
        ("Brand™ 10² 1½ ทำ ㅋㅋ", "brand 10² 1½ ทำ ㅋㅋ"),
    ],
)
def test_compatibility_forms_fold_unless_the_meaning_would_change(text, tokens):
    assert tokenize(text) == tokens.split()


def test_version_2_model_neither_folds_nor_segments(write_corpus, tmp_path):
    corpus = RawText(write_corpus(f"ＵＳＢ {CHINESE}\n" * 9))
    corpus.tokenization = Tokenization(2, "zh")
    LexiconWord2Vec(corpus, sample=0).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    model.build_vocab(RawText(tmp_path / "a.txt"), update=True)
    assert (
        tokenize(f"ＵＳＢ {CHINESE}", model)
        == sorted(model.wv.key_to_index)[::-1]
        == ["ｕｓｂ", CHINESE[:-1]]
    )
