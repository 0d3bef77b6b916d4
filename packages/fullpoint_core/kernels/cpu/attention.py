"""The forward passes of `kernels.attention`. Each step works on one tile, and inference chains all three.

Attention weights fill at least one vector: fewer than 16 middle channels are repeated across it.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.attention import Operands
from fullpoint_core.kernels.cpu.arrays import empty, padded, whole_vectors
from fullpoint_core.kernels.cpu.code import Code, Tile, encode, prepare, tiles
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.exponential import exp
from fullpoint_core.kernels.cpu.graph import graph_of, over_spans
from fullpoint_core.kernels.cpu.matmul import Matrix, matrix, multiply
from fullpoint_core.kernels.cpu.norm import add_sums
from fullpoint_core.kernels.cpu.simd import LANES, fma, maximum, relu, run_at, runs, splat, store_first
from fullpoint_core.kernels.norm import SCALE, SHIFT


class Points(NamedTuple):
    near: np.ndarray  # (N, K)
    q: np.ndarray  # (N, C)
    k: np.ndarray
    v: np.ndarray


def points_of(qkv: np.ndarray, near: np.ndarray) -> Points:
    channels = qkv.shape[1] // 3
    return Points(near, qkv[:, :channels], qkv[:, channels : 2 * channels], qkv[:, 2 * channels :])


def across_a_vector(score: Tensor) -> Tensor:
    """(Cm, Cm) → (max(Cm, 16), Cm)."""
    return score if len(score) >= LANES else score.repeat(LANES // len(score), 1)


class AttentionPasses:
    def __init__(self, operands: Operands, edges: Edges, half: bool) -> None:
        self.edges, (self.middle, self.channels) = edges, operands.squeeze.shape
        self.points = points_of(padded(operands.qkv), graph_of(edges).near)
        self.code = prepare(operands.code, edges, half, operands.code.decode.T)
        self.squeezer, self.scorer = (
            matrix(operands.squeeze.T, half),
            matrix(across_a_vector(operands.score).T, False),
        )
        self.tiles = tiles(self.code, edges, self.channels, whole_vectors(self.middle))

    def infer(self, first: Tensor, second: Tensor) -> Tensor:
        out = empty(len(self.edges.near), self.channels)
        inputs = self.points, self.code, padded(first), self.squeezer, padded(second), self.scorer
        over_spans(self.edges, lambda t, *span: _infer(out, *inputs, *span, self.tiles[t]))
        return torch.from_numpy(out)

    def encode(self) -> tuple[Tensor, Tensor]:
        """δ, and the sums of r."""
        return self._with_sums(_encode_pass, empty(self.edges.count, self.channels), self.points, self.code)

    def squeeze(self, delta: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """s, and its sums."""
        squeezed = empty(self.edges.count + LANES, self.middle)
        squeezed[-LANES:] = 0  # a row narrower than a vector is read with those after it, and a scale of zero
        inputs = delta.numpy(), self.points, padded(first), self.squeezer
        return self._with_sums(_squeeze_pass, squeezed[:-LANES], *inputs)

    def blend(self, delta: Tensor, squeezed: Tensor, second: Tensor) -> Tensor:
        out = empty(len(self.edges.near), self.channels)
        inputs = delta.numpy(), squeezed.numpy(), self.points, padded(second), self.scorer
        over_spans(self.edges, lambda t, *span: _blend_pass(out, *inputs, *span, self.tiles[t]))
        return torch.from_numpy(out)

    def _with_sums(self, step: Any, out: np.ndarray, *inputs: Any) -> tuple[Tensor, Tensor]:
        sums = np.zeros((len(self.tiles), 2, whole_vectors(out.shape[1])))
        over_spans(self.edges, lambda t, *span: step(out, sums[t], *inputs, *span, self.tiles[t]))
        return torch.from_numpy(out), torch.from_numpy(sums.sum(0)[:, : out.shape[1]])


@kernel
def activate(
    out: np.ndarray, delta: np.ndarray, points: Points, norm: np.ndarray, first: int, last: int
) -> None:
    """relu(BN(k_j − q_i + δ)) for a tile."""
    neighbours = points.near.shape[1]
    scale, shift = norm[SCALE], norm[SHIFT]
    for i in range(first, last):
        q = points.q[i]
        for n in range(neighbours):
            edge = (i - first) * neighbours + n
            k, code, row = points.k[points.near[i, n]], delta[edge], out[edge]
            for c in runs(len(row)):
                row[c] = relu(fma(k[c] - q[c] + code[c], scale[c], shift[c]))


@kernel
def weigh(squeezed: np.ndarray, norm: np.ndarray, score: Matrix, neighbours: int, tile: Tile) -> None:
    """Leave relu(BN s) in `tile.narrow[0]`, and the attention weights in `tile.narrow[1]`."""
    active, weights = tile.narrow[0], tile.narrow[1][: len(squeezed)]
    for edge in range(len(squeezed)):
        for m in runs(active.shape[1]):
            active[edge][m] = relu(fma(squeezed[edge][m], norm[SCALE][m], norm[SHIFT][m]))
    multiply(weights, active, score, tile.room)
    for edge in range(0, len(weights), neighbours):
        rows = weights[edge : edge + neighbours]
        for m in runs(rows.shape[1]):
            top, total = rows[0][m], splat(0.0)
            for n in range(1, len(rows)):
                top = maximum(top, rows[n][m])
            for n in range(len(rows)):
                rows[n][m] = exp(rows[n][m] - top)
                total += rows[n][m]
            share = 1 / total
            for n in range(len(rows)):
                rows[n][m] = rows[n][m] * share


@kernel
def _blend(
    out: np.ndarray, delta: np.ndarray, weights: np.ndarray, points: Points, first: int, last: int
) -> None:
    neighbours, middle = points.near.shape[1], weights.shape[1]
    for i in range(first, last):
        for group in range(0, out.shape[1], middle):
            for start in range(0, middle, LANES):
                m, c, total = run_at(start), run_at(group + start), splat(0.0)
                for n in range(neighbours):
                    edge = (i - first) * neighbours + n
                    total = fma(weights[edge][m], points.v[points.near[i, n]][c] + delta[edge][c], total)
                out[i][c] = total


@kernel
def _infer(
    out: np.ndarray,
    points: Points,
    code: Code,
    first_norm: np.ndarray,
    squeeze: Matrix,
    second_norm: np.ndarray,
    score: Matrix,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    neighbours = points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        edges = (last - first) * neighbours
        delta, squeezed = tile.wide[:edges], tile.narrow[2][:edges]
        encode(delta, code, first, last, tile)
        activate(tile.active, delta, points, first_norm, first, last)
        multiply(squeezed, tile.active, squeeze, tile.room)
        weigh(squeezed, second_norm, score, neighbours, tile)
        _blend(out, delta, tile.narrow[1], points, first, last)


@kernel
def _encode_pass(
    delta: np.ndarray, sums: np.ndarray, points: Points, code: Code, start: int, stop: int, tile: Tile
) -> None:
    neighbours = points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        fresh = tile.wide[: (last - first) * neighbours]
        encode(fresh, code, first, last, tile)
        for i in range(first, last):
            for c in runs(delta.shape[1]):
                q = points.q[i][c]
                total = squares = splat(0.0)
                for n in range(neighbours):
                    value = delta[i * neighbours + n][c] = fresh[(i - first) * neighbours + n][c]
                    r = points.k[points.near[i, n]][c] - q + value
                    total, squares = total + r, fma(r, r, squares)
                sums[0][c] += total
                sums[1][c] += squares


@kernel
def _squeeze_pass(
    squeezed: np.ndarray,
    sums: np.ndarray,
    delta: np.ndarray,
    points: Points,
    norm: np.ndarray,
    squeeze: Matrix,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    neighbours = points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        rows, kept = tile.narrow[0][: (last - first) * neighbours], squeezed[first * neighbours :]
        activate(tile.active, delta[first * neighbours :], points, norm, first, last)
        multiply(rows, tile.active, squeeze, tile.room)
        add_sums(sums, rows, rows)
        for edge in range(len(rows)):
            for m in runs(rows.shape[1]):
                store_first(kept[edge], m, rows[edge][m], kept.shape[1])


@kernel
def _blend_pass(
    out: np.ndarray,
    delta: np.ndarray,
    squeezed: np.ndarray,
    points: Points,
    norm: np.ndarray,
    score: Matrix,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    neighbours = points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        weigh(squeezed[first * neighbours : last * neighbours], norm, score, neighbours, tile)
        _blend(out, delta[first * neighbours :], tile.narrow[1], points, first, last)
