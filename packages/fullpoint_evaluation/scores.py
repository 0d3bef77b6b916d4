"""One form for the scores of every task."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fullpoint_evaluation import confusion


@dataclass(frozen=True)
class Scores:
    figures: dict[str, float]  # the headline first: {"miou": 63.4, …}
    counts: dict[str, int]  # what was scored: {"points": …}, or shapes, or scenes
    by_class: dict[str, dict[str, float]] = field(default_factory=dict)  # {"iou": {"wall": 80.1, …}}
    absent: tuple[str, ...] = ()  # classes that are left out of the means
    classes: tuple[str, ...] = ()  # of the confusion matrix
    confusion: list[list[int]] = field(default_factory=list)  # true classes are rows
    notes: tuple[str, ...] = ()  # what a reader needs in order to make sense of the figures


def segmentation_scores(matrix: np.ndarray, classes: Sequence[str]) -> Scores:
    found = confusion.scores(matrix, classes)
    figures = {"miou": found.miou, "macc": found.macc, "oa": found.oa}
    return Scores(
        figures, {"points": found.points}, {"iou": found.iou}, found.absent, tuple(classes), matrix.tolist()
    )


def classification_scores(matrix: np.ndarray, classes: Sequence[str]) -> Scores:
    found, true = confusion.scores(matrix, classes), matrix.sum(axis=1)
    accuracy = {name: float(100 * matrix[c, c] / true[c]) for c, name in enumerate(classes) if true[c]}
    return Scores(
        {"oa": found.oa, "macc": found.macc},
        {"shapes": found.points},
        {"accuracy": accuracy},
        tuple(name for name in classes if name not in accuracy),
        tuple(classes),
        matrix.tolist(),
    )
