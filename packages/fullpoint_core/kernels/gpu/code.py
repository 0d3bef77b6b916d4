"""A position code on a tile of edges, forward and backward. Attention and pooling both start here.

The hidden layer is never stored: it costs one narrow product to make again. Being geometry, it stays float32.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.gpu.differences import add_differences, differences
from fullpoint_core.kernels.gpu.launch import Launcher, edge_kernel
from fullpoint_core.kernels.gpu.tiles import Tile, add, at, block, load, masked, product, relu, tile_at


class Code(NamedTuple):
    u: Tensor  # (N, D)
    origins: Tensor  # (M,) the row of u at which each centre lies
    mix: Tensor  # (H, D)
    shift: Tensor  # (H,)
    decode: Tensor  # (C, H)


def prepare(code: EdgeCode, edges: Edges) -> Code:
    return Code(*(x.contiguous() for x in (code.u, edges.centres, code.mix, code.shift, code.decode)))


@triton.jit
def _inputs(code: Code, tile: Tile, S: tl.constexpr) -> tl.tensor:
    """[u_j − u_i, 1]. The 1 makes the shift one more column of the mix."""
    return tl.where(tl.arange(0, S.BLOCK_D)[None, :] == S.D, 1.0, differences(code.u, code.origins, tile, S))


@triton.jit
def _mix(code: Code, h: tl.tensor, S: tl.constexpr) -> tl.tensor:
    """Rows h of [mix, shift], with zeros past H."""
    d, real = tl.arange(0, S.BLOCK_D), h < S.H
    mix = tl.load(at(code.mix, h, d, S.D), real[:, None] & (d[None, :] < S.D), 0.0)
    return tl.where(d[None, :] == S.D, tl.load(code.shift + h, real, 0.0)[:, None], mix)


@triton.jit
def _hidden(inputs: tl.tensor, mix: tl.tensor) -> tl.tensor:
    return relu(product(inputs, tl.trans(mix), tl.float32))


@triton.jit
def encode(code: Code, tile: Tile, c: tl.tensor, S: tl.constexpr) -> tl.tensor:
    """Channels c of δ."""
    inputs = _inputs(code, tile, S)
    delta = tl.zeros((S.CENTRES * S.SLOTS, S.BLOCK_C), tl.float32)
    for start in range(0, S.H, S.BLOCK_H):
        h = start + tl.arange(0, S.BLOCK_H)
        delta += product(_hidden(inputs, _mix(code, h, S)), tl.trans(load(code.decode, c, h, S.H)), S.PRODUCT)
    return delta


def code_gradients(launch: Launcher, code: Code, grad_delta: Tensor) -> EdgeCode:
    grad = EdgeCode(*map(torch.zeros_like, (code.u, code.mix, code.shift, code.decode)))
    launch(_encode_backward, grad, grad_delta, code, blocks=(launch.channel_blocks, launch.hidden_blocks))
    return grad


@edge_kernel
def _encode_backward(
    near: tl.tensor, centres: tl.tensor, grad: EdgeCode, grad_deltas: tl.tensor, code: Code, S: tl.constexpr
) -> None:
    """A program follows one block of `decode` over many tiles. All gradients are sums over such blocks."""
    c, h, d = block(1, S.BLOCK_C), block(2, S.BLOCK_H), tl.arange(0, S.BLOCK_D)
    grad_decode = tl.zeros((S.BLOCK_C, S.BLOCK_H), tl.float32)
    grad_mix = tl.zeros((S.BLOCK_H, S.BLOCK_D), tl.float32)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        inputs, mix = _inputs(code, tile, S), _mix(code, h, S)
        hidden, grad_delta = _hidden(inputs, mix), masked(load(grad_deltas, tile.edge, c, S.C), tile)
        grad_decode += product(tl.trans(grad_delta), hidden, S.PRODUCT)
        grad_hidden = tl.where(hidden > 0, product(grad_delta, load(code.decode, c, h, S.H), S.PRODUCT), 0.0)
        grad_mix += product(tl.trans(grad_hidden), inputs, tl.float32)
        add_differences(grad.u, product(grad_hidden, mix, tl.float32), code.origins, tile, S)
        first += tl.num_programs(0) * S.CENTRES
    add(grad.decode, c, h, S.H, grad_decode, c < S.C)
    add(grad.mix, h, d, S.D, grad_mix, h < S.H)
    grad_shift = tl.sum(tl.where(d[None, :] == S.D, grad_mix, 0.0), 1)
    tl.atomic_add(grad.shift + h, grad_shift, h < S.H, sem="relaxed")
