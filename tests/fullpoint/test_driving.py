from dataclasses import replace

import numpy as np
import pytest
import torch

import fullpoint as fp
from fullpoint.models.driving import reflectance_of
from fullpoint.scoring import score
from fullpoint.settings import Experiment, Recipe
from fullpoint.tasks.driving import DrivingDetection
from fullpoint.training.job import train
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections
from fullpoint_datasets import kitti
from fullpoint_datasets.generated.kitti import generate
from fullpoint_datasets.kitti.store import PreparedFrames
from tests.detection.roads import options_of, road


def experiment_of(name, **options):
    recipe = Recipe(
        optimizer="adamw",
        learning_rate=0.001,
        steps=2,
        crop_points=512,
        crops_per_step=2,
        crops_per_device=2,
        augmentations=("add_objects", "flip_sideways", "turn"),
    )
    return Experiment(
        name=name,
        budget="smoke",
        dataset="kitti",
        test="val",
        task="detection",
        network=name,
        options=options_of(name, "fptransformer") | {"extent": [0, -12.8, -3, 32, 12.8, 1]} | options,
        recipe=recipe,
        precision="float32",
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kitti")
    generate(folder / "raw", train_frames=3, val_frames=2, beams=32)
    kitti.prepare(folder / "raw", folder / "prepared")
    return PreparedFrames(folder / "prepared")


@pytest.fixture(scope="module", params=["pointrcnn", "pvrcnn"])
def model(request, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        train(experiment_of(request.param), data, out=folder / "model", checkpoints=folder, device="cpu")
    return fp.load(folder / "model", device="cpu", precision="float32")


def sweep(xyz, name="intensity"):
    return fp.Cloud(xyz, fields={name: np.full(len(xyz), 0.5)})


def test_the_objects_of_the_test_split_are_never_pasted():
    with pytest.raises(InputError, match="add_objects pastes the objects of the split train"):
        DrivingDetection.check(replace(experiment_of("pointrcnn"), test="train"))


def test_every_class_and_level_is_scored_the_same_each_time(model, data):
    scores = score(model, data)
    assert next(iter(scores.figures)) == "car_moderate_r40" and len(scores.figures) == 18
    assert scores.counts == {"frames": 2} and scores == score(model, data)


def test_true_boxes_score_what_so_few_cars_allow_and_missed_classes_nothing(model, data, monkeypatch):
    frames = [data.load(info) for info in data.scenes if info.split == "val"]
    cars = (torch.from_numpy(boxes[classes == 0]) for boxes, classes in (frame.boxes() for frame in frames))
    answers = (Detections(boxes, torch.rand(len(boxes)), torch.zeros(len(boxes)).long()) for boxes in cars)
    monkeypatch.setattr(model, "detect", lambda cloud, **_: next(answers))
    scores = score(model, data)
    assert scores.figures["car_hard_r40"] > 0 == scores.figures["cyclist_hard_r40"]
    assert scores.notes[0].endswith(f"/ {scores.figures['car_hard_r40']:g}.")


def test_a_sweep_gives_boxes_and_one_without_points_in_range_none(model):
    xyz = road()[0].numpy()
    found = model.detect(sweep(xyz), threshold=0)
    assert len(found) and (found.scores.diff() <= 0).all()
    assert model.classes == ("Car", "Pedestrian", "Cyclist")
    for points in xyz[:0], xyz - [200, 0, 0], xyz - [0, 0, 50]:
        assert model.detect(sweep(points), threshold=0).boxes.shape == (0, 7)


def test_clouds_that_are_not_sweeps_are_named(model):
    xyz = road()[0].numpy()
    with pytest.raises(InputError, match="scanner's frame"):
        model.detect(sweep(xyz + np.array([500_000, 4_485_513, 300])))
    with pytest.raises(InputError, match="reflectance or intensity"):
        model.detect(fp.Cloud(xyz))
    assert len(model.detect(fp.Cloud(xyz), threshold=0, force=True))


@pytest.mark.parametrize("full", [1, 255, 65535])
def test_reflectance_is_brought_to_its_range(full):
    cloud = fp.Cloud(np.zeros((3, 3)), fields={"Intensity": np.array([np.nan, 0.2 * full, 0.8 * full])})
    np.testing.assert_allclose(reflectance_of(cloud, force=False), [0, 0.2, 0.8], rtol=1e-6)


def test_only_pointrcnn_repeats_the_points_of_a_short_scan(data):
    def sizes(name):
        task = DrivingDetection(experiment_of(name), data)
        return [len(task.draw(data.scenes[0], np.random.default_rng(0), most).pos) for most in (16, 50_000)]

    assert sizes("pointrcnn") == [16, 50_000]
    assert sizes("pvrcnn")[0] == 16 < sizes("pvrcnn")[1] < 50_000


def test_settings_and_data_that_cannot_work_are_refused(data):
    with pytest.raises(InputError, match="Choose from pointrcnn, pvrcnn"):
        DrivingDetection.check(replace(experiment_of("pvrcnn"), network="votenet"))
    with pytest.raises(InputError, match="None of the 3 training frames"):
        DrivingDetection(experiment_of("pointrcnn", extent=[-9, -9, -3, -1, -1, 1]), data)
