"""What networks learn. A task has three parts, in three modules, so that each stage imports only its own."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from fullpoint_core.errors import InputError

if TYPE_CHECKING:
    from fullpoint.settings import Experiment


class Parts(NamedTuple):
    """Each is `module:Class`, under `fullpoint`."""

    training: str  # a `tasks.base.Task`: samples and their loss
    model: str  # a `models.TrainedModel`: what `load` gives
    scoring: str  # a `scoring.base.Scorer`: the benchmark's metric


# A key with a data set after the slash comes before the task's own.
TASKS = {
    "segmentation": Parts("tasks.rooms:Segmentation", "models.rooms:Model", "scoring.rooms:RoomScorer"),
    "classification": Parts(
        "tasks.shapes:Classification", "models.shapes:Classifier", "scoring.shapes:ClassificationScorer"
    ),
    "normals": Parts("tasks.shapes:Normals", "models.shapes:NormalEstimator", "scoring.shapes:NormalScorer"),
    "parts": Parts("tasks.shapes:PartLabels", "models.shapes:PartLabeller", "scoring.shapes:PartScorer"),
    "detection": Parts(
        "tasks.indoor:IndoorDetection", "models.indoor:IndoorDetector", "scoring.indoor:IndoorScorer"
    ),
    "detection/kitti": Parts(
        "tasks.driving:DrivingDetection", "models.driving:DrivingDetector", "scoring.driving:DrivingScorer"
    ),
}

Part = Literal["training", "model", "scoring"]


def name_of(part: Part, experiment: "Experiment") -> str:
    """`module:Class`, without importing it."""
    parts = TASKS.get(f"{experiment.task}/{experiment.dataset}") or TASKS.get(experiment.task)
    if parts is None:
        known = ", ".join(name for name in TASKS if "/" not in name)
        raise InputError(f"Unknown task {experiment.task!r}. Choose from {known}.")
    return f"fullpoint.{getattr(parts, part)}"


def class_of(part: Part, experiment: "Experiment") -> Any:
    return resolve_name(name_of(part, experiment))
