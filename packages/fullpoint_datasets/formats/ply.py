"""The vertices of PLY files. NumPy reads them: mesh libraries drop or reorder points and their fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import EXACT_IN_DOUBLE, cloud_of, columns_of
from fullpoint_datasets.formats.records import check_no_more_rows, header_lines, read_ascii, read_binary
from fullpoint_datasets.formats.table import Table

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2"}
_TYPES |= {"int": "i4", "uint": "u4", "float": "f4", "double": "f8"}
_TYPE_NAMES = {code: name for name, code in _TYPES.items()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)  # the words after "property"

    def layout(self, encoding: str, path: Path) -> np.dtype:
        if any(words[0] == "list" for words in self.properties):
            raise InputError(f"{path} has lists in or before its vertices. Export it as a plain point cloud.")
        layout = np.dtype([(" ".join(name), _TYPES.get(kind, kind)) for kind, *name in self.properties])
        return layout.newbyteorder(_BYTE_ORDERS[encoding])  # type: ignore[arg-type]


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        encoding, elements = _read_header(file)
        for place, element in enumerate(elements, start=1):
            if element.name == "vertex":
                read_records = read_ascii if encoding == "ascii" else read_binary
                records = read_records(file, element.layout(encoding, path), element.count, path)
                if encoding == "ascii" and not any(later.count for later in elements[place:]):
                    check_no_more_rows(file, element.count, path)
                return cloud_of(columns_of(records), path)
            if encoding == "ascii":
                next(islice(file, element.count, element.count), None)
            else:
                file.seek(element.count * element.layout(encoding, path).itemsize, 1)
    raise InputError(f"{path} has no vertex element. Export it as a point cloud.")


def write(table: Table, file: BinaryIO) -> None:
    for number, columns in enumerate(table.chunks()):
        records = table.packed({name: _in_ply_type(columns[name], name, table.out) for name in columns})
        if number == 0:
            file.writelines(f"{line}\n".encode() for line in _header(table, records))
        file.write(records.tobytes())


def _read_header(file: BinaryIO) -> tuple[str, list[_Element]]:
    lines = header_lines(file, last="end_header")
    if next(lines)[0].lower() != "ply":
        raise ValueError("it does not start with ply")
    encoding, elements = "", []
    for keyword, *words in lines:
        if keyword == "format":
            encoding = words[0]
        elif keyword == "element":
            elements.append(_Element(words[0], int(words[1])))
        elif keyword == "property":
            elements[-1].properties.append(words)
    if encoding not in _BYTE_ORDERS:
        raise ValueError(f"its format is {encoding!r}")
    return encoding, elements


def _header(table: Table, records: np.ndarray) -> Iterator[str]:
    yield from ("ply", "format binary_little_endian 1.0")
    if table.source and table.source.crs:
        yield f"comment coordinate system: {' '.join(table.source.crs.split())}"
    yield f"element vertex {table.points}"
    for name, values in columns_of(records).items():
        yield f"property {_TYPE_NAMES[values.dtype.str[1:]]} {name}"
    yield "end_header"


def _in_ply_type(values: np.ndarray, name: str, out: Path) -> np.ndarray:
    """PLY has no 64-bit integers."""
    if values.dtype.str[1:] not in ("i8", "u8"):
        return values
    if max(-int(values.min(initial=0)), int(values.max(initial=0))) > EXACT_IN_DOUBLE:
        raise InputError(f"{out}: PLY would round the large integers in {name!r}. Write LAS, PCD or CSV.")
    return values.astype(np.float64)
