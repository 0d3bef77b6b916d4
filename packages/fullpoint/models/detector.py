"""Trained detectors, as people use them: a cloud goes in, and boxes in its own coordinates come out."""

from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np
import torch

from fullpoint.models import TrainedModel, check_cloud
from fullpoint.units import metres_per_axis
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections
from fullpoint_core.packed import PackedClouds
from fullpoint_datasets.cloud import Cloud

THRESHOLD = 0.3


class View(NamedTuple):
    """What a network sees of a cloud."""

    pos: np.ndarray  # (n, 3) float32
    features: np.ndarray  # (n, channels) float32
    origin: np.ndarray  # (3,) float64, from which `pos` is measured


class Detector(TrainedModel, ABC):
    @abstractmethod
    def view(self, cloud: Cloud, rng: np.random.Generator, force: bool) -> View:
        """Sample a cloud that is finite, in metres and not empty, as training did."""

    def detect(
        self, cloud: Cloud, *, threshold: float = THRESHOLD, units: str | None = None, force: bool = False
    ) -> Detections:
        """The objects that score at least `threshold`, best first. Their classes index `self.classes`.

        Boxes are float64 rows of x y z l w h yaw, in the cloud's own coordinates and units. `units` is for a
        cloud that is not in metres, and `force` for one that is unlike the training data.
        """
        check_cloud(cloud, "detect")
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"threshold must be a score from 0 to 1, not {threshold!r}.")
        scale = np.array(metres_per_axis(units, cloud.metres_per_unit))
        cloud = replace(cloud, xyz=cloud.xyz * scale).where(cloud.finite)
        found, origin = Detections.none(), np.zeros(3)
        if len(cloud):
            pos, features, origin = self.view(cloud, np.random.default_rng(0), force)
            if len(pos):
                (found,) = self.network.detect(self.outputs_for(PackedClouds.pack([pos], [features])))
        found = found[found.scores >= threshold].to("cpu")
        boxes = (found.boxes.numpy() + np.r_[origin, 0, 0, 0, 0]) / np.r_[scale, scale, 1]
        return replace(found, boxes=torch.from_numpy(boxes))
