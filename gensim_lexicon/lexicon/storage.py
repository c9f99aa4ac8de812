"""The schemas of a serialized lexicon: its state of builtins and arrays, and the labels in its table."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from gensim_lexicon.io.archive import FileFormat, State
from gensim_lexicon.lexicon.builder import LexiconContents
from gensim_lexicon.lexicon.concepts import LINK_DTYPES, SENSE_DTYPES, ConceptTable, Links, Senses
from gensim_lexicon.lexicon.pairs import PAIR_DTYPES, RELATIONS, PairColumns

# Values of the table column "lexicon_field". SYNONYM_FIELD is a name in a concept whose names were all
# paired, so that a reader can tell that a missing pair was deleted.
NAME_FIELD, SYNONYM_FIELD, DEFINITION_FIELD, EXAMPLE_FIELD = "name", "synonym", "definition", "example"
LINK_FIELD_PREFIX = "link "
# Values of the table column "lexicon_direction", and their indices.
DIRECTION_LABELS = ("", "one-way", "replacement")
UNSPECIFIED_DIRECTION, ONE_WAY, REPLACEMENT = range(len(DIRECTION_LABELS))

CONCEPT_LIST_KEYS = ("ids", "names", "definitions", "examples", "link_types", "missing_ids")
SENSE_KEYS = [f"sense_{name}" for name in Senses._fields]
LINK_KEYS = [f"link_{name}" for name in Links._fields]


def _migrate_format_1(state: State) -> State:
    """Format 1 has no concepts and no column "replaces"."""
    return {"replaces": np.zeros_like(state["word"], bool), **state, **_pack_concepts(ConceptTable())}


LEXICON_FORMAT = FileFormat(migrations=[_migrate_format_1])


def pack_state(
    words: Sequence[Hashable], columns: PairColumns, sources: Mapping[str, Any], concepts: ConceptTable
) -> State:
    state = {"format": LEXICON_FORMAT.number, "words": _to_builtins(words), "sources": dict(sources)}
    return state | columns._asdict() | _pack_concepts(concepts)


def _pack_concepts(table: ConceptTable) -> State:
    state: State = {key: list(getattr(table, key)) for key in CONCEPT_LIST_KEYS}
    state |= zip(SENSE_KEYS + LINK_KEYS, table.senses + table.all_links, strict=True)
    return state | {"names": _to_builtins(table.names)}


def _to_builtins(words: Sequence[Hashable]) -> list[Hashable]:
    if set(map(type, words)) <= {str}:
        return list(words)
    return [word.item() if isinstance(word, np.generic) else word for word in words]


def unpack_state(state: Mapping[str, Any]) -> LexiconContents:
    """Migrate and validate a state of any supported format."""
    state = LEXICON_FORMAT.upgrade(dict(state), "the lexicon")
    words, sources = state["words"], state["sources"]
    limits = len(words), len(words), None, len(RELATIONS), len(sources), None
    columns = PairColumns(*_unpack_columns(state, PairColumns._fields, PAIR_DTYPES, limits))
    return words, columns, sources, _unpack_concepts(state)


def _unpack_concepts(state: State) -> ConceptTable:
    lists = {key: list(state[key]) for key in CONCEPT_LIST_KEYS}
    concept_count = len(state["ids"])
    id_count = concept_count + len(state["missing_ids"])
    for key in ("definitions", "examples"):
        if len(state[key]) != concept_count:
            raise ValueError(
                f"the lexicon's {key} list has length {len(state[key])}; expected {concept_count}"
            )
    senses = _unpack_columns(state, SENSE_KEYS, SENSE_DTYPES, (concept_count, len(state["names"]), None))
    links = _unpack_columns(state, LINK_KEYS, LINK_DTYPES, (id_count, id_count, len(state["link_types"])))
    return ConceptTable(senses=Senses(*senses), all_links=Links(*links), **lists)


def _unpack_columns(
    state: State, keys: Sequence[str], dtypes: Sequence[type], limits: Sequence[int | None]
) -> list[np.ndarray]:
    """Check that the columns have equal lengths, and values in ``range(limit)`` where there is a limit."""
    columns: list[np.ndarray] = [
        np.asarray(state[key], dtype) for key, dtype in zip(keys, dtypes, strict=True)
    ]
    expected_shape = (columns[0].size,)
    for key, column, limit in zip(keys, columns, limits, strict=True):
        if column.shape != expected_shape:
            raise ValueError(
                f"the lexicon's {key} column has shape {column.shape}; expected {expected_shape}"
            )
        if limit is not None and len(column) and not 0 <= column.min() <= column.max() < limit:
            raise ValueError(
                f"the lexicon's {key} column is out of range: it has values from {column.min()} to "
                f"{column.max()}; expected 0 to {limit - 1}"
            )
    return columns
