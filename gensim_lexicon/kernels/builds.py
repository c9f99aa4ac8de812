"""Selects the kernel build that suits the CPU and the vector size."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from numpy._core._multiarray_umath import __cpu_features__

ENVIRONMENT_VARIABLE = "GENSIM_LEXICON_KERNEL"
# Slowest first. "generic16" is the AVX-512 source in portable instructions, and is built only for tests.
BUILDS = ("scalar", "generic16", "baseline", "avx2", "avx512")
# NumPy detects these. The compilers' own detection needs a runtime library that clang-cl does not link.
REQUIRED_FEATURES = {"avx2": ("AVX2", "FMA3"), "avx512": ("AVX2", "FMA3", "AVX512F")}


def load_kernel(build: str, kernel: str = "word2vec") -> ModuleType:
    return import_module(f"{__package__}.{kernel}_kernel_{build}")


@cache
def list_builds() -> tuple[str, ...]:
    """Return the compiled builds that this CPU supports, slowest first."""
    compiled = [name for name in BUILDS if find_spec(f"{__package__}.word2vec_kernel_{name}")]
    return tuple(name for name in compiled if all(map(__cpu_features__.get, REQUIRED_FEATURES.get(name, ()))))


def choose_build(vector_size: int) -> str:
    """Return the fastest permitted build that has at most `vector_size` SIMD lanes."""
    names = list_builds()
    fastest = os.environ.get(ENVIRONMENT_VARIABLE) or names[-1]
    if fastest not in names:
        raise ValueError(
            f"{ENVIRONMENT_VARIABLE}={fastest} is not available on this machine; "
            f"expected one of {', '.join(names)}"
        )
    candidates = names[names.index(fastest) :: -1]
    return next(name for name in candidates if vector_size >= load_kernel(name).VECTOR_LANES)
