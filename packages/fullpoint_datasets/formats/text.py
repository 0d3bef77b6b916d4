"""Delimited text as people save it. A regular file is read at once, and any other after tidying."""

import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import EXACT_IN_DOUBLE, Columns, are_whole, cloud_of, coordinate_names
from fullpoint_datasets.formats.scan import check_fits_in_memory, check_promise
from fullpoint_datasets.formats.text_layout import (
    FORMULA_MARKS,
    NAMING_CURE,
    Layout,
    find_layout,
    is_comment,
    is_number,
)
from fullpoint_datasets.formats.unnamed import name_columns

_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]


def read(path: Path) -> Cloud:
    layout = find_layout(path)
    columns = _read_regular(path, layout) or _read_aligned(path, layout)
    if not columns or layout.count not in (None, len(columns[0])):
        columns = _Tidied.of(path, layout).columns()
    check_fits_in_memory(path, len(columns[0]))
    return cloud_of(_named(columns, layout, path), path)


def _read_regular(path: Path, layout: Layout) -> list[np.ndarray] | None:
    """The columns, if the rows are numbers and nothing else."""
    if layout.is_aligned:
        return None
    try:
        with path.open("rb") as file:
            table = _parse(file, layout.delimiter, layout.decimal_mark, layout.first_row)
    except pa.ArrowInvalid:
        return None
    is_regular = all(_is_numeric(column) and not column.null_count for column in table.columns)
    return [_to_numpy(column) for column in table.columns] if is_regular else None


def _read_aligned(path: Path, layout: Layout) -> list[np.ndarray] | None:
    """The same for numbers with runs of blanks between them, which Arrow does not read."""
    if layout.delimiter != " ":
        return None
    from fullpoint_datasets.text_rows import parse_decimals  # Numba is slow to import

    rows = parse_decimals(_from_line(path, layout.first_row), layout.width)
    if not len(rows):
        try:
            rows = np.loadtxt(path, comments=None, skiprows=layout.first_row, ndmin=2, encoding="utf-8-sig")
        except ValueError:
            return None
        if np.fmax.reduce(rows, axis=None) >= EXACT_IN_DOUBLE:  # such as times in nanoseconds
            return None
    return [_narrowed(values) for values in rows.T]


def _from_line(path: Path, number: int) -> bytes:
    """All but so many first lines, however they end."""
    with path.open(encoding="latin-1", newline="") as lines, path.open("rb", buffering=0) as file:
        file.seek(sum(map(len, islice(lines, number))))
        return file.read()


@dataclass(frozen=True)
class _Tidied:
    """The rows without the blank lines, comments, counts and repeated names among them."""

    path: Path
    layout: Layout
    rows: list[str]
    line_numbers: list[int]

    @classmethod
    def of(cls, path: Path, layout: Layout) -> "_Tidied":
        rows, line_numbers, promised = [], [], layout.count
        filler = f'{layout.delimiter} \t\xa0"\x1a'
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
        for number, line in enumerate(lines[layout.first_row :], start=layout.first_row + 1):
            content = line.strip(filler)
            if not content or is_comment(line):
                continue
            if promised is not None and content.isdecimal():  # PTS has a count above each of its scans
                promised += int(content)
            elif content[0].isdigit() or layout.cells(line) != layout.names:
                rows.append(" ".join(line.split()) if layout.delimiter == " " else line)
                line_numbers.append(number)
        if promised is not None:
            check_promise(path, promised, len(rows))
            if promised < len(rows):
                raise InputError(
                    f"{path} counts {promised:,} points but has {len(rows):,}. Correct or delete the count."
                )
        return cls(path, layout, rows, line_numbers)

    def columns(self) -> list[np.ndarray]:
        try:
            table = _parse(io.BytesIO("\n".join([*self.rows, ""]).encode()), self.layout.delimiter)
        except pa.ArrowInvalid:
            self._refuse_ragged_rows()
            raise
        if len(table) != len(self.rows):
            raise self._error(next(i for i, row in enumerate(self.rows) if '"' in row), "Close its quotes")
        return [_to_numpy(self._as_numbers(column)) for column in table.columns]

    def _refuse_ragged_rows(self) -> None:
        widths = np.array([len(self.layout.cells(row)) for row in self.rows])
        usual = np.bincount(widths).argmax()
        for row in np.flatnonzero(widths != usual)[:1]:
            raise self._error(row, f"It has {widths[row]} values and the others {usual}. Mend or delete it")

    def _as_numbers(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Text stays text, but a column that is largely numbers must be so throughout."""
        if not pa.types.is_string(column.type):
            return column
        cells = pc.utf8_trim(column, ' \t\xa0"')
        if 2 * sum(is_number(cell or "") for cell in cells[:1000].to_pylist()) < min(len(cells), 1000):
            return cells
        if pc.any(pc.match_substring(cells, ",")).as_py():
            self._refuse_mixed_decimal_marks()
        numbers = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
        numbers = pc.if_else(pc.is_in(numbers, pa.array(_GAPS)), None, numbers)
        try:
            return numbers.cast(pa.float64())
        except pa.ArrowInvalid:
            for row, cell in enumerate(cells.to_pylist()):
                if cell not in (None, *_GAPS) and not is_number(cell):
                    raise self._error(row, f"{cell!r} is not a number. Mend or delete it") from None
            raise

    def _refuse_mixed_decimal_marks(self) -> None:
        for row, line in enumerate(self.rows):
            if "." in line and any("." in cell and is_number(cell) for cell in self.layout.cells(line)):
                raise self._error(
                    row,
                    "The file has numbers with points and with commas, so either could mark thousands. "
                    "Save them with one decimal mark and no other",
                )

    def _error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line_numbers[row]}: {self.rows[row][:80]!r}. {problem}.")


def _parse(file: BinaryIO, delimiter: str, decimal_mark: str = ".", first_row: int = 0) -> pa.Table:
    return pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(autogenerate_column_names=True, use_threads=False, skip_rows=first_row),
        pyarrow.csv.ParseOptions(delimiter=delimiter),
        pyarrow.csv.ConvertOptions(null_values=_GAPS, decimal_point=decimal_mark),
    )


def _is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """A gap among numbers is NaN."""
    if pa.types.is_null(column.type):
        return np.full(len(column), np.nan)
    if not _is_numeric(column):
        return np.array([_unguarded(cell or "") for cell in column.cast(pa.string()).to_pylist()])
    return _narrowed(column.to_numpy())


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Whole numbers as int32, which every format can store, even if they were written as 2.000."""
    if not are_whole(values[:100]):
        return values
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.int32)
    return narrow if (narrow == values).all() else values


def _named(columns: list[np.ndarray], layout: Layout, path: Path) -> Columns:
    if layout.names is None:
        columns = [values for values in columns if not _is_empty(values)]
        if layout.delimiter == "," and len(columns) >= 6 and all(v.dtype.kind == "i" for v in columns):
            raise InputError(f"{path}: the commas could be decimal marks or part the columns. {NAMING_CURE}.")
        named = name_columns(columns, path, NAMING_CURE)
    else:
        named = _named_by_header(columns, [_unguarded(name) for name in layout.names], path)
    for axis in coordinate_names(named) or []:
        if named[axis].dtype.kind == "U":
            cell = next((cell for cell in named[axis].tolist() if not is_number(cell)), "")
            raise InputError(
                f"{path} has {cell!r} as {axis}. Save coordinates as plain numbers, with no units "
                "or thousands marks, under a line that names the columns."
            )
    return named


def _named_by_header(columns: list[np.ndarray], names: list[str], path: Path) -> Columns:
    if any(names[len(columns) :]) or not all(map(_is_empty, columns[len(names) :])):
        raise InputError(
            f"{path} names {len(names)} columns ({', '.join(names)}) but its rows have {len(columns)}. "
            "Name each one; with decimal commas, put semicolons between the columns."
        )
    named = {}
    for place, (name, values) in enumerate(zip(names, columns, strict=False), start=1):
        if name in named:
            raise InputError(f"{path} has two columns called {name!r}. Rename one of them.")
        if name or not _is_empty(values):
            named[name or f"column_{place}"] = values
    return named


def _is_empty(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values).all())


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_MARKS) else cell
