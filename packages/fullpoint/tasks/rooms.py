"""Training to label the points of scenes: rooms, or people's own scans."""

import statistics
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from fullpoint.model_folder import Architecture, Preprocessing
from fullpoint.networks import design_of
from fullpoint.settings import FEWEST_POINTS, Experiment
from fullpoint.tasks.base import Batch, Task
from fullpoint.tasks.losses import LabelLoss
from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import FOR_ROOMS
from fullpoint_datasets.inputs import Inputs
from fullpoint_datasets.prepared import SceneInfo
from fullpoint_datasets.sampling import Sample, training_sample
from fullpoint_datasets.survey import survey

_SCENES_TO_MEASURE = 5


class Segmentation(Task):
    augmentations = FOR_ROOMS

    @classmethod
    def check(cls, experiment: Experiment) -> None:
        super().check(experiment)
        recipe = experiment.recipe
        if not recipe.voxel_size:
            raise InputError("Segmentation needs a voxel_size in its recipe, such as 0.04.")
        if min(recipe.crop_points, recipe.points or FEWEST_POINTS) < FEWEST_POINTS:
            raise InputError(f"Segmentation needs crop_points and points of at least {FEWEST_POINTS}.")

    @cached_property
    def preprocessing(self) -> Preprocessing:
        measured = self.scenes[:: max(1, len(self.scenes) // _SCENES_TO_MEASURE)]
        spacings = [survey([self.data.load(scene)], scene.points).spacing for scene in measured]
        known = [spacing for spacing in spacings if spacing]
        colour = self.scenes[0].has_colour
        return Preprocessing(
            voxel_size=self.recipe.voxel_size,
            crop_points=self.recipe.crop_points,
            inputs=Inputs(position=not (colour and self._on_voxels), colour=colour),
            spacing=statistics.median(known) if known else None,
        )

    @property
    def _on_voxels(self) -> bool:
        """A sparse network rounds positions to its own grid, and reads no coordinates."""
        return hasattr(design_of(self.experiment.network, self.experiment.options), "voxel_size")

    @property
    def architecture(self) -> Architecture:
        grid = self.preprocessing.voxel_size / self.preprocessing.inputs.unit
        return super().architecture.with_defaults(voxel_size=grid)

    def draw(self, scene: SceneInfo, rng: np.random.Generator, points: int) -> Sample:
        return training_sample(
            self.data.load(scene),
            rng,
            voxel_size=self.recipe.voxel_size,
            max_points=points,
            augmentations=self.recipe.augmentations,
            inputs=self.preprocessing.inputs,
        )

    def targets(self, samples: Sequence[Sample]) -> Tensor:
        return torch.from_numpy(np.concatenate([sample.labels for sample in samples]))

    def measure(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return self._loss.measure(batch.through(network), batch.targets)

    @cached_property
    def _loss(self) -> LabelLoss:
        labels = (self.data.load(scene).fields["label"] for scene in self.scenes)
        return LabelLoss.of(self.recipe, labels, len(self.classes))
