import shutil
import socket
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fullpoint.digests import modules_used_by
from fullpoint.model_folder import read_card
from fullpoint.params import read_params, read_yaml
from fullpoint.repeats import write_repeats
from fullpoint.report import predictions
from fullpoint.results import Result
from fullpoint.settings import TrainingRecord
from fullpoint.tracking import TrackedRun
from fullpoint_core.geometry.boxes import Detections
from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_datasets.s3dis import CLASSES
from fullpoint_evaluation.scores import Scores, segmentation_scores
from pipelines import report
from pipelines.graph import needs_of
from pipelines.stage import model_folder, prepared_folder, result_file

ROOT = Path(__file__).parents[2]
PARAMS = read_params(ROOT / "params.yaml")
STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
HALF_RIGHT = segmentation_scores(np.ones((13, 13), int) + 11 * np.eye(13, dtype=int), CLASSES)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)


def finish(run, scores=HALF_RIGHT, probe=None, record=None, **changes):
    experiment = replace(PARAMS.experiment(run), **changes)
    effort = {"trained_points": 1, "steps": 2, "skipped_steps": 0, "seconds": 30}
    record = record or TrainingRecord(
        key=run, experiment=experiment, data="generated", parameters=7, **effort
    )
    record = replace(record, experiment=experiment)
    Result.of(scores, [record]).write(result_file(PARAMS.budget, run, probe))
    return record


def written():
    report.main()
    return Path("results/report.html").read_text(encoding="utf-8")


def test_it_shows_what_has_finished_and_names_the_rest(capsys):
    finish("s3dis_gds", options={"downsampling": "tds"})
    finish("s3dis_area1"), finish("s3dis_area2")
    finish("modelnet40_fpconv", Scores({"oa_at_256": 80.0, "oa_at_64": 60.0}, {"shapes": 5}), "density")
    page, (out, err) = written(), capsys.readouterr()
    tables = Path("results/report/tables.md").read_text(encoding="utf-8")

    assert page.count("<section") == 20 and page.count('" class="incomplete">') == 3
    assert "0 of 20 tables are complete" in out and "eval_kitti has no result yet" in out
    assert "lacks s3dis_tds; s3dis_area5; s3dis_gds, whose result shown here is from other settings" in out
    assert (
        "| pooled | ours | 33.3 | 50.0 | 50.0 |" in tables and "| pooled | 7 | 60 s | generated |" in tables
    )
    assert "there is no mlflow.db" in err and not Path("mlflow.db").exists()
    assert Path("out/plots/density/eval_density.csv").read_text().splitlines()[1:] == [
        f'"modelnet40_fpconv (generated data, {PARAMS.budget} budget)",{point}'
        for point in ("256,80.0", "64,60.0")
    ]
    assert page.count("<img") == len(list(Path("results/report/figures").iterdir())) == 2

    shutil.rmtree(f"out/{PARAMS.budget}")
    assert "<img" not in written() and not any(Path("results/report").glob("*/*"))


def test_seeds_give_a_mean_a_spread_and_the_time_of_them_all():
    records = [replace(finish("mlmspt_ppt", seed=seed), key=str(seed)) for seed in (0, 1, 2)]
    results = [Result.of(Scores({"oa": 70.0 + 2 * one.experiment.seed}, {}), [one]) for one in records]
    write_repeats(result_file(PARAMS.budget, "mlmspt_ppt"), results)
    page = written()
    assert ">72.0 ± 2.0<" in page and ">90 s<" in page and "other settings" not in page


def test_predictions_and_curves_are_drawn_and_logged(mlflow_client, trained_folder, data, capsys):
    record = finish("s3dis_area5", record=read_card(trained_folder).training)
    mlflow_client.create_experiment("s3dis", artifact_location=str(Path("artifacts").absolute()))
    with TrackedRun.of_model(record.experiment, record.key, record.data) as tracked:
        tracked.log_curves([(1, {"train/loss": 2.5}), (2, {"train/loss": 1.5})])
    shutil.copytree(trained_folder, model_folder(PARAMS.budget, "s3dis_area5"))
    shutil.copytree(data.folder, prepared_folder("s3dis"))

    (run,) = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("s3dis").experiment_id])
    assert f'/runs/{run.info.run_id}">' in written() and "warning" not in capsys.readouterr().err
    logged = {artifact.path for artifact in mlflow_client.list_artifacts(run.info.run_id, "figures")}
    assert {f"figures/eval_s3dis_area5_{name}.png" for name in ("predictions", "confusion", "loss")} <= logged
    assert Path("out/plots/loss/eval_s3dis_area5.csv").read_text().endswith('budget)",2,1.5\n')


def test_a_missing_server_or_model_costs_only_its_own_part(monkeypatch, capsys):
    finish("s3dis_pointnet2")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{unanswered.getsockname()[1]}")
        page = written()
    assert "MLflow could not be used" in page and "eval_s3dis_area5_predictions.png was not drawn" in page
    assert page.count("<img") == 1 and "secret" not in page + capsys.readouterr().err


def stand_in(key):
    DATA_SETS[key].generate("raw", **PARAMS.generated[key]["smoke"])
    return DATA_SETS[key].prepare("raw", "prepared")


@pytest.mark.parametrize(("key", "draw"), [("scannet", "boxes_in_rooms"), ("kitti", "boxes_on_roads")])
def test_each_found_box_is_drawn_with_twelve_edges(key, draw):
    data, found = stand_in(key), Detections(torch.ones(3, 7), torch.ones(3), torch.tensor([0, 1, 1]))
    model = SimpleNamespace(classes=data.classes, detect=lambda cloud, **options: found)
    truth, ours = getattr(predictions, draw)({"Net": model}, data, data.scenes[:1]).axes
    assert (ours.get_title(), len(ours.collections[0].get_segments())) == ("Net: 3 found", 36)
    assert truth.get_title().endswith("truth") and len(truth.collections[0].get_segments()) >= 12


def test_the_stage_waits_for_every_table_and_no_other_stage_uses_its_code():
    assert STAGES["report"]["deps"] == [f"results/{name}.json" for name in STAGES if name.startswith("eval_")]
    assert needs_of(["report"], PARAMS) == needs_of([], PARAMS)
    others = [f"pipelines.{path.stem}" for path in ROOT.glob("pipelines/*.py") if path.stem != "report"]
    assert not [module for module in modules_used_by(*others) if ".report" in module]


def test_the_command_runs_the_projects_script(fullpoint):
    assert "Run this in the folder that holds dvc.yaml" in fullpoint("report", fails=True)
