"""Tags a corpus with senses, which the word2vec kernel then trains as additional vocabulary entries."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from gensim_lexicon.kernels.builds import choose_build, load_kernel
from gensim_lexicon.training.edges import EdgeTable
from gensim_lexicon.training.kernel_inputs import (
    MAX_KEEP_THRESHOLD,
    HuffmanPaths,
    KernelInputs,
    build_negative_table,
)
from gensim_lexicon.training.trainer import Task

TAG_PROBABILITY = 0.5  # per occurrence. The untagged occurrences anchor the senses in the word vector space.


@dataclass(frozen=True)
class TaggingTable:
    """The candidate senses of word j are `senses[starts[j]:starts[j + 1]]`."""

    starts: np.ndarray
    senses: np.ndarray
    log_priors: np.ndarray
    sense_vectors: np.ndarray  # with unit norm
    context_vectors: np.ndarray  # a token's context is their sum over the other words within `radius`
    keep_thresholds: np.ndarray  # as in KernelInputs
    radius: int
    max_senses: int  # per word
    inverse_temperature: float  # a sense's logit is its log prior + this * its cosine with the context
    tag_probability: float = TAG_PROBABILITY


def build_tagging_table(
    priors: sparse.csr_array,  # words by senses
    sense_vectors: np.ndarray,
    context_vectors: np.ndarray,
    keep_thresholds: np.ndarray,
    radius: int,
    inverse_temperature: float,
) -> TaggingTable:
    assert priors.shape == (len(context_vectors), len(sense_vectors))
    assert len(keep_thresholds) == len(context_vectors)
    assert sense_vectors.shape[1] == context_vectors.shape[1]
    return TaggingTable(
        starts=np.ascontiguousarray(priors.indptr, np.int64),
        senses=np.ascontiguousarray(priors.indices, np.int32),
        log_priors=np.ascontiguousarray(np.log(priors.data), np.float32),
        sense_vectors=np.ascontiguousarray(sense_vectors, np.float32),
        context_vectors=np.ascontiguousarray(context_vectors, np.float32),
        keep_thresholds=np.ascontiguousarray(keep_thresholds, np.uint32),
        radius=radius,
        max_senses=int(np.diff(priors.indptr).max()),
        inverse_temperature=inverse_temperature,
    )


def make_tagger(table: TaggingTable, indices: np.ndarray) -> Callable[[Task], Task]:
    """Return a thread-safe function that subsamples a task and replaces some of its words with senses."""
    kernel = load_kernel(choose_build(table.sense_vectors.shape[1]), "senses")

    def transform_task(task: Task) -> Task:
        seed = task.seed ^ 1  # training uses the unmodified seed
        ids = kernel.sample_senses(table, task.batch.ids, indices, seed)
        return task._replace(batch=task.batch._replace(ids=ids), checksum_ids=None)

    return transform_task


def compute_tagged_counts(counts: np.ndarray, priors: sparse.csr_array) -> np.ndarray:
    """Return the expected counts of the words, followed by those of the senses, in a tagged corpus."""
    word_counts = counts * (1 - TAG_PROBABILITY * priors.sum(axis=1)).clip(0)
    return np.r_[word_counts, TAG_PROBABILITY * (counts @ priors)]


def append_sense_vectors(
    inputs: KernelInputs,
    sense_words: np.ndarray,
    priors: sparse.csr_array,
    negative_weights: np.ndarray,
    edges: EdgeTable,
) -> KernelInputs:
    """Return a copy with the senses after the words. Sense i is initialized from word `sense_words[i]`."""
    assert inputs.word_outputs is not None
    indices = np.r_[np.arange(len(inputs.vectors)), sense_words]
    return replace(
        inputs,
        vectors=inputs.vectors[indices],
        word_outputs=inputs.word_outputs[indices],
        node_outputs=None,
        paths=HuffmanPaths(),
        lock_factors=None,
        keep_thresholds=np.full(len(indices), MAX_KEEP_THRESHOLD, np.uint32),
        token_frequencies=compute_tagged_counts(inputs.token_frequencies, priors),
        negative_table=build_negative_table(compute_tagged_counts(negative_weights, priors), 1),
        edges=edges,
    )
