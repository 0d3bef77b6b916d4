"""Crops: the points nearest to a centre, and overlapping crops that cover a whole cloud."""

import heapq
import math
from collections.abc import Iterator

import numpy as np


def nearest(xyz: np.ndarray, centre: np.ndarray, count: int) -> np.ndarray:
    """Indices of the `count` points nearest to `centre`, in no particular order."""
    return np.argpartition(_squared_distances(xyz.T, centre), count - 1)[:count]


def covering_crops(xyz: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Indices of crops of `size` points, until every point has been in one.

    Each crop surrounds the point of lowest potential, and raises its points' potentials by
    (1 − d²/d²_max)². A crop touches only the nearby leaves of a tree, so the time is about linear.
    """
    size = min(size, len(xyz))
    few_crops = len(xyz) <= 3 * size  # then splitting the tree costs more than it saves
    tree = _Tree(xyz, leaf_size=len(xyz) if few_crops else max(size // 4, 64))
    potential = (rng.random(len(xyz)) * 1e-3)[tree.order]
    covered = np.zeros(len(xyz), bool)
    uncovered = len(xyz)
    # A heap of lower bounds, since potentials only rise.
    lowest = [(-1.0, leaf.start, leaf.stop) for leaf in tree.leaves]

    while uncovered:
        bound, start, stop = lowest[0]
        centre = start + int(potential[start:stop].argmin())
        if potential[centre] > bound:
            heapq.heapreplace(lowest, (float(potential[centre]), start, stop))
            continue
        crop, distances = tree.nearest(centre, size)
        potential[crop] += np.square(1 - distances / (distances.max() or 1))
        uncovered -= size - int(np.count_nonzero(covered[crop]))
        covered[crop] = True
        yield tree.order[crop]


class _Tree:
    """A k-d tree whose leaves are large, because each query asks for thousands of points.

    Points are held in tree order, so that a node is a range of them, and its children are its two halves.
    """

    def __init__(self, xyz: np.ndarray, leaf_size: int) -> None:
        self.leaf_size = leaf_size
        self.columns = np.array(xyz.T, order="C")  # (3, N)
        self.order = np.arange(len(xyz))  # each point's index in `xyz`
        self.boxes: dict[tuple[int, int], tuple[list[float], list[float]]] = {}
        self.leaves: list[slice] = []
        self._split(0, len(xyz))

    def _split(self, start: int, stop: int) -> None:
        columns = self.columns[:, start:stop]
        low, high = columns.min(axis=1), columns.max(axis=1)
        self.boxes[start, stop] = low.tolist(), high.tolist()
        if stop - start <= self.leaf_size:
            self.leaves.append(slice(start, stop))
            return
        middle = (start + stop) // 2
        halves = np.argpartition(columns[(high - low).argmax()], middle - start)
        for values in (*columns, self.order[start:stop]):
            values[:] = values[halves]
        self._split(start, middle)
        self._split(middle, stop)

    def nearest(self, point: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The `count` points nearest to one of the tree's own, and their squared distances."""
        centre = self.columns[:, point]
        indices: list[np.ndarray] = []
        distances: list[np.ndarray] = []
        found, reach = 0, math.inf
        for gap, leaf in self._leaves_by_distance(centre.tolist()):
            if found >= 1.5 * count and reach == math.inf:  # a few spare leaves make this bound tight
                reach = np.partition(np.concatenate(distances), count - 1)[count - 1]
            if gap > reach:
                break
            indices.append(np.arange(leaf.start, leaf.stop))
            distances.append(_squared_distances(self.columns[:, leaf], centre))
            found += leaf.stop - leaf.start
        candidates = np.concatenate(distances)
        best = np.argpartition(candidates, count - 1)[:count]
        return np.concatenate(indices)[best], candidates[best]

    def _leaves_by_distance(self, centre: list[float]) -> Iterator[tuple[float, slice]]:
        nodes = [(0.0, 0, len(self.order))]
        while nodes:
            gap, start, stop = heapq.heappop(nodes)
            if stop - start <= self.leaf_size:
                yield gap, slice(start, stop)
                continue
            middle = (start + stop) // 2
            for child in (start, middle), (middle, stop):
                sides = zip(centre, *self.boxes[child], strict=True)
                heapq.heappush(nodes, (sum(max(low - c, c - high, 0) ** 2 for c, low, high in sides), *child))


def _squared_distances(columns: np.ndarray, centre: np.ndarray) -> np.ndarray:
    x, y, z = columns
    return (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2
