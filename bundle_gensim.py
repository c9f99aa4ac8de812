"""Build backend: setuptools, plus a fallback copy of gensim in wheels for Python 3.14 and later.

gensim 4.4.0 has no wheel for those versions, and the C in its sdist does not compile. Its Python 3.13 wheel
contains newer C, which does. This backend compiles that C and adds the result to our wheel. A .pth file puts
it after site-packages on `sys.path`, so an installed gensim takes precedence and is never modified.

When gensim publishes wheels, delete this file, and in pyproject.toml set `build-backend` to
"setuptools.build_meta" and remove the marker from the gensim requirement.
"""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from setuptools import Extension, build_meta, setup
from setuptools.build_meta import *  # noqa: F403

GENSIM_VERSION = "4.4.0"
BUNDLE_NAME = "gensim_lexicon_bundle"
SOURCE_WHEEL_OPTIONS = ["--only-binary=:all:", "--python-version=3.13", "--platform=manylinux_2_28_x86_64"]
# An installed gensim is visible only to a build without isolation. The bundle itself has no metadata.
# pip's finder for the backend ignores a `name` filter, and would return our own egg-info.
NEEDS_BUNDLE = sys.version_info >= (3, 14) and all(dist.name != "gensim" for dist in distributions())


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return ["numpy", "pip", "wheel"] if NEEDS_BUNDLE else []


def build_with_bundle(build: Callable[..., str], wheel_directory: str, *args: Any, **kwargs: Any) -> str:
    if not NEEDS_BUNDLE:
        return build(wheel_directory, *args, **kwargs)
    # Kept in build/, so that rebuilding a checkout does not compile gensim again.
    bundle = Path("build", f"gensim-{GENSIM_VERSION}-{sysconfig.get_config_var('SOABI')}").absolute()
    with ThreadPoolExecutor() as pool, TemporaryDirectory() as directory:
        gensim_build = pool.submit(build_gensim, bundle)
        wheel_name = build(directory, *args, **kwargs)
        gensim_build.result()
        run_python(
            "-m", "wheel", "unpack", "--dest", Path(directory, "unpacked"), Path(directory, wheel_name)
        )
        [root] = Path(directory, "unpacked").iterdir()
        shutil.copytree(bundle, root / BUNDLE_NAME)
        (root / f"{BUNDLE_NAME}.pth").write_text(f"{BUNDLE_NAME}\n")
        run_python("-m", "wheel", "pack", "--dest-dir", root.parent, root)
        [wheel] = root.parent.glob("*.whl")
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


get_requires_for_build_editable = get_requires_for_build_wheel
build_wheel = partial(build_with_bundle, build_meta.build_wheel)
build_editable = partial(build_with_bundle, build_meta.build_editable)


def build_gensim(bundle: Path) -> None:
    """Create the directory `bundle`, with the compiled gensim package and its license."""
    if bundle.exists():
        return
    bundle.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=bundle.parent) as directory:
        source, requirement = Path(directory, "source"), f"gensim=={GENSIM_VERSION}"
        try:
            run_python(
                "-m", "pip", "download", "--no-deps", "-d", directory, *SOURCE_WHEEL_OPTIONS, requirement
            )
            shutil.unpack_archive(next(Path(directory).glob("*.whl")), source, "zip")
            remove_files(source, "*.so")
            run_python(
                __file__, "build_ext", "--inplace", "-j2", "-b", directory, "-t", directory, cwd=source
            )
        except subprocess.CalledProcessError:
            raise SystemExit(
                f"error: cannot build {requirement}: check that pip reaches an index and that a C++ compiler "
                "is installed, or use Python 3.13, which has a gensim wheel"
            ) from None
        remove_files(source, "*.c", "*.cpp")
        [metadata] = source.glob("*.dist-info")
        (metadata / "licenses" / "COPYING").rename(source / "COPYING")
        shutil.rmtree(metadata)  # or `pip freeze` would list a requirement that pip cannot install
        source.rename(bundle)


def compile_gensim() -> None:
    """Run setuptools on the C and C++ files under the working directory."""
    import numpy as np

    flags = [] if sys.platform == "win32" else ["-g0", "-w"]
    extensions = [
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            include_dirs=[np.get_include()],
            extra_compile_args=flags,
        )
        for pattern in ("*.c", "*.cpp")
        for source in Path("gensim").rglob(pattern)
    ]
    setup(name="gensim", packages=[], ext_modules=extensions)


def remove_files(directory: Path, *patterns: str) -> None:
    for pattern in patterns:
        for path in directory.rglob(pattern):
            path.unlink()


def run_python(*arguments: str | Path, cwd: Path | None = None) -> None:
    subprocess.run([sys.executable, *arguments], check=True, cwd=cwd)


if __name__ == "__main__":
    compile_gensim()
