"""Baseline text encoders."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

TRANSFORMER_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_SEQUENCE_LENGTH = 256  # tokens, as the model is published
BATCH_SIZE = 8

type Encoder = Callable[[list[str]], Any]  # returns a dense or sparse matrix with one unit vector per text


def fit_trigram_tfidf(texts: list[str]) -> Encoder:
    return TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit(texts).transform


def cache_encoder(encode: Encoder, directory: Path) -> Encoder:
    """Store the vectors of each list of texts in `directory`."""

    def encode_once(texts: list[str]) -> np.ndarray:
        path = directory / f"{sha256(repr(texts).encode()).hexdigest()}.npy"
        if not path.exists():
            directory.mkdir(parents=True, exist_ok=True)
            np.save(path, encode(texts))
        return np.load(path)

    return encode_once


class TransformerEncoder:
    """all-MiniLM-L6-v2 on ONNX Runtime, which is smaller than PyTorch and was faster on a CPU."""

    def __init__(self, thread_count: int) -> None:
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer

        options = SessionOptions()
        options.intra_op_num_threads = thread_count
        options.add_session_config_entry("session.force_spinning_stop", "1")  # frees the cores after a call
        self._session = InferenceSession(hf_hub_download(TRANSFORMER_REPOSITORY, "onnx/model.onnx"), options)
        self._tokenizer = Tokenizer.from_file(hf_hub_download(TRANSFORMER_REPOSITORY, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_SEQUENCE_LENGTH)

    def __call__(self, texts: list[str]) -> np.ndarray:
        """Texts are batched by length, to minimize padding."""
        sequences = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        order = np.argsort(list(map(len, sequences)))
        batches = np.array_split(order, -(-len(order) // BATCH_SIZE))
        sums = np.concatenate([self._sum_token_vectors([sequences[i] for i in batch]) for batch in batches])
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True))[np.argsort(order)]

    def _sum_token_vectors(self, sequences: list[list[int]]) -> np.ndarray:
        mask = np.arange(len(sequences[-1])) < np.array([[len(sequence)] for sequence in sequences])
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(sequences)
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}
        return (self._session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
