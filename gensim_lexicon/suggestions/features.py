"""The ranker's features of a pair of terms. Each is symmetric in the two terms.

Below `compute_pair_features`, `left` and `right` index the list of distinct terms that occur in the pairs.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from gensim_lexicon.embedding.weighting import build_whitening_matrix
from gensim_lexicon.evaluation.neighbors import find_nearest_neighbors
from gensim_lexicon.suggestions.concordance import Concordance, Occurrences
from gensim_lexicon.suggestions.terms import WORD_SEPARATOR, IndexPairs, TermVectors, find_neighbor_pairs
from gensim_lexicon.utils.arrays import (
    compute_pair_products,
    compute_principal_axes,
    compute_row_norms,
    concatenate_ranges,
    make_slices,
    normalize_rows,
)

Features = dict[str, np.ndarray]

NEIGHBORHOOD_SIZE = 10
FUNCTION_WORD_COUNT = 100
REFERENCE_WORD_COUNT = 150
MAX_Z_SCORE = 5
MAX_OCCURRENCES_PER_TERM = 300
PAIR_BATCH_SIZE = 4096
# The maximum number of tokens between two terms, for each bin.
GAP_BINS = {"adjacent": 0, "one_apart": 1, "near": 5, "passage": 50, "document": 1000}
GAP_BIN_EDGES = np.array(list(GAP_BINS.values()))
# The ranker learned from prose, where adjacent words are seldom synonyms. Product titles and keyword lists
# do write "sofa couch", so these features are capped at their mean.
APPOSITION_FEATURES = ("text.adjacent", "text.both_orders")
MAX_COMPARED_CHARACTERS = 24


def compute_pair_features(terms: TermVectors, pairs: IndexPairs, concordance: Concordance | None) -> Features:
    """Features with the prefix "in." need input vectors, "out." output vectors too, and "text." the corpus.

    Cosines depend on `vector_size` and on training, so the vector and corpus features are z-scores, relative
    to the neighbor pairs of a fixed set of reference words.
    """
    positions = np.linspace(terms.frequent_count // 50, terms.frequent_count - 1, REFERENCE_WORD_COUNT)
    reference_words = np.unique(positions.astype(int))
    reference_pairs = find_neighbor_pairs(terms, reference_words, NEIGHBORHOOD_SIZE, slice(terms.word_count))
    indices, inverse = np.unique(np.hstack([pairs, reference_pairs]), return_inverse=True)
    left, right = inverse.reshape(2, -1)
    keys, pair_count = [terms.keys[index] for index in indices.tolist()], len(pairs.left)
    raw = _compute_vector_features(terms, indices, left, right)
    if concordance:
        raw |= _add_prefix("text.", _compute_corpus_features(concordance, keys, left, right))
    features = {name: _compute_z_scores(*np.split(values, [pair_count])) for name, values in raw.items()}
    for name in features.keys() & APPOSITION_FEATURES:
        features[name] = features[name].clip(max=0)

    left, right = left[:pair_count], right[:pair_count]
    features |= compute_string_features(
        [key.lower() if isinstance(key, str) else "" for key in keys], left, right
    )
    is_phrase, lemmas = indices >= terms.word_count, terms.lemma_indices
    phrase_ranks = np.searchsorted(-terms.counts[: terms.word_count], -terms.counts[indices])
    term_features = {
        "frequency_rank": np.log(10 + np.where(is_phrase, phrase_ranks, indices)),
        "inflected": lemmas[indices] != indices,
        "inflection_count": np.log(np.bincount(lemmas)[lemmas[indices]]),
    }
    if terms.output_vectors is not None:
        term_features["out.count"] = np.log(terms.counts[indices].clip(1))
    features |= _aggregate_term_features(term_features, left, right)
    features["induced"] = is_phrase[left].astype(int) + is_phrase[right]
    return features


def _compute_z_scores(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return ((values - reference.mean()) / (reference.std() + 1e-3)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)


def _add_prefix(prefix: str, features: Features) -> Features:
    return {prefix + name: values for name, values in features.items()}


def _aggregate_term_features(term_features: Features, left: np.ndarray, right: np.ndarray) -> Features:
    """Turn each feature of a term into two features of a pair: its minimum and its maximum."""
    features: Features = {}
    for name, values in term_features.items():
        features |= _compute_min_max(name, values[left], values[right])
    return features


def _compute_min_max(name: str, first: np.ndarray, second: np.ndarray) -> Features:
    return {f"{name}_min": np.minimum(first, second), f"{name}_max": np.maximum(first, second)}


def _compute_vector_features(
    terms: TermVectors, indices: np.ndarray, left: np.ndarray, right: np.ndarray
) -> Features:
    def compute_cosines(unit_vectors: np.ndarray) -> np.ndarray:
        return compute_pair_products(unit_vectors, left, unit_vectors, right)

    frequent = slice(terms.frequent_count)
    inputs, frequent_inputs = terms.input_vectors[indices], terms.input_vectors[frequent]
    neighbors, neighbor_cosines = find_nearest_neighbors(
        terms.input_vectors, indices, 2 * NEIGHBORHOOD_SIZE, frequent
    )
    neighbors, cosines = neighbors[:, :NEIGHBORHOOD_SIZE], compute_cosines(inputs)
    ranks = (
        np.log1p((neighbor_cosines[side] > cosines[:, None] + 1e-5).sum(axis=1)) for side in (left, right)
    )
    term_features = {
        "top_cosine": neighbor_cosines[:, 0],
        "density": neighbor_cosines.mean(axis=1),
        "generality": inputs @ frequent_inputs[:FUNCTION_WORD_COUNT].mean(axis=0),
        "norm": _compute_relative_norms(terms, indices),
    }
    input_features = {
        "cosine": cosines,
        **_compute_min_max("rank", *ranks),
        **_aggregate_term_features(term_features, left, right),
        "centroid_cosine": compute_cosines(normalize_rows(_compute_centroids(frequent_inputs, neighbors))),
        "whitened": compute_cosines(whiten_against_reference(inputs, frequent_inputs)),
        "inflection_cosine": _compute_inflection_cosines(terms, indices[left], indices[right]),
    }
    if terms.output_vectors is None:
        return _add_prefix("in.", input_features)

    # The dot product of an input vector and an output vector estimates how often two words co-occur.
    outputs, frequent_outputs = terms.output_vectors[indices], terms.output_vectors[frequent]
    output_centroids = _compute_centroids(frequent_outputs, neighbors)
    self_cooccurrences = np.einsum("ij,ij->i", frequent_inputs, frequent_outputs)
    term_features = {
        "self_cooccurrence": np.einsum("ij,ij->i", inputs, outputs),
        "neighbor_cooccurrence": np.einsum("ij,ij->i", inputs, output_centroids),
        "neighbor_similarity": np.einsum("ij,ij->i", outputs, output_centroids),
        "neighbor_self_cooccurrence": self_cooccurrences[neighbors].mean(axis=1),
        "generality": outputs @ frequent_outputs[:FUNCTION_WORD_COUNT].mean(axis=0),
    }
    output_features = {
        "cosine": compute_cosines(outputs),
        "whitened": compute_cosines(whiten_against_reference(outputs, frequent_outputs)),
        **_compute_min_max(
            "cooccurrence",
            compute_pair_products(inputs, left, outputs, right),
            compute_pair_products(outputs, left, inputs, right),
        ),
        **_aggregate_term_features(term_features, left, right),
        "syntax": compute_cosines(normalize_rows(inputs @ frequent_outputs[:FUNCTION_WORD_COUNT].T)),
        "output_syntax": compute_cosines(normalize_rows(outputs @ frequent_inputs[:FUNCTION_WORD_COUNT].T)),
    }
    return _add_prefix("in.", input_features) | _add_prefix("out.", output_features)


def _compute_centroids(vectors: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return ``vectors[neighbors].mean(axis=1)`` without allocating that three-dimensional array."""
    weights = np.full(neighbors.size, 1 / neighbors.shape[1], np.float32)
    offsets = np.arange(len(neighbors) + 1) * neighbors.shape[1]
    return sparse.csr_array((weights, neighbors.ravel(), offsets), (len(neighbors), len(vectors))) @ vectors


def whiten_against_reference(vectors: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Whiten `vectors` with the principal axes of `reference`, and L2-normalize them."""
    variances, axes = compute_principal_axes(reference)
    variances = variances.clip(1e-3 * variances.mean() + 1e-9)
    return normalize_rows(vectors @ build_whitening_matrix(axes, variances, symmetric=False))


def _compute_relative_norms(terms: TermVectors, indices: np.ndarray) -> np.ndarray:
    """Return the log norm minus its frequency bin's mean. A word with one narrow use has a large norm."""
    log_norms = np.log(terms.norms.clip(1e-9))
    bins = (4 * np.log1p(np.arange(len(log_norms)))).astype(int)
    log_norms -= (np.bincount(bins, log_norms) / np.bincount(bins).clip(1))[bins]
    return np.pad(log_norms, (0, 1)).take(indices, mode="clip")  # 0 for a phrase


def _compute_inflection_cosines(terms: TermVectors, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compare the sums of two terms' other inflections, such as "buys" + "buying" with "purchases"."""
    indices, inverse = np.unique([first, second], return_inverse=True)
    sums = terms.sum_inflections(terms.input_vectors, indices) - terms.input_vectors[indices]
    sums[compute_row_norms(sums) < 1e-3] = 0
    left, right = inverse.reshape(2, -1)
    return compute_pair_products(normalize_rows(sums), left, sums, right)


def _compute_corpus_features(
    concordance: Concordance, keys: Sequence[Hashable], left: np.ndarray, right: np.ndarray
) -> Features:
    """Synonyms share contexts but seldom co-occur. Antonyms and co-hyponyms do, as in "red, green"."""
    sample = concordance.find_occurrences(keys, MAX_OCCURRENCES_PER_TERM)
    occurrences, token_count = concordance.find_occurrences(keys), len(concordance.token_ids)
    counts = np.bincount(occurrences.term_indices, minlength=len(keys))
    sample_counts = np.bincount(sample.term_indices, minlength=len(keys))
    rarer, other = np.where(counts[left] <= counts[right], [left, right], [right, left])
    gaps = _count_gaps(sample, occurrences, rarer, other, token_count)
    bin_widths = 2 * np.diff(GAP_BIN_EDGES, prepend=-1)
    expected = sample_counts[rarer, None] * np.minimum(counts[other, None] / token_count * bin_widths, 1)
    features = dict(zip(GAP_BINS, np.log((gaps.sum(axis=1) + 0.5) / (expected + 0.5)).T, strict=True))
    features["both_orders"] = np.log1p(gaps[:, :, :2].sum(axis=2).min(axis=1))
    features["cooccurrence"] = np.sqrt(gaps[:, :, :3].sum(axis=(1, 2)) / (sample_counts[rarer] + 5))
    contexts = (concordance.count_contexts(sample, len(keys), [offset]) for offset in (-1, 1))
    cosines = (_compute_context_cosines(concordance, side, left, right) for side in contexts)
    return features | _compute_min_max("context_cosine", *cosines)


def _count_gaps(
    sample: Occurrences, occurrences: Occurrences, rarer: np.ndarray, other: np.ndarray, token_count: int
) -> np.ndarray:
    """Count the gaps from each sampled `rarer` to the nearest `other`, by pair, side and bin of GAP_BINS."""
    stride = 2 * token_count + 2 * GAP_BIN_EDGES[-1]  # puts other terms' occurrences beyond the last bin
    starts, ends = (
        np.r_[-stride, occurrences.term_indices * stride + positions, 2**62]
        for positions in (occurrences.starts, occurrences.ends)
    )
    bin_by_gap = GAP_BIN_EDGES.searchsorted(np.arange(GAP_BIN_EDGES[-1] + 2))
    sample_offsets = sample.term_indices.searchsorted(np.arange(rarer.max(initial=0) + 2))
    bin_count = len(GAP_BIN_EDGES) + 1
    counts = np.zeros((len(rarer), 2, bin_count), int)
    order = np.argsort(other, kind="stable")  # for cache locality in the binary searches
    for batch in make_slices(len(order), PAIR_BATCH_SIZE):
        pairs = order[batch]
        sizes = np.diff(sample_offsets)[rarer[pairs]]
        pair_indices = np.repeat(np.arange(len(pairs)), sizes)
        selected = concatenate_ranges(sample_offsets[rarer[pairs]], sizes)
        shift = (other[pairs] * stride)[pair_indices]
        start, end = shift + sample.starts[selected], shift + sample.ends[selected]
        following = starts.searchsorted(start)
        for side, gaps in enumerate([start - ends[following - 1], starts[following] - end]):
            cells = pair_indices * bin_count + bin_by_gap.take(gaps, mode="clip")
            counts[pairs, side] = np.bincount(cells, minlength=len(pairs) * bin_count).reshape(-1, bin_count)
    return counts[:, :, :-1]


def _compute_context_cosines(
    concordance: Concordance, counts: sparse.csr_array, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Compare the terms' context counts, with each context word weighted by its log inverse frequency."""
    counts.sum_duplicates()
    weights = np.log(len(concordance.token_ids) / concordance.counts.clip(1)).astype(np.float32)
    counts.data = np.sqrt(counts.data * weights[counts.indices])
    norms = np.sqrt(counts.multiply(counts).sum(axis=1)).clip(1e-6)
    batches = make_slices(len(left), PAIR_BATCH_SIZE)
    products = [counts[left[batch]].multiply(counts[right[batch]]).sum(axis=1) for batch in batches]
    return np.concatenate(products) / (norms[left] * norms[right])


def compute_string_features(strings: Sequence[str], left: np.ndarray, right: np.ndarray) -> Features:
    """Measure orthographic similarity. "lcs" is the longest common subsequence."""
    forward, backward = (_encode_code_points([string[::step] for string in strings]) for step in (1, -1))
    lengths = np.count_nonzero(forward, axis=1).clip(1)
    shorter, longer = np.minimum(lengths[left], lengths[right]), np.maximum(lengths[left], lengths[right])
    prefix, suffix = (
        np.minimum(np.logical_and.accumulate(codes[left] == codes[right], axis=1).sum(axis=1), shorter)
        for codes in (forward, backward)
    )
    lcs = _compute_lcs_lengths(forward[left], forward[right])
    word_lists = [WORD_SEPARATOR.split(string) for string in strings]
    is_phrase = np.array([len(words) > 1 for words in word_lists], bool)
    initials = _encode_code_points(
        ["".join(word[:1] for word in words) if len(words) > 1 else "\1" for words in word_lists]
    )
    first_ids, last_ids = (
        np.unique([words[i] for words in word_lists], return_inverse=True)[1] for i in (0, -1)
    )
    return {
        "length_min": np.log(shorter),
        "length_max": np.log(longer),
        "prefix": np.minimum(prefix, 5),
        "suffix": np.minimum(suffix, 4),
        "prefix_fraction": prefix / shorter,
        "suffix_fraction": suffix / shorter,
        "is_prefix": prefix == shorter,
        "is_suffix": suffix == shorter,
        "lcs_fraction_of_shorter": lcs / shorter,
        "lcs_fraction_of_longer": lcs / longer,
        "one_internal_edit": (longer - lcs == 1) & (prefix > 1) & (suffix > 0) & (shorter > 4),
        "phrases": is_phrase[left].astype(int) + is_phrase[right],
        "shared_word": (first_ids[left] == first_ids[right]) | (last_ids[left] == last_ids[right]),
        "initials": (initials[left] == forward[right]).all(axis=1)
        | (initials[right] == forward[left]).all(axis=1),
    }


def _encode_code_points(strings: Sequence[str]) -> np.ndarray:
    """Return a zero-padded row of code points for each string."""
    array = np.array(strings, f"U{MAX_COMPARED_CHARACTERS}")
    return array.view(np.uint32).reshape(len(strings), MAX_COMPARED_CHARACTERS)


def _compute_lcs_lengths(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compare rows with the bit-parallel LCS algorithm: one bit for each column of the usual table."""
    mask = (1 << MAX_COMPARED_CHARACTERS) - 1
    state, is_match = np.full(len(first), mask, np.uint32), np.zeros((len(first), 32), bool)
    for character in second.T[second.any(axis=0)]:
        np.equal(first, character[:, None], out=is_match[:, :MAX_COMPARED_CHARACTERS])
        matches = state & np.packbits(is_match, bitorder="little").view("<u4") * (character > 0)
        state = ((state + matches) | (state - matches)) & mask
    return MAX_COMPARED_CHARACTERS - np.unpackbits(state.view(np.uint8)).reshape(-1, 32).sum(
        axis=1, dtype=int
    )
