"""Exact farthest-point sampling, a program for each cloud. A pick visits only boxes that it can bring closer.

A point's gap is its squared distance to the nearest pick. A box's key is its highest of (gap, earliness).
"""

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

UNSEEN = 0x7F800000 << 32  # the key of an infinite gap
TAKEN = tl.constexpr(-1.0)  # below the gap of a duplicate, so that no point is picked twice


@triton.jit
def _first_of(chosen: tl.tensor, rows: tl.tensor, otherwise: tl.tensor) -> tl.tensor:
    """The lowest chosen row, if one is below `otherwise`."""
    return tl.min(tl.where(chosen & (rows < otherwise), rows, otherwise), 0)


@triton.jit
def _survey(
    boxes: Boxes, keys: tl.tensor, rows: tl.tensor, stop: tl.tensor, own: tl.tensor, xyz: tl.tuple
) -> tuple[tl.tensor, tl.tensor]:
    """The keys of some boxes, and which of them the pick may change. It lies in box `own`."""
    held = tl.load(keys + rows, rows < stop, -1)
    widest_gap = (held >> 32).to(tl.int32).to(tl.float32, bitcast=True)
    return held, (box_distance(boxes, tl.minimum(rows, stop - 1), xyz) < widest_gap) | (rows == own)


@triton.jit
def _update_leaf(
    points: Boxes, gaps: tl.tensor, rows: tl.tensor, stop: tl.tensor, place: tl.tensor, xyz: tl.tuple
) -> tl.tensor:
    """Narrow the gaps of one leaf's points. Returns its key."""
    inside = tl.minimum(rows, stop - 1)
    gap = tl.minimum(tl.load(gaps + rows, rows < stop, TAKEN), point_distance(points, inside, xyz))
    gap = tl.where(rows == place, TAKEN, gap)
    tl.store(gaps + rows, gap, rows < stop)
    return tl.max(sort_key(gap, tl.load(points.ids + inside) ^ LAST_ID), 0)


@triton.jit
def sample(
    picks: tl.tensor,
    pick_offsets: tl.tensor,
    gaps: tl.tensor,
    leaf_keys: tl.tensor,
    branch_keys: tl.tensor,
    points: Boxes,
    leaves: Boxes,
    branches: Boxes,
    places: tl.tensor,
    FAN: tl.constexpr,
) -> None:
    """Fill each cloud's run of `picks` with ids. Gaps start at infinity, and keys at UNSEEN."""
    cloud, lanes = tl.program_id(0), tl.arange(0, FAN)
    start, stop = span(points, cloud)
    first_leaf, last_leaf = span(leaves, cloud)
    first_branch, last_branch = span(branches, cloud)
    pick, turn, turns = start, tl.load(pick_offsets + cloud), tl.load(pick_offsets + cloud + 1)
    while turn < turns:
        tl.store(picks + turn, pick)
        place = tl.load(places + pick)
        xyz = corner(points.low, place)
        own_leaf, own_branch = (
            first_leaf + (place - start) // FAN,
            first_branch + (place - start) // (FAN * FAN),
        )
        top, first = tl.full((), -1, tl.int64), first_branch
        while first < last_branch:
            rows = first + lanes
            keys, stale = _survey(branches, branch_keys, rows, last_branch, own_branch, xyz)
            branch = _first_of(stale, rows, last_branch)
            while branch < last_branch:
                leaf_rows = first_leaf + (branch - first_branch) * FAN + lanes
                inner_keys, inner_stale = _survey(leaves, leaf_keys, leaf_rows, last_leaf, own_leaf, xyz)
                leaf = _first_of(inner_stale, leaf_rows, last_leaf)
                while leaf < last_leaf:
                    key = _update_leaf(
                        points, gaps, start + (leaf - first_leaf) * FAN + lanes, stop, place, xyz
                    )
                    inner_keys = tl.where(leaf_rows == leaf, key, inner_keys)
                    leaf = _first_of(inner_stale & (leaf_rows > leaf), leaf_rows, last_leaf)
                tl.store(leaf_keys + leaf_rows, inner_keys, leaf_rows < last_leaf)
                keys = tl.where(rows == branch, tl.max(inner_keys, 0), keys)
                branch = _first_of(stale & (rows > branch), rows, last_branch)
            tl.store(branch_keys + rows, keys, rows < last_branch)
            top = tl.maximum(top, tl.max(keys, 0))
            first += FAN
        tl.debug_barrier()  # a turn reads each gap and key once, and must see what the last turn wrote
        pick = (top & LAST_ID) ^ LAST_ID
        turn += 1
