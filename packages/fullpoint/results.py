"""The result file: the scores of one model, or of several folds pooled."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fullpoint.documents import Format
from fullpoint.settings import Experiment, TrainingRecord
from fullpoint.tracking import TrackedRun, experiment_name
from fullpoint.validation import validated
from fullpoint_core.errors import InputError
from fullpoint_evaluation.headings import heading_of
from fullpoint_evaluation.scores import Scores, segmentation_scores

FORMAT = Format("fullpoint-result", version=2)

_LISTS = ("absent", "classes", "confusion", "notes")
_MOST_IN_A_SUMMARY = 7


@dataclass(frozen=True)
class Result:
    scores: Scores
    data: str
    models: tuple[TrainingRecord, ...]

    @classmethod
    def of(cls, scores: Scores, models: Sequence[TrainingRecord]) -> Self:
        return cls(scores, models[0].data, tuple(models))

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(FORMAT.read_json(path, dict), path)

    @classmethod
    def parse(cls, document: dict[str, Any], path: Path) -> Self:
        """Scores are told apart by their type: figures have a decimal point, and counts have none."""

        def all_of(kind: type) -> dict[str, Any]:
            return {
                key: value for key, value in document.items() if type(value) is kind and key != "parameters"
            }

        scores = {"figures": all_of(float), "counts": all_of(int), "by_class": all_of(dict)}
        scores |= {key: document[key] for key in _LISTS if key in document}
        rest = {key: document[key] for key in ("data", "models") if key in document}
        result = validated(cls, {"scores": scores, **rest}, path)
        if not (result.models and result.scores.figures):
            raise InputError(f"{path} names no model or no score. Make it again.")
        return result

    def document(self) -> dict[str, Any]:
        """Plain keys at the top level, which DVC shows as metrics. It passes over the lists."""
        scores = self.scores
        return {
            **{key: float(figure) for key, figure in scores.figures.items()},
            **{key: int(count) for key, count in scores.counts.items()},
            "parameters": self.parameters,
            "data": self.data,
            "budget": self.budget,
            **scores.by_class,
            **{key: getattr(scores, key) for key in _LISTS if getattr(scores, key) or key == "absent"},
            "models": list(map(asdict, self.models)),
        }

    def write(self, path: Path) -> None:
        FORMAT.write_json(path, self.document())

    @property
    def parameters(self) -> int:
        return self.models[0].parameters

    @property
    def budget(self) -> str:
        return self.models[0].experiment.budget

    @property
    def seed(self) -> int:
        return self.models[0].experiment.seed

    @property
    def summary(self) -> str:
        figures = list(self.scores.figures.items())[:_MOST_IN_A_SUMMARY]
        said = (f"{heading_of(key)} {value:.{3 if key.endswith('error') else 1}f}" for key, value in figures)
        counts = (
            f"{count:,} {unit.removesuffix('s' * (count == 1))}" for unit, count in self.scores.counts.items()
        )
        return f"{', '.join(said)} on {' and '.join(counts)}"

    def log(self, name: str, tags: Mapping[str, str] | None = None) -> None:
        """Add the scores to the model's run. Pooled ones get a run of their own, with `name` and `tags`."""
        first = self.models[0]
        if len(self.models) == 1:
            run = TrackedRun.of_model(first.experiment, first.key, first.data)
        else:
            tests = ", ".join(model.experiment.test for model in self.models)
            run = TrackedRun(
                dataset=experiment_name(first.experiment),
                name=f"{name} ({self.budget})",
                key=joint_key(self.models),
                data=self.data,
                settings=first.experiment.flat_settings() | {"test": tests},
                tags=tags,
            )
        trained_points = sum(model.trained_points for model in self.models)
        seconds = sum(model.seconds for model in self.models)
        with run:
            run.log(
                self.scores.figures
                | self.scores.counts
                | {"parameters": self.parameters, "points_per_second": round(trained_points / seconds)}
                | {
                    f"per_class_{figure}/{_metric_name(class_name)}": value
                    for figure, values in self.scores.by_class.items()
                    for class_name, value in values.items()
                }
            )


def joint_key(models: Iterable[TrainingRecord]) -> str:
    return hashlib.sha256("".join(model.key for model in models).encode()).hexdigest()[:16]


def pool(folds: Sequence[Result]) -> Result:
    """Score the sum of the folds' confusion matrices, which is not the mean of their scores."""
    models = [model for fold in folds for model in fold.models]
    check_folds([model.experiment for model in models])
    if len({model.data for model in models}) > 1:
        raise InputError("The folds differ in data, so they are not one experiment. Run them all again.")
    confusion = np.sum([fold.scores.confusion for fold in folds], axis=0)
    return Result.of(segmentation_scores(confusion, folds[0].scores.classes), models)


def check_folds(folds: Sequence[Experiment]) -> None:
    # Different machines may resolve `precision: auto` differently, and need more or less memory.
    free = dict.fromkeys(("test", "precision", "network.recompute"))
    for index, fold in enumerate(folds):
        if fold.task != "segmentation":
            raise InputError(f"Only segmentation is pooled, and {fold.name} is {fold.task}. Tabulate it.")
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
