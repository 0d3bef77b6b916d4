"""Every crop of a training run, numbered. A crop is one sample: part of a room, a shape or a frame.

A crop depends on the seed and its number and on nothing else, so it is the same for any count of loader
workers, and a resumed run sees exactly the crops that it missed.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from fullpoint.tasks.base import Task
from fullpoint.team import Team
from fullpoint_core.errors import InputError

_ORDER_STREAM, _CROP_STREAM = 0, 1  # keep the two uses of the seed independent
_ENDLESS = 10**9  # steps, for a run that the clock ends
_VISITS_TO_LARGEST = 10


class TrainingCrops(Dataset[Any]):
    """Scenes are visited in turn, in a new order each time round. The length is a whole number of steps."""

    def __init__(self, task: Task) -> None:
        self.task, self.seed = task, task.experiment.seed
        recipe = self.recipe = task.recipe
        self.scenes = _repeated_by_size(task.scenes) if recipe.visits == "by_size" else task.scenes
        self.limits: np.ndarray | None = None  # of each crop, where they are not all full
        if recipe.points and task.fixed_size:
            self.steps = math.ceil(recipe.points / (recipe.crop_points * recipe.crops_per_step))
        elif recipe.points:
            self.limits = self._sizes_that_add_up_to(recipe.points)
            self.steps = len(self.limits) // recipe.crops_per_step
        elif recipe.minutes:
            self.steps = _ENDLESS
        else:
            visits = recipe.epochs * recipe.visits_per_epoch * len(task.scenes)
            self.steps = recipe.steps or max(1, visits // recipe.crops_per_step)

    def __len__(self) -> int:
        return self.steps * self.recipe.crops_per_step

    def __getitem__(self, number: int) -> Any:
        limit = self.recipe.crop_points if self.limits is None else int(self.limits[number])
        return self._draw(self._scene_of(number), number, limit)

    def _scene_of(self, number: int) -> Any:
        lap, place = divmod(number, len(self.scenes))
        return self.scenes[_order(self.seed, lap, len(self.scenes))[place]]

    def _draw(self, scene: Any, number: int, points: int) -> Any:
        return self.task.draw(scene, np.random.default_rng([self.seed, _CROP_STREAM, number]), points)

    def _sizes_that_add_up_to(self, points: int) -> np.ndarray:
        """A scene smaller than the crop gives fewer points, so such crops are drawn to be counted."""
        full = self.recipe.crop_points

        @cache
        def always_fills_a_crop(scene: Any) -> bool:
            # No augmentation comes near to halving a scene's voxels.
            return len(self._draw(scene, 0, 2 * full).pos) == 2 * full

        sizes: list[int] = []
        total = 0
        while total < points or len(sizes) % self.recipe.crops_per_step:
            scene = self._scene_of(len(sizes))
            sizes.append(full if always_fills_a_crop(scene) else len(self._draw(scene, len(sizes), full).pos))
            total += sizes[-1]
        # Every crop gives up its share of the excess. One tiny last crop would spoil the batch norms.
        ends = np.rint(np.cumsum(sizes) * (points / total)).astype(np.int64)
        return np.diff(ends, prepend=0).clip(min=1)


@lru_cache(maxsize=2)
def _order(seed: int, lap: int, scenes: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER_STREAM, lap]).permutation(scenes)


def _repeated_by_size(scenes: Sequence[Any]) -> list[Any]:
    share = max(scene.points for scene in scenes) / _VISITS_TO_LARGEST
    return [scene for scene in scenes for _ in range(max(1, round(scene.points / share)))]


class Share:
    """One process's batches. A step's crops are dealt as evenly as they go, whatever the team's size."""

    def __init__(self, crops: TrainingCrops, team: Team, first_step: int = 0) -> None:
        self.steps, self.total = range(first_step, crops.steps), crops.recipe.crops_per_step
        batches = team.size * math.ceil(self.total / (team.size * crops.recipe.crops_per_device))
        if batches > self.total:
            raise InputError(
                f"{team.size} processes cannot share a step of {self.total} crops in batches of at most "
                f"{crops.recipe.crops_per_device}. Start a number of processes that divides crops_per_step."
            )
        ends = [self.total * number // batches for number in range(batches + 1)]
        self.batches = [range(*pair) for pair in pairwise(ends)][team.rank :: team.size]  # of each step
        self.weights = [len(batch) * batches / self.total for batch in self.batches]  # of their mean losses

    def __len__(self) -> int:
        return len(self.steps) * len(self.batches)

    def __iter__(self) -> Iterator[list[int]]:
        for step in self.steps:
            for batch in self.batches:
                yield [step * self.total + place for place in batch]


def batch_loader(
    crops: TrainingCrops, layout: Any, share: Share, *, workers: int, pinned: bool = False
) -> DataLoader:
    return DataLoader(
        crops,
        batch_sampler=share,
        collate_fn=partial(crops.task.collate, layout=layout),
        num_workers=workers,
        pin_memory=pinned,
    )


@contextmanager
def naming_a_lost_worker() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not str(error).startswith("DataLoader worker"):
            raise
        raise InputError(
            f"{str(error).strip().rstrip('.')}. If memory ran out, free some, or give the job fewer cores "
            "and so fewer workers. The same command carries on from the last checkpoint."
        ) from error


def default_workers(device: torch.device) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores //= int(os.getenv("LOCAL_WORLD_SIZE", "1"))  # torchrun's processes share them
    if device.type == "cpu":
        return cores // 16  # on a small machine, a worker only takes a core from the network
    return max(0, min(cores - 1, 12))
