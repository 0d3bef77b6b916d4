"""From the results of runs to a table: printed, written and logged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from fullpoint.documents import Format
from fullpoint.repeats import by_seed, check_same_seeds, mean_and_spread, write_repeats
from fullpoint.results import Result, joint_key, pool
from fullpoint.tracking import TrackedRun, tag_runs
from fullpoint_datasets.s3dis import AREAS
from fullpoint_evaluation.comparison import Measured, Panel, Row, Table, compare, notes_on_seeds
from fullpoint_evaluation.published import published_table
from fullpoint_evaluation.tables import print_table

FORMAT = Format("fullpoint-table", version=1)
EXPERIMENT = "tables"  # in MLflow, beside those of the data sets

Results = Mapping[str, Sequence[Result]]  # of each run: every seed's plain scores, then those of probes


def table_of(stage: str, results: Results) -> Table:
    firsts = [own[0] for own in results.values()]
    measured = {run: _measured(own) for run, own in results.items()}
    table = compare(published_table(stage), measured, firsts[0].budget)
    notes = dict.fromkeys(note for result in firsts for note in result.scores.notes)
    return replace(table, notes=(*table.notes, *notes))


def folds_table(stage: str, folds: Sequence[Result]) -> Table:
    """Each seed's folds are pooled, and the means are over those pooled scores."""
    pooled = _pooled(folds)
    first, network = pooled[0], pooled[0].models[0].experiment.network
    tests = {model.experiment.test: model.experiment.name for model in first.models}
    published = published_table("eval_s3dis_6fold")
    paper = published.panels[0].runs.get(network) if set(tests) == set(AREAS) else None
    rows = [
        _measured([fold for fold in folds if fold.models[0].experiment.test == test]).row(run, test, {})
        for test, run in tests.items()
    ]
    rows.append(_measured(pooled).row(stage, "pooled", paper.figures if paper else {}))
    scores = first.scores
    columns = (*scores.figures, *(f"iou/{name}" for name in scores.classes))
    absent = [f"Absent, and left out of the means: {', '.join(scores.absent)}."] if scores.absent else []
    return Table(
        title=f"S3DIS, {len(tests)}-fold: {network}, {first.parameters:,} parameters",
        source=f"{paper.label}, {published.source}" if paper else "",
        budget=first.budget,
        panels=(Panel("", first.data, columns, tuple(rows)),),
        notes=(published.legend, *notes_on_seeds(rows), *absent),
    )


def tabulate(stage: str, results: Results, out: Path) -> None:
    table = table_of(stage, results)
    rows = [row for panel in table.panels for row in panel.rows if row.run in results]
    metrics: dict[str, dict[str, float]] = {run: {} for run in results}
    for row in rows:
        metrics[row.run] |= _headlines(row)
    for run, (first, *_) in results.items():
        metrics[run] |= {**first.scores.counts, "parameters": first.parameters}
    content = {key: value for key, value in asdict(table).items() if key != "decimals"}
    FORMAT.write_json(out, {"data": table.data, "runs": metrics} | content)

    plain = {run: [own[0] for own in by_seed(results[run])] for run in results}
    _log(stage, table, metrics, (result for own in plain.values() for result in own))
    tag_runs(stage, [(result.models[0], row.label) for row in rows for result in plain[row.run]])
    print_table(table)


def tabulate_folds(stage: str, folds: Sequence[Result], out: Path) -> None:
    """The file is like a fold's own, of the pooled scores."""
    pooled, table = _pooled(folds), folds_table(stage, folds)
    write_repeats(out, pooled)
    for result in pooled:
        result.log(stage, tags={stage: "pooled"})
    if len(pooled) > 1:
        _log(stage, table, {row.run: _headlines(row) for row in table.panels[0].rows}, folds)
    tag_runs(stage, [(fold.models[0], fold.models[0].experiment.test) for fold in folds])
    print_table(table, f"{pooled[0].scores.counts['points']:,} points scored")


def _pooled(folds: Sequence[Result]) -> list[Result]:
    seeds: dict[str, list[int]] = {}
    for fold in folds:
        seeds.setdefault(fold.models[0].experiment.name, []).append(fold.seed)
    check_same_seeds(seeds)
    return [pool(own) for own in by_seed(folds)]


def _headlines(row: Row) -> dict[str, float]:
    spread = {f"{key}_spread": figure for key, figure in row.spread.items()}
    return {key: figure for key, figure in {**row.ours, **spread}.items() if "/" not in key}


def _log(
    stage: str, table: Table, metrics: Mapping[str, Mapping[str, float]], results: Iterable[Result]
) -> None:
    with TrackedRun(
        dataset=EXPERIMENT,
        name=f"{stage} ({table.budget})",
        key=joint_key(result.models[0] for result in results),
        data=table.data,
        settings={"budget": table.budget, "source": table.source, "runs": ", ".join(metrics)},
    ) as tracked:
        tracked.log({f"{run}/{key}": value for run in metrics for key, value in metrics[run].items()})


def _measured(results: Sequence[Result]) -> Measured:
    repeats = by_seed(results)
    figures, spread = mean_and_spread([_figures(own) for own in repeats])
    figures["million_parameters"] = results[0].parameters / 1e6
    if voxel_size := results[0].models[0].experiment.recipe.voxel_size:
        figures["voxel_centimetres"] = 100 * voxel_size
    return Measured(figures, results[0].data, spread, len(repeats))


def _figures(results: Sequence[Result]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for scores in (result.scores for result in results):
        figures |= scores.figures
        for figure, values in scores.by_class.items():
            figures |= {f"{figure}/{name}": value for name, value in values.items()}
    return figures
