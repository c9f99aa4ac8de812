"""fastText's .bin, against files that fastText wrote, and against fastText itself where it is installed."""

import gzip
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from gensim.test.utils import common_texts, datapath
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon import LexiconFastText, export_vectors, load_model

SMALL_MODEL = {"vector_size": 3, "min_count": 1, "epochs": 1, "workers": 1, "bucket": 10}


@pytest.fixture(scope="module")
def content(path):
    export_vectors(LexiconFastText([["cat", "hat", "</s>"]], **SMALL_MODEL), path, "fasttext")
    return path.read_bytes()


def patch_bytes(content, offset, layout, value):
    return content[:offset] + struct.pack(layout, value) + content[offset + struct.calcsize(layout) :]


@pytest.mark.parametrize("name", ["crime-and-punishment", "toy-model", "lee_fasttext"])
def test_bin_vectors_match_the_vec_file(name):
    model, expected = load_model(datapath(f"{name}.bin")), load_model(datapath(f"{name}.vec"))
    assert type(model) is LexiconFastText and model.wv.index_to_key == expected.index_to_key
    np.testing.assert_allclose(model.wv.vectors, expected.vectors, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"min_n": 1, "max_n": 2}, {"min_n": 0}, {"max_n": 0}, {"bucket": 0}, {"hs": 1}]
)
def test_round_trip_through_fasttext(path, options):
    fasttext = pytest.importorskip("fasttext")
    model = LexiconFastText([["cat", "a\xa0b", "</s>", "naïve"]], **SMALL_MODEL | options)
    export_vectors(model, path, "fasttext")
    native = fasttext.load_model(str(path))
    native.save_model(str(path))
    words = model.wv.index_to_key + ["unseen"] * bool(model.wv.bucket)
    for wv in (model.wv, load_model(path).wv):
        np.testing.assert_allclose(wv[words], [native.get_word_vector(word) for word in words], atol=1e-6)


def test_non_utf8_word_vector_matches_fasttext(load_bytes, path, content):
    fasttext = pytest.importorskip("fasttext")
    wv = load_bytes(content.replace(b"hat\0", b"h\xe9\x80\0")).wv
    expected = fasttext.load_model(str(path)).f
    vector = fasttext.FastText.fasttext.Vector(3)
    expected.getWordVector(vector, b"h\xe9\x80")
    np.testing.assert_allclose(wv["h\\xe9\\x80"], np.array(vector), atol=1e-6)


@settings(max_examples=15)
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=2, max_size=5
    ),
    st.fixed_dictionaries({"sg": st.integers(0, 1), "min_n": st.integers(1, 4), "max_n": st.integers(0, 6)}),
)
def test_export_round_trip(path, words, options):
    model = LexiconFastText([words], **SMALL_MODEL, **options)
    export_vectors(model, f"{path}.bin.gz", "fasttext")
    assert gzip.decompress(Path(f"{path}.bin.gz").read_bytes()).startswith(struct.pack("<i", 793712314))
    loaded = load_model(f"{path}.bin.gz")
    assert (loaded.wv.index_to_key, loaded.sg, loaded.wv.bucket) == (
        model.wv.index_to_key,
        model.sg,
        model.wv.bucket,
    )
    for name in ("vectors", "vectors_vocab", "vectors_ngrams"):
        np.testing.assert_array_equal(getattr(loaded.wv, name), getattr(model.wv, name))
    np.testing.assert_array_equal(loaded.syn1neg, model.syn1neg)
    np.testing.assert_array_equal(loaded.wv.expandos["count"], model.wv.expandos["count"])


@pytest.mark.parametrize("options", [{}, {"hs": 1, "negative": 0}])
def test_loaded_model_resumes_training_with_a_lexicon(path, options):
    export_vectors(LexiconFastText(common_texts, **SMALL_MODEL, **options, sample=0), path, "fasttext")
    model = load_model(path)
    before, model.lexicon = model.wv["human"].copy(), {"human": ["person"]}
    model.build_vocab([["person"]], update=True)
    model.train(common_texts, total_examples=len(common_texts), epochs=1)
    model.save(path)
    assert (load_model(path).wv["human"] != before).all() and model.paraphrases("human") == [("person", None)]


def test_node_vectors_of_another_huffman_tree_are_reset(path):
    model = LexiconFastText(common_texts, **SMALL_MODEL, hs=1, negative=0, sample=0)
    export_vectors(model, path, "fasttext")
    loaded = load_model(path)
    assert model.syn1.any() and not loaded.syn1.any()
    np.testing.assert_allclose(loaded.wv.vectors, model.wv.vectors, atol=1e-6)


def test_label_entries_are_skipped(load_bytes, content):
    labeled = patch_bytes(patch_bytes(content, 64, "<i", 4), 72, "<i", 1)  # entries and labels
    labeled = labeled[:132] + b"__label__pet\0" + struct.pack("<qb", 5, 1) + labeled[132:]
    wv, expected = load_bytes(labeled).wv, load_bytes(content).wv
    assert wv.index_to_key == expected.index_to_key
    np.testing.assert_array_equal(wv.vectors, expected.vectors)


@pytest.mark.parametrize(
    ("offset", "layout", "value", "message"),
    [
        (4, "<i", 13, "version 13"),
        (8, "<i", 2**31 - 1, "from 1 to 1,000,000, not"),
        (12, "<i", -1, "corrupt header: window"),
        (36, "<i", 3, "supervised"),
        (40, "<i", 2**31 - 1, "the input matrix has shape"),
        (48, "<i", 2**31 - 1, "max_n in the header must be from 0 to 100"),
        (68, "<i", 2**31 - 1, "invalid sizes"),
        (84, "<q", 5, "quantized"),
        (132, "<?", True, "byte 132: the input matrix is quantized"),
        (161, "<f", np.nan, "byte 161: this vector has a NaN"),
        (10_000, "<b", 0, "unexpected trailing data"),
    ],
)
def test_invalid_file_error_gives_the_cause(load_bytes, content, offset, layout, value, message):
    with pytest.raises(ValueError, match=message):
        load_bytes(patch_bytes(content, offset, layout, value))


def test_truncation_at_any_offset_is_an_error(load_bytes, content):
    for length in range(4, len(content)):
        with pytest.raises(ValueError, match=f"byte {length}: the file ends inside"):
            load_bytes(content[:length])


def test_fuzzed_file_loads_or_is_named_in_the_error(load_bytes, path, content):
    rng = random.Random(0)
    for _ in range(300):
        try:
            model = load_bytes(
                patch_bytes(content, rng.randrange(160), "<B", rng.choice([0, 1, 100, 127, 255]))
            )
        except ValueError as error:
            assert str(error).startswith(str(path))
        else:
            assert model.wv.vectors.shape == (3, 3) and np.isfinite(model.wv.vectors).all()
