"""Prepared KITTI frames, and the objects that training pastes into them. docs/kitti.md has the format."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fullpoint_core.geometry.camera_boxes import UNLABELLED
from fullpoint_datasets.kitti.camera import Camera
from fullpoint_datasets.kitti.layout import CLASSES
from fullpoint_datasets.prepared import Prepared

OTHER = -1  # the class of a van, a tram and so on: not trained on, but in the way

SETTING = np.dtype(
    [("from_scanner", "<f8", (4, 4)), ("projection", "<f8", (3, 4)), ("size", "<i8", 2), ("road", "<f8", 4)]
)
CUTOUT = np.dtype([("box", "<f4", 7), ("class", "<i8"), ("frame", "<i8"), ("start", "<i8"), ("stop", "<i8")])


class FrameInfo(NamedTuple):
    name: str  # "000008"
    split: str  # "val"
    points: int
    objects: int
    number: int  # its place among the frames
    first_object: int


@dataclass(frozen=True, eq=False)
class Frame:
    points: np.ndarray  # (N, 4) float32 x, y, z and reflectance, of what the camera sees
    objects: np.ndarray  # the rows of its label file, all of them, as `OBJECT` records
    camera: Camera
    road: np.ndarray | None  # a, b, c, d of its plane, in the scanner's frame

    def boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """(G, 7) boxes of every type in the scanner's frame, and (G,) places in `CLASSES`, or `OTHER`."""
        solid = self.objects[self.objects["type"] != UNLABELLED]
        classes = [CLASSES.index(name) if name in CLASSES else OTHER for name in solid["type"]]
        return self.camera.boxes_of(solid), np.array(classes, np.int64)


class PreparedFrames(Prepared):
    """It pickles as its folder's name."""

    content = "frames"

    def _read(self, manifest: dict[str, Any]) -> None:
        names, splits, points, objects = (manifest["frames"][key] for key in FrameInfo._fields[:4])
        starts = [0, *accumulate(objects)]
        self.scenes = list(map(FrameInfo, names, splits, points, objects, range(len(names)), starts))
        self._objects, self._settings = self._map("objects"), self._map("settings")
        self.cutouts = self._map("cutouts")  # `CUTOUT` records: the objects of the training frames
        self.cutout_points = self._map("cutout_points")  # (M, 4), where they were scanned
        if (len(self._objects), len(self._settings)) != (starts[-1], len(names)):
            raise ValueError("the arrays do not match the manifest")

    def load(self, info: FrameInfo) -> Frame:
        """Read-only views of the files."""
        setting = self._settings[info.number]
        return Frame(
            self._map(f"points/{info.name}"),
            self._objects[info.first_object : info.first_object + info.objects],
            Camera(setting["from_scanner"], setting["projection"], tuple(setting["size"].tolist())),
            setting["road"] if setting["road"].any() else None,
        )

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.folder,)
