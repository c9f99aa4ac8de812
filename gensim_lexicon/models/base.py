"""`LexiconModel`: the base class of every model that the word2vec kernel trains."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from numbers import Integral
from typing import IO, Any, ClassVar, Literal, Self

import numpy as np
from gensim.matutils import argsort
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from gensim.utils import PICKLE_PROTOCOL, SaveLoad
from scipy.special import softmax

from gensim_lexicon.corpus import (
    Corpus,
    CorpusFiles,
    CorpusLike,
    Phrases,
    Sentences,
    open_corpus,
    split_corpus_argument,
)
from gensim_lexicon.corpus.tokenization import Tokenization
from gensim_lexicon.corpus.vocabulary import TrimRule, has_vector, make_empty_vocabulary_error
from gensim_lexicon.io.archive import State
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.io.saving import check_writable, load_committed, save_atomically
from gensim_lexicon.lexicon import (
    Coverage,
    Lexicon,
    LexiconLike,
    Relations,
    Threshold,
    as_lexicon,
    normalize_selection_settings,
)
from gensim_lexicon.lexicon.matching import LexiconMatcher
from gensim_lexicon.lexicon.normalization import copy_normalization, get_tokenization
from gensim_lexicon.models.changes import DependencyCache, VocabularySnapshot
from gensim_lexicon.models.cluster import Client, check_cluster_support, open_cluster_corpus
from gensim_lexicon.models.dispatch import needs_gensim_loop, open_run, run_gensim_loop
from gensim_lexicon.models.enrichment import Enrichment
from gensim_lexicon.models.gensim_compat import (
    CORPUS_METHODS,
    TRAINING_HOOKS,
    convert_corpus_for_gensim,
    find_overrides,
    get_word_matrix,
)
from gensim_lexicon.models.huffman import build_huffman_tree
from gensim_lexicon.models.initialization import copy_pretrained_vectors, make_input_vectors
from gensim_lexicon.models.saved_fields import export_fields, import_fields
from gensim_lexicon.models.serialization import SerializableModel, convert_from_gensim, convert_to_gensim
from gensim_lexicon.models.settings import (
    check_constructor_arguments,
    check_hyperparameters,
    check_initial_vectors,
)
from gensim_lexicon.models.vocabulary import (
    count_words,
    extend_word_arrays,
    initialize_weights,
    select_vocabulary,
)
from gensim_lexicon.training.edges import EdgeTable
from gensim_lexicon.training.kernel_inputs import compute_negative_weights
from gensim_lexicon.training.loop import LoopConfig
from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.training.subwords import SubwordTable
from gensim_lexicon.utils.validation import Injection, check_choice, check_integer, check_number

logger = logging.getLogger(__name__)


@dataclass
class _ProcessState:
    """All private state that is not saved. Every cache belongs here."""

    cache: DependencyCache = field(default_factory=DependencyCache)
    matcher: LexiconMatcher | None = None
    vocabulary: VocabularySnapshot | None = None
    # With subwords: checksums of `wv.vectors` when it last agreed with the components that it is the mean of.
    composed_checksums: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    load_path: FilePath | None = None
    counts_rare_words: bool = True  # False while no caller can see that `raw_vocab` lacks the rare words


def synchronized[**Arguments, Result](method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make the threads that call these methods of one model take turns. A callback may call them too."""

    @wraps(method)
    def call_with_lock(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with vars(args[0]).setdefault("_training_lock", threading.RLock()):
            return method(*args, **kwargs)

    return call_with_lock


class LexiconModel(Word2Vec, SerializableModel):
    """gensim's Word2Vec with our vocabulary scan, kernel, lexicon and file format.

    A subclass declares its constructor, and may override the class variables and the methods in the first
    section below. Those are all the extension points. The other methods document the interface and delegate:
    to `vocabulary`, to `dispatch` for training, and to `saved_fields`.
    """

    _gensim_class: ClassVar[type] = Word2Vec
    _saved_name: ClassVar[str | None] = None  # None also loads the models that gensim saved
    # Attributes that are saved in the state as they are.
    _state_fields: ClassVar[tuple[str, ...]] = ("injection", "enrich", "phrases", "keep_rare", "loss_history")
    # Attributes that gensim's training loop would ignore.
    _kernel_only_settings: ClassVar[tuple[str, ...]] = ("lexicon", "checkpoint")
    # Whether the lexicon has its own objective, in place of injection. A cluster cannot train one.
    _has_second_objective: ClassVar[bool] = False
    # Whether the model needs the lexicon's concepts even without enrichment.
    _requires_concepts: ClassVar[bool] = False
    # Whether `_finish_run` reads the corpus, whose cache must then outlive enrichment.
    _rereads_corpus: ClassVar[bool] = False

    # gensim's attributes.
    wv: KeyedVectors
    alpha: float
    min_alpha: float
    min_count: int
    sample: float
    raw_vocab: dict[Hashable, int]
    compute_loss: bool = False  # absent from models of gensim 2 and earlier

    # The defaults apply to a model that gensim saved.
    threshold: Threshold = None
    relations: Relations = None
    injection: Injection = "balanced"
    enrich: bool | None = None
    phrases: bool = False
    keep_rare: bool = False
    checkpoint: FilePath | None = None
    progress: bool | None = None
    loss_history: list[float]
    training_schedule: Schedule | None = None  # of the latest run
    _lexicon: Lexicon | None = None
    _initial_vectors: KeyedVectors | None = None  # held until there is a vocabulary
    _enrichment: Enrichment | None = None  # None while `wv` holds the raw vectors

    # Extension points

    def _check_settings(self, hyperparameters: Mapping[str, Any]) -> None:
        """Called before gensim's constructor, and before each run."""
        check_hyperparameters(hyperparameters)
        check_choice("injection", self.injection, Injection)

    def _create_keyed_vectors(self) -> KeyedVectors:
        return KeyedVectors(self.vector_size)

    def _initialize_inputs(self) -> None:
        shape = len(self.wv), self.vector_size
        self.wv.vectors = make_input_vectors(shape, self.wv.vectors, self.seed, self.workers)

    def _copy_initial_vectors(self, source: KeyedVectors) -> None:
        copy_pretrained_vectors(source, self.wv)

    def _build_subword_inputs(self, locks: np.ndarray, counts: np.ndarray) -> tuple[SubwordTable, np.ndarray]:
        """Return the kernel's n-gram table and the words' lock factors. `counts` are after subsampling."""
        return SubwordTable(), locks

    def _build_edge_table(self, counts: np.ndarray) -> EdgeTable:
        """Return the edges of an objective that is trained with the corpus. `counts` are as above."""
        return EdgeTable()

    def _list_extra_kernel_dependencies(self) -> list[Any]:
        """List what the two methods above read, besides the vocabulary and the lexicon."""
        return []

    def _record_lexicon_losses(self, losses: dict[str, float]) -> None:
        """Called after each epoch with the mean loss of each objective of the edge table."""

    def _finish_run(self, corpus: Corpus) -> None:
        """Called after a run and its enrichment, before `on_train_end` and the last checkpoint."""

    def _record_baseline(self) -> None:
        """Record the current state, against which `_sync_user_changes` detects changes."""
        self._process_state.vocabulary = VocabularySnapshot(self)

    def _sync_user_changes(self) -> np.ndarray | None:
        """Propagate the user's changes to `wv`. Return each word's old index if the vocabulary changed."""
        snapshot = self._process_state.vocabulary
        old_indices = snapshot.reindex_model(self) if snapshot else None
        if old_indices is not None:
            self._process_state.vocabulary = VocabularySnapshot(self)
            if self._enrichment:
                self._enrichment.reindex_words(old_indices)
        return old_indices

    # Construction

    def __init__(
        self,
        sentences: Sentences | None,
        corpus_file: CorpusFiles | None,
        *,
        lexicon: LexiconLike | None,
        threshold: Threshold,
        relations: Relations,
        injection: Injection,
        enrich: bool | None,
        phrases: bool,
        keep_rare: bool,
        initial_vectors: KeyedVectors | None,
        checkpoint: FilePath | None,
        progress: bool | None,
        client: Client,
        **gensim_settings: Any,
    ) -> None:
        # gensim's constructor builds the vocabulary and trains, so our attributes are set first.
        self.lexicon = lexicon
        self.threshold, self.relations = normalize_selection_settings(threshold, relations)
        self.injection, self.enrich, self.phrases, self.keep_rare = injection, enrich, phrases, keep_rare
        self._initial_vectors, self.checkpoint, self.progress = initial_vectors, checkpoint, progress
        self.loss_history = []
        self._check_arguments(gensim_settings)
        if sentences is None and corpus_file is None:
            if client is not None:
                raise TypeError("a model keeps no client: without a corpus, pass it to build_vocab and train")
            super().__init__(**gensim_settings)
            return
        passes, workers = check_integer("epochs", gensim_settings["epochs"]) + 1, gensim_settings["workers"]
        may_change = bool(gensim_settings["callbacks"])
        with self._open_corpus(sentences, corpus_file, passes, int(workers), client, may_change) as corpus:
            if client is None and find_overrides(self, *CORPUS_METHODS):
                # An override expects the user's own corpus, so each step opens that again.
                super().__init__(sentences, corpus_file, **gensim_settings)
            else:
                # `build_vocab` and `train` share the open corpus, which is read and encoded only once.
                super().__init__(corpus, None, **gensim_settings)

    def _check_arguments(self, gensim_settings: Mapping[str, Any]) -> None:
        check_constructor_arguments(gensim_settings)
        self._check_settings(gensim_settings)
        if self.lexicon_matcher is None:  # building the matcher validates the lexicon's settings
            unused = [name for name in ("phrases", "keep_rare") if getattr(self, name)]
            unused += [name for name in ("threshold", "relations") if getattr(self, name) is not None]
            if unused:
                logger.warning("%s: no effect without a lexicon", ", ".join(unused))
        if self._initial_vectors is not None:
            check_initial_vectors(self._initial_vectors, gensim_settings["vector_size"])
        if self.checkpoint is not None:
            check_writable(self.checkpoint)

    @cached_property
    def _process_state(self) -> _ProcessState:
        return _ProcessState()

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle starts with an empty cache, since cached values refer to this model's arrays."""
        state = vars(self) | {"_process_state": replace(self._process_state, cache=DependencyCache())}
        return {name: value for name, value in state.items() if name != "_training_lock"}

    def _open_corpus(
        self,
        sentences: Any,
        corpus_file: Any,
        passes: int,
        workers: int,
        client: Client = None,
        may_change: bool = False,
    ) -> AbstractContextManager[Corpus]:
        """An open corpus is passed through. With `may_change`, a list is read again on every pass."""
        if client is None:
            return open_corpus(sentences, corpus_file, workers, passes, may_change, self._get_tokenization())
        check_cluster_support(self)
        return open_cluster_corpus(client, sentences, corpus_file, self._get_tokenization())

    def _get_tokenization(self) -> Tokenization | None:
        """Return the tokenization that further raw text needs in order to match the vocabulary."""
        wv = vars(self).get("wv")  # absent until gensim's constructor runs
        return get_tokenization(wv) if wv is not None and len(wv) else None

    def _check_corpus_sanity(
        self, corpus_iterable: Any = None, corpus_file: Any = None, passes: int = 1
    ) -> None:
        """Disable gensim's check. `_open_corpus` validates the corpus, and accepts more types."""

    # The lexicon

    @property
    def lexicon(self) -> Lexicon | None:
        """The lexicon. A new one, or new settings for it, take effect from the next `train`.

        Examples
        --------
        >>> model = LexiconWord2Vec()
        >>> model.lexicon = {"car": ["auto"]}
        >>> len(model.lexicon)
        2
        """
        return self._lexicon

    @lexicon.setter
    def lexicon(self, lexicon: LexiconLike | None) -> None:
        self._lexicon = None if lexicon is None else as_lexicon(lexicon)

    @property
    def lexicon_matcher(self) -> LexiconMatcher | None:
        """The cached object that matches the lexicon to the vocabulary. None without a lexicon.

        Examples
        --------
        >>> LexiconWord2Vec().lexicon_matcher is None
        True
        """
        if (lexicon := self._lexicon) is None:
            return None
        wv = vars(self).get("wv")  # absent until gensim's constructor runs
        uses_concepts = self._requires_concepts or self.uses_enrichment
        settings = (
            *normalize_selection_settings(self.threshold, self.relations),
            bool(self.phrases),
            uses_concepts,
        )
        # Every `vector_for` call gets here, and a Snapshot would triple its time.
        matcher = self._process_state.matcher
        if (
            matcher is None
            or matcher.lexicon is not lexicon
            or matcher.settings != settings
            or not matcher.normalizer.is_valid_for(wv)
        ):
            matcher = self._process_state.matcher = LexiconMatcher(lexicon, *settings, wv)
        return matcher

    @property
    def coverage(self) -> Coverage | None:
        """How much of the lexicon is in use, and why the rest is not. None without a lexicon.

        Examples
        --------
        >>> model = LexiconWord2Vec([["car", "auto"]] * 5, lexicon={"car": ["auto", "motorcar"]})
        >>> model.coverage.kept, model.coverage.dropped_by_unknown_word
        (2, 2)
        """
        matcher = self.lexicon_matcher
        return matcher.compute_coverage(self.wv) if matcher else None

    def paraphrases(self, word: Hashable) -> list[tuple[Hashable, float | None]]:
        """Return a word's accepted (paraphrase, score) pairs by descending score. No score is None.

        Parameters
        ----------
        word : token
            Or a term of several words.

        Examples
        --------
        >>> lexicon = {"car": {"auto": 4.5, "bus": 2.0}}
        >>> LexiconWord2Vec([["car", "auto", "bus"]] * 5, lexicon=lexicon, threshold=3).paraphrases("car")
        [('auto', 4.5)]
        """
        matcher = self.lexicon_matcher
        index = self.wv.key_to_index.get(matcher.to_key(word)) if matcher else None
        if matcher is None or index is None:
            return []
        binding = matcher.get_binding(self.wv)
        pairs = np.arange(binding.indptr[index], binding.indptr[index + 1])
        pairs = pairs[np.argsort(-binding.scores[pairs], kind="stable")]
        indices, scores = binding.indices[pairs].tolist(), binding.scores[pairs].tolist()
        return [
            (self.wv.index_to_key[paraphrase], None if np.isnan(score) else score)
            for paraphrase, score in zip(indices, scores, strict=True)
        ]

    def vector_for(self, word: Hashable) -> np.ndarray:
        """Return a word's vector or, if it has none, one that is composed from the lexicon.

        That covers any name of a concept, its inflections, and any word with an accepted paraphrase.

        Parameters
        ----------
        word : token
            Or a term of several words.

        Raises
        ------
        KeyError
            If neither the vocabulary nor the lexicon gives the word a vector, and there are no subwords.

        Examples
        --------
        >>> model = LexiconWord2Vec([["car", "auto"]] * 5, lexicon={"car": ["auto", "motorcar"]})
        >>> bool((model.vector_for("motorcar") == model.wv["car"]).all())
        True
        """
        matcher = self.lexicon_matcher
        key = matcher.to_key(word) if matcher else word
        if key in self.wv.key_to_index:
            return self.wv.get_vector(key)
        if matcher and (vector := matcher.compose_vector(word, self.wv)) is not None:
            return vector
        if has_vector(self.wv, key):  # from its n-grams
            return self.wv.get_vector(key)
        raise KeyError(f"{word!r} is not in the vocabulary, and has no paraphrase that is")

    def join_phrases(self, tokens: Iterable[Hashable]) -> list[Hashable]:
        """Merge the multi-word terms in a list of tokens, such as a query, as training merges them.

        Parameters
        ----------
        tokens : iterable of tokens
            One sentence.

        Examples
        --------
        >>> sentences = [["tv", "flat", "screen"]] * 5
        >>> model = LexiconWord2Vec(sentences, lexicon={"flat screen": ["tv"]}, phrases=True)
        >>> model.join_phrases(["a", "flat", "screen"])
        ['a', 'flat_screen']
        """
        if isinstance(tokens, str):
            raise TypeError(f"tokens must be a list of tokens, not a string: pass {tokens[:40]!r}.split()")
        matcher = self.lexicon_matcher
        return matcher.get_phrase_merger(self.wv).merge_tokens(tokens) if matcher else list(tokens)

    def _get_phrases(self) -> Phrases:
        return matcher.phrases if self.phrases and (matcher := self.lexicon_matcher) else {}

    # The vocabulary and the initial weights

    @synchronized
    def build_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusFiles | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
        client: Client = None,
    ) -> None:
        """Count the words of a corpus, select the vocabulary, and initialize the vectors.

        Parameters
        ----------
        corpus_iterable, corpus_file
            The corpus, as for the constructor's `sentences` and `corpus_file`. One of them is required.
        update : bool
            Add to the vocabulary and its counts, and keep the vectors.
        progress_per : int
            With `max_vocab_size`, the number of sentences between log lines.
        keep_raw_vocab : bool
            Keep every word's count in `raw_vocab`.
        trim_rule, min_count, sample
            As for the constructor. By default there is no rule, and the others are the model's.
        dry_run : bool
            Only log how large the vocabulary would be.
        client : distributed.Client, optional
            As for the constructor.

        Examples
        --------
        >>> model = LexiconWord2Vec(min_count=1)
        >>> model.build_vocab([["cat", "dog"]])
        >>> model.build_vocab([["cat", "bird"]], update=True)
        >>> len(model.wv)
        3
        """
        options = {"min_count": min_count, "sample": sample, "dry_run": dry_run}
        options = {name: value for name, value in options.items() if value}
        overrides = find_overrides(self, "scan_vocab", "prepare_vocab")
        # gensim's `build_vocab` cannot pass this on to `scan_vocab`.
        state = self._process_state
        state.counts_rare_words = bool(update or keep_raw_vocab or trim_rule or options or overrides)
        try:
            with ExitStack() as stack:
                if client is not None:
                    opening = self._open_corpus(corpus_iterable, corpus_file, 1, self.workers, client)
                    corpus_iterable, corpus_file = stack.enter_context(opening), None
                super().build_vocab(
                    corpus_iterable, corpus_file, update, progress_per, keep_raw_vocab, trim_rule, **options
                )
        finally:
            state.counts_rare_words = True

    def scan_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusFiles | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Count the words into `raw_vocab`, and return the numbers of tokens and of sentences."""
        with self._open_corpus(corpus_iterable, corpus_file, 1, workers or self.workers) as corpus:
            return count_words(self, corpus, progress_per, trim_rule)

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Select the vocabulary from `raw_vocab`, as `Word2Vec.prepare_vocab` does."""
        min_count, sample = min_count or self.min_count, sample or self.sample
        return select_vocabulary(self, update, keep_raw_vocab, trim_rule, min_count, sample, dry_run)

    def check_vocabulary(self) -> None:
        """Raise a RuntimeError that names `min_count` if `build_vocab` read tokens but kept no word.

        Examples
        --------
        >>> LexiconWord2Vec([["cat", "dog"]] * 5).check_vocabulary()
        """
        if not len(self.wv) and self.corpus_total_words:
            raise make_empty_vocabulary_error(self.corpus_total_words, self.effective_min_count)

    def reset_from(self, other_model: Word2Vec) -> None:
        """Reinitialize the weights with the vocabulary of another model, without counting a corpus again.

        Parameters
        ----------
        other_model : Word2Vec
            Ours or gensim's. It is not changed.

        Examples
        --------
        >>> model = LexiconWord2Vec(sg=1)
        >>> model.reset_from(LexiconWord2Vec([["cat", "dog"]] * 5))
        >>> len(model.wv)
        2
        """
        wv, other = self._create_keyed_vectors(), other_model.wv
        wv.index_to_key, wv.key_to_index, wv.expandos = other.index_to_key, other.key_to_index, other.expandos
        copy_normalization(other, wv)
        self.wv, self.cum_table, self.corpus_count = wv, other_model.cum_table, other_model.corpus_count
        self.init_weights()

    def create_binary_tree(self) -> None:
        if len(self.wv):
            expandos = self.wv.expandos
            expandos["point"], expandos["code"] = build_huffman_tree(expandos["count"])

    def make_cum_table(self, domain: int = 2**31 - 1) -> None:
        """Build gensim's table of the negative sampling distribution. Our kernel uses an alias table."""
        totals = np.cumsum(
            compute_negative_weights(self.wv.expandos.get("count", np.zeros(0)), self.ns_exponent)
        )
        self.cum_table = np.round(totals / totals[-1:] * domain).astype(np.uint32)

    def init_weights(self) -> None:
        initialize_weights(self)

    def update_weights(self) -> None:
        old_count = len(self.wv.vectors)
        super().update_weights()
        extend_word_arrays(self, old_count)

    # Training

    @synchronized
    def train(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusFiles | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool | None = None,
        callbacks: Iterable[CallbackAny2Vec] = (),
        *,
        client: Client = None,
    ) -> tuple[int, int]:
        """Train on a corpus, with a learning rate that decays from `start_alpha` to `end_alpha`.

        Parameters
        ----------
        corpus_iterable, corpus_file
            The corpus, as for the constructor's `sentences` and `corpus_file`. One of them is required.
        total_examples, total_words : int, optional
            Its number of sentences or of tokens. One of them is required.
        epochs : int
            Passes over the corpus. It is required.
        start_alpha, end_alpha : float, optional
            By default the model's `alpha` and `min_alpha`, which they replace.
        word_count, queue_factor : int
            Accepted for compatibility with gensim. They have no effect.
        report_delay : float
            Seconds between log lines.
        compute_loss : bool, optional
            Sum the exact loss, for `get_latest_training_loss`. By default the model's setting.
        callbacks : iterable of CallbackAny2Vec
            Called before and after the run and each epoch.
        client : distributed.Client, optional
            As for the constructor.

        Returns
        -------
        (int, int)
            The numbers of tokens trained and of tokens read.

        Raises
        ------
        FloatingPointError
            If training diverges.
        ValueError
            If this is the first run, on the whole corpus, and no sentence has two known words.

        Examples
        --------
        >>> model = LexiconWord2Vec([["cat", "dog"]] * 5, sample=0)
        >>> model.train([["dog", "cat", "unknown"]], total_examples=1, epochs=2)
        (4, 6)
        """
        if client is not None:
            check_cluster_support(self)
        self.check_vocabulary()
        if not len(self.wv):
            raise RuntimeError("no vocabulary: the corpus has no words, or build_vocab was not called")
        self._sync_user_changes()
        compute_loss = self.compute_loss if compute_loss is None else bool(compute_loss)
        if needs_gensim_loop(self):
            corpus_arguments = convert_corpus_for_gensim(corpus_iterable, corpus_file)
            Word2Vec._check_corpus_sanity(self, *corpus_arguments, epochs or 1)
            train = partial(
                super().train, *corpus_arguments, total_examples, total_words, epochs, start_alpha, end_alpha,
                word_count, queue_factor, report_delay, compute_loss, callbacks,
            )  # fmt: skip
            return run_gensim_loop(self, train)
        self._check_training_sanity(epochs=epochs, total_examples=total_examples, total_words=total_words)
        epochs = check_integer("epochs", epochs)
        self._check_corpus_sanity(corpus_iterable=corpus_iterable, corpus_file=corpus_file, passes=epochs)
        alpha = check_number("start_alpha", start_alpha or self.alpha)
        min_alpha = check_number("end_alpha", self.min_alpha if end_alpha is None else end_alpha)
        if self._requires_concepts and not self.train_count and (matcher := self.lexicon_matcher):
            matcher.bind(self.wv)  # an unusable lexicon must fail before training, not after it
        seed = int.from_bytes(self.random.bytes(8))
        schedule = Schedule(epochs, seed, total_words, total_examples, self.checkpoint is not None)
        config = LoopConfig(schedule, self.progress, report_delay)
        with open_run(
            self, corpus_iterable, corpus_file, client, epochs, config, callbacks, self.checkpoint
        ) as run:
            self.alpha, self.min_alpha, self.epochs = alpha, min_alpha, epochs
            self.training_schedule, self.compute_loss = schedule, compute_loss
            self.running_training_loss = 0.0
            return run.run_schedule()

    @synchronized
    def resume(
        self,
        corpus_iterable: CorpusLike | None = None,
        corpus_file: CorpusFiles | None = None,
        callbacks: Iterable[CallbackAny2Vec] = (),
        check_corpus: bool = True,
        *,
        client: Client = None,
    ) -> Self:
        """Finish an interrupted run, from the learning rate that it had reached.

        A run that wrote checkpoints continues to write them, to the path that this model was loaded from.
        If only its enrichment is left, this does that. If the run is complete, this does nothing.

        Parameters
        ----------
        corpus_iterable, corpus_file
            The run's corpus. Either may be a path.
        callbacks : iterable of CallbackAny2Vec
            Those of the interrupted run are not saved, so pass them again.
        check_corpus : bool
            First read the corpus, and raise ValueError unless it has the same sentences, in any order.
        client : distributed.Client, optional
            As for the constructor. The interrupted run may have used another cluster, or none.

        Examples
        --------
        >>> sentences = [["cat", "dog"]] * 5
        >>> model = LexiconWord2Vec(sentences, epochs=3, checkpoint="run.model")
        >>> len(LexiconWord2Vec.load("run.model").resume(sentences).loss_history)
        3
        """
        schedule = self.training_schedule
        if schedule is None:
            raise ValueError("this model has no run to resume: start one with train()")
        if schedule.is_finalized:
            return self
        if hooks := find_overrides(self, *TRAINING_HOOKS):
            raise TypeError(f"resume cannot call {', '.join(hooks)}, which {type(self).__name__} overrides")
        if corpus_file is None:
            corpus_iterable, corpus_file = split_corpus_argument(corpus_iterable)
        checkpoint = self.checkpoint or (self._process_state.load_path if schedule.checkpoints else None)
        passes = max(schedule.epochs - schedule.epoch + check_corpus, 1)
        config = LoopConfig(schedule, self.progress)
        with open_run(
            self, corpus_iterable, corpus_file, client, passes, config, callbacks, checkpoint
        ) as run:
            if check_corpus:
                run.check_corpus()
            run.run_schedule()
        return self

    # Raw and enriched vectors

    @property
    def uses_enrichment(self) -> bool:
        """Whether each run ends with enrichment: the value of `enrich`, with its default resolved.

        Examples
        --------
        >>> LexiconWord2Vec().uses_enrichment, LexiconWord2Vec(lexicon={"car": ["auto"]}).uses_enrichment
        (False, True)
        """
        if self.enrich is None:
            return self._lexicon is not None and self.injection == "balanced"
        return bool(self.enrich)

    def trained_vectors(self) -> KeyedVectors:
        """Return the raw vectors, from before `enrich`. If the model does not enrich, this is `wv`.

        Examples
        --------
        >>> model = LexiconWord2Vec([["car", "bus", "auto"]] * 5, lexicon={"car": ["auto"]})
        >>> bool(model.trained_vectors().similarity("car", "auto") < model.wv.similarity("car", "auto"))
        True
        """
        self._sync_user_changes()
        return self._enrichment.build_raw_vectors(self.wv) if self._enrichment else self.wv

    def score(
        self,
        sentences: Sentences,
        total_sentences: int = 1_000_000,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> np.ndarray:
        """Return the log probability of each sentence under a model with ``hs=1``, from its raw vectors.

        Parameters
        ----------
        sentences, total_sentences, chunksize, queue_factor, report_delay
            As for gensim's `Word2Vec.score`.

        Examples
        --------
        >>> LexiconWord2Vec([["cat", "dog"]] * 5, hs=1, negative=0).score([["cat", "dog"]]).shape
        (1,)
        """
        raw_wv = self.trained_vectors()
        raw_model = copy(self)
        raw_model.wv = raw_wv
        return Word2Vec.score(raw_model, sentences, total_sentences, chunksize, queue_factor, report_delay)

    def predict_output_word(
        self, context_words_list: Iterable[Hashable], topn: int = 10
    ) -> list[tuple[Hashable, float]] | None:
        """Return the most probable center words of a context, with their probabilities.

        Parameters
        ----------
        context_words_list : iterable of tokens
            Unknown words are ignored, unless they have n-grams. If all are ignored, the result is None. As in
            gensim, an integer is a word index, but only if all the vocabulary's keys are strings.
        topn : int
            The number of words to return.

        Examples
        --------
        >>> model = LexiconWord2Vec([["hot", "dog"], ["ice", "cream"]] * 200, sample=0)
        >>> model.predict_output_word(["ice"], topn=1)
        [('cream', ...)]
        """
        if not (self.negative and hasattr(self, "syn1neg")):
            raise RuntimeError("predict_output_word needs a model that was trained with negative > 0")
        self._sync_user_changes()
        wv, words = self.wv, list[Any](context_words_list)
        if any(isinstance(w, Integral) for w in words) and all(isinstance(k, str) for k in wv.key_to_index):
            words = [wv.index_to_key[word] if word in range(len(wv)) else word for word in words]
        vectors = [self._get_raw_vector(word) for word in words if has_vector(wv, word)]
        if not vectors:
            logger.warning("none of the context's words is in the vocabulary")
            return None
        probabilities = softmax(self.syn1neg @ (np.mean if self.cbow_mean else np.sum)(vectors, axis=0))
        return [(wv.index_to_key[i], probabilities[i]) for i in argsort(probabilities, topn, reverse=True)]

    def _get_raw_vector(self, word: Hashable) -> np.ndarray:
        if self._enrichment is None:
            return self.wv.get_vector(word)
        return self._enrichment.get_raw_vector(self.wv, word)

    def _get_raw_word_matrix(self) -> np.ndarray:
        """Return the matrix that the kernel trains."""
        return self._enrichment.raw_matrix if self._enrichment else get_word_matrix(self.wv)

    # Saving and loading

    def save(
        self,
        fname_or_handle: FilePath | IO[bytes],
        separately: list[str] | None = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Iterable[str] = frozenset(),
        pickle_protocol: int = PICKLE_PROTOCOL,
    ) -> None:
        """Save atomically, in a file that gensim loads without this package.

        Parameters
        ----------
        fname_or_handle : path or binary file
            A name that ends in ``.gz`` or ``.bz2`` is compressed.
        separately : list of str, optional
            The attributes to write to side files, which `load` can memory-map. By default, the large arrays.
        sep_limit : int
            The number of elements from which an array is large.
        ignore : iterable of str
            Attributes to omit.
        pickle_protocol : int
            As for :mod:`pickle`.

        Examples
        --------
        >>> from gensim.models import Word2Vec
        >>> LexiconWord2Vec([["cat", "dog"]] * 5).save("pets.model")
        >>> len(Word2Vec.load("pets.model").wv)
        2
        """
        self._sync_user_changes()
        save_atomically(
            convert_to_gensim(self), fname_or_handle, separately, sep_limit, ignore, pickle_protocol
        )

    @classmethod
    def load(
        cls, fname: FilePath, mmap: Literal["r", "r+", "c"] | None = None, *, rethrow: bool = False
    ) -> Self:
        """Load one of our models, with its lexicon and settings, or one of the gensim class that it extends.

        Parameters
        ----------
        fname : path
            A pickle, which can run code: load only files that you trust.
        mmap : {"r", "r+", "c"}, optional
            Memory-map the side files, as NumPy does. To train a memory-mapped model, use "c".
        rethrow : bool
            Accepted for compatibility with gensim. It has no effect: every error is raised.

        Examples
        --------
        >>> LexiconWord2Vec([["cat", "dog"]] * 5, lexicon={"cat": ["dog"]}).save("pets.model")
        >>> LexiconWord2Vec.load("pets.model").paraphrases("cat")
        [('dog', None)]
        """
        model = convert_from_gensim(cls, load_committed(fname, mmap), fname)
        model._process_state.load_path = fname
        return model

    @classmethod
    def _get_saved_name(cls) -> str | None:
        return cls._saved_name

    def _export_fields(self) -> tuple[dict[str, Any], State]:
        return export_fields(self)

    def _import_fields(self, saved: SaveLoad, state: State) -> None:
        import_fields(self, saved, state)
