"""The project's checks. They run in the current environment: `./run nox`, or `./run nox -s lint`."""

import os
import re
import tempfile
from contextlib import nullcontext
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"


@nox.session
def lint(session: nox.Session) -> None:
    """Style, formatting and the direction of imports."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", env={"PYTHONPATH": "packages"})


@nox.session
def types(session: nox.Session) -> None:
    """Static types."""
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """Every test that needs no GPU, with the whole pipeline at the smoke budget."""
    # One thread for each worker. The tests of threading ask for more themselves.
    workers = "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"
    session.run("pytest", *workers, *session.posargs, env={"OMP_NUM_THREADS": "1"})


@nox.session(default=False)
def tables(session: nox.Session) -> None:
    """Every table and the report at the smoke budget. Name a folder to keep the project, or to carry on."""
    with nullcontext(session.posargs[0]) if session.posargs else tempfile.TemporaryDirectory() as name:
        project = Path(name).resolve()
        if not (project / "dvc.yaml").exists():
            session.run("python", "-m", "fullpoint", "init", project, silent=True)
            text = (project / "params.yaml").read_text(encoding="utf-8")
            smoke = re.sub(r"(?m)^  (\w+): .*", r"  \1: data/generated/\1", text[: text.index("\ndevice:")])
            smoke = re.sub(r"(?m)^budget: \w+", "budget: smoke", smoke) + text[text.index("\ndevice:") :]
            (project / "params.yaml").write_text(smoke, encoding="utf-8")
        with session.chdir(project):
            session.run(
                "python", "-m", "pipelines.spread", "--devices", *["cpu"] * min(os.cpu_count() or 1, 4)
            )
        wanted = re.findall(r"(?m)^  (eval_\w+):", (project / "dvc.yaml").read_text(encoding="utf-8"))
        page = (project / "results" / "report.html").read_text(encoding="utf-8")
        if missing := [table for table in wanted if f'<section id="{table}" class="complete">' not in page]:
            session.error(f"The report has no complete result for {', '.join(missing)}")
        if faults := re.findall(r'<p class="gap">(.+)</p>', page):
            session.error("\n".join(faults))
        session.log(f"All {len(wanted)} tables have their result in the report.")


@nox.session(default=False)
def fit(session: nox.Session) -> None:
    """Fitting checks: each network can learn a little real data, which $FULLPOINT_REAL_DATA names."""
    if not os.environ.get("FULLPOINT_REAL_DATA"):
        session.error("Set FULLPOINT_REAL_DATA to the folder of the real data sets. See docs/data.md.")
    session.run("pytest", *sorted(Path("tests/slow").glob("test_fit_*.py")), *session.posargs)


@nox.session(default=False)
def survival(session: nox.Session) -> None:
    """Real jobs meet kills, a full disk, lost processes, a lost tracking server and no network."""
    session.run("pytest", "-raP", "tests/slow/survival", *session.posargs)


@nox.session(default=False)
def hosts(session: nox.Session) -> None:
    """One run on two hosts, which are network namespaces. Needs root and `ip`."""
    session.run("pytest", "-ra", "tests/slow/test_hosts.py", *session.posargs)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """Damaged files for every parser of our own, under caps on memory and time."""
    session.run("pytest", "tests/slow/fuzz", *session.posargs)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Speed and memory on the CPU, against the baselines."""
    # Not part of ./run's install, because fpsample needs a C++ compiler.
    peers = nox.project.load_toml("pyproject.toml")["project"]["optional-dependencies"]["bench"]
    session.run("python", "-m", "pip", "install", "-qq", "-c", "constraints.txt", *peers)
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(default=False)
def gpu(session: nox.Session) -> None:
    """The tests that need a GPU."""
    session.run("pytest", "tests/gpu", *session.posargs)


@nox.session(default=False)
def gpu_bench(session: nox.Session) -> None:
    """Speed and memory on the GPU, against the baselines."""
    session.run("python", "-m", "benchmarks.gpu", *session.posargs)


WITH_ENGINES = "python", "tests/sparse/with_engines.py"


@nox.session(default=False)
def spconv(session: nox.Session) -> None:
    """The sparse tests on the real spconv, which is installed into a folder of its own."""
    session.run(*WITH_ENGINES, "spconv", "-m", "pytest", *(session.posargs or ["tests/sparse"]))


@nox.session(default=False)
def minkowski(session: nox.Session) -> None:
    """The sparse tests on MinkowskiEngine, built from source. Needs a C++ compiler and OpenBLAS's headers."""
    session.run(*WITH_ENGINES, "minkowski", "-m", "pytest", *(session.posargs or ["tests/sparse"]))


@nox.session(default=False)
def sparse_bench(session: nox.Session) -> None:
    """The built-in engine of sparse convolution against the other two."""
    session.run(*WITH_ENGINES, "spconv,minkowski", "-m", "benchmarks.sparse", *session.posargs)
