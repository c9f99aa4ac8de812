"""Precision of `suggest_synonyms` and of `doubtful_pairs`, on the wiki-17m model without a lexicon."""

from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks.context import Context
from benchmarks.jobs import get_ppdb_path
from benchmarks.make_ranker import is_held_out, read_wordnet_pairs
from benchmarks.metrics import WordPair
from benchmarks.tables import Row
from gensim_lexicon import Lexicon, LexiconWord2Vec, Relation, doubtful_pairs, suggest_synonyms
from gensim_lexicon.lexicon.normalization import NormalizedLexicon
from gensim_lexicon.suggestions.terms import TermVectors

QUERY_WORD_COUNT, PRECISION_CUTOFF = 2000, 200


def tabulate_precision(context: Context) -> Iterator[Row]:
    """Query words have rank 100 to 20,000 and a synonym in WordNet. The ranker was not trained on them."""
    model, wordnet = context.load_paper_model(), read_wordnet_pairs(context.wordnet_directory)
    terms = TermVectors(model, 10)
    synonyms = {pair[:2] for pair in wordnet if pair.relation == Relation.EQUIVALENCE}
    has_synonym = np.diff(terms.build_graph(wordnet, [Relation.EQUIVALENCE]).indptr) > 0
    words = [word for word in np.array(terms.keys)[has_synonym] if 100 <= terms.get_index(word) < 20_000]
    queries = (
        np.random.default_rng(0).permutation(list(filter(is_held_out, words))).tolist()[:QUERY_WORD_COUNT]
    )
    rankings = {
        "Cosine": rank_by_cosine(model, queries),
        "`suggest_synonyms`": suggest_synonyms(model, words=queries).rows,
        "With `corpus`": suggest_synonyms(model, words=queries, corpus=context.prepare_corpus()).rows,
    }
    for name, rows in rankings.items():
        yield {"Ranking": name, "Precision, %": 100 * compute_precision((row[:2] for row in rows), synonyms)}


def compute_precision(ranked_pairs: Iterable[WordPair], synonyms: set[WordPair]) -> float:
    top_pairs = list({frozenset(pair): pair for pair in ranked_pairs}.values())[:PRECISION_CUTOFF]
    return sum(pair in synonyms for pair in top_pairs) / PRECISION_CUTOFF


def rank_by_cosine(model: LexiconWord2Vec, words: list[str]) -> list[WordPair]:
    frequent_count = int((model.wv.expandos["count"] >= 10).sum())
    candidates = [
        (cosine, word, neighbor)
        for word in words
        for neighbor, cosine in model.wv.most_similar(word, topn=3, restrict_vocab=frequent_count)
    ]
    return [(word, neighbor) for _, word, neighbor in sorted(candidates, reverse=True)]


def tabulate_outliers(context: Context) -> Iterator[Row]:
    """Recall is the fraction of the random pairs that are among as many top outliers."""
    model = context.load_paper_model()
    lexicons = {
        "PPDB": Lexicon.read(get_ppdb_path(context)),
        "WordNet": read_wordnet_pairs(context.wordnet_directory),
    }
    for name, lexicon in lexicons.items():
        corrupted, injected = inject_random_pairs(model, lexicon, seed=0)
        outliers = doubtful_pairs(model, corrupted)[: len(injected)]
        recall = sum(frozenset(pair[:2]) in injected for pair in outliers) / len(injected)
        yield {"Lexicon": name, "Random pairs": len(injected), "Recall, %": 100 * recall}


def inject_random_pairs(
    model: LexiconWord2Vec, lexicon: Lexicon, seed: int
) -> tuple[Lexicon, set[frozenset[str]]]:
    """Replace 5% of the scorable pairs with random pairs of their words. Return the lexicon and new pairs."""
    terms, rng = TermVectors(model, 10), np.random.default_rng(seed)
    pairs = {tuple(sorted(pair[:2])) for pair in NormalizedLexicon(model, lexicon).select_accepted_pairs()}
    scorable = [pair for pair in sorted(pairs) if terms.get_indices(pair).min() >= 0]
    words = sorted({word for pair in scorable for word in pair})
    removed = {scorable[index] for index in rng.permutation(len(scorable))[: round(len(scorable) / 20)]}
    injected: set[tuple[str, ...]] = set()
    while len(injected) < len(removed):
        pair = tuple(sorted(words[index] for index in rng.choice(len(words), 2, replace=False)))
        if pair not in pairs:
            injected.add(pair)
    return Lexicon.from_pairs(sorted(pairs - removed | injected)), set(map(frozenset, injected))
