"""The concepts of a lexicon that terms can be linked to, their priors, labeled terms, and held-out splits."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np

from gensim_lexicon.lexicon import ConceptTable, Lexicon
from gensim_lexicon.lexicon.concepts import HYPERNYM, Senses, canonicalize_concepts
from gensim_lexicon.lexicon.normalization import SYNONYM_CODES
from gensim_lexicon.utils.arrays import KeyIndexer

logger = logging.getLogger(__name__)

type Label = str | Iterable[str] | None
type LabeledTerms = Mapping[str, Label] | Iterable[tuple[str, Label]]

CALIBRATION_FRACTION, MAX_CALIBRATION_EXAMPLES = 0.2, 1000
PARENT_PRIOR_WEIGHT, MAX_COUNTED_CHILDREN = 0.015, 30
HELD_OUT_NAME_FRACTION, HELD_OUT_CONCEPT_FRACTION, MAX_HELD_OUT_NAMES = 0.1, 0.03, 5000


class Names(NamedTuple):
    """The names of the concepts, sorted by concept. A labeled example is a name with a weight of 0."""

    texts: list[str]
    concepts: np.ndarray
    weights: np.ndarray
    is_held_out: np.ndarray  # from training, to calibrate the probabilities


def collect_concepts(lexicon: Lexicon) -> ConceptTable:
    """Return the concepts, extended by synonyms that occur only in pairs. Such a pair's head is a concept."""
    table, pairs = lexicon.concept_table, lexicon.columns
    indexer = KeyIndexer(table.names)
    name_indices = indexer.encode_keys(lexicon.words)
    has_new_name = np.maximum(name_indices[pairs.word], name_indices[pairs.paraphrase]) >= len(table.names)
    pairs = pairs.take(has_new_name & np.isin(pairs.relation, SYNONYM_CODES))
    if len(pairs.word):
        # The head of a Solr rule is its right side. The head of a symmetric pair is the earlier word.
        is_swapped = pairs.replaces | (
            (pairs.word > pairs.paraphrase) & np.isin(pairs.swap_direction().pack_keys(), pairs.pack_keys())
        )
        heads = name_indices[np.where(is_swapped, pairs.paraphrase, pairs.word)]
        synonyms = name_indices[np.where(is_swapped, pairs.word, pairs.paraphrase)]
        table = _add_synonyms(table, list(indexer), heads, synonyms)
    if not len(table):
        raise ValueError("the lexicon has no concepts and no synonyms, so there is nothing to link to")
    if invalid := [name for name in table.names if not isinstance(name, str)]:
        raise TypeError(f"concept names must be strings, but the lexicon has {invalid[0]!r}")
    return table


def _add_synonyms(table: ConceptTable, names: list, heads: np.ndarray, synonyms: np.ndarray) -> ConceptTable:
    """Add each synonym to its head's first concept. A head with no concept becomes the id of a new one."""
    first_concepts = np.full(len(names), -1, np.int32)
    first_concepts[table.senses.name[::-1]] = table.senses.concept[::-1]
    new_heads = np.unique(heads[first_concepts[heads] < 0])
    first_concepts[new_heads] = len(table) + np.arange(len(new_heads))
    new_names = np.r_[new_heads, synonyms]
    new_senses = Senses(first_concepts[np.r_[new_heads, heads]], new_names, np.ones(len(new_names)))
    return canonicalize_concepts(
        ConceptTable(
            table.ids + [str(names[head]) for head in new_heads.tolist()],
            names,
            Senses(*(np.append(old, new) for old, new in zip(table.senses, new_senses, strict=True))),
            table.definitions + [""] * len(new_heads),
            table.examples + [""] * len(new_heads),
            table.link_types,
            table.links,
        )
    )


def list_sense_names(table: ConceptTable) -> list[str]:
    return [str(table.names[name]) for name in table.senses.name.tolist()]


def parse_labeled_terms(
    labeled: LabeledTerms, ids: Sequence[str], parameter: str
) -> list[tuple[str, set[str]]]:
    """Return each term with the ids in its label, of which there are none if it has no concept."""
    if isinstance(labeled, str | PathLike) or not isinstance(labeled, Iterable):
        raise TypeError(f"`{parameter}=` must be a dict or (term, id) pairs, not {labeled!r:.60}")
    items = []
    for item in labeled.items() if hasattr(labeled, "items") else labeled:
        pair = list(item) if isinstance(item, Iterable) and not isinstance(item, str) else []
        if len(pair) != 2 or not isinstance(pair[0], str):
            raise TypeError(f"`{parameter}=` has {item!r:.60}; expected a term and a concept id")
        items.append((pair[0], _parse_label(pair[1])))
    if not items:
        raise ValueError(f"`{parameter}=` is empty: expected at least one labeled term")
    known_ids = set(ids)
    if unknown := [max(label, key=len) for _, label in items if label and label.isdisjoint(known_ids)]:
        example = f"one is {unknown[0]!r:.100}, and ids look like {ids[0]!r}"
        if len(unknown) == sum(bool(label) for _, label in items):
            raise ValueError(f"no label is a concept id: {example}")
        logger.warning("%i labels are not concept ids, so no match is correct: %s", len(unknown), example)
    return items


def _parse_label(label: object) -> set[str]:
    """Return a label's concept ids as strings. NaN, which is an empty cell of a data frame, is no id."""
    ids = label if isinstance(label, Iterable) and not isinstance(label, str) else [label]
    return {str(value) for value in ids if value is not None and value == value} - {""}


def collect_names(
    table: ConceptTable, examples: list[tuple[str, set[str]]], rng: np.random.Generator
) -> tuple[Names, list[tuple[str, set[str]]]]:
    """Return the names with the examples among them, and the examples that are held out for calibration."""
    count = min(int(CALIBRATION_FRACTION * len(examples)), MAX_CALIBRATION_EXAMPLES)
    held_out = set(rng.permutation(len(examples))[:count].tolist())
    id_to_index = {key: index for index, key in enumerate(table.ids)}
    rows = [
        (index, id_to_index[key])
        for index, (_, label) in enumerate(examples)
        for key in sorted(label)
        if key in id_to_index
    ]
    texts = list_sense_names(table) + [examples[index][0] for index, _ in rows]
    concepts = np.append(table.senses.concept, np.array([concept for _, concept in rows], np.int32))
    order = np.argsort(concepts, kind="stable")
    names = Names(
        [texts[index] for index in order.tolist()],
        concepts[order],
        np.pad(table.senses.weight, (0, len(rows)))[order],
        np.array([False] * len(table.senses.concept) + [index in held_out for index, _ in rows])[order],
    )
    return names, [examples[index] for index in sorted(held_out)]


def compute_concept_priors(table: ConceptTable) -> np.ndarray:
    """Return slightly under 1 for leaf concepts: a term more often means a parent than a similar child."""
    child_counts = np.bincount(table.select_links(HYPERNYM).target, minlength=len(table))
    weights = 1 + PARENT_PRIOR_WEIGHT * np.log1p(np.minimum(child_counts, MAX_COUNTED_CHILDREN))
    return (weights / weights.max()).astype(np.float32)


def split_held_out_names(lexicon: Lexicon, seed: int) -> tuple[Lexicon, dict[str, list[str]]]:
    """Remove some synonyms and some entire concepts. Return the rest, and each removed name's concept ids."""
    table, rng = collect_concepts(lexicon), np.random.default_rng(seed)
    senses = table.senses
    caseless_names = KeyIndexer().encode_keys(str(name).lower() for name in table.names)[senses.name]
    scale = min(MAX_HELD_OUT_NAMES / (HELD_OUT_NAME_FRACTION * len(table.names)), 1)
    is_concept_removed = rng.random(len(table)) < HELD_OUT_CONCEPT_FRACTION * scale
    is_name_removed = rng.random(len(table.names)) < HELD_OUT_NAME_FRACTION * scale
    is_name_removed[caseless_names[table.starts[:-1]]] = False  # each concept keeps its preferred name
    is_kept = ~is_concept_removed[senses.concept] & ~is_name_removed[caseless_names]
    is_held_out = ~np.isin(caseless_names, caseless_names[is_kept])
    if not is_held_out.any() or not is_kept.any():
        raise ValueError(f"the lexicon is too small to hold out any of its {len(table.names):,} names")
    answers: dict[str, list[str]] = {}
    held_out = senses.take(is_held_out)
    for concept, name in zip(held_out.concept.tolist(), held_out.name.tolist(), strict=True):
        concept_ids = answers.setdefault(str(table.names[name]), [])
        if not is_concept_removed[concept]:
            concept_ids.append(table.ids[concept])
    remaining = canonicalize_concepts(replace(table, senses=senses.take(is_kept)))
    return Lexicon([], lexicon.columns.take(slice(0)), {}, remaining), answers
