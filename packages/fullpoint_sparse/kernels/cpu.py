"""`portable`'s two passes with the gather, the product and the scatter fused on cache-sized tiles.

Each number is summed by one thread, in an order that the inputs alone decide, so any number of threads gives
the same bits. Kernels here call only their own file and the core's, which is what their cache key covers.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fullpoint_core.kernels.cpu.arrays import empty, padded, scratch, trimmed
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel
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
from fullpoint_core.kernels.cpu.simd import LANES, runs, splat
from fullpoint_sparse.kernels.pairs import Pairs

TILE_TARGETS = 1024  # these rows and their sources stay in the cache while every offset visits them
TILE_PAIRS = 64
_WORTH_A_THREAD = 1 << 20  # multiplications


class _Lists(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    starts: np.ndarray


class _Room(NamedTuple):
    """One thread's tiles."""

    left: np.ndarray  # (TILE_PAIRS, inputs)
    right: np.ndarray  # (TILE_PAIRS, outputs)
    turned: np.ndarray  # (inputs, 16)
    weight: Matrix
    spare: Spare


def _room(inputs: int, outputs: int, half: int) -> _Room:
    return _Room(
        empty(TILE_PAIRS, inputs),
        empty(TILE_PAIRS, outputs),
        empty(inputs, LANES),
        Matrix(empty(outputs // LANES, inputs // 2 if half else inputs, LANES), bool(half)),
        spare(TILE_PAIRS, max(inputs, outputs)),
    )


def convolve(x: Tensor, weight: Tensor, pairs: Pairs, rows: int, half: bool = False) -> Tensor:
    width, turned = weight.shape[2], not weight.is_contiguous()  # the backward pass gives a transposed view
    inputs = padded(x)
    weights = _padded_matrices(weight.mT if turned else weight)
    out = empty(rows, weights.shape[1 if turned else 2])
    lists, rooms = _lists(pairs), _rooms(pairs, inputs, out, half)
    edges = [rows * part // len(rooms) for part in range(len(rooms) + 1)]
    in_parallel(
        lambda t: _convolve(out, inputs, weights, turned, lists, *edges[t : t + 2], rooms[t]), len(rooms)
    )
    return trimmed(torch.from_numpy(out), width)


def weight_gradient(x: Tensor, grad: Tensor, pairs: Pairs, half: bool = False) -> Tensor:
    inputs, grads = padded(x), padded(grad)
    out = empty(len(pairs.starts) - 1, inputs.shape[1], grads.shape[1])
    lists, rooms = _lists(pairs), _rooms(pairs, inputs, grads, half)
    # Threads share out the rows of all offsets' matrices, 16 at a time, by how many pairs each sums.
    work = np.repeat(np.diff(lists.starts) + 1, inputs.shape[1] // LANES).cumsum()
    edges = LANES * np.searchsorted(work, np.linspace(0, work[-1], len(rooms) + 1), side="right")
    in_parallel(
        lambda t: _weight_gradient(out, inputs, grads, lists, *edges[t : t + 2], rooms[t]), len(rooms)
    )
    return torch.from_numpy(out)[:, : x.shape[1], : grad.shape[1]]


def _padded_matrices(weight: Tensor) -> np.ndarray:
    missing = -weight.shape[1] % LANES
    return padded(F.pad(weight, (0, 0, 0, missing)) if missing else weight)


def _lists(pairs: Pairs) -> _Lists:
    return _Lists(
        pairs.sources.contiguous().numpy(), pairs.targets.contiguous().numpy(), pairs.bounds.numpy()
    )


def _rooms(pairs: Pairs, left: np.ndarray, right: np.ndarray, half: bool) -> list[_Room]:
    inputs, outputs, threads = left.shape[1], right.shape[1], torch.get_num_threads()
    busy = max(1, pairs.starts[-1] * inputs * outputs // _WORTH_A_THREAD)
    return scratch(_room, threads, inputs, outputs, half and HAS_BFLOAT16)[:busy]


@kernel
def _first_pair(lists: _Lists, offset: int, target: int) -> int:
    """Where this offset's pairs reach `target`."""
    low, high = lists.starts[offset], lists.starts[offset + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if lists.targets[middle] < target else (low, middle)
    return low


@kernel
def _gather(tile: np.ndarray, x: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        row = x[rows[i]]
        for c in runs(x.shape[1]):
            tile[i][c] = row[c]


@kernel
def _clear(rows: np.ndarray) -> None:
    for i in range(len(rows)):
        for c in runs(rows.shape[1]):
            rows[i][c] = splat(0.0)


@kernel
def _convolve(
    out: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    turned: bool,
    lists: _Lists,
    start: int,
    stop: int,
    room: _Room,
) -> None:
    for first in range(start, stop, TILE_TARGETS):
        last = min(first + TILE_TARGETS, stop)
        _clear(out[first:last])
        for offset in range(len(weights)):
            begin, end = _first_pair(lists, offset, first), _first_pair(lists, offset, last)
            if begin == end:
                continue
            # Packed anew for each tile, which spares a second copy of all the weights.
            if turned:
                pack_columns(room.weight.strips, weights[offset], room.turned, room.weight.half)
            else:
                pack(room.weight.strips, weights[offset], room.weight.half)
            for pair in range(begin, end, TILE_PAIRS):
                count = min(TILE_PAIRS, end - pair)
                _gather(room.left, x, lists.sources[pair : pair + count])
                multiply(room.right[:count], room.left, room.weight, room.spare)
                for i in range(count):
                    row = out[lists.targets[pair + i]]
                    for c in runs(len(row)):
                        row[c] += room.right[i][c]


@kernel
def _weight_gradient(
    out: np.ndarray, x: np.ndarray, grad: np.ndarray, lists: _Lists, start: int, stop: int, room: _Room
) -> None:
    """The rows from `start` to `stop`, counted through the matrices of all offsets."""
    inputs = x.shape[1]
    for first in range(0, max(1, len(grad)), TILE_TARGETS):
        for offset in range(start // inputs, -(-stop // inputs)):
            low, high = max(start - offset * inputs, 0), min(stop - offset * inputs, inputs)
            if first == 0:
                _clear(out[offset][low:high])
            end = _first_pair(lists, offset, first + TILE_TARGETS)
            for pair in range(_first_pair(lists, offset, first), end, TILE_PAIRS):
                count = min(TILE_PAIRS, end - pair)
                _gather(room.left, x[:, low:high], lists.sources[pair : pair + count])
                _gather(room.right, grad, lists.targets[pair : pair + count])
                accumulate(
                    out[offset][low:high], room.left[:count], room.right[:count], room.weight.half, room.spare
                )
