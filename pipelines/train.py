"""Train one of the runs in params.yaml."""

from fullpoint.training.job import train
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.launch import as_team
from pipelines.stage import CHECKPOINTS, model_folder, planned_params, prepared_folder, run_stage


def main(run: str) -> None:
    params = planned_params()
    experiment = params.experiment(run)
    data = DATA_SETS[experiment.dataset].open(prepared_folder(experiment.dataset))
    out = model_folder(params.budget, run)
    with as_team(params):
        record = train(experiment, data, out=out, checkpoints=CHECKPOINTS, device=params.device).training
        print(f"{record.summary} Model: {out}")


if __name__ == "__main__":
    run_stage(main)
