"""Accuracy, calibration and speed of `Linker`, compared with TF-IDF, a static model and a transformer."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score

from benchmarks.context import Context
from benchmarks.encoders import Encoder, TransformerEncoder, fit_trigram_tfidf
from benchmarks.harness import WORKERS, Timer, time_call
from benchmarks.synthetic import generate_glossary
from benchmarks.tables import Row
from gensim_lexicon import Lexicon, Linker, RawText
from gensim_lexicon.corpus.abbreviations import find_abbreviations
from gensim_lexicon.io.tables import read_columns
from gensim_lexicon.linking.notation import AbbreviationExpander, rank_long_forms
from gensim_lexicon.linking.term_files import read_labeled_terms
from gensim_lexicon.recipes.pretrained import load_pretrained
from gensim_lexicon.utils.arrays import compute_offsets, make_slices

POTION = "minishlab/potion-base-8M"
BIN_COUNT = 10
SMOKE_SIZE = 100

type LabeledTerms = list[tuple[str, set[str]]]


class Task(NamedTuple):
    corpus: list[str]
    lexicon: Lexicon
    answers: LabeledTerms

    def take_first_concepts(self, count: int) -> "Task":
        concepts = {key: [*concept.names] for key, concept in list(self.lexicon.concepts.items())[:count]}
        answers = [(term, ids) for term, ids in self.answers if not ids.isdisjoint(concepts)]
        return Task(self.corpus[:count], Lexicon.from_concepts(concepts), answers)


def tabulate_diseases(context: Context) -> Iterator[Row]:
    """Link 1,061 disease mentions, none of which is a name, to the Disease Ontology.

    The corpus is 964,000 tokens of abstracts, and each linker is one run. A baseline takes the nearest name,
    with the same expansions of abbreviations. Calibration error is the mean gap between probability and
    accuracy over ten bins, and AUC is how often a correct match is more probable than an incorrect one.
    """
    task = _load_diseases(context)
    yield from _score_baselines(task, _make_baselines(context.choose(True, smoke=False)))
    yield _score_linker("Linker, without the ontology's synonyms", task, _train_linker(_drop_synonyms(task)))
    yield _score_linker("Linker", task, _train_disease_linker(context))


def tabulate_thresholds(context: Context) -> Iterator[Row]:
    """The linker's precision and recall on the disease mentions, for several values of `min_probability`."""
    table = _train_disease_linker(context).evaluate(_load_diseases(context).answers, by="probability")
    for record in table.records()[::-1][::2]:
        yield {
            "`min_probability`": record["min_probability"],
            "Mentions linked": record["linked"],
            "Precision, %": record["precision"] and 100 * record["precision"],
            "Recall, %": 100 * record["recall"],
        }


def tabulate_jobs(context: Context) -> Iterator[Row]:
    """Link 15,463 job titles from vacancies to ESCO's 2,942 occupations, with the measures of `diseases`.

    Another 15,463 titles are the corpus or, with their labels, the examples. Each linker is one run, with
    potion-base-8M as `pretrained`.
    """
    examples, answers = (read_titles(context.data, split) for split in ("train", "test"))
    task = Task([title for title, _ in examples], read_occupations(context.data), answers)
    if context.smoke:
        examples = task._replace(answers=examples).take_first_concepts(SMOKE_SIZE).answers
        task = task.take_first_concepts(SMOKE_SIZE)
    yield from _score_baselines(task, _make_baselines(includes_transformer=False))
    linker = _train_linker(_drop_synonyms(task), pretrained=POTION)
    yield _score_linker("Linker, without ESCO's synonyms", task, linker)
    yield _score_linker("Linker", task, _train_linker(task, pretrained=POTION))
    linker = Linker(None, task.lexicon, pretrained=POTION, examples=examples, workers=WORKERS)
    yield _score_linker("Linker, with `examples`", task, linker)


def tabulate_speed(context: Context) -> Iterator[Row]:
    """Train on a synthetic glossary, with three names and a definition per concept, and Wikipedia text."""
    concept_count, term_count = context.choose((50_000, 10_000), smoke=(SMOKE_SIZE, SMOKE_SIZE))
    path = context.prepare_corpus(max_tokens=85 * concept_count)
    tokens = path.read_text(encoding="utf-8").split()
    words = [word for word, count in Counter(tokens).most_common() if count >= 5]
    lexicon = generate_glossary(words, concept_count)
    terms = [" ".join(tokens[start : start + 3]) for start in range(0, 20 * term_count, 20)]
    with Timer() as timer:
        linker = Linker(path, lexicon, workers=WORKERS)
    yield {
        "Concepts": concept_count,
        "Corpus tokens": len(tokens),
        "Training, s": timer.seconds,
        "Terms": term_count,
        "Linking, s": time_call(linker.link, terms),
    }


def read_abstracts(data: Path) -> list[str]:
    return list(RawText(data / "medical/abstracts.txt.xz").lines())


def read_diseases(data: Path) -> Lexicon:
    return Lexicon.read(data / "medical/doid-2016.obo.xz")


def read_occupations(data: Path) -> Lexicon:
    return Lexicon.read(data / "real-files/esco-occupations_en.csv.xz")


def read_titles(data: Path, split: str) -> LabeledTerms:
    path = data / f"texts/job-titles-{split}.csv.xz"
    columns = read_columns(path, {"term": "vacancytitle", "id": "concepturi"})
    return [(title, {key}) for title, key in zip(columns["term"], columns["id"], strict=True)]


@cache
def _load_diseases(context: Context) -> Task:
    answers = list(read_labeled_terms(context.data / "medical/mentions.tsv").items())
    task = Task(read_abstracts(context.data), read_diseases(context.data), answers)
    return task.take_first_concepts(5 * SMOKE_SIZE) if context.smoke else task


@cache
def _train_disease_linker(context: Context) -> Linker:
    return _train_linker(_load_diseases(context))


def _train_linker(task: Task, **settings: Any) -> Linker:
    return Linker(task.corpus, task.lexicon, workers=WORKERS, **settings)


def _drop_synonyms(task: Task) -> Task:
    """Keep each concept's preferred name, definition and links."""
    concepts = {
        key: {"names": [concept.name], "definition": concept.definition, "links": concept.links}
        for key, concept in task.lexicon.concepts.items()
    }
    return task._replace(lexicon=Lexicon.from_concepts(concepts))


def _score_linker(method: str, task: Task, linker: Linker) -> Row:
    results = zip(linker.link([term for term, _ in task.answers]), task.answers, strict=True)
    is_correct, probabilities = np.transpose(
        [(best[0].id in ids, best[0].probability) if best else (0, 0) for best, (_, ids) in results]
    )
    gaps = np.bincount((BIN_COUNT * probabilities).astype(int), probabilities - is_correct)
    return {
        "Method": method,
        "Accuracy, %": 100 * is_correct.mean(),
        "Mean probability, %": 100 * probabilities.mean(),
        "Calibration error, points": 100 * abs(gaps).sum() / len(is_correct),
        "AUC, %": 100 * roc_auc_score(is_correct, probabilities),
    }


def _make_baselines(includes_transformer: bool) -> dict[str, Callable[[list[str]], Encoder]]:
    """Return, for each baseline, a function from the concepts' names to an encoder."""
    potion = load_pretrained(POTION)
    baselines = {
        "Character TF-IDF": fit_trigram_tfidf,
        "potion-base-8M": lambda names: lambda texts: potion.encode(texts, use_multiprocessing=False),
    }
    if includes_transformer:
        baselines["all-MiniLM-L6-v2"] = lambda names: TransformerEncoder(WORKERS)
    return baselines


def _score_baselines(task: Task, baselines: dict[str, Callable[[list[str]], Encoder]]) -> Iterator[Row]:
    """A baseline takes the nearest name over a term's expansions, weighted as the linker weights them."""
    senses = [(key, name) for key, concept in task.lexicon.concepts.items() for name in concept.names]
    expander = AbbreviationExpander(rank_long_forms(find_abbreviations(task.corpus)))
    names, expansions = [name for _, name in senses], [expander.expand_term(term) for term, _ in task.answers]
    texts, offsets = [text for row in expansions for text in row], compute_offsets(list(map(len, expansions)))
    for method, make_encoder in baselines.items():
        encode = make_encoder(names)
        nearest, cosines = _find_nearest(encode(texts), encode(names))
        scores = cosines * [weight for row in expansions for weight in row.values()]
        is_correct = [
            senses[nearest[start + scores[start:end].argmax()]][0] in expected
            for start, end, (_, expected) in zip(offsets, offsets[1:], task.answers, strict=False)
        ]
        yield {"Method": method, "Accuracy, %": 100 * np.mean(is_correct)}


def _find_nearest(queries: Any, candidates: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the index and the cosine of each query's nearest candidate."""
    indices, best_cosines = [], []
    for batch in make_slices(queries.shape[0], 512):
        cosines = queries[batch] @ candidates.T
        cosines = cosines.toarray() if sparse.issparse(cosines) else cosines
        indices.append(cosines.argmax(axis=1))
        best_cosines.append(cosines.max(axis=1))
    return np.concatenate(indices), np.concatenate(best_cosines)
