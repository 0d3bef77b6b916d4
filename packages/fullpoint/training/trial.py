"""A few steps of training and a little scoring, timed, and what they say about a whole run."""

import io
import time
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch

from fullpoint.scoring.base import PLAIN, Scorer
from fullpoint.tasks import class_of
from fullpoint.tasks.base import Task
from fullpoint.team import Team
from fullpoint.training.batches import Share, TrainingCrops
from fullpoint.training.checkpoints import CheckpointStore
from fullpoint.training.job import card_of, fit
from fullpoint.training.schedules import ByTime

SECONDS = 3.0  # of training, after the first step
FEWEST_STEPS, MOST_STEPS = 4, 200
_VIEWS = {"voting": 10}  # passes over the test split, in each of a probe's conditions


class _Stopwatch:
    """A schedule that ends as soon as it has seen enough steps."""

    length = 10_000

    def __init__(self) -> None:
        self.times: list[float] = []

    def position_after(self, step: int) -> int:
        self.times.append(time.monotonic())
        enough = step >= FEWEST_STEPS and self.times[-1] - self.times[0] >= SECONDS
        return self.length if enough or step >= MOST_STEPS else step

    @property
    def seconds_per_step(self) -> float:
        """Of the later ones: the first load kernels and fill caches."""
        later = self.times[len(self.times) // 3 :]
        return (later[-1] - later[0]) / (len(later) - 1)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What was measured. It holds for every fold and seed of a run."""

    seconds_per_crop: float
    points_per_crop: float
    seconds_per_scored_point: float
    passes: dict[str, int]  # that each probe makes over the test split
    model_bytes: int
    checkpoint_bytes: int

    @classmethod
    def of(cls, task: Task, device: torch.device) -> Self:
        """It leaves no file and no MLflow run. A step is one pass here: the rest would only repeat it."""
        crops = len(Share(TrainingCrops(task), Team()).batches[0])
        recipe = replace(task.recipe, crops_per_step=crops, steps=MOST_STEPS, points=None, minutes=None)
        short = type(task)(replace(task.experiment, recipe=recipe), task.data)
        network, stopwatch = short.new_network(), _Stopwatch()
        with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            last = fit(network, short, CheckpointStore(Path(folder), "trial"), None, device, stopwatch)

        experiment = task.experiment
        card = card_of(task, network, last)
        model = class_of("model", experiment)(card, network, str(device), experiment.precision)
        scorer: Scorer = class_of("scoring", experiment)(model, task.data)
        weights = sum(values.nbytes for values in last.network.values())
        moments = [value for state in last.optimizer["state"].values() for value in state.values()]
        return cls(
            seconds_per_crop=stopwatch.seconds_per_step / crops,
            points_per_crop=last.points / (last.step * crops),
            seconds_per_scored_point=_time_scoring(scorer, _test_scenes(task)),
            passes={name: len(scorer.conditions_of(name)) * _VIEWS.get(name, 1) for name in scorer.probes},
            model_bytes=weights,
            checkpoint_bytes=weights + sum(value.nbytes for value in moments if torch.is_tensor(value)),
        )

    def training_seconds(self, task: Task) -> float:
        recipe = task.recipe
        if recipe.minutes:
            return 60 * recipe.minutes
        crops = recipe.points / self.points_per_crop if recipe.points else len(TrainingCrops(task))
        return crops * self.seconds_per_crop

    def scoring_seconds(self, task: Task, passes: int) -> float:
        return passes * self.seconds_per_scored_point * sum(scene.points for scene in _test_scenes(task))


def share_left(task: Task, store: CheckpointStore) -> float:
    """Of a run's training, after its last checkpoint."""
    if not (checkpoint := store.load()):
        return 1.0
    return 1 - checkpoint.position / (ByTime.length if task.recipe.minutes else TrainingCrops(task).steps)


def _test_scenes(task: Task) -> list[Any]:
    return [scene for scene in task.data.scenes if scene.split == task.experiment.test]


def _time_scoring(scorer: Scorer, scenes: list[Any]) -> float:
    """Seconds for each point of one group of middling scenes."""
    start = max(0, (len(scenes) - scorer.group_size) // 2)
    group = sorted(scenes, key=lambda scene: scene.points)[start : start + scorer.group_size]
    for _ in range(2):  # loading kernels would swamp a short first pass
        started = time.monotonic()
        scorer.judge(group, PLAIN)
        if (seconds := time.monotonic() - started) > 3 * SECONDS:
            break
    return seconds / sum(scene.points for scene in group)
