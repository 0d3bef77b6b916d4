"""The steps that every reader of shapes takes from its files to the prepared store."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from fullpoint_datasets.shapes import Y_UP_TO_Z_UP, Shape, farthest_first, in_unit_sphere, unit_vectors

Named = tuple[str, str, Shape]  # with its name and split

_SHAPES_AT_ONCE = 256


def upright(
    xyz: np.ndarray, category: int, normals: np.ndarray | None = None, parts: np.ndarray | None = None
) -> Shape:
    """A shape with z up in the unit sphere, from one with y up."""
    if normals is not None:
        normals = unit_vectors((normals @ Y_UP_TO_Z_UP).astype(np.float32))
    return Shape(in_unit_sphere(xyz @ Y_UP_TO_Z_UP), category, normals, parts)


def ordered(named: Iterable[Named], among: int | None = None, keep: int | None = None) -> Iterator[Named]:
    """`farthest_first` on a stream."""
    named = iter(named)
    while batch := list(islice(named, _SHAPES_AT_ONCE)):
        names, splits, shapes = zip(*batch, strict=True)
        yield from zip(names, splits, farthest_first(shapes, among, keep), strict=True)
