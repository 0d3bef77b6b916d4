"""Set the results that a stage of dvc.yaml depends on beside the paper's table."""

from collections import defaultdict

from fullpoint.results import Result
from fullpoint.tabulation import tabulate
from pipelines.graph import results_of
from pipelines.stage import RESULTS, planned_params, result_file, run_stage


def main(table: str) -> None:
    budget = planned_params().budget
    results = defaultdict(list)
    for run, stem in results_of(table):
        results[run].append(Result.read(result_file(budget, run, stem)))
    tabulate(table, results, RESULTS / f"{table}.json")


if __name__ == "__main__":
    run_stage(main)
