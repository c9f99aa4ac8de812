"""Learns the vectors of senses and concepts: first from the lexicon, and then from the corpus."""

from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon.corpus import Corpus
from gensim_lexicon.embedding.weighting import estimate_counts
from gensim_lexicon.lexicon.matching import ConceptBinding
from gensim_lexicon.models.base import LexiconModel
from gensim_lexicon.models.joint import allocate_edge_updates
from gensim_lexicon.models.kernel_inputs import build_kernel_inputs
from gensim_lexicon.models.senses.disambiguation import (
    SENTENCE_COSINE_WEIGHT,
    WINDOW_COSINE_WEIGHT,
    SenseDisambiguator,
    SenseInventory,
    compute_context_weights,
)
from gensim_lexicon.refine.blocks import sum_and_normalize
from gensim_lexicon.refine.concepts import MEAN_SHRINKAGE_COUNT, center_vectors, compute_concept_vectors
from gensim_lexicon.refine.morphology import find_inflections
from gensim_lexicon.refine.vectors import build_keyed_vectors, copy_unit_vectors
from gensim_lexicon.training.edges import PREDICT, Edges, EdgeTable, build_edge_table
from gensim_lexicon.training.kernel_inputs import compute_negative_weights
from gensim_lexicon.training.loop import EpochStats, LoopConfig, run_epochs
from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.training.senses import (
    append_sense_vectors,
    build_tagging_table,
    compute_tagged_counts,
    make_tagger,
)
from gensim_lexicon.training.trainer import ResultCallback, Task, TaskResult, Trainer, TrainSettings
from gensim_lexicon.utils.arrays import normalize_rows
from gensim_lexicon.utils.sparse import build_csr_matrix, normalize_rows_l1, scale_matrix
from gensim_lexicon.utils.threads import map_ordered

TAGGING_WINDOW = 8  # tokens on each side, after subsampling, that select a sense during training
NEIGHBOR_UPDATES_PER_TOKEN = 0.3  # predictions of a sense's neighbors in the lexicon
DEFINITION_WEIGHT = 0.7  # in a concept's vector, relative to the vector that `enrich` computes for it
PROPAGATION_WEIGHT = 0.4  # in a concept's vector, of the offsets of its senses and of its linked concepts
WORD_WEIGHT, OFFSET_WEIGHT = 0.5, 1.0  # in a sense's vector, relative to its concept's vector


class SenseLearner:
    """Reads a model with trained words and does not modify it. Only in-vocabulary names get sense vectors."""

    def __init__(self, model: LexiconModel, lexicon_weight: float) -> None:
        assert model.lexicon_matcher is not None
        self.model, self.wv, self.workers = model, model.wv, int(model.workers)
        self.lexicon_weight, self.counts = lexicon_weight, estimate_counts(self.wv)
        self.word_matrix = copy_unit_vectors(self.wv)
        self.mean_vector = self.word_matrix.sum(axis=0) / np.float32(
            len(self.word_matrix) + MEAN_SHRINKAGE_COUNT
        )
        self.word_matrix = normalize_rows(self.word_matrix - self.mean_vector)
        self.suffix_rules = find_inflections(self.wv.index_to_key, self.word_matrix).rules
        self.binding = _append_examples(model.lexicon_matcher.bind_concepts(self.wv), self.wv)
        self.concept_matrix = self._compute_concept_matrix()
        self.inventory = SenseInventory(self.binding, self.wv, self.suffix_rules)
        # There is one learned sense for each entry of this matrix. Names that differ only in case share one.
        entries = self.binding.senses.tocoo()
        self.sense_words, self.sense_concepts = entries.row, entries.col
        self.sense_offsets = np.zeros((entries.nnz, self.wv.vector_size), np.float32)  # from their words
        self.losses: dict[str, list[float]] = {}

    def train(self, corpus: Corpus, indices: np.ndarray, schedule: Schedule) -> None:
        """Tag the corpus with senses in each epoch, and train a copy of the model's weights on it."""
        model, word_count = self.model, len(self.wv)
        disambiguator = SenseDisambiguator(self.inventory, self.wv, self.mean_vector, self.concept_matrix)
        inputs, priors = build_kernel_inputs(model), self._compute_priors(disambiguator)
        tagging = build_tagging_table(
            priors,
            self.concept_matrix[self.sense_concepts],
            self.word_matrix * disambiguator.sif_weights[:, None],
            inputs.keep_thresholds,
            TAGGING_WINDOW,
            WINDOW_COSINE_WEIGHT + SENTENCE_COSINE_WEIGHT,
        )
        tagged_counts = compute_tagged_counts(inputs.token_frequencies * self.counts.sum(), priors)
        inputs = replace(inputs, vectors=model.trained_vectors().vectors)
        negative_weights = compute_negative_weights(self.counts, model.ns_exponent)
        edges = self._build_neighbor_edges(tagged_counts)
        trainer = Trainer(append_sense_vectors(inputs, self.sense_words, priors, negative_weights, edges))
        token_count = schedule.epochs * (schedule.words or 0)
        settings = TrainSettings(model.alpha, model.min_alpha, self.workers, token_count)
        run_epochs(
            LoopConfig(schedule, model.progress, log_interval_seconds=10, label="senses: "),
            _SenseRun(trainer, make_tagger(tagging, indices), corpus, schedule, settings, self.losses),
        )
        for matrix in (trainer.tables.vectors, trainer.tables.word_outputs):
            assert matrix is not None
            self.sense_offsets += normalize_rows(matrix)[word_count:]
            self.sense_offsets -= matrix[self.sense_words]
        self._propagate_offsets(tagged_counts[word_count:])

    def _compute_concept_matrix(self) -> np.ndarray:
        """Links and shared names make a word's concepts similar, so their definitions get extra weight."""
        binding, workers = self.binding, self.workers
        vectors = compute_concept_vectors(binding, self.word_matrix, self.counts / self.counts.sum(), workers)
        without_names = binding.definition_words - binding.definition_words.multiply(binding.senses.T > 0)
        weights = scale_matrix(without_names, columns=compute_context_weights(self.counts))
        definitions = center_vectors(sum_and_normalize((weights, self.word_matrix), workers=workers), workers)
        return sum_and_normalize((1, vectors), (DEFINITION_WEIGHT, definitions), workers=workers, out=vectors)

    def _compute_priors(self, disambiguator: SenseDisambiguator) -> sparse.csr_array:
        """Return a matrix of words by learned senses, in which each row sums to 1 or to 0."""
        candidates = list(map(self.inventory.find_senses, self.wv.index_to_key))
        words = np.repeat(np.arange(len(candidates)), list(map(len, candidates)))
        senses = np.array([sense for word_senses in candidates for sense in word_senses], np.int64)
        is_learned = self.inventory.word_indices[senses] >= 0
        words, senses = words[is_learned], senses[is_learned]
        names = self.inventory.word_indices[senses].astype(np.int64)
        concept_count = len(self.concept_matrix)
        sorted_keys = self.sense_words.astype(np.int64) * concept_count + self.sense_concepts
        columns = sorted_keys.searchsorted(names * concept_count + self.binding.table.senses.concept[senses])
        scores = np.exp(disambiguator.compute_log_priors(senses))
        return normalize_rows_l1(
            build_csr_matrix(scores, words, columns, (len(candidates), len(sorted_keys)))
        )

    def _build_neighbor_edges(self, tagged_counts: np.ndarray) -> EdgeTable:
        """Each sense predicts the words of its definition, and the names of its own and linked concepts."""
        binding, names = self.binding, self.binding.senses.T.tocsr()
        neighbors = normalize_rows_l1(
            scale_matrix(binding.definition_words, columns=compute_context_weights(self.counts))
        )
        neighbors += normalize_rows_l1(names + binding.build_link_graph() @ names)
        entries = neighbors[self.sense_concepts].tocoo()
        heads = len(self.wv) + entries.row
        edges = Edges(heads, entries.col, heads, entries.data * np.sqrt(tagged_counts[heads])).with_type(
            PREDICT
        )
        edges = edges.take(edges.weights > 0)
        edges = allocate_edge_updates(edges, NEIGHBOR_UPDATES_PER_TOKEN, tagged_counts, self.lexicon_weight)
        return build_edge_table([edges], tagged_counts.sum())

    def _propagate_offsets(self, sense_counts: np.ndarray) -> None:
        """Add to each concept the mean offset of its senses, and that of its linked concepts."""
        concepts, sense_count = self.concept_matrix, len(self.sense_offsets)
        weights = build_csr_matrix(
            sense_counts + 1, self.sense_concepts, np.arange(sense_count), (len(concepts), sense_count)
        )
        weights = normalize_rows_l1(weights, PROPAGATION_WEIGHT)
        weights = weights + normalize_rows_l1(self.binding.build_link_graph()) @ weights
        sum_and_normalize((1, concepts), (weights, self.sense_offsets), workers=self.workers, out=concepts)


@dataclass
class _SenseRun:
    """Implements `LoopCallbacks`: each task is tagged with senses, and then trained."""

    trainer: Trainer
    tag_task: Callable[[Task], Task]
    corpus: Corpus
    schedule: Schedule
    settings: TrainSettings
    losses: dict[str, list[float]]

    def start_epoch(self) -> TrainSettings:
        return self.settings

    def train_epoch(self, settings: TrainSettings, on_result: ResultCallback) -> None:
        identity = np.arange(len(self.trainer.tables.vectors), dtype=np.int32)  # tagged ids are indices
        with closing(self.corpus.iter_batches()) as batches:
            tasks = self.schedule.iter_tasks(batches, settings.max_task_size, settings.workers)
            with map_ordered(self.tag_task, tasks, settings.workers) as tagged_tasks:
                self.trainer.train(tagged_tasks, identity, settings, on_result)
        self.trainer.sync_weights()

    def finish_task(self, result: TaskResult, learning_rate: float) -> None:
        pass

    def finish_epoch(self, stats: EpochStats, seconds: float) -> None:
        for objective, loss in ({"corpus": stats.mean_loss} | self.trainer.tables.edges.pop_losses()).items():
            self.losses.setdefault(objective, []).append(loss)


def build_sense_vectors(
    wv: KeyedVectors,
    binding: ConceptBinding,
    word_matrix: np.ndarray,
    concept_matrix: np.ndarray,
    offsets: np.ndarray | None = None,
    workers: int = 1,
) -> KeyedVectors:
    """The keys are "word#concept". A word that names no concept has one sense, under its own key.

    `offsets` has a row for each entry of `binding.senses`, if the senses were trained on a corpus.
    """
    words, concept_ids, entries = wv.index_to_key, binding.table.ids, binding.senses.tocoo()
    ones, senses = np.ones(entries.nnz), np.arange(entries.nnz)
    by_word = build_csr_matrix(WORD_WEIGHT * ones, senses, entries.row, (entries.nnz, len(words)))
    by_concept = build_csr_matrix(ones, senses, entries.col, (entries.nnz, len(concept_ids)))
    offset_terms = [] if offsets is None else [(OFFSET_WEIGHT, offsets)]
    vectors = sum_and_normalize(
        (by_word, word_matrix), (by_concept, concept_matrix), *offset_terms, workers=workers
    )
    unlisted = np.setdiff1d(np.arange(len(words)), entries.row)
    pairs = zip(entries.row.tolist(), entries.col.tolist(), strict=True)
    keys: list[Hashable] = [format_sense_key(words[word], concept_ids[concept]) for word, concept in pairs]
    keys += [words[word] for word in unlisted.tolist()]
    return build_keyed_vectors(np.concatenate([vectors, word_matrix[unlisted]]), KeyedVectors(0), keys)


def format_sense_key(word: object, concept_id: str) -> str:
    return f"{word}#{concept_id}"


def _append_examples(binding: ConceptBinding, wv: KeyedVectors) -> ConceptBinding:
    """Example sentences show a sense's contexts, so they are appended to its definition."""
    concepts = binding.table
    texts = list(map("{} {}".format, concepts.definitions, concepts.examples))
    return ConceptBinding(replace(concepts, definitions=texts), wv)
