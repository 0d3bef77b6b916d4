"""The papers' tables, one file for each stage. docs/tables.md describes the files.

Roman numbers are tables of "Full Point Encoding for Local Feature Aggregation in 3D Point Clouds".
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).parent

Figures = dict[str, float]  # a class's figure is under a key like `iou/wall`


@dataclass(frozen=True)
class PublishedRow:
    label: str
    figures: Figures


@dataclass(frozen=True)
class PublishedPanel:
    name: str
    columns: tuple[str, ...]
    runs: dict[str, PublishedRow]  # rows that are trained here, by their run
    cited: tuple[PublishedRow, ...]  # other people's methods


@dataclass(frozen=True)
class PublishedTable:
    title: str
    source: str = ""
    legend: str = "In percent."
    decimals: int = 1
    panels: tuple[PublishedPanel, ...] = ()
    remarks: tuple[str, ...] = ()  # misprints, and how the table was read


def published_table(stage: str) -> PublishedTable:
    """A stage that is not from the papers has a table without rows."""
    path = FOLDER / f"{stage}.yaml"
    if not path.is_file():
        return PublishedTable(title=stage)
    table = yaml.safe_load(path.read_bytes())
    panels = tuple(map(_panel, table.pop("panels")))
    return PublishedTable(panels=panels, remarks=tuple(table.pop("remarks", ())), **table)


def _panel(panel: dict[str, Any]) -> PublishedPanel:
    columns = (*panel["columns"], *(f"iou/{name}" for name in panel.get("classes", ())))

    def row(label: str, *figures: float | None) -> PublishedRow:
        pairs = zip(columns, figures, strict=False)  # gaps at the end are left off
        return PublishedRow(label, {column: figure for column, figure in pairs if figure is not None})

    return PublishedPanel(
        name=panel.get("name", ""),
        columns=columns,
        runs={run: row(*cells) for run, cells in panel["runs"].items()},
        cited=tuple(row(*cells) for cells in panel.get("cited", ())),
    )
