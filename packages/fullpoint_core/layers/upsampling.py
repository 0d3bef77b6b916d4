"""The decoder's way back from coarse points to fine ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.pyramid import Level, Link
from fullpoint_core.layers.dense import Dense


class Upsampling(nn.Module):
    """The skip, plus the inverse-distance mean of each point's three nearest coarse points."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.coarse, self.skip = Dense(coarse, fine), Dense(fine, fine)

    def forward(self, x: Tensor, skip: Tensor, link: Link) -> Tensor:
        x = self.coarse(x).to(self.coarse.linear.weight)
        return self.skip(skip) + F.embedding_bag(
            link.parents, x, mode="sum", per_sample_weights=link.shares.to(x)
        )


class CloudContext(nn.Module):
    """Starts the decoder: every point of the deepest level learns its cloud's mean feature."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.summary, self.fuse = nn.Linear(channels, channels), Dense(2 * channels, channels)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        x = x.to(self.summary.weight)
        means = x.new_zeros(len(level.sizes), x.shape[1]).index_add(0, level.batch, x) / level.sizes[:, None]
        return self.fuse(torch.cat([x, self.summary(means).relu().index_select(0, level.batch)], 1))
