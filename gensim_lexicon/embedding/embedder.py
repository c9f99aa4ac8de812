"""`embed` and `tokenize`: looks up the words of texts in a vocabulary, and pools their vectors."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cached_property
from weakref import WeakKeyDictionary, proxy, ref

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.fasttext import FastTextKeyedVectors
from scipy import sparse

from gensim_lexicon.corpus import PhraseMerger
from gensim_lexicon.corpus.texts import Text, Texts, encode_texts, iter_text_batches
from gensim_lexicon.corpus.tokenization import Tokenization, parse_language_code
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.embedding.static import StaticEmbedder, StaticModel, is_static_model
from gensim_lexicon.embedding.weighting import (
    ZipfianWhitening,
    compute_idf_weights,
    estimate_frequencies,
    select_whitening_indices,
)
from gensim_lexicon.lexicon import NoPairsError
from gensim_lexicon.lexicon.matching import LexiconMatcher, create_matcher
from gensim_lexicon.lexicon.normalization import get_tokenization
from gensim_lexicon.lexicon.terms import index_case_variants
from gensim_lexicon.utils.arrays import compute_finite_norms, compute_offsets, normalize_rows
from gensim_lexicon.utils.changes import compute_row_checksums
from gensim_lexicon.utils.snapshot import Snapshot

TEXT_BATCH_SIZE = 1 << 16
TEXT_IDF_EXPONENT = 0.5  # a domain's frequent words, such as "chair" in a catalog, are often its key words
COMPOUND_SEPARATOR = re.compile(r"'s$|[-_']")
PUNCTUATION = "\"'()[]{}<>,.;:!?*«»“”„‘’¿¡…"

_EMBEDDER_CACHE: WeakKeyDictionary[ModelOrVectors, tuple[Snapshot, Embedder]] = WeakKeyDictionary()


def embed(model: ModelOrVectors | StaticModel, texts: Texts, *, whiten: bool = True) -> np.ndarray:
    """Embed each term, sentence or document as the sum of its word vectors, weighted by inverse frequency.

    An out-of-vocabulary word is looked up in another case, then by its parts, then through the model's
    lexicon, and then by its n-grams. A text's vector does not depend on the other texts.

    Parameters
    ----------
    model : any model, KeyedVectors, or a text encoder
        The word vectors, whose statistics are cached so that later calls are fast. An encoder from
        :func:`train_text_encoder` or model2vec applies its own tokenizer and weights, and is not whitened.
    texts : iterable of str, or of lists of tokens
        Strings are tokenized as by :func:`tokenize`.
    whiten : bool
        Center and whiten the word vectors, which makes texts easier to distinguish. Pass False to
        compare the result with the model's own vectors, as `similar_by_vector` does.

    Returns
    -------
    numpy.ndarray
        A float32 unit vector for each text, so a dot product is a cosine. A text with no known word
        has a zero vector: ``~vectors.any(axis=1)`` marks those.

    Examples
    --------
    >>> model = LexiconWord2Vec([["heart", "attack"], ["lung", "cancer"]] * 5)
    >>> vectors = embed(model, ["Heart attack.", "something else"])
    >>> vectors.shape, vectors.any(axis=1).tolist()
    ((2, 100), [True, False])
    """
    return get_any_embedder(model).embed(texts, whiten)


def tokenize(
    text: str, model: ModelOrVectors | None = None, *, language: str | None = None
) -> list[Hashable]:
    """Split a text into tokens, as :class:`RawText` or a model does.

    Parameters
    ----------
    text : str
        Prose.
    model : any model or KeyedVectors, optional
        Use the tokenization of this model's corpus, and merge its phrases. If the corpus was pre-tokenized,
        a whitespace-delimited chunk is kept if it is a key, and is otherwise tokenized as prose.
    language : str, optional
        As for :class:`RawText`. A model records its own language.

    Examples
    --------
    >>> tokenize("A Heart Attack (or two).")
    ['a', 'heart', 'attack', 'or', 'two']
    >>> tokenize("A Heart Attack.", LexiconWord2Vec([["heart_attack", "stroke"]] * 5))
    ['a', 'heart_attack']
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not a {type(text).__name__}")
    if model is None:
        return list(Tokenization(language=parse_language_code(language)).get_tokenizer()(text))
    if language is not None:
        raise ValueError(
            f"`language={language!r}` cannot be combined with a model, which uses its corpus's tokenization"
        )
    words, ids = get_embedder(model).encode([text])
    return [words[word_id] for word_id in ids[:-1].tolist()]


def get_any_embedder(model: ModelOrVectors | StaticModel) -> Embedder | StaticEmbedder:
    return StaticEmbedder(model) if is_static_model(model) else get_embedder(model)


def get_embedder(model: ModelOrVectors) -> Embedder:
    """Return an embedder that is cached until `model` changes. The cache holds only a weak reference."""
    if not len(get_keyed_vectors(model).vectors):
        raise ValueError("the model has no words yet: train it first")
    dependencies = _list_dependencies(model)
    if model not in _EMBEDDER_CACHE or not _EMBEDDER_CACHE[model][0].matches(dependencies):
        _EMBEDDER_CACHE[model] = Snapshot(dependencies), Embedder(model)
    return _EMBEDDER_CACHE[model][1]


def _list_dependencies(model: ModelOrVectors) -> list[object]:
    """Return all that an embedder's tables depend on. The whitening checks its own vectors."""
    wv = get_keyed_vectors(model)
    settings = [repr(getattr(model, name, None)) for name in ("threshold", "relations", "phrases")]
    objects = [ref(wv), getattr(model, "lexicon", None)]  # a list is compared by identity
    return [objects, wv.index_to_key, wv.expandos.get("count"), get_tokenization(wv), *settings]


class Embedder:
    """Caches the statistics and lookup tables of a model. Word vectors are read from it on each call."""

    def __init__(self, model: ModelOrVectors) -> None:
        self._model, self._wv_reference = proxy(model), ref(get_keyed_vectors(model))
        self._whitening_cache: tuple[Snapshot, ZipfianWhitening] | None = None
        self._tokenization = get_tokenization(self._wv)
        self._tokenize_prose = (self._tokenization or Tokenization()).get_tokenizer()

    @property
    def _wv(self) -> KeyedVectors:
        return self._wv_reference()

    def embed(self, texts: Texts, whiten: bool = True) -> np.ndarray:
        results = []
        for batch in iter_text_batches(texts, TEXT_BATCH_SIZE):
            words, ids = self.encode(batch)
            sums = build_occurrence_matrix(ids, len(words)) @ self.embed_words(
                words, whiten, TEXT_IDF_EXPONENT
            )
            results.append(normalize_rows(sums))
        empty = np.zeros((0, self._wv.vector_size), np.float32)
        return results[0] if len(results) == 1 else np.concatenate([empty, *results])

    def encode(self, texts: list[Text]) -> tuple[list[Hashable], np.ndarray]:
        """Like `encode_texts`, with the vocabulary's phrases merged."""
        words, ids = encode_texts(texts, self._tokenize_prose if self._tokenization else self._split_keys)
        phrases = {tokens: key for word in words for tokens, key in self._phrases_by_first_word.get(word, ())}
        return words, PhraseMerger(phrases, words).merge_ids(ids) if phrases else ids

    def embed_words(self, words: list[Hashable], whiten: bool = True, idf_exponent: float = 1) -> np.ndarray:
        """Return each word's weighted vector, or a zero vector if no fallback finds the word."""
        whitening = self._get_whitening() if whiten else None

        def apply_weights(vectors: np.ndarray, indices: np.ndarray) -> np.ndarray:
            """Weight by IDF and by sqrt(norm), since a word with distinctive contexts has a large norm."""
            vectors = np.asarray(vectors, np.float32)
            norms = compute_finite_norms(
                vectors, list(map(self._wv.index_to_key.__getitem__, indices.tolist()))
            )
            vectors = whitening.transform(normalize_rows(vectors)) if whitening else normalize_rows(vectors)
            vectors *= (compute_idf_weights(self._frequencies[indices]) ** idf_exponent * np.sqrt(norms))[
                :, None
            ]
            return vectors

        matrix, indices = build_incidence_matrix([self._lookup_indices(word) for word in words])
        vectors = matrix @ apply_weights(self._wv.vectors[indices], indices)
        if unknown := np.flatnonzero(np.diff(matrix.indptr) == 0).tolist():
            composed = self._compose_vectors([words[index] for index in unknown])
            vectors[unknown] = apply_weights(composed, np.full(len(unknown), self._rarest_index))
        return vectors

    def list_words(self) -> list[str]:
        """Return the keys that are strings, by descending frequency."""
        indices = np.argsort(-self._frequencies, kind="stable").tolist()
        return [key for key in map(self._wv.index_to_key.__getitem__, indices) if isinstance(key, str)]

    def _compose_vectors(self, words: list[Hashable]) -> np.ndarray:
        """Compose unknown words from the lexicon's concepts, or else its paraphrases, or else n-grams."""
        wv, matcher = self._wv, self._matcher
        vectors = np.zeros((len(words), wv.vector_size), np.float32)
        if matcher:
            vectors[:] = matcher.get_composer(wv).compose_vectors(words)
        for row in np.flatnonzero(~vectors.any(axis=1)).tolist():
            if matcher and (indices := matcher.find_paraphrase_indices(words[row], wv)):
                vectors[row] = wv.vectors[indices].mean(axis=0)
            elif isinstance(wv, FastTextKeyedVectors) and wv.bucket and isinstance(words[row], str):
                vectors[row] = wv.get_vector(words[row])
        return vectors

    def _get_whitening(self) -> ZipfianWhitening:
        """Fit the whitening again whenever one of its vectors has changed."""
        checksums = [compute_row_checksums(self._wv.vectors[: self._whitening_indices.max() + 1])]
        if not (self._whitening_cache and self._whitening_cache[0].matches(checksums)):
            self._whitening_cache = Snapshot(checksums), ZipfianWhitening.fit(self._wv, self._frequencies)
        return self._whitening_cache[1]

    def _lookup_indices(self, word: Hashable) -> list[int]:
        """Also look up the parts of a compound, so that "boundary-layer" is near "boundary layer"."""
        index = self._wv.key_to_index.get(word)
        if not isinstance(word, str) or (index is not None and "-" not in word):
            return [] if index is None else [index]
        parts = [] if word.isalnum() else COMPOUND_SEPARATOR.split(word)
        keys = [word, *(part for part in parts if part and part != word)]
        return [index for index in map(self._lookup_any_case, keys) if index is not None]

    def _lookup_any_case(self, word: str) -> int | None:
        key_to_index = self._wv.key_to_index
        if word in key_to_index:
            return key_to_index[word]
        lower = word.lower()
        return key_to_index.get(lower, self._case_variants.get(lower))

    def _split_keys(self, text: str) -> list[str]:
        """Tokenize for a pre-tokenized corpus: keep each chunk that is a key, and tokenize the others."""
        key_to_index, tokens = self._wv.key_to_index, []
        for chunk in text.split():
            word = chunk if chunk in key_to_index else chunk.strip(PUNCTUATION)
            is_known = word in key_to_index or word in self._phrase_words
            tokens += [word] if is_known else self._tokenize_prose(chunk)
        return tokens

    @cached_property
    def _phrases_by_first_word(self) -> dict[Hashable, list[tuple[tuple[str, ...], str]]]:
        """The (tokens, key) of each multi-word key."""
        phrases: dict[Hashable, list[tuple[tuple[str, ...], str]]] = {}
        if self._tokenization and not getattr(self._model, "phrases", True):
            return phrases
        keys = [key for key in self._wv.index_to_key if isinstance(key, str) and ("_" in key or " " in key)]
        for key in keys:
            # Adapted vectors lowercase their prose, but still have keys such as New_York.
            text = key.lower() if self._tokenization else key
            if all(tokens := tuple(text.replace(" ", "_").split("_"))):
                phrases.setdefault(tokens[0], []).append((tokens, key))
        return phrases

    @cached_property
    def _phrase_words(self) -> set[str]:
        groups = self._phrases_by_first_word.values()
        return {word for phrases in groups for tokens, _ in phrases for word in tokens}

    @cached_property
    def _matcher(self) -> LexiconMatcher | None:
        try:
            return getattr(self._model, "lexicon_matcher", None) or create_matcher(self._model)
        except NoPairsError:
            return None

    @cached_property
    def _case_variants(self) -> dict[str, int]:
        return index_case_variants(self._wv.index_to_key, self._tokenize_prose)

    @cached_property
    def _frequencies(self) -> np.ndarray:
        return estimate_frequencies(self._wv)

    @cached_property
    def _rarest_index(self) -> int:
        return int(self._frequencies.argmin())

    @cached_property
    def _whitening_indices(self) -> np.ndarray:
        return select_whitening_indices(self._frequencies)


def build_occurrence_matrix(ids: np.ndarray, word_count: int) -> sparse.csr_array:
    """Return a texts-by-words matrix with a 1 for each token. A repeated word has duplicate entries."""
    ends = np.flatnonzero(ids < 0)
    indptr = np.append(0, ends - np.arange(len(ends)))
    return sparse.csr_array((np.ones(indptr[-1], np.float32), ids[ids >= 0], indptr), (len(ends), word_count))


def build_incidence_matrix(index_lists: list[list[int]]) -> tuple[sparse.csr_array, np.ndarray]:
    """Return a matrix with one row per list and one column per distinct index, and the distinct indices."""
    flat = np.array([index for indices in index_lists for index in indices], int)
    distinct, columns = np.unique(flat, return_inverse=True)
    indptr = compute_offsets(np.fromiter(map(len, index_lists), np.int64))
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, indptr), (len(index_lists), len(distinct))), distinct
