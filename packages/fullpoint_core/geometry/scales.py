"""Clouds at several resolutions, each of which is interpolated straight back to all the points."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fullpoint_core.geometry.pyramid import PyramidLayout
from fullpoint_core.packed import Movable
from fullpoint_core.paths import Path


@dataclass(frozen=True)
class Scale(Movable):
    """M of the N points, which stay in the caller's order."""

    sizes: tuple[int, ...]  # of the clouds; on the host, where attention needs them to shape its calls
    rows: Tensor  # (M,) among the N
    parents: Tensor  # (N, 3) each point's nearest among the M
    shares: Tensor  # (N, 3)


@dataclass(frozen=True)
class ScalesLayout:
    count: int  # scale s keeps max(1, ⌊n / 2ˢ⌋) points of each cloud, by farthest-point sampling

    def build(self, pos: Tensor, batch: Tensor | None = None, path: Path = "auto") -> "Scales":
        layouts = [PyramidLayout((0, 1), ratio=2**scale) for scale in range(1, self.count)]
        pyramids = [layout.build(pos, batch, path) for layout in layouts]
        finest = (pyramids[0] if pyramids else PyramidLayout((0,)).build(pos, batch, path)).levels[0]
        coarse = tuple(
            Scale(
                tuple(pyramid.levels[1].sizes.tolist()),
                pyramid.rows(1),
                *(torch.index_select(x, 0, pyramid.places) for x in (link.parents, link.shares)),
            )
            for pyramid in pyramids
            for link in pyramid.links
        )
        return Scales(self, tuple(finest.sizes.tolist()), finest.batch, finest.sizes, coarse)


@dataclass(frozen=True)
class Scales(Movable):
    layout: ScalesLayout
    sizes: tuple[int, ...]  # of the whole clouds
    batch: Tensor  # (N,) each point's cloud
    counts: Tensor  # (B,) the sizes again, on the device
    coarse: tuple[Scale, ...]

    @property
    def points(self) -> int:
        return len(self.batch)
