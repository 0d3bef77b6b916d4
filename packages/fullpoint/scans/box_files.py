"""Boxes in files: our JSON, in the scan's own coordinates, and KITTI's text, in its camera's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, FiniteFloat

from fullpoint.documents import Format
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import UNLABELLED
from fullpoint_datasets.formats.output import writing
from fullpoint_datasets.kitti.camera import Camera, read_camera
from fullpoint_datasets.kitti.layout import CLASSES
from fullpoint_datasets.kitti.text import format_objects, read_labels, read_results

JSON, KITTI = ".json", ".txt"

_FORMAT = Format("fullpoint-boxes", 1)
_DECIMALS = 6

Length = Annotated[FiniteFloat, Field(ge=0)]


@dataclass(frozen=True, kw_only=True)
class Box:
    label: str
    score: FiniteFloat | None = None  # a true box has none
    centre: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    size: tuple[Length, Length, Length]  # along the heading, across it, and up
    yaw: FiniteFloat  # radians, anticlockwise from x


@dataclass(frozen=True)
class BoxFile:
    scan: str  # the name of its file
    classes: tuple[str, ...]  # what was looked for, found or not
    boxes: tuple[Box, ...]


def boxes_from(rows: np.ndarray, labels: Sequence[str], scores: Sequence[float | None]) -> tuple[Box, ...]:
    numbers = rows.astype(np.float64).round(_DECIMALS).tolist()
    return tuple(
        Box(label=label, score=score, centre=(x, y, z), size=(length, width, height), yaw=yaw)
        for (x, y, z, length, width, height, yaw), label, score in zip(numbers, labels, scores, strict=True)
    )


def write_boxes(found: BoxFile, out: Path, camera: Camera | None) -> None:
    """As JSON, or with a camera as KITTI's results."""
    if camera is None:
        _FORMAT.write_json(out, found)
        return
    rows = np.array([(*box.centre, *box.size, box.yaw) for box in found.boxes])
    scores, labels = np.array([box.score for box in found.boxes]), [box.label for box in found.boxes]
    with writing(out) as file:
        file.write(format_objects(camera.objects_of(rows, scores, labels), scores=True).encode())


def read_boxes(path: Path, scan: Path, calibration: Path | None) -> BoxFile:
    """KITTI's text may hold labels or results."""
    if path.suffix.lower() not in (JSON, KITTI) or not path.is_file():
        problem = "holds no boxes" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Give a .json from `predict`, or KITTI labels or results.")
    if path.suffix.lower() == JSON:
        return _FORMAT.read_json(path, BoxFile)
    objects = read_labels(path)
    objects = objects[objects["type"] != UNLABELLED]
    if (camera := camera_of(scan, calibration)) is None:
        raise no_calibration(scan)
    labels, scores = objects["type"].tolist(), [score or None for score in objects["score"].tolist()]
    return BoxFile(scan.name, CLASSES, boxes_from(camera.boxes_of(objects), labels, scores))


def read_found(path: Path) -> object:
    """A detector's output in either format. Labels, which have no scores, are refused."""
    return _FORMAT.read_json(path, BoxFile) if path.suffix.lower() == JSON else read_results(path)


def camera_of(scan: Path, calibration: Path | None) -> Camera | None:
    """From a calibration file or a folder of them; by default, from `calib` beside the scan's folder."""
    file = calibration or scan.absolute().parent.parent / "calib"
    file = file / f"{scan.stem}.txt" if file.is_dir() else file
    if not file.is_file():
        if calibration:
            raise InputError(f"{file} does not exist. Give --calibration the frame's file, or its folder.")
        return None
    image = file.absolute().parent.parent / "image_2" / f"{file.stem}.png"
    return read_camera(file, image if image.is_file() else None)


def no_calibration(scan: Path) -> InputError:
    return InputError(
        f"KITTI's boxes are relative to a camera, and there is no ../calib/{scan.stem}.txt for {scan}. "
        "Give --calibration, or use JSON."
    )
