"""relu(BN(x) + residual) in two passes each way. The plain definition is `layers.dense.Norm`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from fullpoint_core.kernels.cpu.arrays import empty, padded
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel, split
from fullpoint_core.kernels.cpu.simd import fma, relu, runs, splat, where, widened
from fullpoint_core.kernels.norm import OFFSET, SCALE, SHIFT, SLOPE, FoldedNorm

_TILE_ROWS = 32
_WORTH_A_THREAD = 1 << 16  # numbers


def normalise(x: Tensor, norm: nn.BatchNorm1d, residual: Tensor | None) -> Tensor:
    """(N, C) float32 → (N, C)."""
    return _Normalise.apply(x, residual, norm.weight, norm.bias, norm)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, residual: Tensor | None, gamma: Tensor, beta: Tensor, norm: Any
    ) -> Tensor:
        rows, out = padded(x), empty(*x.shape)
        ctx.norm = FoldedNorm(norm, _summed(_sum_inputs, rows) if norm.training else None, len(x))
        extra = rows[:0] if residual is None else padded(residual)
        _over_rows(_forward, out, rows, extra, ctx.norm.table.numpy())
        result = torch.from_numpy(out)
        ctx.save_for_backward(x, result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, out = map(padded, ctx.saved_tensors)
        grad_out, grad_x, has_residual = padded(grad), empty(*grad.shape), ctx.needs_input_grad[1]
        grad_residual = empty(len(rows) * has_residual, rows.shape[1])
        grad_gamma, grad_beta, _ = ctx.norm.backward(_summed(_sum_gradients, grad_out, rows, out))
        _over_rows(_backward, grad_x, grad_residual, grad_out, rows, out, ctx.norm.table.numpy())
        grads = torch.from_numpy(grad_x), torch.from_numpy(grad_residual) if has_residual else None
        return *grads, grad_gamma, grad_beta, None


def _spans(rows: np.ndarray) -> list[tuple[int, int]]:
    return split(len(rows), max(1, _WORTH_A_THREAD // rows.shape[1]))


def _over_rows(step: Callable[..., None], *arrays: np.ndarray) -> None:
    spans = _spans(arrays[0])
    in_parallel(lambda t: step(*arrays, *spans[t]), len(spans))


def _summed(step: Callable[..., None], *arrays: np.ndarray) -> Tensor:
    spans = _spans(arrays[0])
    sums = np.zeros((len(spans), 2, arrays[0].shape[1]))
    in_parallel(lambda t: step(sums[t], *arrays, *spans[t]), len(spans))
    return torch.from_numpy(sums.sum(0))


@kernel
def add_sums(sums: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Add Σ x and Σ x · y over a tile's rows to float64 totals, in which a large mean hides no variance."""
    for c in runs(x.shape[1]):
        total, products = sums[0][c], sums[1][c]
        for row in range(len(x)):
            value = widened(x[row][c])
            total, products = total + value, products + value * y[row][c]
        sums[0][c], sums[1][c] = total, products


@kernel
def _sum_inputs(sums: np.ndarray, x: np.ndarray, start: int, stop: int) -> None:
    for first in range(start, stop, _TILE_ROWS):
        rows = x[first : min(first + _TILE_ROWS, stop)]
        add_sums(sums, rows, rows)


@kernel
def _forward(
    out: np.ndarray, x: np.ndarray, residual: np.ndarray, norm: np.ndarray, start: int, stop: int
) -> None:
    for row in range(start, stop):
        for c in runs(x.shape[1]):
            y = fma(x[row][c], norm[SCALE][c], norm[SHIFT][c])
            out[row][c] = relu(y + residual[row][c] if len(residual) else y)


@kernel
def _sum_gradients(
    sums: np.ndarray, grad: np.ndarray, x: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for first in range(start, stop, _TILE_ROWS):
        for c in runs(x.shape[1]):
            total = products = splat(0.0)
            for row in range(first, min(first + _TILE_ROWS, stop)):
                part = where(out[row][c] > 0, grad[row][c], 0)
                total, products = total + part, fma(part, x[row][c], products)
            sums[0][c] += total
            sums[1][c] += products


@kernel
def _backward(
    grad_x: np.ndarray,
    grad_residual: np.ndarray,
    grad: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    norm: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for c in runs(x.shape[1]):
            part = where(out[row][c] > 0, grad[row][c], 0)
            grad_x[row][c] = fma(part, norm[SCALE][c], fma(x[row][c], norm[SLOPE][c], norm[OFFSET][c]))
            if len(grad_residual):
                grad_residual[row][c] = part
