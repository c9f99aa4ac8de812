"""The defects of gensim's Word2Vec that docs/from-gensim.md lists: one test per table row, in order."""

import gzip
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec

from gensim_lexicon import LexiconWord2Vec, evaluate
from gensim_lexicon.kernels.builds import choose_build, load_kernel

SETTINGS = {"vector_size": 8, "min_count": 1, "sample": 0}


def make_model(corpus=None, corpus_file=None, **settings):
    model = LexiconWord2Vec(**SETTINGS | settings)
    model.build_vocab(corpus, corpus_file)
    return model


def train_model(model, corpus=None, corpus_file=None, epochs=1, **options):
    return model.train(corpus, corpus_file, total_words=model.corpus_total_words, epochs=epochs, **options)


def find_untrained_words(model, corpus=None, corpus_file=None):
    before = model.wv.vectors.copy()
    assert train_model(model, corpus, corpus_file, epochs=2) == (2 * model.corpus_total_words,) * 2
    return [model.wv.index_to_key[i] for i in np.flatnonzero((model.wv.vectors == before).all(axis=1))]


def make_tokens(count, word_count=1000):
    return [f"w{i % word_count}" for i in range(count)]


@pytest.fixture
def kernel_calls(monkeypatch):
    """The (ids, indices, alpha, end_alpha, seed) of each batch that reaches the kernel."""
    calls, module = [], load_kernel(choose_build(8))
    kernel_class = module.Kernel

    class RecordingKernel:
        def __init__(self, *arguments):
            self.kernel = kernel_class(*arguments)

        def __getattr__(self, name):
            return getattr(self.kernel, name)

        def train(self, *arguments):
            calls.append(arguments)
            return self.kernel.train(*arguments)

    monkeypatch.setattr(module, "Kernel", RecordingKernel)
    return calls


@pytest.mark.parametrize("length", [10_000, 150_000])
def test_the_end_of_a_long_sentence_is_trained(length):
    corpus = [make_tokens(length) + ["x", "y"] * 50]
    assert find_untrained_words(make_model(corpus), corpus) == []


def test_batch_words_does_not_affect_the_result():
    corpus = [make_tokens(40_000)]
    small, large = (LexiconWord2Vec(corpus, batch_words=n, workers=1, **SETTINGS) for n in (100, 40_000))
    assert np.array_equal(small.wv.vectors, large.wv.vectors)
    assert find_untrained_words(make_model(corpus, batch_words=40_000), corpus) == []


def test_long_line_without_a_newline_is_trained_completely(tmp_path):
    path = tmp_path / "text8"
    path.write_text(" ".join([*make_tokens(200_000), "x", "y", "x"]))
    assert find_untrained_words(make_model(corpus_file=path), corpus_file=path) == []


@pytest.mark.parametrize("workers", [2, 3, 8])
def test_each_token_of_a_file_is_trained_once_per_epoch(workers, write_corpus, kernel_calls):
    path = write_corpus([[f"w{line}"] * (1 + line % 300) for line in range(2000)])
    model = make_model(corpus_file=path, workers=workers)
    train_model(model, corpus_file=path)
    trained = np.concatenate([indices[ids[ids >= 0]] for ids, indices, *_ in kernel_calls])
    assert len(kernel_calls) > 3
    assert np.array_equal(np.bincount(trained), model.wv.expandos["count"])


def test_learning_rate_follows_overall_progress(write_corpus, kernel_calls):
    path = write_corpus([make_tokens(100)] * 3000)
    LexiconWord2Vec(corpus_file=path, workers=4, epochs=2, alpha=0.04, min_alpha=0.01, **SETTINGS)
    calls = sorted(kernel_calls, key=lambda call: -call[2])
    progress = np.cumsum([0] + [np.count_nonzero(call[0] >= 0) for call in calls]) / 600_000
    assert [call[2] for call in calls] + [calls[-1][3]] == pytest.approx(0.04 - 0.03 * progress)


def test_a_bom_and_unicode_spaces_are_not_parts_of_words(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("one two\u00a0three\r\n" * 20, encoding="utf-8-sig")
    model = make_model(corpus_file=path)
    assert set(model.wv.index_to_key) == {"one", "two", "three"}
    assert find_untrained_words(model, corpus_file=path) == []


def test_compressed_file_is_read_and_invalid_bytes_report_their_line(tmp_path):
    path = tmp_path / "corpus.txt.gz"
    path.write_bytes(gzip.compress(b"a b\n" * 10))
    assert LexiconWord2Vec(corpus_file=path, **SETTINGS).corpus_total_words == 20
    path.write_bytes(gzip.compress(b"a b\n" * 700_000 + "café\n".encode("latin-1")))
    with pytest.raises(ValueError, match=r"corpus\.txt\.gz, line 700001: not UTF-8"):
        LexiconWord2Vec(corpus_file=path)


def test_exhausted_iterator_is_an_error(sentences):
    with pytest.raises(TypeError, match="pass a list"):
        LexiconWord2Vec(map(list, sentences))
    generator = (sentence for sentence in sentences)
    model = make_model(generator)
    with pytest.raises(ValueError, match=r"exhausted.*pass a list"):
        train_model(model, generator)


def test_strings_for_sentences_are_an_error():
    with pytest.raises(TypeError, match=r"sentence 2 .*sentence\.split\(\)"):
        LexiconWord2Vec([["fine"], "the cat sat"])
    with pytest.raises(TypeError, match="corpus_file="):
        LexiconWord2Vec("corpus.txt")


def test_corpus_errors_and_array_sentences_do_not_deadlock(sentences):
    class FailsOnSecondPass:
        pass_count = 0

        def __iter__(self):
            self.pass_count += 1
            yield from sentences * 100
            if self.pass_count == 2:
                raise ConnectionError("gone")

    with pytest.raises(ConnectionError, match="gone"):
        LexiconWord2Vec(FailsOnSecondPass(), **SETTINGS)
    from_arrays = LexiconWord2Vec([np.array(sentence) for sentence in sentences], **SETTINGS)
    assert np.array_equal(from_arrays.wv.vectors, LexiconWord2Vec(sentences, **SETTINGS).wv.vectors)
    with pytest.raises(ValueError, match="window"):
        LexiconWord2Vec(sentences, window=0)


@pytest.mark.parametrize(
    "setting",
    [
        *(
            {"workers": -1},
            {"workers": 0},
            {"negative": -1},
            {"negative": 0},
            {"vector_size": 0},
            {"epochs": 0},
        ),
        *({"alpha": -1}, {"alpha": float("nan")}, {"sample": -1}, {"window": "5"}, {"injection": "all"}),
    ],
    ids=str,
)
def test_invalid_settings_are_rejected_before_the_corpus_is_read(setting):
    class UnreadableCorpus:
        def __iter__(self):
            pytest.fail("the corpus was read")

    with pytest.raises(ValueError, match=next(iter(setting))):
        LexiconWord2Vec(UnreadableCorpus(), **setting)


def test_ctrl_c_stops_the_threads_within_their_batch(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    corpus = [make_tokens(1000)] * 300
    # One batch at these settings would take longer than the whole test suite.
    model = make_model(corpus, sg=1, window=500, negative=2000, alpha=1e-4)
    interrupt = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        train_model(model, corpus)
    stopped = model.syn1neg.copy()
    assert stopped.any()
    assert model.wv.most_similar("w1")
    assert np.array_equal(model.syn1neg, stopped)


@pytest.mark.parametrize("workers", [1, 4])
def test_the_loss_is_an_exact_sum(workers):
    # With alpha=0 every score stays 0, so each output costs log(2). The total exceeds 2**27.
    corpus = [["a", "b"] * 500] * 140
    model = LexiconWord2Vec(
        **SETTINGS, negative=1400, alpha=0, min_alpha=0, compute_loss=True, workers=workers
    )
    model.build_vocab_from_freq({"a": 1, "b": 1, "negative": 10**18})
    model.syn1neg[:] = 0
    model.train(corpus, total_examples=140, epochs=1)
    assert model.get_latest_training_loss() == pytest.approx(140_000 * 1401 * np.log(2), rel=1e-6)
    assert model.get_latest_training_loss() > 2**27
    assert model.loss_history == pytest.approx([1401 * np.log(2)])


@pytest.mark.parametrize("mode", [{}, {"sg": 1}, {"hs": 1, "negative": 0}], ids=str)
def test_divergence_is_an_error(sentences, mode):
    with pytest.raises(FloatingPointError, match="diverged"):
        LexiconWord2Vec(sentences, alpha=100, **mode)
    model = make_model(sentences, **mode)
    model.wv.vectors[3, 0] = np.nan
    with pytest.raises(FloatingPointError, match="diverged"):
        train_model(model, sentences)
    assert np.isnan(model.wv.vectors).sum() == 1


def test_read_only_memory_map_is_rejected(sentences, tmp_path):
    LexiconWord2Vec(sentences, **SETTINGS).save(tmp_path / "model", sep_limit=10)
    with pytest.raises(ValueError, match='mmap="c"'):
        train_model(LexiconWord2Vec.load(tmp_path / "model", mmap="r"), sentences)
    assert find_untrained_words(LexiconWord2Vec.load(tmp_path / "model", mmap="c"), sentences) == []


def test_lock_factors_are_validated_and_padded(sentences):
    model = make_model(sentences, lexicon={"w1": ["w2"]})
    model.wv.vectors_lockf = np.array([word != "w2" for word in model.wv.index_to_key], np.float64)
    assert find_untrained_words(model, sentences) == ["w2"]
    extended_corpus = [*sentences, ["new", "words"]]
    model.build_vocab(extended_corpus, update=True)
    assert find_untrained_words(model, extended_corpus) == ["w2"]
    for invalid in (np.ones(7), np.ones(0), np.full(52, np.nan), "locked"):
        model.wv.vectors_lockf = invalid
        with pytest.raises(ValueError, match="vectors_lockf"):
            train_model(model, extended_corpus)


def test_training_starts_from_pretrained_vectors(sentences):
    pretrained = KeyedVectors(8)
    pretrained.add_vectors(["w1", "elsewhere"], np.ones((2, 8)))
    assert (make_model(sentences, initial_vectors=pretrained).wv["w1"] == 1).all()
    adapted = LexiconWord2Vec(sentences, initial_vectors=pretrained, **SETTINGS)
    assert 0 < np.abs(adapted.wv["w1"] - 1).max() < 0.5
    assert (pretrained.vectors == 1).all()
    with pytest.raises(ValueError, match="vector_size=8"):
        LexiconWord2Vec(initial_vectors=pretrained)
    with pytest.raises(ValueError, match="none of the corpus's words"):
        make_model([["a", "b"]], initial_vectors=pretrained)


def test_pathlib_paths_work(sentences, write_corpus, tmp_path):
    model = LexiconWord2Vec(corpus_file=write_corpus(sentences), **SETTINGS)
    model.save(tmp_path / "model")
    assert np.array_equal(LexiconWord2Vec.load(tmp_path / "model").wv.vectors, model.wv.vectors)


def test_failed_save_preserves_the_previous_file_and_the_model(sentences, tmp_path):
    model = LexiconWord2Vec(sentences, **SETTINGS)
    model.save(tmp_path / "model", sep_limit=10)
    saved = model.wv.vectors.copy()
    train_model(model, sentences)
    model.comment = lambda: "cannot be pickled"
    with pytest.raises((pickle.PicklingError, AttributeError)):
        model.save(tmp_path / "model", sep_limit=10)
    assert np.array_equal(Word2Vec.load(str(tmp_path / "model")).wv.vectors, saved)
    assert find_untrained_words(model, sentences) == []


def test_gensim_loads_a_saved_model_without_this_package(sentences, tmp_path):
    LexiconWord2Vec(sentences, lexicon={"w1": ["w2"]}, relations=["Unlabelled"]).save(tmp_path / "model")
    script = (
        "import sys; sys.modules['gensim_lexicon'] = None\n"
        "from gensim.models import Word2Vec\n"
        "model = Word2Vec.load('model')\n"
        "print(type(model).__name__, model.train([['w1', 'w2']], total_words=2, epochs=1)[1])"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["Word2Vec", "2"], result.stderr


def test_phrase_keys_contain_no_spaces(tmp_path):
    lexicon = {"heart attack": ["infarction"], "stroke": ["brain attack"]}
    corpus = [["heart", "attack", "infarction", "stroke"]] * 5
    model = LexiconWord2Vec(corpus, lexicon=lexicon, phrases=True, keep_rare=True)
    model.wv.save_word2vec_format(str(tmp_path / "vectors.txt"))
    exported = KeyedVectors.load_word2vec_format(str(tmp_path / "vectors.txt"))
    assert set(exported.index_to_key) == {"heart_attack", "infarction", "stroke"}


def test_evaluation_reports_its_coverage(tmp_path):
    wv = KeyedVectors(3)
    wv.add_vectors(list("abcde"), np.array([[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [0, -1, 0]]))
    (tmp_path / "questions.txt").write_text(": all\na b c d\n" + "a b c unknown\n" * 9)
    total = evaluate(wv, analogies=tmp_path / "questions.txt", similarity=None).analogies.total
    assert (total.score, total.coverage) == (1, 0.1)


def test_an_empty_vocabulary_names_min_count():
    with pytest.raises(RuntimeError, match="min_count=5"):
        LexiconWord2Vec([["seen", "once"]])


def test_an_empty_corpus_is_named():
    with pytest.raises(RuntimeError, match="the corpus has no words"):
        LexiconWord2Vec([])


@pytest.mark.parametrize("corpus", [[["cat"], ["dog"]] * 5, [["cat", f"rare{index}"] for index in range(5)]])
def test_first_run_without_a_prediction_is_an_error(corpus):
    with pytest.raises(ValueError, match="has two words of the vocabulary"):
        LexiconWord2Vec(corpus)


def test_online_call_without_a_prediction_is_not_an_error():
    model = LexiconWord2Vec(sample=0)
    model.build_vocab([["cat", "dog"]] * 5)
    assert model.train([["cat"]], total_examples=1, epochs=1) == (1, 1)
    assert model.train([["cat"]] * 20, total_examples=20, epochs=1) == (20, 20)


@pytest.mark.parametrize(
    ("name", "value"), [("seed", -1), ("seed", "abc"), ("hs", "x"), ("sg", [1]), ("max_final_vocab", "x")]
)
def test_invalid_constructor_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"{name}.* must be"):
        LexiconWord2Vec(**{name: value})


@pytest.mark.parametrize("event", ["on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end"])
def test_stop_iteration_from_a_callback_propagates(event):
    callback = CallbackAny2Vec()
    setattr(callback, event, lambda model: next(iter(())))
    with pytest.raises(StopIteration):
        LexiconWord2Vec([["cat", "dog"]] * 5, callbacks=[callback])


def test_load_accepts_rethrow(tmp_path):
    LexiconWord2Vec([["cat", "dog"]] * 5).save(tmp_path / "model")
    assert len(LexiconWord2Vec.load(tmp_path / "model", rethrow=True).wv) == 2


def test_training_leaves_no_thread_or_process():
    script = """
import threading
from multiprocessing.resource_tracker import _resource_tracker
from gensim_lexicon import LexiconWord2Vec
LexiconWord2Vec([["cat", "dog"]] * 50_000, epochs=1, progress=True)
print(threading.active_count(), _resource_tracker._pid)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["1", "None"]


def test_resumed_run_matches_an_uninterrupted_run(sentences, tmp_path):
    class ExitAfterSecondEpoch(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            if len(model.loss_history) == 2:
                raise SystemExit

    settings = SETTINGS | {"lexicon": {"w1": ["w2"]}, "workers": 1}
    with pytest.raises(SystemExit):
        LexiconWord2Vec(
            sentences, checkpoint=tmp_path / "run", callbacks=[ExitAfterSecondEpoch()], **settings
        )
    resumed, uninterrupted = LexiconWord2Vec.load(tmp_path / "run"), LexiconWord2Vec(sentences, **settings)
    resumed.resume(sentences)
    for model in (resumed, LexiconWord2Vec.load(tmp_path / "run")):
        assert np.array_equal(model.wv.vectors, uninterrupted.wv.vectors)
        assert model.loss_history == uninterrupted.loss_history
