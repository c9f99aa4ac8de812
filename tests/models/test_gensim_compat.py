"""A subclass that overrides one of gensim's methods has it called, or gets an error that names it."""

import inspect
from functools import partial

import pytest
from gensim.models import FastText, Word2Vec

from gensim_lexicon import LexiconFastText, LexiconWord2Vec
from gensim_lexicon.models.gensim_compat import TRAINING_HOOKS

SMALL_SETTINGS = {"vector_size": 8, "min_count": 1, "epochs": 1, "workers": 1}
METHODS = [name for name, member in vars(Word2Vec).items() if inspect.isfunction(member)]


def make_spy_class(base, method, calls):
    def record_call(self, *args, **kwargs):
        calls.append((args, kwargs))
        return getattr(base, method)(self, *args, **kwargs)

    return type("Spy", (base,), {method: record_call})


@pytest.mark.parametrize("interface", ["sentences", "corpus_file"])
@pytest.mark.parametrize("classes", [(Word2Vec, LexiconWord2Vec), (FastText, LexiconFastText)])
def test_every_method_that_gensim_calls_is_called(classes, interface, sentences, write_corpus):
    text = {interface: sentences[:9] if interface == "sentences" else str(write_corpus(sentences[:9]))}
    settings = SMALL_SETTINGS | text | ({"bucket": 50} if FastText in classes else {})
    ignored, called_count = [], 0
    for method in METHODS:
        gensim_calls, our_calls = [], []
        for base, calls in zip(classes, (gensim_calls, our_calls), strict=True):
            make_spy_class(base, method, calls)(**settings)
        called_count += bool(gensim_calls)
        ignored += [method] if gensim_calls and not our_calls else []
    assert ignored == [] and called_count > 15


def test_subclass_can_generate_sentences_in_do_train_job():
    class SentenceGenerator(LexiconWord2Vec):
        def _do_train_job(self, sentences, alpha, inits):
            return super()._do_train_job([["a", "b"] * 5 for _ in sentences], alpha, inits)

    model = SentenceGenerator(sample=0, **SMALL_SETTINGS)
    model.build_vocab([["a", "b"]])
    assert model.train(iter([[0]] * 3), total_examples=3, epochs=1)[0] == 30


def test_instance_attribute_override_is_called(sentences):
    model, calls = LexiconWord2Vec(sentences, **SMALL_SETTINGS), []
    model._get_next_alpha = partial(lambda *progress: calls.append(progress) or 0.01)
    model.train(sentences, total_examples=200, epochs=1)
    assert calls


@pytest.mark.parametrize("hook", TRAINING_HOOKS)
def test_overridden_hook_with_a_lexicon_raises(hook, sentences):
    with pytest.raises(TypeError, match=f"Spy overrides {hook},.*lexicon"):
        make_spy_class(LexiconWord2Vec, hook, [])(sentences, lexicon={"w1": ["w2"]})


@pytest.mark.parametrize("method", ["build_vocab", "scan_vocab", "train"])
def test_override_receives_the_original_corpus(method, sentences):
    calls = []
    make_spy_class(LexiconWord2Vec, method, calls)(sentences, **SMALL_SETTINGS)
    assert calls[0][1]["corpus_iterable"] is sentences
