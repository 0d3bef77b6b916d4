"""Score one of the runs in params.yaml on its test split, as it is or under a probe."""

from fullpoint.models import load
from fullpoint.repeats import write_repeats
from fullpoint.results import Result
from fullpoint.scoring import score
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.launch import as_team
from pipelines.stage import models_of, planned_params, prepared_folder, result_file, run_stage


def main(run: str, probe: str | None = None) -> None:
    params = planned_params()
    dataset = params.experiment(run).dataset
    data = DATA_SETS[dataset].open(prepared_folder(dataset))
    with as_team(params) as team:
        results = []
        for _, folder in models_of(params, run):
            model = load(folder, device=params.device, precision=params.precision)
            results.append(result := Result.of(score(model, data, probe), [model.card.training]))
            print(result.summary, *result.scores.notes, sep="\n")
        if team.leads:
            write_repeats(result_file(params.budget, run, probe), results)
            for result in results:
                result.log(run)


if __name__ == "__main__":
    run_stage(main)
