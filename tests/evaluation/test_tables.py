import numpy as np
import pytest

from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_evaluation.comparison import Measured, compare
from fullpoint_evaluation.published import FOLDER, published_table
from fullpoint_evaluation.tables import print_table

STAGES = sorted(path.stem for path in FOLDER.glob("*.yaml"))


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def printed(stage, runs, budget="paper"):
        print_table(compare(published_table(stage), runs, budget))
        return capsys.readouterr().out

    return printed


def lines(text, start):
    return [line.split() for line in text.splitlines() if line.strip().startswith(start)]


def perfect(stage, data="complete"):
    panels = published_table(stage).panels
    figures = {column: 100.0 for panel in panels for column in panel.columns}
    return {run: Measured(figures, data) for panel in panels for run in panel.runs if " - " not in run}


def figures_of(stage, run):
    return next(panel.runs[run].figures for panel in published_table(stage).panels if run in panel.runs)


@pytest.mark.parametrize(
    ("stage", "run", "data", "mean"),
    [
        ("eval_s3dis_6fold", "fptransformer", "s3dis", 76.0),
        ("eval_s3dis_6fold", "point_transformer", "s3dis", 73.5),
        ("eval_s3dis_area5", "s3dis_area5", "s3dis", 72.2),
        ("eval_s3dis_area5", "s3dis_baseline_area5", "s3dis", 70.4),
        ("eval_s3dis_area5", "s3dis_fpconv", "s3dis", 68.4),
        ("eval_s3dis_area5", "s3dis_pointnet2", "s3dis", 53.4),
        ("eval_shapenet_part", "shapenetpart_mlmspt", "shapenetpart", 82.7),
    ],
)
def test_published_classes_are_ours_and_average_to_the_published_mean(stage, run, data, mean):
    iou = {key[4:]: value for key, value in figures_of(stage, run).items() if key.startswith("iou/")}
    assert set(iou) == set(DATA_SETS[data].classes)
    assert np.mean(list(iou.values())) == pytest.approx(mean, abs=0.1)


@pytest.mark.parametrize(
    ("run", "figure", "stages"),
    [
        ("s3dis_area5", "miou", ["s3dis_area5", "middle_channels", "downsampling"]),
        ("s3dis_tds", "miou", ["downsampling", "position_encoding"]),
        ("scannet_minkunet", "miou", ["scannet", "voxel_size"]),
        ("scannet_point_transformer", "miou", ["scannet", "voxel_size"]),
        ("votenet_fptransformer", "map50", ["scannet_detection", "neighbours"]),
        ("scanobjectnn_fpconv", "oa", ["classification", "sigma", "background"]),
        ("modelnet40_mlmspt", "oa", ["mlmspt_modelnet40", "mlmspt_ablation"]),
    ],
)
def test_tables_that_share_a_run_publish_the_same_figure_for_it(run, figure, stages):
    assert len({round(figures_of(f"eval_{stage}", run)[figure], 1) for stage in stages}) == 1


@pytest.mark.parametrize("stage", STAGES)
def test_a_reproduction_fits_110_columns_with_every_name_whole(printed, stage):
    text = printed(stage, perfect(stage))
    assert max(map(len, text.splitlines())) <= 110
    assert ("diff" in text) == (stage != "eval_density")
    assert "\x1b" not in text and "Not comparable" not in text
    words = text.split()
    for panel in published_table(stage).panels:
        assert all(word in words for row in panel.runs.values() for word in row.label.split())


def test_figures_go_across_or_down_beside_the_papers(printed):
    few = printed("eval_downsampling", perfect("eval_downsampling"))
    assert lines(few, "GDS")[0][:7] == ["GDS", "100.0", "69.2", "+30.8", "100.0", "76.3", "+23.7"]
    many = printed("eval_kitti", perfect("eval_kitti"))
    assert [line[-3:] for line in lines(many, "cyclist hard R40")] == [
        ["100.00", "67.24", "+32.76"],
        ["100.00", "69.26", "+30.74"],
    ]


@pytest.mark.parametrize(
    ("data", "budget", "warning"),
    [
        ("generated", "paper", "GENERATED DATA"),
        ("partial", "paper", "PARTIAL DATA"),
        ("complete", "hour", "SHORT"),
    ],
)
def test_anything_else_is_marked_and_has_no_difference(printed, data, budget, warning):
    text = printed("eval_mlmspt_modelnet40", perfect("eval_mlmspt_modelnet40", data), budget)
    assert warning in text and "Not comparable" in text
    assert lines(text, "MLMSPT")[-1] == ["MLMSPT", "100.0", "93.2"]


def test_each_panel_has_its_own_kind_of_data_and_a_drop_the_less_real_one(printed):
    runs = {
        "nobg_fpconv": Measured({"oa": 90.0}, "complete"),
        "scanobjectnn_fpconv": Measured({"oa": 86.5}, "generated"),
    }
    text = printed("eval_background", runs)
    assert [line[1] for line in lines(text, "data:")] == ["complete,", "generated,", "generated,"]
    assert [line[1:] for line in lines(text, "FPConv")] == [
        ["90.0", "85.3", "+4.7"],
        ["86.5", "84.6"],
        ["3.5", "0.7"],
    ]


def test_ones_own_run_comes_last_and_its_name_stays_text(printed):
    runs = perfect("eval_mlmspt_modelnet40") | {"[red]:smile:": Measured({"oa": 5, "macc": 4}, "complete")}
    text = printed("eval_mlmspt_modelnet40", runs)
    assert lines(text.partition("Other runs")[2], "[red]") == [["[red]:smile:", "5.0"]]
