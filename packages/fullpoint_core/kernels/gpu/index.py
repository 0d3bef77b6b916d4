"""The spatial index on the GPU: torch sorts the points and fits the boxes, and kernels walk them."""

from collections.abc import Sequence

import numpy as np
import torch
import triton
from torch import Tensor

from fullpoint_core.kernels.gpu import ball, farthest, neighbours
from fullpoint_core.kernels.gpu.tree import WALK, Boxes, clouds_of, enclose, offsets_of

FAN = 32  # a box's members, one for each thread of a warp

_SPREAD = (  # shifts and masks that put two zeros between the bits of a 21-bit number
    (32, 0x001F00000000FFFF),
    (16, 0x001F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)


class Curve:
    """A Z-order curve through each cloud in turn. It decides how fast a search is, never what it finds."""

    def __init__(self, pos: Tensor, offsets: Tensor, clouds: Tensor) -> None:
        self.bits = (63 - len(offsets).bit_length()) // 3  # for each axis, below those of the cloud
        # Clouds may lie far apart, so each is measured from its first point. The padding serves empty ones.
        padded = torch.cat([pos, pos.new_zeros(1, 3)])
        self.origins = padded[offsets]
        self.radius = (pos - self.origins[clouds]).abs().max().clamp(min=1e-30) if len(pos) else 1.0

    def keys(self, pos: Tensor, clouds: Tensor) -> Tensor:
        unit = ((pos - self.origins[clouds]) / self.radius).clamp(-1, 1)
        cells = ((unit + 1) * (((1 << self.bits) - 1) / 2)).long()
        for shift, mask in _SPREAD:
            cells = (cells | cells << shift) & mask
        x, y, z = cells.unbind(1)
        return clouds << 3 * self.bits | x << 2 | y << 1 | z


class Index:
    """Implements `geometry.index.SpatialIndex`."""

    def __init__(self, pos: Tensor, sizes: Sequence[int]) -> None:
        offsets = offsets_of(sizes, pos.device)
        self.clouds = clouds_of(offsets, len(pos))
        self.curve = Curve(pos, offsets, self.clouds)
        self.keys, self.order = self.curve.keys(pos, self.clouds).sort(stable=True)
        self.places = torch.empty_like(self.order)
        self.places[self.order] = torch.arange(len(pos), device=pos.device)
        placed = pos[self.order].contiguous()
        self.points = Boxes(placed, placed, self.order, offsets)
        self.leaves = enclose(self.points, -(-np.array(sizes, np.int64) // FAN), FAN)
        self.branches = enclose(self.leaves, -(-np.array(sizes, np.int64) // FAN**2), FAN)

    def nearest(self, queries: "Index", k: int, *, ordered: bool) -> Tensor:
        near = self.order.new_empty(len(queries.order), k)
        if not len(near):
            return near
        programs = len(queries.leaves.ids)
        guesses = torch.searchsorted(self.keys, self.curve.keys(queries.points.low, queries.clouds))
        asking = queries.points, queries.leaves, clouds_of(queries.leaves.offsets, programs), guesses
        with torch.cuda.device_of(near):
            neighbours.search[(programs,)](
                near,
                k,
                self.points,
                self.leaves,
                self.branches,
                *asking,
                triton.next_power_of_2(k),
                FAN,
                **WALK,
            )
        return self.places[near] if ordered else near[queries.places]

    def ball(self, queries: "Index", radius: float, k: int, *, ordered: bool) -> tuple[Tensor, Tensor]:
        near, hits = self.order.new_zeros(len(queries.order), k), torch.zeros_like(queries.order)
        if not (len(near) and len(self.order)):
            return near, hits
        programs, pos = len(queries.leaves.ids), self.points.low[self.places]
        asking = queries.points, queries.leaves, clouds_of(queries.leaves.offsets, programs)
        with torch.cuda.device_of(near):
            points = self.points._replace(low=pos, high=pos)
            ball.search[(programs,)](
                near, hits, k, float(radius * radius), points, *asking, FAN, **ball.LAUNCH
            )
        near = near.where(torch.arange(k, device=near.device) < hits[:, None], near[:, :1])
        return (self.places[near], hits) if ordered else (near[queries.places], hits[queries.places])

    def correlation(self, sigma: float) -> Tensor:
        sums, programs = self.points.low.new_empty(len(self.order)), len(self.leaves.ids)
        tree = self.points, self.leaves, self.branches, clouds_of(self.leaves.offsets, programs)
        with torch.cuda.device_of(sums):
            ball.correlate[(programs,)](sums, float(sigma), *tree, FAN, **ball.LAUNCH)
        return sums

    def farthest(self, counts: Sequence[int]) -> Tensor:
        picks = self.order.new_empty(sum(counts))
        if not len(picks):
            return picks
        gaps = torch.full_like(self.order, torch.inf, dtype=torch.float32)
        keys = (torch.full_like(boxes.ids, farthest.UNSEEN) for boxes in (self.leaves, self.branches))
        tree = self.points, self.leaves, self.branches, self.places
        with torch.cuda.device_of(picks):
            farthest.sample[(len(counts),)](
                picks, offsets_of(counts, picks.device), gaps, *keys, *tree, FAN, **WALK
            )
        return picks
