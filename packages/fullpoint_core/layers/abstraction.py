"""PointNet++: set abstraction on the way down, feature propagation on the way up."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.edges import Edges, gather
from fullpoint_core.geometry.pyramid import Level, Link
from fullpoint_core.kernels import abstraction as fused
from fullpoint_core.kernels import cpu
from fullpoint_core.layers.dense import Dense, linear
from fullpoint_core.layers.heads import cloud_max
from fullpoint_core.layers.upsampling import interpolate
from fullpoint_core.paths import Switchable, kernels_for
from fullpoint_core.precision import full_precision


def mlp(inputs: int, widths: Sequence[int]) -> nn.Sequential:
    """For each width: linear without bias, batch norm, ReLU."""
    return nn.Sequential(*(Dense(*pair, bias=False) for pair in pairwise([inputs, *widths])))


class SetAbstraction(Switchable):
    """out_i = max_j MLP([(p_j − c_i) / unit, f_j]), for centres c that need not be among the points."""

    def __init__(self, inputs: int, widths: Sequence[int], unit: float = 1.0) -> None:
        super().__init__()
        self.unit, self.mlp = unit, mlp(3 + inputs, widths)

    def forward(
        self, x: Tensor, pos: Tensor, centres: Tensor, near: Tensor, hits: Tensor | None = None
    ) -> Tensor:
        """(N, inputs) features at (N, 3) points, and (M, K) neighbours of (M, 3) centres → (M, widths[-1]).

        With the `hits` of a ball query, an empty ball feeds zeros to the MLP and gives a zero feature.
        Gradients reach `pos` and `centres` if they ask for them.
        """
        if len(x) != len(pos) or len(centres) != len(near):
            raise InputError("Set abstraction needs features for each point, and neighbours for each centre.")
        if not len(pos):
            x, pos = F.pad(x, (0, 0, 0, 1)), F.pad(pos, (0, 0, 0, 1))
        weight = self.mlp.get_parameter("0.linear.weight")
        x, pos, centres = x.to(weight), pos.to(weight), centres.to(weight)
        filled = None if hits is None else hits[:, None] > 0
        if self.path == "plain":
            edges = torch.cat([(gather(pos, near) - centres[:, None]) / self.unit, gather(x, near)], 2)
            out = self.mlp(edges if filled is None else edges * filled[:, None]).max(1).values
            return out if filled is None else out * filled

        # The first product is a term for each point, less a term for each centre.
        with full_precision(pos):
            of_pos = weight[:, :3] / self.unit
            points, centres = linear(pos, of_pos, None, self.path), linear(centres, of_pos, None, self.path)
        if x.shape[1]:
            points = points + linear(x, weight[:, 3:], None, self.path)
        if filled is None:
            return self._finish(points, centres, near)
        near = near.where(filled, len(points))  # a new row of zeros
        return self._finish(F.pad(points, (0, 0, 0, 1)), centres * filled, near) * filled

    def between(self, x: Tensor, fine: Level, coarse: Level, pool: Edges) -> Tensor:
        return self(x, fine.pos, coarse.pos, pool.near)

    def _finish(self, points: Tensor, centres: Tensor, near: Tensor) -> Tensor:
        first, *others = layers = cast(list[Dense], list(self.mlp))
        if others and kernels_for(points, self.path) is cpu:
            weights, norms = [layer.linear.weight for layer in others], [layer.norm for layer in layers]
            return fused.abstract(points, centres, near, weights, norms)
        y = first.norm((gather(points, near) - centres[:, None]).flatten(0, 1))
        for layer in others:
            y = layer(y)
        return y.unflatten(0, near.shape).max(1).values


class GlobalAbstraction(nn.Module):
    """out_b = max_j MLP([p_j, f_j]) over all the points of cloud b."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.mlp = mlp(3 + inputs, widths)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        """(N, inputs) → (B, widths[-1])."""
        y = self.mlp(torch.cat([level.pos.to(torch.promote_types(x.dtype, torch.float32)), x], 1))
        return cloud_max(y, level.batch, level.sizes)


class FeaturePropagation(Switchable):
    """MLP([the inverse-distance mean of each point's three nearest coarse points, its skip])."""

    def __init__(self, coarse: int, skip: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.mlp = mlp(coarse + skip, widths)

    def forward(self, x: Tensor, skip: Tensor, link: Link) -> Tensor:
        """(M, coarse) and (N, skip) → (N, widths[-1])."""
        first, *others = cast(list[Dense], list(self.mlp))
        weight = first.linear.weight
        x, skip, parents, shares = x.to(weight), skip.to(weight), link.parents, link.shares.to(weight)
        if self.path == "plain":
            return self.mlp(torch.cat([(gather(x, parents) * shares[..., None]).sum(1), skip], 1))

        # The first product commutes with the mean, and there are fewer coarse points than fine ones.
        of_coarse, of_skip = weight.tensor_split([x.shape[1]], 1)
        y = interpolate(linear(x, of_coarse, None, self.path).to(weight), parents, shares)
        y = first.norm(y + linear(skip, of_skip, None, self.path) if skip.shape[1] else y)
        for layer in others:
            y = layer(y)
        return y
