"""From a scene of any size to what a network takes: random crops to train on, and fragments to score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import FOR_ROOMS, check_names, displace, draw_move, recolour
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.crops import covering_crops, nearest
from fullpoint_datasets.inputs import HEIGHT, Inputs
from fullpoint_datasets.voxels import Voxels, voxelize


@dataclass(frozen=True, eq=False)
class Sample:
    pos: np.ndarray  # (n, 3) float32
    features: np.ndarray  # (n, channels) float32
    labels: np.ndarray  # (n,) int64


def training_sample(
    cloud: Cloud,
    rng: np.random.Generator,
    *,
    voxel_size: float,
    max_points: int,
    augmentations: Sequence[str],
    inputs: Inputs | None = None,
) -> Sample:
    """Move the cloud, keep a random point of each voxel, crop around a random one, shuffle, and recolour."""
    check_names(augmentations, FOR_ROOMS)
    _check_crop_size(max_points)
    if "label" not in cloud.fields:
        raise InputError('The cloud has no labels to train on. Put them in fields["label"].')

    move = draw_move(augmentations, rng)
    voxels = voxelize(cloud.xyz, voxel_size, move)
    kept = voxels.nth_points(rng.integers(2**62, size=len(voxels.counts)))
    if len(kept) > max_points:
        xyz = _move(cloud.xyz.take(kept, axis=0), move)
        kept = kept[nearest(xyz, xyz[rng.integers(len(xyz))], max_points)]
    rng.shuffle(kept)

    crop = cloud.take(kept)
    rgb = None if crop.rgb is None or cloud.rgb is None else recolour(augmentations, crop.rgb, cloud.rgb, rng)
    inputs = inputs or Inputs(colour=rgb is not None)
    fields = crop.fields | ({HEIGHT: crop.fields[HEIGHT] * float(move[2, 2])} if inputs.height else {})
    xyz = displace(augmentations, _move(crop.xyz, move), rng)
    return Sample(*inputs.of_crop(xyz, rgb, fields), fields["label"].astype(np.int64))


def fragments(xyz: np.ndarray, *, voxel_size: float, max_points: int) -> Iterator[np.ndarray]:
    """Test by fragments: int64 indices into `xyz`, at most `max_points` at a time, that reach every point.

    Pass t takes point t mod count of each voxel, until the fullest is used up. A pass over the limit is
    covered by overlapping crops. No index repeats within a fragment, and the same input gives the same ones.
    """
    _check_crop_size(max_points)
    voxels = voxelize(xyz, voxel_size)
    return _passes(xyz, voxels, max_points)


def _passes(xyz: np.ndarray, voxels: Voxels, max_points: int) -> Iterator[np.ndarray]:
    xyz = np.ascontiguousarray(xyz)  # or every `take` would copy all of it
    for number in range(voxels.counts.max()):
        points = voxels.nth_points(number)
        if len(points) <= max_points:
            yield points
            continue
        for crop in covering_crops(xyz.take(points, axis=0), max_points, np.random.default_rng(number)):
            yield points[crop]


def _move(xyz: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    # Written out because a matrix product would start BLAS threads in every loader worker.
    x, y, z = np.ascontiguousarray(xyz.T)
    return np.array([a * x + b * y + c * z for a, b, c in matrix]).T


def _check_crop_size(max_points: int) -> None:
    if max_points < 1:
        raise InputError(f"max_points is {max_points}. Give the number of points in a crop, such as 80000.")
