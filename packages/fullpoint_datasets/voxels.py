"""Points grouped by voxel, in linear time: one pass through a hash table, and no sort."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from fullpoint_core.errors import InputError

MOST_VOXELS = 2**62  # in the box around a cloud, empty ones too

_UNMOVED = np.eye(3)
_EMPTY = -1
_GOLDEN = -0x61C8864680B583EB  # 2⁶⁴ / φ, as an int64


@dataclass(frozen=True, eq=False)
class Voxels:
    """The V occupied voxels of N points, numbered in the order of their first points."""

    of_point: np.ndarray  # (N,) each point's voxel
    members: np.ndarray  # (N,) point indices, voxel after voxel
    starts: np.ndarray  # (V,) where each voxel begins in `members`
    counts: np.ndarray  # (V,)

    def nth_points(self, n: int | np.ndarray) -> np.ndarray:
        """(V,) the index of each voxel's n-th point, starting over in voxels that have fewer."""
        return self.members[self.starts + n % self.counts].astype(np.int64)


def voxelize(xyz: np.ndarray, voxel_size: float, move: np.ndarray = _UNMOVED) -> Voxels:
    """Group by floor((p − min p) / voxel_size), where p = xyz @ move.T is never held in memory."""
    xyz = np.ascontiguousarray(xyz, np.float64)
    if not 0 < voxel_size < math.inf:
        raise InputError(f"The voxel size is {voxel_size}. Give a positive length.")
    if xyz.shape[1:] != (3,):
        raise InputError(f"xyz has shape {xyz.shape}. Give one row of x, y, z for each point.")
    if not 0 < len(xyz) < 2**31:
        raise InputError(f"The cloud has {len(xyz):,} points. Give between 1 and {2**31 - 1:,}.")
    low, high, finite = _bounds(xyz, move)
    if not finite:
        raise InputError("The cloud has coordinates that are not finite. Remove those points.")
    shape = np.floor((high - low) / voxel_size) + 1
    if math.prod(shape.tolist()) >= MOST_VOXELS:
        raise InputError(
            f"The cloud spans {(high - low).max():g} units, too many voxels of {voxel_size:g} to number. "
            "Remove far outliers, check the units, or use larger voxels."
        )
    of_point, occupied = _number_voxels(xyz, move, low, float(voxel_size), shape.astype(np.int64))
    return Voxels(of_point, *_group(of_point, occupied))


@numba.njit(cache=True, nogil=True, inline="always")
def _moved(xyz: np.ndarray, point: int, move: np.ndarray, axis: int) -> float:
    return move[axis, 0] * xyz[point, 0] + move[axis, 1] * xyz[point, 1] + move[axis, 2] * xyz[point, 2]


@numba.njit(cache=True, nogil=True)
def _bounds(xyz: np.ndarray, move: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    low, high, finite = np.full(3, np.inf), np.full(3, -np.inf), True
    for point in range(len(xyz)):
        for axis in range(3):
            value = _moved(xyz, point, move, axis)
            low[axis] = min(low[axis], value)
            high[axis] = max(high[axis], value)
            finite &= math.isfinite(value)
    return low, high, finite


@numba.njit(cache=True, nogil=True)
def _number_voxels(
    xyz: np.ndarray, move: np.ndarray, low: np.ndarray, voxel_size: float, shape: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each point's voxel number, and how many there are."""
    keys = np.empty(len(xyz), np.int64)
    for point in range(len(xyz)):
        key = 0
        for axis in range(3):
            key = key * shape[axis] + int((_moved(xyz, point, move, axis) - low[axis]) / voxel_size)
        keys[point] = key

    # Scans have many points a voxel, and a table sized for that stays in the cache. Sparse ones start over.
    of_point = np.empty(len(xyz), np.int32)
    bits = int(np.log2(len(xyz))) + 1
    occupied = _number_keys(keys, of_point, max(bits - 2, 2))
    return of_point, occupied or _number_keys(keys, of_point, bits + 1)


@numba.njit(cache=True, nogil=True)
def _number_keys(keys: np.ndarray, numbers: np.ndarray, bits: int) -> int:
    """Fill in `numbers` and count the distinct keys, or give 0 if they fill over half of 2^bits slots."""
    slots = 1 << bits
    table = np.full((slots, 2), _EMPTY, np.int64)  # key, number
    distinct = 0
    for point, key in enumerate(keys):
        slot = (key * _GOLDEN >> (64 - bits)) & (slots - 1)  # Fibonacci hashing, then linear probing
        while table[slot, 0] != key:
            if table[slot, 0] != _EMPTY:
                slot = (slot + 1) & (slots - 1)
            elif 2 * distinct < slots:
                table[slot, 0], table[slot, 1] = key, distinct
                distinct += 1
            else:
                return 0
        numbers[point] = table[slot, 1]
    return distinct


@numba.njit(cache=True, nogil=True)
def _group(of_point: np.ndarray, occupied: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort of the points by voxel: members, starts and counts."""
    counts = np.zeros(occupied, np.int64)
    for voxel in of_point:
        counts[voxel] += 1
    starts = np.cumsum(counts) - counts
    members = np.empty(len(of_point), np.int32)
    free = starts.copy()
    for point, voxel in enumerate(of_point):
        members[free[voxel]] = point
        free[voxel] += 1
    return members, starts, counts
