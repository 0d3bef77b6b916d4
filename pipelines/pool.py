"""Pool the folds that a stage of dvc.yaml depends on, and set them beside the paper's table."""

from fullpoint.tabulation import tabulate_folds
from pipelines.graph import read_results
from pipelines.stage import RESULTS, planned_params, run_stage


def main(table: str) -> None:
    folds = [fold for own in read_results(table, planned_params().budget).values() for fold in own]
    tabulate_folds(table, folds, RESULTS / f"{table}.json")


if __name__ == "__main__":
    run_stage(main)
