"""PV-RCNN's second stage: a lattice of points in each region gathers the keypoints around it."""

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.api import ball_query
from fullpoint_core.geometry.boxes import from_box_frame
from fullpoint_core.layers.abstraction import SetAbstraction
from fullpoint_core.layers.dense import Dense
from fullpoint_core.paths import Switchable
from fullpoint_detection.driving.scans import batch_of
from fullpoint_sparse.keypoints import Keypoints

RADII, NEIGHBOURS = (0.8, 1.6), 16
DROPOUT = 0.3


class GridPooling(Switchable):
    lattice: Tensor  # (side³, 3) the centres of a unit box's cells

    def __init__(self, inputs: int, side: int, width: int, outputs: int) -> None:
        super().__init__()
        steps = (torch.arange(side) + 0.5) / side - 0.5
        self.register_buffer("lattice", torch.cartesian_prod(steps, steps, steps), persistent=False)
        self.branches = nn.ModuleList(SetAbstraction(inputs, [width, width]) for _ in RADII)
        self.summarise = nn.Sequential(
            Dense(side**3 * len(RADII) * width, outputs, bias=False),
            nn.Dropout(DROPOUT),
            Dense(outputs, outputs, bias=False),
        )

    def forward(self, features: Tensor, keypoints: Keypoints, regions: Tensor) -> Tensor:
        """(K, inputs) features of the keypoints and (B, R, 7) boxes → (B · R, outputs)."""
        boxes = regions.flatten(0, 1)[:, None]
        centres = from_box_frame(self.lattice * boxes[..., 3:6], boxes).flatten(0, 1)
        frames = batch_of([len(centres) // len(regions)] * len(regions), centres)
        pos, pooled = keypoints.pos, []
        for branch, radius in zip(self.branches, RADII, strict=True):
            balls = ball_query(pos, radius, NEIGHBOURS, keypoints.batch, centres, frames, path=self.path)
            pooled.append(branch(features, pos, centres, *balls))
        return self.summarise(torch.cat(pooled, 1).view(len(boxes), -1))
