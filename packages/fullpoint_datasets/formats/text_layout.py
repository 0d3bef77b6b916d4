"""How a text file is laid out: its delimiter, and the titles, names and count above its rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.fields import coordinate_names

_SAMPLE_CHARACTERS = 32_768
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet runs a cell that starts with one
NAMING_CURE = "Add a first line that names them, such as x y z red green blue label"

_DELIMITERS = (";", "\t", "|", ",", " ")  # a space stands for any run of blanks; ties go to the first
_COMMENT = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's #N/A or #DIV/0!
_NUMBER = re.compile(r"[-−+]?(\d+([.,]\d+|\.)?|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int  # how many lines lie above it
    width: int  # how many cells most rows have
    names: list[str] | None
    count: int | None  # how many points a line above the rows promises
    decimal_mark: str  # this and the next are how the first rows look; later ones may differ
    is_aligned: bool  # whether they have more blanks than one between numbers

    def cells(self, line: str) -> list[str]:
        return _cells(line, self.delimiter)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def starts_with_points(path: Path) -> bool:
    """Whether this is a scan and not a note. It is lenient, so that a bad scan is reported, not skipped."""
    lines = _sample(path).replace("\0", "").splitlines()  # NULs come with UTF-16
    rows = [words for line in lines if (words := re.findall(r'[^\s,;|"\ufffd]+', line))]
    numeric = sum(sum(map(is_number, words)) >= 3 for words in rows)
    return numeric > 0 and numeric >= len(rows) / 2


def find_layout(path: Path) -> Layout:
    lines = _sample(path).split("\n")
    if lines[0].lower().startswith("ncols"):
        raise InputError(f"{path} is a grid of heights, not points. Convert it: gdal_translate -of XYZ.")
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(lines, delimiter))
    rows = [[] if is_comment(line) else _cells(line, delimiter) for line in lines]
    widths = Counter(len(row) for row in rows if _numbers_in(row) >= 3)
    if not widths:
        raise InputError(
            f"{path} has no rows of x, y and z. Save UTF-8 text with a point on each line, "
            "and spaces, tabs, commas or semicolons between the numbers."
        )
    ((width, _),) = widths.most_common(1)
    first_row = next(number for number, row in enumerate(rows) if _is_meant_as_point(row, width))
    above = [filled for row in rows[:first_row] if (filled := [cell for cell in row if cell])]
    count = next((int(row[0]) for row in above if len(row) == 1 and row[0].isdecimal()), None)
    names = _find_names(lines[:first_row], delimiter)
    if names is None and any(len(row) == width for row in above):
        words = next(row for row in above if len(row) == width)
        raise InputError(
            f"{path} starts with {' '.join(words)!r}, which could be a title or the names of its columns. "
            "Call the coordinates x, y and z, or put # before a title."
        )
    if names is None and rows[first_row] == list(map(str, range(width))) and "." in "".join(lines):
        raise InputError(
            f"{path} starts with {' '.join(rows[first_row])!r}, which could be a point or the numbers that "
            "pandas gives to columns. Put their names in its place, or above it."
        )
    body = "\n".join(lines[first_row:])
    decimal_mark = "," if delimiter != "," and "," in body and "." not in body else "."
    is_aligned = delimiter == " " and lines[first_row] != " ".join(lines[first_row].split())
    return Layout(delimiter, first_row, width, names, count, decimal_mark, is_aligned)


def _sample(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_SAMPLE_CHARACTERS)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        if '"' not in line:
            return line.split()
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _numbers_in(cells: list[str]) -> int:
    return len(list(filter(_NUMBER.fullmatch, cells)))


def _fit(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How well a delimiter reads some of the lines: the points that it finds, then their numbers."""
    rows = [_cells(line, delimiter) for line in lines[:: len(lines) // 50 + 1]]
    points = [row for row in rows if _numbers_in(row) >= 3]
    return len(points), sum(map(_numbers_in, points))


def _is_meant_as_point(cells: list[str], width: int) -> bool:
    """A damaged first row counts too, so that it is reported rather than passed over as a title."""
    numbers = _numbers_in(cells)
    return (numbers >= 3 and len(cells) == width) or (numbers >= 2 and 2 * numbers > sum(map(bool, cells)))


def _find_names(lines: list[str], delimiter: str) -> list[str] | None:
    for line in reversed(lines):
        for separator in (delimiter, ",", " "):  # np.savetxt writes a header just as it was typed
            names = _cells(line.strip(" ").lstrip("#/% "), separator)
            if coordinate_names(names):
                return names
    return None
