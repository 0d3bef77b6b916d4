"""`dvc repro eval_s3dis_6fold`, from nothing, at the smoke budget."""

import json

import numpy as np
import pytest

import fullpoint as fp
from fullpoint_datasets.prepared import PreparedScenes

FOLDS = [f"s3dis_area{number}" for number in range(1, 7)]


@pytest.fixture(scope="module")
def output(shared_project, readme):
    (first, _), _ = readme("# fullpoint")  # the other command runs these tests
    return shared_project.run(*first.split())


@pytest.fixture
def finished(shared_project, output):
    return shared_project


@pytest.fixture
def result(finished):
    return json.loads((finished.folder / "results/eval_s3dis_6fold.json").read_text())


def stale_stages(project):
    project.run("dvc", "repro", "snapshot", packages=project.folder / "packages")
    stages = [f"{kind}@{fold}" for kind in ("train", "evaluate") for fold in FOLDS]
    return set(
        json.loads(project.run("dvc", "status", "--json", "prepare@s3dis", *stages, "eval_s3dis_6fold"))
    )


def test_the_readmes_commands_for_tables_end_in_a_report(finished, result, readme):
    for command in readme("The papers' tables")[0]:
        finished.run(*command.split())
    assert f"{result['miou']:.1f}" in (finished.folder / "results/report.html").read_text()


def test_every_raw_point_is_scored_once(finished, result):
    objects = (finished.folder / "data/generated/s3dis").glob("*/*/Annotations/*.txt")
    assert result["points"] == sum(len(path.read_bytes().splitlines()) for path in objects)
    folds = [json.loads((finished.folder / "out/smoke" / run / "result.json").read_text()) for run in FOLDS]
    np.testing.assert_array_equal(result["confusion"], np.sum([fold["confusion"] for fold in folds], axis=0))
    assert (result["parameters"], result["data"], result["budget"]) == (10_871_141, "generated", "smoke")
    assert {(model["trained_points"], model["skipped_steps"]) for model in result["models"]} == {(4096, 0)}


def test_scores_are_printed_and_are_dvc_metrics(finished, output, result):
    assert "GENERATED DATA" in output
    assert any(line.startswith("mIoU") and f"{result['miou']:.1f}" in line for line in output.splitlines())
    shown = json.loads(finished.run("dvc", "metrics", "show", "--json"))
    metrics = shown[""]["data"]["results/eval_s3dis_6fold.json"]["data"]
    assert all(metrics[key] == result[key] for key in ("miou", "macc", "oa", "points", "parameters", "iou"))


def test_mlflow_holds_seven_runs(finished, result):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{finished.folder}/mlflow.db")
    found = client.search_runs([client.get_experiment_by_name("s3dis").experiment_id])
    runs = {run.info.run_name: run.data for run in found if run.info.status == "FINISHED"}
    assert len(found) == 7
    assert set(runs) == {f"{name} (smoke)" for name in [*FOLDS, "eval_s3dis_6fold"]}
    commit = finished.run("git", "rev-parse", "--short=12", "HEAD").strip()
    for run in runs.values():
        assert {"miou", "macc", "oa", "points", "points_per_second", "per_class_iou/wall"} <= set(run.metrics)
        assert run.metrics["parameters"] == 10_871_141
        assert (run.tags["commit"], run.tags["data"], run.tags["budget"]) == (commit, "generated", "smoke")
        assert run.params["optimizer"] == "adamw"
    assert runs["eval_s3dis_6fold (smoke)"].metrics["miou"] == result["miou"]
    assert "train/loss" in runs["s3dis_area1 (smoke)"].metrics


def test_a_stages_model_labels_a_scan(finished, tmp_path):
    data = PreparedScenes(finished.folder / "out/s3dis/prepared")
    room = data.load(data.scenes[0])
    fp.write(room, tmp_path / "room.laz")
    model, out = "out/smoke/s3dis_area1/model", tmp_path / "labelled.laz"
    finished.run("python", "-m", "fullpoint", "predict", model, tmp_path / "room.laz", "--out", out)
    prediction = fp.load(finished.folder / model).predict(fp.read(out))
    np.testing.assert_array_equal(fp.read(out).fields["prediction"], prediction.labels)
    assert prediction.names == dict(enumerate(data.classes))


def test_no_other_data_set_is_touched(finished):
    made = {
        path.name for folder in ("data/generated", "out") for path in (finished.folder / folder).iterdir()
    }
    assert made - {"plots"} == {"s3dis", "snapshot", "smoke", "checkpoints"}  # plots are the report's


def test_a_second_call_only_looks_at_the_data(finished):
    assert finished.stages_run("eval_s3dis_6fold") == ["survey@s3dis"]


def test_edits_that_training_does_not_use_leave_it_alone(finished):
    unused = ["fullpoint_evaluation/tables.py", "fullpoint_detection/votenet.py", "fullpoint/progress.py"]
    files = ["params.yaml", *(f"packages/{name}" for name in unused)]
    originals = {finished.folder / name: (finished.folder / name).read_text() for name in files}
    try:
        for name in files[1:]:
            finished.edit(name, r"\Z", "WIDTH = 80\n")
        finished.edit("params.yaml", "momentum: 0.9", "momentum: 0.8")  # of the other recipe
        finished.edit("params.yaml", "points: 5000000", "points: 6000000")  # of another budget
        finished.edit("params.yaml", "^device: auto", "device: cpu")
        finished.edit("params.yaml", "test: Area_2,", "test: Area_2, seeds: [0, 1],")
        assert stale_stages(finished) == {"eval_s3dis_6fold", "train@s3dis_area2"}
    finally:
        for path, text in originals.items():
            path.write_text(text)
