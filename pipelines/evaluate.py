"""Score one of the runs in params.yaml on its test split."""

import numpy as np

from fullpoint.models import load
from fullpoint.params import read_params
from fullpoint.results import Result
from fullpoint.scoring import score
from fullpoint_datasets.prepared import PreparedScenes
from pipelines.stage import model_folder, prepared_folder, result_file, run_stage


def main(run: str) -> None:
    params = read_params()
    data = PreparedScenes(prepared_folder(params.experiment(run).dataset))
    model = load(model_folder(params.budget, run), device=params.device, precision=params.precision)
    result = Result.of(np.array(score(model, data).confusion), model.classes, [model.card.training])
    result.write(result_file(params.budget, run))
    result.log(run)
    print(result.summary)


if __name__ == "__main__":
    run_stage(main)
