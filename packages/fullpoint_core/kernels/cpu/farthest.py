"""Exact farthest-point sampling. A new sample visits only the boxes that it can bring closer."""

from typing import Any

import numpy as np

from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.simd import (
    LANES,
    first_lanes,
    highest_lane,
    maximum,
    minimum,
    run_at,
    sort_keys,
    splat,
    where,
)
from fullpoint_core.kernels.cpu.tree import LEFT, START, STOP, Tree, box_distance, squared_length

LAST_ID, LOWEST_KEY = (1 << 31) - 1, -(1 << 63)
TAKEN = -1.0  # below the gap of a duplicate, so that no point is picked twice
SCANNED_WHOLE = 2048  # up to so many points, measuring them all is faster than walking the tree


@kernel
def _close_gaps(
    gaps: np.ndarray, tree: Tree, first: int, start: int, count: int, x: float, y: float, z: float
) -> Any:
    """Measure a vector of points, or `count` if that is fewer, against a new pick. Returns their keys."""
    here, own, used = run_at(start), run_at(start - first), first_lanes(count)
    distance = squared_length(tree.xyz[0][here] - x, tree.xyz[1][here] - y, tree.xyz[2][here] - z)
    gap = minimum(gaps[own], distance)
    gaps[own] = where(used, gap, gaps[own])
    return sort_keys(where(used, gap, TAKEN), tree.ids[here] ^ LAST_ID)


@kernel
def sample(
    picks: np.ndarray, tree: Tree, cloud: int, gaps: np.ndarray, keys: np.ndarray, queue: np.ndarray
) -> None:
    """Fill `picks` with ids of one cloud's points, starting from its first.

    `gaps` (points + 16,) starts at infinity, and holds each point's squared distance to the nearest pick.
    `keys` (2 × points,) holds each node's largest key of (gap, earliness); `queue` is as long.
    """
    nodes, first = tree.nodes, tree.offsets[cloud]
    root, pick, size = 2 * first, first, tree.offsets[cloud + 1] - first
    for turn in range(len(picks)):
        picks[turn], place = pick, tree.places[pick]
        x, y, z = tree.xyz[0, place], tree.xyz[1, place], tree.xyz[2, place]
        gaps[place - first] = TAKEN
        if size <= SCANNED_WHOLE:
            best = splat(LOWEST_KEY)
            for start in range(0, size, LANES):
                best = maximum(best, _close_gaps(gaps, tree, first, first + start, size - start, x, y, z))
            pick = (highest_lane(best) & LAST_ID) ^ LAST_ID
            continue

        queue[0], visited, queued = root, 0, 1
        while visited < queued:
            left = nodes[queue[visited], LEFT]
            visited += 1
            if left:
                for child in (left + 0, left + 1):
                    widest_gap = np.int32(keys[child - root] >> 32).view(np.float32)
                    closer = box_distance(tree.boxes[child], x, y, z) < widest_gap
                    holds_pick = (nodes[child, START] <= place) & (place < nodes[child, STOP])
                    queue[queued] = child
                    queued += closer | holds_pick | (turn == 0)

        for at in range(queued - 1, -1, -1):  # children before their parents
            node = queue[at]
            start, left = nodes[node, START], nodes[node, LEFT]
            if left:
                keys[node - root] = max(keys[left - root], keys[left + 1 - root])
                continue
            count = nodes[node, STOP] - start
            keys[node - root] = highest_lane(_close_gaps(gaps, tree, first, start, count, x, y, z))
        pick = (keys[0] & LAST_ID) ^ LAST_ID
