"""PV-RCNN (Shi et al., 2020) as OpenPCDet configures it: voxels propose boxes, and keypoints refine them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections, TrueBoxes
from fullpoint_core.layers.abstraction import SetAbstraction
from fullpoint_core.layers.position import FullPosition, LocalPosition
from fullpoint_core.networks.options import check_choice, check_count, check_counts, with_options
from fullpoint_core.paths import Path, check_path
from fullpoint_detection.creation import create_detector
from fullpoint_detection.driving.coding import CLASSES
from fullpoint_detection.driving.detector import DrivingDesign, TwoStageDetector
from fullpoint_detection.driving.points import label_points, point_loss
from fullpoint_detection.driving.refinement import Refinement, RefinementHead
from fullpoint_detection.driving.regions import Regions
from fullpoint_detection.driving.scans import Scans
from fullpoint_sparse.anchors import AnchorHead, AnchorOutputs
from fullpoint_sparse.ball_attention import SHARING, BallAttention
from fullpoint_sparse.birds_eye import BirdsEyeNetwork
from fullpoint_sparse.engines import Engine
from fullpoint_sparse.grid_pooling import DROPOUT, GridPooling
from fullpoint_sparse.keypoints import BALLS, KeypointFeatures, KeypointLayout, VoxelSetAbstraction
from fullpoint_sparse.voxel_backbone import VoxelBackbone, VoxelLayout

ORIGINAL = "pointnet2"
ABSTRACTIONS: dict[str, Callable[[int, int], nn.Module]] = {  # from their inputs and width
    ORIGINAL: lambda inputs, width: SetAbstraction(inputs, [width, width]),
    "point_transformer": lambda inputs, width: BallAttention(inputs, width, LocalPosition(width)),
    "fptransformer": lambda inputs, width: BallAttention(inputs, width, FullPosition(width)),
}


@dataclass(frozen=True, kw_only=True)
class Design(DrivingDesign):
    """The options of `create_model`."""

    backbone: str = ORIGINAL  # of the voxel set abstraction
    voxel_size: Sequence[float] = VoxelLayout.voxel_size
    voxel_widths: Sequence[int] = (16, 32, 64, 64, 128)  # of the four sparse stages, and of the map's layers
    map_widths: Sequence[int] = (128, 256)  # of each block of the bird's-eye network
    map_depth: int = 6  # layers in each block
    keypoints: int = 2048
    source_widths: Sequence[int] = (16, 16, 32, 64, 64)  # of a branch on the raw points, and on each stage
    keypoint_width: int = 128
    grid: int = 6  # points along each side of a region
    grid_width: int = 64
    engine: Engine = "builtin"
    path: Path = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("backbone", self.backbone, ABSTRACTIONS)
        check_path(self.path)
        for name in "map_depth", "keypoints", "keypoint_width", "grid", "grid_width":
            check_count(name, getattr(self, name))
        check_counts("map_widths", self.map_widths)
        for name in "voxel_widths", "source_widths":
            check_counts(name, widths := getattr(self, name))
            if len(widths) != len(BALLS):
                raise InputError(f"{name} must list {len(BALLS)} widths, not {len(widths)}.")
        if self.backbone != ORIGINAL and any(width % SHARING for width in self.source_widths):
            raise InputError(f"For {self.backbone}, source_widths must be multiples of {SHARING}.")
        self.voxel_layout()

    def voxel_layout(self) -> VoxelLayout:
        given: dict[str, Any] = {"extent": self.extent, "voxel_size": self.voxel_size, "engine": self.engine}
        return VoxelLayout(**given)


class VoxelOutputs(NamedTuple):
    anchors: AnchorOutputs
    keypoints: KeypointFeatures


class PVRCNN(TwoStageDetector):
    test_top, test_overlap = 1024, 0.7

    def __init__(self, design: Design, in_channels: int, classes: int) -> None:
        voxels = design.voxel_layout()
        layout = KeypointLayout(voxels, design.keypoints)
        super().__init__(design, in_channels, classes, layout, replace(layout, training=True))
        self.voxels = VoxelBackbone(3 + in_channels, voxels, design.voxel_widths)
        self.birds_eye = BirdsEyeNetwork(self.voxels.map_channels, design.map_widths, design.map_depth)
        columns, rows, _ = voxels.shapes[-1]
        self.anchors = AnchorHead(self.birds_eye.out_channels, design.extent, (rows, columns))
        self.abstraction = VoxelSetAbstraction(
            [in_channels, *design.voxel_widths[:-1]],
            design.source_widths,
            self.voxels.map_channels,
            branch=ABSTRACTIONS[design.backbone],
            width=design.keypoint_width,
            head_width=design.head_width,
        )
        self.pooling = GridPooling(design.keypoint_width, design.grid, design.grid_width, design.head_width)
        self.head = RefinementHead(design.head_width, design.head_width, DROPOUT)

    def describe(self, features: Tensor, scans: Scans) -> VoxelOutputs:
        voxels = self.voxels(scans.pos, torch.cat([scans.pos, features], 1), pyramid=scans.pyramid.voxels)
        anchors = self.anchors(self.birds_eye(voxels.bird_view.permute(0, 2, 3, 1)))
        return VoxelOutputs(anchors, self.abstraction(features, voxels, scans.pyramid))

    def candidates(self, first: VoxelOutputs, scans: Scans) -> list[Detections]:
        return self.anchors.candidates(first.anchors)

    def first_losses(self, first: VoxelOutputs, scans: Scans, truth: TrueBoxes) -> dict[str, Tensor]:
        labels = label_points(scans.pyramid.pos, scans.pyramid.sizes, truth)
        return self.anchors.losses(first.anchors, truth) | {
            "points": point_loss(first.keypoints.logits, labels)
        }

    def refine(self, first: VoxelOutputs, scans: Scans, regions: Regions) -> Refinement:
        return self.head(self.pooling(first.keypoints.features, scans.pyramid, regions.boxes), regions)

    def confidence_targets(self, iou: Tensor) -> tuple[Tensor, Tensor]:
        return (2 * iou - 0.5).clamp(0, 1), torch.ones_like(iou, dtype=torch.bool)


def create_model(
    name: str, task: str = "detection", in_channels: int = 1, classes: int = CLASSES, **options: Any
) -> PVRCNN:
    """An untrained detector. The one feature is the reflectance, and `Design` lists the options."""
    return create_detector(PVRCNN, design_of(name, options), task, in_channels, classes)


def design_of(name: str, options: Mapping[str, Any]) -> Design:
    return with_options(Design(), options)
