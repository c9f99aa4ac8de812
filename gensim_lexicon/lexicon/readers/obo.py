"""OBO ontologies, versions 1.0 to 1.4, and the synonym scopes that OBO-style OWL files also use.

A syntax error in an unused clause is ignored.
"""

import re
from collections.abc import Iterable, Iterator

from gensim_lexicon.io.files import FilePath, NumberedLines, iter_numbered_lines, make_line_error
from gensim_lexicon.lexicon.builder import LexiconBuilder, check_group_size
from gensim_lexicon.lexicon.concepts import ANTONYM, HYPERNYM, normalize_link_type
from gensim_lexicon.lexicon.pairs import Relation
from gensim_lexicon.lexicon.terms import normalize_whitespace

Clause = tuple[int, str, str]  # line_number, tag, value

EXACT, NARROW, BROAD, RELATED = SCOPES = ("EXACT", "NARROW", "BROAD", "RELATED")
# The relation from a term's name to its synonym.
SCOPE_RELATIONS = {NARROW: Relation.REVERSE_ENTAILMENT, BROAD: Relation.FORWARD_ENTAILMENT}
# Before version 1.2 the scope was part of the tag.
SYNONYM_TAGS = {"synonym": RELATED} | {f"{scope.lower()}_synonym": scope for scope in SCOPES}
LINK_TAGS = {"is_a": HYPERNYM, "instance_of": "instance"}
USED_TAGS = {"id", "name", "def", "is_obsolete", "relationship", "property_value", "synonymtypedef"}
USED_TAGS |= {*SYNONYM_TAGS, *LINK_TAGS}
QUOTE_HINT = 'a double quote inside a synonym must be escaped, as \\"'
STANZA = re.compile(r"\[\s*(\w+)\s*\]\s*(?:!.*)?")
QUOTED_VALUE = re.compile(r'"((?:[^"\\]++|\\.)*+)"\s*([^\[!{]*)')
LOOSELY_QUOTED_VALUE = re.compile(r'"(.*?)"(?:\s+\[|\s*$)')
BEFORE_COMMENT = re.compile(r"(?:[^!\\]++|\\.?)*+")
MODIFIERS = re.compile(r'(?<=\s)\{[^{}="]++=(?:[^{}"\\]++|"(?:[^"\\]++|\\.)*+"|\\.)*+\}\s*$')
ESCAPE = re.compile(r"\\(.)")
# With this modifier a link holds only in some context, such as one species, and not for the term itself.
CONDITIONAL_LINK = re.compile(r"[{,]\s*gci_relation\s*=")
OBO_IRI = re.compile(r"http://purl\.obolibrary\.org/obo/(\w+)_([^_/#]+)")


def read_obo(builder: LexiconBuilder, path: FilePath, scopes: str | Iterable[str], encoding: str) -> None:
    ontology = Ontology(check_scopes(scopes))
    for start_line, stanza_type, clauses in _iter_stanzas(path, encoding):
        try:
            ontology.add_stanza(start_line, stanza_type, clauses)
        except ValueError as error:
            raise make_line_error(path, ontology.line_number, f"not valid OBO: {error}") from error
    ontology.add_to_builder(builder)


def check_scopes(scopes: str | Iterable[str]) -> set[str]:
    selected = {scope.upper() for scope in ([scopes] if isinstance(scopes, str) else scopes)}
    if not selected or not selected <= set(SCOPES):
        raise ValueError(f"scopes must be one or more of {', '.join(SCOPES)}, not {scopes!r}")
    return selected


def convert_iri_to_id(iri: str) -> str:
    """Convert an OBO Foundry IRI to its OBO id, such as DOID:162. Return any other IRI unchanged."""
    obo = OBO_IRI.fullmatch(iri)
    return f"{obo[1]}:{obo[2]}" if obo else iri


def add_ontology_term(
    builder: LexiconBuilder, term_id: str, names: list[str], synonyms: list[tuple[str, str]]
) -> None:
    """Add a concept with `synonyms` given as (scope, text).

    A narrow or broad synonym has a different meaning, so it is paired with the names instead of being one.
    """
    names = names + [text for scope, text in synonyms if scope not in SCOPE_RELATIONS]
    builder.concepts.add_names(term_id, names)
    for scope, text in synonyms:
        if scope in SCOPE_RELATIONS and names and text not in names:
            check_group_size(names[0], len(names), len(synonyms))
            for name in names:
                builder.add_pairs(name, [text], relation=SCOPE_RELATIONS[scope])


def _iter_stanzas(path: FilePath, encoding: str) -> Iterator[tuple[int, str, list[Clause]]]:
    """Yield the first line, lowercase type and used clauses of each stanza. The header's type is empty."""
    start_line, stanza_type = 1, ""
    clauses: list[Clause] = []
    lines = iter_numbered_lines(path, encoding)
    for line_number, line in lines:
        if line.endswith("\\\n"):
            line = _join_continuation_lines(line, lines)
        tag, colon, value = line.partition(":")
        tag = tag.strip().lower()
        if colon and tag in USED_TAGS:
            clauses.append((line_number, tag, value.strip()))
        elif tag.startswith("[") and (stanza := STANZA.fullmatch(line.strip())):
            yield start_line, stanza_type, clauses
            start_line, stanza_type, clauses = line_number, stanza[1].lower(), []
        elif tag and not colon and not tag.startswith("!"):
            raise make_line_error(path, line_number, "not valid OBO: expected [Term], or a tag and a colon")
    yield start_line, stanza_type, clauses


def _join_continuation_lines(line: str, lines: NumberedLines) -> str:
    """Append the following lines for as long as each ends in an unescaped backslash."""
    parts = []
    while line.endswith("\\\n") and (len(line) - 1 - len(line[:-1].rstrip("\\"))) % 2 and line[0] != "!":
        parts.append(line[:-2])
        _, line = next(lines, (0, ""))
    return "".join([*parts, line])


class Ontology:
    """Buffers all terms, because a term may have several stanzas, any of which may deprecate it."""

    def __init__(self, scopes: set[str]) -> None:
        self.scopes = scopes
        self.line_number = 0
        self.synonym_types: dict[str, str | None] = {}  # type to scope
        self.relation_names: dict[str, str] = {}
        self.obsolete_ids: set[str] = set()
        self.terms: list[tuple[str, list[str], list[tuple[str, str]]]] = []
        self.definitions: list[tuple[str, str]] = []
        self.links: list[tuple[str, str, str]] = []

    def add_stanza(self, start_line: int, stanza_type: str, clauses: list[Clause]) -> None:
        self.line_number = start_line
        ids = [_parse_unquoted(value) for _, tag, value in clauses if tag == "id"]
        if stanza_type in ("term", "instance"):
            if len(ids) != 1 or not ids[0]:
                raise ValueError(f"a stanza must have one non-empty id, but this has {ids}")
            self._add_term(ids[0], clauses)
        elif stanza_type == "typedef":
            names = [_parse_unquoted(value).replace(" ", "_") for _, tag, value in clauses if tag == "name"]
            self.relation_names |= zip(ids, names, strict=False)
        elif not stanza_type:
            self._add_header(clauses)

    def _add_header(self, clauses: list[Clause]) -> None:
        for self.line_number, tag, value in clauses:
            if tag == "synonymtypedef" and (fields := _parse_unquoted(value).split()):
                self.synonym_types[fields[0]] = fields[-1] if fields[-1] in SCOPES else None
            elif tag in SYNONYM_TAGS:
                raise ValueError("a synonym comes before the first [Term]")

    def _add_term(self, term_id: str, clauses: list[Clause]) -> None:
        names, synonyms = [], []
        for self.line_number, tag, value in clauses:
            if tag == "name":
                names.append(_parse_unquoted(value))
            elif tag in SYNONYM_TAGS:
                scope, text = self._parse_synonym(tag, value)
                if text and scope in self.scopes:
                    synonyms.append((scope, text))
            elif tag == "def":
                quoted = QUOTED_VALUE.match(value)
                if quoted and '"' in quoted[2]:  # an unescaped quote, which would truncate the definition
                    quoted = LOOSELY_QUOTED_VALUE.match(value)
                self.definitions.append(
                    (term_id, _unescape_text(quoted[1]) if quoted else _parse_unquoted(value))
                )
            elif tag == "is_obsolete":
                if _parse_unquoted(value).lower() == "true":
                    self.obsolete_ids.add(term_id)
            elif tag != "id" and not ("{" in value and CONDITIONAL_LINK.search(value)):
                self._add_link(term_id, tag, _parse_unquoted(value).split())
        self.terms.append((term_id, list(filter(None, names)), synonyms))

    def _parse_synonym(self, tag: str, value: str) -> tuple[str, str]:
        if not (quoted := QUOTED_VALUE.match(value)):
            raise ValueError("a synonym must be in double quotes")
        if '"' in quoted[2]:
            raise ValueError(QUOTE_HINT)
        scope, fields = SYNONYM_TAGS[tag], quoted[2].split()
        if fields and fields[0].upper() in SCOPES:
            scope = fields.pop(0).upper()
        elif fields and tag == "synonym" and fields[0] not in self.synonym_types:
            cause = f"{fields[0]!r} is neither one of {', '.join(SCOPES)} nor in a synonymtypedef"
            raise ValueError(f"{cause}; {QUOTE_HINT}")
        if fields:  # the scope of a synonym's type overrides its own
            scope = self.synonym_types.get(fields[0]) or scope
        return scope, _unescape_text(quoted[1])

    def _add_link(self, term_id: str, tag: str, fields: list[str]) -> None:
        if tag in LINK_TAGS and fields:
            self.links.append((term_id, LINK_TAGS[tag], fields[0]))
        elif len(fields) > 1 and (tag == "relationship" or normalize_link_type(fields[0])[0] == ANTONYM):
            self.links.append((term_id, fields[0], fields[1]))

    def add_to_builder(self, builder: LexiconBuilder) -> None:
        for term_id, names, synonyms in self.terms:
            if term_id not in self.obsolete_ids:
                add_ontology_term(builder, term_id, names, synonyms)
        for term_id, text in self.definitions:
            builder.concepts.add_definition(term_id, text)
        for term_id, link_name, target in self.links:
            if term_id not in self.obsolete_ids:
                # An id such as RO:0002211 is less informative than its name.
                builder.concepts.add_link(
                    term_id,
                    self.relation_names.get(link_name, link_name) if ":" in link_name else link_name,
                    target,
                )


def _parse_unquoted(value: str) -> str:
    """Remove the comment and the trailing modifiers of an unquoted value."""
    if "!" in value and (before := BEFORE_COMMENT.match(value)):
        value = before[0]
    return _unescape_text(MODIFIERS.sub("", value) if "{" in value else value)


def _unescape_text(text: str) -> str:
    if "\\" in text:
        text = ESCAPE.sub(lambda escape: " " if escape[1] in "ntW" else escape[1], text)
    return normalize_whitespace(text)
