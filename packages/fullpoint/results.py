"""The result file: the scores of one model, or of several folds pooled."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Self

import numpy as np
from pydantic.dataclasses import dataclass

from fullpoint.documents import Format
from fullpoint.settings import CHECKED, Experiment, TrainingRecord
from fullpoint.tracking import TrackedRun
from fullpoint_core.errors import InputError
from fullpoint_evaluation.confusion import SegmentationScores, scores

FORMAT = Format("fullpoint-result", version=1)


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Result:
    miou: float
    macc: float
    oa: float
    points: int
    parameters: int
    data: str
    budget: str
    iou: dict[str, float]
    # DVC shows the keys above as metrics, and passes over lists.
    absent: tuple[str, ...]
    classes: tuple[str, ...]
    confusion: list[list[int]]  # true classes are rows
    models: tuple[TrainingRecord, ...]

    @classmethod
    def of(cls, confusion: np.ndarray, classes: Sequence[str], models: Sequence[TrainingRecord]) -> Self:
        return cls(
            **asdict(scores(confusion, classes)),
            parameters=models[0].parameters,
            data=models[0].data,
            budget=models[0].experiment.budget,
            classes=tuple(classes),
            confusion=confusion.tolist(),
            models=tuple(models),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        return FORMAT.read_json(path, cls)

    def write(self, path: Path) -> None:
        FORMAT.write_json(path, self)

    @property
    def scores(self) -> SegmentationScores:
        return scores(np.array(self.confusion), self.classes)

    @property
    def summary(self) -> str:
        return f"mIoU {self.miou:.1f}, mAcc {self.macc:.1f}, OA {self.oa:.1f} on {self.points:,} points"

    def log(self, name: str) -> None:
        """Add the scores to the run that trained the model. Pooled ones get a run of their own, `name`."""
        first = self.models[0]
        if len(self.models) == 1:
            run = TrackedRun.of_model(first.experiment, first.key, first.data)
        else:
            tests = ", ".join(model.experiment.test for model in self.models)
            run = TrackedRun(
                dataset=first.experiment.dataset,
                name=f"{name} ({self.budget})",
                key=hashlib.sha256("".join(model.key for model in self.models).encode()).hexdigest()[:16],
                data=self.data,
                settings=first.experiment.flat_settings() | {"test": tests},
            )
        trained_points = sum(model.trained_points for model in self.models)
        seconds = sum(model.seconds for model in self.models)
        with run:
            run.log(
                {key: getattr(self, key) for key in ("miou", "macc", "oa", "points", "parameters")}
                | {"points_per_second": round(trained_points / seconds)}
                | {
                    f"per_class_iou/{_metric_name(class_name)}": value
                    for class_name, value in self.iou.items()
                }
            )


def pool(folds: Sequence[Result]) -> Result:
    """Score the sum of the folds' confusion matrices, which is not the mean of their scores."""
    models = [model for fold in folds for model in fold.models]
    check_folds([model.experiment for model in models])
    if len({model.data for model in models}) > 1:
        raise InputError("The folds differ in data, so they are not one experiment. Run them all again.")
    return Result.of(np.sum([fold.confusion for fold in folds], axis=0), folds[0].classes, models)


def check_folds(folds: Sequence[Experiment]) -> None:
    # Different machines may resolve `precision: auto` differently, and need more or less memory.
    free = dict.fromkeys(("test", "precision", "network.recompute"))
    for index, fold in enumerate(folds):
        if any(fold.test == earlier.test for earlier in folds[:index]):
            raise InputError(
                f"{fold.name} is the second fold to test on {fold.test}. Give each fold its own split."
            )
        ours, theirs = fold.flat_settings() | free, folds[0].flat_settings() | free
        if differing := sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key)):
            raise InputError(
                f"{fold.name} and {folds[0].name} differ in {', '.join(differing)}, so they are not "
                "folds of one experiment. Give all the folds the same settings."
            )


def _metric_name(class_name: str) -> str:
    """MLflow takes few punctuation marks in a name."""
    return re.sub(r"[^\w\- ]", "_", class_name)[:200]
