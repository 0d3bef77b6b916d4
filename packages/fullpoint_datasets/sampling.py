"""From a scene of any size to what a network takes: random crops to train on, and fragments to score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import check_names, draw_move, recolour
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.crops import covering_crops, nearest
from fullpoint_datasets.voxels import Voxels, voxelize


@dataclass(frozen=True, eq=False)
class Sample:
    pos: np.ndarray  # (n, 3) float32, with its minimum corner at 0
    features: np.ndarray  # (n, 6) float32: pos, then colour in 0..1
    labels: np.ndarray  # (n,) int64


def positions_of(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) float32 with the minimum corner at 0. Shifting first keeps map coordinates precise."""
    return np.stack([column - column.min() for column in xyz.T], axis=1, dtype=np.float32)


def features_of(pos: np.ndarray, rgb: np.ndarray | None) -> np.ndarray:
    """The network's input, from `positions_of(xyz)` and colour in 0..1: (n, 6) float32, or (n, 3) without."""
    return np.concatenate([pos] if rgb is None else [pos, rgb], axis=1, dtype=np.float32)


def training_sample(
    cloud: Cloud,
    rng: np.random.Generator,
    *,
    voxel_size: float,
    max_points: int,
    augmentations: Sequence[str],
) -> Sample:
    """Move the cloud, keep a random point of each voxel, crop around a random one, shuffle, and recolour."""
    check_names(augmentations)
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

    pos = positions_of(_move(cloud.xyz.take(kept, axis=0), move))
    rgb = None if cloud.rgb is None else recolour(augmentations, cloud.rgb.take(kept, axis=0), cloud.rgb, rng)
    return Sample(pos, features_of(pos, rgb), cloud.fields["label"][kept].astype(np.int64))


def fragments(xyz: np.ndarray, *, voxel_size: float, max_points: int) -> Iterator[np.ndarray]:
    """Test by fragments: int64 indices into `xyz`, at most `max_points` at a time, that reach every point.

    Pass t takes point t mod count of each voxel, until the fullest is used up. A pass over the limit is
    covered by overlapping crops. No index repeats within a fragment, and the same input gives the same ones.

        for indices in fragments(xyz, voxel_size=0.04, max_points=80_000):
            pos = positions_of(xyz[indices])
            logits[indices] += network(pos, features_of(pos, rgb[indices]))
    """
    _check_crop_size(max_points)
    voxels = voxelize(xyz, voxel_size)
    return _passes(xyz, voxels, int(voxels.counts.max()), max_points)


def quick_fragments(
    xyz: np.ndarray, *, voxel_size: float, max_points: int
) -> tuple[Iterator[np.ndarray], np.ndarray]:
    """The first pass of `fragments`, and (N,) for every point the index of its voxel's representative.

    Add up logits as for `fragments`; every point's are then `logits[representative]`.
    """
    _check_crop_size(max_points)
    voxels = voxelize(xyz, voxel_size)
    return _passes(xyz, voxels, 1, max_points), voxels.nth_points(0)[voxels.of_point]


def _passes(xyz: np.ndarray, voxels: Voxels, count: int, max_points: int) -> Iterator[np.ndarray]:
    xyz = np.ascontiguousarray(xyz)  # or every `take` would copy all of it
    for number in range(count):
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
