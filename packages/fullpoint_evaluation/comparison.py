"""Our figures beside the published ones."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fullpoint_evaluation.published import Figures, PublishedRow, PublishedTable


@dataclass(frozen=True)
class Measured:
    """What is known of one run."""

    figures: Figures  # with several seeds, their means
    data: str
    spread: Figures = field(default_factory=dict)  # standard deviations between the seeds
    seeds: int = 1

    def row(self, run: str, label: str, paper: Figures, columns: Sequence[str] | None = None) -> "Row":
        ours = {key: self.figures[key] for key in columns or self.figures if key in self.figures}
        spread = {key: self.spread[key] for key in ours if key in self.spread}
        return Row(run, label, ours, paper, spread, self.seeds)


@dataclass(frozen=True)
class Row:
    run: str
    label: str
    ours: Figures
    paper: Figures
    spread: Figures = field(default_factory=dict)
    seeds: int = 1


@dataclass(frozen=True)
class Panel:
    name: str
    data: str  # the least real kind among its runs
    columns: tuple[str, ...]
    rows: tuple[Row, ...]


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    source: str
    budget: str
    panels: tuple[Panel, ...]
    notes: tuple[str, ...]
    decimals: int = 1

    @property
    def data(self) -> str:
        return least_real(panel.data for panel in self.panels)


def compare(published: PublishedTable, runs: Mapping[str, Measured], budget: str) -> Table:
    """Published rows without a run are left out, and runs without a published row come last."""
    panels = [_panel(panel.name, panel.columns, panel.runs, runs) for panel in published.panels]
    placed = {run for panel in published.panels for run in panel.runs}
    others = {run: PublishedRow(run, {}) for run in runs if run not in placed}
    wanted = [column for panel in published.panels for column in panel.columns]
    present = [figure for run in others for figure in runs[run].figures]
    columns = [figure for figure in wanted if figure in present] or [f for f in present if "/" not in f]
    panels.append(_panel("Other runs" if placed else "", list(dict.fromkeys(columns)), others, runs))
    return Table(
        title=published.title,
        source=published.source,
        budget=budget,
        panels=tuple(panel for panel in panels if panel.rows),
        notes=(published.legend, *notes_on_seeds([row for panel in panels for row in panel.rows])),
        decimals=published.decimals,
    )


def notes_on_seeds(rows: Sequence[Row]) -> list[str]:
    counts = {row.seeds for row in rows}
    if counts <= {1}:
        return []
    each = ", ".join(f"{row.seeds} for {row.label}" for row in rows)
    over = f"{max(counts)} seeds" if len(counts) == 1 else f"seeds: {each}"
    return [f"Mean ± sample standard deviation over {over}."]


def least_real(kinds: Iterable[str]) -> str:
    return min(kinds, key=lambda kind: (kind == "complete", kind != "generated"), default="complete")


def caveats(data: str, budget: str) -> list[str]:
    """Why a result is not a reproduction."""
    reasons = []
    if data != "complete":
        reasons.append(f"{data.upper()} DATA, not the {'whole ' * (data == 'partial')}benchmark")
    if budget != "paper":
        reasons.append(f"SHORT TRAINING on the {budget} budget, not the paper's recipe")
    return reasons


def _panel(
    name: str, columns: Sequence[str], published: Mapping[str, PublishedRow], runs: Mapping[str, Measured]
) -> Panel:
    rows, kinds = [], []
    for key, row in published.items():
        if measured := _measured(key, runs):
            rows.append(measured.row(key, row.label, row.figures, columns))
            kinds.append(measured.data)
    return Panel(name, least_real(kinds), tuple(columns), tuple(rows))


def _measured(key: str, runs: Mapping[str, Measured]) -> Measured | None:
    """Of a run, or of the difference `one - other`."""
    if " - " not in key:
        return runs.get(key)
    one, other = map(runs.get, key.split(" - "))
    if not one or not other:
        return None
    shared = one.figures.keys() & other.figures.keys()
    differences = {figure: one.figures[figure] - other.figures[figure] for figure in shared}
    # The two runs vary independently, so their variances add.
    spread = {
        key: math.hypot(one.spread[key], other.spread[key]) for key in one.spread if key in other.spread
    }
    return Measured(differences, least_real([one.data, other.data]), spread, min(one.seeds, other.seeds))
