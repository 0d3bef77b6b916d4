"""Exact nearest neighbours. The queries of one leaf search together, one in each lane."""

import numpy as np

from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.simd import any_lane, maximum, minimum, run_at, sort_keys, splat
from fullpoint_core.kernels.cpu.tree import (
    LEFT,
    LOWEST_ID,
    START,
    STOP,
    Tree,
    box_distance,
    box_distances,
    leaf_points,
    next_leaf,
    squared_length,
)

NO_KEY = np.iinfo(np.int64).max
ID_BITS = (1 << 32) - 1


@kernel
def _search_leaf(
    tree: Tree, root: int, queries: Tree, leaf: int, best: np.ndarray, stack: np.ndarray
) -> None:
    """Fill `best` (K, 16) with each query's smallest keys of (distance, id), in order."""
    lanes, box = run_at(0), queries.boxes[leaf]
    x, y, z = leaf_points(queries, leaf)
    half = np.float32(0.5)
    centre = (box[0] + box[3]) * half, (box[1] + box[4]) * half, (box[2] + box[5]) * half

    worst = splat(NO_KEY)
    for slot in range(len(best)):
        best[slot][lanes] = worst
    stack[0], depth = root, 1
    while depth:
        depth -= 1
        node = stack[depth]
        # With the id in the key, a heap of equal points is passed over like any farther box.
        if not any_lane(
            sort_keys(box_distances(tree.boxes[node], x, y, z), tree.nodes[node, LOWEST_ID]) < worst
        ):
            continue
        left = tree.nodes[node, LEFT]
        if left:
            right_first = box_distance(tree.boxes[left + 1], *centre) < box_distance(
                tree.boxes[left], *centre
            )
            stack[depth], stack[depth + 1] = left + 1 - right_first, left + right_first
            depth += 2
            continue
        for i in range(tree.nodes[node, START], tree.nodes[node, STOP]):
            distance = squared_length(tree.xyz[0, i] - x, tree.xyz[1, i] - y, tree.xyz[2, i] - z)
            key = sort_keys(distance, tree.ids[i])
            if any_lane(key < worst):
                for slot in range(len(best)):  # an insertion without branches
                    held = best[slot][lanes]
                    worst, key = minimum(held, key), maximum(held, key)
                    best[slot][lanes] = worst


@kernel
def search(
    near: np.ndarray,
    tree: Tree,
    queries: Tree,
    first: int,
    last: int,
    tree_order: bool,
    best: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Write the rows of `near` (M, K) for the query leaves that start in `first : last`."""
    cloud, leaf = next_leaf(queries, 0, first, last)
    while leaf >= 0:
        start, stop = queries.nodes[leaf, START], queries.nodes[leaf, STOP]
        found = min(near.shape[1], tree.offsets[cloud + 1] - tree.offsets[cloud])
        _search_leaf(tree, 2 * tree.offsets[cloud], queries, leaf, best[:found], stack)
        for query in range(start, stop):
            row = near[query if tree_order else queries.ids[query]]
            for slot in range(found):
                point = best[slot, query - start] & ID_BITS
                row[slot] = tree.places[point] if tree_order else point
            for slot in range(found, len(row)):  # a small cloud repeats its neighbours in turn
                row[slot] = row[slot - found]
        cloud, leaf = next_leaf(queries, cloud, stop, last)
