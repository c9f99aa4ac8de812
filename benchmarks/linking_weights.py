"""Fits and prints `DEFAULT_WEIGHTS` of gensim_lexicon/linking/ranking.py. It reads no test set.

The training terms are, in equal numbers, disease names that occur in abstracts and job titles from vacancies.
"""

import argparse
import re
import string
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.linking import LabeledTerms, read_abstracts, read_diseases, read_occupations, read_titles
from gensim_lexicon import Lexicon, Linker
from gensim_lexicon.lexicon.concepts import canonicalize_concepts
from gensim_lexicon.linking.ranking import Candidates, fit_calibration

MAX_NAME_LENGTH = 5  # words
EXTRA_TERM_COUNT = 70  # of each kind, for each linker


def hold_out_attested_names(
    lexicon: Lexicon, corpus: list[str], rng: np.random.Generator
) -> tuple[Lexicon, LabeledTerms]:
    """From each concept with several names, remove one that occurs in the corpus, as real terms do."""

    def split_words(text: str) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", text.lower()))

    table, words = lexicon.concept_table, split_words(" ".join(corpus))
    keys = list(map(split_words, table.names))
    ngrams = (words[i : i + length] for length in range(1, MAX_NAME_LENGTH + 1) for i in range(len(words)))
    attested, held_out = set(keys).intersection(ngrams), set()
    for concept in lexicon.concepts.values():
        if len(names := set(map(split_words, concept.names))) > 1 and (found := sorted(names & attested)):
            held_out.add(found[rng.integers(len(found))])
    is_held_out = np.array([keys[name] in held_out for name in table.senses.name])
    labels: dict[str, set[str]] = {}
    for concept, name, _ in zip(*table.senses.take(is_held_out), strict=True):
        labels.setdefault(table.names[name], set()).add(table.ids[concept])
    remaining = canonicalize_concepts(replace(table, senses=table.senses.take(~is_held_out)))
    return Lexicon([], lexicon.columns.take(slice(0)), {}, remaining), list(labels.items())


def generate_extra_terms(
    lexicon: Lexicon, terms: LabeledTerms, other_terms: LabeledTerms, rng: np.random.Generator
) -> LabeledTerms:
    """Return exact names, padded `terms`, placeholders such as "q/z", and terms of another domain."""

    def generate_words(count: int, length: int) -> list[str]:
        return list(map("".join, rng.choice(list(string.ascii_lowercase), (count, length))))

    names = rng.choice(lexicon.names, EXTRA_TERM_COUNT // 2).tolist()
    extra = [(name, set(lexicon.concepts.named(name))) for name in names]
    for index in rng.choice(len(terms), EXTRA_TERM_COUNT):
        extra.append((" ".join([terms[index][0], *generate_words(rng.integers(1, 5), 6)]), terms[index][1]))
        extra.append(("/".join(generate_words(*rng.integers(1, 3, 2))), set()))
        extra.append((other_terms[index][0], set()))
    return extra


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md for its layout")
    data, rng = parser.parse_args().data, np.random.default_rng(0)
    abstracts, titles = read_abstracts(data), read_titles(data, "train")
    diseases, disease_terms = hold_out_attested_names(read_diseases(data), abstracts, rng)
    titles = [titles[index] for index in rng.permutation(len(titles))]
    job_terms, job_corpus = titles[: len(disease_terms)], [title for title, _ in titles[len(disease_terms) :]]
    results = []
    for corpus, lexicon, terms, other_terms in [
        (abstracts, diseases, disease_terms, job_terms),
        (job_corpus, read_occupations(data), job_terms, disease_terms),
    ]:
        terms = terms + generate_extra_terms(lexicon, terms, other_terms, rng)
        results.append(Linker(corpus, lexicon, workers=1)._label_candidates(terms))
    candidates, is_correct = zip(*results, strict=True)
    merged = Candidates(*map(np.concatenate, zip(*candidates, strict=True)))
    weights = np.zeros(merged.features.shape[2] + merged.term_features.shape[1])
    for _ in range(4):  # recentering weakens the prior
        weights = fit_calibration(merged, np.concatenate(is_correct), weights)
    print(weights.round(2).tolist())


if __name__ == "__main__":
    main()
