"""Exact neighbour search and sampling on packed clouds."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.index import SpatialIndex, check_length, check_positions, index_for
from fullpoint_core.packed import cloud_sizes
from fullpoint_core.paths import Path

Array = Tensor | np.ndarray


class Balls(NamedTuple):
    near: Tensor  # (M, k) int64 rows of the points, padded with the first; 0 throughout in an empty ball
    hits: Tensor  # (M,) how many entries come before the padding


def knn(
    pos: Array,
    k: int,
    batch: Array | None = None,
    queries: Array | None = None,
    query_batch: Array | None = None,
    *,
    path: Path = "auto",
) -> Tensor:
    """The k nearest points of each query in its own cloud: (M, k) int64 rows of `pos`, nearest first.

    `pos` is (N, 3), and `batch` the sorted (N,) cloud of each point. Without `queries` every point is a
    query, and finds itself. Ties go to the lowest index. A cloud of fewer than k points repeats its
    neighbours in turn. Distances are float32; float64 points are centred first.

    >>> knn(torch.tensor([[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]), 2).tolist()
    [[0, 1], [1, 0], [2, 1]]
    """
    index, asked, device = _indexes(pos, k, batch, queries, query_batch, path, needs_points=True)
    return index.nearest(asked, k, ordered=False).to(device)


def ball_query(
    pos: Array,
    radius: float,
    k: int,
    batch: Array | None = None,
    queries: Array | None = None,
    query_batch: Array | None = None,
    *,
    path: Path = "auto",
) -> Balls:
    """The first k points of each query's own cloud, in the order of `pos`, that are nearer than `radius`.

    The other arguments are those of `knn`, but a cloud may have queries and no points.

    >>> near, hits = ball_query(torch.tensor([[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]), 1.5, 3)
    >>> near.tolist(), hits.tolist()
    ([[0, 1, 0], [0, 1, 0], [2, 2, 2]], [2, 2, 1])
    """
    check_length(radius, "radius")
    index, asked, device = _indexes(pos, k, batch, queries, query_batch, path, needs_points=False)
    return Balls(*(part.to(device) for part in index.ball(asked, radius, k, ordered=False)))


def farthest_points(
    pos: Array, count: int | Sequence[int], batch: Array | None = None, *, path: Path = "auto"
) -> Tensor:
    """`count` distinct points of each cloud: int64 rows of `pos`, cloud after cloud, in the order picked.

    A cloud starts at its first point, and goes on to the farthest from those taken, ties to the lowest index.
    `count` may also give one number for each cloud.

    >>> farthest_points(torch.tensor([[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]), 2).tolist()
    [0, 2]
    """
    pos, sizes = _clouds(pos, batch, "pos", "batch")
    counts: list[int] = np.repeat(count, len(sizes) if np.ndim(count) == 0 else 1).tolist()
    if len(counts) != len(sizes):
        raise InputError(
            f"count has {len(counts)} numbers for {len(sizes)} clouds. Give one, or one for each."
        )
    for cloud, (wanted, size) in enumerate(zip(counts, sizes, strict=True)):
        if not (isinstance(wanted, int) and 0 <= wanted <= size):
            raise InputError(
                f"Cannot pick {wanted} of the {size} points of cloud {cloud}. Ask for 0 to {size}."
            )
    points = _float32(pos, sizes, pos, sizes)
    index_type, device = index_for(points, path)
    return index_type(points.to(device), sizes).farthest(counts).to(pos.device)


def _indexes(
    pos: Array,
    k: int,
    batch: Array | None,
    queries: Array | None,
    query_batch: Array | None,
    path: Path,
    needs_points: bool,
) -> tuple[SpatialIndex, SpatialIndex, torch.device]:
    """The index of the points, that of the queries, and the device that the caller works on."""
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k}.")
    pos, sizes = _clouds(pos, batch, "pos", "batch")
    points = _float32(pos, sizes, pos, sizes)
    index_type, device = index_for(points, path)
    if queries is None:
        if query_batch is not None:
            raise InputError("query_batch was given without queries. Pass both or neither.")
        index = index_type(points.to(device), sizes)
        return index, index, pos.device

    if query_batch is None and len(sizes) > 1:
        raise InputError("batch holds several clouds, so query_batch must say which one each query searches.")
    queries, query_sizes = _clouds(queries, query_batch, "queries", "query_batch")
    clouds = max(len(sizes), len(query_sizes))
    sizes, query_sizes = (counts + [0] * (clouds - len(counts)) for counts in (sizes, query_sizes))
    for cloud, (size, asking) in enumerate(zip(sizes, query_sizes, strict=True)):
        if needs_points and asking and not size:
            raise InputError(f"Cloud {cloud} has queries but no points. Check batch and query_batch.")
    asked = index_type(_float32(queries.to(pos.device), query_sizes, pos, sizes).to(device), query_sizes)
    return index_type(points.to(device), sizes), asked, pos.device


def _clouds(pos: Array, batch: Array | None, name: str, batch_name: str) -> tuple[Tensor, list[int]]:
    pos = _tensor(pos)
    check_positions(pos, name)
    return pos, cloud_sizes(None if batch is None else _tensor(batch), len(pos), batch_name)


def _tensor(array: Array) -> Tensor:
    return array.detach() if isinstance(array, Tensor) else torch.from_numpy(np.array(array))


def _float32(points: Tensor, counts: list[int], pos: Tensor, sizes: list[int]) -> Tensor:
    """Wider types are measured from their cloud's middle, so that map coordinates keep their detail."""
    if pos.dtype in (torch.float32, torch.float16, torch.bfloat16) or not len(points):
        return points.float()
    pairs = zip(points.double().split(counts), pos.double().split(sizes), strict=True)
    samples = (
        (own, cloud[:: 1 + len(cloud) // 1024] if len(cloud) else own) for own, cloud in pairs if len(own)
    )
    return torch.cat([(own - sample.median(0).values).float() for own, sample in samples])
