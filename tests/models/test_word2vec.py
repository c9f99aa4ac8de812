"""What `LexiconWord2Vec` adds to gensim's interface."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from gensim.models import Word2Vec
from gensim.models.callbacks import CallbackAny2Vec

from gensim_lexicon import Lexicon, LexiconWord2Vec
from gensim_lexicon.lexicon import bind_pairs, select_pairs
from gensim_lexicon.models.kernel_inputs import prepare_trainer
from gensim_lexicon.training.kernel_inputs import build_paraphrase_table
from gensim_lexicon.training.loop import ProgressReporter

SMALL_SETTINGS = {"vector_size": 8, "min_count": 1, "workers": 1}
PPDB = Lexicon.from_pairs(
    [("w1", "w2", 4.0), ("w1", "w3", 3.5), ("w1", "w4", 5.0), ("w5", "w6", 5.0, "Exclusion"), ("w7", "x", 4)],
    source="ppdb",
)


def train_two_epochs(model, corpus, **options):
    return model.train(corpus, total_examples=len(corpus), epochs=2, **options)


def test_signatures_match_gensim():
    def list_positional_parameters(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]

    for name in ("__init__", "scan_vocab", "prepare_vocab", "make_cum_table"):
        assert list_positional_parameters(getattr(LexiconWord2Vec, name)) == list_positional_parameters(
            getattr(Word2Vec, name)
        )
    assert dict(list_positional_parameters(LexiconWord2Vec.train)) == dict(
        list_positional_parameters(Word2Vec.train)
    ) | {"compute_loss": None}
    private = [name for name, _ in list_positional_parameters(Word2Vec._check_training_sanity)]
    assert private == ["self", "epochs", "total_examples", "total_words"]


def test_paraphrases_and_coverage_reflect_settings_and_vocabulary(sentences):
    model = LexiconWord2Vec(sentences, lexicon=PPDB, **SMALL_SETTINGS)
    assert model.paraphrases("w1") == [("w4", 5.0), ("w2", 4.0)]
    assert model.paraphrases("w7") == model.paraphrases("unknown") == []
    coverage = model.coverage
    dropped = coverage.dropped_by_threshold, coverage.dropped_by_relation, coverage.dropped_by_unknown_word
    assert (coverage.read, dropped, coverage.kept) == (5, (1, 1, 1), 2)
    model.threshold = 3.9
    model.build_vocab([["x"]], update=True)
    assert model.paraphrases("w7") == [("x", 4.0)]


def test_unusable_lexicon_error_names_the_cause(sentences):
    with pytest.raises(ValueError, match=r"scores from 3\.5 to 5"):
        LexiconWord2Vec(lexicon=PPDB, threshold=7)
    with pytest.raises(ValueError, match="difference of case"):
        LexiconWord2Vec(sentences, lexicon={"W1": ["W2"]})


def test_injection_probabilities():
    lexicon = Lexicon.from_pairs([(0, 1, 4.0), (0, 2, 1.0), (1, 2, 2.0), (2, 0, 3.0)])
    counts = np.array([10_000.0, 400, 4])
    binding = bind_pairs(select_pairs(lexicon), {0: 0, 1: 1, 2: 2}, counts)
    probabilities = {
        name: build_paraphrase_table(binding, name, counts).probabilities.tolist()
        for name in ("full", "fuzzy", "balanced")
    }
    assert probabilities["full"] == [1, 1, 1, 1]
    assert probabilities["fuzzy"] == [1, 0.25, 1, 1]
    assert probabilities["balanced"] == pytest.approx([200 / 10_000, 15 / 10_000, 15 / 400, 0.5])


@pytest.mark.parametrize("mode", [{}, {"sg": 1}, {"hs": 1, "negative": 0}, {"cbow_mean": 0}], ids=str)
def test_rare_word_gets_the_neighbors_of_its_synonym(mode):
    rng = np.random.default_rng(0)
    corpus = [[f"t{topic}w{i}" for i in rng.integers(8, size=10)] for topic in rng.integers(12, size=1000)]
    corpus.append(["rare"])
    settings = {"vector_size": 20, "sample": 0, "workers": 1, "keep_rare": True} | mode
    model = LexiconWord2Vec(corpus, lexicon={"rare": ["t3w0"]}, **settings)
    assert all(word.startswith("t3w") for word, _ in model.wv.most_similar("rare", topn=5))
    assert model.loss_history[-1] < model.loss_history[0]


@pytest.mark.parametrize("copy_method", ["file", "pickle", "deepcopy"])
def test_copy_continues_training_identically(sentences, tmp_path, copy_method):
    model = LexiconWord2Vec(
        sentences, lexicon=PPDB, threshold={"ppdb": 3}, injection="fuzzy", **SMALL_SETTINGS
    )
    model.save(tmp_path / "model")
    clone = {
        "file": lambda: LexiconWord2Vec.load(tmp_path / "model"),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "deepcopy": lambda: copy.deepcopy(model),
    }[copy_method]()
    assert (type(clone), clone.lexicon, clone.coverage) == (LexiconWord2Vec, PPDB, model.coverage)
    assert train_two_epochs(clone, sentences) == train_two_epochs(model, sentences)
    assert np.array_equal(clone.wv.vectors, model.wv.vectors)
    assert clone.loss_history == model.loss_history


def test_load_accepts_gensim_models_and_rejects_newer_formats(sentences, tmp_path):
    path = str(tmp_path / "model")
    gensim_model = Word2Vec(sentences, **SMALL_SETTINGS)
    gensim_model.save(path)
    model = LexiconWord2Vec.load(path)
    assert np.array_equal(model.wv.vectors, gensim_model.wv.vectors)
    model.lexicon = {"w1": ["w2"]}
    train_two_epochs(model, sentences)
    assert (model.coverage.kept, len(model.loss_history)) == (2, 2)
    gensim_model.gensim_lexicon_state = {"format": 4}
    gensim_model.save(path)
    with pytest.raises(ValueError, match="format 4"):
        LexiconWord2Vec.load(path)


def test_reset_from_does_not_modify_the_source_vocabulary(sentences):
    first, second = (
        LexiconWord2Vec(sentences, **SMALL_SETTINGS),
        LexiconWord2Vec(lexicon=PPDB, **SMALL_SETTINGS),
    )
    second.reset_from(first)
    second.build_vocab([["new"]], update=True)
    assert (len(first.wv), len(first.wv.expandos["count"]), len(second.wv)) == (50, 50, 51)
    assert train_two_epochs(second, sentences)[1] == train_two_epochs(first, sentences)[1] == 4000


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda m: setattr(m.wv, "vectors", m.wv.vectors.astype(float)),
            "wv.vectors must be contiguous float32",
        ),
        (lambda m: setattr(m, "syn1", np.asfortranarray(m.syn1)), "syn1 must be contiguous"),
        (lambda m: setattr(m, "syn1neg", m.syn1neg[:-1]), "syn1neg must be an array of shape"),
        (lambda m: delattr(m, "syn1neg"), "syn1neg must be an array"),
        (lambda m: m.wv.key_to_index.update(w1=999), "key_to_index"),
        (lambda m: m.wv.expandos.pop("sample_int"), "sample_int"),
        (lambda m: m.wv.expandos["count"].fill(-1), "counts must be from 0"),
        (lambda m: m.wv.set_vecattr("w1", "point", m.wv.get_vecattr("w1", "point") + 50), "Huffman"),
        (lambda m: m.syn1.setflags(write=False), "read-only"),
    ],
)
def test_corrupt_arrays_are_rejected_before_training(sentences, corrupt, message):
    model = LexiconWord2Vec(sentences, hs=1, epochs=1, **SMALL_SETTINGS)
    corrupt(model)
    with pytest.raises(ValueError, match=message):
        train_two_epochs(model, sentences)


CHANGES = {
    "window": lambda m: setattr(m, "window", 2),
    "threshold": lambda m: setattr(m, "threshold", 3),
    "lexicon": lambda m: setattr(m, "lexicon", None),
    "count": lambda m: m.wv.set_vecattr("w1", "count", 9000),
    "subsampling": lambda m: m.wv.expandos["sample_int"].fill(2**31),
    "lock": lambda m: m.wv.vectors_lockf.fill(0.5),
    "array": lambda m: setattr(m, "syn1neg", m.syn1neg * 2),
    "vocabulary": lambda m: m.build_vocab([["w1", "x"]], update=True),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_trainer_is_cached_until_a_dependency_changes(sentences, change):
    model = LexiconWord2Vec(sentences, lexicon=PPDB, **SMALL_SETTINGS)
    first = prepare_trainer(model)[0]
    model.wv.vectors[0] = 1
    train_two_epochs(model, sentences)
    assert prepare_trainer(model)[0] is first
    change(model)
    uncached = copy.deepcopy(model)
    assert train_two_epochs(model, sentences) == train_two_epochs(uncached, sentences)
    assert np.array_equal(model.wv.vectors, uncached.wv.vectors)


def test_callbacks_see_current_vectors_and_may_replace_arrays(sentences):
    class ReplacingCallback(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.wv.fill_norms()
            np.testing.assert_allclose(model.wv.norms, np.linalg.norm(model.wv.vectors, axis=1))
            observed.append(model.wv.vectors)
            model.wv.vectors = model.wv.vectors.copy()

    observed = []
    LexiconWord2Vec(sentences, callbacks=[ReplacingCallback()], **SMALL_SETTINGS)
    assert len({vectors.tobytes() for vectors in observed}) == 5


def test_run_interrupted_within_an_epoch_resumes_at_that_batch(
    sentences, write_corpus, tmp_path, monkeypatch
):
    def raise_interrupt(self, stats):
        raise KeyboardInterrupt

    corpus = sentences * 100
    model = LexiconWord2Vec(**SMALL_SETTINGS)
    model.build_vocab(corpus)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProgressReporter, "update", raise_interrupt)
        train_two_epochs(model, corpus, start_alpha=0.04)
    model.save(tmp_path / "model")
    model, learning_rates = LexiconWord2Vec.load(tmp_path / "model"), []
    with pytest.raises(ValueError, match="not the corpus"):
        model.resume([sentence[::-1] for sentence in corpus])
    monkeypatch.setattr(
        ProgressReporter, "update", lambda self, stats: learning_rates.append(model.min_alpha_yet_reached)
    )
    model.resume(write_corpus(corpus))
    assert len(learning_rates) == 3 + 4  # an epoch has four batches
    assert learning_rates == sorted(learning_rates, reverse=True)
    assert learning_rates[0] < 0.03
    assert learning_rates[-1] == pytest.approx(model.min_alpha)


def test_unwritable_checkpoint_raises_before_training(tmp_path):
    with pytest.raises(OSError, match="no directory"):
        LexiconWord2Vec(checkpoint=tmp_path / "missing" / "run")


def test_progress_bar_is_shown_only_in_terminals(sentences, capsys, monkeypatch):
    LexiconWord2Vec(sentences, **SMALL_SETTINGS)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    LexiconWord2Vec(sentences, **SMALL_SETTINGS)
    last = capsys.readouterr().err.split("\r")[-1]
    assert all(part in last for part in ("epoch 5/5", "100%", "remaining", "words/s", "loss"))


def test_sampled_loss_approximates_the_exact_loss(sentences):
    sampled, exact = (
        LexiconWord2Vec(sentences * 20, compute_loss=on, **SMALL_SETTINGS) for on in (False, True)
    )
    assert sampled.loss_history == pytest.approx(exact.loss_history, rel=0.05)
    assert np.array_equal(sampled.wv.vectors, exact.wv.vectors)


TERMS = {"heart attack": ["infarction"], "heart attack risk": ["danger"], "rare term": ["danger"]}
TEXT = ["a heart attack is an infarction", "heart attack risk is danger", "heart", "attack"] * 3 + [
    "rare term"
]


@pytest.mark.parametrize("interface", ["list", "file", "stream", "steps"])
def test_phrases_are_merged_longest_first_within_sentences(interface, write_corpus):
    corpus = [line.split() for line in TEXT] + [["term", "rare"]]
    settings = SMALL_SETTINGS | {"lexicon": TERMS, "phrases": True, "min_count": 2, "sample": 0}
    sources = {"list": [corpus], "file": [None, write_corpus(corpus)], "stream": [np.array(corpus, object)]}
    model = LexiconWord2Vec(*sources.get(interface, []), **settings)
    if interface == "steps":
        model.build_vocab(iter(corpus))
    counts = dict(zip(model.wv.index_to_key, model.wv.expandos["count"], strict=True))
    expected = {"heart_attack": 3, "heart_attack_risk": 3, "heart": 3, "attack": 3, "rare": 2, "term": 2}
    assert counts.items() >= expected.items()
    assert train_two_epochs(model, corpus)[0] == 2 * sum(counts.values())
    assert model.paraphrases("heart attack") == [("infarction", None)]
    assert model.join_phrases(["my", "heart", "attack", "rare", "term"]) == [
        "my",
        "heart_attack",
        "rare",
        "term",
    ]


def test_coverage_counts_pairs_that_require_phrases():
    model = LexiconWord2Vec([line.split() for line in TEXT], lexicon=TERMS | {"a": ["an"]}, **SMALL_SETTINGS)
    assert (model.coverage.kept, model.coverage.rescuable_by_phrases) == (2, 6)


def test_vector_for_handles_rare_and_unknown_lexicon_words(sentences):
    lexicon = {"rare": ["w1"], "unseen": ["w2", "w3", "absent"]}
    model = LexiconWord2Vec([*sentences, ["rare", "other"]], lexicon=lexicon, keep_rare=True)
    assert ["rare" in model.wv, "other" in model.wv, "unseen" in model.wv] == [True, False, False]
    assert np.array_equal(model.vector_for("rare"), model.wv["rare"])
    np.testing.assert_allclose(model.vector_for("unseen"), (model.wv["w2"] + model.wv["w3"]) / 2)
    with pytest.raises(KeyError, match="no paraphrase"):
        model.vector_for("absent")


@pytest.mark.parametrize("keep_rare", [False, True])
def test_phrases_merges_concept_names_without_pairs(keep_rare):
    lexicon = Lexicon.from_concepts({"1": ["car", "auto"], "2": ["fire engine"], "3": ["milk float"]})
    sentences = [["car", "auto", "fire", "engine"]] * 5 + [["milk", "float"]]
    model = LexiconWord2Vec(sentences, lexicon=lexicon, phrases=True, keep_rare=keep_rare, vector_size=4)
    assert set(model.wv.index_to_key) == {"car", "auto", "fire_engine", *["milk_float"] * keep_rare}
    assert model.join_phrases(["a", "fire", "engine"]) == ["a", "fire_engine"]


def test_total_words_may_be_a_float():
    sentences = [["cat", "dog"] * 50] * 1000
    model = LexiconWord2Vec(vector_size=4, workers=2)
    model.build_vocab(sentences)
    assert model.train(sentences, total_words=1e5, epochs=5)[1] == 500_000
