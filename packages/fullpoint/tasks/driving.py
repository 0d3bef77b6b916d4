"""Training to find cars, pedestrians and cyclists in LiDAR frames."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from fullpoint.model_folder import Preprocessing
from fullpoint.networks import design_of
from fullpoint.settings import Experiment
from fullpoint.tasks.base import Batch, Task
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import TrueBoxes
from fullpoint_datasets.inputs import Inputs, ScaledField
from fullpoint_datasets.kitti.sampling import (
    FOR_FRAMES,
    PASTED,
    FrameSample,
    check_some_boxes,
    training_frame,
)
from fullpoint_datasets.kitti.store import FrameInfo, PreparedFrames
from fullpoint_detection.driving.detector import DrivingDesign

_NETWORKS = "pointrcnn", "pvrcnn"


class DrivingDetection(Task):
    augmentations = FOR_FRAMES

    def __init__(self, experiment: Experiment, data: PreparedFrames) -> None:
        super().__init__(experiment, data)
        self.design: DrivingDesign = design_of(experiment.network, experiment.options)
        check_some_boxes(data, self.scenes, self.design.extent)

    @classmethod
    def check(cls, experiment: Experiment) -> None:
        if experiment.network not in _NETWORKS:
            raise InputError(
                f"{experiment.network} finds no objects on roads. Choose from {', '.join(_NETWORKS)}."
            )
        super().check(experiment)
        if experiment.test == "train" and (pasting := PASTED.keys() & experiment.recipe.augmentations):
            raise InputError(
                f"{min(pasting)} pastes the objects of the split train, which this run is tested on. "
                "Set test to val, or take it out of the augmentations."
            )

    @cached_property
    def preprocessing(self) -> Preprocessing:
        inputs = Inputs(position=False, colour=False, fields=(ScaledField("reflectance", 0, 1),))
        return Preprocessing(crop_points=self.recipe.crop_points, inputs=inputs)

    def draw(self, scene: FrameInfo, rng: np.random.Generator, points: int) -> FrameSample:
        sample = training_frame(
            self.data,
            scene,
            rng,
            points=points if self.design.repeats_points else None,
            augmentations=self.recipe.augmentations,
            extent=self.design.extent,
        )
        return replace(sample, pos=sample.pos[:points], features=sample.features[:points])

    def targets(self, samples: Sequence[FrameSample]) -> TrueBoxes:
        return TrueBoxes.pack([sample.boxes for sample in samples], [sample.classes for sample in samples])

    def measure(self, network: Any, batch: Batch) -> dict[str, Tensor]:
        return network.loss(batch.through(network, targets=batch.targets), batch.targets)
