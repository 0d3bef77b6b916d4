"""A street as boxes: vehicles, people and cyclists between walls, poles and hedges."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fullpoint_core.kernels.boxes.overlap import iou

SCANNER_HEIGHT = 1.73

# Each part is x y z l w h as shares of the whole, from its centre. Fronts differ from backs, for headings.
_CAR = [(0, 0, -0.17, 0.96, 0.94, 0.46), (-0.08, 0, 0.26, 0.52, 0.84, 0.42)]
_WHEELS = [(along, 0, -0.42, 0.16, 0.92, 0.16) for along in (-0.3, 0.3)]
_VAN = [(-0.08, 0, 0.04, 0.8, 0.94, 0.88), (0.38, 0, -0.2, 0.2, 0.94, 0.4)]
_LEGS = [(0.25, 0.15, -0.26, 0.22, 0.25, 0.48), (-0.25, -0.15, -0.26, 0.22, 0.25, 0.48)]
_BODY = [(0, 0, 0.15, 0.35, 0.85, 0.38), (0.05, 0, 0.41, 0.25, 0.3, 0.14)]
_CYCLIST = [
    (0, 0, -0.28, 0.95, 0.15, 0.42),
    (-0.05, 0, 0.1, 0.22, 0.8, 0.5),
    (0.08, 0, 0.41, 0.12, 0.3, 0.14),
]
_BLOCK = [(0, 0, 0, 1, 1, 1)]


class Design(NamedTuple):
    size: tuple[float, float, float]
    spread: float  # of the size, as a share
    parts: list
    counts: tuple[int, int]  # in one street
    offsets: tuple[float, float]  # from the street's middle, in metres


LABELLED = {
    "Car": Design((3.9, 1.62, 1.53), 0.08, _CAR + _WHEELS, (3, 8), (0, 6)),
    "Pedestrian": Design((0.8, 0.62, 1.75), 0.1, _LEGS + _BODY, (1, 4), (2, 8)),
    "Cyclist": Design((1.76, 0.6, 1.73), 0.08, _CYCLIST, (1, 3), (1, 7)),
    "Van": Design((5.0, 1.9, 2.2), 0.1, _VAN + _WHEELS, (0, 1), (0, 6)),
}
_SCENERY = {
    "wall": Design((14, 1, 5), 0.5, _BLOCK, (5, 8), (11, 20)),
    "pole": Design((0.2, 0.2, 4), 0.4, _BLOCK, (3, 8), (7, 10)),
    "hedge": Design((3, 1.2, 1.2), 0.6, _BLOCK, (2, 5), (8, 12)),
}


class Thing(NamedTuple):
    name: str
    box: np.ndarray  # (7,)
    parts: np.ndarray  # (n, 7)


def random_street(rng: Generator) -> tuple[list[Thing], np.ndarray]:
    """Things that do not touch, and a, b, c, d of the sloping ground that they stand on."""
    slope, direction = rng.normal(0, 0.008, 2), rng.normal(0, 0.1)
    things: list[Thing] = []
    taken = np.array([[0, 0, 0, 8, 2.5, 9, 0.0]])  # the scanner's own car
    for name, design in (LABELLED | _SCENERY).items():
        for _ in range(rng.integers(*design.counts, endpoint=True)):
            size = design.size * (1 + design.spread * rng.uniform(-1, 1, 3))
            along = rng.triangular(5, 12, 60 if name in _SCENERY else 45)
            xy = _turned(along, rng.choice([-1, 1]) * rng.uniform(*design.offsets), direction)
            askew = name == "Pedestrian" or (name in LABELLED and rng.random() < 0.2)
            yaw = direction + (
                rng.uniform(0, 2 * np.pi) if askew else rng.choice([0, np.pi]) + rng.normal(0, 0.04)
            )
            box = np.array([*xy, slope @ xy - SCANNER_HEIGHT + size[2] / 2, *size, yaw])
            if not iou(box[None], taken).any():
                things.append(Thing(name, box, _placed(design.parts, box)))
                taken = np.vstack([taken, box])
    return things, np.array([*-slope, 1, SCANNER_HEIGHT])


def cast_rays(
    things: list[Thing], ground: np.ndarray, azimuths: np.ndarray, elevations: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rays (A, E, 3) from the origin, their lengths (A, E), and the thing that each hits, or -1.

    The last array says how many rays would hit each thing, were it alone.
    """
    x, y = _turned(np.cos(elevations), 0, azimuths[:, None])
    rays = np.stack(np.broadcast_arrays(x, y, np.sin(elevations)), axis=-1)
    descent = -rays @ ground[:3]
    lengths = np.divide(ground[3], descent, out=np.full(descent.shape, np.inf), where=descent > 0)
    hit, unhidden = np.full(lengths.shape, -1), []
    for number, (_, box, parts) in enumerate(things):
        reach = np.hypot(*box[3:5]) / 2 / np.hypot(*box[:2])
        columns = abs(azimuths - np.arctan2(box[1], box[0])) < (np.arcsin(reach) if reach < 1 else np.inf)
        own = np.min([_entry(rays[columns], part) for part in parts], axis=0)
        hit[columns] = np.where(own < lengths[columns], number, hit[columns])
        lengths[columns] = np.minimum(own, lengths[columns])
        unhidden.append(np.isfinite(own).sum())
    return rays, lengths, hit, np.array(unhidden)


def _entry(rays: np.ndarray, box: np.ndarray) -> np.ndarray:
    """How far each ray goes before it enters the box: the slab test."""
    steps = np.array([*_turned(rays[..., 0], rays[..., 1], -box[6]), rays[..., 2]])
    centre, half = (
        np.array([*_turned(box[0], box[1], -box[6]), box[2]])[:, None, None],
        box[3:6, None, None] / 2,
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = (centre - half) / steps, (centre + half) / steps
    enter, leave = np.minimum(first, second).max(axis=0), np.maximum(first, second).min(axis=0)
    return np.where((enter > 0) & (enter < leave), enter, np.inf)


def _placed(parts: list, box: np.ndarray) -> np.ndarray:
    x, y, z, *size = (np.array(parts) * np.tile(box[3:6], 2)).T
    x, y = _turned(x, y, box[6])
    return np.column_stack([x + box[0], y + box[1], z + box[2], *size, np.full(len(x), box[6])])


def _turned(x: np.ndarray | float, y: np.ndarray | float, angle: np.ndarray | float) -> np.ndarray:
    return np.array([x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)])
