"""Boxes are rows of x y z l w h yaw: centred, z up, the length along the heading, yaw anticlockwise from x.

A box with a size of zero or less, or with a number that is not finite, overlaps nothing and holds no point.
Functions that compare two sets also take batches of them, with equal leading dimensions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fullpoint_core.errors import InputError
from fullpoint_core.geometry import boxes_plain as plain
from fullpoint_core.geometry.boxes_plain import box_corners, from_box_frame, to_box_frame, turned
from fullpoint_core.kernels.boxes import overlap, points
from fullpoint_core.packed import Movable
from fullpoint_core.paths import Path, check_path

__all__ = [
    "Detections",
    "TrueBoxes",
    "box_corners",
    "box_iou_3d",
    "box_iou_bev",
    "box_of_points",
    "first_points_in_boxes",
    "from_box_frame",
    "grown",
    "nms_3d",
    "nms_bev",
    "to_box_frame",
    "turned",
]

Array = Tensor | np.ndarray

_PLAIN_PAIRS = 1 << 24  # of a box and a point, at a time: about 0.6 GB


@dataclass(frozen=True)
class Detections(Movable):
    """What a detector found in one cloud."""

    boxes: Tensor  # (n, 7)
    scores: Tensor  # (n,)
    classes: Tensor  # (n,) int64

    @classmethod
    def none(cls, device: torch.device | str = "cpu") -> Self:
        return cls(torch.zeros(0, 7), torch.zeros(0), torch.zeros(0, dtype=torch.int64)).to(device)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows], self.classes[rows])


@dataclass(frozen=True)
class TrueBoxes(Movable):
    """The labelled boxes of a batch of clouds."""

    boxes: Tensor  # (B, G, 7), zeros for padding
    classes: Tensor  # (B, G) int64, -1 for padding

    @classmethod
    def pack(cls, boxes: Sequence[Array], classes: Sequence[Array]) -> Self:
        """Pad each cloud's boxes to the longest list. G is at least 1, so that a maximum over it exists."""
        rows = [torch.as_tensor(part).float().reshape(-1, 7) for part in boxes]
        labels = [torch.as_tensor(part).long() for part in classes]
        return cls(
            pad_sequence([*rows, rows[0].new_zeros(1, 7)], batch_first=True)[:-1],
            pad_sequence([*labels, labels[0].new_zeros(1)], batch_first=True, padding_value=-1)[:-1],
        )


def grown(boxes: Tensor, extra: float) -> Tensor:
    """Boxes that are `extra` longer, wider and higher in total. Padding stays empty."""
    size = boxes[..., 3:6]
    return torch.cat([boxes[..., :3], (size + extra).where(size > 0, size), boxes[..., 6:]], dim=-1)


def box_iou_3d(a: Array, b: Array, *, path: Path = "auto") -> Tensor:
    """The exact intersection over union of each of `a` (A, 7) with each of `b` (B, 7): (A, B), in 0..1.

    Rows are x y z l w h yaw, centred, with z up. Give map coordinates as float64. There is no gradient.

    >>> box_iou_3d(torch.tensor([[0.0, 0, 0, 3, 1, 1, 0]]), torch.tensor([[1.0, 0, 0, 3, 1, 1, 0]])).tolist()
    [[0.5]]
    """
    a, b = _together(_rows(a, 7, "a"), _rows(b, 7, "b"))
    if not _on_kernels(a, b, path):
        return plain.iou(a, b)
    return _stacked(_each(overlap.iou, a, b)).to(a).view(*a.shape[:-1], b.shape[-2])


def box_iou_bev(a: Array, b: Array, *, path: Path = "auto") -> Tensor:
    """As `box_iou_3d`, for the footprints in the bird's-eye view."""
    return box_iou_3d(_flattened(_rows(a, 7, "a")), _flattened(_rows(b, 7, "b")), path=path)


def nms_3d(
    boxes: Tensor,
    scores: Tensor,
    threshold: float,
    *,
    classes: Tensor | None = None,
    top: int | None = None,
    keep: int | None = None,
    path: Path = "auto",
) -> Tensor:
    """The rows that non-maximum suppression keeps, best first, ties to the lowest row.

    A box goes if its IoU with a kept one exceeds `threshold`; with `classes`, only with one of its class.
    Only the `top` best are looked at, and the search stops at `keep`. Each choice depends on those before,
    so every device lends this to the CPU: one copy each way.
    """
    check_path(path)
    order = scores.detach().nan_to_num(-math.inf).argsort(descending=True, stable=True)[:top]
    ranked = _rows(boxes, 7, "boxes")[order]
    groups = torch.zeros_like(order) if classes is None else classes[order].long()
    keep = len(order) if keep is None else keep
    if path == "plain":
        return order[plain.suppress(ranked, groups, threshold, keep)]
    kept = overlap.suppress(ranked.cpu().numpy(), groups.cpu().numpy(), threshold, keep)
    return order[torch.from_numpy(kept).to(order.device)]


def nms_bev(boxes: Tensor, scores: Tensor, threshold: float, **options: Any) -> Tensor:
    """As `nms_3d`, for the footprints in the bird's-eye view."""
    return nms_3d(_flattened(_rows(boxes, 7, "boxes")), scores, threshold, **options)


def box_of_points(pos: Array, boxes: Array, *, path: Path = "auto") -> Tensor:
    """(N,): the first of `boxes` (G, 7) that holds each of `pos` (N, 3), faces included, or -1."""
    pos, boxes = _together(_rows(pos, 3, "pos"), _rows(boxes, 7, "boxes"))
    if not _on_kernels(pos, boxes, path):
        return plain.box_of_points(pos, boxes)
    return _stacked(_each(points.box_of_points, pos, boxes)).view(pos.shape[:-1])


def first_points_in_boxes(
    pos: Array, boxes: Array, count: int, *, path: Path = "auto"
) -> tuple[Tensor, Tensor]:
    """The first `count` rows of `pos` inside each box (G, count), and how many were found (G,).

    A box with fewer repeats them in turn. An empty one has found 0, and points at row 0.
    """
    pos, boxes = _together(_rows(pos, 3, "pos"), _rows(boxes, 7, "boxes"))
    if _on_kernels(pos, boxes, path):
        rows, found = zip(*_each(points.first_points_in_boxes, pos, boxes, count), strict=True)
        return _stacked(rows).view(*boxes.shape[:-1], count), _stacked(found).view(boxes.shape[:-1])
    step = max(1, _PLAIN_PAIRS // max(1, pos.numel() // 3))
    parts = (plain.first_points_in_boxes(pos, part, count) for part in boxes.split(step, -2))
    rows, found = zip(*parts, strict=True)
    return torch.cat(rows, -2), torch.cat(found, -1)


def _rows(array: Array, width: int, name: str) -> Tensor:
    rows = array.detach() if isinstance(array, Tensor) else torch.from_numpy(np.array(array))
    if rows.shape == (0,):
        rows = rows.view(0, width)
    if rows.ndim < 2 or rows.shape[-1] != width:
        columns = " ".join(["x", "y", "z", "l", "w", "h", "yaw"][:width])
        raise InputError(f"{name} must have rows of {columns}, shape (n, {width}), not {tuple(rows.shape)}.")
    return rows if rows.dtype == torch.float64 else rows.float()


def _together(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    if first.shape[:-2] != second.shape[:-2]:
        raise InputError(
            f"Shapes {tuple(first.shape)} and {tuple(second.shape)} must have the same batch dimensions."
        )
    kind = torch.promote_types(first.dtype, second.dtype)
    return first.to(kind), second.to(first.device, kind)


def _flattened(boxes: Tensor) -> Tensor:
    flat = boxes.clone()
    flat[..., 2], flat[..., 5] = 0, 1
    return flat


def _on_kernels(first: Tensor, second: Tensor, path: Path) -> bool:
    check_path(path)
    return first.is_cpu and path in ("auto", "kernels") and first.numel() > 0 and second.numel() > 0


def _each(function: Callable[..., Any], first: Tensor, second: Tensor, *arguments: int) -> list[Any]:
    """`function` on each member of the batch, as arrays."""
    members = (part.reshape(-1, *part.shape[-2:]).numpy() for part in (first, second))
    return [function(*pair, *arguments) for pair in zip(*members, strict=True)]


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))
