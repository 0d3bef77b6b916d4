"""Random points, with their true normals, on objects made of boxes, balls and upright tubes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from fullpoint_datasets.shapes import Shape, unit_vectors


class Solid(NamedTuple):
    form: Literal["box", "ball", "tube"]
    length: float  # along x, y and z
    width: float
    bottom: float
    top: float
    x: float = 0.0
    y: float = 0.0
    part: int = 0
    taper: float = 1.0  # of a tube, which is open at both ends: its top's width over its bottom's


def sample(solids: Sequence[Solid], category: int, points: int, rng: Generator) -> Shape:
    """One of the objects of this design, with z up. Every solid has a point. Hidden faces have some too."""
    sizes = np.array([(s.length, s.width, s.top - s.bottom) for s in solids])
    centres = np.array([(s.x, s.y, (s.bottom + s.top) / 2) for s in solids])
    proportions = rng.uniform(0.85, 1.15, 3)
    sizes, centres = sizes * proportions * rng.uniform(0.92, 1.08, sizes.shape), centres * proportions

    faces = sizes.prod(axis=1, keepdims=True) / sizes  # the areas of the enclosing box's, square to each axis
    faces[[solid.form == "tube" for solid in solids], 2] = 0
    areas = faces.sum(axis=1)
    counts = 1 + rng.multinomial(points - len(solids), areas / areas.sum())
    surfaces = [_unit_surface(*arguments, rng) for arguments in zip(solids, faces, counts, strict=True)]
    xyz, normals = map(np.concatenate, zip(*surfaces, strict=True))

    scales = np.repeat(sizes / 2, counts, axis=0)
    xyz = xyz * scales + np.repeat(centres, counts, axis=0)
    parts = np.repeat([solid.part for solid in solids], counts)
    return Shape(xyz, category, unit_vectors(normals / scales), parts).take(rng.permutation(points))


def _unit_surface(
    solid: Solid, faces: np.ndarray, count: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points and outward normals of the form that fills −1..1 on each axis."""
    if solid.form == "ball":
        xyz = unit_vectors(rng.standard_normal((count, 3)))
        return xyz, xyz
    if solid.form == "tube":
        angle, z = rng.uniform(0, 2 * np.pi, count), rng.uniform(-1, 1, count)
        cos, sin, slope = np.cos(angle), np.sin(angle), (solid.taper - 1) / 2
        radius = 1 + slope * (z + 1)
        normals = np.column_stack([cos, sin, np.full(count, -slope)])
        return np.column_stack([radius * cos, radius * sin, z]), normals
    axes = np.repeat(np.eye(3), rng.multinomial(count, faces / faces.sum()), axis=0)
    normals = axes * rng.choice([-1, 1], (count, 1))
    return np.where(axes, normals, rng.uniform(-1, 1, (count, 3))), normals
