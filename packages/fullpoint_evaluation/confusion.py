"""Segmentation scores. Add up the confusion matrices of all scenes and folds, then score once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fullpoint_core.errors import InputError


@dataclass(frozen=True)
class SegmentationScores:
    """In percent. Absent classes, in neither truth nor prediction, are left out of `iou` and the means."""

    miou: float
    macc: float
    oa: float
    points: int
    iou: dict[str, float]
    absent: tuple[str, ...]


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int, ignore: int = -1) -> np.ndarray:
    """(C, C) int64 counts, with true classes as rows. Points whose truth is `ignore` are not counted."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if truth.shape != predicted.shape:
        raise InputError(
            f"Truth has shape {truth.shape} and prediction {predicted.shape}. Give one label a point."
        )
    counted = truth != ignore
    rows = _class_indices(truth[counted], classes, "true")
    columns = _class_indices(predicted[counted], classes, "predicted")
    counts = np.bincount(rows * classes + columns, minlength=classes * classes)
    return counts.astype(np.int64).reshape(classes, classes)


def scores(matrix: np.ndarray, class_names: Sequence[str]) -> SegmentationScores:
    """A class that is predicted but never true has IoU 0 and no accuracy, so it counts in mIoU only."""
    matrix = np.asarray(matrix)
    if matrix.shape != (len(class_names),) * 2:
        raise InputError(
            f"The confusion matrix has shape {matrix.shape}, for {len(class_names)} class names."
        )
    hits, true = matrix.diagonal(), matrix.sum(axis=1)
    if not true.any():
        raise InputError("No point has a label that counts. Score scenes with labelled points.")
    unions = true + matrix.sum(axis=0) - hits
    iou = {name: float(100 * hits[c] / unions[c]) for c, name in enumerate(class_names) if unions[c]}
    return SegmentationScores(
        miou=float(np.mean(list(iou.values()))),
        macc=float(100 * np.mean(hits[true > 0] / true[true > 0])),
        oa=float(100 * hits.sum() / true.sum()),
        points=int(true.sum()),
        iou=iou,
        absent=tuple(name for name in class_names if name not in iou),
    )


def _class_indices(labels: np.ndarray, classes: int, role: str) -> np.ndarray:
    valid = (labels >= 0) & (labels < classes)
    if labels.dtype.kind == "f":
        valid &= labels == np.floor(labels)
    if not valid.all():
        raise InputError(
            f"A {role} label is {labels[~valid][0]}. Number the classes from 0 to {classes - 1}."
        )
    return labels.astype(np.int64)
