"""Both whole networks on spconv and MinkowskiEngine, with the weights of the built-in engine."""

import sys

import pytest
import torch

import fullpoint as fp
from fullpoint.settings import Experiment, Recipe
from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_detection.driving.regions import Regions
from tests.detection import roads
from tests.sparse.oracle import PEERS, assert_same_step, engine_case, step, surfaces


@pytest.fixture(params=PEERS)
def engine(request, use_threads):
    use_threads(2)
    return request.param


def real_cloud(request, name):
    return fp.read(request.getfixturevalue("real_data") / name)


def assert_engines_agree(name, engine, options, *inputs, **extras):
    ours, theirs = (fp.create_model(name, engine=each, **options) for each in ("builtin", engine))
    theirs.load_state_dict(ours.state_dict())
    found, expected = (step(network, *inputs, **extras) for network in (theirs, ours))
    assert_same_step(found, expected)
    assert not torch.equal(found[-1], expected[-1]), "the same bits mean that the same engine ran twice"


@pytest.mark.parametrize("data", ["generated", "real"])
def test_minkunet(engine, data, request):
    if data == "real":
        cloud = real_cloud(request, "scannet/scans/scene0000_00/scene0000_00_vh_clean_2.ply")
        pos, features, batch = torch.tensor(cloud.xyz).float(), torch.tensor(cloud.rgb).float(), None
    else:
        (pos, batch), features = surfaces(1500, 6), torch.rand(3000, 3)
    assert_engines_agree("minkunet", engine, {"voxel_size": 0.1}, pos, features, batch)


@pytest.mark.parametrize("data", ["generated", "real"])
def test_pvrcnn(engine, data, request):
    if data == "real":
        cloud = real_cloud(request, "kitti/training/velodyne/000134.bin")
        inputs = torch.tensor(cloud.xyz).float(), torch.tensor(cloud.fields["intensity"])[:, None]
        boxes = torch.cat([inputs[0][::2000], roads.BOXES[0, 3:].expand(10, 4)], dim=1)
        options, regions = {}, Regions.pack([boxes], [torch.zeros(10, dtype=torch.int64)])
    else:
        inputs, truth = roads.packed(roads.road(), roads.road(seed=1))
        options, regions = {"extent": roads.EXTENT}, Regions(truth.boxes, truth.classes)

    def outputs(out):
        return [*out.first.anchors, *out.first.keypoints, out.refined.logits, out.refined.codes]

    # Given regions, since which of two nearly tied proposals wins is a matter of rounding.
    assert_engines_agree("pvrcnn", engine, options, *inputs, outputs=outputs, regions=regions)


def test_a_model_trained_on_one_engine_loads_under_another(engine, tmp_path, monkeypatch):
    from fullpoint.training.job import train

    monkeypatch.chdir(tmp_path)
    DATA_SETS["scannet"].generate(tmp_path / "raw", train=1, val=1, spacing=0.15, seed=0)
    data = DATA_SETS["scannet"].prepare(tmp_path / "raw", tmp_path / "prepared")
    experiment = Experiment(
        name="small",
        budget="smoke",
        dataset="scannet",
        test="val",
        network="minkunet",
        options={"engine": engine, "widths": [16] * 4, "depths": [1] * 4},
        recipe=Recipe(optimizer="adamw", learning_rate=0.01, steps=30, voxel_size=0.15, crop_points=2048),
    )
    train(experiment, data, out=tmp_path / "model", checkpoints=tmp_path, device="cpu")
    cloud, settings = data.load(data.scenes[0]), {"device": "cpu", "precision": "float32"}
    theirs = fp.load(tmp_path / "model", engine=engine, **settings).predict(cloud).labels

    monkeypatch.setitem(sys.modules, f"fullpoint_sparse.engines.{engine}", None)  # as if never installed
    with pytest.raises(InputError, match="engine='builtin'"):
        fp.load(tmp_path / "model", engine=engine)
    ours = fp.load(tmp_path / "model", **settings).predict(cloud).labels
    assert len(set(ours)) > 1 and (ours == theirs).mean() > 0.999


@pytest.mark.parametrize("engine", [engine_case("spconv")])
def test_a_grid_that_overflows_the_keys_of_spconv_is_refused(engine):
    network = fp.create_model("minkunet", engine=engine, widths=[16, 16], depths=[1, 1])
    with pytest.raises(InputError, match="32-bit keys"):
        network(torch.tensor([[0.0, 0, 0], [30, 30, 30]]), torch.ones(2, 3))
