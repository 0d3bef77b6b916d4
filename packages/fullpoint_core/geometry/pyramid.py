"""Everything that a network needs from positions alone, built once for each batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.index import SpatialIndex, check_length, check_positions, index_for
from fullpoint_core.packed import Movable, cloud_sizes
from fullpoint_core.paths import Path

PARENTS = 3  # coarse points that each fine point interpolates from


@dataclass(frozen=True)
class Grouping:
    """The fine points that a coarse point pools: its nearest, or the first within a radius."""

    neighbours: int
    radius: float | None = None

    def __post_init__(self) -> None:
        if self.radius is not None:
            check_length(self.radius, "radius")


@dataclass(frozen=True)
class PyramidLayout:
    """What a network reads from its pyramid. Nothing else is built."""

    neighbours: tuple[int, ...]  # K of each level, finest first; 0 where a level needs no edges of its own
    ratio: int = 4  # each level keeps max(1, ⌊n / ratio⌋) points of each cloud
    counts: tuple[int, ...] | None = None  # or each level after the finest keeps min(n, count)
    groupings: tuple[tuple[Grouping, ...], ...] | None = None  # of each link; else the coarse K nearest
    decoded: int = 0  # the finest level that features are interpolated back to
    sigma: float | None = None  # the reach of each level's global correlation

    def __post_init__(self) -> None:
        for name, values in ("counts", self.counts), ("groupings", self.groupings):
            if values is not None and len(values) != len(self.neighbours) - 1:
                raise InputError(f"{name} must have {len(self.neighbours) - 1} entries, not {len(values)}.")
        if not all(type(count) is int and count > 0 for count in self.counts or ()):
            raise InputError(f"counts must be whole numbers from 1 up, not {self.counts!r}.")
        if self.sigma is not None:
            check_length(self.sigma, "sigma")

    def build(self, pos: Tensor, batch: Tensor | None = None, path: Path = "auto") -> "Pyramid":
        return build_pyramid(pos, batch, self, path)

    def sizes(self, finest: list[int]) -> list[list[int]]:
        """The points of each cloud at each level."""
        sizes = [finest]
        for count in self.counts or [0] * (len(self.neighbours) - 1):
            sizes.append([min(size, count) if count else max(1, size // self.ratio) for size in sizes[-1]])
        return sizes


@dataclass(frozen=True)
class Level(Movable):
    pos: Tensor  # (N, 3)
    batch: Tensor  # (N,) each point's cloud
    sizes: Tensor  # (B,) points in each cloud
    edges: Edges
    correlation: Tensor | None = None  # (N,) FPConv's S1, if the layout has a sigma


@dataclass(frozen=True)
class Link(Movable):
    """How a level of N points and the next, coarser one of M exchange features."""

    pools: tuple[Edges, ...]  # each coarse point's neighbours among the fine ones, for each grouping
    parents: Tensor  # (N, 3) each fine point's nearest coarse points; no rows finer than `layout.decoded`
    shares: Tensor  # (N, 3) their inverse-distance weights, which add up to 1

    @property
    def pool(self) -> Edges:
        return self.pools[0]


@dataclass(frozen=True)
class Pyramid(Movable):
    """Levels hold their points in spatial order, so that gathering neighbours hits the cache."""

    layout: PyramidLayout
    order: Tensor  # (N,) the caller's index of each point of the finest level
    places: Tensor  # (N,) the inverse of order
    levels: tuple[Level, ...]
    links: tuple[Link, ...]  # links[i] joins levels[i] and levels[i + 1]

    @property
    def points(self) -> int:
        return len(self.order)

    def rows(self, level: int) -> Tensor:
        """The caller's index of each point of a level."""
        rows = self.order
        for link in self.links[:level]:
            rows = rows[link.pool.centres]
        return rows


def build_pyramid(pos: Tensor, batch: Tensor | None, layout: PyramidLayout, path: Path = "auto") -> Pyramid:
    """Sample, search and weigh every level of packed (N, 3) positions. The result is on their device."""
    check_positions(pos)
    if not len(pos):
        raise InputError("pos is empty. A network needs at least one point.")
    sizes = layout.sizes([size for size in cloud_sizes(batch, len(pos)) if size])
    points = _rounded(pos.detach())
    index_type, device = index_for(points, path)
    points = points.to(device)

    fine = finest = index_type(points, sizes[0])
    order, places = finest.order, finest.places
    levels = [_level(finest, points.index_select(0, order), sizes[0], layout.neighbours[0], layout.sigma)]
    links: list[Link] = []
    # Farthest-point order is a prefix order, so one run gives every level.
    picks = finest.farthest(sizes[1]) if len(sizes) > 1 else order
    fine_places = places
    for i, (counts, k) in enumerate(zip(sizes[1:], layout.neighbours[1:], strict=True)):
        rows = picks.index_select(0, _prefixes(sizes[1], counts).to(device))
        # The caller's order settles ties. But a ball takes its first points, and early picks are well spread.
        rows = rows if layout.groupings else rows.sort().values
        coarse = index_type(points.index_select(0, rows), counts)
        placed = rows.index_select(0, coarse.order)
        levels.append(_level(coarse, points.index_select(0, placed), counts, k, layout.sigma))
        centres = fine_places.index_select(0, placed)
        groupings = layout.groupings[i] if layout.groupings else [Grouping(k)]
        pools = tuple(Edges(_group(fine, coarse, each), centres, sum(sizes[i])) for each in groupings)
        if i >= layout.decoded:
            parents = coarse.nearest(fine, PARENTS, ordered=True)
            links.append(Link(pools, parents, _shares(levels[i].pos, levels[-1].pos, parents)))
        else:
            links.append(Link(pools, rows.new_empty(0, PARENTS), points.new_empty(0, PARENTS)))
        fine, fine_places = coarse, torch.empty_like(places).index_copy_(0, rows, coarse.places)
    pyramid = Pyramid(layout, order, places, tuple(levels), tuple(links))
    return pyramid if points.device == pos.device else pyramid.to(pos.device)


def _group(fine: SpatialIndex, coarse: SpatialIndex, grouping: Grouping) -> Tensor:
    if grouping.radius is None:
        return fine.nearest(coarse, grouping.neighbours, ordered=True)
    return fine.ball(coarse, grouping.radius, grouping.neighbours, ordered=True)[0]


def _rounded(pos: Tensor) -> Tensor:
    """Networks read absolute positions, so moving a far-off cloud is its owner's choice."""
    points = pos.float()
    if pos.dtype == torch.float64:
        lost, spread = (points - pos).abs().max(), (pos - pos.median(0).values).abs().amax(1).median()
        if lost > 1e-3 and lost > 1e-6 * spread:  # a millimetre, which centring would have kept
            raise InputError(
                f"pos is so far from the origin that float32 moves points by {lost:.2g}. "
                "Subtract each cloud's minimum first."
            )
    return points


def _level(index: SpatialIndex, pos: Tensor, sizes: Sequence[int], k: int, sigma: float | None) -> Level:
    counts = torch.tensor(sizes, device=pos.device)
    batch = torch.repeat_interleave(counts, output_size=len(pos))
    near = index.nearest(index, k, ordered=True) if k else batch.new_empty(len(pos), 0)
    edges = Edges(near, torch.arange(len(pos), device=pos.device), len(pos))
    return Level(pos, batch, counts, edges, None if sigma is None else index.correlation(sigma))


def _prefixes(sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    """Indices of the first `counts[b]` items of each packed run of `sizes[b]`."""
    skipped = np.cumsum([0, *np.subtract(sizes, counts)[:-1]])
    return torch.from_numpy(np.arange(sum(counts)) + np.repeat(skipped, counts))


def _shares(fine: Tensor, coarse: Tensor, parents: Tensor) -> Tensor:
    offsets = coarse.index_select(0, parents.flatten()).view(-1, PARENTS, 3) - fine[:, None]
    closeness = 1 / (offsets.norm(dim=2) + 1e-8)
    return closeness / closeness.sum(1, keepdim=True)
