"""S3DIS in its official layout: `Area_k/<room>/Annotations/<class>_<n>.txt`, one file for each object."""

import filecmp
import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from fullpoint_core.errors import InputError
from fullpoint_datasets.folders import is_litter, replacing

# NumPy and Numba are imported where they are used, so that `check` needs the standard library only.
if TYPE_CHECKING:
    from fullpoint_datasets.cloud import Cloud
    from fullpoint_datasets.prepared import Kind, PreparedScenes, SceneInfo

CLASSES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)
ROOM_COUNTS = {"Area_1": 44, "Area_2": 40, "Area_3": 23, "Area_4": 49, "Area_5": 68, "Area_6": 48}
AREAS = tuple(ROOM_COUNTS)
GENERATED_MARK = "GENERATED.txt"  # lies beside the areas of a generated stand-in

_FULL_DENSITY_POINTS = 270_000_000  # the whole set has 273 million; a thinned copy is not complete
_LABELS = {name: label for label, name in enumerate(CLASSES)} | {"stairs": CLASSES.index("clutter")}
_COPY_SUFFIX = re.compile(r"( \(\d+\)| - copy| copy)$", re.IGNORECASE)
_ARCHIVE = "Stanford3dDataset_v1.2_Aligned_Version"

log = logging.getLogger(__name__)


def check(folder: Path | str, areas: Sequence[str] = AREAS) -> None:
    """Raise `InputError` unless `folder` holds these areas and their rooms. No file is opened."""
    find_rooms(Path(folder), areas)


def prepare(folder: Path | str, out: Path | str, areas: Sequence[str] = AREAS) -> "PreparedScenes":
    """Parse every room into a prepared store at `out`. Repairs are logged, and kept in its `notes`."""
    from fullpoint_datasets.prepared import PreparedScenes, write_manifest, write_scene

    folder, out = Path(folder), Path(out)
    rooms = find_rooms(folder, areas)
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} lies inside the raw data, which is never written to. Choose another folder.")

    with replacing(out) as staging, ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:

        def prepare_room(area: str, room: Path) -> tuple["SceneInfo", list[str]]:
            cloud, notes = read_room(room)
            scene = write_scene(staging, f"{area}/{room.name}", area, cloud)
            return scene, [f"{area}/{room.name}/{note}" for note in notes]

        results = list(pool.map(prepare_room, *zip(*rooms, strict=True)))
        scenes = [scene for scene, _ in results]
        notes = [note for _, room_notes in results for note in room_notes]
        write_manifest(staging, scenes, classes=CLASSES, kind=kind_of(folder, scenes), notes=notes)
    for note in notes:
        log.warning(note)
    return PreparedScenes(out)


def find_rooms(folder: Path, areas: Sequence[str] = AREAS) -> list[tuple[str, Path]]:
    """Each room's area and folder, in sorted order."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give the unpacked {_ARCHIVE} folder; see docs/data.md.")
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Unpack it, and give the folder that holds Area_1 to Area_6.")
    found = {area: path for area in areas if (path := _subfolder(folder, area))}
    if not found:
        raise InputError(f"{folder} holds no S3DIS area. {_where_areas_are(folder)}")
    if missing := [area for area in areas if area not in found]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. Unpack the whole of {_ARCHIVE}.zip there.")

    rooms = []
    for area, path in found.items():
        if lost := next((entry for entry in _entries(path) if not entry.exists()), None):
            raise InputError(f"{lost} is a link to nothing. Restore its target, or remove it.")
        area_rooms = [room for room in _entries(path) if room.is_dir()]
        if not area_rooms:
            raise InputError(f"{path} holds no room folders. Unpack it again from {_ARCHIVE}.zip.")
        for room in area_rooms:
            _annotations(room)  # fail now, not after minutes of parsing
            rooms.append((area, room))
    return rooms


def read_room(room: Path) -> tuple["Cloud", list[str]]:
    """A room built from its objects' files, and notes on what was repaired or left out."""
    import numpy as np

    from fullpoint_datasets.cloud import Cloud
    from fullpoint_datasets.text_rows import read_rows

    objects, labels, notes = [], [], []
    for path in _entries(_annotations(room)):
        where = path.relative_to(room).as_posix()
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


def kind_of(folder: Path, scenes: Sequence["SceneInfo"]) -> "Kind":
    """Only every room, at full density, is comparable with published results."""
    if (folder / GENERATED_MARK).exists():
        return "generated"
    every_room = Counter(scene.split for scene in scenes) == ROOM_COUNTS
    full_density = sum(scene.points for scene in scenes) >= _FULL_DENSITY_POINTS
    return "complete" if every_room and full_density else "partial"


def _label(path: Path) -> int:
    name = path.stem.partition("_")[0].lower()
    if name not in _LABELS:
        raise InputError(
            f"{path} names an unknown class, {name!r}. Call it <class>_<n>.txt, with one of: "
            f"{', '.join(_LABELS)}."
        )
    return _LABELS[name]


def _reason_to_skip(path: Path) -> str | None:
    if path.suffix.lower() != ".txt":
        return "it is not a .txt file"
    original = path.with_name(_COPY_SUFFIX.sub("", path.stem) + path.suffix)
    if original != path and original.is_file() and filecmp.cmp(original, path, shallow=False):
        return f"it is a copy of {original.name}"
    return None


def _annotations(room: Path) -> Path:
    if annotations := _subfolder(room, "Annotations"):
        return annotations
    raise InputError(
        f"{room} has no Annotations folder, which holds its labels. Restore it, or remove the room."
    )


def _where_areas_are(folder: Path) -> str:
    """Advice for a path that is one level too high or too low."""
    for nearby in (*folder.iterdir(), folder.resolve().parent):
        if any(os.path.isdir(nearby / area) for area in AREAS):  # noqa: PTH112 (Path.is_dir raises if denied)
            return f"Did you mean {nearby}?"
    return f"Give the folder that holds Area_1 to Area_6, usually {_ARCHIVE}."


def _subfolder(folder: Path, name: str) -> Path | None:
    return next(
        (path for path in _entries(folder) if path.name.lower() == name.lower() and path.is_dir()), None
    )


def _entries(folder: Path) -> list[Path]:
    try:
        visible = [path for path in folder.iterdir() if not path.name.startswith(".") and not is_litter(path)]
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    return sorted(visible, key=lambda path: (path.name.lower(), path.name))
