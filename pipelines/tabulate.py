"""Set the results that a stage of dvc.yaml depends on beside the paper's table."""

from fullpoint.tabulation import tabulate
from pipelines.graph import read_results
from pipelines.stage import RESULTS, planned_params, run_stage


def main(table: str) -> None:
    tabulate(table, read_results(table, planned_params().budget), RESULTS / f"{table}.json")


if __name__ == "__main__":
    run_stage(main)
