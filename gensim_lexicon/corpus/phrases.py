"""Merges multi-word phrases into single tokens, longest match first."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping

import numpy as np

from gensim_lexicon.corpus.ids import merge_phrases
from gensim_lexicon.utils.arrays import lookup_indices

Phrases = Mapping[tuple[str, ...], Hashable]  # a phrase's tokens -> the key that replaces them


def filter_phrases(phrases: Phrases, keys: Container[Hashable]) -> Phrases:
    """Return the phrases whose merged key is in `keys`."""
    return {tokens: key for tokens, key in phrases.items() if key in keys}


class PhraseMerger:
    """Merges `phrases` in ids that index `words`. Missing phrase keys are appended to `words`."""

    def __init__(self, phrases: Phrases, words: list[Hashable]) -> None:
        self._word_to_id = word_to_id = {word: word_id for word_id, word in enumerate(words)}
        possible = {tokens: key for tokens, key in phrases.items() if all(t in word_to_id for t in tokens)}
        phrase_ids = {
            tuple(word_to_id[token] for token in tokens): word_to_id.setdefault(key, len(word_to_id))
            for tokens, key in possible.items()
        }
        words[:] = word_to_id
        self._words = words
        self._trie = _build_trie(phrase_ids, len(words) + 1)

    @classmethod
    def from_phrases(cls, phrases: Phrases) -> PhraseMerger:
        """Create a merger for `merge_tokens`, which needs no vocabulary."""
        return cls(phrases, list({token for tokens in phrases for token in tokens}))

    def merge_ids(self, ids: np.ndarray) -> np.ndarray:
        return merge_phrases(ids, *self._trie)

    def merge_tokens(self, tokens: Iterable[Hashable]) -> list[Hashable]:
        tokens = list(tokens)
        # A token that is in no phrase is encoded as a sentence boundary, and restored afterwards.
        ids = lookup_indices(tokens, self._word_to_id)
        others = (token for token in tokens if token not in self._word_to_id)
        return [self._words[i] if i >= 0 else next(others) for i in self.merge_ids(ids).tolist()]


def _build_trie(phrase_ids: dict[tuple[int, ...], int], id_count: int) -> tuple[np.ndarray, ...]:
    """Return the arrays for `merge_phrases`. Nodes are in breadth-first order, so siblings are contiguous."""
    parents: list[int] = []
    labels: list[int] = []
    merged_ids: list[int] = []  # of the phrase that ends at each node, or -1
    pending, depth = [(-1, phrase) for phrase in sorted(phrase_ids) if phrase], 0  # each with its node so far
    while pending:
        longer = []
        for parent, phrase in pending:
            if not parents or parents[-1] != parent or labels[-1] != phrase[depth]:
                parents.append(parent)
                labels.append(phrase[depth])
                merged_ids.append(-1)
            if len(phrase) == depth + 1:
                merged_ids[-1] = phrase_ids[phrase]
            else:
                longer.append((len(parents) - 1, phrase))
        pending, depth = longer, depth + 1
    offsets = np.searchsorted(parents, np.arange(len(parents) + 1)).astype(np.int64)
    roots = np.full(id_count, -1, np.int32)
    roots[labels[: offsets[0]]] = np.arange(offsets[0])
    return roots, offsets, np.array(labels, np.int32), np.array(merged_ids, np.int32)
