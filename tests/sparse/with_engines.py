"""Runs Python with spconv or MinkowskiEngine importable, and leaves the current environment as it is.

    python tests/sparse/with_engines.py spconv,minkowski -m benchmarks.sparse

Each engine is installed once, into a folder of its own under $FULLPOINT_ENGINES (default: .nox/engines).
An engine that the environment already has is used as it is.
"""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path


def pip(*arguments: str | Path, **variables: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", *arguments], env=os.environ | variables, check=True)


def install_spconv(target: Path) -> None:
    # Given the same NumPy, the folder's copy can stand before the environment's on the path.
    pip("install", "-q", "--target", target, "spconv-cu118==2.3.8", f"numpy=={version('numpy')}")


def install_minkowski(target: Path) -> None:
    """Builds the CPU version from its source package. Needs a C++ compiler and OpenBLAS's headers."""
    wheels = target.with_name("wheels")
    if not any(wheels.glob("*.whl")):
        print("Building MinkowskiEngine, which takes several minutes the first time.", flush=True)
        # Unless it is told which BLAS to use, its setup script asks numpy.distutils, which no longer works.
        options = [f"--config-settings=--global-option={flag}" for flag in ("--cpu_only", "--blas=openblas")]
        flags = "-O3 -DNDEBUG -g0 -w"  # its own optimisation level; debug information only slows the build
        pip(
            *("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", wheels, *options),
            "--no-cache-dir",  # a wheel in pip's cache may have been built against another torch
            "MinkowskiEngine==0.5.4",
            CFLAGS=flags,
            CXXFLAGS=flags,
            MAX_JOBS=os.environ.get("MAX_JOBS", "1"),
            # The script also runs `pip uninstall MinkowskiEngine`. Our own pip finds nothing to remove.
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        )
    pip("install", "-q", "--no-deps", "--target", target, *wheels.glob("*.whl"))
    for module in (target / "MinkowskiEngine").rglob("*.py"):  # Python 3.10 removed collections.Sequence
        old, new = "from collections import Sequence", "from collections.abc import Sequence"
        text = module.read_text().replace(f"{old}, namedtuple", f"from collections import namedtuple\n{old}")
        module.write_text(text.replace(old, new))


ENGINES = {"spconv": ("spconv", install_spconv), "minkowski": ("MinkowskiEngine", install_minkowski)}


def search_path(engine: str) -> list[str]:
    """What PYTHONPATH needs for `engine`, which is installed first if need be."""
    module, install = ENGINES[engine]
    if find_spec(module):
        return []
    root = Path(os.environ.get("FULLPOINT_ENGINES", ".nox/engines")).resolve()
    folder = root / f"{sys.implementation.cache_tag}-torch-{version('torch')}" / engine
    if not folder.exists():
        unfinished = folder.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        install(unfinished)
        unfinished.rename(folder)
    return [str(folder)]


if __name__ == "__main__":
    engines, *arguments = sys.argv[1:]
    paths = [path for engine in engines.split(",") for path in search_path(engine)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *paths]))
    os.environ["FULLPOINT_REQUIRED_ENGINES"] = engines  # their tests then fail where they would skip
    sys.exit(subprocess.run([sys.executable, *arguments]).returncode)
