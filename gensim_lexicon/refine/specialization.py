"""Semantic specialization of word vectors with a lexicon's pairs: retrofitting and ATTRACT-REPEL."""

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.lexicon import (
    Lexicon,
    LexiconLike,
    NoPairsError,
    Relation,
    Relations,
    Threshold,
    as_lexicon,
)
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.refine.vectors import build_keyed_vectors, copy_unit_vectors
from gensim_lexicon.utils.arrays import make_slices, normalize_rows
from gensim_lexicon.utils.validation import check_integer, check_number

MINIBATCH_SIZE = 50  # pairs. Each word's hard negative is chosen from its mini-batch.
MINIBATCHES_PER_STEP = 8
ADAGRAD_INITIAL_ACCUMULATOR = 0.1


def retrofit(
    wv: KeyedVectors,
    lexicon: LexiconLike,
    *,
    strength: float = 0.25,
    threshold: Threshold = None,
    relations: Relations = None,
    iterations: int = 10,
) -> KeyedVectors:
    """Move each word toward its paraphrases (Faruqui et al. 2015).

    A word becomes the weighted mean of its own unit vector, and of the mean of its paraphrases' new vectors.

    Parameters
    ----------
    wv : KeyedVectors
        The vectors, which are not modified.
    lexicon : Lexicon, dict or path
        The paraphrases. Each pair is used in both directions.
    strength : float
        The weight of the paraphrases, relative to 1 for the word. The published value is 1, which improves
        similarity further and lowers analogy accuracy.
    threshold, relations : optional
        Which pairs to use, as for :class:`LexiconWord2Vec`.
    iterations : int
        The number of updates of every word.

    Returns
    -------
    KeyedVectors
        The same words. Those in no pair keep their directions.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["sofa", "couch"], [[1, 0], [0, 1]])
    >>> print(f'{retrofit(wv, {"sofa": ["couch"]}).similarity("sofa", "couch"):.2f}')
    0.38
    """
    check_number("strength", strength)
    iterations = check_integer("iterations", iterations)
    vectors = copy_unit_vectors(wv)
    graph = _build_pair_graph(wv, as_lexicon(lexicon), threshold, relations)
    paired = np.flatnonzero(np.diff(graph.indptr))
    weights = graph[paired][:, paired]
    degrees = np.diff(weights.indptr)
    weights.data *= np.repeat(strength / (1 + strength) / degrees, degrees)
    updated = vectors[paired]
    anchors = updated / np.float32(1 + strength)
    for _ in range(iterations):
        updated = weights @ updated
        updated += anchors
    vectors[paired] = updated
    return build_keyed_vectors(vectors, wv)


def attract_repel(
    wv: KeyedVectors,
    lexicon: LexiconLike,
    *,
    threshold: Threshold = None,
    relations: Relations = None,
    attract_margin: float = 0.6,
    repel_margin: float = 0.0,
    alpha: float = 0.05,
    epochs: int = 5,
    seed: int = 1,
) -> KeyedVectors:
    """Attract paraphrases and repel Exclusion pairs, such as antonyms (Mrkšić et al. 2017).

    It improves similarity far more than :func:`retrofit`, and loses most of the analogy accuracy.

    Parameters
    ----------
    wv : KeyedVectors
        The vectors, which are not modified.
    lexicon : Lexicon, dict or path
        The pairs. Every Exclusion pair repels, whatever its score, and is not also attracted.
    threshold, relations : optional
        Which pairs to attract, as for :class:`LexiconWord2Vec`.
    attract_margin : float
        A word's cosine with its paraphrase should exceed that with its nearest negative example by this much.
        The negative examples are the words of the other pairs in a random mini-batch.
    repel_margin : float
        A word's cosine with its antonym should be below that with its farthest negative example by this much.
    alpha : float
        AdaGrad's learning rate.
    epochs : int
        The number of passes over the pairs.
    seed : int
        Seeds the order of the pairs, and therefore the negative examples.

    Returns
    -------
    KeyedVectors
        The same words, with unit vectors. Those in no pair keep their directions.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["hot", "cold", "table"], [[1, 0.1], [1, -0.1], [0, 1]])
    >>> apart = attract_repel(wv, Lexicon.from_pairs([("hot", "cold", None, "antonym")]))
    >>> bool(apart.similarity("hot", "cold") < wv.similarity("hot", "cold"))
    True
    """
    margins = check_number("attract_margin", attract_margin), check_number("repel_margin", repel_margin)
    epochs, vectors = check_integer("epochs", epochs), copy_unit_vectors(wv)
    constraints = _select_constraints(wv, as_lexicon(lexicon), threshold, relations)
    optimizer, rng = _SphericalAdaGrad(vectors, check_number("alpha", alpha)), np.random.default_rng(seed)
    for _ in range(epochs):
        steps = [
            (minibatches, sign, margin)
            for pairs, sign, margin in zip(constraints, (1, -1), margins, strict=True)
            for minibatches in _make_minibatches(pairs, len(wv), rng)
        ]
        for index in rng.permutation(len(steps)):
            optimizer.update(*steps[index])
    return build_keyed_vectors(vectors, wv)


def _build_pair_graph(
    wv: KeyedVectors, lexicon: Lexicon, threshold: Threshold, relations: Relations
) -> sparse.csr_array:
    """Return the symmetric adjacency matrix of the accepted pairs. "a b" also matches the key ``a_b``."""
    matcher = create_matcher(wv, lexicon, threshold, relations)
    assert matcher is not None
    return matcher.bind(wv).to_adjacency()


def _select_constraints(
    wv: KeyedVectors, lexicon: Lexicon, threshold: Threshold, relations: Relations
) -> list[np.ndarray]:
    """Return the index pairs to attract and those to repel. One of the two may be empty."""
    graphs, errors = [], []
    for settings in ((threshold, relations), (-np.inf, Relation.EXCLUSION)):
        try:
            graphs.append(_build_pair_graph(wv, lexicon, *settings))
        except NoPairsError as error:
            graphs.append(sparse.csr_array((len(wv), len(wv)), dtype=np.float32))
            errors.append(error)
    attract, repel = graphs
    requires_paraphrases = threshold is not None or relations is not None
    if len(errors) == 2 or (requires_paraphrases and not attract.nnz):
        raise errors[0]
    return [np.column_stack(sparse.triu(graph).nonzero()) for graph in (attract > repel, repel)]


def _make_minibatches(pairs: np.ndarray, word_count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffle `pairs` into arrays of shape (n, MINIBATCH_SIZE, 2), padded with random self-pairs."""
    padding = rng.integers(word_count, size=-len(pairs) % MINIBATCH_SIZE).repeat(2).reshape(-1, 2)
    minibatches = np.concatenate([rng.permutation(pairs), padding]).reshape(-1, MINIBATCH_SIZE, 2)
    return [minibatches[step] for step in make_slices(len(minibatches), MINIBATCHES_PER_STEP)]


class _SphericalAdaGrad:
    """AdaGrad on the unit sphere for the hinge loss, with one accumulator per vector."""

    def __init__(self, vectors: np.ndarray, alpha: float) -> None:
        self.vectors, self.alpha = vectors, alpha
        self.accumulators = np.full(len(vectors), ADAGRAD_INITIAL_ACCUMULATOR, np.float32)

    def update(self, minibatches: np.ndarray, sign: int, margin: float) -> None:
        """Take one step. `sign` is 1 to attract the pairs, and -1 to repel them."""
        words = minibatches.reshape(len(minibatches), -1)
        batch_vectors = self.vectors[words]
        indices, inverse = np.unique(words, return_inverse=True)
        cosines = batch_vectors @ batch_vectors.swapaxes(1, 2)
        anchor, partner, negative = _find_margin_violations(words, cosines, sign, margin)
        # The loss is sign * (anchor . negative - anchor . partner), and each factor's gradient is the other.
        left, right = inverse.ravel()[np.r_[anchor, anchor]], inverse.ravel()[np.r_[partner, negative]]
        signs = np.repeat(np.array([sign, -sign], np.float32), len(anchor))
        entries = np.tile(signs, 2), (np.r_[left, right], np.r_[right, left])
        vectors = self.vectors[indices]
        directions = sparse.csr_array(entries, (len(indices), len(indices))) @ vectors
        directions -= np.einsum("ij,ij->i", directions, vectors)[:, None] * vectors  # onto the tangent space
        self.accumulators[indices] += np.einsum("ij,ij->i", directions, directions) / vectors.shape[1]
        vectors += directions * (self.alpha / np.sqrt(self.accumulators[indices]))[:, None]
        normalize_rows(vectors)
        is_paired = np.isin(indices, minibatches[minibatches[..., 0] != minibatches[..., 1]])
        self.vectors[indices[is_paired]] = vectors[is_paired]


def _find_margin_violations(
    words: np.ndarray, cosines: np.ndarray, sign: int, margin: float
) -> tuple[np.ndarray, ...]:
    """Return the flat positions of each word with a positive loss, its partner and its hard negative."""
    columns = np.arange(words.shape[1])
    partners = words[:, columns ^ 1]
    is_same_pair = (words[:, None] == words[..., None]) | (words[:, None] == partners[..., None])
    scores = np.where(is_same_pair, -np.inf, sign * cosines)
    losses = margin + scores.max(axis=2) - sign * cosines[:, columns, columns ^ 1]
    anchor = np.flatnonzero((losses > 0) & (words != partners))
    return anchor, anchor ^ 1, anchor - anchor % len(columns) + scores.argmax(axis=2).ravel()[anchor]
