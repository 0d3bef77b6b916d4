"""Fitting checks, not accuracy: small detectors on FPTransformer must learn three real frames by heart."""

import os
import statistics
import time
from pathlib import Path

import pytest

import fullpoint as fp
from fullpoint.settings import Experiment, Recipe
from fullpoint.training.job import train
from fullpoint_datasets import kitti
from fullpoint_datasets.kitti.store import PreparedFrames

FRAMES = "000003", "000008", "002000"
CAR = kitti.CLASSES.index("Car")

EXTENT = [0, -22.4, -3, 41.6, 16, 1]  # which holds all their cars

SHARED = {"backbone": "fptransformer", "extent": EXTENT, "head_width": 64}
OPTIONS = {
    "pointrcnn": {
        "widths": [32, 48, 64, 128],
        "depths": [1, 1, 1, 1],
        "neighbours": [8, 16, 16, 16],
        "point_width": 64,
        "region_width": 32,
        "region_points": 128,
        "regions": 64,
    },
    "pvrcnn": {
        "voxel_size": [0.1, 0.1, 0.1],
        "voxel_widths": [16, 16, 32, 32, 32],
        "map_widths": [32, 64],
        "map_depth": 3,
        "keypoints": 512,
        "source_widths": [16, 16, 16, 32, 32],
        "keypoint_width": 32,
        "grid": 4,
        "grid_width": 16,
        "regions": 32,
    },
}
RECIPES = {
    # PointRCNN learns far more slowly when its batch norms see one frame at a time.
    "pointrcnn": {"steps": 400, "crop_points": 5120, "crops_per_step": 3, "crops_per_device": 3},
    "pvrcnn": {"steps": 400, "crop_points": 8192, "frozen_norms": 0.4},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    if not (real := os.environ.get("FULLPOINT_REAL_DATA")):
        pytest.skip("FULLPOINT_REAL_DATA does not name a folder of real data")
    folder = tmp_path_factory.mktemp("kitti") / "prepared"
    kitti.prepare(Path(real) / "kitti", folder)
    frames = PreparedFrames(folder)
    frames.scenes = [info._replace(split="train" if info.name in FRAMES else "val") for info in frames.scenes]
    return frames


@pytest.mark.parametrize("name", OPTIONS)
def test_it_finds_the_cars_that_it_trained_on(name, data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    recipe = Recipe(
        optimizer="adamw",
        learning_rate=0.01,
        beta2=0.99,
        warmup=0.05,
        gradient_clip=10,
        **RECIPES[name],
    )
    experiment = Experiment(
        name=name,
        budget="fit",
        dataset="kitti",
        test="val",
        task="detection",
        network=name,
        options=SHARED | OPTIONS[name],
        recipe=recipe,
        precision="float32",
    )
    started = time.process_time()
    train(experiment, data, out=tmp_path / "model", checkpoints=tmp_path)
    seconds, model = time.process_time() - started, fp.load(tmp_path / "model", precision="float32")

    overlaps, reported = [], 0
    for frame in (data.load(info) for info in data.scenes if info.name in FRAMES):
        found = model.detect(fp.Cloud(frame.points[:, :3], fields={"reflectance": frame.points[:, 3]}))
        (boxes, classes), cars = frame.boxes(), found.boxes[found.classes == CAR]
        overlaps += [max(row, default=0) for row in fp.box_iou_3d(boxes[classes == CAR], cars).tolist()]
        reported += len(cars)
    hits = sum(overlap > 0.7 for overlap in overlaps)
    with capsys.disabled():
        print(
            f"\nFitting check of {name} on {model.device}: {hits} of {len(overlaps)} cars found at IoU 0.7, "
            f"among {reported} reported; "
            f"IoU from {min(overlaps):.2f}, median {statistics.median(overlaps):.2f}; "
            f"{recipe.steps} steps in {seconds:.0f} s of CPU."
        )
    assert hits >= 0.8 * len(overlaps)
    assert reported <= 2 * len(overlaps)
