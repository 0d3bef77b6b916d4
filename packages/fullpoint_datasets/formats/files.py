"""Finding, reading and writing scans in any format."""

import math
import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import Columns, find_field
from fullpoint_datasets.formats.output import writing
from fullpoint_datasets.formats.scan import MOST_BYTES_IN_MEMORY, Scan, reading
from fullpoint_datasets.formats.table import Table
from fullpoint_datasets.formats.text_layout import starts_with_points
from fullpoint_datasets.formats.velodyne import starts_with_rows
from fullpoint_datasets.spill import Spill

__all__ = [
    *("READABLE", "WRITABLE", "Scan", "find_field", "find_scans"),
    *("highest_class_code", "is_las", "open_scan", "read", "write", "write_with_fields"),
]

_LAS = (".las", ".laz")
_READER_OF = {
    **dict.fromkeys(_LAS, "las"),
    ".ply": "ply",
    ".pcd": "pcd",
    ".e57": "e57",
    **dict.fromkeys((".npy", ".npz"), "arrays"),
    ".ptx": "ptx",
    ".bin": "velodyne",
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".pts", ".csv", ".tsv", ".txt", ".asc"), "text"),
}
_TABLE_WRITER_OF = {".ply": "ply", ".pcd": "pcd", ".csv": "csv_writing"}
READABLE = tuple(_READER_OF)
WRITABLE = (*_LAS, *_TABLE_WRITER_OF)

_TEST_OF_SHARED_SUFFIX = {
    **dict.fromkeys((".txt", ".csv", ".tsv", ".asc"), starts_with_points),
    ".bin": starts_with_rows,
}


def read(path: str | os.PathLike[str]) -> Cloud:
    """A whole scan, in file order, with any points that are not finite."""
    path = Path(path)
    suffix = _suffix(path, READABLE)
    with reading(path):
        if suffix not in _LAS and path.stat().st_size > MOST_BYTES_IN_MEMORY:
            raise InputError(
                f"{path} is larger than the {MOST_BYTES_IN_MEMORY / 1e9:g} GB that are read into memory. "
                "Split it, or use LAS or LAZ, which the commands read in chunks."
            )
        return _module(_READER_OF[suffix]).read(path)


def open_scan(path: str | os.PathLike[str], spill: Spill | None = None) -> Scan:
    """Of LAS and LAZ this reads only the header. Other formats are read whole, as one chunk.

    With a `spill`, a LAZ file is decompressed once, however often its chunks are read.
    """
    path = Path(path)
    with reading(path):
        if _suffix(path, READABLE) in _LAS:
            return _module("las").open_scan(path, spill)
        status = path.stat()
    version = (status.st_ino, status.st_size, status.st_mtime_ns)
    cloud = _read_or_recall(path, version)
    return Scan(path, len(cloud), tuple(cloud.fields), lambda: iter([_read_or_recall(path, version)]))


def find_scans(folder: str | os.PathLike[str]) -> list[Path]:
    """The scans in a folder and below, sorted, without hidden files or notes such as a README.txt."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the scans.")
    return sorted(path for path in _visible_files(folder, set()) if _is_scan(path))


def write(cloud: Cloud, out: str | os.PathLike[str]) -> None:
    """Save a cloud in the format of `out`'s suffix."""
    out = Path(out)
    suffix = _suffix(out, WRITABLE)
    cloud = Cloud(cloud.xyz, cloud.rgb, _storable(cloud.fields))
    with writing(out) as file:
        if suffix in _LAS:
            _module("las_writing").write_cloud(cloud, file, out)
        else:
            _module(_TABLE_WRITER_OF[suffix]).write(Table(out, len(cloud), lambda: iter([cloud])), file)


def write_with_fields(
    scan: Scan,
    out: str | os.PathLike[str],
    added: Mapping[str, np.ndarray],
    *,
    classification: np.ndarray | None = None,
) -> None:
    """Save the same points in the same order, with all their fields and the added ones."""
    out = Path(out)
    suffix = _suffix(out, WRITABLE)
    added = _storable(added)
    codes = {}
    if classification is not None:
        codes[find_field(scan.field_names, "classification") or "classification"] = classification
    for name, values in {**added, **codes}.items():
        if len(values) != scan.points:
            raise InputError(f"{name!r} has {len(values):,} values, and {scan.path} {scan.points:,} points.")
    with writing(out, scan.path) as file:
        if suffix not in _LAS:
            table = Table(out, scan.points, lambda: _with_fields(scan, {**added, **codes}), scan)
            _module(_TABLE_WRITER_OF[suffix]).write(table, file)
        elif scan.las_records:
            _module("las_writing").copy_with_fields(
                scan.path, scan.las_records(), file, out, added, classification
            )
        else:
            cloud = Cloud.joined(list(_with_fields(scan, added)))
            _module("las_writing").write_cloud(cloud, file, out, classification)


def is_las(path: Path) -> bool:
    return path.suffix.lower() in _LAS


def highest_class_code(scan: Scan, out: Path) -> float:
    """What the classification holds in a copy of the scan at `out`."""
    if not is_las(out):
        return math.inf
    if not is_las(scan.path):
        return 255
    with reading(scan.path):
        return _module("las").read_header(scan.path).point_format.dimension_by_name("classification").max


def _suffix(path: Path, known: tuple[str, ...]) -> str:
    if path.suffix.lower() not in known:
        raise InputError(f"{path} has no suffix that fullpoint can use here. Use one of {', '.join(known)}.")
    return path.suffix.lower()


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")


@lru_cache(maxsize=1)
def _read_or_recall(path: Path, version: tuple[int, ...]) -> Cloud:
    """Going through one scan again costs nothing, and a folder of open scans holds only one in memory."""
    return read(path)


def _with_fields(scan: Scan, added: Columns) -> Iterator[Cloud]:
    start = 0
    for chunk in scan.chunks():
        rows = slice(start, start + len(chunk))
        yield Cloud(chunk.xyz, chunk.rgb, chunk.fields | {name: added[name][rows] for name in added})
        start = rows.stop


def _storable(fields: Mapping[str, np.ndarray]) -> Columns:
    """No format has booleans or half floats."""
    wider = {"bool": np.uint8, "float16": np.float32}
    arrays = {name: np.asarray(values) for name, values in fields.items()}
    return {name: np.asarray(values, wider.get(values.dtype.name)) for name, values in arrays.items()}


def _visible_files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """`rglob` would pass over linked folders."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    with reading(folder):
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    for path in entries:
        yield from _visible_files(path, visited) if path.is_dir() else [path]


def _is_scan(path: Path) -> bool:
    """Text counts if it starts with rows of numbers. Doubtful files count, so that they are reported."""
    test = _TEST_OF_SHARED_SUFFIX.get(path.suffix.lower())
    return test(path) if test and os.access(path, os.R_OK) else path.suffix.lower() in READABLE
