"""Validation of a model's parameters, before any text is read and again before each run."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.kernels import builds
from gensim_lexicon.utils.threads import MAX_WORKERS
from gensim_lexicon.utils.validation import check_integer, check_number

INTEGER_RANGES = {
    "vector_size": (1, 1_000_000),
    "window": (1, 2**63),
    "workers": (1, MAX_WORKERS),
    "negative": (0, 100_000),
}
HYPERPARAMETERS = (*INTEGER_RANGES, "alpha", "min_alpha", "sample", "min_count", "ns_exponent", "hs")


def check_hyperparameters(values: Mapping[str, Any]) -> None:
    """`values` has an entry for each of `HYPERPARAMETERS`."""
    for name, (minimum, maximum) in INTEGER_RANGES.items():
        check_integer(name, values[name], minimum, maximum)
    for name in ("alpha", "min_alpha"):
        check_number(name, values[name])
    check_number("sample", values["sample"] or 0)
    check_number("min_count", values["min_count"], minimum=-math.inf)
    check_number("ns_exponent", values["ns_exponent"], -100, 100)
    if not values["hs"] and not values["negative"]:
        raise ValueError("hs=0 and negative=0 leave no training objective: one of them must be positive")
    builds.choose_build(values["vector_size"])  # raises if no kernel build is usable


def check_constructor_arguments(values: Mapping[str, Any]) -> None:
    """Validate the arguments that only gensim's constructor reads or converts."""
    if values["seed"] is not None:
        check_integer("seed", values["seed"], 0, 2**32 - 1)
    for name in ("max_vocab_size", "max_final_vocab"):
        check_number(name, values[name] or 0)
    for name in ("sg", "hs", "cbow_mean"):
        if not isinstance(values[name], Real | np.bool_):
            raise TypeError(f"{name} must be 0 or 1, not {values[name]!r}")


def check_initial_vectors(vectors: object, vector_size: int) -> None:
    if not isinstance(vectors, KeyedVectors):
        raise TypeError(
            f"initial_vectors must be KeyedVectors, such as model.wv, not {type(vectors).__name__}"
        )
    if vectors.vector_size != vector_size:
        raise ValueError(
            f"initial_vectors has {vectors.vector_size} dimensions, but the model has {vector_size}: "
            f"pass `vector_size={vectors.vector_size}`"
        )


def check_no_injection(model_name: str, settings: Mapping[str, Any]) -> None:
    if "injection" in settings:
        raise TypeError(
            f"{model_name} takes no injection, since it trains a separate objective on the lexicon; "
            f"got `injection={settings['injection']!r}`"
        )


def make_baseline_factory(model_factory: Callable[..., Any]) -> Callable[..., Any]:
    """Return a factory that enriches without a lexicon if `model_factory` would enrich with one.

    A comparison with this baseline then measures only the lexicon's gain.
    """
    defaults = {name: parameter.default for name, parameter in signature(model_factory).parameters.items()}
    if defaults.get("enrich", False) is None:
        return partial(model_factory, enrich=defaults.get("injection", "balanced") == "balanced")
    return model_factory
