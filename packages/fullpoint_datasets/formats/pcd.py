"""The Point Cloud Library's PCD files, in all three encodings."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS, Columns, cloud_of, columns_of
from fullpoint_datasets.formats.records import (
    bytes_left,
    check_no_more_rows,
    header_lines,
    read_ascii,
    read_binary,
)
from fullpoint_datasets.formats.scan import check_fits_in_memory, check_promise
from fullpoint_datasets.formats.table import Table

_PADDING = "padding "  # starts our names for the fields called "_"; no real name has a space
_LZF_BEST_RATIO = 88


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = _read_header(file)
        layout = _layout(header)
        points = int(header["POINTS"][0]) if "POINTS" in header else np.prod(_shape(header)).item()
        encoding = header["DATA"][0].lower()
        if encoding == "binary_compressed":
            columns = _read_compressed(file, layout, points, path)
        else:
            read_records = {"ascii": read_ascii, "binary": read_binary}[encoding]
            columns = columns_of(read_records(file, layout, points, path))
        if encoding == "ascii":
            check_no_more_rows(file, points, path)
    return cloud_of({name: columns[name] for name in columns if not name.startswith(_PADDING)}, path)


def write(table: Table, file: BinaryIO) -> None:
    for number, columns in enumerate(table.chunks()):
        records = table.packed(_with_packed_colours(columns))
        if number == 0:
            file.writelines(f"{line}\n".encode() for line in _header(table, records))
        file.write(records.tobytes())


def _read_header(file: BinaryIO) -> dict[str, list[str]]:
    return {keyword.upper(): words for keyword, *words in header_lines(file, last="DATA")}


def _shape(header: dict[str, list[str]]) -> tuple[int, int]:
    return int(header.get("WIDTH", ["0"])[0]), int(header.get("HEIGHT", ["1"])[0])


def _layout(header: dict[str, list[str]]) -> np.dtype:
    names = [f"{_PADDING}{place}" if name == "_" else name for place, name in enumerate(header["FIELDS"])]
    types = [f"<{kind.lower()}{size}" for kind, size in zip(header["TYPE"], header["SIZE"], strict=True)]
    shapes = [() if count == "1" else (int(count),) for count in header.get("COUNT", ["1"] * len(names))]
    return np.dtype(list(zip(names, types, shapes, strict=True)))


def _read_compressed(file: BinaryIO, layout: np.dtype, points: int, path: Path) -> Columns:
    """Inside the compression, the fields lie one after another."""
    stored, size = struct.unpack("<II", file.read(8))
    check_promise(path, stored, bytes_left(file), "bytes")
    check_promise(path, size, stored * _LZF_BEST_RATIO, "bytes")
    check_fits_in_memory(path, points)
    data = (lzf.decompress(file.read(stored), size) if size else None) or b""
    names = layout.names or ()
    if len(data) != points * layout.itemsize:  # PCL leaves the padding out
        names = tuple(name for name in names if not name.startswith(_PADDING))
    check_promise(path, points, len(data) // sum(layout[name].itemsize for name in names))
    columns, start = {}, 0
    for name in names:
        columns[name] = np.frombuffer(data, layout[name], points, start)
        start += columns[name].nbytes
    return columns


def _with_packed_colours(columns: Columns) -> Columns:
    """Sixteen-bit colours do not fit PCL's packed field, and stay as three fields."""
    if not all(name in columns and columns[name].dtype == np.uint8 for name in CHANNELS):
        return columns
    red, green, blue = (columns.pop(name).astype(np.uint32) for name in CHANNELS)
    return columns | {"rgb": (red << 16 | green << 8 | blue).view(np.float32)}


def _header(table: Table, records: np.ndarray) -> Iterator[str]:
    original = {}
    if table.source and table.source.path.suffix.lower() == ".pcd":
        with table.source.path.open("rb") as file:
            original = _read_header(file)  # for the rows of a depth image, and the sensor's pose
    width, height = _shape(original)
    if width * height != table.points:
        width, height = table.points, 1
    columns = columns_of(records)
    yield "VERSION 0.7"
    yield "FIELDS " + " ".join(columns)
    yield "SIZE " + " ".join(str(values.itemsize) for values in columns.values())
    yield "TYPE " + " ".join(values.dtype.kind.upper() for values in columns.values())
    yield "COUNT" + " 1" * len(columns)
    yield from (f"WIDTH {width}", f"HEIGHT {height}")
    yield "VIEWPOINT " + " ".join(original.get("VIEWPOINT", ["0 0 0 1 0 0 0"]))
    yield from (f"POINTS {table.points}", "DATA binary")
