"""Loads the value of a `pretrained=` parameter."""

import os
import re
from pathlib import Path

from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.embedding.static import StaticModel, is_static_model
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.models.files import load_model
from gensim_lexicon.utils.validation import import_extra

type PretrainedSource = FilePath | StaticModel | ModelOrVectors

HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
HUB_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def load_pretrained(source: PretrainedSource) -> StaticModel | ModelOrVectors:
    """Return a text encoder or word vectors, from an object, a file, a directory or a Hugging Face name.

    "owner/name" is a hub name only if there is no local directory "owner", so that a mistyped file name
    is not sent to the hub.
    """
    if not isinstance(source, str | os.PathLike):
        if not is_static_model(source):
            get_keyed_vectors(source)
        return source
    if isinstance(source, str) and HUB_NAME.fullmatch(source) and not Path(source).parent.exists():
        source = _download_encoder(source)
    if not os.path.isdir(source):
        return load_model(source)
    model2vec = import_extra("model2vec", "encoder")
    try:
        return model2vec.StaticModel.from_pretrained(source)
    except Exception as error:  # safetensors and tokenizers raise their own types, or a bare Exception
        raise ValueError(f"{source} is no model2vec model, or is corrupt: {error}") from error


def _download_encoder(name: str) -> Path:
    """Return the directory in the Hugging Face cache. A cached model needs no network."""
    hub = import_extra("huggingface_hub", "encoder")
    try:
        paths = [hub.try_to_load_from_cache(name, file) for file in HUB_FILES]
        if not all(isinstance(path, str) for path in paths):
            paths = [hub.hf_hub_download(name, file) for file in HUB_FILES]
    except (hub.errors.HfHubHTTPError, hub.errors.EntryNotFoundError) as error:
        raise FileNotFoundError(
            f"{name} is no local path, and no model2vec model that Hugging Face serves: "
            f"{str(error).splitlines()[0]}"
        ) from error
    return Path(paths[0]).parent
