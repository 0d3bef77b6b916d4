"""The part of each scan that a detector looks at."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fullpoint_core.geometry.index import check_positions
from fullpoint_core.networks.base import Layout
from fullpoint_core.packed import Movable, cloud_sizes
from fullpoint_core.paths import Path


@dataclass(frozen=True)
class Scans(Movable):
    """The points in range. A frame with none gets one stand-in, so that no layer meets an empty cloud."""

    layout: "ScanLayout"
    points: int  # that the caller gave
    rows: Tensor  # (N,) the caller's index of each point; `points` for a stand-in
    pos: Tensor  # (N, 3)
    sizes: tuple[int, ...]  # of each frame
    empty: tuple[bool, ...]  # whether it has only a stand-in
    pyramid: Any  # of the detector's own layers

    def select(self, values: Tensor) -> Tensor:
        """The rows of the caller's (points, C) values, with zeros for stand-ins."""
        return F.pad(values, (0, 0, 0, 1)).index_select(0, self.rows)


@dataclass(frozen=True)
class ScanLayout:
    extent: tuple[float, ...]  # points above and below it stay, unless they are all that a frame has
    inner: Layout
    for_training: Layout  # which may keep less of a scan
    training: bool = field(default=True, compare=False)  # follows the detector's mode

    def build(self, pos: Tensor, batch: Tensor | None = None, path: Path = "auto") -> Scans:
        check_positions(pos)
        pos = pos.detach().float()
        low, high = pos.new_tensor(self.extent).view(2, 3)
        within = (pos >= low) & (pos <= high)
        frames = torch.arange(len(pos), device=pos.device).split(cloud_sizes(batch, len(pos)) or [0])
        empty = tuple(not within[rows].all(1).any() for rows in frames)
        chosen = [
            rows.new_tensor([len(pos)]) if none else rows[within[rows, :2].all(1)]
            for rows, none in zip(frames, empty, strict=True)
        ]
        rows, sizes = torch.cat(chosen), tuple(map(len, chosen))
        kept = torch.cat([pos, (low + high)[None] / 2])[rows]
        layout = self.for_training if self.training else self.inner
        pyramid = layout.build(kept, batch_of(sizes, kept), path)
        return Scans(self, len(pos), rows, kept, sizes, empty, pyramid)


def batch_of(sizes: Sequence[int], like: Tensor) -> Tensor:
    """Each point's cloud, on the device of `like`."""
    return torch.repeat_interleave(torch.tensor(sizes)).to(like.device)
