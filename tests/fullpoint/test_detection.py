import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import fullpoint as fp
from fullpoint.scoring import score
from fullpoint.settings import Experiment, Recipe
from fullpoint.tasks.indoor import IndoorDetection
from fullpoint.training.job import train
from fullpoint_core.errors import InputError
from fullpoint_datasets.prepared import PreparedScenes, write_manifest, write_scene
from tests.detection.rooms import THINGS, options_of, room

CLASSES = "wall", "floor", "cabinet", "bed", "chair"


def experiment_of(name, **changes):
    recipe = Recipe(
        optimizer="adamw",
        learning_rate=0.001,
        rate_factors={"decoder.": 0.1} if name == "groupfree" else {},
        steps=2,
        crop_points=256,
        crops_per_step=2,
        crops_per_device=2,
        augmentations=("flip", "turn_slightly"),
    )
    return Experiment(
        name=name,
        budget="smoke",
        dataset="scannet",
        test="val",
        task="detection",
        network=name,
        options=options_of(name, "fptransformer"),
        recipe=replace(recipe, **changes),
        precision="float32",
    )


def prepared(folder, train, val):
    scenes = [
        write_scene(folder, f"{split}_{number}", split, cloud)
        for split, clouds in (("train", train), ("val", val))
        for number, cloud in enumerate(clouds)
    ]
    write_manifest(folder, scenes, classes=CLASSES, kind="generated")
    return PreparedScenes(folder)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    huge = ((0, 0, 1), (9, 9, 9), 2)
    rooms = [room(), room(THINGS[:1])], [room([*THINGS, huge]), room(THINGS[:1])]
    return prepared(tmp_path_factory.mktemp("rooms"), *rooms)


@pytest.fixture(scope="module", params=["votenet", "groupfree"])
def model(request, data, empty_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_database, folder)}")
        train(experiment_of(request.param), data, out=folder / "model", checkpoints=folder, device="cpu")
    return fp.load(folder / "model", device="cpu", precision="float32")


def test_the_model_keeps_the_mean_sizes_of_the_training_boxes_alone(model):
    assert model.classes == ("cabinet", "bed", "chair")
    expected = torch.tensor([[1, 2, 1], [4 / 3, 4 / 3, 7 / 6], [1.5, 1, 1.25]])
    torch.testing.assert_close(model.network.templates, expected)


def test_scores_name_the_class_that_no_room_has(model, data):
    scores = score(model, data)
    assert list(scores.figures) == ["map25", "map50"] and scores.counts == {"scenes": 2, "objects": 4}
    assert scores.absent == ("bed",) and list(scores.by_class["ap25"]) == ["cabinet", "chair"]
    assert scores == score(model, data)


def test_boxes_come_in_the_coordinates_and_units_of_the_cloud(model):
    xyz, shift = room().xyz, np.array([500_000, 4_485_513, 300])
    here = model.detect(fp.Cloud(xyz), threshold=0)
    assert len(here) and (here.scores.diff() <= 0).all()
    far = model.detect(fp.Cloud(np.vstack([xyz + shift, [[np.nan] * 3]])), threshold=0)
    np.testing.assert_allclose(far.boxes.numpy() - np.r_[shift, 0, 0, 0, 0], here.boxes, atol=1e-4)
    in_millimetres = model.detect(fp.Cloud(1000 * xyz), threshold=0, units="mm")
    np.testing.assert_allclose(in_millimetres.boxes / 1000, here.boxes, atol=1e-4)

    middle = float(here.scores.median())
    assert len(model.detect(fp.Cloud(xyz), threshold=middle)) == (here.scores >= middle).sum() < len(here)


def test_empty_and_tiny_clouds_give_defined_results(model):
    for xyz in np.zeros((0, 3)), np.full((3, 3), np.nan):
        assert model.detect(fp.Cloud(xyz), threshold=0).boxes.shape == (0, 7)
    assert model.detect(fp.Cloud(np.ones((1, 3))), threshold=0).boxes.isfinite().all()


def test_bad_arguments_are_named(model):
    with pytest.raises(InputError, match="--units"):
        model.detect(fp.Cloud(1000 * room().xyz))
    with pytest.raises(InputError, match="takes a Cloud"):
        model.detect(room().xyz)
    with pytest.raises(InputError, match="from 0 to 1"):
        model.detect(room(), threshold=50)


def test_settings_and_data_that_cannot_work_are_refused(tmp_path):
    experiment = experiment_of("votenet")
    with pytest.raises(InputError, match="fewer than the 64"):
        IndoorDetection.check(experiment_of("votenet", crop_points=32))
    with pytest.raises(InputError, match="Choose from votenet, groupfree"):
        IndoorDetection.check(replace(experiment, network="fptransformer"))
    with pytest.raises(InputError, match=r"val_0 .* has no instances"):
        IndoorDetection(experiment, prepared(tmp_path / "labels", [room()], [fp.Cloud(room().xyz)]))
    with pytest.raises(InputError, match="No training scene has an object"):
        IndoorDetection(experiment, prepared(tmp_path / "bare", [room(THINGS[:1])], [room()])).new_network()
