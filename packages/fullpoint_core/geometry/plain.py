"""Search and sampling in one cloud by brute force: the definitions that the kernels are tested against."""

import torch
from torch import Tensor


def squared_distances(queries: Tensor, pos: Tensor) -> Tensor:
    x, y, z = (queries[:, None] - pos).unbind(-1)
    return x * x + y * y + z * z  # (M, N)


def nearest(pos: Tensor, queries: Tensor, k: int) -> Tensor:
    """(M, k): nearest first, ties to the lowest index, repeated in turn if the cloud is smaller than k."""
    ranked = squared_distances(queries, pos).argsort(dim=1, stable=True)
    return ranked[:, torch.arange(k, device=pos.device) % len(pos)]


def ball(pos: Tensor, queries: Tensor, radius: float, k: int) -> tuple[Tensor, Tensor]:
    """The first k points nearer than `radius`, padded with the first (0 if none), and how many they are."""
    inside = squared_distances(queries, pos) < radius * radius
    ranked, hits = (~inside).byte().argsort(dim=1, stable=True), inside.sum(1).clamp(max=k)
    slots = torch.arange(k, device=pos.device)
    return ranked.gather(1, torch.where(slots < hits[:, None], slots, 0)), hits


def correlation(pos: Tensor, sigma: float) -> Tensor:
    """(N,) FPConv's global correlation: S1_i = Σ_n max(0, 1 − ‖p_i − p_n‖ / σ)."""
    return (1 - squared_distances(pos, pos).sqrt() / sigma).relu().sum(1)


def farthest(pos: Tensor, count: int) -> Tensor:
    """(count,): the first point, then always the farthest from those taken, ties to the lowest index."""
    gaps = torch.full((len(pos),), torch.inf, device=pos.device)
    picks = torch.empty(count, dtype=torch.int64, device=pos.device)
    for turn in range(count):
        pick = picks[turn] = gaps.argmax()
        gaps = gaps.minimum(squared_distances(pos[pick, None], pos)[0])
        gaps[pick] = -1
    return picks
