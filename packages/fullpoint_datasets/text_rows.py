"""Text whose rows are numbers: a compiled pass reads clean files, and slower ones mend or refuse the rest."""

import codecs
import math
import re
from contextlib import suppress
from itertools import islice

import numba
import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.sources import RawPath, read

_SPACE, _TAB, _COMMA, _RETURN, _NEWLINE, _MINUS, _POINT, _ZERO, _NINE = b" \t,\r\n-.09"
_ALL_ROWS = 2**62
_TO_SPACES = bytes.maketrans(b",;", b"  ")
_EXACT_DIGITS = 15  # so many fit a float64, and one division then rounds exactly as `float` does
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_EXACT_DIGITS + 1)])
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_EXPECTED = "Rows must be x y z r g b, separated by spaces, with decimal points and colours from 0 to 255"

# Stray damage touches a row or two. More than this is another format, and its survivors cannot be trusted.
_FEW_ROWS = 3
_SMALL_SHARE = 0.001


def read_rows(path: RawPath) -> tuple[np.ndarray, list[str]]:
    """The (N, 6) float64 rows x y z r g b, and a note such as "line 7: dropped ..." for each dirty row."""
    data = read(path)
    rows = _parse_clean(_ended(data), 6, _ALL_ROWS, _TAB, 3)
    notes: list[str] = []
    if len(rows) == 0:
        rows, notes = _parse_dirty(data, path)
    if all(channel.max() <= 1 for channel in rows.T[3:]) and (rows[:, 3:] % 1).any():
        raise InputError(f"{path} has colours from 0 to 1. {_EXPECTED}.")
    return rows, notes


def parse_table(
    data: bytes, path: RawPath, columns: str, *, most_rows: int = _ALL_ROWS, first_line: int = 1
) -> np.ndarray:
    """The float64 rows of text whose `columns` are, say, "x y z". One bad row refuses the file."""
    width = len(columns.split())
    separator = _COMMA if b"," in data[:200] else _TAB
    rows = _parse_clean(_ended(data), width, most_rows, separator, width)
    if len(rows):
        return rows

    _refuse_utf16(data, path)
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
    filled = ((number, line.translate(_TO_SPACES)) for number, line in enumerate(lines))
    wanted = dict(islice(((number, line) for number, line in filled if line.strip()), most_rows))
    if not wanted:
        raise InputError(f"{path} has no rows of {columns}. Restore it from the archive.")
    if (table := _finite_table(list(wanted.values()), width)) is not None:
        return table
    bad = next(number for number, line in wanted.items() if _finite_table([line], width) is None)
    raise InputError(
        f"{path}, line {first_line + bad}, is {_quoted(lines[bad])}. "
        f"Rows must be {columns}, as finite numbers with decimal points. Restore it from the archive."
    )


def parse_decimals(data: bytes, width: int) -> np.ndarray:
    """The float64 rows, or none unless every one is `width` plain decimals with blanks between them."""
    return _parse_clean(_ended(data), width, _ALL_ROWS, _TAB, width)


def _ended(data: bytes) -> np.ndarray:
    return np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)


def _finite_table(lines: list[bytes], width: int) -> np.ndarray | None:
    with suppress(ValueError):
        table = np.loadtxt(lines, comments=None, ndmin=2)
        if table.shape[1] == width and np.isfinite(table).all():
            return table
    return None


@numba.njit(cache=True, nogil=True)
def _parse_clean(
    text: np.ndarray, width: int, most_rows: int, separator: int, first_colour: int
) -> np.ndarray:
    """The rows of text that ends in a newline, or none unless it is all valid rows of plain decimals.

    Spaces always separate. Arrow and pandas are general parsers, and several times slower.
    """
    # A number takes two bytes or more. Unused pages are never touched.
    rows = np.empty((min(len(text) // (2 * width) + 1, most_rows), width))
    row = column = 0
    sign, mantissa, digits, point = 1, 0, 0, -1  # of the number being read; `point` digits precede its point
    for byte in text:
        if _ZERO <= byte <= _NINE:
            mantissa, digits = 10 * mantissa + (byte - _ZERO), digits + 1
        elif byte == _POINT and digits > 0 and point < 0:
            point = digits
        elif byte == _MINUS and digits == 0 and sign > 0:
            sign = -1
        else:
            if 0 < digits <= _EXACT_DIGITS and column < width:
                value = sign * (mantissa / _POWERS_OF_TEN[0 if point < 0 else digits - point])
                if column >= first_colour and not 0 <= value <= 255:
                    break
                rows[row, column] = value
                column += 1
                sign, mantissa, digits, point = 1, 0, 0, -1
            elif digits > 0 or sign < 0:
                break
            if byte == _SPACE or byte == separator:  # noqa: SIM109 (`in` compiles to a loop)
                continue
            if (byte != _NEWLINE and byte != _RETURN) or 0 < column < width:
                break
            row, column = row + (column > 0), 0
            if row == most_rows:
                return rows
    else:
        return rows[:row]
    return rows[:0]


def _parse_dirty(data: bytes, path: RawPath) -> tuple[np.ndarray, list[str]]:
    _refuse_utf16(data, path)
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


def _refuse_utf16(data: bytes, path: RawPath) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16 text. Save it as UTF-8.")


def _six_numbers(line: bytes) -> tuple[float, ...] | None:
    try:
        x, y, z, r, g, b = map(float, line.split())
    except ValueError:
        return None
    valid = math.isfinite(x + y + z) and 0 <= r <= 255 and 0 <= g <= 255 and 0 <= b <= 255
    return (x, y, z, r, g, b) if valid else None


def _quoted(line: bytes) -> str:
    return repr(line[:80]).removeprefix("b")
