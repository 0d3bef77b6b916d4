"""Write the report of whatever has finished at the present budget. Nothing is trained or scored."""

from collections.abc import Iterator
from functools import partial

from fullpoint.params import Params
from fullpoint.report.figures import Folders
from fullpoint.report.stages import TableStage
from fullpoint.report.writing import write_report
from pipelines.graph import read_stages, results_in, results_so_far
from pipelines.stage import (
    OUT,
    RESULTS,
    model_folder,
    planned_params,
    prepared_folder,
    result_file,
    run_stage,
)


def table_stages(params: Params) -> Iterator[TableStage]:
    for name, stage in read_stages().items():
        if wanted := results_in(stage):
            yield TableStage(
                name=name,
                pools="pipelines.pool" in stage["cmd"],
                planned={run: params.experiment(run) for run, _ in wanted},
                results=results_so_far(name, params.budget),
                missing=[
                    run if stem == "result" else f"{stem}@{run}"
                    for run, stem in wanted
                    if not result_file(params.budget, run, stem).exists()
                ],
            )


def main() -> None:
    params = planned_params()
    folders = Folders(partial(model_folder, params.budget), prepared_folder)
    write_report(list(table_stages(params)), params.budget, folders, RESULTS / "report.html", OUT / "plots")


if __name__ == "__main__":
    run_stage(main)
