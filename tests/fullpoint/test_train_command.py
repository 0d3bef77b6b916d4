import itertools
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock

import fullpoint as fp
from fullpoint.scans.description import print_plan
from fullpoint.scans.plan import make_plan
from fullpoint.scans.preparation import prepare
from fullpoint.scans.wishes import Wishes
from fullpoint.tasks.losses import balancing_weights
from fullpoint.training import schedules
from fullpoint_core.errors import InputError

# Its clock gains a minute whenever the schedule looks at it, and it dies after its third checkpoint.
KILLED_COMMAND = """
import itertools, os, signal, time, types
from fullpoint import cli
from fullpoint.training import checkpoints, loop, schedules

def save(store, checkpoint, save=checkpoints.CheckpointStore.save):
    save(store, checkpoint)
    if checkpoint.step == 3:
        os.kill(os.getpid(), signal.SIGKILL)

schedules.time = types.SimpleNamespace(monotonic=itertools.count(time.monotonic(), 60).__next__)
checkpoints.CheckpointStore.save, loop.SECONDS_BETWEEN_CHECKPOINTS = save, 0
cli.main()
"""


def plan_for(folder, **wishes):
    return make_plan(Wishes(folder=folder, out=Path("model"), device="cpu", **wishes))


def test_without_configuration_it_learns_the_users_classes(village_model, village):
    model, unseen = fp.load(village_model), village(9)
    assert sorted(path.name for path in village_model.iterdir()) == [
        *("model.json", "model.safetensors", "validation.json")
    ]
    assert model.card.preprocessing.inputs.names == ("height", "intensity")
    assert model.card.preprocessing.voxel_size == pytest.approx(8**-0.5, rel=0.15)
    prediction = model.predict(unseen)
    assert prediction.names == {2: "ground", 5: "[red]tree's[/]", 6: "roof"}
    assert np.mean(prediction.labels == unseen.fields["classification"]) > 0.9


def test_it_says_what_it_chose_and_logs_to_mlflow(fullpoint, villages, mlflow_client):
    options = ("--ignore", "tree", "--names", "5=tree,6=[bold]roof?", "--network", "point_transformer")
    said = fullpoint("train", villages, "--out", "model", "--steps", 2, "--voxel-size", 0.5, *options)
    for fact in "corner of tile_", "classification", "6=[bold]roof?", "50 cm", "point_transformer, small":
        assert fact in said
    assert fp.load("model").codes == (2, 6)
    (run,) = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("scans").experiment_id])
    assert run.data.metrics["miou"] == json.loads(Path("model/validation.json").read_text())["miou"]
    assert (run.data.params["steps"], run.data.params["data"], run.info.status) == ("2", "own", "FINISHED")


@pytest.mark.parametrize("network", ["pointnet2", "fpconv", "minkunet"])
def test_it_trains_the_other_families_too(fullpoint, villages, village, network):
    fullpoint("train", villages, "--out", "model", "--steps", 2, "--crop-points", 512, "--network", network)
    model = fp.load("model")
    assert model.card.architecture.network == network
    assert set(model.predict(village(9)).labels) <= {2, 5, 6}


def test_a_killed_training_by_minutes_carries_on(fullpoint, villages, mlflow_client, monkeypatch):
    arguments = ["train", str(villages), "--out", "model", "--minutes", "10", "--crop-points", "512"]
    assert subprocess.run([sys.executable, "-c", KILLED_COMMAND, *arguments]).returncode == -signal.SIGKILL
    assert not Path("model/model.json").exists()

    clock = itertools.count(time.monotonic(), 60)
    monkeypatch.setattr(schedules, "time", SimpleNamespace(monotonic=clock.__next__))
    assert "Found step 3" in fullpoint(*arguments)
    assert 8 <= fp.load("model").card.training.steps <= 14  # about one a minute, in all
    (run,) = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("scans").experiment_id])
    rates = sorted(
        (p.step, p.value) for p in mlflow_client.get_metric_history(run.info.run_id, "train/learning_rate")
    )
    assert rates[-1][1] < rates[2][1] / 5


def test_a_model_is_never_replaced_and_two_trainings_never_share_a_folder(fullpoint, villages, village_model):
    shutil.copytree(village_model, "model")
    assert "never replaced" in fullpoint("train", villages, "--out", "model", fails=True)
    assert Path("model/model.safetensors").read_bytes() == (village_model / "model.safetensors").read_bytes()
    Path("busy/.unfinished").mkdir(parents=True)
    with FileLock("busy/.unfinished/lock"):
        assert "Another training" in fullpoint("train", villages, "--out", "busy", fails=True)


def test_starting_from_a_model_with_other_classes_renews_only_its_last_layer(
    fullpoint, villages, village_model, mlflow_client
):
    options = ("--start-from", village_model, "--ignore", 5, "--steps", 1, "--learning-rate", 1e-9)
    fullpoint("train", villages, "--out", "model", *options)
    old, new = (dict(fp.load(folder).network.named_parameters()) for folder in (village_model, "model"))
    assert len(new.pop("head.1.weight")) == len(new.pop("head.1.bias")) == 2
    torch.testing.assert_close(new, {name: old[name] for name in new})


def test_a_benchmarks_model_keeps_its_first_layer_only_for_the_same_inputs(villages, trained_folder):
    plan = plan_for(villages, start_from=trained_folder)
    assert plan.preprocessing.inputs.names == ("position",)
    assert {name.split(".")[0] for name in plan.first_weights} == {
        *("down", "encoder", "context", "up", "decoder", "head")
    }


def test_a_held_out_corner_is_kept_from_training(villages, tmp_path):
    plan = plan_for(villages)
    data = prepare(plan, tmp_path / "prepared")
    (held,) = [scene for scene in data.scenes if scene.split == "validation"]
    assert held.points / sum(scene.points for scene in data.scenes) == pytest.approx(0.1, abs=0.02)
    inside = [plan.holdout.corner.holds(data.load(scene).xyz).mean() for scene in data.scenes]
    assert (min(inside), max(inside)) == (0, 1)


@pytest.mark.parametrize("seed", range(4))
def test_whole_files_are_held_out_but_not_those_with_a_rare_class(village, tmp_path, seed):
    for number in range(8):
        cloud = village(number, side=16)
        if number > 1:
            cloud.fields["classification"][:50] = 10 + number
        fp.write(cloud, tmp_path / f"{number}.las")
    holdout = plan_for(tmp_path, seed=seed).holdout
    assert [scan.scan.path.stem for scan in holdout.validation] in (["0"], ["1"])
    assert (len(holdout.training), holdout.corner) == (7, None)


def points_by_class(plan, folder, split):
    data = prepare(plan, folder / "prepared")
    labels = np.concatenate([data.load(s).fields["label"] for s in data.scenes if s.split == split])
    return dict(zip(plan.labelling.codes, np.bincount(labels[labels >= 0], minlength=9), strict=False))


@pytest.mark.parametrize("outwards", [(-1, -1), (-1, 1), (1, -1), (1, 1)])
def test_the_corner_spares_a_rare_class(village, tmp_path, outwards):
    cloud = village(0)
    cloud.fields["classification"][np.argsort(cloud.xyz[:, :2] @ outwards)[-5:]] = 9
    fp.write(cloud, tmp_path / "scan.las")
    assert points_by_class(plan_for(tmp_path), tmp_path, "validation")[9] == 0


def test_the_corner_of_a_partly_labelled_scan_has_labels(village, tmp_path):
    cloud = village(0, side=60)
    cloud.fields["classification"][np.abs(cloud.xyz[:, 0] - 583_030) > 10] = 0
    fp.write(cloud, tmp_path / "scan.las")
    plan = plan_for(tmp_path, ignore="0")
    held = points_by_class(plan, tmp_path, "validation")
    assert all(0 < held[code] < plan.counts[code] / 3 for code in (2, 5, 6))


def test_a_class_that_only_validation_has_is_named(villages, village, tmp_path, capsys):
    cloud = village(7)
    cloud.fields["classification"][:50] = 9
    fp.write(cloud, tmp_path / "val.las")
    prepare(plan_for(villages, val=tmp_path / "val.las"), tmp_path / "prepared")
    said = capsys.readouterr().out
    assert "Class 9 has no training points" in said and said.count("no training points") == 1


def test_copies_are_left_out(fullpoint, villages, village_model, capsys):
    shutil.copytree(villages, "scans")
    shutil.copy(villages / "tile_2.laz", "val.laz")
    fullpoint("predict", village_model, "scans", "--out", "scans/labelled", "--set-classification")
    training = plan_for(Path("scans"), val=Path("val.laz")).holdout.training
    assert [scan.scan.path.as_posix() for scan in training] == ["scans/tile_0.laz", "scans/tile_1.laz"]
    assert capsys.readouterr().out.count("has the same points as") == 4


@pytest.mark.parametrize("stray", [(0, 0, 0), (583_010, 4_485_010, -1e7)])
def test_a_stray_point_costs_the_prepared_scenes_no_precision(village, tmp_path, stray):
    cloud = village(0)
    cloud.xyz[0] = stray
    fp.write(cloud, tmp_path / "scan.ply")
    data = prepare(plan_for(tmp_path), tmp_path / "prepared")
    stored = data.load(next(scene for scene in data.scenes if scene.split == "training"))
    assert len(np.unique(stored.xyz[:, 1])) > 0.9 * len(stored) > 5000
    assert len(np.unique(stored.xyz[:, 2])) > 500
    assert np.abs(stored.fields["height"]).max() < 10


def test_starting_from_a_model_of_the_same_classes_keeps_its_choices(
    fullpoint, villages, mlflow_client, capsys
):
    options = ("--steps", 1, "--crop-points", 512, "--names", "2=ground", "--ignore", 5, "--voxel-size", 0.5)
    fullpoint("train", villages, "--out", "first", *options)
    plan = plan_for(villages, start_from=Path("first"))
    assert (plan.classes, plan.labelling.ignored, plan.preprocessing.voxel_size) == (
        ("ground", "6"),
        (5,),
        0.5,
    )
    assert plan.first_weights.keys() == fp.load("first").network.state_dict().keys()
    assert plan_for(villages, start_from=Path("first"), names="6=roof").new_layers == ()
    assert plan_for(villages, start_from=Path("first"), names="2=water").new_layers == ("last",)
    print_plan(plan_for(villages, start_from=Path("first"), ignore="", inputs="height"))
    assert "New layers  first, last" in capsys.readouterr().out


def test_scans_in_other_units_are_named(villages, village, tmp_path, capsys):
    folder, cloud = shutil.copytree(villages, tmp_path / "scans"), village(5)
    fp.write(replace(cloud, xyz=cloud.xyz / 0.3048), folder / "feet.ply")
    plan_for(folder)
    assert "feet.ply, and" in capsys.readouterr().out
    fp.write(replace(cloud, xyz=cloud.xyz / 0.0254), folder / "inches.ply")
    with pytest.raises(InputError, match=r"inches\.ply"):
        plan_for(folder)


def test_a_scan_of_class_0_counts_and_one_without_intensity_is_named(village, tmp_path, capsys):
    mixed, plain = village(0), village(1)
    roof = (mixed.fields["classification"] == 6).astype(np.uint8)
    fp.write(
        replace(mixed, fields={"label": roof, "intensity": mixed.fields["intensity"]}), tmp_path / "a.ply"
    )
    fp.write(replace(plain, fields={"label": 0 * roof}), tmp_path / "b.ply")
    assert plan_for(tmp_path).counts.total() == len(mixed) + len(plain)
    assert (
        f"without intensity, which is missing or constant in {tmp_path / 'b.ply'}" in capsys.readouterr().out
    )


def test_odd_files_are_reported_and_left_out(villages, village, tmp_path, capsys):
    folder = shutil.copytree(villages, tmp_path / "scans")
    (folder / "cut.laz").write_bytes((folder / "tile_0.laz").read_bytes()[:300])
    fp.write(fp.Cloud(village(5).xyz), folder / "unclassified.las")
    plan = plan_for(folder, val=folder / "tile_2.laz")
    said = "".join(capsys.readouterr())
    assert "cut.laz" in said and "unclassified.las" in said
    assert [scan.scan.path.name for scan in plan.holdout.training] == ["tile_0.laz", "tile_1.laz"]
    assert plan.labelling.codes == (2, 5, 6)


def test_labels_with_gaps_under_another_name_and_colour_that_says_nothing(village, tmp_path):
    cloud = village(0)
    labels = cloud.fields["classification"] * np.float32(100)
    labels[:10], labels[10:20], cloud.xyz[20:30] = np.nan, -1, np.nan
    fp.write(fp.Cloud(cloud.xyz, np.ones_like(cloud.xyz), {"scalar_Label": labels}), tmp_path / "scan.ply")
    plan = plan_for(tmp_path / "scan.ply")
    assert (plan.labelling.codes, plan.preprocessing.inputs.names) == ((200, 500, 600), ("height",))
    assert plan.counts.total() == len(cloud) - 30
    assert len(prepare(plan, tmp_path / "prepared").scenes) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--minutes", "1", "--steps", "1"], "Give one of them"),
        (["--minutes", "nan"], "Give a positive number"),
        (["--minutes", "0.01"], "no time to train"),
        (["--labels", "kind"], "has no field 'kind'"),
        (["--labels", "intensity"], "2 to 256 classes"),
        (["--ignore", "2,5"], "2 to 256 classes"),
        (["--ignore", "water"], "which is no class"),
        (["--names", "ground"], "Write code=name"),
        (["--names", "2=a,5=a"], "Two classes are called"),
        (["--inputs", "colour"], "missing or constant"),
        (["--inputs", "Classification"], "not the labels"),
        (["--network", "fptransformr"], "Did you mean fptransformer?"),
        (["--voxel-size", "50"], "lower --voxel-size"),
        (["--units", "furlong"], "no unit 'furlong'"),
        (["--start-from", "."], "is not a model"),
    ],
)
def test_a_slip_is_named_with_its_cure(fullpoint, villages, mlflow_client, options, message):
    assert message in fullpoint("train", villages, "--out", "model", *options, fails=True)


def test_rare_classes_weigh_more_and_the_average_point_weighs_one():
    counts = torch.tensor([900, 100, 0])
    weights = balancing_weights(counts, 0.5)
    assert weights[1] / weights[0] == pytest.approx(3)
    assert weights.isfinite().all() and (weights * counts).sum() == pytest.approx(1000)


def test_scores_on_generated_rooms_say_so(fullpoint, mlflow_client):
    fullpoint("generate", "rooms", "--rooms", 2, "--spacing", 0.15)
    trained = fullpoint("train", "rooms/train", "--out", "model", "--steps", 2, "--crop-points", 1024)
    assert "GENERATED DATA" in trained
    assert '"data": "generated"' in fullpoint("evaluate", "model", "rooms/test", "--json", errors=False)
