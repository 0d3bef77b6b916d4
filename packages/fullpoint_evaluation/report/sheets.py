"""A table laid out as cells of text, which HTML, Markdown and LaTeX then only have to print."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fullpoint_evaluation.comparison import Panel, Row, caveats
from fullpoint_evaluation.headings import heading_of
from fullpoint_evaluation.published import Figures, PublishedRow
from fullpoint_evaluation.tables import cell

_MOST_SIDE_BY_SIDE = 3  # with more figures, the paper's go on a line below ours
_WIDEST = 115  # characters of figures. A wider table is cut in two
_FACTS = ("Parameters", "Training", "Data", "Budget", "MLflow run")
_A_FACT_ALREADY = "million_parameters"

Role = Literal["label", "ours", "paper", "difference", "size", "fact", "warning"]


class Link(NamedTuple):
    text: str
    address: str


class Cell(NamedTuple):
    text: str
    role: Role
    links: tuple[Link, ...] = ()


class Line(NamedTuple):
    kind: Literal["run", "more", "cited"]  # `more` continues the run above
    cells: list[Cell]


class Grid(NamedTuple):
    headings: list[Cell]
    lines: list[Line]


@dataclass(frozen=True)
class Origin:
    """Where a row's figures came from."""

    parameters: int
    seconds: float  # of all its folds and seeds
    data: str
    budget: str
    runs: tuple[Link, ...]  # in MLflow


@dataclass(frozen=True)
class Sheet:
    name: str
    caveats: list[str]
    grids: list[Grid]


def sheet_of(
    panel: Panel, cited: Sequence[PublishedRow], origins: Mapping[str, Origin], budget: str, decimals: int
) -> Sheet:
    """The difference from the paper is shown only for a reproduction: complete data on the paper budget."""
    has_results = any(row.ours for row in panel.rows)
    warnings = caveats(panel.data, budget) if has_results else []
    layout = _Layout(panel, cited, origins, decimals, differences=has_results and not warnings)
    is_narrow = sum(key != _A_FACT_ALREADY for key in panel.columns) <= _MOST_SIDE_BY_SIDE
    return Sheet(panel.name, warnings, layout.side_by_side() if is_narrow else layout.stacked())


def duration(seconds: float) -> str:
    if seconds < 99.5:
        return f"{seconds:.{1 if seconds < 9.95 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5970 else f"{seconds / 3600:.1f} h"


@dataclass(frozen=True)
class _Layout:
    panel: Panel
    cited: Sequence[PublishedRow]
    origins: Mapping[str, Origin]
    decimals: int
    differences: bool

    def side_by_side(self) -> list[Grid]:
        columns = [(key, role) for key in self.panel.columns for role in self._roles(key)]
        names = {"paper": "paper", "difference": "diff."}
        headings = [Cell(names.get(role) or heading_of(key), role) for key, role in columns]
        facts = _fact_headings() if self._trained else []
        lines = []
        for row in self.panel.rows:
            figures = [self._cell(row, key, role) for key, role in columns]
            lines.append(Line("run", [Cell(row.label, "label"), *figures, *self._facts(row)[: len(facts)]]))
        for other in self.cited:
            figures = [
                self._published(other.figures if role == "paper" else {}, key) for key, role in columns
            ]
            blanks = [Cell("", "fact")] * len(facts)
            lines.append(Line("cited", [Cell(f"{other.label}, cited", "label"), *figures, *blanks]))
        return [Grid([Cell("", "label"), *headings, *facts], lines)]

    def stacked(self) -> list[Grid]:
        keys = self.panel.columns
        width = sum(max(5, *map(len, heading_of(key).split())) for key in keys)
        half = len(keys) // 2
        parts = [keys] if width <= _WIDEST else [keys[:half], keys[half:]]
        origins = [Line("run", [Cell(row.label, "label"), *self._facts(row)]) for row in self._trained]
        grids = [*map(self._stack, parts), Grid([Cell("", "label"), *_fact_headings()], origins)]
        return [grid for grid in grids if grid.lines]

    def _stack(self, keys: Sequence[str]) -> Grid:
        lines = [line for row in self.panel.rows for line in self._lines_of(row, keys)]
        for other in self.cited:
            figures = [self._published(other.figures, key) for key in keys]
            lines.append(Line("cited", [Cell(other.label, "label"), Cell("cited", "fact"), *figures]))
        return Grid(
            [Cell("", "label"), Cell("", "fact"), *(Cell(heading_of(key), "ours") for key in keys)], lines
        )

    @property
    def _trained(self) -> list[Row]:
        return [row for row in self.panel.rows if row.run in self.origins]

    def _roles(self, key: str) -> list[Role]:
        has_paper = any(key in row.paper for row in self.panel.rows)
        if has_paper and self.differences:
            return ["ours", "paper", "difference"]
        return ["ours", "paper"] if has_paper or any(key in row.figures for row in self.cited) else ["ours"]

    def _lines_of(self, row: Row, keys: Sequence[str]) -> Iterator[Line]:
        roles: list[Role] = ["ours", "paper", "difference"]
        for role in roles[: 1 if not row.paper else 3 if self.differences and row.ours else 2]:
            start = [Cell(row.label if role == "ours" else "", "label"), Cell(role, "fact")]
            figures = [self._cell(row, key, role) for key in keys]
            yield Line("run" if role == "ours" else "more", [*start, *figures])

    def _cell(self, row: Row, key: str, role: Role) -> Cell:
        if role == "paper":
            return self._published(row.paper, key)
        if key not in row.ours or (role == "difference" and key not in row.paper):
            return Cell("–", role)
        if role == "difference":
            return Cell(cell(row.ours[key] - row.paper[key], None, self.decimals, "+"), role)
        return Cell(cell(row.ours[key], row.spread.get(key), self.decimals), role)

    def _published(self, figures: Figures, key: str) -> Cell:
        """With every digit that was printed."""
        if key not in figures:
            return Cell("", "paper")
        return Cell(max(f"{figures[key]:.{self.decimals}f}", f"{figures[key]:g}", key=len), "paper")

    def _facts(self, row: Row) -> list[Cell]:
        if (origin := self.origins.get(row.run)) is None:
            return [Cell("", "fact")] * len(_FACTS)
        return [
            Cell(f"{origin.parameters:,}", "size"),
            Cell(duration(origin.seconds), "size"),
            Cell(origin.data, "warning" if caveats(origin.data, "paper") else "fact"),
            Cell(origin.budget, "warning" if caveats("complete", origin.budget) else "fact"),
            Cell(" ".join(run.text for run in origin.runs) or "–", "fact", origin.runs),
        ]


def _fact_headings() -> list[Cell]:
    return [Cell(name, "size" if place < 2 else "fact") for place, name in enumerate(_FACTS)]
