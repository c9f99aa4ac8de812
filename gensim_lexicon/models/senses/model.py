"""`SenseVectors`: a vector for each of a word's concepts, and their disambiguation in context."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from gensim.utils import SaveLoad

from gensim_lexicon.corpus import Corpus, CorpusLike, Sentences, split_corpus_argument
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, VocabularyEncoding
from gensim_lexicon.embedding.weighting import estimate_counts
from gensim_lexicon.io.archive import State
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import Lexicon, LexiconLike
from gensim_lexicon.models.senses.disambiguation import (
    PARTS_OF_SPEECH,
    SenseDisambiguator,
    SenseDistribution,
    SenseInventory,
)
from gensim_lexicon.models.senses.learning import SenseLearner, build_sense_vectors, format_sense_key
from gensim_lexicon.models.settings import check_no_injection
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.refine.vectors import build_keyed_vectors, copy_unit_vectors
from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.utils.arrays import lookup_indices, normalize_rows
from gensim_lexicon.utils.tables import Table
from gensim_lexicon.utils.validation import check_integer, check_number

MIN_RETRAINING_FRACTION = 0.1  # of the vocabulary's token count, for a run to retrain the senses
CONTEXT_WEIGHT = 0.7  # of the context's change to the expected sense vector, relative to the word's vector
SAVED_ATTRIBUTE_NAMES = {"_suffix_rules": "_endings", "_mean_vector": "_centre"}  # in memory: in a file


class Sense(NamedTuple):
    """One meaning of a word.

    Attributes
    ----------
    concept : str
        Its id in the lexicon.
    key : str or None
        Its key in `senses`. None if its name is not in the vocabulary.
    probability : float
    definition : str or None
    """

    concept: str
    key: str | None
    probability: float
    definition: str | None


class SenseVectors(LexiconWord2Vec):
    """A vector for each meaning that a lexicon gives a word (after Nieto Piña and Johansson 2017).

    A subclass of :class:`LexiconWord2Vec`. It trains the words, and then the senses, on untagged text.

    Parameters
    ----------
    sentences, corpus_file
        As for :class:`LexiconWord2Vec`.
    lexicon : Lexicon or path
        It must have concepts, as a wordnet, an ontology or a glossary does.
    sense_epochs : int
        Passes over the corpus for the senses, after the words' `epochs`. With 0 only the lexicon is used.
    lexicon_weight : float
        Multiplies the number of updates that move senses toward their neighbors in the lexicon.
    **settings
        Those of :class:`LexiconWord2Vec`, except `injection` and `client`. By default `sg` is 1.

    Attributes
    ----------
    wv : KeyedVectors
        The words.
    senses : KeyedVectors
        In the same space, under keys such as "bank#09213565-n". A word that names no concept has its own key.
    concepts : KeyedVectors
        Every concept, by its id, whether or not the corpus has its names.
    lexicon_losses : dict of list of float
        The mean loss in each of the senses' epochs: of the "corpus", and of a neighbor's "prediction".

    Examples
    --------
    >>> glossary = {"1": {"names": ["bank"], "definition": "keeps money"}, "2": ["bank", "shore"]}
    >>> text = [["bank", "money", "loan"], ["bank", "shore", "river"]] * 5
    >>> model = SenseVectors(text, lexicon=Lexicon.from_concepts(glossary))
    >>> [key for key in model.senses.index_to_key if key.startswith("bank")]
    ['bank#1', 'bank#2']
    """

    _saved_name = "SenseVectors"
    _has_second_objective = True
    _requires_concepts = True
    _rereads_corpus = True

    # Set when the senses are trained.
    _suffix_rules: list[tuple[str, str]]
    _mean_vector: np.ndarray

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
        *,
        lexicon: LexiconLike | None = None,
        sense_epochs: int = 2,
        lexicon_weight: float = 1,
        **settings: Any,
    ) -> None:
        check_no_injection(type(self).__name__, settings)
        self.sense_epochs = check_integer("sense_epochs", sense_epochs, 0)
        self.lexicon_weight = check_number("lexicon_weight", lexicon_weight)
        self.senses, self.concepts = KeyedVectors(0), KeyedVectors(0)
        self.lexicon_losses: dict[str, list[float]] = {}
        settings.setdefault("sg", 1)
        super().__init__(sentences, corpus_file, lexicon=lexicon, **settings)

    def train_senses(self, corpus: CorpusLike, epochs: int | None = None) -> None:
        """Retrain the senses from the current word vectors. The constructor and `train` end with this.

        Parameters
        ----------
        corpus : path, RawText or lists of tokens
            The text to train them on.
        epochs : int, optional
            By default the model's `sense_epochs`.

        Examples
        --------
        >>> text = [["bank", "money"], ["bank", "shore"]] * 5
        >>> model = SenseVectors(text, lexicon=Lexicon.from_groups([["bank", "shore"]]))
        >>> model.train_senses(text, epochs=3)
        >>> len(model.lexicon_losses["corpus"])
        3
        """
        epochs = check_integer("epochs", self.sense_epochs if epochs is None else epochs, 0)
        if not len(self.wv):
            raise RuntimeError("the words must be trained before the senses: call build_vocab and train")
        self._sync_user_changes()
        sentences, corpus_file = split_corpus_argument(corpus)
        with self._open_corpus(sentences, corpus_file, epochs + 1, self.workers) as opened:
            self._fit_senses(opened, epochs)

    def disambiguate(
        self, sentences: Iterable[Sequence[Hashable]], pos: Iterable[Sequence[str | None]] | None = None
    ) -> list[list[str | None]]:
        """Return the id of each token's most probable concept, or None if it has none.

        Parameters
        ----------
        sentences : iterable of lists of tokens
            One document. Lemmas are best; a regular inflection is mapped to its lemma.
        pos : iterable of lists, optional
            For each token "n", "v", "a", "r", or None if it may be any. Only a wordnet's concepts have these.

        Examples
        --------
        >>> glossary = {"1": ["bank", "money"], "2": ["bank", "shore"]}
        >>> text = [["bank", "money", "loan", "cash"], ["bank", "shore", "river", "boat"]] * 50
        >>> model = SenseVectors(text, lexicon=Lexicon.from_concepts(glossary), sample=0)
        >>> model.disambiguate([["river", "bank"]])
        [[None, '2']]
        """
        document, disambiguator = list(map(_check_sentence, sentences)), self._get_disambiguator()
        table, targets = disambiguator.inventory.table, list(enumerate(_flatten_pos_tags(document, pos)))
        concept_ids = (
            table.ids[table.senses.concept[senses[probabilities.argmax()]]] if len(senses) else None
            for senses, probabilities in disambiguator.iter_distributions(document, targets)
        )
        return [list(islice(concept_ids, len(sentence))) for sentence in document]

    def senses_of(
        self, word: Hashable, context: Sequence[Hashable] = (), pos: str | None = None
    ) -> list[Sense]:
        """Return a word's senses, most probable first, with `concept`, `key`, `probability`, `definition`.

        Parameters
        ----------
        word : token
            Or a term of several words.
        context : list of tokens, optional
            A sentence. If it has the word, the first occurrence is used.
        pos : {"n", "v", "a", "r"}, optional
            The word's part of speech.

        Examples
        --------
        >>> lexicon = Lexicon.from_concepts({"1": {"names": ["bank"], "definition": "keeps money"}})
        >>> SenseVectors([["bank", "money"]] * 5, lexicon=lexicon).senses_of("bank")
        [Sense(concept='1', key='bank#1', probability=1.0, definition='keeps money')]
        """
        tokens = _check_sentence(context)
        tokens = tokens if word in tokens else [word, *tokens]
        senses, probabilities = self._compute_distribution(tokens, tokens.index(word), pos)
        order = np.argsort(-probabilities, kind="stable")
        return self._describe_senses(senses[order], probabilities[order])

    def vector_in_context(
        self, tokens: Sequence[Hashable], position: int, pos: str | None = None
    ) -> np.ndarray:
        """Return a token's unit vector: its word's, moved toward the senses that the context favors.

        Parameters
        ----------
        tokens : list of tokens
            A sentence or a passage.
        position : int
            The token's index in it.
        pos : {"n", "v", "a", "r"}, optional
            Its part of speech.

        Raises
        ------
        KeyError
            If neither the vocabulary nor the lexicon has the token.

        Examples
        --------
        >>> text = [["bank", "money"], ["bank", "shore"]] * 5
        >>> model = SenseVectors(text, lexicon=Lexicon.from_groups([["bank", "shore"]]))
        >>> model.vector_in_context(["the", "bank", "shore"], 1).shape
        (100,)
        """
        tokens, inventory = _check_sentence(tokens), self._get_disambiguator().inventory
        position = check_integer("position", position, -len(tokens), len(tokens) - 1) % len(tokens)
        index = self.wv.key_to_index.get(inventory.normalize_token(tokens[position]), -1)
        senses, weights = self._compute_distribution(tokens, position, pos)
        if index < 0 and not len(senses):
            raise KeyError(f"{tokens[position]!r} is in neither the vocabulary nor the lexicon")
        if index >= 0:  # the word's vector already mixes its senses by their prior probabilities
            weights = weights - self._compute_distribution([tokens[position]], 0, pos).probabilities
        vector = normalize_rows(self.wv.vectors[index].astype(np.float32)) * (index >= 0)
        for sense in self._describe_senses(senses, weights):
            vector += CONTEXT_WEIGHT * sense.probability * self._get_sense_vector(sense)
        return normalize_rows(vector)

    def _compute_distribution(
        self, tokens: list[Hashable], position: int, pos: str | None
    ) -> SenseDistribution:
        return next(self._get_disambiguator().iter_distributions([tokens], [(position, _check_pos_tag(pos))]))

    def _describe_senses(self, senses: np.ndarray, probabilities: np.ndarray) -> list[Sense]:
        inventory, described = self._get_disambiguator().inventory, []
        table = inventory.table
        for sense, probability in zip(senses.tolist(), probabilities.tolist(), strict=True):
            word, concept = inventory.word_indices[sense], table.senses.concept[sense]
            key = format_sense_key(self.wv.index_to_key[word], table.ids[concept]) if word >= 0 else None
            key = key if key in self.senses.key_to_index else None
            described.append(Sense(table.ids[concept], key, probability, table.definitions[concept] or None))
        return described

    def _get_sense_vector(self, sense: Sense) -> np.ndarray:
        return self.senses[sense.key] if sense.key else self.concepts[sense.concept]

    def _get_disambiguator(self) -> SenseDisambiguator:
        state, matcher = self._process_state, self.lexicon_matcher

        def build_disambiguator() -> SenseDisambiguator:
            if matcher is None or not self._has_trained_senses():
                raise RuntimeError("the model has no senses of this lexicon yet: call train or train_senses")
            inventory = SenseInventory(matcher.bind_concepts(self.wv), self.wv, self._suffix_rules)
            return SenseDisambiguator(inventory, self.wv, self._mean_vector, self.concepts.vectors)

        return state.cache.get_or_build(
            "disambiguator",
            lambda: [[matcher, self.concepts, self.wv, state.vocabulary], len(self.wv)],
            build_disambiguator,
        )

    def _has_trained_senses(self) -> bool:
        """Return whether the senses were trained with the concepts of the current lexicon."""
        matcher = self.lexicon_matcher
        ids = matcher.selection.accepted.concept_table.ids if matcher else None
        return bool(ids) and ids == self.concepts.index_to_key

    def _check_settings(self, hyperparameters: Mapping[str, Any]) -> None:
        """Errors in the senses' settings are raised before the words' run, which is long."""
        _check_sense_requirements(self.lexicon, hyperparameters["negative"])
        check_integer("sense_epochs", self.sense_epochs, 0)
        super()._check_settings(hyperparameters)

    def _finish_run(self, corpus: Corpus) -> None:
        """Senses that were retrained on a small corpus would be worse than the current ones."""
        is_large = corpus.size.words >= MIN_RETRAINING_FRACTION * estimate_counts(self.wv).sum()
        if is_large or not self._has_trained_senses():
            self._fit_senses(corpus, int(self.sense_epochs))
        else:
            self._add_missing_senses()

    def _add_missing_senses(self) -> None:
        """Give the words that were added since `_fit_senses` the senses that the lexicon alone implies."""
        known_keys = self.senses.key_to_index
        # New words are appended, so if the last word has a sense, all do.
        last_word = self.wv.index_to_key[-1]
        prefix = format_sense_key(last_word, "")
        if last_word in known_keys or any(str(key).startswith(prefix) for key in reversed(known_keys)):
            return
        binding = self._get_disambiguator().inventory.binding
        word_matrix = normalize_rows(copy_unit_vectors(self.wv) - self._mean_vector)
        senses = build_sense_vectors(self.wv, binding, word_matrix, self.concepts.vectors)
        new_keys = [key for key in senses.index_to_key if key not in known_keys]
        vectors = np.concatenate(
            [self.senses.vectors, senses.vectors[lookup_indices(new_keys, senses.key_to_index)]]
        )
        self.senses = build_keyed_vectors(vectors, KeyedVectors(0), [*known_keys, *new_keys])

    def _fit_senses(self, corpus: Corpus, epochs: int) -> None:
        _check_sense_requirements(self.lexicon, self.negative)
        learner = SenseLearner(self, self.lexicon_weight)
        if epochs:
            indices = corpus.use_vocabulary(VocabularyEncoding(self.wv.key_to_index, self._get_phrases()))
            token_count = corpus.size.words or sum(batch.word_count for batch in corpus.iter_batches())
            seed = int.from_bytes(self.random.bytes(8))
            learner.train(corpus, indices, Schedule(epochs, seed, token_count, None, checkpoints=False))
        matrices = learner.word_matrix, learner.concept_matrix, learner.sense_offsets
        self.senses = build_sense_vectors(self.wv, learner.binding, *matrices, workers=learner.workers)
        self.lexicon_losses = learner.losses
        self.concepts = build_keyed_vectors(
            learner.concept_matrix, KeyedVectors(0), [*learner.binding.table.ids]
        )
        self._suffix_rules, self._mean_vector = learner.suffix_rules, learner.mean_vector

    def _export_fields(self) -> tuple[dict[str, Any], State]:
        attributes, state = super()._export_fields()
        return {SAVED_ATTRIBUTE_NAMES.get(name, name): value for name, value in attributes.items()}, state

    def _import_fields(self, saved: SaveLoad, state: State) -> None:
        super()._import_fields(saved, state)
        for name, saved_name in SAVED_ATTRIBUTE_NAMES.items():
            if saved_name in vars(self):
                setattr(self, name, self.__dict__.pop(saved_name))


def build_sense_table(model: ModelOrVectors, word: str, topn: int) -> Table | None:
    """Return each sense with its nearest words, or None unless `model` has trained senses of `word`."""
    if not isinstance(model, SenseVectors) or not model._has_trained_senses():
        return None
    rows, word_key = [], model._get_disambiguator().inventory.normalize_token(word)
    for sense in model.senses_of(word):
        vector = model._get_sense_vector(sense)
        neighbors = [key for key, _ in model.wv.similar_by_vector(vector, topn + 1) if key != word_key][:topn]
        rows.append((sense.concept, sense.probability, neighbors if vector.any() else [], sense.definition))
    return Table(["concept", "probability", "neighbours", "definition"], rows) if rows else None


def _check_sense_requirements(lexicon: Lexicon | None, negative: int) -> None:
    if lexicon is None or not lexicon.concept_table:
        actual = "none was given as `lexicon=`" if lexicon is None else "this one has only pairs"
        raise ValueError(
            f"sense vectors need a lexicon with concepts, and {actual}. These kinds have them: a wordnet, an "
            "OBO, OWL or SKOS file, a glossary or table of terms with definitions, a thesaurus, and groups "
            "of synonyms such as Solr's."
        )
    if not negative:
        raise ValueError(
            f"negative must be more than 0, not {negative!r}: senses are trained by negative sampling"
        )


def _check_sentence(sentence: Iterable[Hashable]) -> list[Hashable]:
    if isinstance(sentence, str):
        raise TypeError(f"a sentence must be a list of tokens, not the string {sentence[:40]!r}")
    return list(sentence)


def _flatten_pos_tags(
    document: list[list[Hashable]], pos: Iterable[Sequence[str | None]] | None
) -> list[str | None]:
    """Return one validated tag for each token of the document."""
    if pos is None:
        return [None] * sum(map(len, document))
    sentence_tags = [list(tags) for tags in pos]
    if len(sentence_tags) != len(document):
        raise ValueError(f"pos has {len(sentence_tags)} lists for {len(document)} sentences")
    for index, (tokens, tags) in enumerate(zip(document, sentence_tags, strict=True)):
        if len(tags) != len(tokens):
            raise ValueError(f"pos[{index}] has {len(tags)} entries for {len(tokens)} tokens")
    return [_check_pos_tag(tag) for tags in sentence_tags for tag in tags]


def _check_pos_tag(tag: str | None) -> str | None:
    if tag is not None and tag not in PARTS_OF_SPEECH:
        raise ValueError(f"a part of speech in pos must be 'n', 'v', 'a', 'r' or None, not {tag!r}")
    return tag
