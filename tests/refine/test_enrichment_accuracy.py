"""Accuracy floors for enrichment, on 490,000 tokens of Wikipedia from gensim's test data.

The floors leave a margin below the scores of seeds 1 to 3, since vectors differ between instruction sets.
"""

import bz2
import re
from pathlib import Path

import pytest
from gensim.test.utils import datapath
from scipy.stats import spearmanr

from gensim_lexicon import Lexicon, LexiconWord2Vec, enrich, evaluate

WIKIPEDIA_DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
REFERENCES_AND_TEMPLATES = re.compile(r"&lt;ref.*?(/ref|/)&gt;|\{\{.*?\}\}")


@pytest.fixture(scope="module")
def model():
    with bz2.open(datapath(WIKIPEDIA_DUMP), "rt", encoding="utf-8") as file:
        lines = [re.findall("[a-z]+", REFERENCES_AND_TEMPLATES.sub("", line.lower())) for line in file]
    paragraphs = [tokens for tokens in lines if len(tokens) > 20]
    return LexiconWord2Vec(paragraphs, vector_size=50, sg=1, epochs=5, workers=1, seed=1)


def compute_scores(wv):
    result = evaluate(wv)
    return result.analogies.total.score, result.similarity["wordsim353"].score


def test_enrichment_without_a_lexicon_meets_the_accuracy_floor(model):
    raw_analogies, raw_similarity = compute_scores(model.wv)  # 0.03 to 0.04, and 0.28 to 0.30
    analogies, similarity = compute_scores(enrich(model))  # 0.23 and 0.38 for seed 1
    assert analogies > max(0.22, raw_analogies + 0.18)
    assert similarity > max(0.35, raw_similarity + 0.05)


def test_enrichment_with_a_lexicon_meets_the_accuracy_floor(model):
    """The lexicon holds SimLex-999's closest pairs. Their plurals are not listed, so they test transfer."""
    lines = Path(datapath("simlex999.txt")).read_text("utf-8").lower().splitlines()
    pairs = [(a, b, float(score)) for a, b, score in (line.split() for line in lines if line[0] != "#")]
    lexicon = Lexicon.from_concepts({f"{a}-{b}": [a, b] for a, b, score in pairs if score >= 7})
    baseline, enriched = enrich(model), enrich(model, lexicon)

    def compute_correlation(wv, suffix):
        inflected = [(a + suffix, b + suffix, score) for a, b, score in pairs]
        scores = [(wv.similarity(a, b), score) for a, b, score in inflected if a in wv and b in wv]
        return spearmanr(scores).statistic

    assert compute_correlation(enriched, "") > 0.54  # 0.58 to 0.60, from about 0.2
    assert compute_correlation(enriched, "s") > compute_correlation(baseline, "s") + 0.03  # by 0.05 to 0.09
    analogies, similarity = compute_scores(enriched)  # 0.26 to 0.28, and 0.39 to 0.40
    assert analogies > 0.23 and similarity > 0.35
