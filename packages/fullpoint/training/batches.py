"""Every crop of a training run, numbered.

A crop depends on the seed and its number and on nothing else, so it is the same for any count of loader
workers, and a resumed run sees exactly the crops that it missed.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fullpoint.settings import Recipe
from fullpoint_core.geometry.pyramid import Pyramid, PyramidLayout, build_pyramid
from fullpoint_core.packed import Movable, PackedClouds
from fullpoint_datasets.inputs import Inputs
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo
from fullpoint_datasets.sampling import Sample, training_sample

_ORDER_STREAM, _CROP_STREAM = 0, 1  # keep the two uses of the seed independent
_ENDLESS = 10**9  # steps, for a run that the clock ends
_VISITS_TO_LARGEST = 10


@dataclass(frozen=True)
class Batch(Movable):
    clouds: PackedClouds
    pyramid: Pyramid
    targets: Tensor


class TrainingCrops(Dataset[Sample]):
    """Scenes are visited in turn, in a new order each time round. The length is a whole number of steps."""

    def __init__(
        self,
        data: PreparedScenes,
        scenes: Sequence[SceneInfo],
        recipe: Recipe,
        seed: int,
        inputs: Inputs | None = None,
    ) -> None:
        self.data, self.recipe, self.seed, self.inputs = data, recipe, seed, inputs
        self.scenes = _repeated_by_size(scenes) if recipe.visits == "by_size" else scenes
        self.limits: np.ndarray | None = None  # of each crop, where they are not all full
        if recipe.points:
            self.limits = self._sizes_that_add_up_to(recipe.points)
            self.steps = len(self.limits) // recipe.crops_per_step
        elif recipe.minutes:
            self.steps = _ENDLESS
        else:
            visits = recipe.epochs * recipe.visits_per_epoch * len(scenes)
            self.steps = recipe.steps or max(1, visits // recipe.crops_per_step)

    def __len__(self) -> int:
        return self.steps * self.recipe.crops_per_step

    def __getitem__(self, number: int) -> Sample:
        limit = self.recipe.crop_points if self.limits is None else int(self.limits[number])
        return self._draw(self._scene_of(number), number, limit)

    def _scene_of(self, number: int) -> SceneInfo:
        lap, place = divmod(number, len(self.scenes))
        order = np.random.default_rng([self.seed, _ORDER_STREAM, lap]).permutation(len(self.scenes))
        return self.scenes[order[place]]

    def _draw(self, scene: SceneInfo, number: int, max_points: int) -> Sample:
        return training_sample(
            self.data.load(scene),
            np.random.default_rng([self.seed, _CROP_STREAM, number]),
            voxel_size=self.recipe.voxel_size,
            max_points=max_points,
            augmentations=self.recipe.augmentations,
            inputs=self.inputs,
        )

    def _sizes_that_add_up_to(self, points: int) -> np.ndarray:
        """A scene smaller than the crop gives fewer points, so such crops are drawn to be counted."""
        full = self.recipe.crop_points

        @cache
        def always_fills_a_crop(scene: SceneInfo) -> bool:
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


def _repeated_by_size(scenes: Sequence[SceneInfo]) -> list[SceneInfo]:
    share = max(scene.points for scene in scenes) / _VISITS_TO_LARGEST
    return [scene for scene in scenes for _ in range(max(1, round(scene.points / share)))]


def collate(samples: Sequence[Sample], layout: PyramidLayout) -> Batch:
    clouds = PackedClouds.pack([sample.pos for sample in samples], [sample.features for sample in samples])
    targets = torch.from_numpy(np.concatenate([sample.labels for sample in samples]))
    return Batch(clouds, build_pyramid(clouds.pos, clouds.batch, layout), targets)


def batch_loader(
    crops: TrainingCrops, layout: PyramidLayout, *, first_step: int, workers: int, pinned: bool = False
) -> DataLoader:
    return DataLoader(
        crops,
        batch_size=crops.recipe.crops_per_batch,
        sampler=range(first_step * crops.recipe.crops_per_step, len(crops)),
        collate_fn=partial(collate, layout=layout),
        num_workers=workers,
        pin_memory=pinned,
    )


def default_workers(device: torch.device) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if device.type == "cpu":
        return cores // 16  # on a small machine, a worker only takes a core from the network
    return min(cores - 1, 12)
