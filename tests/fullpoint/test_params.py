from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from fullpoint.params import read_params
from fullpoint_core.errors import InputError

PARAMS = Path(__file__).parents[2] / "params.yaml"


@pytest.fixture
def read_changed(tmp_path):
    def read(changes):
        values = yaml.safe_load(PARAMS.read_text())
        for key, value in changes.items():
            *parents, last = key.split(".")
            reduce(getitem, parents, values)[last] = value
        (tmp_path / "params.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
        return read_params(tmp_path / "params.yaml")

    return read


def test_the_paper_budget_is_the_releases_recipe(read_changed):
    recipe = read_changed({"budget": "paper"}).experiment("s3dis_area5").recipe
    assert (recipe.optimizer, recipe.learning_rate, recipe.weight_decay) == ("adamw", 0.006, 0.05)
    assert (recipe.epochs, recipe.visits_per_epoch, recipe.points) == (100, 30, None)
    assert (recipe.crop_points, recipe.crops_per_device, recipe.crops_per_step) == (80_000, 4, 16)


def test_the_hour_budget_is_five_million_points(read_changed):
    assert read_changed({"budget": "hour"}).experiment("s3dis_area1").recipe.points == 5_000_000


@pytest.mark.parametrize("length", [{"epochs": 7}, {"steps": 7}])
def test_a_runs_own_length_replaces_the_budgets(read_changed, length):
    recipe = read_changed({"runs.s3dis_area1.changes": length}).experiment("s3dis_area1").recipe
    assert recipe.points is None and getattr(recipe, *length) == 7


def test_a_runs_changes_win_over_the_budget_and_the_budget_over_the_recipe(read_changed):
    params = read_changed({"budget": "smoke", "runs.s3dis_area1.changes": {"points": 9999}})
    recipe = params.experiment("s3dis_area1").recipe
    assert (recipe.points, recipe.crop_points, recipe.weight_decay) == (9999, 1024, 0.05)


@pytest.mark.parametrize(("budget", "layers", "candidates"), [("paper", 12, 512), ("smoke", 2, 32)])
def test_the_large_detector_doubles_the_small_one_at_every_budget(read_changed, budget, layers, candidates):
    options = read_changed({"budget": budget}).experiment("groupfree_large_pointnet2").options
    assert (options["layers"], options["candidates"]) == (layers, candidates)


def test_a_budget_shrinks_a_network_but_for_the_options_of_the_run(read_changed):
    shrunk = {"depths": [1] * 5, "downsampling": "tds"}
    params = read_changed({"budget": "hour", "budgets.hour.s3dis_adamw.options": shrunk})
    assert params.experiment("s3dis_gds").options == {"depths": [1] * 5, "downsampling": "gds"}


@pytest.mark.parametrize(("budget", "fine", "coarse"), [("paper", 0.02, 0.05), ("smoke", 0.1, 0.25)])
def test_coarse_voxels_stay_coarser_at_every_budget(read_changed, budget, fine, coarse):
    params = read_changed({"budget": budget})
    sizes = [params.experiment(run).recipe.voxel_size for run in ("scannet_tds", "scannet_tds_coarse")]
    assert sizes == [fine, coarse]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("budgte", "quick", "unknown key budgte. Did you mean budget?"),
        ("budget", "fast", "budget is 'fast', which is unknown. Choose from"),
        ("data.scanet", "x", "a key under data is 'scanet', which is unknown. Did you mean scannet?"),
        ("generated.kitti", {}, "generated.kitti.quick is missing"),
        ("runs.s3dis_area2.task", "parts", "task, for s3dis, is 'parts', which is unknown"),
        ("runs.s3dis_area2.times", {"voxel": 2}, "runs.s3dis_area2.times is 'voxel'"),
        ("budgets.hour.s3dis_adamw.options", 3, "hour.s3dis_adamw.options"),
        ("data", "rooms", "data should hold `key: value` pairs"),
        ("data.s3dis", None, "data.s3dis is None"),
        ("precision", "half", "precision is 'half', but should be 'auto', 'float32' or 'bfloat16'"),
        ("recipes.s3dis_sgd.learning_rte", 1, "recipes.s3dis_sgd.learning_rte. Did you mean learning_rate?"),
        ("budgets.hour.s3dis_adamw.learning_rate", -1, "hour.s3dis_adamw.learning_rate is -1, but should be"),
        ("budgets.hour.s3dis_adamw.learning_rate", float("inf"), "should be a finite number"),
        ("budgets.hour.s3dis_adamw.final_rate", 1, "final_rate should not be above learning_rate"),
        ("budgets.quick", {}, "budgets.quick.s3dis_adamw is missing"),
        ("runs.s3dis_area2.recipe", "s3dis_adam", "Did you mean s3dis_adamw?"),
        ("runs.s3dis_area2.changes", {"crop_points": 0}, "runs.s3dis_area2.changes.crop_points is 0"),
        ("runs.mine", {"data": "s3dis"}, "runs.mine.test is missing"),
    ],
)
def test_a_slip_is_named_with_its_cure(read_changed, key, value, message):
    with pytest.raises(InputError) as error:
        read_changed({"budget": "quick", key: value})
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"), [("budget: a\ndata: b: c", "line 2"), ("", "`key: value` pairs")]
)
def test_a_file_that_holds_no_settings(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_params(tmp_path / "params.yaml")


def test_a_value_that_looks_like_an_impossible_date_is_named(tmp_path):
    (tmp_path / "params.yaml").write_text("budget: 2001-13-45")
    with pytest.raises(InputError, match=r"params\.yaml is not valid YAML: month"):
        read_params(tmp_path / "params.yaml")
