"""ShapeNetPart in either text release, with the lists in `train_test_split/`.

with normals  `<synset>/<id>.txt`, whose parts are numbered across all categories
older         `<synset>/points/<id>.pts` and `<synset>/points_label/<id>.seg`, numbered from 1 in each
"""

from collections import Counter
from contextlib import AbstractContextManager
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fullpoint_core.errors import InputError
from fullpoint_datasets import sources
from fullpoint_datasets.sources import RawPath, by_name, child

if TYPE_CHECKING:
    from fullpoint_datasets.prepared_shapes import PreparedShapes
    from fullpoint_datasets.shape_preparation import Named

_CATEGORIES = {  # synset, and how many parts
    **{"airplane": ("02691156", 4), "bag": ("02773838", 2), "cap": ("02954340", 2), "car": ("02958343", 4)},
    **{"chair": ("03001627", 4), "earphone": ("03261776", 3), "guitar": ("03467517", 3)},
    **{"knife": ("03624134", 2), "lamp": ("03636649", 4), "laptop": ("03642806", 2)},
    **{"motorbike": ("03790512", 6), "mug": ("03797390", 2), "pistol": ("03948459", 3)},
    **{"rocket": ("04099429", 3), "skateboard": ("04225987", 3), "table": ("04379243", 3)},
}
CLASSES = tuple(_CATEGORIES)
SYNSETS = tuple(synset for synset, _ in _CATEGORIES.values())
PART_COUNTS = tuple(count for _, count in _CATEGORIES.values())
FIRST_PARTS = tuple(accumulate(PART_COUNTS[:-1], initial=0))
SPLITS = ("train", "test")
LIST_FOLDER = "train_test_split"
LISTS = {  # the protocol trains on the validation shapes too
    "shuffled_train_file_list.json": "train",
    "shuffled_val_file_list.json": "train",
    "shuffled_test_file_list.json": "test",
}

# The lists name 14,007 for training, and some copies have fewer.
_FEWEST_SHAPES = Counter(train=13_998, test=2_874)
_CURE = "Restore it from the archive."


class _Files(NamedTuple):
    category: int
    points: RawPath
    labels: RawPath | None = None  # of the older release


class _Found(NamedTuple):
    shapes: list[tuple[str, str, _Files]]  # name, split, files
    lists: list[RawPath]
    notes: list[str]


def check(source: Path | str) -> None:
    with _opened(source) as root:
        _find(root)


def files(source: Path | str) -> list[Path]:
    with _opened(source) as root:
        found = _find(root)
        paths = (path for *_, shape in found.shapes for path in (shape.points, shape.labels) if path)
        return sources.on_disk(root, [*found.lists, *paths])


def prepare(source: Path | str, out: Path | str) -> "PreparedShapes":
    """Store positions and parts. The networks take no normals, so those are left out."""
    from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeWriter

    with _opened(source) as root:
        found = _find(root)
        with sources.preparing(source, out, found.notes) as (folder, pool):
            writer = ShapeWriter(folder)
            writer.write(pool.map(_read_shape, *zip(*found.shapes, strict=True)))
            kind = sources.judge(root, complete=Counter(s.split for s in writer.shapes) >= _FEWEST_SHAPES)
            writer.finish(
                classes=CLASSES, kind=kind, sampling="replacement", part_counts=PART_COUNTS, notes=found.notes
            )
    return PreparedShapes(out)


def _read_shape(name: str, split: str, paths: _Files) -> "Named":
    from fullpoint_datasets.shape_preparation import upright
    from fullpoint_datasets.text_rows import parse_table

    category, points, labels = paths
    rows = parse_table(sources.read(points), points, "x y z" if labels else "x y z nx ny nz part")
    parts = (parse_table(sources.read(labels), labels, "part") if labels else rows)[:, -1]
    if len(parts) != len(rows):
        raise InputError(f"{labels} has {len(parts):,} labels for {len(rows):,} points. {_CURE}")
    first = 1 if labels else FIRST_PARTS[category]
    last = first + PART_COUNTS[category] - 1
    if len(strays := parts[parts != parts.round().clip(first, last)]):
        raise InputError(
            f"{labels or points} has the part {strays[0]:g}; those of {CLASSES[category]} "
            f"are {first} to {last}. {_CURE}"
        )
    return name, split, upright(rows[:, :3], category, parts=parts - first + FIRST_PARTS[category])


def _opened(source: Path | str) -> AbstractContextManager[RawPath]:
    wanted = (
        f"the folder that holds ShapeNetPart's {LIST_FOLDER}/ and category folders, such as {SYNSETS[0]}/"
    )
    return sources.opened(source, lambda folder: by_name(folder).keys() & SYNSETS, wanted)


def _find(root: RawPath) -> _Found:
    notes: list[str] = []
    folder = sources.required(root, LIST_FOLDER, _CURE)
    paths = [sources.required(folder, name, _CURE) for name in LISTS]
    lists = [(split, path, _names_in(path)) for split, path in zip(LISTS.values(), paths, strict=True)]
    present = {
        f"{synset}/{shape.points.stem.lower()}": shape
        for category, synset in enumerate(SYNSETS)
        for shape in _shapes_in(child(root, synset), category)
    }
    return _Found(sources.match_lists(lists, present, notes), paths, notes)


def _names_in(path: RawPath) -> list[str]:
    listed = sources.read_json(path)
    if not isinstance(listed, list) or not all(isinstance(entry, str) for entry in listed):
        raise InputError(f'{path} is not a list of names such as "shape_data/{SYNSETS[0]}/<id>". {_CURE}')
    return ["/".join(entry.split("/")[-2:]) for entry in listed]


def _shapes_in(folder: RawPath | None, category: int) -> list[_Files]:
    present = by_name(folder)
    shapes = [_Files(category, path) for name, path in present.items() if name.endswith(".txt")]
    labels = by_name(present.get("points_label"))
    for name, path in by_name(present.get("points")).items():
        if name.endswith(".pts"):
            if not (own := labels.get(name.removesuffix(".pts") + ".seg")):
                raise InputError(f"{path.parent.parent / 'points_label' / path.stem}.seg is missing. {_CURE}")
            shapes.append(_Files(category, path, own))
    return shapes
