"""From the official files to a prepared store."""

import hashlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fullpoint_core.geometry.camera_boxes import LEVELS, UNLABELLED
from fullpoint_core.kernels.boxes.points import box_of_points
from fullpoint_datasets import sources
from fullpoint_datasets.formats.velodyne import points_of
from fullpoint_datasets.kitti.camera import read_camera
from fullpoint_datasets.kitti.layout import CLASSES, Found, FrameFiles
from fullpoint_datasets.kitti.split import standard_split
from fullpoint_datasets.kitti.store import CUTOUT, OTHER, SETTING, Frame
from fullpoint_datasets.kitti.text import TYPES, read_labels, read_road
from fullpoint_datasets.prepared import seal

_FEWEST_CUTOUT_POINTS = 5
_NO_POINTS = np.zeros((0, 4), np.float32)


class _Cutout(NamedTuple):
    box: np.ndarray
    label: int
    points: np.ndarray


class _Written(NamedTuple):
    points: int
    digest: bytes
    lost: int  # points that were not finite
    cutouts: list[_Cutout]


def write_store(found: Found, workshop: sources.Workshop) -> None:
    """It adds to the notes what it leaves out."""
    folder, (names, splits, files) = workshop.folder, zip(*found.frames, strict=True)
    frames = list(map(_described, files))  # a faulty text shows before gigabytes of scans are read
    (folder / "points").mkdir()
    written = list(workshop.pool.map(partial(_write_points, folder), names, splits, files, frames))

    cutouts, parts, start = [], [_NO_POINTS], 0
    for number, frame in enumerate(written):
        for box, label, points in frame.cutouts:
            cutouts.append((box, label, number, start, start := start + len(points)))
            parts.append(points)
    arrays = {
        "objects": np.concatenate([frame.objects for frame in frames]),
        "settings": np.array(list(map(_setting, frames)), SETTING),
        "cutouts": np.array(cutouts, CUTOUT),
        "cutout_points": np.concatenate(parts),
    }
    digest = hashlib.sha256(b"".join(frame.digest for frame in written))
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        digest.update(array.tobytes())

    for name, count in Counter(arrays["objects"]["type"].tolist()).items():
        if name not in TYPES:
            found.notes.append(f"{count:,} labels have the unknown type {name!r}, which is not learnt")
    if lost := sum(frame.lost for frame in written):
        found.notes.append(f"{lost:,} points were left out, as they are not finite")
    columns = {
        "name": names,
        "split": splits,
        "points": [frame.points for frame in written],
        "objects": [len(frame.objects) for frame in frames],
    }
    kind = sources.judge(found.root, complete=dict(zip(names, splits, strict=True)) == standard_split())
    seal(
        folder,
        {"kind": kind, "classes": CLASSES, "digest": digest.hexdigest(), "frames": columns},
        found.notes,
    )


def _described(files: FrameFiles) -> Frame:
    """A frame without its points."""
    camera = read_camera(files.calibration, files.image)
    road = read_road(files.road) @ camera.from_scanner if files.road else None
    return Frame(_NO_POINTS, read_labels(files.labels), camera, road)


def _setting(frame: Frame) -> tuple:
    camera = frame.camera
    return (
        camera.from_scanner,
        camera.projection,
        camera.size,
        np.zeros(4) if frame.road is None else frame.road,
    )


def _write_points(folder: Path, name: str, split: str, files: FrameFiles, frame: Frame) -> _Written:
    scanned = points_of(sources.read(files.scan), files.scan)
    points = scanned if np.isfinite(scanned).all() else scanned[np.isfinite(scanned).all(axis=1)]
    seen = points.compress(frame.camera.sees(points[:, :3]), axis=0)
    np.save(folder / "points" / f"{name}.npy", seen)
    cutouts = _cutouts(points, frame) if split == "train" else []
    return _Written(len(seen), hashlib.sha256(seen.data).digest(), len(scanned) - len(points), cutouts)


def _cutouts(points: np.ndarray, frame: Frame) -> list[_Cutout]:
    """The objects worth pasting, whole: with their points beyond the image's edge."""
    boxes, classes = frame.boxes()
    scored = LEVELS["hard"].admits(frame.objects[frame.objects["type"] != UNLABELLED]) & (classes != OTHER)
    boxes, classes = boxes[scored], classes[scored]
    near = points.compress(box_of_points(points[:, :3], boxes) >= 0, axis=0)
    cutouts = (  # one box at a time, since a point may lie in two
        _Cutout(box, label, near[box_of_points(near[:, :3], box[None]) == 0])
        for box, label in zip(boxes, classes, strict=True)
    )
    return [cutout for cutout in cutouts if len(cutout.points) >= _FEWEST_CUTOUT_POINTS]
