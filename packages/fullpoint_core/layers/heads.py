"""What turns features into each task's answer, whichever network made them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.errors import InputError
from fullpoint_core.layers.dense import Dense, Linear

CATEGORIES = 16  # of ShapeNetPart


class Head(nn.Sequential):
    """Dense layers of the hidden widths, each followed by dropout, and then a linear one to the outputs."""

    def __init__(
        self, inputs: int, hidden: Sequence[int], outputs: int, dropout: float = 0, bias: bool = False
    ) -> None:
        widths = [inputs, *hidden]
        layers: list[nn.Module] = []
        for pair in pairwise(widths):
            layers += [Dense(*pair, bias=bias), nn.Dropout(dropout)] if dropout else [Dense(*pair, bias=bias)]
        super().__init__(*layers, Linear(widths[-1], outputs))


class CategoryCode(nn.Module):
    """A learnt vector for each kind of object, which tells a network whose parts to look for."""

    def __init__(self, width: int, categories: int = CATEGORIES) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.randn(categories, width))

    def forward(self, category: Tensor | None, clouds: int) -> Tensor:
        """(B,) → (B, width)."""
        if not isinstance(category, Tensor) or category.shape != (clouds,) or category.is_floating_point():
            raise InputError(f"Parts need category=, a tensor with an integer for each of {clouds} clouds.")
        # Reading the values on another device would make the host wait for it.
        if category.is_cpu and not 0 <= category.min() <= category.max() < len(self.codes):
            raise InputError(f"category must be from 0 to {len(self.codes) - 1}.")
        return self.codes.index_select(0, category.to(self.codes.device, torch.int64))


def unit_length(x: Tensor) -> Tensor:
    """Normals from (N, 3) outputs, in float32 at least."""
    return F.normalize(x.to(torch.promote_types(x.dtype, torch.float32)), dim=1)


def cloud_mean(x: Tensor, batch: Tensor, sizes: Tensor) -> Tensor:
    """(N, C) → (B, C), from each point's cloud (N,) and each cloud's size (B,)."""
    terms = x.to(torch.promote_types(x.dtype, torch.float32))  # a bfloat16 sum stops growing at 256 terms
    return (terms.new_zeros(len(sizes), x.shape[1]).index_add(0, batch, terms) / sizes[:, None]).to(x)


def cloud_max(x: Tensor, batch: Tensor, sizes: Tensor) -> Tensor:
    """(N, C) → (B, C). Points that tie share the gradient."""
    lowest = x.new_full((len(sizes), x.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, batch[:, None].expand_as(x), x, "amax")
