"""`Linker`: training, search, evaluation and persistence."""

import copy
import pickle

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon import Lexicon, Linker
from gensim_lexicon.embedding.embedder import build_occurrence_matrix
from gensim_lexicon.linking import Match, search, training
from gensim_lexicon.utils.arrays import normalize_rows
from tests.helpers.ontology import CORPUS, DISORDERS, HELD_OUT, LEXICON, ORGANS

SMALL_SETTINGS = {"vector_size": 32, "workers": 1, "epochs": 1}


@pytest.fixture(scope="module")
def linker():
    return Linker(CORPUS, LEXICON, **SMALL_SETTINGS)


def link_top_ids(linker, *terms):
    return [matches[0].id if matches else None for matches in linker.link(terms)]


def test_word_synonyms_generalize_across_concepts(linker, monkeypatch):
    terms, ids = [f"{ORGANS[o]} {DISORDERS[i]}" for o, i in HELD_OUT], [f"{o}:{i}" for o, i in HELD_OUT]
    assert link_top_ids(linker, *terms) == ids
    monkeypatch.setattr(training, "LEARNING_RATE", 0)
    assert link_top_ids(Linker(CORPUS, LEXICON, **SMALL_SETTINGS), *terms) != ids


def test_only_exact_matches_score_1_and_rank_first(linker):
    assert link_top_ids(linker, "cold", "COLD", "Cold", "A to B", "b-to-a") == [
        "cold",
        "copd",
        "cold",
        "a-to-b",
        "b-to-a",
    ]
    [[exact, *others], [reordered]] = linker.link(["Renal-oedema"], 99)[0], linker.link(["oedema, renal"])[0]
    assert exact == ("kidney:swelling", "kidney swelling", 1.0)
    assert reordered.id == exact.id and 0.99 < reordered.score < 1
    assert len({match.id for match in others} | {exact.id}) == len(others) + 1 > 3
    assert [match.score for match in others] == sorted((match.score for match in others), reverse=True)


def test_unknown_words_lower_the_score_and_misspelled_words_still_link(linker):
    misspelled, padded, unknown, empty = linker.link(
        ["pulmonry insuficiency", "zzzz qqqq lung cancer", "zzzz", ""]
    )
    assert misspelled[0].id == "lung:failure" and padded[0].id == "lung:cancer" and padded[0].score < 0.9
    assert unknown == empty == [] == linker.link(["zzzz qqqq lung cancer"], min_score=0.9)[0]


def test_words_outside_the_lexicon_are_linked_by_cooccurrence():
    corpus = ["his liver failure or xqz", "her brain swelling or vvk", *["it was not so bad at all"] * 20]
    assert link_top_ids(Linker(corpus, LEXICON, **SMALL_SETTINGS), "xqz", "vvk") == [
        "liver:failure",
        "brain:swelling",
    ]


def test_abbreviations_come_from_the_corpus_or_the_caller(linker):
    assert link_top_ids(linker, "RI", "ri", "acute RI") == ["kidney:failure"] * 3
    assert link_top_ids(
        Linker(CORPUS, LEXICON, abbreviations={"RI": "brain cancer"}, **SMALL_SETTINGS), "RI"
    ) == ["brain:cancer"]


@given(st.lists(st.integers(1, 5), min_size=1, max_size=9), st.integers(1, 9), st.integers(0, 99))
def test_search_matches_brute_force(sizes, topn, seed):
    rng, concepts, topn = (
        np.random.default_rng(seed),
        np.repeat(np.arange(len(sizes)), sizes),
        min(topn, len(sizes)),
    )
    ids = np.column_stack([rng.integers(30, size=(len(concepts), 2)), -np.ones_like(concepts)]).ravel()
    vectors, queries, priors = (
        rng.normal(size=shape).astype("f") for shape in [(30, 4), (20, 4), len(sizes)]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "NAME_BLOCK_SIZE", 4)
        best_concepts, scores, centroid_cosines, _ = search.NameIndex(
            ids, concepts, vectors, abs(priors)
        ).find_nearest_concepts(queries, topn)
    name_vectors = normalize_rows(build_occurrence_matrix(ids, 30) @ vectors)
    name_scores = queries @ name_vectors.T
    centroids = normalize_rows(np.add.reduceat(name_vectors, np.cumsum([0, *sizes[:-1]])))
    expected = np.take_along_axis(queries @ centroids.T * abs(priors), best_concepts, 1)
    np.testing.assert_allclose(centroid_cosines, expected, atol=1e-3)
    concept_scores = np.maximum.reduceat(name_scores, np.cumsum([0, *sizes[:-1]]), axis=1) * abs(priors)
    np.testing.assert_allclose(scores, -np.sort(-concept_scores)[:, :topn], atol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(concept_scores, best_concepts, 1), scores, atol=1e-4)


@given(st.lists(st.lists(st.integers(0, 2), max_size=3), min_size=1), st.lists(st.integers(-1, 2)))
def test_name_counts_match_brute_force(names, corpus):
    name_ids = np.array([token for name in names for token in [*name, -1]])
    expected = [
        bool(name) * sum(corpus[i : i + len(name)] == name for i in range(len(corpus))) / names.count(name)
        for name in names
    ]
    assert search.count_name_occurrences(name_ids, np.array([*corpus, -1])).tolist() == expected


def test_notations_of_a_name_link_alike():
    names = [f"collagen type {numeral}" for numeral in ("I", "II", "IV", "X")]
    names += ["factor 7", "factor 8", "age > 65", "age < 65", "%", "trisomy 10", "Sjögren tumor", "tumor"]
    linker = Linker(None, Lexicon.from_concepts({name: [name] for name in names}), **SMALL_SETTINGS)
    terms = ["collagen type 2", "Collagen type-10", "factor VIII", "age <65", "%"]
    expected = ["collagen type II", "collagen type X", "factor 8", "age < 65", "%"]
    assert linker.link(terms) == [[(name, name, 1.0)] for name in expected]
    assert link_top_ids(linker, "type 4 collagen", "sjogren's tumours") == [
        "collagen type IV",
        "Sjögren tumor",
    ]
    assert linker.link(["trisomy X", "tumours"], min_score=1) == [[], []]


def test_match_is_a_triple_with_a_probability():
    match = Match("D1", "flu", 1.0, 0.75)
    assert match == ("D1", "flu", 1.0) == (*match,) and hash(match) == hash(("D1", "flu", 1.0))
    for other in (pickle.loads(pickle.dumps(match)), copy.deepcopy(match), match._replace(name="flu")):
        assert repr(other) == "Match(id='D1', name='flu', score=1.0, probability=0.750)"


def test_probabilities_follow_the_ranks_and_do_not_depend_on_topn(linker):
    terms = ["cold", "renal bleeding", "cancer", "RI"]
    for [best], matches in zip(linker.link(terms), linker.link(terms, 99), strict=True):
        probabilities = [match.probability for match in matches]
        assert probabilities == sorted(probabilities, reverse=True) and 0 < sum(probabilities) < 1.001
        assert best == matches[0] and best.probability == pytest.approx(probabilities[0])
    [[specific], [vague]] = linker.link(["swelling of the liver", "swelling"])
    threshold = (specific.probability + vague.probability) / 2
    assert linker.link(["swelling of the liver", "swelling"], min_probability=threshold) == [[specific], []]


def test_default_probability_is_high_for_synonymous_terms(linker):
    matches = linker.link([f"{ORGANS[organ]} {DISORDERS[disorder]}" for organ, disorder in HELD_OUT])
    assert np.mean([match.probability for [match] in matches]) > 0.8


def test_name_among_other_words_is_more_probable_than_a_fragment(linker):
    [[padded], [fragment]] = linker.link(["Sr. lung cancer (Java) - Kuala Lumpur", "N/A"])
    assert padded.id == "lung:cancer" and padded.probability > fragment.probability


def test_corpus_frequency_decides_between_similar_concepts():
    lexicon = Lexicon.from_concepts({"oak": ["oak table"], "pine": ["pine table"]})
    for wood in ("oak", "pine"):
        assert link_top_ids(Linker([f"{wood} table"] * 300, lexicon, **SMALL_SETTINGS), "table") == [wood]


def test_examples_generalize_and_their_most_frequent_label_overrides_a_name():
    examples = [(f"{organ} growth", f"{organ}:cancer") for organ in ("kidney", "liver", "heart", "brain")]
    examples += [("Cold", "lung:failure"), ("cold", "lung:swelling"), ("COLD", "lung:failure"), ("n/a", None)]
    linker = Linker(CORPUS, LEXICON, examples=examples, **SMALL_SETTINGS)
    assert link_top_ids(linker, "pulmonary growth", "cold") == ["lung:cancer", "lung:failure"]
    assert linker.link(["liver growth"]) == [[("liver:cancer", "liver cancer", 1.0)]]
    assert repr(linker).endswith("names and 7 examples>")


@pytest.mark.parametrize("accuracy", [0.3, 0.9])
def test_examples_calibrate_the_probability(accuracy):
    rng, keys = (
        np.random.default_rng(0),
        [f"{organ}:{disorder}" for organ in ORGANS for disorder in DISORDERS],
    )
    terms = [(f"{key} case {rng.integers(50)}", key) for key in rng.choice(keys, 900).tolist()]
    examples = [(term, key if rng.random() < accuracy else None) for term, key in terms[:700]]
    linker = Linker(None, LEXICON, examples=examples, **SMALL_SETTINGS)
    probabilities = [match.probability for [match] in linker.link([term for term, _ in terms[700:]])]
    assert np.mean(probabilities) == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ("labels.csv", "`examples=` must be a dict"),
        (["ab"], "has 'ab'; expected a term and a concept id"),
        ({}, "`examples=` is empty"),
        ({"flu": "D1"}, "no label is a concept id"),
    ],
)
def test_invalid_examples_are_rejected(examples, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Linker(None, LEXICON, examples=examples)


def test_pretrained_parameter_adds_words_to_those_of_the_corpus(tmp_path):
    wv = KeyedVectors(8)
    wv.add_vectors(["sofa", "couch", "lamp", "light", "rug"], np.eye(8)[[0, 0, 1, 1, 2]])
    wv.save(str(tmp_path / "vectors.kv"))
    lexicon = Lexicon.from_concepts({1: ["sofa"], 2: ["lamp"], 3: ["rug"]})
    linker = Linker(["a round rug (RR)"], lexicon, pretrained=tmp_path / "vectors.kv", **SMALL_SETTINGS)
    assert link_top_ids(linker, "couch", "Light", "RR") == ["1", "2", "3"]


def test_pretrained_vectors_supply_synonyms_and_are_not_modified():
    wv = KeyedVectors(4)
    wv.add_vectors(["Sofa", "couch", "lamp", "light"], np.eye(4)[[0, 0, 1, 1]])
    before = wv.vectors.copy()
    linker = Linker(wv, Lexicon.from_concepts({1: ["sofa"], 2: ["lamp"], 3: ["rug"]}))
    assert link_top_ids(linker, "couch", "Light", "a rug") == ["1", "2", "3"] and (wv.vectors == before).all()
    with pytest.raises(ValueError, match="no word of the lexicon's names"):
        Linker(wv, LEXICON)


@pytest.mark.parametrize("corpus", [None, ["gout", "fever"]])
def test_lexicon_of_single_words_needs_no_context(corpus):
    linker = Linker(corpus, Lexicon.from_concepts({"A": ["gout"], "B": ["asthma"]}), **SMALL_SETTINGS)
    assert link_top_ids(linker, "gout", "asthmatic") == ["A", "B"]


def test_synonym_pairs_become_concepts(tmp_path):
    (tmp_path / "solr").write_text("sofa, couch\nsettee => sofa\ntelly, tv => television\n")
    lexicon = Lexicon.from_solr(tmp_path / "solr") | Lexicon.from_dict({"car": ["auto", "motor"]})
    results = Linker(None, lexicon, **SMALL_SETTINGS).link(["settee", "tv", "motor", "car"], 2, min_score=1)
    assert [[match.name for match in matches] for matches in results] == [
        ["sofa"],
        ["television"],
        ["car"],
        ["car"],
    ]
    with pytest.raises(ValueError, match="nothing to link to"):
        Linker(None, Lexicon.from_pairs([("hot", "cold")], relation="Exclusion"))


def test_evaluate_reports_precision_and_recall_per_threshold(linker, caplog):
    answers = {"lung cancer": "lung:cancer", "cold": ["copd", "typo"], "RI": "kidney:failure", "zzzz": "typo"}
    rows = linker.evaluate(answers | {"heart cancer": None, "qqqq": float("nan")}).records()
    assert list(rows[0].values()) == [1.0, 3, 1 / 3, 1 / 4, 1 / 2]
    assert list(rows[-1].values()) == [0.0, 4, 2 / 4, 2 / 4, 1 / 2]
    row = linker.evaluate(answers.items(), by="probability").records()[-1]
    assert row["min_probability"] == 0 and row["recall"] == 2 / 4
    assert "1 labels are not concept ids" in caplog.text
    with pytest.raises(ValueError, match="ids look like 'kidney:cancer'"):
        linker.evaluate({"cold": "D1"})


@pytest.mark.parametrize("seed", range(3))
def test_held_out_names_are_removed_with_their_case_variants(seed):
    concepts = {str(n): [f"name {n}", f"alias {n}", f"ALIAS {n}", f"shared {n // 2}"] for n in range(150)}
    remaining, answers = Linker.withhold(Lexicon.from_concepts(concepts), seed)
    assert {name.lower() for name in remaining.names}.isdisjoint(map(str.lower, answers))
    assert [] in answers.values() and any(answers.values())
    for name, ids in answers.items():
        assert sorted(ids) == sorted(key for key in remaining.concepts if name in concepts[key])
    assert all(concept.name == f"name {key}" for key, concept in remaining.concepts.items())


def test_loaded_unpickled_and_retrained_linkers_give_equal_results(linker, tmp_path):
    linker.save(tmp_path / "linker")
    terms = ["RI", "COLD", "hepatik oedema"]
    for other in (
        Linker.load(tmp_path / "linker"),
        pickle.loads(pickle.dumps(linker)),
        Linker(CORPUS, LEXICON, **SMALL_SETTINGS),
    ):
        assert repr(other.link(terms, 3)) == repr(linker.link(terms, 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {"format": 3}, "has format 3"),
        (lambda state: {"name_words": np.where(state["name_words"] < 0, -1, 10**6).astype("i")}, "corrupt"),
        (lambda state: {"name_concepts": state["name_concepts"][::-1]}, "corrupt"),
        (lambda state: {"vectors": "text"}, "corrupt"),
        (lambda state: {"vectors": state["vectors"][1:]}, "array vectors has shape"),
        (lambda state: {"name_words": state["name_words"].astype(np.int64)}, "has dtype int64"),
        (lambda state: {"name_words": state["name_words"][:-1]}, "each ending in -1"),
    ],
)
def test_load_rejects_a_corrupt_file(linker, tmp_path, monkeypatch, change, message):
    monkeypatch.setattr(linker, "_state", linker._state | change(linker._state))
    linker.save(tmp_path / "linker")
    with pytest.raises(ValueError, match=message):
        Linker.load(tmp_path / "linker")


def test_load_rejects_other_file_types(tmp_path):
    LEXICON.save(tmp_path / "lexicon")
    (tmp_path / "pickle").write_bytes(pickle.dumps([1]))
    for name in ("lexicon", "pickle"):
        with pytest.raises(ValueError, match=r"not written by Linker\.save"):
            Linker.load(tmp_path / name)
