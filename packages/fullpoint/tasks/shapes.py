"""Training on single objects: their category, their normals or their parts."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fullpoint.model_folder import Architecture, Labelling, Preprocessing
from fullpoint.settings import Experiment
from fullpoint.tasks.base import Batch, Task
from fullpoint.tasks.losses import LabelLoss
from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import FOR_SHAPES
from fullpoint_datasets.inputs import Inputs
from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeInfo
from fullpoint_datasets.shape_sampling import training_shape
from fullpoint_datasets.shapes import Shape


class ShapeSample(NamedTuple):
    pos: np.ndarray
    features: np.ndarray
    shape: Shape


class ShapeTask(Task):
    augmentations = FOR_SHAPES
    fixed_size = static_steps = True
    data: PreparedShapes

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(crop_points=self.recipe.crop_points, inputs=Inputs(colour=False))

    def draw(self, scene: ShapeInfo, rng: np.random.Generator, points: int) -> ShapeSample:
        shape = training_shape(self.data, scene, rng, points=points, augmentations=self.recipe.augmentations)
        return ShapeSample(shape.xyz, shape.xyz, shape)


class Classification(ShapeTask):
    @classmethod
    def check(cls, experiment: Experiment) -> None:
        super().check(experiment)
        recipe = experiment.recipe
        _check_batch(recipe.crops_per_step // math.ceil(recipe.crops_per_step / recipe.crops_per_device))

    def targets(self, samples: Sequence[ShapeSample]) -> Tensor:
        return torch.tensor([sample.shape.category for sample in samples])

    def measure(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        _check_batch(len(batch.targets))  # several processes make batches smaller
        return self._loss.measure(batch.through(network), batch.targets)

    @cached_property
    def _loss(self) -> LabelLoss:
        categories = np.array([scene.category for scene in self.scenes])
        return LabelLoss.of(self.recipe, [categories], len(self.classes))


def _check_batch(shapes: int) -> None:
    if shapes < 2:
        raise InputError(
            "A batch would hold one shape, from which a classifier's batch norm learns nothing. "
            "Set crops_per_step and crops_per_device to leave every batch two or more, such as 32."
        )


class Normals(ShapeTask):
    def __init__(self, experiment: Experiment, data: PreparedShapes) -> None:
        super().__init__(experiment, data)
        if not data.has_normals:
            raise InputError(f"The shapes in {data.folder} have no normals. Use a release that has them.")

    @property
    def classes(self) -> tuple[str, ...]:
        return "nx", "ny", "nz"

    def targets(self, samples: Sequence[ShapeSample]) -> Tensor:
        return torch.from_numpy(np.concatenate([np.asarray(sample.shape.normals) for sample in samples]))

    def measure(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        cosines, known = (batch.through(network).float() * batch.targets).sum(1), batch.targets.any(1)
        signed, unsigned = (
            ((1 - x) * known).sum() / known.sum().clamp(min=1) for x in (cosines, cosines.abs())
        )
        return {"loss": signed if self.recipe.signed_normals else unsigned, "unsigned_error": unsigned}


class PartLabels(ShapeTask):
    def __init__(self, experiment: Experiment, data: PreparedShapes) -> None:
        super().__init__(experiment, data)
        if not data.parts:
            raise InputError(f"The shapes in {data.folder} have no parts. Train on shapenetpart.")
        self.categories = dict(zip(data.classes, map(tuple, data.parts), strict=True))

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(f"{name} {n + 1}" for name, parts in self.categories.items() for n in range(len(parts)))

    @cached_property
    def labelling(self) -> Labelling:
        return Labelling(codes=tuple(range(len(self.classes))), categories=self.categories)

    @property
    def architecture(self) -> Architecture:
        return super().architecture.with_defaults(categories=len(self.categories))

    def targets(self, samples: Sequence[ShapeSample]) -> tuple[Tensor, Tensor]:
        parts = np.concatenate([np.asarray(sample.shape.parts) for sample in samples], dtype=np.int64)
        return torch.from_numpy(parts), torch.tensor([sample.shape.category for sample in samples])

    def measure(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        parts, categories = batch.targets
        return self._loss.measure(batch.through(network, category=categories), parts)

    @cached_property
    def _loss(self) -> LabelLoss:
        parts = (np.asarray(self.data.load(scene).parts) for scene in self.scenes)
        return LabelLoss.of(self.recipe, parts, len(self.classes))
