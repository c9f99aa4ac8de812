"""Trains a linker's word vectors: pretraining on a corpus, then contrastive fine-tuning on concept names.

A "name word" is a word that occurs in a concept name. Name words come first in every vocabulary here.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus.abbreviations import find_abbreviations, iter_definitions
from gensim_lexicon.corpus.encoded import EncodedText
from gensim_lexicon.corpus.prose import iter_corpus_lines
from gensim_lexicon.corpus.texts import build_text_corpus
from gensim_lexicon.corpus.tokenization import Tokenization, Tokenizer
from gensim_lexicon.corpus.vocabulary import get_keyed_vectors
from gensim_lexicon.embedding import get_any_embedder
from gensim_lexicon.embedding.contrastive import BATCH_SIZE, LEARNING_RATE, PairBatch, train_contrastive
from gensim_lexicon.embedding.embedder import build_occurrence_matrix
from gensim_lexicon.embedding.static import is_static_model
from gensim_lexicon.lexicon import ConceptTable
from gensim_lexicon.lexicon.concepts import HYPERNYM, Links
from gensim_lexicon.lexicon.normalization import get_tokenization
from gensim_lexicon.linking.concepts import Names, list_sense_names
from gensim_lexicon.models.cooccurrence import count_cooccurrences
from gensim_lexicon.models.fasttext import LexiconFastText
from gensim_lexicon.recipes.settings import TOKEN_BUDGET_RULE
from gensim_lexicon.utils.arrays import (
    KeyIndexer,
    compute_offsets,
    compute_row_norms,
    lookup_indices,
    make_slices,
    normalize_rows,
)
from gensim_lexicon.utils.sparse import scale_matrix
from gensim_lexicon.utils.validation import check_integer, report_fixed_learning_rate

# Pretraining
FASTTEXT_SETTINGS: dict[str, Any] = {"sg": 1, "min_count": 1, "sample": 1e-4, "alpha": 0.05}
EPOCH_RULE = TOKEN_BUDGET_RULE._replace(min_epochs=1)
BUCKETS_PER_WORD, MAX_BUCKETS = 2, 200_000
MAX_CORPUS_WORDS = 100_000  # in addition to the name words
CONTEXT_WINDOW, MAX_CONTEXT_TOKENS = 5, 20_000_000
MAX_COUNTED_TOKENS = 2_000_000  # in which the names are counted
PMI_SHIFT = 3  # a pair counts if it is over this many times as frequent as expected under independence

# Word features and weights
NGRAM_LENGTH = 4
IDF_EXPONENT = 0.75
NON_NAME_WORD_WEIGHT = 0.8  # relative to the rarest name word
CONTEXT_WEIGHT = 4

# Contrastive fine-tuning
EPOCHS = 8
MIN_BATCH_COUNT, MAX_BATCH_COUNT = 20, 700


class Pretrained(NamedTuple):
    """The word vectors before fine-tuning, and the corpus's statistics if there is a corpus."""

    words: list[str]
    vectors: np.ndarray
    context_weights: sparse.csr_array | None  # with a row for each of the first non-name words
    abbreviations: dict[str, Counter[str]]
    corpus_ids: np.ndarray  # the start of the corpus, with -1 for each non-name word


@dataclass(frozen=True, eq=False)
class WordVectors:
    """The fine-tuned vectors of words, and of the n-grams that compose out-of-vocabulary words."""

    words: list[str]
    vectors: np.ndarray  # scaled by the word weights, whose maximum is 1
    ngrams: list[str]  # of the name words
    ngram_vectors: np.ndarray

    @cached_property
    def _word_indices(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    @cached_property
    def _ngram_indices(self) -> dict[str, int]:
        return {ngram: index for index, ngram in enumerate(self.ngrams)}

    def get_indices(self, words: Iterable[str]) -> np.ndarray:
        return lookup_indices(words, self._word_indices)

    def lookup_vectors(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors, and the squared norm of the part of each that known n-grams do not cover."""
        indices = self.get_indices(words)
        vectors, residuals = self.vectors[indices], np.zeros(len(words), np.float32)
        if unknown := [word for word, index in zip(words, indices.tolist(), strict=True) if index < 0]:
            ngram_matrix = _build_ngram_matrix(unknown, self._ngram_indices.get, len(self.ngrams))
            vectors[indices < 0] = ngram_matrix @ self.ngram_vectors
            residuals[indices < 0] = NON_NAME_WORD_WEIGHT**2 * _compute_unknown_fractions(ngram_matrix)
        return vectors, residuals


def is_model(source: object) -> bool:
    return is_static_model(source) or isinstance(getattr(source, "wv", source), KeyedVectors)


def get_source_tokenization(source: object) -> Tokenization | None:
    """Return the tokenization that a model or a corpus records."""
    if is_model(source) and not is_static_model(source):
        return get_tokenization(get_keyed_vectors(source))
    return getattr(source, "tokenization", None)


@report_fixed_learning_rate()
def train_on_corpus(
    corpus: Any,
    table: ConceptTable,
    example_terms: list[str],
    name_words: list[str],
    tokenize: Tokenizer,
    epochs: int | None,
    **settings: Any,
) -> Pretrained:
    """Train fastText on the concepts' names and definitions, the corpus, and the examples' terms."""
    abbreviation_lines: list[str] = []

    def iter_lines() -> Iterator[str]:
        # The corpus may be a generator, so the abbreviations are collected in the same pass.
        for line in chain(_iter_concept_lines(table), example_terms, iter_corpus_lines(corpus)):
            if "(" in line and any(iter_definitions(line)):
                abbreviation_lines.append(line)
            yield line

    encoded = build_text_corpus(iter_lines(), tokenize)
    bucket_count = min(BUCKETS_PER_WORD * len(encoded.words), MAX_BUCKETS)
    model = LexiconFastText(
        bucket=bucket_count, min_n=NGRAM_LENGTH, max_n=NGRAM_LENGTH, **FASTTEXT_SETTINGS | settings
    )
    model.build_vocab(encoded)
    token_count = model.corpus_total_words
    epochs = EPOCH_RULE.compute_epochs(token_count) if epochs is None else check_integer("epochs", epochs)
    # If every line is one word, there is nothing to predict, and the random initial vectors suffice.
    if np.any((encoded.ids[:-1] >= 0) & (encoded.ids[1:] >= 0)):
        model.train(encoded, total_words=token_count, epochs=epochs)
    words, vectors, *_ = extract_pretrained(model, name_words, tokenize)
    context_weights = _compute_context_weights(encoded, words, len(name_words), settings["workers"])
    name_indices = lookup_indices(encoded.words, {word: index for index, word in enumerate(name_words)})
    start = np.flatnonzero(encoded.ids < 0)[len(table) + len(example_terms) - 1]
    corpus_ids = encoded.ids[start : start + MAX_COUNTED_TOKENS]
    corpus_ids = np.pad(np.where(corpus_ids < 0, -1, name_indices[corpus_ids]), (0, 1), constant_values=-1)
    return Pretrained(words, vectors, context_weights, find_abbreviations(abbreviation_lines), corpus_ids)


def extract_pretrained(model: Any, name_words: list[str], tokenize: Tokenizer) -> Pretrained:
    """Return unit vectors, or zeros if unknown, of the name words and the model's most frequent words."""
    embedder = get_any_embedder(model)
    keys = embedder.list_words()[:MAX_CORPUS_WORDS]
    words = list(dict.fromkeys(chain(name_words, *map(tokenize, keys))))
    vectors = normalize_rows(embedder.embed_words(list(words)))
    if not vectors[: len(name_words)].any():
        raise ValueError(
            f"the model has no word of the lexicon's names: its keys start with {keys[:3]}, "
            f"and the names start with {name_words[:3]}"
        )
    return Pretrained(words, vectors, None, {}, np.array([-1]))


def concatenate_pretrained(first: Pretrained, model: Any, tokenize: Tokenizer) -> Pretrained:
    """Append the vectors of `model` as further dimensions, and its other words as further rows."""
    words, vectors, *_ = extract_pretrained(model, first.words, tokenize)
    padded = np.pad(first.vectors, ((0, len(words) - len(first.words)), (0, 0)))
    return first._replace(words=words, vectors=np.hstack([padded, vectors]))


def _iter_concept_lines(table: ConceptTable) -> Iterator[str]:
    names, offsets = list_sense_names(table), table.starts.tolist()
    for concept, definition in enumerate(table.definitions):
        yield "; ".join([*names[offsets[concept] : offsets[concept + 1]], definition])


def _compute_context_weights(
    corpus: EncodedText, words: list[str], name_word_count: int, workers: int
) -> sparse.csr_array:
    """Return count times shifted PPMI, with a row per non-name word and a column per name word.

    Acronyms and jargon get their vectors from the name words that they co-occur with.
    """
    shape = len(words) - name_word_count, name_word_count
    if not shape[0]:
        return sparse.csr_array(shape, dtype=np.float32)
    prefix = EncodedText(corpus.words, np.append(corpus.ids[:MAX_CONTEXT_TOKENS], np.int32(-1)), None, None)
    counts = count_cooccurrences(prefix, window=CONTEXT_WINDOW, min_count=1, workers=workers)
    word_indices = {word: index for index, word in enumerate(words)}
    indices = np.array([word_indices.get(str(word), -1) for word in counts.words])
    rows = np.flatnonzero(indices >= name_word_count)
    columns = np.flatnonzero((indices >= 0) & (indices < name_word_count))
    totals = counts.matrix.sum(axis=1).astype(float)
    pairs = counts.matrix[rows][:, columns].tocoo()
    word, context = rows[pairs.row], columns[pairs.col]
    pmi = np.log(pairs.data * totals.sum() / (totals[word] * totals[context] * PMI_SHIFT))
    weights = (pairs.data * np.maximum(pmi, 0)).astype(np.float32)
    return sparse.csr_array((weights, (indices[word] - name_word_count, indices[context])), shape)


def fit_word_vectors(
    names: Names,
    token_ids: np.ndarray,
    table: ConceptTable,
    pretrained: Pretrained,
    rng: np.random.Generator,
    progress: bool | None,
) -> WordVectors:
    """Fine-tune `pretrained.vectors` in place. `token_ids` has the words of each name, followed by -1."""
    words, vectors, context_weights, *_ = pretrained
    word_counts = build_occurrence_matrix(token_ids, token_ids.max() + 1)
    name_count, name_word_count = word_counts.shape
    name_words = slice(name_word_count)
    ngrams = KeyIndexer()
    ngrams.encode_keys(chain.from_iterable(map(_list_ngrams, words[name_words])))
    ngram_matrix = _build_ngram_matrix(words, dict(ngrams).get, len(ngrams))

    normalize_rows(vectors)
    is_unseen = ~vectors.any(axis=1)
    ngram_means = ngram_matrix.T @ vectors / np.maximum(ngram_matrix.T @ ~is_unseen, 1e-6)[:, None]
    # Random vectors are nearly orthogonal, so a word that the corpus lacks still matches only itself.
    random_vectors = normalize_rows(rng.standard_normal((is_unseen.sum(), vectors.shape[1]), np.float32))
    vectors[is_unseen] = normalize_rows(
        normalize_rows(ngram_matrix[is_unseen] @ ngram_means) + random_vectors
    )

    weights = np.full(len(words), NON_NAME_WORD_WEIGHT, np.float32)
    document_frequencies = np.bincount(word_counts.indices).clip(1, name_count)
    idf = (1 + np.log(name_count / document_frequencies)) ** IDF_EXPONENT
    weights[name_words] = idf / idf.max()
    name_matrix = scale_matrix(word_counts, columns=weights)[~names.is_held_out]

    # A name word's vector is its frozen pretrained one, plus a delta for each of its n-grams and for itself.
    identity_features = sparse.diags_array(_compute_feature_weights(words[name_words]))
    frozen_features = sparse.eye_array(name_word_count, dtype=np.float32)
    features = sparse.hstack([frozen_features, ngram_matrix[name_words], identity_features], "csr")
    parameters = np.pad(vectors[name_words], ((0, features.shape[1] - name_word_count), (0, 0)))
    learning_rates = LEARNING_RATE * (np.arange(len(parameters)) >= name_word_count)
    concepts, links = names.concepts[~names.is_held_out], table.select_links(HYPERNYM)
    if pair_count := len(_sample_positive_pairs(concepts, links, rng)[0]):
        batch_count = min(max(EPOCHS * pair_count // BATCH_SIZE, MIN_BATCH_COUNT), MAX_BATCH_COUNT)
        batches = _iter_batches(name_matrix, concepts, links, rng)
        train_contrastive(
            parameters,
            batches,
            batch_count,
            features=features,
            learning_rate=learning_rates,
            progress=progress,
        )
    ngram_deltas, word_deltas = np.split(parameters[name_word_count:], [len(ngrams)])
    vectors += ngram_matrix @ ngram_deltas
    vectors[name_words] += identity_features @ word_deltas
    vectors *= weights[:, None]
    if context_weights is not None:
        other_words = slice(name_word_count, name_word_count + context_weights.shape[0])
        context_vectors = context_weights @ vectors[name_words]
        _rotate_toward_contexts(vectors[other_words], context_vectors, ngram_matrix[other_words])
    return WordVectors(words, vectors, list(ngrams), NON_NAME_WORD_WEIGHT * (ngram_deltas + ngram_means))


def _rotate_toward_contexts(
    vectors: np.ndarray, context_vectors: np.ndarray, ngram_matrix: sparse.csr_array
) -> None:
    """Rotate each vector in place. The fewer of a word's n-grams are known, the further it rotates."""
    norms = compute_row_norms(vectors)
    weights = CONTEXT_WEIGHT * _compute_unknown_fractions(ngram_matrix) ** 2
    normalize_rows(vectors)
    vectors += weights[:, None] * normalize_rows(context_vectors)
    normalize_rows(vectors)
    vectors *= norms[:, None]


def _build_ngram_matrix(
    words: list[str], get_index: Callable[[str], int | None], ngram_count: int
) -> sparse.csr_array:
    """Return a row per word, with the weight of each of its known n-grams."""
    columns = [[index for index in map(get_index, _list_ngrams(word)) if index is not None] for word in words]
    offsets = np.cumsum([0, *map(len, columns)])
    indices = np.fromiter(chain.from_iterable(columns), np.int32)
    weights = np.repeat(_compute_feature_weights(words), np.diff(offsets))
    return sparse.csr_array((weights, indices, offsets), (len(words), ngram_count))


def _list_ngrams(word: str) -> list[str]:
    padded = f"<{word}>"
    return [padded[start : start + NGRAM_LENGTH] for start in range(len(padded) - NGRAM_LENGTH + 1)]


def _compute_feature_weights(words: list[str]) -> np.ndarray:
    """Return 1 / sqrt(feature count) for each word. Its features are its n-grams and the word itself."""
    return np.array([max(len(word) + 4 - NGRAM_LENGTH, 1) for word in words], np.float32) ** -0.5


def _compute_unknown_fractions(ngram_matrix: sparse.csr_array) -> np.ndarray:
    """Return the fraction of each word's features that occur in no name."""
    return 1 - ngram_matrix.power(2).sum(axis=1)


def _iter_batches(
    name_matrix: sparse.csr_array, concepts: np.ndarray, links: Links, rng: np.random.Generator
) -> Iterator[PairBatch]:
    """Yield batches without end. `name_matrix` has the weight of each word in each name."""
    while True:
        pairs = rng.permutation(_sample_positive_pairs(concepts, links, rng), axis=1)
        for batch in make_slices(pairs.shape[1], BATCH_SIZE):
            names = pairs[:, batch].ravel()
            yield PairBatch(name_matrix[names], concepts[names], len(names) // 2)


def _sample_positive_pairs(concepts: np.ndarray, links: Links, rng: np.random.Generator) -> np.ndarray:
    """Pair each name with a random synonym, and a random name of each concept with one of its parent's."""
    sizes = np.bincount(concepts)
    offsets = compute_offsets(sizes)
    anchors = np.flatnonzero(sizes[concepts] > 1)
    offset, size = offsets[concepts[anchors]], sizes[concepts[anchors]]
    synonyms = offset + (anchors - offset + rng.integers(1, size)) % size
    children, parents = (offsets[side] + rng.integers(sizes[side]) for side in (links.source, links.target))
    return np.array([np.append(anchors, children), np.append(synonyms, parents)])
