"""Random token vectors that are similar only for tokens with a similar spelling."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import batched, chain

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.bags import multiply
from gensim_lexicon.embedding.wordpiece import CONTINUATION
from gensim_lexicon.utils.arrays import KeyIndexer, compute_offsets, normalize_rows

RANDOM_VECTOR_COUNT = 8192
TOKEN_BATCH_SIZE = 4096
NGRAM_LENGTHS = (2, 3, 4)


def list_ngrams(token: str) -> list[str]:
    """Return the character n-grams, with a space for each word boundary."""
    text = (token.removeprefix(CONTINUATION) if token.startswith(CONTINUATION) else f" {token}") + " "
    return [text[start : start + n] for n in NGRAM_LENGTHS for start in range(len(text) - n + 1)]


def build_spelling_matrix(features: Iterable[Sequence[Hashable]]) -> sparse.csr_array:
    """Return a unit row for each token's `features`, with a column for each distinct feature."""
    indexer = KeyIndexer()
    chunks = [
        (indexer.encode_keys(chain(*batch)), list(map(len, batch)))
        for batch in batched(features, TOKEN_BATCH_SIZE)
    ]
    columns, lengths = map(np.concatenate, zip(*chunks, strict=True))
    weights = np.repeat(lengths**-0.5, lengths).astype(np.float32)
    return sparse.csr_array((weights, columns, compute_offsets(lengths)))


def project_randomly(matrix: sparse.csr_array, vector_size: int, rng: np.random.Generator) -> np.ndarray:
    """Multiply `matrix` by a random unit vector per column, which approximately preserves dot products."""
    columns = rng.integers(RANDOM_VECTOR_COUNT, size=matrix.shape[1])[matrix.indices]
    matrix = sparse.csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], RANDOM_VECTOR_COUNT))
    random_vectors = rng.standard_normal((RANDOM_VECTOR_COUNT, vector_size), np.float32)
    return multiply(matrix, normalize_rows(random_vectors))
