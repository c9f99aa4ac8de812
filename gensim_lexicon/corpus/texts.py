"""Encodes in-memory texts, such as terms or queries, as token ids."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from gensim_lexicon.corpus.chunks import ChunkCache
from gensim_lexicon.corpus.encoded import EncodedText
from gensim_lexicon.corpus.token_lists import TokenEncoder
from gensim_lexicon.corpus.tokenization import Tokenization, Tokenizer, choose_tokenization
from gensim_lexicon.corpus.word_table import PADDING, WordTable
from gensim_lexicon.io.frames import is_column, is_frame, list_column
from gensim_lexicon.utils.arrays import KeyIndexer

Texts = Iterable[str | Iterable[Hashable]]
Text = str | list[Hashable]

MAX_BATCH_LENGTH = 1 << 22  # characters or tokens


def iter_text_batches(texts: Texts, batch_size: int, name: str = "texts") -> Iterator[list[Text]]:
    """Yield lists of up to `batch_size` validated texts. `name` is the parameter's name in errors."""
    if isinstance(texts, str | bytes):
        raise TypeError(f"{name} must be a list, not a single string: pass [{texts[:40]!r}]")
    if is_frame(texts) or is_column(texts) or (isinstance(texts, np.ndarray) and texts.shape[1:] == (1,)):
        texts = list_column(texts, name)
    elif (
        isinstance(texts, np.ndarray)
        and texts.ndim > 1
        and any(" " in str(cell) for cell in texts[:100].flat)
    ):
        raise TypeError(f"{name} must be one column, not an array of shape {texts.shape}")
    batch: list[Text] = []
    length = 0
    for index, text in enumerate(texts):
        if type(text) is not list and not isinstance(text, str):
            if isinstance(text, bytes) or not isinstance(text, Iterable):
                raise TypeError(f"{name}[{index}] is {text!r:.40}, not a string or a list of tokens")
            text = text.tolist() if isinstance(text, np.ndarray) else list(text)
        batch.append(text)
        length += len(text)
        if length >= MAX_BATCH_LENGTH or len(batch) == batch_size:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def encode_texts(texts: list[Text], tokenize: Tokenizer) -> tuple[list[Hashable], np.ndarray]:
    """Return the distinct words, and the texts as indices into them, with -1 after each text."""
    strings = [text.replace("\n", " ") for text in texts if isinstance(text, str)]
    if len(strings) < len(texts):
        encoder = TokenEncoder([])
        sentences = [tokenize(text) if isinstance(text, str) else text for text in texts]
        ids, _ = encoder.encode(iter(sentences), True, sum(map(len, sentences)) + len(texts), 0)
        return list(encoder.token_to_id), ids
    words: list[Hashable] = []
    chunk_table = WordTable()
    ids = chunk_table.encode("\n".join([*strings, ""]).encode(errors="replace") + PADDING)
    return words, ChunkCache(words, {}, True, tokenize, len(ids) + 1).expand_chunks(chunk_table, ids)


def build_text_corpus(texts: Texts, tokenize: Tokenizer | None = None) -> EncodedText:
    """Return a training corpus with one sentence per text. Strings default to `RawText`'s tokenizer."""
    indexer, chunks = KeyIndexer(), [np.zeros(0, np.int32)]
    tokenization: Tokenization | None = None
    for batch in iter_text_batches(texts, MAX_BATCH_LENGTH):
        if not (tokenize or tokenization) and any(isinstance(text, str) for text in batch):
            tokenization = choose_tokenization(batch)
        words, ids = encode_texts(batch, tokenize or (tokenization or Tokenization()).get_tokenizer())
        chunks.append(np.append(indexer.encode_keys(words), np.int32(-1))[ids])
    return EncodedText(tuple(indexer), np.concatenate(chunks), tokenization, None)
