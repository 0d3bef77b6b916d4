"""Writing CSV, with every digit that a number needs to come back the same."""

import csv
import io
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fullpoint_datasets.formats.table import Table
from fullpoint_datasets.formats.text_layout import FORMULA_MARKS


def write(table: Table, file: BinaryIO) -> None:
    for number, columns in enumerate(table.chunks()):
        if number == 0:
            header = io.StringIO()  # Arrow would quote every name, which some point-cloud programs keep
            csv.writer(header, lineterminator="\n").writerow(map(_guarded, columns))
            file.write(header.getvalue().encode())
        rows = pa.table({name: _cells(values) for name, values in columns.items()})
        pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))


def _cells(values: np.ndarray) -> np.ndarray | list[str]:
    return values if values.dtype.kind in "iuf" else [_guarded(cell) for cell in values.astype(str).tolist()]


def _guarded(text: str) -> str:
    """A spreadsheet would run it as a formula otherwise."""
    return f"'{text}" if text.startswith(FORMULA_MARKS) else text
