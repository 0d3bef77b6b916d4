"""Objects as KITTI's label and result files give them: one NumPy record each, seen from the camera.

The camera's x points right, y down and z forward.
"""

from typing import NamedTuple

import numpy as np

OBJECT = np.dtype(
    [
        ("type", "<U24"),
        ("truncation", "<f8"),  # the share that lies outside the image
        ("occlusion", "<f8"),  # 0 visible, 1 partly hidden, 2 largely hidden, 3 unknown
        ("alpha", "<f8"),  # the heading as seen along the line of sight
        ("pixels", "<f8", 4),  # left, top, right, bottom
        ("size", "<f8", 3),  # height, width, length
        ("base", "<f8", 3),  # the centre of the bottom face
        ("rotation", "<f8"),  # about y; at 0 the object faces along x
        ("score", "<f8"),
    ]
)
UNLABELLED = "DontCare"  # a part of the image, with no box in space
KITTI_EXTENT = (0.0, -40.0, -3.0, 70.4, 40.0, 1.0)  # from the scanner: the least x y z, then the greatest


class Level(NamedTuple):
    """A level of difficulty. Each includes the easier ones."""

    height: float  # in pixels
    occlusion: int
    truncation: float

    def admits(self, objects: np.ndarray) -> np.ndarray:
        clear = (objects["occlusion"] <= self.occlusion) & (objects["truncation"] <= self.truncation)
        return clear & (pixel_heights(objects) > self.height)


LEVELS = {"easy": Level(40, 0, 0.15), "moderate": Level(25, 1, 0.3), "hard": Level(25, 2, 0.5)}


def pixel_heights(objects: np.ndarray) -> np.ndarray:
    return abs(objects["pixels"][:, 3] - objects["pixels"][:, 1])


def upright_boxes(objects: np.ndarray, bases: np.ndarray | None = None) -> np.ndarray:
    """(n, 7) rows of x y z l w h yaw, with x forward, y left and z up.

    They stand on `bases` (n, 3). By default the camera's own axes are renamed, which changes no overlap.
    """
    x, y, z = (objects["base"][:, [2, 0, 1]] * [1, -1, -1] if bases is None else bases).T
    height, width, length = objects["size"].T
    return np.column_stack([x, y, z + height / 2, length, width, height, other_heading(objects["rotation"])])


def other_heading(angle: np.ndarray) -> np.ndarray:
    """A yaw from a rotation, or a rotation from a yaw."""
    return wrapped(-angle - np.pi / 2)


def wrapped(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi
