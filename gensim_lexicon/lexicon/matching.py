"""Matches a lexicon's pairs, antonyms and concepts to the vocabulary of a model."""

from __future__ import annotations

import logging
import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus import PhraseMerger, Phrases, filter_phrases
from gensim_lexicon.corpus.tokenization import Tokenization
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.corpus.word_table import PADDING, WordTable
from gensim_lexicon.lexicon.binding import MAX_LISTED_WORDS, Binding, Coverage, bind_pairs
from gensim_lexicon.lexicon.composition import VectorComposer
from gensim_lexicon.lexicon.concepts import ConceptTable
from gensim_lexicon.lexicon.lexicon import Lexicon, LexiconLike, as_lexicon
from gensim_lexicon.lexicon.normalization import TermNormalizer, get_tokenization, iter_terms_by_source
from gensim_lexicon.lexicon.pairs import Relation
from gensim_lexicon.lexicon.selection import (
    NoPairsError,
    Relations,
    Selection,
    Threshold,
    normalize_selection_settings,
    select_pairs,
)
from gensim_lexicon.lexicon.terms import list_unicode_forms, lookup_nfc_indices, to_phrase_key
from gensim_lexicon.utils.arrays import UNKNOWN_INDEX, KeyIndexer, lookup_indices
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix

logger = logging.getLogger(__name__)

FREQUENT_WORD_COUNT = 10  # the length of Coverage.busiest_words
MIN_LOWERCASED_LENGTH = 3  # shorter names, such as IN and He, are different words in lowercase
NAME_PRIOR_EXPONENT = 0.5
PHRASE_WEIGHT = 0.5  # of a multi-word name, relative to a single-word name
WORD_SEPARATORS = re.compile(r"[\s'_-]+")
PUNCTUATION_TO_SPACES = bytes.maketrans(b'\r,;:()"', 7 * b" ")  # so that most chunks need no tokenization


class LexiconGraphs(NamedTuple):
    """A lexicon bound to a vocabulary. `pairs` and `antonyms` are symmetric word adjacency matrices."""

    pairs: sparse.csr_array
    antonyms: sparse.csr_array
    concepts: ConceptBinding

    def evaluate_eagerly(self) -> LexiconGraphs:
        """Compute the matrices of `concepts` now, instead of on first use."""
        _ = self.concepts.senses, self.concepts.name_words, self.concepts.definition_words
        return self


def create_matcher(
    model: ModelOrVectors,
    lexicon: LexiconLike | None = None,
    threshold: Threshold = None,
    relations: Relations = None,
    uses_concepts: bool = False,
) -> LexiconMatcher | None:
    """Return a matcher for `lexicon`, or else for the model's own lexicon and settings, or else None."""
    wv = get_keyed_vectors(model)
    if lexicon is not None:
        lexicon = as_lexicon(lexicon)
        # Third-party vectors may write a phrase with spaces or with underscores.
        phrases = not any(" " in str(word) and word in wv.key_to_index for word in lexicon.words)
    elif (lexicon := getattr(model, "lexicon", None)) is not None:
        threshold, relations = getattr(model, "threshold", None), getattr(model, "relations", None)
        phrases = getattr(model, "phrases", False)
        uses_concepts = uses_concepts or getattr(model, "uses_enrichment", False)
    else:
        return None
    settings = normalize_selection_settings(threshold, relations)
    return LexiconMatcher(lexicon, *settings, bool(phrases), uses_concepts, wv)


class LexiconMatcher:
    """A lexicon with fixed settings. Binding is slow, so it is cached until the vocabulary changes."""

    def __init__(
        self,
        lexicon: Lexicon,
        threshold: Threshold,
        relations: Relations,
        phrases: bool,
        uses_concepts: bool,
        wv: KeyedVectors | None,
    ) -> None:
        self.lexicon = lexicon
        self.settings: tuple[Any, Any, bool, bool] = threshold, relations, phrases, uses_concepts
        self.merges_phrases, self.uses_concepts = phrases, uses_concepts
        self.normalizer = TermNormalizer(wv, iter_terms_by_source(lexicon))
        self._normalized = self.normalizer.normalize_lexicon(lexicon)
        require_pairs = not (uses_concepts and _is_usable_without_pairs(lexicon, relations))
        self.selection = select_pairs(self._normalized, threshold, relations, require_pairs)
        self._cached_binding: tuple[list[Hashable], int, Binding] | None = None
        self._phrase_merger: PhraseMerger | None = None
        self._composer: VectorComposer | None = None

    def to_key(self, term: Hashable) -> Hashable:
        """Return the vocabulary key that `term` would have."""
        term = self.normalizer.normalize_term(term)
        return to_phrase_key(term) if self.merges_phrases else term

    @cached_property
    def keys(self) -> frozenset[Hashable]:
        """The keys of all accepted terms, in every Unicode form."""
        names = self.selection.accepted.names
        return frozenset(form for term in names for form in list_unicode_forms(self.to_key(term)))

    @cached_property
    def phrases(self) -> Phrases:
        """From the tokens of each multi-word term to its key. Empty unless phrases are merged."""
        terms = self.selection.accepted.names if self.merges_phrases else ()
        return {
            tuple(form.split()): self.to_key(term)
            for term in terms
            if isinstance(term, str) and len(term.split()) > 1
            for form in list_unicode_forms(term)
        }

    def bind(self, wv: KeyedVectors) -> Binding:
        """Bind the accepted pairs to the vocabulary, and replace the cached binding."""
        if not wv.key_to_index:
            raise RuntimeError("cannot match the lexicon to an empty vocabulary: call build_vocab first")
        binding = self._bind_selection(self.selection, wv, require_pairs=not self.uses_concepts)
        if not binding.coverage.kept:
            self._check_usable_without_pairs(wv)
        if self._cached_binding is None and not self.normalizer.has_case_evidence:
            _warn_of_ambiguous_terms(self.normalizer.case_sensitive_terms, wv)
        self._cached_binding = wv.index_to_key, len(wv), binding
        self._phrase_merger = self._composer = None
        return binding

    def get_binding(self, wv: KeyedVectors) -> Binding:
        """Return the cached binding. Rebind if the vocabulary was replaced or has grown."""
        if self._cached_binding is not None:
            keys, key_count, binding = self._cached_binding
            if keys is wv.index_to_key and key_count == len(wv):
                return binding
        return self.bind(wv)

    def bind_concepts(self, wv: KeyedVectors) -> ConceptBinding:
        return ConceptBinding(self.selection.accepted.concept_table, wv)

    def build_graphs(self, wv: KeyedVectors) -> LexiconGraphs:
        """An accepted pair is excluded from the antonyms."""
        pairs = self.get_binding(wv).to_adjacency()
        antonyms = (self._build_antonym_graph(wv) > pairs).astype(np.float32)
        return LexiconGraphs(pairs, antonyms, self.bind_concepts(wv))

    def compute_coverage(self, wv: KeyedVectors) -> Coverage:
        """Return the coverage of the pairs and, if `uses_concepts`, of the concepts and antonyms."""
        binding = self.get_binding(wv)
        coverage, is_used = binding.coverage, np.diff(binding.indptr) > 0
        is_used[binding.indices] = True
        if self.uses_concepts:
            _, antonyms, concepts = self.build_graphs(wv)
            is_used |= concepts.senses.sum(axis=1) + antonyms.sum(axis=1) > 0
            coverage = replace(coverage, antonyms=antonyms.nnz // 2, **concepts.count_usage())
        counts = _get_word_counts(wv)
        indices = np.flatnonzero(is_used)[np.argsort(-counts[is_used], kind="stable")[:FREQUENT_WORD_COUNT]]
        return replace(
            coverage,
            busiest_words=tuple((wv.index_to_key[index], int(counts[index])) for index in indices.tolist()),
            kept_apart=tuple(sorted(self.normalizer.case_sensitive_terms)),
        )

    def get_phrase_merger(self, wv: KeyedVectors) -> PhraseMerger:
        """Return a merger of the phrases that are in the vocabulary, as in training."""
        self.get_binding(wv)  # clears a stale merger
        if self._phrase_merger is None:
            self._phrase_merger = PhraseMerger.from_phrases(filter_phrases(self.phrases, wv.key_to_index))
        return self._phrase_merger

    def get_composer(self, wv: KeyedVectors) -> VectorComposer:
        """Return the cached composer of vectors for the names and inflections that `wv` lacks."""
        self.get_binding(wv)  # clears a stale composer
        if self._composer is None or self._composer.wv is not wv:
            self._composer = VectorComposer(self.bind_concepts(wv), wv)
        return self._composer

    def compose_vector(self, term: Hashable, wv: KeyedVectors) -> np.ndarray | None:
        """Return a vector for an out-of-vocabulary term from its concepts, or else from its paraphrases."""
        vector = self.get_composer(wv).compose_vectors([self.normalizer.normalize_term(term)])[0]
        if vector.any():
            return vector
        indices = self.find_paraphrase_indices(term, wv)
        return wv.vectors[indices].mean(axis=0) if indices else None

    def find_paraphrase_indices(self, term: Hashable, wv: KeyedVectors) -> list[int]:
        """Return the indices of the accepted paraphrases of `term`, which may itself be out of vocabulary."""
        key_indices, keys, graph = self._paraphrase_graph
        if (row := key_indices.get(self.to_key(term))) is None:
            return []
        paraphrases = map(keys.__getitem__, graph.indices[graph.indptr[row] : graph.indptr[row + 1]].tolist())
        return sorted(wv.key_to_index[key] for key in paraphrases if key in wv.key_to_index)

    @cached_property
    def _paraphrase_graph(self) -> tuple[KeyIndexer, list[Hashable], sparse.csr_array]:
        """The index of each accepted term's key, the keys, and the adjacency matrix of the pairs."""
        accepted, indexer = self.selection.accepted, KeyIndexer()
        indices, pairs = indexer.encode_keys(map(self.to_key, accepted.words)), accepted.columns
        rows, columns = indices[pairs.word], indices[pairs.paraphrase]
        graph = build_csr_matrix(np.ones(len(rows)), rows, columns, (len(indexer),) * 2)
        return indexer, list(indexer), graph

    def _bind_selection(self, selection: Selection, wv: KeyedVectors, require_pairs: bool) -> Binding:
        counts, terms = _get_word_counts(wv), self.normalizer.case_sensitive_terms
        return bind_pairs(selection, wv.key_to_index, counts, self.merges_phrases, require_pairs, terms)

    def _build_antonym_graph(self, wv: KeyedVectors) -> sparse.csr_array:
        antonyms = select_pairs(self._normalized, -np.inf, Relation.EXCLUSION, require_pairs=False)
        return self._bind_selection(antonyms, wv, require_pairs=False).to_adjacency()

    def _check_usable_without_pairs(self, wv: KeyedVectors) -> None:
        """Raise `NoPairsError` unless the lexicon's concepts or antonyms match the vocabulary."""
        has_pairs = len(self.selection.accepted) > 0
        if self.bind_concepts(wv).is_informative or (not has_pairs and self._build_antonym_graph(wv).nnz):
            return
        if has_pairs:
            self._bind_selection(self.selection, wv, require_pairs=True)  # raises with a specific cause
        examples = ", ".join(map(repr, self._normalized.names[:MAX_LISTED_WORDS]))
        raise NoPairsError(f"too few of the lexicon's names, such as {examples}, are in the vocabulary")


def _warn_of_ambiguous_terms(unmatched_terms: Iterable[str], wv: KeyedVectors) -> None:
    if terms := sorted(term for term in unmatched_terms if term.lower() in wv.key_to_index):
        logger.warning(
            "%d terms of the lexicon, such as %s, are not matched: the corpus is all in one case, so each is "
            "ambiguous with an ordinary word. To match one, write it in lowercase in the lexicon",
            len(terms),
            ", ".join(sorted(terms, key=len, reverse=True)[:MAX_LISTED_WORDS]),
        )


def _get_word_counts(wv: KeyedVectors) -> np.ndarray:
    return wv.expandos.get("count", np.ones(len(wv), int))


def _is_usable_without_pairs(lexicon: Lexicon, relations: Relations) -> bool:
    """Return whether the lexicon has definitions or links, or consists only of antonyms."""
    table, is_antonym = lexicon.concept_table, lexicon.columns.has_relation(Relation.EXCLUSION)
    is_antonym_list = relations is None and len(lexicon) > 0 and bool(is_antonym.all())
    return is_antonym_list or len(table.links.type) > 0 or any(table.definitions)


class ConceptBinding:
    """The names and definitions of concepts as sparse matrices over a vocabulary.

    The names in `table` must already be normalized for `wv`.
    """

    def __init__(self, table: ConceptTable, wv: KeyedVectors) -> None:
        self.table, self._key_to_index, self._tokenization = table, wv.key_to_index, get_tokenization(wv)
        self._tokenize = (self._tokenization or Tokenization()).get_tokenizer()

    @cached_property
    def name_indices(self) -> np.ndarray:
        """The vocabulary index of each name, or -1."""
        names = self.table.names
        indices = lookup_nfc_indices(names, self._key_to_index)
        misses = [i for i in np.flatnonzero(indices == UNKNOWN_INDEX).tolist() if isinstance(names[i], str)]
        keys = [self.to_fallback_key(str(names[i])) for i in misses]
        indices[misses] = lookup_nfc_indices(keys, self._key_to_index)
        return indices

    @cached_property
    def senses(self) -> sparse.csr_array:
        """A words x concepts matrix of sense fractions."""
        table, words = self.table, self.name_indices[self.table.senses.name]
        is_known = words != UNKNOWN_INDEX
        fractions = table.sense_fractions[is_known].astype(np.float32)
        coordinates = words[is_known], table.senses.concept[is_known]
        return sparse.csr_array((fractions, coordinates), (len(self._key_to_index), len(table)))

    @cached_property
    def name_words(self) -> sparse.csr_array:
        """A names x words count matrix, nonzero only for multi-word names that are not keys themselves."""
        return self.count_words(
            name if index == UNKNOWN_INDEX and isinstance(name, str) and not name.isalnum() else ""
            for name, index in zip(self.table.names, self.name_indices.tolist(), strict=True)
        )

    @cached_property
    def definition_words(self) -> sparse.csr_array:
        """A concepts x words count matrix."""
        return self.count_words(self.table.definitions)

    @property
    def is_informative(self) -> bool:
        """Whether some word names a concept that also has another name, a link or a definition."""
        link_counts = np.bincount(np.concatenate(self.table.non_antonym_links[:2]), minlength=len(self.table))
        word_counts = (self.senses > 0).sum(axis=0)
        totals = word_counts + self._count_phrase_names() + link_counts + self.definition_words.sum(axis=1)
        return bool((totals > 1)[word_counts > 0].any())

    @property
    def has_only_synonyms(self) -> np.ndarray:
        """For each concept, whether it has no definition, link or multi-word name."""
        totals = self.definition_words.sum(axis=1) + self.build_link_graph().sum(axis=1)
        return totals + self._count_phrase_names() == 0

    def build_name_matrix(self, word_weights: np.ndarray) -> sparse.csr_array:
        """Return a concepts x words matrix. A multi-word name is the weighted mean of its words."""
        table = self.table
        shape = len(table), len(table.names)
        names = build_csr_matrix(table.sense_fractions, table.senses.concept, table.senses.name, shape)
        phrases = normalize_rows_l1(scale_matrix(self.name_words, columns=word_weights), PHRASE_WEIGHT)
        return (self.senses.power(NAME_PRIOR_EXPONENT).T + names @ phrases).tocsr()

    def build_link_graph(self, is_directed: bool = False) -> sparse.csr_array:
        """Return the adjacency matrix of the concepts, over all link types except antonyms."""
        source, target, _ = self.table.non_antonym_links
        rows, columns = (source, target) if is_directed else (np.r_[source, target], np.r_[target, source])
        return build_csr_matrix(np.ones(len(rows)), rows, columns, (len(self.table), len(self.table)))

    def count_usage(self) -> dict[str, Any]:
        """Return the fields of `Coverage` that concern concepts."""
        is_named = self.senses.sum(axis=0) + self._count_phrase_names() > 0
        is_defined = self.definition_words.sum(axis=1) > 0
        return {
            "concepts_read": len(self.table),
            "concepts": int((is_named | is_defined).sum()),
            "definitions": int(is_defined.sum()),
            "links": len(self.table.non_antonym_links.type),
            "words_with_senses": int(np.count_nonzero(self.senses.sum(axis=1))),
        }

    def count_words(self, texts: Iterable[str]) -> sparse.csr_array:
        """Return a texts x words count matrix. Each distinct whitespace-delimited chunk is tokenized once."""
        data = "\n".join([*(text.replace("\n", " ") for text in texts), ""]).encode(errors="replace")
        chunk_table = WordTable()
        chunk_ids = chunk_table.encode(data.translate(PUNCTUATION_TO_SPACES) + PADDING)
        chunks = chunk_table.to_bytes().decode().split()
        indices = lookup_indices(chunks, self._key_to_index)
        is_word = (indices != UNKNOWN_INDEX) & np.fromiter(map(str.islower, chunks), bool, len(chunks))
        tokenized = [self._encode_chunk(chunks[i]) for i in np.flatnonzero(~is_word).tolist()]
        lengths = np.ones(len(chunks), np.int64)
        lengths[~is_word] = list(map(len, tokenized))
        words = np.repeat(indices, lengths)
        words[np.repeat(~is_word, lengths)] = list(chain.from_iterable(tokenized))
        line_ends = np.flatnonzero(chunk_ids < 0)
        text_ends = line_ends - np.arange(len(line_ends))
        text_chunks = _build_count_matrix(text_ends, chunk_ids[chunk_ids >= 0], len(chunks))
        return text_chunks @ _build_count_matrix(lengths.cumsum(), words, len(self._key_to_index))

    def to_fallback_key(self, name: str) -> Hashable:
        """Return the phrase key of `name`, lowercased if the entire vocabulary is lowercase."""
        should_lowercase = self._is_lowercase_vocabulary and len(name) >= MIN_LOWERCASED_LENGTH
        return to_phrase_key(name.lower() if should_lowercase else name)

    @cached_property
    def _is_lowercase_vocabulary(self) -> bool:
        """False for a `RawText`, for which all but the case-sensitive names are already lowercased."""
        letters = "".join(key for key in self._key_to_index if isinstance(key, str) and key.isalpha())
        return self._tokenization is None and letters.islower()

    def _count_phrase_names(self) -> np.ndarray:
        """For each concept, count the multi-word names that contain a vocabulary word."""
        is_known, senses = self.name_words.sum(axis=1) > 0, self.table.senses
        return np.bincount(senses.concept, is_known[senses.name], len(self.table))

    def _encode_chunk(self, chunk: str) -> list[int]:
        key_to_index, indices = self._key_to_index, []
        for token in self._tokenize(chunk):
            for word in [token] if token in key_to_index or token.isalpha() else WORD_SEPARATORS.split(token):
                # Third-party vectors may have a word only in title case.
                if (index := key_to_index.get(word, key_to_index.get(word.title()))) is not None:
                    indices.append(index)
        return indices


def _build_count_matrix(row_ends: np.ndarray, columns: np.ndarray, column_count: int) -> sparse.csr_array:
    indptr = np.concatenate([[0], row_ends]).astype(sparse.get_index_dtype(maxval=len(columns)))
    return sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, indptr), (len(row_ends), column_count)
    )
