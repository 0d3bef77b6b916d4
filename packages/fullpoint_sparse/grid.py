"""The occupied cells of a voxel grid, and the window that a convolution moves over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.packed import Movable

Triple = tuple[int, ...]  # x, y, z

MAX_CELLS, MAX_SIDE = 1 << 62, 1 << 30  # a cell's key is an int64, and its coordinates are int32


@dataclass(frozen=True)
class Window:
    """As in `torch.nn.Conv3d`: output cell o reads the cells o · stride − padding + (0 … size − 1)."""

    size: Triple
    stride: Triple
    padding: Triple

    @classmethod
    def cube(cls, size: int, stride: int = 1, padding: int | None = None) -> Self:
        """Centred on its output cell, unless `padding` says otherwise."""
        return cls((size,) * 3, (stride,) * 3, ((size - 1) // 2 if padding is None else padding,) * 3)

    def output_shape(self, shape: Triple) -> Triple:
        axes = zip(shape, self.size, self.stride, self.padding, strict=True)
        return tuple(
            max(0, (side + 2 * padding - size) // stride + 1) for side, size, stride, padding in axes
        )


@dataclass(frozen=True)
class Grid(Movable):
    """Cells are sorted by key. Shifts and strides keep that order, which every kernel map relies on."""

    cells: Tensor  # (N, 4) int32: cloud, x, y, z, each from 0
    shape: Triple
    clouds: int

    def __len__(self) -> int:
        return len(self.cells)

    @classmethod
    def of_keys(cls, keys: Tensor, shape: Triple, clouds: int) -> Self:
        """The inverse of `keys_of`, for sorted, distinct keys."""
        columns = []
        for side in reversed(shape):
            keys, digits = keys // side, keys
            columns.append(digits - keys * side)
        return cls(torch.stack([keys, *reversed(columns)], dim=1).int(), shape, clouds)

    def strided(self, window: Window) -> Self:
        """The output cells whose windows hold an occupied cell."""
        shape = window.output_shape(self.shape)
        cloud, *axes = self.cells.T.contiguous()
        keys, seen = cloud[None].long(), torch.ones_like(cloud, dtype=torch.bool)
        for along, side, size, stride, padding in zip(
            axes, shape, window.size, window.stride, window.padding, strict=True
        ):
            first = ((along + (padding - size + stride)) // stride).clamp_(min=0)
            last = ((along + padding) // stride).clamp_(max=side - 1)
            seen &= first <= last
            steps = torch.arange(math.ceil(size / stride), device=keys.device)
            reached = torch.minimum(first + steps[:, None], last)
            keys = (keys[:, None] * side + reached).flatten(0, 1)  # (windows that may hold a cell, N)
        keys = keys if seen.all() else keys[:, seen]
        return self.of_keys(_distinct(keys.flatten()), shape, self.clouds)


def keys_of(cells: Tensor, shape: Sequence[int]) -> Tensor:
    """A hash without collisions: the place of each (cloud, x, y, z) in a dense array of this shape."""
    keys = cells[:, 0].long()
    for along, side in zip(cells.T[1:], shape, strict=True):
        keys = keys * side + along
    return keys


def check_size(shape: Sequence[float], clouds: int) -> None:
    if not (max(shape) <= MAX_SIDE and clouds * math.prod(shape) <= MAX_CELLS):
        sides = " × ".join(f"{side:.3g}" for side in shape)
        raise InputError(
            f"A grid of {sides} voxels for each of {clouds} clouds is too large for 64-bit keys. "
            "Use larger voxels, or drop points that lie far from the rest."
        )


def _distinct(keys: Tensor) -> Tensor:
    if keys.device.type == "cpu":  # NumPy's vectorised sort is several times faster than torch's
        return torch.from_numpy(np.sort(keys.numpy())).unique_consecutive()
    return keys.unique()
