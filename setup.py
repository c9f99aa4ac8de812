"""Builds the Cython modules, and each kernel once for each instruction set."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from copy import copy
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

DIRECTIVES = [
    "language_level=3",
    "boundscheck=False",
    "wraparound=False",
    "cdivision=True",
    "initializedcheck=False",
    "binding=False",  # this and the next generate less C, which shortens the build
    "auto_pickle=False",
]
# Cython's memoryview support is compiled once, into this module, instead of into every extension.
SHARED_MODULE = "gensim_lexicon._cython_shared"
IS_WINDOWS = sys.platform == "win32"
# vector.h needs GCC's vector extensions. On Windows clang-cl has them, and MSVC does not.
CLANG_CL = IS_WINDOWS and shutil.which("clang-cl")
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-trapping-math"]
AVX2_FLAGS = ["-mavx2", "-mfma", "-mprfchw"]  # an AVX2 processor without PREFETCHW ignores that instruction


def get_kernel_builds() -> dict[str, list[str]]:
    """Return the compiler flags of each build. LANES is the number of floats in a SIMD vector."""
    builds = {"scalar": ["-DLANES=1"]}
    if IS_WINDOWS and not CLANG_CL:
        return builds
    builds["baseline"] = ["-DLANES=4"]
    if os.environ.get("GENSIM_LEXICON_TEST_BUILDS"):  # lets any processor test the code of the AVX-512 build
        builds["generic16"] = ["-DLANES=16"]
    if sysconfig.get_platform().endswith(("x86_64", "amd64")):
        builds["avx2"] = ["-DLANES=8", *AVX2_FLAGS]
        builds["avx512"] = ["-DLANES=16", "-mavx512f", *AVX2_FLAGS]
    return builds


def make_extension(name: str, sources: list[str], flags: list[str]) -> Extension:
    if CLANG_CL:
        flags = [f"/clang:{flag}" for flag in GCC_FLAGS + flags]
    elif not IS_WINDOWS:
        flags = GCC_FLAGS + flags
    return Extension(name, sources, include_dirs=["gensim_lexicon/kernels"], extra_compile_args=flags)


def list_extensions() -> list[Extension]:
    extensions = [make_extension(SHARED_MODULE, [], [])]
    for source in sorted(Path("gensim_lexicon").rglob("*.pyx")):
        name = ".".join(source.with_suffix("").parts)
        builds = get_kernel_builds() if source.stem.endswith("_kernel") else {"": []}
        for build, flags in builds.items():
            extensions.append(
                make_extension(f"{name}_{build}" if build else name, [source.as_posix()], flags)
            )
    return extensions


def compute_source_digest() -> str:
    paths = (path for suffix in ("pyx", "pxd", "h") for path in Path("gensim_lexicon").rglob(f"*.{suffix}"))
    source = "".join(sorted(path.read_text("utf-8") for path in paths))
    return hashlib.sha256(source.encode()).hexdigest()[:16]


class BuildExtensions(build_ext):
    """Runs Cython in each extension's build job, so that it is parallel like the C compiler."""

    def build_extensions(self) -> None:
        self.parallel = os.cpu_count()
        if CLANG_CL:
            self.compiler.initialize()
            self.compiler.cc = CLANG_CL
            self.compiler.compile_options.remove("/GL")  # MSVC's link-time code generation
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        c_file = Path(self.build_temp, *extension.name.split(".")).with_suffix(".c")
        c_file.parent.mkdir(parents=True, exist_ok=True)
        if extension.name == SHARED_MODULE:
            arguments = ["--generate-shared", c_file]
        else:
            arguments = ["--shared", SHARED_MODULE, "--module-name", extension.name, "-o", c_file]
        arguments += ["-I.", "-X", ",".join(DIRECTIVES), *extension.sources]
        subprocess.run([sys.executable, "-m", "cython", *arguments], check=True)
        with c_file.open("a") as file:  # a Dask client compares this string in each worker's binaries
            file.write(
                f'\nPy_EXPORTED_SYMBOL const char digest[] = "source-digest:{compute_source_digest()}";\n'
            )
        extension = copy(extension)  # setuptools lists the original's sources in the sdist
        extension.sources = [str(c_file)]
        super().build_extension(extension)


setup(ext_modules=list_extensions(), cmdclass={"build_ext": BuildExtensions})
