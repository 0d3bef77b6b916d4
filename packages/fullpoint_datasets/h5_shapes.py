"""Shapes in HDF5 files, which are taken as data only: nothing that points into another file is followed."""

from collections.abc import Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.archives import MOST_FILE_BYTES
from fullpoint_datasets.shape_preparation import Named, upright
from fullpoint_datasets.sources import RawPath

NORMALS = "normal"
_CURE = "Download it again."


def read_shapes(path: RawPath, split: str, classes: int, *, normals: bool = False) -> Iterator[Named]:
    """The shapes in the arrays `data`, with y up, and `label`. Each is named by its file and row."""
    with _opened(path) as file:
        xyz, labels = _array(file, "data", path), _array(file, "label", path).ravel()
        directions = _array(file, NORMALS, path) if normals else None
    if xyz.ndim != 3 or xyz.shape[2] != 3:
        raise InputError(f"{path}: data has shape {xyz.shape}, not (shapes, points, 3). {_CURE}")
    if len(labels) != len(xyz):
        raise InputError(f"{path} has {len(xyz):,} shapes and {len(labels):,} labels. {_CURE}")
    if directions is not None and directions.shape != xyz.shape:
        raise InputError(f"{path}: {NORMALS} has shape {directions.shape}, and data {xyz.shape}. {_CURE}")
    if len(strays := np.setdiff1d(labels, range(classes))):
        raise InputError(f"{path} has the label {strays[0]}; the classes are 0 to {classes - 1}. {_CURE}")
    for row, label in enumerate(labels):
        shape = upright(xyz[row], int(label), None if directions is None else directions[row])
        yield f"{path.stem}/{row}", split, shape


def has_normals(path: RawPath) -> bool:
    with _opened(path) as file:
        return file.get(NORMALS, getlink=True) is not None


@contextmanager
def _opened(path: RawPath) -> Iterator[h5py.File]:
    try:
        with path.open("rb") as stream, h5py.File(stream) as file:
            yield file
    except (OSError, KeyError, RuntimeError, OverflowError) as error:
        raise InputError(f"{path} is truncated, or no readable HDF5 file ({error}). {_CURE}") from None


def _array(file: h5py.File, name: str, path: RawPath) -> np.ndarray:
    link = file.get(name, getlink=True)
    array = file[name] if isinstance(link, h5py.HardLink) else None
    if link is None or isinstance(array, h5py.Group | h5py.Datatype):
        raise InputError(f"{path} has no array named {name}, only {', '.join(file) or 'nothing'}. {_CURE}")
    if array is None or array.is_virtual or array.external:
        raise InputError(f"{path}: {name} points to data elsewhere, which is never followed. {_CURE}")
    if array.dtype.kind not in "iuf" or not array.size:
        raise InputError(f"{path}: {name} holds no numbers. {_CURE}")
    if array.nbytes > MOST_FILE_BYTES:
        raise InputError(
            f"{path}: {name} has {array.nbytes:,} bytes; the limit is {MOST_FILE_BYTES:,}. Split it."
        )
    values = np.asarray(array[()])
    if not np.isfinite(values).all():
        raise InputError(f"{path}: {name} holds numbers that are not finite. {_CURE}")
    return values
