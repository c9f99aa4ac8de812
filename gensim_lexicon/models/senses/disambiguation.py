"""The candidate senses of a token, and their probabilities in context. Weights were tuned on SemEval-2007."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.embedding.weighting import compute_sif_weights, estimate_counts
from gensim_lexicon.lexicon import to_phrase_key
from gensim_lexicon.lexicon.affixes import MAX_SUFFIX_LENGTH, MIN_STEM_LENGTH
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.lexicon.normalization import TermNormalizer
from gensim_lexicon.lexicon.terms import lookup_nfc_indices
from gensim_lexicon.refine.morphology import MIN_PAIR_COSINE
from gensim_lexicon.utils.arrays import KeyIndexer, compute_pair_products, make_slices, normalize_rows

PARTS_OF_SPEECH = ("n", "v", "a", "r")

# A sense's logit is the weighted sum of:
FREQUENCY_WEIGHT = 0.53  # log(1 + its weight in the lexicon)
WORD_COSINE_WEIGHT = 3.9  # its concept's cosine with the word, which reflects the corpus's dominant sense
WINDOW_COSINE_WEIGHT, SENTENCE_COSINE_WEIGHT = 4.2, 3.2  # its concept's cosines with the two context vectors

WINDOW_DECAY_TOKENS = 4  # a context word at distance d has the weight exp(-d / WINDOW_DECAY_TOKENS)
MAX_CONTEXT_DISTANCE = 60  # tokens
SIF_SMOOTHING = 1e-3  # a context word with this relative frequency has half the weight
TARGET_BATCH_SIZE = 128


class SenseDistribution(NamedTuple):
    senses: np.ndarray
    probabilities: np.ndarray


class _EncodedDocument(NamedTuple):
    """Each array has an entry for each token."""

    key_ids: np.ndarray  # equal for tokens with the same normalized form
    sentence_indices: np.ndarray
    word_indices: np.ndarray  # in the vocabulary, or -1


class SenseInventory:
    """A sense is an index into the concept table's `senses`. A suffix rule is a pair such as ("ies", "y")."""

    def __init__(
        self, binding: ConceptBinding, wv: KeyedVectors, suffix_rules: list[tuple[str, str]]
    ) -> None:
        self.binding, self.table, self._wv, self._normalizer = binding, binding.table, wv, TermNormalizer(wv)
        self._lemma_suffixes: dict[str, list[str]] = defaultdict(list)
        for suffix, lemma_suffix in suffix_rules:
            self._lemma_suffixes[suffix].append(lemma_suffix)
        names = self.table.names
        keys = [binding.to_fallback_key(name) if isinstance(name, str) else name for name in names]
        self._senses_by_key: dict[Hashable, list[int]] = {}
        for sense, name_index in enumerate(self.table.senses.name.tolist()):
            self._senses_by_key.setdefault(keys[name_index], []).append(sense)
        self._is_case_folded = [key != to_phrase_key(name) for key, name in zip(keys, names, strict=True)]

    def find_senses(self, token: Hashable, pos: str | None = None) -> list[int]:
        """An inflection with no exact match also has its lemma's: "banks" has those of Banks and of bank."""
        key = self.normalize_token(token)
        senses = self._filter_senses(key, pos)
        has_exact_match = not all(self._is_case_folded[self.table.senses.name[sense]] for sense in senses)
        if has_exact_match or not isinstance(key, str):
            return senses
        return senses + self._filter_senses(self._find_lemma(key, pos), pos)

    def normalize_token(self, token: Hashable) -> Hashable:
        """Return the token's key in the lexicon or the vocabulary, or else the token in lowercase."""
        if not isinstance(token, str) or self._is_known(token):
            return token
        key = self.binding.to_fallback_key(str(self._normalizer.normalize_term(token)))
        return key if self._is_known(key) else token.lower()

    @cached_property
    def word_indices(self) -> np.ndarray:
        """The vocabulary index of each sense's name, or -1."""
        return self.binding.name_indices[self.table.senses.name]

    @cached_property
    def _pos_tags(self) -> list[str | None]:
        """Each sense's part of speech, from the suffix of a wordnet id such as 02084071-n, or None."""
        tag_by_suffix = {f"-{tag}": tag for tag in PARTS_OF_SPEECH} | {"-s": "a"}
        tags = [tag_by_suffix.get(key[-2:]) if key[-3:-2].isdigit() else None for key in self.table.ids]
        return [tags[concept] for concept in self.table.senses.concept.tolist()]

    def _is_known(self, key: Hashable) -> bool:
        return key in self._senses_by_key or key in self._wv.key_to_index

    def _filter_senses(self, key: Hashable, pos: str | None) -> list[int]:
        senses = self._senses_by_key.get(key, [])
        return [sense for sense in senses if self._pos_tags[sense] in (pos, None)] if pos else senses

    def _find_lemma(self, inflection: str, pos: str | None) -> str | None:
        """Return the most similar name that a suffix rule yields, if its cosine reaches the threshold."""
        cosines = {
            lemma: self._compute_cosine(inflection, lemma)
            for length in range(1, min(MAX_SUFFIX_LENGTH, len(inflection) - MIN_STEM_LENGTH) + 1)
            for suffix in self._lemma_suffixes.get(inflection[-length:], ())
            if self._filter_senses(lemma := inflection[:-length] + suffix, pos)
        }
        best = max(cosines, key=cosines.__getitem__, default=None)
        return best if best is not None and cosines[best] >= MIN_PAIR_COSINE else None

    def _compute_cosine(self, inflection: str, lemma: str) -> float:
        """If either word has no vector, return exactly the threshold."""
        indices = self._wv.key_to_index
        if inflection not in indices or lemma not in indices:
            return MIN_PAIR_COSINE
        first, second = self._wv.vectors[indices[inflection]], self._wv.vectors[indices[lemma]]
        return float(first @ second) / max(float((first @ first) * (second @ second)) ** 0.5, 1e-30)


class SenseDisambiguator:
    """`mean_vector` is the mean of the unit word vectors. `concept_matrix` has a unit vector per concept."""

    def __init__(
        self, inventory: SenseInventory, wv: KeyedVectors, mean_vector: np.ndarray, concept_matrix: np.ndarray
    ) -> None:
        self.inventory, self.sif_weights = inventory, compute_context_weights(estimate_counts(wv))
        self._wv, self._mean_vector, self._concept_matrix = wv, mean_vector, concept_matrix

    def iter_distributions(
        self, sentences: Sequence[Sequence[Hashable]], targets: Sequence[tuple[int, str | None]]
    ) -> Iterator[SenseDistribution]:
        """Each target is a token's offset in the whole document, and its part of speech."""
        token_indexer = KeyIndexer()
        token_ids = token_indexer.encode_keys(token for sentence in sentences for token in sentence)
        keys = list(map(self.inventory.normalize_token, token_indexer))
        document = _EncodedDocument(
            key_ids=KeyIndexer().encode_keys(keys)[token_ids],
            sentence_indices=np.repeat(np.arange(len(sentences)), list(map(len, sentences))),
            word_indices=lookup_nfc_indices(keys, self._wv.key_to_index)[token_ids],
        )

        @cache
        def find_candidates(token_id: int, pos: str | None) -> np.ndarray:
            return np.array(self.inventory.find_senses(keys[token_id], pos), np.int64)

        for span in make_slices(len(targets), TARGET_BATCH_SIZE):
            batch = targets[span]
            contexts = self._compute_context_vectors(document, np.array([offset for offset, _ in batch]))
            candidates = [find_candidates(token_ids[offset], pos) for offset, pos in batch]
            yield from self._apply_softmax(candidates, contexts)

    def compute_log_priors(self, senses: np.ndarray) -> np.ndarray:
        """Return unnormalized log probabilities without a context."""
        table = self.inventory.table.senses
        words, inverse = np.unique(self.inventory.word_indices[senses], return_inverse=True)
        word_matrix = self._get_centered_vectors(words)
        cosines = compute_pair_products(word_matrix, inverse, self._concept_matrix, table.concept[senses])
        return FREQUENCY_WEIGHT * np.log1p(table.weight[senses]) + WORD_COSINE_WEIGHT * cosines

    def _apply_softmax(
        self, candidates: list[np.ndarray], contexts: np.ndarray
    ) -> Iterator[SenseDistribution]:
        senses, sizes = np.concatenate(candidates), list(map(len, candidates))
        targets = np.repeat(np.arange(len(candidates)), sizes)
        concepts = self.inventory.table.senses.concept[senses]
        context_scores = compute_pair_products(contexts, targets, self._concept_matrix, concepts)
        scores = np.exp(self.compute_log_priors(senses) + context_scores)
        probabilities = scores / np.bincount(targets, scores)[targets]
        return map(SenseDistribution, candidates, np.split(probabilities, np.cumsum(sizes)[:-1]))

    def _compute_context_vectors(self, document: _EncodedDocument, offsets: np.ndarray) -> np.ndarray:
        """Other occurrences of the target word are excluded, since they do not indicate its sense."""
        stop = min(offsets[-1] + MAX_CONTEXT_DISTANCE + 1, len(document.word_indices))
        span = np.arange(max(offsets[0] - MAX_CONTEXT_DISTANCE, 0), stop)
        indices, distances = document.word_indices[span], np.abs(offsets[:, None] - span).astype(np.float32)
        vectors = self._get_centered_vectors(indices) * self.sif_weights[indices, None]
        is_other_word = document.key_ids[offsets, None] != document.key_ids[span]
        is_context = is_other_word & (distances <= MAX_CONTEXT_DISTANCE)
        is_same_sentence = document.sentence_indices[offsets, None] == document.sentence_indices[span]
        window = (np.exp(-distances / WINDOW_DECAY_TOKENS) * is_context) @ vectors
        sentence = (is_same_sentence & is_context) @ vectors
        return WINDOW_COSINE_WEIGHT * normalize_rows(window) + SENTENCE_COSINE_WEIGHT * normalize_rows(
            sentence
        )

    def _get_centered_vectors(self, indices: np.ndarray) -> np.ndarray:
        """Return mean-centered unit word vectors, and zeros where an index is -1."""
        centered = normalize_rows(self._wv.vectors[indices]) - self._mean_vector
        return normalize_rows(centered * (indices >= 0)[:, None])


def compute_context_weights(counts: np.ndarray) -> np.ndarray:
    """Return each word's smooth inverse frequency weight in a context or a definition."""
    return compute_sif_weights(counts / counts.sum(), SIF_SMOOTHING).astype(np.float32)
