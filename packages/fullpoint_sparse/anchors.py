"""PV-RCNN's first-stage head: each cell of the map corrects every class's template, at two headings.

Shapes: B frames, H cells along y, W along x, A anchors in a cell, G true boxes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.boxes import Detections, TrueBoxes
from fullpoint_core.layers.dense import Linear
from fullpoint_detection.driving.coding import CLASSES, CODE_BETA, TEMPLATES, decode, encode, wrapped
from fullpoint_detection.driving.points import RARE, one_hot
from fullpoint_detection.losses import cross_entropy, focal, smooth_l1

HEADINGS = 0.0, 1.57
# For a car, a pedestrian and a cyclist:
BOTTOMS = -1.78, -0.6, -0.6
POSITIVE_IOU, NEGATIVE_IOU = (0.6, 0.5, 0.5), (0.45, 0.35, 0.35)

DIRECTION_OFFSET = math.pi / 4  # the two directions part where few objects point
BOX_WEIGHT, DIRECTION_WEIGHT = 2.0, 0.2
_TIE = 1e-4  # anchors that enclose a small box overlap it equally, but for rounding


class AnchorOutputs(NamedTuple):
    logits: Tensor  # (B, H · W · A, classes)
    codes: Tensor  # (B, H · W · A, 7), with the yaw up to half a turn
    directions: Tensor  # (B, H · W · A, 2) logits of which half


class AnchorLabels(NamedTuple):
    classes: Tensor  # (B, H · W · A), -1 unless positive
    boxes: Tensor  # (B, H · W · A, 7) the true box of a positive anchor
    counted: Tensor  # (B, H · W · A), false between the two thresholds


class AnchorHead(nn.Module):
    anchors: Tensor  # (H, W, A, 7)
    thresholds: Tensor  # (2, A)

    def __init__(self, inputs: int, extent: Sequence[float], cells: tuple[int, int]) -> None:
        super().__init__()
        thresholds = torch.tensor([POSITIVE_IOU, NEGATIVE_IOU]).repeat_interleave(len(HEADINGS), 1)
        self.register_buffer("anchors", anchor_grid(extent, cells), persistent=False)
        self.register_buffer("thresholds", thresholds, persistent=False)
        self.predict = Linear(inputs, CLASSES * len(HEADINGS) * (CLASSES + 7 + 2))
        with torch.no_grad():
            self.predict.bias.view(-1, CLASSES + 7 + 2)[:, :CLASSES] = RARE
            self.predict.weight.view(-1, CLASSES + 7 + 2, inputs)[:, CLASSES:-2].normal_(std=0.001)

    def forward(self, x: Tensor) -> AnchorOutputs:
        """From (B, H, W, inputs)."""
        outputs = self.predict(x.flatten(0, 2)).float().reshape(len(x), -1, CLASSES + 7 + 2)
        return AnchorOutputs(*outputs.split([CLASSES, 7, 2], 2))

    def candidates(self, outputs: AnchorOutputs) -> list[Detections]:
        boxes = decode(outputs.codes, self.anchors.view(-1, 7))
        backwards = outputs.directions[..., 1] > outputs.directions[..., 0]
        boxes[..., 6] = (boxes[..., 6] - DIRECTION_OFFSET) % math.pi + DIRECTION_OFFSET + math.pi * backwards
        return list(map(Detections, boxes, *outputs.logits.max(2)))

    def losses(self, outputs: AnchorOutputs, truth: TrueBoxes) -> dict[str, Tensor]:
        labels = self.label(truth)
        positive = labels.classes >= 0

        def for_each_positive(values: Tensor, chosen: Tensor) -> Tensor:
            return (values.where(chosen, 0).sum(1) / positive.sum(1).clamp(min=1)).mean()

        scores = focal(outputs.logits, one_hot(labels.classes, CLASSES)).sum(2)
        errors, turn = (outputs.codes - encode(labels.boxes, self.anchors.view(-1, 7))).split([6, 1], 2)
        boxes = smooth_l1(torch.cat([errors, turn.sin()], 2), CODE_BETA).sum(2)
        directions = cross_entropy(outputs.directions, direction_of(labels.boxes[..., 6]))
        return {
            "anchors": for_each_positive(scores, labels.counted),
            "boxes": BOX_WEIGHT * for_each_positive(boxes, positive),
            "directions": DIRECTION_WEIGHT * for_each_positive(directions, positive),
        }

    def label(self, truth: TrueBoxes) -> AnchorLabels:
        """An anchor is positive if it overlaps a box of its class well, or as well as any anchor does."""
        classes = torch.arange(self.anchors.shape[2], device=self.anchors.device) // len(HEADINGS)
        iou = snapped_iou(self.anchors, truth.boxes, classes == truth.classes[..., None])
        best = iou.amax((2, 3, 4), keepdim=True)
        unrivalled = (iou >= (best * (1 - _TIE)).where(best > 0, torch.inf)).any(1)
        overlap, owners = iou.max(1)
        positive = unrivalled | (overlap >= self.thresholds[0])
        return AnchorLabels(
            classes.where(positive, -1).flatten(1),
            truth.boxes.take_along_dim(owners.flatten(1)[..., None], 1),
            (positive | (overlap < self.thresholds[1])).flatten(1),
        )


def anchor_grid(extent: Sequence[float], cells: tuple[int, int]) -> Tensor:
    """(H, W, A, 7). The outermost anchors stand on the edges of the extent."""
    kinds = [
        [0, 0, bottom + size[2] / 2, *size, yaw]
        for size, bottom in zip(TEMPLATES, BOTTOMS, strict=True)
        for yaw in HEADINGS
    ]
    anchors = torch.tensor(kinds).repeat(*cells, 1, 1)
    anchors[..., 0] = torch.linspace(extent[0], extent[3], cells[1])[:, None]
    anchors[..., 1] = torch.linspace(extent[1], extent[4], cells[0])[:, None, None]
    return anchors


def direction_of(yaw: Tensor) -> Tensor:
    return ((yaw - DIRECTION_OFFSET) % (2 * math.pi) >= math.pi).long()


def snapped_iou(anchors: Tensor, boxes: Tensor, alike: Tensor) -> Tensor:
    """(B, G, H, W, A): the IoU of footprints turned to the nearest axis, where (B, G, A) `alike` allows.

    The anchors form a grid, so the overlaps along x of one row serve every row, and likewise for y.
    """
    sides, anchor_sides = _snapped_sides(boxes)[:, :, None, None], _snapped_sides(anchors[0, 0])

    def along(axis: int, centres: Tensor) -> Tensor:
        distance = (centres[:, None] - boxes[:, :, None, None, axis]).abs()
        first, second = sides[..., axis], anchor_sides[:, axis]
        return ((first + second) / 2 - distance).minimum(first.minimum(second)).clamp(min=0)

    along_x, along_y = along(0, anchors[0, :, 0, 0]) * alike[:, :, None], along(1, anchors[:, 0, 0, 1])
    common = along_y[:, :, :, None] * along_x[:, :, None]
    return common / ((sides.prod(-1) + anchor_sides.prod(-1))[:, :, None] - common)


def _snapped_sides(boxes: Tensor) -> Tensor:
    lengthwise = wrapped(boxes[..., 6:], math.pi).abs() < math.pi / 4
    return boxes[..., 3:5].where(lengthwise, boxes[..., 3:5].flip(-1))
