"""Everything within a radius. A program takes one leaf of queries, and meets the points a run at a time."""

import triton
import triton.language as tl

from fullpoint_core.kernels.gpu.tree import Boxes, box_distance, corner, point_distance, span

RUN = tl.constexpr(128)
LAUNCH = {"num_warps": 4, "enable_fp_fusion": False}  # distances round as in `geometry.plain`


@triton.jit
def _leaf(
    queries: Boxes, leaves: Boxes, cloud: tl.tensor, FAN: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tuple]:
    """This program's queries as a column: their places, which of them exist, and their x, y and z."""
    first, last = span(queries, cloud)
    places = first + (tl.program_id(0) - tl.load(leaves.offsets + cloud)) * FAN + tl.arange(0, FAN)[:, None]
    return places, places < last, corner(queries.low, tl.minimum(places, last - 1))


@triton.jit(do_not_specialize=["k"])
def search(
    near: tl.tensor,
    hits: tl.tensor,
    k: tl.tensor,
    reach: tl.tensor,
    points: Boxes,
    queries: Boxes,
    query_leaves: Boxes,
    query_clouds: tl.tensor,
    FAN: tl.constexpr,
) -> None:
    """Write each query's hits and their count at its place. `points` are in the caller's order."""
    cloud = tl.load(query_clouds + tl.program_id(0))
    places, real, xyz = _leaf(queries, query_leaves, cloud, FAN)
    first, stop = span(points, cloud)
    counts = tl.where(real, 0, k)
    while (first < stop) & (tl.min(counts) < k):
        rows = first + tl.arange(0, RUN)[None, :]
        inside = (point_distance(points, tl.minimum(rows, stop - 1), xyz) < reach) & (rows < stop)
        slots = counts + tl.cumsum(inside.to(tl.int32), 1) - 1
        tl.store(near + places * k + slots, tl.broadcast_to(rows, (FAN, RUN)), inside & (slots < k))
        counts += tl.sum(inside.to(tl.int32), 1, keep_dims=True)
        first += RUN
    tl.store(hits + places, tl.minimum(counts, k), real)


@triton.jit
def correlate(
    sums: tl.tensor,
    sigma: tl.tensor,
    points: Boxes,
    leaves: Boxes,
    branches: Boxes,
    leaf_clouds: tl.tensor,
    FAN: tl.constexpr,
) -> None:
    """Write `sums` (N,) at each point's place."""
    cloud = tl.load(leaf_clouds + tl.program_id(0))
    places, real, xyz = _leaf(points, leaves, cloud, FAN)
    start, stop = span(points, cloud)
    branch, last_branch = span(branches, cloud)
    total = tl.zeros((FAN, RUN), tl.float32)
    while branch < last_branch:
        if tl.min(box_distance(branches, branch, xyz)) < sigma * sigma:
            first = start
            while first < tl.minimum(start + FAN * FAN, stop):
                rows = first + tl.arange(0, RUN)[None, :]
                distance = tl.sqrt(point_distance(points, tl.minimum(rows, stop - 1), xyz))
                total += tl.where(rows < stop, tl.maximum(sigma - distance, 0.0), 0.0)
                first += RUN
        branch += 1
        start += FAN * FAN
    tl.store(sums + places, tl.sum(total, 1, keep_dims=True) / sigma, real)
