import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from fullpoint.repeats import read_repeats
from fullpoint.results import Result, pool
from fullpoint.settings import TrainingRecord
from fullpoint.tabulation import table_of, tabulate, tabulate_folds
from fullpoint.tracking import TrackedRun
from fullpoint_core.errors import InputError
from fullpoint_datasets.s3dis import AREAS, CLASSES
from fullpoint_evaluation.scores import Scores, segmentation_scores


@pytest.fixture
def record(experiment):
    def record(test, data="partial", budget="smoke", seed=0, **changes):
        return TrainingRecord(
            key=f"{test}{seed}",
            experiment=replace(experiment(**changes), name=test.lower(), test=test, budget=budget, seed=seed),
            data=data,
            parameters=7_000_000,
            trained_points=4096,
            steps=4,
            skipped_steps=0,
            seconds=2,
        )

    return record


@pytest.fixture
def fold(record):
    def fold(test, confusion, classes=("floor", "wall"), **changes):
        return Result.of(segmentation_scores(np.array(confusion), classes), [record(test, **changes)])

    return fold


def runs_in(client, experiment):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_pooling_adds_matrices_and_does_not_average_scores(fold, tmp_path):
    pooled = pool([fold("A", [[9, 0], [0, 7]]), fold("B", [[0, 1], [3, 0]])])
    assert (pooled.scores.figures["oa"], pooled.scores.counts) == (80, {"points": 20})
    assert pooled.scores.figures["miou"] == pytest.approx(100 * (9 / 13 + 7 / 11) / 2)
    pooled.write(tmp_path / "result.json")
    assert Result.read(tmp_path / "result.json") == pooled


def test_only_folds_of_one_experiment_are_pooled(fold):
    matrix = [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="second fold to test on A"):
        pool([fold("A", matrix), fold("A", matrix)])
    with pytest.raises(InputError, match="b and a differ in learning_rate"):
        pool([fold("A", matrix), fold("B", matrix, learning_rate=1)])


def test_any_scores_are_plain_keys_and_come_back(record, tmp_path):
    scores = Scores({"map25": 50, "map50": 12.5}, {"scenes": 3}, {"ap25": {"bed": 50.0}}, notes=("Few.",))
    result = Result.of(scores, [record("val")])
    result.write(tmp_path / "result.json")
    document = json.loads((tmp_path / "result.json").read_text())
    assert [document[key] for key in ("map25", "scenes", "ap25")] == [50, 3, {"bed": 50}]
    read = Result.read(tmp_path / "result.json")
    assert read == result and read.summary == "mAP@0.25 50.0, mAP@0.5 12.5 on 3 scenes"


def test_a_file_of_version_one_opens_and_segmentation_keeps_its_keys(fold, tmp_path):
    result = fold("A", [[3, 0], [0, 0]])
    model = asdict(result.models[0])
    del model["experiment"]["task"]
    content = {"miou": 100.0, "macc": 100.0, "oa": 100.0, "points": 3, "parameters": 7_000_000}
    content |= {"data": "partial", "budget": "smoke", "iou": {"floor": 100.0}, "absent": ["wall"]}
    content |= {"classes": ["floor", "wall"], "confusion": [[3, 0], [0, 0]], "models": [model]}
    path = tmp_path / "result.json"
    path.write_text(json.dumps({"format": "fullpoint-result", "version": 1, **content}))
    assert Result.read(path) == result
    assert list(result.document()) == list(content)

    path.write_text(json.dumps({"format": "fullpoint-result", "version": 1, **content, "models": []}))
    with pytest.raises(InputError, match="names no model"):
        Result.read(path)


def test_logging_a_result_again_adds_no_run(fold, mlflow_client):
    pooled = pool([fold("A", [[9, 0], [0, 7]]), fold("B", [[0, 1], [3, 0]])])
    pooled.log("table")
    pooled.log("table")
    (run,) = runs_in(mlflow_client, "s3dis")
    assert run.info.run_name == "table (smoke)"
    assert (run.data.metrics["oa"], run.data.params["test"]) == (80, "A, B")


def test_six_folds_print_their_difference_within_80_columns(fold, mlflow_client, tmp_path, capsys):
    folds = [
        fold(area, np.eye(13, dtype=int) * 1000, CLASSES, data="complete", budget="paper") for area in AREAS
    ]
    tabulate_folds("folds", folds, tmp_path / "folds.json")
    text = capsys.readouterr().out
    lines = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line.strip()}
    assert lines["Area_1"] == [*AREAS[1:], "pooled", "paper", "diff"]
    assert lines["mIoU"] == [*["100.0"] * 7, "76.0", "+24.0"]
    assert lines["bookcase"][-2:] == ["69.6", "+30.4"]
    assert "78,000 points scored" in text and text.endswith("paper: FPTransformer, Table II.\n")
    assert max(map(len, text.splitlines())) <= 80


def test_some_folds_have_no_published_figure_and_absent_classes_are_named(
    fold, mlflow_client, capsys, tmp_path
):
    tabulate_folds("folds", [fold(area, [[1, 0], [0, 0]]) for area in AREAS[:2]], tmp_path / "folds.json")
    text = capsys.readouterr().out
    assert "paper:" not in text and "left out of the means: wall." in text


def test_a_table_is_written_and_logged_with_the_voxels_that_were_used(fold, mlflow_client, tmp_path):
    results = {"scannet_tds_coarse": [fold("val", [[3, 1], [0, 0]], voxel_size=0.25)]}
    tabulate("eval_voxel_size", results, tmp_path / "table.json")
    table = json.loads((tmp_path / "table.json").read_text())
    (row,) = table["panels"][0]["rows"]
    assert row["ours"] == {"miou": 37.5, "million_parameters": 7, "voxel_centimetres": 25}
    assert row["paper"] == {"miou": 70, "million_parameters": 12, "voxel_centimetres": 5}
    (run,) = runs_in(mlflow_client, "tables")
    assert run.data.metrics["scannet_tds_coarse/miou"] == table["runs"]["scannet_tds_coarse"]["miou"] == 37.5
    assert (run.data.tags["data"], run.data.tags["budget"]) == ("partial", "smoke")


def test_each_seeds_folds_are_pooled_before_the_mean(fold, mlflow_client, tmp_path, capsys):
    folds = [
        fold("A", [[9, 0], [0, 7]]),
        fold("A", [[8, 1], [7, 0]], seed=5),
        fold("B", [[0, 1], [3, 0]]),
        fold("B", [[1, 0], [0, 3]], seed=5),
    ]
    tabulate_folds("folds", folds, tmp_path / "folds.json")
    document = json.loads((tmp_path / "folds.json").read_text())
    assert (document["oa"], document["spread"]["oa"]) == pytest.approx((70, 200**0.5))  # of 80 and 60
    assert read_repeats(tmp_path / "folds.json") == [pool(folds[::2]), pool(folds[1::2])]
    text = capsys.readouterr().out
    assert "75.0 ± 35.4 50.0 ± 70.7 70.0 ± 14.1" in text and "over 2 seeds" in text
    names = {run.info.run_name: run.data.metrics["oa"] for run in runs_in(mlflow_client, "s3dis")}
    assert names == {"folds (smoke)": 80, "folds (smoke), seed 5": 60}
    with pytest.raises(InputError, match="b and a differ in seeds"):
        tabulate_folds("folds", folds[:3], tmp_path / "folds.json")


def test_a_difference_of_two_runs_has_the_spread_of_both(record):
    def results(*figures):
        return [Result.of(Scores({"oa": oa}, {}), [record("test", seed=n)]) for n, oa in enumerate(figures)]

    runs = {"nobg_fpconv": results(87, 90, 93), "scanobjectnn_fpconv": results(76, 80, 84)}
    rows = [row for panel in table_of("eval_background", runs).panels for row in panel.rows]
    assert sorted((abs(row.ours["oa"]), row.spread["oa"], row.seeds) for row in rows) == [
        (10, 5, 3),
        (80, 4, 3),
        (90, 3, 3),
    ]


def test_a_run_is_tagged_by_each_of_its_tables_and_otherwise_left_alone(fold, mlflow_client, tmp_path):
    shared, unlogged = fold("A", [[3, 1], [0, 0]]), fold("B", [[3, 1], [0, 0]])
    shared.log("a")
    (before,) = runs_in(mlflow_client, "s3dis")
    tabulate("eval_downsampling", {"s3dis_area5": [shared], "s3dis_gds": [unlogged]}, tmp_path / "one.json")
    tabulate("eval_mine", {"a": [shared]}, tmp_path / "other.json")
    (run,) = runs_in(mlflow_client, "s3dis")
    assert run.data.tags == before.data.tags | {"eval_downsampling": "SADS", "eval_mine": "a"}
    assert run.info == before.info
    assert len(mlflow_client.search_runs([run.info.experiment_id], "tags.eval_mine != ''")) == 1


def test_a_second_task_has_its_own_experiment_and_earlier_runs_carry_on(record, mlflow_client):
    with TrackedRun(dataset="scannet", name="a (smoke)", key="A0", data="", settings={"budget": "smoke"}):
        pass
    for test in "AB":
        model = record(test)
        detector = replace(model, experiment=replace(model.experiment, dataset="scannet", task="detection"))
        Result.of(Scores({"map25": 50}, {}), [detector]).log(test)
    for experiment, name in ("scannet", "a (smoke)"), ("scannet detection", "b (smoke)"):
        (run,) = runs_in(mlflow_client, experiment)
        assert (run.info.run_name, run.data.metrics["map25"]) == (name, 50)
