"""Clouds of different sizes in one set of tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.errors import InputError


@dataclass(frozen=True)
class Movable:
    """A record whose tensors, nested ones too, move between devices together."""

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        return self._map("to", device, non_blocking=non_blocking)

    def pin_memory(self) -> Self:
        return self._map("pin_memory")

    def tensors(self) -> list[Tensor]:
        def within(value: Any) -> list[Tensor]:
            if isinstance(value, tuple):
                return [tensor for part in value for tensor in within(part)]
            return value.tensors() if isinstance(value, Movable) else [value] * isinstance(value, Tensor)

        return within(tuple(getattr(self, field.name) for field in fields(self)))

    def _map(self, method: str, *arguments: Any, **options: Any) -> Self:
        def move(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(move, value))
            return (
                getattr(value, method)(*arguments, **options)
                if isinstance(value, Tensor | Movable)
                else value
            )

        return replace(self, **{field.name: move(getattr(self, field.name)) for field in fields(self)})


@dataclass(frozen=True)
class PackedClouds(Movable):
    pos: Tensor  # (N, 3) float32
    features: Tensor  # (N, C) float32
    batch: Tensor  # (N,) each point's cloud, sorted

    @classmethod
    def pack(cls, positions: Sequence[np.ndarray | Tensor], features: Sequence[np.ndarray | Tensor]) -> Self:
        pos, values = (
            torch.cat([torch.as_tensor(part) for part in parts]) for parts in (positions, features)
        )
        batch = torch.repeat_interleave(torch.tensor([len(part) for part in positions], device=pos.device))
        return cls(pos.float(), values.float(), batch)


def cloud_sizes(batch: Tensor | None, points: int, name: str = "batch") -> list[int]:
    """How many points each cloud has, from a sorted cloud index. None stands for one cloud."""
    if batch is None:
        return [points]
    if batch.shape != (points,) or batch.is_floating_point():
        raise InputError(
            f"{name} must hold one integer for each of {points} points, not {tuple(batch.shape)}."
        )
    batch = batch.long()
    if points and (batch[0] < 0 or (batch[1:] < batch[:-1]).any()):
        raise InputError(f"{name} must count up from 0. Sort the points by cloud.")
    return torch.bincount(batch).tolist()
