"""Which of KITTI's labels and results overlap: in the image, from above and in space."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fullpoint_core.geometry.camera_boxes import UNLABELLED, upright_boxes
from fullpoint_core.kernels.boxes.overlap import paired_iou

VIEWS = ("2d", "bev", "3d")

_PAIRS_AT_ONCE = 1 << 20


class Pairs(NamedTuple):
    """Sorted by label, and so by frame."""

    frame: np.ndarray
    truth: np.ndarray  # a row of all frames' labels
    found: np.ndarray  # a row of all frames' results
    iou: np.ndarray

    def where(self, kept: np.ndarray) -> "Pairs":
        return Pairs(*(column[kept] for column in self))


def overlapping_pairs(
    truths: np.ndarray,
    found: np.ndarray,
    truth_sizes: Sequence[int],
    found_sizes: Sequence[int],
    least: float,
) -> tuple[dict[str, Pairs], np.ndarray]:
    """Each view's pairs with an IoU above `least`, and the most of each result that is unlabelled."""
    boxes = upright_boxes(truths), upright_boxes(found)
    footprints = [side * [1, 1, 0, 1, 1, 0, 1] + [0, 0, 0, 0, 0, 1, 0] for side in boxes]
    pixels = [np.ascontiguousarray(side["pixels"].T) for side in (truths, found)]
    unlabelled, covered = truths["type"] == UNLABELLED, np.zeros(len(found))
    parts: dict[str, list[Pairs]] = {view: [] for view in VIEWS}
    for frame, rows, columns in _all_pairs(truth_sizes, found_sizes):
        a, b = pixels[0].take(rows, axis=1), pixels[1].take(columns, axis=1)
        common = _area(np.vstack([np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])]))
        overlaps = {
            "2d": _share(common, _area(a) + _area(b) - common),
            "bev": paired_iou(footprints[0], footprints[1], rows, columns),
            "3d": paired_iou(*boxes, rows, columns),
        }
        for view, iou in overlaps.items():
            parts[view].append(Pairs(frame, rows, columns, iou).where(iou > least))
        np.maximum.at(covered, columns, _share(common, _area(b)) * unlabelled[rows])
    return {view: Pairs(*map(np.concatenate, zip(*parts[view], strict=True))) for view in VIEWS}, covered


def _all_pairs(
    truth_sizes: Sequence[int], found_sizes: Sequence[int]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The frame, label and result of every pair within a frame, in runs that fit in memory."""
    frames, sizes = np.repeat(np.arange(len(truth_sizes)), truth_sizes), np.array(found_sizes, np.int64)
    counts, starts = sizes[frames], (np.cumsum(sizes) - sizes)[frames]
    for labels in np.array_split(np.arange(len(frames)), counts.sum() // _PAIRS_AT_ONCE + 1):
        rows = np.repeat(labels, counts[labels])
        yield frames[rows], rows, starts[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)


def _area(pixels: np.ndarray) -> np.ndarray:
    return (pixels[2:] - pixels[:2]).clip(0).prod(axis=0)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=part > 0)
