"""Trains the built-in synonym ranker on Wikipedia text and WordNet. Requires scikit-learn.

The training examples come from models of several sizes and settings, each with its own part of the corpus.
They contain no held-out word, so benchmarks.suggestions can test the ranker on those.
"""

import argparse
import inspect
import warnings
import zlib
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.corpora import prepare_corpus, write_corpus
from benchmarks.harness import PAPER_SETTINGS
from benchmarks.run_job import SentenceStream
from gensim_lexicon import Lexicon, LexiconWord2Vec, Relation, load_model
from gensim_lexicon.recipes.settings import choose_small_corpus_settings
from gensim_lexicon.suggestions.concordance import Concordance, find_collocations
from gensim_lexicon.suggestions.features import compute_pair_features
from gensim_lexicon.suggestions.ranker import OPTIONAL_FEATURE_PREFIXES, RankerNetwork
from gensim_lexicon.suggestions.terms import TermVectors, find_candidate_pairs

MODEL_CONFIGS = [  # the number of 1,000-token lines, and the settings
    (17_000, PAPER_SETTINGS),
    (17_000, {}),
    (5_000, choose_small_corpus_settings(5_000_000, skip_gram=False)),
    (4_000, {"sg": 1, **choose_small_corpus_settings(4_000_000, skip_gram=True)}),
    (2_000, choose_small_corpus_settings(2_000_000, skip_gram=False)),
    *[(1_000, choose_small_corpus_settings(1_000_000, skip_gram=False))] * 3,
    (1_000, {}),
    *[(300, choose_small_corpus_settings(300_000, skip_gram=False))] * 3,
]
ENSEMBLE_SIZE, HIDDEN_SIZE = 4, 16  # the networks' logits are averaged
NEGATIVE_KEEP_PROBABILITY = 0.15
ANTONYM_COPY_COUNT = 2  # oversampled, because an antonym is the worst suggestion

type FeatureColumns = dict[str, np.ndarray]


def is_held_out(word: str) -> bool:
    return zlib.crc32(word.encode()) % 10 < 3


@cache
def read_wordnet_pairs(path: str | Path) -> Lexicon:
    """Return WordNet's synonyms and antonyms, in lower case and without scores or concepts."""
    wordnet = Lexicon.from_wordnet(path, hypernym_weight=0).map_words(str.lower)
    return Lexicon.from_pairs([(*pair[:2], None, pair.relation) for pair in wordnet])


def iter_models(corpus: Path, work_directory: Path) -> Iterator[tuple[LexiconWord2Vec, Path]]:
    """Yield each model with its part of the corpus. Both are cached in `work_directory`."""
    lines = iter(SentenceStream(corpus))
    for index, (line_count, settings) in enumerate(MODEL_CONFIGS):
        sentences, model_path = islice(lines, line_count), work_directory / f"ranker-{index}.model"
        corpus_part = write_corpus(model_path.with_suffix(".txt"), sentences)
        deque(sentences, maxlen=0)  # skips the lines of a cached part
        if not model_path.exists():
            LexiconWord2Vec(corpus_file=corpus_part, workers=1, **settings).save(str(model_path))
        yield load_model(model_path), corpus_part


def build_examples(
    model: LexiconWord2Vec, corpus: Path, wordnet: Lexicon
) -> tuple[FeatureColumns, np.ndarray]:
    terms, concordance = TermVectors(model, min_count=10), Concordance(corpus, model.wv)
    terms.add_phrases(concordance, find_collocations(concordance, 10, terms.word_count // 5))
    synonyms = terms.build_graph(wordnet, [Relation.EQUIVALENCE])
    is_trainable = ~np.array(list(map(is_held_out, terms.keys)))
    pairs = find_candidate_pairs(terms, np.flatnonzero(is_trainable & (np.diff(synonyms.indptr) > 0)))
    is_sampled = np.random.default_rng(0).random(len(pairs.left)) < NEGATIVE_KEEP_PROBABILITY
    is_synonym = pairs.is_edge_in(synonyms)
    is_antonym = pairs.is_edge_in(terms.build_graph(wordnet, [Relation.EXCLUSION])) & ~is_synonym
    copy_counts = is_trainable[pairs.right] * np.where(
        is_antonym, ANTONYM_COPY_COUNT, is_synonym | is_sampled
    )
    pairs = pairs.select_subset(np.repeat(np.arange(len(copy_counts)), copy_counts))
    labels = pairs.is_edge_in(synonyms)
    print(f"{corpus.name}: {len(labels):,} pairs, {labels.sum():,} positive", flush=True)
    return compute_pair_features(terms, pairs, concordance), labels


def fit_network(features: FeatureColumns, labels: np.ndarray) -> RankerNetwork:
    from sklearn.neural_network import MLPClassifier

    columns = np.array(list(features.values()), float)
    scales = np.where([column.dtype == bool for column in features.values()], 0.25, columns.std(axis=1))
    network = RankerNetwork(list(features), columns.mean(axis=1), scales, np.zeros(0), np.zeros(0))
    # Each example is repeated with no optional feature group missing, with each one missing, and with all.
    views = [
        {name: column for name, column in features.items() if not name.startswith(missing_prefixes)}
        for missing_prefixes in [(), *zip(OPTIONAL_FEATURE_PREFIXES), OPTIONAL_FEATURE_PREFIXES]
    ]
    inputs, labels = np.vstack([network.build_inputs(view) for view in views]), np.tile(labels, len(views))
    settings = {"alpha": 1, "batch_size": 1024, "max_iter": 15, "learning_rate_init": 3e-3}
    with warnings.catch_warnings(action="ignore"):  # ConvergenceWarning
        ensemble = [
            MLPClassifier(HIDDEN_SIZE, random_state=seed, **settings).fit(inputs, labels)
            for seed in range(ENSEMBLE_SIZE)
        ]
    hidden = np.hstack([np.vstack([mlp.coefs_[0], mlp.intercepts_[0]]) for mlp in ensemble])
    bias = np.mean([mlp.intercepts_[1] for mlp in ensemble]) + np.log(NEGATIVE_KEEP_PROBABILITY)
    output = np.append(np.vstack([mlp.coefs_[1] for mlp in ensemble]) / ENSEMBLE_SIZE, bias)
    return network._replace(hidden=hidden.round(4) + 0, output=output.round(4) + 0)  # + 0 turns -0.0 into 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="53 million tokens of Wikipedia that no benchmark uses")
    parser.add_argument("wordnet", help="WordNet database directory")
    parser.add_argument("--output", default=Path(inspect.getfile(RankerNetwork)).with_suffix(".tsv"))
    parser.add_argument("--work-directory", type=Path, default="work", help="for corpora and models")
    arguments = parser.parse_args()
    wordnet = read_wordnet_pairs(arguments.wordnet)
    models = iter_models(
        prepare_corpus([arguments.corpus], arguments.work_directory), arguments.work_directory
    )
    features, labels = zip(*(build_examples(model, corpus, wordnet) for model, corpus in models), strict=True)
    all_features = {name: np.concatenate([columns[name] for columns in features]) for name in features[0]}
    fit_network(all_features, np.concatenate(labels)).save(arguments.output)


if __name__ == "__main__":
    main()
