"""Position codes δ_ij. `forward` is the definition, and `separate` the same function without wide edges."""

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.pyramid import Level
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.norm import Moments, fold
from fullpoint_core.layers.dense import Dense
from fullpoint_core.paths import Switchable, kernels_for
from fullpoint_core.precision import full_precision


class Position(Switchable):
    """Called with a level and its edges, for a δ of (M, K, C)."""

    def separate(self, level: Level, edges: Edges) -> tuple[EdgeCode, Tensor] | None:
        """δ_ij as a code that kernels take, plus a term of j alone, (N, C) or (C,). None if it is not so."""
        raise NotImplementedError


def no_edge_code(of_points: Tensor) -> EdgeCode:
    """The code that is zero on every edge, beside an (N, C) term of the points."""
    points, channels = of_points.shape
    return EdgeCode(*map(of_points.new_zeros, ((points, 1), (1, 1), (1,), (channels, 1))))


class GlobalPosition(Position):
    """δ_ij = φ_global(p_j)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lift, self.widen = Dense(3, 3), nn.Linear(3, channels)

    def describe(self, pos: Tensor) -> Tensor:
        with full_precision(pos):
            return self.widen(self.lift(pos.to(self.widen.weight)))

    def forward(self, level: Level, edges: Edges) -> Tensor:
        return edges.gather(self.describe(level.pos))

    def separate(self, level: Level, edges: Edges) -> tuple[EdgeCode, Tensor]:
        of_points = self.describe(level.pos)
        return no_edge_code(of_points), of_points


class RelativePosition(Position):
    """δ_ij = φ_local(g_j − g_i), where a subclass says what g is."""

    def __init__(self, hidden: int, channels: int) -> None:
        super().__init__()
        self.relate, self.decode = Dense(hidden, hidden), nn.Linear(hidden, channels)

    def describe(self, pos: Tensor) -> Tensor:
        """g: (N, 3) → (N, H)."""
        raise NotImplementedError

    def factorise(self, level: Level) -> tuple[Tensor, Tensor]:
        """A narrow u (N, D), and the (H, D) matrix that does to u_j − u_i what `relate` does to g_j − g_i."""
        raise NotImplementedError

    def forward(self, level: Level, edges: Edges) -> Tensor:
        with full_precision(level.pos):
            hidden = self.relate(edges.differences(self.describe(level.pos.to(self.decode.weight))))
        return self.decode(hidden)  # Eq. 20 and 27: (M, K, C)

    def separate(self, level: Level, edges: Edges) -> tuple[EdgeCode, Tensor]:
        with full_precision(level.pos):
            u, weight = self.factorise(level)
            norm, bias = self.relate.norm, self.relate.linear.bias
            mix, shift = fold(norm, weight, bias, lambda: self._difference_moments(u, edges), edges.count)
        return EdgeCode(u, mix, shift, self.decode.weight), self.decode.bias

    def _difference_moments(self, u: Tensor, edges: Edges) -> Moments:
        """Of u_j − u_i over all edges. With the graph's Laplacian L, their second moment is uᵀ L u."""
        kernels = kernels_for(u, self.path)
        fixed = u.detach()
        pull = kernels.laplacian(fixed, edges) if kernels else edges.laplacian(fixed)
        sums = torch.cat([pull, edges.imbalance[:, None].to(u)], 1).T @ (u - fixed.mean(0)) / edges.count
        half, mean = sums[:-1], sums[-1]
        # L is symmetric, so the factor that was held fixed has the transposed gradient of the other.
        return mean, half + (half - half.detach()).T - mean.outer(mean)


class LocalPosition(RelativePosition):
    """Point Transformer's code, with g = p."""

    def __init__(self, channels: int) -> None:
        super().__init__(3, channels)

    def describe(self, pos: Tensor) -> Tensor:
        return pos

    def factorise(self, level: Level) -> tuple[Tensor, Tensor]:
        return level.pos.to(self.decode.weight), self.relate.linear.weight


class FullPosition(RelativePosition):
    """The full position code, with g = [p, φ_global(p)]."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels + 3, channels)
        self.lift, self.widen = Dense(3, 3), nn.Linear(3, channels)

    def describe(self, pos: Tensor) -> Tensor:
        return torch.cat([pos, self.widen(self.lift(pos))], 1)  # Eq. 19 and 26

    def factorise(self, level: Level) -> tuple[Tensor, Tensor]:
        """φ_global ends in a linear layer, so g is affine in the six numbers [p, lift(p)]."""
        weight, pos = self.relate.linear.weight, level.pos.to(self.decode.weight)
        lift = self.lift.linear
        mix, shift = fold(self.lift.norm, lift.weight, lift.bias, lambda: _moments(pos), len(pos))
        u = torch.cat([pos, torch.addmm(shift, pos, mix.T).relu()], 1)
        # `widen.bias` cancels in g_j − g_i. DDP still wants a gradient for it, so it stays in the graph.
        widen = self.widen.weight + 0 * self.widen.bias[:, None]
        return u, weight @ torch.block_diag(torch.eye(3, dtype=u.dtype, device=u.device), widen)


def _moments(x: Tensor) -> Moments:
    mean = x.mean(0)
    centred = x - mean
    return mean, centred.T @ centred / len(x)
