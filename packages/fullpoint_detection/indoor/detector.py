"""What VoteNet and Group-Free-3D share: seeds from a backbone, size templates, and the choice of boxes.

Shapes: B clouds, N points in all, S seeds and O candidates in each cloud, C classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections, first_points_in_boxes, nms_3d
from fullpoint_core.geometry.index import SpatialIndex, index_for
from fullpoint_core.geometry.pyramid import Pyramid
from fullpoint_core.networks.base import Network
from fullpoint_core.networks.hierarchy import Branch
from fullpoint_core.networks.options import check_count, check_counts
from fullpoint_detection.backbones import BackboneDesign, Host, Seeds, create_backbone
from fullpoint_detection.indoor.boxes import SMALLEST_SIDE, Guesses

HOST = Host(
    levels=[
        [Branch(0.2, 64, (64, 64, 128))],
        [Branch(0.4, 32, (128, 128, 256))],
        [Branch(0.8, 16, (128, 128, 256))],
        [Branch(1.2, 16, (128, 128, 256))],
    ],
    propagation=[(256, 256), (256, 256)],
    relative=True,
    neighbours=(8, 28, 8, 8, 8),  # Table XII, case 5
)
NMS_OVERLAP = 0.25
_FARTHEST = 1e6  # metres


@dataclass(frozen=True, kw_only=True)
class RoomDesign(BackboneDesign):
    sizes: Sequence[int] = (2048, 1024, 512, 256)  # the second level gives the seeds
    seeds: int = 1024  # at most: a larger level is thinned by farthest-point sampling
    candidates: int = 256
    width: int  # of the seeds' features
    fewest_points: int = 5  # in a box that is kept

    def __post_init__(self) -> None:
        check_counts("sizes", self.sizes)
        self.check_backbone(HOST)
        for name, least in ("seeds", 1), ("candidates", 1), ("width", 2), ("fewest_points", 1):
            check_count(name, getattr(self, name), least)
        if self.candidates > (seeds := min(self.seeds, self.seed_level_size)):
            raise InputError(f"candidates are chosen among {seeds} seeds, so {self.candidates} are too many.")

    @property
    def seed_level_size(self) -> int:
        return self.sizes[HOST.decoded - 1]


@dataclass(frozen=True)
class RoomOutputs:
    pos: Tensor  # (N, 3) the input
    sizes: Tensor  # (B,) points in each cloud
    seed_pos: Tensor  # (B, S, 3)
    seed_rows: Tensor  # (B, S) of the input
    guesses: Guesses


class RoomDetector(Network):
    least_objectness: float
    templates: Tensor  # (C, 3) each class's mean size

    def __init__(self, design: RoomDesign, in_channels: int, classes: int) -> None:
        backbone = create_backbone(design, HOST, in_channels, design.width)
        super().__init__(in_channels, backbone.layout)
        self.design, self.backbone = design, backbone
        self.register_buffer("templates", torch.ones(classes, 3))

    def fit_templates(self, boxes: Tensor, classes: Tensor) -> None:
        """From all (n, 7) training boxes. A class without any takes the mean of them all."""
        if not len(boxes):
            raise InputError("No training scene has an object to detect. Check the instance labels.")
        sizes = boxes[:, 3:6].clamp(min=SMALLEST_SIDE)
        for label, template in enumerate(self.templates):
            own = sizes[classes == label]
            template.copy_((own if len(own) else sizes).mean(0))

    def sow(self, pos: Tensor, features: Tensor, pyramid: Pyramid) -> Seeds:
        """The backbone's seeds, as (B, S, ·)."""
        clouds, size = len(pyramid.levels[0].sizes), self.design.seed_level_size
        if len(pyramid.levels[HOST.decoded].pos) != clouds * size:
            raise InputError(f"This detector needs {size} points or more in each cloud. Repeat some points.")
        seeds = self.backbone(pos, features, pyramid)
        if size > self.design.seeds:
            kept = self.index(seeds.pos.view(clouds, size, 3)).farthest([self.design.seeds] * clouds)
            seeds = Seeds(*(part.index_select(0, kept.to(pos.device)) for part in seeds))
        return Seeds(*(part.unflatten(0, (clouds, -1)) for part in seeds))

    def index(self, pos: Tensor) -> SpatialIndex:
        """Of (B, n, 3) points. Those of a diverged step are tamed: its loss, not the search, reports it."""
        points = pos.detach().flatten(0, 1).float().nan_to_num().clamp(-_FARTHEST, _FARTHEST)
        index_type, device = index_for(points, self.path)
        return index_type(points.to(device), [pos.shape[1]] * len(pos))

    @torch.no_grad()
    def detect(self, outputs: RoomOutputs) -> list[Detections]:
        """Each box that is kept comes once for each class, scored objectness × class probability."""
        guesses, found = outputs.guesses, []
        for pos, boxes, logits, chances in zip(
            outputs.pos.split(outputs.sizes.tolist()),
            guesses.boxes(self.templates),
            guesses.objectness,
            guesses.class_logits.softmax(2),
            strict=True,
        ):
            rows = (logits.sigmoid() > self.least_objectness).nonzero()[:, 0]
            fewest = self.design.fewest_points
            rows = rows[first_points_in_boxes(pos, boxes[rows], fewest)[1] == fewest]
            rows = rows[nms_3d(boxes[rows], logits[rows], NMS_OVERLAP, classes=chances[rows].argmax(1))]
            scores, order = (
                (logits[rows, None].sigmoid() * chances[rows]).flatten().sort(descending=True, stable=True)
            )
            classes = chances.shape[1]
            found.append(Detections(boxes[rows[order // classes]], scores, order % classes))
        return found
