"""`SenseVectors` and its baselines on word sense disambiguation."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from benchmarks.context import Context
from benchmarks.harness import WORKERS
from benchmarks.tables import Row
from gensim_lexicon import SenseVectors
from gensim_lexicon.lexicon.readers.wordnet_database import restore_princeton_ids

DATASET_TITLES = {"senseval2": "Senseval-2", "senseval3": "Senseval-3", "semeval2007": "SemEval-2007"}
SETTINGS = {"vector_size": 200, "window": 8, "sample": 1e-4, "alpha": 0.035, "workers": WORKERS}
PARTS_OF_SPEECH = {"NOUN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}


class Token(NamedTuple):
    text: str
    lemma: str
    pos: str | None
    gold_concepts: set[str]  # empty for a token that is not scored


type Document = list[list[Token]]
type Predictor = Callable[[Document], list[list[str | None]]]


def read_sense_index(wordnet: Path) -> tuple[dict[str, str], dict[tuple[str, str | None], str]]:
    """Return the concept of each sense key, and the first sense of each lemma and part of speech."""
    rows = list(map(str.split, (wordnet / "index.sense").read_text().splitlines()))
    ids = restore_princeton_ids([f"{row[1]}-{'nvara'[int(row[0].partition('%')[2][0]) - 1]}" for row in rows])
    concepts = {row[0]: synset_id for row, synset_id in zip(rows, ids, strict=True)}
    first_keys = (key for key, _, rank, _ in rows if rank == "1")
    return concepts, {(key.partition("%")[0], concepts[key][-1]): concepts[key] for key in first_keys}


def read_documents(directory: Path, name: str, concepts: dict[str, str]) -> list[Document]:
    """Read a dataset in the format of Raganato et al. (2017)."""
    lines = map(str.split, (directory / f"{name}.gold.key.txt").read_text().splitlines())
    gold_concepts = {token_id: {concepts[key] for key in keys} for token_id, *keys in lines}

    def parse_token(element: ElementTree.Element) -> Token:
        text, pos = element.text.lower(), PARTS_OF_SPEECH.get(element.get("pos"))
        return Token(text, element.get("lemma"), pos, gold_concepts.get(element.get("id"), set()))

    documents = ElementTree.parse(directory / f"{name}.data.xml").getroot()
    return [[list(map(parse_token, sentence)) for sentence in document] for document in documents]


def make_model_predictor(model: SenseVectors, field: str = "lemma", use_pos: bool = True) -> Predictor:
    def predict_senses(document: Document) -> list[list[str | None]]:
        pos = [[token.pos for token in sentence] for sentence in document] if use_pos else None
        sentences = [[getattr(token, field) for token in sentence] for sentence in document]
        return model.disambiguate(sentences, pos)

    return predict_senses


def make_token_predictor(predict_sense: Callable[[Token], str | None]) -> Predictor:
    return lambda document: [
        [predict_sense(token) if token.gold_concepts else None for token in sentence] for sentence in document
    ]


def compute_accuracies(predict: Predictor, datasets: list[list[Document]]) -> list[float]:
    """Return the accuracy on each dataset and on their union. A missing prediction counts as an error."""
    is_correct = [
        [
            prediction in token.gold_concepts
            for document in documents
            for sentence, predictions in zip(document, predict(document), strict=True)
            for token, prediction in zip(sentence, predictions, strict=True)
            if token.gold_concepts
        ]
        for documents in datasets
    ]
    return [100 * float(np.mean(outcomes)) for outcomes in (*is_correct, np.concatenate(is_correct))]


def tabulate_disambiguation(context: Context) -> Iterator[Row]:
    """Tokens are lemmas with parts of speech, unless the row says otherwise."""
    concepts, first_senses = read_sense_index(context.wordnet_directory)
    datasets = [read_documents(context.data / "senses", name, concepts) for name in DATASET_TITLES]
    datasets = context.choose(datasets, smoke=[[documents[0][:5]] for documents in datasets])
    corpus, settings = context.prepare_corpus(), SETTINGS | context.choose({}, smoke={"vector_size": 16})
    model = SenseVectors(corpus_file=corpus, lexicon=context.wordnet, **settings)

    def make_row(method: str, predict: Predictor) -> Row:
        titles = [*DATASET_TITLES.values(), "All"]
        return {"Method": method} | dict(zip(titles, compute_accuracies(predict, datasets), strict=True))

    first_sense_predictor = make_token_predictor(lambda token: first_senses.get((token.lemma, token.pos)))
    yield make_row("WordNet's first sense", first_sense_predictor)
    yield make_row("`disambiguate`", make_model_predictor(model))
    yield make_row("Without lemmatization", make_model_predictor(model, "text"))
    yield make_row("Without parts of speech", make_model_predictor(model, use_pos=False))
    model.train_senses(corpus, epochs=0)
    yield make_row("Concept vectors only, `sense_epochs=0`", make_model_predictor(model))
