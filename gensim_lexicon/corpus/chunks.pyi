from collections.abc import Hashable

import numpy as np

from gensim_lexicon.corpus.tokenization import Tokenizer
from gensim_lexicon.corpus.word_table import WordTable

def classify_case(word: str) -> int: ...

class ChunkCache:
    def __init__(
        self,
        words: list[Hashable],
        word_to_id: dict[Hashable, int],
        grow: bool,
        tokenize: Tokenizer,
        max_size: int,
    ) -> None: ...
    def expand_chunks(self, block_table: WordTable, ids: np.ndarray) -> np.ndarray: ...
    def get_case_counts(self) -> np.ndarray: ...
