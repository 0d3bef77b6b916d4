"""Result tables for the terminal."""

from collections.abc import Sequence

import rich.table
from rich import box
from rich.console import Console

from fullpoint_evaluation.comparison import Panel, Table, caveats
from fullpoint_evaluation.headings import heading_of

_WIDEST = 110
_MOST_FIGURES_ACROSS = 4  # with more, the runs go across and the figures down

Pair = tuple[float | None, float | None]  # ours and the paper's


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
        _console(_WIDEST).print(grid)
    console.print()
    for note in table.notes:
        console.print(note)
    if any(row.paper for panel in table.panels for row in panel.rows):
        ours = "the marked runs" if is_mixed else "this run"
        warning = f" Not comparable with {ours}." if caveats(table.data, table.budget) else ""
        console.print(f"paper: {table.source}.{warning}")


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
    pairs = [[(row.ours.get(key), row.paper.get(key)) for row in panel.rows] for key in panel.columns]
    if len(across) > _MOST_FIGURES_ACROSS:
        down, across, pairs = across, down, [list(line) for line in zip(*pairs, strict=True)]
    columns = [
        column
        for heading, line in zip(across, pairs, strict=True)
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


def _columns(heading: str, pairs: Sequence[Pair], decimals: int, differences: bool) -> list[list[str]]:
    """Ours, and where the paper has any figure, its and the difference. Each starts with its heading."""

    def column(heading: str, figures: Sequence[float | None], sign: str = "") -> list[str]:
        return [heading, *("-" if figure is None else f"{figure:{sign}.{decimals}f}" for figure in figures)]

    ours, theirs = zip(*pairs, strict=True)
    columns = [column(heading, ours)]
    if any(figure is not None for figure in theirs):
        columns.append(column("paper", theirs))
        if differences:
            columns.append(column("diff", [None if a is None or b is None else a - b for a, b in pairs], "+"))
    return columns
