"""Reads pairs, groups, concepts and mappings from Python objects."""

import math
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from gensim_lexicon.io.frames import is_column, is_frame, list_column, list_frame_rows
from gensim_lexicon.lexicon.builder import ConceptBuilder, LexiconBuilder
from gensim_lexicon.lexicon.concepts import Concept
from gensim_lexicon.lexicon.pairs import Relation
from gensim_lexicon.lexicon.selection import to_decimal_float
from gensim_lexicon.lexicon.terms import normalize_whitespace
from gensim_lexicon.utils.validation import check_positive

CONCEPT_FIELDS = ("id", *Concept._fields)


def read_pairs(builder: LexiconBuilder, pairs: Iterable[Iterable[Any]]) -> None:
    for number, pair in enumerate(_check_collection(pairs, "pairs"), 1):
        fields = _check_collection(pair, f"pair {number}")
        try:
            if not 2 <= len(fields := list(fields)) <= 5:
                raise ValueError("expected (word, paraphrase[, score[, relation]])")
            _add_pair(builder, *fields)
        except (TypeError, ValueError) as error:
            raise type(error)(f"pair {number}, {pair!r}: {error}") from error


def _add_pair(
    builder: LexiconBuilder,
    word: Any,
    paraphrase: Any,
    score: Any = None,
    relation: Any = None,
    source: Any = None,
) -> None:
    label = None if _is_missing(relation) else Relation(relation)
    builder.add_pairs(_check_word(word), [_check_word(paraphrase)], _parse_score(score), label, source)


def read_groups(builder: LexiconBuilder, groups: Iterable[Iterable[Hashable]]) -> None:
    for number, group in enumerate(_check_collection(groups, "groups"), 1):
        builder.add_group(_check_words(group, f"group {number}"))


def read_mapping(builder: LexiconBuilder, mapping: Mapping[Any, Any]) -> None:
    for word, paraphrases in mapping.items():
        name = f"the paraphrases of {word!r}"
        if isinstance(paraphrases, Mapping):
            pairs = [(word, *entry) for entry in paraphrases.items()]
        elif isinstance(paraphrases, str) or not isinstance(paraphrases, Iterable):
            pairs = [(word, paraphrases)]
        else:
            pairs = [_make_pair(word, entry) for entry in _check_words(paraphrases, name)]
        try:
            read_pairs(builder, pairs)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


def read_concepts(builder: LexiconBuilder, concepts: Mapping[Any, Any] | Iterable[Any]) -> None:
    is_keyed = isinstance(concepts, Mapping)
    entries = (
        concepts.items()
        if isinstance(concepts, Mapping)
        else enumerate(_check_collection(concepts, "concepts"), 1)
    )
    for key, entry in entries:
        try:
            _add_concept(builder.concepts, _extract_concept_fields(entry, key if is_keyed else None))
        except (TypeError, ValueError) as error:
            raise type(error)(f"concept {key!r}: {error}") from error


def _extract_concept_fields(entry: Any, key: Hashable | None) -> dict[str, Any]:
    """Return the fields that are not missing. `key` is the default for both the id and the name."""
    if isinstance(entry, Concept):
        entry = entry._asdict()
    elif not isinstance(entry, Mapping):
        entry = {"definition" if isinstance(entry, str) else "names": entry}
    if unknown := [field for field in entry if field not in CONCEPT_FIELDS]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(CONCEPT_FIELDS)}")
    return {"id": key, "names": key} | {
        name: value for name, value in entry.items() if not _is_missing(value)
    }


def _add_concept(concepts: ConceptBuilder, fields: dict[str, Any]) -> None:
    key = concepts.allocate_id() if fields["id"] is None else str(fields["id"])
    names_argument = fields["names"]
    names = _check_words([] if names_argument is None else _as_collection(names_argument), "names")
    if not names:
        raise ValueError("it has no names")
    weights = (
        [check_positive("a name's weight", weight) for weight in names_argument.values()]
        if isinstance(names_argument, Mapping)
        else None
    )
    concepts.add_names(key, names, weights)
    concepts.add_definition(key, _check_string(fields.get("definition", ""), "a definition"))
    for example in _as_collection(fields.get("examples", ())):
        concepts.add_example(key, _check_string(example, "an example"))
    if not isinstance(links := fields.get("links", {}), Mapping):
        raise TypeError(f"links must be a dict such as {{'hypernym': [id]}}, not {links!r}")
    for link_name, targets in links.items():
        for target in _check_words(_as_collection(targets), "links"):
            concepts.add_link(key, normalize_whitespace(_check_string(link_name, "a link type")), str(target))


def _as_collection(value: Any) -> Iterable[Any]:
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else value


def _check_string(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    return value


def _make_pair(word: Hashable, entry: Hashable) -> tuple[Any, ...]:
    """A tuple is (paraphrase, score), as `most_similar` returns, unless the words are tuples themselves."""
    return (word, *entry) if isinstance(entry, tuple) and not isinstance(word, tuple) else (word, entry)


def _check_collection(value: Any, name: str) -> Iterable[Any]:
    if is_frame(value):  # whose iterator yields columns or their names
        return list_frame_rows(value)[1]
    if is_column(value):
        return list_column(value)
    # A string would be iterated as characters.
    if isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be a list, tuple or other collection, not {value!r}")
    return value


def _check_words(words: Any, name: str) -> list[Hashable]:
    # The iteration order of a set varies between runs, and the lexicon must be deterministic.
    ordered = (
        sorted(words, key=repr) if isinstance(words, set | frozenset) else _check_collection(words, name)
    )
    try:
        return list(map(_check_word, ordered))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _is_missing(value: Any) -> bool:
    """Return whether `value` is None, an empty string, or the NaN of an empty pandas cell."""
    return (
        value is None
        or (isinstance(value, str) and not value)
        or (isinstance(value, float) and math.isnan(value))
    )


def _check_word(word: Any) -> Hashable:
    if not isinstance(word, Hashable) or _is_missing(word):
        raise ValueError(f"{word!r} is not a word")
    return word


def _parse_score(value: Any) -> float:
    try:
        score = math.nan if _is_missing(value) else to_decimal_float(value)
    except (TypeError, ValueError):
        raise ValueError(f"the score {value!r} is not a number") from None
    if math.isinf(score):
        raise ValueError(f"a score must be finite, not {value!r}")
    return score
