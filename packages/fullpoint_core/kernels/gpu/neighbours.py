"""Exact nearest neighbours. The queries of one leaf search together, one in each thread of a warp."""

import triton
import triton.language as tl

from fullpoint_core.kernels.gpu.tree import (
    LAST_ID,
    Boxes,
    box_distance,
    corner,
    point_distance,
    sort_key,
    span,
)

NO_KEY = tl.constexpr((1 << 63) - 1)


@triton.jit
def _any(x: tl.tensor) -> tl.tensor:
    return tl.max(x.to(tl.int32), 0) > 0


@triton.jit
def _point_keys(points: Boxes, rows: tl.tensor, xyz: tl.tuple) -> tl.tensor:
    return sort_key(point_distance(points, rows, xyz), tl.load(points.ids + rows))


@triton.jit
def _run_keys(
    points: Boxes, first: tl.tensor, found: tl.tensor, xyz: tl.tuple, SLOTS: tl.constexpr
) -> tl.tensor:
    """(SLOTS, queries) keys of the `found` points from each query's `first`, and −1 in spare slots."""
    keys, slot = tl.full((SLOTS, first.shape[0]), -1, tl.int64), 0
    while slot < found:
        keys = tl.where(
            tl.arange(0, SLOTS)[:, None] == slot, _point_keys(points, first + slot, xyz)[None, :], keys
        )
        slot += 1
    return keys


@triton.jit
def _in_reach(boxes: Boxes, row: tl.tensor, xyz: tl.tuple, worst: tl.tensor) -> tl.tensor:
    # With the id in the key, a heap of equal points is passed over like any farther box.
    return _any(sort_key(box_distance(boxes, row, xyz), tl.load(boxes.ids + row)) < worst)


@triton.jit(do_not_specialize=["k"])
def search(
    near: tl.tensor,
    k: tl.tensor,
    points: Boxes,
    leaves: Boxes,
    branches: Boxes,
    queries: Boxes,
    query_leaves: Boxes,
    query_clouds: tl.tensor,
    guesses: tl.tensor,
    SLOTS: tl.constexpr,
    FAN: tl.constexpr,
) -> None:
    """Fill `near` (M, k) with ids, a row for each query's place.

    `query_clouds` holds the cloud of each leaf of queries, and `guesses` where each query falls on the curve.
    """
    cloud = tl.load(query_clouds + tl.program_id(0))
    first_query, last_query = span(queries, cloud)
    asking = (
        first_query + (tl.program_id(0) - tl.load(query_leaves.offsets + cloud)) * FAN + tl.arange(0, FAN)
    )
    asked = tl.minimum(asking, last_query - 1)
    xyz = corner(queries.low, asked)
    start, stop = span(points, cloud)
    found = tl.minimum(stop - start, k)

    # Begin with the run of points just before the query on the curve or just after it, since the curve jumps.
    guess = tl.load(guesses + asked)
    before, after = tl.maximum(guess - found, start), tl.minimum(guess, stop - found)
    reach_before = tl.max(_run_keys(points, before, found, xyz, SLOTS), 0)
    run = tl.where(reach_before < tl.max(_run_keys(points, after, found, xyz, SLOTS), 0), before, after)
    best = _run_keys(points, run, found, xyz, SLOTS)
    worst = tl.max(best, 0)

    first_leaf, last_leaf = span(leaves, cloud)
    first_branch, last_branch = span(branches, cloud)
    branch = first_branch
    while branch < last_branch:
        if _in_reach(branches, branch, xyz, worst):
            leaf = first_leaf + (branch - first_branch) * FAN
            end_of_branch = tl.minimum(leaf + FAN, last_leaf)
            while leaf < end_of_branch:
                if _in_reach(leaves, leaf, xyz, worst):
                    row = start + (leaf - first_leaf) * FAN
                    end_of_leaf = tl.minimum(row + FAN, stop)
                    while row < end_of_leaf:
                        key = tl.where(
                            (row < run) | (row >= run + found), _point_keys(points, row, xyz), NO_KEY
                        )
                        if _any(key < worst):  # a query's keys all differ, so this replaces at most one
                            best = tl.where(best == worst[None, :], tl.minimum(key, worst)[None, :], best)
                            worst = tl.max(best, 0)
                        row += 1
                leaf += 1
        branch += 1

    written, slot = tl.full((FAN,), -1, tl.int64), 0
    while slot < k:
        written = tl.where(slot % found == 0, -1, written)  # a small cloud repeats its neighbours in turn
        written = tl.min(tl.where(best > written[None, :], best, NO_KEY), 0)
        tl.store(near + asked * k + slot, written & LAST_ID, asking < last_query)
        slot += 1
