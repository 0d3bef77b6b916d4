"""From the first stage's many boxes to the few regions that the second stage looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from fullpoint_core.geometry.boxes import Detections, TrueBoxes, box_iou_3d, nms_bev
from fullpoint_detection.driving.points import one_hot

FOREGROUND_IOU, HARD_IOU = 0.55, 0.1
HARD_PERCENT = 80  # of the sampled background

_FARTHEST = 1e4  # metres


@dataclass(frozen=True)
class Regions(TrueBoxes):
    """Proposed boxes (B, R, 7) and their classes (B, R), padded as true boxes are."""

    def take(self, rows: Tensor) -> "Regions":
        return Regions(self.boxes.take_along_dim(rows[..., None], 1), self.classes.gather(1, rows))


class Suppression(NamedTuple):
    top: int  # how many of the best boxes are looked at
    overlap: float  # the IoU from above at which the worse of two goes
    keep: int


class Matches(NamedTuple):
    boxes: Tensor  # (B, R, 7) the true box of its class that each region overlaps most
    iou: Tensor  # (B, R), 0 where it meets none


def propose(candidates: Sequence[Detections], rule: Suppression) -> Regions:
    """Each frame's best boxes of any class."""
    kept = [
        each[nms_bev(each.boxes, each.scores, rule.overlap, top=rule.top, keep=rule.keep)]
        for each in candidates
    ]
    # A step that overflowed must reach its loss, to be skipped, and neighbour search would refuse it.
    boxes = [each.boxes.nan_to_num(0).clamp(-_FARTHEST, _FARTHEST) for each in kept]
    return Regions.pack(boxes, [each.classes for each in kept])


def match(regions: Regions, truth: TrueBoxes) -> Matches:
    alike = regions.classes[:, :, None] == truth.classes[:, None]
    iou, best = box_iou_3d(regions.boxes, truth.boxes).where(alike, 0).max(2)
    return Matches(truth.boxes.take_along_dim(best[..., None], 1), iou)


def sample(proposals: Regions, truth: TrueBoxes, count: int) -> Regions:
    """`count` regions of each frame: up to half foreground, and the rest mostly hard background.

    Each of the three pools is shuffled and dealt in turn, and the others fill in for an empty one.
    """
    iou = match(proposals, truth).iou
    pools = ((iou < FOREGROUND_IOU).long() + (iou < HARD_IOU)).where(proposals.classes >= 0, 3)
    sizes = one_hot(pools, 3).sum(1)
    foreground, hard, easy = sizes.split(1, 1)  # (B, 1) each
    foreground = foreground.clamp(max=count // 2).where(hard + easy > 0, count)
    hard = hard.minimum((count - foreground) * HARD_PERCENT // 100).where(easy > 0, count - foreground)

    slots = torch.arange(count, device=iou.device)
    pool = (slots >= foreground).long() + (slots >= foreground + hard)  # (B, count)
    places = (sizes.cumsum(1) - sizes).gather(1, pool) + slots % sizes.gather(1, pool).clamp(min=1)
    shuffled = (2 * pools + torch.rand_like(iou)).argsort(1)  # pool after pool
    return proposals.take(shuffled.gather(1, places))
