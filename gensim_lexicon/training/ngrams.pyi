from collections.abc import Iterable

import numpy as np
from scipy import sparse

def hash_ngrams(words: Iterable[object], min_n: int, max_n: int, bucket_count: int) -> list[np.ndarray]: ...
def add_ngram_sums(
    sums: np.ndarray, pattern: sparse.csr_array, first_row: int, ngrams: np.ndarray
) -> None: ...
def distribute_updates(
    sums: np.ndarray, pattern: sparse.csr_array, first_row: int, ngrams: np.ndarray
) -> None: ...
