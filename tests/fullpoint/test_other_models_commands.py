"""The commands with detectors and models of objects. The weights are random: these tests follow the data."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import fullpoint as fp
from fullpoint.model_folder import Architecture, Labelling, ModelCard, Preprocessing, save_model
from fullpoint.models.driving import DrivingDetector
from fullpoint.settings import Experiment, Recipe, TrainingRecord
from fullpoint_core.geometry.boxes import Detections
from fullpoint_datasets import kitti
from fullpoint_datasets.generated.kitti import generate
from fullpoint_datasets.inputs import Inputs, ScaledField
from tests.detection import roads, rooms

MAP_ORIGIN = np.array([583_000, 4_485_000, 210])


@pytest.fixture
def untrained(tmp_path):
    def save(
        task, classes, network="fptransformer", dataset="shapes", inputs=None, categories=None, **options
    ):
        inputs = inputs or Inputs(colour=False)
        options = options or {"widths": [16, 32], "depths": [1, 1], "neighbours": [8, 8]}
        options |= {"categories": len(categories)} if categories else {}
        design = {"network": network, "task": task, "options": options}
        recipe = Recipe(optimizer="adam", learning_rate=1, crop_points=256)
        experiment = Experiment(
            name=task, budget="smoke", dataset=dataset, test="val", recipe=recipe, **design
        )
        effort = {"parameters": 1, "trained_points": 0, "steps": 0, "skipped_steps": 0, "seconds": 0}
        card = ModelCard(
            architecture=Architecture(in_channels=inputs.channels, classes=len(classes), **design),
            preprocessing=Preprocessing(crop_points=256, inputs=inputs),
            classes=classes,
            labelling=Labelling(codes=tuple(range(len(classes))), categories=categories or {}),
            training=TrainingRecord(key="0", experiment=experiment, data="generated", **effort),
        )
        torch.manual_seed(0)
        save_model(tmp_path / task, card, card.architecture.build().state_dict())
        return tmp_path / task

    return save


@pytest.fixture
def room_detector(untrained):
    options, inputs = rooms.options_of("groupfree", "pointnet2"), Inputs(position=False, colour=False)
    return untrained("detection", ("bed", "shower curtain"), "groupfree", "scannet", inputs, **options)


@pytest.fixture
def road_detector(untrained):
    inputs = Inputs(position=False, colour=False, fields=(ScaledField("reflectance", 0, 1),))
    return untrained(
        "detection",
        kitti.CLASSES,
        "pointrcnn",
        "kitti",
        inputs,
        **roads.options_of("pointrcnn", "fptransformer"),
    )


@pytest.fixture
def frames(tmp_path):
    generate(tmp_path / "raw", train_frames=1, val_frames=1, beams=32)
    return tmp_path / "raw/training"


@pytest.fixture
def thing(tmp_path):
    xyz = np.random.default_rng(0).normal(size=(300, 3))
    fp.write(fp.Cloud(xyz + MAP_ORIGIN, fields={"nx": np.arange(300.0)}), tmp_path / "thing.ply")
    return tmp_path / "thing.ply"


def boxes_on(page):
    scene = json.loads(re.search(r'application/json">(.*?)</script>', Path(page).read_text("utf-8"))[1])
    return np.array(
        [
            [*np.add(box["centre"], scene["origin"]), *box["size"], box["yaw"]]
            for box in scene["boxes"]["boxes"]
        ]
    )


def test_boxes_are_written_and_drawn_in_map_coordinates(fullpoint, room_detector):
    fp.write(fp.Cloud(rooms.room().xyz + MAP_ORIGIN), "room.laz")
    fullpoint("predict", room_detector, "room.laz", "--out", "room.json", "--threshold", 0)
    found = fp.load(room_detector).detect(fp.read("room.laz"), threshold=0)
    saved = json.loads(Path("room.json").read_text())
    assert (saved["format"], saved["version"], saved["scan"]) == ("fullpoint-boxes", 1, "room.laz")
    assert [box["label"] for box in saved["boxes"]] == [saved["classes"][number] for number in found.classes]
    assert [box["score"] for box in saved["boxes"]] == found.scores.tolist() != []
    assert abs(saved["boxes"][0]["centre"] - MAP_ORIGIN).max() < 20

    fullpoint("view", "room.laz", "--boxes", "room.json", "--out", "page.html")
    np.testing.assert_allclose(boxes_on("page.html"), found.boxes, atol=1e-6)
    shutil.copy("room.laz", "hall.laz")
    assert "were found in room.laz" in fullpoint(
        "view", "hall.laz", "--boxes", "room.json", "--out", "page.html"
    )
    assert "--boxes room.json" in fullpoint("view", "room.json", "--out", "page.html", fails=True)
    assert "--overwrite" in fullpoint("predict", room_detector, "room.laz", "--out", "room.json", fails=True)
    assert ": none." in fullpoint(
        "predict", room_detector, "room.laz", "--out", "room.json", "--overwrite", "--threshold", 1
    )


def test_true_boxes_survive_predict_score_and_view(fullpoint, road_detector, frames, monkeypatch):
    data = kitti.prepare(frames.parent, "prepared")
    by_size = {
        info.points: data.load(info).boxes() for info in data.scenes
    }  # the points in the camera's view

    def find_the_truth(self, cloud, **options):
        boxes, classes = map(torch.from_numpy, by_size[len(cloud)])
        return Detections(boxes, torch.linspace(0.9, 0.1, len(boxes)), classes)[classes >= 0]

    monkeypatch.setattr(DrivingDetector, "detect", find_the_truth)
    fullpoint("predict", road_detector, frames / "velodyne", "--out", "results", "--format", "kitti")
    printed = fullpoint("score", "kitti", frames / "label_2", "results")
    ceiling = re.search(r"Car has only .* R40 of (.*)\.", printed)[1].split(" / ")
    assert list(map(float, printed.splitlines()[4].split()[-3:])) == list(map(float, ceiling)) != [0] * 3

    fullpoint(
        "view", frames / "velodyne/000000.bin", "--boxes", frames / "label_2/000000.txt", "--out", "a.html"
    )
    np.testing.assert_allclose(boxes_on("a.html"), data.load(data.scenes[0]).boxes()[0], atol=1e-5)


def test_kitti_text_needs_a_calibration_and_never_replaces_labels(fullpoint, road_detector, frames):
    shutil.copy(frames / "velodyne/000000.bin", "sweep.bin")
    Path("empty.bin").touch()
    calibration = "--calibration", frames / "calib/000000.txt"
    assert "Give --calibration" in fullpoint(
        "predict", road_detector, "sweep.bin", "--out", "a.txt", fails=True
    )
    fullpoint("predict", road_detector, "sweep.bin", "--out", "a.txt", *calibration)
    assert {len(line.split()) for line in Path("a.txt").read_text().splitlines()} == {16}
    fullpoint("predict", road_detector, "empty.bin", "--out", "a.txt", "--overwrite", *calibration)
    fullpoint("predict", road_detector, "empty.bin", "--out", "folder")
    assert (
        Path("a.txt").read_text() == "" and json.loads(Path("folder/empty.json").read_text())["boxes"] == []
    )
    onto_labels = "--out", frames / "label_2", "--format", "kitti", "--overwrite"
    assert "never replaced" in fullpoint(
        "predict", road_detector, frames / "velodyne", *onto_labels, fails=True
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict detection thing.ply", "Give --out"),
        ("predict detection thing.ply --out a.laz", "A detector writes boxes"),
        ("predict detection thing.ply --out a.json --format kitti", "Use one of .txt"),
        ("predict detection thing.ply --out a --format xml", "Choose json or kitti"),
        ("predict detection thing.ply --out a --threshold 50", "from 0 to 1"),
        (
            "predict detection thing.ply --out a --set-classification",
            "--set-classification is for segmentation",
        ),
        ("evaluate detection thing.ply", "a model for detection, and `evaluate` scores segmentation only"),
        ("train thing.ply --out a --start-from detection", "a groupfree for detection"),
    ],
)
def test_what_a_detector_cannot_do_is_said(fullpoint, room_detector, thing, arguments, message):
    assert message in fullpoint(*arguments.split(), fails=True)


def test_info_names_the_task(fullpoint, room_detector):
    facts = " ".join(fullpoint("info", room_detector).split())
    assert "Task detection Network groupfree on pointnet2" in facts and "bed, shower curtain" in facts


def test_a_classifier_prints_and_saves_its_probabilities(fullpoint, untrained, thing):
    model = untrained("classification", ("cup", "vase"))
    expected = fp.load(model).predict(fp.read(thing))
    assert fullpoint("predict", model, thing).startswith(f"{thing}: {expected.name} ")
    fullpoint("predict", model, thing, "--out", "out")
    assert json.loads(Path("out/thing.json").read_text())["probabilities"] == expected.probabilities


def test_normals_join_a_scan_and_replace_nothing(fullpoint, untrained, thing):
    model = untrained("normals", ("nx", "ny", "nz"))
    fullpoint("predict", model, thing, "--out", "a.ply")
    fields = fp.read("a.ply").fields
    normals = np.column_stack([fields[name] for name in ("nx", "ny", "nz")])
    assert np.array_equal(normals, fp.load(model).predict(fp.read(thing)))
    assert fields["original_nx"].tolist() == list(range(300))
    assert "never replaced" in fullpoint("predict", model, thing, "--out", "a.ply", "--overwrite", fails=True)


def test_parts_are_those_of_the_category(fullpoint, untrained, thing):
    model = untrained("parts", ("Cap 1", "Mug 1", "Mug 2"), categories={"Cap": (0,), "Mug": (1, 2)})
    assert "what the scans show: Cap, Mug" in fullpoint("predict", model, thing, "--out", "a.laz", fails=True)
    fullpoint("predict", model, thing, "--out", "a.laz", "--category", "mug")
    assert set(fp.read("a.laz").fields["prediction"]) <= {1, 2}
    assert "Cap (1), Mug (2)" in fullpoint("info", model)
