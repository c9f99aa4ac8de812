"""Loads, saves and exports a model of any class."""

import os
import re
from typing import IO

from gensim.models import FastText, KeyedVectors, Word2Vec

from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.io.atomic import get_local_path, open_atomic_writer
from gensim_lexicon.io.fasttext_format import FASTTEXT_SIGNATURE, write_fasttext
from gensim_lexicon.io.files import FilePath, get_format_suffix, open_decompressed
from gensim_lexicon.io.saving import load_committed, read_pickle, save_atomically
from gensim_lexicon.io.vector_reader import ByteReader
from gensim_lexicon.io.word2vec_format import read_vectors, write_vectors
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.models.fasttext import LexiconFastText
from gensim_lexicon.models.glove import GloVe
from gensim_lexicon.models.joint import JointRcm, RcNet
from gensim_lexicon.models.senses.model import SenseVectors
from gensim_lexicon.models.serialization import can_load, convert_from_gensim
from gensim_lexicon.models.svd import Lsa, PpmiSvd
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.refine.vectors import add_lexicon_words
from gensim_lexicon.utils.validation import ExportFormat, check_choice

type AnyModel = LexiconWord2Vec | LexiconFastText | GloVe | PpmiSvd | Lsa | Word2Vec | KeyedVectors

# Subclasses come first, since LexiconWord2Vec can load their files too.
MODEL_CLASSES = (JointRcm, RcNet, SenseVectors, LexiconWord2Vec, LexiconFastText, GloVe, PpmiSvd, Lsa)
EXPORT_SUFFIXES: dict[str, ExportFormat] = {".txt": "text", ".vec": "text", ".bin": "binary"}
PICKLE_SIGNATURE = rb"\x80[\x02-\x05]|ccopy_?reg\n"
UNSUPPORTED_SIGNATURES = {
    rb"PK\x03\x04": "is a zip archive: unpack it, and open the vectors inside",
    rb"\x93NUMPY": "is a bare array, with no keys. If it is a model's side file, open the model",
    rb"\xff\xfe|\xfe\xff": "is UTF-16 text: save it as UTF-8",
}


def load_model(path: FilePath) -> AnyModel:
    """Load a saved model or a file of vectors. The format and the compression are detected from the content.

    A saved model is a pickle, which can run code: load only those that you trust. One that is named
    ``.txt``, ``.vec`` or ``.bin`` is rejected if it calls anything but the classes that models consist of.

    Parameters
    ----------
    path : path
        A model or KeyedVectors that this package or gensim saved; word2vec's text or binary format; GloVe's
        text; or fastText's ``.vec`` or ``.bin``.

    Returns
    -------
    model or KeyedVectors
        A saved model as its own class, with gensim's Word2Vec and FastText as ours. fastText's ``.bin`` is
        a :class:`LexiconFastText`, and the other formats are KeyedVectors.

    Raises
    ------
    ValueError
        If the file is corrupt. The message gives the line number or the byte offset.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("glove.txt").write_text("sun 1 0\\nmoon 0.5 2\\n")
    >>> load_model("glove.txt")["moon"].tolist()
    [0.5, 2.0]
    """
    local_path = get_local_path(path)
    if local_path and not local_path.exists():  # a save to this path may be in progress, or was killed
        return _load_pickled_model(path)
    if local_path and local_path.is_dir():
        raise ValueError(
            f"{path} is a directory; expected a saved model or a file of vectors. "
            "Pass that file, or export another program's vectors in word2vec's format."
        )
    try:
        with open_decompressed(path) as file:
            prefix = file.peek(32)
            if re.match(PICKLE_SIGNATURE, prefix):
                return _load_pickled_model(path, None if local_path else file)
            for signature, problem in UNSUPPORTED_SIGNATURES.items():
                if re.match(signature, prefix):
                    raise ValueError(f"{path} {problem}")
            reader = ByteReader(file, path)
            if FASTTEXT_SIGNATURE.match(prefix):
                return LexiconFastText._read_fasttext_format(reader)
            return read_vectors(reader)
    except MemoryError:
        raise MemoryError(f"{path} does not fit in memory") from None


def save_model(model: AnyModel, path: FilePath) -> None:
    """Save a model or KeyedVectors for :func:`load_model`, in the format that the suffix implies."""
    if infer_export_format(path):
        export_vectors(model, path)
    elif isinstance(model, KeyedVectors):
        save_atomically(model, path)
    else:
        model.save(path)


def export_vectors(
    model: ModelOrVectors, path: FilePath, format: ExportFormat | None = None, *, add_words: bool = False
) -> None:
    """Write a model's vectors for other programs. The file is replaced atomically.

    Parameters
    ----------
    model : any model, or KeyedVectors
        The source of the vectors.
    path : path
        The output file, or a remote URI. A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is compressed.
    format : {"text", "binary", "fasttext"}, optional
        word2vec's two formats, or fastText's for a subword model. By default binary for a ``.bin`` file,
        and otherwise text.
    add_words : bool
        Also write a vector for each name in the model's lexicon that the vocabulary lacks.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["sun", "moon"], [[1, 0], [0.5, 2]])
    >>> export_vectors(wv, "vectors.txt")
    >>> load_model("vectors.txt")["moon"].tolist()
    [0.5, 2.0]
    """
    format, wv = format or infer_export_format(path) or "text", get_keyed_vectors(model)
    check_choice("format", format, ExportFormat)
    if format == "fasttext" and not isinstance(model, FastText):
        raise ValueError(f"fastText's format is for subword models, and this is a {type(model).__name__}")
    if add_words:
        if format == "fasttext":
            raise ValueError("`add_words=` is for word2vec's formats, and cannot be used with fastText's")
        wv = add_lexicon_words(wv, create_matcher(model))
    with open_atomic_writer(path, "wb") as file:
        if format == "fasttext":
            write_fasttext(model, file)
        else:
            write_vectors(wv, file, binary=format == "binary")


def infer_export_format(path: FilePath) -> ExportFormat | None:
    return EXPORT_SUFFIXES.get(get_format_suffix(path))


def _load_pickled_model(path: FilePath, stream: IO[bytes] | None = None) -> AnyModel:
    """A pipe or a URI is read from `stream`, since it may not open a second time."""
    data_only = infer_export_format(path) is not None
    try:
        if stream is None:
            saved = load_committed(path, data_only=data_only)
        else:
            saved = read_pickle(stream, os.fspath(path), str, None, data_only)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # a corrupt pickle can raise almost any exception
        raise ValueError(f"{path} cannot be opened as a saved model: {error}") from error
    for cls in MODEL_CLASSES:
        if can_load(cls, saved):
            return convert_from_gensim(cls, saved, path)
    if not isinstance(saved, KeyedVectors | Word2Vec):
        raise ValueError(f"{path} holds a {type(saved).__name__}, not word vectors")
    return saved
