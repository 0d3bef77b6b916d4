"""The gate of `kernels.convolution`. Its layers are narrow, so each lane takes an edge of its own."""

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.kernels.convolution import MIDDLE, Gate
from fullpoint_core.kernels.cpu.arrays import empty, padded, zeros
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel, split
from fullpoint_core.kernels.cpu.exponential import exp
from fullpoint_core.kernels.cpu.simd import LANES, fma, maximum, relu, run_at, runs, splat, where

_TILE_EDGES = 128
_WORTH_A_THREAD = 256  # vectors


def forward(descriptors: Tensor, gate: Gate) -> Tensor:
    """(D, E) → (Cm, E), with spare columns up to a whole vector."""
    inputs, weights = padded(descriptors), _arrays(gate)
    gates, spans = empty(MIDDLE, inputs.shape[1]), _spans(inputs)
    hidden = empty(len(spans), len(gate.mix), _TILE_EDGES)
    in_parallel(lambda t: _forward(gates, inputs, weights, *spans[t], hidden[t]), len(spans))
    return torch.from_numpy(gates)


def backward(grad: Tensor, gates: Tensor, descriptors: Tensor, gate: Gate) -> Gate:
    """The gradients of the gate's weights. Uses up `grad`."""
    inputs, spans = (padded(grad), padded(gates), padded(descriptors), _arrays(gate)), _spans(gates)
    shares = [zeros(len(spans), *weight.shape, LANES) for weight in gate]
    hidden = empty(len(spans), 2, len(gate.mix), _TILE_EDGES)
    in_parallel(
        lambda t: _backward(tuple(share[t] for share in shares), *inputs, *spans[t], *hidden[t]), len(spans)
    )
    return Gate(*(torch.from_numpy(share).sum((0, -1)) for share in shares))


def _arrays(gate: Gate) -> tuple[np.ndarray, ...]:
    return tuple(weight.detach().contiguous().numpy() for weight in gate)


def _spans(x: np.ndarray | Tensor) -> list[tuple[int, int]]:
    return [(first * LANES, last * LANES) for first, last in split(x.shape[1] // LANES, _WORTH_A_THREAD)]


@kernel
def _affine(
    out: np.ndarray, at: int, weight: np.ndarray, bias: np.ndarray, x: np.ndarray, start: int, count: int
) -> None:
    """`count` columns of out, from `at` = weight @ those of x, from `start`, + bias."""
    for e in range(0, count, LANES):
        for row in range(0, len(weight), 4):  # four sums at once hide the latency of each
            a, b, c, d = splat(bias[row]), splat(bias[row + 1]), splat(bias[row + 2]), splat(bias[row + 3])
            for k in range(weight.shape[1]):
                value = x[k][run_at(start + e)]
                a, b = fma(value, weight[row, k], a), fma(value, weight[row + 1, k], b)
                c, d = fma(value, weight[row + 2, k], c), fma(value, weight[row + 3, k], d)
            here = run_at(at + e)
            out[row][here], out[row + 1][here], out[row + 2][here], out[row + 3][here] = a, b, c, d


@kernel
def _fill_hidden(hidden: np.ndarray, descriptors: np.ndarray, gate: tuple, start: int, count: int) -> None:
    _affine(hidden, 0, gate[0], gate[1], descriptors, start, count)
    for h in range(len(hidden)):
        for e in runs(count):
            hidden[h][e] = relu(hidden[h][e])


@kernel
def _forward(
    gates: np.ndarray, descriptors: np.ndarray, gate: tuple, start: int, stop: int, hidden: np.ndarray
) -> None:
    for first in range(start, stop, _TILE_EDGES):
        count = min(_TILE_EDGES, stop - first)
        _fill_hidden(hidden, descriptors, gate, first, count)
        _affine(gates, first, gate[2], gate[3], hidden, 0, count)
        for edge in range(first, first + count, LANES):
            e, top, total = run_at(edge), splat(-np.inf), splat(0.0)
            for m in range(MIDDLE):
                top = maximum(gates[m][e], top)
            for m in range(MIDDLE):
                gates[m][e] = exp(gates[m][e] - top)
                total += gates[m][e]
            share = 1 / total
            for m in range(MIDDLE):
                gates[m][e] = gates[m][e] * share


@kernel
def _add_gradients(
    weight: np.ndarray, bias: np.ndarray, grad: np.ndarray, at: int, x: np.ndarray, start: int, count: int
) -> None:
    """Those of `_affine`, with a partial sum in each lane."""
    lanes = run_at(0)
    for row in range(len(weight)):
        total = splat(0.0)
        for e in range(0, count, LANES):
            total += grad[row][run_at(at + e)]
        bias[row][lanes] += total
        for k in range(weight.shape[1]):
            total = splat(0.0)
            for e in range(0, count, LANES):
                total = fma(grad[row][run_at(at + e)], x[k][run_at(start + e)], total)
            weight[row, k][lanes] += total


@kernel
def _backward(
    shares: tuple,
    grad: np.ndarray,
    gates: np.ndarray,
    descriptors: np.ndarray,
    gate: tuple,
    start: int,
    stop: int,
    hidden: np.ndarray,
    grad_hidden: np.ndarray,
) -> None:
    score = gate[2]
    for first in range(start, stop, _TILE_EDGES):
        count = min(_TILE_EDGES, stop - first)
        _fill_hidden(hidden, descriptors, gate, first, count)
        for edge in range(0, count, LANES):
            e, own, mean = run_at(first + edge), run_at(edge), splat(0.0)
            for m in range(MIDDLE):
                mean = fma(grad[m][e], gates[m][e], mean)
            for m in range(MIDDLE):  # through the softmax
                grad[m][e] = (grad[m][e] - mean) * gates[m][e]
            for h in range(len(hidden)):
                total = splat(0.0)
                for m in range(MIDDLE):
                    total = fma(grad[m][e], score[m, h], total)
                grad_hidden[h][own] = where(hidden[h][own] > 0, total, 0)
        _add_gradients(shares[0], shares[1], grad_hidden, 0, descriptors, first, count)
        _add_gradients(shares[2], shares[3], grad, first, hidden, 0, count)
