"""Networks by name. Each family is one module, which is imported when it is asked for."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from fullpoint_core.errors import InputError
from fullpoint_core.networks.options import choose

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
_DETECTORS = ("votenet", "groupfree", "pointrcnn", "pvrcnn")
_ONLY_TASK = {"minkunet": "segmentation", **dict.fromkeys(_DETECTORS, "detection")}


def module_of(name: str) -> ModuleType:
    return import_module(choose("network", name, FAMILIES))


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
    able = _DETECTORS if task == "detection" else [n for n in FAMILIES if _ONLY_TASK.get(n, task) == task]
    if name not in able:
        raise InputError(f"{name} is no network for {task}. Choose from {', '.join(able)}.")
    design = design_of(name, options)
    if hasattr(design, "plan"):  # its levels depend on the task
        design.plan(task)
