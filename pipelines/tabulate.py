"""Pool the folds of a cross-validation, and write, log and print their table."""

from fullpoint.params import read_params
from fullpoint.results import Result, pool
from fullpoint_datasets.s3dis import AREAS
from fullpoint_evaluation.published import S3DIS_6FOLD
from fullpoint_evaluation.tables import print_segmentation_table
from pipelines.stage import RESULTS, result_file, run_stage


def main(table: str, runs: list[str]) -> None:
    budget = read_params().budget
    folds = [Result.read(result_file(budget, run)) for run in runs]
    pooled = pool(folds)
    pooled.write(RESULTS / f"{table}.json")
    pooled.log(table)

    network = pooled.models[0].experiment.network
    columns = {fold.models[0].experiment.test: fold.scores for fold in folds}
    print_segmentation_table(
        f"S3DIS, {len(folds)}-fold: {network}, {pooled.parameters:,} parameters",
        columns | {"pooled": pooled.scores},
        data=pooled.data,
        budget=pooled.budget,
        published=S3DIS_6FOLD.get(network) if set(columns) == set(AREAS) else None,
    )


if __name__ == "__main__":
    run_stage(main)
