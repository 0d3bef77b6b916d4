"""Train one of the runs in params.yaml, from each of its seeds."""

from fullpoint.training.job import train
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.launch import as_team
from pipelines.stage import CHECKPOINTS, models_of, planned_params, prepared_folder, run_stage


def main(run: str) -> None:
    params = planned_params()
    dataset = params.experiment(run).dataset
    data = DATA_SETS[dataset].open(prepared_folder(dataset))
    with as_team(params):
        for experiment, out in models_of(params, run):  # a finished one is found under its key
            record = train(experiment, data, out=out, checkpoints=CHECKPOINTS, device=params.device).training
            print(f"{record.summary} Model: {out}")


if __name__ == "__main__":
    run_stage(main)
