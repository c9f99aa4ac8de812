"""The initial weights of a model: random, or copied from pretrained vectors."""

import logging

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus.tokenization import Tokenization
from gensim_lexicon.lexicon.normalization import get_tokenization
from gensim_lexicon.lexicon.terms import index_case_variants
from gensim_lexicon.training.kernel_inputs import HuffmanPaths
from gensim_lexicon.utils.arrays import allocate_aligned, compute_row_norms, make_slices, normalize_rows
from gensim_lexicon.utils.threads import run_parallel

logger = logging.getLogger(__name__)

CHUNK_FLOATS = 1 << 19
OUTPUT_SCALE = 0.25
# A frequent vector is among this fraction of its matrix, and has this count per epoch after subsampling.
FREQUENT_FRACTION, MIN_FREQUENT_COUNT = 1 / 30, 1000
RARE_COUNT = 20  # per epoch
FREQUENT_WORD_NORM, FREQUENT_NODE_NORM = 0.4, 0.7  # initial norms of frequent output vectors
FULL_NODE_NORM_TOKENS = 100_000  # per epoch. With fewer, training would not outweigh the full initial norm.
MIN_PRETRAINED_TOKEN_FRACTION = 0.8  # lower coverage is logged as a warning


def make_input_vectors(
    shape: tuple[int, int], existing: np.ndarray | None, seed: int | None, workers: int
) -> np.ndarray:
    """Return gensim's random initial vectors in an aligned matrix. As in gensim, `existing` rows are kept."""
    matrix, seed_sequence = allocate_aligned(shape), np.random.SeedSequence(seed)

    def fill_chunk(span: slice) -> None:
        # Each chunk jumps to its offset in one random stream, so the result does not depend on `workers`.
        chunk = matrix.reshape(-1)[span]
        bit_generator = np.random.PCG64(seed_sequence).advance(span.start // 2)  # one draw gives two floats
        np.random.Generator(bit_generator).random(dtype=np.float32, out=chunk)
        chunk -= 0.5
        chunk /= shape[1] / 2

    run_parallel(fill_chunk, make_slices(matrix.size, CHUNK_FLOATS), workers)
    if existing is not None:
        matrix[: len(existing)] = existing
    return matrix


def initialize_output_vectors(
    outputs: np.ndarray, inputs: np.ndarray, subsampled_counts: np.ndarray, workers: int
) -> None:
    """Set each output vector to a multiple of its word's input vector. gensim sets them to zero.

    With both matrices near zero, early training is spent leaving that saddle point. A larger initial norm
    shortens this phase, but is noise until training outweighs it. So only the most frequent words get one.
    """
    spans = make_slices(len(inputs), CHUNK_FLOATS // inputs.shape[1] + 1)
    run_parallel(
        lambda span: np.multiply(inputs[span], np.float32(OUTPUT_SCALE), out=outputs[span]), spans, workers
    )
    norm = FREQUENT_WORD_NORM * _compute_rarity_factor(subsampled_counts)
    _scale_frequent_vectors(outputs, subsampled_counts, norm)


def initialize_node_vectors(
    nodes: np.ndarray, inputs: np.ndarray, subsampled_counts: np.ndarray, paths: HuffmanPaths
) -> None:
    """The same for a Huffman tree: each node points from the words of one subtree to those of the other."""
    assert paths.starts is not None and paths.steps is not None
    node_indices, bits = np.divmod(paths.steps[: paths.starts[-1]], 2)
    weights = (1 - 2.0 * bits) / np.sqrt(np.bincount(node_indices))[node_indices]
    shape = len(nodes), len(inputs)
    node_by_word = sparse.csc_array((weights.astype(np.float32), node_indices, paths.starts), shape)
    np.multiply(node_by_word @ inputs, np.float32(OUTPUT_SCALE), out=nodes)
    node_counts = (node_by_word != 0) @ subsampled_counts
    size_factor = min(1, node_counts.max() / FULL_NODE_NORM_TOKENS) ** 2
    norm = FREQUENT_NODE_NORM * _compute_rarity_factor(subsampled_counts) * size_factor
    _scale_frequent_vectors(nodes, node_counts, norm)


def copy_pretrained_vectors(source: KeyedVectors, target: KeyedVectors) -> None:
    """Copy the vectors of `source` to the matching words of `target`."""
    source_indices = match_pretrained_words(source, target)
    log_pretrained_coverage(source_indices, target)
    target.vectors[source_indices >= 0] = source.vectors[source_indices[source_indices >= 0]]


def match_pretrained_words(source: KeyedVectors, target: KeyedVectors) -> np.ndarray:
    """Return the index in `source` of each word of `target`, or -1.

    Raw text is lowercased, so its words match the first, and so most frequent, key in any case: "haus"
    matches "Haus". Pretokenized words match another case only if there is no exact match.
    """
    tokenization = get_tokenization(target)
    variants = index_case_variants(source.index_to_key, (tokenization or Tokenization()).get_tokenizer())
    words, missing = target.index_to_key, len(source)
    lowercased = [word.lower() if isinstance(word, str) else word for word in words]
    indices = np.array(
        [min(source.key_to_index.get(w, missing), variants.get(w, missing)) for w in lowercased]
    )
    if not tokenization or get_tokenization(source):
        exact = np.array([source.key_to_index.get(word, missing) for word in words])
        indices = np.where(exact < missing, exact, indices)
    if (indices == missing).all():
        raise ValueError(
            f"the pretrained vectors have none of the corpus's words: their first keys are "
            f"{source.index_to_key[:3]}, and the vocabulary's are {target.index_to_key[:3]}"
        )
    return np.where(indices < missing, indices, -1)


def log_pretrained_coverage(source_indices: np.ndarray, target: KeyedVectors) -> None:
    """Log how many words and tokens have a pretrained vector, and add a lifecycle event to `target`."""
    counts, is_matched = target.expandos["count"], source_indices >= 0
    matched, word_count = int(np.count_nonzero(is_matched)), len(source_indices)
    fraction = float(counts[is_matched].sum() / max(counts.sum(), 1))
    message = (
        f"pretrained vectors match {matched:,} of {word_count:,} words, and {fraction:.1%} of their tokens"
    )
    logger.log(logging.INFO if fraction >= MIN_PRETRAINED_TOKEN_FRACTION else logging.WARNING, message)
    event = {"msg": message, "matched": matched, "words": word_count, "token_share": fraction}
    target.add_lifecycle_event("initial_vectors", logging.NOTSET, **event)


def _compute_rarity_factor(counts: np.ndarray) -> float:
    """A large initial norm helps if most words are rare. If all are frequent, it only adds noise."""
    return min(1, RARE_COUNT / max(float(np.median(counts)), 1)) ** 2


def _scale_frequent_vectors(matrix: np.ndarray, counts: np.ndarray, min_norm: float) -> None:
    """Below 100 dimensions the noise interferes more, so `min_norm` is scaled by sqrt(vector_size / 100)."""
    frequent = np.argsort(-counts, kind="stable")[: int(len(matrix) * FREQUENT_FRACTION)]
    frequent = frequent[counts[frequent] >= MIN_FREQUENT_COUNT]
    norms = np.maximum(min_norm * min(1, matrix.shape[1] / 100) ** 0.5, compute_row_norms(matrix[frequent]))
    matrix[frequent] = normalize_rows(matrix[frequent]) * norms[:, None]
