"""The second stage's targets, loss and decoding. Its codes are in each region's own frame."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.boxes import (
    Detections,
    TrueBoxes,
    box_corners,
    from_box_frame,
    nms_bev,
    to_box_frame,
)
from fullpoint_core.layers.dense import Dense
from fullpoint_core.layers.heads import Head
from fullpoint_detection.driving.coding import CODE_BETA, decode, encode, wrapped
from fullpoint_detection.driving.regions import FOREGROUND_IOU, Regions, match
from fullpoint_detection.losses import mean_where, smooth_l1

LEAST_SCORE, NMS_OVERLAP, MOST_BOXES = 0.1, 0.1, 500

# From each region's IoU to the confidence that it should have, and whether that counts.
ConfidenceRule = Callable[[Tensor], tuple[Tensor, Tensor]]


class Refinement(NamedTuple):
    regions: Regions
    logits: Tensor  # (B, R) of the confidence
    codes: Tensor  # (B, R, 7)

    @property
    def boxes(self) -> Tensor:
        regions = self.regions.boxes
        local = decode(self.codes, _at_origin(regions))
        yaw = wrapped(local[..., 6:] + regions[..., 6:])
        return torch.cat([from_box_frame(local[..., :3], regions), local[..., 3:6], yaw], -1)


class RefinementHead(nn.Module):
    def __init__(self, inputs: int, width: int, dropout: float = 0) -> None:
        super().__init__()
        self.confidence, self.correction = (
            nn.Sequential(
                Dense(inputs, width, bias=False), nn.Dropout(dropout), Head(width, [width], outputs)
            )
            for outputs in (1, 7)
        )
        *_, weight, bias = self.correction.parameters()
        nn.init.normal_(weight, std=0.001)  # a region starts as its own answer
        nn.init.zeros_(bias)

    def forward(self, x: Tensor, regions: Regions) -> Refinement:
        """From (B · R, inputs)."""
        shape = regions.classes.shape
        codes = self.correction(x).float().unflatten(0, shape)
        return Refinement(regions, self.confidence(x).float().reshape(shape), codes)


def region_codes(boxes: Tensor, regions: Tensor) -> Tensor:
    """A region that faces backwards is as good as one that does not, so the turn is at most a right angle."""
    turn = wrapped(boxes[..., 6:] - regions[..., 6:], math.pi)
    local = torch.cat([to_box_frame(boxes[..., :3], regions), boxes[..., 3:6], turn], -1)
    return encode(local, _at_origin(regions))


def corner_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    """(..., 7) → (...). Each corner is measured to the true box or its half-turned copy, if nearer."""
    corners, half_turned = box_corners(boxes), truth + F.pad(torch.full_like(truth[..., 6:], math.pi), (6, 0))
    ahead, behind = ((corners - box_corners(each)).norm(dim=-1) for each in (truth, half_turned))
    return smooth_l1(ahead.minimum(behind)).mean(-1)


def refinement_losses(refined: Refinement, truth: TrueBoxes, rule: ConfidenceRule) -> dict[str, Tensor]:
    regions = refined.regions
    boxes, iou = match(regions, truth)
    confidence, counted = rule(iou)
    entropy = F.binary_cross_entropy_with_logits(refined.logits, confidence, reduction="none")
    errors, close = refined.codes - region_codes(boxes, regions.boxes), iou > FOREGROUND_IOU
    return {
        "confidence": mean_where(entropy, counted & (regions.classes >= 0)),
        "refinement": mean_where(smooth_l1(errors, CODE_BETA).sum(-1), close),
        "corners": mean_where(corner_loss(refined.boxes, boxes), close),
    }


@torch.no_grad()
def final_boxes(refined: Refinement) -> list[Detections]:
    """The second stage gives the score, and the first the class."""
    found = []
    for frame in map(Detections, refined.boxes, refined.logits.sigmoid(), refined.regions.classes):
        likely = frame[(frame.scores >= LEAST_SCORE) & (frame.classes >= 0) & frame.boxes.isfinite().all(1)]
        found.append(likely[nms_bev(likely.boxes, likely.scores, NMS_OVERLAP, keep=MOST_BOXES)])
    return found


def _at_origin(regions: Tensor) -> Tensor:
    return F.pad(regions[..., 3:6], (3, 1))
