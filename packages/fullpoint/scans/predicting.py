"""`fullpoint predict`, for a model of any task."""

from collections.abc import Callable
from typing import Any

from fullpoint.models import load
from fullpoint.models.rooms import Model
from fullpoint.scans import objects
from fullpoint.scans.destinations import COPIES, destinations
from fullpoint.scans.detecting import detect_in_files
from fullpoint.scans.labelling import label_files
from fullpoint.scans.request import Request


def predict_files(request: Request) -> None:
    model = load(request.model, device=request.device)
    request.check_for(model.task)
    _WORK_OF_TASK[model.task](model, request)


def _label(model: Model, request: Request) -> None:
    label_files(
        model,
        destinations(request.scans, request.needed_out, COPIES),
        set_classification=request.set_classification,
        overwrite=request.overwrite,
        units=request.units,
        force=request.force,
    )


_WORK_OF_TASK: dict[str, Callable[[Any, Request], None]] = {
    "segmentation": _label,
    "detection": detect_in_files,
    "classification": objects.classify_files,
    "normals": objects.add_normals,
    "parts": objects.label_parts,
}
