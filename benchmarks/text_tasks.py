"""Search, intent classification and sentence similarity. Every score is a percentage.

Each task has a validation split, on which settings are chosen, and a test split. Cranfield and WANDS
publish no split: their validation queries are the even ones, and their test queries are all of them.
"""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import bm25s
import numpy as np
import smart_open
from gensim.parsing.porter import PorterStemmer
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from benchmarks.encoders import Encoder

RANK_DISCOUNTS = 1 / np.log2(np.arange(2, 12))
EXAMPLES_PER_CLASS, DRAW_COUNT = 5, 10
WANDS_GAINS = {"Exact": 2, "Partial": 1, "Irrelevant": 0}


class Search(NamedTuple):
    """Scored by nDCG@10."""

    corpus: list[str]
    documents: list[str]
    queries: list[str]
    gains: np.ndarray  # queries × documents

    def score(self, encode: Encoder) -> float:
        return self.compute_ndcg(self.compute_cosines(encode))

    def truncate(self, count: int) -> Self:
        texts = (self.corpus[:count], self.documents[:count], self.queries[:count])
        return type(self)(*texts, self.gains[:count, :count])

    def compute_cosines(self, encode: Encoder) -> np.ndarray:
        return _to_dense(encode(self.queries) @ encode(self.documents).T)

    def compute_ndcg(self, scores: np.ndarray, queries: Any = slice(None)) -> float:
        scores, gains = scores[queries], self.gains[queries]
        top = np.argpartition(-scores, 10)[:, :10]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)
        ideal = np.sort(gains)[:, :-11:-1] @ RANK_DISCOUNTS
        return float(100 * np.mean(np.take_along_axis(gains, top, 1) @ RANK_DISCOUNTS / np.maximum(ideal, 1)))

    def compute_bm25(self) -> np.ndarray:
        settings = {"stopwords": list(ENGLISH_STOP_WORDS), "stemmer": PorterStemmer().stem_documents}
        documents, queries = (
            bm25s.tokenize(texts, return_ids=False, show_progress=False, **settings)
            for texts in (self.documents, self.queries)
        )
        index = bm25s.BM25()
        index.index(documents, show_progress=False)
        return np.array([index.get_scores_from_ids(index.get_tokens_ids(query)) for query in queries])


class Intents(NamedTuple):
    """Scored by the accuracy of the nearest centroid of a few examples, averaged over draws of those."""

    corpus: list[str]
    draws: list[str]  # ordered by draw, then by class
    questions: list[str]
    classes: np.ndarray

    def score(self, encode: Encoder) -> float:
        examples, questions = encode(self.draws), encode(self.questions)
        sums = sparse.kron(
            sparse.eye(len(self.draws) // EXAMPLES_PER_CLASS), np.ones((1, EXAMPLES_PER_CLASS))
        )
        cosines = _to_dense(questions @ normalize(sums.tocsr() @ examples).T)
        predictions = cosines.reshape(len(self.questions), DRAW_COUNT, -1).argmax(axis=2)
        return float(100 * np.mean(predictions == self.classes[:, None]))

    def truncate(self, count: int) -> Self:
        """Keep the examples of the first two classes."""
        draws = np.reshape(self.draws, (DRAW_COUNT, -1))[:, : 2 * EXAMPLES_PER_CLASS].ravel().tolist()
        return type(self)(self.corpus[:count], draws, self.questions[:count], self.classes[:count])


class Similarity(NamedTuple):
    """Scored by Spearman's correlation. There is no corpus to train on."""

    first: list[str]
    second: list[str]
    ratings: list[float]

    def score(self, encode: Encoder) -> float:
        cosines = (sparse.csr_array(encode(self.first)) * sparse.csr_array(encode(self.second))).sum(axis=1)
        return float(100 * spearmanr(cosines, self.ratings).statistic)

    def truncate(self, count: int) -> Self:
        return type(self)(*(column[:count] for column in self))


type Task = Search | Intents | Similarity


def read_nfcorpus(data: Path, is_validation: bool) -> Search:
    directory = data / "texts/nfcorpus"
    documents = {key: f"{title}. {text}" for key, title, text in _read_rows(directory / "corpus.csv.xz")[1:]}
    queries = {key: text for key, _, text in _read_rows(directory / "queries.csv")[1:]}
    judgments = _read_rows(directory / ("validation.csv" if is_validation else "test.csv"))[1:]
    return _build_search(list(documents.values()), documents, queries, judgments)


def read_cranfield(data: Path, is_validation: bool) -> Search:
    """The judgments identify queries by their position."""
    directory = data / "cranfield"
    documents = dict(enumerate(_read_elements(directory / "cran.all.1400.xml.xz", "text"), 1))
    queries = dict(enumerate(_read_elements(directory / "cran.qry.xml", "title"), 1))
    rows = np.loadtxt(directory / "cranqrel.trec.txt", int).tolist()
    judgments = [(query, document, grade > 0) for query, _, document, grade in rows]
    return _build_search(list(documents.values()), documents, queries, judgments, 1 + is_validation)


def read_wands(data: Path, is_validation: bool) -> Search:
    """The corpus has each product's name, class and description. Only the names are ranked."""
    directory = data / "texts/wands"
    products = _read_rows(directory / "product.tsv.xz", "\t")[1:]
    queries = dict(_read_rows(directory / "query.tsv", "\t")[1:])
    rows = _read_rows(directory / "label.tsv.xz", "\t")[1:]
    judgments = [(query, product, WANDS_GAINS[label]) for query, product, label in rows]
    corpus, names = [". ".join(row[1:]) for row in products], {row[0]: row[1] for row in products}
    return _build_search(corpus, names, queries, judgments, 1 + is_validation)


def read_banking77(data: Path, is_validation: bool) -> Intents:
    """The validation questions are a fifth of the training file, and are left out of the corpus."""
    train, test = (_read_rows(data / f"texts/banking77-{split}.csv")[1:] for split in ("train", "test"))
    if is_validation:
        train, test = [row for index, row in enumerate(train) if index % 5], train[::5]
    names, rng = sorted({label for _, label in train}), np.random.default_rng(0)
    groups = [[text for text, label in train if label == name] for name in names] * DRAW_COUNT
    draws = [text for group in groups for text in rng.choice(group, EXAMPLES_PER_CLASS, False).tolist()]
    corpus = rng.permutation([text for text, _ in train]).tolist()  # the file is sorted by class
    return Intents(
        corpus, draws, [text for text, _ in test], np.searchsorted(names, [row[1] for row in test])
    )


def read_stsb(data: Path, is_validation: bool) -> Similarity:
    rows = _read_rows(data / f"texts/stsb-en-{'dev' if is_validation else 'test'}.csv")
    first, second, ratings = map(list, zip(*rows, strict=True))
    return Similarity(first, second, list(map(float, ratings)))


TASK_READERS: dict[str, Callable[[Path, bool], Task]] = {
    "NFCorpus": read_nfcorpus,
    "Cranfield": read_cranfield,
    "WANDS": read_wands,
    "Banking77": read_banking77,
    "STS-B": read_stsb,
}


def _build_search(
    corpus: list[str], documents: dict, queries: dict, judgments: list, step: int = 1
) -> Search:
    """Keep every `step`-th query that has a judgment."""
    rows = {key: row for row, key in enumerate(dict.fromkeys(query for query, *_ in judgments))}
    columns = {key: column for column, key in enumerate(documents)}
    gains = np.zeros((len(rows), len(columns)), np.int8)
    for query, document, gain in judgments:
        gains[rows[query], columns[document]] = int(gain)
    return Search(corpus, list(documents.values()), [queries[key] for key in rows][::step], gains[::step])


def _to_dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _read_rows(path: Path, delimiter: str = ",") -> list[list[str]]:
    with smart_open.open(str(path), encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def _read_elements(path: Path, tag: str) -> list[str]:
    with smart_open.open(str(path), encoding="utf-8") as file:
        texts = re.findall(f"<{tag}>(.*?)</{tag}>", file.read(), re.DOTALL)
    return [" ".join(text.split()) for text in texts]
