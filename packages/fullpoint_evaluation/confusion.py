"""Confusion matrices. Add up those of all scenes and folds, then score once."""

import numpy as np

from fullpoint_core.errors import InputError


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


def _class_indices(labels: np.ndarray, classes: int, role: str) -> np.ndarray:
    valid = (labels >= 0) & (labels < classes)
    if labels.dtype.kind == "f":
        valid &= labels == np.floor(labels)
    if not valid.all():
        raise InputError(
            f"A {role} label is {labels[~valid][0]}. Number the classes from 0 to {classes - 1}."
        )
    return labels.astype(np.int64)
