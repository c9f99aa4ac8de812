"""Abbreviations and spelling variants that a corpus contains."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, takewhile
from operator import eq
from statistics import fmean
from typing import NamedTuple

import numpy as np

from gensim_lexicon.corpus.abbreviations import find_abbreviations
from gensim_lexicon.evaluation.neighbors import iter_cosine_batches
from gensim_lexicon.suggestions.concordance import FUNCTION_WORD_FREQUENCY, Concordance, is_word
from gensim_lexicon.suggestions.terms import TermVectors
from gensim_lexicon.utils.arrays import normalize_rows

MAX_PROBABILITY = 0.9
MIN_VARIANT_COUNT = 2  # of the rarer spelling
MIN_COMPOUND_PART_LENGTH, MIN_EDITED_WORD_LENGTH, MAX_WORD_LENGTH = 3, 6, 30  # in characters
HALF_SIMILARITY_RANK = 30  # a variant at this neighbor rank has a similarity of 0.5
MIN_SIMILARITY = 0.05
MIN_RECURRING_EDIT_COUNT, MIN_TYPO_COUNT_RATIO = 3, 30
CAMEL_CASE = re.compile("[a-z][A-Z]")


class Variant(NamedTuple):
    term: str
    alternative: str
    probability: float


def find_abbreviation_variants(concordance: Concordance, min_count: int) -> Iterator[Variant]:
    """Yield the abbreviations that are defined in parentheses, if either form reaches `min_count`.

    The probability is lower if the short form has other expansions, or is also a lowercase word.
    """
    for surface_form, expansions in find_abbreviations(concordance.parenthesized_lines).items():
        short = " ".join(concordance.tokenize(surface_form))
        for expansion, definition_count in expansions.items():
            long = " ".join(concordance.tokenize(expansion))
            long_count = concordance.count_term(long)
            if (
                f" {short} " not in f" {long} "
                and max(concordance.count_term(short), long_count) >= min_count
            ):
                evidence = 1 - 0.5 ** (definition_count + np.log2(max(long_count / definition_count, 1)))
                chunks = concordance.sample_surface_forms(short)
                same_case_fraction = fmean([surface_form.split()[0] in chunk for chunk in chunks] or [0])
                sense_weight = definition_count / expansions.total() * same_case_fraction**0.5
                yield Variant(short, long, float(MAX_PROBABILITY * evidence * sense_weight))


def find_spelling_variants(concordance: Concordance, terms: TermVectors) -> Iterator[Variant]:
    """Yield terms that differ by a space, a hyphen or one internal letter, and that have similar vectors."""
    counts = {
        word: int(concordance.counts[token_id])
        for token_id in np.flatnonzero(concordance.counts >= MIN_VARIANT_COUNT).tolist()
        if is_word(word := concordance.words[token_id]) and len(word) <= MAX_WORD_LENGTH
    }
    pairs = [*_find_compound_pairs(counts, len(concordance.token_ids)), *_find_single_edit_pairs(counts)]
    counts |= {form: concordance.count_term(form) for _, form in pairs if " " in form}
    pairs = [
        (first, second) if counts[first] >= counts[second] else (second, first)
        for first, second in pairs
        if min(counts[first], counts[second]) >= MIN_VARIANT_COUNT
        and max(counts[first], counts[second]) >= terms.min_count
        and terms.get_lemmas(first) != terms.get_lemmas(second)
    ]
    similarities = HALF_SIMILARITY_RANK / (
        HALF_SIMILARITY_RANK + _count_nearer_words(concordance, terms, pairs)
    )
    scored_pairs = list(zip(pairs, similarities.tolist(), strict=True))
    edit_counts = Counter(_extract_edit(*pair) for pair, similarity in scored_pairs if similarity > 0.5)
    for (frequent, rare), similarity in scored_pairs:
        if similarity > MIN_SIMILARITY:
            # "ifdef" and "ifndef" are similar too, but a true variant's edit recurs or is a rare typo.
            edit, is_typo = (
                _extract_edit(frequent, rare),
                counts[frequent] >= MIN_TYPO_COUNT_RATIO * counts[rare],
            )
            edit_weight = 1 if not edit or edit_counts[edit] >= MIN_RECURRING_EDIT_COUNT or is_typo else 0.4
            # A camel-case form, such as "MemoryContext", is an identifier.
            prose_fraction = min(_measure_non_camel_case(concordance, form) for form in (frequent, rare))
            evidence = counts[rare] / (counts[rare] + 1) * edit_weight * (0.3 + 0.7 * prose_fraction)
            yield Variant(frequent, rare, MAX_PROBABILITY * evidence * similarity)


def _find_compound_pairs(counts: dict[str, int], token_count: int) -> Iterator[tuple[str, str]]:
    """Pair "ab" with "a b" or "a-b". Search engines split at hyphens, so "a-b" is not paired with "a b"."""
    max_count = FUNCTION_WORD_FREQUENCY * token_count
    parts = {
        word for word, count in counts.items() if len(word) >= MIN_COMPOUND_PART_LENGTH and count < max_count
    }
    for word in counts:
        if "-" not in word:
            splits = (i for i in range(MIN_COMPOUND_PART_LENGTH, len(word)) if word[i:] in parts)
            yield from ((word, f"{word[:i]} {word[i:]}") for i in splits if word[:i] in parts)
        elif (unhyphenated := word.replace("-", "")) in counts:
            yield unhyphenated, word


def _find_single_edit_pairs(counts: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Only internal edits count: one at the start gives another word, and one at the end an inflection."""
    words_by_deletion = defaultdict(list)
    for word in counts:
        if len(word) >= MIN_EDITED_WORD_LENGTH and "-" not in word:
            for i in range(2, len(word) - 1):
                words_by_deletion[i, word[:i] + word[i + 1 :]].append(word)
    for (_, shortened), words in words_by_deletion.items():
        yield from combinations([*words, shortened] if shortened in counts else words, 2)


def _count_nearer_words(
    concordance: Concordance, terms: TermVectors, pairs: list[tuple[str, str]]
) -> np.ndarray:
    """For each pair, count the frequent words that are more similar to its second term than its first is."""
    nearer_counts = np.empty(len(pairs), int)
    if not pairs:
        return nearer_counts
    forms = [form for pair in pairs for form in pair]
    vectors = normalize_rows(terms.infer_vectors(concordance, forms)[:, : terms.input_vectors.shape[1]])
    indices = terms.get_indices(forms)
    vectors[indices >= 0] = terms.input_vectors[indices[indices >= 0]]
    pair_cosines = np.einsum("ij,ij->i", vectors[::2], vectors[1::2])
    for batch, cosines in iter_cosine_batches(vectors[1::2], terms.input_vectors[: terms.frequent_count]):
        nearer_counts[batch] = np.count_nonzero(cosines > pair_cosines[batch, None] + 1e-5, axis=1)
    return nearer_counts


def _measure_non_camel_case(concordance: Concordance, term: str) -> float:
    """Return the fraction of the term's occurrences that are not written in camel case."""
    return fmean(not CAMEL_CASE.search(chunk) for chunk in concordance.sample_surface_forms(term))


def _extract_edit(first: str, second: str) -> frozenset[str]:
    """Return the differing substrings, each with the next character. For a space or a hyphen, return none."""
    start = measure_common_prefix(first, second)
    end = measure_common_prefix(first[start:][::-1], second[start:][::-1])
    substrings = frozenset(form[start : len(form) - end + 1] for form in (first, second))
    return frozenset() if any(substring[:1] in " -" for substring in substrings) else substrings


def measure_common_prefix(first: str, second: str) -> int:
    """Return the length of the longest common prefix."""
    return sum(takewhile(bool, map(eq, first, second)))
