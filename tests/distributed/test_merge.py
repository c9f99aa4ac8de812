"""Packing, merging and committing deltas, and the schedule of rounds. These tests start no cluster."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("distributed")

import psutil

from gensim_lexicon import LexiconWord2Vec
from gensim_lexicon.corpus.sources import create_reader
from gensim_lexicon.corpus.vocabulary import VocabularyEncoding
from gensim_lexicon.distributed.deltas import pack_bfloat16, pack_changed_rows
from gensim_lexicon.distributed.merge import ReplicaUpdate, merge_block
from gensim_lexicon.distributed.replica import Replica, RoundConfig
from gensim_lexicon.distributed.trainer import split_epoch
from gensim_lexicon.distributed.worker import Shard, TokenFile
from gensim_lexicon.models.kernel_inputs import build_kernel_inputs
from gensim_lexicon.training.schedule import Schedule
from gensim_lexicon.training.trainer import TrainSettings
from tests.helpers.cluster import train_replicas
from tests.helpers.workloads import compute_purity, generate_logs


def to_float32(packed):
    return (packed.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(values):
    packed = np.empty(np.shape(values), np.uint16)
    pack_bfloat16(np.float32(values), packed)
    return packed


def test_only_changed_rows_are_packed_within_bfloat16_precision():
    base = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)
    current = base.copy()
    current[[1, 2, 7]] *= np.float32(1.37)
    deltas = np.empty((2, 5), np.uint16)
    indices = pack_changed_rows(current, base, np.int32([1, 4, 7]), deltas)
    assert indices.tolist() == [1, 7]
    np.testing.assert_allclose(to_float32(deltas), (current - base)[indices], rtol=0.004)


@pytest.mark.parametrize("replica_count", [1, 2, 8])
def test_merge_matches_sequential_training_on_a_quadratic_loss(replica_count):
    """Step sizes vary 3,000-fold between rows, and curvatures 10,000-fold between directions."""
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    curvatures, step_sizes = np.logspace(-3, 1, 5), np.float32([30, 1, 0.01])

    def compute_displacement(pass_count):
        return -np.expm1(-pass_count * np.outer(step_sizes, curvatures)) @ basis

    deltas, hessian = to_bfloat16(compute_displacement(1)), basis.T * curvatures @ basis
    update = ReplicaUpdate(np.int32([0, 4, 8]), deltas, step_sizes, hessian, 10)
    merged = merge_block([{"vectors": update}] * replica_count)["vectors"]
    assert merged.indices.tolist() == [0, 4, 8]
    np.testing.assert_allclose(to_float32(merged.deltas), compute_displacement(replica_count), atol=0.03)


def test_row_updated_by_one_replica_is_not_damped():
    first = ReplicaUpdate(np.int32([3]), to_bfloat16([[1, 2]]), np.float32([100]), np.eye(2), 10)
    second = replace(first, indices=np.int32([1]), deltas=to_bfloat16([[3, 4]]))
    merged = merge_block([{"vectors": first}, {"vectors": second}])["vectors"]
    assert (merged.indices.tolist(), to_float32(merged.deltas).tolist()) == ([1, 3], [[3, 4], [1, 2]])


@pytest.mark.parametrize("is_committed", [True, False])
def test_replica_rolls_back_an_uncommitted_round(sentences, is_committed):
    model = LexiconWord2Vec(sentences, epochs=1, vector_size=4, sample=0)
    shard, replica = Shard(create_reader(sentences, None, 1, None)), Replica(build_kernel_inputs(model), 1)
    shard.apply_encoding(VocabularyEncoding(model.wv.key_to_index, {}))
    config = RoundConfig(1, 0, 0, 1, 1, Schedule(1, 1, 2000, 200, False), TrainSettings(0.1, 0.1, 1, 2000))
    merged = merge_block(replica.train_round(config, {0: shard.get_segment(0, 1)}))
    assert replica.receive_updates([merged]).trained == 2000
    displacement = replica.get_weights(int(is_committed), "vectors", slice(50)) - model.wv.vectors
    np.testing.assert_allclose(displacement, is_committed * to_float32(merged["vectors"].deltas), atol=1e-6)


def test_replicas_match_one_machine_on_repetitive_data(write_corpus):
    def compute_deficit(seed):
        data = generate_logs(np.random.default_rng(seed))
        settings = {"corpus_file": write_corpus(data.sentences), "seed": seed}
        expected = compute_purity(LexiconWord2Vec(workers=1, **settings).wv, data.groups)
        return expected - compute_purity(train_replicas(4, **settings).wv, data.groups)

    assert np.mean([compute_deficit(seed) for seed in (1, 2, 3)]) < 0.02


def test_reading_a_shard_does_not_add_to_resident_memory():
    """Dask's memory limit applies to the resident set, which includes the pages of mapped files."""
    process, chunk = psutil.Process(), np.zeros(1 << 18, np.int32)
    initial_bytes = process.memory_info().rss
    file = TokenFile([chunk] * 64)  # 64 MiB
    assert sum(len(ids) - ids.sum() for ids in file.iter_chunks(0, len(file))) == 1 << 24
    assert process.memory_info().rss - initial_bytes < 16 << 20


@given(epochs=st.integers(1, 12), round_count=st.integers(0, 100))
def test_rounds_partition_each_epoch(epochs, round_count):
    for epoch in range(epochs):
        starts, ends = zip(*split_epoch(epoch, epochs, round_count), strict=True)
        assert (*starts, 1) == (0, *ends) and all(np.less(starts, ends))
