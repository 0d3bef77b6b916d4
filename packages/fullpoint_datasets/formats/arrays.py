"""NumPy files: one array of rows or of records, or an archive of named arrays. Never pickles."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS, Columns, cloud_of, columns_of, find_field
from fullpoint_datasets.formats.labels import label_candidates
from fullpoint_datasets.formats.scan import MOST_BYTES_IN_MEMORY, check_fits_in_memory, check_promise
from fullpoint_datasets.formats.unnamed import name_columns

_POSITIONS = ("xyz", "points", "pos", "coord", "coords", "positions", "vertices")
_COLOURS = ("rgb", "color", "colors", "colour", "colours")
_CURE = "Save named arrays, as in np.savez(file, xyz=..., rgb=..., label=...)"


def read(path: Path) -> Cloud:
    if path.suffix.lower() == ".npz":
        return cloud_of(_columns_of_archive(_read_archive(path), path), path)
    with path.open("rb") as file:
        return cloud_of(_columns_of_array(_read_array(file, path.stat().st_size, path), path), path)


def _read_archive(path: Path) -> Columns:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES_IN_MEMORY:
            raise InputError(f"{path} unpacks to more than {MOST_BYTES_IN_MEMORY / 1e9:g} GB. Split it.")
        for member in archive.infolist():
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _read_array(file, member.file_size, path)
    return arrays


def _read_array(file: IO[bytes], size: int, path: Path) -> np.ndarray:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{path} holds pickled objects, which can run code when read. {_CURE}.")
    check_promise(path, math.prod(shape) * dtype.itemsize, size - file.tell(), "bytes")
    check_fits_in_memory(path, max(shape, default=0))
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _columns_of_array(array: np.ndarray, path: Path) -> Columns:
    if array.dtype.names:
        return _columns_of_archive(columns_of(array.ravel()), path)
    is_transposed = array.ndim == 2 and len(array) < 16 and array.shape[1] > 64
    if array.ndim != 2 or array.shape[1] < 3 or is_transposed or array.dtype.kind not in "iuf":
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}. Save a row of x, y, z... for each point."
        )
    return name_columns(list(array.T), path, _CURE)


def _columns_of_archive(arrays: Columns, path: Path) -> Columns:
    positions = _take(arrays, _POSITIONS) if len(arrays) != 1 else arrays.popitem()[1]
    colours = _take(arrays, _COLOURS)
    columns = {} if positions is None else _columns_of_array(positions, path)
    if colours is not None and colours.ndim == 1:
        columns["rgb"] = colours  # packed, as ROS has them
    elif colours is not None:
        columns |= dict(zip(CHANNELS, colours.T[:3], strict=True))
    x = columns.get("x", arrays.get(find_field(arrays, "x") or "x"))
    for name, values in arrays.items():
        # An array of another length, such as a pose, is not a field; but labels of another length are wrong.
        if x is None or values.shape[:1] == x.shape or label_candidates([name]):
            columns[name] = values[:, 0] if values.shape[1:] == (1,) else values
    if x is not None and any(len(values) != len(x) for values in columns.values()):
        lengths = ", ".join(f"{name} {len(values)}" for name, values in columns.items())
        raise InputError(f"{path} has arrays of different lengths ({lengths}). Save one value a point.")
    return columns


def _take(arrays: Columns, spellings: tuple[str, ...]) -> np.ndarray | None:
    name = next(filter(None, (find_field(arrays, spelling) for spelling in spellings)), None)
    return arrays.pop(name) if name else None
