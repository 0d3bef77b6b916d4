"""Training to find the objects of rooms."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fullpoint.model_folder import Preprocessing
from fullpoint.networks import design_of
from fullpoint.settings import Experiment
from fullpoint.tasks.base import Batch, Task
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import TrueBoxes
from fullpoint_datasets.augmentation import MOVES
from fullpoint_datasets.inputs import HEIGHT, Inputs, ScaledField
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo
from fullpoint_datasets.room_objects import (
    WITHOUT_BOXES,
    RoomSample,
    check_objects,
    heights_of,
    objects_of,
    room_sample,
)
from fullpoint_detection.indoor.boxes import RoomTargets
from fullpoint_detection.indoor.detector import RoomDesign

_READS_HEIGHT = {"votenet": True, "groupfree": False}


class IndoorSample(NamedTuple):
    pos: np.ndarray
    features: np.ndarray
    room: RoomSample


class IndoorDetection(Task):
    augmentations = MOVES
    fixed_size = True

    def __init__(self, experiment: Experiment, data: PreparedScenes) -> None:
        super().__init__(experiment, data)
        check_objects(data)

    @classmethod
    def check(cls, experiment: Experiment) -> None:
        if experiment.network not in _READS_HEIGHT:
            raise InputError(
                f"{experiment.network} finds no objects in rooms. Choose from {', '.join(_READS_HEIGHT)}."
            )
        super().check(experiment)
        design: RoomDesign = design_of(experiment.network, experiment.options)
        if experiment.recipe.crop_points < design.seed_level_size:
            raise InputError(
                f"crop_points is {experiment.recipe.crop_points}, fewer than the {design.seed_level_size} "
                "points of the seeds' level. Raise it, or give the network smaller sizes."
            )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.data.classes[WITHOUT_BOXES:]

    @cached_property
    def preprocessing(self) -> Preprocessing:
        fields = (ScaledField(HEIGHT, 0, 1),) if _READS_HEIGHT[self.experiment.network] else ()
        inputs = Inputs(position=False, colour=False, fields=fields)
        return Preprocessing(crop_points=self.recipe.crop_points, inputs=inputs)

    def new_network(self) -> Any:
        network = super().new_network()
        scenes = [objects_of(self.data.load(scene))[:2] for scene in self.scenes]
        network.fit_templates(
            *(torch.from_numpy(np.concatenate(parts)) for parts in zip(*scenes, strict=True))
        )
        return network

    def draw(self, scene: SceneInfo, rng: np.random.Generator, points: int) -> IndoorSample:
        room = room_sample(self.data.load(scene), rng, points=points, augmentations=self.recipe.augmentations)
        return IndoorSample(room.pos, heights_of(room.pos, self.preprocessing.inputs), room)

    def targets(self, samples: Sequence[IndoorSample]) -> RoomTargets:
        rooms = [sample.room for sample in samples]
        true = TrueBoxes.pack([room.boxes for room in rooms], [room.classes for room in rooms])
        return RoomTargets.pack(true, [room.middles for room in rooms], [room.owners for room in rooms])

    def measure(self, network: Any, batch: Batch) -> dict[str, Tensor]:
        return network.loss(batch.through(network), batch.targets)
