"""A position code on a tile of edges, forward and backward. Attention and pooling both start here.

A tile is a few consecutive centres with all their edges, one edge to a row.
"""

from typing import NamedTuple

import numpy as np
import torch

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.cpu.arrays import added_up, empty, padded, scratch, zeros
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.graph import Graph, Scatter, graph_of, spans_of
from fullpoint_core.kernels.cpu.linear import gradients, product
from fullpoint_core.kernels.cpu.matmul import Matrix, Spare, accumulate, matrix, multiply, spare
from fullpoint_core.kernels.cpu.simd import LANES, relu, runs, splat, where

TILE_EDGES = 128


class Code(NamedTuple):
    graph: Graph
    mixed: np.ndarray  # (N, H) mix · u, so that an edge costs one subtraction
    shift: np.ndarray  # (H,)
    decode: Matrix  # H → C, or C → H on the way back


class Tile(NamedTuple):
    """One thread's scratch."""

    centres: int
    hidden: np.ndarray  # (edges, H)
    grad_hidden: np.ndarray
    wide: np.ndarray  # (edges, C)
    active: np.ndarray
    narrow: np.ndarray  # (3, edges, Cm)
    room: Spare


def prepare(code: EdgeCode, edges: Edges, half: bool, decode: torch.Tensor) -> Code:
    shift = padded(code.shift)
    mixed = product(padded(code.u, columns=False), matrix(code.mix.T, False), np.zeros_like(shift))
    return Code(graph_of(edges), mixed, shift, matrix(decode, half))


def tiles(code: Code, edges: Edges, channels: int, middle: int = LANES) -> list[Tile]:
    return scratch(_tile, len(spans_of(edges)), edges.near.shape[1], len(code.shift), channels, middle)


def _tile(neighbours: int, hidden: int, channels: int, middle: int) -> Tile:
    centres = max(1, TILE_EDGES // neighbours)
    rows = centres * neighbours
    return Tile(
        centres,
        hidden=empty(rows, hidden),
        grad_hidden=empty(rows, hidden),
        wide=empty(rows, channels),
        active=empty(rows, channels),
        narrow=empty(3, rows, middle),
        room=spare(rows, max(hidden, channels)),
    )


@kernel
def _fill_hidden(hidden: np.ndarray, code: Code, first: int, last: int) -> None:
    near, neighbours = code.graph.near, code.graph.near.shape[1]
    for i in range(first, last):
        centre, rows = code.mixed[code.graph.centres[i]], hidden[(i - first) * neighbours :]
        for n in range(neighbours):
            neighbour, row = code.mixed[near[i, n]], rows[n]
            for c in runs(len(row)):
                row[c] = relu(neighbour[c] - centre[c] + code.shift[c])


@kernel
def encode(delta: np.ndarray, code: Code, first: int, last: int, tile: Tile) -> None:
    """δ for the edges of centres `first : last`."""
    _fill_hidden(tile.hidden, code, first, last)
    multiply(delta, tile.hidden, code.decode, tile.room)


class Gradient(NamedTuple):
    targets: Graph
    mixed: np.ndarray  # (N + spare rows, H), shared by the threads
    shift: np.ndarray  # (H,), one thread's
    decode: np.ndarray  # (H, C), one thread's


class CodeGradients:
    """Collects the threads' shares of a code's gradient."""

    def __init__(self, code: EdgeCode, edges: Edges, prepared: Code) -> None:
        self.code, self.scatter = code, Scatter.of(edges)
        threads, hidden = len(spans_of(edges)), len(prepared.shift)
        self.mixed = self.scatter.zeros(hidden)
        self.shift, self.decode = zeros(threads, hidden), zeros(threads, len(code.mix), len(code.decode))

    def __getitem__(self, thread: int) -> Gradient:
        return Gradient(self.scatter.targets, self.mixed, self.shift[thread], self.decode[thread])

    def total(self) -> EdgeCode:
        (hidden, inputs), mixed = self.code.mix.shape, self.scatter.collect(self.mixed).numpy()
        u, mix, _ = gradients(mixed, padded(self.code.u), matrix(self.code.mix, False))
        return EdgeCode(
            u[:, :inputs], mix[:hidden, :inputs], added_up(self.shift)[:hidden], added_up(self.decode).T
        )


@kernel
def encode_backward(
    grad: Gradient, grad_delta: np.ndarray, code: Code, first: int, last: int, tile: Tile
) -> None:
    """Add what the edges of centres `first : last` contribute. `code.decode` maps C → H."""
    neighbours = code.graph.near.shape[1]
    hidden, grad_hidden = tile.hidden[: len(grad_delta)], tile.grad_hidden[: len(grad_delta)]
    _fill_hidden(hidden, code, first, last)
    accumulate(grad.decode, hidden, grad_delta, code.decode.half, tile.room)
    multiply(grad_hidden, grad_delta, code.decode, tile.room)
    for i in range(first, last):
        for c in runs(hidden.shape[1]):
            total = splat(0.0)
            for n in range(neighbours):
                edge = (i - first) * neighbours + n
                part = where(hidden[edge][c] > 0, grad_hidden[edge][c], 0)
                grad.mixed[grad.targets.near[i, n]][c] += part
                total += part
            grad.mixed[grad.targets.centres[i]][c] -= total
            grad.shift[c] += total
