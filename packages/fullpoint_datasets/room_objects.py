"""Rooms as detectors see them: a fixed number of points, and an upright box round each object."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import MOVES, check_names, draw_move
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.inputs import Inputs
from fullpoint_datasets.prepared import PreparedScenes

WITHOUT_BOXES = 2  # ScanNet's first classes, wall and floor. Detectors number the rest from 0
POOL = 50_000  # the protocol draws every sample of a scene from one subset of this size
FLOOR_PERCENTILE = 0.99

_OBJECT_FIELDS = {"instance", "instance_label"}
_CURE = "Detection needs ScanNet with its aggregation and segs files. Add them, and prepare the data again."


class Objects(NamedTuple):
    boxes: np.ndarray  # (G, 7) float64, in the cloud's coordinates, with a yaw of 0
    classes: np.ndarray  # (G,) int64
    owners: np.ndarray  # (N,) each point's object, or −1


@dataclass(frozen=True, eq=False)
class RoomSample:
    pos: np.ndarray  # (n, 3) float32, with the floor at z = 0 and the middle of the room above the origin
    boxes: np.ndarray  # (G, 7) float32
    classes: np.ndarray  # (G,) int64
    middles: np.ndarray  # (G, 3) float32, of the extent of each object's points in this sample
    owners: np.ndarray  # (n,) int64


def check_objects(data: PreparedScenes) -> None:
    for scene in data.scenes:
        if not set(scene.fields) >= _OBJECT_FIELDS:
            raise InputError(f"{scene.name} in {data.folder} has no instances. {_CURE}")


def objects_of(cloud: Cloud) -> Objects:
    """The extent of each instance that is not a wall or a floor, in the order of their numbers."""
    if not set(cloud.fields) >= _OBJECT_FIELDS:
        raise InputError(f"A scene has no instances. {_CURE}")
    instances = cloud.fields["instance"].astype(np.int64)
    classes = np.full(instances.max(initial=-1) + 2, -1)  # the last is for −1
    classes[instances] = cloud.fields["instance_label"].astype(np.int64) - WITHOUT_BOXES
    classes[-1] = -1
    boxed = classes >= 0
    owners = np.where(boxed, boxed.cumsum() - 1, -1)[instances]
    low, high = _extents(cloud.xyz, owners, boxed.sum())
    return Objects(
        np.column_stack([(low + high) / 2, high - low, np.zeros(len(low))]), classes[boxed], owners
    )


def draw_points(xyz: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`count` rows in random order, and the (3,) origin from which a detector sees them.

    A short cloud repeats its points in turn. The origin does not depend on the draw.
    """
    pool = np.random.default_rng(0).choice(len(xyz), min(len(xyz), max(POOL, count)), replace=False)
    x, y, z = xyz.take(pool, axis=0).T
    middle = [np.percentile(axis, [1, 99]).mean() for axis in (x, y)]  # strays do not move it
    rows = np.resize(rng.choice(pool, min(count, len(pool)), replace=False), count)
    return rows, np.array([*middle, np.percentile(z, FLOOR_PERCENTILE)])


def heights_of(pos: np.ndarray, inputs: Inputs) -> np.ndarray:
    """A detector's features: (n, 1) heights above the floor, or (n, 0) if it reads coordinates alone."""
    return pos[:, 2 : 2 + inputs.channels]


def room_sample(
    cloud: Cloud, rng: np.random.Generator, *, points: int, augmentations: Sequence[str] = ()
) -> RoomSample:
    """Draw the points and move the room. A box that turns becomes the upright one that encloses it."""
    check_names(augmentations, MOVES)
    boxes, classes, owners = objects_of(cloud)
    rows, origin = draw_points(cloud.xyz, points, rng)
    move = draw_move(augmentations, rng)
    # Unlike a matrix product, einsum starts no BLAS threads in a loader's workers.
    pos = np.einsum("nj,ij->ni", cloud.xyz.take(rows, axis=0) - origin, move)
    boxes[:, :3], boxes[:, 3:6] = (boxes[:, :3] - origin) @ move.T, boxes[:, 3:6] @ np.abs(move.T)

    low, high = _extents(pos, owners[rows], len(boxes))
    missed = low > high
    low[missed] = high[missed] = boxes[:, :3][missed]
    pos, boxes, middles = (part.astype(np.float32, order="C") for part in (pos, boxes, (low + high) / 2))
    return RoomSample(pos, boxes, classes, middles, owners[rows])


def _extents(xyz: np.ndarray, owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each object's lowest and highest corner, (count, 3). One without points runs from +∞ to −∞."""
    low, high = np.full((3, count + 1), np.inf), np.full((3, count + 1), -np.inf)  # the last is for −1
    for axis, values in enumerate(xyz.T):
        np.minimum.at(low[axis], owners, values)
        np.maximum.at(high[axis], owners, values)
    return low.T[:-1], high.T[:-1]
