"""Points into voxels."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fullpoint_core.geometry.index import check_positions
from fullpoint_core.packed import Movable
from fullpoint_sparse.grid import MAX_SIDE, Grid, Triple, check_size, keys_of


@dataclass(frozen=True)
class Voxels(Movable):
    grid: Grid
    rows: Tensor  # (n,) the points that count
    owners: Tensor  # (n,) the voxel of each
    counts: Tensor  # (voxels,) how many of them each voxel has

    def mean(self, features: Tensor) -> Tensor:
        """(points, C) → (voxels, C)."""
        sums = features.new_zeros(len(self.grid), features.shape[1])
        return sums.index_add(0, self.owners, features.index_select(0, self.rows)) / self.counts[:, None]


def cells_of(pos: Tensor, voxel_size: Sequence[float], origin: Sequence[float] = (0, 0, 0)) -> Tensor:
    """(N, 3) whole floats. Dividing by a tensor rounds alike on every device; by a number it does not."""
    check_positions(pos)
    pos = pos.detach().to(torch.promote_types(pos.dtype, torch.float32))
    return ((pos - pos.new_tensor(origin)) / pos.new_tensor(voxel_size)).floor()


def voxelise(
    cells: Tensor,
    batch: Tensor | None,
    shape: Triple,
    clouds: int,
    most_points: int | None = None,
    most_voxels: int | None = None,
) -> Voxels:
    """Group points by their (N, 3) cells, dropping those outside `shape`.

    The limits keep each voxel's first points, and the voxels that each cloud's points reach first.
    """
    check_size(shape, clouds)
    cells = cells.clamp(-1, MAX_SIDE).long()
    rows = ((cells >= 0) & (cells < cells.new_tensor(shape))).all(1).nonzero()[:, 0]
    cloud = torch.zeros_like(rows) if batch is None else batch.long()[rows]
    keys = keys_of(torch.column_stack([cloud, cells[rows]]), shape)
    if most_points is not None or most_voxels is not None:
        kept = _first_come(keys, cloud, most_points or len(keys), most_voxels or len(keys))
        rows, keys = rows[kept], keys[kept]
    keys, owners, counts = keys.unique(return_inverse=True, return_counts=True)
    return Voxels(Grid.of_keys(keys, shape, clouds), rows, owners, counts)


def _first_come(keys: Tensor, cloud: Tensor, most_points: int, most_voxels: int) -> Tensor:
    """(n,) whether each point is within both limits."""
    keys, order = keys.sort(stable=True)
    _, owners, counts = keys.unique_consecutive(return_inverse=True, return_counts=True)
    starts = (counts.cumsum(0) - counts)[owners]
    place = torch.arange(len(keys), device=keys.device) - starts  # of each sorted point in its voxel
    opens = torch.empty_like(order).scatter_(0, order, (place == 0).long())
    opened = opens.cumsum(0) - opens  # voxels opened before each point
    opened -= opened[torch.searchsorted(cloud, cloud)]  # in its own cloud
    kept = (place < most_points) & (opened[order[starts]] < most_voxels)
    return torch.empty_like(kept).scatter_(0, order, kept)
