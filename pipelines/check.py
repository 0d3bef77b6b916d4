"""Find the mistakes that would stop `dvc repro` hours in. `./run` does this before it starts DVC.

Only what the targets need is checked: one data set is enough, and one fold can be tried with other settings.
"""

from fullpoint.hardware import choose_device
from fullpoint.params import Params, read_params
from fullpoint.repeats import check_same_seeds
from fullpoint.results import check_folds
from fullpoint.tasks import class_of
from fullpoint.validation import suggestion
from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.folders import check_source
from pipelines.graph import needs_of
from pipelines.stage import GENERATED, run_stage


def check_run(params: Params, name: str) -> None:
    experiment = params.experiment(name)
    try:
        class_of("training", experiment).check(experiment)
        if experiment.test not in (splits := DATA_SETS[experiment.dataset].splits):
            raise InputError(f"There is no split {experiment.test!r}. {suggestion(experiment.test, splits)}")
    except InputError as error:
        raise InputError(f"params.yaml: runs.{name}: {error}") from None


def main(arguments: list[str]) -> None:
    params = read_params()
    needs = needs_of(arguments, params)
    stand_ins = {(GENERATED / key).resolve() for key in params.data}  # those are a stage's job
    for key in needs.data:
        if params.data[key].resolve() not in stand_ins:
            check_source(key, params.data[key])
    choose_device(params.device)
    for run in needs.runs:
        check_run(params, run)
    for folds in needs.folds:
        check_same_seeds({run: params.seeds_of(run) for run in folds})
        check_folds([params.experiment(run) for run in folds])


if __name__ == "__main__":
    run_stage(main)
