"""The one U-Net (Full Point Encoding, §III-E). Its attention and its downsampling are arguments."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import Pyramid, PyramidLayout, build_pyramid
from fullpoint_core.layers.attention import Block
from fullpoint_core.layers.dense import Dense, Linear
from fullpoint_core.layers.upsampling import CloudContext, Upsampling
from fullpoint_core.networks.recompute import recomputed
from fullpoint_core.paths import Switchable
from fullpoint_core.precision import full_precision


class UNet(Switchable):
    """A prediction for every point of packed clouds."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        widths: Sequence[int],
        depths: Sequence[int],
        layout: PyramidLayout,
        attention: Callable[[int], nn.Module],  # from its width
        downsampling: Callable[[int, int], nn.Module],  # from its fine and coarse widths
        recompute: bool = False,
    ) -> None:
        super().__init__()
        self.layout, self.recompute = layout, recompute
        self.stem = Dense(in_channels, widths[0], bias=False)
        self.down = nn.ModuleList(downsampling(fine, coarse) for fine, coarse in pairwise(widths))
        self.encoder: Any = nn.ModuleList(
            nn.ModuleList(Block(width, attention(width)) for _ in range(depth))
            for width, depth in zip(widths, depths, strict=True)
        )
        self.context = CloudContext(widths[-1])
        self.up = nn.ModuleList(Upsampling(coarse, fine) for fine, coarse in pairwise(widths))
        self.decoder = nn.ModuleList(Block(width, attention(width)) for width in widths)
        self.head = nn.Sequential(Dense(widths[0], widths[0]), Linear(widths[0], out_channels))

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: Pyramid | None = None
    ) -> Tensor:
        """(N, 3), (N, in_channels) and the sorted (N,) cloud index → (N, out_channels).

        A loader may build the pyramid ahead of time, with `build_pyramid(pos, batch, network.layout)`.
        No gradient reaches `pos`.
        """
        if not all(isinstance(x, Tensor) for x in (pos, features, pos if batch is None else batch)):
            raise InputError("A network takes tensors. Convert arrays with torch.from_numpy.")
        expected = len(pos), self.stem.linear.in_features
        if features.shape != expected:
            raise InputError(f"features must have the shape {expected}, not {tuple(features.shape)}.")
        pyramid = pyramid or build_pyramid(pos, batch, self.layout, self.path)
        if len(pyramid.order) != len(pos) or pyramid.layout != self.layout:
            raise InputError("The pyramid was built for other points, or another network's layout.")
        with full_precision(features):  # the inputs include coordinates
            x = self.stem(features.index_select(0, pyramid.order).to(self.stem.linear.weight))
        return self.head(self.decode(self.encode(x, pyramid), pyramid)).index_select(0, pyramid.places)

    def encode(self, x: Tensor, pyramid: Pyramid) -> list[Tensor]:
        """The features of every level, finest first."""
        skips = []
        for i, level in enumerate(pyramid.levels):
            if i:
                x = self._run(self.down[i - 1], x, pyramid.levels[i - 1], pyramid.links[i - 1].pool)
            for block in self.encoder[i]:
                x = self._run(block, x, level)
            skips.append(x)
        return skips

    def decode(self, skips: list[Tensor], pyramid: Pyramid) -> Tensor:
        """The finest level's features. Uses up `skips`, so that inference frees each level early."""
        x = self._run(self.decoder[-1], self.context(skips.pop(), pyramid.levels[-1]), pyramid.levels[-1])
        for i in reversed(range(len(skips))):
            x = self._run(self.up[i], x, skips.pop(), pyramid.links[i])
            x = self._run(self.decoder[i], x, pyramid.levels[i])
        return x

    def _run(self, module: nn.Module, *inputs: Any) -> Tensor:
        return recomputed(module, *inputs) if self.recompute and torch.is_grad_enabled() else module(*inputs)
