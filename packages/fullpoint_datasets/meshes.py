"""Triangle meshes in OFF files, and points on their surfaces."""

import re

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_datasets.sources import RawPath, read
from fullpoint_datasets.text_rows import parse_table

# Many of ModelNet40's files have no break between OFF and the counts.
_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*OFF\s*(\d{1,10})[ \t]+(\d{1,10})[ \t]+\d+[ \t\r]*(?=\n)", re.IGNORECASE
)
_CURE = "Restore it from the archive."


def read_off(path: RawPath) -> tuple[np.ndarray, np.ndarray]:
    """The (V, 3) vertices, and (F, 3) the vertices of each triangle."""
    data = read(path) + b"\n"
    if not (header := _HEADER.match(data)):
        raise InputError(
            f"{path} does not start with OFF and the counts of vertices, faces and edges. {_CURE}"
        )
    vertex_count, face_count = map(int, header.groups())
    if not vertex_count or not face_count:
        raise InputError(f"{path} has no faces, and so no surface to sample. {_CURE}")

    body = data[header.end() :]
    breaks = np.flatnonzero(np.frombuffer(body, np.uint8) == ord("\n"))
    row_ends = breaks[1:][np.diff(breaks) > len("0 0 0")]  # anything shorter is taken for blank
    if len(row_ends) != vertex_count + face_count:
        raise InputError(
            f"{path} counts {vertex_count:,} vertices and {face_count:,} faces, "
            f"but has {len(row_ends):,} rows. {_CURE}"
        )
    line, split = header.group().count(b"\n") + 1, row_ends[vertex_count - 1]
    vertices = parse_table(body[:split], path, "x y z", first_line=line)
    faces = parse_table(body[split:], path, "3 i j k", first_line=line + int(breaks.searchsorted(split)))
    corners = faces[:, 1:]
    if (faces[:, 0] != 3).any() or corners.min() < 0 or corners.max() >= len(vertices):
        raise InputError(
            f"{path} has a face that is not a triangle of its {vertex_count:,} vertices. {_CURE}"
        )
    return vertices, corners.astype(np.int64)


def surface_points(path: RawPath, count: int, rng: Generator) -> np.ndarray:
    """(count, 3) random points, spread evenly over the mesh's area."""
    vertices, faces = read_off(path)
    first, second, third = (vertices.take(corner, axis=0) for corner in faces.T)
    along, across = second - first, third - first
    areas = np.linalg.norm(np.cross(along, across), axis=1).cumsum()
    if not 0 < areas[-1] < np.inf:
        raise InputError(f"{path} has no area to sample. {_CURE}")
    face = areas.searchsorted(rng.random(count) * areas[-1], side="right")
    shares = rng.random((2, count, 1))
    u, v = np.where(shares.sum(axis=0) > 1, 1 - shares, shares)  # folds a parallelogram onto its triangle
    return first.take(face, axis=0) + u * along.take(face, axis=0) + v * across.take(face, axis=0)
