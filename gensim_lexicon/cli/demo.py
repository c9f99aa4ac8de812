"""The body of the command `demo`. It is a separate module because it imports gensim."""

import bz2
from collections.abc import Iterator
from importlib.resources import as_file, files
from time import perf_counter
from typing import Any

from gensim.corpora.wikicorpus import extract_pages, filter_wiki, tokenize
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.models.word2vec import LexiconWord2Vec

WIKIPEDIA_SAMPLE = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
THRESHOLD = 3.5
SETTINGS: dict[str, Any] = {"epochs": 15, "alpha": 0.05, "min_count": 2, "workers": 1}
GLOSSARY = {  # model-written
    "violin": "a musical instrument with strings, played in an orchestra",
    "comet": "a body of ice in orbit around the sun, beyond the planets",
    "barley": "a crop grown by farmers for grain and food, like wheat",
    "malaria": "a tropical disease, an infection whose symptoms include fever",
}


def iter_wikipedia_sample() -> Iterator[list[str]]:
    """Yield the tokens of each article in gensim's sample of Wikipedia."""
    with bz2.open(datapath(WIKIPEDIA_SAMPLE)) as dump:
        for _, text, _ in extract_pages(dump, ("0",)):
            if len(tokens := tokenize(filter_wiki(text))) >= 50:
                yield tokens


def run_demo() -> None:
    articles = list(iter_wikipedia_sample())
    with as_file(files(__package__) / "demo_lexicon.tsv") as path:
        lexicon = Lexicon.from_table(path, symmetric=True)
    lexicon |= Lexicon.from_concepts(
        {word: {"names": [word], "definition": text} for word, text in GLOSSARY.items()}
    )
    start_time = perf_counter()
    baseline = LexiconWord2Vec(articles, **SETTINGS)
    model = LexiconWord2Vec(articles, lexicon=lexicon, threshold=THRESHOLD, **SETTINGS)
    seconds = perf_counter() - start_time
    print(f"Trained twice on {baseline.corpus_total_words:,} tokens in {seconds:.1f} s.")
    print(f"\n{model.coverage}\n")
    _print_paraphrases(baseline.wv, model)
    _print_definitions(baseline.wv, model.wv)


def _print_paraphrases(baseline: KeyedVectors, model: LexiconWord2Vec) -> None:
    # The vocabulary is sorted by frequency, so this lists each pair once, with the rarer word first.
    pairs = [
        (word, paraphrase)
        for word in reversed(model.wv.index_to_key)
        for paraphrase, _ in model.paraphrases(word)
        if model.wv.get_index(paraphrase) < model.wv.get_index(word)
    ]
    stages = baseline, model.trained_vectors(), model.wv
    print(
        f"{'word':<14}{'seen':>5}  {'paraphrase':<12}{'rank: baseline':>16}{'injected':>10}{'enriched':>10}"
    )
    for word, paraphrase in pairs[:12]:
        count, ranks = model.wv.get_vecattr(word, "count"), [wv.rank(word, paraphrase) for wv in stages]
        print(f"{word:<14}{count:>5}  {paraphrase:<12}{ranks[0]:>16,}{ranks[1]:>10,}{ranks[2]:>10,}")
    before, after = (_count_top_10_hits(wv, pairs) for wv in (baseline, model.wv))
    print(
        f"\nParaphrase among the 10 nearest words: {before} of {len(pairs)} pairs without the lexicon, "
        f"{after} with it."
    )


def _print_definitions(baseline: KeyedVectors, enriched: KeyedVectors) -> None:
    print(f"\n{'defined word':<14}{'seen':>5}  {'nearest words: baseline':<38}enriched")
    for word in GLOSSARY:
        before, after = (" ".join(dict(wv.most_similar(word, topn=3))) for wv in (baseline, enriched))
        print(f"{word:<14}{baseline.get_vecattr(word, 'count'):>5}  {before:<38}{after}")


def _count_top_10_hits(wv: KeyedVectors, pairs: list[tuple[Any, Any]]) -> int:
    return sum(wv.rank(word, paraphrase) <= 10 for word, paraphrase in pairs)
