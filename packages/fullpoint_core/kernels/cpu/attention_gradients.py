"""The backward passes of `kernels.attention`, in the order that they run."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.attention import Operands
from fullpoint_core.kernels.cpu.arrays import added_up, empty, padded, whole_vectors, zeros
from fullpoint_core.kernels.cpu.attention import Points, across_a_vector, activate, points_of, weigh
from fullpoint_core.kernels.cpu.code import (
    Code,
    CodeGradients,
    Gradient,
    Tile,
    encode_backward,
    prepare,
    tiles,
)
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.graph import Scatter, over_spans
from fullpoint_core.kernels.cpu.matmul import Matrix, accumulate, matrix, multiply
from fullpoint_core.kernels.cpu.norm import add_sums
from fullpoint_core.kernels.cpu.simd import LANES, fma, run_at, runs, splat, where
from fullpoint_core.kernels.norm import OFFSET, SCALE, SHIFT, SLOPE


class State(NamedTuple):
    """What the three passes share."""

    points: Points
    grad_points: Points  # its `near` holds the scatter's rows
    grad_out: np.ndarray  # (N, C)
    delta: np.ndarray  # (edges, C)
    squeezed: np.ndarray  # (edges, Cm)
    weights: np.ndarray  # (edges, Cm), from the first pass
    grad_squeezed: np.ndarray  # (edges, Cm): after its BN from the first pass, before it from the second


class AttentionGradients:
    def __init__(
        self, operands: Operands, edges: Edges, half: bool, grad: Tensor, delta: Tensor, squeezed: Tensor
    ) -> None:
        self.operands, self.edges, self.scatter = operands, edges, Scatter.of(edges)
        (self.middle, channels), narrow = operands.squeeze.shape, whole_vectors(squeezed.shape[1])
        self.code = prepare(operands.code, edges, half, operands.code.decode)
        self.unsqueezer = matrix(operands.squeeze, half and self.middle >= LANES)
        self.tiles = tiles(self.code, edges, channels, narrow)
        self.grad_qkv = self.scatter.zeros(3 * channels)
        self.grad_score = zeros(len(self.tiles), self.middle, narrow)
        self.grad_squeeze = zeros(len(self.tiles), self.middle, channels)
        self.state = State(
            points_of(padded(operands.qkv), self.code.graph.near),
            points_of(self.grad_qkv, self.scatter.targets.near),
            padded(grad),
            delta.numpy(),
            squeezed.numpy(),
            empty(edges.count, narrow),
            empty(edges.count, narrow),
        )

    def blend(self, second: Tensor) -> Tensor:
        """The sums for the second BN's gradient."""
        score = across_a_vector(self.operands.score)
        inputs = padded(second), matrix(score.T, False), matrix(score, False)
        return self._sums(_blend_pass, self.grad_score, *inputs)[:, : self.middle]

    def squeeze(self, first: Tensor, second: Tensor) -> Tensor:
        """The sums for the first BN's gradient."""
        return self._sums(_squeeze_pass, self.grad_squeeze, padded(first), padded(second), self.unsqueezer)

    def encode(self, first: Tensor) -> Operands:
        """The gradient of every operand."""
        grad_code = CodeGradients(self.operands.code, self.edges, self.code)
        inputs = self.state, padded(first), self.unsqueezer, self.code
        over_spans(self.edges, lambda t, *span: _encode_pass(grad_code[t], *inputs, *span, self.tiles[t]))
        grad_score = self.grad_score.reshape(len(self.tiles), self.middle, -1, self.middle).sum((0, 2)).T
        return Operands(
            self.scatter.collect(self.grad_qkv),
            added_up(self.grad_squeeze),
            torch.from_numpy(grad_score),
            grad_code.total(),
        )

    def _sums(self, step: Any, grad_weight: np.ndarray, *inputs: Any) -> Tensor:
        sums = np.zeros((len(self.tiles), 2, grad_weight.shape[2]))
        over_spans(
            self.edges,
            lambda t, *span: step(sums[t], grad_weight[t], self.state, *inputs, *span, self.tiles[t]),
        )
        return torch.from_numpy(sums.sum(0))


@kernel
def _logit_gradients(out: np.ndarray, weights: np.ndarray, state: State, i: int) -> None:
    """For the K edges of point i. Also keeps their weights, and scatters the gradient of the values."""
    neighbours, middle = weights.shape
    grad_out, delta = state.grad_out[i], state.delta[i * neighbours :]
    for start in range(0, middle, LANES):
        m, expected = run_at(start), splat(0.0)
        for n in range(neighbours):
            v, grad_v = (
                state.points.v[state.points.near[i, n]],
                state.grad_points.v[state.grad_points.near[i, n]],
            )
            weight, code, grad_weight = weights[n][m], delta[n], splat(0.0)
            for group in range(start, len(grad_out), middle):
                c = run_at(group)
                grad_weight = fma(grad_out[c], v[c] + code[c], grad_weight)
                grad_v[c] = fma(grad_out[c], weight, grad_v[c])
            out[n][m], state.weights[i * neighbours + n][m] = grad_weight, weight
            expected = fma(weight, grad_weight, expected)
        for n in range(neighbours):
            out[n][m] = weights[n][m] * (out[n][m] - expected)  # through the softmax


@kernel
def _blend_pass(
    sums: np.ndarray,
    grad_score: np.ndarray,
    state: State,
    norm: np.ndarray,
    score: Matrix,
    unscore: Matrix,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    neighbours = state.points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        squeezed = state.squeezed[first * neighbours : last * neighbours]
        grad = state.grad_squeezed[first * neighbours : last * neighbours]
        active, grad_logits = tile.narrow[0][: len(grad)], tile.narrow[2][: len(grad)]
        weigh(squeezed, norm, score, neighbours, tile)
        for i in range(first, last):
            edge = (i - first) * neighbours
            _logit_gradients(grad_logits[edge:], tile.narrow[1][edge : edge + neighbours], state, i)
        accumulate(grad_score, active, grad_logits, False, tile.room)
        multiply(grad, grad_logits, unscore, tile.room)
        for edge in range(len(grad)):
            for m in runs(grad.shape[1]):
                grad[edge][m] = where(active[edge][m] > 0, grad[edge][m], 0)
        add_sums(sums, grad, squeezed)


@kernel
def _squeeze_pass(
    sums: np.ndarray,
    grad_squeeze: np.ndarray,
    state: State,
    first_norm: np.ndarray,
    second_norm: np.ndarray,
    unsqueeze: Matrix,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    points, neighbours = state.points, state.points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        grad = state.grad_squeezed[first * neighbours : last * neighbours]
        squeezed, delta = state.squeezed[first * neighbours :], state.delta[first * neighbours :]
        active, grad_active = tile.active[: len(grad)], tile.wide[: len(grad)]
        for m in runs(grad.shape[1]):
            scale, slope, offset = second_norm[SCALE][m], second_norm[SLOPE][m], second_norm[OFFSET][m]
            for edge in range(len(grad)):
                grad[edge][m] = fma(grad[edge][m], scale, fma(squeezed[edge][m], slope, offset))
        activate(active, delta, points, first_norm, first, last)
        accumulate(grad_squeeze, grad, active, unsqueeze.half, tile.room)
        multiply(grad_active, grad, unsqueeze, tile.room)
        for i in range(first, last):
            for c in runs(active.shape[1]):
                q = points.q[i][c]
                total = products = splat(0.0)
                for n in range(neighbours):
                    edge = (i - first) * neighbours + n
                    part = where(active[edge][c] > 0, grad_active[edge][c], 0)
                    total, products = (
                        total + part,
                        fma(part, points.k[points.near[i, n]][c] - q + delta[edge][c], products),
                    )
                sums[0][c] += total
                sums[1][c] += products


@kernel
def _relation_gradients(rows: np.ndarray, state: State, norm: np.ndarray, i: int) -> None:
    """Turn `rows` from the gradient of relu(BN r) into that of δ, for the K edges of point i."""
    points, grads, neighbours, middle = state.points, state.grad_points, len(rows), state.weights.shape[1]
    delta, weights = state.delta[i * neighbours :], state.weights[i * neighbours :]
    for group in range(0, rows.shape[1], middle):
        for start in range(0, middle, LANES):
            m, c, total = run_at(start), run_at(group + start), splat(0.0)
            scale, shift, slope, offset = norm[SCALE][c], norm[SHIFT][c], norm[SLOPE][c], norm[OFFSET][c]
            q, grad_out = points.q[i][c], state.grad_out[i][c]
            for n in range(neighbours):
                r = points.k[points.near[i, n]][c] - q + delta[n][c]
                grad_r = fma(where(fma(r, scale, shift) > 0, rows[n][c], 0), scale, fma(r, slope, offset))
                grads.k[grads.near[i, n]][c] += grad_r
                total -= grad_r
                rows[n][c] = fma(weights[n][m], grad_out, grad_r)
            grads.q[i][c] = total


@kernel
def _encode_pass(
    grad_code: Gradient,
    state: State,
    norm: np.ndarray,
    unsqueeze: Matrix,
    code: Code,
    start: int,
    stop: int,
    tile: Tile,
) -> None:
    neighbours = state.points.near.shape[1]
    for first in range(start, stop, tile.centres):
        last = min(first + tile.centres, stop)
        rows = tile.wide[: (last - first) * neighbours]
        multiply(rows, state.grad_squeezed[first * neighbours :], unsqueeze, tile.room)
        for i in range(first, last):
            _relation_gradients(rows[(i - first) * neighbours :][:neighbours], state, norm, i)
        encode_backward(grad_code, rows, code, first, last, tile)
