"""Identifies a structured file from its suffix and first bytes, so that no reader mistakes it for text.

The table also lists types that no reader supports. Lexicon and corpus detection refuse those by name.
"""

import re
from pathlib import Path
from typing import NamedTuple

from gensim_lexicon.io.files import FilePath, get_format_suffix, read_head

ZIP = r"PK\x03\x04"
COMMENTS = r"(?:[#%!].*+\n|\s)*+"
XML_PROLOG = r"(?:<\?[^>]*+>|<!--[\s\S]*?-->|\s)*+"
JSON_OBJECT = r'[\[\s]*+\{\s*+"[^"]*+"\s*+:'

# Name -> (suffixes, signature). A signature matches at the start of the file. Types that share a suffix
# are in order of decreasing specificity, and the last one is the default for that suffix.
FILE_TYPES = {
    "NumPy archive": ("npz", rf"{ZIP}[\s\S]{{26}}header\.npy"),
    "workbook": ("xlsx xlsm xls xlsb ods", rf"{ZIP}[\s\S]*?(?:xl/|opendocument\.spreadsheet)"),
    "office document": ("doc docx odt rtf epub ppt pptx numbers", r"\{\\rtf"),
    "zip archive": ("zip", ZIP),
    "tar archive": ("tar tgz", r"[\s\S]{257}ustar[ \0]"),
    "PDF": ("pdf", "%PDF-"),
    "SQLite": ("sqlite sqlite3", r"SQLite format 3\0"),
    "Arrow": ("arrow feather", r"ARROW1\0"),
    "Parquet": ("parquet pq", r"PAR1\x15"),
    "Sphinx inventory": ("inv", None),
    "WN-LMF": ("xml", rf"{XML_PROLOG}<(?:!DOCTYPE )?LexicalResource\b"),
    "HTML": ("html htm xhtml", rf"{XML_PROLOG}<(?i:!doctype html|html|head|body|div|p|h1)[\s>]"),
    "WikiExtractor": ("", r'<doc id="\d+" [^>\n]*title="'),
    "OWL": ("owl", None),
    "RDF": (
        "ttl nt n3 rdf xml",
        rf"{COMMENTS}(?:@prefix\s|@base\s|(?i:prefix)\s+[\w-]*:\s*<|<\w+:[^\s>]*+>\s+[<a])|"
        r"\s*+<[\s\S]*?(?:w3\.org/1999/02/22-rdf-syntax-ns#|w3\.org/2002/07/owl#)",
    ),
    "XML": ("xml sgml rss", r"\s*+(?:<\?xml|<(\w++)(?: \w++=|>[\s\S]*</\1>))"),
    "JSON Lines": ("jsonl ndjson json", r'\s*+\{ *+".*\}\s*\n\{'),
    "JSON-LD": ("jsonld json", rf'(?={JSON_OBJECT})[\s\S]*?"@(?:context|id|graph)"\s*:'),
    "JSON": ("json", rf'{JSON_OBJECT}|\s*+\[\s*+\[\s*+"'),
    "Jupyter notebook": ("ipynb", None),
    "YAML": ("yaml yml", "%YAML "),
    "TOML": ("toml", None),
    "LaTeX": ("tex", rf"{COMMENTS}\\documentclass\b"),
    "reStructuredText": ("rst", None),
    "Markdown": ("md markdown", None),
    "subtitles": ("srt vtt", r"WEBVTT\s|\d+\n[\d:,]{12} --> "),
    "CoNLL-U": (
        "conllu conll tsv",
        rf"{COMMENTS}1(?:-\d+)?(?:\t[^\t\n]++){{5}}\t[\d_]++(?:\t[^\t\n]++){{3}}$",
    ),
    "CoNLL": ("conll iob", "-DOCSTART-"),
    "PubTator": ("pubtator", r"\s*+(\w++)\|t\|.*+\n\1\|a\|"),
    "OBO": ("obo", r"(?:(?!format-version:)(?:[\w-]+:|[!#]).*+\n|\s)*+(?:format-version:|\[Term\]\s*\nid:)"),
    "PPDB": ("", rf"{COMMENTS}\[\S+\] \|\|\| "),
    "WordNet Prolog": ("", rf"{COMMENTS}s\(\d+,\s*\d+,"),
    "Open Multilingual Wordnet": (
        "tab tsv csv",
        rf"{COMMENTS}\d{{8}}-[nvasr]\t(?:[\w-]+:)?(?:lemma|def|exe)\b",
    ),
    "MyThes": ("", r"[\w-]+[ \t]*\n\s*+.*\|\d+[ \t]*\n.*\|"),
    "UMLS RRF": ("rrf", r"C\d{7}\|(?:[^|\n]*+\|){5}"),
    "ConceptNet": ("csv tsv", r"/a/\[/r/"),
    "Cilin": ("", r"[A-L][a-z]\d\d[A-Z]\d\d[=#@] "),
    "CC-CEDICT": ("", rf"{COMMENTS}\S++ \S++ \[[^\]\n]++\] /.*/$"),
    "CSV": ("csv", None),
    "TSV": ("tsv tab", None),
}
SIGNATURES = {name: re.compile(pattern, re.MULTILINE) for name, (_, pattern) in FILE_TYPES.items() if pattern}
TYPES_BY_SUFFIX = {
    f".{suffix}": [name for name, (names, _) in FILE_TYPES.items() if suffix in names.split()]
    for suffixes, _ in FILE_TYPES.values()
    for suffix in suffixes.split()
}
ARCHIVE_TYPES = ("zip archive", "tar archive")


class FileType(NamedTuple):
    name: str | None  # a key of FILE_TYPES, or None if the file matches none
    head: str  # its first bytes as Latin-1 with LF newlines, or empty if they were not needed


def detect_file_type(path: FilePath, head_size: int = 4096) -> FileType:
    """The suffix selects the candidate types, and the first `head_size` bytes select one of those."""
    candidates = TYPES_BY_SUFFIX.get(get_format_suffix(path), [])
    default = candidates[-1] if candidates else None
    if len(candidates) == 1 or not Path(path).expanduser().is_file():  # a pipe cannot be read twice
        return FileType(default, "")
    head = read_head(path, head_size).decode("latin-1").removeprefix("\xef\xbb\xbf")
    if head.startswith(("\xff\xfe", "\xfe\xff")):  # UTF-16
        head = head[2:].replace("\0", "")
    if "\r" in head and not head.startswith("PK"):
        head = head.replace("\r\n", "\n").replace("\r", "\n")
    for name in candidates[:-1] or SIGNATURES:
        if SIGNATURES[name].match(head):
            return FileType(name, head)
    return FileType(default, head)


def make_file_type_error(path: FilePath, file_type: str, role: str, example: str) -> ValueError:
    """Refuse a file as a `role`, such as "lexicon". `example` is code that passes such data in memory."""
    hint = "Extract it first, or parse" if file_type in ARCHIVE_TYPES else "Parse"
    return ValueError(
        f"{path} has the format {file_type}, which cannot be read as a {role}. "
        f"{hint} it in Python and pass the data in memory: {example}"
    )
