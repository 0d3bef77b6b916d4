"""A simulated scanner: it sees the faces of boxes that nothing hides from one of its positions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

RANGE_NOISE = 0.003  # metres, along the ray


class Box(NamedTuple):
    x: float  # the centre
    y: float
    z: float
    length: float  # along its own x, y and z
    width: float
    height: float
    yaw: float


def scan(
    boxes: Sequence[Box], stations: np.ndarray, spacing: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points about `spacing` apart, seen from (S, 3) stations, and (N,) each one's box."""
    faces = [_surface(box, stations, spacing, rng) for box in boxes]
    xyz = np.concatenate(faces)
    box_of_point = np.repeat(np.arange(len(boxes)), [len(points) for points in faces])

    station = _first_station_in_sight(xyz, np.array(boxes, np.float64), stations)
    seen = station >= 0
    rays = xyz[seen] - stations[station[seen]]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return xyz[seen] + rays * rng.normal(0, RANGE_NOISE, (len(rays), 1)), box_of_point[seen]


def _surface(box: Box, stations: np.ndarray, spacing: float, rng: np.random.Generator) -> np.ndarray:
    """Random points on the faces that are turned towards a station."""
    cos, sin = math.cos(box.yaw), math.sin(box.yaw)
    axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    centre, size = np.array(box[:3]), np.array(box[3:6])
    local_stations = (stations - centre) @ axes.T
    facing = np.concatenate([local_stations.max(axis=0) > size / 2, local_stations.min(axis=0) < -size / 2])
    counts = rng.poisson(facing * np.tile(size.prod() / size, 2) / spacing**2)  # faces +x +y +z −x −y −z

    face = np.repeat(np.arange(6), counts)
    points = rng.uniform(-0.5, 0.5, (len(face), 3))
    points[np.arange(len(face)), face % 3] = np.where(face < 3, 0.5, -0.5)
    return centre + (points * size) @ axes


@numba.njit(cache=True, nogil=True)
def _first_station_in_sight(xyz: np.ndarray, boxes: np.ndarray, stations: np.ndarray) -> np.ndarray:
    """For each point, the first station with a clear line to it, or −1."""
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    found = np.full(len(xyz), -1)
    for point in range(len(xyz)):
        for station in range(len(stations)):
            for box in range(len(boxes)):
                start = _in_frame(xyz, point, boxes, box, cos[box], sin[box])
                end = _in_frame(stations, station, boxes, box, cos[box], sin[box])
                if _crosses(start, end, (boxes[box, 3] / 2, boxes[box, 4] / 2, boxes[box, 5] / 2)):
                    break
            else:
                found[point] = station
                break
    return found


Triple = tuple[float, float, float]


@numba.njit(cache=True, nogil=True, inline="always")
def _in_frame(points: np.ndarray, point: int, boxes: np.ndarray, box: int, cos: float, sin: float) -> Triple:
    x, y = points[point, 0] - boxes[box, 0], points[point, 1] - boxes[box, 1]
    return cos * x + sin * y, cos * y - sin * x, points[point, 2] - boxes[box, 2]


@numba.njit(cache=True, nogil=True)
def _crosses(start: Triple, end: Triple, half: Triple) -> bool:
    """Whether a segment passes through the inside of a box centred on the origin: the slab test."""
    for axis in range(3):
        if min(start[axis], end[axis]) >= half[axis] or max(start[axis], end[axis]) <= -half[axis]:
            return False
    enter, leave = 1e-6, 1.0  # a point does not hide itself
    for axis in range(3):
        step = end[axis] - start[axis]
        if step != 0:
            first, second = (-half[axis] - start[axis]) / step, (half[axis] - start[axis]) / step
            enter, leave = max(enter, min(first, second)), min(leave, max(first, second))
    return enter < leave
