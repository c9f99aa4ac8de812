"""The default against enrich=False, with locked vectors, pretrained vectors, updates and a growing model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from itertools import batched, chain, islice
from time import process_time

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.word2vec import LineSentence

from benchmarks.context import Context
from benchmarks.harness import time_call
from benchmarks.metrics import compute_scores
from benchmarks.tables import Row
from gensim_lexicon import LexiconWord2Vec, RawText

SENTENCE_LENGTH = 25
ONE_PAIR = {"many": ["several"]}

type Sentences = list[list[str]]
type Measures = Iterator[tuple[str, float]]
type ModelFactory = Callable[..., LexiconWord2Vec]


def train_model(model: Word2Vec, sentences: Iterable[list[str]], epochs: int, count: int = 0) -> None:
    model.train(sentences, total_examples=count or len(sentences), epochs=epochs)


def compute_median_cosine(stored: KeyedVectors, wv: KeyedVectors) -> float:
    cosines = (stored.get_normed_vectors() * wv.get_normed_vectors()[: len(stored)]).sum(axis=1)
    return 100 * float(np.median(cosines))


def compute_self_retrieval(stored: KeyedVectors, wv: KeyedVectors) -> float:
    """Return the percentage of stored vectors, in a sample, whose nearest word in `wv` is still their own."""
    indices = np.arange(0, len(stored), len(stored) // 500 + 1)
    return 100 * np.mean((stored.vectors[indices] @ wv.get_normed_vectors().T).argmax(axis=1) == indices)


def measure_quality(wv: KeyedVectors) -> Measures:
    scores = compute_scores(wv)
    yield "Google analogies", scores["analogies"]
    yield "SimLex", scores["simlex999"]


def measure_locks(model: LexiconWord2Vec, sentences: Sentences) -> Measures:
    locked = np.arange(100, min(6100, len(model.wv)), 20)
    model.wv.vectors_lockf = np.ones(len(model.wv), np.float32)
    model.wv.vectors_lockf[locked] = 0
    train_model(model, sentences, 1)
    keys = {model.wv.index_to_key[index] for index in locked}
    neighbors = [key in keys for word in keys for key, _ in model.wv.most_similar(word)]
    yield "% locked among a locked word's neighbors (lower is better)", 100 * np.mean(neighbors)
    yield from measure_quality(model.wv)


def measure_fine_tuning(model: LexiconWord2Vec, sentences: Sentences, lock: float) -> Measures:
    stored, model.wv.vectors_lockf = deepcopy(model.wv), np.full(len(model.wv), lock, np.float32)
    train_model(model, sentences, 1)
    yield "cosine with the pretrained vector, %", compute_median_cosine(stored, model.wv)
    yield "% of pretrained vectors that find their word", compute_self_retrieval(stored, model.wv)
    yield from measure_quality(model.wv)


def measure_update(model: LexiconWord2Vec, sentences: Sentences) -> Measures:
    """Each new word is a renamed copy of a known word, in 20 of its sentences."""
    aliases = {word: f"new{index}" for index, word in enumerate(model.wv.index_to_key[500:3000:5])}
    examples = defaultdict[str, Sentences](list)
    for sentence in sentences:
        for word in sorted(aliases.keys() & sentence):
            examples[word].append([aliases[word] if token == word else token for token in sentence])
    update = [sentence for found in examples.values() for sentence in found[:20]]
    np.random.default_rng(0).shuffle(update)
    model.build_vocab(update, update=True)
    for stage, corpus, epochs in ("at once", update, 5), ("after another epoch", sentences, 1):
        train_model(model, corpus, epochs)
        ranks = np.array([model.wv.rank(alias, word) for word, alias in aliases.items()])
        yield f"% of new words with their original in the top 10, {stage}", 100 * np.mean(ranks <= 10)


def measure_growth(make_model: ModelFactory, sentences: Sentences) -> Measures:
    """Start from 20,000 tokens, and add a fifth of the text so far in each call."""
    start, cosines, retrievals = 20_000 // SENTENCE_LENGTH, [], []
    model = make_model(sentences[:start])
    while chunk := sentences[start : start + start // 5]:
        stored, start = deepcopy(model.wv), start + len(chunk)
        model.build_vocab(chunk, update=True)
        train_model(model, chunk, 5)
        cosines.append(compute_median_cosine(stored, model.wv))
        retrievals.append(compute_self_retrieval(stored, model.wv))
    yield "cosine with the call before, lowest, %", min(cosines)
    yield "cosine with the call before, mean, %", np.mean(cosines)
    yield "% of stored vectors that find their word, mean", np.mean(retrievals)
    yield from measure_quality(model.wv)


def tabulate_cases(context: Context) -> Iterator[Row]:
    """CBOW at default settings on the first million tokens of wiki-17m, with one seed, and a lexicon of one
    pair or WordNet. The pretrained vectors are from another seed. A new word is a renamed copy of a known
    one, and the grown model starts from 20,000 tokens and gains a fifth in each call.
    """
    token_count = context.choose(1_000_000, smoke=30_000)
    tokens = islice(chain.from_iterable(LineSentence(context.prepare_corpus())), token_count)
    sentences = [list(sentence) for sentence in batched(tokens, SENTENCE_LENGTH, strict=False)]
    pretrained = LexiconWord2Vec(sentences, workers=1, seed=9).wv

    def make_pretrained(make_model: ModelFactory) -> LexiconWord2Vec:
        model = make_model(initial_vectors=pretrained)
        model.build_vocab(sentences)
        return model

    cases: dict[str, Callable[[ModelFactory], Measures]] = {
        "300 locked vectors": lambda make: measure_locks(make_pretrained(make), sentences),
        "Pretrained, locks 0.001": lambda make: measure_fine_tuning(make_pretrained(make), sentences, 0.001),
        "Pretrained": lambda make: measure_fine_tuning(make_pretrained(make), sentences, 1),
        "New words": lambda make: measure_update(make(sentences), sentences),
        "Grown": lambda make: measure_growth(make, sentences),
    }
    lexicons = {"One pair": ONE_PAIR, "WordNet": context.choose(context.wordnet, smoke={"the": ["a"]})}

    def measure_case(case: str) -> dict[str, dict[str, float]]:
        return {
            f"{name}, {variant}": dict(
                cases[case](partial(LexiconWord2Vec, lexicon=lexicon, enrich=enrich, workers=1))
            )
            for name, lexicon in lexicons.items()
            for variant, enrich in {"enrich=False": False, "default": None}.items()
        }

    for case in cases:
        columns = context.run_cached(f"one space {case}", partial(measure_case, case))
        for measure in next(iter(columns.values())):
            cells = {title: float(column[measure]) for title, column in columns.items()}
            yield {"Case": case, "Measure": measure} | cells


def tabulate_small_calls(context: Context) -> Iterator[Row]:
    """The median CPU time of a call of `train` on 100 sentences, for a vocabulary of 200,000 words."""
    word_count = context.choose(200_000, smoke=2000)
    counts = {f"w{index}x": 5 + 2_000_000 // (index + 1) for index in range(word_count)}
    sentences = np.random.default_rng(0).choice(list(counts), (100, 10)).tolist()
    path = context.work_directory / "small-call.txt"
    path.write_text("\n".join(map(" ".join, sentences)))
    corpora = {"List, ms": sentences, "LineSentence, ms": LineSentence(path), "RawText, ms": RawText(path)}
    make_model = partial(LexiconWord2Vec, lexicon={"w500x": ["w501x"]}, workers=1)
    models = {
        "gensim": Word2Vec(workers=1),
        "enrich=False": make_model(enrich=False),
        "Default": make_model(),
    }
    for name, model in models.items():
        model.build_vocab_from_freq(dict(counts))
        row: Row = {"Model": name}
        for title, corpus in corpora.items():
            seconds = [time_call(train_model, model, corpus, 1, 100, clock=process_time) for _ in range(11)]
            row[title] = 1000 * float(np.median(seconds))
        yield row
