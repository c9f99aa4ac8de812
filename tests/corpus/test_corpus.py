"""Every kind of corpus gives the expected sentences, vocabulary and vectors."""

import errno
import sys
import tempfile
from collections import Counter
from functools import partial

import numpy as np
import pytest
from gensim.models import Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.word2vec import LineSentence, PathLineSentences, Text8Corpus
from gensim.test.utils import datapath, lee_corpus_list
from gensim.utils import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import LexiconWord2Vec
from gensim_lexicon.corpus import PhraseMerger, batches, open_corpus, readers
from gensim_lexicon.corpus.vocabulary import VocabularyEncoding

SETTINGS = {"vector_size": 8, "min_count": 1, "workers": 1, "epochs": 2}
SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
FRAGMENTS = [
    *SPACES,
    "\n",
    "\n",
    "a",
    "b",
    "longer-than-8",
    "é",
    "\0",
    "\u200b",
    "\u2010",
    "\u00a1",
    "語",
    "😀",
]


def encode_and_decode(source):
    """Encode `source` as for the kernel, and decode the ids back to words."""
    with open_corpus(source, None, workers=2, passes=2) as corpus:
        words = list(corpus.count_words({}, 1))
        indices = corpus.use_vocabulary(
            VocabularyEncoding({word: index for index, word in enumerate(words)}, {})
        )
        sentences = [[]]
        for token_id in (token_id for batch in corpus.iter_batches() for token_id in batch.ids):
            sentences.append([]) if token_id < 0 else sentences[-1].append(words[indices[token_id]])
        assert list(corpus) == sentences[:-1]
        return sentences[:-1]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=60), st.integers(1, 5), st.none() | st.integers(0, 4))
def test_file_reader_matches_gensim(tmp_path_factory, chunks, max_length, limit):
    path = tmp_path_factory.mktemp("text") / "corpus.txt"
    path.write_bytes(" ".join("".join(chunks[i : i + 3]) for i in range(0, len(chunks), 3)).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readers, "BLOCK_SIZE", 41)
        for source in (
            LineSentence(str(path), max_length, limit),
            PathLineSentences(str(path.parent), max_length, limit),
        ):
            assert encode_and_decode(source) == list(source)


@given(st.lists(st.sampled_from(["a ", "bc ", "\r", "\n", "\r\n"]), max_size=30), st.integers(3, 9))
def test_a_lone_cr_ends_a_line_of_a_corpus_file(tmp_path_factory, chunks, block_size):
    path, content = tmp_path_factory.getbasetemp() / "cr.txt", "".join(chunks)
    path.write_bytes(content.encode())
    with pytest.MonkeyPatch.context() as patch, open_corpus(None, path, workers=1, passes=1) as corpus:
        patch.setattr(readers, "BLOCK_SIZE", block_size)
        assert list(corpus) == [line.split() for line in content.splitlines() if line]
        path.write_bytes(content.encode() + b"\xff")
        with pytest.raises(ValueError, match=f"line {len((content + '.').splitlines())}: not UTF-8"):
            list(corpus)


def test_every_whitespace_character_separates_tokens(tmp_path):
    line = "".join(f"a{chr(code)}b " for code in [*range(11, 0x3100), 0xFEFF])
    (tmp_path / "corpus.txt").write_bytes(line.encode())
    assert encode_and_decode(LineSentence(tmp_path / "corpus.txt", 10**6)) == [line.split()]


def test_words_with_a_common_prefix_get_distinct_ids(write_corpus):
    lengths = [*range(1, 20), 254, 255, 256, 257]
    words = [
        f"{'a' * before}{middle}{'a' * after}"
        for before in lengths
        for middle in "\0ab"
        for after in (0, 1, 9)
    ]
    assert encode_and_decode(LineSentence(write_corpus([words] * 2))) == [words] * 2


@given(st.lists(st.lists(st.integers(-1, 3), max_size=12), max_size=6), st.integers(1, 7))
def test_batches_do_not_depend_on_chunk_boundaries(chunks, size):
    def split_ids(chunks):
        arrays = (np.array(chunk, np.int32) for chunk in chunks)
        return [batch.ids.tolist() for batch in batches.iter_batches(arrays, size)]

    all_ids = [token_id for chunk in chunks for token_id in chunk]
    assert split_ids(chunks) == split_ids([all_ids])
    assert [token_id for batch in split_ids(chunks) for token_id in batch] == all_ids


def test_rare_words_are_counted_when_raw_vocab_is_observable():
    class RawVocabRecorder(LexiconWord2Vec):
        def prepare_vocab(self, **settings):
            self.observed_counts = dict(self.raw_vocab)
            return super().prepare_vocab(**settings)

    corpus, expected = [["a"] * 5 + ["b"]], {"a": 5, "b": 1}
    kept, scanned = LexiconWord2Vec(), LexiconWord2Vec(corpus)
    kept.build_vocab(corpus, keep_raw_vocab=True)
    scanned.scan_vocab(corpus)
    assert [kept.raw_vocab, scanned.raw_vocab, RawVocabRecorder(corpus).observed_counts] == [expected] * 3


def test_text8_ignores_line_ends(write_corpus):
    source = Text8Corpus(str(write_corpus([["a", "b"], ["c", "d", "e"]])), max_sentence_length=3)
    assert encode_and_decode(source) == [["a", "b", "c"], ["d", "e"]]


def test_all_corpus_types_give_identical_vectors(write_corpus, monkeypatch):
    class Stream:
        def __iter__(self):
            return map(tuple, corpus)

    corpus = lee_corpus_list * 3
    path, settings = write_corpus(corpus), SETTINGS | {"min_count": 5}
    expected = LexiconWord2Vec(corpus, **settings).wv.vectors
    stepwise = LexiconWord2Vec(**settings)
    stepwise.build_vocab(corpus_file=path)
    stepwise.train(corpus_file=path, total_examples=len(corpus), epochs=2)
    models = [stepwise, LexiconWord2Vec(Stream(), **settings), LexiconWord2Vec(corpus_file=path, **settings)]
    monkeypatch.setattr(batches, "MAX_MEMORY_BYTES", 1000)
    models.append(LexiconWord2Vec(LineSentence(path), **settings))
    assert [np.array_equal(model.wv.vectors, expected) for model in models] == [True] * 4
    assert not np.array_equal(LexiconWord2Vec(corpus, seed=2, **settings).wv.vectors, expected)


def apply_trim_rule(word, count, min_count):
    return {"the": RULE_DISCARD, "Hobart": RULE_KEEP}.get(word, RULE_DEFAULT)


@pytest.mark.parametrize(
    "settings",
    [{}, {"hs": 1}, {"max_final_vocab": 300}, {"max_vocab_size": 2000}, {"sorted_vocab": 0}, {"sample": 20}],
    ids=str,
)
def test_vocabulary_matches_gensim(settings):
    reference, actual = Word2Vec(vector_size=4, **settings), LexiconWord2Vec(vector_size=4, **settings)
    for name, update in (("lee_background.cor", False), ("head500.noblanks.cor", True)):
        for model in (reference, actual):
            model.build_vocab(corpus_file=datapath(name), update=update, trim_rule=apply_trim_rule)
        assert actual.wv.index_to_key == reference.wv.index_to_key
        assert actual.wv.key_to_index == reference.wv.key_to_index
        assert (actual.corpus_count, actual.corpus_total_words) == (
            reference.corpus_count,
            reference.corpus_total_words,
        )
        np.testing.assert_equal(actual.wv.vectors, reference.wv.vectors)
        np.testing.assert_allclose(actual.cum_table, reference.cum_table, rtol=0, atol=1)
        assert actual.wv.expandos.keys() == reference.wv.expandos.keys()
        for attribute, values in reference.wv.expandos.items():
            # gensim computes sample_int from the counts of the update alone.
            if not (update and attribute == "sample_int"):
                assert [v.tolist() for v in actual.wv.expandos[attribute]] == [v.tolist() for v in values]


@pytest.mark.parametrize(
    "settings", [{}, {"max_final_vocab": 300}, {"null_word": 1, "min_count": 1}], ids=str
)
def test_vocabulary_matches_gensim_without_a_trim_rule(settings):
    reference, actual = Word2Vec(vector_size=4, **settings), LexiconWord2Vec(vector_size=4, **settings)
    for model in (reference, actual):
        model.build_vocab(lee_corpus_list)
    assert actual.wv.index_to_key == reference.wv.index_to_key
    assert actual.effective_min_count == reference.effective_min_count


@pytest.mark.parametrize("mode", [{}, {"hs": 1, "negative": 0}], ids=str)
def test_any_hashable_is_a_token(mode):
    corpus = [[7, 3, "new york", ("a", 1), 3, 100]] * 20
    model = LexiconWord2Vec(corpus, lexicon={7: [100]}, **SETTINGS, **mode)
    model.build_vocab([[0, 1, 3]], update=True)
    counts = dict(zip(model.wv.index_to_key, model.wv.expandos["count"], strict=True))
    assert counts == Counter(corpus[0] * 20 + [0, 1, 3])
    assert model.paraphrases(7) == [(100, None)]


@pytest.mark.parametrize(
    "sentence", [None, 5, [["nested"]], iter(["a"]), b"bytes"], ids=lambda s: type(s).__name__
)
def test_malformed_sentence_error_gives_its_number(sentence):
    with pytest.raises(TypeError, match="sentence 3 "):
        LexiconWord2Vec([["a"], ["b"], sentence])


def test_keys_that_cannot_occur_in_a_file_do_not_shift_other_ids(write_corpus):
    model = LexiconWord2Vec(**SETTINGS, sample=0)
    model.build_vocab_from_freq({"new york": 9, 5: 8, "": 7, "\ud800": 6, "a": 5, "b": 4})
    before = model.wv.vectors.copy()
    assert model.train(corpus_file=write_corpus([["a", "b", "new", "5"]]), total_words=4, epochs=1) == (2, 4)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [False] * 4 + [True] * 2


def test_iterables_and_mutated_lists_are_reread_each_epoch(sentences):
    class RewindingIterator:
        passes = 0

        def __iter__(self):
            self.passes, self.iterator = self.passes + 1, iter(sentences * 40)
            return self

        def __next__(self):
            return next(self.iterator)

    class HalveCorpus(CallbackAny2Vec):
        def on_epoch_end(self, model):
            del sentences[len(sentences) // 2 :]

    model = LexiconWord2Vec(stream := RewindingIterator(), **SETTINGS)
    assert stream.passes == 3
    assert (
        model.train(sentences, total_examples=200, epochs=3, callbacks=[HalveCorpus()])[1]
        == 2000 + 1000 + 500
    )


def test_full_disk_raises_a_descriptive_error_and_closes_the_file(sentences, monkeypatch):
    opened = []

    class FullDiskFile(tempfile.SpooledTemporaryFile):
        def rollover(self):
            opened.append(self)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(batches, "MAX_MEMORY_BYTES", 1000)
    monkeypatch.setattr(tempfile, "SpooledTemporaryFile", FullDiskFile)
    with pytest.raises(OSError, match=r"encoded corpus.*No space left.*TMPDIR"):
        LexiconWord2Vec(sentences)
    assert opened[0].closed


def test_non_text_file_error_names_the_file(tmp_path):
    train = partial(LexiconWord2Vec, min_count=1)
    (tmp_path / "unsplit.txt").write_bytes(b"x" * (readers.BLOCK_SIZE + 1))
    with pytest.raises(ValueError, match=r"unsplit\.txt: over 2,097,152 bytes with no whitespace"):
        train(corpus_file=tmp_path / "unsplit.txt")
    (tmp_path / "truncated.txt.gz").write_bytes(b"\x1f\x8b\x08\0\0\0\0\0\0\0")
    with pytest.raises(ValueError, match=r"truncated\.txt\.gz is truncated"):
        train(corpus_file=tmp_path / "truncated.txt.gz")
    (tmp_path / "utf16.txt").write_text("a b", encoding="utf-16")
    with pytest.raises(ValueError, match=r"utf16\.txt, line 1: not UTF-8"):
        train(corpus_file=tmp_path / "utf16.txt")


letter_lists = partial(st.lists, st.sampled_from("abcx"))


@given(st.sets(letter_lists(min_size=2, max_size=4).map(tuple), max_size=8), letter_lists(max_size=30))
def test_longest_phrase_is_merged(phrases, tokens):
    expected, remaining = [], tokens
    while remaining:
        length = max(
            (len(phrase) for phrase in phrases if tuple(remaining[: len(phrase)]) == phrase), default=1
        )
        expected, remaining = [*expected, "_".join(remaining[:length])], remaining[length:]
    assert (
        PhraseMerger.from_phrases({phrase: "_".join(phrase) for phrase in phrases}).merge_tokens(tokens)
        == expected
    )


def test_open_corpus_is_read_again_after_a_run_releases_it(sentences):
    shared, separate = (LexiconWord2Vec(vector_size=8, workers=1) for _ in range(2))
    with open_corpus(sentences, None, workers=1, passes=3) as corpus:
        for model, source in ((shared, corpus), (separate, sentences)):
            model.build_vocab(source)
            for _ in range(2):
                model.train(source, total_examples=len(sentences), epochs=1)
    np.testing.assert_array_equal(shared.wv.vectors, separate.wv.vectors)
