"""What PLY and PCD share: a header of words, then a promised number of records."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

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
    check_promise(path, count, bytes_left(file) // layout.itemsize)
    check_fits_in_memory(path, count)
    return np.fromfile(file, layout, count)


def read_ascii(file: BinaryIO, layout: np.dtype, count: int, path: Path) -> np.ndarray:
    shortest_row = 2 * len(layout.names or ())  # a digit and a space for each number
    check_promise(path, count, (bytes_left(file) + 1) // shortest_row)
    check_fits_in_memory(path, count)
    # Programs print more digits than "float" holds, and georeferenced coordinates need them.
    wide = [
        (name, "f8" if layout[name].base.kind == "f" else layout[name].base, layout[name].shape)
        for name in layout.names or ()
    ]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about blank lines, or no rows
        records = np.loadtxt(file, wide, max_rows=count, ndmin=1)
    check_promise(path, count, len(records))
    return records
