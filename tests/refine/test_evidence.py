"""Which variants and senses `enrich` accepts, on vectors with a planted structure."""

import tracemalloc

import numpy as np
import pytest
from gensim.models import KeyedVectors

from gensim_lexicon import Lexicon, enrich
from gensim_lexicon.lexicon.affixes import AffixRules
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.refine.enrichment import is_natural_language
from gensim_lexicon.refine.morphology import find_variants
from gensim_lexicon.utils.arrays import normalize_rows

VECTOR_SIZE = 100
KMERS = list(map("".join, np.random.default_rng(0).choice(list("bcdefghmnpstv"), (3000, 8))))
STEMS = [kmer + "o" * (index % 3) for index, kmer in enumerate(KMERS)]


def make_vectors(keys, vectors):
    """Without counts, the words are taken to be frequent and Zipfian."""
    wv = KeyedVectors(VECTOR_SIZE)
    wv.add_vectors(keys, vectors)
    return wv


def make_inflected_vectors(form, cosine):
    """300 stems each have an inflection. The first inflection has about this `cosine` with its stem."""
    rng = np.random.default_rng(1)
    stems, noise = rng.normal(size=(2, 300, VECTOR_SIZE))
    inflections = stems + 1.3 * noise + 0.2 * rng.normal(size=VECTOR_SIZE)
    inflections[0] = cosine * stems[0] + noise[0] - stems[0] * (noise[0] @ stems[0]) / (stems[0] @ stems[0])
    return make_vectors(STEMS[:300] + list(map(form.format, STEMS[:300])), np.r_[stems, inflections])


@pytest.mark.parametrize("form", ["{}lar", "wa{}"])
def test_variants_move_together_and_a_look_alike_does_not(form):
    wv = make_inflected_vectors(form, 0.2)
    enriched = enrich(wv)
    gains = [
        enriched.similarity(stem, form.format(stem)) - wv.similarity(stem, form.format(stem))
        for stem in STEMS[:300]
    ]
    assert gains[0] < 0.05 < 0.1 < np.median(gains[1:])


def test_smoothing_does_not_make_variants_duplicates():
    wv = make_inflected_vectors("{}lar", 0.2)
    wv.expandos["count"] = np.r_[100_000, np.full(299, 500), np.full(300, 5)]
    enriched = enrich(wv)
    assert 0.6 < np.median([enriched.similarity(stem, f"{stem}lar") for stem in STEMS[1:300]]) < 0.82


@pytest.mark.parametrize(("links", "is_variant"), [({}, False), ({"derivation": ["stem"]}, True)])
def test_lexicon_link_is_evidence_for_a_variant(links, is_variant):
    wv = make_inflected_vectors("{}lar", 0.3)
    lexicon = Lexicon.from_concepts(
        {"stem": [STEMS[0]], "form": {"names": [f"{STEMS[0]}lar"], "links": links}}
    )
    binding = ConceptBinding(lexicon.concept_table, wv)
    variants = find_variants(wv.index_to_key, wv.get_normed_vectors(), np.full(600, 1000.0), binding)
    assert (0 in variants.base) == is_variant


def test_general_lexicon_has_no_pull_on_a_sense_that_the_corpus_does_not_use():
    """Words 2i and 2i + 1 share a concept. The corpus agrees only for the first half of the concepts."""
    vectors = np.random.default_rng(2).normal(size=(3000, VECTOR_SIZE))
    vectors[1:1500:2] += 0.7 * vectors[:1500:2]
    inflections = vectors[::4] + np.random.default_rng(3).normal(size=(750, VECTOR_SIZE))
    wv = make_vectors(STEMS + [f"{stem}lar" for stem in STEMS[::4]], np.r_[vectors, inflections])
    pairs = np.reshape(STEMS, (-1, 2)).tolist()
    lexicon = Lexicon.from_concepts({a: {"names": [a, b], "definition": b} for a, b in pairs})
    baseline, enriched = enrich(wv), enrich(wv, lexicon)
    gains = [enriched.similarity(*pair) - baseline.similarity(*pair) for pair in pairs]
    assert np.median(gains[750:]) < 0.05 < 0.1 < np.median(gains[:750])


def make_other_domain(rare_count):
    """Return vectors, and 1,500 concepts of two words each, with which the vectors do not agree."""
    vectors = np.random.default_rng(2).normal(size=(3750, VECTOR_SIZE))
    vectors[3000:] += vectors[:3000:4]
    wv = make_vectors(STEMS + [f"{stem}lar" for stem in STEMS[::4]], vectors)
    wv.allocate_vecattrs(["count"], [np.int64])
    wv.expandos["count"][:] = np.r_[10**6 // np.arange(1, 2001), np.full(1750, rare_count)]
    return wv, np.reshape(STEMS, (-1, 2)).tolist()


@pytest.mark.parametrize(("is_domain_of_corpus", "has_pull"), [(True, True), (False, False)])
def test_rare_words_follow_their_senses_only_in_the_domain_of_the_definitions(is_domain_of_corpus, has_pull):
    wv, pairs = make_other_domain(rare_count=10)
    counts = wv.expandos["count"]
    probabilities = counts / counts.sum() if is_domain_of_corpus else None
    definitions = np.random.default_rng(3).choice(wv.index_to_key, (len(pairs), 10), p=probabilities)
    concepts = {
        pair[0]: {"names": pair, "definition": " ".join(words)}
        for pair, words in zip(pairs, definitions, strict=True)
    }
    baseline, enriched = enrich(wv), enrich(wv, Lexicon.from_concepts(concepts))
    gain = np.median([enriched.similarity(*pair) - baseline.similarity(*pair) for pair in pairs[1000:]])
    assert gain > 0.5 if has_pull else gain < 0.1


def test_antonyms_are_not_repelled_in_senses_that_the_corpus_does_not_use():
    wv, pairs = make_other_domain(rare_count=500)
    antonyms = [(STEMS[index], STEMS[index + 2]) for index in range(400, 1200, 4)]
    for left, right in antonyms:
        wv[right] = wv[right] + wv[left]
    concepts = Lexicon.from_concepts({a: {"names": [a, b], "definition": b} for a, b in pairs})
    exclusions = Lexicon.from_pairs(antonyms, relation="Exclusion")

    def compute_similarity(lexicon):
        enriched = enrich(wv, lexicon)
        return np.median([enriched.similarity(*pair) for pair in antonyms])

    baseline = compute_similarity(None)
    assert compute_similarity(exclusions) < baseline - 0.1
    assert compute_similarity(concepts | exclusions) > baseline - 0.03


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([chr(0x4E00 + index) + chr(0x5E00 + index) for index in range(500)], True),
        (STEMS, True),
        (KMERS, False),
        ([f"item_{stem}" for stem in STEMS], False),
    ],
    ids=["no suffixes", "words", "k-mers", "identifiers"],
)
def test_natural_language_is_detected_from_keys_and_counts(keys, expected):
    assert is_natural_language(keys, 1e6 / np.arange(1, len(keys) + 1)) == expected
    assert not is_natural_language(keys, np.full(len(keys), 100.0))


def test_memory_is_linear_when_all_keys_share_a_stem():
    keys = [f"zh:{chr(0x4E00 + index % 3001)}{chr(0x4E00 + index * 7 % 2999)}" for index in range(5000)]
    vectors = normalize_rows(np.random.default_rng(0).standard_normal((5000, 8), np.float32))
    tracemalloc.start()
    find_variants(keys, vectors, np.full(5000, 100.0), None)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 20e6  # one index for each pair of keys would take 200 MB


def test_large_lexicon_is_weaker_without_affix_rules():
    """Both vocabularies have 1,000 listed stems, and 500 other words that are similar to some of them."""
    rng = np.random.default_rng(4)
    stems, noise = rng.normal(size=(2, 1000, VECTOR_SIZE))
    pairs, gains = np.reshape(STEMS[:1000], (-1, 2)).tolist(), []
    for forms in ([f"{stem}lar" for stem in STEMS[:500]], STEMS[1000:1500]):
        wv = make_vectors(STEMS[:1000] + forms, np.r_[stems, (stems + noise)[:500]])
        enriched = enrich(wv, Lexicon.from_groups(pairs))
        gains.append(np.median([enriched.similarity(*pair) - wv.similarity(*pair) for pair in pairs[250:]]))
    assert 0.05 < gains[1] < gains[0] / 2


def test_word_moves_toward_a_concept_that_it_defines_and_toward_a_distant_hypernym():
    wv = make_inflected_vectors("{}lar", 0.2)
    word, defined, ancestor = STEMS[200:203]
    chain = {str(n): {"names": [f"absent{n}"], "links": {"hypernym": [str(n + 1)]}} for n in range(3)}
    chain["0"]["names"] = [word]
    lexicon = Lexicon.from_concepts(chain | {"3": [ancestor], "4": {"names": [defined], "definition": word}})
    before, after = enrich(wv), enrich(wv, lexicon)
    for other in (defined, ancestor):
        assert after[word] @ before[other] > before[word] @ before[other] + 0.005 * VECTOR_SIZE


@pytest.mark.parametrize("is_prefix", [False, True])
def test_hashed_affix_search_agrees_with_string_lookup(is_prefix):
    wv = make_inflected_vectors("ü\U0001f600{}" if is_prefix else "{}ü\U0001f600", 0.2)
    words = [*wv.index_to_key, "", 7, ("a", "tuple"), "\udc80abc"]
    rules = AffixRules(wv.index_to_key, wv.get_normed_vectors(), is_prefix)
    expected = {
        (index, words.index(base), rule)
        for index, word in enumerate(words)
        for rule, base in rules.iter_bases(word)
        if base in words
    }
    assert len(expected) >= 300
    assert set(zip(*rules.find_pairs(words)[:3].tolist(), strict=True)) == expected
