"""Which cells a convolution joins. One map serves every layer with the same grids and window."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.packed import Movable
from fullpoint_sparse.grid import Grid, Window, check_size, keys_of
from fullpoint_sparse.kernels import cpu_matching, portable
from fullpoint_sparse.kernels.pairs import Pairs


@dataclass(frozen=True)
class KernelMap(Movable):
    source: Grid
    window: Window
    coarse: Grid | None = None  # a submanifold convolution writes to the cells that it reads
    pairs: Pairs | None = None  # for the built-in engine; the others list their own

    @classmethod
    def submanifold(cls, grid: Grid, size: int = 3) -> Self:
        if size % 2 == 0:
            raise InputError(f"A submanifold window is centred on its cell, so its size is odd, not {size}.")
        return cls(grid, Window.cube(size))

    @classmethod
    def strided(cls, grid: Grid, window: Window) -> Self:
        return cls(grid, window, grid.strided(window))

    @property
    def target(self) -> Grid:
        return self.source if self.coarse is None else self.coarse

    def corners(self) -> Tensor:
        """(targets, 4) the cloud and the first source cell of each window, which may lie in the padding."""
        stride, padding = self.target.cells.new_tensor([(1, *self.window.stride), (0, *self.window.padding)])
        return self.target.cells * stride - padding

    def with_pairs(self) -> Self:
        if self.pairs is not None:
            return self
        # In keys of the padded shape, a step past a face of the grid lands on no other cell.
        shape = [side + pad for side, pad in zip(self.source.shape, self.window.padding, strict=True)]
        check_size(shape, self.source.clouds)
        keys, corners = keys_of(self.source.cells, shape), keys_of(self.corners(), shape)
        width, depth, height = self.window.size
        columns = [(x * shape[1] + y) * shape[2] for x in range(width) for y in range(depth)]
        match = cpu_matching.match if keys.device.type == "cpu" else portable.match
        found = match(keys, corners, columns, height)
        sources, targets = torch.cat(found, dim=1)
        starts = tuple(accumulate((pairs.shape[1] for pairs in found), initial=0))
        return replace(self, pairs=Pairs(sources, targets, starts, keys.new_tensor(starts)))
