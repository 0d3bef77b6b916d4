"""Find the mistakes that would stop `dvc repro` hours in. `./run` does this before it starts DVC."""

from pathlib import Path

import yaml

from fullpoint.hardware import choose_device
from fullpoint.networks import design_of
from fullpoint.params import Params, read_params
from fullpoint.results import check_folds
from fullpoint_core.errors import InputError
from fullpoint_datasets.s3dis import AREAS
from pipelines.folders import check_s3dis
from pipelines.stage import GENERATED_S3DIS, run_stage


def check_runs(params: Params) -> None:
    for name in params.runs:
        experiment = params.experiment(name)
        try:
            design_of(experiment.network, experiment.options)
            if experiment.test not in AREAS:
                raise InputError(f"There is no area {experiment.test!r}. Choose from {', '.join(AREAS)}.")
        except InputError as error:
            raise InputError(f"params.yaml: runs.{name}: {error}") from None


def check_tables(params: Params, arguments: list[str]) -> None:
    """Only the tables asked for, so that one fold can be tried with other settings."""
    stages = yaml.safe_load(Path("dvc.yaml").read_text())["stages"]
    targets = {argument.partition("@")[0] for argument in arguments} & stages.keys()
    for name in targets or stages:
        _, is_table, runs = stages[name].get("cmd", "").partition(f"pipelines.tabulate {name} ")
        if is_table:
            check_folds([params.experiment(run) for run in runs.split()])


def main(arguments: list[str]) -> None:
    params = read_params()
    if params.data.s3dis.resolve() != GENERATED_S3DIS.resolve():  # that one is a stage's job
        check_s3dis(params.data.s3dis)
    choose_device(params.device)
    check_runs(params)
    check_tables(params, arguments)


if __name__ == "__main__":
    run_stage(main)
