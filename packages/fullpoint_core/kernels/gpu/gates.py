"""The gate of `kernels.convolution`, in float32. A tile has one edge to a row."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.kernels.convolution import MIDDLE, Gate
from fullpoint_core.kernels.gpu import launch
from fullpoint_core.kernels.gpu.tiles import add, load, product, relu

ROWS, SIDE = tl.constexpr(launch.TILE_ROWS), tl.constexpr(launch.DOT)  # every width is padded to SIDE
CM = tl.constexpr(MIDDLE)


def forward(descriptors: Tensor, gate: Gate) -> Tensor:
    """(D, E) → (Cm, E)."""
    gates = descriptors.new_empty(MIDDLE, descriptors.shape[1])
    _run(_gate, descriptors, gate, gates)
    return gates


def backward(grad: Tensor, gates: Tensor, descriptors: Tensor, gate: Gate) -> Gate:
    """The gradients of the gate's weights."""
    totals = Gate(*(weight.new_zeros(weight.shape) for weight in gate))
    _run(_gate_backward, descriptors, gate, gates, grad, totals)
    return totals


def _run(kernel: triton.JITFunction, descriptors: Tensor, gate: Gate, *arguments: Tensor | Gate) -> None:
    (inputs, edges), weights = descriptors.shape, Gate(*(weight.contiguous() for weight in gate))
    assert inputs <= SIDE.value == len(gate.mix)
    programs = min(triton.cdiv(edges, ROWS.value), launch.PROGRAMS)
    with torch.cuda.device_of(descriptors):
        kernel[(programs,)](
            edges, descriptors.contiguous(), weights, *arguments, inputs, num_warps=4, num_stages=1
        )


@triton.jit
def _places(first: tl.tensor, edges: tl.tensor, WIDTH: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Where a tile lies in a (WIDTH, edges) matrix, and which of those places exist."""
    rows, columns = first + tl.arange(0, ROWS)[:, None], tl.arange(0, SIDE)[None, :]
    return columns.to(tl.int64) * edges + rows, (rows < edges) & (columns < WIDTH)


@triton.jit
def _tile(matrix: tl.tensor, first: tl.tensor, edges: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    places, real = _places(first, edges, WIDTH)
    return tl.load(matrix + places, real, 0.0)


@triton.jit
def _hidden(inputs: tl.tensor, gate: Gate, D: tl.constexpr) -> tl.tensor:
    side = tl.arange(0, SIDE)
    mix = tl.trans(load(gate.mix, side, side, D))
    return relu(product(inputs, mix, tl.float32) + tl.load(gate.shift + side)[None, :])


@triton.jit
def _score(gate: Gate) -> tl.tensor:
    side = tl.arange(0, SIDE)
    return tl.load(gate.score + side[:, None] * SIDE + side[None, :], side[:, None] < CM, 0.0)


@triton.jit(do_not_specialize=["edges"])
def _gate(edges: tl.tensor, descriptors: tl.tensor, gate: Gate, gates: tl.tensor, D: tl.constexpr) -> None:
    side = tl.arange(0, SIDE)
    score, bias = tl.trans(_score(gate)), tl.load(gate.bias + side, side < CM, -float("inf"))
    first = tl.program_id(0) * ROWS
    while first < edges:
        hidden = _hidden(_tile(descriptors, first, edges, D), gate, D)
        logits = product(hidden, score, tl.float32) + bias[None, :]
        weights = tl.exp(logits - tl.max(logits, 1)[:, None])
        places, real = _places(first, edges, CM)
        tl.store(gates + places, weights / tl.sum(weights, 1)[:, None], real)
        first += tl.num_programs(0) * ROWS


@triton.jit(do_not_specialize=["edges"])
def _gate_backward(
    edges: tl.tensor,
    descriptors: tl.tensor,
    gate: Gate,
    gates: tl.tensor,
    grad_gates: tl.tensor,
    totals: Gate,
    D: tl.constexpr,
) -> None:
    side, score = tl.arange(0, SIDE), _score(gate)
    grad_mix, grad_score = tl.zeros((SIDE, SIDE), tl.float32), tl.zeros((SIDE, SIDE), tl.float32)
    grad_shift, grad_bias = tl.zeros((SIDE,), tl.float32), tl.zeros((SIDE,), tl.float32)
    first = tl.program_id(0) * ROWS
    while first < edges:
        inputs = _tile(descriptors, first, edges, D)
        hidden = _hidden(inputs, gate, D)
        weights, grad = _tile(gates, first, edges, CM), _tile(grad_gates, first, edges, CM)
        grad_logits = (grad - tl.sum(grad * weights, 1)[:, None]) * weights  # zero in the padding
        grad_hidden = tl.where(hidden > 0, product(grad_logits, score, tl.float32), 0.0)
        grad_mix += product(tl.trans(grad_hidden), inputs, tl.float32)
        grad_score += product(tl.trans(grad_logits), hidden, tl.float32)
        grad_shift += tl.sum(grad_hidden, 0)
        grad_bias += tl.sum(grad_logits, 0)
        first += tl.num_programs(0) * ROWS
    add(totals.mix, side, side, D, grad_mix, side < SIDE)
    add(totals.score, side, side, SIDE, grad_score, side < CM)
    tl.atomic_add(totals.shift + side, grad_shift, sem="relaxed")
    tl.atomic_add(totals.bias + side, grad_bias, side < CM, sem="relaxed")
