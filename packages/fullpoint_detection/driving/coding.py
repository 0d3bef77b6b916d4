"""Boxes as networks regress them: relative to a reference box."""

import math

import torch
from torch import Tensor

TEMPLATES = ((3.9, 1.6, 1.56), (0.8, 0.6, 1.73), (1.76, 0.6, 1.73))  # l w h of a car, pedestrian and cyclist
CLASSES = len(TEMPLATES)
CODE_BETA = 1 / 9  # where the loss on a code turns from square to linear

_SMALLEST_SIDE = 1e-5  # padding has no size, and its codes must stay finite
_LARGEST_LOG_RATIO = 10.0


def encode(boxes: Tensor, references: Tensor) -> Tensor:
    """(..., 7): Δx and Δy in diagonals of the reference, Δz in its heights, log size ratios, and Δyaw."""
    size, reference_size = (each[..., 3:6].clamp(min=_SMALLEST_SIDE) for each in (boxes, references))
    shift = (boxes[..., :3] - references[..., :3]) / _units(reference_size)
    return torch.cat([shift, (size / reference_size).log(), boxes[..., 6:] - references[..., 6:]], -1)


def decode(codes: Tensor, references: Tensor) -> Tensor:
    """The inverse of `encode`, in float32."""
    shift, log_ratio, turn = codes.float().split([3, 3, 1], -1)
    centre, size, yaw = references.split([3, 3, 1], -1)
    ratio = log_ratio.clamp(max=_LARGEST_LOG_RATIO).exp()
    return torch.cat([centre + shift * _units(size), size * ratio, yaw + turn], -1)


def wrapped(angle: Tensor, period: float = 2 * math.pi) -> Tensor:
    """The same angle within half a period of zero."""
    return (angle + period / 2) % period - period / 2


def _units(size: Tensor) -> Tensor:
    diagonal = size[..., 0].hypot(size[..., 1])
    return torch.stack([diagonal, diagonal, size[..., 2]], -1)
