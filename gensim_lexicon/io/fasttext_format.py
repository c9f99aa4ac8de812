"""Reads and writes fastText's .bin format: hyperparameters, vocabulary, input matrix and output matrix.

The layout is that of `FastText::saveModel`.
"""

import copy
import re
import struct
from collections.abc import Hashable
from typing import IO, Any, NamedTuple

import numpy as np
from gensim.models import FastText
from gensim.models.fasttext import ft_hash_bytes, save_facebook_model

from gensim_lexicon.io.vector_reader import ByteReader, check_matrix_shape, decode_keys
from gensim_lexicon.utils.arrays import compute_finite_norms

MAGIC_NUMBER = struct.pack("<i", 793712314)
# The earliest files have no magic number. They are recognized by their loss and model codes.
FASTTEXT_SIGNATURE = re.compile(re.escape(MAGIC_NUMBER) + rb"|.{24}([\x01-\x03]\0\0\0){2}", re.DOTALL)
VERSIONS = (11, 12)
CBOW, SKIP_GRAM, SUPERVISED = 1, 2, 3
HIERARCHICAL_SOFTMAX = 1
WORD_ENTRY, LABEL_ENTRY = 0, 1
MAX_NGRAM_LENGTH = 100
END_OF_SENTENCE = "</s>"  # has no n-grams in files with a magic number


class FastTextFile(NamedTuple):
    hyperparameters: dict[str, Any]  # keyword arguments of gensim's FastText
    word_counts: dict[Hashable, int]
    token_count: int
    word_vectors: np.ndarray
    ngram_vectors: np.ndarray
    output_vectors: np.ndarray


def read_fasttext(reader: ByteReader, encoding: str = "utf8") -> FastTextFile:
    has_magic = reader.peek_bytes(4) == MAGIC_NUMBER
    if has_magic and (version := _read_struct(reader, "<2i", "the header")[1]) not in VERSIONS:
        raise ValueError(f"{reader.path} has version {version} of fastText's format; expected 11 or 12")
    hyperparameters = _read_hyperparameters(reader)
    entry_count, word_count, label_count, token_count = _read_struct(reader, "<3iq", "the header")
    vector_size, bucket = hyperparameters["vector_size"], hyperparameters["bucket"]
    if has_magic and _read_struct(reader, "<q", "the header")[0] >= 0:
        raise ValueError(f"{reader.path} is a pruned or quantized fastText model: use the full .bin or .vec")
    if entry_count != word_count + label_count or word_count < 1 or min(label_count, bucket, token_count) < 0:
        raise reader.make_error(
            f"the header has invalid sizes: {entry_count=}, {word_count=}, {label_count=}, "
            f"{token_count=}, {bucket=}"
        )
    check_matrix_shape(word_count + bucket, vector_size, reader.make_error)
    key_counts = _read_entries(reader, word_count, WORD_ENTRY)
    _read_entries(reader, label_count, LABEL_ENTRY)  # __label__ tokens have no vectors
    input_vectors = _read_matrix(reader, (word_count + bucket, vector_size), has_magic, "the input matrix")
    output_vectors = _read_matrix(reader, (word_count, vector_size), has_magic, "the output matrix")
    if reader.peek_bytes(1):
        raise reader.make_error("unexpected trailing data after the output matrix")
    if hyperparameters["hs"]:
        # These belong to a Huffman tree that the file omits, and that fastText and gensim build differently.
        output_vectors[:] = 0
    if hyperparameters["max_n"] < max(hyperparameters["min_n"], 1):  # no word has n-grams
        hyperparameters["bucket"], input_vectors = 0, input_vectors[:word_count].copy()
    words = decode_keys(list(key_counts), reader.path, encoding)
    word_vectors, ngram_vectors = input_vectors[:word_count], input_vectors[word_count:]
    for index, (key, word) in enumerate(zip(key_counts, words, strict=True)):
        has_no_ngrams = has_magic and word == END_OF_SENTENCE
        if len(ngram_vectors) and (has_no_ngrams or word.encode() != key):
            # gensim and fastText assign this word different n-grams, so its vector absorbs the difference.
            fasttext_ngrams = ngram_vectors[[] if has_no_ngrams else _hash_ngrams(key, hyperparameters)]
            gensim_ngrams = ngram_vectors[_hash_ngrams(word.encode(), hyperparameters)]
            mean = (word_vectors[index] + fasttext_ngrams.sum(0)) / (len(fasttext_ngrams) + 1)
            word_vectors[index] = mean * (len(gensim_ngrams) + 1) - gensim_ngrams.sum(0)
    word_counts: dict[Hashable, int] = dict(zip(words, key_counts.values(), strict=True))
    if len(word_counts) < word_count:
        raise ValueError(f"{reader.path} is corrupt: its vocabulary has a duplicate word")
    return FastTextFile(
        hyperparameters, word_counts, token_count, word_vectors, ngram_vectors, output_vectors
    )


def _read_struct(reader: ByteReader, layout: str, section: str) -> tuple[Any, ...]:
    return struct.unpack(layout, reader.read_bytes(struct.calcsize(layout), section))


def _read_hyperparameters(reader: ByteReader) -> dict[str, Any]:
    fields = _read_struct(reader, "<12id", "the header")
    vector_size, window, epochs, min_count, negative, _, loss, model, bucket, min_n, max_n, _, sample = fields
    if model == SUPERVISED:
        raise ValueError(
            f"{reader.path} is a supervised or quantized fastText model, which is a text classifier. "
            "For its word vectors, load the .vec file that fastText writes with it"
        )
    if model not in (CBOW, SKIP_GRAM):
        raise reader.make_error(f"the header has model code {model}; expected {CBOW} or {SKIP_GRAM}")
    if not 0 <= max_n <= MAX_NGRAM_LENGTH:
        raise reader.make_error(f"max_n in the header must be from 0 to {MAX_NGRAM_LENGTH}, not {max_n}")
    hs = int(loss == HIERARCHICAL_SOFTMAX)
    return {
        "vector_size": vector_size, "window": window, "epochs": epochs, "min_count": min_count,
        "sample": sample, "sg": int(model == SKIP_GRAM), "hs": hs, "negative": 0 if hs else negative,
        "bucket": bucket, "min_n": max(min_n, 1) if max_n else min_n, "max_n": max_n,
    }  # fmt: skip


def _read_entries(reader: ByteReader, entry_count: int, expected_type: int) -> dict[bytes, int]:
    counts: dict[bytes, int] = {}
    for _ in range(entry_count):
        offset, key = reader.offset, reader.read_key(b"\0")
        count, entry_type = _read_struct(reader, "<qb", "the vocabulary")
        if entry_type != expected_type or not 0 <= count < 2**48 or key in counts:
            cause = f"the vocabulary entry {key[:40]!r} is a duplicate, or has an invalid type or count"
            raise reader.make_error(cause, offset)
        counts[key] = count
    return counts


def _read_matrix(reader: ByteReader, shape: tuple[int, int], has_magic: bool, section: str) -> np.ndarray:
    offset = reader.offset
    if has_magic and reader.read_bytes(1, section) != b"\0":
        raise reader.make_error(f"{section} is quantized; only a full model can be read", offset)
    if (actual_shape := _read_struct(reader, "<2q", section)) != shape:
        raise reader.make_error(f"{section} has shape {actual_shape}; expected {shape}", offset)
    return reader.read_matrix(*shape, section)


def _hash_ngrams(key: bytes, hyperparameters: dict[str, Any]) -> list[int]:
    """Return the buckets of a word's n-grams. A character is a byte and its UTF-8 continuation bytes."""
    characters = re.findall(rb"[^\x80-\xbf][\x80-\xbf]*", b"<" + key + b">")
    return [
        ft_hash_bytes(b"".join(characters[start : start + n])) % hyperparameters["bucket"]
        for n in range(hyperparameters["min_n"], hyperparameters["max_n"] + 1)
        for start in range(len(characters) - n + 1)
        if n > 1 or 0 < start < len(characters) - 1
    ]


def write_fasttext(model: FastText, file: IO[bytes]) -> None:
    """Call gensim's writer on a shallow copy that is corrected where gensim and fastText differ."""
    for word in model.wv.index_to_key:
        if "\0" in word:
            raise ValueError(f"the key {word!r} could not be read back: NUL terminates a word in this format")
    compute_finite_norms(model.wv.vectors, model.wv.index_to_key)
    clone = object.__new__(FastText)
    vars(clone).update(vars(model), wv=copy.copy(model.wv), sample=model.sample or 0)
    clone.hs = int(not model.negative)  # the format has only one output matrix
    if not model.wv.bucket:
        clone.wv.max_n = 0  # otherwise fastText divides by zero
    if END_OF_SENTENCE in model.wv.key_to_index:
        clone.wv.vectors_vocab = model.wv.vectors_vocab.copy()
        clone.wv.vectors_vocab[model.wv.key_to_index[END_OF_SENTENCE]] = model.wv[END_OF_SENTENCE]
    save_facebook_model(clone, file)
