"""Group-Free-3D (Liu et al., 2021): candidates attend to all seeds, and every layer refines their boxes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import Pyramid
from fullpoint_core.layers.heads import Head
from fullpoint_core.networks.options import check_count, check_share, with_options
from fullpoint_detection.creation import create_detector
from fullpoint_detection.indoor.boxes import (
    SMALLEST_SIDE,
    BoxHead,
    Guesses,
    RoomTargets,
    rows_of,
    size_and_class_errors,
)
from fullpoint_detection.indoor.decoder import Decoder
from fullpoint_detection.indoor.detector import RoomDesign, RoomDetector, RoomOutputs
from fullpoint_detection.losses import focal, mean_where, smooth_l1

CENTRAL_SEEDS = 4  # of each object, which the sampler should choose
CENTRE_BETA, SIZE_BETA = 0.04, 1 / 9


@dataclass(frozen=True, kw_only=True)
class GroupFreeDesign(RoomDesign):
    width: int = 288
    layers: int = 6
    heads: int = 8  # of attention
    feedforward: int = 2048
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "layers", "heads", "feedforward":
            check_count(name, getattr(self, name))
        check_share("dropout", self.dropout)
        if self.width % self.heads:
            raise InputError(f"heads must divide the width, {self.width}, and {self.heads} does not.")


@dataclass(frozen=True)
class Refinements(RoomOutputs):
    """Its guesses are those of all L + 1 heads, one after the other: (B, (L + 1) · O)."""

    seed_logits: Tensor  # (B, S)
    candidates: Tensor  # (B, O) which seeds


class GroupFree(RoomDetector):
    least_objectness = 0.0

    def __init__(self, design: GroupFreeDesign, in_channels: int, classes: int) -> None:
        super().__init__(design, in_channels, classes)
        width = design.width
        self.sampler = Head(width, [width, width], 1, bias=True)
        self.decoder = Decoder(width, design.layers, design.heads, design.feedforward, design.dropout)
        self.heads = nn.ModuleList(BoxHead(width, classes) for _ in range(design.layers + 1))

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: Pyramid | None = None
    ) -> Refinements:
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        seeds = self.sow(pos, features, pyramid)
        seed_logits = self.sampler(seeds.features.flatten(0, 1)).float().view_as(seeds.rows)
        candidates = seed_logits.topk(self.design.candidates).indices
        origins, x = rows_of(seeds.pos, candidates), rows_of(seeds.features, candidates)

        stages = [self.heads[0](origins, x)]
        queries, keys = self.decoder.to_queries(x), self.decoder.to_keys(seeds.features)
        for layer, head in zip(self.decoder.layers, self.heads[1:], strict=True):
            with torch.no_grad():
                boxes = torch.cat([stages[-1].centres, stages[-1].sizes(self.templates)], 2)
            queries = layer(queries, boxes, keys, seeds.pos)
            stages.append(head(origins, queries))
        sizes, guesses = pyramid.levels[0].sizes, Guesses.joined(stages)
        return Refinements(pos, sizes, seeds.pos, seeds.rows, guesses, seed_logits, candidates)

    def loss(self, outputs: Refinements, targets: RoomTargets) -> dict[str, Tensor]:
        guesses, true = outputs.guesses, targets.true
        owners = targets.owners[outputs.seed_rows]  # (B, S)
        sampling = focal(outputs.seed_logits, central_seeds(outputs.seed_pos, owners, true.boxes)).mean()

        # A candidate keeps its object through all the heads, so one mean over them is the mean of theirs.
        matches = owners.gather(1, outputs.candidates).repeat(1, len(self.heads))
        positive = matches >= 0
        objectness = focal(guesses.objectness, positive).mean()
        misses = guesses.centres - rows_of(true.boxes[..., :3], matches)
        centre = mean_where(smooth_l1(misses, CENTRE_BETA).sum(2), positive)
        errors, classes = size_and_class_errors(guesses, self.templates, true, matches)
        size = SIZE_BETA * mean_where(smooth_l1(errors, SIZE_BETA).sum(2), positive)

        loss = 10 * (0.8 * sampling + 0.1 * objectness + centre + size + 0.1 * classes)
        parts = {"objectness": objectness, "centre": centre, "size": size, "class": classes}
        return {"loss": loss, "sampling": sampling, **parts}


def central_seeds(pos: Tensor, owners: Tensor, boxes: Tensor) -> Tensor:
    """(B, S) whether a seed is among its object's nearest to the centre, in units of the box's size."""
    own = rows_of(boxes, owners)
    distances = ((pos - own[..., :3]) / own[..., 3:6].clamp(min=SMALLEST_SIDE)).square().sum(2)
    belongs = owners[:, None] == torch.arange(boxes.shape[1], device=pos.device)[:, None]  # (B, G, S)
    nearest = (
        distances[:, None].where(belongs, torch.inf).topk(min(CENTRAL_SEEDS, pos.shape[1]), largest=False)
    )
    return (torch.zeros_like(belongs).scatter_(2, nearest.indices, True) & belongs).any(1)


def create_model(
    name: str = "groupfree", task: str = "detection", in_channels: int = 0, classes: int = 18, **options: Any
) -> GroupFree:
    """An untrained detector. It reads coordinates alone. `GroupFreeDesign` lists the options."""
    return create_detector(GroupFree, design_of(name, options), task, in_channels, classes)


def design_of(name: str, options: Mapping[str, Any]) -> GroupFreeDesign:
    return with_options(GroupFreeDesign(), options)
