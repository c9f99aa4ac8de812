"""Writes a lexicon as a table or a Solr synonyms file, and appends pairs to an existing Solr file."""

from __future__ import annotations

import codecs
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import FilePath, iter_numbered_lines, make_line_error, open_local
from gensim_lexicon.io.tables import write_sheet
from gensim_lexicon.lexicon.concepts import iter_rows
from gensim_lexicon.lexicon.pairs import PairColumns, is_member, pack_symmetric_keys, unpack_pair_keys
from gensim_lexicon.lexicon.readers.solr import SolrRule, parse_solr_rule
from gensim_lexicon.lexicon.readers.wordnet import PROLOG_SENSE
from gensim_lexicon.lexicon.selection import list_implied_pairs, mark_cliques
from gensim_lexicon.lexicon.storage import (
    DEFINITION_FIELD,
    DIRECTION_LABELS,
    EXAMPLE_FIELD,
    LINK_FIELD_PREFIX,
    NAME_FIELD,
    ONE_WAY,
    REPLACEMENT,
    SYNONYM_FIELD,
    UNSPECIFIED_DIRECTION,
)
from gensim_lexicon.lexicon.terms import normalize_whitespace, to_nfc

if TYPE_CHECKING:
    from gensim_lexicon.lexicon.lexicon import Lexicon

logger = logging.getLogger(__name__)

PAIR_HEADER = ("word", "paraphrase", "score", "relation", "lexicon_direction", "lexicon_source")
CONCEPT_HEADER = ("lexicon_concept", "lexicon_field", "lexicon_value")

LINE_END = re.compile(r"\r\n|\r|\n")
# Letters and digits in Unicode 3.2 that Lucene's standard tokenizer discards.
DISCARDED_LETTERS = re.compile("[\u1369-\u1371\u1885\u1886\u3006\uff9e\uff9f]")
EMOJI = re.compile(
    "[\U0001f300-\U0001f320\U0001f337-\U0001f393\U0001f3a0-\U0001f3f0\U0001f400-\U0001f4fd"
    "\U0001f600-\U0001f64f\U0001f680-\U0001f6c5\U0001f910-\U0001f93a\U0001f947-\U0001f9ff]"
)


def write_table(lexicon: Lexicon, path: FilePath) -> None:
    """Write the pairs and then the concepts, so that `Lexicon.from_table` reads back an equal lexicon."""
    table, columns = lexicon.concept_table, lexicon.columns
    _check_writable_terms(chain(lexicon.names, table.ids, table.missing_ids, table.link_types))
    conditions = [columns.replaces, _mark_one_way_pairs(columns)]
    directions = np.select(conditions, [REPLACEMENT, ONE_WAY], UNSPECIFIED_DIRECTION)
    pair_rows = (
        (*pair[:3], pair.relation.value, DIRECTION_LABELS[direction], pair.source)
        for pair, direction in zip(lexicon, directions.tolist(), strict=True)
    )
    concept_rows = (("", "", weight, "", "", "", *cells) for *cells, weight in _iter_concept_rows(lexicon))
    write_sheet(path, PAIR_HEADER + (CONCEPT_HEADER if table else ()), chain(pair_rows, concept_rows))


def _check_writable_terms(terms: Iterable[object]) -> None:
    for term in terms:
        is_string = isinstance(term, str) and term and "\0" not in term
        if not is_string or term != normalize_whitespace(str(term).strip("\ufeff")):
            raise ValueError(
                f"{term!r} would not read back unchanged from a text file; expected a non-empty string with "
                "single spaces between its words. Change the term, or save the lexicon as .npz"
            )


def _mark_one_way_pairs(columns: PairColumns) -> np.ndarray:
    """Return a mask of the unscored rows that have no reverse row, which reading would otherwise add."""
    is_unscored = np.isnan(columns.score)
    unscored = columns.take(is_unscored)
    forward, backward = (
        iter_rows((pairs.pack_keys(), pairs.relation, pairs.source))
        for pairs in (unscored, unscored.swap_direction())
    )
    present = set(forward)
    is_one_way = np.zeros(len(columns.word), bool)
    is_one_way[is_unscored] = [row not in present for row in backward]
    return is_one_way


def _iter_concept_rows(lexicon: Lexicon) -> Iterator[tuple[str, str, Any, float | None]]:
    """Yield (id, field, value, weight) rows."""
    table, is_clique = lexicon.concept_table, mark_cliques(lexicon).tolist()
    for concept, name, weight in iter_rows(table.senses):
        yield (
            table.ids[concept],
            SYNONYM_FIELD if is_clique[concept] else NAME_FIELD,
            table.names[name],
            weight,
        )
    for concept_id, definition, examples in zip(table.ids, table.definitions, table.examples, strict=True):
        if definition:
            yield concept_id, DEFINITION_FIELD, definition, None
        yield from ((concept_id, EXAMPLE_FIELD, example, None) for example in examples.split("\n") if example)
    ids = table.ids + table.missing_ids
    for source, target, link_type in iter_rows(table.all_links):
        yield ids[source], LINK_FIELD_PREFIX + table.link_types[link_type], ids[target], None


def write_solr(lexicon: Lexicon, path: FilePath) -> None:
    _check_writable_terms(lexicon.words)
    if skipped := [word for word in lexicon.words if not _has_lucene_token(word)]:
        message = (
            "%s: left out %d terms without a letter or digit, for which Lucene would reject the file: %s"
        )
        logger.warning(message, path, len(skipped), skipped[:10])
    with open_atomic_writer(path, "w", encoding="utf-8", newline="") as file:
        for inputs, outputs in _iter_solr_rules(lexicon):
            valid_outputs = outputs and list(filter(_has_lucene_token, outputs))
            rule = SolrRule(list(filter(_has_lucene_token, inputs)), valid_outputs)
            if rule.makes_pairs:
                file.write(f"{rule}\n")


def _has_lucene_token(term: str) -> bool:
    """Return whether Lucene's standard tokenizer, whose Unicode is older than Python's, finds a token."""
    categories = map(unicodedata.ucd_3_2_0.category, DISCARDED_LETTERS.sub("", term))
    return any(category[0] == "L" or category == "Nd" for category in categories) or bool(EMOJI.search(term))


def _iter_solr_rules(lexicon: Lexicon) -> Iterator[SolrRule]:
    """Yield a group for each concept whose names are all paired, and then mappings for the other pairs."""
    table, is_clique = lexicon.concept_table, mark_cliques(lexicon)
    starts, names = table.starts.tolist(), table.senses.name.tolist()
    for concept in np.flatnonzero(is_clique & (np.diff(table.starts) > 1)).tolist():
        yield SolrRule([str(table.names[name]) for name in names[starts[concept] : starts[concept + 1]]])
    left, _, keys = list_implied_pairs(lexicon)
    clique_keys = pack_symmetric_keys(*unpack_pair_keys(keys[is_clique[table.senses.concept[left]]]))
    yield from _iter_solr_mappings(lexicon, ~is_member(lexicon.columns.pack_keys(), clique_keys))


def _iter_solr_mappings(lexicon: Lexicon, rows: np.ndarray) -> Iterator[SolrRule]:
    """Yield ``a => b`` rules. Words with the same outputs share a rule."""
    columns, words = lexicon.columns, lexicon.words
    # Solr replaces the left side, so a word is repeated on the right unless its source rule replaced it.
    retained = set(columns.word[~columns.replaces].tolist())
    rules: dict[frozenset[Any], SolrRule] = {}
    for word, pairs in groupby(
        iter_rows((columns.word[rows], columns.paraphrase[rows])), lambda pair: pair[0]
    ):
        indices = dict.fromkeys([word] * (word in retained) + [paraphrase for _, paraphrase in pairs])
        rule = rules.setdefault(frozenset(indices), SolrRule([], [words[index] for index in indices]))
        rule.inputs.append(words[word])
    for inputs, outputs in rules.values():
        if set(inputs) == set(outputs or ()):  # symmetric pairs that do not form a concept
            for word in inputs:
                yield SolrRule([word], [word, *(other for other in inputs if other != word)])
        else:
            yield SolrRule(inputs, outputs)


def append_solr_pairs(
    path: FilePath, pairs: Iterable[tuple[str, str]], output: FilePath, encoding: str
) -> list[str]:
    """Copy the bytes of `path` to `output`, append a rule for each missing pair, and return those rules.

    Lucene merges the rules that share a term, so no existing rule needs editing.
    """
    new_rules = list(map(str, _iter_missing_rules(list(_read_solr_rules(path, encoding)), pairs)))
    with open_local(path, "rb") as file:
        data = file.read()
    text = data.decode(encoding)
    line_end = next(iter(LINE_END.findall(text, endpos=1 << 20)), "\n")
    lines = [""] * (bool(new_rules) and text[-1:] not in "\r\n") + new_rules
    encoder = codecs.getincrementalencoder(encoding)()
    if data:
        encoder.setstate(0)  # suppress a second byte-order mark
    try:
        data += encoder.encode("".join(line + line_end for line in lines), final=True)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise ValueError(f"{character!r} cannot be written to {path} in encoding {encoding!r}") from error
    with open_atomic_writer(output, "wb") as file:
        file.write(data)
    return new_rules


def _read_solr_rules(path: FilePath, encoding: str) -> Iterator[SolrRule]:
    for line_number, line in iter_numbered_lines(path, encoding):
        if PROLOG_SENSE.match(line):
            raise make_line_error(path, line_number, "cannot append Solr rules to a file in WordNet's format")
        try:
            yield parse_solr_rule(line)
        except ValueError as error:
            raise make_line_error(path, line_number, error) from error


def _iter_missing_rules(rules: list[SolrRule], pairs: Iterable[tuple[str, str]]) -> Iterator[SolrRule]:
    """Terms keep their capitalization in `rules`. A term that `rules` replaces never becomes an output."""
    original_forms: dict[str, str] = {}
    targets: dict[str, set[str]] = {}
    for inputs, outputs in rules:
        for term in [*inputs, *(outputs or ())]:
            original_forms.setdefault(_fold_case(term), term)
        for term in inputs:
            targets.setdefault(_fold_case(term), set()).update(map(_fold_case, outputs or inputs))
    replaced = {term for term, outputs in targets.items() if term not in outputs}
    for pair in pairs:
        left, right = map(_fold_case, pair)
        is_present = left == right or right in targets.get(left, ()) or left in targets.get(right, ())
        if is_present or not all(map(_has_lucene_token, pair)):
            continue
        targets.setdefault(left, set()).add(right)
        first, second = original_forms.get(left, pair[0]), original_forms.get(right, pair[1])
        if replaced.isdisjoint((left, right)):
            yield SolrRule([first, second])
        else:
            yield SolrRule([first], [second]) if left in replaced else SolrRule([second], [first])


def _fold_case(term: str) -> str:
    return str(to_nfc(term.lower()))
