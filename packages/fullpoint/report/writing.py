"""The report's files: the page, and a folder of its tables and figures."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from fullpoint.progress import progress_report
from fullpoint.report.figures import Folders, drawings_of
from fullpoint.report.plots import density_files, loss_files
from fullpoint.report.sections import section_of
from fullpoint.report.stages import TableStage
from fullpoint.tracking import current_commit
from fullpoint.tracking.reading import Records
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.output import replacing_file
from fullpoint_evaluation.comparison import caveats, least_real
from fullpoint_evaluation.report.charts import as_png
from fullpoint_evaluation.report.pages import (
    TEMPLATES,
    Picture,
    Report,
    Section,
    as_html,
    as_latex,
    as_markdown,
)

_MOST_NAMED = 4


def write_report(
    stages: Sequence[TableStage], budget: str, folders: Folders, page: Path, plots: Path
) -> None:
    """What cannot be read or drawn is named in the report, which is written all the same."""
    records, sections, folder = Records(), [], page.with_suffix("")
    warnings: list[str] = []
    keys_of: dict[str, set[str]] = {}  # the models that each figure shows

    def pictures(stage: TableStage) -> Iterator[Picture]:
        for drawing in drawings_of(stage, folders, records):
            name, data = f"{stage.name}_{drawing.name}.png", least_real(one.data for one in drawing.shows)
            try:
                yield Picture(name, drawing.caption, as_png(drawing.draw, caveats(data, budget)))
                keys_of[name] = {model.key for result in drawing.shows for model in result.models}
            except InputError as error:
                warnings.append(f"{name} was not drawn: {error}")

    with progress_report("Drawing the report", len(stages)) as progress:
        for stage in stages:
            try:
                sections.append(replace(section_of(stage, budget, records), pictures=list(pictures(stage))))
            except InputError as error:  # such as folds from before and after a change
                warnings.append(f"{stage.name} is left empty: {error}")
                sections.append(
                    section_of(replace(stage, results={}, missing=[*stage.planned]), budget, records)
                )
            progress.advance()

    _fill(folder / "figures", ((one.name, one.png) for section in sections for one in section.pictures))
    _fill(folder / "latex", ((f"{one.stage}.tex", as_latex(one)) for one in sections if one.finished))
    _fill(plots / "density", density_files(stages))
    _fill(plots / "loss", loss_files(stages, records))
    _write(plots / "lines.json", (TEMPLATES / "lines.json").read_bytes())
    for name, keys in keys_of.items():
        for key in keys:
            records.attach(key, folder / "figures" / name)
    if records.faults and any(stage.results for stage in stages):
        lacking = "Run links, training curves or logged figures are missing"
        warnings.append(f"{lacking}, because MLflow could not be used: {records.faults[0]}.")

    made = f"on {datetime.now().astimezone():%Y-%m-%d at %H:%M %Z}, at commit {current_commit()}"
    report = Report(budget, made.removesuffix(", at commit unknown"), sections, warnings)
    _write(folder / "tables.md", as_markdown(report))
    _write(page, as_html(report))

    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(*(_what_lacks(section) for section in sections if section.missing), *report.caveats, sep="\n")
    print(f"{report.summary} Open {page}. Its tables and figures are in {folder}/.")


def _what_lacks(section: Section) -> str:
    if not section.finished:
        return f"{section.stage} has no result yet"
    more = len(section.missing) - _MOST_NAMED
    return (
        f"{section.stage} lacks {'; '.join(section.missing[:_MOST_NAMED])}{f' and {more} more' * (more > 0)}"
    )


def _fill(folder: Path, files: Iterable[tuple[str, str | bytes]]) -> None:
    """An earlier report's files go, since they may be of another budget."""
    earlier = set(folder.glob("*.*"))
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files:
        _write(folder / name, content)
        earlier.discard(folder / name)
    for path in earlier:
        path.unlink()


def _write(path: Path, content: str | bytes) -> None:
    with replacing_file(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
