"""Text whose rows are `x y z r g b`: Arrow parses clean files, and a line-by-line pass mends the rest."""

import codecs
import math
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fullpoint_core.errors import InputError

_COLUMNS = ["x", "y", "z", "r", "g", "b"]
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_EXPECTED = "Rows must be x y z r g b, separated by spaces, with decimal points and colours from 0 to 255"

# Stray damage touches a row or two. More than this is another format, and its survivors cannot be trusted.
_FEW_ROWS = 3
_SMALL_SHARE = 0.001


def read_rows(path: Path) -> tuple[np.ndarray, list[str]]:
    """The (N, 6) float64 rows, and a note such as "line 7: dropped ..." for each row that was not clean."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Restore it from the archive.") from None
    rows = _parse_clean(data)
    notes: list[str] = []
    if rows is None:
        rows, notes = _parse_dirty(data, path)
    colours = rows[:, 3:]
    if colours.max() <= 1 and (colours % 1).any():
        raise InputError(f"{path} has colours from 0 to 1. {_EXPECTED}.")
    return rows, notes


def format_rows(xyz: np.ndarray, colours: np.ndarray) -> bytes:
    """Rows as S3DIS writes them: coordinates to three decimals, and whole colours from 0 to 255."""
    columns = [pa.array(column).cast(pa.decimal128(18, 3)) for column in xyz.T] + list(colours.T)
    text = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns, _COLUMNS), text, csv.WriteOptions(include_header=False, delimiter=" "))
    return text.getvalue().to_pybytes()


def _parse_clean(data: bytes) -> np.ndarray | None:
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=_COLUMNS, use_threads=False),  # callers read several files at once
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=dict.fromkeys(_COLUMNS, pa.float64()), null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows == 0:
        return None
    # Tensors, unlike columns, convert to NumPy without importing pandas.
    rows = np.concatenate([batch.to_tensor(row_major=False).to_numpy() for batch in table.to_batches()])
    valid = np.isfinite(rows[:, :3]).all() and 0 <= rows[:, 3:].min() <= rows[:, 3:].max() <= 255
    return rows if valid else None


def _parse_dirty(data: bytes, path: Path) -> tuple[np.ndarray, list[str]]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16 text. Save it as UTF-8.")
    rows, notes, dropped = [], [], []
    for number, line in enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), start=1):
        spaced, control_bytes = _CONTROL_BYTE.subn(b" ", line)
        if row := _six_numbers(spaced):
            rows.append(row)
            if control_bytes:
                notes.append(f"line {number}: read a control byte as a space in {_quoted(line)}")
        elif line.strip():
            dropped.append(f"line {number} is {_quoted(line)}")
            notes.append(f"line {number}: dropped {_quoted(line)}, which is not x y z r g b")
    if not rows and not dropped:
        raise InputError(f"{path} is empty. Restore it from the archive, or delete it.")
    if not rows or len(dropped) > max(_FEW_ROWS, _SMALL_SHARE * len(rows)):
        total = len(rows) + len(dropped)
        raise InputError(f"{path}: {len(dropped)} of {total} rows are unreadable; {dropped[0]}. {_EXPECTED}.")
    return np.array(rows), notes


def _six_numbers(line: bytes) -> tuple[float, ...] | None:
    try:
        x, y, z, r, g, b = map(float, line.split())
    except ValueError:
        return None
    valid = math.isfinite(x + y + z) and 0 <= r <= 255 and 0 <= g <= 255 and 0 <= b <= 255
    return (x, y, z, r, g, b) if valid else None


def _quoted(line: bytes) -> str:
    return repr(line[:80]).removeprefix("b")
