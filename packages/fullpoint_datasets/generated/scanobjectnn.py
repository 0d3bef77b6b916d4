"""A stand-in for ScanObjectNN: the same turned and noisy objects with a background, and without."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from fullpoint_datasets.augmentation import jitter, rotate_z
from fullpoint_datasets.generated.objects import as_published, numbers_of, objects, write_h5
from fullpoint_datasets.generated.stand_ins import stand_in
from fullpoint_datasets.scanobjectnn import CLASSES, FILE_NAMES, FOLDERS
from fullpoint_datasets.shapes import Shape, in_unit_sphere

_BACKGROUND = -1  # in the array `mask`


def generate(out: Path | str, train: int, test: int, points: int, seed: int = 0) -> None:
    """Write `train` and `test` shapes of each class, for both variants."""
    with stand_in(out, "ScanObjectNN", train=train, test=test, points=points, seed=seed) as folder:
        for background, variant in FOLDERS.items():
            for split, numbers in numbers_of(train, test).items():
                scans = [
                    _scan(shape, background, rng) for _, shape, rng in objects(CLASSES, numbers, points, seed)
                ]
                xyz, labels, _, masks = zip(*scans, strict=True)
                arrays = {"data": np.stack(xyz), "label": np.array(labels), "mask": np.stack(masks)}
                write_h5(folder / variant / FILE_NAMES[split], arrays)


def _scan(shape: Shape, background: bool, rng: Generator) -> Shape:
    """Up to two fifths of the points become the floor below the object, and the wall behind it."""
    xyz, mask, turn = in_unit_sphere(shape.xyz), np.zeros(len(shape.xyz), np.int8), rotate_z(rng)
    if background:
        rows = np.flatnonzero(rng.random(len(xyz)) < rng.uniform(0.1, 0.4))
        low, high = xyz.min(axis=0) - np.array([0.25, 0.1, 0]), xyz.max(axis=0) + np.array([0.25, 0.25, 0])
        axis = rng.choice([1, 2], len(rows))
        xyz[rows], mask[rows] = rng.uniform(low, high, (len(rows), 3)), _BACKGROUND
        xyz[rows, axis] = low[axis]
    return as_published(Shape(jitter(xyz @ turn, rng), shape.category, parts=mask))
