"""Solr and Elasticsearch synonym files, with the semantics of Lucene's SolrSynonymParser.

``a, b, c`` is a group, and ``a, b => c, d`` replaces the terms on the left with those on the right.
"""

import logging
import math
import re
from typing import NamedTuple

from gensim_lexicon.io.files import (
    FilePath,
    NumberedLines,
    iter_numbered_lines,
    make_line_error,
    skip_leading_comments,
)
from gensim_lexicon.lexicon.builder import LexiconBuilder, check_group_size, check_pair_count
from gensim_lexicon.lexicon.readers.wordnet import PROLOG_SENSE, add_prolog_senses
from gensim_lexicon.lexicon.terms import normalize_whitespace

logger = logging.getLogger(__name__)

ESCAPE = re.compile(r"\\(.)")
BOOST_PATTERN = r"\|\d*\.?\d+\s*"
BOOST = re.compile(rf"(?<!\\){BOOST_PATTERN}$")
SPECIAL_CHARACTER = re.compile(r'[\\,=#|"]')
# Syntax whose effect is rarely what the author intended.
SYNTAX_WARNINGS = {
    re.compile(r"\s#"): "a # is part of a term, since a comment must start its line",
    re.compile(
        r'(?:^|,|=>)\s*"'
    ): "a quote is part of a term, since quotes group nothing (write \\, for a comma)",
    re.compile(
        rf"{BOOST_PATTERN}(?:,|=>|$)"
    ): "a boost is ignored, and a lexicon that is written back has none",
}
NO_PAIR_WARNING = "no pair is created: terms are separated by commas, or by => for one direction"
MAX_REPORTED_LINES = 10


class SolrRule(NamedTuple):
    """One line. `outputs` is None for a group, and a comment or a blank line has no `inputs`."""

    inputs: list[str]
    outputs: list[str] | None = None

    @property
    def makes_pairs(self) -> bool:
        return bool(self.inputs) and self.outputs != [] and len({*self.inputs, *(self.outputs or ())}) > 1

    def __str__(self) -> str:
        sides = (
            ", ".join(SPECIAL_CHARACTER.sub(r"\\\g<0>", term) for term in side)
            for side in self
            if side is not None
        )
        return " => ".join(sides)


def parse_solr_rule(line: str) -> SolrRule:
    if line.startswith("#"):
        return SolrRule([])
    line = line.rstrip("\n")
    # Lucene drops empty sides, so in "a, b =>" the arrow is part of a term.
    sides = list(filter(None, _split_unescaped(line, "=>"))) if "=>" in line else []
    if len(sides) > 2:
        raise ValueError(f"a rule may have only one =>, but this has {len(sides) - 1}")
    return SolrRule(*map(_parse_terms, sides)) if len(sides) == 2 else SolrRule(_parse_terms(line))


def read_solr(builder: LexiconBuilder, path: FilePath, encoding: str) -> None:
    first_line, lines = skip_leading_comments(iter_numbered_lines(path, encoding), "#")
    if PROLOG_SENSE.match(first_line):  # Elasticsearch's other synonym format
        add_prolog_senses(builder, path, lines)
    else:
        _add_rules(builder, path, lines)


def _add_rules(builder: LexiconBuilder, path: FilePath, lines: NumberedLines) -> None:
    warnings: dict[str, list[int]] = {}
    preserved_terms: set[str] = set()  # that at least one rule leaves in a query
    mappings: list[tuple[list[str], list[str]]] = []
    for line_number, line in lines:
        try:
            inputs, outputs = rule = parse_solr_rule(line)
            if not inputs and not outputs:
                continue
            check_group_size((inputs or [""])[0], len(inputs), len(outputs or inputs))
        except ValueError as error:
            raise make_line_error(path, line_number, error) from error
        if outputs is None:
            builder.add_group(inputs)
            preserved_terms.update(inputs if len(inputs) > 1 else ())
        else:
            mappings.append((inputs, outputs))
            preserved_terms.update(set(inputs).intersection(outputs))
        if "#" not in line and '"' not in line and "|" not in line and rule.makes_pairs:
            continue
        for warning in _find_warnings(line, rule):
            warnings.setdefault(warning, []).append(line_number)
    _add_mappings(builder, mappings, preserved_terms)
    for warning, line_numbers in warnings.items():
        remainder = (
            f" and {len(line_numbers) - MAX_REPORTED_LINES:,} more"
            if len(line_numbers) > MAX_REPORTED_LINES
            else ""
        )
        logger.warning("%s, lines %s%s: %s", path, line_numbers[:MAX_REPORTED_LINES], remainder, warning)


def _add_mappings(
    builder: LexiconBuilder, mappings: list[tuple[list[str], list[str]]], preserved_terms: set[str]
) -> None:
    sizes = [(len(inputs), len(outputs)) for inputs, outputs in mappings]
    check_pair_count(sum(map(math.prod, sizes)), sum(map(sum, sizes)))
    for inputs, outputs in mappings:
        for word in inputs:
            builder.add_pairs(word, [other for other in outputs if other != word], symmetric=False)
    builder.replaced = {word for inputs, _ in mappings for word in inputs} - preserved_terms


def _find_warnings(line: str, rule: SolrRule) -> list[str]:
    warnings = [
        warning for pattern, warning in SYNTAX_WARNINGS.items() if pattern.search(_mask_escapes(line))
    ]
    return warnings if rule.makes_pairs else [*warnings, NO_PAIR_WARNING]


def _mask_escapes(text: str) -> str:
    """Replace each escape sequence with a placeholder of the same length."""
    return ESCAPE.sub("__", text)


def _split_unescaped(text: str, separator: str) -> list[str]:
    if "\\" not in text:
        return text.split(separator)
    parts, start = [], 0
    for part in _mask_escapes(text).split(separator):
        parts.append(text[start : start + len(part)])
        start += len(part) + len(separator)
    return parts


def _parse_terms(side: str) -> list[str]:
    terms = _split_unescaped(side, ",")
    if "\\" in side or "|" in side:  # rare, and the patterns are slow
        terms = [ESCAPE.sub(r"\1", BOOST.sub("", term)) for term in terms]
    return list(filter(None, map(normalize_whitespace, terms)))
