"""From labelled scans of any size to prepared scenes, each small enough to crop quickly."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fullpoint.compatibility import only_inputs
from fullpoint.progress import progress_report
from fullpoint.scans.batch import kind_of
from fullpoint.scans.classes import codes_in, indices_of
from fullpoint.scans.collection import SurveyedScan
from fullpoint.scans.plan import VALIDATION, Plan
from fullpoint.settings import FEWEST_POINTS
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.folders import replacing
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo, write_manifest, write_scene
from fullpoint_datasets.spill import spill_in
from fullpoint_datasets.tiles import WIDEST_VOXELS, TileStore

TRAINING = "training"
POINTS_PER_SCENE = 250_000
MOST_VALIDATION_POINTS = 1_000_000  # enough to judge by; `evaluate` scores everything

# Training moves a scene before it picks a point from each voxel, so it needs a few to pick from.
_CELLS_PER_VOXEL_EDGE = 2
_PRECISION_IN_VOXELS = 0.01


def prepare(plan: Plan, out: Path) -> PreparedScenes:
    scans = [*plan.holdout.training, *plan.holdout.validation]
    scenes: list[SceneInfo] = []
    precision = _PRECISION_IN_VOXELS * plan.preprocessing.voxel_size
    taught: set[int] = set()
    with replacing(out) as folder, progress_report("Preparing", len(scans)) as progress:
        for scan in scans:
            for split, cloud in _pieces(scan, plan, folder):
                fewest = FEWEST_POINTS if split == TRAINING else 1
                if len(cloud) >= fewest and (cloud.fields["label"] != IGNORE).any():
                    scenes.append(write_scene(folder, f"{split}/{len(scenes)}", split, cloud, precision))
                    if split == TRAINING:
                        taught.update(np.unique(cloud.fields["label"]).tolist())
            progress.advance()
        _check_splits({scene.split for scene in scenes})
        kind = kind_of(scan.scan.path for scan in scans)
        write_manifest(folder, _with_bounded_validation(scenes), classes=plan.classes, kind=kind)
    for index, name in enumerate(plan.classes):
        if index not in taught:
            print(f"Class {name} has no training points, so it cannot be learned. Add some, or --ignore it.")
    return PreparedScenes(out)


def _pieces(surveyed: SurveyedScan, plan: Plan, scratch: Path) -> Iterator[tuple[str, Cloud]]:
    scan, corner = surveyed.scan, plan.holdout.corner
    assert plan.labelling.field
    with spill_in(scratch) as spill:
        store = TileStore(spill, surveyed.survey.low, plan.preprocessing.voxel_size, _CELLS_PER_VOXEL_EDGE)
        for chunk in scan.chunks():
            cloud = only_inputs(chunk, plan.preprocessing.inputs, scan.path)
            labels = indices_of(codes_in(chunk, plan.labelling.field, scan.path), plan.labelling.codes)
            cloud = Cloud(cloud.xyz, cloud.rgb, cloud.fields | {"label": labels.astype(np.int16)})
            store.add(cloud.where(cloud.finite))
        for tile in store.tiles(POINTS_PER_SCENE):
            held = np.full(len(tile.cloud), surveyed in plan.holdout.validation)
            if corner and corner.scan is surveyed:
                held = corner.holds(tile.cloud.xyz)
            # Tiles part strays from the scan in x and y, but not in z.
            z = tile.cloud.xyz[:, 2]
            kept = tile.core & (np.abs(z - np.median(z)) < WIDEST_VOXELS * plan.preprocessing.voxel_size)
            yield TRAINING, tile.cloud.where(kept & ~held)
            yield VALIDATION, tile.cloud.where(kept & held)


def _check_splits(splits: set[str]) -> None:
    if TRAINING not in splits:
        raise InputError(
            f"No labelled scan fills {FEWEST_POINTS} voxels. Train on larger scans, or lower --voxel-size."
        )
    if VALIDATION not in splits:
        raise InputError("What was held out has no labels that count. Give labelled scans with --val.")


def _with_bounded_validation(scenes: list[SceneInfo]) -> list[SceneInfo]:
    validation = [scene for scene in scenes if scene.split == VALIDATION]
    every = max(1, round(sum(scene.points for scene in validation) / MOST_VALIDATION_POINTS))
    return [scene for scene in scenes if scene.split == TRAINING] + validation[::every]
