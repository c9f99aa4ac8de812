"""Search, classification and sentence similarity, each without and with a lexicon."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from benchmarks.context import Context
from benchmarks.encoders import TransformerEncoder, cache_encoder, fit_trigram_tfidf
from benchmarks.harness import WORKERS
from benchmarks.tables import Row
from benchmarks.text_tasks import TASK_READERS, Search, Similarity, Task
from gensim_lexicon import Lexicon, LexiconWord2Vec, embed, enrich, tokenize, train_text_encoder
from gensim_lexicon.corpus.texts import build_text_corpus
from gensim_lexicon.recipes.pretrained import load_pretrained
from gensim_lexicon.recipes.settings import TOPICAL_SETTINGS, train_with_token_budget

POTION = "minishlab/potion-base-8M"
TRANSFORMER_TASKS = ("Cranfield", "Banking77", "STS-B")  # the others take minutes to encode
RULE_COUNT = 100
SMOKE_TEXT_COUNT = 60
TASK_DESCRIPTIONS = {
    "NFCorpus": "Medical search (NFCorpus)",
    "Cranfield": "Aeronautics search (Cranfield)",
    "WANDS": "Product search (WANDS)",
    "Banking77": "Intent classification (Banking77)",
    "STS-B": "Sentence similarity (STS-B)",
}


@cache
def read_task(context: Context, name: str) -> Task:
    task = TASK_READERS[name](context.data, False)
    return task.truncate(SMOKE_TEXT_COUNT) if context.smoke else task


def get_lexicon(context: Context) -> Lexicon:
    return Lexicon.from_pairs([("the", "a"), ("with", "and")]) if context.smoke else context.wordnet


def score_lexical_baseline(context: Context, name: str) -> float:
    """BM25 for search, and otherwise TF-IDF of character trigrams."""

    def compute_score() -> float:
        task = read_task(context, name)
        if isinstance(task, Search):
            return task.compute_ndcg(task.compute_bm25())
        texts = task.first + task.second if isinstance(task, Similarity) else task.corpus
        return task.score(fit_trigram_tfidf(texts))

    return context.run_cached(f"lexical baseline on {name}", compute_score)


def score_word_vectors(context: Context, name: str) -> Row:
    task = read_task(context, name)
    if isinstance(task, Similarity):
        model = context.load_paper_model()
    else:
        model, corpus = LexiconWord2Vec(**TOPICAL_SETTINGS, workers=WORKERS), build_text_corpus(task.corpus)
        model.build_vocab(corpus)
        train_with_token_budget(model, corpus)
    variants = {
        "Raw vectors": model,
        "Enriched, no lexicon": enrich(model, workers=WORKERS),
        "With WordNet": enrich(model, get_lexicon(context), workers=WORKERS),
    }
    return {title: task.score(partial(embed, vectors)) for title, vectors in variants.items()}


def format_gain(score: float, baseline: float) -> str:
    """Subtract the rounded scores, so that the row adds up."""
    return f"{round(score, 1) - round(baseline, 1):+.1f}"


def tabulate_word_vectors(context: Context) -> Iterator[Row]:
    """Texts are pooled by `embed`. Skip-gram trains on the task's texts. STS-B uses the wiki-17m model."""
    for name, description in TASK_DESCRIPTIONS.items():
        scores = context.run_cached(f"word vectors on {name}", partial(score_word_vectors, context, name))
        yield {
            "Task": description,
            "BM25 or TF-IDF": score_lexical_baseline(context, name),
            **scores,
            "WordNet's own gain": format_gain(scores["With WordNet"], scores["Enriched, no lexicon"]),
        }


def score_peers(context: Context, name: str) -> Row:
    task = read_task(context, name)
    scores = {"MiniLM": None, "potion": task.score(load_pretrained(POTION).encode)}
    if name in TRANSFORMER_TASKS:
        transformer = cache_encoder(TransformerEncoder(WORKERS), context.work_directory / "minilm")
        scores["MiniLM"] = task.score(transformer)
    return scores


def score_text_encoders(context: Context, name: str) -> Row:
    """STS-B has no corpus, so without a lexicon there is nothing to train, and its encoder is potion."""
    task, potion = read_task(context, name), load_pretrained(POTION)
    corpus = None if isinstance(task, Similarity) else task.corpus
    plain = train_text_encoder(corpus, None, potion) if corpus else potion
    return {
        "Ours": task.score(plain.encode),
        "With WordNet": task.score(train_text_encoder(corpus, get_lexicon(context), potion).encode),
    }


def tabulate_text_encoder(context: Context) -> Iterator[Row]:
    for name, description in TASK_DESCRIPTIONS.items():
        scores = context.run_cached(f"encoders on {name}", partial(score_text_encoders, context, name))
        yield {
            "Task": description,
            "BM25 or TF-IDF": score_lexical_baseline(context, name),
            **context.run_cached(f"peers on {name}", partial(score_peers, context, name)),
            **scores,
            "WordNet's own gain": format_gain(scores["With WordNet"], scores["Ours"]),
        }


def tabulate_synonym_rules(context: Context) -> Iterator[Row]:
    """Replace frequent content words of Cranfield's queries by invented words, which rules define."""
    task = read_task(context, "Cranfield")
    known = set(tokenize(" ".join(task.corpus)))
    counts = Counter(re.findall(r"\b[a-z]{4,}\b", " ".join(task.queries).lower()))
    words = [word for word, _ in counts.most_common() if word in known][:RULE_COUNT]
    # Half of the invented terms have two words.
    terms = {word: f"zq{word[::-1]}" + " form" * (index % 2) for index, word in enumerate(words)}
    queries = [re.sub(r"\w+", lambda x: terms.get(x[0], x[0]), query.lower()) for query in task.queries]
    is_changed = np.array(queries) != np.char.lower(task.queries)
    rules = {term: [word] for word, term in terms.items()}
    tasks = {"Original queries": task, "With invented words": task._replace(queries=queries)}
    for name, lexicon in {"None": None, f"{len(rules)} synonym rules": rules}.items():
        encode = train_text_encoder(task.corpus, lexicon, POTION).encode
        scores = {title: x.compute_ndcg(x.compute_cosines(encode), is_changed) for title, x in tasks.items()}
        yield {"Lexicon": name, **scores}
