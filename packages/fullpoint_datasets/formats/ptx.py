"""Leica's PTX: one or more scans, each a grid of points under the matrix that places it."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS, Columns, cloud_of, stacked
from fullpoint_datasets.formats.scan import check_fits_in_memory, check_promise

_NAMES = (*"xyz", "intensity", *CHANNELS)
_SHORTEST_ROW = len("0 0 0\n")


def read(path: Path) -> Cloud:
    scans: list[Columns] = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.replace(",", ".") for line in file if not line.isspace())
        for columns in lines:
            points = int(columns) * int(next(lines, ""))
            check_promise(path, points, path.stat().st_size // _SHORTEST_ROW)
            check_fits_in_memory(path, points + sum(len(scan["x"]) for scan in scans))
            scans.append(_read_scan(lines, points, path))
    if not scans:
        raise ValueError("it is empty")
    return cloud_of(stacked(scans), path)


def _read_scan(lines: Iterator[str], points: int, path: Path) -> Columns:
    # The first four lines, the scanner's position and axes, say the same as the matrix.
    matrix = np.array([line.split() for line in islice(lines, 4, 8)], np.float64).reshape(4, 4)
    body = islice(lines, points)
    first = next(body, None)
    rows = np.loadtxt(chain([first], body), ndmin=2) if first else np.empty((0, 3))
    check_promise(path, points, len(rows))
    if rows.shape[1] not in (3, 4, 7):
        raise ValueError(f"its rows have {rows.shape[1]} values, not x y z intensity, with or without r g b")
    missing = ~rows[:, :3].any(axis=1)  # a beam that did not return is written as 0 0 0
    rows[:, :3] = rows[:, :3] @ matrix[:3, :3] + matrix[3, :3]
    rows[missing, :3] = np.nan
    return dict(zip(_NAMES, rows.T, strict=False))
