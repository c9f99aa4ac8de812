"""`Linker`: maps a free-text term to the concept that it denotes."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from gensim_lexicon.corpus import CorpusLike
from gensim_lexicon.corpus.prose import open_prose
from gensim_lexicon.corpus.texts import build_text_corpus, encode_texts, iter_text_batches
from gensim_lexicon.corpus.tokenization import Tokenization, choose_tokenization
from gensim_lexicon.corpus.vocabulary import ModelOrVectors
from gensim_lexicon.embedding.embedder import build_occurrence_matrix
from gensim_lexicon.evaluation.results import compute_mean
from gensim_lexicon.io.archive import FileFormat, State, load_state, save_state
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import Lexicon, LexiconLike, as_lexicon
from gensim_lexicon.linking.concepts import (
    LabeledTerms,
    Names,
    collect_concepts,
    collect_names,
    compute_concept_priors,
    parse_labeled_terms,
    split_held_out_names,
)
from gensim_lexicon.linking.notation import AbbreviationExpander, TermNotation, rank_long_forms
from gensim_lexicon.linking.ranking import (
    CANDIDATE_COUNT,
    CENTROID_WEIGHT,
    DEFAULT_WEIGHTS,
    Candidates,
    Queries,
    compute_popularity,
    fit_calibration,
    rank_candidates,
)
from gensim_lexicon.linking.search import NameIndex, count_name_occurrences
from gensim_lexicon.linking.training import (
    WordVectors,
    concatenate_pretrained,
    extract_pretrained,
    fit_word_vectors,
    get_source_tokenization,
    is_model,
    train_on_corpus,
)
from gensim_lexicon.recipes.pretrained import PretrainedSource, load_pretrained
from gensim_lexicon.utils.arrays import compute_row_norms
from gensim_lexicon.utils.tables import Table
from gensim_lexicon.utils.validation import check_integer, check_number

logger = logging.getLogger(__name__)

TERM_BATCH_SIZE = 4096
MAX_ACRONYM_LENGTH = 4
EVALUATION_THRESHOLDS = {
    "score": (1.0, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.0),
    "probability": (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0),
}


def _migrate_format_1(state: State) -> State:
    """Keep the tokens and the ranking of format 1, which used only the cosine with the nearest name."""
    return state | {
        "notation_version": 1,
        "centroid_weight": 0.0,
        "popularity": np.ones(len(state["ids"])),
        "calibration": DEFAULT_WEIGHTS,
    }


LINKER_FORMAT = FileFormat(migrations=[_migrate_format_1])


class _MatchFields(NamedTuple):
    id: str
    name: str
    score: float


class Match(_MatchFields):
    """A candidate concept for a term. It unpacks and compares as the tuple (id, name, score).

    Attributes
    ----------
    id, name : str
        The concept's id, and its preferred name.
    score : float
        1 if the term is one of its names. Otherwise less: about the cosine with the nearest of them.
    probability : float
        The estimated probability that this concept is correct. It is comparable between terms.
    """

    probability: float = float("nan")

    def __new__(cls, id: str, name: str, score: float, probability: float = float("nan")) -> Self:
        match = super().__new__(cls, id, name, score)
        match.probability = probability
        return match

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | vars(self) | changes)

    __replace__ = _replace

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, probability={self.probability:.3f})"


class Linker:
    """Links terms to the concepts of a lexicon. The constructor trains.

    A term is the weighted sum of its words' vectors, fine-tuned so that the names of a concept are similar
    to each other and to those of its parent. Abbreviations that the corpus defines in parentheses are
    expanded.

    Parameters
    ----------
    corpus : path, RawText, iterable of texts, model, KeyedVectors or None
        Prose from the terms' domain, as strings or lists of tokens. Or pretrained vectors, which are not
        modified. With None, the only training text is the lexicon's names and definitions.
    lexicon : Lexicon, dict or path
        The concepts. The first term of a pair of synonyms counts as one too, and is its own id.
    pretrained : str, path, model, KeyedVectors or StaticModel, optional
        General-purpose vectors, which are used beside those from `corpus`: a model2vec directory or Hugging
        Face name, or any model or its file. The saved linker does not depend on them.
    examples : dict, or iterable of (term, id), optional
        Labeled terms, as for :meth:`evaluate`. They count as further names, favor the concepts that are
        often the label, and calibrate `Match.probability`. In pairs, a term may repeat.
    abbreviations : dict, optional
        From short forms to long ones. They override the corpus's definitions of the same short forms.
    vector_size : int
        The dimensionality of the vectors that are trained on the corpus.
    epochs : int, optional
        Passes over the corpus. By default from 1 to 30: enough to read 5 million tokens.
    seed : int
        With one worker, the same seed gives the same result.
    workers : int
        Threads that train on the corpus.
    progress : bool, optional
        Show a progress bar. By default only terminals and notebooks get one.

    Examples
    --------
    >>> lexicon = Lexicon.from_concepts({"D1": ["heart attack", "cardiac infarct"], "D2": ["lung cancer"]})
    >>> linker = Linker(["She had a cardiac infarct (CI)."], lexicon)
    >>> [matches[0].id for matches in linker.link(["cancers of the lung", "CI"])]
    ['D2', 'D1']
    """

    def __init__(
        self,
        corpus: CorpusLike | Iterable[str] | ModelOrVectors | None,
        lexicon: LexiconLike,
        *,
        pretrained: PretrainedSource | None = None,
        examples: LabeledTerms | None = None,
        abbreviations: Mapping[str, str] | None = None,
        vector_size: int = 200,
        epochs: int | None = None,
        seed: int = 1,
        workers: int = 3,
        progress: bool | None = None,
    ) -> None:
        source, table = open_prose(corpus), collect_concepts(as_lexicon(lexicon))
        for short, long in (abbreviations or {}).items():
            if not isinstance(short, str) or not isinstance(long, str):
                raise TypeError(f"abbreviations must map strings to strings, got {short!r}: {long!r}")
        overrides = {short: Counter([long]) for short, long in (abbreviations or {}).items()}
        labeled = [] if examples is None else parse_labeled_terms(examples, table.ids, "examples")
        model = None if pretrained is None else load_pretrained(pretrained)
        rng = np.random.default_rng(seed)
        names, held_out = collect_names(table, labeled, rng)
        notation = TermNotation(get_source_tokenization(source) or choose_tokenization(names.texts))
        tokenize = notation.get_tokenizer()
        encoded = build_text_corpus(notation.rewrite_terms(names.texts), tokenize)
        if not encoded.words:
            raise ValueError(
                f"the lexicon's names have no letters or digits: the first is {names.texts[0]!r}"
            )
        name_words = list(map(str, encoded.words))
        if is_model(source):
            initial = extract_pretrained(source, name_words, tokenize)
        else:
            settings = {"vector_size": vector_size, "seed": seed, "workers": workers, "progress": progress}
            terms = [term for term, _ in labeled]
            initial = train_on_corpus(source, table, terms, name_words, tokenize, epochs, **settings)
        if model is not None:
            initial = concatenate_pretrained(initial, model, tokenize)
        logger.info("fitting the vectors to %i names", len(names.texts))
        state = {
            "format": LINKER_FORMAT.number,
            "tokenization": notation.tokenization._asdict(),
            "notation_version": notation.version,
            "long_forms": rank_long_forms(initial.abbreviations | overrides),
            "ids": table.ids,
            "priors": compute_concept_priors(table),
            "centroid_weight": CENTROID_WEIGHT,
            "calibration": DEFAULT_WEIGHTS,
            **vars(fit_word_vectors(names, encoded.ids, table, initial, rng, progress)),
        }
        if held_out:
            self.__setstate__(
                state | _select_names(names, ~names.is_held_out, encoded.ids, initial.corpus_ids)
            )
            state["calibration"] = fit_calibration(*self._label_candidates(held_out), DEFAULT_WEIGHTS)
        is_any = np.ones(len(names.texts), bool)
        self.__setstate__(state | _select_names(names, is_any, encoded.ids, initial.corpus_ids))

    def link(
        self, terms: Iterable[str], topn: int = 1, min_score: float = 0, *, min_probability: float = 0
    ) -> list[list[Match]]:
        """Return each term's best concepts, in a list of matches with `id`, `name`, `score`, `probability`.

        The score is 1 if the term is a name or an example of the concept, apart from case, punctuation and
        notation. Otherwise it is less: about the cosine with the nearest name. A term with no known word or
        n-gram has an empty list.

        Parameters
        ----------
        terms : iterable of str
            Short texts, each of which names one thing.
        topn : int
            The maximum number of matches per term.
        min_score, min_probability : float
            Omit matches with a lower score or probability. :meth:`evaluate` helps to choose them.

        Examples
        --------
        >>> linker = Linker(None, Lexicon.from_concepts({"D1": ["influenza", "flu"], "D2": ["lung cancer"]}))
        >>> [match], no_matches = linker.link(["Flu", "?"])
        >>> tuple(match), match.probability > 0.5, no_matches
        (('D1', 'influenza', 1.0), True, [])
        """
        topn = min(check_integer("topn", topn), len(self._ids))
        min_score = check_number("min_score", min_score, 0, 1)
        min_probability = check_number("min_probability", min_probability, 0, 1)
        results = []
        for batch in iter_text_batches(terms, TERM_BATCH_SIZE, "terms"):
            texts = [term if isinstance(term, str) else " ".join(map(str, term)) for term in batch]
            distinct = list(dict.fromkeys(texts))
            matches = dict(zip(distinct, self._link_batch(distinct, topn), strict=True))
            results += [
                [m for m in matches[text] if m.score >= min_score and m.probability >= min_probability]
                for text in texts
            ]
        return results

    def evaluate(self, answers: LabeledTerms, *, by: Literal["score", "probability"] = "score") -> Table:
        """Score the best matches of some labeled terms, for each of several thresholds.

        Parameters
        ----------
        answers : dict, or iterable of (term, id)
            From each term to its concept's id, to several ids of which any is correct, or to None if it has
            no concept.
        by : {"score", "probability"}
            Whether the thresholds are values of `min_score` or of `min_probability`.

        Returns
        -------
        Table
            `linked` counts the terms that get a match, and `precision` is the fraction of those that are
            correct. `recall` is the fraction of the terms with a concept that get it, and `false_alarms` the
            fraction of the others that get a match. ``records()`` gives the rows as dicts.

        Examples
        --------
        >>> linker = Linker(None, Lexicon.from_concepts({"D1": ["influenza", "flu"], "D2": ["lung cancer"]}))
        >>> linker.evaluate({"FLU": "D1", "lung cancers": "D2", "lung": None}).records()[0]
        {'min_score': 1.0, 'linked': 1, 'precision': 1.0, 'recall': 0.5, 'false_alarms': 0.0}
        """
        if by not in EVALUATION_THRESHOLDS:
            raise ValueError(f"`by=` must be 'score' or 'probability', not {by!r}")
        terms, expected_ids = zip(*parse_labeled_terms(answers, self._ids, "answers"), strict=True)
        return _build_precision_table(self.link(terms), expected_ids, by)

    @staticmethod
    def withhold(lexicon: LexiconLike, seed: int = 1) -> tuple[Lexicon, dict[str, list[str]]]:
        """Split a lexicon, to test a linker without labeled terms.

        Parameters
        ----------
        lexicon : Lexicon, dict or path
            10% of its synonyms and 3% of its concepts are held out, or fewer if it has over 50,000 names.
        seed : int
            The random seed of the split.

        Returns
        -------
        (Lexicon, dict)
            The concepts to train with, and the held-out names for :meth:`evaluate`.

        Examples
        --------
        >>> lexicon = Lexicon.from_concepts({n: [f"type {n}", f"kind {n}"] for n in range(20)})
        >>> rest, answers = Linker.withhold(lexicon)
        >>> len(rest.names) + len(answers)
        40
        """
        return split_held_out_names(as_lexicon(lexicon), seed)

    def save(self, path: FilePath) -> None:
        """Write one file atomically, without pickle.

        Parameters
        ----------
        path : path
            Any name. The file is a NumPy archive.

        Examples
        --------
        >>> Linker(None, {"influenza": ["flu"]}).save("diseases.linker")
        """
        save_state(self._state, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a file that :meth:`save` wrote.

        Parameters
        ----------
        path : path
            The file. Loading it cannot execute code.

        Examples
        --------
        >>> Linker(None, {"influenza": ["flu"]}).save("diseases.linker")
        >>> Linker.load("diseases.linker").link(["flu"])[0][0].id
        'influenza'
        """
        linker = object.__new__(cls)

        def restore_state(state: State) -> None:
            if "long_forms" not in state:
                raise ValueError("it was not written by Linker.save")
            state = LINKER_FORMAT.upgrade(state, "it")
            _validate_state(state)
            linker.__setstate__(state)

        load_state(path, restore_state, "Linker.save")
        return linker

    def __repr__(self) -> str:
        name_count = np.count_nonzero(self._state["name_weights"])
        examples = f" and {count:,} examples" if (count := len(self._names) - name_count) else ""
        return f"<Linker to {len(self._ids):,} concepts with {name_count:,} names{examples}>"

    def __getstate__(self) -> State:
        return self._state

    def __setstate__(self, state: State) -> None:
        vars(self).clear()  # of cached properties
        self._state = state = LINKER_FORMAT.upgrade(state, "the pickled linker")
        self._ids: list[str] = state["ids"]
        self._names: list[str] = state["names"]
        self._concepts: np.ndarray = state["name_concepts"]
        self._preferred_names = self._concepts.searchsorted(np.arange(len(self._ids))).tolist()
        self._notation = TermNotation(Tokenization(**state["tokenization"]), state["notation_version"])
        self._tokenize = self._notation.get_tokenizer()
        self._expander = AbbreviationExpander(state["long_forms"])
        self._words = WordVectors(state["words"], state["vectors"], state["ngrams"], state["ngram_vectors"])
        self._index = NameIndex(state["name_words"], self._concepts, self._words.vectors, state["priors"])

    @cached_property
    def _name_words(self) -> set[str]:
        return set(self._words.words[: self._state["name_words"].max() + 1])

    @cached_property
    def _name_words_by_spelling(self) -> dict[str, str]:
        """The most frequent name word with each spelling key."""
        token_ids = self._state["name_words"]
        order = np.argsort(np.bincount(token_ids[token_ids >= 0]), kind="stable").tolist()
        return {
            self._notation.get_spelling_key(word): word for word in map(self._words.words.__getitem__, order)
        }

    def _link_batch(self, terms: list[str], topn: int) -> list[list[Match]]:
        candidates = self._find_candidates(terms, topn)
        probabilities = candidates.compute_probabilities(self._state["calibration"])
        rows = (
            matrix[:, :topn].tolist() for matrix in (candidates.concepts, candidates.scores, probabilities)
        )
        return [
            [
                Match(self._ids[concept], self._names[self._preferred_names[concept]], score, probability)
                for concept, score, probability in zip(*row, strict=True)
                if score > 0
            ]
            for row in zip(*rows, strict=True)
        ]

    def _label_candidates(self, labeled: list[tuple[str, set[str]]]) -> tuple[Candidates, np.ndarray]:
        """Return the candidates of the terms, and a mask of the correct ones."""
        candidates = self._find_candidates([term for term, _ in labeled])
        rows = zip(candidates.concepts.tolist(), labeled, strict=True)
        return candidates, np.array(
            [[self._ids[concept] in ids for concept in row] for row, (_, ids) in rows]
        )

    def _find_candidates(self, terms: list[str], topn: int = 1) -> Candidates:
        expansions = [self._expander.expand_term(term) for term in terms]
        texts = self._notation.rewrite_terms(text for texts in expansions for text in texts)
        vocabulary, token_ids = encode_texts(list(texts), self._tokenize)
        words = list(map(str, vocabulary))
        word_counts = build_occurrence_matrix(token_ids, len(words))
        vectors, residuals = self._words.lookup_vectors(list(map(self._normalize_spelling, words)))
        sums = word_counts @ vectors
        # The unknown part of a word still counts in the norm, so that it lowers every score.
        norms = np.maximum(np.sqrt(compute_row_norms(sums) ** 2 + word_counts @ residuals), 1e-6)
        candidate_count = min(max(topn, CANDIDATE_COUNT), len(self._ids))
        neighbors = self._index.find_nearest_concepts(sums / norms[:, None], candidate_count)
        queries = Queries(
            np.repeat(np.arange(len(terms)), list(map(len, expansions))),
            np.array([multiplier for texts in expansions for multiplier in texts.values()]),
            norms,
            word_counts @ np.array(list(map(len, words))),
        )

        # Out-of-vocabulary words get an index that no name has, and the terminator -1 maps to itself.
        indices = self._words.get_indices(words)
        indices = np.append(np.where(indices < 0, len(self._words.words), indices), [-1])
        exact_names = self._index.find_exact_names(indices[token_ids])
        unexpanded_names = compress(exact_names, np.diff(queries.terms, prepend=-1).tolist())
        exact = list(map(self._rank_exact_concepts, terms, unexpanded_names))
        return rank_candidates(
            queries, neighbors, exact, self._state["popularity"], self._state["centroid_weight"]
        )

    def _normalize_spelling(self, word: str) -> str:
        """Return the names' spelling of a word, such as "tumor" for "tumours"."""
        if word in self._name_words:
            return word
        return self._name_words_by_spelling.get(self._notation.get_spelling_key(word), word)

    def _rank_exact_concepts(self, term: str, names: list[int]) -> list[int]:
        """Return the concepts of these names, by closest spelling, then sense weight, then preferred name.

        The labels of examples take precedence, by frequency.
        """
        if len(names) < 2:
            return self._concepts[names].tolist()
        weights = self._state["name_weights"]
        votes = Counter(self._concepts[name] for name in names if not weights[name])

        def get_sort_key(name: int) -> tuple[int, bool, bool, float, bool]:
            text, concept = self._names[name], self._concepts[name]
            is_alias = name != self._preferred_names[concept]
            return -votes[concept], text != term, text.lower() != term.lower(), -weights[name], is_alias

        return self._concepts[sorted(names, key=get_sort_key)].tolist()


def _select_names(names: Names, mask: np.ndarray, token_ids: np.ndarray, corpus_ids: np.ndarray) -> State:
    """Return the part of a linker's state that depends on the names that it searches."""
    texts, concepts, weights = list(compress(names.texts, mask)), names.concepts[mask], names.weights[mask]
    token_ids = token_ids[mask[np.cumsum(token_ids < 0) - (token_ids < 0)]]
    # In a lowercased corpus, an acronym such as WAS would be counted as a common word.
    is_counted = (weights > 0) & [len(text) > MAX_ACRONYM_LENGTH or not text.isupper() for text in texts]
    mention_counts = np.bincount(concepts, count_name_occurrences(token_ids, corpus_ids) * is_counted)
    return {
        "names": texts,
        "name_concepts": concepts,
        "name_weights": weights,
        "name_words": token_ids,
        "popularity": compute_popularity(mention_counts, np.bincount(concepts, weights == 0)),
    }


def _build_precision_table(
    results: Sequence[list[Match]], expected_ids: Sequence[set[str]], by: str
) -> Table:
    """A term with no expected id has no concept, so any match is a false positive."""
    scores = np.array([getattr(matches[0], by) if matches else -np.inf for matches in results])
    is_correct = np.array(
        [bool(matches) and matches[0].id in ids for matches, ids in zip(results, expected_ids, strict=True)]
    )
    has_concept = np.array(list(map(bool, expected_ids)))
    rows = [
        (
            threshold,
            int(np.count_nonzero(is_linked := scores >= threshold)),
            compute_mean(is_correct[is_linked]),
            compute_mean((is_correct & is_linked)[has_concept]),
            compute_mean(is_linked[~has_concept]),
        )
        for threshold in EVALUATION_THRESHOLDS[by]
    ]
    caption = f"{has_concept.sum():,} terms with a concept, and {(~has_concept).sum():,} with none"
    return Table([f"min_{by}", "linked", "precision", "recall", "false_alarms"], rows, caption)


def _validate_state(state: State) -> None:
    """SciPy does not check a sparse matrix's indices, so a corrupt file could cause out-of-bounds reads."""
    token_ids, concepts, vectors = state["name_words"], state["name_concepts"], state["vectors"]
    name_count, word_count, concept_count = len(state["names"]), len(state["words"]), len(state["ids"])
    expected_shapes = {
        "name_words": (token_ids.size,),
        "name_concepts": (name_count,),
        "name_weights": (name_count,),
        "priors": (concept_count,),
        "popularity": (concept_count,),
        "calibration": DEFAULT_WEIGHTS.shape,
        "vectors": (word_count, *vectors.shape[1:]),
        "ngram_vectors": (len(state["ngrams"]), *vectors.shape[1:]),
    }
    for name, expected in expected_shapes.items():
        if state[name].shape != expected:
            raise ValueError(f"corrupt file: array {name} has shape {state[name].shape}; expected {expected}")
    for name in ("name_words", "name_concepts"):
        if state[name].dtype != np.int32:
            raise ValueError(f"corrupt file: array {name} has dtype {state[name].dtype}; expected int32")
    if np.count_nonzero(token_ids < 0) != name_count or token_ids[-1:].tolist() != [-1]:
        raise ValueError(f"corrupt file: array name_words must have {name_count} names, each ending in -1")
    if not 0 <= token_ids.max() < word_count:
        raise ValueError(
            f"corrupt file: token id {token_ids.max()} is out of range for a vocabulary of {word_count} words"
        )
    if not np.array_equal(concepts[np.diff(concepts, prepend=-1) != 0], np.arange(concept_count)):
        raise ValueError(f"corrupt file: array name_concepts must list all {concept_count} concepts in order")
