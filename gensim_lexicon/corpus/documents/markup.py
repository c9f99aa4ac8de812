"""Extracts prose from plain text, HTML, Markdown, table cells and annotated corpora."""

from __future__ import annotations

import codecs
import html
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gensim_lexicon.io.files import iter_lines, join_into_chunks, make_line_error, read_head
from gensim_lexicon.utils.validation import import_extra

MAX_ELEMENT_DEPTH = 10_000  # high, because old pages leave elements unclosed
# Lengths in characters.
MAX_TEXT_LENGTH = 16_000_000  # of a row, record or paragraph
HTML_CHUNK_LENGTH = 1 << 22  # beyond this, HTML is split at the next block boundary
MAX_HTML_BLOCK_LENGTH = 64_000_000  # including tags, which may embed images
MARKDOWN_CHUNK_LENGTH = 1 << 20  # beyond this, Markdown is split at the next blank line
MAX_MARKDOWN_CHUNK_LENGTH = 4_000_000

# Any other element is a paragraph boundary.
INLINE_ELEMENT = re.compile(
    "a|abbr|acronym|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|mark|nobr|q|ruby|r[bpt]|s|samp"
    "|small|span|strike|strong|su[bp]|time|tt|u|var|wbr|embed|script|style|svg|math"
)
NON_PROSE_ELEMENT = re.compile("script|style|template|noscript|noframes|iframe|svg|math|nav|select|r[pt]")
# libxml2 builds its tree by the rules of HTML 4, so these two rules of HTML5 are applied here.
VOID_ELEMENT = re.compile("area|base|br|col|embed|hr|img|input|keygen|link|meta|param|source|track|wbr")
# An element with an optional end tag -> (the start tags that end it, the descendants in which they do not).
IMPLIED_ENDS = {
    "p": (
        "address|article|aside|blockquote|center|d[dlt]|details|dialog|div|fieldset|figcaption|figure|footer"
        "|form|h[1-6r]|header|hgroup|li|main|menu|nav|[ou]l|p|pre|search|section|summary|table",
        {"button", "object", "template"},
    ),
    "li": ("li", {"menu", "ol", "ul", "template"}),
    **dict.fromkeys(["dd", "dt"], ("d[dt]", {"dl", "template"})),
    **dict.fromkeys(["rp", "rt"], ("r[bpt]", {"ruby"})),
}
BLOCK_TAG = re.compile(r"</?(?:p|div|li|tr|h[1-6])>|<br ?/?>", re.IGNORECASE)
COMMON_TAG = re.compile(r"</[a-z]\w*>|<(?:br|hr|p|li) ?/?>|<(?:a|img|div|p|span) [\w-]+=", re.IGNORECASE)
ENTITY = re.compile(r"&#?\w{1,31};")
CHARSET = re.compile(
    rb"""<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
URL = re.compile(r"\b(?:https?|ftp)://\S*")
FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n[\w-]+ *[:=].*?\n(?:\1|\.\.\.) *\n", re.DOTALL)
CODE_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")
CONLLU_TOKEN = re.compile(r"(\d+)(?:([-.])(\d+))?\t([^\t]+)\t")  # id, range or empty node, form
PUBTATOR_TEXT = re.compile(r"[^\s|]+\|[ta]\|(.*)")
WIKIEXTRACTOR_TAG = re.compile(r"<doc id=.*>$|</doc>$")


def iter_document_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Iterate over the lines. A line longer than MAX_TEXT_LENGTH is split, to bound memory."""
    return iter_lines(path, encoding or "utf-8", split_length=MAX_TEXT_LENGTH + 1)


def extract_cell_text(cell: str, path: Path) -> str:
    """Return a table cell as paragraphs. Shops and forums store HTML in tables, so tags are parsed."""
    if "\r" in cell or "\0" in cell:
        cell = re.sub("\r\n?", "\n", cell).replace("\0", " ")
    if "<" in cell and COMMON_TAG.search(cell):
        return "".join(iter_html_paragraphs([cell], path))
    if "&" in cell:
        cell = ENTITY.sub(lambda entity: html.unescape(entity[0]), cell)
    return _remove_urls(cell) + "\n\n"


def _remove_urls(text: str) -> str:
    return URL.sub("", text) if "://" in text else text


def iter_html_text(path: Path, encoding: str | None) -> Iterator[str]:
    lines = iter_document_lines(path, encoding or _read_declared_encoding(path))
    return iter_html_paragraphs(join_into_chunks(lines, 1 << 16), path)


def _read_declared_encoding(path: Path) -> str | None:
    head = read_head(path) if path.is_file() else b""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head.startswith(codecs.BOM_UTF8) or not (declaration := CHARSET.search(head)):
        return None
    # The HTML standard maps a label to the superset that browsers use, such as GBK for gb2312.
    encoding = import_extra("webencodings", "markup").lookup(declaration[1].decode())
    if not encoding or encoding.name.startswith(("utf-16", "replacement", "x-user")):
        return None  # the declaration itself was readable as ASCII
    return "gb18030" if encoding.name == "gbk" else encoding.codec_info.name


def iter_html_paragraphs(chunks: Iterable[str], path: Path) -> Iterator[str]:
    """Stream the text of HTML `chunks`. No tree is built, and no referenced resource is fetched."""
    collector = _ParagraphCollector(path)
    parser, fed_length = _create_html_parser(collector), 0
    for chunk in chunks:
        # A parser retains all of its input, so it is replaced at a tag that is confirmed to end a block.
        if fed_length > HTML_CHUNK_LENGTH and (match := BLOCK_TAG.search(chunk)):
            parser.feed(chunk[: match.start()].encode(errors="replace"))
            tag_count, chunk = collector.tag_count, chunk[match.end() :]
            parser.feed(match[0].encode())
            if collector.tag_count > tag_count and not collector.hidden_depth:
                parser.close()
                parser, fed_length = _create_html_parser(collector), 0
        if (fed_length := fed_length + len(chunk)) > MAX_HTML_BLOCK_LENGTH:
            raise ValueError(
                f"{path} has a block that exceeds the limit of {MAX_HTML_BLOCK_LENGTH:,} characters"
            )
        parser.feed(chunk.encode(errors="replace"))
        yield collector.pop_text()
    parser.close()
    yield collector.pop_text()


def _create_html_parser(collector: _ParagraphCollector) -> Any:
    etree = import_extra("lxml.etree", "markup")
    parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True)
    parser.feed(b"<html>")  # otherwise an empty page is an error
    return parser


class _ParagraphCollector:
    """An lxml parser target, which receives the events `start`, `end`, `data` and `close`."""

    def __init__(self, path: Path) -> None:
        self.tag_count = 0
        self.hidden_depth = 0  # of the outermost open element that hides its text, or 0
        self._path = path
        self._paragraph = io.StringIO()
        self._output: list[str] = []
        self._open_tags: list[str] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self.hidden_depth and self._ends_hidden_element(tag):
            self.hidden_depth = 0
        if not self.hidden_depth:
            if not INLINE_ELEMENT.fullmatch(tag):
                self.close()
            if self._is_hidden(tag, attributes):
                self.hidden_depth = len(self._open_tags) + 1
        self._open_tags.append(tag)
        self.tag_count += 1
        if len(self._open_tags) > MAX_ELEMENT_DEPTH:
            raise ValueError(f"{self._path} has elements nested more than {MAX_ELEMENT_DEPTH:,} deep")

    def end(self, tag: str) -> None:
        if self.hidden_depth == len(self._open_tags):
            self.hidden_depth = 0
        elif not self.hidden_depth and not INLINE_ELEMENT.fullmatch(tag):
            self.close()
        del self._open_tags[-1:]
        self.tag_count += 1

    def data(self, text: str) -> None:
        if not self.hidden_depth:
            if self._paragraph.tell() + len(text) > MAX_TEXT_LENGTH:
                raise ValueError(f"{self._path} has a paragraph of more than {MAX_TEXT_LENGTH:,} characters")
            self._paragraph.write(text)

    def close(self) -> None:
        """End the current paragraph. lxml also calls this at the end of the input."""
        if self._paragraph.tell():
            text, self._paragraph = _remove_urls(self._paragraph.getvalue()), io.StringIO()
            if text and not text.isspace():
                self._output += text if "pre" in self._open_tags else " ".join(text.split()), "\n\n"

    def pop_text(self) -> str:
        text = "".join(self._output)
        self._output.clear()
        return text

    def _ends_hidden_element(self, tag: str) -> bool:
        if (rule := IMPLIED_ENDS.get(self._open_tags[self.hidden_depth - 1])) is None:
            return False
        return bool(re.fullmatch(rule[0], tag)) and rule[1].isdisjoint(self._open_tags[self.hidden_depth :])

    def _is_hidden(self, tag: str, attributes: Mapping[str, str]) -> bool:
        if tag == "code":
            return self._open_tags[-1:] == ["pre"]  # a code listing. <pre> alone may hold an email or a book.
        if tag == "sup":
            return bool(re.search("footnote|reference", attributes.get("class", "")))
        if "hidden" in attributes and attributes["hidden"].lower() != "until-found":  # else only collapsed
            return not VOID_ELEMENT.fullmatch(tag)
        return bool(NON_PROSE_ELEMENT.fullmatch(tag))


def iter_markdown_text(path: Path, encoding: str | None) -> Iterator[str]:
    pyromark = import_extra("pyromark", "markup")
    extensions = "TABLES", "FOOTNOTES", "STRIKETHROUGH", "TASKLISTS", "HEADING_ATTRIBUTES", "GFM"
    options = pyromark.Options(sum(pyromark.Options[f"ENABLE_{name}"] for name in extensions))
    chunks = _strip_front_matter(_iter_markdown_chunks(path, encoding))
    return iter_html_paragraphs((pyromark.html(chunk, options=options) for chunk in chunks), path)


def _iter_markdown_chunks(path: Path, encoding: str | None) -> Iterator[str]:
    """Split the file between top-level blocks, because the parser is not incremental."""
    lines: list[str] = []
    length, open_fence = 0, ""
    for line_number, line in enumerate(iter_document_lines(path, encoding), 1):
        if length > MARKDOWN_CHUNK_LENGTH and not open_fence and lines[-1].isspace() and line[:1].strip():
            yield "".join(lines)
            lines, length = [], 0
        if fence := CODE_FENCE.match(line):
            open_fence = fence[1] if not open_fence else "" if fence[1].startswith(open_fence) else open_fence
        lines.append(line)
        length += len(line)
        if length > MAX_MARKDOWN_CHUNK_LENGTH:
            cause = f"the block exceeds the limit of {MAX_MARKDOWN_CHUNK_LENGTH:,} characters"
            raise make_line_error(path, line_number, cause)
    yield "".join(lines)


def _strip_front_matter(chunks: Iterator[str]) -> Iterator[str]:
    # The parser's option for this would also drop the text between any two later horizontal rules.
    first_chunk = next(chunks)
    yield first_chunk[match.end() :] if (match := FRONT_MATTER.match(first_chunk)) else first_chunk
    yield from chunks


def iter_conllu_text(lines: Iterable[str], path: Path) -> Iterator[str]:
    """Yield the surface forms. A multiword token, such as "du", replaces its words, "de" and "le"."""
    last_covered_id = 0
    for line_number, line in enumerate(lines, 1):
        if line.isspace():
            last_covered_id = 0
            yield "\n\n"
        elif token := CONLLU_TOKEN.match(line):
            if token[2] != "." and int(token[1]) > last_covered_id:
                last_covered_id = int(token[3] or 0)
                yield f"{token[4]} "
        elif not line.startswith("#"):
            raise make_line_error(
                path, line_number, "expected a CoNLL-U token id and form, delimited by tabs"
            )


def iter_pubtator_text(lines: Iterable[str], path: Path) -> Iterator[str]:
    """Yield the titles and abstracts. The other lines are tab-delimited annotations."""
    for line_number, line in enumerate(lines, 1):
        if text := PUBTATOR_TEXT.match(line):
            yield f"{text[1]}\n\n"
        elif "\t" not in line and not line.isspace():
            raise make_line_error(path, line_number, "expected a PubTator title, abstract or annotation")


def iter_wikiextractor_text(lines: Iterable[str], path: Path) -> Iterator[str]:
    """Yield the titles and paragraphs. WikiExtractor escapes &, < and > in them."""
    return (f"{html.unescape(line)}\n" for line in lines if not WIKIEXTRACTOR_TAG.match(line))


ANNOTATED_READERS = {
    "conllu": iter_conllu_text,
    "pubtator": iter_pubtator_text,
    "wikiextractor": iter_wikiextractor_text,
}
