"""A table of neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.packed import Movable


def gather(x: Tensor, near: Tensor) -> Tensor:
    """x_j: (N, C) → (M, K, C). Unlike x[near], its gradient on the CPU is the same every time."""
    return x.index_select(0, near.flatten()).unflatten(0, near.shape)


@dataclass(frozen=True)
class Edges(Movable):
    """M centres i, each with K neighbours j. Both are rows of the same N points."""

    near: Tensor  # (M, K) int64
    centres: Tensor  # (M,) int64
    points: int  # N

    @property
    def count(self) -> int:
        return self.near.numel()

    def check(self, x: Tensor) -> None:
        """Kernels trust the table, so features must have a row for each of its points."""
        if len(x) != self.points:
            raise InputError(f"There are features for {len(x)} points, and neighbours for {self.points}.")

    def gather(self, x: Tensor) -> Tensor:
        return gather(x, self.near)

    def differences(self, x: Tensor) -> Tensor:
        """x_j − x_i: (N, C) → (M, K, C)."""
        return self.gather(x) - x.index_select(0, self.centres)[:, None]

    def laplacian(self, x: Tensor) -> Tensor:
        """Add each edge's x_j − x_i to j, and take it from i: (N, C) → (N, C)."""
        differences = self.differences(x)
        total = x.new_zeros(x.shape).index_add_(0, self.near.flatten(), differences.flatten(0, 1))
        return total.index_add_(0, self.centres, differences.sum(1), alpha=-1)

    @cached_property
    def imbalance(self) -> Tensor:
        """(N,) edges that end at each point less those that start there, so Σ (x_j − x_i) = imbalance · x."""
        ones = self.near.new_ones(()).expand(self.count)
        total = self.near.new_zeros(self.points).index_add_(0, self.near.flatten(), ones)
        return total.index_add_(0, self.centres, ones[: len(self.centres)], alpha=-self.near.shape[1])

    @cached_property
    def plans(self) -> dict[Any, Any]:
        """What kernels work out from the table, kept for the other layers that share it."""
        return {}
