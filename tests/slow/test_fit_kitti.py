"""Fitting checks, not accuracy: small detectors on FPTransformer must learn three real frames by heart."""

import statistics

import pytest

import fullpoint as fp
from fullpoint_datasets import kitti
from tests.slow.fitting import fit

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
RECIPE = {"learning_rate": 0.01, "beta2": 0.99, "gradient_clip": 10, "steps": 400}
BATCHES = {
    # PointRCNN learns far more slowly when its batch norms see one frame at a time.
    "pointrcnn": {"crop_points": 5120, "crops_per_step": 3, "crops_per_device": 3},
    "pvrcnn": {"crop_points": 8192, "frozen_norms": 0.4},
}


@pytest.fixture(scope="module")
def data(real_data, tmp_path_factory):
    frames = kitti.prepare(real_data / "kitti", tmp_path_factory.mktemp("kitti") / "prepared")
    frames.scenes = [info._replace(split="train" if info.name in FRAMES else "val") for info in frames.scenes]
    return frames


@pytest.mark.parametrize("name", OPTIONS)
def test_it_finds_the_cars_that_it_trained_on(name, data, tmp_path, capsys):
    settings = {"task": "detection", "options": SHARED | OPTIONS[name], "precision": "float32"}
    model, training = fit(name, data, tmp_path, RECIPE | BATCHES[name], dataset="kitti", **settings)

    overlaps, reported = [], 0
    for frame in (data.load(info) for info in data.scenes if info.name in FRAMES):
        found = model.detect(fp.Cloud(frame.points[:, :3], fields={"reflectance": frame.points[:, 3]}))
        (boxes, classes), cars = frame.boxes(), found.boxes[found.classes == CAR]
        overlaps += [max(row, default=0) for row in fp.box_iou_3d(boxes[classes == CAR], cars).tolist()]
        reported += len(cars)
    hits = sum(overlap > 0.7 for overlap in overlaps)
    with capsys.disabled():
        print(
            f"\n{training}\n{hits} of {len(overlaps)} cars found at IoU 0.7, among {reported} reported; "
            f"IoU from {min(overlaps):.2f}, median {statistics.median(overlaps):.2f}."
        )
    assert hits >= 0.8 * len(overlaps)
    assert reported <= 2 * len(overlaps)
