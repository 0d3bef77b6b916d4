"""Gather, multiply and scatter in ordinary torch operations, for any device and float type.

`weight` is (offsets, inputs, outputs). With `half`, factors are rounded to bfloat16 and sums are not.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fullpoint_sparse.kernels.pairs import Pairs


def convolve(x: Tensor, weight: Tensor, pairs: Pairs, rows: int, half: bool = False) -> Tensor:
    """out[t] = Σ x[s] @ weight[k], over the pairs (s, t) of every offset k."""
    out = x.new_zeros(rows, weight.shape[2])
    x, weight = _factors(x, weight, half)
    for k, sources, targets in pairs.by_offset():
        out.index_add_(0, targets, (x.index_select(0, sources) @ weight[k]).to(out.dtype))
    return out


def weight_gradient(x: Tensor, grad: Tensor, pairs: Pairs, half: bool = False) -> Tensor:
    """out[k] = Σ x[s]ᵀ @ grad[t], over the pairs (s, t) of offset k."""
    out = x.new_zeros(len(pairs.starts) - 1, x.shape[1], grad.shape[1])
    x, grad = _factors(x, grad, half)
    for k, sources, targets in pairs.by_offset():
        out[k] = x.index_select(0, sources).T @ grad.index_select(0, targets)
    return out


def match(keys: Tensor, corners: Tensor, columns: Sequence[int], height: int) -> list[Tensor]:
    """For each offset, the (2, n) int32 rows (s, t) at which keys[s] = corners[t] + offset. Both ascend.

    The offsets are `height` consecutive numbers from each of `columns`.
    """
    found = []
    for offset in (column + z for column in columns for z in range(height)):
        first, last = (torch.searchsorted(keys, corners + offset, right=right) for right in (False, True))
        targets = (first < last).nonzero()[:, 0]
        found.append(torch.stack([first[targets], targets]).int())
    return found


def _factors(a: Tensor, b: Tensor, half: bool) -> tuple[Tensor, Tensor]:
    return (a.bfloat16(), b.bfloat16()) if half else (a, b)
