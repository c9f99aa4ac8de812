"""`train_best`: the best-scoring combinations of the models and the refinements."""

import math
from collections.abc import Callable
from typing import Any

from gensim.models import KeyedVectors

from gensim_lexicon.corpus import CorpusLike
from gensim_lexicon.corpus.encoded import EncodedCorpus
from gensim_lexicon.lexicon import Lexicon, LexiconLike, Relations, Threshold, as_lexicon
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.models.fasttext import LexiconFastText
from gensim_lexicon.models.glove import GloVe
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.recipes.settings import BLEND_RULE
from gensim_lexicon.refine import attract_repel, blend, retrofit
from gensim_lexicon.refine.enrichment import collect_word_arrays, compute_enriched_vectors
from gensim_lexicon.refine.vectors import build_keyed_vectors
from gensim_lexicon.utils.validation import Goal, check_choice, check_integer, report_fixed_learning_rate

CBOW_SETTINGS: dict[str, Any] = {"window": 8, "negative": 25, "sample": 1e-4, "alpha": 0.05}


@report_fixed_learning_rate()
def train_best(
    corpus: CorpusLike,
    lexicon: LexiconLike | None = None,
    goal: Goal = "analogy",
    vector_size: int = 200,
    *,
    threshold: Threshold = None,
    relations: Relations = None,
    min_count: int = 5,
    epochs: int | None = None,
    seed: int = 1,
    workers: int = 3,
    progress: bool | None = None,
) -> KeyedVectors:
    """Train several models, blend them, and fit the result to a lexicon.

    Parameters
    ----------
    corpus : path, RawText or sentences
        Read once, as an :class:`EncodedCorpus`.
    lexicon : Lexicon, dict or path, optional
        The lexicon that enriches the blend.
    goal : {"analogy", "similarity"}
        "analogy" blends CBOW, subword CBOW and GloVe, and enriches them: good general-purpose vectors.
        "similarity" fits CBOW to the lexicon, at a cost in analogy accuracy. It needs a large lexicon
        with antonyms, and uses every pair unless there is a `threshold`.
    vector_size : int
        The dimensionality of each model, and of the result.
    threshold, relations : optional
        Which of the pairs to use, as for :class:`LexiconWord2Vec`.
    min_count : int
        Less frequent words get no vector.
    epochs : int, optional
        Epochs for CBOW and GloVe. The subword model gets a third as many. By default 15. For "analogy"
        and over 3 million tokens it is lower: 6 for 17 million.
    seed : int
        With one worker, the same seed gives the same result.
    workers : int
        The number of threads.
    progress : bool, optional
        Show progress bars. By default only terminals and notebooks get them.

    Returns
    -------
    KeyedVectors
        Only the vectors: training cannot be resumed, and out-of-vocabulary words have none.

    Examples
    --------
    >>> sentences = [["the", "cat", "purrs"], ["the", "kitten", "purrs"], ["a", "dog", "barks"]] * 5
    >>> wv = train_best(sentences, {"cat": ["kitten"]}, vector_size=4, epochs=2)
    >>> wv.vectors.shape
    (7, 4)
    """
    lexicon = None if lexicon is None else as_lexicon(lexicon)
    threshold = _resolve_threshold(goal, threshold)

    def check_lexicon(wv: KeyedVectors) -> None:
        if matcher := create_matcher(wv, lexicon, threshold, relations, uses_concepts=True):
            matcher.bind(wv)

    settings = {"vector_size": vector_size, "min_count": min_count, "seed": seed, "workers": workers}
    wv = train_blend(corpus, goal, epochs, settings | {"progress": progress}, check_lexicon)
    return fit_to_lexicon(wv, lexicon, goal, threshold, relations, seed, workers)


def train_blend(
    corpus: CorpusLike,
    goal: Goal,
    epochs: int | None,
    settings: dict[str, Any],
    check_vocabulary: Callable[[KeyedVectors], None] = lambda _: None,
) -> KeyedVectors:
    """Run the steps that use no lexicon. `check_vocabulary` is called before any training."""
    check_choice("goal", goal, Goal)
    epochs = None if epochs is None else check_integer("epochs", epochs)
    cbow = LexiconWord2Vec(**settings, **CBOW_SETTINGS)
    encoded = EncodedCorpus(corpus, cbow.workers)
    if epochs is None:
        epochs = (
            BLEND_RULE.compute_epochs(encoded.total_words) if goal == "analogy" else BLEND_RULE.max_epochs
        )
    cbow.corpus_total_words, cbow.corpus_count = cbow.scan_vocab(encoded)
    cbow.prepare_vocab()
    check_vocabulary(cbow.wv)
    others = _train_glove_and_fasttext(encoded, len(cbow.wv), epochs, settings) if goal == "analogy" else []
    cbow.prepare_weights()  # allocated after the other models are freed, to lower peak memory
    cbow.train(encoded, total_words=cbow.corpus_total_words, epochs=epochs)
    components = [cbow.wv, build_keyed_vectors(cbow.syn1neg, cbow.wv), *others]
    weights, whitening = [1, 0.6, 1, 0.6][: len(components)], 0 if goal == "analogy" else 0.3
    return blend(components, cbow.vector_size, weights=weights, whitening=whitening)


def _train_glove_and_fasttext(
    corpus: EncodedCorpus, vocabulary_size: int, epochs: int, settings: dict[str, Any]
) -> list[KeyedVectors]:
    """GloVe captures topical similarity and fastText captures morphology. CBOW lies between the two."""
    subword_settings: dict[str, Any] = {
        "epochs": math.ceil(epochs / 3),
        "word_share": 0.5,
        "bucket": min(4 * vocabulary_size, 2_000_000),
    }
    fasttext = LexiconFastText(corpus, **subword_settings, **settings, **CBOW_SETTINGS).wv
    fasttext = build_keyed_vectors(fasttext.vectors, fasttext)  # frees the n-gram vectors
    return [GloVe(corpus, epochs=epochs, min_cooccurrence=0.3, memory=1 << 29, **settings).wv, fasttext]


def fit_to_lexicon(
    wv: KeyedVectors,
    lexicon: Lexicon | None,
    goal: Goal,
    threshold: Threshold = None,
    relations: Relations = None,
    seed: int = 1,
    workers: int = 3,
) -> KeyedVectors:
    """Run the last steps of `train_best`, which are the only ones that use the lexicon."""
    selection: dict[str, Any] = {"threshold": _resolve_threshold(goal, threshold), "relations": relations}
    matcher = create_matcher(wv, lexicon, **selection, uses_concepts=True)
    graphs = matcher.build_graphs(wv) if matcher else None

    def run_enrichment(wv: KeyedVectors, weight_scale: float) -> KeyedVectors:
        vectors, _ = compute_enriched_vectors(collect_word_arrays(wv), graphs, 1, workers, weight_scale)
        return build_keyed_vectors(vectors, wv)

    if goal == "analogy" or lexicon is None or graphs is None or not graphs.pairs.nnz:
        return run_enrichment(wv, 0.7 if goal == "analogy" else 1)
    wv = attract_repel(run_enrichment(wv, 1), lexicon, **selection, seed=seed)
    # Attract-repel overfits the listed pairs. Retrofitting and enriching again recover much of the loss.
    return run_enrichment(retrofit(wv, lexicon, strength=1, **selection), 0.85)


def _resolve_threshold(goal: Goal, threshold: Threshold) -> Threshold:
    return -math.inf if threshold is None and goal == "similarity" else threshold
