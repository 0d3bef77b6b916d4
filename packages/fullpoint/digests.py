"""Digests of the code that a job uses, found by following imports in the source. Nothing is imported."""

import ast
import hashlib
import re
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fullpoint import MODULE_OF
from fullpoint.networks import FAMILIES, OWN, network_names
from fullpoint.settings import Experiment
from fullpoint.tasks import Part, name_of
from fullpoint_core.errors import InputError

_KERNELS = "fullpoint_core.kernels.cpu"

# Patterns of modules that are neither hashed nor followed.
DECIDES_NOTHING = (
    # Dictionaries of modules: a job names the entries that it uses.
    "fullpoint",
    "fullpoint.networks",
    "fullpoint.tasks",
    "fullpoint_datasets.catalogue",
    _KERNELS,
    # The same functions as on the CPU.
    "*gpu*",
    "fullpoint.training.replay",
    # Messages, records and files.
    "fullpoint.digests",
    "fullpoint.documents",
    "fullpoint.hardware",
    "fullpoint.params",
    "fullpoint.progress",
    "fullpoint.team",
    "fullpoint.threads",
    "fullpoint.tracking*",
    "fullpoint.validation",
    "fullpoint_core.errors",
    "fullpoint_datasets.formats.output",
    "fullpoint_evaluation.headings",
    "pipelines.launch",
    "pipelines.stage",
)
DECIDES_NO_WEIGHTS = (
    *DECIDES_NOTHING,
    "fullpoint.model_folder",
    "fullpoint.models*",
    "fullpoint.results",
    "fullpoint.training.checkpoints",
    "fullpoint_datasets.survey",
    "fullpoint_evaluation.*",
)

_OURS = r"(?:fullpoint\w*|pipelines)"
_FROM_IMPORT = re.compile(rf"^ *from ({_OURS}[\w.]*) import (.+)$", re.MULTILINE)
_OUR_MODULE = re.compile(rf"{_OURS}\.[\w.]+")
_NAMED = re.compile(rf"(?:^ *import |')({_OURS}\.[\w.]+)", re.MULTILINE)  # a string may go to import_module


def training_digest(experiment: Experiment) -> str:
    """Of the code that decides an experiment's weights."""
    return code_digest(*training_modules(experiment), without=DECIDES_NO_WEIGHTS)


def training_modules(experiment: Experiment) -> list[str]:
    return ["fullpoint.training.job", *looked_up(experiment, "training")]


def looked_up(experiment: Experiment, *parts: Part) -> list[str]:
    """The modules that a job finds by name: the network's family, and these parts of the task."""
    family = FAMILIES.get(experiment.network, experiment.network)
    return [family, *(name_of(part, experiment).partition(":")[0] for part in parts)]


@cache
def code_digest(*modules: str, without: tuple[str, ...] = DECIDES_NOTHING) -> str:
    """It changes when these modules or their imports do, but not for comments, docstrings or layout."""
    used = sorted(modules_used_by(*modules, without=without))
    return hashlib.sha256(repr([(module, _bare_code(module)) for module in used]).encode()).hexdigest()[:16]


def modules_used_by(*modules: str, without: tuple[str, ...] = DECIDES_NOTHING) -> set[str]:
    seen, used, waiting = set(), set(), set(modules)
    while waiting:
        seen.add(module := waiting.pop())
        if module in OWN:
            used.add(module)
            waiting |= (_imports_of(module) | _named_by_own(module)) - seen
        elif _source_of(module) and not any(fnmatchcase(module, pattern) for pattern in without):
            used.add(module)
            waiting |= _imports_of(module) - seen
    return used


def _named_by_own(module: str) -> set[str]:
    """What people's own files reach in ways that ours do not: files beside them, and networks by name."""
    code = _bare_code(module)
    imports = " ".join(re.findall(r"^ *(?:from|import) (.+)$", code, re.MULTILINE))
    networks = {FAMILIES.get(name, name) for name in network_names() if repr(name) in code}
    geometry = {MODULE_OF[name] for name in ("knn", "farthest_points", "box_iou_3d") if name in code}
    return {*re.findall(r"\w+", imports)} & OWN.keys() | networks | geometry


@cache
def _imports_of(module: str) -> set[str]:
    """Layers reach kernels as attributes of a device's package, so `x.gates` counts as importing `gates`."""
    code, imported = _bare_code(module), _imported_names(module)
    words = {*re.findall(r"\.(\w+)", _OUR_MODULE.sub("", code)), *(name for name, _ in imported)}
    kernels = {origin for name, origin in _imported_names(_KERNELS) if name in words}
    return {*_NAMED.findall(code), *(origin for _, origin in imported), *kernels}


@cache
def _imported_names(module: str) -> set[tuple[str, str]]:
    """What the module takes by `from … import`, each with the module that it is or comes from."""
    imported = set()
    for parent, names in _FROM_IMPORT.findall(_bare_code(module)):
        for name in (alias.partition(" as ")[0] for alias in names.split(", ")):
            imported.add((name, f"{parent}.{name}" if _source_of(f"{parent}.{name}") else parent))
    return imported


@cache
def _source_of(module: str) -> Path | None:
    top, *inner = module.split(".")
    package = find_spec(top)
    if not package or not package.origin or module != module.lower():  # on macOS, Index would open index.py
        return None
    path = Path(package.origin).parent.joinpath(*inner)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@cache
def _bare_code(module: str) -> str:
    path = Path(OWN.get(module) or str(_source_of(module)))
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    _drop_what_never_runs(tree)
    return ast.unparse(tree)


def _drop_what_never_runs(node: ast.Module | ast.ClassDef | ast.FunctionDef) -> None:
    """Docstrings, and imports for the type checker."""
    node.body = [
        statement
        for statement in node.body
        if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        and not (isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING")
    ]
    for statement in node.body:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef):
            _drop_what_never_runs(statement)
