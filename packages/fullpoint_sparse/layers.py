"""Layers on the occupied cells of a grid. Each is given the convolution that joins its rows."""

import math

import torch
from torch import Tensor, nn

from fullpoint_core.layers.dense import Linear, Norm
from fullpoint_sparse.engines import Convolution
from fullpoint_sparse.grid import Triple


class SparseLayer(nn.Module):
    """relu(BN(convolution(x)) + residual). The convolution decides whether it is submanifold or strided."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: Triple = (3, 3, 3),
        *,
        transposed: bool = False,
        eps: float = 1e-5,
        momentum: float = 0.1,
    ) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs * math.prod(size))  # as `nn.Conv3d` starts
        self.weight = nn.Parameter(torch.empty(*size, inputs, outputs).uniform_(-bound, bound))
        self.norm, self.transposed = Norm(outputs, eps, momentum), transposed

    def forward(self, x: Tensor, convolution: Convolution, residual: Tensor | None = None) -> Tensor:
        y = convolution(x, self.weight, self.transposed)
        if not len(y):
            return _without_statistics(y if residual is None else y + residual, self.norm)
        return self.norm(y, residual)


class Shortcut(nn.Module):
    """A 1 × 1 × 1 convolution and batch norm, with no ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear(x)
        return _without_statistics(y, self.norm) if self.norm.training and len(y) < 2 else self.norm(y)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = SparseLayer(inputs, outputs), SparseLayer(outputs, outputs)
        self.shortcut = nn.Identity() if inputs == outputs else Shortcut(inputs, outputs)

    def forward(self, x: Tensor, convolution: Convolution) -> Tensor:
        return self.second(self.first(x, convolution), convolution, self.shortcut(x))


def _without_statistics(x: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """Batch norm of no row, or of one, which is its own mean. Every parameter still gets a gradient."""
    return 0 * x * norm.weight + norm.bias
