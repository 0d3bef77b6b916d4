"""The passes of `kernels.pooling`. δ is not kept: the backward pass computes it again."""

import torch
import triton.language as tl
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.gpu.code import Code, code_gradients, encode, prepare
from fullpoint_core.kernels.gpu.launch import Launcher, edge_kernel
from fullpoint_core.kernels.gpu.tiles import (
    add,
    at,
    block,
    by_centre,
    load,
    no_totals,
    norm_backward,
    report,
    store,
    tally,
    tile_at,
)


class PoolingPasses:
    def __init__(self, features: Tensor, code: EdgeCode, edges: Edges, half: bool) -> None:
        self.features, self.code, self.channels = (
            features.contiguous(),
            prepare(code, edges),
            features.shape[1],
        )
        self.launch = Launcher(edges, self.channels, half, code)

    def forward(self, direction: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each centre's highest f_j + δ along `direction` (±1), the neighbour that gave it, and BN's sums."""
        best = self.features.new_empty(len(self.launch.near), self.channels)
        outputs = best, torch.empty_like(best, dtype=torch.uint8), self.launch.sums(self.channels)
        self.launch(
            _pool, *outputs, self.features, self.code, direction, blocks=(self.launch.channel_blocks,)
        )
        return outputs

    def backward(self, grad: Tensor, winners: Tensor, norm: Tensor) -> tuple[Tensor, EdgeCode]:
        """From the gradient at the winners' BN outputs, those of the features and the code."""
        launch = self.launch
        grad_features, grad_delta = (
            torch.zeros_like(self.features),
            launch.per_edge(self.channels, launch.dtype),
        )
        inputs = grad.contiguous(), winners, self.features, self.code, norm
        launch(_pool_backward, grad_features, grad_delta, *inputs, blocks=(launch.channel_blocks,))
        return grad_features, code_gradients(launch, self.code, grad_delta)


@edge_kernel
def _pool(
    near: tl.tensor,
    centres: tl.tensor,
    best: tl.tensor,
    winners: tl.tensor,
    sums: tl.tensor,
    features: tl.tensor,
    code: Code,
    direction: tl.tensor,
    S: tl.constexpr,
) -> None:
    c, totals = block(1, S.BLOCK_C), no_totals(S.BLOCK_C)
    sign = tl.load(direction + c)[None, :]
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        y = encode(code, tile, c, S) + load(features, tile.j, c, S.C)
        totals = tally(totals, y, y, tile)
        heights = by_centre(tl.where(tile.slot[:, None] < S.K, y * sign, -float("inf")), S)
        top, winner = tl.max(heights, 1, return_indices=True)  # ties go to the first
        store(best, tile.centres, c, S.C, top * sign, tile.real_centres)
        store(winners, tile.centres, c, S.C, winner, tile.real_centres)
        first += tl.num_programs(0) * S.CENTRES
    report(sums, totals, c, S.C)


@edge_kernel
def _pool_backward(
    near: tl.tensor,
    centres: tl.tensor,
    grad_features: tl.tensor,
    grad_deltas: tl.tensor,
    grad_best: tl.tensor,
    winners: tl.tensor,
    features: tl.tensor,
    code: Code,
    norm: tl.tensor,
    S: tl.constexpr,
) -> None:
    c = block(1, S.BLOCK_C)
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        y = encode(code, tile, c, S) + load(features, tile.j, c, S.C)
        won = tl.load(at(winners, tile.i, c, S.C)).to(tl.int32) == tile.slot[:, None]
        grad_y = norm_backward(tl.where(won, load(grad_best, tile.i, c, S.C), 0.0), y, norm, c, S.C)
        add(grad_features, tile.j, c, S.C, grad_y, tile.real)
        store(grad_deltas, tile.edge, c, S.C, grad_y, tile.real)
        first += tl.num_programs(0) * S.CENTRES
