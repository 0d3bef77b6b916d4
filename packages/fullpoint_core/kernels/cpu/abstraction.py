"""The forward passes of `kernels.abstraction`.

A ball's padding repeats its first edge. Here that edge has one row, which counts as often as it occurs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.cpu.arrays import empty, padded, scratch, whole_vectors
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel
from fullpoint_core.kernels.cpu.graph import spans_of
from fullpoint_core.kernels.cpu.matmul import Matrix, Spare, matrix, multiply, spare
from fullpoint_core.kernels.cpu.simd import fma, maximum, relu, runs, splat, where, widened
from fullpoint_core.kernels.norm import SCALE, SHIFT

TILE_ROWS = 128


class Groups(NamedTuple):
    near: np.ndarray  # (M, K)
    starts: np.ndarray  # (M + 1,) each centre's first row
    repeats: np.ndarray  # (rows,) the edges that each row stands for
    points: np.ndarray  # (N, C_1)
    centres: np.ndarray  # (M, C_1)


class Tile(NamedTuple):
    """One thread's scratch, for a layer from C to C′ channels."""

    inputs: np.ndarray  # (rows, C)
    active: np.ndarray
    weighted: np.ndarray
    outputs: np.ndarray  # (rows, C′)
    room: Spare


def _tile(rows: int, inputs: int, outputs: int) -> Tile:
    given, active, weighted = (empty(rows, inputs) for _ in range(3))
    return Tile(given, active, weighted, empty(rows, outputs), spare(rows, max(inputs, outputs)))


class AbstractionPasses:
    """`z` is a layer's (rows, C) before its batch norm, or empty for the first; `norm` is its table."""

    def __init__(self, points: Tensor, centres: Tensor, near: Tensor, half: bool) -> None:
        self.half, self.width, table = half, points.shape[1], near.long().contiguous()
        if table.numel() and not 0 <= table.min() <= table.max() < len(points):  # kernels trust the table
            raise InputError(f"Neighbours must be rows of the {len(points)} points.")
        self.edges = Edges(table, table[:, 0].contiguous(), len(points))
        starts, repeats = np.zeros(len(near) + 1, np.int64), np.empty(near.numel(), np.float32)
        _merge_padding(starts, repeats, table.numpy())
        self.groups = Groups(table.numpy(), starts, repeats[: starts[-1]], padded(points), padded(centres))

    def run(self, inputs: int, outputs: int, summed: int, task: Callable[..., None]) -> Tensor:
        """Call `task(thread, sums, start, stop, tile)` for each thread's centres. Gives (2, summed) sums."""
        spans, rows = spans_of(self.edges), max(TILE_ROWS, self.edges.near.shape[1])
        tiles = scratch(_tile, len(spans), rows, whole_vectors(inputs), whole_vectors(outputs))
        sums = np.zeros((len(spans), 2, whole_vectors(summed)))
        in_parallel(lambda t: task(t, sums[t], *spans[t], tiles[t]), len(spans))
        return torch.from_numpy(sums.sum(0)[:, :summed])

    def first_sums(self) -> Tensor:
        width = self.width
        return self.run(width, width, width, lambda _, *own: _first_sums(self.groups, *own))

    def layer(self, z: Tensor, norm: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The next z, and the sums for its batch norm."""
        outputs, inputs = weight.shape
        out = empty(len(self.groups.repeats), whole_vectors(outputs))
        operands = self.groups, z.numpy(), padded(norm), matrix(weight.T, self.half)
        return torch.from_numpy(out), self.run(
            inputs, outputs, outputs, lambda _, *own: _layer(out, *operands, *own)
        )

    def pool(
        self, z: Tensor, norm: Tensor, weight: Tensor, direction: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each centre's highest last z along `direction` (±1), which j gave it, and the sums for BN."""
        outputs, inputs = weight.shape
        best, winners = (empty(len(self.groups.near), whole_vectors(outputs)) for _ in range(2))
        operands = padded(direction), self.groups, z.numpy(), padded(norm), matrix(weight.T, self.half)
        sums = self.run(inputs, outputs, outputs, lambda _, *own: _pool(best, winners, *operands, *own))
        return torch.from_numpy(best[:, :outputs]), torch.from_numpy(winners), sums


@kernel
def _merge_padding(starts: np.ndarray, repeats: np.ndarray, near: np.ndarray) -> None:
    for i in range(len(near)):
        count = near.shape[1]
        while count > 1 and near[i, count - 1] == near[i, 0]:
            count -= 1
        starts[i + 1] = starts[i] + count
        for row in range(starts[i], starts[i + 1]):
            repeats[row] = 1
        repeats[starts[i]] += near.shape[1] - count


@kernel
def tile_end(groups: Groups, first: int, stop: int, tile: Tile) -> int:
    """The centre after the last whose rows fit in the tile."""
    last = first + 1
    while last < stop and groups.starts[last + 1] - groups.starts[first] <= len(tile.inputs):
        last += 1
    return last


@kernel
def gather(z: np.ndarray, groups: Groups, first: int, last: int) -> None:
    """z_1 for the rows of centres `first : last`."""
    for i in range(first, last):
        centre, rows = groups.centres[i], z[groups.starts[i] - groups.starts[first] :]
        for n in range(groups.starts[i + 1] - groups.starts[i]):
            point, row = groups.points[groups.near[i, n]], rows[n]
            for c in runs(len(row)):
                row[c] = point[c] - centre[c]


@kernel
def activate(tile: Tile, groups: Groups, z: np.ndarray, norm: np.ndarray, first: int, last: int) -> None:
    """Put relu(BN z) in `tile.active`. The first layer's z is left in `tile.inputs`."""
    if not len(z):
        gather(tile.inputs, groups, first, last)
    rows = z[groups.starts[first] :] if len(z) else tile.inputs
    for row in range(groups.starts[last] - groups.starts[first]):
        for c in runs(rows.shape[1]):
            tile.active[row][c] = relu(fma(rows[row][c], norm[SCALE][c], norm[SHIFT][c]))


@kernel
def _add_sums(sums: np.ndarray, z: np.ndarray, repeats: np.ndarray) -> None:
    """Σ z and Σ z² over edges. Float32 measures from the first row, so a large mean hides no variance."""
    count = np.float32(0)
    for row in range(len(z)):
        count += repeats[row]
    for c in runs(z.shape[1]):
        origin, total, squares = z[0][c], splat(0.0), splat(0.0)
        for row in range(1, len(z)):
            step = z[row][c] - origin
            part = step * repeats[row]
            total, squares = total + part, fma(part, step, squares)
        whole = widened(origin) * count + total
        sums[0][c] += whole
        sums[1][c] += (whole + total) * origin + squares


@kernel
def _first_sums(groups: Groups, sums: np.ndarray, first: int, stop: int, tile: Tile) -> None:
    while first < stop:
        last = tile_end(groups, first, stop, tile)
        repeats = groups.repeats[groups.starts[first] : groups.starts[last]]
        gather(tile.inputs, groups, first, last)
        _add_sums(sums, tile.inputs[: len(repeats)], repeats)
        first = last


@kernel
def _layer(
    out: np.ndarray,
    groups: Groups,
    z: np.ndarray,
    norm: np.ndarray,
    weight: Matrix,
    sums: np.ndarray,
    first: int,
    stop: int,
    tile: Tile,
) -> None:
    while first < stop:
        last = tile_end(groups, first, stop, tile)
        rows = out[groups.starts[first] : groups.starts[last]]
        activate(tile, groups, z, norm, first, last)
        multiply(rows, tile.active, weight, tile.room)
        _add_sums(sums, rows, groups.repeats[groups.starts[first] :])
        first = last


@kernel
def _pool(
    best: np.ndarray,
    winners: np.ndarray,
    direction: np.ndarray,
    groups: Groups,
    z: np.ndarray,
    norm: np.ndarray,
    weight: Matrix,
    sums: np.ndarray,
    first: int,
    stop: int,
    tile: Tile,
) -> None:
    starts = groups.starts
    while first < stop:
        last = tile_end(groups, first, stop, tile)
        rows = tile.outputs[: starts[last] - starts[first]]
        activate(tile, groups, z, norm, first, last)
        multiply(rows, tile.active, weight, tile.room)
        _add_sums(sums, rows, groups.repeats[starts[first] :])
        for i in range(first, last):
            own = rows[starts[i] - starts[first] : starts[i + 1] - starts[first]]
            for c in runs(len(direction)):
                sign, top, winner = direction[c], splat(-np.inf), splat(0.0)
                for n in range(len(own)):
                    height = own[n][c] * sign
                    top, winner = maximum(height, top), where(height > top, n, winner)
                best[i][c], winners[i][c] = top * sign, winner
        first = last
