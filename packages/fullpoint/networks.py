"""Networks by name. Each family is one module, which is imported when it is asked for."""

import sys
from collections.abc import Mapping
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from fullpoint_core.errors import InputError

FAMILIES = {
    "fptransformer": "fullpoint_core.networks.transformer",
    "point_transformer": "fullpoint_core.networks.transformer",
    "pointnet2": "fullpoint_core.networks.pointnet",
    "fpconv": "fullpoint_core.networks.pointnet",
    "mlmspt": "fullpoint_core.networks.mlmspt",
    "minkunet": "fullpoint_sparse.minkunet",
    "votenet": "fullpoint_detection.votenet",
    "groupfree": "fullpoint_detection.groupfree",
    "pointrcnn": "fullpoint_detection.pointrcnn",
    "pvrcnn": "fullpoint_sparse.pvrcnn",
}
OWN: dict[str, Path] = {}  # the files that the caller has added, each a module of the same name
_DETECTORS = ("votenet", "groupfree", "pointrcnn", "pvrcnn")
_ONLY_TASK = {"minkunet": "segmentation", **dict.fromkeys(_DETECTORS, "detection")}


def add_network(file: Path | str) -> None:
    """Let a Python file's stem name a network. The file runs when that network is first asked for."""
    path = Path(file).resolve()
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{file} is not a Python file. Give the one that defines the network.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # last, so that it hides no package
    invalidate_caches()
    found = find_spec(path.stem) if path.stem.isidentifier() else None
    if path.stem in FAMILIES or not found or found.origin != str(path):
        raise InputError(
            f"The name of {file} belongs to another network or module, or is no Python name. Rename it."
        )
    OWN[path.stem] = path


def network_names() -> list[str]:
    return [*FAMILIES, *OWN]


def module_of(name: str) -> ModuleType:
    """Only our own modules and the caller's files are imported, whatever a model's card names."""
    if name not in network_names():
        raise InputError(
            f"Unknown network {name!r}. Choose from {', '.join(network_names())}. For a network of your own, "
            "supply its file first: fullpoint.add_network(FILE), or fullpoint --network-file FILE COMMAND."
        )
    module = import_module(FAMILIES.get(name, name))
    if missing := [function for function in ("design_of", "create_model") if not hasattr(module, function)]:
        raise InputError(f"{module.__file__} lacks {' and '.join(missing)}. See docs/extending.md.")
    return module


def create_model(
    name: str,
    task: str | None = None,
    in_channels: int | None = None,
    classes: int | None = None,
    **options: Any,
) -> Any:
    """An untrained torch module, called as `network(pos, features, batch)`.

    What is left out takes the family's default: a detector's task is detection, and any other network's
    is segmentation.

    >>> sum(weight.numel() for weight in create_model("fptransformer").parameters())
    10871141
    """
    arguments = {"task": task, "in_channels": in_channels, "classes": classes}
    given = {key: value for key, value in arguments.items() if value is not None}
    return module_of(name).create_model(name, **given, **options)


def design_of(name: str, options: Mapping[str, Any]) -> Any:
    """A named network with changed options, checked but not built."""
    return module_of(name).design_of(name, options)


def check_network(name: str, task: str, options: Mapping[str, Any]) -> None:
    """Refuse what `create_model` would, without building."""
    others = [other for other in network_names() if _ONLY_TASK.get(other, task) == task]
    able = _DETECTORS if task == "detection" else others
    if name not in able:
        raise InputError(f"{name} is no network for {task}. Choose from {', '.join(able)}.")
    design = design_of(name, options)
    if hasattr(design, "plan"):  # its levels depend on the task
        design.plan(task)
