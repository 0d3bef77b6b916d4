"""Attention among all the points of a cloud (Multi-level Multi-scale Point Transformer, §3)."""

from collections.abc import Callable, Sequence
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.kernels import cpu
from fullpoint_core.kernels import self_attention as fused
from fullpoint_core.kernels.cpu.arrays import whole_vectors
from fullpoint_core.layers.dense import Linear
from fullpoint_core.paths import Switchable, kernels_for


class SelfAttention(Switchable):
    """x + the heads' softmax(Q Kᵀ / √(C / heads)) V, side by side: Eq. 1 with one head, Eq. 6 with more."""

    def __init__(
        self, channels: int, heads: int, narrow: int | None = None, layer_norm: bool = False
    ) -> None:
        """Values are C / heads wide. So are queries and keys, unless `narrow` says otherwise."""
        super().__init__()
        wide = channels // heads
        self.heads, self.widths, self.scale = heads, (narrow or wide, narrow or wide, wide), wide**-0.5
        self.qkv = Linear(channels, heads * sum(self.widths), bias=False)  # each head's q, k and v in turn
        self.norm = nn.LayerNorm(channels) if layer_norm else nn.Identity()

    def forward(self, x: Tensor, sizes: Sequence[int], qkv: Tensor | None = None) -> Tensor:
        """(N, C) → (N, C), for clouds of these sizes. A caller with a shortcut to `self.qkv(x)` passes it."""
        qkv = (self.qkv(x) if qkv is None else qkv).unflatten(1, (self.heads, -1))
        narrow, _, wide = self.widths
        if self.path == "plain":
            out = _by_cloud(attend_plainly, qkv, self.widths, sizes, self.scale)
        elif kernels_for(qkv, self.path) is cpu:
            room = whole_vectors(narrow), whole_vectors(narrow), whole_vectors(wide)
            out = fused.attend(self._widened(qkv, room), room[0], sizes, self.scale)
        else:  # torch holds the whole matrix on the CPU unless all three are equally wide
            room = (whole_vectors(max(narrow, wide)),) * 3
            out = _by_cloud(F.scaled_dot_product_attention, self._widened(qkv, room), room, sizes, self.scale)
        return self.norm(x + (out if out.shape[2] == wide else out[..., :wide]).flatten(1))

    def _widened(self, qkv: Tensor, widths: tuple[int, ...]) -> Tensor:
        """Columns of zeros change no product."""
        if widths == self.widths:
            return qkv
        parts = zip(qkv.split(self.widths, 2), widths, strict=True)
        return torch.cat([F.pad(part, (0, width - part.shape[2])) for part, width in parts], 2)


def attend_plainly(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    """Eq. 7, on (clouds, heads, n, width)."""
    return (q * scale @ k.mT).softmax(-1) @ v


def _by_cloud(
    attend: Callable[..., Tensor], qkv: Tensor, widths: Sequence[int], sizes: Sequence[int], scale: float
) -> Tensor:
    """(N, heads, Σ widths) → (N, heads, wide). Consecutive clouds of one size share a call, with no mask."""
    runs = [(len(list(run)), size) for size, run in groupby(sizes)]
    parts = qkv.split([clouds * size for clouds, size in runs]) if len(runs) > 1 else [qkv]
    outs = [
        attend(*part.unflatten(0, run).transpose(1, 2).split(widths, 3), scale=scale)
        .transpose(1, 2)
        .flatten(0, 1)
        for part, run in zip(parts, runs, strict=True)
    ]
    return torch.cat(outs) if len(outs) > 1 else outs[0]
