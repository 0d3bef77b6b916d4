"""From the official files to a prepared store."""

import hashlib
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fullpoint_core.geometry.camera_boxes import LEVELS, UNLABELLED
from fullpoint_core.kernels.boxes.points import box_of_points
from fullpoint_datasets.formats.velodyne import points_of
from fullpoint_datasets.kitti.camera import read_camera
from fullpoint_datasets.kitti.layout import CLASSES, FrameFiles
from fullpoint_datasets.kitti.split import standard_split
from fullpoint_datasets.kitti.store import CUTOUT, OTHER, SETTING, Frame
from fullpoint_datasets.kitti.text import TYPES, read_labels, read_road
from fullpoint_datasets.prepared import Kind, seal

_FEWEST_CUTOUT_POINTS = 5


class _Cutout(NamedTuple):
    box: np.ndarray
    label: int
    points: np.ndarray


class _Written(NamedTuple):
    points: int
    digest: bytes
    lost: int  # points that were not finite
    cutouts: list[_Cutout]


def write_store(folder: Path, frames: list[FrameFiles], *, generated: bool) -> list[str]:
    """Fill an empty folder, and return notes on what was left out."""
    described = list(map(_described, frames))  # a faulty text shows before gigabytes of scans are read
    (folder / "points").mkdir()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        written = list(pool.map(_write_points, [folder] * len(frames), frames, described))

    cutouts, parts, start = [], [np.zeros((0, 4), np.float32)], 0
    for number, frame in enumerate(written):
        for box, label, points in frame.cutouts:
            cutouts.append((box, label, number, start, start := start + len(points)))
            parts.append(points)
    arrays = {
        "objects": np.concatenate([frame.objects for frame in described]),
        "settings": np.array(list(map(_setting, described)), SETTING),
        "cutouts": np.array(cutouts, CUTOUT),
        "cutout_points": np.concatenate(parts),
    }
    digest = hashlib.sha256(b"".join(frame.digest for frame in written))
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        digest.update(array.tobytes())

    split = {frame.name: frame.split for frame in frames}
    kind: Kind = "generated" if generated else "complete" if split == standard_split() else "partial"
    columns = {
        "name": list(split),
        "split": list(split.values()),
        "points": [frame.points for frame in written],
        "objects": [len(frame.objects) for frame in described],
    }
    unknown = Counter(name for name in arrays["objects"]["type"].tolist() if name not in TYPES)
    notes = [
        f"{count:,} labels have the unknown type {name!r}, which is not learnt"
        for name, count in unknown.items()
    ]
    notes += [
        f"{name}: {frame.lost:,} points were left out, as they are not finite"
        for name, frame in zip(split, written, strict=True)
        if frame.lost
    ]
    seal(folder, {"kind": kind, "classes": CLASSES, "digest": digest.hexdigest(), "frames": columns}, notes)
    return notes


def _described(files: FrameFiles) -> Frame:
    """A frame without its points."""
    camera = read_camera(files.calibration, files.image)
    road = read_road(files.road) @ camera.from_scanner if files.road else None
    return Frame(np.zeros((0, 4), np.float32), read_labels(files.labels), camera, road)


def _setting(frame: Frame) -> tuple:
    camera = frame.camera
    return (
        camera.from_scanner,
        camera.projection,
        camera.size,
        np.zeros(4) if frame.road is None else frame.road,
    )


def _write_points(folder: Path, files: FrameFiles, frame: Frame) -> _Written:
    scanned = points_of(files.scan.read_bytes(), files.scan)
    points = scanned if np.isfinite(scanned).all() else scanned[np.isfinite(scanned).all(axis=1)]
    seen = points.compress(frame.camera.sees(points[:, :3]), axis=0)
    np.save(folder / "points" / f"{files.name}.npy", seen)
    cutouts = _cutouts(points, frame) if files.split == "train" else []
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
