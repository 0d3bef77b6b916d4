"""Ways to pool N fine points onto M centres (Full Point Encoding, §III-D and Table X)."""

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.pyramid import Level
from fullpoint_core.kernels import pooling as fused
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.layers.dense import Dense, linear
from fullpoint_core.layers.position import FullPosition
from fullpoint_core.paths import Switchable, kernels_for
from fullpoint_core.precision import full_precision


class GeneralDownsampling(nn.Module):
    """GDS: max_j f_j. It has no weights, so it widens by repeating the channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.copies, self.outputs = -(-outputs // inputs), outputs

    def forward(self, x: Tensor, fine: Level, edges: Edges) -> Tensor:
        edges.check(x)
        return edges.gather(x).max(1).values.repeat(1, self.copies)[:, : self.outputs]


class Downsampling(Switchable):
    """max_j of a dense layer on each edge, where a subclass says what an edge holds."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = Dense(inputs, outputs, bias=False)

    def describe(self, x: Tensor, fine: Level, edges: Edges) -> Tensor:
        """The dense layer's input: (M, K, inputs)."""
        raise NotImplementedError

    def separate(self, x: Tensor, fine: Level, edges: Edges) -> tuple[Tensor, EdgeCode]:
        """The dense layer's product in two parts: one for each point j, and one for each edge."""
        raise NotImplementedError

    def forward(self, x: Tensor, fine: Level, edges: Edges) -> Tensor:
        edges.check(x)
        if self.path == "plain":
            return self.mix(self.describe(x, fine, edges)).max(1).values

        features, code = self.separate(x, fine, edges)
        kernels = kernels_for(self.mix.linear.weight, self.path)
        if kernels and kernels.supports(features.shape[1]):
            return fused.pool(kernels, features.float(), code, edges, self.mix.norm)
        return self.mix.norm(edges.gather(features) + code.expand(edges)).max(1).values


class ShapeAwareDownsampling(Downsampling):
    """SADS: neighbours carry a full position code of their own."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.position = FullPosition(inputs)

    def describe(self, x: Tensor, fine: Level, edges: Edges) -> Tensor:
        return edges.gather(x) + self.position(fine, edges)  # Eq. 25

    def separate(self, x: Tensor, fine: Level, edges: Edges) -> tuple[Tensor, EdgeCode]:
        (code, constant), weight = self.position.separate(fine, edges), self.mix.linear.weight
        with full_precision(x):
            bias, decode = weight @ constant, weight @ code.decode
        return linear(x, weight, bias, self.path), code._replace(decode=decode)


class TransitionDown(Downsampling):
    """TDS, from Point Transformer: neighbours carry their offset from the centre."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(3 + inputs, outputs)

    def describe(self, x: Tensor, fine: Level, edges: Edges) -> Tensor:
        return torch.cat([edges.differences(fine.pos).to(x), edges.gather(x)], 2)

    def separate(self, x: Tensor, fine: Level, edges: Edges) -> tuple[Tensor, EdgeCode]:
        of_offset, of_features = self.mix.linear.weight.tensor_split([3], 1)
        identity = torch.eye(3, dtype=of_offset.dtype, device=x.device)
        # An offset d is relu(d) − relu(−d), which makes it a position code too.
        mix, decode = torch.cat([identity, -identity]), torch.cat([of_offset, -of_offset], 1)
        code = EdgeCode(fine.pos.to(mix), mix, mix.new_zeros(6), decode)
        return linear(x, of_features, None, self.path), code
