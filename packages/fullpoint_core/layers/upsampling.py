"""The decoder's way back from coarse points to fine ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.pyramid import Level, Link
from fullpoint_core.layers.dense import Dense
from fullpoint_core.layers.heads import cloud_mean


def interpolate(x: Tensor, parents: Tensor, shares: Tensor) -> Tensor:
    """Σ_p shares[i, p] · x[parents[i, p]]: (M, C) → (N, C)."""
    return F.embedding_bag(parents, x, mode="sum", per_sample_weights=shares.to(x))


def add_interpolated(total: Tensor, x: Tensor, parents: Tensor, shares: Tensor) -> None:
    """total += interpolate(…). A sparse product does it in place, which spares wide rows a second copy."""
    rows = torch.arange(len(parents), device=x.device)[:, None].expand_as(parents)
    indices, shape = torch.stack([rows, parents]).flatten(1), (len(total), len(x))
    total.addmm_(torch.sparse_coo_tensor(indices, shares.flatten().to(x), shape, check_invariants=False), x)


class Upsampling(nn.Module):
    """The skip, plus the inverse-distance mean of each point's three nearest coarse points."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.coarse, self.skip = Dense(coarse, fine), Dense(fine, fine)

    def forward(self, x: Tensor, skip: Tensor, link: Link) -> Tensor:
        x = self.coarse(x).to(self.coarse.linear.weight)
        return self.skip(skip) + interpolate(x, link.parents, link.shares)


class CloudContext(nn.Module):
    """Starts the decoder: every point of the deepest level learns its cloud's mean feature."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.summary, self.fuse = nn.Linear(channels, channels), Dense(2 * channels, channels)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        x = x.to(self.summary.weight)
        means = cloud_mean(x, level.batch, level.sizes)
        return self.fuse(torch.cat([x, self.summary(means).relu().index_select(0, level.batch)], 1))
