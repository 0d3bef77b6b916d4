"""The backward passes of `kernels.abstraction`. A row's gradient is the sum over its edges."""

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.kernels.cpu.abstraction import AbstractionPasses, Groups, Tile, activate, tile_end
from fullpoint_core.kernels.cpu.arrays import added_up, empty, padded, whole_vectors, zeros
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.graph import Scatter, over_spans, spans_of
from fullpoint_core.kernels.cpu.matmul import Matrix, accumulate, matrix, multiply
from fullpoint_core.kernels.cpu.simd import fma, runs, splat, where
from fullpoint_core.kernels.norm import OFFSET, SCALE, SLOPE, FoldedNorm


class AbstractionGradients:
    """`pool` and `layer` give the gradient at BN z, the sums for that norm, and the weight's gradient."""

    def __init__(self, forward: AbstractionPasses) -> None:
        self.forward, self.groups, self.threads = forward, forward.groups, len(spans_of(forward.edges))

    def pool(
        self, grad: Tensor, winners: Tensor, last: FoldedNorm, z: Tensor, norm: Tensor, weight: Tensor
    ) -> tuple[np.ndarray, Tensor, Tensor]:
        outputs, inputs = weight.shape
        width, sloped = whole_vectors(inputs), last.slope[:, None] * weight
        out, won = empty(len(self.groups.repeats), width), zeros(self.threads, outputs, width)
        products, totals = zeros(self.threads, inputs, width), zeros(self.threads, width)
        statistics = matrix(weight.T @ sloped, self.forward.half), padded(last.offset @ weight)
        operands = padded(grad * last.scale), winners.numpy(), padded(weight), *statistics
        source = self.groups, z.numpy(), padded(norm)
        sums = self.forward.run(
            inputs,
            outputs,
            inputs,
            lambda t, *own: _pool(out, won[t], products[t], totals[t], *operands, *source, *own),
        )
        grad_weight = added_up(won) + sloped @ added_up(products) + last.offset.outer(added_up(totals))
        return out, sums, grad_weight[:, :inputs]

    def layer(
        self, grad: np.ndarray, next_z: Tensor, next_norm: Tensor, z: Tensor, norm: Tensor, weight: Tensor
    ) -> tuple[np.ndarray, Tensor, Tensor]:
        """Uses up `grad`."""
        outputs, inputs = weight.shape
        width = whole_vectors(inputs)
        out, shares = (
            grad if grad.shape[1] == width else empty(len(grad), width),
            zeros(self.threads, outputs, width),
        )
        operands = grad, next_z.numpy(), padded(next_norm), matrix(weight, self.forward.half)
        source = self.groups, z.numpy(), padded(norm)
        sums = self.forward.run(
            inputs, outputs, inputs, lambda t, *own: _layer(out, shares[t], *operands, *source, *own)
        )
        return out, sums, added_up(shares)[:, :inputs]

    def scatter(self, grad: np.ndarray, norm: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients of the points and the centres."""
        edges, width, scatter = self.forward.edges, self.forward.width, Scatter.of(self.forward.edges)
        points, centres = scatter.zeros(grad.shape[1]), zeros(*self.groups.centres.shape)
        operands = scatter.targets.near, grad, padded(norm), self.groups
        over_spans(edges, lambda _, *span: _scatter(points, centres, *operands, *span))
        return scatter.collect(points)[:, :width], torch.from_numpy(centres)[:, :width]


@kernel
def _through_relu(grad: np.ndarray, sums: np.ndarray, z: np.ndarray, start: int, tile: Tile) -> None:
    rows = z[start:] if len(z) else tile.inputs
    for c in runs(grad.shape[1]):
        total = products = splat(0.0)
        for row in range(len(grad)):
            part = grad[row][c] = where(tile.active[row][c] > 0, grad[row][c], 0)
            total, products = total + part, fma(part, rows[row][c], products)
        sums[0][c] += total
        sums[1][c] += products


@kernel
def _pool(
    out: np.ndarray,
    won: np.ndarray,
    products: np.ndarray,
    totals: np.ndarray,
    prizes: np.ndarray,
    winners: np.ndarray,
    weight: np.ndarray,
    square: Matrix,
    constant: np.ndarray,
    groups: Groups,
    z: np.ndarray,
    norm: np.ndarray,
    sums: np.ndarray,
    first: int,
    stop: int,
    tile: Tile,
) -> None:
    """With h = relu(BN z): `won` gets Σ prize · h of the winners, `products` Σ h hᵀ, and `totals` Σ h."""
    starts, active, width = groups.starts, tile.active, out.shape[1]
    chosen = tile.outputs[0].view(np.uint32)
    while first < stop:
        last = tile_end(groups, first, stop, tile)
        grad, repeats = out[starts[first] : starts[last]], groups.repeats[starts[first] :]
        activate(tile, groups, z, norm, first, last)
        multiply(grad, active, square, tile.room)
        for c in runs(width):
            total = splat(0.0)
            for row in range(len(grad)):
                part = tile.weighted[row][c] = active[row][c] * repeats[row]
                grad[row][c] = (grad[row][c] + constant[c]) * repeats[row]
                total += part
            totals[c] += total
        accumulate(products, active[: len(grad)], tile.weighted[: len(grad)], square.half, tile.room)
        for i in range(first, last):
            count = 0
            # The ReLU silences some channels, in no order that a branch could guess.
            for channel in range(len(weight)):
                chosen[count] = channel
                count += prizes[i, channel] != 0
            for channel in chosen[:count]:
                prize = prizes[i, channel]
                winner = np.uint64(starts[i] - starts[first] + int(winners[i, channel]))
                for c in runs(width):
                    grad[winner][c] = fma(weight[channel][c], prize, grad[winner][c])
                    won[channel][c] = fma(active[winner][c], prize, won[channel][c])
        _through_relu(grad, sums, z, starts[first], tile)
        first = last


@kernel
def _layer(
    out: np.ndarray,
    grad_weight: np.ndarray,
    grad: np.ndarray,
    next_z: np.ndarray,
    next_norm: np.ndarray,
    weight: Matrix,
    groups: Groups,
    z: np.ndarray,
    norm: np.ndarray,
    sums: np.ndarray,
    first: int,
    stop: int,
    tile: Tile,
) -> None:
    while first < stop:
        last = tile_end(groups, first, stop, tile)
        start, end = groups.starts[first], groups.starts[last]
        grad_z = tile.outputs[: end - start]
        for row in range(start, end):
            for c in runs(grad.shape[1]):
                common = fma(next_z[row][c], next_norm[SLOPE][c], next_norm[OFFSET][c]) * groups.repeats[row]
                grad_z[row - start][c] = fma(grad[row][c], next_norm[SCALE][c], common)
        activate(tile, groups, z, norm, first, last)
        accumulate(grad_weight, grad_z, tile.active[: end - start], weight.half, tile.room)
        multiply(out[start:end], grad_z, weight, tile.room)
        _through_relu(out[start:end], sums, z, start, tile)
        first = last


@kernel
def _scatter(
    grad_points: np.ndarray,
    grad_centres: np.ndarray,
    targets: np.ndarray,
    grad: np.ndarray,
    norm: np.ndarray,
    groups: Groups,
    start: int,
    stop: int,
) -> None:
    for i in range(start, stop):
        for n in range(groups.starts[i + 1] - groups.starts[i]):
            row, point, target = (
                groups.starts[i] + n,
                groups.points[groups.near[i, n]],
                grad_points[targets[i, n]],
            )
            for c in runs(grad.shape[1]):
                common = fma(point[c] - groups.centres[i][c], norm[SLOPE][c], norm[OFFSET][c])
                part = fma(grad[row][c], norm[SCALE][c], common * groups.repeats[row])
                target[c] += part
                grad_centres[i][c] -= part
