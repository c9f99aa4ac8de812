"""Detects what the user has changed in a model between calls.

gensim's models are mutable throughout, and nothing reports a change. So whatever is derived from a model is
stored with a `Snapshot` of its dependencies, and is rebuilt when they no longer match. Weight matrices are
too large to copy, so `find_modified_rows` compares a checksum for each vector instead.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from gensim.models import KeyedVectors, Word2Vec

from gensim_lexicon.models.gensim_compat import WORD_LOCK_ATTRIBUTES
from gensim_lexicon.models.huffman import extend_huffman_tree
from gensim_lexicon.training.kernel_inputs import MAX_KEEP_THRESHOLD
from gensim_lexicon.utils.arrays import allocate_aligned, lookup_indices
from gensim_lexicon.utils.changes import compute_row_checksums, has_same_items
from gensim_lexicon.utils.snapshot import Snapshot


class DependencyCache:
    """Named values, each valid until one of its dependencies changes."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Snapshot, Any]] = {}

    def get_or_build[Value](
        self, name: str, list_dependencies: Callable[[], list[Any]], build: Callable[[], Value]
    ) -> Value:
        """To compare dependencies by identity, wrap them in a list of their own."""
        entry = self._entries.get(name)
        if entry is None or not entry[0].matches(list_dependencies()):
            value = build()  # before the snapshot, since building may replace a dependency
            entry = self._entries[name] = Snapshot(list_dependencies()), value
        return entry[1]


def describe_buffer(array: object) -> str:
    """Return a dependency that changes with an array's address, shape or flags, but not with its values."""
    return repr(getattr(array, "__array_interface__", None))


def find_modified_rows(matrix: np.ndarray, checksums: np.ndarray) -> np.ndarray:
    """Return the indices of the rows that no longer have these checksums."""
    return np.flatnonzero(compute_row_checksums(matrix) != checksums)


def reindex_rows(array: np.ndarray, old_indices: np.ndarray, fill: float = 0) -> np.ndarray:
    """Return ``array[old_indices]``, with `fill` where an index is -1."""
    row_count = len(old_indices)
    is_matrix = array.ndim == 2
    result = allocate_aligned((row_count, array.shape[1])) if is_matrix else np.empty(row_count, array.dtype)
    result[:] = array[old_indices]
    result[old_indices < 0] = fill
    return result


class VocabularySnapshot:
    """The keys by which a model's arrays were last indexed.

    gensim's methods for adding and sorting words update only `wv.vectors`. `reindex_model` updates the other
    arrays, so that every word keeps its own weights.
    """

    def __init__(self, model: Word2Vec) -> None:
        self._keys = list(model.wv.index_to_key)
        # To detect an array that the user has replaced since.
        self._arrays = {name: getattr(owner, name) for owner, name in _list_word_arrays(model)}

    def reindex_model(self, model: Word2Vec) -> np.ndarray | None:
        """Return each word's old index, or -1 for a new word. Return None if the vocabulary is unchanged."""
        keys = model.wv.index_to_key
        if has_same_items(keys, self._keys) or keys == self._keys:
            return None
        old_indices = _find_old_indices(keys, self._keys)
        for owner, name in _list_word_arrays(model):
            setattr(owner, name, self._reindex_array(name, getattr(owner, name), old_indices))
        _initialize_new_word_attributes(model.wv, old_indices < 0)
        if model.hs:
            _update_tree_and_nodes(model, old_indices < 0)
        if model.negative:
            model.make_cum_table()
        return old_indices

    def _reindex_array(self, name: str, array: Any, old_indices: np.ndarray) -> Any:
        previous, is_lock = self._arrays.get(name, ()), name in WORD_LOCK_ATTRIBUTES
        if np.shape(array)[:1] != (len(self._keys),) or (is_lock and len(self._keys) == 1):
            return array  # one lock for all words, or an array that the user has resized
        if array is not previous and len(array) == len(old_indices):
            has_same_shape = np.shape(previous) == np.shape(array)
            if is_lock or (has_same_shape and np.array_equal(array, reindex_rows(previous, old_indices))):
                return array  # the user has already reindexed it
        return reindex_rows(np.asarray(array), old_indices, fill=1 if is_lock else 0)


def _list_word_arrays(model: Word2Vec) -> list[tuple[Any, str]]:
    """Return (owner, attribute) for each array that is indexed by word and that gensim does not reindex."""
    candidates = [(model, "syn1neg"), *((model.wv, n) for n in ("vectors_vocab", *WORD_LOCK_ATTRIBUTES))]
    return [(owner, name) for owner, name in candidates if getattr(owner, name, None) is not None]


def _find_old_indices(keys: list[Hashable], old_keys: list[Hashable]) -> np.ndarray:
    """A new key at the index of a removed key counts as a rename. Any other new key gets -1."""
    key_to_old_index = {key: index for index, key in enumerate(old_keys)}
    old_indices = lookup_indices(keys, key_to_old_index).astype(np.int64)
    renamed = np.setdiff1d(np.flatnonzero(old_indices[: len(old_keys)] < 0), old_indices)
    old_indices[renamed] = renamed
    return old_indices


def _initialize_new_word_attributes(wv: KeyedVectors, is_new: np.ndarray) -> None:
    """A word that was added through `wv` has a `sample_int` of 0, so subsampling would always discard it."""
    wv.expandos = dict(wv.expandos)  # `reset_from` shares it between models
    wv.allocate_vecattrs()
    if (thresholds := wv.expandos.get("sample_int")) is not None:
        wv.expandos["sample_int"] = np.where(
            is_new & (thresholds == 0), np.uint32(MAX_KEEP_THRESHOLD), thresholds
        )


def _update_tree_and_nodes(model: Word2Vec, is_new: np.ndarray) -> None:
    """`syn1` is indexed by inner node, so sorting does not affect it. Removing a word needs a new tree."""
    if np.count_nonzero(~is_new) == len(model.syn1):
        extend_huffman_tree(model.wv.expandos, is_new)
        nodes = np.arange(len(is_new))
        model.syn1 = reindex_rows(model.syn1, np.where(nodes < len(model.syn1) - 1, nodes, -1))
    else:
        model.create_binary_tree()
        model.syn1 = allocate_aligned((len(model.wv), model.vector_size))
