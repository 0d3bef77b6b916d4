import json
import shutil

import numpy as np
import pytest
import torch

import fullpoint as fp
from fullpoint.models import predictor
from fullpoint.scoring import score
from fullpoint_core.errors import InputError
from fullpoint_datasets.inputs import positions_of
from fullpoint_datasets.sampling import fragments


@pytest.fixture(scope="module")
def model(trained_folder):
    return fp.load(str(trained_folder), device="cpu", precision="float32")


@pytest.fixture(scope="module")
def room(data):
    return data.load(next(scene for scene in data.scenes if scene.split == "Area_5"))


def test_a_short_training_beats_the_commonest_class_on_every_point_of_an_unseen_room(model, data, room):
    result = score(model, data)
    assert model.classes == data.classes
    assert result.counts["points"] == len(room)
    assert result.figures["oa"] > 100 * np.bincount(room.fields["label"]).max() / len(room) + 10


@pytest.mark.parametrize("points_per_pass", [1, 5000])
def test_packed_fragments_give_the_labels_of_one_at_a_time(model, room, monkeypatch, points_per_pass):
    monkeypatch.setattr(predictor, "POINTS_PER_PASS_ON_CPU", points_per_pass)
    logits = np.zeros((len(room), 13), np.float32)
    for indices in fragments(room.xyz, voxel_size=0.15, max_points=1024):
        pos = positions_of(room.xyz[indices])
        features = np.hstack([pos, room.rgb[indices]])
        with torch.no_grad():
            logits[indices] += model.network(torch.from_numpy(pos), torch.from_numpy(features)).numpy()
    assert np.mean(model.predict(room, quick=False).labels == logits.argmax(axis=1)) > 0.999


def test_the_quick_mode_is_about_as_accurate_as_the_full_one(model, room):
    quick, full = (model.predict(room, quick=quick).labels == room.fields["label"] for quick in (True, False))
    assert quick.mean() > full.mean() - 0.03


@pytest.mark.parametrize("quick", [True, False])
def test_a_georeferenced_scan_gets_the_labels_of_the_scan_at_the_origin(model, room, quick):
    xyz = room.xyz - room.xyz.min(axis=0) + [583_112.31, 4_485_513.72, 212.5]
    far = fp.Cloud(xyz.copy(), room.rgb)
    labels = model.predict(far, quick=quick).labels
    at_origin = fp.Cloud(xyz - xyz.min(axis=0), room.rgb)
    np.testing.assert_array_equal(labels, model.predict(at_origin, quick=quick).labels)
    np.testing.assert_array_equal(far.xyz, xyz)
    assert len(set(labels)) > 2


def test_georeferenced_points_stay_a_centimetre_apart_inside_the_network(model):
    seen = []
    cloud = fp.Cloud([[0, 4_485_513.72, 0], [0, 4_485_513.73, 0], [0, 4_485_513.0, 0]], np.zeros((3, 3)))
    with model.network.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0][:, 1].tolist())):
        model.predict(cloud, quick=False)
    assert sorted(set(seen)) == pytest.approx([0, 0.72, 0.73], abs=1e-6)


@pytest.mark.parametrize("points", [0, 1, 3])
def test_tiny_clouds(model, room, points):
    assert model.predict(fp.Cloud(room.xyz[:points], room.rgb[:points])).labels.shape == (points,)


def test_unusable_clouds_are_refused(model, room):
    with pytest.raises(InputError, match="trained on colour"):
        model.predict(fp.Cloud(room.xyz))
    with pytest.raises(InputError, match="takes a Cloud"):
        model.predict(room.xyz)


def make_newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 3}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is not a model"),
        (lambda folder: make_newer(folder / "model.json"), "format version 3"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json is damaged"),
        (lambda folder: (folder / "model.json").write_text("[]"), "not a fullpoint-model file"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "missing, damaged"),
        (lambda folder: (folder / "model.safetensors").unlink(), "missing, damaged"),
    ],
)
def test_a_damaged_model_folder_is_refused(trained_folder, tmp_path, damage, message):
    damage(shutil.copytree(trained_folder, tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        fp.load(tmp_path / "model")


def test_perturbations_reach_the_network_and_labels_follow_a_permutation(model, room, monkeypatch):
    seen, forward = [], model.network.forward
    monkeypatch.setattr(model.network, "forward", lambda *inputs: seen.append(inputs) or forward(*inputs))
    plain = model.predictor.by_fragments(room).argmax(axis=1)
    pos, features, _ = seen[0]
    seen.clear()
    model.predictor.by_fragments(room, "shifted_down")
    torch.testing.assert_close(seen[0][0], pos - 0.2)
    torch.testing.assert_close(seen[0][1], torch.cat([pos - 0.2, features[:, 3:]], 1))
    # Sampling starts at another point, so the labels are close and not equal.
    assert np.mean(model.predictor.by_fragments(room, "permuted").argmax(axis=1) == plain) > 0.8
