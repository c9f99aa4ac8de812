"""`Enrichment`: the raw vectors of an enriched model, and the space in which `wv` holds them.

The kernel trains only the raw vectors, and `wv` always holds vectors in `Enrichment.space`:

- Training moves each vector of `wv` by the image of its raw vector's update.
- A vector that the user assigns in `wv` is in that space, and its inverse image becomes the raw vector.
- Enriching again refits the space, but moves it no further than training has moved the vectors. It does not
  move at all while a vector is locked, and a lock factor scales every other change to its vector.
- Enrichment moves a pretrained or assigned vector only so far that a stored copy still finds its word.

With subwords, all this applies to a word's composed vector, and its whole-word vector absorbs the residual.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.fasttext import FastTextKeyedVectors, ft_ngram_hashes
from scipy import sparse

from gensim_lexicon.embedding.weighting import estimate_counts
from gensim_lexicon.io.archive import State
from gensim_lexicon.lexicon.matching import LexiconGraphs
from gensim_lexicon.models.changes import find_modified_rows, reindex_rows
from gensim_lexicon.models.gensim_compat import (
    get_locks,
    get_word_matrix,
    get_word_matrix_name,
    has_ngrams,
    set_word_matrix,
)
from gensim_lexicon.refine.enrichment import collect_word_arrays, compute_enriched_vectors, find_listed_words
from gensim_lexicon.refine.neighbors import build_neighbor_matrix, limit_displacements
from gensim_lexicon.refine.space import Space, fit_space
from gensim_lexicon.refine.vectors import FREQUENT_WORD_COUNT, find_frequent_words
from gensim_lexicon.training.subwords import build_ngram_matrix, compose_word_vectors
from gensim_lexicon.utils.arrays import allocate_aligned, compute_row_norms, normalize_rows
from gensim_lexicon.utils.changes import compute_row_checksums
from gensim_lexicon.utils.sparse import normalize_rows_l1

# Successive steps fit the offset that many words share, and then finer components.
NGRAM_FIT_STEP_SIZES = (1, 2, 4)
# A word's origin: pretrained or assigned; trained from scratch in the first run; added by an update, before
# or after the latest run. Only the first run gives an output vector that is comparable with the others.
SUPPLIED, FIRST_RUN, ADDED, JUST_ADDED = range(4)
NEIGHBOR_OFFSET_WEIGHT = 0.7  # an added word takes this fraction of the mean offset of its nearest words
MAX_POSITIONED_WORDS = 5000  # the latest added words; this bounds the cost of the neighbor search
# The key in a saved model for each field.
STATE_KEYS = {
    "raw_matrix": "trained_rows",
    "checksums": "row_checksums",
    "origins": "word_origins",
    "movement": "movement",
    "remaining_tokens": "tokens_left",
}
NGRAM_STATE_KEYS = {"buckets": "ngram_rows", "matrix": "trained_ngrams", "checksums": "ngram_checksums"}


class PendingUpdate(NamedTuple):
    """Raw vectors from before the training that `wv` does not reflect yet."""

    indices: np.ndarray
    words: np.ndarray  # with subwords, the composed vectors
    ngrams: np.ndarray
    incidence: sparse.csr_array | None


@dataclass
class NgramStore:
    """The raw vectors of the n-gram buckets that the vocabulary uses, which the kernel trains.

    All buckets would take 800 MB at the default size. One that is not stored, or that the user has assigned,
    has its raw vector in `wv`.
    """

    buckets: np.ndarray  # sorted
    matrix: np.ndarray  # the raw vector of each of `buckets`
    checksums: np.ndarray  # of their enriched vectors

    @classmethod
    def create_empty(cls, vector_size: int) -> NgramStore:
        return cls(np.zeros(0, np.int64), np.zeros((0, vector_size), np.float32), np.zeros(0, np.uint64))

    def read_raw(self, wv: FastTextKeyedVectors, buckets: np.ndarray) -> np.ndarray:
        """Return a copy of the raw vectors of any buckets."""
        vectors = wv.vectors_ngrams[buckets]
        if len(self.buckets):
            rows = self.buckets.searchsorted(buckets).clip(max=len(self.buckets) - 1)
            is_stored = self.buckets[rows] == buckets
            is_stored[find_modified_rows(vectors, self.checksums[rows])] = False
            vectors[is_stored] = self.matrix[rows[is_stored]]
        return vectors

    def sync_buckets(self, wv: FastTextKeyedVectors) -> sparse.csr_array:
        """Store new and assigned buckets, and return the incidence matrix of words by rows of `matrix`."""
        incidence, is_used = build_ngram_matrix(wv.buckets_word, wv.bucket), np.zeros(wv.bucket, bool)
        is_used[incidence.indices] = is_used[self.buckets] = True
        buckets = np.flatnonzero(is_used)
        checksums = compute_row_checksums(wv.vectors_ngrams[buckets])
        if len(buckets) > len(self.buckets):
            self.buckets, self.matrix, self.checksums = buckets, self.read_raw(wv, buckets), checksums
        elif len(assigned := np.flatnonzero(checksums != self.checksums)):
            self.matrix[assigned], self.checksums = wv.vectors_ngrams[buckets[assigned]], checksums
        columns = (np.cumsum(is_used) - 1)[incidence.indices]
        return sparse.csr_array((incidence.data, columns, incidence.indptr), (len(wv), len(buckets)))

    def write_enriched(self, wv: FastTextKeyedVectors, vectors: np.ndarray) -> None:
        """Set the enriched vectors of all stored buckets."""
        wv.vectors_ngrams[self.buckets], self.checksums = vectors, compute_row_checksums(vectors)


@dataclass
class Enrichment:
    raw_matrix: np.ndarray  # with subwords, the whole-word vectors
    checksums: np.ndarray  # of the same matrix in `wv`, to detect the user's assignments
    origins: np.ndarray
    ngrams: NgramStore
    space: Space
    movement: float  # the summed distance by which training has turned the vectors since the last enrichment
    remaining_tokens: int = 0  # to train before another enrichment is worth its cost
    dependencies: list[Any] = field(default_factory=list)  # the settings of the last enrichment

    @classmethod
    def attach_to(cls, wv: KeyedVectors, is_from_scratch: bool) -> Enrichment:
        """Take the raw matrix of `wv`, and leave a copy. Only vectors from scratch have no space to keep."""
        raw, size = get_word_matrix(wv), wv.vector_size
        enriched = allocate_aligned((len(wv), size))
        enriched[:] = raw
        result = cls(
            raw_matrix=raw,
            checksums=compute_row_checksums(enriched),
            origins=np.full(len(wv), FIRST_RUN if is_from_scratch else SUPPLIED, np.uint8),
            ngrams=NgramStore.create_empty(size),
            space=Space.create_identity(size),
            movement=math.inf if is_from_scratch else 0,
        )
        set_word_matrix(wv, enriched)
        return result

    def detach_from(self, wv: KeyedVectors) -> None:
        """Put the raw vectors back in `wv`. With subwords, `wv.vectors` must then be recomputed."""
        set_word_matrix(wv, self._read_raw_rows(wv, np.arange(len(wv))))
        if has_ngrams(wv):
            wv.vectors_ngrams[self.ngrams.buckets] = self.ngrams.read_raw(wv, self.ngrams.buckets)

    # Saving and loading

    def to_state(self) -> State:
        state = {key: getattr(self, name) for name, key in STATE_KEYS.items()}
        state |= {key: getattr(self.ngrams, name) for name, key in NGRAM_STATE_KEYS.items()}
        return state | {"space": self.space._asdict()}

    @classmethod
    def from_state(cls, state: State, wv: KeyedVectors, outputs: np.ndarray | None) -> Enrichment:
        result = cls(
            **{name: state[key] for name, key in STATE_KEYS.items()},
            ngrams=NgramStore(**{name: state[key] for name, key in NGRAM_STATE_KEYS.items()}),
            space=Space(**state["space"]) if state["space"] else Space.create_identity(wv.vector_size),
        )
        if len(result.raw_matrix) != len(wv):  # format 2, saved after an update
            result.reindex_words(np.arange(len(wv)))
        if not state["space"]:
            result._recover_space(wv, outputs)
        return result

    def _recover_space(self, wv: KeyedVectors, outputs: np.ndarray | None) -> None:
        """Format 2 did not save its space, which was either the raw one or a fit to the frequent words."""
        words = collect_word_arrays(self.build_raw_vectors(wv), outputs)
        frequent = find_frequent_words(words.counts)
        _, fitted = fit_space(words.inputs, words.outputs, frequent)
        raw, enriched = words.inputs[frequent], wv.vectors[frequent]
        self.space = max(self.space, fitted, key=lambda space: np.vdot(space.transform(raw), enriched))

    # The vocabulary

    def reindex_words(self, old_indices: np.ndarray) -> None:
        """A new word, with the old index -1, gets a checksum of 0, and so counts as assigned."""
        old_indices = np.where(old_indices < len(self.raw_matrix), old_indices, -1)
        self.raw_matrix = reindex_rows(self.raw_matrix, old_indices)
        self.checksums = reindex_rows(self.checksums, old_indices)
        self.origins = reindex_rows(self.origins, old_indices, fill=SUPPLIED)

    def append_words(self, wv: KeyedVectors) -> None:
        """Take the vectors that gensim has initialized at the end of `wv` as raw, and transform them."""
        indices = np.arange(len(self.raw_matrix), len(wv))
        self.reindex_words(np.arange(len(wv)))
        rows = self.raw_matrix[indices] = get_word_matrix(wv)[indices]
        self.origins[indices] = JUST_ADDED
        counts, raw_sums, enriched_sums = self._sum_ngrams(wv, indices)
        vectors = self.space.transform((rows + raw_sums) / counts)
        self._write_enriched(wv, indices, vectors * counts - enriched_sums)

    # Reading raw vectors, which changes nothing

    def get_raw_vector(self, wv: KeyedVectors, word: Hashable) -> np.ndarray:
        """With subwords the word may be unknown."""
        indices = np.array([wv.key_to_index[word]] if word in wv.key_to_index else [], int)
        components = [self._read_raw_rows(wv, indices)]
        if has_ngrams(wv):
            buckets = np.array(ft_ngram_hashes(word, wv.min_n, wv.max_n, wv.bucket), int)
            components.append(self.ngrams.read_raw(wv, buckets))
        return np.concatenate(components).mean(axis=0)

    def build_raw_vectors(self, wv: KeyedVectors) -> KeyedVectors:
        """Return a copy of the raw vectors that shares the vocabulary of `wv`."""
        raw_wv = copy(wv)
        raw_wv.norms = None
        if has_ngrams(wv):
            raw_wv.vectors_ngrams = np.array(wv.vectors_ngrams)
        self.detach_from(raw_wv)
        raw_wv.vectors = get_word_matrix(raw_wv)
        if has_ngrams(wv):
            incidence = build_ngram_matrix(wv.buckets_word, wv.bucket)
            raw_wv.vectors = compose_word_vectors(incidence, raw_wv.vectors_vocab, raw_wv.vectors_ngrams)
        return raw_wv

    def _read_raw_rows(self, wv: KeyedVectors, indices: np.ndarray) -> np.ndarray:
        """Return a copy of these rows of `raw_matrix`, with the user's assignments applied."""
        rows = self.raw_matrix.take(indices, axis=0)
        offsets, assigned_rows = self._invert_assigned(wv, indices)
        rows[offsets] = assigned_rows
        return rows

    def _invert_assigned(self, wv: KeyedVectors, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets in `indices` of the assigned words, and their new rows of `raw_matrix`."""
        enriched = _select_rows(get_word_matrix(wv), indices)
        offsets = find_modified_rows(enriched, self.checksums[indices])
        if not len(offsets):
            return offsets, enriched[:0]
        counts, raw_sums, enriched_sums = self._sum_ngrams(wv, indices[offsets])
        return offsets, self.space.invert_transform(
            (enriched[offsets] + enriched_sums) / counts
        ) * counts - raw_sums

    def _sum_ngrams(self, wv: KeyedVectors, indices: np.ndarray) -> tuple[Any, Any, Any]:
        """Return each word's number of components, and the sums of its raw and of its enriched n-grams."""
        if not has_ngrams(wv):
            return 1, 0, 0
        incidence = build_ngram_matrix([wv.buckets_word[index] for index in indices.tolist()], wv.bucket)
        buckets = np.unique(incidence.indices)
        raw_sums = incidence[:, buckets] @ self.ngrams.read_raw(wv, buckets)
        return _count_components(incidence), raw_sums, incidence @ wv.vectors_ngrams

    # Training

    def begin_update(self, wv: KeyedVectors, indices: np.ndarray | None = None) -> PendingUpdate:
        """Prepare to train the words at `indices`, or any word. Words with n-grams all affect each other."""
        indices = np.arange(len(wv)) if indices is None or has_ngrams(wv) else indices
        incidence = self._sync_assigned(wv, indices)
        return PendingUpdate(
            indices, self._compose_vectors(indices, incidence), self.ngrams.matrix.copy(), incidence
        )

    def _sync_assigned(self, wv: KeyedVectors, indices: np.ndarray) -> sparse.csr_array | None:
        """Apply the user's assignments to the raw vectors. Return the incidence matrix of any n-grams."""
        incidence = self.ngrams.sync_buckets(wv) if has_ngrams(wv) else None
        offsets, rows = self._invert_assigned(wv, indices)
        assigned = indices[offsets]
        self.raw_matrix[assigned], self.origins[assigned] = rows, SUPPLIED
        self.checksums[assigned] = compute_row_checksums(get_word_matrix(wv)[assigned])
        return incidence

    def commit_update(self, wv: KeyedVectors, update: PendingUpdate) -> None:
        """Move the vectors of `wv` by the images of what was trained since `begin_update`."""
        words = self._compose_vectors(update.indices, update.incidence)
        changed = np.flatnonzero((words != update.words).any(axis=1))
        indices, before, after = update.indices[changed], update.words[changed], words[changed]
        with np.errstate(all="ignore"):  # training may have diverged
            start, end = self.space.transform(before), self.space.transform(after)
            deltas = end - start
            turns = compute_row_norms(normalize_rows(end) - normalize_rows(start))
            self.movement += float(np.nansum(turns * compute_row_norms(before)))
            if update.incidence is not None:
                incidence, ngram_deltas = update.incidence[changed], self.ngrams.matrix - update.ngrams
                self.ngrams.write_enriched(wv, wv.vectors_ngrams[self.ngrams.buckets] + ngram_deltas)
                deltas = deltas * _count_components(incidence) - incidence @ ngram_deltas
                deltas[_get_lock_factors(wv, "vectors_vocab")[indices, 0] == 0] = 0
        self._write_enriched(wv, indices, get_word_matrix(wv)[indices] + deltas)

    def copy_raw_vectors(self, raw_wv: KeyedVectors) -> None:
        """Take the values of a result of `build_raw_vectors` that has been trained since."""
        self.raw_matrix[:] = get_word_matrix(raw_wv)
        if has_ngrams(raw_wv):
            self.ngrams.matrix[:] = raw_wv.vectors_ngrams[self.ngrams.buckets]

    def _compose_vectors(self, indices: np.ndarray, incidence: sparse.csr_array | None) -> np.ndarray:
        rows = self.raw_matrix.take(indices, axis=0)
        return rows if incidence is None else compose_word_vectors(incidence, rows, self.ngrams.matrix)

    def _write_enriched(self, wv: KeyedVectors, indices: np.ndarray | slice, rows: np.ndarray) -> None:
        # One statement with no call between its assignments, so that Ctrl-C cannot separate them.
        get_word_matrix(wv)[indices], self.checksums[indices] = rows, compute_row_checksums(rows)

    # Enriching

    def enrich_vectors(
        self,
        wv: KeyedVectors,
        outputs: np.ndarray | None,
        graphs: LexiconGraphs | None,
        workers: int,
        computed: tuple[np.ndarray, Space] | None = None,
    ) -> None:
        """Enrich the raw vectors into `wv`. With subwords, `wv.vectors` must then be recomputed.

        `computed` is the result of `compute_first_enrichment`, if that was called.
        """
        indices = np.arange(len(wv))
        incidence = self._sync_assigned(wv, indices)
        raw = self.raw_matrix if incidence is None else self._compose_vectors(indices, incidence)
        words = collect_word_arrays(wv, outputs)._replace(inputs=raw)
        if words.outputs is not None and (self.origins != FIRST_RUN).any():
            words = words._replace(outputs=words.outputs * (self.origins == FIRST_RUN)[:, None])
        vectors, fitted = computed or compute_enriched_vectors(words, graphs, 1, workers)
        locks = _get_lock_factors(wv, get_word_matrix_name(wv))
        space = self.space
        if not _has_locked_vector(wv):
            space = space.step_toward(fitted, raw, self.movement)
        fitted.convert_in_place(vectors, space, workers)
        if len(supplied := np.flatnonzero(self.origins == SUPPLIED)):
            current = np.array(get_word_matrix(wv), np.float32)
            if incidence is not None:
                current = compose_word_vectors(incidence, current, wv.vectors_ngrams[self.ngrams.buckets])
            self.space.convert_in_place(current, space, workers)
            limit_displacements(current, vectors, supplied, workers)
        if incidence is not None:
            buckets = self.ngrams.buckets
            ngrams = self.ngrams.matrix + _fit_ngram_offsets(incidence, vectors - raw)
            ngram_locks = _get_lock_factors(wv, "vectors_ngrams")[buckets]
            ngrams = _apply_locks(wv.vectors_ngrams[buckets], ngrams, ngram_locks)
            vectors = vectors * _count_components(incidence) - incidence @ ngrams
            self.ngrams.write_enriched(wv, ngrams)
        _apply_locks(get_word_matrix(wv), vectors, locks)
        self._write_enriched(wv, slice(None), vectors)
        self.space, self.movement = space, 0
        self.origins[self.origins == JUST_ADDED] = ADDED
        if graphs is not None:
            self._apply_neighbor_offsets(
                wv, np.flatnonzero((self.origins == ADDED) & ~find_listed_words(graphs))
            )

    def position_new_words(self, wv: KeyedVectors) -> bool:
        """Call after a run that defers enrichment. Return whether any word was added before that run."""
        indices = np.flatnonzero(self.origins == JUST_ADDED)
        self.origins[indices] = ADDED
        self._apply_neighbor_offsets(wv, indices)
        return bool(len(indices))

    def _apply_neighbor_offsets(self, wv: KeyedVectors, indices: np.ndarray) -> None:
        """Move these words as enrichment has moved their nearest frequent words, so that they stay near."""
        if not len(indices := indices[-MAX_POSITIONED_WORDS:]):
            return
        frequent = np.argsort(-estimate_counts(wv), kind="stable")
        frequent = frequent[~np.isin(frequent, indices)][:FREQUENT_WORD_COUNT]
        if not len(frequent):
            return
        selected = np.r_[indices, frequent]
        counts, raw_sums, enriched_sums = self._sum_ngrams(wv, selected)
        rows = get_word_matrix(wv)[selected]
        base = normalize_rows(self.space.transform((self._read_raw_rows(wv, selected) + raw_sums) / counts))
        sums, (queries, candidates) = rows + enriched_sums, np.split(np.arange(len(base)), [len(indices)])
        norms = compute_row_norms(sums[queries])[:, None]
        deltas = build_neighbor_matrix(base, queries, candidates)[queries] @ (normalize_rows(sums) - base)
        deltas *= NEIGHBOR_OFFSET_WEIGHT * norms * _get_lock_factors(wv, get_word_matrix_name(wv))[indices]
        self._write_enriched(wv, indices, rows[: len(indices)] + deltas)


def compute_first_enrichment(
    wv: KeyedVectors, outputs: np.ndarray | None, graphs: LexiconGraphs | None, workers: int
) -> tuple[np.ndarray, Space] | None:
    """Enrich before `Enrichment.attach_to` copies the vectors, which lowers the peak memory by one matrix.

    Return None with subwords, whose composed vectors may be stale.
    """
    words = collect_word_arrays(wv, outputs)
    return None if has_ngrams(wv) else compute_enriched_vectors(words, graphs, 1, workers)


def has_initial_values(wv: KeyedVectors) -> bool:
    """Return whether no vector is trained or pretrained: all are within gensim's range of initial values."""
    return bool(max(wv.vectors.max(), -wv.vectors.min()) <= 1.001 / wv.vector_size)


def _fit_ngram_offsets(incidence: sparse.csr_array, word_offsets: np.ndarray) -> np.ndarray:
    """Return offsets of the n-grams that approximate those of their words, so that unknown words move too."""
    offsets = np.zeros((incidence.shape[1], word_offsets.shape[1]), np.float32)
    mean_by_word, mean_by_ngram = normalize_rows_l1(incidence), normalize_rows_l1(incidence.T.tocsr())
    for step_size in NGRAM_FIT_STEP_SIZES:
        offsets += mean_by_ngram @ (step_size * (word_offsets - mean_by_word @ offsets))
    return offsets


def _select_rows(matrix: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return ``matrix[indices]``, without a copy if that is the whole matrix."""
    is_identity = len(indices) == len(matrix) and bool((np.diff(indices) > 0).all())
    return matrix if is_identity else matrix.take(indices, axis=0)


def _count_components(incidence: sparse.csr_array) -> np.ndarray:
    return (np.diff(incidence.indptr)[:, None] + 1).astype(np.float32)


def _get_lock_factors(wv: KeyedVectors, matrix_name: str) -> np.ndarray:
    """Return a column with a factor from 0 to 1 for each row of a matrix."""
    factors = np.minimum(get_locks(wv, matrix_name), 1).astype(np.float32)
    return np.broadcast_to(factors.reshape(-1, 1), (len(getattr(wv, matrix_name)), 1))


def _has_locked_vector(wv: KeyedVectors) -> bool:
    """A zero vector, as for padding, is the same in every space and does not count."""
    names = [get_word_matrix_name(wv), *["vectors_ngrams"] * has_ngrams(wv)]
    return any(
        getattr(wv, name)[index].any()
        for name in names
        for index in np.flatnonzero(_get_lock_factors(wv, name) < 1)
    )


def _apply_locks(current: np.ndarray, target: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Scale each change from `current` to `target` by its factor. `target` is modified and returned."""
    locked = np.flatnonzero(factors < 1)
    target[locked] = current[locked] + factors[locked] * (target[locked] - current[locked])
    return target
