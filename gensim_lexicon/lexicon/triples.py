"""Reads (head, relation, tail) triples, and binds them to a vocabulary."""

import os
from collections.abc import Hashable, Iterable

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.io.frames import is_frame
from gensim_lexicon.io.tables import TableSource, read_table
from gensim_lexicon.io.tables.reading import make_schema
from gensim_lexicon.lexicon.concepts import ConceptTable, Links, Senses
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.lexicon.normalization import TermNormalizer
from gensim_lexicon.utils.arrays import KeyIndexer

Triple = tuple[Hashable, str, Hashable]

ROLE_PATTERNS = {
    "head": "head subject source",
    "relation": "relation predicate type",
    "tail": "tail object target",
}


def read_triples(triples: Iterable[Triple] | TableSource) -> list[Triple]:
    """Validate and deduplicate the triples of an iterable or a table."""
    is_table = isinstance(triples, str | os.PathLike) or is_frame(triples)
    rows = _read_table(triples) if is_table else map(_check_triple, triples)  # type: ignore[arg-type]
    if not (distinct := list(dict.fromkeys(rows))):
        raise ValueError("triples has no rows; expected at least one (head, relation, tail)")
    return distinct


def bind_triples(triples: list[Triple], wv: KeyedVectors) -> ConceptBinding:
    """Represent each entity as a concept with one name, and each triple as a link."""
    heads, relations, tails = zip(*triples, strict=True)
    normalizer, names, link_types = TermNormalizer(wv, [{*heads, *tails}]), KeyIndexer(), KeyIndexer()
    links = Links(
        names.encode_keys(map(normalizer.normalize_term, heads)),
        names.encode_keys(map(normalizer.normalize_term, tails)),
        link_types.encode_keys(relations),
    )
    links = links.take(np.argsort(links.source, kind="stable"))
    indices, no_texts = np.arange(len(names), dtype=np.int32), [""] * len(names)
    senses = Senses(indices, indices, np.ones(len(names)))
    table = ConceptTable([*map(str, indices)], [*names], senses, no_texts, no_texts, [*link_types], links)
    return ConceptBinding(table, wv)


def _check_triple(row: Iterable[Hashable]) -> Triple:
    items = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str) else ()
    if len(items) != 3 or not isinstance(items[1], str):
        raise TypeError(f"each of triples must be (head, relation, tail) with a string relation, not {row!r}")
    return items[0], str(items[1]), items[2]


def _read_table(source: TableSource) -> Iterable[Triple]:
    """An optional header gives the order of the columns."""
    table = read_table(source, make_schema(ROLE_PATTERNS, ROLE_PATTERNS))
    sheet, columns = table.sheet, [0, 1, 2]
    if table.header.roles.keys() == ROLE_PATTERNS.keys():
        columns = [table.header.roles[role][0] for role in ROLE_PATTERNS]
    elif (is_too_long := sheet.nonempty_counts > 3).any():
        cause = "rows of over 3 cells need a header that names head, relation and tail"
        raise sheet.make_error(is_too_long, cause)
    table.check_cells(columns)
    for column, role in zip(columns, ROLE_PATTERNS, strict=True):
        if (is_empty := sheet.get_column_codes(column) == 0).any():
            raise sheet.make_error(is_empty, f"the row has no {role}; expected a head, a relation and a tail")
    heads, relations, tails = map(sheet.get_column, columns)
    return zip(heads, relations, tails, strict=True)
