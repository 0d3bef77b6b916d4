"""A scan of any size and point order, thinned and regrouped on disk into tiles that fit in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.ground import COLUMN_VOXELS, REACH_COLUMNS, heights_above_ground, upright_columns
from fullpoint_datasets.inputs import HEIGHT
from fullpoint_datasets.spill import Spill
from fullpoint_datasets.voxels import MOST_VOXELS, Voxels, voxelize

# A tile is a rectangle of blocks with a margin of one block, which holds all that its heights depend on.
BLOCK_VOXELS = COLUMN_VOXELS * REACH_COLUMNS
WIDEST_VOXELS = 2**14  # across which float32 still keeps a thousandth of a voxel

# Coordinates are counted in whole ticks from the scan's corner, so its place on the map changes nothing.
_TICKS_PER_VOXEL = 1024
_OFF_GRID = 0.382  # keeps the round coordinates of real files away from the edges of ticks
_MIXERS = np.array([0x61C8864680B583EB, 0x3C79AC492BA7B653, 0x1C69B3F74AC4AE35])  # large and odd
_LOT_BITS = 36  # which leaves 27 of an int64 for the ticks across a tile


@dataclass(frozen=True, eq=False)
class Tile:
    cloud: Cloud  # measured from the scan's corner, with its margin, and with the field `height`
    core: np.ndarray  # (n,) bool. Every point of the scan is in the core of one tile
    numbers: np.ndarray  # (m,) ascending: the stored points that it stands for, as `add` numbered them
    of_number: np.ndarray  # (m,) the point of `cloud` that stands for each


class TileStore:
    """Keeps one point of each cell, where a cell is a voxel cut `fineness` times along each axis."""

    def __init__(self, spill: Spill, corner: np.ndarray, voxel_size: float, fineness: int = 1) -> None:
        self._spill, self._corner, self._voxel_size = spill, corner, voxel_size
        self._ticks_per_cell = _TICKS_PER_VOXEL // fineness
        self._runs = [np.empty((0, 4), np.int64)]  # block x, block y, offset on disk, points
        self.stored = 0

    def add(self, chunk: Cloud) -> np.ndarray:
        """Store a chunk of finite points. Returns the number of the stored point that stands for each."""
        if not len(chunk):
            return np.empty(0, np.int64)
        ticks = np.floor((chunk.xyz - self._corner) * (_TICKS_PER_VOXEL / self._voxel_size) + _OFF_GRID)
        cells = self._cells_of(ticks)
        kept = _drawn(cells, _lots(ticks))
        blocks, places = upright_columns(ticks.take(kept, axis=0), BLOCK_VOXELS * _TICKS_PER_VOXEL)

        self._coloured, self._field_names = chunk.rgb is not None, tuple(chunk.fields)
        columns = [ticks, *chunk.fields.values(), *([] if chunk.rgb is None else [chunk.rgb])]
        in_blocks = kept[blocks.members]
        records = _records(self.stored + blocks.members.astype(np.int64), columns, in_blocks)
        self._dtype = records.dtype
        offsets = self._spill.put(records) + blocks.starts * records.itemsize
        self._runs.append(np.column_stack([places, offsets, blocks.counts]))
        self.stored += len(kept)
        return self.stored - len(kept) + cells.of_point.astype(np.int64)

    def tiles(self, most_points: int) -> Iterator[Tile]:
        """Tiles of up to `most_points` in their cores, unless a single block has more."""
        runs = np.concatenate(self._runs)
        for low, high in _rectangles(runs[:, :2], runs[:, 3], most_points):
            yield self._load(runs[_within(runs[:, :2], low - 1, high + 1)], low, high)

    def _load(self, runs: np.ndarray, low: np.ndarray, high: np.ndarray) -> Tile:
        records = np.concatenate([self._spill.get(at, count, self._dtype) for *_, at, count in runs.tolist()])
        in_core = np.repeat(_within(runs[:, :2], low, high), runs[:, 3])
        numbers, ticks, *values = (np.ascontiguousarray(records[name]) for name in self._dtype.names or ())
        del records

        # A cell that several chunks reached keeps the point that one chunk would.
        order = numbers.argsort()
        cells, lots = self._cells_of(ticks.take(order, axis=0)), _lots(ticks)
        kept = order[_drawn(cells, lots[order])]

        # Crops and the network break ties by position in the array, so that must not follow the file's.
        x = ticks[kept, 0]
        by_x = ((x - x.min()).astype(np.int64) << _LOT_BITS | lots[kept]).argsort()
        kept, place_of_cell = kept[by_x], np.empty_like(by_x)
        place_of_cell[by_x] = np.arange(len(by_x))

        xyz = ticks.take(kept, axis=0) * (self._voxel_size / _TICKS_PER_VOXEL)
        values = [column.take(kept, axis=0) for column in values]
        rgb = values.pop() if self._coloured else None
        fields = dict(zip(self._field_names, values, strict=True))
        fields[HEIGHT] = heights_above_ground(xyz, self._voxel_size)
        return Tile(Cloud(xyz, rgb, fields), in_core[kept], numbers[order], place_of_cell[cells.of_point])

    def _cells_of(self, ticks: np.ndarray) -> Voxels:
        cells = np.floor(ticks / self._ticks_per_cell)
        if math.prod(np.ptp(axis) + 1 for axis in cells.T) >= MOST_VOXELS:  # a stray: close up the gaps
            cells = np.column_stack([np.unique(axis, return_inverse=True)[1] for axis in cells.T])
        return voxelize(cells, 1.0)


def _lots(ticks: np.ndarray) -> np.ndarray:
    """(N,) numbers that look random, but follow from each point's position."""
    return (ticks.astype(np.int64) @ _MIXERS >> (64 - _LOT_BITS)) & (2**_LOT_BITS - 1)


def _drawn(cells: Voxels, lots: np.ndarray) -> np.ndarray:
    """(V,) each cell's point with the lowest lot: the same in any order, and biased to no side."""
    count = len(lots)
    lowest = np.minimum.reduceat(lots[cells.members], cells.starts)
    winners = np.where(lots == lowest[cells.of_point], np.arange(count), count)
    return np.minimum.reduceat(winners[cells.members], cells.starts)


def _records(numbers: np.ndarray, columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    columns = [numbers, *(column.take(rows, axis=0) for column in columns)]
    dtype = [(f"f{i}", column.dtype, column.shape[1:]) for i, column in enumerate(columns)]
    return np.rec.fromarrays(columns, dtype=np.dtype(dtype)).view(np.ndarray)


def _within(places: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce((low <= places) & (places <= high), axis=1)


def _rectangles(places: np.ndarray, counts: np.ndarray, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first and last block of each tile, by halving the points across the longer side."""
    if not len(places):
        return
    low, high = places.min(axis=0), places.max(axis=0)
    along = places[:, (high - low).argmax()]
    if np.ptp(along) * BLOCK_VOXELS >= WIDEST_VOXELS:
        middle = (along.min() + along.max()) // 2  # parts a stray from the scan, and leaves the scan whole
    elif counts.sum() > most and np.ptp(along):
        middle = np.quantile(along, 0.5, weights=counts, method="inverted_cdf")
    else:
        yield low, high
        return
    first = along <= min(middle, along.max() - 1)
    for half in first, ~first:
        yield from _rectangles(places[half], counts[half], most)
