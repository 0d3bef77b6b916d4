"""Trained models of single objects, as people use them. An object has z up, and any size or place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fullpoint.models import TrainedModel, check_cloud
from fullpoint.models.rooms import Prediction
from fullpoint.validation import suggestion
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.api import farthest_points
from fullpoint_core.packed import PackedClouds
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.shapes import in_unit_sphere

SHAPES_PER_PASS = 32


@dataclass(frozen=True)
class Category:
    name: str
    probabilities: dict[str, float]  # of every class, the likeliest first


class ShapeModel(TrainedModel):
    def outputs_of(self, views: Sequence[np.ndarray], **extras: Any) -> Tensor:
        """The network's float32 outputs on the CPU, for (n, 3) positions that are already normalised."""
        return self.outputs_for(PackedClouds.pack(views, views), **extras).float().cpu()

    def _normalised(self, cloud: Cloud) -> np.ndarray:
        check_cloud(cloud, "predict")
        if not cloud.finite.any():
            raise InputError("The cloud has no finite point. Give the points of one object.")
        return in_unit_sphere(cloud.xyz[cloud.finite])

    def _views(self, xyz: np.ndarray) -> list[np.ndarray]:
        """Batches of (views, n) rows that reach every point, at the density that the network learnt."""
        points = self.card.preprocessing.crop_points
        order = np.random.default_rng(0).permutation(len(xyz))
        rows = np.resize(order, (-(-len(xyz) // points), points))
        return np.split(rows, range(SHAPES_PER_PASS, len(rows), SHAPES_PER_PASS))


def _in_cloud_order(
    values: Sequence[Tensor], views: Sequence[np.ndarray], cloud: Cloud, fill: float
) -> np.ndarray:
    rows, found = np.flatnonzero(cloud.finite), torch.cat(list(values)).numpy()
    whole = np.full((len(cloud), *found.shape[1:]), fill, found.dtype)
    whole[rows[np.concatenate(views).ravel()[: len(rows)]]] = found[: len(rows)]
    return whole


class Classifier(ShapeModel):
    def predict(self, cloud: Cloud) -> Category:
        xyz, points = self._normalised(cloud), self.card.preprocessing.crop_points
        rows = np.resize(farthest_points(xyz, min(points, len(xyz))).numpy(), points)
        shares, ranks = self.outputs_of([xyz[rows]])[0].softmax(0).sort(descending=True)
        names = [self.classes[rank] for rank in ranks]
        return Category(names[0], dict(zip(names, shares.tolist(), strict=True)))


class NormalEstimator(ShapeModel):
    def predict(self, cloud: Cloud) -> np.ndarray:
        """(N, 3) float32 of length 1. A point that is not finite gets zeros."""
        xyz = self._normalised(cloud)
        views = self._views(xyz)
        return _in_cloud_order([self.outputs_of(list(xyz[rows])) for rows in views], views, cloud, 0)


class PartLabeller(ShapeModel):
    @property
    def categories(self) -> dict[str, tuple[int, ...]]:
        """The parts of each."""
        return self.card.labelling.categories

    def predict(self, cloud: Cloud, category: str) -> Prediction:
        """Label each point with one of the category's parts."""
        numbers = {name.casefold(): number for number, name in enumerate(self.categories)}
        if not isinstance(category, str) or category.casefold() not in numbers:
            raise InputError(
                f"The model has no category {category!r}. {suggestion(str(category), self.categories)}"
            )
        xyz, number = self._normalised(cloud), numbers[category.casefold()]
        views = self._views(xyz)
        best = [self.part_logits(list(xyz[rows]), [number] * len(rows)).softmax(1).max(1) for rows in views]
        return Prediction(
            _in_cloud_order([found.indices for found in best], views, cloud, IGNORE),
            _in_cloud_order([found.values for found in best], views, cloud, 0),
            self.card.names_by_code,
        )

    def part_logits(self, views: Sequence[np.ndarray], categories: Sequence[int]) -> Tensor:
        """(points, parts), with −∞ for the parts of other categories than each view's."""
        allowed = torch.zeros(len(self.categories), len(self.classes), dtype=torch.bool)
        for number, parts in enumerate(self.categories.values()):
            allowed[number, list(parts)] = True
        logits = self.outputs_of(views, category=torch.tensor(categories, device=self.device))
        of_point = torch.from_numpy(np.repeat(categories, [len(view) for view in views]))
        return logits.masked_fill(~allowed[of_point], -torch.inf)
