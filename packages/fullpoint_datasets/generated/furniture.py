"""Furniture made of boxes, in metres. Each piece stands at the origin, with its back to −y."""

import math
from typing import NamedTuple

from numpy.random import Generator

from fullpoint_datasets.generated.scanner import Box


class Item(NamedTuple):
    """One annotated object."""

    name: str  # its class
    boxes: list[Box]

    def placed(self, x: float, y: float, yaw: float = 0.0, z: float = 0.0) -> "Item":
        cos, sin = math.cos(yaw), math.sin(yaw)
        moved = [
            b._replace(x=x + cos * b.x - sin * b.y, y=y + sin * b.x + cos * b.y, z=z + b.z, yaw=yaw + b.yaw)
            for b in self.boxes
        ]
        return Item(self.name, moved)


def block(length: float, width: float, bottom: float, top: float, x: float = 0.0, y: float = 0.0) -> Box:
    return Box(x, y, (bottom + top) / 2, length, width, top - bottom, 0.0)


def _legs(length: float, width: float, height: float, thickness: float) -> list[Box]:
    x, y = length / 2 - thickness, width / 2 - thickness
    return [block(thickness, thickness, 0, height, i * x, j * y) for i in (-1, 1) for j in (-1, 1)]


def table(length: float, width: float, height: float, rng: Generator) -> Item:
    panels = [block(0.03, width - 0.1, 0, height - 0.04, side * (length / 2 - 0.05)) for side in (-1, 1)]
    support = panels if rng.random() < 0.3 else _legs(length, width, height - 0.04, 0.06)
    return Item("table", [block(length, width, height - 0.04, height), *support])


def chair(rng: Generator) -> Item:
    size, seat, top = rng.uniform(0.42, 0.52), rng.uniform(0.43, 0.5), rng.uniform(0.85, 1.1)
    boxes = [block(size, size, seat - 0.06, seat), block(size, 0.05, seat, top, y=0.025 - size / 2)]
    if rng.random() < 0.5:
        boxes += _legs(size, size, seat - 0.06, 0.035)
    else:  # a swivel chair: a post on a cross, and armrests
        boxes += [
            block(0.06, 0.06, 0.08, seat - 0.06),
            block(0.55, 0.05, 0, 0.08),
            block(0.05, 0.55, 0, 0.08),
        ]
        boxes += [block(0.05, 0.35, seat + 0.16, seat + 0.2, side * size / 2) for side in (-1, 1)]
    return Item("chair", boxes)


def sofa(length: float, depth: float, rng: Generator) -> Item:
    seat, arm, back = rng.uniform(0.38, 0.45), rng.uniform(0.56, 0.66), rng.uniform(0.75, 0.9)
    arms = [block(0.18, depth, 0.05, arm, side * (length / 2 - 0.09)) for side in (-1, 1)]
    inner = length - 0.36
    return Item(
        "sofa", [block(inner, depth, 0.05, seat), block(inner, 0.22, seat, back, y=0.11 - depth / 2), *arms]
    )


def bookcase(length: float, depth: float, rng: Generator) -> Item:
    height = rng.uniform(1.3, 2.2)
    shelves = round(height / 0.38)
    boxes = [block(length, 0.02, 0, height, y=0.01 - depth / 2)]
    boxes += [block(0.03, depth, 0, height, side * (length / 2 - 0.015)) for side in (-1, 1)]
    boxes.append(block(length, depth, height, height + 0.03))
    for shelf in range(shelves):
        level = shelf * height / shelves
        books = rng.uniform(0.2, 0.9) * length
        boxes.append(block(length - 0.06, depth, level, level + 0.03))
        offset = rng.uniform(-0.45, 0.45) * (length - books)
        boxes.append(block(books, 0.7 * depth, level + 0.03, level + rng.uniform(0.18, 0.3), offset))
    return Item("bookcase", boxes)


def board(length: float, rng: Generator) -> Item:
    bottom = rng.uniform(0.85, 1.05)
    tray = block(length, 0.08, bottom - 0.03, bottom, y=0.04)
    return Item("board", [block(length, 0.04, bottom, bottom + rng.uniform(0.9, 1.2), y=0.02), tray])


def door(length: float, height: float) -> Item:
    """A leaf set back into the wall, in a frame that stands out from it."""
    posts = [block(0.08, 0.2, 0, height - 0.08, side * (length / 2 - 0.04), -0.07) for side in (-1, 1)]
    lintel = block(length, 0.2, height - 0.08, height, y=-0.07)
    handle = block(0.14, 0.06, 1.0, 1.04, length / 2 - 0.2, -0.05)
    return Item("door", [block(length, 0.04, 0, height, y=-0.1), *posts, lintel, handle])


def window(length: float, bottom: float, top: float) -> Item:
    bars = [block(0.06, 0.08, bottom, top, side * (length / 2 - 0.03), -0.13) for side in (-1, 0, 1)]
    sill = block(length, 0.24, bottom, bottom + 0.04, y=-0.07)
    return Item("window", [block(length, 0.02, bottom, top, y=-0.18), *bars, sill])


def clutter(size: float, rng: Generator) -> Item:
    """A carton or a bin, at most `size` across, perhaps with something on top."""
    length, width, height = rng.uniform(0.4, 1.0, 3) * size
    boxes = [block(length, width, 0, height)]
    if rng.random() < 0.5:
        boxes.append(
            block(0.7 * length, 0.5 * width, height, 1.5 * height)._replace(yaw=rng.uniform(0, math.pi))
        )
    return Item("clutter", boxes)


def monitor(rng: Generator) -> Item:
    screen = block(rng.uniform(0.4, 0.6), 0.04, 0.12, rng.uniform(0.4, 0.5))
    return Item("clutter", [screen, block(0.06, 0.05, 0, 0.12)])
