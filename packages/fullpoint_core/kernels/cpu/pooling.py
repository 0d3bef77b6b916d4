"""The passes of `kernels.pooling`."""

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.cpu.arrays import empty, padded
from fullpoint_core.kernels.cpu.code import (
    Code,
    CodeGradients,
    Gradient,
    Tile,
    encode,
    encode_backward,
    prepare,
    tiles,
)
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.graph import over_spans
from fullpoint_core.kernels.cpu.matmul import matrix
from fullpoint_core.kernels.cpu.simd import fma, maximum, runs, splat, where
from fullpoint_core.kernels.norm import OFFSET, SCALE, SLOPE


class PoolingPasses:
    def __init__(self, features: Tensor, code: EdgeCode, edges: Edges, half: bool) -> None:
        self.features, self.code, self.edges, self.half = padded(features), code, edges, half
        self.prepared = prepare(code, edges, half, code.decode.T)
        self.tiles = tiles(self.prepared, edges, features.shape[1])

    def forward(self, direction: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each centre's highest f_j + δ along `direction` (±1), which j gave it, and the sums for BN."""
        shape = len(self.edges.near), len(direction)
        best, winners, sums = empty(*shape), empty(*shape), np.zeros((len(self.tiles), 2, len(direction)))
        inputs = self.features, direction.numpy(), self.prepared
        over_spans(
            self.edges, lambda t, *span: _forward(best, winners, sums[t], *inputs, *span, self.tiles[t])
        )
        return torch.from_numpy(best), torch.from_numpy(winners), torch.from_numpy(sums.sum(0))

    def backward(self, grad: Tensor, winners: Tensor, norm: Tensor) -> tuple[Tensor, EdgeCode]:
        """From the gradient at the winners' BN outputs, those of the features and the code."""
        grad_code = CodeGradients(self.code, self.edges, self.prepared)
        grad_features = grad_code.scatter.zeros(grad.shape[1])
        back = self.prepared._replace(decode=matrix(self.code.decode, self.half))
        inputs = padded(grad), winners.numpy(), norm.numpy(), self.features, self.prepared, back
        over_spans(
            self.edges, lambda t, *span: _backward(grad_features, grad_code[t], *inputs, *span, self.tiles[t])
        )
        return grad_code.scatter.collect(grad_features), grad_code.total()


@kernel
def _forward(
    best: np.ndarray,
    winners: np.ndarray,
    sums: np.ndarray,
    features: np.ndarray,
    direction: np.ndarray,
    code: Code,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    near, neighbours = code.graph.near, code.graph.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        delta = tile.wide[: (last - first) * neighbours]
        encode(delta, code, first, last, tile)
        for i in range(first, last):
            for c in runs(len(direction)):
                sign, top, winner = direction[c], splat(-np.inf), splat(0.0)
                total = squares = splat(0.0)
                for n in range(neighbours):
                    y = features[near[i, n]][c] + delta[(i - first) * neighbours + n][c]
                    total, squares = total + y, fma(y, y, squares)
                    top, winner = maximum(y * sign, top), where(y * sign > top, n, winner)
                best[i][c], winners[i][c] = top * sign, winner
                sums[0][c] += total
                sums[1][c] += squares


@kernel
def _backward(
    grad_features: np.ndarray,
    grad_code: Gradient,
    grad: np.ndarray,
    winners: np.ndarray,
    norm: np.ndarray,
    features: np.ndarray,
    code: Code,
    back: Code,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    near, neighbours = code.graph.near, code.graph.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        rows = tile.wide[: (last - first) * neighbours]  # δ, then its gradient
        encode(rows, code, first, last, tile)
        for i in range(first, last):
            for c in runs(grad.shape[1]):
                prize, winner = grad[i][c] * norm[SCALE][c], winners[i][c]
                slope, offset = norm[SLOPE][c], norm[OFFSET][c]
                for n in range(neighbours):
                    row = rows[(i - first) * neighbours + n]
                    row[c] = fma(features[near[i, n]][c] + row[c], slope, offset) + where(
                        winner == n, prize, 0
                    )
                    grad_features[grad_code.targets.near[i, n]][c] += row[c]
        encode_backward(grad_code, rows, back, first, last, tile)
