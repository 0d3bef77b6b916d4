"""The benchmarks' protocols for single objects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch

from fullpoint.models.shapes import SHAPES_PER_PASS
from fullpoint.scoring.base import Scorer
from fullpoint_core.errors import InputError
from fullpoint_datasets.perturbations import PERTURBATIONS, perturb
from fullpoint_datasets.prepared_shapes import ShapeInfo
from fullpoint_datasets.shape_sampling import fixed_shape, votes
from fullpoint_datasets.shapes import Shape, generator_for
from fullpoint_evaluation.confusion import confusion_matrix
from fullpoint_evaluation.normals import normal_errors, normal_scores, plane_fit
from fullpoint_evaluation.parts import part_scores, shape_iou
from fullpoint_evaluation.scores import Scores, classification_scores

_DENSITIES = {f"at_{points}": points for points in (1024, 512, 256, 128, 64)}


class ShapeScorer(Scorer):
    group_size = SHAPES_PER_PASS

    @property
    def points(self) -> int:
        return self.model.card.preprocessing.crop_points

    def shapes(self, scenes: Sequence[ShapeInfo]) -> list[Shape]:
        return [fixed_shape(self.data, scene, points=self.points) for scene in scenes]


class ClassificationScorer(ShapeScorer):
    probes: ClassVar[Mapping[str, Sequence[str]]] = {
        "voting": ["voting"],
        "density": list(_DENSITIES),
        "perturbations": list(PERTURBATIONS),
    }

    def conditions_of(self, probe: str) -> Sequence[str]:
        """The density probe is of thinning, so it starts from the points that the model trained on."""
        conditions = [name for name in self.probes[probe] if _DENSITIES.get(name, 0) <= self.points]
        if not conditions:
            raise InputError(f"{self.points} points are too few to thin. Train with more crop_points.")
        return conditions

    def notes_on(self, probe: str) -> tuple[str, ...]:
        if probe != "density" or self.points == max(_DENSITIES.values()):
            return ()
        experiment = self.model.card.training.experiment
        return (f"{experiment.name} trained on {self.points:,} points, and is tested on no more.",)

    def judge(self, scenes: Sequence[ShapeInfo], condition: str) -> np.ndarray:
        rounds = zip(*(self._views(scene, condition) for scene in scenes), strict=True)
        shares = [self.model.outputs_of(views).softmax(1) for views in rounds]
        truth = np.array([scene.category for scene in scenes])
        return confusion_matrix(truth, torch.stack(shares).sum(0).argmax(1).numpy(), len(self.model.classes))

    def _views(self, scene: ShapeInfo, condition: str) -> list[np.ndarray]:
        if condition == "voting":
            return [view.xyz for view in votes(self.data, scene, points=self.points)]
        xyz = fixed_shape(self.data, scene, points=_DENSITIES.get(condition, self.points)).xyz
        if condition in _DENSITIES:  # repeated, as by `predict`, so that every level keeps its size
            return [np.resize(xyz, (self.points, 3))]
        return [perturb(condition, xyz, generator_for(scene.name, 0)).pos]

    def summarise(self, outcomes: Sequence[np.ndarray]) -> Scores:
        return classification_scores(np.sum(outcomes, axis=0), self.model.classes)


class NormalScorer(ShapeScorer):
    def judge(self, scenes: Sequence[ShapeInfo], condition: str) -> tuple[np.ndarray, np.ndarray]:
        shapes = self.shapes(scenes)
        truth = np.concatenate([np.asarray(shape.normals) for shape in shapes])
        predicted = self.model.outputs_of([shape.xyz for shape in shapes]).numpy()
        fitted = np.concatenate([plane_fit(shape.xyz) for shape in shapes])
        return normal_errors(predicted, truth), normal_errors(fitted, truth)

    def summarise(self, outcomes: Sequence[tuple[np.ndarray, np.ndarray]]) -> Scores:
        scores, experiment = normal_scores(*np.sum(outcomes, axis=0)), self.model.card.training.experiment
        if experiment.recipe.signed_normals:
            return scores
        note = f"{experiment.name} was not taught which side is out: read its unsigned error only."
        return replace(scores, notes=(note,))


class PartScorer(ShapeScorer):
    def judge(self, scenes: Sequence[ShapeInfo], condition: str) -> list[tuple[int, float]]:
        shapes = self.shapes(scenes)
        logits = self.model.part_logits([shape.xyz for shape in shapes], [shape.category for shape in shapes])
        labels = logits.argmax(1).view(len(shapes), -1).numpy()
        return [
            (shape.category, shape_iou(np.asarray(shape.parts), predicted, self.data.parts[shape.category]))
            for shape, predicted in zip(shapes, labels, strict=True)
        ]

    def summarise(self, outcomes: Sequence[list[tuple[int, float]]]) -> Scores:
        return part_scores([shape for group in outcomes for shape in group], self.data.classes)
