"""What the training job needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from fullpoint.model_folder import Architecture, Labelling, Preprocessing
from fullpoint.networks import check_network
from fullpoint.settings import Experiment
from fullpoint_core.errors import InputError
from fullpoint_core.packed import Movable, PackedClouds
from fullpoint_datasets.augmentation import check_names


@dataclass(frozen=True)
class Batch(Movable):
    clouds: PackedClouds
    pyramid: Any  # what the network's layout built
    targets: Any  # a tensor, a tuple of them, or a `Movable`

    def through(self, network: nn.Module, **extras: Any) -> Any:
        return network(self.clouds.pos, self.clouds.features, self.clouds.batch, self.pyramid, **extras)


class Task(ABC):
    """One experiment's samples and loss. Loader workers get a copy, so it holds nothing large."""

    augmentations: ClassVar[Collection[str]]  # those that a recipe may name
    fixed_size: ClassVar[bool] = False  # every sample has exactly the points asked for
    static_steps: ClassVar[bool] = False  # and steps never wait for the host, so a GPU can replay them

    def __init__(self, experiment: Experiment, data: Any) -> None:
        self.check(experiment)
        self.experiment, self.recipe, self.data = experiment, experiment.recipe, data
        self.scenes = training_scenes(data, experiment.test)

    @classmethod
    def check(cls, experiment: Experiment) -> None:
        """Refuse the settings that cannot work, without the data."""
        check_network(experiment.network, experiment.task, experiment.options)
        check_names(experiment.recipe.augmentations, cls.augmentations)

    @cached_property
    @abstractmethod
    def preprocessing(self) -> Preprocessing: ...

    @cached_property
    def labelling(self) -> Labelling:
        return Labelling(codes=tuple(range(len(self.classes))))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.data.classes

    @property
    def architecture(self) -> Architecture:
        return Architecture(
            network=self.experiment.network,
            task=self.experiment.task,
            in_channels=self.preprocessing.inputs.channels,
            classes=len(self.classes),
            options=self.experiment.options,
        )

    def new_network(self) -> Any:
        return self.architecture.build()

    @abstractmethod
    def draw(self, scene: Any, rng: np.random.Generator, points: int) -> Any:
        """A training sample of at most that many points, with float32 arrays `pos` and `features`."""

    @abstractmethod
    def targets(self, samples: Sequence[Any]) -> Any: ...

    def collate(self, samples: Sequence[Any], layout: Any) -> Batch:
        clouds = PackedClouds.pack([one.pos for one in samples], [one.features for one in samples])
        return Batch(clouds, layout.build(clouds.pos, clouds.batch), self.targets(samples))

    @abstractmethod
    def measure(self, network: Any, batch: Batch) -> dict[str, Tensor]:
        """Scalars to plot, left on the device. The one called `loss` is minimised."""


def training_scenes(data: Any, test: str) -> list[Any]:
    splits = sorted({scene.split for scene in data.scenes})
    if test not in splits:  # or a slip of the pen would train on the test rooms
        raise InputError(f"The data has no split {test!r}. Set test to one of {', '.join(splits)}.")
    if len(splits) == 1:
        raise InputError(f"Every scene is in {test}, the test split. Add another split to train on.")
    return [scene for scene in data.scenes if scene.split != test]
