"""Analogies, similarity, rare words and false variants after `enrich`, as means over seeds."""

import lzma
import re
import tarfile
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse
from scipy.stats import spearmanr

from benchmarks.context import Context
from benchmarks.harness import PAPER_SETTINGS, SEEDS, WORKERS
from benchmarks.metrics import Metrics
from benchmarks.tables import Row
from gensim_lexicon import Lexicon, LexiconWord2Vec, RawText, enrich, evaluate
from gensim_lexicon.evaluation import SIMLEX999
from gensim_lexicon.lexicon.matching import LexiconMatcher, create_matcher

BATS_GROUPS = {"1": "inflection", "2": "derivation", "3": "encyclopedic", "4": "lexicographic"}
QUESTIONS_PER_GROUP, LOOK_ALIKE_COUNT = 600, 200
INFLECTION_SUFFIXES = re.compile("e?s|.?ed|d|.?ing")
PPDB_THRESHOLD = 3.5
OPEN_THESAURUS = "/usr/share/openthesaurus-de/openthesaurus.txt"  # Debian's openthesaurus-de-text


class Question(NamedTuple):
    """Vocabulary indices. `excluded` starts with a, b and c of "a is to b as c is to ?"."""

    excluded: list[int]
    answers: list[int]


class ListedPairs:
    """A pair is listed if its words share a concept or a link, or one is in the other's definition."""

    def __init__(self, matcher: LexiconMatcher, wv: KeyedVectors) -> None:
        concepts = matcher.bind_concepts(wv)
        (sources, targets, _), size = concepts.table.links, len(concepts.table)
        links = sparse.csr_array((np.ones(len(sources)), (sources, targets)), (size, size))
        self.senses = concepts.senses
        self.linked = self.senses @ (links + links.T + sparse.eye_array(size)) @ self.senses.T
        defined = self.senses @ concepts.definition_words
        self.listed = sparse.csr_array(self.linked + defined + defined.T)

    def remove_listed_answers(self, questions: Iterable[Question]) -> list[Question]:
        """Make each listed answer a non-candidate, and drop the questions that have no other."""
        result = []
        for excluded, answers in questions:
            listed = set(self.listed[[excluded[2]]].indices).intersection(answers)
            if unlisted := sorted(set(answers) - listed):
                result.append(Question([*excluded, *listed], unlisted))
        return result

    def sample_look_alikes(self, wv: KeyedVectors) -> dict[str, np.ndarray]:
        """Sample words of the lexicon that differ by a suffix, and share no concept or link."""
        words = {wv.index_to_key[index]: index for index in np.flatnonzero(self.senses.sum(axis=1))}
        pairs = np.array(
            [
                (index, words[word[:-length]], bool(INFLECTION_SUFFIXES.fullmatch(word[-length:])))
                for word, index in words.items()
                for length in range(1, min(5, len(word) - 2))
                if word[:-length] in words
            ]
        )
        pairs = np.random.default_rng(1).permutation(pairs[self.linked[pairs[:, 0], pairs[:, 1]] == 0])
        is_unrelated = (pairs[:, 2] == 0) & (self.listed[pairs[:, 0], pairs[:, 1]] == 0)
        return {
            "Look-alikes moved to the top 30, %": pairs[:LOOK_ALIKE_COUNT],
            "The same, without -s, -ed, -ing and words that define each other": pairs[is_unrelated][
                :LOOK_ALIKE_COUNT
            ],
        }


def sample_bats_questions(path: Path, wv: KeyedVectors) -> dict[str, list[Question]]:
    """Sample questions from each group. Any listed answer in the vocabulary is right."""
    groups: dict[str, list[Question]] = {name: [] for name in BATS_GROUPS.values()}
    with tarfile.open(path) as archive:
        files = {
            item.name: archive.extractfile(item).read() for item in archive if item.name.endswith(".txt")
        }
    for name, content in sorted(files.items()):
        rows = [line.split() for line in content.decode("utf-8-sig").lower().splitlines() if line.strip()]
        entries = [
            (wv.get_index(word), answers)
            for word, text, *_ in rows
            if word in wv
            and (answers := [wv.get_index(answer) for answer in text.split("/") if answer in wv])
        ]
        questions = (Question([a, b[0], c], d) for (a, b), (c, d) in permutations(entries, 2))
        groups[BATS_GROUPS[Path(name).parent.name[0]]].extend(questions)
    rng = np.random.default_rng(1)
    return {
        name: [questions[index] for index in rng.permutation(len(questions))[:QUESTIONS_PER_GROUP]]
        for name, questions in groups.items()
    }


def compute_accuracy(unit_vectors: np.ndarray, questions: list[Question]) -> float:
    a, b, c = unit_vectors[np.transpose([question.excluded[:3] for question in questions])]
    hits = []
    for scores, (excluded, answers) in zip((b - a + c) @ unit_vectors.T, questions, strict=True):
        scores[excluded] = -np.inf
        hits.append(scores.argmax() in answers)
    return 100 * float(np.mean(hits))


def compute_ranks(unit_vectors: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    cosines = unit_vectors[pairs[:, 0]] @ unit_vectors.T
    return (cosines > cosines[np.arange(len(pairs)), pairs[:, 1], None]).sum(axis=1)


def score_all_pairs(wv: KeyedVectors, matcher: LexiconMatcher | None, path: Path) -> Metrics:
    """Missing words are composed as `vector_for` composes them. Other pairs take the median cosine."""

    @cache
    def get_unit_vector(word: str) -> np.ndarray | None:
        vector = wv[word] if word in wv else matcher.compose_vector(word, wv) if matcher else None
        return None if vector is None else vector / np.linalg.norm(vector)

    rows = [line.split() for line in path.read_text("utf-8").lower().splitlines()]
    vectors = [(get_unit_vector(first), get_unit_vector(second)) for first, second, _ in rows]
    cosines = np.array([np.nan if a is None or b is None else a @ b for a, b in vectors])
    correlation = spearmanr(
        np.nan_to_num(cosines, nan=np.nanmedian(cosines)), [float(row[2]) for row in rows]
    )
    return {
        "RW, all pairs": 100 * correlation.statistic,
        "RW pairs covered, %": 100 * np.isfinite(cosines).mean(),
    }


class EnglishScorer:
    """Every model of the corpus has the vocabulary of `wv`, so the questions are sampled once."""

    def __init__(self, context: Context, wv: KeyedVectors) -> None:
        self._directory = context.data / "benchmarks"
        listed = ListedPairs(create_matcher(wv, context.wordnet, uses_concepts=True), wv)
        self._keys, self._look_alikes = wv.index_to_key, listed.sample_look_alikes(wv)
        self._groups = sample_bats_questions(self._directory / "BATS_3.0.tar.xz", wv)
        unlisted = listed.remove_listed_answers(self._groups["lexicographic"])
        self._groups["lexicographic, answers that WordNet does not list"] = unlisted

    def score_vectors(
        self, wv: KeyedVectors, raw: KeyedVectors, matcher: LexiconMatcher | None = None
    ) -> Metrics:
        assert wv.index_to_key == self._keys
        result = evaluate(wv, similarity=[SIMLEX999, self._directory / "men-3000.txt"])
        vectors, raw_vectors = wv.get_normed_vectors(), raw.get_normed_vectors()
        scores = {"Google analogies": 100 * result.analogies.total.score}
        scores |= {f"BATS {name}": compute_accuracy(vectors, items) for name, items in self._groups.items()}
        for name, part in zip(("SimLex", "MEN"), result.similarity.values(), strict=True):
            scores[name] = 100 * part.score
        scores |= score_all_pairs(wv, matcher, self._directory / "rare-words.txt")
        for name, pairs in self._look_alikes.items():
            is_moved = (compute_ranks(raw_vectors, pairs) > 200) & (compute_ranks(vectors, pairs) <= 30)
            scores[name] = 100 * is_moved.mean()
        return scores


def average_runs(runs: list[dict[str, Metrics]]) -> Iterator[Row]:
    """Each run has the scores of each column. Yield a row for each measure."""
    for measure in next(iter(runs[0].values())):
        means = {column: float(np.mean([run[column][measure] for run in runs])) for column in runs[0]}
        yield {"Measure": measure} | means


def tabulate_english(context: Context) -> Iterator[Row]:
    """CBOW on wiki-17m at the paper's settings, as means over three seeds. A lexicon is used as by default,
    in training and in enrichment. BATS has 600 sampled questions per group, and RW composes missing words as
    `vector_for` does. Look-alikes are 200 pairs of WordNet's words that differ by a suffix and share no
    concept or link; one counts if it moves from beyond rank 200 in the raw vectors into the top 30.
    """
    ppdb = Lexicon.read(context.data / "lexicons/ppdb2-scored.tsv")
    lexicons = {
        "WordNet": {"lexicon": context.wordnet},
        "PPDB": {"lexicon": ppdb, "threshold": PPDB_THRESHOLD},
    }
    scorer = EnglishScorer(context, context.load_paper_model().wv)

    def score_seed(seed: int) -> dict[str, Metrics]:
        baseline = context.load_paper_model(seed)
        score = partial(scorer.score_vectors, raw=baseline.wv)
        scores = {"Raw": score(baseline.wv), "No lexicon": score(enrich(baseline, workers=WORKERS))}
        for name, settings in lexicons.items():
            model = LexiconWord2Vec(
                corpus_file=context.prepare_corpus(), workers=WORKERS, seed=seed, **PAPER_SETTINGS, **settings
            )
            scores[name] = score(model.wv, matcher=model.lexicon_matcher)
        return scores

    seeds = context.choose(SEEDS, smoke=SEEDS[:1])
    return average_runs(
        [context.run_cached(f"enrichment english {seed}", partial(score_seed, seed)) for seed in seeds]
    )


def tabulate_german(context: Context) -> Iterator[Row]:
    """CBOW on 3.4 million tokens of German news, for 10 epochs at the paper's settings, as means over three
    seeds. The lexicon is OpenThesaurus, which has synonyms alone.
    """
    directory, path = context.data / "german", context.work_directory / "german.txt"
    with lzma.open(directory / "news.txt.xz", "rt", encoding="utf-8") as file:
        path.write_text(file.read(context.choose(-1, smoke=500_000)), "utf-8")
    lexicon = Lexicon.read(OPEN_THESAURUS)

    def score_vectors(wv: KeyedVectors) -> Metrics:
        scores = {}
        for name in ("semantic", "syntactic"):
            questions = directory / f"{name}.questions"
            result = evaluate(wv, analogies=questions, similarity=[directory / "simlex-german.txt"])
            scores[f"{name.title()} analogies"] = 100 * result.analogies.total.score
        return scores | {"SimLex": 100 * next(iter(result.similarity.values())).score}

    def score_seed(seed: int) -> dict[str, Metrics]:
        settings: dict[str, Any] = PAPER_SETTINGS | {"epochs": 10, "workers": WORKERS, "seed": seed}
        baseline = LexiconWord2Vec(RawText(path), **settings)
        return {
            "Raw": score_vectors(baseline.wv),
            "No lexicon": score_vectors(enrich(baseline, workers=WORKERS)),
            "OpenThesaurus": score_vectors(LexiconWord2Vec(RawText(path), lexicon=lexicon, **settings).wv),
        }

    seeds = context.choose(SEEDS, smoke=SEEDS[:1])
    return average_runs(
        [context.run_cached(f"enrichment german {seed}", partial(score_seed, seed)) for seed in seeds]
    )
