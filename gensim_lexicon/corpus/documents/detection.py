"""Lists the files of a corpus, and detects each file's format from its suffix and its first bytes."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gensim_lexicon.io.file_types import detect_file_type, make_file_type_error
from gensim_lexicon.io.files import FilePath, get_format_suffix

logger = logging.getLogger(__name__)

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet", "workbook")
PROSE_FORMATS = ("text", "html", "markdown", "conllu", "pubtator", "wikiextractor")
FORMATS_BY_FILE_TYPE = {
    "HTML": "html",
    "Markdown": "markdown",
    "CoNLL-U": "conllu",
    "PubTator": "pubtator",
    "WikiExtractor": "wikiextractor",
    "CSV": "csv",
    "TSV": "tsv",
    "JSON Lines": "jsonl",
    "Parquet": "parquet",
    "workbook": "workbook",
}
IN_MEMORY_EXAMPLE = "RawText(table, columns=['text']) for a pandas, polars or Arrow table, or lists of tokens"
# An asset contains no prose, so it is skipped silently in a directory.
ASSET_SUFFIX = re.compile(
    r"\.(?:css|scss|js|mjs|map|wasm|woff2?|ttf|otf|eot|"
    r"svg|png|jpe?g|gif|webp|avif|bmp|ico|tiff?|mp[34]|wav|ogg|webm)"
)
# Five lines with the same number of tabs, which is at least two.
TAB_DELIMITED = re.compile(
    r"\s*+(?=[^\t\n]*+\t)(?:"
    + "|".join(rf"(?:[^\t\n]++(?:\t[^\t\n]*+){{{n}}}\n){{5}}" for n in range(2, 30))
    + ")"
)
LONG_JSON_RECORD = re.compile(r'\s*+\{ *+".*+\Z')  # a first line that does not end within the head
# Hidden files, and the metadata and uncommitted output of operating systems, Hadoop and Spark.
IGNORED_NAME = re.compile(
    r"\..*|__macosx|thumbs\.db|desktop\.ini|"
    r"_(?:success|temporary|delta_log|(?:common_|spark_)?metadata|(?:started|committed)_\w+)",
    re.IGNORECASE,
)


class Document(NamedTuple):
    path: Path
    format: str  # a `CorpusFormat`, or during detection the name of an unsupported file type


def find_documents(paths: Iterable[FilePath], format: str | None, has_columns: bool) -> list[Document]:
    """Return the files to read, each with its format."""
    documents = [document for path in paths for document in _list_documents(path, format, has_columns)]
    for document in documents:
        if document.format not in PROSE_FORMATS + TABLE_FORMATS:
            raise make_file_type_error(document.path, document.format, "corpus", IN_MEMORY_EXAMPLE)
    if has_columns and not any(document.format in TABLE_FORMATS for document in documents):
        if format or any(document.format != "text" for document in documents):
            raise ValueError("`columns=` applies to tables, but none of the corpus files is a table")
        return [Document(file, "tsv") for file, _ in documents]  # spreadsheets export text as TSV
    return documents


def _list_documents(path: FilePath, format: str | None, has_columns: bool) -> list[Document]:
    files = list_files(path)
    is_filtered = format != "text" and Path(path).expanduser().is_dir()
    selected = [file for file in files if not is_filtered or not _is_asset(file)]
    if not selected:
        raise ValueError(f"the directory {path} has no text, only files such as {files[0].name}")
    documents = [Document(file, format or _detect_format(file, has_columns)) for file in selected]
    if is_filtered:  # as pyarrow does, leave out the parts of a dataset whose names start with an underscore
        documents = [
            document for document in documents if not _is_ignored_parquet(document, path)
        ] or documents
    if format or not is_filtered:
        return documents
    return _drop_auxiliary_files(path, documents, PROSE_FORMATS + (TABLE_FORMATS if has_columns else ()))


def _is_asset(file: Path) -> bool:
    return bool(ASSET_SUFFIX.fullmatch(get_format_suffix(file)))


def _is_ignored_parquet(document: Document, directory: FilePath) -> bool:
    return document.format == "parquet" and any(
        name.startswith("_") for name in document.path.relative_to(Path(directory).expanduser()).parts
    )


def _drop_auxiliary_files(
    directory: FilePath, documents: list[Document], readable_formats: tuple[str, ...]
) -> list[Document]:
    """Drop feeds, indexes and similar files from a directory that consists mostly of HTML or tables."""
    readable = [document for document in documents if document.format in readable_formats]
    unreadable = [file for file, format in documents if format not in readable_formats]
    if sum(format == "html" or format in TABLE_FORMATS for _, format in readable) < len(unreadable):
        return documents
    if suffix_counts := Counter(get_format_suffix(file) or file.name for file in unreadable):
        summary = ", ".join(f"{count:,} {suffix}" for suffix, count in suffix_counts.most_common(10))
        logger.warning("%s: skipped files that are neither pages nor selected tables: %s", directory, summary)
    return readable


def _detect_format(file: Path, has_columns: bool) -> str:
    file_type, head = detect_file_type(file)
    if file_type is None:
        return get_format_suffix(file) if _is_asset(file) else "tsv" if TAB_DELIMITED.match(head) else "text"
    if has_columns and file_type in ("CoNLL-U", "ConceptNet", "Open Multilingual Wordnet"):
        return "tsv"
    if file_type in ("JSON", "JSON-LD") and has_columns and LONG_JSON_RECORD.match(head.rstrip()):
        return "jsonl"
    return FORMATS_BY_FILE_TYPE.get(file_type, file_type)


def list_files(path: FilePath) -> list[Path]:
    """Return a file itself, or the sorted files below a directory, without hidden and system files."""
    root = Path(path).expanduser()
    if not root.exists():
        raise FileNotFoundError(f"there is no file or directory {path}")
    if not root.is_dir():
        return [root]
    files, visited = [], set()
    for directory, subdirectories, names in os.walk(root, onerror=_raise_error, followlinks=True):
        if os.path.realpath(directory) in visited:  # through a symbolic link
            subdirectories.clear()
            continue
        visited.add(os.path.realpath(directory))
        subdirectories[:] = sorted(filter(_is_visible, subdirectories))
        files += [Path(directory, name) for name in filter(_is_visible, names)]
    if not files:
        raise FileNotFoundError(f"the directory {path} has no files")
    return sorted(files)


def _is_visible(name: str) -> bool:
    return not IGNORED_NAME.fullmatch(name)


def _raise_error(error: OSError) -> None:
    raise error
