"""Result tables for the terminal. Runs are columns, so that thirteen classes fit in 80 characters."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from fullpoint_evaluation.confusion import SegmentationScores
from fullpoint_evaluation.published import PublishedScores

_MEANS = ("mIoU", "mAcc", "OA")
_DATA_CAVEATS = {
    "generated": "GENERATED DATA, not the benchmark",
    "partial": "PARTIAL DATA, not the whole benchmark",
}


def print_segmentation_table(
    title: str,
    rows: Mapping[str, SegmentationScores],
    *,
    data: str,
    budget: str,
    published: PublishedScores | None = None,
) -> None:
    """Print named results, such as the folds and then their pooled scores.

    `published` is shown beside the last of them, with the difference only if that is a reproduction:
    complete data on the paper budget.
    """
    last = list(rows.values())[-1]
    classes = list(dict.fromkeys(name for row in rows.values() for name in (*row.iou, *row.absent)))
    caveats = _caveats(data, budget)

    columns = [(name, _cells(_figures(row, classes))) for name, row in rows.items()]
    if published:
        theirs = _figures(published, classes)
        columns.append(("paper", _cells(theirs)))
        if not caveats:
            pairs = zip(_figures(last, classes), theirs, strict=True)
            columns.append(
                ("diff", _cells([None if a is None or b is None else a - b for a, b in pairs], "+.1f"))
            )

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    table.add_column(overflow="fold")
    for heading, _ in columns:
        table.add_column(heading, justify="right", overflow="fold", min_width=5)
    for line, name in enumerate([*_MEANS, *classes]):
        table.add_row(
            name, *(cells[line] for _, cells in columns), style="bold" if line < len(_MEANS) else None
        )

    # Titles and class names come from users, so nothing here is read as markup or emoji codes.
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(title, style="bold")
    console.print(f"data: {data}, budget: {budget}, {last.points:,} points scored")
    for caveat in caveats:
        console.print(caveat, style="bold yellow")
    console.print()
    console.print(table)
    console.print("\nIn percent; the rows of classes are IoU.")
    if last.absent:
        console.print(f"Absent, and left out of the means: {', '.join(last.absent)}.")
    if published:
        warning = " Not comparable with this run." if caveats else ""
        console.print(f"paper: {published.method}, {published.source}.{warning}")


def _caveats(data: str, budget: str) -> list[str]:
    """Why a result is not a reproduction."""
    caveats = []
    if data != "complete":
        caveats.append(_DATA_CAVEATS.get(data, f"{data.upper()} DATA, not the benchmark"))
    if budget != "paper":
        caveats.append(f"SHORT TRAINING on the {budget} budget, not the paper's recipe")
    return caveats


def _figures(scores: SegmentationScores | PublishedScores, classes: list[str]) -> list[float | None]:
    return [scores.miou, scores.macc, scores.oa, *map(scores.iou.get, classes)]


def _cells(figures: list[float | None], spec: str = ".1f") -> list[str]:
    return ["-" if figure is None else format(figure, spec) for figure in figures]
