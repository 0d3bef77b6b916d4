"""Everything that a network needs from positions alone, built once for each batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.index import check_positions, index_for
from fullpoint_core.packed import Movable, cloud_sizes
from fullpoint_core.paths import Path

PARENTS = 3  # coarse points that each fine point interpolates from


@dataclass(frozen=True)
class PyramidLayout:
    neighbours: tuple[int, ...]  # K of each level, finest first
    ratio: int = 4  # each level keeps max(1, ⌊n / ratio⌋) points of each cloud


@dataclass(frozen=True)
class Level(Movable):
    pos: Tensor  # (N, 3)
    batch: Tensor  # (N,) each point's cloud
    sizes: Tensor  # (B,) points in each cloud
    edges: Edges


@dataclass(frozen=True)
class Link(Movable):
    """How a level of N points and the next, coarser one of M exchange features."""

    pool: Edges  # each coarse point's neighbours among the fine ones
    parents: Tensor  # (N, 3) each fine point's nearest coarse points
    shares: Tensor  # (N, 3) their inverse-distance weights, which add up to 1


@dataclass(frozen=True)
class Pyramid(Movable):
    """Levels hold their points in spatial order, so that gathering neighbours hits the cache."""

    layout: PyramidLayout
    order: Tensor  # (N,) the caller's index of each point of the finest level
    places: Tensor  # (N,) the inverse of order
    levels: tuple[Level, ...]
    links: tuple[Link, ...]  # links[i] joins levels[i] and levels[i + 1]


def build_pyramid(pos: Tensor, batch: Tensor | None, layout: PyramidLayout, path: Path = "auto") -> Pyramid:
    """Sample, search and weigh every level of packed (N, 3) positions. The result is on their device."""
    check_positions(pos)
    if not len(pos):
        raise InputError("pos is empty. A network needs at least one point.")
    sizes = [[size for size in cloud_sizes(batch, len(pos)) if size]]
    for _ in layout.neighbours[1:]:
        sizes.append([max(1, size // layout.ratio) for size in sizes[-1]])
    points = _rounded(pos.detach())
    index_type, device = index_for(points, path)
    points = points.to(device)

    finest = index_type(points, sizes[0])
    order = finest.order
    levels = [
        _level(
            points.index_select(0, order),
            sizes[0],
            finest.nearest(finest, layout.neighbours[0], ordered=True),
        )
    ]
    links = []
    # Farthest-point order is a prefix order, so one run gives every level.
    picks = finest.farthest(sizes[1]) if len(sizes) > 1 else order
    fine, fine_rows = finest, torch.arange(len(points), device=device)
    for counts, k in zip(sizes[1:], layout.neighbours[1:], strict=True):
        rows = picks[_prefixes(sizes[1], counts).to(device)].sort().values  # the caller's order settles ties
        coarse = index_type(points[rows], counts)
        placed = rows[coarse.order]
        levels.append(_level(points[placed], counts, coarse.nearest(coarse, k, ordered=True)))
        centres = fine.places[torch.searchsorted(fine_rows, placed)]
        pool = Edges(fine.nearest(coarse, k, ordered=True), centres, len(fine_rows))
        parents = coarse.nearest(fine, PARENTS, ordered=True)
        links.append(Link(pool, parents, _shares(levels[-2].pos, levels[-1].pos, parents)))
        fine, fine_rows = coarse, rows
    return Pyramid(layout, order, finest.places, tuple(levels), tuple(links)).to(pos.device)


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


def _level(pos: Tensor, sizes: Sequence[int], near: Tensor) -> Level:
    counts = torch.tensor(sizes, device=pos.device)
    batch = torch.repeat_interleave(counts, output_size=len(pos))
    return Level(pos, batch, counts, Edges(near, torch.arange(len(pos), device=pos.device), len(pos)))


def _prefixes(sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    """Indices of the first `counts[b]` items of each packed run of `sizes[b]`."""
    skipped = np.cumsum([0, *np.subtract(sizes, counts)[:-1]])
    return torch.from_numpy(np.arange(sum(counts)) + np.repeat(skipped, counts))


def _shares(fine: Tensor, coarse: Tensor, parents: Tensor) -> Tensor:
    offsets = coarse.index_select(0, parents.flatten()).view(-1, PARENTS, 3) - fine[:, None]
    closeness = 1 / (offsets.norm(dim=2) + 1e-8)
    return closeness / closeness.sum(1, keepdim=True)
