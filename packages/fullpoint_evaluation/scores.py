"""One form for the scores of every task."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fullpoint_core.errors import InputError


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
    """A class that is predicted but never true has IoU 0 and no accuracy, so it counts in mIoU only."""
    overall, accuracy = _accuracies(matrix, classes)
    iou = _percentages(matrix, matrix.sum(axis=0) + matrix.sum(axis=1) - matrix.diagonal(), classes)
    figures = {"miou": _mean(iou), "macc": _mean(accuracy), "oa": overall}
    absent = tuple(name for name in classes if name not in iou)
    return Scores(
        figures, {"points": int(matrix.sum())}, {"iou": iou}, absent, tuple(classes), matrix.tolist()
    )


def classification_scores(matrix: np.ndarray, classes: Sequence[str]) -> Scores:
    overall, accuracy = _accuracies(matrix, classes)
    return Scores(
        {"oa": overall, "macc": _mean(accuracy)},
        {"shapes": int(matrix.sum())},
        {"accuracy": accuracy},
        tuple(name for name in classes if name not in accuracy),
        tuple(classes),
        matrix.tolist(),
    )


def _accuracies(matrix: np.ndarray, classes: Sequence[str]) -> tuple[float, dict[str, float]]:
    """Overall, and of each class that occurs."""
    if matrix.shape != (len(classes),) * 2:
        raise InputError(f"The confusion matrix has shape {matrix.shape}, for {len(classes)} class names.")
    if not matrix.any():
        raise InputError("No point has a label that counts. Score scenes with labelled points.")
    return float(100 * matrix.trace() / matrix.sum()), _percentages(matrix, matrix.sum(axis=1), classes)


def _percentages(matrix: np.ndarray, totals: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    return {name: float(100 * matrix[c, c] / totals[c]) for c, name in enumerate(classes) if totals[c]}


def _mean(by_class: dict[str, float]) -> float:
    return float(np.mean(list(by_class.values())))
