"""Height above the local ground or floor, from the lowest points round about."""

from itertools import product

import numpy as np

from fullpoint_datasets.voxels import Voxels, voxelize

COLUMN_VOXELS = 16  # the width of a column
REACH_COLUMNS = 4  # far enough to see past a roof or a table
_LOW_SHARE = 0.05  # of the columns in reach, this share may lie below the ground: noise, drains, stairwells
_STRAY_VOXELS = 2048  # further up or down is no terrain, but a mark for a missing height, such as -9999


def heights_above_ground(xyz: np.ndarray, voxel_size: float) -> np.ndarray:
    """(N,) float32. Columns are counted from x = y = 0, so that overlapping tiles agree."""
    columns, places = upright_columns(xyz, COLUMN_VOXELS * voxel_size)
    lowest = np.minimum.reduceat(xyz[:, 2][columns.members], columns.starts)

    places = places - places.min(axis=0) + REACH_COLUMNS
    stride = places[:, 1].max() + REACH_COLUMNS + 1
    keys = places[:, 0] * stride + places[:, 1]
    order = keys.argsort()
    steps = [dx * stride + dy for dx, dy in product(range(-REACH_COLUMNS, REACH_COLUMNS + 1), repeat=2)]
    wanted = keys[:, None] + steps  # (columns, window)
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    occupied = keys[found] == wanted

    around = np.sort(np.where(occupied, lowest[found], np.inf), axis=1)
    rows, counts, far = np.arange(len(keys)), occupied.sum(axis=1), _STRAY_VOXELS * voxel_size
    strays = (around < around[rows, counts // 2, None] - far).sum(axis=1)
    ground = around[rows, np.maximum(strays, (_LOW_SHARE * counts).astype(np.int64))]
    return (xyz[:, 2] - ground[columns.of_point]).clip(-far, far).astype(np.float32)


def upright_columns(xyz: np.ndarray, width: float) -> tuple[Voxels, np.ndarray]:
    """Points grouped by upright square column, and each column's (x, y) number."""
    cells = np.floor(xyz / width)
    cells[:, 2] = 0
    columns = voxelize(cells, 1.0)
    return columns, cells[columns.nth_points(0), :2].astype(np.int64)
