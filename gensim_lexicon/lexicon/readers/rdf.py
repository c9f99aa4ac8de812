"""SKOS thesauri and OWL ontologies. Files mix the two vocabularies, so one reader handles both."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any
from urllib.parse import quote
from xml.parsers import expat

import numpy as np

from gensim_lexicon.io.files import (
    BLOCK_SIZE,
    ENCODING,
    MAX_LINE_LENGTH,
    FilePath,
    check_encoding,
    get_uncompressed_name,
    make_line_error,
    open_local,
    read_head,
)
from gensim_lexicon.lexicon.builder import LexiconBuilder
from gensim_lexicon.lexicon.concepts import ANTONYM, HYPERNYM
from gensim_lexicon.lexicon.readers.obo import SCOPES, add_ontology_term, check_scopes, convert_iri_to_id
from gensim_lexicon.lexicon.terms import normalize_whitespace
from gensim_lexicon.utils.validation import import_extra

RDF, RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
SKOS, SKOS_XL = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2008/05/skos-xl#"
OWL, OBO = "http://www.w3.org/2002/07/owl#", "http://purl.obolibrary.org/obo/"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
NCIT = "http://ncicb.nci.nih.gov/xml/owl/EVS/Thesaurus.owl#"

TYPE, LABEL, SUBCLASS, DEPRECATED = f"{RDF}type", f"{RDFS}label", f"{RDFS}subClassOf", f"{OWL}deprecated"
PREFERRED = [f"{SKOS}prefLabel", f"{SKOS_XL}prefLabel"]
ALTERNATIVE = [f"{namespace}{kind}Label" for kind in ("alt", "hidden") for namespace in (SKOS, SKOS_XL)]
ALTERNATIVE += [f"{OBO}IAO_0000118", f"{NCIT}P90", "http://www.ebi.ac.uk/efo/alternative_term"]
SYNONYMS = {f"{OBO_IN_OWL}has{scope.title()}Synonym": scope for scope in SCOPES}
DEFINITIONS = [f"{OBO}IAO_0000115", f"{SKOS}definition", f"{NCIT}P97"]
COMMENT, EXAMPLE, LITERAL_FORM = f"{RDFS}comment", f"{SKOS}example", f"{SKOS_XL}literalForm"
VALUE = f"{RDF}value"
ID, SHORTHAND = f"{OBO_IN_OWL}id", f"{OBO_IN_OWL}shorthand"
ON_PROPERTY, SOME_VALUES = f"{OWL}onProperty", f"{OWL}someValuesFrom"
LINKS = {f"{SKOS}{kind}": kind for kind in ("broader", "narrower", "related")}
LINKS |= {SUBCLASS: HYPERNYM, f"{OBO}RO_0002604": ANTONYM}
PREDICATES = [
    TYPE,
    LABEL,
    DEPRECATED,
    COMMENT,
    EXAMPLE,
    LITERAL_FORM,
    VALUE,
    ID,
    SHORTHAND,
    ON_PROPERTY,
    SOME_VALUES,
]
PREDICATES += [*PREFERRED, *ALTERNATIVE, *SYNONYMS, *DEFINITIONS, *LINKS]

INDIVIDUAL = f"{OWL}NamedIndividual"
CLASSES = (f"{OWL}Class", f"{RDFS}Class", INDIVIDUAL)
NON_CONCEPT_TYPE = re.compile(
    r"http://www\.w3\.org/.*#(?:\w*Property|Ontology|ConceptScheme|\w*Collection|Label)"
)
BLANK_NODE_PREFIX = "_:"

# The parser does not limit these, and would crash the process.
MAX_NESTING = 200
MAX_OPEN_BRACKETS = 500_000  # in Turtle. High, because brackets in strings count too.
MAX_ENTITY_LENGTH = 1000
MAX_XML_DEPTH = 5000  # the parser's cost for each element is proportional to its depth

XML_START = re.compile(r"\s*<(?:[?!]|[\w.-]+(?::[\w.-]+)?\s)")
JSON_START = re.compile(r"\s*(?:\[\s*)?\{")
XML_ENCODING = re.compile(r"\A(\s*<\?xml[^>]*?)\sencoding\s*=\s*[\"']([\w.-]+)[\"']")
NON_RDF_OWL = re.compile(r"^\s*(?:<Ontology\s|(?:Prefix|Ontology)\s*[(:])", re.MULTILINE)
ENTITY = re.compile(r"&([^;&]+);")
JSON_ESCAPE = re.compile(rb"\\.", re.DOTALL)

BlockValidator = Callable[[bytes], object]


def read_rdf(
    builder: LexiconBuilder, path: FilePath, language: str | None, scopes: str | Iterable[str]
) -> None:
    selected_scopes = check_scopes(scopes)
    oxigraph = import_extra("pyoxigraph", "owl" if ".owl" in str(path).lower() else "skos")
    graph = _Graph(oxigraph, _iter_quads(oxigraph, path))
    names = graph.get_names()
    is_selected = _LanguageFilter(path, language, {tag for _, tag, _ in names})
    terms: dict[str, tuple[list[str], list[tuple[str, str]]]] = {}
    for node, tag, text in names:
        if is_selected[tag]:
            terms.setdefault(node, ([], []))[0].append(text)
    for predicate, scope in SYNONYMS.items():
        for node, tag, text in graph.get_literals(predicate) if scope in selected_scopes else ():
            if is_selected[tag]:
                terms.setdefault(node, ([], []))[1].append((scope, text))
    ids = _ConceptIds(builder, {node: text for node, _, text in graph.get_literals(ID)})
    for node, term in terms.items():
        add_ontology_term(builder, ids[node], *term)

    definitions = [
        row for predicate in DEFINITIONS for row in graph.get_literals(predicate) if row[0] in terms
    ]
    # An ontology that has no property for definitions puts them in comments.
    for node, tag, text in definitions or graph.get_literals(COMMENT):
        if node in terms and is_selected[tag]:
            builder.concepts.add_definition(ids[node], text)
    for node, tag, text in graph.get_literals(EXAMPLE):
        if node in terms and is_selected[tag]:
            builder.concepts.add_example(ids[node], text)
    for node, kind, target in graph.iter_links():
        if node in terms and (target in terms or not target.startswith(BLANK_NODE_PREFIX)):
            builder.concepts.add_link(ids[node], kind, ids[target])


class _Graph:
    """The triples of the used predicates. A node is its IRI, or "_:" followed by a label."""

    def __init__(self, oxigraph: Any, quads: Iterable[Any]) -> None:
        self._triples: dict[str, list[tuple[str, str | None, str]]] = {name: [] for name in PREDICATES}
        named_node, literal = oxigraph.NamedNode, oxigraph.Literal
        for quad in quads:
            if (rows := self._triples.get(quad.predicate.value)) is not None:
                subject, value = quad.subject, quad.object
                node = subject.value if type(subject) is named_node else f"{BLANK_NODE_PREFIX}{subject}"
                if type(value) is literal:
                    rows.append((node, value.language or "", value.value))
                else:
                    rows.append(
                        (
                            node,
                            None,
                            value.value if type(value) is named_node else f"{BLANK_NODE_PREFIX}{value}",
                        )
                    )
        # A label or a definition may be a node that holds the text, as SKOS-XL and the SKOS Primer describe.
        self._node_texts: dict[str, list[tuple[str | None, str]]] = {}
        for node, tag, text in self._triples[LITERAL_FORM] + self._triples[VALUE]:
            self._node_texts.setdefault(node, []).append((tag, text))
        self._types = self.get_edges(TYPE)
        excluded_types = set(filter(NON_CONCEPT_TYPE.fullmatch, {kind for _, kind in self._types}))
        self._excluded_nodes = {node for node, kind in self._types if kind in excluded_types}
        self._excluded_nodes |= {
            node for node, _, flag in self._triples[DEPRECATED] if flag.lower() in ("true", "1")
        }
        # A thesaurus may describe SKOS itself, and its own kinds of concept.
        self._excluded_nodes |= {node for node, parent in self.get_edges(SUBCLASS) if parent.startswith(SKOS)}
        self._excluded_nodes |= {
            node for node, _, _ in self._triples[LABEL] if node.startswith("http://www.w3.org/")
        }

    def get_edges(self, predicate: str) -> list[tuple[str, str]]:
        return [(node, value) for node, tag, value in self._triples[predicate] if tag is None]

    def get_literals(self, predicate: str) -> list[tuple[str, str, str]]:
        """Return each (node, language tag, text) of a predicate, for the nodes that may be concepts."""
        rows = self._triples[predicate]
        if edges := self.get_edges(predicate):
            rows = rows + [(node, *text) for node, value in edges for text in self._node_texts.get(value, ())]
        return [
            (node, tag, text)
            for node, tag, value in rows
            if tag is not None and node not in self._excluded_nodes and (text := normalize_whitespace(value))
        ]

    def get_names(self) -> list[tuple[str, str, str]]:
        """Return the literals that are names, with the preferred labels first."""
        preferred, alternative = (
            [row for predicate in predicates for row in self.get_literals(predicate)]
            for predicates in (PREFERRED, ALTERNATIVE)
        )
        if not self._triples[LABEL]:
            return preferred + alternative
        # Anything may have an rdfs:label, and next to a prefLabel it is often a caption that includes a code.
        labeled = {node for node, _, _ in alternative} | {
            row[0] for name in SYNONYMS for row in self._triples[name]
        }
        labeled |= {node for node, kind in self._types if kind == f"{SKOS}Concept"}
        labeled -= {node for node, _, _ in preferred}
        labeled |= {node for node, kind in self._types if kind in CLASSES}
        labeled |= {node for link in self.get_edges(SUBCLASS) for node in link}
        return preferred + [row for row in self.get_literals(LABEL) if row[0] in labeled] + alternative

    def iter_links(self) -> Iterator[tuple[str, str, str]]:
        for predicate, kind in LINKS.items():
            yield from ((node, kind, target) for node, target in self.get_edges(predicate))
        individuals = {node for node, kind in self._types if kind == INDIVIDUAL}
        for node, kind in self._types:
            if node in individuals and kind != INDIVIDUAL:
                yield node, "instance", kind
        # "Every heart is part of some body" is an existential restriction: a superclass with a property.
        properties, targets = dict(self.get_edges(ON_PROPERTY)), dict(self.get_edges(SOME_VALUES))
        used = set(properties.values())
        labels = {node: text for node, _, text in self._triples[LABEL][::-1] if node in used}
        labels |= {node: text for node, _, text in self._triples[SHORTHAND]}
        for node, parent in self.get_edges(SUBCLASS):
            if parent in properties and parent in targets:
                kind = (
                    labels.get(properties[parent])
                    or re.split("[#/]", convert_iri_to_id(properties[parent]))[-1]
                )
                yield node, "_".join(kind.split()) or "related", targets[parent]


class _ConceptIds(dict[str, str]):
    """Maps a node to its concept id."""

    def __init__(self, builder: LexiconBuilder, declared_ids: dict[str, str]) -> None:
        super().__init__(declared_ids)
        self._new_id = builder.concepts.allocate_id

    def __missing__(self, node: str) -> str:
        key = self[node] = self._new_id() if node.startswith(BLANK_NODE_PREFIX) else convert_iri_to_id(node)
        return key


class _LanguageFilter(dict[str, bool]):
    """Maps a language tag to whether it is selected. Untagged text always is."""

    def __init__(self, path: FilePath, language: str | None, name_tags: set[str]) -> None:
        tags = sorted({tag.lower() for tag in name_tags} - {""})
        languages = sorted({tag.partition("-")[0] for tag in tags})
        if language is None and len(languages) > 1:
            example = "en" if "en" in languages else languages[0]
            raise ValueError(f"{path} has labels in {tags}; select one, such as `language={example!r}`")
        self._prefixes = tuple(f"{name.lower()}-" for name in ([language] if language else languages)) or ""
        self[""] = True
        if tags and not any(self[tag] for tag in tags):
            raise ValueError(f"{path} has no labels in {language!r}, only in {tags}")

    def __missing__(self, tag: str) -> bool:
        is_selected = self[tag] = f"{tag.lower()}-".startswith(self._prefixes)
        return is_selected


def _iter_quads(oxigraph: Any, path: FilePath) -> Iterator[Any]:
    """Parse with pyoxigraph, which fetches nothing. The content selects the syntax, as .owl may be any."""
    head, encoding = _read_head_and_encoding(path)
    syntax, validate_block = _detect_syntax(path, head)
    base_iri = f"file:///{quote(get_uncompressed_name(path), errors='replace')}"
    try:
        with open_local(path, "r", encoding=encoding) as file:
            source = io.BufferedReader(_ValidatingReader(file, validate_block), BLOCK_SIZE)
            yield from oxigraph.parse(
                source, getattr(oxigraph.RdfFormat, syntax), base_iri=base_iri, lenient=True
            )
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding.removesuffix('-sig')} text, as RDF must be") from error
    except (SyntaxError, MemoryError, expat.ExpatError, _LimitError) as error:
        cause = getattr(error, "msg", str(error))
        if "LoadDocumentCallback" in cause:
            cause = "its @context is a URL, and nothing is fetched. Put the context itself in the file"
        if line_number := getattr(error, "lineno", None):
            raise make_line_error(path, line_number, f"not valid RDF: {cause}") from error
        raise ValueError(f"{path} cannot be read as RDF: {cause}") from error


def _read_head_and_encoding(path: FilePath) -> tuple[str, str]:
    """Only RDF/XML may declare an encoding."""
    data = read_head(path)
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ENCODING
    head = data.decode(encoding, "replace")
    if encoding == ENCODING and (declared := XML_ENCODING.match(head)) and declared[2].lower() != "utf-8":
        try:
            check_encoding(encoding := declared[2])
        except ValueError as error:
            raise make_line_error(path, 1, error) from None
    return head, encoding


def _detect_syntax(path: FilePath, head: str) -> tuple[str, BlockValidator]:
    if NON_RDF_OWL.search(head) and "<rdf:RDF" not in head:
        raise ValueError(
            f"{path} is OWL/XML, functional or Manchester syntax, none of which is RDF. "
            "Save it as RDF/XML or Turtle, with Protégé or robot convert"
        )
    if XML_START.match(head):
        return "RDF_XML", _XmlValidator()
    return ("JSON_LD", _JsonValidator()) if JSON_START.match(head) else ("TURTLE", _TurtleValidator())


class _LimitError(Exception):
    pass


class _ValidatingReader(io.RawIOBase):
    """Transcodes a file to UTF-8, and validates each block before it is parsed. The last block is empty."""

    def __init__(self, file: IO[str], validate_block: BlockValidator) -> None:
        self.file, self.validate_block = file, validate_block
        self.is_started = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = self.file.read(len(buffer) // 4)  # a character takes up to four bytes
        block = (text if self.is_started else XML_ENCODING.sub(r"\1", text).lstrip(" \t")).encode()
        self.is_started = True
        self.validate_block(block)
        buffer[: len(block)] = block
        return len(block)


class _XmlValidator:
    """Checks entities, depth and syntax, because the RDF parser reports no line numbers for XML."""

    def __init__(self) -> None:
        self.text_length = self.estimated_depth = self.depth = 0
        self.entity_lengths: dict[str, int] = {}
        self.parser, self.is_finished = expat.ParserCreate(), False
        self.parser.EntityDeclHandler = self._check_entity

    def _check_entity(self, name: str, _: bool, value: str | None, *__: object) -> None:
        if value is None:
            raise _LimitError(f"the entity {name} refers to an external file, and nothing is fetched")
        self.entity_lengths[name] = len(value) + sum(
            self.entity_lengths.get(inner, 0) for inner in ENTITY.findall(value)
        )
        if self.entity_lengths[name] > MAX_ENTITY_LENGTH:
            raise _LimitError(f"the entity {name} expands to more than {MAX_ENTITY_LENGTH:,} characters")

    def _enter_element(self, *_: object) -> None:
        self.depth += 1
        _check_depth(self.depth, MAX_XML_DEPTH)

    def _exit_element(self, _: str) -> None:
        self.depth = max(self.depth - 1, 0)

    def __call__(self, block: bytes) -> None:
        # Callbacks are slow, so they start only when the counts of delimiters suggest deep nesting.
        self.estimated_depth = max(self.estimated_depth + _estimate_depth_change(block), 0)
        if self.estimated_depth > MAX_NESTING:
            self.parser.StartElementHandler = self._enter_element
            self.parser.EndElementHandler = self._exit_element
        self.text_length = len(block) - block.rfind(b"<") if b"<" in block else self.text_length + len(block)
        if self.text_length > MAX_LINE_LENGTH:
            raise _LimitError(f"it has a text node of more than {MAX_LINE_LENGTH:,} bytes")
        if not self.is_finished:
            self.is_finished = not block
            self.parser.Parse(block, self.is_finished)


def _estimate_depth_change(block: bytes) -> int:
    """Count start tags minus end tags. NumPy is several times faster than `bytes.count` of two bytes."""
    codes = np.frombuffer(block, np.uint8)
    after_open, before_close = (
        codes[1:][codes[:-1] == ord("<")].tobytes(),
        codes[:-1][codes[1:] == ord(">")].tobytes(),
    )
    return len(after_open) - 2 * after_open.count(b"/") - after_open.count(b"!") - before_close.count(b"/")


class _TurtleValidator:
    """Limits open delimiters, which use the parser's heap, and nested triple terms, which use its stack."""

    depth, open_bracket_count = 0, 0

    def __call__(self, block: bytes) -> None:
        opened, closed = (
            sum(map(block.count, tokens))
            for tokens in ([b"[", b"(", b"<<", b"{|"], [b"]", b")", b">>", b"|}"])
        )
        self.open_bracket_count = max(self.open_bracket_count + opened - closed, 0)
        _check_depth(self.open_bracket_count, MAX_OPEN_BRACKETS)
        if self.depth or b"<<(" in block:
            for token in re.findall(rb"<<\(|\)>>", block):
                self.depth = self.depth + 1 if token == b"<<(" else max(self.depth - 1, 0)
                _check_depth(self.depth)


class _JsonValidator:
    depth, quote_count, partial_escape = 0, 0, b""

    def __call__(self, block: bytes) -> None:
        block = JSON_ESCAPE.sub(b"", self.partial_escape + block)
        self.partial_escape = b"\\" if block.endswith(b"\\") else b""
        if block:
            codes = np.frombuffer(block, np.uint8)
            quote_counts = self.quote_count + np.cumsum(codes == ord('"'))
            steps = np.isin(codes, list(b"[{")).astype(int) - np.isin(codes, list(b"]}"))
            depths = self.depth + np.cumsum(steps * (quote_counts % 2 == 0))
            self.depth, self.quote_count = int(depths[-1]), int(quote_counts[-1])
            _check_depth(depths.max())


def _check_depth(depth: int, limit: int = MAX_NESTING) -> None:
    if depth > limit:
        raise _LimitError(f"it nests more than {limit:,} levels deep")
