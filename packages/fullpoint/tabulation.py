"""From the results of runs to a table: printed, written and logged."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from fullpoint.documents import Format
from fullpoint.results import Result, joint_key, pool
from fullpoint.tracking import TrackedRun
from fullpoint_datasets.s3dis import AREAS
from fullpoint_evaluation.comparison import Measured, Panel, Row, Table, compare
from fullpoint_evaluation.published import published_table
from fullpoint_evaluation.tables import print_table

FORMAT = Format("fullpoint-table", version=1)
EXPERIMENT = "tables"  # in MLflow, beside one for each data set


def tabulate(stage: str, results: Mapping[str, Sequence[Result]], out: Path) -> None:
    """Each run has one or more results: its plain scores, and those of probes."""
    firsts = {run: own[0] for run, own in results.items()}
    budget = next(iter(firsts.values())).budget
    table = compare(published_table(stage), {run: _measured(own) for run, own in results.items()}, budget)
    notes = dict.fromkeys(note for result in firsts.values() for note in result.scores.notes)
    table = replace(table, notes=(*table.notes, *notes))

    runs = {run: {**result.scores.counts, "parameters": result.parameters} for run, result in firsts.items()}
    shown: dict[str, dict[str, float]] = {run: {} for run in runs}
    for row in (row for panel in table.panels for row in panel.rows if row.run in runs):
        shown[row.run] |= {key: figure for key, figure in row.ours.items() if "/" not in key}
    metrics = {run: shown[run] | runs[run] for run in runs}
    content = {key: value for key, value in asdict(table).items() if key != "decimals"}
    FORMAT.write_json(out, {"data": table.data, "runs": metrics} | content)

    with TrackedRun(
        dataset=EXPERIMENT,
        name=f"{stage} ({budget})",
        key=joint_key(result.models[0] for result in firsts.values()),
        data=table.data,
        settings={"budget": budget, "source": table.source, "runs": ", ".join(runs)},
    ) as tracked:
        tracked.log({f"{run}/{key}": value for run in metrics for key, value in metrics[run].items()})
    print_table(table)


def tabulate_folds(stage: str, folds: Sequence[Result], out: Path) -> None:
    """The file is a result like a fold's own, of the pooled scores."""
    pooled = pool(folds)
    pooled.write(out)
    pooled.log(stage)

    network, scores = pooled.models[0].experiment.network, pooled.scores
    rows = [
        Row(model.experiment.name, model.experiment.test, _measured([fold]).figures, {})
        for fold, model in zip(folds, pooled.models, strict=True)
    ]
    published = published_table("eval_s3dis_6fold")
    paper = published.panels[0].runs.get(network) if {row.label for row in rows} == set(AREAS) else None
    rows.append(Row(stage, "pooled", _measured([pooled]).figures, paper.figures if paper else {}))
    columns = (*scores.figures, *(f"iou/{name}" for name in scores.classes))
    absent = [f"Absent, and left out of the means: {', '.join(scores.absent)}."] if scores.absent else []
    table = Table(
        title=f"S3DIS, {len(folds)}-fold: {network}, {pooled.parameters:,} parameters",
        source=f"{paper.label}, {published.source}" if paper else "",
        budget=pooled.budget,
        panels=(Panel("", pooled.data, columns, tuple(rows)),),
        notes=(published.legend, *absent),
    )
    print_table(table, f"{scores.counts['points']:,} points scored")


def _measured(results: Sequence[Result]) -> Measured:
    figures: dict[str, float] = {}
    for scores in (result.scores for result in results):
        figures |= scores.figures
        for figure, values in scores.by_class.items():
            figures |= {f"{figure}/{name}": value for name, value in values.items()}
    figures["million_parameters"] = results[0].parameters / 1e6
    if voxel_size := results[0].models[0].experiment.recipe.voxel_size:
        figures["voxel_centimetres"] = 100 * voxel_size
    return Measured(figures, results[0].data)
