from collections.abc import Hashable, Iterator

import numpy as np

class TokenEncoder:
    token_to_id: dict[Hashable, int]
    def __init__(self, words: list[Hashable]) -> None: ...
    def encode(
        self, sentences: Iterator[object], grow: bool, min_length: int, previous_count: int
    ) -> tuple[np.ndarray, int]: ...

def to_token_list(sentence: object, sentence_number: int) -> list[Hashable]: ...
