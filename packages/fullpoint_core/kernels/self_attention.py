"""softmax(scale · Q Kᵀ) V within each cloud and head, on the CPU, for one tile of queries at a time.

A tile's scores are used and dropped, and the backward pass makes them again from each row's maximum and sum.
The plain definition is `layers.self_attention.attend_plainly`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fullpoint_core.errors import InputError
from fullpoint_core.kernels.cpu.arrays import empty, padded, whole_vectors, zeros
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel, split
from fullpoint_core.kernels.cpu.exponential import exp
from fullpoint_core.kernels.cpu.matmul import (
    HAS_BFLOAT16,
    Matrix,
    Spare,
    accumulate,
    multiply,
    pack,
    pack_columns,
    spare,
)
from fullpoint_core.kernels.cpu.simd import LANES, fma, highest_lane, maximum, run_at, runs, splat
from fullpoint_core.precision import mixed_precision

TILE_QUERIES = 128


def attend(qkv: Tensor, narrow: int, sizes: Sequence[int], scale: float) -> Tensor:
    """(N, heads, 2 · narrow + wide) float32 → (N, heads, wide). Both widths are whole vectors."""
    starts = np.cumsum([0, *sizes])
    if starts[-1] != len(qkv):  # the kernels trust the sizes
        raise InputError(f"There are features for {len(qkv)} points, and the clouds have {starts[-1]}.")
    return _Attend.apply(
        qkv, Setting(starts, narrow, np.float32(scale), HAS_BFLOAT16 and mixed_precision(qkv))
    )


class Setting(NamedTuple):
    starts: np.ndarray  # (B + 1,) where each cloud's rows begin
    narrow: int  # the width of queries and keys
    scale: np.float32
    half: bool


class Arrays(NamedTuple):
    """(N, heads, width) each, or their gradients."""

    q: np.ndarray
    k: np.ndarray
    v: np.ndarray
    out: np.ndarray


class Room(NamedTuple):
    """One thread's scratch, for clouds of up to n points."""

    turned: np.ndarray  # (2, n / 16, width, 16) Kᵀ and Vᵀ, packed for products
    upright: np.ndarray  # (width / 16, n, 16) V or K, likewise
    copy: np.ndarray  # (n, width)
    block: np.ndarray  # (width, 16)
    scores: np.ndarray  # (2, tile, n) attention weights, and their gradients
    lanes: np.ndarray  # (16,)
    spare: Spare


def _room(points: int, width: int) -> Room:
    return Room(
        turned=empty(2, points // LANES, width, LANES),
        upright=empty(width // LANES, points, LANES),
        copy=empty(points, width),
        block=empty(width, LANES),
        scores=empty(2, TILE_QUERIES, points + LANES),  # rows 2ⁿ bytes apart would share a set of the cache
        lanes=empty(LANES),
        spare=spare(TILE_QUERIES, max(points, width)),
    )


def _arrays(qkv: Tensor, out: Tensor, setting: Setting) -> Arrays:
    q, k, v = np.split(padded(qkv), [setting.narrow, 2 * setting.narrow], 2)
    return Arrays(q, k, v, padded(out))


def _over_heads(step: Callable[..., None], setting: Setting, arrays: Arrays, *others: Any) -> None:
    """Share out the heads of all clouds. Each is one thread's alone, so no sum depends on their number."""
    spans = split((len(setting.starts) - 1) * arrays.q.shape[1])
    points, width = int(np.diff(setting.starts).max()), max(arrays.q.shape[2], arrays.v.shape[2])
    rooms = [_room(whole_vectors(points), width) for _ in spans]
    in_parallel(lambda t: step(arrays, *others, setting, *spans[t], rooms[t]), len(spans))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, setting: Setting) -> Tensor:
        (points, heads, width), sizes = qkv.shape, np.diff(setting.starts)
        out = torch.from_numpy(empty(points, heads, width - 2 * setting.narrow))
        # For each head of each cloud, every query's highest score, and 1 / Σ of its exponentials.
        ctx.setting, ctx.softmax = setting, empty(len(sizes) * heads, int(sizes.max()), 2)
        _over_heads(_forward, setting, _arrays(qkv, out, setting), ctx.softmax)
        ctx.save_for_backward(qkv, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (qkv, out), setting = ctx.saved_tensors, ctx.setting
        grad_qkv = torch.from_numpy(zeros(*qkv.shape))
        _over_heads(
            _backward, setting, _arrays(qkv, out, setting), _arrays(grad_qkv, grad, setting), ctx.softmax
        )
        return grad_qkv, None


@kernel
def _head(arrays: Arrays, setting: Setting, job: int) -> Arrays:
    """One head of one cloud: (N, heads, C) → (n, C)."""
    cloud, head = divmod(job, arrays.q.shape[1])
    rows = slice(setting.starts[cloud], setting.starts[cloud + 1])
    return Arrays(arrays.q[rows, head], arrays.k[rows, head], arrays.v[rows, head], arrays.out[rows, head])


@kernel
def _upright(x: np.ndarray, half: bool, room: Room) -> Matrix:
    """(n, C) as the right-hand side of a product."""
    strips = room.upright[: x.shape[1] // LANES, : (len(x) + 1) // 2 if half else len(x)]
    pack(strips, x, half)
    return Matrix(strips, half)


@kernel
def _turned(x: np.ndarray, which: int, half: bool, room: Room) -> Matrix:
    """xᵀ, likewise. Zeros fill the last strip."""
    count, width = -(-len(x) // LANES), x.shape[1]
    for row in range(count * LANES):
        for c in runs(width):
            room.copy[row][c] = x[row][c] if row < len(x) else splat(0.0)
    strips = room.turned[which][:count, : width // 2 if half else width]
    pack_columns(strips, room.copy, room.block[:width], half)
    return Matrix(strips, half)


@kernel
def _fill_scores(scores: np.ndarray, q: np.ndarray, keys: Matrix, points: int, room: Room) -> None:
    """Q Kᵀ for a tile of queries, with −∞ past the last key."""
    multiply(scores, q, keys, room.spare)
    for row in range(len(scores)):
        for column in range(points, scores.shape[1]):
            scores[row, column] = -np.inf


@kernel
def _total(vector: Any, room: Room) -> Any:
    room.lanes[run_at(0)] = vector
    return room.lanes.sum()


@kernel
def _forward(
    arrays: Arrays, softmax: np.ndarray, setting: Setting, start: int, stop: int, room: Room
) -> None:
    for job in range(start, stop):
        q, k, v, out = _head(arrays, setting, job)
        keys, values = _turned(k, 0, setting.half, room), _upright(v, setting.half, room)
        for first in range(0, len(q), TILE_QUERIES):
            result, kept = out[first : first + TILE_QUERIES], softmax[job, first:]
            weights = room.scores[0][: len(result), : len(keys.strips) * LANES]
            _fill_scores(weights, q[first:], keys, len(k), room)
            for i in range(len(weights)):
                row, tops, totals = weights[i], splat(-np.inf), splat(0.0)
                for c in runs(len(row)):
                    tops = maximum(row[c], tops)
                top = highest_lane(tops)
                for c in runs(len(row)):
                    row[c] = exp((row[c] - top) * setting.scale)
                    totals += row[c]
                kept[i, 0], kept[i, 1] = top, 1 / _total(totals, room)
            multiply(result, weights, values, room.spare)
            for i in range(len(result)):
                for c in runs(result.shape[1]):
                    result[i][c] = result[i][c] * kept[i, 1]


@kernel
def _backward(
    arrays: Arrays, grads: Arrays, softmax: np.ndarray, setting: Setting, start: int, stop: int, room: Room
) -> None:
    half = setting.half
    for job in range(start, stop):
        q, k, v, out = _head(arrays, setting, job)
        grad_q, grad_k, grad_v, grad_out = _head(grads, setting, job)
        keys, values = _turned(k, 0, half, room), _turned(v, 1, half, room)
        upright_keys = _upright(k, half, room)
        for first in range(0, len(q), TILE_QUERIES):
            tile = slice(first, first + TILE_QUERIES)
            result, grad, kept = out[tile], grad_out[tile], softmax[job, first:]
            weights = room.scores[0][: len(result), : len(keys.strips) * LANES]
            grad_scores = room.scores[1][: len(result), : weights.shape[1]]
            _fill_scores(weights, q[tile], keys, len(k), room)
            multiply(grad_scores, grad, values, room.spare)
            for i in range(len(weights)):
                products = splat(0.0)
                for c in runs(grad.shape[1]):
                    products = fma(grad[i][c], result[i][c], products)
                mean, top, share = _total(products, room), kept[i, 0], kept[i, 1]  # Σ_j w_j · dw_j = do · o
                row, grad_row = weights[i], grad_scores[i]
                for c in runs(len(row)):
                    weight = exp((row[c] - top) * setting.scale) * share
                    row[c], grad_row[c] = weight, weight * (grad_row[c] - mean) * setting.scale
            multiply(grad_q[tile], grad_scores, upright_keys, room.spare)
            accumulate(grad_k, grad_scores, q[tile], half, room.spare)
            accumulate(grad_v, weights, grad, half, room.spare)
