"""A stand-in for S3DIS: scans of generated rooms, written in the official layout."""

import os
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_datasets.generated.floor_plans import ROOM_TYPES, FloorPlan, RoomType
from fullpoint_datasets.generated.scanner import scan
from fullpoint_datasets.generated.stand_ins import format_rows, stand_in
from fullpoint_datasets.s3dis import AREAS, CLASSES

MIN_SPACING, MAX_SPACING = 0.005, 0.3  # from millions of points a room to the fewest that show every class
ROOM_ORDER = ("office", "conferenceRoom", "lounge", "hallway", "office", "storage", "office")


class ScannedItem(NamedTuple):
    name: str  # its class
    xyz: np.ndarray  # (n, 3)
    colours: np.ndarray  # (n, 3) uint8


def generate(out: Path | str, rooms_per_area: int, spacing: float, seed: int = 0) -> None:
    """Write six areas with points about `spacing` metres apart. Each area's first room has every class."""
    check_spacing(spacing)
    room_types = [ROOM_ORDER[number % len(ROOM_ORDER)] for number in range(rooms_per_area)]
    names = [f"{kind}_{room_types[: number + 1].count(kind)}" for number, kind in enumerate(room_types)]

    with (
        stand_in(out, "S3DIS", rooms_per_area=rooms_per_area, spacing=spacing, seed=seed) as folder,
        ThreadPoolExecutor(min(os.cpu_count() or 1, len(AREAS))) as pool,
    ):

        def write_area(area: str) -> None:
            for number, (room_type, name) in enumerate(zip(room_types, names, strict=True)):
                rng = np.random.default_rng([seed, AREAS.index(area), number])
                write_room(folder / area / name, scan_room(room_type, spacing, rng, every_class=number == 0))
            angles = "".join(f"{name} 0\n" for name in names)
            (folder / area / f"{area}_alignmentAngle.txt").write_bytes(angles.encode())

        list(pool.map(write_area, AREAS))


def check_spacing(spacing: float) -> None:
    if not MIN_SPACING <= spacing <= MAX_SPACING:
        raise InputError(f"The spacing is {spacing}. Give {MIN_SPACING} to {MAX_SPACING}, in metres.")


def scan_room(
    room_type: str, spacing: float, rng: Generator, *, every_class: bool = False
) -> list[ScannedItem]:
    """The visible items of a random room of S3DIS's classes, or with `every_class` all of them."""
    return scan_until(CLASSES if every_class else (), FloorPlan, ROOM_TYPES[room_type], spacing, rng)


def scan_until(
    wanted: Collection[str], plan_type: type[FloorPlan], room_type: RoomType, spacing: float, rng: Generator
) -> list[ScannedItem]:
    """Draw and scan rooms until one shows all the wanted classes."""
    while True:
        plan = plan_type(room_type, rng)
        if {item.name for item in plan.items}.issuperset(wanted):
            items = _scan_plan(plan, spacing, rng)
            if {item.name for item in items}.issuperset(wanted):
                return items


def write_room(room: Path, items: list[ScannedItem]) -> None:
    (room / "Annotations").mkdir(parents=True)
    numbers: Counter[str] = Counter()
    with (room / f"{room.name}.txt").open("wb") as whole_room:
        for name, xyz, colours in items:
            numbers[name] += 1
            text = format_rows(xyz, colours)
            (room / "Annotations" / f"{name}_{numbers[name]}.txt").write_bytes(text)
            whole_room.write(text)


def _scan_plan(plan: FloorPlan, spacing: float, rng: Generator) -> list[ScannedItem]:
    xyz, box_of_point = scan([box for item in plan.items for box in item.boxes], plan.stations, spacing, rng)
    item_ends = np.searchsorted(box_of_point, np.cumsum([len(item.boxes) for item in plan.items]))
    # Real rooms lie anywhere in their building, along either axis.
    axes, offset = [*rng.permutation(2), 2], [*rng.uniform(-20, 20, 2), 0]
    return [
        ScannedItem(item.name, points[:, axes] + offset, _paint(points, rng))
        for item, points in zip(plan.items, np.split(xyz, item_ends[:-1]), strict=True)
        if len(points)
    ]


def _paint(xyz: np.ndarray, rng: Generator) -> np.ndarray:
    """A muted colour under uneven light. It ignores the class: colour shows edges, and nothing more."""
    base = rng.uniform(60, 210) + rng.normal(0, 22, 3)
    light = 1 + 0.1 * np.sin(xyz @ rng.normal(0, 1.5, 3) + rng.uniform(0, 2 * np.pi))
    return (base * light[:, None] + rng.normal(0, 3, xyz.shape)).clip(0, 255).astype(np.uint8)
