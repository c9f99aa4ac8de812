"""`JointRcm` and `RcNet`: models that train an objective on the lexicon together with that on the corpus."""

from collections.abc import Container, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus import Sentences
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import Coverage
from gensim_lexicon.lexicon.concepts import ANTONYM, HYPERNYM, normalize_link_type
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.lexicon.triples import Triple, bind_triples, read_triples
from gensim_lexicon.models.changes import describe_buffer
from gensim_lexicon.models.settings import check_no_injection
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.refine.vectors import build_keyed_vectors
from gensim_lexicon.training.edges import ATTRACT, PREDICT, TRANSLATE, Edges, EdgeTable, build_edge_table
from gensim_lexicon.training.kernel_inputs import check_weights
from gensim_lexicon.utils.arrays import KeyIndexer, concatenate_ranges
from gensim_lexicon.utils.sparse import build_csr_matrix
from gensim_lexicon.utils.validation import check_integer, check_number

# With a small lexicon, each edge would get so many updates that they would override the corpus. So a word's
# updates per epoch are capped at this multiple of its proportional number, or at MIN_UPDATE_CAP if greater.
MAX_UPDATE_RATIO, MIN_UPDATE_CAP = 4, 10

RCM_UPDATES_PER_TOKEN = 1 / 4
RCM_LEARNING_RATE_FACTOR = 3  # relative to the corpus's learning rate
RCM_SELF_EDGE_WEIGHT = 0.5  # of predicting a word from itself, relative to predicting it from a paraphrase
RCM_ATTRACTION_WEIGHT = 0.15  # steps on a pair's distance, for each step on its prediction

LINK_UPDATES_PER_TOKEN, PAIR_UPDATES_PER_TOKEN, CATEGORY_UPDATES_PER_TOKEN = 0.15, 0.03, 0.02  # RcNet
MIN_EDGE_WEIGHT = 0.05  # a link between rare senses says little about the words
CATEGORY_LINK_TYPES = (HYPERNYM, "instance", "category")
CATEGORY_SAMPLE_SIZE = 8  # members that represent all the other members of a word's category


class JointModel(LexiconWord2Vec):
    """Uses the lexicon for an edge objective, in place of injection. A subclass builds the edges."""

    _has_second_objective = True

    def __init__(
        self,
        sentences: Sentences | None,
        corpus_file: FilePath | None,
        lexicon_weight: float,
        **settings: Any,
    ) -> None:
        check_no_injection(type(self).__name__, settings)
        self.lexicon_weight = check_number("lexicon_weight", lexicon_weight)
        self.lexicon_losses: dict[str, list[float]] = {}
        settings.setdefault("enrich", False)
        super().__init__(sentences, corpus_file, **settings)

    def _list_extra_kernel_dependencies(self) -> list[Any]:
        return [self.lexicon_weight]

    def _record_lexicon_losses(self, losses: dict[str, float]) -> None:
        for objective, loss in losses.items():
            self.lexicon_losses.setdefault(objective, []).append(loss)

    def _build_pair_edges(self) -> Edges:
        """Return an edge from each paraphrase to its word, weighted by score / the word's highest score."""
        if (matcher := self.lexicon_matcher) is None:
            return Edges.make_empty()
        binding = matcher.bind(self.wv)
        words = np.repeat(np.arange(len(self.wv)), np.diff(binding.indptr))
        return Edges(binding.indices, words, np.zeros_like(words), binding.strengths.astype(np.float64))


class JointRcm(JointModel):
    """CBOW in which each word is also predicted from each of its paraphrases (Yu and Dredze 2014).

    A subclass of :class:`LexiconWord2Vec`. Without a lexicon it is ordinary CBOW.

    Parameters
    ----------
    sentences, corpus_file
        As for :class:`LexiconWord2Vec`.
    lexicon_weight : float
        Multiplies the number of updates on pairs. At 1 there is one prediction for every 4 tokens trained.
    **settings
        Those of :class:`LexiconWord2Vec`, such as `lexicon` and `threshold`, except `injection`.
        By default `enrich` is False, and every pair is accepted whatever its score.

    Attributes
    ----------
    lexicon_losses : dict of list of float
        Under "prediction" and "distance", the mean losses of a pair in each epoch. `loss_history`
        has the corpus's.

    Examples
    --------
    >>> from gensim.test.utils import common_texts
    >>> model = JointRcm(common_texts, min_count=1, sample=0, lexicon={"human": ["user"]})
    >>> model.wv["human"].shape, len(model.lexicon_losses["prediction"])
    ((100,), 5)
    """

    _saved_name = "JointRcm"

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
        *,
        lexicon_weight: float = 1,
        **settings: Any,
    ) -> None:
        if settings.get("lexicon") is not None and settings.get("threshold") is None:
            settings["threshold"] = -np.inf
        super().__init__(sentences, corpus_file, lexicon_weight, **settings)

    def _build_edge_table(self, counts: np.ndarray) -> EdgeTable:
        pairs = self._build_pair_edges().with_type(PREDICT)
        # The corpus constrains frequent words more strongly, so their pairs get more updates.
        weights = np.sqrt(pairs.weights * (1 + np.minimum(counts[pairs.heads], counts[pairs.tails])))
        # Two words that predicted only each other would exchange positions instead of converging.
        self_edges = pairs._replace(heads=pairs.tails, weights=RCM_SELF_EDGE_WEIGHT * weights)
        edges = Edges.concatenate([pairs._replace(weights=weights), self_edges])
        edges = allocate_edge_updates(edges, RCM_UPDATES_PER_TOKEN, counts, self.lexicon_weight)
        # A small component of each vector satisfies the predictions, so CBOW could separate the rest.
        attractions = edges.take(edges.heads != edges.tails).with_type(ATTRACT)
        attractions = attractions._replace(weights=RCM_ATTRACTION_WEIGHT * attractions.weights)
        return build_edge_table([edges, attractions], counts.sum(), alpha_multiplier=RCM_LEARNING_RATE_FACTOR)

    def _record_lexicon_losses(self, losses: dict[str, float]) -> None:
        super()._record_lexicon_losses(
            {"distance" if name == "category" else name: loss for name, loss in losses.items()}
        )


class RcNet(JointModel):
    """Skip-gram in which head + relation is near tail, and a category's words are near (Xu et al. 2014).

    A subclass of :class:`LexiconWord2Vec`. The relations are the types of a lexicon's links, and those of
    `triples`. Words with the same hypernym are a category, and so is each accepted pair.

    Parameters
    ----------
    sentences, corpus_file
        As for :class:`LexiconWord2Vec`.
    triples : iterable of (head, relation, tail), or path, optional
        Facts about words, with or without a lexicon. A file is a table of those three columns. The
        relations "category", "is_a", "hypernym" and "instance_of" also put their head in a category.
    margin : float
        The margin of the ranking loss between a triple and one with a random head or tail.
    lexicon_weight : float
        Multiplies the number of updates on relations and categories. At 1 there is one for every
        5 tokens trained.
    **settings
        Those of :class:`LexiconWord2Vec`, such as `lexicon` and `threshold`, except `injection`.
        By default `sg` is 1 and `enrich` is False.

    Attributes
    ----------
    relation_vectors : KeyedVectors
        Keyed by relation name. They are translations in the space of :meth:`trained_vectors`.
    lexicon_losses : dict of list of float
        Under "relation" and "category", the mean loss of an update in each epoch.

    Examples
    --------
    >>> from gensim.test.utils import common_texts
    >>> model = RcNet(common_texts, min_count=1, triples=[("interface", "part_of", "computer")])
    >>> model.relation_vectors["part_of"].shape
    (100,)
    """

    _saved_name = "RcNet"
    _kernel_only_settings = (*JointModel._kernel_only_settings, "triples")
    _requires_concepts = True

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
        *,
        triples: Iterable[Triple] | FilePath | None = None,
        margin: float = 2,
        lexicon_weight: float = 1,
        **settings: Any,
    ) -> None:
        self.triples = None if triples is None else read_triples(triples)
        self.margin, self.relation_vectors = check_number("margin", margin), KeyedVectors(0)
        settings.setdefault("sg", 1)
        super().__init__(sentences, corpus_file, lexicon_weight, **settings)

    @property
    def coverage(self) -> Coverage | None:
        """As for :class:`LexiconWord2Vec`. Only `enrich` uses definitions and antonyms.

        Examples
        --------
        >>> RcNet([["car", "auto"]] * 5, lexicon={"car": ["auto"]}).coverage.kept
        2
        """
        coverage = super().coverage
        if coverage is None or self.uses_enrichment:
            return coverage
        return replace(coverage, definitions=0, antonyms=0)

    def predict_tails(self, head: Hashable, relation: str, topn: int = 10) -> list[tuple[Hashable, float]]:
        """Return the nearest words to head + relation, with their cosine similarities.

        Parameters
        ----------
        head : token
            A word of the vocabulary, which is excluded from the result.
        relation : str
            A key of `relation_vectors`.
        topn : int
            The number of words to return.

        Examples
        --------
        >>> from gensim.test.utils import common_texts
        >>> facts = [("interface", "part_of", "computer")]
        >>> model = RcNet(common_texts, min_count=1, sample=0, epochs=20, triples=facts)
        >>> model.predict_tails("interface", "part_of", topn=1)
        [('computer', ...)]
        """
        wv, relations = self.trained_vectors(), self.relation_vectors
        if relation not in relations.key_to_index:
            raise KeyError(f"there is no relation {relation!r}; the model has {relations.index_to_key}")
        if head not in wv.key_to_index:
            raise KeyError(f"head {head!r} is not in the vocabulary")
        neighbors = wv.similar_by_vector(wv[head] + relations[relation], check_integer("topn", topn) + 1)
        return [(word, cosine) for word, cosine in neighbors if word != head][:topn]

    def init_weights(self) -> None:
        self.relation_vectors = KeyedVectors(self.vector_size)
        super().init_weights()

    def _clear_post_train(self) -> None:
        super()._clear_post_train()
        self.relation_vectors.norms = None

    def _build_edge_table(self, counts: np.ndarray) -> EdgeTable:
        pairs = self._build_pair_edges().with_type(ATTRACT)
        pairs = pairs._replace(weights=np.ones(len(pairs.weights)))
        relation_indexer = KeyIndexer(self.relation_vectors.index_to_key)
        links, categories = [Edges.make_empty()], [Edges.make_empty()]
        for source, binding in self._bind_concept_graphs().items():
            is_lexicon = source == "lexicon"
            # A translation cannot be symmetric, so one for antonymy would only pull antonyms together.
            links.append(
                build_link_edges(binding, relation_indexer, excluded=[ANTONYM] if is_lexicon else [])
            )
            categories.append(build_category_edges(binding))
            if not len(links[-1].weights) + len(categories[-1].weights) + is_lexicon * len(pairs.weights):
                names = ", ".join(map(repr, binding.table.names[:5]))
                raise ValueError(
                    f"nothing in the {source} links two words of the vocabulary. Its names include {names}. "
                    f"The vocabulary has only the words that reach `min_count={self.min_count}`."
                )
        groups = [
            allocate_edge_updates(edges, updates_per_token, counts, self.lexicon_weight)
            for edges, updates_per_token in [
                (Edges.concatenate(links), LINK_UPDATES_PER_TOKEN),
                (pairs, PAIR_UPDATES_PER_TOKEN),
                (Edges.concatenate(categories), CATEGORY_UPDATES_PER_TOKEN),
            ]
        ]
        margin = check_number("margin", self.margin)
        self._resize_relation_vectors([*relation_indexer])
        return build_edge_table(groups, counts.sum(), relations=self.relation_vectors.vectors, margin=margin)

    def _list_extra_kernel_dependencies(self) -> list[Any]:
        relations = self.relation_vectors.index_to_key, describe_buffer(self.relation_vectors.vectors)
        return [*super()._list_extra_kernel_dependencies(), self.margin, self.triples, *relations]

    def _bind_concept_graphs(self) -> dict[str, ConceptBinding]:
        graphs = {"lexicon": matcher.bind_concepts(self.wv)} if (matcher := self.lexicon_matcher) else {}
        if self.triples is not None:
            graphs["triples"] = bind_triples(read_triples(self.triples), self.wv)
        return graphs

    def _resize_relation_vectors(self, names: list[Hashable]) -> None:
        """Existing relations keep their vectors, and new ones are initialized to zero."""
        existing, vectors = self.relation_vectors, np.zeros((len(names), self.vector_size), np.float32)
        if count := len(existing):
            shape = count, self.vector_size
            vectors[:count] = check_weights("relation_vectors.vectors", existing.vectors, shape)
        self.relation_vectors = build_keyed_vectors(vectors, KeyedVectors(0), names)


def allocate_edge_updates(
    edges: Edges, updates_per_token: float, counts: np.ndarray, lexicon_weight: float
) -> Edges:
    """Scale the weights to updates per epoch, with a cap for each head. `counts` are after subsampling."""
    if not len(edges.weights):
        return edges
    caps = np.maximum(MAX_UPDATE_RATIO * updates_per_token * counts, MIN_UPDATE_CAP)[edges.heads]
    head_weights = np.bincount(edges.heads, edges.weights)[edges.heads]
    factors = np.minimum(updates_per_token * counts.sum() / edges.weights.sum(), caps / head_weights)
    return edges._replace(weights=check_number("lexicon_weight", lexicon_weight) * factors * edges.weights)


def build_link_edges(
    binding: ConceptBinding, relation_indexer: KeyIndexer, excluded: Container[str]
) -> Edges:
    """Return word edges for the concepts' links, each weighted by the product of its two senses' weights.

    Each link type that has edges is added to `relation_indexer`.
    """
    groups = [Edges.make_empty()]
    for name in binding.table.link_types:
        graph = (binding.senses @ _build_link_matrix(binding, name) @ binding.senses.T).tocoo()
        is_selected = (graph.data > MIN_EDGE_WEIGHT) & (graph.row != graph.col)
        if is_selected.any() and name not in excluded:
            edges = Edges(graph.row, graph.col, graph.row, graph.data).take(is_selected)
            groups.append(edges.with_type(TRANSLATE + relation_indexer[name]))
    return Edges.concatenate(groups)


def build_category_edges(binding: ConceptBinding) -> Edges:
    """Return edges from each member of a category to a sample of the others. Large categories weigh less."""
    members = (binding.senses @ _build_membership_matrix(binding)).T.tocsr()  # categories by words
    members.data[members.data <= MIN_EDGE_WEIGHT] = 0
    members.eliminate_zeros()
    sizes = np.diff(members.indptr)
    starts, other_counts = np.repeat(members.indptr[:-1], sizes), np.repeat(sizes - 1, sizes)
    sample_sizes = np.minimum(other_counts, CATEGORY_SAMPLE_SIZE)
    heads = np.repeat(np.arange(members.nnz), sample_sizes)  # `heads` and `tails` index `members.data`
    # The sample is evenly spaced, so in a small category it is all the other members.
    ranks = concatenate_ranges(np.zeros_like(sample_sizes), sample_sizes)
    offsets = 1 + ranks * other_counts[heads] // sample_sizes[heads]
    tails = starts[heads] + (heads - starts[heads] + offsets) % (other_counts[heads] + 1)
    weights = members.data[heads] * members.data[tails] / (sample_sizes[heads] * np.sqrt(other_counts[heads]))
    return Edges(members.indices[heads], members.indices[tails], np.full(len(heads), ATTRACT), weights)


def _build_membership_matrix(binding: ConceptBinding) -> sparse.csr_array:
    """Return a matrix of concepts by the categories that contain them."""
    matrix = sparse.csr_array((len(binding.table),) * 2, dtype=np.float32)
    for name in binding.table.link_types:
        canonical_name, is_inverse = normalize_link_type(name)
        if canonical_name.lower() in CATEGORY_LINK_TYPES:
            links = _build_link_matrix(binding, name)
            matrix = matrix.maximum(links.T if is_inverse else links)
    return matrix


def _build_link_matrix(binding: ConceptBinding, type_name: str) -> sparse.csr_array:
    links = binding.table.select_links(type_name)
    return build_csr_matrix(np.ones(len(links.source)), links.source, links.target, (len(binding.table),) * 2)
