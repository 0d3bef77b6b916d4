"""Which points belong to an object, and the loss that teaches it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fullpoint_core.geometry.boxes import TrueBoxes, box_of_points, grown
from fullpoint_detection.losses import focal

MARGIN = 0.2  # metres that a box grows by, in total along each axis, to take in its doubtful points
RARE = -4.595  # the logit of 1%. Scores start here, or the background would swamp the first steps


class PointLabels(NamedTuple):
    classes: Tensor  # (N,) -1 outside every box
    boxes: Tensor  # (N, 7) the box that holds each point; any box for the others
    counted: Tensor  # (N,) false just outside a box

    @property
    def foreground(self) -> Tensor:
        return self.classes >= 0


def label_points(pos: Tensor, sizes: Sequence[int], truth: TrueBoxes) -> PointLabels:
    frames = []
    for points, boxes, classes in zip(pos.split(list(sizes)), truth.boxes, truth.classes, strict=True):
        owner, nearby = box_of_points(points, boxes), box_of_points(points, grown(boxes, MARGIN))
        frames.append((classes[owner].where(owner >= 0, -1), boxes[owner], (owner >= 0) | (nearby < 0)))
    return PointLabels(*(torch.cat(parts) for parts in zip(*frames, strict=True)))


def point_loss(logits: Tensor, labels: PointLabels) -> Tensor:
    """Focal loss for each foreground point. (N, classes) logits tell classes apart, and (N, 1) do not."""
    wanted = labels.foreground[:, None] if logits.shape[1] == 1 else one_hot(labels.classes, logits.shape[1])
    total = focal(logits, wanted).sum(1).where(labels.counted, 0).sum()
    return total / labels.foreground.sum().clamp(min=1)


def one_hot(classes: Tensor, count: int) -> Tensor:
    """(...) → (..., count), all false for -1."""
    return classes[..., None] == torch.arange(count, device=classes.device)
