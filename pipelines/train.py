"""Train one of the runs in params.yaml."""

from fullpoint.params import read_params
from fullpoint.training.job import train
from fullpoint_datasets.prepared import PreparedScenes
from pipelines.stage import CHECKPOINTS, model_folder, prepared_folder, run_stage


def main(run: str) -> None:
    params = read_params()
    experiment = params.experiment(run)
    data = PreparedScenes(prepared_folder(experiment.dataset))
    out = model_folder(params.budget, run)
    record = train(experiment, data, out=out, checkpoints=CHECKPOINTS, device=params.device).training
    print(f"{record.summary} Model: {out}")


if __name__ == "__main__":
    run_stage(main)
