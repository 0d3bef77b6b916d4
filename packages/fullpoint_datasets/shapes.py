"""One object in memory, and how readers bring objects to a common pose and point order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)  # a quarter turn, for rows


class Shape(NamedTuple):
    xyz: np.ndarray  # (n, 3) float32, z up
    category: int
    normals: np.ndarray | None = None  # (n, 3) float32, of length 1, or 0 where the data set has none
    parts: np.ndarray | None = None  # (n,) numbered across all categories

    def take(self, rows: np.ndarray) -> "Shape":
        return Shape(
            self.xyz.take(rows, axis=0),
            self.category,
            None if self.normals is None else self.normals.take(rows, axis=0),
            None if self.parts is None else self.parts.take(rows),
        )

    def moved(self, matrix: np.ndarray) -> "Shape":
        """Rows times a (3, 3) matrix. Normals take its inverse transpose, to stay square to the surface."""
        normals = self.normals
        if normals is not None:
            normals = unit_vectors(normals.dot(np.linalg.inv(matrix).T.astype(np.float32)))
        return Shape(self.xyz.dot(matrix.astype(np.float32, order="C")), self.category, normals, self.parts)


def generator_for(name: str, seed: int = 0) -> np.random.Generator:
    """It follows from the name, so what is drawn for a shape does not depend on which others there are."""
    return np.random.default_rng([seed, int.from_bytes(name.encode())])


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.square(vectors) @ np.ones(3, vectors.dtype))
    return vectors / np.maximum(lengths, 1e-12)[:, None]


def in_unit_sphere(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) float32 with the mean at the origin and the farthest point at distance 1."""
    columns = np.array(xyz.T, np.float64, order="C")
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.sqrt(np.square(columns).sum(axis=0).max()) or 1
    return np.ascontiguousarray(columns.T, np.float32)


def farthest_first(shapes: Sequence[Shape], among: int | None = None, keep: int | None = None) -> list[Shape]:
    """Put each shape's points in farthest-point order, so that any first n cover it.

    With `among`, only so many first points change places. With `keep`, only so many picks remain.
    """
    from fullpoint_core.geometry.api import farthest_points  # torch takes seconds to import

    heads = [shape.xyz[:among] for shape in shapes]
    sizes = np.array([len(head) for head in heads])
    counts = sizes.clip(max=keep) if keep else sizes
    batch = np.repeat(np.arange(len(sizes)), sizes)
    picks = farthest_points(np.concatenate(heads), counts.tolist(), batch).numpy()
    rows = np.split(picks - np.repeat(sizes.cumsum() - sizes, counts), counts.cumsum()[:-1])
    return [
        shape.take(np.concatenate([own, np.arange(size, len(shape.xyz))])[:keep])
        for shape, own, size in zip(shapes, rows, sizes, strict=True)
    ]
