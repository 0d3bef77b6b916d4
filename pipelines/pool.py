"""Pool the folds that a stage of dvc.yaml depends on, and set them beside the paper's table."""

from fullpoint.results import Result
from fullpoint.tabulation import tabulate_folds
from pipelines.graph import results_of
from pipelines.stage import RESULTS, planned_params, result_file, run_stage


def main(table: str) -> None:
    budget = planned_params().budget
    folds = [Result.read(result_file(budget, run)) for run, _ in results_of(table)]
    tabulate_folds(table, folds, RESULTS / f"{table}.json")


if __name__ == "__main__":
    run_stage(main)
