"""Rooms of a home, with ScanNet's classes. They are floor plans with more kinds of furniture."""

import numpy as np
from numpy.random import Generator

from fullpoint_datasets.generated import furniture
from fullpoint_datasets.generated.floor_plans import FOOTPRINTS, FloorPlan, RoomType
from fullpoint_datasets.generated.furniture import Item, block
from fullpoint_datasets.generated.scanner import Box

_BEDROOM = ("bed", "desk", "window", "cabinet", "curtain", "picture", "otherfurniture")
_BATHROOM = ("bathtub", "toilet", "sink")
_KITCHEN = ("counter", "refrigerator")
_LOUNGE = ("sofa", "bookcase")
_DINING_TABLE = ((0.9, 1.6), (0.7, 1.0))

# The first has room for every class.
HOME_TYPES = {
    "Apartment": RoomType(
        (8.0, 9.0), (6.0, 7.0), (*_BEDROOM, *_BATHROOM, *_KITCHEN, *_LOUNGE, "door"), _DINING_TABLE, 0
    ),
    "Bedroom / Hotel": RoomType((4.2, 5.4), (3.6, 4.4), ("door", *_BEDROOM, "bookcase"), None, 0),
    "Bathroom": RoomType((2.8, 3.6), (2.4, 3.0), ("door", *_BATHROOM, "cabinet", "otherfurniture"), None, 0),
    "Living room / Lounge": RoomType(
        (5.0, 6.5),
        (4.4, 5.2),
        ("door", *_KITCHEN, *_LOUNGE, "window", "curtain", "picture"),
        _DINING_TABLE,
        0,
    ),
}


class HomePlan(FloorPlan):
    footprints = FOOTPRINTS | {
        "bed": ((1.0, 1.8), 2.1),
        "cabinet": ((0.6, 1.2), 0.6),
        "curtain": ((1.0, 1.8), 0.25),
        "picture": ((0.6, 1.0), 0.1),
        "otherfurniture": ((0.35, 0.5), 0.55),
        "bathtub": ((1.5, 1.8), 0.85),
        "toilet": ((0.4, 0.5), 0.9),
        "sink": ((0.5, 0.7), 0.6),
        "counter": ((1.2, 2.0), 0.7),
        "refrigerator": ((0.6, 0.8), 0.8),
    }

    def _piece(self, name: str, wall: int, start: float, length: float) -> list[Item]:
        if name == "desk":  # the office's, whose table has a class of its own here
            table, *others = super()._piece(name, wall, start, length)
            return [table._replace(name="desk"), *others]
        return _fittings(name, length, self._rng) or super()._piece(name, wall, start, length)


def _fittings(name: str, length: float, rng: Generator) -> list[Item]:
    """Centred on x = 0, against a wall at y = 0. Nothing, for a piece that offices have too."""
    tall = rng.uniform(0.9, 1.1)

    def slab(depth: float, bottom: float, top: float, share: float = 1.0, gap: float = 0.02) -> Box:
        return block(share * length, depth, tall * bottom, tall * top, y=gap + depth / 2)

    match name:
        case "bed":
            boxes = [slab(2.0, 0.1, 0.55), slab(0.06, 0, 1.0), slab(0.35, 0.55, 0.68, 0.7, gap=0.1)]
        case "cabinet":
            boxes = [slab(0.45, 0, rng.uniform(0.8, 1.3))]
        case "refrigerator":
            boxes = [slab(0.68, 0.05, 1.2), slab(0.68, 1.23, 1.8)]
        case "counter":
            return [Item(name, [slab(0.64, 0.82, 0.92)]), Item("cabinet", [slab(0.55, 0, 0.82)])]
        case "picture":
            boxes = [slab(0.04, 1.3, 1.9, gap=0)]
        case "curtain":
            boxes = _folds(length, 0.12, 0.3, 2.2 * tall)
        case "toilet":
            boxes = [slab(0.2, 0.4, 0.8), slab(0.5, 0.25, 0.42, 0.9, gap=0.2), slab(0.5, 0, 0.25, 0.5)]
        case "sink":
            boxes = _basin(length, 0.45, 0.68 * tall, 0.88 * tall)
        case "bathtub":
            drawn = Item("shower curtain", _folds(length / 2, 0.8, 0.4, 2.0 * tall)).placed(length / 4, 0)
            return [Item(name, _basin(length, 0.72, 0, 0.55 * tall)), drawn]
        case "otherfurniture":
            return [furniture.clutter(length, rng).placed(0, length / 2)._replace(name=name)]
        case _:
            return []
    return [Item(name, boxes)]


def _folds(length: float, y: float, bottom: float, top: float) -> list[Box]:
    count = round(length / 0.12)
    places = length * ((np.arange(count) + 0.5) / count - 0.5)
    return [block(length / count, 0.02, bottom, top, x, y + 0.06 * (i % 2)) for i, x in enumerate(places)]


def _basin(length: float, depth: float, bottom: float, top: float) -> list[Box]:
    sides = [block(length, 0.06, bottom, top, y=y) for y in (0.03, depth - 0.03)]
    ends = [block(0.06, depth, bottom, top, side * (length / 2 - 0.03), depth / 2) for side in (-1, 1)]
    return [block(length, depth, bottom, bottom + 0.06, y=depth / 2), *sides, *ends]
