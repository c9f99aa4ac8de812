"""Scores each benchmark item as gensim's evaluators do. NaN marks an item with an out-of-vocabulary word.

Analogies use 3CosAdd: candidate x scores ``cos(x, b) + cos(x, c) - cos(x, a)``. Questions reuse few words, so
each word's cosines are computed once per batch. A question is correct if no other candidate outscores the
expected answer, so its search stops at the first block of candidates in which one does. It skips a block in
which an upper bound shows that none can.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.embedding import embed
from gensim_lexicon.evaluation.readers import Question, RatedPair
from gensim_lexicon.utils.arrays import compute_finite_norms, lookup_indices, make_slices

DEFAULT_RESTRICT_VOCAB = 300_000  # gensim's default
GENSIM_TOPN = 5  # gensim fails a question if this many top neighbors are case variants of its input words
MAX_BATCH_WORDS = 2048  # distinct words per batch of questions, which bounds memory
CANDIDATE_BLOCK_SIZE = 2048
MAX_CHUNK_SCORES = 1 << 16  # small enough to stay in the CPU cache


class Vocabulary:
    """The first `restrict_vocab` keys of some vectors. Case variants resolve to the first of them.

    Attributes
    ----------
    wv : KeyedVectors
        Shares the caller's vectors but has its own keys and norms, so the caller's are never modified.
    canonical_indices : numpy.ndarray
        For each index, the index of its first case variant.
    composition_vectors : KeyedVectors or None
        The caller's vectors, if `compose` is true.
    """

    def __init__(
        self,
        wv: KeyedVectors,
        restrict_vocab: int | None = DEFAULT_RESTRICT_VOCAB,
        case_insensitive: bool = True,
        compose: bool = False,
    ) -> None:
        if not isinstance(wv, KeyedVectors):
            raise TypeError(f"expected KeyedVectors, such as model.wv, got {type(wv).__name__}")
        if restrict_vocab is not None and restrict_vocab < 1:
            raise ValueError(f"restrict_vocab must be positive or None, got {restrict_vocab}")
        self._case_insensitive = case_insensitive
        self.composition_vectors = wv if compose else None
        keys = wv.index_to_key[:restrict_vocab]
        self.wv = KeyedVectors(wv.vector_size)
        self.wv.index_to_key = folded = list(map(self._fold_case, keys))
        self.wv.vectors = np.asarray(wv.vectors[: len(keys)])
        self.wv.norms = compute_finite_norms(self.wv.vectors, keys)
        self.wv.key_to_index = dict(zip(reversed(folded), reversed(range(len(folded))), strict=True))
        self.canonical_indices = lookup_indices(folded, self.wv.key_to_index)

    def get_indices(self, items: Sequence[Sequence[str]]) -> np.ndarray:
        """Return the index of each word of each item, or -1 for an out-of-vocabulary word."""
        indices = {word: self.wv.key_to_index.get(self._fold_case(word), -1) for word in set().union(*items)}
        return np.array([[indices[word] for word in item] for item in items], int)

    def get_unit_vectors(self, indices: np.ndarray) -> np.ndarray:
        """As in gensim, a zero vector becomes NaN."""
        with np.errstate(invalid="ignore"):
            return self.wv.vectors[indices] / self.wv.norms[indices, None]

    def _fold_case(self, key: Any) -> Any:
        return key.upper() if self._case_insensitive and isinstance(key, str) else key


def score_pairs(vocabulary: Vocabulary, pairs: Sequence[RatedPair]) -> np.ndarray:
    """Return the cosine similarity of each pair."""
    if (wv := vocabulary.composition_vectors) is not None:
        first, second = (embed(wv, [str(pair[side]) for pair in pairs]) for side in (0, 1))
        return np.where(first.any(axis=1) & second.any(axis=1), np.einsum("ij,ij->i", first, second), np.nan)
    indices = vocabulary.get_indices([pair[:2] for pair in pairs])
    keys, similarity = vocabulary.wv.index_to_key, vocabulary.wv.similarity
    # One call per pair is fast enough, and has gensim's rounding, so that near ties get the same ranks.
    return np.array([similarity(keys[i], keys[j]) if min(i, j) >= 0 else np.nan for i, j in indices], float)


def score_analogies(vocabulary: Vocabulary, questions: Sequence[Question]) -> np.ndarray:
    """Return the outcome of each question: 1 if it is answered correctly, and 0 if not."""
    indices = vocabulary.get_indices(questions).reshape(-1, 4)
    is_covered = (indices >= 0).all(axis=1)
    outcomes = np.full(len(indices), np.nan)
    if is_covered.any():
        batches = _iter_batches(indices[is_covered])
        outcomes[is_covered] = np.concatenate([_score_batch(vocabulary, batch) for batch in batches])
    return outcomes


def _iter_batches(indices: np.ndarray) -> Iterator[np.ndarray]:
    if len(np.unique(indices)) <= MAX_BATCH_WORDS:
        yield indices
    else:
        for half in np.array_split(indices, 2):
            yield from _iter_batches(half)


def _score_batch(vocabulary: Vocabulary, indices: np.ndarray) -> np.ndarray:
    words = np.unique(indices)
    questions, unit_vectors = np.searchsorted(words, indices), vocabulary.get_unit_vectors(words)
    tolerance = 100 * np.finfo(unit_vectors.dtype).eps

    # Only case variants of the batch's words can be expected answers or excluded inputs.
    is_variant = np.isin(vocabulary.canonical_indices, words)
    variants, distractors = np.flatnonzero(is_variant), np.flatnonzero(~is_variant)
    cosines = unit_vectors @ vocabulary.get_unit_vectors(variants).T
    variant_words = np.searchsorted(words, vocabulary.canonical_indices[variants])
    answer_scores, distractor_scores = _score_case_variants(cosines, variant_words, questions, tolerance)

    for block in make_slices(len(distractors), CANDIDATE_BLOCK_SIZE):
        undecided = np.flatnonzero(distractor_scores <= answer_scores + tolerance)
        if not len(undecided):
            break
        cosines = unit_vectors @ vocabulary.get_unit_vectors(distractors[block]).T
        bounds = _compute_score_bounds(cosines, questions[undecided])
        undecided = undecided[~(bounds < answer_scores[undecided] - 2 * tolerance)]
        for chunk, scores in _iter_candidate_scores(cosines, questions, undecided):
            distractor_scores[chunk] = np.fmax(distractor_scores[chunk], np.fmax.reduce(scores, axis=1))

    is_correct = answer_scores > distractor_scores
    for i in np.flatnonzero(~(np.abs(answer_scores - distractor_scores) > tolerance)):  # a near tie, or NaN
        is_correct[i] = _score_with_gensim(vocabulary, indices[i])
    return is_correct


def _compute_score_bounds(cosines: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """Return an upper bound on each question's score over all columns. Many questions share `a` and `b`."""
    a, b, c, _ = questions.T
    pairs, pair_indices = np.unique(a * len(cosines) + b, return_inverse=True)
    max_offsets = np.empty(len(pairs), cosines.dtype)
    for chunk in make_slices(len(pairs), MAX_CHUNK_SCORES // CANDIDATE_BLOCK_SIZE):
        first, second = np.divmod(pairs[chunk], len(cosines))
        max_offsets[chunk] = (cosines[second] - cosines[first]).max(axis=1)
    return max_offsets[pair_indices] + cosines.max(axis=1)[c]


def _score_case_variants(
    cosines: np.ndarray, variant_words: np.ndarray, questions: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of each question's answer (NaN to defer to gensim) and of its best distractor."""
    is_variant_of = np.arange(len(cosines))[:, None] == variant_words
    answer_scores, distractor_scores = np.empty((2, len(questions)), cosines.dtype)
    for chunk, scores in _iter_candidate_scores(cosines, questions, np.arange(len(questions))):
        a, b, c, d = is_variant_of[questions[chunk].T]
        is_input = a | b | c
        best_scores = np.fmax.reduce(scores, axis=1, where=d & ~is_input, initial=np.nan)
        higher_input_counts = np.count_nonzero(
            is_input & (scores >= best_scores[:, None] - tolerance), axis=1
        )
        answer_scores[chunk] = np.where(higher_input_counts >= GENSIM_TOPN, np.nan, best_scores)
        distractor_scores[chunk] = np.fmax.reduce(scores, axis=1, where=~(is_input | d), initial=-np.inf)
    return answer_scores, distractor_scores


def _iter_candidate_scores(
    cosines: np.ndarray, questions: np.ndarray, selected: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield chunks of the `selected` question indices, with their scores for every column of `cosines`."""
    for chunk_slice in make_slices(len(selected), max(1, MAX_CHUNK_SCORES // cosines.shape[1])):
        chunk = selected[chunk_slice]
        a, b, c, _ = questions[chunk].T
        scores = cosines[b]
        scores += cosines[c]
        scores -= cosines[a]
        yield chunk, scores


def _score_with_gensim(vocabulary: Vocabulary, indices: np.ndarray) -> bool:
    """Score one question with gensim's arithmetic, so that ties break as they do in gensim."""
    a, b, c, d = (vocabulary.wv.index_to_key[index] for index in indices)
    with np.errstate(invalid="ignore"):
        neighbors = [word for word, _ in vocabulary.wv.most_similar([b, c], [a], topn=GENSIM_TOPN)]
    candidates = [word for word in neighbors if word not in (a, b, c)]
    return d in (candidates[:1] or neighbors[-1:])
