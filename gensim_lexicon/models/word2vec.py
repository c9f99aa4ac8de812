"""`LexiconWord2Vec`: gensim's Word2Vec on our kernel, with a lexicon."""

from collections.abc import Callable, Iterable
from typing import Any

from gensim.models import KeyedVectors
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.word2vec import MAX_WORDS_IN_BATCH

from gensim_lexicon.corpus import CorpusFiles, Sentences
from gensim_lexicon.corpus.vocabulary import TrimRule
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import LexiconLike, Relations, Threshold
from gensim_lexicon.models.base import LexiconModel
from gensim_lexicon.models.cluster import Client
from gensim_lexicon.utils.validation import Injection


class LexiconWord2Vec(LexiconModel):
    """Word vectors from a corpus and, if one is given, a lexicon.

    A subclass of :class:`gensim.models.Word2Vec`, with all its parameters and defaults. The keyword-only
    ones are new. Given a corpus, the constructor trains on it.

    Parameters
    ----------
    sentences : iterable of lists of tokens, or RawText, optional
        It is read more than once, so it cannot be a generator. Any hashable is a token.
    corpus_file : path or list of paths, optional
        Alternatively, UTF-8 text, optionally compressed, with one sentence per line, split on whitespace.
    vector_size : int
        The number of dimensions.
    alpha, min_alpha : float
        The learning rate decays linearly from the first to the second.
    window : int
        The maximum distance between a word and a context word, on either side.
    min_count : int
        Words with a lower count are discarded.
    max_vocab_size : int, optional
        Prune the rarest words whenever the raw vocabulary exceeds this size. It saves memory, and is slow.
    sample : float
        Words with a higher relative frequency than this are subsampled. 0 keeps every token.
    seed : int
        The random seed. With one worker, a seed always gives the same vectors on one machine.
    workers : int
        The number of threads.
    sg : {0, 1}
        1 for skip-gram, 0 for CBOW.
    hs : {0, 1}
        1 for hierarchical softmax. Set ``negative=0`` with it.
    negative : int
        The number of negative samples for each prediction.
    ns_exponent : float
        Negative samples are drawn in proportion to the word counts raised to this power.
    cbow_mean : {0, 1}
        1 averages a window's vectors, and 0 sums them.
    epochs : int
        Passes over the corpus.
    null_word : {0, 1}
        1 adds a padding word to the vocabulary.
    trim_rule : callable, optional
        Takes a word, its count and `min_count`, and returns gensim's RULE_KEEP, RULE_DISCARD or RULE_DEFAULT.
    sorted_vocab : {0, 1}
        1 puts the most frequent words first.
    compute_loss : bool
        Sum the exact loss, for `get_latest_training_loss`. It is slower.
    callbacks : iterable of CallbackAny2Vec
        Called before and after the run and each epoch.
    comment : object, optional
        Stored with the model.
    max_final_vocab : int, optional
        Raise `min_count` until at most this many words are left.
    shrink_windows : bool
        Draw each window's size from 1 to `window`, so that nearer words have more weight.
    hashfxn, batch_words
        Accepted for compatibility with gensim. They have no effect.
    lexicon : Lexicon, dict of word -> paraphrases, or path, optional
        A context word's accepted paraphrases are trained with it, and are not its negative samples.
    threshold : float or mapping from source to float, optional
        A pair is accepted if its score is strictly greater, or if it has none. Each source has a default:
        3.5 for PPDB 2.0 packs.
    relations : iterable of Relation or str, optional
        By default Equivalence, both entailments and unlabelled pairs.
    injection : {"balanced", "full", "fuzzy"}
        How often a paraphrase is injected: with a probability that keeps a frequent word from dominating a
        rare one; always; or with probability score / the word's highest score.
    enrich : bool, optional
        End each run with :func:`enrich`, so that `wv` holds better vectors than :meth:`trained_vectors`.
        By default it does so with a lexicon and balanced injection.
    phrases : bool
        Train the lexicon's multi-word terms as single keys: "heart attack" as ``heart_attack``.
    keep_rare : bool
        Keep the lexicon's words in the vocabulary even if they occur fewer than `min_count` times.
    initial_vectors : KeyedVectors, optional
        Pretrained vectors, which initialize the matching words of the corpus.
    checkpoint : path, optional
        Save here after each epoch. See :meth:`resume`.
    progress : bool, optional
        Show a progress bar. By default only terminals and notebooks get one.
    client : distributed.Client, optional
        Have this Dask cluster's workers read the corpus and train, each on all its threads. The corpus must
        be files that they can open, or a Dask bag of lists of tokens. The model does not keep the client.

    Attributes
    ----------
    wv : KeyedVectors
        The word vectors.
    loss_history : list of float
        The mean loss of a prediction in each epoch so far; estimated from a sample unless `compute_loss`.

    Examples
    --------
    >>> from gensim.test.utils import common_texts
    >>> model = LexiconWord2Vec(common_texts, min_count=1, lexicon={"human": ["user"]})
    >>> model.wv["human"].shape, model.paraphrases("human")
    ((100,), [('user', None)])
    """

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: CorpusFiles | None = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int = 1,
        workers: int = 3,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = MAX_WORDS_IN_BATCH,
        compute_loss: bool = False,
        callbacks: Iterable[CallbackAny2Vec] = (),
        comment: object = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        lexicon: LexiconLike | None = None,
        threshold: Threshold = None,
        relations: Relations = None,
        injection: Injection = "balanced",
        enrich: bool | None = None,
        phrases: bool = False,
        keep_rare: bool = False,
        initial_vectors: KeyedVectors | None = None,
        checkpoint: FilePath | None = None,
        progress: bool | None = None,
        client: Client = None,
    ) -> None:
        super().__init__(
            sentences, corpus_file, vector_size=vector_size, alpha=alpha, window=window, min_count=min_count,
            max_vocab_size=max_vocab_size, sample=sample, seed=seed, workers=workers, min_alpha=min_alpha,
            sg=sg, hs=hs, negative=negative, ns_exponent=ns_exponent, cbow_mean=cbow_mean, hashfxn=hashfxn,
            epochs=epochs, null_word=null_word, trim_rule=trim_rule, sorted_vocab=sorted_vocab,
            batch_words=batch_words, compute_loss=compute_loss, callbacks=callbacks, comment=comment,
            max_final_vocab=max_final_vocab, shrink_windows=shrink_windows,
            lexicon=lexicon, threshold=threshold, relations=relations, injection=injection, enrich=enrich,
            phrases=phrases, keep_rare=keep_rare, initial_vectors=initial_vectors, checkpoint=checkpoint,
            progress=progress, client=client,
        )  # fmt: skip
