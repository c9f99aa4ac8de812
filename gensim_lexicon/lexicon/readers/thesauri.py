"""Line-based thesauri: LibreOffice's (MyThes), OpenThesaurus, and retrofitting's adjacency lists."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from gensim_lexicon.io.files import FilePath, check_encoding, iter_numbered_lines, make_line_error, read_head
from gensim_lexicon.lexicon.builder import LexiconBuilder
from gensim_lexicon.lexicon.concepts import ANTONYM, HYPERNYM
from gensim_lexicon.lexicon.pairs import Relation
from gensim_lexicon.lexicon.terms import normalize_whitespace

PARENTHETICAL = re.compile(r"\((?:[^()]++|\([^()]*+\))*+\)")
SEMICOLON_SEPARATED_ITEM = re.compile(rf"(?:{PARENTHETICAL.pattern}|[^;])++")
ENTRY = re.compile(r"(.*)\|\s*(\d{1,9})\s*")
# The notes that mark a term as a link rather than a synonym, in the languages of LibreOffice's thesauri.
LINK_NOTES = {
    HYPERNYM: r"generic term|oberbegriff|t.{1,3}rmino gen.{1,3}rico|terme g.n.rique|poj.cie nadrz.dne",
    "hyponym": r"unterbegriff|poj.cie podrz.dne",
    ANTONYM: r"ant.{1,3}n[iy]m[eo]?|gegenteil|contrario|антоним",
    "similar": r"similar term|сходный термин",
    "related": r"related term|связанный термин",
}
LINK_NOTE = re.compile(
    "|".join(rf"\((?P<{link_name}>{names})\)" for link_name, names in LINK_NOTES.items()), re.IGNORECASE
)
RELATIONS = {
    HYPERNYM: Relation.FORWARD_ENTAILMENT,
    "hyponym": Relation.REVERSE_ENTAILMENT,
    ANTONYM: Relation.EXCLUSION,
}
MAX_TARGET_NAMES = 100


def _strip_notes(term: str) -> str:
    """Remove notes and optional words. A template such as "im Jahr ..." becomes an empty string."""
    term = PARENTHETICAL.sub("", term) if "(" in term else term
    return "" if "..." in term or "…" in term else normalize_whitespace(term)


def read_openthesaurus(builder: LexiconBuilder, path: FilePath, encoding: str) -> None:
    for _, line in iter_numbered_lines(path, encoding):
        if not line.startswith("#"):
            builder.add_group(list(filter(None, map(_strip_notes, SEMICOLON_SEPARATED_ITEM.findall(line)))))


def read_mythes(builder: LexiconBuilder, path: FilePath, encoding: str | None) -> None:
    """A meaning is listed under each of its words, and becomes one concept."""
    concept_ids: dict[frozenset[str], str] = {}
    links: dict[tuple[str, str, tuple[str, ...]], None] = {}
    parse_field = lru_cache(maxsize=None)(_parse_field)
    for headword, fields in _iter_meanings(path, encoding or _read_declared_encoding(path)):
        terms: dict[str, list[str]] = {"": []}
        for link_name, term in map(parse_field, fields):
            if term:
                terms.setdefault(link_name, []).append(term)
        names = terms.pop("")
        # The headword is lowercased, so prefer its form in the list of names.
        headword = _strip_notes(headword)
        word = next((name for name in names if name.lower() == headword.lower()), headword)
        if word and word not in names:
            names.insert(0, word)
        if not names:
            continue
        if (concept_id := concept_ids.get(frozenset(names))) is None:
            concept_id = concept_ids[frozenset(names)] = builder.concepts.allocate_id()
            builder.concepts.add_names(concept_id, names)
        for link_name, linked_terms in terms.items() if word else ():
            builder.add_pairs(
                word,
                [other for other in linked_terms if other != word],
                relation=RELATIONS.get(link_name, Relation.OTHER_RELATED),
            )
            if link_name != ANTONYM:  # a word's antonym need not be an antonym of its synonyms
                links[concept_id, link_name, tuple(linked_terms)] = None
    for concept_id, link_name, targets in links:
        for target in _iter_target_ids(targets, concept_ids):
            builder.concepts.add_link(concept_id, link_name, target)


def _parse_field(field: str) -> tuple[str, str]:
    note = LINK_NOTE.search(field) if "(" in field else None
    return (note and note.lastgroup) or "", _strip_notes(field)


def _iter_target_ids(terms: tuple[str, ...], concept_ids: dict[frozenset[str], str]) -> Iterator[str]:
    """Targets are listed as their names with no separator, so take the longest match each time."""
    start = 0
    while start < len(terms):
        ends = range(min(len(terms), start + MAX_TARGET_NAMES), start, -1)
        end = next((end for end in ends if frozenset(terms[start:end]) in concept_ids), None)
        if end is not None:
            yield concept_ids[frozenset(terms[start:end])]
        start = end or start + 1


def _read_declared_encoding(path: FilePath) -> str:
    first_line = re.split(rb"[\r\n]", read_head(path, 100))[0]
    name = first_line.decode("utf-8-sig", "replace").strip().lower().removeprefix("microsoft-")
    try:
        check_encoding(name)
    except ValueError as error:
        raise make_line_error(path, 1, f"a thesaurus must start with its encoding, but {error}") from None
    return name


def _iter_meanings(path: FilePath, encoding: str) -> Iterator[tuple[str, list[str]]]:
    """An entry is a line "word|count", followed by that many lines "part of speech|term|term"."""
    lines = (
        (line_number, line)
        for line_number, line in islice(iter_numbered_lines(path, encoding), 1, None)
        if line.strip()
    )
    for line_number, line in lines:
        if not (entry := ENTRY.fullmatch(line)):
            raise make_line_error(path, line_number, "expected a word, '|' and a meaning count")
        meanings = [meaning.rstrip().split("|")[1:] for _, meaning in islice(lines, int(entry[2]))]
        if len(meanings) < int(entry[2]):
            raise make_line_error(
                path,
                line_number,
                f"the file ends after {len(meanings)} of the {entry[2]} meanings of {entry[1]!r}",
            )
        yield from ((entry[1], fields) for fields in meanings)


def read_adjacency(builder: LexiconBuilder, path: FilePath, encoding: str) -> None:
    """Each line has a word and its neighbors. There are no comments: "#" is a word in the published files."""
    for line_number, line in iter_numbered_lines(path, encoding):
        words = line.split()
        if not words:
            continue
        if len(words) > 1 and len(words[0]) > 1 and words[0].endswith((",", ";")):
            raise make_line_error(
                path, line_number, f"{words[0]!r} ends in a separator, but this format uses only spaces"
            )
        builder.add_pairs(words[0], [word for word in words[1:] if word != words[0]])
