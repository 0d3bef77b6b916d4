"""Result tables for the terminal."""

from collections.abc import Sequence

import rich.table
from rich import box
from rich.console import Console

from fullpoint_evaluation.comparison import Panel, Table, caveats
from fullpoint_evaluation.headings import heading_of

_WIDEST = 110
_MOST_FIGURES_ACROSS = 4  # with more, the runs go across and the figures down

Entry = tuple[float | None, float | None, float | None]  # ours, its spread, and the paper's


def print_table(table: Table, extent: str = "") -> None:
    """The difference from the paper is shown only for a reproduction: complete data on the paper budget."""
    console = _console()
    console.print(table.title, style="bold")
    is_mixed = len({panel.data for panel in table.panels}) > 1
    if not is_mixed:
        _print_origin(console, table.data, table.budget, extent)
    for panel in table.panels:
        console.print()
        if panel.name:
            console.print(panel.name, style="bold")
        if is_mixed:
            _print_origin(console, panel.data, table.budget, extent)
        grid = _grid(panel, table.decimals, differences=not caveats(panel.data, table.budget))
        _console(2 * _WIDEST if any(row.spread for row in panel.rows) else _WIDEST).print(grid)
    console.print()
    for note in table.notes:
        console.print(note)
    if any(row.paper for panel in table.panels for row in panel.rows):
        ours = "the marked runs" if is_mixed else "this run"
        warning = f" Not comparable with {ours}." if caveats(table.data, table.budget) else ""
        console.print(f"paper: {table.source}.{warning}")


def cell(figure: float | None, spread: float | None, decimals: int, sign: str = "") -> str:
    text = "-" if figure is None else f"{figure:{sign}.{decimals}f}"
    return text if spread is None else f"{text} ± {spread:.{decimals}f}"


def _console(width: int | None = None) -> Console:
    # Titles and class names come from users, so nothing here is read as markup or emoji codes.
    return Console(width=width, markup=False, emoji=False, highlight=False)


def _print_origin(console: Console, data: str, budget: str, extent: str) -> None:
    console.print(", ".join(filter(None, [f"data: {data}", f"budget: {budget}", extent])))
    for caveat in caveats(data, budget):
        console.print(caveat, style="bold yellow")


def _grid(panel: Panel, decimals: int, *, differences: bool) -> rich.table.Table:
    down = [row.label for row in panel.rows]
    across = list(map(heading_of, panel.columns))
    entries = [
        [(row.ours.get(key), row.spread.get(key), row.paper.get(key)) for row in panel.rows]
        for key in panel.columns
    ]
    if len(across) > _MOST_FIGURES_ACROSS:
        down, across, entries = across, down, [list(line) for line in zip(*entries, strict=True)]
    columns = [
        column
        for heading, line in zip(across, entries, strict=True)
        for column in _columns(heading, line, decimals, differences)
    ]

    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    grid.add_column(overflow="fold")
    for heading, *_ in columns:
        grid.add_column(heading, justify="right", overflow="fold", min_width=5)
    means = sum("/" not in key for key in panel.columns)
    for line, cells in enumerate(zip(down, *(column[1:] for column in columns), strict=True)):
        grid.add_row(*cells, style="bold" if line < means < len(panel.columns) else None)
    return grid


def _columns(heading: str, entries: Sequence[Entry], decimals: int, differences: bool) -> list[list[str]]:
    """Ours, and where the paper has any figure, its and the difference. Each starts with its heading."""
    columns = [[heading, *(cell(ours, spread, decimals) for ours, spread, _ in entries)]]
    if any(paper is not None for *_, paper in entries):
        columns.append(["paper", *(cell(paper, None, decimals) for *_, paper in entries)])
        if differences:
            gaps = (None if ours is None or paper is None else ours - paper for ours, _, paper in entries)
            columns.append(["diff", *(cell(gap, None, decimals, "+") for gap in gaps)])
    return columns
