"""`train_text_encoder`: a static text encoder from a corpus, a lexicon, and optional supervision."""

import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import chain, pairwise, repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gensim_lexicon.corpus import CorpusLike, PhraseMerger
from gensim_lexicon.corpus.prose import iter_corpus_lines
from gensim_lexicon.corpus.texts import Texts, build_text_corpus
from gensim_lexicon.embedding import get_any_embedder
from gensim_lexicon.embedding.bags import multiply
from gensim_lexicon.embedding.contrastive import train_contrastive
from gensim_lexicon.embedding.initialization import (
    add_ngram_vectors,
    compute_reliability,
    compute_token_weights,
    initialize_vectors,
    sharpen_weights,
)
from gensim_lexicon.embedding.sampling import PairSampler, Ranges, sample_items
from gensim_lexicon.embedding.static import StaticModel
from gensim_lexicon.embedding.wordpiece import MAX_WORD_LENGTH, WordPieceBuilder
from gensim_lexicon.io.frames import is_column, is_frame, list_column
from gensim_lexicon.io.tables import read_columns
from gensim_lexicon.lexicon import LexiconLike, as_lexicon, select_pairs
from gensim_lexicon.lexicon.normalization import SYNONYM_CODES
from gensim_lexicon.lexicon.pairs import is_member, pack_symmetric_keys, unpack_pair_keys
from gensim_lexicon.recipes.pretrained import PretrainedSource, load_pretrained
from gensim_lexicon.utils.arrays import (
    KeyIndexer,
    compute_offsets,
    compute_principal_axes,
    concatenate_ranges,
    lookup_indices,
)
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix
from gensim_lexicon.utils.validation import check_integer, import_extra

logger = logging.getLogger(__name__)

PAIR_ROLES = {"text": "text query question anchor", "match": "match title answer document positive"}
MAX_WORDS = 100_000  # from the texts, and again from a pretrained model; a lexicon's names are extra
MAX_PHRASES = 20_000  # model2vec's loading time is quadratic in their number: a second here
LEARNING_RATE, LEXICON_ONLY_LEARNING_RATE = 0.05, 0.15
UNSEEN_TOKEN_COUNT = 0.1
FULL_WEIGHT_NAME_COUNT = 50  # a name that the corpus has less often is sampled proportionally less
LEXICON_ONLY_NAME_COUNT = 5  # the same, for counts in the lexicon's own text


class Thesaurus(NamedTuple):
    """A lexicon's concepts, then one for each other pair of synonyms. The arrays have a row per sense."""

    names: list[str]
    definitions: list[str]  # of the first concepts, with their examples; blank if there is none
    concept_indices: np.ndarray
    name_indices: np.ndarray
    weights: np.ndarray


def train_text_encoder(
    corpus: CorpusLike | Texts | None,
    lexicon: LexiconLike | None = None,
    pretrained: PretrainedSource | None = None,
    pairs: Iterable[tuple[str, str]] | None = None,
    labels: Iterable[Hashable] | None = None,
    *,
    vector_size: int | None = None,
    seed: int = 1,
    progress: bool | None = None,
) -> StaticModel:
    """Train a static text encoder, whose vector for a text is the normalized sum of its tokens' vectors.

    It needs the extra "encoder". The weights and the length of training follow from the data.

    Parameters
    ----------
    corpus : path, RawText, EncodedCorpus, iterable of str or of lists of tokens, table column, or None
        Texts of the domain, such as documents, products or questions. It is read once. Beyond 100 million
        characters or 250,000 texts, a uniform sample of that size is used.
    lexicon : Lexicon, dict or path, optional
        Its names become tokens, including up to 20,000 multi-word ones. A name that the corpus lacks takes
        the vector of its synonyms.
    pretrained : str, path, model2vec.StaticModel, any model or KeyedVectors, optional
        A model2vec directory or Hugging Face name, such as "minishlab/potion-base-8M", or word vectors.
        Without it, nothing is downloaded.
    pairs : iterable of (str, str), or a table, optional
        Texts that belong together, such as a query and a clicked title.
    labels : iterable, optional
        The class of each text of `corpus`, or None for a text that has none.
    vector_size : int, optional
        Project the vectors onto this many principal axes. By default they have 512 dimensions, or 256
        more than `pretrained` if that is larger.
    seed : int
        The same inputs and seed give the same encoder on the same machine.
    progress : bool, optional
        Whether to show a progress bar. By default, only in a terminal or a notebook.

    Returns
    -------
    model2vec.StaticModel
        Its ``encode`` returns unit vectors. ``save_pretrained`` writes a directory that model2vec and
        sentence-transformers load.

    Examples
    --------
    >>> products = ["Leather sofa", "Oak dining table", "Wool rug"]
    >>> encoder = train_text_encoder(products, {"couch": ["sofa"]})
    >>> products[(encoder.encode(products) @ encoder.encode("couch")).argmax()]
    'Leather sofa'
    """
    model2vec = import_extra("model2vec", "encoder")
    vector_size = vector_size if vector_size is None else check_integer("vector_size", vector_size)
    rng = np.random.default_rng(check_integer("seed", seed, 0))
    source = None if pretrained is None else load_pretrained(pretrained)
    thesaurus = _read_thesaurus(lexicon)
    pair_sample = sample_items(_iter_pairs(pairs), lambda pair: sum(map(len, pair)), rng)
    trainer = EncoderTrainer(source, rng)
    trainer.encode_inputs(_read_corpus(corpus, labels, rng), pair_sample, thesaurus)
    vectors = trainer.train_vectors(progress)
    if vector_size is not None:
        vectors = trainer.project_vectors(vectors, vector_size)
    config = {"model_type": "model2vec", "architectures": ["StaticModel"], "hidden_dim": vectors.shape[1]}
    return model2vec.StaticModel(vectors, trainer.build_tokenizer(), config, normalize=True, max_length=None)


class EncoderTrainer:
    """Holds all the inputs as one array of token ids: corpus texts, pairs, names, then definitions.

    An id indexes the words and subwords, then the unknown token, then the phrases.
    """

    def __init__(self, pretrained: Any, rng: np.random.Generator) -> None:
        self._embedder = None if pretrained is None else get_any_embedder(pretrained)
        self._builder, self._rng = WordPieceBuilder(pretrained), rng
        self._phrases: dict[tuple[Any, ...], str] = {}  # from the ids of a name's words to the name

    def encode_inputs(
        self, corpus: list[tuple[str, Hashable]], pairs: list[tuple[str, str]], thesaurus: Thesaurus
    ) -> None:
        texts = [text for text, _ in corpus]
        sections = [texts, list(chain.from_iterable(pairs)), thesaurus.names, thesaurus.definitions]
        encoded = build_text_corpus(chain(*sections), self._builder.split_words)
        self._thesaurus, self._offsets = thesaurus, compute_offsets(list(map(len, sections)))
        self._tokens = self._choose_tokens(list(map(str, encoded.words)), encoded.ids)
        indices = lookup_indices(encoded.words, {token: index for index, token in enumerate(self._tokens)})
        indices[indices < 0] = len(self._tokens)
        word_ids = np.append(indices, np.int32(-1))[encoded.ids]
        self._counts = self._count_words(word_ids)
        self._ids = self._merge_phrases(word_ids)
        self._texts, self._pairs, self._names, self._definitions = self._locate_sections(self._ids)
        self._has_corpus = bool(self._texts.lengths.any() or self._pairs.lengths.any())
        # From 0 to 1. It is 0 with a corpus, and near 1 if the only text is that of a large lexicon.
        self._lexicon_strength = 0.0
        if thesaurus.names and not self._has_corpus:
            self._lexicon_strength = compute_reliability(self._counts)
        # Labels are negative groups, and the pairs of one query are one group.
        is_labeled = np.array([label is not None for _, label in corpus], bool)
        classes = KeyIndexer().encode_keys(label for _, label in corpus)
        self._texts.groups[is_labeled] = -1 - classes[is_labeled]
        self._pair_groups = self._offsets[1] + np.repeat(KeyIndexer().encode_keys(q for q, _ in pairs), 2)

    def train_vectors(self, progress: bool | None) -> np.ndarray:
        """Return the final vector of each token, whose norm is its weight."""
        vectors, features, weights = self._initialize_parameters()
        passages, strength = self._texts.split_passages(), self._lexicon_strength
        sampler = PairSampler(self._ids, weights, passages, self._rng)
        sampler.add_spans()
        sampler.add_neighbors(features, vectors)
        sampler.add_groups(passages.select_rows(passages.groups < 0))
        sampler.add_pairs(self._pairs._replace(groups=self._pair_groups))
        senses, usage = self._compute_concept_probabilities()
        sampler.add_groups(*self._list_concept_texts(senses, usage))
        logger.info("training %d token vectors on %d batches", len(vectors), sampler.batch_count)
        train_contrastive(
            vectors,
            sampler.iter_batches(),
            sampler.batch_count,
            features=features if self._phrases else None,
            learning_rate=LEARNING_RATE + strength * (LEXICON_ONLY_LEARNING_RATE - LEARNING_RATE),
            progress=progress,
        )
        if strength:  # after training, which would otherwise cancel part of these vectors
            add_ngram_vectors(self._tokens, vectors[: len(self._tokens)], strength, self._rng)
        substitutions = self._build_substitution_matrix(senses, usage)
        # An absent phrase without a substitute is almost the sum of its words, so it is dropped first.
        first = len(self._tokens) + 1
        kept = np.sort(np.argsort((substitutions.diagonal() - usage)[first:], kind="stable")[:MAX_PHRASES])
        self._phrases = dict(map(list(self._phrases.items()).__getitem__, kept.tolist()))
        rows = np.append(np.arange(first), first + kept)
        return multiply(substitutions[rows] @ scale_matrix(features, weights), vectors)

    def project_vectors(self, vectors: np.ndarray, vector_size: int) -> np.ndarray:
        """Keep the principal axes of the tokens, each weighted by the logarithm of its count."""
        if vector_size > vectors.shape[1]:
            raise ValueError(
                f"`vector_size={vector_size}` exceeds the encoder's {vectors.shape[1]} dimensions"
            )
        weights = np.log1p(self._counts.sum(axis=0) + UNSEEN_TOKEN_COUNT, dtype=np.float32) ** 0.5
        _, axes = compute_principal_axes(vectors[: len(weights)] * weights[:, None])
        return vectors @ axes[:, ::-1][:, :vector_size].copy()

    def build_tokenizer(self) -> Any:
        return self._builder.build_tokenizer(self._tokens, list(self._phrases.values()))

    def _locate_sections(self, ids: np.ndarray) -> list[Ranges]:
        ends = np.flatnonzero(ids < 0)
        starts = np.append(0, ends + 1)[:-1]
        texts = Ranges(starts, ends - starts, np.arange(len(ends)))
        return [texts.select_rows(slice(*bounds)) for bounds in pairwise(self._offsets)]

    def _choose_tokens(self, words: list[str], ids: np.ndarray) -> list[str]:
        """Return the most frequent words, the words of names, a pretrained model's words, and subwords."""
        order = np.argsort(-np.bincount(ids[ids >= 0], minlength=len(words)), kind="stable")[:MAX_WORDS]
        names = self._locate_sections(ids)[2]
        name_words = np.unique(ids[concatenate_ranges(names.starts, names.lengths)])
        words = [words[index] for index in [*order.tolist(), *name_words.tolist()]]
        if self._embedder and not self._builder.inherited_tokens:
            words += chain.from_iterable(
                map(self._builder.split_words, self._embedder.list_words()[:MAX_WORDS])
            )
        words = [word for word in dict.fromkeys(words) if len(word) <= MAX_WORD_LENGTH]
        return list(dict.fromkeys(words + self._builder.list_subwords(words)))

    def _count_words(self, ids: np.ndarray) -> sparse.csr_array:
        """Return counts with a row per passage or, if there is no text but the lexicon's, per concept."""
        texts, pairs, names, definitions = self._locate_sections(ids)
        passages, thesaurus = texts.append_ranges(pairs).split_passages(), self._thesaurus
        rows = np.arange(len(passages.starts))
        if not len(rows):
            passages = names.select_rows(thesaurus.name_indices).append_ranges(definitions)
            rows = np.append(thesaurus.concept_indices, np.arange(len(definitions.starts)))
        columns = ids[concatenate_ranges(passages.starts, passages.lengths)]
        is_known = columns < len(self._tokens)
        if not (is_known.any() or self._embedder):
            raise ValueError("there are no words to train on: `corpus`, `lexicon` and `pairs` are all empty")
        rows, shape = (
            np.repeat(rows, passages.lengths)[is_known],
            (rows.max(initial=0) + 1, len(self._tokens)),
        )
        return build_csr_matrix(np.ones(len(rows), np.float32), rows, columns[is_known], shape)

    def _merge_phrases(self, ids: np.ndarray) -> np.ndarray:
        """Give each multi-word name a token, so that every name that has a word is exactly one token."""
        names = self._locate_sections(ids)[2]
        for name, start, length in zip(
            self._thesaurus.names, *map(np.ndarray.tolist, names[:2]), strict=True
        ):
            if length > 1:
                self._phrases.setdefault(tuple(ids[start : start + length].tolist()), name)
        keys: list[Hashable] = list(range(len(self._tokens) + 1))
        return PhraseMerger(self._phrases, keys).merge_ids(ids) if self._phrases else ids

    def _initialize_parameters(self) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        """Return parameters, features and weights. A token's vector is ``weight * features @ parameters``.

        A phrase is the weighted sum of its words, plus a parameter row of its own that starts at zero.
        """
        word_count, size = len(self._tokens), len(self._tokens) + 1 + len(self._phrases)
        pretrained = np.zeros((word_count, 0), np.float32)
        if self._embedder:
            pretrained = self._embedder.embed_words(list(self._tokens))
        weights = compute_token_weights(self._tokens, self._counts, pretrained)
        weights = sharpen_weights(self._tokens, weights, self._lexicon_strength)
        weights = np.pad(weights, (0, size - word_count))
        vectors = initialize_vectors(self._tokens, self._counts, pretrained, self._rng)
        rows = np.repeat(np.arange(word_count + 1, size), np.fromiter(map(len, self._phrases), int))
        words = np.fromiter(chain.from_iterable(self._phrases), int)
        weights += np.sqrt(np.bincount(rows, weights[words] ** 2, size))
        parts = build_csr_matrix(weights[words] / np.maximum(weights[rows], 1e-9), rows, words, (size, size))
        features = parts + sparse.eye_array(size, dtype=np.float32, format="csr")
        return np.pad(vectors, [(0, size - word_count), (0, 0)]), features, weights

    def _compute_concept_probabilities(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the probability of each concept for each token, and each token's count."""
        thesaurus, size = self._thesaurus, len(self._tokens) + 1 + len(self._phrases)
        ids = self._ids[: self._names.starts[0]] if self._has_corpus and thesaurus.names else self._ids
        usage = np.bincount(ids[ids >= 0], minlength=size)
        usage[: len(self._tokens)] = self._counts.sum(axis=0)  # includes the uses within phrases
        tokens = self._ids[self._names.starts][thesaurus.name_indices]
        is_valid = (tokens >= 0) & (tokens != len(self._tokens))
        tokens, concepts, weights = (
            x[is_valid] for x in (tokens, thesaurus.concept_indices, thesaurus.weights)
        )
        # A pair of two absent names is no separate sense, so it must not dilute their other pairs.
        is_absent = np.bincount(concepts, usage[tokens])[concepts] == 0
        weights = np.where(is_absent & (concepts >= len(thesaurus.definitions)), 0, weights)
        shape = size, thesaurus.concept_indices.max(initial=0) + 1
        return normalize_rows_l1(build_csr_matrix(weights, tokens, concepts, shape)), usage

    def _list_concept_texts(self, senses: sparse.csr_array, usage: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Return names and definitions grouped by concept, and the weight of each as an anchor."""
        starts, entries = np.zeros(len(usage) + 1, int), senses.tocoo()
        starts[self._ids[self._names.starts]] = self._names.starts
        names = Ranges(starts[entries.row], np.ones(entries.nnz, int), entries.col)
        definitions = self._definitions._replace(groups=np.arange(len(self._definitions.starts)))
        texts = names.append_ranges(definitions.select_rows(definitions.lengths > 0))
        full_count = FULL_WEIGHT_NAME_COUNT if self._has_corpus else LEXICON_ONLY_NAME_COUNT
        weights = entries.data * np.minimum(usage[entries.row] / full_count, 1)
        texts = texts._replace(groups=texts.groups.astype(int) + self._offsets[-1])
        return texts, np.pad(weights, (0, len(texts.starts) - len(weights)))

    def _build_substitution_matrix(self, senses: sparse.csr_array, usage: np.ndarray) -> sparse.csr_array:
        """Return a matrix that replaces each sense of an absent name by the synonyms that the corpus has."""
        synonyms = normalize_rows_l1(scale_matrix(senses, np.log1p(usage)).T.tocsr())
        substitutes = scale_matrix(senses, usage == 0) @ synonyms
        return (substitutes + sparse.diags_array(1 - substitutes.sum(axis=1), dtype=np.float32)).tocsr()


def _read_corpus(corpus: Any, labels: Any, rng: np.random.Generator) -> list[tuple[str, Hashable]]:
    texts = iter_corpus_lines(corpus)
    items = zip(texts, repeat(None)) if labels is None else _attach_labels(texts, labels)
    return sample_items(items, lambda item: len(item[0]), rng)


def _attach_labels(texts: Iterator[str], labels: Any) -> Iterator[tuple[str, Hashable]]:
    if isinstance(labels, str):
        raise TypeError(f"`labels=` must have a class for each text, not the single string {labels[:40]!r}")
    labels = list_column(labels, "labels") if is_frame(labels) or is_column(labels) else labels
    missing = object()
    for index, (text, label) in enumerate(zip_longest(texts, labels, fillvalue=missing)):
        if not isinstance(text, str) or label is missing:
            shorter, longer = ("labels", "corpus") if label is missing else ("corpus", "labels")
            raise ValueError(
                f"{shorter} has only {index:,} items, and {longer} has more: each text needs one label"
            )
        if not isinstance(label, Hashable):
            raise TypeError(f"labels[{index}] is {label!r:.40}; expected one class, such as a string")
        yield text, None if label != label or label == "" else label  # NaN differs from itself


def _iter_pairs(pairs: Any) -> Iterator[tuple[str, str]]:
    if is_frame(pairs) or isinstance(pairs, str | os.PathLike):
        pairs = zip(*read_columns(pairs, PAIR_ROLES).values(), strict=True)
    for index, pair in enumerate(
        pairs.items() if isinstance(pairs, Mapping) else () if pairs is None else pairs
    ):
        texts = tuple(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else ()
        if len(texts) != 2 or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"pairs[{index}] is {pair!r:.60}; expected two strings")
        yield texts


def _read_thesaurus(lexicon: LexiconLike | None) -> Thesaurus:
    accepted = select_pairs(as_lexicon({} if lexicon is None else lexicon), require_pairs=False).accepted
    table, pairs = accepted.concept_table, accepted.columns
    pairs = pairs.take(np.isin(pairs.relation, SYNONYM_CODES))
    names = KeyIndexer(table.names)
    indices = names.encode_keys(accepted.words)
    keys = np.unique(pack_symmetric_keys(indices[pairs.word], indices[pairs.paraphrase]))
    implied_keys = pack_symmetric_keys(*(table.senses.name[side] for side in table.list_senses_within()))
    synonyms = np.column_stack(unpack_pair_keys(keys[~is_member(keys, implied_keys)])).ravel()
    if lexicon is not None and not len(table) + len(synonyms):
        raise ValueError("`lexicon=` has no concepts and no synonyms, which are all that a text encoder uses")
    return Thesaurus(
        [" ".join(str(name).replace("_", " ").lower().split()) for name in names],
        list(map(" ".join, zip(table.definitions, table.examples, strict=True))),
        np.append(table.senses.concept, len(table) + np.arange(len(synonyms)) // 2),
        np.append(table.senses.name, synonyms),
        np.append(table.senses.weight, np.ones(len(synonyms))),
    )
