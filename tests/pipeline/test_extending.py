"""The example of docs/extending.md, and `fullpoint plan` on it, without DVC."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml

import fullpoint as fp
from fullpoint import digests, networks
from fullpoint.params import read_params
from fullpoint.tasks import class_of
from fullpoint.training import trial
from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines import evaluate, generate, plan, prepare, stage, train
from pipelines.graph import Needs
from pipelines.snapshot import snapshots

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/extending.md").read_text()
RUN, FILE = "s3dis_edge_conv", Path("networks/edge_conv.py")
SMALL = {"widths": [16, 16], "depths": [1, 1], "neighbours": [8, 8]}


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def forget_digests():
    for function in digests.code_digest, digests._imports_of, digests._imported_names, digests._bare_code:
        function.cache_clear()


@pytest.fixture(autouse=True)
def own_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setattr(sys, "path", list(sys.path))
    FILE.parent.mkdir()
    FILE.write_text(block("python"))
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    own = yaml.safe_load(block("yaml"))[RUN] | {"options": SMALL}
    runs = {RUN: own, "fold": own | {"test": "Area_1"}, "s3dis_area5": params["runs"]["s3dis_area5"]}
    smoke = {"budget": "smoke", "seeds": [0], "data": {"s3dis": "data/generated/s3dis"}, "runs": runs}
    Path("params.yaml").write_text(yaml.safe_dump(params | smoke))
    yield
    networks.OWN.clear()
    sys.modules.pop(FILE.stem, None)
    forget_digests()


def test_the_example_is_planned_trained_and_loaded_only_with_its_file(monkeypatch, capsys):
    generate.main("s3dis")
    prepare.main("s3dis")
    needs, cpu = Needs(data=["s3dis"]), torch.device("cpu")
    needs.add(RUN, "evaluate")
    needs.add("fold", "train")
    monkeypatch.setattr(trial, "SECONDS", 0)
    before = set(Path().rglob("*.*")) - set(Path().rglob("*.pyc"))
    scored, unscored = plan.estimates(read_params(), needs, cpu)
    plan.print_estimates([scored, unscored], cpu)
    output = capsys.readouterr().out
    assert output.count("Timing") == 1 and "These are estimates" in output
    assert scored.scoring > 0 == unscored.scoring
    assert set(Path().rglob("*.*")) - set(Path().rglob("*.pyc")) == before and not stage.CHECKPOINTS.exists()

    train.main(RUN)
    evaluate.main(RUN)
    assert [model.name for model in plan.estimates(read_params(), needs, cpu)] == ["fold"]
    result = json.loads(stage.result_file("smoke", RUN).read_text())
    assert result["models"][0]["experiment"]["network"] == "edge_conv"

    networks.OWN.clear()
    del sys.modules[FILE.stem]
    with pytest.raises(InputError, match=r"Unknown network 'edge_conv'.*add_network"):
        fp.load(stage.model_folder("smoke", RUN))
    assert FILE.stem not in sys.modules
    fp.add_network(FILE)
    layer = fp.load(stage.model_folder("smoke", RUN)).network.encoder[0][0].attention
    assert type(layer).__name__ == "EdgeConv"


def test_a_trial_scales_to_the_recipes_length():
    generate.main("s3dis")
    prepare.main("s3dis")
    experiment, data = read_params().experiment(RUN), DATA_SETS["s3dis"].open(stage.prepared_folder("s3dis"))
    rates = {"seconds_per_crop": 2, "points_per_crop": 500, "seconds_per_scored_point": 1}
    timed = trial.Trial(**rates, passes={}, model_bytes=0, checkpoint_bytes=0)

    def seconds(**length):
        recipe = replace(experiment.recipe, **{"points": None, "crops_per_step": 5, **length})
        return timed.training_seconds(
            class_of("training", experiment)(replace(experiment, recipe=recipe), data)
        )

    assert (seconds(points=4000), seconds(steps=3), seconds(minutes=2)) == (16, 30, 120)
    assert seconds(epochs=4, visits_per_epoch=3) == 2 * 4 * 3 * 5  # five rooms to train on


def test_an_edit_of_the_file_or_its_helper_reaches_its_own_runs_alone():
    helper = FILE.with_name("GPU_gpu_helpers.py")
    helper.write_text("WIDTH = 1\n")
    FILE.write_text(f"import {helper.stem}\n{block('python')}")

    def reached(path, addition):
        before = dict(snapshots(read_params()))
        path.write_text(path.read_text() + addition)
        forget_digests()
        return {name for name, after in snapshots(read_params()) if after != before[name]}

    own = {f"{kind}/{run}" for kind in ("train", "evaluate") for run in (RUN, "fold")}
    assert reached(FILE, "# A comment.\n") == set()
    assert reached(FILE, "DEPTH = 2\n") == reached(helper, "WIDTH = 2\n") == own
    assert "fullpoint_core.networks.unet" in digests.modules_used_by(FILE.stem)
    with pytest.raises(InputError, match=r"edge_conv\.py, line \d+"):
        reached(FILE, "def broken(:\n")


@pytest.mark.parametrize(
    ("name", "message"),
    [("fpconv", "Rename"), ("random", "Rename"), ("my-net", "Rename"), ("empty", "design_of")],
)
def test_a_file_that_cannot_be_a_network_is_named(name, message):
    FILE.with_stem(name).touch()
    with pytest.raises(InputError, match=message):
        fp.add_network(FILE.with_stem(name))
        fp.create_model(name)
