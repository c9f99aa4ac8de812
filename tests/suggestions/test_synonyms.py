"""suggest_synonyms, on small vectors and on a synthetic corpus with known synonyms."""

import pickle
import random

import numpy as np
import pytest

from gensim_lexicon import LexiconWord2Vec, suggest_synonyms
from tests.helpers.suggestions import PLANAR_LEXICON, make_counted_vectors, make_pseudowords

NO_LIMITS = {"min_chance": 0, "topn": 50}


def list_suggested(suggestions, word):
    return [pair.paraphrase for pair in suggestions[word]]


def test_existing_rare_antonym_and_numeric_neighbors_are_excluded(wv, tmp_path):
    original_vectors = wv.vectors.copy()
    result = suggest_synonyms(wv, PLANAR_LEXICON, min_cosine=0.6, **NO_LIMITS)
    assert set(list_suggested(result, "car")) == set(list_suggested(result, "auto")) == {"motor van", "bus"}
    assert [row.cosine for row in result.rows if row[:2] == ("car", "bus")] == [0.9397]
    assert "walk" not in {pair.word for pair in result} | set(result.skipped)  # it is only an antonym
    assert np.array_equal(wv.vectors, original_vectors)
    result.to_solr(tmp_path / "synonyms.txt")
    assert "fish => fish, cod" in (tmp_path / "synonyms.txt").read_text()


def test_each_skipped_word_has_a_reason(wv):
    result = suggest_synonyms(wv, words=["fish", "rare", "zebra", "red bus", "26.3"], min_cosine=0.9999)
    assert not result
    assert result.skipped == {
        "fish": "no new neighbour is likely enough",
        "rare": "it occurs less often than `min_count=10`",
        "zebra": "it is not in the vocabulary",
        "red bus": "it has several words and no vector: pass `corpus=`",
        "26.3": "it is a number",
    }
    with pytest.raises(ValueError, match="no lexicon"):
        suggest_synonyms(wv)


def test_inflections_of_query_and_of_existing_synonyms_are_excluded():
    stems = make_pseudowords(random.Random(0), 60)
    vectors, offsets = np.random.default_rng(0).normal(size=(2, 60, 16))
    vectors[1:3] = vectors[0] + 0.4 * vectors[1:3]
    wv = make_counted_vectors(
        [*stems, *(f"{stem}lar" for stem in stems)], np.r_[vectors, vectors + 0.2 * offsets]
    )
    result = suggest_synonyms(wv, {stems[0]: [stems[1]]}, min_cosine=0.7, **NO_LIMITS)
    assert [word[:6] for word in list_suggested(result, stems[0])] == [stems[2]]


def test_corpus_adds_abbreviations_spellings_phrases_and_evidence(corpus_and_model):
    path, model = corpus_and_model
    result = suggest_synonyms(model, {"sofa": ["couch"], "telly": ["tv"]}, corpus=path, min_chance=0)
    rows = {frozenset(row[:2]): row for row in result.rows}
    assert rows[frozenset(["colour", "color"])].kind == "spelling"
    assert rows[frozenset(["filesystem", "file system"])].kind == "spelling"
    row = rows[frozenset(["wal", "write-ahead log"])]
    assert (row.kind, row.word_count) == ("abbreviation", path.read_text().count("WAL"))
    assert row.word_example in path.read_text().splitlines() and "WAL" in row.word_example
    assert list_suggested(result, "sofa")[0] == "settee"
    assert result.skipped["tv"] == "it is not in the corpus"
    result = suggest_synonyms(model, words=["Flat screen"], corpus=path, min_cosine=0.5, **NO_LIMITS)
    assert "telly" in list_suggested(result, "flat screen")
    assert {row.word for row in result.rows} == {"flat screen"}


def test_filtering_and_pickling_preserve_evidence(wv):
    result = suggest_synonyms(wv, PLANAR_LEXICON, **NO_LIMITS)
    probabilities = [row.chance for row in result.rows]
    assert probabilities == sorted(probabilities, reverse=True)
    subset = pickle.loads(pickle.dumps(result.filter(lambda pair: pair.paraphrase == "bus")))
    assert subset.rows == [row for row in result.rows if row.suggestion == "bus"] != []


@pytest.mark.parametrize("label_source", ["lexicon", "sheet"])
def test_user_examples_calibrate_ranker(label_source, tmp_path):
    """Each word has two neighbors, and the labeled synonym is the one with the same suffix."""
    rng, vectors = random.Random(0), np.random.default_rng(0).normal(size=(4, 150, 24))
    words, distractors = make_pseudowords(rng, 150), make_pseudowords(rng, 150)
    synonyms = [stem + word[-3:] for stem, word in zip(make_pseudowords(rng, 150), words, strict=True)]
    vectors = vectors[0] + vectors[1:] * np.array([0, 0.8, 0.3])[:, None, None]
    wv = make_counted_vectors(words + synonyms + distractors, vectors.reshape(-1, 24))
    triples = list(zip(words, synonyms, distractors, strict=True))[:100]
    sheet = tmp_path / "review.csv"
    sheet.write_text("accept,word,suggestion\n" + "".join(f"y,{a},{b}\nn,{a},{c}\n" for a, b, c in triples))
    examples = (
        {"lexicon": {a: [b] for a, b, _ in triples}} if label_source == "lexicon" else {"reviewed": sheet}
    )

    def count_top_synonyms(**options):
        result = suggest_synonyms(wv, words=words[100:], topn=1, min_chance=0, **options)
        return sum(row.suggestion in synonyms for row in result.rows)

    assert count_top_synonyms(**examples) >= max(40, count_top_synonyms() + 15)
    result = suggest_synonyms(wv, words=words[:1], **examples, **NO_LIMITS)
    assert synonyms[0] not in list_suggested(result, words[0])


def test_integer_tokens_are_supported():
    sentences = (
        np.random.default_rng(0).integers(4, size=(400, 6)) + 4 * np.arange(400)[:, None] % 40
    ).tolist()
    model = LexiconWord2Vec(sentences, vector_size=8, sample=0, epochs=10, workers=1)
    result = suggest_synonyms(model, {0: [1]}, corpus=sentences, min_cosine=0.8, **NO_LIMITS)
    assert set(list_suggested(result, 0)) == {2, 3}


def test_phrase_inference_rejects_corpus_of_only_rare_words():
    model = LexiconWord2Vec([list("abcdef")] * 50 + [["heart", "attack"]] * 5, vector_size=8)
    with pytest.raises(ValueError, match="none of the model's words that reach `min_count=`"):
        suggest_synonyms(model, {"heart attack": ["a"]}, corpus=[["heart", "attack"]] * 50, min_count=10)
