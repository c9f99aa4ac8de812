"""What the models assume about gensim's private methods and about its layout of KeyedVectors."""

import os
from typing import Any

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.fasttext import FastTextKeyedVectors

from gensim_lexicon.corpus import EncodedCorpus, TokenizedText
from gensim_lexicon.corpus.encoded import is_encoded_file

# Steps of gensim's training loop. Our loop never calls them, so a model that overrides one needs gensim's.
TRAINING_HOOKS = (
    "_train_epoch",
    "_train_epoch_corpusfile",
    "_worker_loop",
    "_worker_loop_corpusfile",
    "_job_producer",
    "_do_train_job",
    "_do_train_epoch",
    "_get_next_alpha",
    "_get_thread_working_mem",
    "_raw_word_count",
    "_log_epoch_progress",
    "_log_progress",
    "_log_epoch_end",
    "_log_train_end",
)
# Methods to which gensim's constructor passes the corpus.
CORPUS_METHODS = ("_check_corpus_sanity", "build_vocab", "scan_vocab", "train", *TRAINING_HOOKS)
# Attributes of `wv` with a learning rate factor for each word, or one factor for all words.
WORD_LOCK_ATTRIBUTES = ("vectors_lockf", "vectors_vocab_lockf")


def find_overrides(model: Word2Vec, *method_names: str) -> list[str]:
    """Return the methods that a subclass, a mixin, an instance attribute or a patch to gensim replaces."""

    def is_overridden(name: str) -> bool:
        module = getattr(getattr(model, name), "__globals__", {}).get("__name__", "")
        return not module.startswith(("gensim.models.", "gensim_lexicon."))

    return list(filter(is_overridden, method_names))


def convert_corpus_for_gensim(corpus_iterable: Any, corpus_file: Any) -> tuple[Any, str | None]:
    """gensim's loop takes an iterable, or the path of a single text file as a string."""
    if isinstance(corpus_file, list | tuple):
        return TokenizedText(*corpus_file), None
    path = os.fspath(corpus_file) if corpus_file else None
    if path and corpus_iterable is None and is_encoded_file(path):
        return EncodedCorpus.load(path), None
    return corpus_iterable, path


def has_ngrams(wv: KeyedVectors) -> bool:
    return isinstance(wv, FastTextKeyedVectors) and bool(wv.bucket)


def get_word_matrix_name(wv: KeyedVectors) -> str:
    """With subwords, `wv.vectors` is derived from the whole-word vectors in `wv.vectors_vocab`."""
    return "vectors_vocab" if isinstance(wv, FastTextKeyedVectors) else "vectors"


def get_word_matrix(wv: KeyedVectors) -> np.ndarray:
    """Return the matrix that has one trainable input vector for each word."""
    return getattr(wv, get_word_matrix_name(wv))


def set_word_matrix(wv: KeyedVectors, matrix: np.ndarray) -> None:
    if wv.vectors is get_word_matrix(wv):  # also true of fastText with bucket=0
        wv.vectors = matrix
    setattr(wv, get_word_matrix_name(wv), matrix)


def get_locks(wv: KeyedVectors, matrix_name: str) -> Any:
    """Return the unvalidated learning rate factors of a matrix of `wv`."""
    return getattr(wv, f"{matrix_name}_lockf", 1)
