"""Vector attention (Full Point Encoding, §III-C) and the residual block around it."""

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.pyramid import Level
from fullpoint_core.kernels import attention as fused
from fullpoint_core.layers.dense import Dense, Linear, Norm, linear
from fullpoint_core.layers.position import Position
from fullpoint_core.paths import Switchable, kernels_for


class VectorAttention(Switchable):
    """FPTransformer with a full position code, and Point Transformer with a local one."""

    def __init__(self, channels: int, middle: int, position: Position) -> None:
        super().__init__()
        self.qkv, self.position = Linear(channels, 3 * channels), position
        self.norm, self.squeeze = Norm(channels), Dense(channels, middle)
        self.score = nn.Linear(middle, middle)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        edges = level.edges
        edges.check(x)
        parts = None if self.path == "plain" else self.position.separate(level, edges)
        if parts is None:
            return self.attend(self.qkv(x), self.position(level, edges), edges)

        # Keys and values can carry the term of δ that depends on j alone, and their bias a constant one.
        code, of_points = parts
        carried = torch.cat([torch.zeros_like(of_points), of_points, of_points], -1).to(self.qkv.bias)
        if carried.ndim == 1:
            qkv = linear(x, self.qkv.weight, self.qkv.bias + carried, self.path)
        else:
            qkv = self.qkv(x) + carried
        kernels = kernels_for(self.qkv.weight, self.path)
        if kernels and kernels.supports(self.norm.num_features, self.score.in_features):
            return fused.attend(
                kernels,
                qkv.float(),
                code,
                edges,
                self.norm,
                self.squeeze.linear,
                self.squeeze.norm,
                self.score,
            )
        return self.attend(qkv, code.expand(edges), edges)

    def attend(self, qkv: Tensor, delta: Tensor, edges: Edges) -> Tensor:
        q, k, v = qkv.chunk(3, 1)  # Eq. 17
        delta = delta.to(qkv)
        relation = edges.gather(k) - q[: len(edges.near), None] + delta  # (N, K, C)
        weight = self.score(self.squeeze(self.norm(relation))).softmax(1)  # Eq. 24: (N, K, Cm)
        value = (edges.gather(v) + delta).unflatten(2, (-1, weight.shape[2]))  # (N, K, C / Cm, Cm)
        return (weight[:, :, None] * value).sum(1).flatten(1)  # Eq. 23: (N, C)


class Block(nn.Module):
    """A residual bottleneck around one attention layer."""

    def __init__(self, channels: int, attention: nn.Module) -> None:
        super().__init__()
        self.enter, self.attention = Dense(channels, channels, bias=False), attention
        self.norm, self.leave = Norm(channels), Dense(channels, channels, bias=False)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return self.leave(self.norm(self.attention(self.enter(x), level)), residual=x)
