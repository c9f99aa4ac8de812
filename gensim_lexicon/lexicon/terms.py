"""String forms of lexicon terms, and their lookup in a vocabulary."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gensim_lexicon.utils.arrays import UNKNOWN_INDEX, lookup_indices


def normalize_whitespace(text: str) -> str:
    """Strip `text`, and collapse each run of whitespace to one space."""
    return " ".join(text.split())


def to_phrase_key(term: Hashable) -> Hashable:
    """Join the words of a term: ``"heart attack"`` gives ``"heart_attack"``. Non-strings are unchanged."""
    return "_".join(term.split()) if isinstance(term, str) else term


def to_nfc(term: Hashable) -> Hashable:
    """Convert to Unicode NFC, in which "é" is one code point. Non-strings are unchanged."""
    return unicodedata.normalize("NFC", term) if isinstance(term, str) else term


def list_unicode_forms(term: Any) -> list[Any]:
    """Return `term` with its NFC and NFD forms, since a corpus may use either."""
    if not isinstance(term, str) or term.isascii():
        return [term]
    return [term, unicodedata.normalize("NFC", term), unicodedata.normalize("NFD", term)]


def lookup_nfc_indices(keys: Sequence[Hashable], key_to_index: Mapping[Any, int]) -> np.ndarray:
    """Like `lookup_indices`, but a missing key also matches one that has the same NFC form."""
    indices = lookup_indices(keys, key_to_index)
    if misses := [i for i in np.flatnonzero(indices == UNKNOWN_INDEX).tolist() if not str(keys[i]).isascii()]:
        nfc_to_index = {to_nfc(key): index for key, index in key_to_index.items() if not str(key).isascii()}
        indices[misses] = lookup_indices((to_nfc(keys[i]) for i in misses), nfc_to_index)
    return indices


def lookup_term_index(term: Hashable, key_to_index: Mapping[Any, int]) -> int | None:
    """Return the index of `term`, or else of its phrase key, or else None."""
    index = key_to_index.get(term)
    return key_to_index.get(to_phrase_key(term)) if index is None else index


def index_case_variants(keys: Iterable[Hashable], tokenize: Callable[[str], list[str]]) -> dict[str, int]:
    """Map each normalized word to the index of the first key that differs from it in case or Unicode form."""
    word_to_index: dict[str, int] = {}
    for index, key in enumerate(keys):
        if not isinstance(key, str):
            continue
        if key.isascii() and "I" not in key:  # the lowercase of "I" depends on the language
            word = key.lower()
        else:
            word = tokens[0] if len(tokens := tokenize(key)) == 1 and key[0].isalnum() else key.lower()
        if word != key:
            word_to_index.setdefault(word, index)
    return word_to_index
