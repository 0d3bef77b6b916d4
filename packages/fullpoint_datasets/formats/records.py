"""What PLY and PCD share: a header of words, then a promised number of records."""

import mmap
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.scan import check_fits_in_memory, check_promise

_MOST_HEADER_BYTES = 1_000_000


def header_lines(file: BinaryIO, last: str) -> Iterator[list[str]]:
    """The words of each line that has any, up to and with the line whose first word is `last`."""
    while file.tell() < _MOST_HEADER_BYTES and (line := file.readline(_MOST_HEADER_BYTES)):
        if words := line.decode("utf-8-sig", errors="replace").split():
            yield words
            if words[0].lower() == last.lower():
                return
    raise ValueError(f"its header has no {last} line")


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def read_binary(file: BinaryIO, layout: np.dtype, count: int, path: Path) -> np.ndarray:
    """A read-only view of the file, so that its columns are copied once."""
    check_promise(path, count, bytes_left(file) // layout.itemsize)
    check_fits_in_memory(path, count)
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), layout, count, file.tell())


def read_ascii(file: BinaryIO, layout: np.dtype, count: int, path: Path) -> np.ndarray:
    shortest_row = 2 * len(layout.names or ())  # a digit and a space for each number
    check_promise(path, count, (bytes_left(file) + 1) // shortest_row)
    check_fits_in_memory(path, count)
    # Programs print more digits than "float" holds, and georeferenced coordinates need them.
    # They also print whole numbers as 255.000, so those are read as floats too, where that is exact.
    parsed, kept = [], []
    for name in layout.names or ():
        stated, shape = layout[name].base, layout[name].shape
        parsed.append((name, stated if stated.itemsize == 8 else np.float64, shape))
        kept.append((name, np.float64 if stated.kind == "f" else stated, shape))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about blank lines, or no rows
        numbers = np.loadtxt(file, parsed, max_rows=count, ndmin=1)
    with np.errstate(invalid="ignore"):
        records = numbers.astype(kept)
    for name in layout.names or ():
        if not np.array_equal(records[name], numbers[name], equal_nan=True):
            raise ValueError(f"{name!r} has values that are not {layout[name].base}")
    check_promise(path, count, len(records))
    return records


def check_no_more_rows(file: BinaryIO, count: int, path: Path) -> None:
    """Rows that were added without a change to the header would be lost."""
    if more := sum(1 for line in file if line.strip(b" \t\r\n\0\x1a")):
        raise InputError(f"{path} counts {count:,} points but has {count + more:,}. Correct the count.")
