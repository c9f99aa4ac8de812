"""The effect of each step of `enrich`, and what it leaves unchanged."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose, assert_array_equal

from gensim_lexicon import Lexicon, LexiconWord2Vec, RawText, enrich
from gensim_lexicon.embedding.weighting import estimate_counts
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.refine.morphology import find_inflections, find_variants
from gensim_lexicon.refine.space import fit_space
from tests.helpers.language import SENTENCES, STEMS, make_glossary

A, B, C, D = STEMS[:4, 0].tolist()  # from four topics


@pytest.fixture(scope="module")
def model():
    return LexiconWord2Vec(SENTENCES, vector_size=32, sg=1, workers=1)


def make_random_vectors(keys, vector_size=50, seed=0):
    wv = KeyedVectors(vector_size)
    wv.add_vectors(list(keys), np.random.default_rng(seed).normal(size=(len(keys), vector_size)))
    return wv


def compute_gain(model, lexicon, first, second):
    return enrich(model, lexicon).similarity(first, second) - enrich(model).similarity(first, second)


@pytest.mark.parametrize(
    "concepts",
    [
        {"1": [A, B]},
        {"1": {"names": [A], "definition": f"Any ({B.title()}), or unheard-of."}},
        {"1": {"names": [A], "links": {"hypernym": ["2"]}}, "2": [B]},
        {
            "1": {"names": [A], "links": {"hypernym": ["3"]}},
            "2": {"names": [B], "links": {"hypernym": ["3"]}},
            "3": ["absent"],
        },
        {"1": [A, f"{B} unheard"]},
        {"1": {"names": [A.title()], "definition": B}},
    ],
    ids=["names", "definition", "link", "siblings", "several words", "capital"],
)
def test_each_concept_field_increases_similarity(model, concepts, request):
    lexicon = Lexicon.from_concepts(concepts)
    # A word inside a multi-word name has PHRASE_WEIGHT, half the weight of a name, and gains 0.095 to 0.099.
    min_gain = 0.08 if request.node.callspec.id == "several words" else 0.1
    assert compute_gain(model, lexicon, A, B) > min_gain
    assert compute_gain(model, lexicon, f"{A}lar", f"{B}lar") > 0.05
    assert abs(compute_gain(model, lexicon, C, D)) < 0.01


def test_pairs_pass_a_threshold_and_antonyms_repel(model):
    lexicon = Lexicon.from_pairs([(A, B, 4.0), (A, C, 2.0), (C, D, None, "antonym")])
    baseline, enriched = enrich(model), enrich(model, lexicon, threshold=3)
    changes = [enriched.similarity(*pair) - baseline.similarity(*pair) for pair in ((A, B), (C, D))]
    assert changes[0] > 0.1 > -0.1 > changes[1]
    assert enriched.similarity(A, C) < enrich(model, lexicon).similarity(A, C) - 0.05
    assert compute_gain(model, Lexicon.from_pairs([(C, D, None, "antonym")]), C, D) < -0.1


def test_suffix_rules_are_learned(model):
    vectors, _ = fit_space(model.wv.vectors, model.syn1neg, np.arange(len(model.wv)))
    inflections = find_inflections(model.wv.index_to_key, vectors)
    assert {("lar", ""), ("ik", "")} <= set(inflections.rules)
    words = np.array(model.wv.index_to_key)
    assert all(
        form[:6] == base[:6]
        for form, base in zip(words[inflections.inflected], words[inflections.base], strict=True)
    )


def test_rare_inflection_moves_toward_its_morphological_variants(model):
    wv = copy.deepcopy(model.wv)
    wv[f"{A}ik"] = wv[A] + 2 * wv[B]
    wv.set_vecattr(f"{A}ik", "count", 5)
    for vectors, nearer, farther in ((wv, B, A), (enrich(wv), A, B)):
        assert vectors.similarity(f"{A}ik", nearer) > vectors.similarity(f"{A}ik", farther)


@pytest.mark.parametrize(
    "name",
    ["item{}".format, int, lambda n: np.base_repr(n + 4**4, 4).translate(str.maketrans("0123", "ACGT"))],
)
def test_non_language_vectors_are_unchanged(name):
    wv = make_random_vectors([name(number) for number in range(700)])
    wv.vectors += np.repeat(wv.vectors[:35], 20, axis=0)  # similar keys get similar vectors
    assert_allclose(enrich(wv).vectors, wv.vectors, atol=1e-5)


def test_small_lexicon_leaves_unlisted_words_unchanged():
    wv = make_random_vectors(range(2000))
    enriched = enrich(wv, Lexicon.from_groups(np.arange(120).reshape(60, 2).tolist()))
    cosines = (enriched.get_normed_vectors() * wv.get_normed_vectors()).sum(axis=1)
    assert cosines[120:].min() > 0.999 > 0.99 > cosines[:120].max()


@pytest.mark.parametrize("seed", range(5))
def test_cycles_dangling_links_and_zero_vectors_are_handled(seed):
    rng, wv = (
        np.random.default_rng(seed),
        make_random_vectors([f"w{number}" for number in range(30)], 8, seed),
    )
    wv.vectors[rng.integers(30)] = 0
    concepts = {
        f"{number}": {
            "names": [f"w{name}" for name in rng.choice(40, rng.integers(1, 4), replace=False)],
            "links": {"hypernym": [f"{(number + 1) % 20}"], "antonym": [f"{rng.integers(20, 30)}"]},
        }
        for number in range(25)
    }
    before, lexicon = wv.vectors.copy(), Lexicon.from_concepts(concepts)
    enriched = enrich(wv, lexicon, workers=1)
    assert_array_equal(wv.vectors, before)
    assert_array_equal(enriched.vectors, enrich(wv, lexicon, workers=4).vectors)
    assert np.isfinite(enriched.vectors).all()
    norms = np.linalg.norm(before, axis=1)
    assert_allclose(np.linalg.norm(enriched.vectors, axis=1)[norms > 0], norms[norms > 0], rtol=1e-4)


def test_strength_scales_the_lexicon(model):
    pair = STEMS[0, :2].tolist()
    cosines = [
        enrich(model, make_glossary(), strength=strength).similarity(*pair) for strength in (0, 0.5, 1)
    ]
    assert cosines == sorted(set(cosines))
    assert cosines[0] == pytest.approx(enrich(model).similarity(*pair), abs=1e-5)


def test_placeholder_counts_are_replaced_by_zipf_estimates(tmp_path, model):
    model.wv.save_word2vec_format(str(tmp_path / "vectors"))
    counts = estimate_counts(KeyedVectors.load_word2vec_format(str(tmp_path / "vectors")))
    assert counts[0] == pytest.approx(4 * counts[9])
    assert_array_equal(estimate_counts(model.wv), model.wv.expandos["count"])


def test_names_are_case_folded_only_for_a_lowercase_vocabulary():
    table = Lexicon.from_concepts({"1": ["Paris", "IN", "New York"]}).concept_table
    for keys, expected in {
        ("paris", "in", "new_york"): [0, -1, 2],
        ("paris", "IN", "New_York"): [-1, 1, 2],
    }.items():
        assert ConceptBinding(table, make_random_vectors(keys)).name_indices.tolist() == expected


def test_definitions_are_tokenized_like_the_corpus(tmp_path):
    (tmp_path / "text.txt").write_text("L'été, l'hiver. Well known.\n" * 5, "utf-8")
    wv = LexiconWord2Vec(RawText(tmp_path / "text.txt"), vector_size=4).wv
    bags = (
        ConceptBinding(make_glossary().concept_table, wv)
        .count_words(["", "L'ÉTÉ (été)\0", "well-known"])
        .toarray()
    )
    actual = [{wv.index_to_key[index]: count for index, count in enumerate(bag) if count} for bag in bags]
    assert actual == [{}, {"l": 1, "été": 2}, {"well": 1, "known": 1}]


def test_non_finite_vector_error_names_the_key():
    wv = make_random_vectors("abc")
    wv.vectors[1] = np.nan
    with pytest.raises(ValueError, match="'b' has no finite length"):
        enrich(wv)


def test_rule_is_rejected_after_a_stem_letter_where_it_is_imprecise():
    stems = STEMS.ravel().tolist()
    bases = [f"{stem}e" for stem in stems[:100]] + [f"{stem}r" for stem in stems[100:]]
    wv = make_random_vectors(bases + [f"{base}d" for base in bases], 200)
    wv.vectors[120:221] += 0.6 * wv.vectors[:101]  # every pair with "e" is similar, and one with "r"
    wv.vectors[220] = wv.vectors[120] - wv.vectors[0] * 0.6 + wv.vectors[100] * 0.6
    variants = find_variants(wv.index_to_key, wv.get_normed_vectors(), np.full(240, 1000), None)
    assert wv.similarity(bases[100], f"{bases[100]}d") > 0.4
    assert len(variants.base) > 90
    assert variants.base.max() < 100


def test_large_thesaurus_acts_only_as_pairs_in_non_language_data():
    wv, groups = make_random_vectors(range(3000)), np.arange(3000).reshape(-1, 2).tolist()
    wv.vectors[1::2] += wv.vectors[::2]
    from_groups = enrich(wv, Lexicon.from_groups(groups))
    from_pairs = enrich(wv, Lexicon.from_pairs(groups + [group[::-1] for group in groups]))
    assert_allclose(from_groups.vectors, from_pairs.vectors, atol=1e-2)
    assert from_groups.similarity(0, 1) > wv.similarity(0, 1) + 0.02


def test_outlier_pair_is_ignored_in_non_language_data():
    wv = make_random_vectors(range(2000))
    wv.vectors[3::2] += 2 * wv.vectors[2::2]
    enriched = enrich(wv, Lexicon.from_groups(np.arange(2000).reshape(-1, 2).tolist()))
    assert enriched.similarity(0, 1) == pytest.approx(wv.similarity(0, 1), abs=0.01)
    assert enriched.similarity(2, 3) > wv.similarity(2, 3) + 0.02


def test_output_vectors_identify_a_wrong_pair_that_injection_has_made_similar():
    wv, outputs = make_random_vectors(range(2000)), make_random_vectors(range(2000), seed=1).vectors
    wv.vectors[1::2] += 2 * wv.vectors[::2]
    outputs[3::2] += 2 * outputs[2::2]
    model = SimpleNamespace(wv=wv, syn1neg=outputs)
    enriched = enrich(model, Lexicon.from_groups(np.arange(2000).reshape(-1, 2).tolist()))
    assert enriched.similarity(0, 1) == pytest.approx(wv.similarity(0, 1), abs=0.01)
    assert enriched.similarity(2, 3) > wv.similarity(2, 3) + 0.02
