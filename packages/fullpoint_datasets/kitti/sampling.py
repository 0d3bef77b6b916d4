"""From a KITTI frame to what a detector takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import KITTI_EXTENT
from fullpoint_core.kernels.boxes.overlap import iou
from fullpoint_core.kernels.boxes.points import box_of_points
from fullpoint_datasets.augmentation import Move, check_names, rotate_z
from fullpoint_datasets.kitti.camera import transformed
from fullpoint_datasets.kitti.store import OTHER, FrameInfo, PreparedFrames

FAR = 40.0  # points beyond this are so few that sampling keeps them all

MOVES: dict[str, Move] = {
    "flip_sideways": lambda rng: np.diag([1, rng.choice([-1.0, 1.0]), 1]),
    "turn": partial(rotate_z, angles=(-np.pi / 4, np.pi / 4)),
    "scale_slightly": lambda rng: np.eye(3) * rng.uniform(0.95, 1.05),
}
TOP_UP, ADD = "top_up_objects", "add_objects"
PASTED = {TOP_UP: (20, 15, 15), ADD: (15, 10, 10)}  # of each class: in all (PointRCNN), or more (PV-RCNN)
FOR_FRAMES = (*PASTED, *MOVES)  # in the order of application


@dataclass(frozen=True, eq=False)
class FrameSample:
    pos: np.ndarray  # (n, 3) float32, in the scanner's frame
    features: np.ndarray  # (n, 1) float32 reflectance
    boxes: np.ndarray  # (G, 7) float32
    classes: np.ndarray  # (G,) int64


def training_frame(
    data: PreparedFrames,
    info: FrameInfo,
    rng: Generator,
    *,
    points: int | None,
    augmentations: Sequence[str],
    extent: Sequence[float] = KITTI_EXTENT,
) -> FrameSample:
    """Paste objects, move the whole, crop it to `extent`, and sample as `sampled_points` does."""
    check_names(augmentations, FOR_FRAMES)
    frame = data.load(info)
    cloud, (boxes, classes) = frame.points, frame.boxes()
    for name, counts in PASTED.items():
        if name in augmentations:
            present = np.bincount(classes[classes != OTHER], minlength=len(counts))
            drawn = _draw_cutouts(data.cutouts, counts - present * (name == TOP_UP), boxes, rng)
            cloud, pasted = _paste(cloud, drawn, data.cutout_points, frame.road)
            boxes, classes = np.vstack([boxes, pasted]), np.concatenate([classes, drawn["class"]])

    matrix = np.eye(3, 4)
    for name, move in MOVES.items():
        if name in augmentations:
            matrix = move(rng) @ matrix
    cloud = np.column_stack([transformed(cloud[:, :3], matrix), cloud[:, 3]])
    boxes = _moved_boxes(boxes, matrix)
    kept = _trained_on(boxes, classes, extent)
    return FrameSample(*sampled_points(cloud, rng, points=points, extent=extent), boxes[kept], classes[kept])


def sampled_points(
    cloud: np.ndarray, rng: Generator, *, points: int | None, extent: Sequence[float] = KITTI_EXTENT
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled positions (n, 3) and reflectances (n, 1) from `cloud` (N, 4), within `extent` in x and y.

    n is `points`, or all there are for None; with none in range it is 0. Far points are taken first, and too
    few are repeated evenly.
    """
    x, y, z, reflectance = np.array(cloud.T, np.float32, order="C")
    inside = (x >= extent[0]) & (x <= extent[3]) & (y >= extent[1]) & (y <= extent[4])
    rows = rng.permutation(np.flatnonzero(inside & np.isfinite(z) & np.isfinite(reflectance)))
    if points is not None and len(rows):
        near = (x * x + y * y + z * z)[rows] < FAR**2
        rows = rng.permutation(np.resize(np.concatenate([rows[~near], rows[near]]), points))
    return np.column_stack([x[rows], y[rows], z[rows]]), reflectance[rows, None]


def check_some_boxes(
    data: PreparedFrames, frames: Sequence[FrameInfo], extent: Sequence[float] = KITTI_EXTENT
) -> None:
    """A frame without boxes teaches the background, but some frame must teach an object."""
    if not any(_trained_on(*data.load(info).boxes(), extent).any() for info in frames):
        raise InputError(
            f"None of the {len(frames):,} training frames of {data.folder} has a {' or '.join(data.classes)} "
            f"within {tuple(extent)}. Check the labels and the range."
        )


def _draw_cutouts(cutouts: np.ndarray, counts: np.ndarray, boxes: np.ndarray, rng: Generator) -> np.ndarray:
    """Class after class. A draw whose footprint meets a box is lost; so are two draws that meet."""
    kept = [cutouts[:0]]
    for label, count in enumerate(counts):
        pool = np.flatnonzero(cutouts["class"] == label)
        drawn = cutouts[rng.choice(pool, np.clip(count, 0, len(pool)), replace=False)]
        footprints = np.vstack([drawn["box"], boxes]) * [1, 1, 0, 1, 1, 1, 1]
        only_itself = np.count_nonzero(iou(footprints[: len(drawn)], footprints), axis=1) == 1
        kept.append(drawn[only_itself])
        boxes = np.vstack([boxes, kept[-1]["box"]])
    return np.concatenate(kept)


def _paste(
    cloud: np.ndarray, cutouts: np.ndarray, cutout_points: np.ndarray, road: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The cloud with the objects in place of what was there, and their boxes, standing on the road."""
    boxes, lifts = cutouts["box"].copy(), np.zeros((len(cutouts), 4), np.float32)
    if road is not None:
        ground = -(road[0] * boxes[:, 0] + road[1] * boxes[:, 1] + road[3]) / road[2]
        lifts[:, 2] = ground + boxes[:, 5] / 2 - boxes[:, 2]
    boxes[:, 2] += lifts[:, 2]
    spans = zip(cutouts["start"], cutouts["stop"], lifts, strict=True)
    objects = [cutout_points[start:stop] + lift for start, stop, lift in spans]
    return np.concatenate([*objects, cloud.compress(box_of_points(cloud[:, :3], boxes) < 0, axis=0)]), boxes


def _moved_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Under a map that turns about z, mirrors and scales evenly."""
    x, y = matrix[:2, :2] @ np.array([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
    columns = [transformed(boxes[:, :3], matrix), boxes[:, 3:6] * matrix[2, 2], np.arctan2(y, x)]
    return np.column_stack(columns).astype(np.float32)


def _trained_on(boxes: np.ndarray, classes: np.ndarray, extent: Sequence[float]) -> np.ndarray:
    return (classes != OTHER) & ((boxes[:, :3] >= extent[:3]) & (boxes[:, :3] <= extent[3:])).all(axis=1)
