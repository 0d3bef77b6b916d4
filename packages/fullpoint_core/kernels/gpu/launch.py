"""How a layer's edges are cut into tiles, and the tiles shared among programs."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode

DOT = 16  # the shortest side that `tl.dot` takes
TILE_ROWS = 64  # what one group of four warps multiplies at once on an H100
MAX_NEIGHBOURS = 128  # a centre's edges share a tile, and the tile must fit in shared memory
MAX_MIDDLE = 64
PROGRAMS = 2048  # several for each multiprocessor, yet few enough that adding up their totals is cheap
HALF = torch.bfloat16

# The number of centres changes with every batch, and must not choose which binary runs.
edge_kernel = triton.jit(do_not_specialize=["centres"])


def supports(channels: int, middle: int = 1) -> bool:
    """Whether the layers' kernels take these widths. Others get the portable path."""
    return channels % DOT == 0 and channels % middle == 0 and MAX_MIDDLE % middle == 0


@dataclass(frozen=True)
class Sizes:
    """All that a kernel is compiled for. Nothing here depends on the number of points."""

    K: tl.constexpr  # neighbours
    C: tl.constexpr  # channels
    CM: tl.constexpr  # middle channels
    H: tl.constexpr  # the position code's hidden width
    D: tl.constexpr  # and its inputs
    CENTRES: tl.constexpr  # in a tile
    SLOTS: tl.constexpr  # rows of a tile for each centre: K, up to a power of two
    BLOCK_C: tl.constexpr  # divides C, and is a multiple of CM
    BLOCK_CM: tl.constexpr
    BLOCK_H: tl.constexpr
    BLOCK_D: tl.constexpr  # has a column to spare
    PRODUCT: tl.constexpr  # the type of the factors in wide products


@cache
def _sizes(
    neighbours: int, channels: int, middle: int, hidden: int, inputs: int, dtype: torch.dtype
) -> Sizes:
    if neighbours > MAX_NEIGHBOURS:
        raise InputError(
            f"GPU kernels take at most {MAX_NEIGHBOURS} neighbours, not {neighbours}. Use path='portable'."
        )
    slots = triton.next_power_of_2(neighbours)
    return Sizes(
        K=tl.constexpr(neighbours),
        C=tl.constexpr(channels),
        CM=tl.constexpr(middle),
        H=tl.constexpr(hidden),
        D=tl.constexpr(inputs),
        CENTRES=tl.constexpr(max(1, TILE_ROWS // slots)),
        SLOTS=tl.constexpr(slots),
        BLOCK_C=tl.constexpr(max(middle, math.gcd(channels, 32))),
        BLOCK_CM=tl.constexpr(max(middle, DOT)),
        BLOCK_H=tl.constexpr(DOT if hidden <= DOT else 32),
        BLOCK_D=tl.constexpr(max(triton.next_power_of_2(inputs + 1), DOT)),
        PRODUCT=tl.constexpr(getattr(tl, str(dtype).removeprefix("torch."))),
    )


class Launcher:
    """Runs kernels whose arguments start with `near, centres`, and end with the `Sizes`."""

    def __init__(
        self, edges: Edges, channels: int, half: bool = False, code: EdgeCode | None = None, middle: int = 1
    ) -> None:
        self.near, self.dtype = edges.near.contiguous(), HALF if half else torch.float32
        hidden, inputs = code.mix.shape if code else (0, channels)
        self.sizes = _sizes(self.near.shape[1], channels, middle, hidden, inputs, self.dtype)
        self.channel_blocks = channels // self.sizes.BLOCK_C.value
        self.hidden_blocks = math.ceil(hidden / self.sizes.BLOCK_H.value)

    def __call__(self, kernel: Any, *arguments: Any, blocks: tuple[int, ...] = ()) -> None:
        """The grid's first axis shares out the tiles, and `blocks` are its other axes."""
        centres = len(self.near)
        programs = math.ceil(min(centres / self.sizes.CENTRES.value, PROGRAMS / math.prod(blocks)))
        with torch.cuda.device_of(self.near):
            kernel[(programs, *blocks)](self.near, centres, *arguments, self.sizes, num_warps=4, num_stages=1)

    def per_edge(self, width: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.near.new_empty((self.near.numel(), width), dtype=dtype)

    def sums(self, width: int) -> Tensor:
        """Room for a batch norm's two sums."""
        return self.near.new_zeros((2, width), dtype=torch.float64)
