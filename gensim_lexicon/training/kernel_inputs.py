"""The validated inputs of the word2vec kernel, which does no bounds checks."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gensim_lexicon.kernels.alias import build_alias_table
from gensim_lexicon.lexicon import Binding
from gensim_lexicon.training.edges import EdgeTable
from gensim_lexicon.training.subwords import SubwordTable
from gensim_lexicon.utils.arrays import compute_offsets

MAX_FLOAT32 = float(np.finfo(np.float32).max)
MAX_KEEP_THRESHOLD = 2**32 - 1  # a word with this threshold, or gensim `sample_int`, is never subsampled

# Limits of injection="balanced".
MAX_INJECTED_PER_TOKEN = 0.5  # the expected number of paraphrases injected at one occurrence of a word
MAX_INJECTION_RATIO = 0.5  # of a word's expected injections to its own occurrences
MIN_INJECTION_BUDGET = 30  # injections per epoch that even the rarest word is allowed


@dataclass(frozen=True)
class HuffmanPaths:
    """The path from the root of the Huffman tree to word j is `steps[starts[j]:starts[j + 1]]`."""

    starts: np.ndarray | None = None
    steps: np.ndarray | None = None  # 2 * node index + code bit
    max_length: int = 0


@dataclass(frozen=True)
class ParaphraseTable:
    """The sorted paraphrases of word j are `words[starts[j]:starts[j + 1]]`.

    All of them are excluded from the negative samples, whether or not they are injected.
    """

    starts: np.ndarray | None = None
    words: np.ndarray | None = None
    probabilities: np.ndarray | None = None  # of injecting each paraphrase at an occurrence of its word
    max_length: int = 0
    average: bool = False  # CBOW: a word and its injected paraphrases are averaged into one context term


@dataclass(frozen=True)
class KernelInputs:
    vectors: np.ndarray  # input vectors
    word_outputs: np.ndarray | None  # output vectors for negative sampling: gensim's syn1neg
    node_outputs: np.ndarray | None  # output vectors for hierarchical softmax: gensim's syn1
    lock_factors: np.ndarray | None  # scale the updates of each input vector
    keep_thresholds: np.ndarray  # a token is kept if a random uint32 is at most its word's threshold
    token_frequencies: np.ndarray  # each word's count after subsampling, divided by the count of all tokens
    negative_table: np.ndarray | None  # the alias table of the negative sampling distribution
    paths: HuffmanPaths
    paraphrases: ParaphraseTable
    subwords: SubwordTable
    window: int
    negative: int
    skip_gram: bool
    cbow_mean: bool  # CBOW: average the context terms instead of summing them
    shrink_windows: bool  # draw each window's radius uniformly from 1 to `window`
    edges: EdgeTable = field(default_factory=EdgeTable)

    @property
    def mean_context_size(self) -> int:
        """The expected number of context words of a target in a long sentence."""
        return self.window + 1 if self.shrink_windows else 2 * self.window

    @property
    def supports_minibatches(self) -> bool:
        """With hierarchical softmax, only CBOW without negative sampling does."""
        return not (self.paths.max_length and (self.negative or self.skip_gram))


def build_paraphrase_table(
    binding: Binding | None, injection: str, occurrences: np.ndarray
) -> ParaphraseTable:
    """Compute the injection probabilities. `occurrences` is each word's count after subsampling."""
    if binding is None or not len(binding.indices):
        return ParaphraseTable()
    degrees = np.diff(binding.indptr)
    if injection == "full":
        probabilities = np.ones(len(binding.indices))
    elif injection == "fuzzy":
        probabilities = binding.strengths
    else:
        probabilities = _compute_balanced_probabilities(degrees, binding.indices, occurrences)
    return ParaphraseTable(
        starts=np.ascontiguousarray(binding.indptr, np.int64),
        words=np.ascontiguousarray(binding.indices, np.int32),
        probabilities=np.ascontiguousarray(probabilities, np.float32),
        max_length=int(degrees.max()),
        average=injection == "balanced",
    )


def _compute_balanced_probabilities(
    degrees: np.ndarray, paraphrases: np.ndarray, occurrences: np.ndarray
) -> np.ndarray:
    """Limit injection so that it dominates neither a word's contexts nor a paraphrase's updates."""
    words = np.repeat(np.arange(len(degrees)), degrees)
    in_degrees = np.bincount(paraphrases)[paraphrases]
    budgets = np.maximum(MAX_INJECTION_RATIO * occurrences[paraphrases], MIN_INJECTION_BUDGET) / in_degrees
    return np.minimum(MAX_INJECTED_PER_TOKEN / degrees[words], budgets / np.maximum(occurrences[words], 1))


def build_huffman_paths(points: Any, codes: Any, word_count: int) -> HuffmanPaths:
    """Validate and pack gensim's Huffman tree, which has a `point` and a `code` array for each word."""
    try:
        lengths = [len(point) for point in points]
        nodes, bits = np.concatenate(points), np.concatenate(codes)
        is_valid = (
            len(lengths) == word_count
            and lengths == [len(code) for code in codes]
            and nodes.ndim == bits.ndim == 1
            and ((nodes >= 0) & (nodes < word_count)).all()
        )
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"hs=1 requires a Huffman tree of the {word_count} vocabulary words, but their point and code "
            "arrays are missing or inconsistent: call model.create_binary_tree()"
        )
    starts = compute_offsets(lengths).astype(np.int64)
    steps = np.pad(2 * nodes + (bits != 0), (0, 16))  # the kernel reads up to a SIMD vector past a path
    return HuffmanPaths(starts, steps.astype(np.uint32), max(lengths))


def build_negative_table(counts: np.ndarray, exponent: float) -> np.ndarray:
    return build_alias_table(compute_negative_weights(counts, exponent))


def compute_negative_weights(counts: np.ndarray, exponent: float) -> np.ndarray:
    """Return the unnormalized probability of drawing each word as a negative sample."""
    with np.errstate(over="ignore"):
        weights = np.power(counts, float(exponent), where=counts > 0, out=np.zeros(len(counts)))
    if len(counts) and not 0 < weights.sum() < np.inf:
        raise ValueError(
            f"the word counts raised to ns_exponent={exponent} sum to {weights.sum():g}; "
            "expected a positive, finite sum"
        )
    return weights


def check_weights(name: str, weights: Any, shape: tuple[int, int]) -> np.ndarray:
    """Validate a weight matrix and return it without copying, since training updates it in place."""
    if not isinstance(weights, np.ndarray) or weights.shape != shape:
        actual = f"shape {weights.shape}" if isinstance(weights, np.ndarray) else type(weights).__name__
        raise ValueError(f"{name} must be an array of shape {shape}, got {actual}")
    if weights.dtype != np.float32 or not (weights.flags.c_contiguous and weights.flags.aligned):
        raise ValueError(
            f"{name} must be contiguous float32, got {weights.dtype} with strides {weights.strides}: "
            f"set it to np.array({name}, 'float32', order='C')"
        )
    if not weights.flags.writeable:
        raise ValueError(f'{name} is read-only. To train a memory-mapped model, load it with mmap="c".')
    return weights


def check_lock_factors(name: str, lock_factors: Any, row_count: int) -> np.ndarray:
    """Validate one of gensim's `lockf` arrays, and broadcast a single entry to all rows."""
    if np.size(lock_factors) == 1:
        return np.broadcast_to(check_word_values(name, np.ravel(lock_factors), 1, MAX_FLOAT32), row_count)
    return check_word_values(name, lock_factors, row_count, MAX_FLOAT32)


def check_word_values(name: str, values: Any, word_count: int, maximum: float) -> np.ndarray:
    """Return a float64 copy of `values`, which must hold one number from 0 to `maximum` per word."""
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}") from error
    if array.shape != (word_count,):
        raise ValueError(
            f"{name} must have one entry for each of {word_count} words, got shape {array.shape}"
        )
    invalid = np.flatnonzero(~((array >= 0) & (array <= maximum)))
    if len(invalid):
        raise ValueError(
            f"{name} must be from 0 to {maximum:g}, but entry {invalid[0]} is {array[invalid[0]]}"
        )
    return array
