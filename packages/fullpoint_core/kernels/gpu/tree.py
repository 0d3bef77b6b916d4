"""The tree that search and sampling walk, and the exact distances that both measure in it.

Each cloud's points lie along a Z-order curve. FAN consecutive points make a leaf, and FAN leaves a branch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

# One warp walks the tree. A fused multiply-add would round distances differently from `geometry.plain`.
WALK = {"num_warps": 1, "enable_fp_fusion": False}
LAST_ID = tl.constexpr((1 << 31) - 1)


class Boxes(NamedTuple):
    """Points, leaves or branches, as boxes. A point's two corners are the same."""

    low: Tensor  # (n, 3)
    high: Tensor  # (n, 3)
    ids: Tensor  # (n,) the lowest of the caller's indices inside
    offsets: Tensor  # (B + 1,) where each cloud's boxes start


def offsets_of(sizes: Sequence[int] | np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(np.cumsum([0, *sizes], dtype=np.int64)).to(device)


def clouds_of(offsets: Tensor, count: int) -> Tensor:
    """(count,) the cloud of each item."""
    return torch.searchsorted(offsets, torch.arange(count, device=offsets.device), right=True) - 1


def enclose(boxes: Boxes, sizes: np.ndarray, fan: int) -> Boxes:
    """The next tier up: a box around every `fan` boxes of a cloud, `sizes[b]` of them in cloud b."""
    offsets, count = offsets_of(sizes, boxes.ids.device), int(sizes.sum())
    clouds = clouds_of(offsets, count)
    ranks = torch.arange(count, device=offsets.device) - offsets[clouds]
    members = (boxes.offsets[clouds] + ranks * fan)[:, None] + torch.arange(fan, device=offsets.device)
    members = members.minimum(boxes.offsets[clouds + 1, None] - 1)  # (count, fan)
    return Boxes(boxes.low[members].amin(1), boxes.high[members].amax(1), boxes.ids[members].amin(1), offsets)


@triton.jit
def span(boxes: Boxes, cloud: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Where a cloud's boxes start and stop."""
    return tl.load(boxes.offsets + cloud), tl.load(boxes.offsets + cloud + 1)


@triton.jit
def corner(corners: tl.tensor, rows: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    return tl.load(corners + 3 * rows), tl.load(corners + 3 * rows + 1), tl.load(corners + 3 * rows + 2)


@triton.jit
def _squared_length(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    return x * x + y * y + z * z


@triton.jit
def point_distance(points: Boxes, rows: tl.tensor, xyz: tl.tuple) -> tl.tensor:
    x, y, z = corner(points.low, rows)
    return _squared_length(x - xyz[0], y - xyz[1], z - xyz[2])


@triton.jit
def _outside(x: tl.tensor, low: tl.tensor, high: tl.tensor) -> tl.tensor:
    return tl.maximum(tl.maximum(low - x, x - high), 0.0)


@triton.jit
def box_distance(boxes: Boxes, rows: tl.tensor, xyz: tl.tuple) -> tl.tensor:
    """Rounding keeps order, so this is never more than `point_distance` of a point inside."""
    low, high = corner(boxes.low, rows), corner(boxes.high, rows)
    return _squared_length(
        _outside(xyz[0], low[0], high[0]),
        _outside(xyz[1], low[1], high[1]),
        _outside(xyz[2], low[2], high[2]),
    )


@triton.jit
def sort_key(distance: tl.tensor, ids: tl.tensor) -> tl.tensor:
    """An int64 that sorts by distance, and then by id."""
    return (distance.to(tl.int32, bitcast=True).to(tl.int64) << 32) | ids
