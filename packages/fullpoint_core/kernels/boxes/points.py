"""Points in boxes. A block of points is tested without branches, and looked at again only after a hit."""

import numpy as np

from fullpoint_core.kernels.boxes import kernel

BLOCK = 256


def box_of_points(pos: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, 3) and (G, 7) give (N,): the first box that holds each point, or -1."""
    owners = np.full(len(pos), -1, np.int64)
    _own(owners, *_laid_out(pos, boxes))
    return owners


def first_points_in_boxes(pos: np.ndarray, boxes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    rows, found = np.zeros((len(boxes), count), np.int64), np.zeros(len(boxes), np.int64)
    _collect(rows, found, *_laid_out(pos, boxes))
    return rows, found


def _laid_out(pos: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coordinates as rows, boxes as centre, half size, cosine and sine, and room for a block's hits."""
    kind = np.result_type(pos, boxes, np.float32)
    halves = np.where((boxes[:, 3:6] > 0) & (boxes[:, 3:6] < np.inf), boxes[:, 3:6] / 2, -1)
    with np.errstate(invalid="ignore"):
        frames = np.hstack([boxes[:, :3], halves, np.cos(boxes[:, 6:]), np.sin(boxes[:, 6:])])
    return np.array(pos.T, kind, order="C"), np.array(frames, kind, order="C"), np.empty(BLOCK, np.int32)


@kernel
def _own(owners: np.ndarray, xyz: np.ndarray, frames: np.ndarray, hits: np.ndarray) -> None:
    for start in range(0, len(owners), BLOCK):
        for box in range(len(frames)):
            for at in range(_test_block(hits, xyz, start, frames, box)):
                if hits[at] and owners[start + at] < 0:
                    owners[start + at] = box


@kernel
def _collect(
    rows: np.ndarray, found: np.ndarray, xyz: np.ndarray, frames: np.ndarray, hits: np.ndarray
) -> None:
    wanted = rows.shape[1]
    for box in range(len(frames)):
        count, start = found[box], np.int64(0)
        while start < xyz.shape[1] and count < wanted:
            for at in range(_test_block(hits, xyz, start, frames, box)):
                if hits[at] and count < wanted:
                    rows[box, count] = start + at
                    count += 1
            start += BLOCK
        found[box] = count
        for at in range(count, wanted):
            rows[box, at] = rows[box, at - count]


@kernel
def _test_block(hits: np.ndarray, xyz: np.ndarray, start: int, frames: np.ndarray, box: int) -> int:
    """Fill `hits`, and say how many of them are worth reading: all, or none."""
    x, y, z, cos, sin = frames[box, 0], frames[box, 1], frames[box, 2], frames[box, 6], frames[box, 7]
    half_l, half_w, half_h = frames[box, 3], frames[box, 4], frames[box, 5]
    size, any_hit = min(BLOCK, xyz.shape[1] - start), False
    for at in range(size):
        row = np.uint64(start + at)  # a signed index may count from the end, which stops vectorising
        dx, dy, dz = xyz[0, row] - x, xyz[1, row] - y, xyz[2, row] - z
        hit = (
            (abs(dx * cos + dy * sin) <= half_l) & (abs(dy * cos - dx * sin) <= half_w) & (abs(dz) <= half_h)
        )
        hits[at] = hit
        any_hit |= hit
    return size if any_hit else 0
