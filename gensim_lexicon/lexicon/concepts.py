"""Concepts: the public mapping view, the columnar table behind it, and operations on such tables."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from gensim_lexicon.lexicon.pairs import concatenate_columns, find_best_rows, find_equal_range, pack_pair_keys
from gensim_lexicon.utils.arrays import KeyIndexer, compute_offsets, concatenate_ranges

logger = logging.getLogger(__name__)

HYPERNYM, ANTONYM = "hypernym", "antonym"

# Canonical link type -> (its aliases in the file formats, the names of its inverse).
_LINK_TYPES = {
    HYPERNYM: ("is_a broader parent subclass_of", "hyponym narrower child"),
    "instance": ("instance_of instance_hypernym", "instance_hyponym"),
    "part_of": ("holonym holo_part bfo:0000050", "meronym mero_part"),
    "member_of": ("holo_member", "mero_member"),
    "substance_of": ("holo_substance", "mero_substance"),
    "domain": ("domain_topic", "has_domain_topic"),
    "domain_region": ("", "has_domain_region"),
    "domain_usage": ("exemplifies", "is_exemplified_by"),
    "entailment": ("entails", "is_entailed_by"),
    "cause": ("causes", "is_caused_by"),
    ANTONYM: ("opposite is_opposite_of ro:0002604", ""),
    "also_see": ("also see_also", ""),
    **dict.fromkeys(
        ["similar", "verb_group", "derivation", "pertainym", "participle", "attribute", "related"], ("", "")
    ),
}
_LINK_TYPE_ALIASES = {
    alias: (link_type, is_inverse)
    for link_type, (aliases, inverses) in _LINK_TYPES.items()
    for is_inverse, names in ((False, f"{link_type} {aliases}"), (True, inverses))
    for alias in names.split()
}


@lru_cache(maxsize=1024)
def normalize_link_type(name: str) -> tuple[str, bool]:
    """Return the canonical link type, and whether `name` is its inverse. An unknown name is unchanged."""
    return _LINK_TYPE_ALIASES.get(re.sub(r"[\s-]+", "_", name.lower()), (name, False))


class Concept(NamedTuple):
    """One meaning.

    Attributes
    ----------
    names : dict
        Its names, the preferred one first, each with the fraction of that name's uses that have this meaning.
    definition : str or None
    links : dict
        From each link type, such as "hypernym", to the ids of other concepts in the lexicon.
    examples : tuple of str
        Example sentences.
    """

    names: dict[Any, float]
    definition: str | None
    links: dict[str, tuple[str, ...]]
    examples: tuple[str, ...]

    @property
    def name(self) -> Any:
        """The preferred name."""
        return next(iter(self.names))


class Concepts(Mapping[str, Concept]):
    """A read-only mapping from id to :class:`Concept`, which creates each value on access."""

    def __init__(self, table: ConceptTable) -> None:
        self._table = table

    def named(self, name: Hashable) -> dict[str, Concept]:
        """Return the concepts that have `name`, by id, with its most frequent sense first."""
        name_to_index, names, concepts = self._senses_by_name
        rows = find_equal_range(names, name_to_index.get(name, -1))
        return {key: self[key] for key in map(self._table.ids.__getitem__, concepts[rows].tolist())}

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.ids)

    def __contains__(self, key: object) -> bool:
        return key in self._id_to_index

    def __getitem__(self, key: str) -> Concept:
        table, index = self._table, self._id_to_index[key]
        senses = slice(*table.starts[index : index + 2])
        names = map(table.names.__getitem__, table.senses.name[senses].tolist())
        return Concept(
            dict(zip(names, table.sense_fractions[senses].tolist(), strict=True)),
            table.definitions[index] or None,
            self._collect_links(index),
            tuple(filter(None, table.examples[index].split("\n"))),
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Concepts):
            return super().__eq__(other)
        return len(self) == len(other) and self._to_record_sets() == other._to_record_sets()

    def __repr__(self) -> str:
        return f"<{len(self):,} concepts with {len(self._table.names):,} names>"

    @cached_property
    def _id_to_index(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self._table.ids)}

    @cached_property
    def _senses_by_name(self) -> tuple[dict[Hashable, int], np.ndarray, np.ndarray]:
        """The index of each name, and the senses' names and concepts sorted by name and descending weight."""
        senses = self._table.senses
        order = np.lexsort([-senses.weight, senses.name])
        name_to_index = {name: index for index, name in enumerate(self._table.names)}
        return name_to_index, senses.name[order], senses.concept[order]

    def _collect_links(self, index: int) -> dict[str, tuple[str, ...]]:
        table = self._table
        targets: dict[str, list[str]] = {}
        for _, target, link_type in iter_rows(table.links, find_equal_range(table.links.source, index)):
            targets.setdefault(table.link_types[link_type], []).append(table.ids[target])
        return {link_type: tuple(sorted(ids)) for link_type, ids in sorted(targets.items())}

    def _to_record_sets(self) -> list[set[Any]]:
        """Return the content in a form that is independent of order."""
        table, ids = self._table, self._table.ids
        examples = (frozenset(lines.split("\n")) for lines in table.examples)
        return [
            set(zip(ids, table.definitions, examples, strict=True)),
            # Weights, not fractions: the rounding of a fraction depends on the order of the concepts.
            {(ids[concept], table.names[name], weight) for concept, name, weight in iter_rows(table.senses)},
            {
                (ids[source], ids[target], table.link_types[link_type])
                for source, target, link_type in iter_rows(table.links)
            },
        ]


class Senses(NamedTuple):
    """One row for each name of each concept, sorted by concept with its preferred name first."""

    concept: np.ndarray  # index into `ids`
    name: np.ndarray  # index into `names`
    weight: np.ndarray  # positive: in a wordnet, the sense's count + 1 / its rank; otherwise 1

    def take(self, rows: np.ndarray) -> Senses:
        return Senses(*(column[rows] for column in self))


class Links(NamedTuple):
    """One row for each link, sorted by source. Links may form cycles, but there are no self-loops.

    A type that has an inverse is stored in one direction: a hyponym link is a reversed hypernym link.
    """

    source: np.ndarray  # index into `ids`
    target: np.ndarray  # index into `ids`
    type: np.ndarray  # index into `link_types`

    def take(self, rows: np.ndarray) -> Links:
        return Links(*(column[rows] for column in self))


SENSE_DTYPES, LINK_DTYPES = (np.int32, np.int32, np.float64), (np.int32, np.int32, np.int32)


def iter_rows(columns: tuple[np.ndarray, ...], rows: slice = slice(None)) -> Iterator[tuple[Any, ...]]:
    """Iterate over the rows of parallel arrays, as tuples of Python scalars."""
    return zip(*(column[rows].tolist() for column in columns), strict=True)


@dataclass(frozen=True, eq=False, repr=False)
class ConceptTable:
    """Concepts in columnar form. Lexicons share these lists and arrays, so they must not be modified.

    Attributes
    ----------
    ids : list of str
        The distinct concept ids. Each concept has at least one name.
    names : list
        The distinct names. Each names at least one concept.
    senses : Senses
        The names of each concept. See also `starts` and `sense_fractions`.
    definitions : list of str
        One line for each concept, empty if it has no definition.
    examples : list of str
        The examples of each concept, joined by newlines.
    link_types : list of str
        The types that `links` refer to, canonical ones as :func:`normalize_link_type` returns them.
    all_links : Links
        `links`, plus the dangling links, whose missing endpoint a merge may supply.
    missing_ids : list of str
        The ids of those endpoints. Their indices start at ``len(ids)``.
    """

    ids: list[str] = field(default_factory=list)
    names: list[Hashable] = field(default_factory=list)
    senses: Senses = field(default_factory=lambda: Senses(*(np.empty(0, dtype) for dtype in SENSE_DTYPES)))
    definitions: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    link_types: list[str] = field(default_factory=list)
    all_links: Links = field(default_factory=lambda: Links(*(np.empty(0, dtype) for dtype in LINK_DTYPES)))
    missing_ids: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for column in (*self.senses, *self.all_links):
            column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def starts(self) -> np.ndarray:
        """CSR offsets: concept i has the senses from ``starts[i]`` to ``starts[i + 1]``."""
        return compute_offsets(np.bincount(self.senses.concept, minlength=len(self)))

    @cached_property
    def sense_fractions(self) -> np.ndarray:
        """Each sense's weight divided by the total weight of its name's senses, in (0, 1].

        Names that differ only in case count as one, because corpus tokens rarely distinguish them.
        """
        lowercase_indices = KeyIndexer().encode_keys(
            name.lower() if isinstance(name, str) else name for name in self.names
        )
        words = lowercase_indices[self.senses.name]
        return self.senses.weight / np.bincount(words, self.senses.weight)[words]

    @cached_property
    def links(self) -> Links:
        """The links whose endpoints are both in this table."""
        return self.all_links.take(np.maximum(self.all_links.source, self.all_links.target) < len(self))

    @property
    def non_antonym_links(self) -> Links:
        return self.links.take(np.array([name != ANTONYM for name in self.link_types], bool)[self.links.type])

    def select_links(self, link_type: str) -> Links:
        index = self.link_types.index(link_type) if link_type in self.link_types else -1
        return self.links.take(self.links.type == index)

    def list_senses_within(self) -> tuple[np.ndarray, np.ndarray]:
        """Pair each sense with each later sense of its concept. Return two arrays of sense indices."""
        rows = np.arange(len(self.senses.concept))
        later_counts = self.starts[self.senses.concept + 1] - rows - 1
        return np.repeat(rows, later_counts), concatenate_ranges(rows + 1, later_counts)

    def list_senses_across(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pair each sense of ``sources[i]`` with each of ``targets[i]``. Return two arrays of indices."""
        sizes = np.diff(self.starts)
        left = concatenate_ranges(self.starts[sources], sizes[sources])
        targets = np.repeat(targets, sizes[sources])
        return np.repeat(left, sizes[targets]), concatenate_ranges(self.starts[targets], sizes[targets])

    def describe_counts(self) -> str:
        counts = np.bincount(self.links.type, minlength=len(self.link_types)).tolist()
        by_count = sorted(zip(counts, self.link_types, strict=True), reverse=True)
        types = ", ".join(f"{count:,} {link_type}" for count, link_type in by_count if count)
        return (
            f"{len(self):,} concepts with {len(self.names):,} names, "
            f"{sum(map(bool, self.definitions)):,} definitions and {sum(counts):,} links"
        ) + (f": {types}" if types else "")


def map_concept_names(table: ConceptTable, function: Callable[[Any], Hashable]) -> ConceptTable:
    names = KeyIndexer()
    new_indices = names.encode_keys(map(function, table.names))
    senses = table.senses._replace(name=new_indices[table.senses.name])
    return canonicalize_concepts(replace(table, names=list(names), senses=senses))


def remove_conflicting_senses(
    table: ConceptTable, left: np.ndarray, right: np.ndarray, is_paired: np.ndarray
) -> ConceptTable:
    """Remove one of the senses ``left[i]`` and ``right[i]``, which belong to one concept, for each i.

    This removes the sense with more conflicts, or else the one whose name is not `is_paired`, or else the
    right one.
    """
    if not len(left):
        return table
    conflict_counts = np.bincount(np.concatenate([left, right]), minlength=len(table.senses.name))
    penalties = 2 * conflict_counts + ~is_paired[table.senses.name]
    is_kept = np.ones(len(penalties), bool)
    is_kept[np.where(penalties[left] > penalties[right], left, right)] = False
    return canonicalize_concepts(replace(table, senses=table.senses.take(is_kept)))


def merge_concepts(first: ConceptTable, second: ConceptTable) -> ConceptTable:
    """Return the union. Concepts with the same id become one, which keeps the first definition."""
    if not first or not second:
        return first or second
    names, link_types = KeyIndexer(), KeyIndexer()
    ids: list[str] = []
    definitions: list[str] = []
    examples: list[str] = []
    senses, links = [], []
    for table in (first, _resolve_id_collisions(first, second)):
        (concept, name, weight), (source, target, link_type) = table.senses, table.all_links
        offset, type_indices = len(ids), link_types.encode_keys(table.link_types)
        senses.append(Senses(concept + offset, names.encode_keys(table.names)[name], weight))
        links.append(Links(source + offset, target + offset, type_indices[link_type]))
        ids += table.ids + table.missing_ids
        definitions += table.definitions + [""] * len(table.missing_ids)
        examples += table.examples + [""] * len(table.missing_ids)
    all_senses, all_links = concatenate_columns(*senses), concatenate_columns(*links)
    return canonicalize_concepts(
        ConceptTable(ids, list(names), all_senses, definitions, examples, list(link_types), all_links)
    )


def _resolve_id_collisions(first: ConceptTable, second: ConceptTable) -> ConceptTable:
    """Replace each numeric id in `second` whose concept has no name in common with its concept in `first`.

    Two lists that both number their entries 1, 2, 3 do not refer to the same concepts.
    """
    common_ids = set(filter(str.isdigit, first.ids)).intersection(second.ids)
    if not common_ids:
        return second
    common_senses = _collect_senses(first, common_ids) & _collect_senses(second, common_ids)
    if collisions := common_ids - {concept_id for concept_id, _ in common_senses}:
        message = "%d numeric ids, such as %s, denote different concepts; the second lexicon's get new ids"
        logger.warning(message, len(collisions), min(collisions))
    return replace(second, ids=[format_group_id(0) if key in collisions else key for key in second.ids])


def _collect_senses(table: ConceptTable, ids: set[str]) -> set[tuple[str, Hashable]]:
    rows = iter_rows(table.senses)
    return {(table.ids[concept], table.names[name]) for concept, name, _ in rows if table.ids[concept] in ids}


def format_group_id(number: int) -> str:
    """Return the id of an anonymous concept. `canonicalize_concepts` replaces `number` by a content hash."""
    return f"group:{number:016x}"


def is_group_id(text: str) -> bool:
    return len(text) == 22 and text.startswith("group:")


def canonicalize_concepts(table: ConceptTable) -> ConceptTable:
    """Merge duplicate ids, senses and links, and drop the concepts that have no name."""
    if not table.ids:
        return ConceptTable()
    table = replace(table, senses=_deduplicate_senses(table.senses))
    is_referenced = _mark_linked_or_described(table)
    ids, is_kept = _assign_final_ids(table, is_referenced)
    id_to_index = KeyIndexer()
    new_indices = np.full(len(ids), -1, np.int32)
    new_indices[is_kept] = id_to_index.encode_keys(compress(ids, is_kept.tolist()))
    concept_count = len(id_to_index)
    unnamed = np.flatnonzero(~is_kept & is_referenced)
    new_indices[unnamed] = id_to_index.encode_keys(ids[index] for index in unnamed.tolist())

    senses = table.senses.take(is_kept[table.senses.concept])
    senses = _deduplicate_senses(senses._replace(concept=new_indices[senses.concept]))
    names, name_indices = _drop_unused_items(table.names, senses.name)
    source, target, link_type = table.all_links
    links = Links(new_indices[source], new_indices[target], link_type)
    links = links.take(links.source != links.target)
    links = links.take(find_best_rows([links.source, links.type, links.target], []))
    link_types, type_indices = _drop_unused_items(table.link_types, links.type)
    all_ids = list(id_to_index)
    return ConceptTable(
        all_ids[:concept_count],
        names,
        senses._replace(name=name_indices),
        _merge_texts(table.definitions, new_indices, concept_count, lambda first, _: first),
        _merge_texts(table.examples, new_indices, concept_count, _merge_lines),
        link_types,
        links._replace(type=type_indices),
        all_ids[concept_count:],
    )


def _deduplicate_senses(senses: Senses) -> Senses:
    """Sort stably by concept. A duplicate sense keeps its first position and its highest weight."""
    keys = pack_pair_keys(senses.concept, senses.name)
    first_rows, max_weight_rows = find_best_rows([keys], []), find_best_rows([keys], [senses.weight])
    order = np.argsort(pack_pair_keys(senses.concept[first_rows], first_rows))
    return senses.take(max_weight_rows[order])


def _mark_linked_or_described(table: ConceptTable) -> np.ndarray:
    """Return a mask over `ids` and `missing_ids` of those that have a link, a definition or an example."""
    has_text = (np.fromiter(map(bool, texts), bool) for texts in (table.definitions, table.examples))
    mask = np.pad(np.logical_or(*has_text), (0, len(table.missing_ids)))
    mask[table.all_links.source] = mask[table.all_links.target] = True
    return mask


def _assign_final_ids(table: ConceptTable, is_referenced: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return all ids, with group ids hashed from names and definition, and a mask of the concepts to keep."""
    ids = table.ids + table.missing_ids
    sizes = np.bincount(table.senses.concept, minlength=len(ids))
    is_group = np.fromiter(map(is_group_id, ids), bool) & (sizes > 0)
    if not is_group.any():
        return ids, sizes > 0
    # Hashes are summed, so that the id is independent of the order of the names.
    senses, hashes = table.senses.take(is_group[table.senses.concept]), np.zeros(len(ids), np.uint64)
    names, name_indices = _drop_unused_items(table.names, senses.name)
    name_hashes = _hash_texts(repr(name.item() if isinstance(name, np.generic) else name) for name in names)
    np.add.at(hashes, senses.concept, name_hashes[name_indices])
    groups = np.flatnonzero(is_group).tolist()
    defined = [index for index in groups if table.definitions[index]]
    hashes[defined] += _hash_texts(f"definition {table.definitions[index]}" for index in defined)
    for index, number in zip(groups, hashes[is_group].tolist(), strict=True):
        ids[index] = format_group_id(number)
    is_trivial = is_group & (sizes == 1) & ~is_referenced
    return ids, (sizes > 0) & ~is_trivial


def _hash_texts(texts: Iterator[str]) -> np.ndarray:
    digests = [blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in texts]
    return np.frombuffer(b"".join(digests), "<u8")


def _drop_unused_items(items: list[Any], indices: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the items that `indices` refers to, and `indices` remapped to that shorter list."""
    is_used = np.zeros(len(items), bool)
    is_used[indices] = True
    return list(compress(items, is_used.tolist())), (np.cumsum(is_used, dtype=np.int32) - 1)[indices]


def _merge_texts(
    texts: list[str], new_indices: np.ndarray, concept_count: int, combine: Callable[[str, str], str]
) -> list[str]:
    merged = [""] * concept_count
    for index, text in compress(zip(new_indices.tolist(), texts, strict=False), texts):
        if index < concept_count:
            merged[index] = combine(merged[index], text) if merged[index] else text
    return merged


def _merge_lines(first: str, second: str) -> str:
    return "\n".join(dict.fromkeys(f"{first}\n{second}".split("\n")))
