"""S3DIS in its official layout: `Area_k/<room>/Annotations/<class>_<n>.txt`, one file for each object."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from fullpoint_core.errors import InputError
from fullpoint_datasets import sources
from fullpoint_datasets.sources import RawPath, child, entries

if TYPE_CHECKING:
    from fullpoint_datasets.cloud import Cloud
    from fullpoint_datasets.prepared import Kind, PreparedScenes, SceneInfo

CLASSES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)
ROOM_COUNTS = {"Area_1": 44, "Area_2": 40, "Area_3": 23, "Area_4": 49, "Area_5": 68, "Area_6": 48}
AREAS = SPLITS = tuple(ROOM_COUNTS)

_FULL_DENSITY_POINTS = 270_000_000  # the whole set has 273 million; a thinned copy is not complete
_LABELS = {name: label for label, name in enumerate(CLASSES)} | {"stairs": CLASSES.index("clutter")}
_COPY_SUFFIX = re.compile(r"( \(\d+\)| - copy| copy)$", re.IGNORECASE)
_ARCHIVE = "Stanford3dDataset_v1.2_Aligned_Version"


def check(source: Path | str, areas: Sequence[str] = AREAS) -> None:
    """Raise `InputError` unless the folder or archive holds these areas and their rooms."""
    with _opened(source) as root:
        find_rooms(root, areas)


def files(source: Path | str, areas: Sequence[str] = AREAS) -> list[Path]:
    with _opened(source) as root:
        objects = (path for _, room in find_rooms(root, areas) for path in entries(_annotations(room)))
        return sources.on_disk(root, (path for path in objects if path.is_file()))


def prepare(source: Path | str, out: Path | str, areas: Sequence[str] = AREAS) -> "PreparedScenes":
    """Parse every room into a prepared store at `out`. Repairs are logged, and kept in its `notes`."""
    from fullpoint_datasets.prepared import PreparedScenes, write_manifest, write_scene

    notes: list[str] = []
    with _opened(source) as root:
        rooms = find_rooms(root, areas)
        with sources.preparing(source, out, notes) as (folder, pool):

            def prepare_room(area: str, room: RawPath) -> tuple["SceneInfo", list[str]]:
                cloud, room_notes = read_room(room)
                scene = write_scene(folder, f"{area}/{room.name}", area, cloud)
                return scene, [f"{area}/{room.name}/{note}" for note in room_notes]

            results = list(pool.map(prepare_room, *zip(*rooms, strict=True)))
            scenes = [scene for scene, _ in results]
            notes += [note for _, room_notes in results for note in room_notes]
            write_manifest(folder, scenes, classes=CLASSES, kind=kind_of(root, scenes), notes=notes)
    return PreparedScenes(out)


def find_rooms(folder: RawPath, areas: Sequence[str] = AREAS) -> list[tuple[str, RawPath]]:
    """Each room's area and folder, in sorted order."""
    found = {area: path for area in areas if (path := _subfolder(folder, area))}
    if missing := [area for area in areas if area not in found]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. Unpack the whole of {_ARCHIVE}.zip there.")

    rooms = []
    for area, path in found.items():
        if lost := next((entry for entry in entries(path) if not entry.exists()), None):
            raise InputError(f"{lost} is a link to nothing. Restore its target, or remove it.")
        area_rooms = [room for room in entries(path) if room.is_dir()]
        if not area_rooms:
            raise InputError(f"{path} holds no room folders. Unpack it again from {_ARCHIVE}.zip.")
        for room in area_rooms:
            _annotations(room)  # fail now, not after minutes of parsing
            rooms.append((area, room))
    return rooms


def read_room(room: RawPath) -> tuple["Cloud", list[str]]:
    """A room built from its objects' files, and notes on what was repaired or left out."""
    import numpy as np

    from fullpoint_datasets.cloud import Cloud
    from fullpoint_datasets.text_rows import read_rows

    objects, labels, notes = [], [], []
    for path in entries(_annotations(room)):
        where = f"{path.parent.name}/{path.name}"
        if reason := _reason_to_skip(path):
            notes.append(f"{where}: left out, as {reason}")
            continue
        labels.append(_label(path))
        rows, row_notes = read_rows(path)
        objects.append(rows)
        notes += [f"{where}, {note}" for note in row_notes]
    if not objects:
        raise InputError(f"{_annotations(room)} holds no .txt files. Restore them, or remove the room.")

    rows = np.concatenate(objects)
    label = np.repeat(np.array(labels, np.int8), [len(part) for part in objects])
    return Cloud(rows[:, :3], np.divide(rows[:, 3:], 255, dtype=np.float32), {"label": label}), notes


def kind_of(folder: RawPath, scenes: Sequence["SceneInfo"]) -> "Kind":
    """Only every room, at full density, is comparable with published results."""
    every_room = Counter(scene.split for scene in scenes) == ROOM_COUNTS
    full_density = sum(scene.points for scene in scenes) >= _FULL_DENSITY_POINTS
    return sources.judge(folder, complete=every_room and full_density)


def _label(path: RawPath) -> int:
    name = path.stem.partition("_")[0].lower()
    if name not in _LABELS:
        raise InputError(
            f"{path} names an unknown class, {name!r}. Call it <class>_<n>.txt, with one of: "
            f"{', '.join(_LABELS)}."
        )
    return _LABELS[name]


def _reason_to_skip(path: RawPath) -> str | None:
    if path.suffix.lower() != ".txt":
        return "it is not a .txt file"
    original = path.parent / (_COPY_SUFFIX.sub("", path.stem) + path.suffix)
    if original != path and original.is_file() and sources.read(original) == sources.read(path):
        return f"it is a copy of {original.name}"
    return None


def _annotations(room: RawPath) -> RawPath:
    if annotations := _subfolder(room, "Annotations"):
        return annotations
    raise InputError(
        f"{room} has no Annotations folder, which holds its labels. Restore it, or remove the room."
    )


def _opened(source: Path | str) -> AbstractContextManager[RawPath]:
    def has_an_area(folder: RawPath) -> bool:
        return any(_subfolder(folder, area) for area in AREAS)

    return sources.opened(source, has_an_area, "the folder that holds S3DIS's Area_1 to Area_6")


def _subfolder(folder: RawPath, name: str) -> RawPath | None:
    path = child(folder, name)
    return path if path and path.is_dir() else None
