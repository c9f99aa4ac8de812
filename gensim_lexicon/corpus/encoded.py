"""A corpus that is already encoded as token ids: `EncodedCorpus` and its file format."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Generator, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from gensim_lexicon.corpus.batches import concatenate_ids, decode_sentences, iter_batches
from gensim_lexicon.corpus.readers import Reader
from gensim_lexicon.corpus.sources import (
    PATH_TYPES,
    CorpusLike,
    TokenizedText,
    create_reader,
    split_corpus_argument,
)
from gensim_lexicon.corpus.tokenization import Case, CaseCounts, Tokenization
from gensim_lexicon.io.archive import FileFormat, create_archive, open_archive
from gensim_lexicon.io.files import FilePath, has_compression_suffix
from gensim_lexicon.utils.arrays import make_slices
from gensim_lexicon.utils.threads import MAX_WORKERS
from gensim_lexicon.utils.validation import check_integer

# The file is a zip archive of a JSON header and little-endian arrays, with no pickle.
# To change its contents, append a function that migrates the previous format's header.
# Format 2 has the layout of format 1, and may use version 3 of the tokenization rules.
CORPUS_FORMAT = FileFormat(migrations=[dict])
HEADER_MEMBER, IDS_MEMBER, CASE_COUNTS_MEMBER = "encoded-corpus.json", "ids.int32", "case-counts.int64"
IO_BATCH_SIZE = 1 << 18  # ids


@dataclass(eq=False)
class EncodedText:
    words: tuple[Hashable, ...]
    ids: np.ndarray  # indices into `words`, with -1 after each sentence
    tokenization: Tokenization | None  # None unless the source was prose
    case_counts: CaseCounts | None  # for the same words; None unless the source was prose

    def __iter__(self) -> Iterator[list[Hashable]]:
        return decode_sentences((self.words, batch.ids) for batch in iter_batches([self.ids]))


class EncodedCorpus(EncodedText):
    """A corpus that is read once, and then serves every epoch of every model. Pass it as ``sentences``.

    It uses 4 bytes per token: in memory up to 128 MiB, and beyond that in an unnamed file in ``TMPDIR``. It
    keeps every word, so each model may choose its own vocabulary and phrases. It can be pickled, and
    iterating over it yields the lists of tokens.

    Parameters
    ----------
    corpus : path, RawText or sentences
        A file of tokens, prose, or any iterable of lists of tokens, including a generator.
    workers : int
        The number of threads that read files.

    Attributes
    ----------
    words : tuple of tokens
        The distinct tokens, in order of first occurrence.
    ids : ndarray of int32
        Each token's index in `words`, with -1 after each sentence. It is read-only.
    total_words : int
        The number of tokens. ``len(corpus)`` is the number of sentences.

    Examples
    --------
    >>> corpus = EncodedCorpus(line.split() for line in ["the cat purrs", "the dog barks"] * 5)
    >>> corpus
    <EncodedCorpus of 10 sentences, 30 tokens and 5 words>
    >>> [len(model(corpus, vector_size=2).wv) for model in (LexiconWord2Vec, GloVe)]
    [5, 5]
    """

    def __init__(self, corpus: CorpusLike, workers: int = 3) -> None:
        workers = check_integer("workers", workers, 1, MAX_WORKERS)
        arguments = split_corpus_argument(corpus)
        text = resolve_encoded_text(*arguments)
        self._set_text(_encode_all(create_reader(*arguments, workers)) if text is None else text)

    def save(self, path: FilePath) -> None:
        """Write a file for :meth:`load` and ``corpus_file=``. An existing file is replaced atomically.

        Parameters
        ----------
        path : path
            The output file, with any name. The tokens must be strings or integers.

        Examples
        --------
        >>> EncodedCorpus([["cat", "dog"]] * 5).save("pets.corpus")
        >>> len(LexiconWord2Vec(corpus_file="pets.corpus").wv)
        2
        """
        _write_archive(self, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file that :meth:`save` wrote. It contains no pickle. A corrupt file raises ValueError.

        Parameters
        ----------
        path : path
            The saved corpus.

        Examples
        --------
        >>> EncodedCorpus([["cat", 7]]).save("pets.corpus")
        >>> list(EncodedCorpus.load("pets.corpus"))
        [['cat', 7]]
        """
        corpus = object.__new__(cls)
        corpus._set_text(_read_archive(path))
        return corpus

    def __len__(self) -> int:
        return len(self.ids) - self.total_words

    def __repr__(self) -> str:
        counts = f"{len(self):,} sentences, {self.total_words:,} tokens and {len(self.words):,} words"
        return f"<EncodedCorpus of {counts}>"

    def _set_text(self, text: EncodedText) -> None:
        super().__init__(text.words, text.ids, text.tokenization, text.case_counts)
        self.total_words = sum(batch.word_count for batch in iter_batches([self.ids]))


class EncodedTextReader:
    def __init__(self, text: EncodedText) -> None:
        self.text, self.tokenization, self.case_counts = text, text.tokenization, text.case_counts

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        assert grow and not words, "a PreEncodedCorpus caches all words, so it never re-encodes"
        words += self.text.words
        yield self.text.ids

    def __iter__(self) -> Iterator[list[Hashable]]:
        return iter(self.text)


def resolve_encoded_text(
    sentences: Any, corpus_file: Any, tokenization: Tokenization | None = None
) -> EncodedText | None:
    """Return the text if the arguments give an `EncodedText` or a saved `EncodedCorpus`, or else None."""
    if isinstance(sentences, TokenizedText) and len(sentences.files) == 1:
        sentences, corpus_file = None, sentences.files[0]
    if sentences is None and isinstance(corpus_file, PATH_TYPES) and is_encoded_file(corpus_file):
        text = _read_archive(corpus_file)
    elif corpus_file is None and getattr(type(sentences), "__iter__", None) is EncodedText.__iter__:
        text = sentences
    else:
        return None
    if tokenization and text.tokenization not in (None, tokenization):
        raise ValueError(
            f"the corpus was encoded with {text.tokenization}, but the model uses {tokenization}, "
            "so their tokens may differ: train on the raw text instead"
        )
    return text


def _encode_all(reader: Reader) -> EncodedText:
    words: list[Hashable] = []
    with closing(reader.encode(words, grow=True)) as chunks:
        ids = concatenate_ids(chunks)
    return EncodedText(tuple(words), ids, reader.tokenization, reader.case_counts)


def is_encoded_file(path: FilePath) -> bool:
    """Return whether `path` starts as a zip archive whose first member is `HEADER_MEMBER`."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        prefix = file.read(30 + len(HEADER_MEMBER))
    return prefix.startswith(b"PK\3\4") and prefix.endswith(HEADER_MEMBER.encode())


def _write_archive(text: EncodedText, path: FilePath) -> None:
    header = {
        "format": CORPUS_FORMAT.number,
        "tokenization": text.tokenization and text.tokenization._asdict(),
        "has_case_counts": text.case_counts is not None,
        "words": list(map(_serialize_token, text.words)),
    }
    if has_compression_suffix(path):
        raise ValueError(
            f"{path} has a compression suffix, but an encoded corpus is saved without compression"
        )
    with create_archive(path) as archive:
        archive.writestr(zipfile.ZipInfo(HEADER_MEMBER), json.dumps(header))
        if text.case_counts:
            counts = text.case_counts.counts.astype("<i8")
            archive.writestr(zipfile.ZipInfo(CASE_COUNTS_MEMBER), counts.tobytes())
        with archive.open(IDS_MEMBER, "w", force_zip64=True) as member:
            for batch in make_slices(len(text.ids), IO_BATCH_SIZE):
                member.write(text.ids[batch].astype("<i4").tobytes())


def _serialize_token(token: Hashable) -> str | int:
    if isinstance(token, str):
        return token
    if isinstance(token, int | np.integer):
        return int(token)
    raise TypeError(f"only strings and integers can be saved as tokens, not {token!r}")


def _read_archive(path: FilePath) -> EncodedText:
    with open_archive(path, "EncodedCorpus.save") as archive:
        # An uncompressed member cannot be larger than the file.
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("the archive has compressed members; expected uncompressed ones")
        header = CORPUS_FORMAT.upgrade(json.loads(archive.read(HEADER_MEMBER)), "the corpus")
        words, tokenization = header["words"], header["tokenization"]
        if type(words) is not list or set(map(type, words)) - {str, int} or len(set(words)) < len(words):
            raise ValueError("the header's words are not distinct strings and integers")
        case_counts = None
        if header["has_case_counts"]:
            counts = np.frombuffer(archive.read(CASE_COUNTS_MEMBER), "<i8").reshape(len(words), len(Case))
            case_counts = CaseCounts(words, counts.astype(np.int64))
        with archive.open(IDS_MEMBER) as member:
            ids = concatenate_ids(_read_ids(member, len(words)))
        return EncodedText(tuple(words), ids, tokenization and Tokenization(**tokenization), case_counts)


def _read_ids(member: IO[bytes], word_count: int) -> Iterator[np.ndarray]:
    last_id = -1
    while data := member.read(4 * IO_BATCH_SIZE):
        ids = np.frombuffer(data, "<i4").astype(np.int32, copy=False)
        for token_id in (ids.min(), ids.max()):
            if not -1 <= token_id < word_count:
                raise ValueError(
                    f"token id {token_id} is out of range for a vocabulary of {word_count} words"
                )
        last_id = int(ids[-1])
        yield ids
    if last_id != -1:
        raise ValueError(f"the last id is {last_id}; expected the sentence terminator -1")
