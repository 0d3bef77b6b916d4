"""The forward passes of `kernels.attention`. Inference stores no δ: its two passes each compute their own."""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.attention import Operands
from fullpoint_core.kernels.gpu.code import Code, encode, prepare
from fullpoint_core.kernels.gpu.launch import Launcher, edge_kernel
from fullpoint_core.kernels.gpu.tiles import (
    Tile,
    activate,
    block,
    by_centre,
    by_edge,
    load,
    no_totals,
    product,
    report,
    store,
    sum_by_centre,
    tally,
    tile_at,
)


class Layer(NamedTuple):
    qkv: Tensor  # (N, 3C)
    squeeze: Tensor  # (Cm, C)
    score: Tensor  # (Cm, Cm)


def set_up(operands: Operands, edges: Edges, half: bool) -> tuple[Launcher, Layer, Code]:
    middle, channels = operands.squeeze.shape
    layer = Layer(operands.qkv.contiguous(), operands.squeeze.contiguous(), operands.score.contiguous())
    return Launcher(edges, channels, half, operands.code, middle), layer, prepare(operands.code, edges)


class AttentionPasses:
    def __init__(self, operands: Operands, edges: Edges, half: bool) -> None:
        self.launch, self.layer, self.code = set_up(operands, edges, half)
        self.centres, (self.middle, self.channels) = len(edges.near), operands.squeeze.shape

    def infer(self, first: Tensor, second: Tensor) -> Tensor:
        squeezed = self.launch.per_edge(self.middle)
        self.launch(_squeeze_pass, squeezed, None, self.layer, self.code, None, first)
        return self.blend(None, squeezed, second)

    def encode(self) -> tuple[Tensor, Tensor]:
        """δ, and the sums of r."""
        launch = self.launch
        delta, sums = launch.per_edge(self.channels, launch.dtype), launch.sums(self.channels)
        launch(_encode_pass, delta, sums, self.layer, self.code, blocks=(launch.channel_blocks,))
        return delta, sums

    def squeeze(self, delta: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """s, and its sums."""
        squeezed, sums = self.launch.per_edge(self.middle), self.launch.sums(self.middle)
        self.launch(_squeeze_pass, squeezed, sums, self.layer, self.code, delta, first)
        return squeezed, sums

    def blend(self, delta: Tensor | None, squeezed: Tensor, second: Tensor) -> Tensor:
        out = squeezed.new_empty(self.centres, self.channels)
        inputs = self.layer, self.code, delta, squeezed, second
        self.launch(_blend_pass, out, *inputs, blocks=(self.launch.channel_blocks,))
        return out


@triton.jit
def relation(layer: Layer, delta: tl.tensor, tile: Tile, c: tl.tensor, S: tl.constexpr) -> tl.tensor:
    """k_j − q_i + δ."""
    return load(layer.qkv, tile.j, c + S.C, 3 * S.C) - load(layer.qkv, tile.i, c, 3 * S.C) + delta


@triton.jit
def value(layer: Layer, delta: tl.tensor, tile: Tile, c: tl.tensor, S: tl.constexpr) -> tl.tensor:
    """v_j + δ."""
    return load(layer.qkv, tile.j, c + 2 * S.C, 3 * S.C) + delta


@triton.jit
def squeezer(layer: Layer, c: tl.tensor, S: tl.constexpr) -> tl.tensor:
    """(BLOCK_CM, BLOCK_C), with zeros past Cm."""
    m = tl.arange(0, S.BLOCK_CM)
    return tl.where(m[:, None] < S.CM, load(layer.squeeze, m % S.CM, c, S.C), 0.0)


@triton.jit
def scorer(layer: Layer, S: tl.constexpr) -> tl.tensor:
    """(BLOCK_C, BLOCK_CM). Its rows repeat, so that each channel of any block gets its own logit."""
    return load(layer.score, tl.arange(0, S.BLOCK_C) % S.CM, tl.arange(0, S.BLOCK_CM), S.CM)


@triton.jit
def weigh(layer: Layer, active: tl.tensor, tile: Tile, S: tl.constexpr) -> tl.tensor:
    """The attention weights of a block of channels, from relu(BN s). Slots past K get none."""
    logits = product(active, tl.trans(scorer(layer, S)), tl.float32)
    logits = by_centre(tl.where(tile.slot[:, None] < S.K, logits, -float("inf")), S)
    weights = tl.exp(logits - tl.max(logits, 1)[:, None, :])
    return by_edge(weights * (1 / tl.sum(weights, 1))[:, None, :], S)


@triton.jit
def _delta(deltas: tl.tensor, code: Code, tile: Tile, c: tl.tensor, S: tl.constexpr) -> tl.tensor:
    return encode(code, tile, c, S) if deltas is None else load(deltas, tile.edge, c, S.C)


@edge_kernel
def _encode_pass(
    near: tl.tensor,
    centres: tl.tensor,
    deltas: tl.tensor,
    sums: tl.tensor,
    layer: Layer,
    code: Code,
    S: tl.constexpr,
) -> None:
    c, totals = block(1, S.BLOCK_C), no_totals(S.BLOCK_C)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        delta = encode(code, tile, c, S).to(S.PRODUCT)  # the statistics are those of δ as it is stored
        store(deltas, tile.edge, c, S.C, delta, tile.real)
        r = relation(layer, delta.to(tl.float32), tile, c, S)
        totals = tally(totals, r, r, tile)
        first += tl.num_programs(0) * S.CENTRES
    report(sums, totals, c, S.C)


@edge_kernel
def _squeeze_pass(
    near: tl.tensor,
    centres: tl.tensor,
    squeezed: tl.tensor,
    sums: tl.tensor,
    layer: Layer,
    code: Code,
    deltas: tl.tensor,
    first_norm: tl.tensor,
    S: tl.constexpr,
) -> None:
    m, totals = tl.arange(0, S.BLOCK_CM), no_totals(S.BLOCK_CM)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        s = tl.zeros((S.CENTRES * S.SLOTS, S.BLOCK_CM), tl.float32)
        for start in range(0, S.C, S.BLOCK_C):
            c = start + tl.arange(0, S.BLOCK_C)
            r = relation(layer, _delta(deltas, code, tile, c, S), tile, c, S)
            s += product(activate(r, first_norm, c, S.C), tl.trans(squeezer(layer, c, S)), S.PRODUCT)
        store(squeezed, tile.edge, m, S.CM, s, tile.real)
        if sums is not None:
            totals = tally(totals, s, s, tile)
        first += tl.num_programs(0) * S.CENTRES
    if sums is not None:
        report(sums, totals, m, S.CM)


@edge_kernel
def _blend_pass(
    near: tl.tensor,
    centres: tl.tensor,
    out: tl.tensor,
    layer: Layer,
    code: Code,
    deltas: tl.tensor,
    squeezed: tl.tensor,
    second_norm: tl.tensor,
    S: tl.constexpr,
) -> None:
    c, m = block(1, S.BLOCK_C), tl.arange(0, S.BLOCK_CM)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        values = value(layer, _delta(deltas, code, tile, c, S), tile, c, S)
        weights = weigh(layer, activate(load(squeezed, tile.edge, m, S.CM), second_norm, m, S.CM), tile, S)
        store(out, tile.centres, c, S.C, sum_by_centre(weights * values, tile, S), tile.real_centres)
        first += tl.num_programs(0) * S.CENTRES
