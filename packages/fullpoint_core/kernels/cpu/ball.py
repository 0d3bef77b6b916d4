"""Everything within a radius. The queries of one leaf walk the tree together, one in each lane."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.simd import LANES, any_lane, relu, run_at, splat, sqrt, store_first
from fullpoint_core.kernels.cpu.tree import (
    LEFT,
    MAX_DEPTH,
    START,
    STOP,
    Tree,
    box_distances,
    leaf_points,
    next_leaf,
    squared_length,
)


class Room(NamedTuple):
    """One thread's scratch."""

    stack: np.ndarray
    leaves: np.ndarray  # those within reach
    marks: np.ndarray  # a bit for each point of a cloud, zero between searches
    distances: np.ndarray  # (16,)
    counts: np.ndarray  # (16,)
    found: np.ndarray  # (16, K + 1); the last column takes what does not fit


def room(points: int, k: int = 0) -> Room:
    return Room(
        np.empty(MAX_DEPTH, np.int32),
        np.empty(points, np.int32),
        np.zeros(points // 64 + 1, np.int64),
        np.empty(LANES, np.float32),
        np.empty(LANES, np.int64),
        np.empty((LANES, k + 1), np.int32),
    )


@kernel
def _leaves_within(tree: Tree, cloud: int, xyz: Any, reach: float, room: Room) -> int:
    """List in `room.leaves`, and count, those whose squared distance from some query is under `reach`."""
    room.stack[0], count = 2 * tree.offsets[cloud], 0
    depth = int(tree.offsets[cloud + 1] > tree.offsets[cloud])
    while depth:
        depth -= 1
        node = room.stack[depth]
        if any_lane(box_distances(tree.boxes[node], *xyz) < reach):
            left = tree.nodes[node, LEFT]
            if left:
                room.stack[depth], room.stack[depth + 1] = left + 1, left
                depth += 2
            else:
                room.leaves[count] = node
                count += 1
    return count


@kernel
def _distances(tree: Tree, place: int, xyz: Any) -> Any:
    return squared_length(
        tree.xyz[0, place] - xyz[0], tree.xyz[1, place] - xyz[1], tree.xyz[2, place] - xyz[2]
    )


@kernel
def _search_leaf(tree: Tree, cloud: int, xyz: Any, lanes: int, reach: float, room: Room) -> None:
    """Mark every point that some query wants, then hand the marked out in the caller's order."""
    base, k = tree.offsets[cloud], room.found.shape[1] - 1
    for leaf in room.leaves[: _leaves_within(tree, cloud, xyz, reach, room)]:
        for place in range(tree.nodes[leaf, START], tree.nodes[leaf, STOP]):
            bit = tree.ids[place] - base
            room.marks[bit >> 6] |= np.int64(any_lane(_distances(tree, place, xyz) < reach)) << (bit & 63)
    room.counts[run_at(0)] = splat(0)
    for word in range((tree.offsets[cloud + 1] - base + 63) >> 6):
        while room.marks[word]:
            place = tree.places[base + 64 * word + trailing_zeros(room.marks[word])]
            room.marks[word] &= room.marks[word] - 1
            room.distances[run_at(0)] = _distances(tree, place, xyz)
            for lane in range(lanes):  # always writing is faster than guessing a branch
                count = room.counts[lane]
                room.found[lane, np.uint64(count)] = place
                room.counts[lane] = min(count + (room.distances[lane] < reach), k)


@kernel
def search(
    near: np.ndarray,
    hits: np.ndarray,
    tree: Tree,
    queries: Tree,
    reach: float,
    first: int,
    last: int,
    tree_order: bool,
    room: Room,
) -> None:
    """Write the rows of `near` (M, K) and `hits` (M,) for the query leaves that start in `first : last`."""
    cloud, leaf = next_leaf(queries, 0, first, last)
    while leaf >= 0:
        start, stop = queries.nodes[leaf, START], queries.nodes[leaf, STOP]
        _search_leaf(tree, cloud, leaf_points(queries, leaf), stop - start, reach, room)
        for query in range(start, stop):
            row, found = query if tree_order else queries.ids[query], room.found[query - start]
            count = hits[row] = room.counts[query - start]
            for slot in range(count):
                near[row, slot] = found[slot] if tree_order else tree.ids[found[slot]]
            for slot in range(count, near.shape[1]):
                near[row, slot] = near[row, 0] if count else 0
        cloud, leaf = next_leaf(queries, cloud, stop, last)


@kernel
def correlate(sums: np.ndarray, tree: Tree, sigma: float, first: int, last: int, room: Room) -> None:
    """Write `sums` (N,) in tree order, for the leaves that start in `first : last`."""
    cloud, leaf = next_leaf(tree, 0, first, last)
    while leaf >= 0:
        start, stop, xyz = tree.nodes[leaf, START], tree.nodes[leaf, STOP], leaf_points(tree, leaf)
        total = splat(0.0)
        for other in room.leaves[: _leaves_within(tree, cloud, xyz, sigma * sigma, room)]:
            part = splat(0.0)
            for place in range(tree.nodes[other, START], tree.nodes[other, STOP]):
                part += relu(sigma - sqrt(_distances(tree, place, xyz)))
            total += part
        store_first(sums, run_at(start), total / sigma, stop - start)
        cloud, leaf = next_leaf(tree, cloud, stop, last)
