"""Position codes with nothing to learn (Full Point Encoding, Table VIII)."""

import math

import torch
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.pyramid import Level
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.layers.position import Position, no_edge_code

SHORTEST, LONGEST = 0.02, 20.0  # wavelengths, in metres


def sinusoids(pos: Tensor, channels: int) -> Tensor:
    """(..., 3) → (..., C). For each wavelength, shortest first: the sines of x, y, z, then their cosines."""
    steps = torch.linspace(0, 1, math.ceil(channels / 6), dtype=torch.float32, device=pos.device)
    wavelengths = SHORTEST * (steps * math.log(LONGEST / SHORTEST)).exp()
    angles = pos[..., None, :] * (2 * math.pi / wavelengths)[:, None]
    return torch.cat([angles.sin(), angles.cos()], -1).flatten(-2)[..., :channels]


class SinusoidalPosition(Position):
    """δ_ij is s(p_j − p_i) if local, s(p_j) if global, and s(p_j − p_i) + s(p_j) − s(p_i) if full."""

    def __init__(self, channels: int, scope: str) -> None:
        super().__init__()
        self.channels, self.scope = channels, scope

    def forward(self, level: Level, edges: Edges) -> Tensor:
        if self.scope == "global":
            return edges.gather(sinusoids(level.pos, self.channels))
        local = sinusoids(edges.differences(level.pos), self.channels)
        return (
            local if self.scope == "local" else local + edges.differences(sinusoids(level.pos, self.channels))
        )

    def separate(self, level: Level, edges: Edges) -> tuple[EdgeCode, Tensor] | None:
        if self.scope != "global":
            return None
        of_points = sinusoids(level.pos, self.channels)
        return no_edge_code(of_points), of_points
