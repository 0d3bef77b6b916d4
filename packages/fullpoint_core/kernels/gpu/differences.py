"""x_j − x_i of a few numbers at each point, its transpose, and the Laplacian that the two make together."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.gpu.launch import Launcher, edge_kernel
from fullpoint_core.kernels.gpu.tiles import Tile, add, load, sum_by_centre, tile_at


@triton.jit
def differences(x: tl.tensor, origins: tl.tensor, tile: Tile, S: tl.constexpr) -> tl.tensor:
    """(rows, BLOCK_D). `origins` is `Edges.centres`: the row of x at which each centre lies."""
    d = tl.arange(0, S.BLOCK_D)
    return load(x, tile.j, d, S.D) - load(x, tl.load(origins + tile.i), d, S.D)


@triton.jit
def add_differences(total: tl.tensor, x: tl.tensor, origins: tl.tensor, tile: Tile, S: tl.constexpr) -> None:
    """Add each edge's row of x to j, and take it from i."""
    d = tl.arange(0, S.BLOCK_D)
    add(total, tile.j, d, S.D, x, tile.real)
    add(total, tl.load(origins + tile.centres), d, S.D, -sum_by_centre(x, tile, S), tile.real_centres)


def laplacian(x: Tensor, edges: Edges) -> Tensor:
    """As `Edges.laplacian`."""
    x = x.contiguous()
    total = torch.zeros_like(x)
    Launcher(edges, x.shape[1])(_laplacian, total, x, edges.centres.contiguous())
    return total


@edge_kernel
def _laplacian(
    near: tl.tensor, centres: tl.tensor, total: tl.tensor, x: tl.tensor, origins: tl.tensor, S: tl.constexpr
) -> None:
    first = tl.program_id(0) * S.CENTRES
    while first < centres:
        tile = tile_at(first, near, centres, S)
        add_differences(total, differences(x, origins, tile, S), origins, tile, S)
        first += tl.num_programs(0) * S.CENTRES
