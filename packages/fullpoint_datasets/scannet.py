"""ScanNet v2 in its official layout: `scans/<scene>/`, with the split lists and the label table beside it."""

from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fullpoint_core.errors import InputError
from fullpoint_datasets import sources
from fullpoint_datasets.sources import RawPath, by_name, child

if TYPE_CHECKING:
    from fullpoint_datasets.prepared import PreparedScenes, SceneInfo

NYU40_IDS = {
    **{"wall": 1, "floor": 2, "cabinet": 3, "bed": 4, "chair": 5, "sofa": 6, "table": 7, "door": 8},
    **{"window": 9, "bookshelf": 10, "picture": 11, "counter": 12, "desk": 14, "curtain": 16},
    **{"refrigerator": 24, "shower curtain": 28, "toilet": 33, "sink": 34, "bathtub": 36},
    "otherfurniture": 39,
}
CLASSES = tuple(NYU40_IDS)
SCENE_COUNTS = {"train": 1201, "val": 312}  # the test split's labels are withheld
SPLITS = tuple(SCENE_COUNTS)
LABEL_TABLE = "scannetv2-labels.combined.tsv"

# In the average scene, which has about 150,000. A thinned copy is not complete.
_FULL_DENSITY_POINTS = 100_000


class SceneFiles(NamedTuple):
    mesh: RawPath
    labels: RawPath
    info: RawPath | None  # holds the axis alignment
    segments: RawPath | None
    aggregation: RawPath | None  # groups the segments into instances


SUFFIXES = {  # after the scene's name
    "mesh": "_vh_clean_2.ply",
    "labels": "_vh_clean_2.labels.ply",
    "info": ".txt",
    "segments": "_vh_clean_2.0.010000.segs.json",
    "aggregation": ".aggregation.json",
}


class _Found(NamedTuple):
    scenes: list[tuple[str, str, SceneFiles]]  # name, split, files
    lists: list[RawPath]
    table: RawPath | None  # needed for instances only
    notes: list[str]


def check(source: Path | str) -> None:
    with _opened(source) as root:
        _find(root)


def files(source: Path | str) -> list[Path]:
    with _opened(source) as root:
        found = _find(root)
        paths = [*found.lists, found.table, *(path for *_, scene in found.scenes for path in scene)]
        return sources.on_disk(root, filter(None, paths))


def prepare(source: Path | str, out: Path | str) -> "PreparedScenes":
    """Axis-aligned scenes with the field `label`, and `instance` and `instance_label` where known."""
    from fullpoint_datasets.prepared import PreparedScenes, write_manifest, write_scene
    from fullpoint_datasets.scannet_files import read_label_table, read_scene

    with _opened(source) as root:
        found = _find(root)
        ids = read_label_table(found.table) if found.table else {}
        with sources.preparing(source, out, found.notes) as (folder, pool):

            def prepare_scene(name: str, split: str, paths: SceneFiles) -> "SceneInfo":
                return write_scene(folder, name, split, read_scene(paths, ids))

            scenes = list(pool.map(prepare_scene, *zip(*found.scenes, strict=True)))
            every_scene = Counter(scene.split for scene in scenes) == SCENE_COUNTS
            full_density = sum(scene.points for scene in scenes) >= _FULL_DENSITY_POINTS * len(scenes)
            kind = sources.judge(root, complete=every_scene and full_density)
            write_manifest(folder, scenes, classes=CLASSES, kind=kind, notes=found.notes)
    return PreparedScenes(out)


def _opened(source: Path | str) -> AbstractContextManager[RawPath]:
    return sources.opened(
        source, lambda folder: child(folder, "scans"), "the folder that holds ScanNet's scans/"
    )


def _find(root: RawPath) -> _Found:
    notes: list[str] = []
    lists = [(split, path, sources.read_lines(path)) for split in SPLITS for path in [_list_of(root, split)]]
    folders = {name: path for name, path in by_name(child(root, "scans")).items() if path.is_dir()}
    listed = sources.match_lists(lists, folders, notes)
    scenes = [(name, split, _files_of(folder)) for name, split, folder in listed]

    if bare := [name for name, _, scene in scenes if not scene.aggregation]:
        notes.append(
            f"{len(bare):,} scenes, such as {bare[0]}, have no instances, and serve segmentation only"
        )
    if askew := [name for name, _, scene in scenes if not scene.info]:
        notes.append(
            f"{len(askew):,} scenes, such as {askew[0]}, have no .txt file, and are not axis-aligned"
        )
    cure = "Fetch it with the download script's --label_map."
    table = sources.required(root, LABEL_TABLE, cure) if len(bare) < len(scenes) else None
    return _Found(scenes, [path for _, path, _ in lists], table, notes)


def _list_of(root: RawPath, split: str) -> RawPath:
    name = f"scannetv2_{split}.txt"
    in_repository = child(child(child(root, "Tasks"), "Benchmark"), name)
    cure = "Copy it from Tasks/Benchmark in the ScanNet repository."
    return child(root, name) or in_repository or sources.required(root, name, cure)


def _files_of(folder: RawPath) -> SceneFiles:
    present = by_name(folder)
    paths = {role: present.get(folder.name.lower() + suffix) for role, suffix in SUFFIXES.items()}
    needed = SUFFIXES if paths["aggregation"] else ("mesh", "labels")  # a box needs its segments and the axes
    for role in needed:
        if not paths[role]:
            raise InputError(
                f"{folder / (folder.name + SUFFIXES[role])} is missing. "
                f"Fetch it with the download script's --type {SUFFIXES[role]}."
            )
    return SceneFiles(**paths)  # type: ignore[arg-type]
