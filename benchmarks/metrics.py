"""Quality metrics of word vectors, as percentages, and removal of test pairs from a lexicon."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon import Lexicon, evaluate
from gensim_lexicon.evaluation import GOOGLE_ANALOGIES, SIMLEX999
from gensim_lexicon.evaluation.benchmarks import Benchmarks

type Metrics = dict[str, float]
type WordPair = tuple[str, str]


def compute_scores(wv: KeyedVectors, similarity: Sequence[Any] = (SIMLEX999,)) -> Metrics:
    """Return the analogy accuracies, and the Spearman correlation on each `similarity` dataset."""
    result = evaluate(wv, similarity=similarity)
    analogies = result.analogies
    parts = {"analogies": analogies.total, "semantic": analogies.semantic, "syntactic": analogies.syntactic}
    return {name: 100 * part.score for name, part in (parts | dict(result.similarity)).items()}


def read_test_pairs(similarity: Any = SIMLEX999) -> Sequence[WordPair]:
    """Return the word pairs of the Google analogies and of the `similarity` datasets."""
    return Benchmarks.read(GOOGLE_ANALOGIES, similarity).list_word_pairs()


def remove_pairs_and_links(lexicon: Lexicon, pairs: Iterable[tuple[Hashable, Hashable]]) -> Lexicon:
    """Return a lexicon in which no pair, concept or link connects the words of `pairs`, ignoring case."""
    excluded = {frozenset(str(word).lower() for word in pair) for pair in pairs}
    matches = [pair for pair in lexicon if frozenset(str(word).lower() for word in pair[:2]) in excluded]
    lexicon = lexicon.without(matches)
    table = lexicon.concept_table
    names = [
        [str(table.names[index]).lower() for index in name_indices]
        for name_indices in np.split(table.senses.name, table.starts[1:-1])
    ]
    is_kept = [
        not any(frozenset((a, b)) in excluded for a in names[source] for b in names[target])
        for source, target in zip(*table.links[:2], strict=True)
    ]
    concepts = replace(table, all_links=table.links.take(np.array(is_kept, bool)), missing_ids=[])
    return lexicon._select_rows(np.arange(len(lexicon)), concepts)
