"""Composes vectors for the names of concepts, and their inflections, that a vocabulary lacks."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.lexicon.affixes import RULE_VOCABULARY_SIZE, AffixRules
from gensim_lexicon.lexicon.terms import to_nfc
from gensim_lexicon.utils.arrays import UNKNOWN_INDEX, KeyIndexer, compute_row_norms, normalize_rows
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix

if TYPE_CHECKING:
    from gensim_lexicon.lexicon.matching import ConceptBinding

HALF_WEIGHT_RANK = 4000  # the word at this frequency rank has half the weight of a rare word
# Relative to the definition: the other names, the linked concepts, and the words with a similar spelling
NAME_WEIGHT, LINKED_NAME_WEIGHT, LINKED_DEFINITION_WEIGHT = 0.45, 0.9, 0.8
BASE_WEIGHT, STEM_WEIGHT, HEAD_WEIGHT = 1.1, 2.2, 0.7
MIN_PART_LENGTH, MAX_PART_LENGTH, MAX_WORDS_PER_STEM = 4, 30, 8
SENSE_PRIOR_EXPONENT = 0.3


class VectorComposer:
    """Expresses a missing name as a weighted mean of vocabulary words.

    Only the weights are cached, so a composed vector follows later changes to the vectors.
    """

    def __init__(self, binding: ConceptBinding, wv: KeyedVectors) -> None:
        self._binding, self.wv = binding, wv

    def build_weights(self, terms: Iterable[Hashable]) -> sparse.csr_array:
        """Return a terms x words matrix. A row sums to 1, or to 0 if the lexicon does not cover the term."""
        terms = list(terms)
        rows = np.fromiter(map(self._find_row, terms), np.int64)
        senses, own_words = self._name_matrices
        concept_weights = senses[rows]
        linked = concept_weights @ self._links
        weights = self._weight_definition_words(
            concept_weights + normalize_rows_l1(linked, LINKED_DEFINITION_WEIGHT)
        )
        weights += NAME_WEIGHT * (concept_weights @ self._concept_names)
        weights += normalize_rows_l1(linked @ self._concept_names, LINKED_NAME_WEIGHT)
        entries = [
            (row, *entry)
            for row in np.flatnonzero(weights.sum(axis=1)).tolist()
            for entry in self._iter_similar_words(self._to_key(terms[row]))
        ]
        indices, columns, values = np.array(entries).reshape(-1, 3).T
        weights += build_csr_matrix(values, indices.astype(int), columns.astype(int), weights.shape)
        return normalize_rows_l1(own_words[rows] + weights)

    def compose_vectors(self, terms: Iterable[Hashable]) -> np.ndarray:
        """Return one vector for each term, which is zero if the lexicon does not cover the term.

        Each word is first scaled to the mean norm of the term's words, so that only its weight counts.
        """
        weights = self.build_weights(terms)
        words = np.unique(weights.indices)
        weights, vectors = weights[:, words], self.wv.vectors[words]
        norms = np.maximum(compute_row_norms(vectors), 1e-30)
        weights.data *= np.repeat(weights @ norms, np.diff(weights.indptr)) / norms[weights.indices]
        return (weights @ vectors).astype(vectors.dtype, copy=False)

    def list_missing_keys(self) -> list[Hashable]:
        """Return the key of each name that the vocabulary lacks."""
        keys, rows = self._keys
        known_rows = set(rows[self._binding.name_indices != UNKNOWN_INDEX].tolist())
        return [key for key, row in keys.items() if row not in known_rows]

    def _weight_definition_words(self, concept_weights: sparse.csr_array) -> sparse.csr_array:
        """Return a terms x words matrix. Only the definitions of the terms' concepts are tokenized."""
        concepts, binding = np.unique(concept_weights.indices), self._binding
        counts = binding.count_words(map(binding.table.definitions.__getitem__, concepts.tolist()))
        words = normalize_rows_l1(scale_matrix(counts, columns=self._word_weights))
        return concept_weights[:, concepts] @ words

    def _iter_similar_words(self, key: Hashable) -> Iterator[tuple[int, float]]:
        """Yield the index and weight of each base form of `key`, and of the words that share its parts.

        The parts are its longest prefix that starts a word, and its longest suffix that is a word, as the
        head of a compound is. Each is weighted by its fraction of `key`.
        """
        if not isinstance(key, str):
            return
        indices, words = self.wv.key_to_index, self._sorted_words
        for rules in self._affix_rules:
            if bases := [(rule, indices[base]) for rule, base in rules.iter_bases(key) if base in indices]:
                yield min(bases)[1], BASE_WEIGHT
        lengths = range(min(len(key), MAX_PART_LENGTH), MIN_PART_LENGTH - 1, -1)
        if head := next((key[-length:] for length in lengths if key[-length:] in indices), None):
            yield indices[head], HEAD_WEIGHT * len(head) / len(key)
        for stem in (key[:length] for length in lengths):
            start = bisect_left(words, stem)
            if found := list(
                takewhile(methodcaller("startswith", stem), words[start : start + MAX_WORDS_PER_STEM])
            ):
                yield from (
                    (indices[word], STEM_WEIGHT * len(stem) / len(key) / len(found)) for word in found
                )
                break

    def _find_row(self, term: Hashable) -> int:
        """Return the row of `term`, or else of its base form, or else the last row, which is empty."""
        keys, key = self._keys[0], self._to_key(term)
        if key in keys:
            return keys[key]
        for rules in self._affix_rules:
            if bases := [(rule, keys[base]) for rule, base in rules.iter_bases(key) if base in keys]:
                return min(bases)[1]
        return len(keys)

    def _to_key(self, term: Hashable) -> Hashable:
        return to_nfc(self._binding.to_fallback_key(term)) if isinstance(term, str) else term

    @cached_property
    def _keys(self) -> tuple[dict[Hashable, int], np.ndarray]:
        """The row of each key, and of each name. Several names can have one key."""
        indexer = KeyIndexer()
        rows = indexer.encode_keys(map(self._to_key, self._binding.table.names))
        return dict(indexer), rows

    @cached_property
    def _name_matrices(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The concepts of each key that the vocabulary lacks, and the word of each key that it has."""
        table, words, (keys, rows) = self._binding.table, self._binding.name_indices, self._keys
        is_known, row_count = words != UNKNOWN_INDEX, len(keys) + 1
        own_words = build_csr_matrix(
            np.ones(is_known.sum()), rows[is_known], words[is_known], (row_count, len(self.wv))
        )
        sense_rows = rows[table.senses.name]
        fractions = table.sense_fractions**SENSE_PRIOR_EXPONENT * (own_words.sum(axis=1) == 0)[sense_rows]
        senses = build_csr_matrix(fractions, sense_rows, table.senses.concept, (row_count, len(table)))
        senses.eliminate_zeros()
        return normalize_rows_l1(senses), own_words

    @cached_property
    def _word_weights(self) -> np.ndarray:
        ranks = np.arange(1, len(self.wv) + 1)
        return ranks / (ranks + HALF_WEIGHT_RANK)

    @cached_property
    def _concept_names(self) -> sparse.csr_array:
        return normalize_rows_l1(self._binding.build_name_matrix(self._word_weights))

    @cached_property
    def _sorted_words(self) -> list[str]:
        return sorted(key for key in self.wv.index_to_key if isinstance(key, str))

    @cached_property
    def _links(self) -> sparse.csr_array:
        return self._binding.build_link_graph()

    @cached_property
    def _affix_rules(self) -> list[AffixRules]:
        vectors = normalize_rows(np.array(self.wv.vectors[:RULE_VOCABULARY_SIZE], np.float32))
        vectors = normalize_rows(vectors - vectors.mean(axis=0))
        return [AffixRules(self.wv.index_to_key, vectors, is_prefix) for is_prefix in (False, True)]
