"""`fullpoint generate`: generated rooms as labelled scans, for those who have none yet."""

import json
from pathlib import Path

import numpy as np

from fullpoint.scans.classes import NAMES_FILE
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.folders import replacing
from fullpoint_datasets.formats.files import write
from fullpoint_datasets.generated.rooms import ROOM_ORDER, check_spacing, scan_room
from fullpoint_datasets.s3dis import CLASSES
from fullpoint_datasets.sources import GENERATED_MARK

_TEST_ROOMS = 2


def write_examples(out: Path, rooms: int, spacing: float) -> None:
    check_spacing(spacing)
    with replacing(out) as folder:
        for stream, (split, count) in enumerate({"train": rooms, "test": _TEST_ROOMS}.items()):
            (folder / split).mkdir()
            (folder / split / NAMES_FILE).write_text(json.dumps(dict(enumerate(CLASSES)), indent=2) + "\n")
            (folder / split / GENERATED_MARK).write_text("These rooms are generated, not scanned.\n")
            for number in range(count):
                room = labelled_room(number, spacing, np.random.default_rng([stream, number]))
                write(room, folder / split / f"room_{number + 1}.laz")
    print(f"Wrote {rooms} rooms to {out / 'train'} and {_TEST_ROOMS} to {out / 'test'}.")


def labelled_room(number: int, spacing: float, rng: np.random.Generator) -> Cloud:
    """The kinds of room take turns, and the first of each round has every class."""
    place = number % len(ROOM_ORDER)
    items = scan_room(ROOM_ORDER[place], spacing, rng, every_class=place == 0)
    return Cloud.joined(
        [
            Cloud(xyz, colours / 255, {"classification": np.full(len(xyz), CLASSES.index(name), np.uint8)})
            for name, xyz, colours in items
        ]
    )
