"""ModelNet40 in any of its three releases, which are told apart by their files.

h5         `ply_data_<split><n>.h5`
resampled  `<class>/<class>_<n>.txt`, with the lists `modelnet40_<split>.txt`
meshes     `<class>/<split>/<class>_<n>.off`
"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from fullpoint_core.errors import InputError
from fullpoint_datasets import sources
from fullpoint_datasets.sources import RawPath, by_name, child

if TYPE_CHECKING:
    from fullpoint_datasets.prepared_shapes import PreparedShapes
    from fullpoint_datasets.shape_preparation import Named

CLASSES = (
    *("airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone"),
    *("cup", "curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard", "lamp"),
    *("laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio", "range_hood"),
    *("sink", "sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase", "wardrobe", "xbox"),
)
SPLITS = ("train", "test")
POINTS = 1024  # that the protocol takes: the first so many of a shape
KEPT_POINTS = 2048  # of the 10,000 in the other releases, as many as the h5 release has

_SHAPE_COUNTS = ({"train": 9843, "test": 2468}, {"train": 9840, "test": 2468})  # the h5 release lacks three
_MESH_POINTS = 10_000  # drawn by area, before farthest-point sampling
_WITH_NORMALS = "Give modelnet40_normal_resampled; see docs/data.md."

Release = Literal["h5", "resampled", "meshes"]


class _Found(NamedTuple):
    release: Release
    files: list[tuple[str, RawPath]]  # each with its split
    lists: list[RawPath]
    notes: list[str]


def check(source: Path | str, normals: bool = False) -> None:
    with _opened(source) as root:
        _find(root, normals)


def files(source: Path | str, normals: bool = False) -> list[Path]:
    with _opened(source) as root:
        found = _find(root, normals)
        return sources.on_disk(root, [*found.lists, *(path for _, path in found.files)])


def prepare(source: Path | str, out: Path | str, normals: bool = False) -> "PreparedShapes":
    """Store every shape, and with `normals` its normals, which not every release has."""
    from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeWriter

    with _opened(source) as root:
        found = _find(root, normals)
        with sources.preparing(source, out, found.notes) as (folder, pool):
            writer = ShapeWriter(folder)
            writer.write(_shapes(found, normals, pool))
            counts = Counter(shape.split for shape in writer.shapes if shape.points >= POINTS)
            kind = sources.judge(root, complete=counts in _SHAPE_COUNTS)
            writer.finish(classes=CLASSES, kind=kind, sampling="first", notes=found.notes)
    return PreparedShapes(out)


def _shapes(found: _Found, normals: bool, pool: Executor) -> Iterator["Named"]:
    from fullpoint_datasets.meshes import surface_points
    from fullpoint_datasets.shape_preparation import ordered, upright
    from fullpoint_datasets.shapes import Shape, generator_for, in_unit_sphere
    from fullpoint_datasets.text_rows import parse_table

    def read_resampled(split: str, path: RawPath) -> "Named":
        rows = parse_table(sources.read(path), path, "x y z nx ny nz", most_rows=KEPT_POINTS)
        category = CLASSES.index(path.parent.name.lower())
        return path.stem.lower(), split, upright(rows[:, :3], category, rows[:, 3:] if normals else None)

    def read_mesh(split: str, path: RawPath) -> "Named":
        xyz = surface_points(path, _MESH_POINTS, generator_for(path.stem.lower()))  # z is up already
        return (
            path.stem.lower(),
            split,
            Shape(in_unit_sphere(xyz), CLASSES.index(path.parent.parent.name.lower())),
        )

    # The official points are in farthest-point order. Copies may not be, and then keep the same first points.
    if found.release == "h5":
        from fullpoint_datasets.h5_shapes import read_shapes

        for split, path in found.files:
            yield from ordered(read_shapes(path, split, len(CLASSES), normals=normals), among=POINTS)
    elif found.release == "resampled":
        yield from ordered(pool.map(read_resampled, *zip(*found.files, strict=True)), among=POINTS)
    else:
        sampled = ordered(pool.map(read_mesh, *zip(*found.files, strict=True)), keep=KEPT_POINTS)
        for name, split, shape in sampled:
            yield name, split, shape._replace(xyz=in_unit_sphere(shape.xyz))


def _opened(source: Path | str) -> AbstractContextManager[RawPath]:
    wanted = "the folder that holds ModelNet40's ply_data_*.h5 files, or its class folders"
    return sources.opened(source, _release_of, wanted)


def _release_of(root: RawPath) -> Release | None:
    if _matching(root, "ply_data_*.h5"):
        return "h5"
    for name, folder in _class_folders(root).items():
        if _matching(folder, f"{name}_*.txt"):
            return "resampled"
        if any(_matching(child(folder, split), "*.off") for split in SPLITS):
            return "meshes"
    return None


def _find(root: RawPath, normals: bool) -> _Found:
    release = _release_of(root)
    if release == "h5":
        return _find_h5(root, normals)
    if release == "resampled":
        return _find_resampled(root)
    if normals:
        raise InputError(
            f"{root} holds meshes, whose faces are wound both ways: they give no normals. {_WITH_NORMALS}"
        )
    folders = _class_folders(root).values()
    paths = [
        (split, path) for split in SPLITS for f in folders for path in _matching(child(f, split), "*.off")
    ]
    return _Found(
        "meshes", paths, [], [f"there is no {split} split" for split in SPLITS if split not in dict(paths)]
    )


def _find_h5(root: RawPath, normals: bool) -> _Found:
    paths: list[tuple[str, RawPath]] = []
    notes: list[str] = []
    for split in SPLITS:
        sources.required(root, f"ply_data_{split}0.h5", "Unpack the whole archive there.")
        present = _matching(root, f"ply_data_{split}*[0-9].h5")
        paths += [(split, path) for path in present]
        expected = {f"ply_data_{split}{number}.h5" for number in range(len(present))}
        if listing := child(root, f"{split}_files.txt"):  # its lines are paths on its makers' machine
            expected |= {line.rpartition("/")[2] for line in sources.read_lines(listing)}
        notes += [f"{name} is missing" for name in sorted(expected) if not child(root, name)]
    if normals:
        from fullpoint_datasets.h5_shapes import has_normals

        if bare := next((path for _, path in paths if not has_normals(path)), None):
            raise InputError(f"{bare} has no normals. {_WITH_NORMALS}")
    return _Found("h5", paths, [], notes)


def _find_resampled(root: RawPath) -> _Found:
    notes: list[str] = []
    paths = [
        sources.required(root, f"modelnet40_{split}.txt", "Restore it from the archive.") for split in SPLITS
    ]
    lists = [(split, path, sources.read_lines(path)) for split, path in zip(SPLITS, paths, strict=True)]
    present = {
        path.stem.lower(): path
        for name, folder in _class_folders(root).items()
        for path in _matching(folder, f"{name}_*.txt")
    }
    listed = sources.match_lists(lists, present, notes)
    return _Found("resampled", [(split, path) for _, split, path in listed], paths, notes)


def _class_folders(root: RawPath) -> dict[str, RawPath]:
    return {name: path for name, path in by_name(root).items() if name in CLASSES}


def _matching(folder: RawPath | None, pattern: str) -> list[RawPath]:
    return [path for name, path in by_name(folder).items() if fnmatchcase(name, pattern)]
