"""PointRCNN (Shi et al., 2019) as OpenPCDet configures it: every point proposes a box, without bins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.boxes import Detections, TrueBoxes
from fullpoint_core.layers.heads import Head
from fullpoint_core.networks.hierarchy import Branch
from fullpoint_core.networks.options import check_count, with_options
from fullpoint_detection.backbones import BackboneDesign, Host, create_backbone
from fullpoint_detection.creation import create_detector
from fullpoint_detection.driving.coding import CLASSES, CODE_BETA, TEMPLATES, decode, encode
from fullpoint_detection.driving.detector import DrivingDesign, TwoStageDetector
from fullpoint_detection.driving.points import RARE, label_points, point_loss
from fullpoint_detection.driving.refinement import Refinement, RefinementHead
from fullpoint_detection.driving.region_network import RegionNetwork
from fullpoint_detection.driving.regions import Regions
from fullpoint_detection.driving.scans import Scans
from fullpoint_detection.losses import mean_where, smooth_l1

HOST = Host(
    levels=[
        [Branch(0.1, 16, [16, 16, 32]), Branch(0.5, 32, [32, 32, 64])],
        [Branch(0.5, 16, [64, 64, 128]), Branch(1.0, 32, [64, 96, 128])],
        [Branch(1.0, 16, [128, 196, 256]), Branch(2.0, 32, [128, 196, 256])],
        [Branch(2.0, 16, [256, 256, 512]), Branch(4.0, 32, [256, 384, 512])],
    ],
    propagation=[[512, 512], [512, 512], [256, 256], [128, 128]],
)
SURE_IOU, WRONG_IOU = 0.6, 0.45  # the confidence of a region in between is not taught


@dataclass(frozen=True, kw_only=True)
class Design(DrivingDesign, BackboneDesign):
    """The options of `create_model`."""

    repeats_points = True

    point_width: int = 128  # of the backbone's features
    region_width: int = 128
    region_points: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_backbone(HOST)
        for name, least in ("point_width", 1), ("region_width", 1), ("region_points", 16):
            check_count(name, getattr(self, name), least)


class PointOutputs(NamedTuple):
    features: Tensor  # (N, point_width)
    logits: Tensor  # (N, classes)
    codes: Tensor  # (N, 8), with the yaw as its cosine and sine


class PointRCNN(TwoStageDetector):
    test_top, test_overlap = 9000, 0.85
    templates: Tensor

    def __init__(self, design: Design, in_channels: int, classes: int) -> None:
        backbone = create_backbone(design, HOST, in_channels, design.point_width)
        super().__init__(design, in_channels, classes, backbone.layout, backbone.layout)
        self.backbone, hidden = backbone, [design.head_width] * 2
        self.classify, self.regress = (Head(design.point_width, hidden, outputs) for outputs in (CLASSES, 8))
        self.region_network = RegionNetwork(design.point_width, design.region_width, design.region_points)
        self.head = RefinementHead(self.region_network.out_channels, design.head_width)
        self.register_buffer("templates", torch.tensor(TEMPLATES), persistent=False)
        *_, bias = self.classify.parameters()
        nn.init.constant_(bias, RARE)

    def describe(self, features: Tensor, scans: Scans) -> PointOutputs:
        x = self.backbone(scans.pos, features, scans.pyramid).features
        return PointOutputs(x, self.classify(x).float(), self.regress(x).float())

    def candidates(self, first: PointOutputs, scans: Scans) -> list[Detections]:
        scores, classes = first.logits.max(1)
        codes = torch.column_stack([first.codes[:, :6], first.codes[:, 7].atan2(first.codes[:, 6])])
        boxes = decode(codes, self.references(scans.pos, classes))
        return list(map(Detections, *(part.split(list(scans.sizes)) for part in (boxes, scores, classes))))

    def first_losses(self, first: PointOutputs, scans: Scans, truth: TrueBoxes) -> dict[str, Tensor]:
        labels = label_points(scans.pos, scans.sizes, truth)
        errors = first.codes - self.point_codes(labels.boxes, scans.pos, labels.classes)
        return {
            "points": point_loss(first.logits, labels),
            "boxes": mean_where(smooth_l1(errors, CODE_BETA).sum(1), labels.foreground),
        }

    def refine(self, first: PointOutputs, scans: Scans, regions: Regions) -> Refinement:
        """No gradient goes back to the first stage."""
        features, scores = first.features.detach(), first.logits.detach().amax(1).sigmoid()
        return self.head(self.region_network(features, scores, scans, regions.boxes), regions)

    def confidence_targets(self, iou: Tensor) -> tuple[Tensor, Tensor]:
        return (iou > SURE_IOU).float(), (iou > SURE_IOU) | (iou <= WRONG_IOU)

    def references(self, pos: Tensor, classes: Tensor) -> Tensor:
        """Each class's template, placed at its point."""
        return F.pad(torch.cat([pos, self.templates[classes]], 1), (0, 1))

    def point_codes(self, boxes: Tensor, pos: Tensor, classes: Tensor) -> Tensor:
        codes, yaw = encode(boxes, self.references(pos, classes)), boxes[:, 6]
        return torch.column_stack([codes[:, :6], yaw.cos(), yaw.sin()])


def create_model(
    name: str, task: str = "detection", in_channels: int = 1, classes: int = CLASSES, **options: Any
) -> PointRCNN:
    """An untrained detector. The one feature is the reflectance, and `Design` lists the options."""
    return create_detector(PointRCNN, design_of(name, options), task, in_channels, classes)


def design_of(name: str, options: Mapping[str, Any]) -> Design:
    return with_options(Design(), options)
