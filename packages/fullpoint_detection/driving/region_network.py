"""PointRCNN's second stage: a small PointNet++ on the points inside each region."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.boxes import first_points_in_boxes, to_box_frame
from fullpoint_core.layers.abstraction import GlobalAbstraction
from fullpoint_core.layers.dense import Linear
from fullpoint_core.networks.hierarchy import Branch, Hierarchy
from fullpoint_core.paths import Switchable
from fullpoint_detection.driving.scans import Scans

SENSOR_REACH = 70.0  # metres


class RegionNetwork(Switchable):
    """Each region is a cloud of its own size.

    The original repeats a region's points until there are `points`. Repeats change no maximum, so leaving
    them out gives the same features, and most regions hold far fewer.
    """

    def __init__(self, inputs: int, width: int, points: int) -> None:
        super().__init__()
        self.points, self.out_channels = points, 4 * width
        first, second, joint = Linear(5, width), Linear(width, width), Linear(width + inputs, width)
        self.lift = nn.Sequential(first, nn.ReLU(), second, nn.ReLU())
        self.merge = nn.Sequential(joint, nn.ReLU())
        levels = [[Branch(0.2, 16, [width] * 3)], [Branch(0.4, 16, [width, width, 2 * width])]]
        self.local = Hierarchy(width, levels, counts=(points // 4, points // 16))
        self.whole = GlobalAbstraction(2 * width, [2 * width, 2 * width, 4 * width])
        # No batch norm follows these. From torch's smaller start, the features would drown the coordinates.
        for layer in first, second, joint:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, scores: Tensor, scans: Scans, regions: Tensor) -> Tensor:
        """(N, inputs) features, (N,) foreground scores and (B, R, 7) boxes → (B · R, 4 · width)."""
        rows, owners = self.pool(scans, regions)
        real = (rows >= 0)[:, None]
        pos = scans.pos[rows]
        local = to_box_frame(pos, regions.flatten(0, 1)[owners]) * real
        depth = pos.norm(dim=1) / SENSOR_REACH - 0.5
        cues = torch.column_stack([local, scores[rows], depth]) * real
        return self.summarise(local, cues, features[rows] * real, owners)

    def pool(self, scans: Scans, regions: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of the points in each region, and whose they are. An empty region has the one row -1."""
        frames, start = [], 0
        for pos, boxes in zip(scans.pos.split(list(scans.sizes)), regions, strict=True):
            rows, found = first_points_in_boxes(pos, boxes, self.points)
            distinct = torch.arange(self.points, device=pos.device) < found[:, None]
            frames.append((rows + start).where(distinct, -1))
            start += len(pos)
        table = torch.cat(frames)  # (B · R, points)
        owners, slots = F.pad(table[:, 1:] >= 0, (1, 0), value=True).nonzero(as_tuple=True)
        return table[owners, slots], owners

    def summarise(self, local: Tensor, cues: Tensor, features: Tensor, owners: Tensor) -> Tensor:
        pyramid = self.local.layout.build(local, owners, self.path)
        x = self.merge(torch.cat([self.lift(cues), features], 1))
        return self.whole(self.local(x, pyramid), pyramid.levels[-1])
