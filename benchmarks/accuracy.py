"""Accuracy on a small corpus, where approximations cost the most, compared with gensim."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from gensim.models import Word2Vec
from scipy.stats import sem

from benchmarks.context import Context
from benchmarks.corpora import SAMPLE_CORPUS, prepare_corpus
from benchmarks.harness import SOFTMAX_SETTINGS, WORKERS
from benchmarks.jobs import score_vectors
from benchmarks.metrics import Metrics
from benchmarks.run_job import SentenceStream
from benchmarks.tables import Row
from gensim_lexicon import LexiconWord2Vec

SEED_COUNT = 8
SETTINGS = {"Hierarchical softmax": SOFTMAX_SETTINGS, "Negative sampling": {}}
CASES = [
    ("Hierarchical softmax", "sentences"),
    ("Hierarchical softmax", "corpus_file"),
    ("Negative sampling", "corpus_file"),
]


def tabulate_small_corpus(context: Context) -> Iterator[Row]:
    """gensim's two interfaces have different learning rate schedules, so they give different scores."""
    max_tokens = context.choose(None, smoke=30_000)
    corpus = prepare_corpus([SAMPLE_CORPUS], context.work_directory, max_tokens=max_tokens)
    inputs = {"sentences": list(SentenceStream(corpus)), "corpus_file": str(corpus)}

    def train_and_score(model_class: type, objective: str, interface: str, seed: int) -> Metrics:
        model = model_class(
            **{interface: inputs[interface]}, seed=seed, workers=WORKERS, **SETTINGS[objective]
        )
        return score_vectors(context, model.wv)

    def score_seeds(model_class: type, *case: str) -> Iterator[Metrics]:
        for seed in range(1, context.choose(SEED_COUNT, smoke=2) + 1):
            key = f"small corpus: {model_class.__name__}, {case}, {seed}"
            yield context.run_cached(key, partial(train_and_score, model_class, *case, seed))

    for objective, interface in CASES:
        sides = [list(score_seeds(cls, objective, interface)) for cls in (LexiconWord2Vec, Word2Vec)]
        for metric in ("SimLex", "MEN"):
            ours, gensim = ([run[metric] for run in runs] for runs in sides)
            yield {
                "CBOW": objective,
                "Input": f"`{interface}`",
                "Metric": metric,
                "Ours": np.mean(ours),
                "gensim": np.mean(gensim),
                "Standard error of the difference": np.hypot(sem(ours), sem(gensim)),
            }
