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


def farthest(pos: Tensor, count: int) -> Tensor:
    """(count,): the first point, then always the farthest from those taken, ties to the lowest index."""
    gaps = torch.full((len(pos),), torch.inf, device=pos.device)
    picks = torch.empty(count, dtype=torch.int64, device=pos.device)
    for turn in range(count):
        pick = picks[turn] = gaps.argmax()
        gaps = gaps.minimum(squared_distances(pos[pick, None], pos)[0])
        gaps[pick] = -1
    return picks
