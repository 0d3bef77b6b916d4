"""What search and sampling need from a device, and which implementation a tensor gets."""

from collections.abc import Sequence
from numbers import Real
from typing import Protocol, Self

import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.kernels import cpu
from fullpoint_core.paths import Path, kernels_for

MAX_POINTS = 1 << 30  # tree nodes are numbered in int32
MAX_COORDINATE = 1e18  # squared distances stay finite in float32


class SpatialIndex(Protocol):
    """Packed float32 clouds, arranged so that points close in space are close in memory."""

    def __init__(self, pos: Tensor, sizes: Sequence[int]) -> None: ...

    @property
    def order(self) -> Tensor:
        """(N,) the caller's index of the point at each place. Clouds stay where they are."""

    @property
    def places(self) -> Tensor:
        """(N,) the inverse of `order`."""

    def nearest(self, queries: Self, k: int, *, ordered: bool) -> Tensor:
        """(M, k) as `plain.nearest` in each cloud. With `ordered`, rows and entries are places."""

    def ball(self, queries: Self, radius: float, k: int, *, ordered: bool) -> tuple[Tensor, Tensor]:
        """(M, k) and (M,) as `plain.ball` in each cloud. With `ordered`, rows and entries are places."""

    def correlation(self, sigma: float) -> Tensor:
        """(N,) at each place, as `plain.correlation` in each cloud."""

    def farthest(self, counts: Sequence[int]) -> Tensor:
        """(Σ counts,) the caller's indices, as `plain.farthest` in each cloud."""


def index_for(pos: Tensor, path: Path) -> tuple[type[SpatialIndex], torch.device]:
    """The index to use and the device it works on. A device without kernels borrows the CPU's."""
    kernels = kernels_for(pos, path)
    return (kernels.Index, pos.device) if kernels else (cpu.Index, torch.device("cpu"))


def check_positions(pos: Tensor, name: str = "pos") -> None:
    if pos.ndim != 2 or pos.shape[1] != 3:
        raise InputError(f"{name} must have the shape (points, 3), not {tuple(pos.shape)}.")
    if len(pos) > MAX_POINTS:
        raise InputError(f"{name} has {len(pos):,} points, and the limit is {MAX_POINTS:,}. Split the cloud.")
    if len(pos) and not float(pos.detach().abs().max()) < MAX_COORDINATE:
        raise InputError(
            f"{name} holds NaN, infinity or a value past {MAX_COORDINATE:.0e}. Drop those points."
        )


def check_length(length: object, name: str) -> None:
    if not (isinstance(length, Real) and 1 / MAX_COORDINATE < float(length) < MAX_COORDINATE):
        raise InputError(f"{name} must be a positive number, not {length!r}.")
