"""A stage's part of the report: our rows, the paper's, and where ours came from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fullpoint.report.stages import TableStage
from fullpoint.results import Result, joint_key
from fullpoint.tracking.reading import Records
from fullpoint_evaluation.comparison import Panel, Row, least_real
from fullpoint_evaluation.published import PublishedRow, published_table
from fullpoint_evaluation.report.pages import Section
from fullpoint_evaluation.report.sheets import Link, Origin, sheet_of


def section_of(stage: TableStage, budget: str, records: Records) -> Section:
    published, origins = stage.published, _origins(stage, records)
    title, source = _title_of_folds(stage) if stage.pools else (published.title, published.source)
    notes = list(stage.table.notes if stage.table else [published.legend])
    outdated = [f"{run}, whose result shown here is from other settings" for run in stage.outdated]
    return Section(
        stage=stage.name,
        title=title,
        source=source,
        sheets=[sheet_of(*panel, origins, budget, published.decimals) for panel in _panels(stage)],
        finished=len(stage.results),
        missing=[*stage.missing, *outdated],
        notes=notes,
        remarks=published.remarks,
    )


def _title_of_folds(stage: TableStage) -> tuple[str, str]:
    published, network = published_table("eval_s3dis_6fold"), next(iter(stage.planned.values())).network
    paper = published.panels[0].runs.get(network)
    title = f"S3DIS, {len(stage.planned)} folds: {paper.label if paper else network}"
    return title, published.source if paper else ""


def _panels(stage: TableStage) -> Iterator[tuple[Panel, Sequence[PublishedRow]]]:
    """Each with its cited rows. A row that has not finished keeps its place, with the paper's figures."""
    ours = {panel.name: panel for panel in stage.table.panels} if stage.table else {}
    for paper in stage.published.panels:
        panel = ours.pop(paper.name, Panel(paper.name, "complete", paper.columns, ()))
        finished = {row.run: row for row in panel.rows}
        rows = (finished.get(run, Row(run, row.label, {}, row.figures)) for run, row in paper.runs.items())
        yield panel if stage.pools and finished else replace(panel, rows=tuple(rows)), paper.cited
    yield from ((panel, ()) for panel in ours.values())


def _origins(stage: TableStage, records: Records) -> dict[str, Origin]:
    def origin(results: Sequence[Result], keys: Sequence[str]) -> Origin:
        models = {model.key: model for result in results for model in result.models}  # probes share a model
        found = map(records.run, dict.fromkeys(keys))
        return Origin(
            parameters=results[0].parameters,
            seconds=sum(model.seconds for model in models.values()),
            data=least_real(result.data for result in results),
            budget=results[0].budget,
            runs=tuple(Link(run.id[:8], run.address) for run in found if run),
        )

    origins = {run: origin(own, [one.models[0].key for one in own]) for run, own in stage.results.items()}
    if stage.pools and stage.results:
        pooled = joint_key(own[0].models[0] for own in stage.results.values())
        origins[stage.name] = origin([fold for own in stage.results.values() for fold in own], [pooled])
    return origins
