"""PointNet++: set abstraction on the way down, feature propagation on the way up."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.edges import gather
from fullpoint_core.geometry.pyramid import Level, Link
from fullpoint_core.layers.dense import Dense, linear
from fullpoint_core.layers.heads import cloud_max
from fullpoint_core.paths import Switchable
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
        first, *others = self.mlp
        weight = first.linear.weight
        offsets = ((gather(pos, near) - centres[:, None]) / self.unit).to(weight)  # (M, K, 3)
        filled = 1 if hits is None else (hits > 0)[:, None, None]
        if self.path == "plain":
            y = self.mlp(torch.cat([offsets, gather(x.to(weight), near)], 2) * filled)
        else:
            with full_precision(offsets):
                y = F.linear(offsets, weight[:, :3])
            if x.shape[1]:
                y = y + gather(linear(x.to(weight), weight[:, 3:], None, self.path).to(weight), near)
            y = first.norm((y * filled).flatten(0, 1))
            for layer in others:
                y = layer(y)
            y = y.unflatten(0, near.shape)
        y = y.max(1).values
        return y if hits is None else y * (hits > 0)[:, None]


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
        first, *others = self.mlp
        weight = first.linear.weight
        x, skip, parents, shares = x.to(weight), skip.to(weight), link.parents, link.shares.to(weight)
        if self.path == "plain":
            return self.mlp(torch.cat([(gather(x, parents) * shares[..., None]).sum(1), skip], 1))

        # The first product commutes with the mean, and there are fewer coarse points than fine ones.
        of_coarse, of_skip = weight.tensor_split([x.shape[1]], 1)
        x = linear(x, of_coarse, None, self.path).to(weight)
        y = F.embedding_bag(parents, x, mode="sum", per_sample_weights=shares)
        y = first.norm(y + linear(skip, of_skip, None, self.path) if skip.shape[1] else y)
        for layer in others:
            y = layer(y)
        return y
