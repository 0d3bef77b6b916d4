"""Mistakes in a late fold are found before the first one trains."""

from pathlib import Path

import pytest
import yaml

from fullpoint_core.errors import InputError
from pipelines import check

ROOT = Path(__file__).parents[2]
SHAPES = {"data": "modelnet40", "test": "test", "recipe": "classification"}


@pytest.fixture
def check_with(tmp_path, monkeypatch):
    def run(changes, *targets, **sources):
        params = yaml.safe_load((ROOT / "params.yaml").read_text())
        params["data"] = {key: f"data/generated/{key}" for key in params["data"]} | sources
        params["runs"]["s3dis_area6"] |= changes
        (tmp_path / "params.yaml").write_text(yaml.safe_dump(params))
        (tmp_path / "dvc.yaml").write_text((ROOT / "dvc.yaml").read_text())
        monkeypatch.chdir(tmp_path)
        return check.main(["repro", *targets])

    return run


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": "fptransfomer"}, "runs.s3dis_area6.network is 'fptransfomer'"),
        ({"test": "Area_7"}, "no split 'Area_7'"),
        ({"test": "Area_1"}, "second fold to test on Area_1"),
        ({"options": {"classes": 5}}, "Unknown option 'classes'"),
        ({"changes": {"augmentations": ["spin"]}}, "runs.s3dis_area6: .*spin"),
        ({"seeds": [0, 1]}, "differ in seed"),
        ({"network": "votenet"}, "votenet is no network for segmentation. Choose from .*minkunet.$"),
        ({"network": "fpconv", "options": {"sizes": [64, 16]}}, "sizes must have 4 entries"),
        (SHAPES | {"network": "minkunet"}, "minkunet is no network for classification"),
        (SHAPES | {"changes": {"crops_per_device": 1}}, "would hold one shape"),
        (SHAPES | {"changes": {"crops_per_step": 3, "crops_per_device": 2}}, "would hold one shape"),
    ],
)
def test_a_mistake_in_the_last_fold_is_named(check_with, changes, message):
    with pytest.raises(InputError, match=message):
        check_with(changes, "eval_s3dis_6fold")


def test_one_fold_may_differ_unless_its_table_is_wanted(check_with):
    check_with({"seeds": [0, 1]}, "evaluate@s3dis_area6")
    with pytest.raises(InputError, match="differ in seed"):
        check_with({"seeds": [0, 1]})


@pytest.mark.parametrize(
    "target", ["eval_sigma", "train@scanobjectnn_fpconv", "prepare@scanobjectnn", "voting"]
)
def test_only_the_data_of_the_targets_is_demanded(check_with, target):
    check_with({}, target, kitti="nowhere", scannet="nowhere")
    with pytest.raises(InputError, match=r"data\.scanobjectnn: nowhere does not exist"):
        check_with({}, target, scanobjectnn="nowhere")
