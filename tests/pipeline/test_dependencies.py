"""dvc.yaml and the checkpoint's key list source files by hand. These tests keep the lists true."""

import configparser
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest
import yaml

from fullpoint.training.checkpoints import deciding_sources

ROOT = Path(__file__).parents[2]
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]


@pytest.fixture(scope="module")
def sources_imported_by():
    packages = [path.parent.name for path in ROOT.glob("packages/*/__init__.py")]
    graph = grimp.build_graph("pipelines", *packages, exclude_type_checking_imports=True, cache_dir=None)
    return lambda module: {
        Path(find_spec(name).origin) for name in {module, *graph.find_upstream_modules(module)}
    }


def listed_code(stage):
    deps = STAGES[stage].get("do", STAGES[stage])["deps"]
    return [ROOT / path for path in deps if path.startswith(("packages/", "pipelines/"))]


def unlisted(sources, stage):
    return {source for source in sources if not any(map(source.is_relative_to, listed_code(stage)))}


@pytest.mark.parametrize("stage", ["train", "evaluate"])
def test_a_stage_lists_the_code_that_it_imports_and_no_other(sources_imported_by, stage):
    imported = sources_imported_by(f"pipelines.{stage}")
    assert unlisted(imported, stage) == set()
    assert [path for path in listed_code(stage) if not any(s.is_relative_to(path) for s in imported)] == []


def test_prepare_lists_the_code_that_reads_rooms(sources_imported_by):
    imported = sources_imported_by("fullpoint_datasets.s3dis")
    assert {source.name for source in unlisted(imported, "prepare")} == {"errors.py"}


def test_the_checkpoints_key_covers_all_that_training_imports_but_bookkeeping(sources_imported_by):
    bookkeeping = {
        "checkpoints",
        "documents",
        "ground",
        "hardware",
        "model_folder",
        "output",
        "progress",
        "spill",
        "survey",
        "tracking",
        "validation",
    }
    uncovered = sources_imported_by("fullpoint.training.job") - set(deciding_sources())
    assert {source.stem for source in uncovered} == bookkeeping


def test_dvc_sends_nothing_home():
    config = configparser.ConfigParser()
    config.read(ROOT / ".dvc/config")
    assert config["core"]["analytics"] == config["core"]["check_update"] == "false"
