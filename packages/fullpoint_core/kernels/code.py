"""The form in which kernels take a position code."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.precision import full_precision


class EdgeCode(NamedTuple):
    """δ_ij = decode · relu(mix · (u_j − u_i) + shift), for a few numbers u at each point."""

    u: Tensor  # (N, D)
    mix: Tensor  # (H, D)
    shift: Tensor  # (H,)
    decode: Tensor  # (C, H)

    def expand(self, edges: Edges) -> Tensor:
        """δ for every edge: (M, K, C)."""
        with full_precision(self.u):
            hidden = F.linear(edges.differences(self.u), self.mix, self.shift).relu_()
        return F.linear(hidden, self.decode)
