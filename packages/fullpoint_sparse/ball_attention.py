"""Vector attention in the place of PV-RCNN's set abstraction (Full Point Encoding, §IV-B)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.edges import Edges, gather
from fullpoint_core.geometry.pyramid import Level
from fullpoint_core.layers.attention import VectorAttention
from fullpoint_core.layers.dense import Dense, Norm
from fullpoint_core.layers.position import Position

SHARING = 8  # C / Cm


class BallAttention(nn.Module):
    """Centres attend to the points in their balls. It is called as `SetAbstraction` is.

    A centre has no feature to ask with, so it takes the maximum over its ball.
    """

    def __init__(self, inputs: int, width: int, position: Position) -> None:
        super().__init__()
        self.enter, self.norm = Dense(inputs, width, bias=False), Norm(width)
        self.attention = VectorAttention(width, width // SHARING, position)

    def forward(self, x: Tensor, pos: Tensor, centres: Tensor, near: Tensor, hits: Tensor) -> Tensor:
        """(N, inputs) at (N, 3), and the balls of (M, 3) centres → (M, width). An empty ball gives zeros."""
        if not len(pos):
            x, pos = F.pad(x, (0, 0, 0, 1)), F.pad(pos, (0, 0, 0, 1))
        count, filled = len(centres), (hits > 0)[:, None]
        # Padding repeats the first hit, which would outweigh the rest in a softmax. Repeat all in turn.
        near = near.gather(1, torch.arange(near.shape[1], device=near.device) % hits.clamp(min=1)[:, None])
        x = self.enter(x)
        queries = gather(x, near).amax(1) * filled

        # Centres and points form one cloud, centres first. The centre of an empty ball meets only itself.
        own, joined = torch.arange(count, device=near.device), torch.cat([centres, pos])
        edges = Edges((near + count).where(filled, own[:, None]), own, len(joined))
        level = Level(joined, own.new_zeros(len(joined)), own.new_full((1,), len(joined)), edges)
        return self.norm(self.attention(torch.cat([queries, x]), level)) * filled
