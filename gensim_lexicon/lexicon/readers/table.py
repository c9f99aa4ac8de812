"""Reads a table of pairs, of terms with lists of synonyms, of concepts (a glossary), or of SSSOM mappings."""

from __future__ import annotations

import ast
import logging
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gensim_lexicon.io.tables import (
    MISSING_VALUES,
    InputTable,
    Sheet,
    TableOptions,
    TableSource,
    normalize_column_name,
    parse_scores,
    read_table,
    unescape_cell,
)
from gensim_lexicon.lexicon.builder import ConceptBuilder, LexiconBuilder
from gensim_lexicon.lexicon.pairs import RELATION_CODES, Relation, build_pair_columns
from gensim_lexicon.lexicon.readers.table_layout import (
    LEXICON_SCHEMA,
    TableLayout,
    add_layout_hint,
    detect_layout,
    is_mapping_set,
)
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
from gensim_lexicon.lexicon.terms import normalize_whitespace

logger = logging.getLogger(__name__)

MAX_SOURCES = 2**16 - 1
COMMAS = ",，、；،؛"  # with the list separators of Chinese, Japanese and Arabic
# A comma between digits, as in 1,2-diol, or inside parentheses is not a separator.
COMMA_SEPARATED_ITEM = re.compile(rf"(?:[(（][^()（）\n]*+[)）]|(?<=\d)[,，](?=\d)|[^{COMMAS}\n])++")
COMMA = re.compile(f"[{COMMAS}]")
LIST_LITERAL_PREFIXES = ("['", '["', "[]")
TRUE_VALUES = ("true", "yes", "y", "1")


# The relation and the link type, by the local name of the predicate.
PREDICATES = {
    **dict.fromkeys(
        ["exactMatch", "equivalentClass", "equivalentProperty", "sameAs"], (Relation.EQUIVALENCE, "similar")
    ),
    "closeMatch": (Relation.UNLABELLED, "similar"),
    **dict.fromkeys(["broadMatch", "subClassOf", "subPropertyOf"], (Relation.FORWARD_ENTAILMENT, "broader")),
    "narrowMatch": (Relation.REVERSE_ENTAILMENT, "narrower"),
}
OTHER_PREDICATE = (Relation.OTHER_RELATED, "related")
NO_TERM_FOUND = "sssom:NoTermFound"
COLUMNS = ("subjectid", "subjectlabel", "objectid", "objectlabel", "predicateid", "predicatemodifier")


def read_lexicon_table(
    builder: LexiconBuilder, source: TableSource, separator: str | None, options: TableOptions
) -> None:
    table, header = read_table(source, LEXICON_SCHEMA, **options), options.get("header")
    _drop_comments(table)
    if not len(table.sheet):
        return
    if is_mapping_set(table.header) and not table.schema.columns:
        read_mapping_set(builder, table)
        return
    layout = detect_layout(table, header, has_lists=separator is not None)
    table.check_cells(layout.used_columns)
    table.check_cells([layout.columns["name"], *layout.synonyms, *layout.antonyms], allow_dates=False)
    try:
        cells = _CellParser(_select_rows(table.sheet, layout), "_source" in layout.columns, separator)
        _add_rows(builder, cells, layout, table.has_header)
    except ValueError as error:
        is_in_first_row = str(error).startswith(str(table.sheet.make_error(0, "")))
        if header is None and not table.header.roles and is_in_first_row:
            raise add_layout_hint(table, error) from error
        raise
    _log_ignored_cells(table, layout)


def _drop_comments(table: InputTable) -> None:
    sheet = table.sheet
    if (is_comment := sheet.match_cells("#")[:, 0]).any():
        # A word such as #topic does not start a comment if it has a paraphrase, nor does an exported word.
        is_comment &= (sheet.nonempty_counts == 1) | sheet.match_cells("# ")[:, 0]
        is_comment &= sheet.get_column_codes(table.get_column_index("_source")) == 0
        table.skipped_lines += sheet.line_numbers[is_comment & (sheet.nonempty_counts > 1)].tolist()
        table.sheet = sheet.take(~is_comment)


def _log_ignored_cells(table: InputTable, layout: TableLayout) -> None:
    path = table.sheet.path
    if lines := sorted(table.skipped_lines):
        logger.warning("%s: skipped lines %s as titles, comments, totals or repeated headers", path, lines)
    names = table.header.names if table.has_header else []
    ignored = [name for column, name in enumerate(names) if name and column not in layout.used_columns]
    if ignored and table.header.roles:
        logger.warning("%s: ignored the columns %s", path, ignored)


def _select_rows(sheet: Sheet, layout: TableLayout) -> Sheet:
    """Drop the obsolete rows, and those that have cells only in ignored columns."""
    if len(long_rows := np.flatnonzero(sheet.codes[:, layout.column_count :].any(axis=1))):
        cause = f"{sheet.get_row(int(long_rows[0]))} has more than {layout.column_count} columns"
        raise sheet.make_error(long_rows, cause)
    is_selected = np.any([sheet.get_column_codes(column) for column in layout.used_columns], axis=0)
    if "obsolete" in layout.columns:
        is_selected &= ~sheet.map_column(layout.columns["obsolete"], lambda cell: cell.lower() in TRUE_VALUES)
    return sheet if is_selected.all() else sheet.take(is_selected)


def _add_rows(builder: LexiconBuilder, cells: _CellParser, layout: TableLayout, has_header: bool) -> None:
    sheet, columns = cells.sheet, layout.columns
    if "_concept" in columns:
        is_concept = sheet.get_column_codes(columns["_concept"]) > 0
        _add_exported_concepts(builder, _CellParser(sheet.take(is_concept), is_escaped=True), columns)
        cells = _CellParser(sheet := sheet.take(~is_concept), is_escaped=True)
    has_groups = layout.has_lists or layout.has_concepts
    needs_paraphrase = not (has_groups or layout.antonyms) and (layout.has_pair_attributes or not has_header)
    required_columns = [columns["name"], *(layout.synonyms if needs_paraphrase else ())]
    is_complete = np.all([sheet.get_column_codes(column) for column in required_columns], axis=0)
    if not is_complete.all():
        expected = "a word and a paraphrase" if needs_paraphrase else "a word"
        actual = sheet.get_row(int(is_complete.argmin()))
        raise sheet.make_error(~is_complete, f"expected {expected}, but found {actual}")

    is_grouped = has_groups and not layout.has_pair_attributes
    if is_grouped or layout.has_concepts:
        _add_glossary(builder, cells, layout, cells.parse_lists(layout.synonyms if is_grouped else {}))
    if not is_grouped and layout.synonyms:
        _add_pairs(builder, cells, layout, layout.synonyms, None)
    if layout.antonyms:
        _add_pairs(builder, cells, layout, layout.antonyms, Relation.EXCLUSION)
    if not (is_grouped or layout.has_concepts or needs_paraphrase):
        _add_unpaired_names(builder, cells.parse_terms(columns["name"]))


def _add_unpaired_names(builder: LexiconBuilder, names: list[str]) -> None:
    """Add a concept for each name that has no pair and no id. The name is its id."""
    for name in [name for name in names if name not in builder.word_ids]:
        builder.concepts.add_names(name, [name])


def _add_pairs(
    builder: LexiconBuilder,
    cells: _CellParser,
    layout: TableLayout,
    paraphrase_columns: dict[int, bool],
    relation: Relation | None,
) -> None:
    sheet, columns = cells.sheet, layout.columns
    if len(paraphrase_columns) == 1 and not any(paraphrase_columns.values()):
        rows = np.flatnonzero(sheet.get_column_codes(next(iter(paraphrase_columns))))
        # Flattened, so that word ids are assigned in row-major order.
        flattened = sheet.take(rows).flatten_columns([columns["name"], *paraphrase_columns])
        terms, inverse = replace(cells, sheet=flattened).encode_terms(0)
        words, paraphrases = builder.word_ids.encode_keys(terms)[inverse].reshape(-1, 2).T
    else:
        lists = cells.parse_lists(paraphrase_columns)
        rows = np.repeat(np.arange(len(sheet)), list(map(len, lists)))
        terms = cells.parse_terms(columns["name"])
        words = builder.word_ids.encode_keys(map(terms.__getitem__, rows.tolist()))
        paraphrases = builder.word_ids.encode_keys(chain.from_iterable(lists))

    def encode_relation(cell: str) -> int:
        return RELATION_CODES[
            relation or (builder.relation if cell.lower() in MISSING_VALUES else Relation(cell))
        ]

    def encode_source(cell: str) -> int:
        if (source_id := builder.source_ids[cells.parse_text(cell) or builder.source]) > MAX_SOURCES:
            raise ValueError(f"there are more than {MAX_SOURCES:,} sources")
        return source_id

    scores = parse_scores(sheet, columns.get("score"))[rows]
    directions = sheet.map_column(columns.get("_direction"), _encode_direction, np.int8)[rows]
    relations = sheet.map_column(columns.get("relation"), encode_relation, int)[rows]
    sources = sheet.map_column(columns.get("_source"), encode_source, int)[rows]
    block = build_pair_columns(words, paraphrases, scores, relations, sources, directions == REPLACEMENT)
    builder.add_block(block, np.isnan(scores) & (directions == UNSPECIFIED_DIRECTION))


def _encode_direction(cell: str) -> int:
    if cell.lower() not in DIRECTION_LABELS:
        choices = f"{DIRECTION_LABELS[ONE_WAY]!r}, {DIRECTION_LABELS[REPLACEMENT]!r} or empty"
        raise ValueError(f"the direction must be {choices}, not {cell!r}")
    return DIRECTION_LABELS.index(cell.lower())


def _add_glossary(
    builder: LexiconBuilder, cells: _CellParser, layout: TableLayout, synonyms: list[list[str]]
) -> None:
    """Rows form one concept if they have the same id or, without an id, the same term and definition."""
    concepts, columns = builder.concepts, layout.columns
    words = cells.parse_terms(columns["name"])
    if not layout.has_concepts:
        for word, word_synonyms in zip(words, synonyms, strict=True):
            if word_synonyms.count(word) < len(word_synonyms):
                builder.add_group([word, *word_synonyms])
        _add_unpaired_names(builder, words)
        return
    definitions = [""] * len(words)
    for column in layout.definitions:
        definitions = [
            first or text for first, text in zip(definitions, cells.parse_texts(column), strict=True)
        ]
    ids = cells.parse_terms(columns.get("id"))
    generated_ids: dict[tuple[str, str], str] = {}
    for row, (word, definition) in enumerate(zip(words, definitions, strict=True)):
        if not ids[row] and not (definition or synonyms[row]):
            ids[row] = word  # an anonymous concept with only a name would be dropped
        elif not ids[row]:
            ids[row] = generated_ids.get((word, definition)) or concepts.allocate_id()
            if definition:
                generated_ids[word, definition] = ids[row]
        concepts.add_names(ids[row], [word, *synonyms[row]])
        concepts.add_definition(ids[row], definition)
    for column in layout.examples:
        for concept_id, text in zip(ids, cells.parse_texts(column), strict=True):
            for example in _split_list(text, "\n"):
                concepts.add_example(concept_id, example)
    if layout.links:
        _add_links(concepts, cells, layout, ids, words)


def _add_links(
    concepts: ConceptBuilder, cells: _CellParser, layout: TableLayout, ids: list[str], words: list[str]
) -> None:
    """A link refers to its target by id, or else by term, which resolves to the first row with that term."""
    target_ids = dict(zip(words[::-1], ids[::-1], strict=True)) | dict(zip(ids, ids, strict=True))
    for column, link_name in layout.links.items():
        for concept_id, targets in zip(ids, cells.parse_lists({column: True}), strict=True):
            unsplit_target = ", ".join(targets)  # a term may contain a comma
            for target in [unsplit_target] if unsplit_target in target_ids else targets:
                if target not in target_ids and "id" not in layout.columns:
                    target_ids[target] = concepts.allocate_id()
                    concepts.add_names(target_ids[target], [target])
                concepts.add_link(concept_id, link_name, target_ids.get(target, target))


def _add_exported_concepts(builder: LexiconBuilder, cells: _CellParser, columns: dict[str, int]) -> None:
    """Add the (concept, field, value) rows that `Lexicon.to_table` writes."""
    ids, fields, values = (cells.parse_texts(columns.get(role)) for role in ("_concept", "_field", "_value"))
    weights = parse_scores(cells.sheet, columns.get("score")).tolist()
    for row, record in enumerate(zip(ids, fields, values, weights, strict=True)):
        try:
            _add_concept_field(builder.concepts, *record)
        except ValueError as error:
            raise cells.sheet.make_error(row, error) from error
    builder.table = builder.concepts.build()
    builder.clique_ids = {key for key, field in zip(ids, fields, strict=True) if field == SYNONYM_FIELD}


def _add_concept_field(
    concepts: ConceptBuilder, concept_id: str, field: str, value: str, weight: float
) -> None:
    if not value:
        raise ValueError(f"the {field or 'field'} of the concept {concept_id} is empty")
    if field in (NAME_FIELD, SYNONYM_FIELD):
        if weight <= 0:
            raise ValueError(f"a name's weight must be greater than 0, not {weight}")
        concepts.add_names(concept_id, [value], [1.0 if math.isnan(weight) else weight])
    elif field == DEFINITION_FIELD:
        concepts.add_definition(concept_id, value)
    elif field == EXAMPLE_FIELD:
        concepts.add_example(concept_id, value)
    elif field.startswith(LINK_FIELD_PREFIX):
        concepts.add_link(concept_id, field.removeprefix(LINK_FIELD_PREFIX), value)
    else:
        choices = f"{NAME_FIELD!r}, {SYNONYM_FIELD!r}, {DEFINITION_FIELD!r} or {EXAMPLE_FIELD!r}"
        raise ValueError(
            f"a concept's field must be {choices}, or start with {LINK_FIELD_PREFIX!r}, not {field!r}"
        )


@dataclass
class _CellParser:
    """Parses the cells of a sheet as texts, terms or lists of terms."""

    sheet: Sheet
    is_escaped: bool  # `Lexicon.to_table` wrote the sheet, so some cells have a leading apostrophe
    separator: str | None = None  # of the terms in a list. None detects it.

    def parse_text(self, cell: str) -> str:
        return unescape_cell(cell) if self.is_escaped else cell

    def parse_term(self, cell: str) -> str:
        if "\n" in cell:
            raise ValueError("a word spans several lines, possibly because of an unbalanced quote")
        return normalize_whitespace(self.parse_text(cell))

    def parse_texts(self, column: int | None) -> list[str]:
        return list(self.sheet.map_column(column, self.parse_text, object))

    def parse_terms(self, column: int | None) -> list[str]:
        terms, inverse = self.encode_terms(column)
        return list(map(terms.__getitem__, inverse.tolist()))

    def encode_terms(self, column: int | None) -> tuple[list[str], np.ndarray]:
        """Return the term of each distinct cell in a column, and each row's index into those terms."""
        terms, inverse = self.sheet.factorize_column(column)
        joined = "\0".join(terms)
        if joined != normalize_whitespace(joined) or (
            self.is_escaped and "'" in joined
        ):  # the rare slow path
            first_rows = np.unique(inverse, return_index=True)[1]
            terms = list(self.sheet.map_column(column, self.parse_term, object)[first_rows])
        return terms, inverse

    def parse_lists(self, columns: dict[int, bool]) -> list[list[str]]:
        """Return the terms of each row. `columns` maps a column to whether its cells are lists."""
        lists: list[list[str]] = [[] for _ in range(len(self.sheet))]
        separator = self.separator or self._detect_separator(
            [column for column in columns if columns[column]]
        )
        for column, is_list in columns.items():
            rows = np.flatnonzero(self.sheet.get_column_codes(column))
            cells = self.sheet.flatten_columns([column]).take(rows)
            parse = (
                (lambda cell: _split_list(cell, separator))
                if is_list
                else lambda cell: [self.parse_term(cell)]
            )
            for row, terms in zip(rows.tolist(), cells.map_column(0, parse, object), strict=True):
                lists[row] += terms
        return lists

    def _detect_separator(self, columns: list[int]) -> str:
        """Prefer "|", ";" or newlines where cells have them, because commas may then be part of terms."""
        distinct_cells = chain.from_iterable(self.sheet.factorize_column(column)[0] for column in columns)
        cells = [cell for cell in distinct_cells if not cell.startswith(LIST_LITERAL_PREFIXES)]
        separator = next((char for char in "|;" if any(char in cell for cell in cells)), ",")
        comma_cells = {
            cell
            for cell in filter(COMMA.search, cells)
            if len(_split_list(cell, ",")) > len(_split_list(cell, "\n"))
        }
        has_both = any("\n" in cell for cell in comma_cells)
        if separator == "," and has_both and sum("\n" in cell for cell in cells) > 2 * len(comma_cells):
            return "\n"
        # Commas are part of terms if some cell has both, unless that cell is an exception among comma lists.
        mixed_count = sum(separator in cell for cell in comma_cells)
        is_rare = sum(separator in cell for cell in cells) < len(comma_cells) - mixed_count
        if separator != "," and comma_cells and (is_rare or not mixed_count):
            masks = [self.sheet.map_column(column, comma_cells.__contains__) for column in columns]
            raise self.sheet.make_error(
                np.any(masks, axis=0),
                f"other lists are separated by {separator!r}, so this comma may be part of a term. Pass "
                f"`separator={separator!r}` if it is, or `separator={separator + ','!r}` if it is not",
            )
        return separator


def _split_list(cell: str, separators: str) -> list[str]:
    """Split a cell at `separators` and newlines, or parse a Python list literal, which pandas writes."""
    if cell.startswith(LIST_LITERAL_PREFIXES):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return list(filter(None, map(normalize_whitespace, map(str.strip, ast.literal_eval(cell)))))
    for separator in separators.replace(",", ""):
        cell = cell.replace(separator, "\n")
    items = COMMA_SEPARATED_ITEM.findall(cell) if "," in separators else cell.split("\n")
    return list(filter(None, map(normalize_whitespace, items)))


def read_mapping_set(builder: LexiconBuilder, table: InputTable) -> None:
    indices = {normalize_column_name(name): index for index, name in enumerate(table.header.names)}
    columns = [list(map(normalize_whitespace, table.sheet.get_column(indices.get(name)))) for name in COLUMNS]
    if not any(columns[1]) and not any(columns[3]):
        raise ValueError(f"{table.sheet.path} is an SSSOM file without subject_label or object_label values")
    scores = parse_scores(table.sheet, indices.get("confidence")).tolist()
    for subject_id, subject, object_id, target, predicate, modifier, score in zip(
        *columns, scores, strict=True
    ):
        for entity_id, label in [(subject_id, subject), (object_id, target)]:
            if label and entity_id not in ("", NO_TERM_FOUND):
                builder.concepts.add_names(entity_id, [label])
        if modifier or NO_TERM_FOUND in (subject_id, object_id):  # the only modifier is "Not"
            continue
        relation, link_type = PREDICATES.get(re.split("[:#/]", predicate)[-1], OTHER_PREDICATE)
        if subject_id and object_id:
            builder.concepts.add_link(subject_id, link_type, object_id)
        if subject and target and subject != target:
            builder.add_pairs(subject, [target], score, relation, symmetric=True)
