"""Detects the format of a lexicon from its file name and its first lines."""

import re
from pathlib import Path

from gensim_lexicon.io.file_types import TYPES_BY_SUFFIX, detect_file_type, make_file_type_error
from gensim_lexicon.io.files import FilePath, get_format_suffix, get_uncompressed_name
from gensim_lexicon.io.tables import DELIMITERS, is_number
from gensim_lexicon.lexicon.readers.table_layout import parse_header

# The Lexicon method that reads each format.
READER_METHODS = {
    "table": "from_table",
    "ppdb": "from_ppdb",
    "solr": "from_solr",
    "adjacency": "from_adjacency",
    "obo": "from_obo",
    "skos": "from_skos",
    "owl": "from_owl",
    "wordnet": "from_wordnet",
    "mythes": "from_mythes",
    "openthesaurus": "from_openthesaurus",
    "json": "from_json",
    "saved": "load",
}
FORMATS_BY_FILE_TYPE = {
    **dict.fromkeys(["CSV", "TSV", "workbook"], "table"),
    **dict.fromkeys(["WN-LMF", "WordNet Prolog", "Open Multilingual Wordnet", "zip archive"], "wordnet"),
    **dict.fromkeys(["RDF", "JSON-LD"], "skos"),
    "JSON": "json",
    "OWL": "owl",
    "OBO": "obo",
    "PPDB": "ppdb",
    "MyThes": "mythes",
    "NumPy archive": "saved",
}
IN_MEMORY_EXAMPLE = (
    "Lexicon.read(table, columns={'name': ..., 'synonyms': ...}) for a pandas, polars or Arrow table, "
    "Lexicon.from_groups([['sofa', 'couch']]), Lexicon.from_dict({'sofa': ['couch']}) or "
    "Lexicon.from_concepts({'C1': {'names': ['sofa', 'couch'], 'definition': 'a seat'}})"
)
PPDB_PACK = re.compile(r"ppdb-[12]\.0-")
COMMENT_LINE = re.compile(r"^(?:[#%].*|[ \t]*)\n", re.MULTILINE)
# Syntax of configuration files, source code and delimited records, which a Solr rule would keep in its terms.
STRUCTURED_LINE = re.compile(
    r"^\s*[-\[\]{}<]|^[^,]*(?::\s|=(?!>))|[\[\]{}:;]\s*,?\s*$|\|.*\|[^\d.]|['\"]\s*=>"
)
HEAD_SIZE = 1 << 16


def detect_lexicon_format(path: FilePath, default: str | None = None) -> str:
    """`default` takes precedence over the content if the file name does not determine the format."""
    file, name = Path(path).expanduser(), get_uncompressed_name(path).lower()
    if file.is_dir():
        return "wordnet"
    if not file.exists():
        raise FileNotFoundError(f"there is no lexicon file {path}")
    if get_format_suffix(path) not in TYPES_BY_SUFFIX and (default or PPDB_PACK.match(name)):
        return "ppdb" if PPDB_PACK.match(name) else str(default)
    file_type, head = detect_file_type(path, HEAD_SIZE)
    if file_type and file_type not in FORMATS_BY_FILE_TYPE:
        raise make_lexicon_type_error(path, file_type)
    if format := FORMATS_BY_FILE_TYPE[file_type] if file_type else _detect_line_format(name, head):
        return format
    raise ValueError(
        f"cannot detect the format of {path} from its name or its first lines. If it is one of "
        f"{', '.join(READER_METHODS)}, set `format=`. Otherwise parse it in Python and pass the data in "
        f"memory: {IN_MEMORY_EXAMPLE}"
    )


def make_lexicon_type_error(path: FilePath, file_type: str) -> ValueError:
    return make_file_type_error(path, file_type, "lexicon", IN_MEMORY_EXAMPLE)


def _detect_line_format(name: str, head: str) -> str | None:
    """Distinguish the formats that have no signature."""
    text = COMMENT_LINE.sub("", head)
    lines = text.split("\n")
    if "openthesaurus" in f"{name} {head[:200].lower()}" and ";" in text:
        return "openthesaurus"
    is_structured = 2 * sum(bool(STRUCTURED_LINE.search(line[:500])) for line in lines[:100]) > len(
        [line for line in lines[:100] if line]
    )
    if "=>" in text and not is_structured:
        return "solr"
    rows = [lines[0].split(delimiter) for delimiter in DELIMITERS if delimiter in lines[0]]
    if any(map(parse_header, rows)):
        return "table"
    if any(len(cells) > 2 and is_number(cells[2].strip()) for cells in rows):
        return "table" if "\t" in lines[0] else None
    # Solr and Elasticsearch conventionally name the file synonyms.txt.
    is_solr = re.search("synonym|solr", name) and "," in text and "\t" not in lines[0]
    return "solr" if is_solr and not is_structured else None
