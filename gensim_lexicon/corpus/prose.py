"""Reads a `corpus` argument as strings, for the models that apply their own tokenizer."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from gensim_lexicon.corpus.encoded import EncodedCorpus, is_encoded_file
from gensim_lexicon.corpus.sources import PATH_TYPES, RawText, TokenizedText
from gensim_lexicon.corpus.texts import Texts, iter_text_batches


def iter_strings(texts: Texts, name: str = "texts") -> Iterator[str]:
    """Yield each validated text, with a list of tokens joined by spaces."""
    for text in chain.from_iterable(iter_text_batches(texts, 1024, name)):
        yield text if isinstance(text, str) else " ".join(map(str, text))


def open_prose(source: Any) -> Any:
    """Open files as prose, even if tokenized, or load an encoded corpus. Return any other `source`."""
    if not isinstance(source, (*PATH_TYPES, TokenizedText)):
        return source
    paths = source.files if isinstance(source, TokenizedText) else [source]
    return EncodedCorpus.load(paths[0]) if is_encoded_file(paths[0]) else RawText(*paths)


def iter_corpus_lines(corpus: Any) -> Iterator[str]:
    """Yield the texts of a path, a `RawText`, or an iterable of strings or token lists. None has no texts."""
    corpus = open_prose(() if corpus is None else corpus)
    return corpus.lines() if isinstance(corpus, RawText) else iter_strings(corpus, "corpus")
