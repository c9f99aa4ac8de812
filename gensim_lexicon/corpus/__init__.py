"""Reads text files or token lists, and encodes them as batches of token ids."""

from gensim_lexicon.corpus.batches import Batch, CorpusSize
from gensim_lexicon.corpus.corpus import Corpus, open_corpus
from gensim_lexicon.corpus.encoded import EncodedCorpus
from gensim_lexicon.corpus.phrases import PhraseMerger, Phrases, filter_phrases
from gensim_lexicon.corpus.sources import (
    CorpusFiles,
    CorpusLike,
    RawText,
    Sentences,
    TokenizedText,
    split_corpus_argument,
)

__all__ = [
    "Batch",
    "Corpus",
    "CorpusFiles",
    "CorpusLike",
    "CorpusSize",
    "EncodedCorpus",
    "PhraseMerger",
    "Phrases",
    "RawText",
    "Sentences",
    "TokenizedText",
    "filter_phrases",
    "open_corpus",
    "split_corpus_argument",
]
