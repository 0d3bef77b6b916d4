"""params.yaml, dvc.yaml and the published tables fit together. Nothing is trained."""

import configparser
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from fullpoint.networks import design_of
from fullpoint.params import read_params, read_yaml
from fullpoint.tasks import class_of
from fullpoint_evaluation.published import FOLDER, published_table
from pipelines.check import check_run
from pipelines.generate import checked_sizes
from pipelines.graph import PROBES, needs_of, results_in
from pipelines.snapshot import snapshots

ROOT = Path(__file__).parents[2]
PARAMS = read_params(ROOT / "params.yaml")
STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
TABLES = {name: results_in(stage) for name, stage in STAGES.items() if name.startswith("eval_")}


@pytest.mark.parametrize("budget", PARAMS.budgets)
def test_at_every_budget_every_run_can_train_and_no_two_are_the_same(budget):
    params, runs_with = replace(PARAMS, budget=budget), defaultdict(list)
    for run in params.runs:
        check_run(params, run)
        experiment = params.experiment(run)
        design = design_of(experiment.network, experiment.options)  # defaults are filled in
        runs_with[str([replace(experiment, options={}).flat_settings(), design])].append(run)
    assert [runs for runs in runs_with.values() if len(runs) > 1] == []
    for key in params.data:
        assert checked_sizes(params, key) == params.stand_in(key)


def test_every_published_table_has_a_stage_and_every_run_a_table():
    assert set(TABLES) == {path.stem for path in FOLDER.glob("*.yaml")} | {"eval_s3dis_6fold_baseline"}
    assert len(TABLES) == 20
    assert {run for results in TABLES.values() for run, _ in results} == set(PARAMS.runs)


@pytest.mark.parametrize("table", TABLES)
def test_a_table_depends_on_the_runs_of_its_published_rows(table):
    stage, runs = STAGES[table], {run for run, _ in TABLES[table]}
    assert stage["cmd"].endswith(f" {table}") and f"results/{table}.json" in stage["outs"][0]
    if "6fold" in table:
        (network,) = {PARAMS.experiment(run).network for run in runs}
        assert len(runs) == 6 and network in published_table("eval_s3dis_6fold").panels[0].runs
    else:
        rows = [row for panel in published_table(table).panels for row in panel.runs]
        assert runs == {run for row in rows for run in row.split(" - ")}


@pytest.mark.parametrize("probe", PROBES)
def test_a_probe_runs_for_the_tables_that_want_it_and_gives_their_columns(probe):
    wanted = [(table, run) for table, results in TABLES.items() for run, stem in results if stem == probe]
    assert sorted(STAGES[probe]["foreach"]) == sorted(run for _, run in wanted)
    for table, run in wanted:
        (panel,) = (panel for panel in published_table(table).panels if run in panel.runs)
        conditions = {column.partition("_")[2] for column in panel.columns} - {""}
        assert conditions <= set(class_of("scoring", PARAMS.experiment(run)).probes[probe])


def test_a_target_needs_its_own_runs_and_data(monkeypatch):
    monkeypatch.chdir(ROOT)
    needs = needs_of(["repro", "-f", "eval_classification", "train@s3dis_gds", "prepare@kitti"], PARAMS)
    assert (len(needs.runs), needs.data) == (9, ["kitti", "modelnet40", "scanobjectnn", "s3dis"])
    assert needs.runs["s3dis_gds"] == ["train@s3dis_gds"]
    groups = [stage.partition("@")[0] for stage in needs.runs["modelnet40_fpconv"]]
    assert groups == ["train", "evaluate", "voting"]
    assert list(needs_of(["repro"], PARAMS).runs) == list(PARAMS.runs)


def test_a_changed_setting_reaches_only_the_stages_that_use_it():
    before = dict(snapshots(PARAMS))

    def reached(**changes):
        return {name for name, snapshot in snapshots(replace(PARAMS, **changes)) if snapshot != before[name]}

    def with_recipe(name, **changes):
        return PARAMS.recipes | {name: PARAMS.recipes[name] | changes}

    assert (
        reached(device="cpu", launcher="srun python", recipes=with_recipe("s3dis_sgd", momentum=0.5)) == set()
    )
    assert reached(recipes=with_recipe("mlmspt_parts", momentum=0.5)) == {"train/shapenetpart_mlmspt"}
    assert reached(data=PARAMS.data | {"kitti": Path("elsewhere")}) == {"prepare/kitti"}


def test_the_stages_around_training_and_scoring_import_no_torch():
    stages = ", ".join(
        f"pipelines.{name}" for name in ("snapshot", "generate", "survey", "prepare", "tabulate")
    )
    script = f"import sys, {stages}; assert not {{'torch', 'numba', 'mlflow'}} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_dvc_sends_nothing_home():
    config = configparser.ConfigParser()
    config.read(ROOT / ".dvc/config")
    assert config["core"]["analytics"] == config["core"]["check_update"] == "false"
