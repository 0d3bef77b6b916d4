"""The backward passes of `kernels.attention`, in the order that they run. None writes what it also reads."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.attention import Operands
from fullpoint_core.kernels.gpu.attention import Layer, relation, scorer, set_up, squeezer, value, weigh
from fullpoint_core.kernels.gpu.code import code_gradients
from fullpoint_core.kernels.gpu.launch import edge_kernel
from fullpoint_core.kernels.gpu.tiles import (
    Tile,
    activate,
    add,
    block,
    by_centre,
    by_edge,
    load,
    masked,
    no_totals,
    norm_backward,
    product,
    report,
    store,
    sum_by_centre,
    tally,
    tile_at,
)


class State(NamedTuple):
    """What the three passes share."""

    grad_out: Tensor  # (N, C)
    deltas: Tensor  # (edges, C)
    squeezed: Tensor  # (edges, Cm)
    grad_normed: Tensor  # (edges, Cm) the gradient of BN s, from the first pass


class AttentionGradients:
    def __init__(
        self, operands: Operands, edges: Edges, half: bool, grad: Tensor, delta: Tensor, squeezed: Tensor
    ) -> None:
        self.launch, self.layer, self.code = set_up(operands, edges, half)
        self.middle, self.channels = operands.squeeze.shape
        self.grad = Layer(*map(torch.zeros_like, self.layer))
        self.state = State(grad.contiguous(), delta, squeezed, torch.empty_like(squeezed))

    def blend(self, second: Tensor) -> Tensor:
        """The sums for the second BN's gradient."""
        sums = self.launch.sums(self.middle)
        self.launch(_blend_backward, self.grad, sums, self.layer, self.state, second)
        return sums

    def squeeze(self, first: Tensor, second: Tensor) -> Tensor:
        """The sums for the first BN's gradient."""
        sums, self.second = self.launch.sums(self.channels), second
        inputs = self.layer, self.state, first, second
        self.launch(_squeeze_backward, self.grad, sums, *inputs, blocks=(self.launch.channel_blocks,))
        return sums

    def encode(self, first: Tensor) -> Operands:
        """The gradient of every operand."""
        grad_delta = torch.empty_like(self.state.deltas)
        inputs = self.layer, self.state, first, self.second
        self.launch(_relation_backward, self.grad, grad_delta, *inputs, blocks=(self.launch.channel_blocks,))
        return Operands(*self.grad, code_gradients(self.launch, self.code, grad_delta))


@edge_kernel
def _blend_backward(
    near: tl.tensor,
    centres: tl.tensor,
    grad: Layer,
    sums: tl.tensor,
    layer: Layer,
    state: State,
    second_norm: tl.tensor,
    S: tl.constexpr,
) -> None:
    """Back through the weights. Channels that share a weight each carry a part of its gradient."""
    m, totals = tl.arange(0, S.BLOCK_CM), no_totals(S.BLOCK_CM)
    grad_score = tl.zeros((S.BLOCK_C, S.BLOCK_CM), tl.float32)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        grad_weights = tl.zeros((S.CENTRES * S.SLOTS, S.BLOCK_C), tl.float32)
        for start in range(0, S.C, S.BLOCK_C):
            c = start + tl.arange(0, S.BLOCK_C)
            values = value(layer, load(state.deltas, tile.edge, c, S.C), tile, c, S)
            grad_weights += load(state.grad_out, tile.i, c, S.C) * values
        s = load(state.squeezed, tile.edge, m, S.CM)
        active = activate(s, second_norm, m, S.CM)
        weights = weigh(layer, active, tile, S)
        expected = sum_by_centre(weights * grad_weights, tile, S)[:, None, :]
        grad_logits = masked(weights * by_edge(by_centre(grad_weights, S) - expected, S), tile)  # the softmax
        grad_score += product(tl.trans(grad_logits), active, tl.float32)
        grad_normed = tl.where(active > 0, product(grad_logits, scorer(layer, S), tl.float32), 0.0)
        store(state.grad_normed, tile.edge, m, S.CM, grad_normed, tile.real)
        totals = tally(totals, grad_normed, s, tile)
        first += tl.num_programs(0) * S.CENTRES
    rows = tl.arange(0, S.BLOCK_C) % S.CM
    add(grad.score, rows, m, S.CM, grad_score, rows < S.CM)
    report(sums, totals, m, S.CM)


@triton.jit
def _unsqueeze(
    layer: Layer,
    state: State,
    first_norm: tl.tensor,
    second_norm: tl.tensor,
    tile: Tile,
    c: tl.tensor,
    S: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """r, relu(BN r), and the gradients of s and of BN r."""
    m = tl.arange(0, S.BLOCK_CM)
    s, grad_normed = load(state.squeezed, tile.edge, m, S.CM), load(state.grad_normed, tile.edge, m, S.CM)
    grad_s = masked(norm_backward(grad_normed, s, second_norm, m, S.CM), tile)
    r = relation(layer, load(state.deltas, tile.edge, c, S.C), tile, c, S)
    active = activate(r, first_norm, c, S.C)
    return r, active, grad_s, tl.where(active > 0, product(grad_s, squeezer(layer, c, S), S.PRODUCT), 0.0)


@edge_kernel
def _squeeze_backward(
    near: tl.tensor,
    centres: tl.tensor,
    grad: Layer,
    sums: tl.tensor,
    layer: Layer,
    state: State,
    first_norm: tl.tensor,
    second_norm: tl.tensor,
    S: tl.constexpr,
) -> None:
    c, m, totals = block(1, S.BLOCK_C), tl.arange(0, S.BLOCK_CM), no_totals(S.BLOCK_C)
    grad_squeeze = tl.zeros((S.BLOCK_CM, S.BLOCK_C), tl.float32)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        r, active, grad_s, grad_normed = _unsqueeze(layer, state, first_norm, second_norm, tile, c, S)
        grad_squeeze += product(tl.trans(grad_s), active, S.PRODUCT)
        totals = tally(totals, grad_normed, r, tile)
        first += tl.num_programs(0) * S.CENTRES
    add(grad.squeeze, m, c, S.C, grad_squeeze, m < S.CM)
    report(sums, totals, c, S.C)


@edge_kernel
def _relation_backward(
    near: tl.tensor,
    centres: tl.tensor,
    grad: Layer,
    grad_deltas: tl.tensor,
    layer: Layer,
    state: State,
    first_norm: tl.tensor,
    second_norm: tl.tensor,
    S: tl.constexpr,
) -> None:
    """The gradients of q, k, v and δ."""
    c, m = block(1, S.BLOCK_C), tl.arange(0, S.BLOCK_CM)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        r, _, _, grad_normed = _unsqueeze(layer, state, first_norm, second_norm, tile, c, S)
        grad_r = norm_backward(grad_normed, r, first_norm, c, S.C)
        store(grad.qkv, tile.centres, c, 3 * S.C, -sum_by_centre(grad_r, tile, S), tile.real_centres)
        add(grad.qkv, tile.j, c + S.C, 3 * S.C, grad_r, tile.real)
        active = activate(load(state.squeezed, tile.edge, m, S.CM), second_norm, m, S.CM)
        grad_value = weigh(layer, active, tile, S) * load(state.grad_out, tile.i, c, S.C)
        add(grad.qkv, tile.j, c + 2 * S.C, 3 * S.C, grad_value, tile.real)
        store(grad_deltas, tile.edge, c, S.C, grad_r + grad_value, tile.real)
        first += tl.num_programs(0) * S.CENTRES
