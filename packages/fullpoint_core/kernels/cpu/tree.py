"""A k-d tree for each cloud of a packed batch. A leaf holds at most one vector of points."""

from typing import Any, NamedTuple

import numpy as np

from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.simd import (
    LANES,
    first_lanes,
    highest_lane,
    lowest_lane,
    maximum,
    minimum,
    relu,
    run_at,
    where,
)

START, STOP, LEFT, LOWEST_ID = range(4)  # a node's points, its children (LEFT, LEFT + 1; 0 in a leaf)
MAX_DEPTH = 1024  # every split halves a side, and three float32 sides can be halved 3 × 278 times


class Tree(NamedTuple):
    xyz: np.ndarray  # (3, N + 16) in tree order; the spare columns make the last vector safe to read
    ids: np.ndarray  # (N + 16,) each point's index in the caller's order, which settles ties
    places: np.ndarray  # (N,) the inverse of ids
    offsets: np.ndarray  # (B + 1,); cloud b's root is node 2 × offsets[b]
    nodes: np.ndarray  # (2N, 4)
    boxes: np.ndarray  # (2N, 6) lowest corner, highest corner


@kernel
def squared_length(x: Any, y: Any, z: Any) -> Any:
    """Points and boxes share this rounding, so no point is nearer than its box."""
    return x * x + y * y + z * z


@kernel
def box_distances(box: np.ndarray, x: Any, y: Any, z: Any) -> Any:
    """Squared distances from a vector of points to a box."""
    return squared_length(
        relu(maximum(box[0] - x, x - box[3])),
        relu(maximum(box[1] - y, y - box[4])),
        relu(maximum(box[2] - z, z - box[5])),
    )


@kernel
def box_distance(box: np.ndarray, x: float, y: float, z: float) -> float:
    return squared_length(
        x - min(max(x, box[0]), box[3]), y - min(max(y, box[1]), box[4]), z - min(max(z, box[2]), box[5])
    )


@kernel
def _fit_box(box: np.ndarray, xyz: np.ndarray, start: int, stop: int) -> None:
    for axis in range(3):
        row = xyz[axis]
        low = high = where(first_lanes(stop - start), row[run_at(start)], row[start])
        for first in range(start + LANES, stop, LANES):
            values = row[run_at(min(first, stop - LANES))]
            low, high = minimum(low, values), maximum(high, values)
        box[axis], box[3 + axis] = lowest_lane(low), highest_lane(high)


@kernel
def _partition(tree: Tree, box: np.ndarray, start: int, stop: int) -> int:
    """Split points across the middle of their box's longest side. Returns where the upper half starts."""
    axis = 0
    for other in (1, 2):
        if box[3 + other] - box[other] > box[3 + axis] - box[axis]:
            axis = other
    if box[axis] == box[3 + axis]:  # copies of one point
        return (start + stop) // 2
    middle = (np.float64(box[axis]) + np.float64(box[3 + axis])) / 2
    x, y, z, ids, along = tree.xyz[0], tree.xyz[1], tree.xyz[2], tree.ids, tree.xyz[axis]
    edge = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):  # always swapping is faster than guessing a branch
        lower = along[i] < middle
        x[i], x[edge] = x[edge], x[i]
        y[i], y[edge] = y[edge], y[i]
        z[i], z[edge] = z[edge], z[i]
        ids[i], ids[edge] = ids[edge], ids[i]
        edge += np.uint64(lower)
    return int(np.int64(edge))


@kernel
def grow(tree: Tree, pos: np.ndarray, cloud: int, stack: np.ndarray) -> None:
    """Build one cloud's tree from the caller's (N, 3) positions."""
    nodes, first, last = tree.nodes, tree.offsets[cloud], tree.offsets[cloud + 1]
    if first == last:
        return
    for i in range(first, last):
        tree.xyz[0, i], tree.xyz[1, i], tree.xyz[2, i], tree.ids[i] = pos[i, 0], pos[i, 1], pos[i, 2], i
    root = 2 * first
    nodes[root, START], nodes[root, STOP] = first, last
    stack[0], depth, free = root, 1, root + 1
    while depth:
        depth -= 1
        node = stack[depth]
        start, stop = nodes[node, START], nodes[node, STOP]
        _fit_box(tree.boxes[node], tree.xyz, start, stop)
        if stop - start <= LANES:
            nodes[node, LEFT] = 0
            continue
        middle = _partition(tree, tree.boxes[node], start, stop)
        nodes[node, LEFT] = free
        nodes[free, START], nodes[free, STOP] = start, middle
        nodes[free + 1, START], nodes[free + 1, STOP] = middle, stop
        stack[depth], stack[depth + 1] = free + 1, free
        depth, free = depth + 2, free + 2

    for node in range(free - 1, root - 1, -1):  # children come after their parent
        left = nodes[node, LEFT]
        if left:
            nodes[node, LOWEST_ID] = min(nodes[left, LOWEST_ID], nodes[left + 1, LOWEST_ID])
        else:
            nodes[node, LOWEST_ID] = last
            for i in range(nodes[node, START], nodes[node, STOP]):
                nodes[node, LOWEST_ID] = min(nodes[node, LOWEST_ID], tree.ids[i])
                tree.places[tree.ids[i]] = i


@kernel
def next_leaf(tree: Tree, cloud: int, first: int, last: int) -> tuple[int, int]:
    """The cloud and node of the first leaf that starts in `first : last`, from `cloud` on; else −1."""
    place = first
    while place < last:
        while place >= tree.offsets[cloud + 1]:
            cloud += 1
        node = 2 * tree.offsets[cloud]
        while tree.nodes[node, LEFT]:
            left = tree.nodes[node, LEFT]
            node = left + (place >= tree.nodes[left, STOP])
        if tree.nodes[node, START] == place:
            return cloud, node
        place = tree.nodes[node, STOP]
    return cloud, -1


@kernel
def leaf_points(tree: Tree, leaf: int) -> tuple[Any, Any, Any]:
    """A leaf's x, y and z, one point in each lane. Spare lanes repeat the first."""
    start = tree.nodes[leaf, START]
    here, used = run_at(start), first_lanes(tree.nodes[leaf, STOP] - start)
    return (
        where(used, tree.xyz[0][here], tree.xyz[0, start]),
        where(used, tree.xyz[1][here], tree.xyz[1, start]),
        where(used, tree.xyz[2][here], tree.xyz[2, start]),
    )
