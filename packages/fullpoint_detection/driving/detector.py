"""The course of a two-stage detector: describe the scans, propose regions, refine them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections, TrueBoxes
from fullpoint_core.geometry.camera_boxes import KITTI_EXTENT
from fullpoint_core.networks.base import Layout, Network
from fullpoint_core.networks.options import check_count, check_numbers
from fullpoint_detection.driving.coding import CLASSES
from fullpoint_detection.driving.refinement import Refinement, final_boxes, refinement_losses
from fullpoint_detection.driving.regions import Regions, Suppression, propose, sample
from fullpoint_detection.driving.scans import ScanLayout, Scans

TRAINING_TOP, TRAINING_OVERLAP, PROPOSALS_FOR_A_REGION = 9000, 0.8, 4


@dataclass(frozen=True, kw_only=True)
class DrivingDesign:
    """The options that both detectors have."""

    repeats_points: ClassVar[bool] = False  # whether a short scan is filled up to a recipe's number of points

    extent: Sequence[float] = KITTI_EXTENT  # metres: the least x y z, then the greatest
    regions: int = 128  # sampled from each frame in training
    proposals: int = 100  # refined in each frame at test time
    head_width: int = 256

    def __post_init__(self) -> None:
        for name in "regions", "proposals", "head_width":
            check_count(name, getattr(self, name))
        check_numbers("extent", ends := self.extent, 6)
        if any(ends[axis] >= ends[axis + 3] for axis in range(3)):
            raise InputError(f"extent must list the least x, y and z, and then the greatest, not {ends!r}.")


class Outputs(NamedTuple):
    scans: Scans
    first: Any  # the first stage's, which each detector defines
    refined: Refinement


class TwoStageDetector(Network):
    """Called as `detector(pos, features, batch, pyramid, targets=)`, with x forward and z up from the sensor.

    In training, the `targets` decide which proposals are refined. `regions` replaces the proposals.
    """

    layout: ScanLayout
    test_top: ClassVar[int]
    test_overlap: ClassVar[float]

    def __init__(
        self, design: DrivingDesign, in_channels: int, classes: int, layout: Layout, for_training: Layout
    ) -> None:
        check_count("in_channels", in_channels)
        if classes != CLASSES:
            raise InputError(f"classes must be {CLASSES}, for cars, pedestrians and cyclists, not {classes}.")
        super().__init__(in_channels, ScanLayout(tuple(design.extent), layout, for_training))
        self.sampled = design.regions
        self.in_training = Suppression(
            TRAINING_TOP, TRAINING_OVERLAP, PROPOSALS_FOR_A_REGION * design.regions
        )
        self.at_test = Suppression(self.test_top, self.test_overlap, design.proposals)

    def train(self, mode: bool = True) -> Self:
        self.layout = replace(self.layout, training=mode)
        return super().train(mode)

    def describe(self, features: Tensor, scans: Scans) -> Any:
        """The first stage."""
        raise NotImplementedError

    def candidates(self, first: Any, scans: Scans) -> list[Detections]:
        """Every box that the first stage predicts in each frame, scored by its logit."""
        raise NotImplementedError

    def first_losses(self, first: Any, scans: Scans, truth: TrueBoxes) -> dict[str, Tensor]:
        raise NotImplementedError

    def refine(self, first: Any, scans: Scans, regions: Regions) -> Refinement:
        """The second stage."""
        raise NotImplementedError

    def confidence_targets(self, iou: Tensor) -> tuple[Tensor, Tensor]:
        """The confidence that each region should have, and whether it counts."""
        raise NotImplementedError

    def forward(
        self,
        pos: Tensor,
        features: Tensor,
        batch: Tensor | None = None,
        pyramid: Scans | None = None,
        *,
        targets: TrueBoxes | None = None,
        regions: Regions | None = None,
    ) -> Outputs:
        scans = self.pyramid_for(pos, features, batch, pyramid)
        first = self.describe(scans.select(features.float()), scans)
        if regions is None:
            regions = self.choose_regions(first, scans, targets if self.training else None)
        return Outputs(scans, first, self.refine(first, scans, regions))

    @torch.no_grad()
    def choose_regions(self, first: Any, scans: Scans, targets: TrueBoxes | None) -> Regions:
        candidates = self.candidates(first, scans)
        if targets is None:
            return propose(candidates, self.at_test)
        return sample(propose(candidates, self.in_training), _of_scans(targets, scans), self.sampled)

    def loss(self, outputs: Outputs, targets: TrueBoxes) -> dict[str, Tensor]:
        """The weighted terms, and their sum as `loss`."""
        truth = _of_scans(targets, outputs.scans)
        terms = self.first_losses(outputs.first, outputs.scans, truth)
        terms |= refinement_losses(outputs.refined, truth, self.confidence_targets)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def detect(self, outputs: Outputs) -> list[Detections]:
        """Each frame's boxes, best first. A frame without a point in range has none."""
        frames = zip(final_boxes(outputs.refined), outputs.scans.empty, strict=True)
        return [found[:0] if empty else found for found, empty in frames]


def _of_scans(targets: TrueBoxes, scans: Scans) -> TrueBoxes:
    """A cloud index cannot show that a batch ends with frames without points. Their boxes are dropped."""
    frames = len(scans.sizes)
    if len(targets.boxes) < frames:
        raise InputError(f"There are {frames} frames, and true boxes for {len(targets.boxes)}.")
    return TrueBoxes(targets.boxes[:frames], targets.classes[:frames])
