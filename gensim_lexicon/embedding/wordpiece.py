"""The text encoder's tokenizer: WordPiece over whole words, with multi-word names as added tokens."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from typing import Any

from gensim_lexicon.embedding.static import StaticModel, is_static_model
from gensim_lexicon.utils.validation import import_extra

UNKNOWN_TOKEN, CONTINUATION = "[UNK]", "##"
ASCII_WORD = re.compile(r"[a-z0-9]+|\S")
MAX_WORD_LENGTH = 100  # WordPiece maps a longer word to the unknown token
PREFIX_LENGTHS = (4, 6)  # a prefix stands in for a stem, in any language that uses suffixes
CONTINUATION_LENGTHS = (2, 3, 4)
MAX_PREFIX_COUNT, MAX_CONTINUATION_COUNT = 8000, 4000


class WordPieceBuilder:
    """Splits text into words exactly as the finished tokenizer does."""

    def __init__(self, pretrained: StaticModel | object) -> None:
        self._tokenizers = tokenizers = import_extra("tokenizers", "encoder")
        self._pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        # The default would strip combining marks, which are vowels in Indic scripts.
        self._normalizer = tokenizers.normalizers.BertNormalizer(strip_accents=False)
        self.inherited_tokens: list[str] = []
        source: Any = pretrained
        if is_static_model(source) and isinstance(source.tokenizer.model, tokenizers.models.WordPiece):
            self._normalizer = source.tokenizer.normalizer or self._normalizer
            self.inherited_tokens = list(source.tokens)
        self._is_lowercase = getattr(self._normalizer, "lowercase", False)

    def split_words(self, text: str) -> list[str]:
        if self._is_lowercase and text.isascii() and text.isprintable():  # several times faster
            return ASCII_WORD.findall(text.lower())
        return [
            word for word, _ in self._pre_tokenizer.pre_tokenize_str(self._normalizer.normalize_str(text))
        ]

    def list_subwords(self, words: list[str]) -> list[str]:
        """Return the tokens that spell unknown words: characters, and pretrained or frequent subwords."""
        characters = sorted(set(string.ascii_lowercase + string.digits).union(*words))
        subwords = [marker + character for marker in ("", CONTINUATION) for character in characters]
        if self.inherited_tokens:
            return subwords + [token for token in self.inherited_tokens if self._is_reachable(token)]
        prefixes = (word[:length] for length in PREFIX_LENGTHS for word in words if len(word) > length)
        continuations = (
            CONTINUATION + word[start : start + length]
            for word in words[: 5 * MAX_CONTINUATION_COUNT]
            for length in CONTINUATION_LENGTHS
            for start in range(1, len(word) - length + 1)
        )
        return [
            *subwords,
            *_list_most_frequent(prefixes, MAX_PREFIX_COUNT),
            *_list_most_frequent(continuations, MAX_CONTINUATION_COUNT),
        ]

    def build_tokenizer(self, tokens: list[str], phrases: list[str]) -> Any:
        """The token ids are those of `tokens`, then the unknown token's, then those of `phrases`."""
        tokenizers = self._tokenizers
        vocabulary = {token: index for index, token in enumerate([*tokens, UNKNOWN_TOKEN])}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token=UNKNOWN_TOKEN))
        tokenizer.normalizer, tokenizer.pre_tokenizer = self._normalizer, self._pre_tokenizer
        tokenizer.add_tokens([tokenizers.AddedToken(phrase, single_word=True) for phrase in phrases])
        return tokenizer

    def _is_reachable(self, token: str) -> bool:
        """Exclude special tokens and phrases, which WordPiece never sees as one word."""
        word = token.removeprefix(CONTINUATION)
        return self.split_words(word) == [word]


def _list_most_frequent(items: Iterable[str], max_count: int) -> list[str]:
    return [item for item, count in Counter(items).most_common(max_count) if count > 1]
