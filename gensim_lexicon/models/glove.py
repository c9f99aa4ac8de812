"""`GloVe`, and with a lexicon jointReps.

Words are assigned to groups round-robin, and a tile is the matrix entries between two groups. A tile's
vectors stay in cache while it trains, and threads on different tiles rarely share a vector.
"""

from __future__ import annotations

import logging
import math

import numpy as np
from scipy import sparse

from gensim_lexicon.corpus import Sentences
from gensim_lexicon.corpus.batches import allocate_array
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.kernels import builds
from gensim_lexicon.kernels.counting import count_tile_cells, fill_tiles
from gensim_lexicon.lexicon import (
    Binding,
    Coverage,
    LexiconLike,
    Relations,
    Threshold,
    as_lexicon,
    normalize_selection_settings,
    select_pairs,
)
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.models.cooccurrence import (
    DEFAULT_MEMORY_BYTES,
    CountModel,
    build_cooccurrence_matrix,
    compute_window_weights,
    read_indexed_corpus,
)
from gensim_lexicon.training.loop import make_progress_bar
from gensim_lexicon.utils.arrays import allocate_aligned
from gensim_lexicon.utils.threads import map_ordered
from gensim_lexicon.utils.validation import DivergenceError, check_integer, check_number, check_positive

logger = logging.getLogger(__name__)

CELLS_PER_TASK = 1 << 18
GROUP_BYTES = 1 << 19
MIN_GROUPS, MAX_GROUPS = 16, 1024  # permuting the tiles is the only shuffling, so there must be enough
# One matrix entry. The layout must match the kernel's struct.
CELL_DTYPE = np.dtype([("word", "u2"), ("context", "u2"), ("log_count", "f4"), ("weight", "f4")])
# Columns of `GloveWeights.extras`: the bias, AdaGrad's two accumulators, and the vector's squared norm.
BIAS, BIAS_ACCUMULATOR, VECTOR_ACCUMULATOR, SQUARED_NORM = range(4)


class GloVe(CountModel):
    """Fits the logarithms of co-occurrence counts by weighted least squares (Pennington et al. 2014).

    With a lexicon it is jointReps (Bollegala et al. 2016): each pair that co-occurs adds
    ``lexicon_weight / 2 * |word - context|**2`` to the loss.

    Parameters
    ----------
    sentences : iterable of lists of tokens, or RawText, optional
        The corpus.
    corpus_file : path, optional
        Alternatively, a file with one sentence per line and spaces between its tokens.
    vector_size : int
        The number of dimensions.
    window : int
        The maximum distance to a context word. One at distance d has the weight 1 / d.
    min_count : int
        Words with a lower count are removed from the text first.
    epochs : int
        Passes over the counts.
    alpha : float
        AdaGrad's learning rate.
    x_max, power : float
        A count x has the weight ``min(x / x_max, 1) ** power``. The paper's 100 suits billions of tokens.
    min_cooccurrence : float
        Smaller counts are dropped. 0.3 halves the number of entries, and so the time and memory.
    seed : int
        For the initial vectors and the order of the counts. With one worker it determines the result.
    workers : int
        The number of threads.
    lexicon : Lexicon, dict or path, optional
        The pairs whose distance is penalized.
    threshold, relations : optional
        Which of the pairs to use, as for :class:`LexiconWord2Vec`.
    lexicon_weight : float
        The weight of that penalty: the paper's λ.
    memory : int
        Bytes for the counts. Larger arrays are memory-mapped from temporary files.
    progress : bool, optional
        Show a progress bar. By default only terminals and notebooks get one.

    Attributes
    ----------
    wv : KeyedVectors
        The sums of the word and context vectors.
    loss_history : list of float
        The mean loss of an entry in each epoch.

    Examples
    --------
    >>> sentences = [["the", "cat", "purrs"], ["the", "kitten", "purrs"], ["a", "dog", "barks"]] * 5
    >>> model = GloVe(sentences, vector_size=8, epochs=10)
    >>> model.wv["cat"].shape, model.loss_history[-1] < model.loss_history[0]
    ((8,), True)
    """

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
        vector_size: int = 100,
        *,
        window: int = 15,
        min_count: int = 5,
        epochs: int = 25,
        alpha: float = 0.05,
        x_max: float = 10,
        power: float = 0.75,
        min_cooccurrence: float = 0,
        seed: int = 1,
        workers: int = 3,
        lexicon: LexiconLike | None = None,
        threshold: Threshold = None,
        relations: Relations = None,
        lexicon_weight: float = 3,
        memory: int = DEFAULT_MEMORY_BYTES,
        progress: bool | None = None,
    ) -> None:
        self.vector_size = check_integer("vector_size", vector_size)
        self.epochs = check_integer("epochs", epochs)
        self.alpha, self.x_max = check_positive("alpha", alpha), check_positive("x_max", x_max)
        self.power = check_number("power", power, 0, 2)
        self.min_cooccurrence = check_number("min_cooccurrence", min_cooccurrence)
        self.lexicon_weight = check_number("lexicon_weight", lexicon_weight, 0, 10**9)
        self.window, self.min_count, self.seed, self.workers = window, min_count, seed, workers
        self.lexicon = None if lexicon is None else as_lexicon(lexicon)
        self.threshold, self.relations = normalize_selection_settings(threshold, relations)
        if self.lexicon is not None:
            select_pairs(
                self.lexicon, threshold, relations
            )  # validates the settings before the corpus is read
        weights = self._fit_weights(self._build_tiles(sentences, corpus_file, memory), progress)
        word_vectors, context_vectors = map(weights.gather_by_word, weights.rows)
        self._set_vectors(self.wv, np.add(word_vectors, context_vectors, out=word_vectors))

    @property
    def coverage(self) -> Coverage | None:
        """The lexicon's pairs among these words, whether or not they co-occur. None without a lexicon.

        Examples
        --------
        >>> lexicon = {"cat": ["kitten", "feline"]}
        >>> GloVe([["cat", "and", "kitten"]], min_count=1, epochs=1, lexicon=lexicon).coverage.kept
        2
        """
        binding = self._bind_lexicon()
        return binding.coverage if binding else None

    def _bind_lexicon(self) -> Binding | None:
        matcher = create_matcher(self)
        return matcher.bind(self.wv) if matcher else None

    def _build_tiles(self, sentences: Sentences | None, corpus_file: FilePath | None, memory: int) -> Tiles:
        """The corpus, the matrix, the tiles and the weights are all large, so at most two exist at a time."""
        window_weights = compute_window_weights(self.window, "harmonic")
        corpus = read_indexed_corpus(sentences, corpus_file, self.min_count, self.workers, memory)
        self.wv, workers = corpus.vocabulary, int(self.workers)
        binding = self._bind_lexicon()
        matrix = build_cooccurrence_matrix(corpus, window_weights, workers, memory, self.min_cooccurrence)
        del corpus
        if not matrix.nnz:
            raise ValueError("no sentence has two words of the vocabulary, so there is nothing to count")
        group_count = choose_group_count(len(self.wv), self.vector_size)
        tiles = Tiles(matrix, binding, group_count, (self.x_max, self.power), workers, memory // 2)
        if binding and not tiles.lexicon_pair_count:
            raise ValueError(f"no pair of the lexicon occurs within `window={self.window}` in the corpus")
        return tiles

    def _fit_weights(self, tiles: Tiles, progress: bool | None) -> GloveWeights:
        rng = np.random.default_rng(self.seed)
        weights = GloveWeights(len(self.wv), self.vector_size, rng)
        kernel = builds.load_kernel(builds.choose_build(self.vector_size), "glove")

        def run_task(task: np.ndarray) -> float:
            return kernel.train_tiles(weights, tiles.cells, task, self.alpha, self.lexicon_weight)

        self.loss_history: list[float] = []
        with make_progress_bar(progress) as bar:
            for epoch in range(1, self.epochs + 1):
                weights.update_norms()
                with map_ordered(run_task, tiles.make_shuffled_tasks(rng), int(self.workers)) as losses:
                    loss = sum(losses) / len(tiles.cells)
                self.loss_history.append(loss)
                logger.info("epoch %i/%i done: loss %.5f", epoch, self.epochs, loss)
                if not math.isfinite(loss):
                    raise DivergenceError(
                        f"training diverged in epoch {epoch}: the loss is {loss}", self.alpha
                    )
                bar.set_description_str(f"epoch {epoch}/{self.epochs}", refresh=False)
                bar.update(epoch / self.epochs - bar.n)
        return weights


class GloveWeights:
    """Word i is ``rows[0, i % groups, i // groups]``, and context i has the same index in ``rows[1]``."""

    def __init__(self, word_count: int, vector_size: int, rng: np.random.Generator) -> None:
        self.word_count, self.groups = word_count, choose_group_count(word_count, vector_size)
        shape = (2, self.groups, math.ceil(word_count / self.groups))
        self.rows = allocate_aligned((math.prod(shape), vector_size)).reshape(*shape, vector_size)
        rng.random(dtype=np.float32, out=self.rows)
        self.rows -= 0.5
        self.rows /= vector_size
        self.extras = np.zeros((*shape, 4), np.float32)
        self.extras[..., [BIAS_ACCUMULATOR, VECTOR_ACCUMULATOR]] = 1

    def update_norms(self) -> None:
        self.extras[..., SQUARED_NORM] = np.einsum("...i,...i", self.rows, self.rows)

    def gather_by_word(self, grouped: np.ndarray) -> np.ndarray:
        """Return a copy of the word half or the context half of `rows` or `extras`, in vocabulary order."""
        indices = np.arange(self.word_count)
        return grouped[indices % self.groups, indices // self.groups]


class Tiles:
    """`table` has a row for each nonempty tile: its two groups, and its start and stop in `cells`."""

    def __init__(
        self,
        matrix: sparse.csr_array,
        binding: Binding | None,
        group_count: int,
        weighting: tuple[float, float],  # x_max and power
        workers: int,
        memory: int,
    ) -> None:
        sizes = count_tile_cells(matrix.indptr, matrix.indices, group_count)
        stops = np.cumsum(sizes).reshape(sizes.shape)
        starts, nonempty = stops - sizes, np.nonzero(sizes)
        self.table = np.column_stack([*nonempty, starts[nonempty], stops[nonempty]]).astype(np.int64)
        self.cells = allocate_array("GloVe's matrix entries (12 bytes each)", matrix.nnz, CELL_DTYPE, memory)
        no_pairs = np.zeros(matrix.shape[0] + 1, np.int64), np.zeros(0, np.int32)
        pair_starts, paraphrases = (binding.indptr, binding.indices) if binding else no_pairs

        def fill_group(group: int) -> int:
            arrays = matrix.indptr, matrix.indices, matrix.data, pair_starts, paraphrases
            return fill_tiles(*arrays, group, starts[group], self.cells, *weighting)

        with map_ordered(fill_group, range(group_count), workers) as pair_counts:
            self.lexicon_pair_count = sum(pair_counts)

    def make_shuffled_tasks(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Permute the rows of `table`, and split them into tasks of about `CELLS_PER_TASK` cells."""
        task_count = min(len(self.cells) // CELLS_PER_TASK + 1, len(self.table))
        return np.array_split(rng.permutation(self.table), task_count)


def choose_group_count(word_count: int, vector_size: int) -> int:
    group_count = min(max(4 * word_count * vector_size // GROUP_BYTES, MIN_GROUPS), MAX_GROUPS, word_count)
    return max(group_count, math.ceil(word_count / 2**16))  # a cell stores an index within a group in 16 bits
