"""`portable`'s two passes in Triton, each in one launch. They add with atomics, so their last bits vary."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.kernels.gpu import launch
from fullpoint_core.kernels.gpu.tiles import add, block, load, product
from fullpoint_sparse.kernels.pairs import Pairs

TILES_IN_A_SUM = 8  # that a program adds up before its atomic add to a weight's gradient


@dataclass(frozen=True)
class Sizes:
    """All that a kernel is compiled for. Nothing here depends on the number of voxels."""

    PAIRS: tl.constexpr  # in a tile
    TILES: tl.constexpr
    IN: tl.constexpr
    OUT: tl.constexpr
    BLOCK_IN: tl.constexpr
    BLOCK_OUT: tl.constexpr
    PRODUCT: tl.constexpr  # the type of the factors


@cache
def _sizes(inputs: int, outputs: int, dtype: torch.dtype) -> Sizes:
    blocks = [
        min(64, max(launch.DOT, width & -width)) for width in (inputs, outputs)
    ]  # they divide if they can
    factors = getattr(tl, str(dtype).removeprefix("torch."))
    return Sizes(*map(tl.constexpr, (launch.TILE_ROWS, TILES_IN_A_SUM, inputs, outputs, *blocks, factors)))


def convolve(x: Tensor, weight: Tensor, pairs: Pairs, rows: int, half: bool = False) -> Tensor:
    out, dtype = x.new_zeros(rows, weight.shape[2]), launch.HALF if half else torch.float32
    sizes = _sizes(x.shape[1], out.shape[1], dtype)
    blocks = triton.cdiv(out.shape[1], sizes.BLOCK_OUT.value)
    _launch(_convolve, pairs, launch.TILE_ROWS, blocks, out, x.contiguous(), weight.contiguous(), sizes)
    return out


def weight_gradient(x: Tensor, grad: Tensor, pairs: Pairs, half: bool = False) -> Tensor:
    out = x.new_zeros(len(pairs.starts) - 1, x.shape[1], grad.shape[1])
    sizes = _sizes(x.shape[1], grad.shape[1], launch.HALF if half else torch.float32)
    blocks = triton.cdiv(x.shape[1], sizes.BLOCK_IN.value) * triton.cdiv(grad.shape[1], sizes.BLOCK_OUT.value)
    share = launch.TILE_ROWS * TILES_IN_A_SUM
    _launch(_weight_gradient, pairs, share, blocks, out, x.contiguous(), grad.contiguous(), sizes)
    return out


def _launch(kernel: Any, pairs: Pairs, share: int, blocks: int, *arguments: Any) -> None:
    """The grid's axes are shares of an offset's pairs, offsets and blocks of channels."""
    if most := max(stop - start for start, stop in pairwise(pairs.starts)):
        grid = triton.cdiv(most, share), len(pairs.starts) - 1, blocks
        with torch.cuda.device_of(pairs.sources):
            kernel[grid](pairs.sources, pairs.targets, pairs.bounds, *arguments, num_warps=4, num_stages=1)


# The two lists are views, whose alignment changes with the number of pairs.
pair_kernel = triton.jit(do_not_specialize_on_alignment=["sources", "targets"])


@triton.jit
def _tile(
    sources: tl.tensor, targets: tl.tensor, first: tl.tensor, stop: tl.tensor, S: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The rows of the pairs from `first`, and which are real. The rest repeat the last pair."""
    pair = first + tl.arange(0, S.PAIRS)
    known = tl.minimum(pair, stop - 1)
    return tl.load(sources + known).to(tl.int64), tl.load(targets + known).to(tl.int64), pair < stop


@pair_kernel
def _convolve(
    sources: tl.tensor,
    targets: tl.tensor,
    bounds: tl.tensor,
    out: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    S: tl.constexpr,
) -> None:
    offset = tl.program_id(1)
    first, stop = tl.load(bounds + offset) + tl.program_id(0) * S.PAIRS, tl.load(bounds + offset + 1)
    if first < stop:
        source, target, real = _tile(sources, targets, first, stop, S)
        outputs, total = block(2, S.BLOCK_OUT), tl.zeros((S.PAIRS, S.BLOCK_OUT), tl.float32)
        for start in range(0, S.IN, S.BLOCK_IN):
            inputs = start + tl.arange(0, S.BLOCK_IN)
            rows = offset * S.IN + tl.minimum(inputs, S.IN - 1)  # past the end, x is zero
            total += product(load(x, source, inputs, S.IN), load(weight, rows, outputs, S.OUT), S.PRODUCT)
        add(out, target, outputs, S.OUT, total, real)


@pair_kernel
def _weight_gradient(
    sources: tl.tensor,
    targets: tl.tensor,
    bounds: tl.tensor,
    out: tl.tensor,
    x: tl.tensor,
    grad: tl.tensor,
    S: tl.constexpr,
) -> None:
    offset, across = tl.program_id(1), tl.cdiv(S.OUT, S.BLOCK_OUT)
    first = tl.load(bounds + offset) + tl.program_id(0) * (S.PAIRS * S.TILES)
    stop = tl.minimum(tl.load(bounds + offset + 1), first + S.PAIRS * S.TILES)
    if first < stop:
        inputs = tl.program_id(2) // across * S.BLOCK_IN + tl.arange(0, S.BLOCK_IN)
        outputs = tl.program_id(2) % across * S.BLOCK_OUT + tl.arange(0, S.BLOCK_OUT)
        total = tl.zeros((S.BLOCK_IN, S.BLOCK_OUT), tl.float32)
        while first < stop:
            source, target, real = _tile(sources, targets, first, stop, S)
            rows = tl.where(real[:, None], load(x, source, inputs, S.IN), 0.0)
            total += product(tl.trans(rows), load(grad, target, outputs, S.OUT), S.PRODUCT)
            first += S.PAIRS
        add(out, offset * S.IN + inputs, outputs, S.OUT, total, inputs < S.IN)
