"""Extracts the prose of a corpus file in any format, as chunks with a blank line after each paragraph."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from gensim_lexicon.corpus.documents.detection import Document
from gensim_lexicon.corpus.documents.markup import (
    ANNOTATED_READERS,
    MAX_TEXT_LENGTH,
    extract_cell_text,
    iter_document_lines,
    iter_html_text,
    iter_markdown_text,
)
from gensim_lexicon.corpus.documents.tables import iter_table_cells
from gensim_lexicon.io.files import join_into_chunks
from gensim_lexicon.io.tables import Column

BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")


def iter_document_text(
    document: Document, columns: list[Column], encoding: str | None, **table_options: Any
) -> Iterator[str]:
    """`table_options` are the keyword arguments of `iter_table_cells`."""
    path, format = document
    if format == "text":
        return iter_document_lines(path, encoding)
    if format == "html":
        return iter_html_text(path, encoding)
    if format == "markdown":
        return iter_markdown_text(path, encoding)
    if format in ANNOTATED_READERS:
        return ANNOTATED_READERS[format](iter_document_lines(path, encoding), path)
    cells = iter_table_cells(path, format, columns, encoding, **table_options)
    return (extract_cell_text(cell, path) for cell in cells)


def iter_sentence_texts(chunks: Iterable[str], wrapped: bool) -> Iterator[str]:
    """Yield the lines of a text, or its paragraphs if `wrapped`. A very long one is split at a space."""
    remainder = ""
    for chunk in join_into_chunks(chunks, 1 << 20):
        *texts, remainder = (
            BLANK_LINE.split(remainder + chunk) if wrapped else (remainder + chunk).split("\n")
        )
        if len(remainder) > MAX_TEXT_LENGTH:
            head, _, remainder = remainder.rpartition(" ") if " " in remainder else (remainder, "", "")
            texts.append(head)
        yield from _join_wrapped_lines(texts)
    yield from _join_wrapped_lines([remainder])


def _join_wrapped_lines(texts: list[str]) -> Iterator[str]:
    return filter(None, (" ".join(map(str.strip, text.strip().split("\n"))) for text in texts))
