"""The one U-Net (Full Point Encoding, §III-E). Its attention and its downsampling are arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.pyramid import Pyramid, PyramidLayout
from fullpoint_core.layers.attention import Block
from fullpoint_core.layers.dense import Dense
from fullpoint_core.layers.upsampling import CloudContext, Upsampling
from fullpoint_core.networks.base import Network
from fullpoint_core.networks.recompute import recomputed
from fullpoint_core.precision import full_precision


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    widths: Sequence[int]
    depths: Sequence[int]
    layout: PyramidLayout
    attention: Callable[[int], nn.Module]  # from its level
    downsampling: Callable[[int, int], nn.Module]  # from its fine and coarse widths
    recompute: bool = False

    def block(self, level: int) -> Block:
        return Block(self.widths[level], self.attention(level))


class Encoder(Network):
    """The way down, which is all that a classifier needs."""

    def __init__(self, in_channels: int, plan: Blueprint) -> None:
        super().__init__(in_channels, plan.layout)
        self.recompute = plan.recompute
        self.stem = Dense(in_channels, plan.widths[0], bias=False)
        self.down = nn.ModuleList(plan.downsampling(fine, coarse) for fine, coarse in pairwise(plan.widths))
        self.encoder: Any = nn.ModuleList(
            nn.ModuleList(plan.block(level) for _ in range(depth)) for level, depth in enumerate(plan.depths)
        )

    def encode(self, features: Tensor, pyramid: Pyramid) -> list[Tensor]:
        """The features of every level, finest first."""
        with full_precision(features):  # the inputs include coordinates
            x = self.stem(features.index_select(0, pyramid.order).to(self.stem.linear.weight))
        skips = []
        for i, level in enumerate(pyramid.levels):
            if i:
                x = self._run(self.down[i - 1], x, pyramid.levels[i - 1], pyramid.links[i - 1].pool)
            for block in self.encoder[i]:
                x = self._run(block, x, level)
            skips.append(x)
        return skips

    def _run(self, module: nn.Module, *inputs: Any) -> Tensor:
        return recomputed(module, *inputs) if self.recompute and torch.is_grad_enabled() else module(*inputs)


class UNet(Encoder):
    """Features for the points of the level `layout.decoded`. With no head, it is a detector's backbone."""

    def __init__(self, in_channels: int, plan: Blueprint) -> None:
        super().__init__(in_channels, plan)
        self.level = plan.layout.decoded
        widths = plan.widths[self.level :]
        self.out_channels = widths[0]
        self.context = CloudContext(widths[-1])
        self.up = nn.ModuleList(Upsampling(coarse, fine) for fine, coarse in pairwise(widths))
        self.decoder = nn.ModuleList(map(plan.block, range(self.level, len(plan.widths))))

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: Pyramid | None = None
    ) -> Tensor:
        """The finest level's rows are in the caller's order, and any other's as in `pyramid.levels`."""
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        x = self.describe(features, pyramid)
        return x if self.level else x.index_select(0, pyramid.places)

    def describe(self, features: Tensor, pyramid: Pyramid) -> Tensor:
        """(n, out_channels) in the pyramid's order. Uses up the skips, so that inference frees them early."""
        skips = self.encode(features, pyramid)[self.level :]
        levels, links = pyramid.levels[self.level :], pyramid.links[self.level :]
        x = self._run(self.decoder[-1], self.context(skips.pop(), levels[-1]), levels[-1])
        for i in reversed(range(len(skips))):
            x = self._run(self.up[i], x, skips.pop(), links[i])
            x = self._run(self.decoder[i], x, levels[i])
        return x
