"""The columns of a lexicon table: their names, and their roles when the header does not settle them."""

import re
from dataclasses import dataclass, field

import numpy as np

from gensim_lexicon.io.tables import (
    MISSING_VALUES,
    Header,
    InputTable,
    Schema,
    Sheet,
    is_number,
    normalize_column_name,
)
from gensim_lexicon.lexicon.pairs import is_relation

SYNONYM = "(?:(?:exact)?synonym|paraphrase|alias|variant|(?:alt|alternative|alternate|hidden)(?:label|name))"
LINK_SUFFIX = r"(?:s|terms?|ids?)?\d*"
LINK_PATTERNS = {
    "broader": f"(?:broader|parent|hypernym|isa){LINK_SUFFIX}",
    "narrower": f"(?:narrower|hyponym){LINK_SUFFIX}",
    "related": f"related{LINK_SUFFIX}",
    "part_of": f"partof{LINK_SUFFIX}",
    "see_also": f"seealso{LINK_SUFFIX}",
}
# A plural role has a list in each cell.
LIST_PATTERNS = {
    "synonyms": rf"{SYNONYM}(?:e?s|list)\d*",
    "synonym": rf"{SYNONYM}\d* (?:word|term)[2-9]",
    "antonyms": r"(?:antonym|opposite)s\d*",
    "antonym": r"(?:antonym|opposite)\d*",
}
ROLE_PATTERNS = {
    "id": "conceptid termid concepturi classid id code uri iri *id *uri *code",
    "name": "word word1 term term1 phrase headword lemma keyword preferredterm preferredname preflabel "
    "preferredlabel canonical commonname entry name label concept query source title *name *label *term",
    **LIST_PATTERNS,
    "definition": "definitions? descriptions? gloss meaning",
    "example": "examples?",
    "score": "score ppdb20score weight similarity confidence",
    "relation": "relation relationship entailment",
    "obsolete": "(?:is)?(?:obsolete|deprecated)",
    **LINK_PATTERNS,
    "_target": "target",  # a synonym, unless the table has others
    "_predicate": "predicateid",  # of SSSOM
    # The columns that Lexicon.to_table writes.
    **{f"_{name}": f"lexicon{name}" for name in ("direction", "source", "concept", "field", "value")},
}
MULTI_COLUMN_ROLES = {*LIST_PATTERNS, *LINK_PATTERNS, "definition", "example"}
MAIN_ROLES = ("id", "name", "synonyms")  # shown in hints
MAX_TITLE_ROWS = 3
MAX_TERM_LENGTH = 60


@dataclass
class TableLayout:
    columns: dict[str, int] = field(default_factory=dict)  # role to column
    synonyms: dict[int, bool] = field(default_factory=dict)  # column to whether its cells are lists
    antonyms: dict[int, bool] = field(default_factory=dict)  # likewise
    links: dict[int, str] = field(default_factory=dict)  # column to link type
    definitions: list[int] = field(default_factory=list)  # a row uses the first that is not empty
    examples: list[int] = field(default_factory=list)
    column_count: int = 0  # a cell beyond this is an error

    @property
    def used_columns(self) -> set[int]:
        lists = (*self.synonyms, *self.antonyms, *self.links, *self.definitions, *self.examples)
        return {*self.columns.values(), *lists}

    @property
    def has_lists(self) -> bool:
        return len(self.synonyms) > 1 or any(self.synonyms.values())

    @property
    def has_pair_attributes(self) -> bool:
        """A score or a relation belongs to a pair, so a row that has one is not a synonym group."""
        return bool(self.synonyms) and not self.columns.keys().isdisjoint(["score", "relation"])

    @property
    def has_concepts(self) -> bool:
        """Whether a row describes a concept, rather than only pairing its word with other words."""
        if self.links or self.definitions or self.examples or not (self.synonyms or self.antonyms):
            return True
        return "id" in self.columns and (
            self.has_lists or bool(self.synonyms and not self.has_pair_attributes)
        )


def is_mapping_set(header: Header) -> bool:
    """Return whether this is the header of an SSSOM file."""
    return "_predicate" in header.roles and "objectid" in map(normalize_column_name, header.names)


def _derive_roles(header: Header) -> dict[str, list[int]]:
    """Return the header's roles, with the name and synonym columns that only their context identifies."""
    roles = dict(header.roles)
    if (target := roles.pop("_target", None)) and roles.keys().isdisjoint(["synonym", "synonyms"]):
        roles["synonym"] = target
    if "name" not in roles and len(roles.get("synonym", [])) > 1 and "synonyms" not in roles:
        roles["name"], roles["synonym"] = roles["synonym"][:1], roles["synonym"][1:]
    if "name" not in roles and roles.keys() == {"id", "definition"}:  # a code list
        id_name, name = (normalize_column_name(header.names[roles[role][0]]) for role in ("id", "definition"))
        if name == "description" and (id_name.endswith("code") or sum(map(bool, header.names)) == 2):
            roles["name"] = roles.pop("definition")
    return roles


def _is_complete(header: Header) -> bool:
    roles = _derive_roles(header).keys()
    has_content = not roles.isdisjoint([*LIST_PATTERNS, *LINK_PATTERNS, "definition", "id"])
    return ("name" in roles and has_content and not any(map(is_number, header.names))) or is_mapping_set(
        header
    )


LEXICON_SCHEMA = Schema(ROLE_PATTERNS, _is_complete, repeatable_roles=MULTI_COLUMN_ROLES)
parse_header = LEXICON_SCHEMA.is_header


def detect_layout(table: InputTable, header: bool | None, has_lists: bool) -> TableLayout:
    """`has_lists` makes every synonym column a column of lists, regardless of its name."""
    if _is_complete(table.header) or any(table.schema.columns.values()):
        layout = _build_named_layout(table)
    else:
        if header is None:
            _check_no_header(table)
        layout = _infer_positional_layout(table.sheet, has_lists)
    if has_lists:
        layout.synonyms = dict.fromkeys(layout.synonyms, True)
    return layout


def _build_named_layout(table: InputTable) -> TableLayout:
    roles = table.header.roles = _derive_roles(table.header)
    names = table.header.names
    layout = TableLayout(
        synonyms=dict(sorted(_mark_list_columns(roles, "synonym").items())),
        antonyms=dict(sorted(_mark_list_columns(roles, "antonym").items())),
        links={column: role for role in LINK_PATTERNS for column in roles.get(role, [])},
        definitions=roles.get("definition", []),
        examples=roles.get("example", []),
        column_count=len(names),
    )
    if "name" not in roles or ("name" in table.header.suffix_roles and _has_other_name_candidates(table)):
        raise table.make_column_error("has no column that is clearly the name", MAIN_ROLES)
    is_pair_table = not (layout.has_lists or layout.has_concepts)
    if "id" in table.header.suffix_roles or (is_pair_table and "id" in roles.keys() - table.schema.columns):
        _filter_id_candidates(table, is_pair_table)
    for role in roles:
        if role not in MULTI_COLUMN_ROLES and (column := table.get_column_index(role)) is not None:
            layout.columns[role] = column
    if layout.synonyms.get(len(names) - 1):  # a list in the last column may continue in further cells
        layout.synonyms |= dict.fromkeys(range(len(names), table.sheet.column_count), True)
        layout.column_count = table.sheet.column_count
    if layout.synonyms:
        _infer_pair_attributes(table, layout)
    return layout


def _mark_list_columns(roles: dict[str, list[int]], role: str) -> dict[int, bool]:
    return dict.fromkeys(roles.get(role, []), False) | dict.fromkeys(roles.get(f"{role}s", []), True)


def _has_other_name_candidates(table: InputTable) -> bool:
    """ "Drug name" is the name beside "Drug ID", but "Vendor name" beside "Drug" is not."""
    roles, names = table.header.roles, list(map(normalize_column_name, table.header.names))
    stem = re.sub("(?:name|label|term)$", "", names[roles["name"][0]])
    if any(names[column].startswith(stem) for column in roles.get("id", [])):
        return False
    return {"id", "definition"} <= roles.keys() or sum(map(bool, names)) > sum(map(len, roles.values()))


def _filter_id_candidates(table: InputTable, is_pair_table: bool) -> None:
    """Keep those of the columns such as "DrugBank ID" and "Category ID" whose values identify one name."""
    sheet, roles = table.sheet, table.header.roles
    name_codes = sheet.get_column_codes(table.get_column_index("name")).tolist()

    def is_identifier(column: int) -> bool:
        codes = sheet.get_column_codes(column).tolist()
        rows = {(code, name) for code, name in zip(codes, name_codes, strict=True) if code}
        return 2 * len(rows) > len(set(name_codes)) and len(rows) == len({code for code, _ in rows})

    candidates = list(filter(is_identifier, roles["id"]))
    if not candidates and roles.keys() == {"id", "name"}:
        raise table.make_column_error("has no column that is clearly the id", MAIN_ROLES)
    roles["id"] = [] if is_pair_table and len(candidates) > 1 else candidates


def _infer_pair_attributes(table: InputTable, layout: TableLayout) -> None:
    """A column with an unknown name is ignored, unless it looks like scores or relations."""
    assigned_roles = {*layout.columns, *table.schema.columns}
    for column, name in enumerate(table.header.names):
        if column in layout.used_columns:
            continue
        relation_mask, role = _mask_relations(table.sheet, column), None
        values = list(filter(None, table.sheet.factorize_column(column)[0]))
        is_numeric = values and all(map(is_number, values)) and column > layout.columns["name"]
        if "relation" not in assigned_roles and relation_mask.all():
            layout.columns["relation"] = column
            assigned_roles.add("relation")
        elif "relation" not in assigned_roles and relation_mask.any():
            role = "relation"
        elif "score" not in assigned_roles and is_numeric and not (layout.has_lists or layout.has_concepts):
            role = "score"
        if role:
            raise ValueError(
                f"{table.sheet.path}: the column {name!r} may contain {role}s. Pass "
                f"`columns={ {role: name or column + 1} }` if it does, "
                f"or `columns={ {role: ''} }` if it does not"
            )


def _check_no_header(table: InputTable) -> None:
    """Reject a table that has column names, but not ones that give its layout."""
    sheet, cells = table.sheet, table.header.names
    # "synonym" after two words is a relation.
    names = [cell for column, cell in enumerate(cells) if column < 2 or not is_relation(cell)]
    if table.has_header:
        raise table.make_column_error("has no recognized columns of names and synonyms", MAIN_ROLES)
    if LEXICON_SCHEMA.match_columns(names).roles and not any(map(is_number, cells)):
        cause = "starts with a row that may be a header (if it is data, pass `header=False`)"
        raise table.make_column_error(cause, MAIN_ROLES)
    has_keyword = np.any(sheet.match_cells(r"(?i:synonym|paraphrase|(?:word|term)[ _]?2)"), axis=1)
    for row in [*range(min(len(sheet), MAX_TITLE_ROWS + 1)), *np.flatnonzero(has_keyword).tolist()]:
        header = LEXICON_SCHEMA.match_columns(sheet.get_row(row))
        if _is_complete(header) and (has_keyword[row] or header.roles.keys() & {"id", "definition"}):
            raise sheet.make_error(
                row,
                "this looks like a header, but the rows above it look like pairs. Pass `header=True` "
                "to skip them, or `header=False` if every row is a pair",
            )


def add_layout_hint(table: InputTable, error: ValueError) -> ValueError:
    """Explain an `error` in the first row of a table that was read without a header."""
    cause = f"{str(error).removeprefix(f'{table.sheet.path}, ')}"
    hint = table.make_column_error(
        f"has no recognized header, and is not a table of pairs ({cause})", MAIN_ROLES
    )
    # Ids, addresses and definitions would become synonyms.
    if any(len(text) > MAX_TERM_LENGTH or re.search(r"\d|://", text) for text in table.sheet.texts):
        return hint
    return ValueError(
        f"{hint}. If it has no header and each row is a group of synonyms, pass `separator=','`"
    )


def _infer_positional_layout(sheet: Sheet, has_lists: bool) -> TableLayout:
    """Without column names, the columns are word, paraphrase, score and relation."""
    wide_rows = np.flatnonzero(sheet.nonempty_counts > 1)
    if not len(wide_rows):
        has_spaces = sheet.delimiter and " " in sheet.get_row(0)[-1]
        hint = " If spaces delimit its columns, pass `delimiter=' '`" if has_spaces else ""
        raise sheet.make_error(0, f"the table has one column, and a pair needs two.{hint}")
    cells = sheet.get_row(int(wide_rows[0]))
    start = int(sheet.codes[wide_rows].any(axis=0).argmax())  # the first non-empty column
    layout = TableLayout({"name": start}, {start + 1: False}, column_count=start + 4)
    if has_lists:
        layout.synonyms = dict.fromkeys(range(start + 1, sheet.column_count), True)
        layout.column_count = sheet.column_count
    elif not any(map(is_number, cells[start + 2 : start + 3])) and _mask_relations(sheet, start + 2).all():
        layout.columns["relation"], layout.column_count = start + 2, start + 3
    else:
        layout.columns |= {"score": start + 2, "relation": start + 3}
    return layout


def _mask_relations(body: Sheet, column: int) -> np.ndarray:
    """Return whether each distinct value in `column` is a relation. An empty column gives [False]."""
    values = [value for value in body.factorize_column(column)[0] if value.lower() not in MISSING_VALUES]
    return np.array(list(map(is_relation, values)) or [False], bool)
