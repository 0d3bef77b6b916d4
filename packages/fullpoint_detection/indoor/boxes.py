"""Upright boxes in rooms, as VoteNet and Group-Free-3D predict them and are taught them.

Shapes: B clouds, N points in all, G true boxes, O candidates, C classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.geometry.boxes import TrueBoxes
from fullpoint_core.layers.heads import Head
from fullpoint_core.packed import Movable
from fullpoint_detection.losses import cross_entropy, mean_where

SMALLEST_SIDE = 0.001  # metres


@dataclass(frozen=True)
class RoomTargets(Movable):
    true: TrueBoxes
    middles: Tensor  # (B, G, 3) of each object's sampled points, which is where they vote
    owners: Tensor  # (N,) each point's object in its own cloud, or −1

    @classmethod
    def pack(cls, true: TrueBoxes, middles: Sequence[np.ndarray], owners: Sequence[np.ndarray]) -> Self:
        padded = torch.zeros_like(true.boxes[..., :3])
        for row, own in zip(padded, middles, strict=True):
            row[: len(own)] = torch.from_numpy(own)
        return cls(true, padded, torch.from_numpy(np.concatenate(owners)))


class Guesses(NamedTuple):
    """A head's answer for each candidate, in float32."""

    objectness: Tensor  # (B, O) logits
    centres: Tensor  # (B, O, 3)
    template_logits: Tensor  # (B, O, C) which class's mean size to start from
    stretches: Tensor  # (B, O, C, 3) size = template × (1 + stretch)
    class_logits: Tensor  # (B, O, C)

    @classmethod
    def joined(cls, parts: Sequence["Guesses"]) -> Self:
        return cls(*(torch.cat(tensors, 1) for tensors in zip(*parts, strict=True)))

    def sizes(self, templates: Tensor) -> Tensor:
        """(B, O, 3), from the (C, 3) templates."""
        chosen = self.template_logits.argmax(2)
        return templates[chosen] * (1 + self.stretch_of(chosen))

    def stretch_of(self, template: Tensor) -> Tensor:
        return self.stretches.take_along_dim(template[..., None, None], 2).squeeze(2)

    def boxes(self, templates: Tensor) -> Tensor:
        sizes = self.sizes(templates).clamp(min=SMALLEST_SIDE)
        return torch.cat([self.centres, sizes, torch.zeros_like(sizes[..., :1])], 2)


class BoxHead(torch.nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.parts = [1, 3, classes, 3 * classes, classes]
        self.layers = Head(width, [width, width], sum(self.parts), bias=True)

    def forward(self, origins: Tensor, features: Tensor) -> Guesses:
        """The candidates' (B, O, 3) positions and (B, O, width) features."""
        outputs = self.layers(features.flatten(0, 1)).float().unflatten(0, origins.shape[:2])
        objectness, offsets, template_logits, stretches, class_logits = outputs.split(self.parts, 2)
        return Guesses(
            objectness.squeeze(2),
            origins + offsets,
            template_logits,
            stretches.unflatten(2, (-1, 3)),
            class_logits,
        )


def rows_of(table: Tensor, rows: Tensor) -> Tensor:
    """(B, n, D) and (B, m) → (B, m, D). The row −1, which stands for none, reads row 0."""
    return table.gather(1, rows.clamp(min=0)[..., None].expand(-1, -1, table.shape[2]))


def size_and_class_errors(
    guesses: Guesses, templates: Tensor, true: TrueBoxes, matches: Tensor
) -> tuple[Tensor, Tensor]:
    """Against each candidate's true box, (B, O) or −1: the (B, O, 3) error of its stretches, and the mean of
    its two cross-entropies together. An object's template is that of its class."""
    classes = true.classes.gather(1, matches.clamp(min=0)).clamp(min=0)
    stretches = rows_of(true.boxes[..., 3:6], matches) / templates[classes] - 1
    entropy = cross_entropy(guesses.template_logits, classes) + cross_entropy(guesses.class_logits, classes)
    return guesses.stretch_of(classes) - stretches, mean_where(entropy, matches >= 0)
