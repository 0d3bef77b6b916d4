"""Furnished rooms: a shell with openings, pieces along its walls, and tables in the middle."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fullpoint_datasets.generated import furniture
from fullpoint_datasets.generated.furniture import Item, block

_WALL = 0.2  # thickness
_CORNER = 0.1  # the stretch at each end of a wall that stays bare

Range = tuple[float, float]


@dataclass(frozen=True)
class RoomType:
    length: Range
    width: Range
    along_walls: tuple[str, ...]  # in order of priority; a piece that finds no room is left out
    table: tuple[Range, Range] | None  # the length and width of a table in the middle
    beam_chance: float


ROOM_TYPES = {
    "office": RoomType(
        (3.8, 5.4),
        (3.0, 4.2),
        ("door", "window", "desk", "bookcase", "board", "column", "sofa", "bookcase", "clutter", "clutter"),
        table=None,
        beam_chance=0.6,
    ),
    "conferenceRoom": RoomType(
        (5.0, 6.5),
        (4.0, 4.8),
        ("door", "board", "window", "column", "board", "bookcase", "window", "column", "clutter"),
        table=((1.8, 3.0), (0.9, 1.2)),
        beam_chance=0.6,
    ),
    "lounge": RoomType(
        (4.6, 6.0),
        (4.2, 5.0),
        ("door", "sofa", "window", "sofa", "column", "bookcase", "sofa", "board", "clutter", "clutter"),
        table=((0.8, 1.1), (0.7, 0.9)),
        beam_chance=0.5,
    ),
    "hallway": RoomType(
        (6.0, 9.0),
        (1.9, 2.5),
        ("door", "door", "column", "board", "door", "column", "window", "clutter", "clutter"),
        table=None,
        beam_chance=0.4,
    ),
    "storage": RoomType(
        (2.8, 4.0),
        (2.4, 3.2),
        ("door", "bookcase", "bookcase", "column", "bookcase", "clutter", "clutter", "clutter"),
        table=None,
        beam_chance=0.4,
    ),
}

# How far a piece runs along the wall, and how deep the floor in front of it must be free.
FOOTPRINTS: dict[str, tuple[Range, float]] = {
    "door": ((0.9, 1.15), 0.6),
    "window": ((1.0, 2.0), 0.1),
    "board": ((1.1, 2.0), 0.1),
    "column": ((0.35, 0.7), 0.45),
    "bookcase": ((0.8, 1.5), 0.45),
    "desk": ((1.3, 1.9), 1.3),
    "sofa": ((1.4, 2.1), 0.95),
    "clutter": ((0.4, 0.7), 0.7),
}


class FloorPlan:
    """One random room, with a corner at the origin: its `items`, and (S, 3) `stations` to scan it from."""

    footprints: Mapping[str, tuple[Range, float]] = FOOTPRINTS

    def __init__(self, room_type: RoomType, rng: Generator) -> None:
        self._rng = rng
        self.length, self.width = rng.uniform(*room_type.length), rng.uniform(*room_type.width)
        self.height = rng.uniform(2.6, 3.3)
        self.items: list[Item] = []
        # Anticlockwise: where each wall starts, its direction and its length. The room lies on its left.
        self._walls = [
            (0.0, 0.0, 0.0, self.length),
            (self.length, 0.0, math.pi / 2, self.width),
            (self.length, self.width, math.pi, self.length),
            (0.0, self.width, -math.pi / 2, self.width),
        ]
        self._openings: list[list[tuple[float, ...]]] = [[] for _ in self._walls]  # start, end, bottom, top
        self._taken: list[tuple[np.ndarray, np.ndarray]] = []  # rectangles of floor, as two corners

        if room_type.table:
            self._add_middle_table(*(rng.uniform(*extent) for extent in room_type.table))
        for name in room_type.along_walls:
            self._add_along_a_wall(name)
        self._add_overhead(room_type.beam_chance)
        self._add_shell()
        shares = np.array([[0.33, 0.5], [0.5, 0.5], [0.67, 0.5]]) + rng.uniform(-0.1, 0.1, (3, 2))
        self.stations = np.column_stack([shares * (self.length, self.width), rng.uniform(1.4, 1.7, 3)])

    def _add_middle_table(self, length: float, width: float) -> None:
        rng, centre = self._rng, np.array([self.length, self.width]) / 2
        reach = np.array([length / 2, width / 2 + 0.55])
        self._taken.append((centre - reach, centre + reach))
        items = self._laid_table(length, width)
        seats = max(1, int(length / 0.75))
        for side in (-1, 1):
            for seat in range(seats):
                x, y = length * ((seat + 0.5) / seats - 0.5), side * (width / 2 + rng.uniform(0.05, 0.3))
                items.append(furniture.chair(rng).placed(x, y, math.pi * (side > 0) + rng.normal(0, 0.3)))
        self.items += [item.placed(*centre) for item in items]

    def _laid_table(self, length: float, width: float) -> list[Item]:
        rng = self._rng
        height = rng.uniform(0.7, 0.78)
        items = [furniture.table(length, width, height, rng)]
        for _ in range(rng.integers(1, 4)):
            thing = furniture.monitor(rng) if rng.random() < 0.3 else furniture.clutter(0.3, rng)
            x, y = rng.uniform(-0.35, 0.35) * length, rng.uniform(-0.25, 0.25) * width
            items.append(thing.placed(x, y, rng.normal(0, 0.4), height))
        return items

    def _add_along_a_wall(self, name: str) -> None:
        lengths, depth = self.footprints[name]
        for _ in range(30):
            wall, length = int(self._rng.integers(4)), self._rng.uniform(*lengths)
            x, y, yaw, span = self._walls[wall]
            if length > span - 2 * _CORNER:
                continue
            start = self._rng.uniform(_CORNER, span - _CORNER - length)
            along, inward = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
            foot = np.array([x, y]) + (start + length / 2) * along
            if self._claim(foot - length / 2 * along, foot + length / 2 * along + depth * inward):
                self.items += [
                    item.placed(foot[0], foot[1], yaw) for item in self._piece(name, wall, start, length)
                ]
                return

    def _claim(self, corner: np.ndarray, opposite: np.ndarray) -> bool:
        low, high = np.minimum(corner, opposite), np.maximum(corner, opposite)
        if any(
            (low < other_high).all() and (other_low < high).all() for other_low, other_high in self._taken
        ):
            return False
        self._taken.append((low, high))
        return True

    def _piece(self, name: str, wall: int, start: float, length: float) -> list[Item]:
        """Centred on x = 0, against a wall at y = 0."""
        rng = self._rng
        match name:
            case "door":
                top = rng.uniform(2.0, 2.2)
                self._openings[wall].append((start, start + length, 0.0, top))
                return [furniture.door(length, top)]
            case "window":
                bottom, top = rng.uniform(0.7, 1.1), self.height - rng.uniform(0.25, 0.5)
                self._openings[wall].append((start, start + length, bottom, top))
                return [furniture.window(length, bottom, top)]
            case "board":
                return [furniture.board(length, rng)]
            case "column":
                depth = rng.uniform(0.22, 0.45)
                return [Item("column", [block(length, depth, 0, self.height, y=depth / 2)])]
            case "bookcase":
                depth = rng.uniform(0.3, 0.42)
                return [furniture.bookcase(length, depth, rng).placed(0, depth / 2 + 0.02)]
            case "sofa":
                depth = rng.uniform(0.78, 0.9)
                return [furniture.sofa(length, depth, rng).placed(0, depth / 2 + 0.04)]
            case "desk":
                depth = rng.uniform(0.65, 0.8)
                seat = furniture.chair(rng).placed(
                    rng.uniform(-0.3, 0.3), depth + 0.2, rng.normal(math.pi, 0.6)
                )
                return [*(item.placed(0, depth / 2 + 0.03) for item in self._laid_table(length, depth)), seat]
            case _:
                return [furniture.clutter(length, rng).placed(0, length / 2, rng.normal(0, 0.2))]

    def _add_overhead(self, beam_chance: float) -> None:
        rng, top = self._rng, self.height
        if rng.random() < beam_chance:
            x = rng.uniform(0.05, 0.95) * self.length
            beam = block(
                rng.uniform(0.25, 0.45), self.width, top - rng.uniform(0.25, 0.45), top, x, self.width / 2
            )
            self.items.append(Item("beam", [beam]))
        for _ in range(rng.integers(3)):  # lamps
            x, y = rng.uniform(0.25, 0.75, 2) * (self.length, self.width)
            self.items.append(Item("clutter", [block(rng.uniform(0.6, 1.2), 0.25, top - 0.1, top, x, y)]))

    def _add_shell(self) -> None:
        slab = block(
            self.length + 2 * _WALL, self.width + 2 * _WALL, -_WALL, 0, self.length / 2, self.width / 2
        )
        self.items += [Item("floor", [slab]), Item("ceiling", [slab]).placed(0, 0, z=self.height + _WALL)]
        for (x, y, yaw, span), openings in zip(self._walls, self._openings, strict=True):
            panels, edge = [], -_WALL
            for start, end, bottom, top in sorted(openings):
                panels += [
                    (edge, start, 0.0, self.height),
                    (start, end, 0.0, bottom),
                    (start, end, top, self.height),
                ]
                edge = end
            panels.append((edge, span + _WALL, 0.0, self.height))
            boxes = [
                block(end - start, _WALL, bottom, top, (start + end) / 2, -_WALL / 2)
                for start, end, bottom, top in panels
                if top > bottom
            ]
            self.items.append(Item("wall", boxes).placed(x, y, yaw))
