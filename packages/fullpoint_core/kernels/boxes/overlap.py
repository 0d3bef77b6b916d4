"""Rotated overlaps and suppression in float64. `geometry.boxes_plain` explains the method."""

import numpy as np

from fullpoint_core.kernels.boxes import kernel

X, Y, Z, HALF_L, HALF_W, HALF_H, COS, SIN, REACH, VOLUME = range(10)


def paired_iou(a: np.ndarray, b: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The IoU of `a[rows[i]]` and `b[columns[i]]`."""
    iou = np.empty(len(rows))
    _pairs(iou, _described(a), _described(b), rows, columns)
    return iou


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(A, 7) and (B, 7) give (A, B)."""
    table = np.zeros((len(a), len(b)))
    _table(table, _described(a), _described(b))
    return table


def suppress(ranked: np.ndarray, classes: np.ndarray, threshold: float, keep: int) -> np.ndarray:
    kept = np.empty(min(keep, len(ranked)), np.int64)
    near = np.empty((3, len(kept)))
    return kept[: _suppress(kept, near, _described(ranked), classes, float(threshold))]


def _described(boxes: np.ndarray) -> np.ndarray:
    """What each pair would otherwise compute again. A box without volume reaches nowhere."""
    solid = np.isfinite(boxes).all(axis=1) & (boxes[:, 3:6] > 0).all(axis=1)
    x, y, z, length, width, height, yaw = np.where(solid, boxes.T, 0).astype(np.float64)
    reach = np.where(solid, np.sqrt(length**2 + width**2) / 2, -np.inf)
    halves = length / 2, width / 2, height / 2
    return np.stack([x, y, z, *halves, np.cos(yaw), np.sin(yaw), reach, length * width * height], axis=1)


@kernel
def _pairs(out: np.ndarray, a: np.ndarray, b: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    for pair in range(len(out)):
        out[pair] = _iou(a, rows[pair], b, columns[pair], 0.0)


@kernel
def _table(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for i in range(len(a)):
        for j in range(len(b)):
            if _close(b[j, X] - a[i, X], b[j, Y] - a[i, Y], a[i, REACH] + b[j, REACH]):
                out[i, j] = _iou(a, i, b, j, 0.0)


@kernel
def _suppress(
    kept: np.ndarray, near: np.ndarray, boxes: np.ndarray, classes: np.ndarray, threshold: float
) -> int:
    """Each box meets only those kept before it, whose x, y and reach lie side by side in `near`."""
    count = 0
    for i in range(len(boxes)):
        if count == len(kept):
            break
        x, y, reach = boxes[i, X], boxes[i, Y], boxes[i, REACH]
        for at in range(count):
            if _close(near[0, at] - x, near[1, at] - y, near[2, at] + reach):
                j = kept[at]
                if classes[i] == classes[j] and _iou(boxes, i, boxes, j, threshold) > threshold:
                    break
        else:
            kept[count], near[0, count], near[1, count], near[2, count] = i, x, y, reach
            count += 1
    return count


@kernel
def _close(dx: float, dy: float, reach: float) -> bool:
    return dx * dx + dy * dy < reach * abs(reach)


@kernel
def _iou(a: np.ndarray, i: int, b: np.ndarray, j: int, least: float) -> float:
    """The IoU of `a[i]` and `b[j]`, or 0 as soon as a bound shows that it does not exceed `least`."""
    half_l, half_w, own_l, own_w = a[i, HALF_L], a[i, HALF_W], b[j, HALF_L], b[j, HALF_W]
    dx, dy = b[j, X] - a[i, X], b[j, Y] - a[i, Y]
    x, y = dx * a[i, COS] + dy * a[i, SIN], dy * a[i, COS] - dx * a[i, SIN]  # b in a's frame
    cos = b[j, COS] * a[i, COS] + b[j, SIN] * a[i, SIN]
    sin = b[j, SIN] * a[i, COS] - b[j, COS] * a[i, SIN]
    c, s = abs(cos), abs(sin)
    height = _shared(b[j, Z] - a[i, Z], a[i, HALF_H], b[j, HALF_H])
    bound = min(  # each footprint, cut to the other's extent along its own axes
        _shared(x, half_l, c * own_l + s * own_w) * _shared(y, half_w, s * own_l + c * own_w),
        _shared(x * cos + y * sin, own_l, c * half_l + s * half_w)
        * _shared(y * cos - x * sin, own_w, s * half_l + c * half_w),
    )
    total = a[i, VOLUME] + b[j, VOLUME]
    if not bound * height > least * (total - bound * height):
        return 0.0

    lx, ly, wx, wy = own_l * cos, own_l * sin, -own_w * sin, own_w * cos
    area, x0, y0 = 0.0, x + lx + wx, y + ly + wy
    for _ in range(4):  # clockwise
        x1, y1 = x + lx - wx, y + ly - wy
        area += _under_edge(x0, y0, x1, y1, half_l, half_w)
        x0, y0, lx, ly, wx, wy = x1, y1, -wx, -wy, lx, ly
    common = max(area, 0.0) * height
    return min(common / (total - common), 1.0)


@kernel
def _shared(apart: float, half: float, other_half: float) -> float:
    return max(min(half + other_half - abs(apart), 2 * min(half, other_half)), 0.0)


@kernel
def _under_edge(x0: float, y0: float, x1: float, y1: float, half_l: float, half_w: float) -> float:
    u0, u1 = _within(x0, half_l), _within(x1, half_l)
    if u0 == u1:
        return 0.0
    slope = (y1 - y0) / (x1 - x0)
    v0, v1 = y0 + (u0 - x0) * slope, y0 + (u1 - x0) * slope
    c0, c1 = _within(v0, half_w), _within(v1, half_w)
    if c0 == c1:
        return (u1 - u0) * c0
    middle = ((c0 + c1) / 2 - v0) / (v1 - v0)
    return (u1 - u0) * (c1 - (c1 - c0) * middle)


@kernel
def _within(value: float, half: float) -> float:
    return min(max(value, -half), half)
