"""`LexiconFastText`: gensim's FastText on our kernel, with a lexicon."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.fasttext import FastTextKeyedVectors
from gensim.models.word2vec import MAX_WORDS_IN_BATCH
from gensim.utils import RULE_KEEP

from gensim_lexicon.corpus import CorpusFiles, Sentences
from gensim_lexicon.corpus.vocabulary import TrimRule
from gensim_lexicon.io.fasttext_format import read_fasttext
from gensim_lexicon.io.files import FilePath, open_decompressed
from gensim_lexicon.io.vector_reader import ByteReader
from gensim_lexicon.lexicon import LexiconLike, Relations, Threshold
from gensim_lexicon.models.base import LexiconModel
from gensim_lexicon.models.changes import describe_buffer, find_modified_rows
from gensim_lexicon.models.cluster import Client
from gensim_lexicon.models.enrichment import NgramStore
from gensim_lexicon.models.initialization import copy_pretrained_vectors, make_input_vectors
from gensim_lexicon.models.kernel_inputs import build_ngram_inputs
from gensim_lexicon.training.ngrams import hash_ngrams
from gensim_lexicon.training.subwords import SubwordTable, build_ngram_matrix, compose_word_vectors
from gensim_lexicon.utils.arrays import compute_row_norms
from gensim_lexicon.utils.changes import compute_row_checksums
from gensim_lexicon.utils.validation import Injection, check_integer, check_number

ROUNDING_TOLERANCE = 1e-5  # relative; gensim sums a word's components in another order


class LexiconFastText(LexiconModel, FastText):
    """Word vectors that are built from character n-grams, so that unseen words have them too.

    A subclass of :class:`gensim.models.FastText`, with all its parameters and defaults.

    Parameters
    ----------
    sentences, corpus_file, sg, hs, vector_size, alpha, min_alpha, window, min_count, sample, seed, workers
        As for :class:`LexiconWord2Vec`. Tokens must be strings.
    negative, ns_exponent, cbow_mean, epochs, shrink_windows, callbacks, hashfxn, batch_words
        As for :class:`LexiconWord2Vec`.
    max_vocab_size, max_final_vocab, trim_rule, sorted_vocab, null_word, client
        As for :class:`LexiconWord2Vec`.
    lexicon, threshold, relations, injection, enrich, phrases, keep_rare
        As for :class:`LexiconWord2Vec`.
    initial_vectors, checkpoint, progress
        As for :class:`LexiconWord2Vec`.
    min_n, max_n : int
        The lengths of the shortest and the longest n-grams.
    bucket : int
        The number of hash buckets for n-grams. Each takes 4 × `vector_size` bytes.
    word_ngrams : int
        It must be 1, as in gensim.
    word_share : float, optional
        The fraction of each update that goes to the whole-word vector. The n-grams get the rest. By default
        the word counts as one more n-gram, as in fastText. A higher value favors meaning over spelling.

    Examples
    --------
    >>> from gensim.test.utils import common_texts
    >>> LexiconFastText(common_texts, min_count=1, bucket=1000).wv["computers"].shape
    (100,)
    """

    _gensim_class = FastText
    _state_fields = (*LexiconModel._state_fields, "word_share")
    _kernel_only_settings = (*LexiconModel._kernel_only_settings, "word_share")

    word_share: float | None = None

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: CorpusFiles | None = None,
        sg: int = 0,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = 1e-3,
        seed: int = 1,
        workers: int = 3,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = 5,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = 2_000_000,
        trim_rule: TrimRule | None = None,
        batch_words: int = MAX_WORDS_IN_BATCH,
        callbacks: Iterable[CallbackAny2Vec] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        word_share: float | None = None,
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
        check_integer("bucket", bucket, 0, 2**31 - 1)
        check_integer("max_n", max_n, 0)
        check_integer("min_n", min_n, 0)
        self.word_share = word_share
        super().__init__(
            sentences, corpus_file, sg=sg, hs=hs, vector_size=vector_size, alpha=alpha, window=window,
            min_count=min_count, max_vocab_size=max_vocab_size, word_ngrams=word_ngrams, sample=sample,
            seed=seed, workers=workers, min_alpha=min_alpha, negative=negative, ns_exponent=ns_exponent,
            cbow_mean=cbow_mean, hashfxn=hashfxn, epochs=epochs, null_word=null_word, min_n=min_n,
            max_n=max_n, sorted_vocab=sorted_vocab, bucket=bucket, trim_rule=trim_rule,
            batch_words=batch_words, callbacks=callbacks, max_final_vocab=max_final_vocab,
            shrink_windows=shrink_windows,
            lexicon=lexicon, threshold=threshold, relations=relations, injection=injection, enrich=enrich,
            phrases=phrases, keep_rare=keep_rare, initial_vectors=initial_vectors, checkpoint=checkpoint,
            progress=progress, client=client,
        )  # fmt: skip

    @classmethod
    def load_fasttext_format(cls, model_file: FilePath, encoding: str = "utf8") -> Self:
        """Load a model that fastText saved, with its n-grams, ready for further training.

        Parameters
        ----------
        model_file : path
            A ``.bin`` file.
        encoding : str
            The encoding of its words.

        Examples
        --------
        >>> export_vectors(LexiconFastText([["cat", "dog"]] * 5, bucket=100), "pets.bin", "fasttext")
        >>> LexiconFastText.load_fasttext_format("pets.bin").wv["cats"].shape
        (100,)
        """
        with open_decompressed(model_file) as file:
            return cls._read_fasttext_format(ByteReader(file, model_file), encoding)

    @classmethod
    def _read_fasttext_format(cls, reader: ByteReader, encoding: str = "utf8") -> Self:
        """The vocabulary keeps the file's order."""
        saved, model = read_fasttext(reader, encoding), object.__new__(cls)
        try:  # as in `load`, a subclass's constructor is not called
            LexiconFastText.__init__(model, **saved.hyperparameters, sorted_vocab=0)
        except ValueError as error:
            raise ValueError(f"{reader.path} has a corrupt header: {error}") from error
        model.raw_vocab, model.corpus_total_words = saved.word_counts, saved.token_count
        model.prepare_vocab(trim_rule=lambda *_: RULE_KEEP)
        model.wv.vectors_vocab, model.wv.vectors_ngrams = saved.word_vectors, saved.ngram_vectors
        setattr(model, "syn1" if model.hs else "syn1neg", saved.output_vectors)
        model._hash_ngrams()
        model._clear_post_train()
        model._record_baseline()
        return model

    def prepare_vocab(self, *args: Any, **kwargs: Any) -> dict[str, int]:
        for word in self.raw_vocab:
            if not isinstance(word, str):
                raise TypeError(f"n-grams need tokens that are strings, but the corpus has {word!r}")
        return super().prepare_vocab(*args, **kwargs)

    def estimate_memory(self, vocab_size: int | None = None, report: Any = None) -> dict[str, int]:
        """Return gensim's estimate in bytes, without hashing every n-gram to count them."""
        wv, report = self.wv, Word2Vec.estimate_memory(self, vocab_size, report)
        report["syn0_vocab"] = report.pop("vectors")
        del report["total"]
        if wv.bucket:
            lengths = np.array([len(word) + 2 for word in wv.index_to_key])
            ngram_count = np.maximum(lengths[:, None] + 1 - np.arange(wv.min_n, wv.max_n + 1), 0).sum()
            report["syn0_ngrams"] = 4 * wv.bucket * self.vector_size
            report["buckets_word"] = 64 + 100 * len(wv) + 4 * int(ngram_count)
        return report | {"total": sum(report.values())}

    def _check_settings(self, hyperparameters: Mapping[str, Any]) -> None:
        super()._check_settings(hyperparameters)
        if self.word_share is not None:
            check_number("word_share", self.word_share, 0, 1)

    def _create_keyed_vectors(self) -> KeyedVectors:
        return FastTextKeyedVectors(self.vector_size, self.wv.min_n, self.wv.max_n, self.wv.bucket)

    def _initialize_inputs(self) -> None:
        wv, ngram_seed = self.wv, (self.seed or 0) + 1
        wv.vectors_vocab = make_input_vectors((len(wv), self.vector_size), None, self.seed, self.workers)
        wv.vectors_ngrams = make_input_vectors((wv.bucket, self.vector_size), None, ngram_seed, self.workers)
        self._hash_ngrams()
        self._clear_post_train()

    def _hash_ngrams(self) -> None:
        """A faster form of gensim's `recalc_char_ngram_buckets`."""
        wv = self.wv
        wv.buckets_word = hash_ngrams(wv.index_to_key, wv.min_n, wv.max_n, wv.bucket)

    def _copy_initial_vectors(self, source: KeyedVectors) -> None:
        """Copy the n-grams too if they are hashed as ours are. Whole-word vectors absorb the residual."""
        wv = self.wv
        if all(getattr(source, name, None) == getattr(wv, name) for name in ("min_n", "max_n", "bucket")):
            wv.vectors_ngrams[:] = source.vectors_ngrams
            self._clear_post_train()
        copy_pretrained_vectors(source, wv)
        self._sync_assigned_vectors()

    def _build_subword_inputs(self, locks: np.ndarray, counts: np.ndarray) -> tuple[SubwordTable, np.ndarray]:
        return build_ngram_inputs(self.wv, self._get_ngram_store(), locks, self.word_share, counts)

    def _list_extra_kernel_dependencies(self) -> list[Any]:
        store = self._get_ngram_store()
        return [self.word_share, *map(describe_buffer, [self.wv.vectors_ngrams, store and store.matrix])]

    def _get_ngram_store(self) -> NgramStore | None:
        return self._enrichment.ngrams if self._enrichment else None

    def _clear_post_train(self) -> None:
        """Recompute `wv.vectors`: a vectorized form of gensim's `adjust_vectors`."""
        wv = self.wv
        wv.norms = None
        if wv.bucket:
            incidence = build_ngram_matrix(wv.buckets_word, wv.bucket)
            wv.vectors = compose_word_vectors(
                incidence, wv.vectors_vocab, wv.vectors_ngrams, int(self.workers)
            )
        else:
            wv.vectors = wv.vectors_vocab
        self._process_state.composed_checksums = compute_row_checksums(wv.vectors)

    def _record_baseline(self) -> None:
        super()._record_baseline()
        self._process_state.composed_checksums = compute_row_checksums(self.wv.vectors)

    def _sync_user_changes(self) -> np.ndarray | None:
        old_indices = super()._sync_user_changes()
        if old_indices is not None:
            self._hash_ngrams()
        self._sync_assigned_vectors(check_all=old_indices is not None)
        return old_indices

    def _sync_assigned_vectors(self, check_all: bool = False) -> None:
        """Where `wv.vectors` was assigned, solve for the whole-word vector that gives the assigned value."""
        wv, state = self.wv, self._process_state
        indices = (
            np.arange(len(wv)) if check_all else find_modified_rows(wv.vectors, state.composed_checksums)
        )
        if not len(indices):
            return
        incidence = build_ngram_matrix([wv.buckets_word[index] for index in indices.tolist()], wv.bucket)
        composed = compose_word_vectors(incidence, wv.vectors_vocab[indices], wv.vectors_ngrams)
        residuals = wv.vectors[indices] - composed
        offsets = residuals * (np.diff(incidence.indptr)[:, None] + 1)
        is_assigned = compute_row_norms(residuals) > ROUNDING_TOLERANCE * compute_row_norms(composed)
        state.composed_checksums = compute_row_checksums(wv.vectors)
        wv.vectors_vocab[indices[is_assigned]] += offsets[is_assigned]
