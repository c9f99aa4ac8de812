"""Selects the pairs that `threshold` and `relations` accept, and keeps concepts consistent with the pairs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gensim_lexicon.lexicon.concepts import ConceptTable, remove_conflicting_senses
from gensim_lexicon.lexicon.pairs import (
    DEFAULT_RELATIONS,
    RELATION_CODES,
    RELATIONS,
    PairColumns,
    Relation,
    find_best_rows,
    is_member,
    pack_pair_keys,
)

if TYPE_CHECKING:
    from gensim_lexicon.lexicon.lexicon import Lexicon

Threshold = float | Mapping[str, float | None] | None
Relations = str | Iterable[str | None] | None


class NoPairsError(ValueError):
    """A lexicon has no usable pair under the given settings and vocabulary."""


@dataclass(frozen=True)
class Selection:
    """The accepted pairs of a lexicon, and counts of the rejected ones.

    Attributes
    ----------
    accepted : Lexicon
        Each accepted pair, once for each source that has it, and the result of :func:`select_concepts`.
    read, dropped_by_relation, dropped_by_threshold, dropped_as_repeats : int
        As in :class:`Coverage`.
    """

    accepted: Lexicon
    read: int
    dropped_by_relation: int
    dropped_by_threshold: int
    dropped_as_repeats: int

    @property
    def words(self) -> list[Any]:
        """The distinct words of the accepted pairs."""
        return list(self.accepted.words)


def select_pairs(
    lexicon: Lexicon, threshold: Threshold = None, relations: Relations = None, require_pairs: bool = True
) -> Selection:
    """Select the pairs to train with.

    Parameters
    ----------
    lexicon : Lexicon
    threshold : float or mapping from source to float, optional
        A scored pair is accepted if its score is strictly greater. Each source has a default.
    relations : Relation, str or iterable of them, optional
        By default Equivalence, both entailments and Unlabelled.
    require_pairs : bool
        Whether to raise `NoPairsError` if no pair is accepted. False allows a selection of only concepts.
    """
    threshold, relation_names = normalize_selection_settings(threshold, relations)
    thresholds = resolve_thresholds(lexicon, threshold)
    enabled = list(map(Relation, relation_names or DEFAULT_RELATIONS))
    columns = lexicon.columns

    passes_relation = np.isin(columns.relation, [RELATION_CODES[relation] for relation in enabled])
    if Relation.EXCLUSION not in enabled:
        passes_relation &= ~_mark_vetoed_pairs(columns)
    cutoffs = np.array([-math.inf if value is None else value for value in thresholds.values()])
    passes_both = passes_relation & ~(columns.score <= cutoffs[columns.source])  # negated so that NaN passes
    rows = np.flatnonzero(passes_both & (columns.word != columns.paraphrase))
    if require_pairs and not len(rows):
        cause = _describe_empty_selection(lexicon, enabled, thresholds, passes_relation, passes_both)
        raise NoPairsError(f"no pair of the lexicon can be used: {cause}")

    candidates = columns.take(rows)
    rows = rows[find_best_rows([candidates.pack_keys(), candidates.source], [candidates.score])]
    remaining_counts = len(lexicon), int(passes_relation.sum()), int(passes_both.sum()), len(rows)
    accepted = lexicon._select_rows(rows, select_concepts(lexicon))
    return Selection(accepted, len(lexicon), *(-np.diff(remaining_counts)).tolist())


def select_concepts(lexicon: Lexicon) -> ConceptTable:
    """Return the concepts to train with: all of them, minus the names whose pair an antonym entry vetoes.

    No threshold applies, because `sense_fractions` already weights each concept for each of its names.
    """
    if not lexicon.concept_table:
        return ConceptTable()
    return prune_dropped_pairs(lexicon, _mark_vetoed_pairs(lexicon.columns))


def _mark_vetoed_pairs(columns: PairColumns) -> np.ndarray:
    """Exclusion is symmetric, so an entry vetoes the unlabelled pairs in both directions."""
    is_vetoed = np.zeros(len(columns.word), bool)
    antonyms = columns.take(columns.has_relation(Relation.EXCLUSION))
    if len(antonyms.word):
        rows = np.flatnonzero(columns.has_relation(Relation.UNLABELLED))
        is_vetoed[rows] = is_member(columns.take(rows).pack_keys(), antonyms.pack_symmetric_keys())
    return is_vetoed


def _describe_empty_selection(
    lexicon: Lexicon,
    enabled: list[Relation],
    thresholds: dict[str, float | None],
    passes_relation: np.ndarray,
    passes_both: np.ndarray,
) -> str:
    if not len(lexicon):
        return "it has concepts alone, which only enrich uses" if lexicon else "it is empty"
    if passes_both.any():
        return "each accepted entry pairs a word with itself"
    if passes_relation.any():
        candidates = lexicon._select_rows(passes_relation)
        ranges = [
            f"{source!r} has scores from {scores.min():g} to {scores.max():g} and threshold {threshold:g}"
            for source, threshold in thresholds.items()
            if len(scores := candidates.scores_of(source))
        ]
        return f"no score is above the threshold. Among the selected relations, {'; '.join(ranges)}"
    present = [RELATIONS[code] for code in np.unique(lexicon.columns.relation)]
    if set(present) & set(enabled):
        return "each unlabelled pair is vetoed by an Exclusion entry"
    return f"its relations are {', '.join(present)}; expected one of {', '.join(enabled)}; see `relations=`"


def normalize_selection_settings(
    threshold: Threshold, relations: Relations
) -> tuple[float | dict[str, float | None] | None, list[str] | None]:
    """Validate both settings, and convert them to equivalent builtins."""
    if isinstance(threshold, Mapping):
        by_source = {str(source): _normalize_threshold(value) for source, value in threshold.items()}
        return by_source, _normalize_relations(relations)
    return _normalize_threshold(threshold), _normalize_relations(relations)


def _normalize_threshold(value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"threshold must be a number, or a mapping from source to number, not {value!r}")
    if math.isnan(value):
        raise ValueError("threshold must be a number, not NaN")
    return to_decimal_float(value)


def to_decimal_float(number: Real | float | str) -> float:
    """Return the float with the decimal representation of `number`. ``float(float32(3.7))`` exceeds 3.7."""
    return float(str(number) if isinstance(number, np.floating) else number)


def _normalize_relations(relations: Relations) -> list[str] | None:
    if relations is None:
        return None
    if not isinstance(relations, Iterable):
        raise TypeError(f"relations must be a relation or a list of them, not {relations!r}")
    names = [relations] if isinstance(relations, str) else relations
    normalized = sorted({Relation(Relation.UNLABELLED if name is None else name).value for name in names})
    if not normalized:
        raise ValueError("relations is empty; expected at least one relation")
    return normalized


def resolve_thresholds(
    lexicon: Lexicon, threshold: float | dict[str, float | None] | None
) -> dict[str, float | None]:
    """Return the effective threshold of each of the lexicon's sources."""
    defaults = lexicon.sources
    if threshold is None:
        return defaults
    if isinstance(threshold, dict):
        if unknown := [source for source in threshold if source not in defaults]:
            raise ValueError(
                f"threshold has the keys {unknown}, but the lexicon's sources are {list(defaults)}"
            )
        return defaults | {source: value for source, value in threshold.items() if value is not None}
    scored = [source for source in defaults if len(lexicon.scores_of(source))]
    if len(scored) > 1 and threshold != -math.inf:  # -inf accepts every score on any scale
        example = {scored[0]: threshold}
        raise ValueError(
            f"threshold is the single value {threshold:g}, but the sources have scores on different scales "
            f"({'; '.join(map(lexicon.describe_source, scored))}). "
            f"Pass it by source, as in `threshold={example!r}`"
        )
    return dict.fromkeys(defaults, threshold)


# Two names of one concept imply a pair. The functions below keep a removed pair from being implied.


def prune_dropped_pairs(lexicon: Lexicon, is_dropped: np.ndarray) -> ConceptTable:
    """Return the concepts without the senses that would imply a pair whose rows are all dropped."""
    columns = lexicon.columns
    is_similar = ~columns.has_relation(Relation.EXCLUSION)
    if not lexicon.concept_table or not (is_dropped & is_similar).any():
        return lexicon.concept_table
    dropped, kept = (columns.take(is_similar & mask) for mask in (is_dropped, ~is_dropped))
    removed = dropped.take(~is_member(dropped.pack_keys(), kept.pack_keys()))
    return prune_pair_keys(lexicon, removed.pack_symmetric_keys(), ~is_dropped)


def prune_pair_keys(lexicon: Lexicon, keys: np.ndarray, is_kept: np.ndarray) -> ConceptTable:
    """Return the concepts without the senses that imply one of `keys`. `is_kept` masks the remaining rows."""
    left, right, implied_keys = list_implied_pairs(lexicon)
    is_conflict = is_member(implied_keys, keys)
    is_paired = lexicon.columns.take(is_kept).mark_paired_words(len(lexicon.names))[lexicon._name_indices]
    return remove_conflicting_senses(lexicon.concept_table, left[is_conflict], right[is_conflict], is_paired)


def prune_broken_cliques(lexicon: Lexicon, clique_ids: set[str]) -> ConceptTable:
    """Return the concepts without the senses whose pairs a user deleted from a written table.

    `clique_ids` are the concepts whose names were all paired when the table was written.
    """
    table = lexicon.concept_table
    left, right = _find_unpaired_senses(lexicon)
    was_clique = np.array([key in clique_ids for key in table.ids], bool)[table.senses.concept[left]]
    is_paired = np.array([name in lexicon for name in table.names], bool)
    return remove_conflicting_senses(table, left[was_clique], right[was_clique], is_paired)


def mark_cliques(lexicon: Lexicon) -> np.ndarray:
    """Return a mask of the concepts in which every name is paired with every other."""
    table = lexicon.concept_table
    is_clique = np.ones(len(table), bool)
    is_clique[table.senses.concept[_find_unpaired_senses(lexicon)[0]]] = False
    return is_clique


def list_implied_pairs(lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices of every two senses of one concept, and the pair key of their names."""
    left, right = lexicon.concept_table.list_senses_within()
    words = lexicon._name_indices[lexicon.concept_table.senses.name]
    return left, right, pack_pair_keys(words[left], words[right])


def _find_unpaired_senses(lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of every two senses of one concept whose names are not paired in both directions."""
    left, right, keys = list_implied_pairs(lexicon)
    similar = lexicon.columns.take(~lexicon.columns.has_relation(Relation.EXCLUSION))
    is_paired = is_member(keys, similar.pack_keys()) & is_member(keys, similar.swap_direction().pack_keys())
    return left[~is_paired], right[~is_paired]
