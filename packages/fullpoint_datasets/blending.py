"""Overlapping crops whose weights fade to nothing at their edges, so that their sum has no seams.

The points are cut into boxes. Each box grows into its neighbours until it holds a whole crop.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

PASSES = 1.75  # how often the network sees the average point
_WIDEST_BOX = 8  # in margins: a stray point far away gets a box of its own


class Crop(NamedTuple):
    indices: np.ndarray  # (n,)
    weights: np.ndarray  # (n,) float32


def blended_crops(xyz: np.ndarray, core: np.ndarray, size: int, margin: float) -> Iterator[Crop]:
    """Crops of up to `size` points, in one of which each `core` point has weight 1.

    The other points are only context. No crop reaches further than `margin` from its box.
    """
    columns = np.ascontiguousarray(xyz.T)
    box_points = size if len(xyz) <= size else max(1, int(size / PASSES))
    boxes = list(_cut(columns, np.flatnonzero(core), box_points, _WIDEST_BOX * margin))
    core_boxes = len(boxes)
    boxes += _cut(columns, np.flatnonzero(~core), box_points, _WIDEST_BOX * margin)
    lows, highs = np.array([box.low for box in boxes]).T, np.array([box.high for box in boxes]).T

    for box in boxes[:core_boxes]:
        gaps = _gaps(lows, highs, box)
        distances, indices, reach = [np.zeros(len(box.indices))], [box.indices], margin
        for number in gaps.argsort(kind="stable"):
            other = boxes[number]
            if gaps[number] >= reach:
                break
            if other is box:
                continue
            distance = _gaps(other.columns, other.columns, box)
            near = distance < reach
            distances.append(distance[near])
            indices.append(other.indices[near])
            if sum(map(len, indices)) > size:
                reach = np.partition(np.concatenate(distances), size)[size]
        yield _crop(np.concatenate(indices), np.concatenate(distances), len(box.indices), reach)


class _Box(NamedTuple):
    indices: np.ndarray  # (n,)
    columns: np.ndarray  # (3, n)
    low: np.ndarray  # (3,)
    high: np.ndarray


def _cut(columns: np.ndarray, indices: np.ndarray, most: int, widest: float) -> Iterator[_Box]:
    """Boxes with about equal numbers of the points `indices`."""
    pending = [(indices, columns.take(indices, axis=1))] if len(indices) else []
    while pending:
        indices, columns = pending.pop()
        low, high = columns.min(axis=1), columns.max(axis=1)
        axis, boxes = (high - low).argmax(), math.ceil(len(indices) / most)
        if boxes > 1:
            count = len(indices) * (boxes // 2) // boxes
            halves = np.split(np.argpartition(columns[axis], count), [count])
        elif high[axis] - low[axis] > widest:
            first = columns[axis] < (low[axis] + high[axis]) / 2
            halves = [np.flatnonzero(first), np.flatnonzero(~first)]
        else:
            yield _Box(indices, columns, low, high)
            continue
        pending += [(indices[half], columns.take(half, axis=1)) for half in halves]


def _gaps(lows: np.ndarray, highs: np.ndarray, box: _Box) -> np.ndarray:
    """The distances from a box to others, (3, n) each. A point is a box without extent."""
    apart = np.maximum(np.maximum(lows - box.high[:, None], box.low[:, None] - highs), 0)
    return np.sqrt(np.einsum("ij,ij->j", apart, apart))


def _crop(indices: np.ndarray, distances: np.ndarray, own: int, reach: float) -> Crop:
    """The first `own` points are the box's."""
    inside = distances < reach
    inside[:own] = True
    weights = np.square(1 - distances[inside] / (reach or 1))
    return Crop(indices[inside], weights.astype(np.float32))
