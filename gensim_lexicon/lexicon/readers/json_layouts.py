"""JSON lexicons: a mapping to synonyms, a list of groups, Algolia's export, and OBO Graphs."""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

from gensim_lexicon.io.files import BLOCK_SIZE, FilePath, iter_text_blocks, make_line_error
from gensim_lexicon.lexicon.builder import LexiconBuilder
from gensim_lexicon.lexicon.readers.detection import make_lexicon_type_error
from gensim_lexicon.lexicon.readers.obo import SCOPES, Ontology, check_scopes, convert_iri_to_id
from gensim_lexicon.lexicon.terms import normalize_whitespace

logger = logging.getLogger(__name__)

MAX_JSON_LENGTH = 1 << 29  # characters. The parsed document takes several times as much memory.
WRAPPER_KEYS = ("synonyms", "hits")  # of an object that holds the lexicon, such as a search API's response
# Algolia's directed types -> the fields of the word and of its paraphrases.
ALGOLIA_FIELDS = {
    "onewaysynonym": ("input", "synonyms"),
    "altcorrection1": ("word", "corrections"),
    "altcorrection2": ("word", "corrections"),
}
SYNONYM_SCOPES = {f"has{scope.title()}Synonym": scope for scope in SCOPES}
EDGE_TYPES = {"type": "instance"}


def read_json(builder: LexiconBuilder, path: FilePath, scopes: str | Iterable[str], encoding: str) -> None:
    ontology, document = Ontology(check_scopes(scopes)), _load_json(path, encoding)
    if isinstance(document, dict) and _is_list_of(dict, document.get("graphs")):
        try:
            for graph in document["graphs"]:
                _add_graph(ontology, graph)
            ontology.add_to_builder(builder)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not valid OBO Graphs JSON: {error!r}") from error
        return
    layout = _unwrap_document(document)
    entries: Iterable[tuple[Any, Any]]
    if isinstance(layout, dict) and all(_is_list_of(str, value) for value in layout.values()):
        entries, add_entry = layout.items(), _add_mapping_entry
    elif _is_list_of(list, layout):
        entries, add_entry = enumerate(layout, 1), _add_group
    elif _is_list_of(dict, layout) and all("objectID" in entry and "type" in entry for entry in layout):
        entries, add_entry = enumerate(layout, 1), _add_algolia_entry
    else:
        raise make_lexicon_type_error(
            path, "JSON with a layout other than {word: [synonyms]}, [[synonyms]], Algolia's or OBO Graphs"
        )
    for key, entry in entries:
        try:
            add_entry(builder, key, entry)
        except ValueError as error:
            raise ValueError(f"{path}, entry {key!r}: {error}") from error


def _load_json(path: FilePath, encoding: str) -> Any:
    blocks, length = [], 0
    for block in iter_text_blocks(path, encoding, split_length=BLOCK_SIZE):
        blocks.append(block)
        if (length := length + len(block)) > MAX_JSON_LENGTH:
            raise ValueError(f"{path} exceeds the limit of {MAX_JSON_LENGTH:,} characters of JSON")

    def build_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(items)) < len(items):  # json would silently keep only the last value
            key = Counter(key for key, _ in items).most_common(1)[0][0]
            raise ValueError(f"{path} repeats the key {key!r} in one object; merge its values")
        return mapping

    text = "".join(blocks)
    blocks.clear()
    try:
        return json.loads(text, object_pairs_hook=build_object, parse_int=float)
    except json.JSONDecodeError as error:
        raise make_line_error(path, error.lineno, f"not valid JSON: {error.msg}") from error
    except RecursionError:
        raise ValueError(f"{path} nests beyond the recursion limit of the JSON parser") from None


def _unwrap_document(document: Any) -> Any:
    """Return the value of a wrapper key, unless that key is a word among others in a mapping."""
    for key in WRAPPER_KEYS if isinstance(document, dict) else ():
        if key in document and (len(document) == 1 or _is_list_of(dict, document[key] or None)):
            return document[key]
    return document


def _is_list_of(item_type: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _parse_terms(value: Any) -> list[str]:
    if not _is_list_of(str, value):
        raise ValueError(f"expected terms as strings, not {str(value)[:200]}")
    return list(filter(None, map(normalize_whitespace, value)))


def _add_pairs(builder: LexiconBuilder, word: Any, paraphrases: Any, symmetric: bool) -> None:
    for term in _parse_terms([word]):
        builder.add_pairs(
            term, [other for other in _parse_terms(paraphrases) if other != term], symmetric=symmetric
        )


def _add_mapping_entry(builder: LexiconBuilder, key: Any, entry: Any) -> None:
    _add_pairs(builder, key, entry, symmetric=True)


def _add_group(builder: LexiconBuilder, key: Any, entry: Any) -> None:
    builder.add_group(_parse_terms(entry))


def _add_algolia_entry(builder: LexiconBuilder, key: Any, entry: Any) -> None:
    entry_type = str(entry["type"]).lower()
    if entry_type == "synonym":
        builder.concepts.add_names(str(entry["objectID"]), _parse_terms(entry.get("synonyms")))
    elif entry_type in ALGOLIA_FIELDS:
        word, paraphrases = map(entry.get, ALGOLIA_FIELDS[entry_type])
        _add_pairs(builder, word, paraphrases, symmetric=False)
    elif entry_type == "placeholder":
        logger.warning(
            "skipped the placeholder %s: its replacements are not synonyms", entry.get("placeholder")
        )
    else:
        raise ValueError(f"{entry['type']!r} is not one of Algolia's synonym types")


def _add_graph(ontology: Ontology, graph: dict[str, Any]) -> None:
    for node in graph.get("nodes", ()):
        term_id, meta = convert_iri_to_id(node["id"]), node.get("meta") or {}
        names = list(filter(None, [normalize_whitespace(node.get("lbl") or "")]))
        if node.get("type") == "PROPERTY":
            ontology.relation_names[term_id] = names[0].replace(" ", "_") if names else term_id
        elif meta.get("deprecated"):
            ontology.obsolete_ids.add(term_id)
        else:
            synonyms = [
                (scope, text)
                for synonym in meta.get("synonyms", ())
                if (scope := SYNONYM_SCOPES.get(synonym["pred"], "")) in ontology.scopes
                and (text := normalize_whitespace(synonym.get("val", "")))
            ]
            ontology.terms.append((term_id, names, synonyms))
            ontology.definitions.append((term_id, (meta.get("definition") or {}).get("val", "")))
    for edge in graph.get("edges", ()):
        source, link_type, target = (convert_iri_to_id(edge[field]) for field in ("sub", "pred", "obj"))
        ontology.links.append((source, EDGE_TYPES.get(link_type, link_type), target))
