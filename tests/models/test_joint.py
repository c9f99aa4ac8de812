"""The behavior of JointRcm and RcNet beyond the contract that all models share."""

from collections import Counter

import numpy as np
import pytest
from gensim.models.callbacks import CallbackAny2Vec
from gensim.test.utils import lee_corpus_list

from gensim_lexicon import JointRcm, Lexicon, LexiconWord2Vec, RawText, RcNet, load_model
from gensim_lexicon.lexicon.triples import bind_triples, read_triples
from gensim_lexicon.models.joint import CATEGORY_SAMPLE_SIZE, build_category_edges

SETTINGS = {"vector_size": 16, "workers": 1, "sample": 0}
PAIRS = {"w0": ["w1"], "w2": ["w3"]}
TRIPLES = [(f"w{number}", "next", f"w{number + 25}") for number in range(20)]

for_each_joint_model = pytest.mark.parametrize("cls", [JointRcm, RcNet])


@for_each_joint_model
def test_model_without_edges_matches_word2vec(cls, sentences):
    baseline = LexiconWord2Vec(sentences, sg=cls is RcNet, **SETTINGS)
    for model in (cls(sentences, **SETTINGS), cls(sentences, lexicon=PAIRS, lexicon_weight=0, **SETTINGS)):
        np.testing.assert_array_equal(model.wv.vectors, baseline.wv.vectors)
        assert (model.lexicon_losses, model.loss_history) == ({}, baseline.loss_history)


@pytest.mark.parametrize(
    ("cls", "resources", "objectives"),
    [
        (JointRcm, {"lexicon": PAIRS}, {"prediction", "distance"}),
        (RcNet, {"lexicon": PAIRS, "triples": TRIPLES}, {"relation", "category"}),
    ],
)
def test_each_loss_decreases_and_an_interrupted_run_resumes_exactly(
    cls, resources, objectives, sentences, tmp_path
):
    class InterruptAfterThirdEpoch(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            if len(model.loss_history) == 3:
                raise KeyboardInterrupt

    settings = SETTINGS | resources | {"epochs": 8, "lexicon_weight": 3}
    uninterrupted = cls(sentences, **settings)
    assert uninterrupted.lexicon_losses.keys() == objectives
    assert all(
        len(losses) == 8 and losses[-1] < losses[0] for losses in uninterrupted.lexicon_losses.values()
    )
    with pytest.raises(KeyboardInterrupt):
        cls(sentences, checkpoint=tmp_path / "m", callbacks=[InterruptAfterThirdEpoch()], **settings)
    resumed = load_model(tmp_path / "m").resume(sentences)
    np.testing.assert_array_equal(resumed.wv.vectors, uninterrupted.wv.vectors)
    assert resumed.lexicon_losses == uninterrupted.lexicon_losses


@for_each_joint_model
def test_a_new_weight_or_lexicon_takes_effect(cls, sentences):
    model = cls(sentences, lexicon=PAIRS, lexicon_weight=0, epochs=1, **SETTINGS)
    model.lexicon_weight = 1
    model.train(sentences, total_examples=200, epochs=2)
    model.lexicon = None
    model.train(sentences, total_examples=200, epochs=1)
    assert {len(losses) for losses in model.lexicon_losses.values()} == {2}


@for_each_joint_model
def test_enrichment_preserves_the_raw_vectors_in_a_short_run(cls, sentences):
    models = [
        cls(sentences, lexicon=PAIRS, enrich=enrich, lexicon_weight=50, **SETTINGS)
        for enrich in (True, False)
    ]
    assert models[0].trained_vectors() is not models[0].wv
    for model in models:
        model.train([["w7", "w8", "w9"] * 3], total_examples=1, epochs=1)
    np.testing.assert_array_equal(models[0].trained_vectors().vectors, models[1].wv.vectors)


@for_each_joint_model
def test_invalid_input_raises_a_descriptive_error(cls, sentences, tmp_path):
    with pytest.raises(TypeError, match="takes no injection"):
        cls(injection="full")
    with pytest.raises(ValueError, match="lexicon_weight"):
        cls(lexicon_weight=-1)
    LexiconWord2Vec(sentences, **SETTINGS).save(tmp_path / "m")
    with pytest.raises(AttributeError, match=f"holds a Word2Vec, which {cls.__name__} cannot load"):
        cls.load(tmp_path / "m")


@for_each_joint_model
def test_lexicon_pairs_become_more_similar_on_real_text(cls):
    pairs = [("man", "woman"), ("troops", "forces"), ("told", "said"), ("town", "city"), ("big", "large")]
    lexicon, settings = Lexicon.from_pairs(pairs), SETTINGS | {"sample": 1e-3, "epochs": 4}
    cosines = []
    for weight in (0, 1):
        wv = cls(lee_corpus_list, lexicon=lexicon, lexicon_weight=weight, **settings).wv
        wv.vectors -= wv.vectors.mean(axis=0)
        cosines.append(np.mean([wv.similarity(*pair) for pair in pairs]))
    assert cosines[1] > cosines[0] + 0.1


def test_joint_rcm_is_stable_at_a_high_learning_rate():
    lexicon = Lexicon.from_groups([["said", "told", "added"], ["the", "a"], ["in", "on", "at"]])
    model = JointRcm(lee_corpus_list, lexicon=lexicon, alpha=0.15, negative=25, epochs=2, workers=1)
    assert model.loss_history[1] < model.loss_history[0]


def test_relation_vector_translates_head_to_tail(sentences, tmp_path):
    RcNet(sentences, triples=iter(TRIPLES), epochs=20, **SETTINGS).save(tmp_path / "m")
    model = RcNet.load(tmp_path / "m")
    assert model.relation_vectors.index_to_key == ["next"]
    assert sum(model.predict_tails(head, "next", 1)[0][0] == tail for head, _, tail in TRIPLES) >= 18
    with pytest.raises(KeyError, match=r"no relation 'last'; the model has \['next'\]"):
        model.predict_tails("w0", "last")

    before = model.relation_vectors["next"].copy()
    model.triples = [("w1", "last", "w0")]
    model.train(sentences, total_examples=200, epochs=1)
    assert model.relation_vectors.index_to_key == ["next", "last"]
    np.testing.assert_array_equal(model.relation_vectors["next"], before)


def test_lexicon_links_except_antonyms_become_relations_and_categories(sentences):
    hyponyms = {word: {"links": {"is_a": "a class"}} for word in ("w0", "w1", "w2")}
    others = {"w3": {"links": {"part_of": "w4", "antonym": "w5"}}, "w4": {}, "w5": {}, "a class": {}}
    model = RcNet(sentences, lexicon=Lexicon.from_concepts(hyponyms | others), **SETTINGS)
    assert model.relation_vectors.index_to_key == ["part_of"]
    assert {word for word, _ in model.wv.most_similar("w0", topn=2)} == {"w1", "w2"}


def test_larger_category_has_smaller_edge_weights(sentences):
    wv, sizes = LexiconWord2Vec(sentences, epochs=1, **SETTINGS).wv, {"pair": range(2), "five": range(2, 7)}
    rows = [(f"w{number}", "category", name) for name, numbers in sizes.items() for number in numbers]
    rows += [("many", "narrower", f"w{number}") for number in range(10, 47)]
    edges = build_category_edges(bind_triples(rows, wv))
    totals = np.bincount(edges.heads, edges.weights)
    np.testing.assert_allclose(
        [totals[wv.get_index(word)] for word in ("w0", "w2", "w10")], [1, 1 / 2, 1 / 6]
    )
    pairs = Counter(
        zip(*([int(wv.index_to_key[row][1:]) for row in rows] for rows in edges[:2]), strict=True)
    )
    assert list(pairs.values()) == [1] * (2 + 5 * 4 + 37 * CATEGORY_SAMPLE_SIZE)
    assert all(head != tail and (head < 2, head < 7) == (tail < 2, tail < 7) for head, tail in pairs)


def test_triples_are_normalized_like_the_corpus(tmp_path):
    (tmp_path / "t.txt").write_text("Paris lies in France.\n" * 9)
    model = RcNet(RawText(tmp_path / "t.txt"), triples=[("Paris", "In", "France")], **SETTINGS)
    assert model.predict_tails("paris", "In")


@pytest.mark.parametrize(
    "text",
    [
        "a\tis in\tb\nc\tis in\td\na\tis in\tb\n",
        "\ufeffHead;Relation;Tail\r\na;is in;b\r\n\r\nc; is in ;d\r\n",
        "My facts,,,\nid,object,subject,predicate\n1,b,a,is in\n2,d,c,is in\n",
    ],
)
def test_triples_are_read_from_a_delimited_file(text, tmp_path):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8", newline="")
    assert read_triples(tmp_path / "t.csv") == [("a", "is in", "b"), ("c", "is in", "d")]


@pytest.mark.parametrize(
    ("triples", "message"),
    [
        ("a,r,b\nc,r,\n", "line 2.*no tail"),
        ("a,r,b\n1,c,r,d\n", "line 2.*need a header"),
        ("", "no rows"),
        ([("a", "b")], "must be .head, relation, tail."),
        (["abc"], "must be .head, relation, tail."),
        ([("w0", "r", "unknown")], "nothing in the triples links two words"),
    ],
)
def test_invalid_triples_raise_a_descriptive_error(triples, message, sentences, tmp_path):
    if isinstance(triples, str):
        (tmp_path / "t.csv").write_text(triples)
        triples = tmp_path / "t.csv"
    with pytest.raises((TypeError, ValueError), match=message):
        RcNet(sentences, triples=triples, lexicon=PAIRS)
