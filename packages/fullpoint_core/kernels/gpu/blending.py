"""The blend of `kernels.convolution`. A program takes a block of centres and a block of channels."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.convolution import MIDDLE
from fullpoint_core.kernels.gpu.launch import edge_kernel
from fullpoint_core.kernels.gpu.tiles import at, block

CM = tl.constexpr(MIDDLE)
BLOCK = 1024  # centres × channels: eight for each thread


def forward(bank: Tensor, gates: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
    """Each centre's highest blend, and which of its neighbours gave it."""
    best = gates.new_empty(len(edges.near), bank.shape[2])
    winners = torch.empty_like(best, dtype=torch.int32)
    _run(_blend, edges, bank, gates, winners, best)
    return best, winners


def backward(
    grad: Tensor, winners: Tensor, bank: Tensor, gates: Tensor, edges: Edges
) -> tuple[Tensor, Tensor]:
    """The gradients of the bank and of the gates."""
    grad_bank, grad_gates = gates.new_zeros(bank.shape), torch.zeros_like(gates)
    _run(_blend_backward, edges, bank, gates, winners, grad.contiguous(), grad_bank, grad_gates)
    return grad_bank, grad_gates


def _run(kernel: triton.JITFunction, edges: Edges, bank: Tensor, *arguments: Tensor) -> None:
    (centres, neighbours), channels = edges.near.shape, bank.shape[2]
    width = math.gcd(channels, 64)
    grid, sizes = (
        (triton.cdiv(centres, BLOCK // width), channels // width),
        (neighbours, channels, width, BLOCK // width),
    )
    with torch.cuda.device_of(bank):
        kernel[grid](edges.near.contiguous(), centres, bank.contiguous(), *arguments, *sizes, num_warps=4)


@edge_kernel
def _blend(
    near: tl.tensor,
    centres: tl.tensor,
    bank: tl.tensor,
    gates: tl.tensor,
    winners: tl.tensor,
    best: tl.tensor,
    K: tl.constexpr,
    C: tl.constexpr,
    BLOCK_C: tl.constexpr,
    CENTRES: tl.constexpr,
) -> None:
    own, c, edges = block(0, CENTRES), block(1, BLOCK_C), centres.to(tl.int64) * K
    i = tl.minimum(own, centres - 1).to(tl.int64)
    top = tl.full((CENTRES, BLOCK_C), -float("inf"), tl.float32)
    winner = tl.zeros((CENTRES, BLOCK_C), tl.int32)
    for n in range(K):
        edge = (i * K + n)[:, None]
        entries = bank + tl.load(near + edge) * (CM * C) + c[None, :]
        y = tl.zeros((CENTRES, BLOCK_C), tl.float32)
        for m in tl.static_range(CM):
            y += tl.load(gates + m * edges + edge) * tl.load(entries + m * C).to(tl.float32)
        wins = (y > top) | (y != y)  # a NaN wins, and stays
        top, winner = tl.where(wins, y, top), tl.where(wins, n, winner)
    tl.store(at(best, i, c, C), top, own[:, None] < centres)
    tl.store(at(winners, i, c, C), winner, own[:, None] < centres)


@edge_kernel
def _blend_backward(
    near: tl.tensor,
    centres: tl.tensor,
    bank: tl.tensor,
    gates: tl.tensor,
    winners: tl.tensor,
    grad_best: tl.tensor,
    grad_bank: tl.tensor,
    grad_gates: tl.tensor,
    K: tl.constexpr,
    C: tl.constexpr,
    BLOCK_C: tl.constexpr,
    CENTRES: tl.constexpr,
) -> None:
    own, c, edges = block(0, CENTRES), block(1, BLOCK_C), centres.to(tl.int64) * K
    i, real = tl.minimum(own, centres - 1).to(tl.int64), (own[:, None] < centres) & (c[None, :] < C)
    prize, edge = tl.load(at(grad_best, i, c, C)), i[:, None] * K + tl.load(at(winners, i, c, C))
    entries = tl.load(near + edge) * (CM * C) + c[None, :]
    for m in tl.static_range(CM):
        entry, gate = entries + m * C, m * edges + edge
        tl.atomic_add(grad_bank + entry, prize * tl.load(gates + gate), real, sem="relaxed")
        tl.atomic_add(grad_gates + gate, prize * tl.load(bank + entry).to(tl.float32), real, sem="relaxed")
