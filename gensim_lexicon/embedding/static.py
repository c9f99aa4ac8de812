"""Uses a `model2vec.StaticModel` where word vectors are expected. model2vec is never imported here."""

import sys
from collections.abc import Hashable
from itertools import batched, chain
from typing import Any

import numpy as np
from scipy import sparse

from gensim_lexicon.corpus.prose import iter_strings
from gensim_lexicon.corpus.texts import Texts
from gensim_lexicon.embedding.bags import multiply
from gensim_lexicon.utils.arrays import compute_offsets

type StaticModel = Any

TEXT_BATCH_SIZE = 4096


def is_static_model(value: object) -> bool:
    """An instance can exist only if model2vec has been imported."""
    return isinstance(value, getattr(sys.modules.get("model2vec"), "StaticModel", ()))


class StaticEmbedder:
    """The interface of `Embedder` for a text encoder, which is never whitened."""

    def __init__(self, model: StaticModel) -> None:
        self._model = model

    def embed(self, texts: Texts, whiten: bool = True) -> np.ndarray:
        results = [np.zeros((0, self._model.dim), np.float32)]
        for batch in batched(iter_strings(texts), TEXT_BATCH_SIZE):
            results.append(self._model.encode(list(batch), max_length=None, normalize=True))
        return np.concatenate(results, dtype=np.float32)

    def embed_words(self, words: list[Hashable]) -> np.ndarray:
        """Return the sum of each word's token vectors, whose norm is the word's weight. ##x is a subword."""
        strings = [str(word).replace("_", " ") for word in words]
        subwords = {token: [index] for index, token in enumerate(self._model.tokens) if token[:2] == "##"}
        ids = [
            subwords.get(word, default)
            for word, default in zip(strings, self._model.tokenize(strings), strict=True)
        ]
        indices = np.fromiter(chain.from_iterable(ids), np.int32)
        offsets, vectors = compute_offsets(np.fromiter(map(len, ids), int)), self.get_token_vectors()
        ones = np.ones(len(indices), np.float32)
        return multiply(sparse.csr_array((ones, indices, offsets), (len(words), len(vectors))), vectors)

    def list_words(self) -> list[str]:
        """Return the tokens that are complete words, without SentencePiece's word boundary marker."""
        words = (token.removeprefix("\u2581") for token in self._model.tokens)
        return [word for word in dict.fromkeys(words) if word.isalnum()]

    def get_token_vectors(self) -> np.ndarray:
        """Return a float32 vector per token, with any vocabulary quantization undone."""
        model = self._model
        vectors = model.embedding if model.token_mapping is None else model.embedding[model.token_mapping]
        vectors = vectors if model.weights is None else vectors * model.weights[:, None]
        return np.ascontiguousarray(vectors, np.float32)
