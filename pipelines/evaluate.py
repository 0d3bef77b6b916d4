"""Score one of the runs in params.yaml on its test split, as it is or under a probe."""

from fullpoint.models import load
from fullpoint.results import Result
from fullpoint.scoring import score
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.launch import as_team
from pipelines.stage import model_folder, planned_params, prepared_folder, result_file, run_stage


def main(run: str, probe: str | None = None) -> None:
    params = planned_params()
    dataset = params.experiment(run).dataset
    data = DATA_SETS[dataset].open(prepared_folder(dataset))
    with as_team(params) as team:
        model = load(model_folder(params.budget, run), device=params.device, precision=params.precision)
        result = Result.of(score(model, data, probe), [model.card.training])
        if team.leads:
            result.write(result_file(params.budget, run, probe))
            result.log(run)
        print(result.summary, *result.scores.notes, sep="\n")


if __name__ == "__main__":
    run_stage(main)
