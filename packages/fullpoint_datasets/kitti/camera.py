"""Between the scanner (x forward, y left, z up), where networks work, and the camera, where labels do."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import OBJECT, other_heading, upright_boxes, wrapped
from fullpoint_datasets.kitti.text import read_matrices
from fullpoint_datasets.sources import RawPath

PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"  # then the width and the height

# Each day of recording has its own focal length and image size, so the 12 GB of images are not needed.
SIZE_BY_FOCAL_LENGTH = {
    721.5377: (1242, 375),
    707.0493: (1224, 370),
    718.3351: (1238, 374),
    718.856: (1241, 376),
}
_NEAREST = 0.1  # metres in front of the camera, to which the corners behind it are moved


@dataclass(frozen=True, eq=False)
class Camera:
    """The left colour camera of one frame."""

    from_scanner: np.ndarray  # (4, 4): R0_rect · Tr_velo_to_cam
    projection: np.ndarray  # (3, 4): P2
    size: tuple[int, int]  # the image's width and height

    def sees(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) whether each of the scanner's points falls in the image."""
        u, v, depth = transformed(xyz, self.projection @ self.from_scanner).T
        return (u >= 0) & (u < self.size[0] * depth) & (v >= 0) & (v < self.size[1] * depth)

    def boxes_of(self, objects: np.ndarray) -> np.ndarray:
        """(n, 7) float32 boxes in the scanner's frame."""
        bases = transformed(objects["base"], np.linalg.inv(self.from_scanner)[:3])
        return upright_boxes(objects, bases).astype(np.float32)

    def objects_of(self, boxes: np.ndarray, scores: np.ndarray, types: Sequence[str]) -> np.ndarray:
        """The rows of a result file for boxes in the scanner's frame."""
        x, y, z, length, width, height, yaw = np.asarray(boxes, np.float64).reshape(-1, 7).T
        objects = np.zeros(len(x), OBJECT)
        objects["type"], objects["score"] = types, scores
        objects["truncation"] = objects["occlusion"] = -1
        objects["size"] = np.column_stack([height, width, length])
        objects["base"] = transformed(np.column_stack([x, y, z - height / 2]), self.from_scanner[:3])
        objects["rotation"] = other_heading(yaw)
        objects["alpha"] = wrapped(objects["rotation"] + np.arctan2(y, x))
        objects["pixels"] = self.outlines(objects).clip(0, np.tile(self.size, 2) - 1)
        return objects

    def outlines(self, objects: np.ndarray) -> np.ndarray:
        """(n, 4) pixels around each box's corners, in the image or not. A box behind the camera has zeros."""
        shares = np.array(list(product((-1, 0), (-0.5, 0.5), (-0.5, 0.5))))  # of height, width and length
        down, across, along = (objects["size"][:, None] * shares).T  # (8, n)
        cos, sin = np.cos(objects["rotation"]), np.sin(objects["rotation"])
        x, y, z = objects["base"].T
        depth = z + across * cos - along * sin
        corners = np.stack([x + along * cos + across * sin, y + down, depth.clip(_NEAREST)], axis=-1)
        projected = transformed(corners, self.projection)
        pixels = projected[..., :2] / projected[..., 2:]
        return np.hstack([pixels.min(axis=0), pixels.max(axis=0)]) * (depth > _NEAREST).any(axis=0)[:, None]


def read_camera(calibration: RawPath, image: RawPath | None = None) -> Camera:
    shapes = {"P2": (3, 4), "R0_rect": (3, 3), "Tr_velo_to_cam": (3, 4)}
    projection, rectifying, mounting = read_matrices(calibration, shapes)
    size = _png_size(image) if image else SIZE_BY_FOCAL_LENGTH.get(round(projection[0, 0], 4))
    if size is None:
        raise InputError(
            f"{calibration} is not of a KITTI camera, so the image's size is unknown. "
            "Put the frame's PNG image in image_2, beside the folder of the calibration."
        )
    return Camera(np.vstack([rectifying @ mounting, [0, 0, 0, 1]]), projection, size)


def transformed(xyz: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(..., 3) through a (3, 4) affine map. A matrix product would start BLAS threads in loader workers."""
    x, y, z = np.ascontiguousarray(xyz.T)
    return np.array([a * x + b * y + c * z + d for a, b, c, d in matrix.tolist()]).T


def _png_size(image: RawPath) -> tuple[int, int]:
    with image.open("rb") as file:
        header = file.read(len(PNG_START) + 8)
    if header[:-8] != PNG_START:
        raise InputError(f"{image} is not a PNG image. Restore it, or remove it.")
    return struct.unpack(">II", header[-8:])
