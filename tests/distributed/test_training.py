"""Training with `client=`. Workers use TCP on localhost, and are threads except in the last tests."""

import asyncio
import gzip
import re
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest
from gensim.models import Word2Vec
from gensim.models.callbacks import CallbackAny2Vec

pytest.importorskip("distributed")

import dask
import distributed
from dask import bag

from gensim_lexicon import (
    JointRcm,
    Lexicon,
    LexiconFastText,
    LexiconWord2Vec,
    RawText,
    RcNet,
    SenseVectors,
    load_model,
)
from gensim_lexicon.cli import main
from gensim_lexicon.distributed import pool, trainer, worker
from tests.helpers.cluster import InProcessPool

TOPIC_COUNT, WORDS_PER_TOPIC = 10, 20
_rng = np.random.default_rng(0)
SENTENCES = [
    [f"t{topic}w{w}" for w in _rng.integers(WORDS_PER_TOPIC, size=8)]
    for topic in _rng.integers(TOPIC_COUNT, size=3000)
]
TWO_EPOCHS = {"vector_size": 16, "epochs": 2, "sample": 0}
ONE_EPOCH = TWO_EPOCHS | {"epochs": 1}
TIMEOUT_SECONDS = 300  # reached only if a test fails
INJECTED_FAILURE = {}
NO_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1h",
}


@contextmanager
def start_cluster(worker_count, thread_count=1):
    # Even without a dashboard the scheduler serves health checks, by default on a fixed port.
    network = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    workers = {"processes": False, "threads_per_worker": thread_count, "protocol": "tcp", "memory_limit": 0}
    with (
        dask.config.set(NO_MONITORING),
        distributed.LocalCluster(n_workers=worker_count, **network, **workers) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with start_cluster(2, thread_count=2) as client:
        yield client


@pytest.fixture(autouse=True)
def short_poll_intervals(monkeypatch):
    monkeypatch.setattr(pool, "WORKER_POLL_SECONDS", 0.05)
    monkeypatch.setattr(worker, "LEASE_POLL_SECONDS", 0.02)
    monkeypatch.setattr(trainer, "BASE_ROUND_COUNT", 1)
    monkeypatch.setattr(trainer, "SMALL_MODEL_ROUND_COUNT", 3)


@pytest.fixture
def corpus(write_corpus):
    return write_corpus(SENTENCES)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def compute_purity(model):
    """Return the fraction of words whose nearest neighbor has the same topic."""
    words = model.wv.index_to_key
    return np.mean([model.wv.most_similar(word, topn=1)[0][0][:2] == word[:2] for word in words])


def get_word_counts(model):
    return [(word, model.wv.get_vecattr(word, "count")) for word in model.wv.index_to_key]


class EpochEndCallback(CallbackAny2Vec):
    def __init__(self, callback):
        self.on_epoch_end = callback


def interrupt_after_second_epoch(model):
    if len(model.loss_history) == 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("model_class", "settings"),
    [
        (LexiconWord2Vec, {"alpha": 0.1}),
        (LexiconWord2Vec, {"sg": 1, "hs": 1, "negative": 0}),
        (LexiconFastText, {"sg": 1, "bucket": 2000, "min_n": 5}),
    ],
)
def test_cluster_matches_local_vocabulary_purity_and_loss(client, corpus, tmp_path, model_class, settings):
    local_model, model = (
        model_class(corpus_file=corpus, **TWO_EPOCHS, **settings, client=dask_client)
        for dask_client in (None, client)
    )
    assert get_word_counts(model) == get_word_counts(local_model) and model.corpus_count == len(SENTENCES)
    assert compute_purity(model) > 0.95
    assert model.loss_history[-1] == pytest.approx(local_model.loss_history[-1], rel=0.15)
    model.save(tmp_path / "model")
    assert compute_purity(Word2Vec.load(str(tmp_path / "model"))) > 0.95


def test_files_and_bags_yield_each_token_exactly_once(client, write_corpus, tmp_path):
    (tmp_path / "b.gz").write_bytes(gzip.compress(write_corpus(SENTENCES[1000:]).read_bytes()))
    files = [write_corpus(SENTENCES[:1000]), write_corpus([], "empty.txt"), tmp_path / "b.gz"]
    model, local_model = LexiconWord2Vec(**ONE_EPOCH), LexiconWord2Vec(SENTENCES, **ONE_EPOCH)
    model.build_vocab(corpus_file=files, client=client)
    assert get_word_counts(model) == get_word_counts(local_model)
    sentence_bag = bag.from_sequence([*SENTENCES, ["unknown"]], npartitions=11)
    word_counts = model.train(sentence_bag, total_examples=3001, epochs=1, compute_loss=True, client=client)
    assert word_counts == (24000, 24001)
    assert model.get_latest_training_loss() == pytest.approx(24000 * model.loss_history[0])
    assert model.min_alpha_yet_reached == pytest.approx(model.min_alpha)


def test_raw_text_with_phrases_and_lexicon_matches_local_training(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [" ".join(words).capitalize() + "." for words in SENTENCES]
    for index in range(0, len(lines), 500):  # below min_count in each shard, but not in total
        lines[index] += " Red wine!"
    (tmp_path / "prose.txt").write_text("\n".join(lines))
    settings = {"lexicon": {"red wine": ["t0w0"], "t1w1": ["t2w2"]}, "phrases": True, **ONE_EPOCH}
    local_model, model = (
        LexiconWord2Vec(RawText("prose.txt"), **settings, client=dask_client)
        for dask_client in (None, client)
    )
    assert get_word_counts(model) == get_word_counts(local_model) and "red_wine" in model.wv
    np.testing.assert_equal(model.wv.case_counts, local_model.wv.case_counts)
    assert model.training_schedule.checksum % 2**64 == local_model.training_schedule.checksum % 2**64
    assert model.wv.similarity("t1w1", "t2w2") > model.trained_vectors().similarity("t1w1", "t2w2")


def test_weight_changes_by_callbacks_reach_the_replicas(client, corpus):
    snapshots = []

    def freeze_first_vector(model):
        snapshots.append(model.wv.vectors.copy())
        model.wv.vectors[0] = 1
        model.wv.vectors_lockf = np.minimum(np.arange(len(model.wv), dtype=np.float32), 1)

    LexiconWord2Vec(
        corpus_file=corpus, **TWO_EPOCHS, callbacks=[EpochEndCallback(freeze_first_vector)], client=client
    )
    assert (snapshots[1][0] == 1).all() and (snapshots[1][1:] != snapshots[0][1:]).any(axis=1).all()


def test_interrupted_run_resumes_locally_and_on_a_cluster(client, corpus, write_corpus, tmp_path):
    path, settings = tmp_path / "run", TWO_EPOCHS | {"epochs": 3, "alpha": 0.1}
    with pytest.raises(KeyboardInterrupt):
        LexiconWord2Vec(
            corpus_file=corpus,
            **settings,
            checkpoint=path,
            callbacks=[EpochEndCallback(interrupt_after_second_epoch)],
            client=client,
        )
    local_model, cluster_model = LexiconWord2Vec.load(path), LexiconWord2Vec.load(path)
    with pytest.raises(ValueError, match="not the corpus"):
        cluster_model.resume(write_corpus(SENTENCES[1:], "other.txt"), client=client)
    for model in (local_model.resume(corpus), cluster_model.resume(corpus, client=client)):
        assert len(model.loss_history) == 3 and compute_purity(model) > 0.95


@pytest.mark.parametrize("model_class", [LexiconWord2Vec, partial(LexiconFastText, bucket=2000)])
def test_weights_are_fetched_once_unless_the_model_can_be_read_earlier(corpus, monkeypatch, model_class):
    def train_and_count_fetches(**settings):
        with patch.object(
            trainer.ClusterTrainer, "_download_weights", autospec=True, side_effect=download_weights
        ) as mock:
            model = model_class(corpus_file=corpus, **TWO_EPOCHS, **settings, client=2)
        return model.wv.vectors, mock.call_count

    download_weights = trainer.ClusterTrainer._download_weights
    monkeypatch.setattr(pool, "WorkerPool", InProcessPool)
    vectors, fetch_count = train_and_count_fetches()
    expected, checkpoint_fetch_count = train_and_count_fetches(checkpoint=corpus.with_suffix(".model"))
    assert (fetch_count, checkpoint_fetch_count) == (1, 2)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_worker_state_is_freed_when_the_call_returns_or_the_client_closes(client, corpus):
    LexiconWord2Vec().build_vocab(corpus_file=corpus, client=client)
    with distributed.Client(client.scheduler.address, set_as_default=False) as second_client:
        unclosed_pool = pool.WorkerPool(second_client)
        unclosed_pool.acquire_workers()
        assert len(worker.WORKER_STATES) >= 2
    wait_until(lambda: not worker.WORKER_STATES)


def raise_attribute_error(line):
    return line.no_such_method()


def test_worker_errors_propagate_with_their_location(client, corpus):
    with pytest.raises(FloatingPointError, match="diverged in epoch 1"):
        LexiconWord2Vec(corpus_file=corpus, **ONE_EPOCH, alpha=1e6, client=client)
    corpus.write_bytes(corpus.read_bytes() + b"caf\xe9\n")
    with pytest.raises(ValueError, match=r"corpus\.txt, line 3001: not UTF-8"):
        LexiconWord2Vec(corpus_file=corpus, client=client)
    with pytest.raises(AttributeError) as caught:
        LexiconWord2Vec(bag.from_sequence(["a", "b"]).map(raise_attribute_error), client=client)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename, frame.lineno) == (__file__, raise_attribute_error.__code__.co_firstlineno + 1)


def test_unsupported_arguments_and_models_raise_type_error(client, corpus):
    class Hooked(LexiconWord2Vec):
        def _do_train_job(self, *arguments):
            pass

    glossary = Lexicon.from_concepts({"c": {"names": ["t0w0", "t0w1"], "definition": "A word."}})
    for message, model_class, arguments in [
        ("cannot read this list", LexiconWord2Vec, {"sentences": SENTENCES}),
        ("max_vocab_size", LexiconWord2Vec, {"corpus_file": corpus, "max_vocab_size": 10}),
        ("keeps no client", LexiconWord2Vec, {}),
        ("must be a distributed.Client", LexiconWord2Vec, {"corpus_file": corpus, "client": "localhost"}),
        ("Hooked overrides _do_train_job", Hooked, {"corpus_file": corpus}),
        *(
            (
                f"{model_class.__name__} has a second objective",
                model_class,
                {"corpus_file": corpus, "lexicon": glossary},
            )
            for model_class in (JointRcm, RcNet, SenseVectors)
        ),
    ]:
        with pytest.raises(TypeError, match=message):
            model_class(**{"client": client} | arguments)


def test_cli_trains_on_the_given_scheduler(client, corpus, tmp_path, capsys):
    command = ["train", str(corpus), "-o", str(tmp_path / "m"), "--scheduler", client.scheduler.address]
    main([*command, "--epochs", "1", "--vector-size", "8"])
    assert len(load_model(tmp_path / "m").wv) == 200
    assert "chosen for 24,000 tokens" in capsys.readouterr().err
    corpus.write_bytes(b"caf\xe9")
    for options, message in [([], "--corpus-encoding cp1252"), (["--model", "glove"], "not for glove")]:
        with pytest.raises(SystemExit):
            main(command + options)
        assert message in capsys.readouterr().err


def call_with_failure(worker_id, method, *arguments):
    """Replaces `call_with_state`. It is pickled by reference, so the workers see `INJECTED_FAILURE`."""
    is_target = getattr(method, "func", method).__name__ == INJECTED_FAILURE["method_name"]
    if is_target and next(INJECTED_FAILURE["countdown"]) == 0:
        INJECTED_FAILURE["lost_worker"] = worker_id
    if worker_id == INJECTED_FAILURE["lost_worker"]:  # as after a restart, its later tasks fail too
        raise worker.WorkerLostError(worker_id)
    return worker.call_with_state(worker_id, method, *arguments)


@pytest.mark.parametrize(
    ("method_name", "call_index"),
    [("count_shard", 0), ("encode_shard", 3), ("train_round", 2), ("receive_updates", 3), ("get_weights", 0)],
)
def test_training_recovers_from_worker_loss_in_any_task_and_reuses_the_worker(
    client, corpus, monkeypatch, caplog, method_name, call_index
):
    INJECTED_FAILURE.update(method_name=method_name, countdown=count(call_index, -1), lost_worker=None)
    monkeypatch.setattr(pool, "call_with_state", call_with_failure)
    with caplog.at_level("DEBUG", "gensim_lexicon"):
        model = LexiconWord2Vec(corpus_file=corpus, **TWO_EPOCHS, alpha=0.1, client=client)
    assert caplog.text.count("was lost") == 1
    assert re.findall(r"done: (\d+) words, (\d+) trained", caplog.text) == [("24000", "24000")] * 2
    assert model.corpus_total_words == 24000 and compute_purity(model) > 0.95
    assert re.findall(r"round on (\d) workers", caplog.text)[-1] == "2"


def set_worker_status(dask_worker, status):
    dask_worker.status = distributed.Status[status]


def test_paused_workers_are_dropped_and_the_last_one_is_an_error(corpus, monkeypatch, caplog):
    def pause_worker(model):
        client.run(set_worker_status, status="paused", workers=[addresses.pop()])
        wait_until(lambda: len(client.cluster.scheduler.running) == len(addresses))

    monkeypatch.setattr(pool, "WORKER_PAUSE_TIMEOUT_SECONDS", 0.1)
    with start_cluster(2) as client:
        addresses, settings = list(client.nthreads()), TWO_EPOCHS | {"epochs": 3}
        with pytest.raises(RuntimeError, match=f"The last: Dask paused {addresses[0]}, which uses"):
            LexiconWord2Vec(
                corpus_file=corpus, **settings, callbacks=[EpochEndCallback(pause_worker)], client=client
            )
        assert caplog.text.count("was lost") == 2
        monkeypatch.setattr(pool, "WORKER_STARTUP_TIMEOUT_SECONDS", 0.1)
        with pytest.raises(TimeoutError, match="no running worker; Dask paused"):
            LexiconWord2Vec(corpus_file=corpus, client=client)


def test_adaptive_cluster_starts_from_zero_and_keeps_its_idle_worker(corpus):
    closable_workers = []

    def record_closable_workers(model):
        closable_workers.append(list(client.sync(client.scheduler.workers_to_close, target=0)))

    with start_cluster(0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="50ms")
        callbacks = [EpochEndCallback(record_closable_workers)]
        LexiconWord2Vec(corpus_file=corpus, **TWO_EPOCHS, callbacks=callbacks, client=client)
    assert closable_workers == [[], []]


def test_late_workers_get_shards_and_retired_ones_are_replaced(corpus, caplog):
    def resize_cluster(model):
        # Counted first, because retiring a worker frees its state asynchronously.
        states = dict(worker.WORKER_STATES)
        shard_counts.append([len(states[key]._shards) for key in states.keys() - earlier_worker_ids])
        if len(model.loss_history) == 1:
            client.cluster.scale(5)  # more workers than the corpus has shards
            client.wait_for_workers(5, TIMEOUT_SECONDS)
        elif len(model.loss_history) == 2:
            client.retire_workers([first_address])  # the target of the next scatter

    earlier_worker_ids = set(worker.WORKER_STATES)  # in-process workers of other tests' clusters
    shard_counts, settings = [], TWO_EPOCHS | {"epochs": 3, "alpha": 0.1}
    with start_cluster(1) as client, caplog.at_level("INFO", "gensim_lexicon"):
        [first_address] = client.nthreads()
        model = LexiconWord2Vec(
            corpus_file=corpus, **settings, callbacks=[EpochEndCallback(resize_cluster)], client=client
        )
    assert sum(shard_counts[1]) == 20 and caplog.text.count("was lost") == 1
    assert re.findall(r"done: (\d+) words, (\d+) trained", caplog.text) == [("24000", "24000")] * 3
    assert compute_purity(model) > 0.95


def test_workers_that_cannot_reach_each_other_are_an_error(corpus, monkeypatch):
    async def connect_except_to_peer(address):
        if address != peer.address:
            return await connect(address)
        await asyncio.sleep(0.01)
        raise OSError("timed out")

    monkeypatch.setattr(pool, "CONNECTION_CHECK_SECONDS", 0.05)
    with start_cluster(2) as client:
        source, peer = client.cluster.workers.values()
        connect, source.rpc.connect = source.rpc.connect, connect_except_to_peer
        with pytest.raises(
            ConnectionError, match=f"{source.address} cannot connect to worker {peer.address}"
        ):
            LexiconWord2Vec(corpus_file=corpus, **ONE_EPOCH, client=client)


def test_corpus_in_which_no_word_has_a_context_is_an_error(client, write_corpus):
    corpus = write_corpus([[f"w{index % 10}", f"rare{index}"] for index in range(100)])
    with pytest.raises(ValueError, match="nothing was trained: none of the corpus's 100 sentences"):
        LexiconWord2Vec(corpus_file=corpus, client=client)


def test_tiny_and_empty_corpora_train_without_error(client, write_corpus):
    tiny_corpus = write_corpus([["a", "b"]] * 5)
    model = LexiconWord2Vec(corpus_file=tiny_corpus, **ONE_EPOCH, hs=1, client=client)
    assert np.isfinite(model.loss_history).all()
    assert model.train(corpus_file=write_corpus([]), total_words=1, epochs=1, client=client) == (0, 0)


def test_version_mismatch_is_rejected_and_killed_processes_are_tolerated(corpus):
    version_module = "gensim_lexicon.distributed.version"

    def hide_module():
        sys.modules[version_module] = None

    def patch_version():
        del sys.modules[version_module]
        import_module(version_module).CODE_VERSION = "9.9"

    def restore_version():
        del sys.modules[version_module]

    def kill_worker(model):
        processes.pop().kill()

    with start_cluster(0) as client, ExitStack() as stack:
        options = ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--nthreads=1"]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, *options]
        processes = [stack.enter_context(subprocess.Popen(command)) for _ in range(2)]
        for process in processes:
            stack.callback(process.kill)
        client.wait_for_workers(2, TIMEOUT_SECONDS)
        address = min(client.nthreads())
        for patch_worker, version in [(hide_module, "none"), (patch_version, "9.9")]:
            client.run(patch_worker, workers=[address])
            with pytest.raises(RuntimeError, match=f"1 of 3 differ: {address} has {version}"):
                LexiconWord2Vec(corpus_file=corpus, client=client)
        client.run(restore_version, workers=[address])
        model = LexiconWord2Vec(**TWO_EPOCHS, alpha=0.1)
        model.build_vocab(corpus_file=corpus)
        with pytest.raises(RuntimeError, match="every worker of the cluster was lost"):
            model.train(
                corpus_file=corpus,
                total_words=24000,
                epochs=3,
                callbacks=[EpochEndCallback(kill_worker)],
                client=client,
            )
    assert len(model.loss_history) == 2 and compute_purity(model) > 0.95
    assert len(model.resume(corpus).loss_history) == 3
