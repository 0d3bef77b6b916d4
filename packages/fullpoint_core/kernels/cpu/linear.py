"""`torch.nn.functional.linear` on the tile products, which outrun BLAS on tall, narrow matrices."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fullpoint_core.kernels.cpu.arrays import added_up, empty, padded, scratch, trimmed, zeros
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel, split
from fullpoint_core.kernels.cpu.matmul import Matrix, Spare, accumulate, matrix, multiply, spare
from fullpoint_core.kernels.cpu.simd import runs, splat
from fullpoint_core.precision import mixed_precision

TILE_ROWS = 128
_WORTH_A_THREAD = 16  # rows


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """(N, inputs) float32 → (N, outputs) float32."""
    return _Linear.apply(x, weight, bias, mixed_precision(x))


def product(x: np.ndarray, weight: Matrix, bias: np.ndarray) -> np.ndarray:
    """x @ weight + bias, with the zero columns that fill the last vector."""
    out, spans = empty(len(x), len(bias)), split(len(x), _WORTH_A_THREAD)
    rooms = scratch(spare, len(spans), TILE_ROWS, x.shape[1])
    in_parallel(lambda t: _forward(out, x, weight, bias, *spans[t], rooms[t]), len(spans))
    return out


def gradients(grad: np.ndarray, x: np.ndarray, weight: Matrix) -> tuple[Tensor, Tensor, Tensor]:
    """grad @ weight, gradᵀ @ x and Σ grad: the gradients of a linear layer's input, weight and bias."""
    spans, outputs, inputs = split(len(x), _WORTH_A_THREAD), grad.shape[1], x.shape[1]
    grad_x, grad_weight, grad_bias = (
        empty(*x.shape),
        zeros(len(spans), outputs, inputs),
        zeros(len(spans), outputs),
    )
    rooms = scratch(spare, len(spans), TILE_ROWS, max(inputs, outputs))
    in_parallel(
        lambda t: _backward(grad_x, grad_weight[t], grad_bias[t], grad, x, weight, *spans[t], rooms[t]),
        len(spans),
    )
    return torch.from_numpy(grad_x), added_up(grad_weight), added_up(grad_bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, half: bool) -> Tensor:
        ctx.half = half
        ctx.save_for_backward(x, weight)
        shift = padded(weight.new_zeros(len(weight)) if bias is None else bias)
        return trimmed(torch.from_numpy(product(padded(x), matrix(weight.T, half), shift)), len(weight))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        outputs, inputs = weight.shape
        grad_x, grad_weight, grad_bias = gradients(padded(grad), padded(x), matrix(weight, ctx.half))
        has_bias = ctx.needs_input_grad[2]
        return (
            grad_x[:, :inputs],
            grad_weight[:outputs, :inputs],
            grad_bias[:outputs] if has_bias else None,
            None,
        )


@kernel
def _forward(
    out: np.ndarray, x: np.ndarray, weight: Matrix, bias: np.ndarray, start: int, stop: int, room: Spare
) -> None:
    for first in range(start, stop, TILE_ROWS):
        rows = out[first : min(first + TILE_ROWS, stop)]
        multiply(rows, x[first:], weight, room)
        for row in range(len(rows)):
            for c in runs(len(bias)):
                rows[row][c] += bias[c]


@kernel
def _backward(
    grad_x: np.ndarray,
    grad_weight: np.ndarray,
    grad_bias: np.ndarray,
    grad: np.ndarray,
    x: np.ndarray,
    weight: Matrix,
    start: int,
    stop: int,
    room: Spare,
) -> None:
    for first in range(start, stop, TILE_ROWS):
        last = min(first + TILE_ROWS, stop)
        multiply(grad_x[first:last], grad[first:last], weight, room)
        accumulate(grad_weight, grad[first:last], x[first:last], weight.half, room)
        for c in runs(len(grad_bias)):
            total = splat(0.0)
            for row in range(first, last):
                total += grad[row][c]
            grad_bias[c] += total
