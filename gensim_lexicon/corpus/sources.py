"""The corpus arguments that users pass, including `RawText`, and the choice of a reader for each."""

from __future__ import annotations

import logging
import os
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from copy import copy
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models.word2vec import MAX_WORDS_IN_BATCH, LineSentence, PathLineSentences, Text8Corpus

from gensim_lexicon.corpus.batches import decode_sentences
from gensim_lexicon.corpus.chunks import ChunkCache
from gensim_lexicon.corpus.documents import iter_document_text, iter_sentence_texts
from gensim_lexicon.corpus.documents.detection import TABLE_FORMATS, Document, find_documents, list_files
from gensim_lexicon.corpus.ids import split_sentences
from gensim_lexicon.corpus.readers import BLOCK_SIZE, FileReader, IterableReader, Reader
from gensim_lexicon.corpus.tokenization import (
    LANGUAGE_SAMPLE_LENGTH,
    CaseCounts,
    Tokenization,
    check_segmented,
    choose_tokenization,
    parse_language_code,
)
from gensim_lexicon.corpus.vocabulary import FrozenWords
from gensim_lexicon.io.files import FilePath, check_encoding, join_into_chunks, read_head
from gensim_lexicon.io.frames import Frame, is_column, is_frame, list_column
from gensim_lexicon.io.tables.headers import Column, normalize_columns
from gensim_lexicon.utils.validation import CorpusFormat, check_choice

logger = logging.getLogger(__name__)

PATH_TYPES = (str, os.PathLike)
MAX_CACHED_CHUNKS = 1 << 22  # distinct whitespace-delimited chunks, at about 70 bytes each
MAX_CACHED_CLAUSES = 1 << 16  # the chunks of unsegmented text are long, and rarely repeat

Sentences = Iterable[Iterable[Hashable]]
CorpusLike = Sentences | FilePath | Frame
CorpusFiles = FilePath | Sequence[FilePath]


def split_corpus_argument(corpus: Any) -> tuple[Any, Any]:
    """Return gensim's (`sentences`, `corpus_file`) for an argument that may be either."""
    return (None, corpus) if isinstance(corpus, PATH_TYPES) else (corpus, None)


def create_reader(
    sentences: Any, corpus_file: Any, workers: int, tokenization: Tokenization | None = None
) -> Reader:
    """Return the fastest reader for the arguments. `tokenization` overrides that of a `RawText`."""
    if (sentences is None) == (corpus_file is None):
        actual = "neither" if sentences is None else "both"
        raise TypeError(f"expected exactly one of sentences and corpus_file, got {actual}")
    if corpus_file is not None:
        paths = list(corpus_file) if isinstance(corpus_file, list | tuple) and corpus_file else [corpus_file]
        for path in paths:
            if not isinstance(path, PATH_TYPES) or not os.path.isfile(path):
                raise TypeError(f"corpus_file must be the path of a file, not {str(path)[:200]!r}")
        return FileReader(paths, workers, universal_newlines=True)
    if is_frame(sentences) or is_column(sentences):
        sentences = _convert_frame(sentences)
    if isinstance(sentences, RawText):
        if tokenization and tokenization != sentences.tokenization:
            sentences = _replace_tokenization(sentences, tokenization)
        if type(sentences).__iter__ is RawText.__iter__:
            return RawTextReader(sentences, workers)
        return IterableReader(sentences, sentences.tokenization)
    if isinstance(sentences, TokenizedText):
        return FileReader(list(sentences.files), workers, universal_newlines=True)
    # Exact types only, since a subclass may override __iter__.
    if type(sentences) is LineSentence and isinstance(sentences.source, PATH_TYPES):
        return FileReader([sentences.source], workers, sentences.max_sentence_length, sentences.limit)
    if type(sentences) is PathLineSentences:
        return FileReader(sentences.input_files, workers, sentences.max_sentence_length, sentences.limit)
    if type(sentences) is Text8Corpus and isinstance(sentences.fname, PATH_TYPES):
        return FileReader([sentences.fname], workers, sentences.max_sentence_length, split_lines=False)
    return IterableReader(sentences)


def _convert_frame(frame: Any) -> RawText | list[Any]:
    """A column of token lists is used as it is. A column of strings is prose."""
    name = "a corpus that is not wrapped in RawText(table, columns=[...])"
    values = [value for value in list_column(frame, name) if value is not None]
    return RawText(frame) if any(isinstance(value, str) for value in values) else values


def _replace_tokenization(text: RawText, tokenization: Tokenization) -> RawText:
    if text.tokenization.language not in (None, tokenization.language):
        logger.warning(
            "the language %r is ignored: the text is tokenized with the rules of the model's first corpus",
            text.tokenization.language,
        )
    text = copy(text)
    text.tokenization = tokenization
    return text


class TokenizedText:
    """Pre-tokenized files, or directories of them, which are only split at whitespace."""

    def __init__(self, *paths: FilePath) -> None:
        self.files = [file for path in paths for file in list_files(path)]

    def __iter__(self) -> Iterator[list[Hashable]]:
        return iter(create_reader(self, None, workers=1))


class RawText:
    """Prose from files or in-memory tables, lowercased and without punctuation. Pass it as ``sentences``.

    A model that is trained on it normalizes the terms of its lexicon in the same way. Each line of text, each
    paragraph of HTML or Markdown and each selected cell of a table is a sentence.

    Parameters
    ----------
    *paths : path or table
        Files in any `format`, compressed or not. A directory is read recursively in order of name, skipping
        hidden files, images, style sheets and scripts. Also pandas, polars and Arrow tables or columns.
    columns : str, int or a list of them, optional
        The columns that contain the prose. Required for a table. ``"review.text"`` selects a nested field.
        For CSV or TSV without a header, pass column numbers, starting at 1.
    format : str, optional
        "text", "html", "markdown", "conllu", "pubtator", "wikiextractor", "csv", "tsv", "jsonl", "parquet" or
        "workbook", for all the files. By default it is detected from each file's name or first bytes.
    header : bool, optional
        Whether a table has a header. By default it has one if `columns` are names.
    delimiter : str, optional
        A table's delimiter. By default a tab, semicolon, comma or bar, detected from the rows.
    sheet : str, optional
        The name of a workbook's sheet. By default the only one that has the columns.
    encoding : str, optional
        By default UTF-8, or the encoding that an HTML page declares.
    wrapped : bool
        Whether the text is hard-wrapped, so that only a blank line or the end of a file ends a sentence.
    language : str, optional
        A two-letter code. Turkish ("tr") needs it, to lowercase I as ı. "az", "fi", "fr", "it" and "sv"
        also have language-specific rules. Chinese, Japanese, Thai, Lao, Khmer and Burmese ("zh", "ja", "th",
        "lo", "km", "my") are detected, and segmented into words with the extra ``segmentation``.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("shop.csv").write_text("id,name,description\\n7,Sofa,Seats three (or four).\\n")
    >>> list(RawText("shop.csv", columns=["name", "description"]))
    [['sofa'], ['seats', 'three', 'or', 'four']]
    """

    def __init__(
        self,
        *paths: FilePath | Frame,
        columns: Column | Iterable[Column] | None = None,
        format: CorpusFormat | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        wrapped: bool = False,
        language: str | None = None,
    ) -> None:
        if not paths:
            raise TypeError("RawText needs at least one path of a file or directory")
        if format is not None:
            check_choice("format", format, CorpusFormat)
        if encoding is not None:
            check_encoding(encoding)
        self.columns, self.encoding, self.wrapped = normalize_columns(columns), encoding, wrapped
        if language is not None:
            self.tokenization = Tokenization(language=parse_language_code(language))
        self._table_options: dict[str, Any] = {"header": header, "delimiter": delimiter, "sheet": sheet}
        # An in-memory table has a placeholder path, which the readers use in place of a file.
        frames = [path for path in paths if is_frame(path) or is_column(path)]
        self._frames = {Path(f"<table {number}>"): frame for number, frame in enumerate(frames, 1)}
        files: list[Any] = [path for path in paths if not (is_frame(path) or is_column(path))]
        documents = find_documents(files, format, bool(self.columns)) if files else []
        documents += [Document(path, TABLE_FORMATS[0]) for path in self._frames]
        self.files, self._formats = [document.path for document in documents], dict(documents)
        for document in documents:
            if document.format in TABLE_FORMATS and not self.columns:
                next(self._extract_text(document.path), None)  # raises an error that lists any columns

    @cached_property
    def tokenization(self) -> Tokenization:
        """The tokenization rules. Without `language`, the start of the text determines them.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("weather.txt").write_text("明天可能会下雨。", encoding="utf-8")
        >>> RawText("weather.txt").tokenization.language
        'zh'
        """
        return choose_tokenization(self._iter_sample_texts())

    def __iter__(self) -> Iterator[list[Hashable]]:
        return iter(RawTextReader(self, workers=1))

    def lines(self) -> Iterator[str]:
        """Yield the text of each sentence, with its original case and punctuation but without markup.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("notes.txt").write_text("Interleukin-2\\n(IL-2) binds.\\n\\nIt is small.")
        >>> list(RawText("notes.txt", wrapped=True).lines())
        ['Interleukin-2 (IL-2) binds.', 'It is small.']
        """
        for file in self.files:
            yield from iter_sentence_texts(self._extract_text(file), self.wrapped)

    def __repr__(self) -> str:
        return f"<RawText of {len(self.files):,} files, from {self.files[0]}>"

    def _iter_sample_texts(self) -> Iterator[str]:
        # A pipe cannot be read twice.
        for file in (file for file in self.files if file in self._frames or file.is_file()):
            with suppress(ValueError):  # the reader reports it, with the line number
                if self._formats.get(file, "text") == "text":
                    yield read_head(file, 4 * LANGUAGE_SAMPLE_LENGTH).decode(
                        self.encoding or "utf-8", "ignore"
                    )
                else:
                    yield from self._extract_text(file)

    def _extract_text(self, file: Path) -> Iterator[str]:
        document, frame = Document(file, self._formats.get(file, "text")), self._frames.get(file)
        return iter_document_text(document, self.columns, self.encoding, frame=frame, **self._table_options)

    def _convert_to_utf8(self, file: Path) -> Iterator[bytes] | None:
        """Return the extracted text in chunks, or None if `file` is plain UTF-8 text already."""
        if self._formats.get(file, "text") == "text" and self.encoding is None:
            return None
        return (
            chunk.encode(errors="replace")
            for chunk in join_into_chunks(self._extract_text(file), BLOCK_SIZE // 2)
        )


class RawTextReader:
    """Reads a `RawText`: splits it at whitespace with a `FileReader`, then tokenizes each distinct chunk."""

    def __init__(self, text: RawText, workers: int) -> None:
        self._text, self.tokenization, self.wrapped = text, text.tokenization, text.wrapped
        self.case_counts: CaseCounts | None = None
        self.file_reader = FileReader(
            list(text.files),
            workers,
            universal_newlines=self.tokenization.version > 1,
            file_terminator=b"\n\n",
            tokenization=self.tokenization,
            convert=text._convert_to_utf8,
        )

    def select_files(self, files: list[Path]) -> RawTextReader:
        """Return a reader of only `files`, by their absolute paths."""
        text = copy(self._text)
        text.files = [file.absolute() for file in files]
        text._formats = {file.absolute(): text._formats.get(file, "text") for file in files}
        return RawTextReader(text, self.file_reader.workers)

    def encode(self, words: list[Hashable], grow: bool) -> Generator[np.ndarray]:
        cache_size = MAX_CACHED_CLAUSES if self.tokenization.needs_segmenter else MAX_CACHED_CHUNKS
        word_to_id = (
            words.encoder.token_to_id if isinstance(words, FrozenWords) else dict(zip(words, count()))
        )
        cache = ChunkCache(words, word_to_id, grow, self.tokenization.get_tokenizer(), cache_size)
        open_length, is_after_newline = 0, True
        with closing(self.file_reader.encode_blocks()) as blocks:
            for table, ids in blocks:
                if self.wrapped and len(ids):  # keep only the newlines that follow another newline
                    is_newline = np.concatenate([[is_after_newline], ids < 0])
                    ids, is_after_newline = ids[is_newline[:-1] | ~is_newline[1:]], is_newline[-1]
                ids = cache.expand_chunks(table, ids)
                ids, open_length = split_sentences(ids, open_length, MAX_WORDS_IN_BATCH, True)
                yield ids
        if grow:
            self.case_counts = CaseCounts(list(words), cache.get_case_counts())
            if self.tokenization == Tokenization():  # the sample may not have been representative
                check_segmented(words, self.case_counts.counts.sum(axis=1).tolist())

    def __iter__(self) -> Iterator[list[Hashable]]:
        words: list[Hashable] = []
        return decode_sentences((words, ids) for ids in self.encode(words, grow=True))
