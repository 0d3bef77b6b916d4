"""VoteNet (Qi et al., 2019): seeds vote for their objects' centres, and clusters of votes give boxes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fullpoint_core.geometry.pyramid import Pyramid
from fullpoint_core.layers.abstraction import SetAbstraction
from fullpoint_core.layers.heads import Head
from fullpoint_core.networks.options import with_options
from fullpoint_detection.creation import create_detector
from fullpoint_detection.indoor.boxes import BoxHead, RoomTargets, rows_of, size_and_class_errors
from fullpoint_detection.indoor.detector import RoomDesign, RoomDetector, RoomOutputs
from fullpoint_detection.losses import mean_where, smooth_l1

CLUSTER_RADIUS, CLUSTER_VOTES = 0.3, 16
NEAR, FAR = 0.3, 0.6  # metres from a true centre: an object within the first, and none past the second
OBJECT_WEIGHT, BACKGROUND_WEIGHT = 0.8, 0.2


@dataclass(frozen=True)
class Votes(RoomOutputs):
    votes: Tensor  # (B, S, 3)
    clusters: Tensor  # (B, O, 3) the votes that the candidates gather round


class VoteNet(RoomDetector):
    least_objectness = 0.05

    def __init__(self, design: RoomDesign, in_channels: int, classes: int) -> None:
        super().__init__(design, in_channels, classes)
        width, half = design.width, design.width // 2
        self.vote = Head(width, [width, width], 3 + width, bias=True)
        self.cluster = SetAbstraction(width, [half] * 3, unit=CLUSTER_RADIUS)
        self.head = BoxHead(half, classes)

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: Pyramid | None = None
    ) -> Votes:
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        seeds = self.sow(pos, features, pyramid)
        clouds, x = len(seeds.pos), seeds.features.flatten(0, 1)
        offsets, changes = self.vote(x).float().tensor_split([3], 1)
        votes, x = seeds.pos + offsets.view_as(seeds.pos), F.normalize(x + changes, dim=1)

        # As published: training samples the clusters among the votes, and inference among their seeds.
        index = self.index(votes)
        among = index if self.training else self.index(seeds.pos)
        picks = among.farthest([self.design.candidates] * clouds)
        clusters = votes.flatten(0, 1).index_select(0, picks.to(pos.device)).view(clouds, -1, 3)
        near, _ = index.ball(self.index(clusters), CLUSTER_RADIUS, CLUSTER_VOTES, ordered=False)
        x = self.cluster(x, votes.flatten(0, 1), clusters.flatten(0, 1), near.to(pos.device))
        guesses = self.head(clusters, x.unflatten(0, (clouds, -1)))
        return Votes(pos, pyramid.levels[0].sizes, seeds.pos, seeds.rows, guesses, votes, clusters)

    def loss(self, outputs: Votes, targets: RoomTargets) -> dict[str, Tensor]:
        guesses, true = outputs.guesses, targets.true
        owners = targets.owners[outputs.seed_rows]  # (B, S)
        vote = mean_where((outputs.votes - rows_of(targets.middles, owners)).abs().sum(2), owners >= 0)

        squares, nearest = _squared_distances(outputs.clusters.detach(), targets).min(2)  # (B, O)
        positive, negative = squares < NEAR**2, squares > FAR**2
        entropy = F.binary_cross_entropy_with_logits(guesses.objectness, positive.float(), reduction="none")
        weights = torch.where(positive, OBJECT_WEIGHT, BACKGROUND_WEIGHT)
        objectness = mean_where(weights * entropy, positive | negative)

        misses = _squared_distances(guesses.centres, targets)  # the Chamfer distance, both ways
        to_truth = mean_where(misses.min(2).values, positive)
        centre = to_truth + mean_where(misses.min(1).values, true.classes >= 0)
        errors, classes = size_and_class_errors(guesses, self.templates, true, nearest.where(positive, -1))
        size = mean_where(smooth_l1(errors).mean(2), positive)

        loss = 10 * (vote + 0.5 * objectness + centre + size + 0.1 * classes)
        parts = {"vote": vote, "objectness": objectness, "centre": centre, "size": size, "class": classes}
        return {"loss": loss, **parts}


def _squared_distances(points: Tensor, targets: RoomTargets) -> Tensor:
    """From (B, O, 3) to the true centres: (B, O, G). Padding is infinitely far."""
    squares = (points[:, :, None] - targets.true.boxes[:, None, :, :3]).square().sum(3)
    return squares.masked_fill(targets.true.classes[:, None] < 0, torch.inf)


def create_model(
    name: str = "votenet", task: str = "detection", in_channels: int = 1, classes: int = 18, **options: Any
) -> VoteNet:
    """An untrained detector. Its one input is the height above the floor. `RoomDesign` lists the options."""
    return create_detector(VoteNet, design_of(name, options), task, in_channels, classes)


def design_of(name: str, options: Mapping[str, Any]) -> RoomDesign:
    return with_options(RoomDesign(width=256), options)
