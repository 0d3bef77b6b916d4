"""Box geometry in ordinary torch operations: what the kernels are tested against, and what other devices run.

Only `suppress` waits for the device.
"""

import torch
from torch import Tensor


def turned(xyz: Tensor, yaw: Tensor) -> Tensor:
    """(..., 3) turned anticlockwise about z by `yaw` (...). The two broadcast."""
    x, y, z = xyz.unbind(-1)
    cos, sin = yaw.cos(), yaw.sin()
    return torch.stack(torch.broadcast_tensors(x * cos - y * sin, x * sin + y * cos, z), dim=-1)


def to_box_frame(xyz: Tensor, boxes: Tensor) -> Tensor:
    """(..., 3) seen from the centres of `boxes` (..., 7), with x along their lengths. The two broadcast."""
    return turned(xyz - boxes[..., :3], -boxes[..., 6])


def from_box_frame(xyz: Tensor, boxes: Tensor) -> Tensor:
    return turned(xyz, boxes[..., 6]) + boxes[..., :3]


def box_corners(boxes: Tensor) -> Tensor:
    """(..., 8, 3): the bottom face clockwise from the front left corner, then the top face likewise."""
    corner = torch.arange(8, device=boxes.device)
    sides = torch.stack([corner % 4 < 2, (corner + 1) % 4 < 2, corner >= 4], dim=-1).to(boxes.dtype) - 0.5
    return from_box_frame(sides * boxes[..., None, 3:6], boxes[..., None, :])


def iou(a: Tensor, b: Tensor) -> Tensor:
    """(..., A, 7) and (..., B, 7) give (..., A, B).

    In a's frame, a's footprint is |x| ≤ l/2, |y| ≤ w/2. Clamping b's outline to it leaves a closed curve
    around just the common area, which is ∮ y dx. No crossing points are sorted or merged, so edges that
    coincide need no tolerance.
    """
    a, b = torch.broadcast_tensors(a[..., :, None, :], b[..., None, :, :])
    seen = _seen_from(a, b)
    start = box_corners(seen)[..., :4, :2]
    area = _under_edges(start, start.roll(-1, dims=-2), a[..., 3, None] / 2, a[..., 4, None] / 2).sum(-1)
    shared = _shared_extents(a, seen)
    common = area.clamp(min=0) * shared[..., 2]
    ratio = common / (a[..., 3:6].prod(-1) + b[..., 3:6].prod(-1) - common)
    meet = (shared > 0).all(-1) & (_shared_extents(b, _seen_from(b, a)) > 0).all(-1)  # no axis parts them
    return ratio.nan_to_num(0).clamp(0, 1).where(meet & _solid(a) & _solid(b), 0)


def suppress(ranked: Tensor, classes: Tensor, threshold: float, keep: int) -> Tensor:
    rivals = ((iou(ranked, ranked) > threshold) & (classes[:, None] == classes)).cpu()
    kept: list[int] = []
    for row in range(len(ranked)):
        if len(kept) < keep and not rivals[row, kept].any():
            kept.append(row)
    return torch.tensor(kept, dtype=torch.int64, device=ranked.device)


def inside(pos: Tensor, boxes: Tensor) -> Tensor:
    """(..., N, 3) and (..., G, 7) give (..., G, N). Faces count; a box without volume holds nothing."""
    boxes = boxes[..., None, :]
    return (to_box_frame(pos[..., None, :, :], boxes).abs() <= boxes[..., 3:6] / 2).all(-1) & _solid(boxes)


def box_of_points(pos: Tensor, boxes: Tensor) -> Tensor:
    before = (inside(pos, boxes).cumsum(-2) == 0).sum(-2)  # how many boxes come before the first hit
    return before.where(before < boxes.shape[-2], -1)


def first_points_in_boxes(pos: Tensor, boxes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    hits = inside(pos, boxes)
    found = hits.sum(-1, keepdim=True).clamp(max=count)
    ranks = torch.arange(count, device=pos.device) % found.clamp(min=1)
    return torch.searchsorted(hits.cumsum(-1), ranks + 1).where(found > 0, 0), found[..., 0]


def _solid(boxes: Tensor) -> Tensor:
    return boxes.isfinite().all(-1) & (boxes[..., 3:6] > 0).all(-1)


def _seen_from(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([to_box_frame(b[..., :3], a), b[..., 3:6], b[..., 6:] - a[..., 6:]], dim=-1)


def _shared_extents(a: Tensor, seen: Tensor) -> Tensor:
    """(..., 3): how much of each of a's own axes the box that it sees covers."""
    corners, half = box_corners(seen), a[..., 3:6] / 2
    return corners.amax(-2).minimum(half) - corners.amin(-2).maximum(-half)


def _under_edges(start: Tensor, end: Tensor, half_l: Tensor, half_w: Tensor) -> Tensor:
    """∫ clamp(y) dx along each edge, over the part where |x| ≤ l/2."""
    (x0, y0), (x1, y1) = start.unbind(-1), end.unbind(-1)
    u0, u1 = x0.clamp(-half_l, half_l), x1.clamp(-half_l, half_l)
    slope = (y1 - y0) / (x1 - x0)
    v0, v1 = y0 + (u0 - x0) * slope, y0 + (u1 - x0) * slope
    c0, c1 = v0.clamp(-half_w, half_w), v1.clamp(-half_w, half_w)
    middle = ((c0 + c1) / 2 - v0) / (v1 - v0)  # clamp(y) averages c0 up to this share of the way, c1 beyond
    mean = c0.where(c0 == c1, c1 - (c1 - c0) * middle)
    return ((u1 - u0) * mean).where(u0 != u1, 0)
