"""Mean average precision of boxes in rooms, by the protocol of VoteNet's ScanNet benchmark."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections, box_iou_3d
from fullpoint_evaluation.scores import Scores

THRESHOLDS = (0.25, 0.5)


class Matches(NamedTuple):
    """All that scoring keeps of one scene, so that boxes need not be held for a whole split."""

    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,)
    hits: np.ndarray  # (thresholds, n) whether each detection is a true positive
    true_classes: np.ndarray  # (G,)


def match(found: Detections, true_boxes: Tensor, true_classes: Tensor) -> Matches:
    """Each detection aims at the box of its class that it overlaps most, and has no second choice.

    Of those that overlap a box by more than the threshold, the one with the best score is right.
    """
    order = found.scores.argsort(descending=True, stable=True)
    classes = found.classes[order]
    hits = np.zeros((len(THRESHOLDS), len(order)), bool)
    if len(order) and len(true_boxes):
        overlaps = box_iou_3d(found.boxes[order], true_boxes) * (classes[:, None] == true_classes)
        best, aim = (part.numpy() for part in overlaps.max(1))
        for row, threshold in zip(hits, THRESHOLDS, strict=True):
            close = np.flatnonzero(best > threshold)
            row[close[np.unique(aim[close], return_index=True)[1]]] = True
    return Matches(found.scores[order].numpy(), classes.numpy(), hits, true_classes.numpy())


def average_precisions(scenes: Sequence[Matches], classes: int) -> np.ndarray:
    """(thresholds, classes) in percent: NaN for a class without true boxes, 0 for one never detected."""
    scores, labels, hits, truth = (np.concatenate(parts, axis=-1) for parts in zip(*scenes, strict=True))
    order = np.argsort(-scores, kind="stable")
    labels, hits = labels[order], hits[:, order]
    areas = np.full((len(hits), classes), np.nan)
    for label, count in zip(*np.unique(truth, return_counts=True), strict=True):
        own = hits[:, labels == label]
        precision = own.cumsum(1) / np.arange(1, own.shape[1] + 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        areas[:, label] = 100 * (envelope * own).sum(1) / count  # each hit adds 1 / count to the recall
    return areas


def box_scores(scenes: Sequence[Matches], classes: Sequence[str]) -> Scores:
    """Classes without a true box are left out of the means, and named."""
    areas = average_precisions(scenes, len(classes))
    present = ~np.isnan(areas[0])
    if not present.any():
        raise InputError("No scene has an object, so there is nothing to score. Check the instance labels.")
    names = [name for name, kept in zip(classes, present, strict=True) if kept]
    rows = {round(100 * threshold): row[present] for threshold, row in zip(THRESHOLDS, areas, strict=True)}
    return Scores(
        {f"map{percent}": float(row.mean()) for percent, row in rows.items()},
        {"scenes": len(scenes), "objects": sum(len(scene.true_classes) for scene in scenes)},
        {f"ap{percent}": dict(zip(names, row.tolist(), strict=True)) for percent, row in rows.items()},
        tuple(name for name in classes if name not in names),
    )
