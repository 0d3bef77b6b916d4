"""The encoder and decoder of PointNet++, which classifiers, segmenters and detectors share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.pyramid import Grouping, Pyramid, PyramidLayout
from fullpoint_core.layers.abstraction import FeaturePropagation, SetAbstraction


class Branch(NamedTuple):
    """One set abstraction. A level with several joins their outputs."""

    radius: float | None  # None groups the nearest neighbours
    neighbours: int
    widths: Sequence[int]


class Convolution(NamedTuple):
    """What replaces the MLPs on the way down."""

    stage: Callable[[int, Sequence[int], bool], nn.Module]  # from its inputs, widths and whether it is first
    neighbours: int  # of a layer that stays on its level
    sigma: float


class Hierarchy(nn.Module):
    """Set abstraction down all the levels, then feature propagation back to level `layout.decoded`."""

    def __init__(
        self,
        in_channels: int,
        levels: Sequence[Sequence[Branch]],  # of each level below the input
        propagation: Sequence[Sequence[int]] = (),  # the widths of each step up, coarse first
        *,
        counts: Sequence[int] | None = None,  # of each level's points; a quarter each time if left out
        relative: bool = False,  # whether offsets are divided by the radius
        convolution: Convolution | None = None,
    ) -> None:
        super().__init__()
        self.layout = PyramidLayout(
            neighbours=(0, *[convolution.neighbours if convolution else 0] * len(levels)),
            counts=None if counts is None else tuple(counts),
            groupings=tuple(tuple(Grouping(b.neighbours, b.radius) for b in level) for level in levels),
            decoded=len(levels) - len(propagation),
            sigma=convolution.sigma if convolution else None,
        )

        widths = [in_channels, *(sum(branch.widths[-1] for branch in level) for level in levels)]

        def stage(i: int, branch: Branch) -> nn.Module:
            if convolution:
                return convolution.stage(widths[i], branch.widths, i == 0)
            return SetAbstraction(widths[i], branch.widths, unit=(relative and branch.radius) or 1.0)

        self.down: Any = nn.ModuleList(
            nn.ModuleList(stage(i, branch) for branch in level) for i, level in enumerate(levels)
        )
        self.out_channels, self.up = widths.pop(), nn.ModuleList()
        for steps in propagation:
            self.up.append(FeaturePropagation(self.out_channels, widths.pop(), steps))
            self.out_channels = steps[-1]

    def forward(self, features: Tensor, pyramid: Pyramid) -> Tensor:
        """(N, in_channels) in the caller's order → (n, out_channels) for the decoded level, in its order."""
        return self.decode(self.encode(features.index_select(0, pyramid.order), pyramid), pyramid)

    def encode(self, x: Tensor, pyramid: Pyramid) -> list[Tensor]:
        """The features of every level, finest first."""
        skips = [x]
        for branches, link, fine, coarse in zip(
            self.down, pyramid.links, pyramid.levels, pyramid.levels[1:], strict=False
        ):
            pairs = zip(branches, link.pools, strict=True)
            parts = [branch.between(skips[-1], fine, coarse, pool) for branch, pool in pairs]
            skips.append(parts[0] if len(parts) == 1 else torch.cat(parts, 1))
        return skips

    def decode(self, skips: list[Tensor], pyramid: Pyramid) -> Tensor:
        """Uses up `skips`, so that inference frees each level early."""
        x = skips.pop()
        for step, link in zip(self.up, reversed(pyramid.links), strict=False):
            x = step(x, skips.pop(), link)
        return x
