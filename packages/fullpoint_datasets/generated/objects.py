"""Generated objects as the shape benchmarks store them: by class, y up, in the unit sphere."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_datasets.generated.designs import DESIGNS
from fullpoint_datasets.generated.solids import sample
from fullpoint_datasets.shapes import Y_UP_TO_Z_UP, Shape, generator_for, in_unit_sphere

FEWEST_POINTS, MOST_POINTS = 32, 10_000


def objects(
    classes: Sequence[str], numbers: range, points: int, seed: int
) -> Iterator[tuple[str, Shape, Generator]]:
    """The objects with these numbers in each class, z up, each with its name ("bed_0001") and generator."""
    if not FEWEST_POINTS <= points <= MOST_POINTS:
        raise InputError(f"points is {points}. Give {FEWEST_POINTS} to {MOST_POINTS:,}.")
    for category, design in enumerate(classes):
        for name in (f"{design}_{number:04d}" for number in numbers):
            rng = generator_for(name, seed)
            yield name, sample(DESIGNS[design], category, points, rng), rng


def numbers_of(train: int, test: int) -> dict[str, range]:
    return {"train": range(1, train + 1), "test": range(train + 1, train + test + 1)}


def as_published(shape: Shape) -> Shape:
    return shape._replace(xyz=in_unit_sphere(shape.xyz)).moved(Y_UP_TO_Z_UP.T)


def write_h5(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    import h5py

    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, track_times=False)  # so that a seed gives the same bytes
