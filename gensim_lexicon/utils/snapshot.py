"""Detects cheaply whether values have been mutated or replaced."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gensim_lexicon.utils.changes import has_same_entries, has_same_items


class Snapshot:
    """Lists, dicts and arrays are compared item by item, and anything else with ``==``.

    An item that was replaced by an equal one may count as changed.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        self._comparators = [(type(value), _make_comparator(value)) for value in values]

    def matches(self, values: Iterable[Any]) -> bool:
        pairs = zip(self._comparators, values, strict=True)
        return all(type(value) is kind and compare(value) for (kind, compare), value in pairs)


def _make_comparator(value: Any) -> Callable[[Any], bool]:
    if type(value) is list:
        items = value.copy()
        return lambda now: has_same_items(now, items)
    if isinstance(value, dict):
        keys, values = list(value), list(value.values())
        return lambda now: has_same_entries(now, keys, values)
    if isinstance(value, np.ndarray):
        array = value.copy()
        if array.dtype == object:  # whose bytes are its items' addresses
            return lambda now: now.tobytes() == array.tobytes()
        return lambda now: np.array_equal(now, array)
    return lambda now: bool(now == value)
