"""Per-point fields, whose names every program spells in its own way."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud

Columns = dict[str, np.ndarray]
CHANNELS = ("red", "green", "blue")

_COORDINATES = ("x y z", "easting northing elevation", "easting northing height", "easting northing z")
_COLOURS = ("red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue", "rf gf bf")


def plain_name(name: str) -> str:
    """`scalar_GPS_Time`, `GpsTime` and `gps time [s]` are all `gpstime`."""
    return re.sub(r"^scalar[_ ]|\s*[(\[].*[)\]]$|[\W_]", "", name.strip().casefold())


def find_field(cloud_or_names: Cloud | Iterable[str], name: str) -> str | None:
    """The file's own spelling of a field, or None. An exact match comes first."""
    names = list(cloud_or_names.fields if isinstance(cloud_or_names, Cloud) else cloud_or_names)
    if name in names:
        return name
    return next((other for other in names if plain_name(other) == plain_name(name)), None)


def coordinate_names(names: Iterable[str]) -> list[str] | None:
    return _find_trio(list(names), _COORDINATES)


def cloud_of(columns: Mapping[str, np.ndarray], path: Path) -> Cloud:
    """Sort a whole file's named columns into coordinates, colour and the rest."""
    axes = coordinate_names(columns)
    if axes is None:
        raise InputError(f"{path} has the fields {', '.join(columns)}. Name its coordinates x, y and z.")
    channels = _find_trio(list(columns), _COLOURS) or []
    rgb = _unit_colours(np.column_stack([columns[name] for name in channels]), path) if channels else None
    xyz = np.empty((len(columns[axes[0]]), 3))
    for axis, name in enumerate(axes):
        xyz[:, axis] = columns[name]
    fields = {
        name: np.array(values, values.dtype.newbyteorder("="))
        for name, values in columns.items()
        if name not in axes + channels
    }
    return Cloud(xyz, rgb, fields)


def columns_of(records: np.ndarray) -> Columns:
    """The fields of a structured array."""
    return {name: records[name] for name in records.dtype.names or ()}


def split_field(name: str, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """A field of several values a point as the columns name_0, name_1..."""
    if values.ndim == 1:
        return [(name, values)]
    return [(f"{name}_{i}", values[:, *index]) for i, index in enumerate(np.ndindex(values.shape[1:]))]


def stacked(scans: Sequence[Columns]) -> Columns:
    """Several scans as one. A field that some of them lack is NaN there."""
    names = dict.fromkeys(name for scan in scans for name in scan)
    return {
        name: np.concatenate([scan[name] if name in scan else scan["x"] * np.nan for scan in scans])
        for name in names
    }


def are_whole(values: np.ndarray) -> bool:
    """Whether these are whole numbers, whatever their type. NaN, which marks a gap, is let through."""
    if values.dtype.kind != "f":
        return values.dtype.kind in "biu"
    return not ((values != np.rint(values)) & ~np.isnan(values)).any()


def _find_trio(names: list[str], spellings: Iterable[str]) -> list[str] | None:
    for spelling in spellings:
        found = [match for name in spelling.split() if (match := find_field(names, name))]
        if len(found) == 3:
            return found
    return None


def _unit_colours(colours: np.ndarray, path: Path) -> np.ndarray | None:
    """Colours in 0..1, or None if all are black, which is how files say that they have none."""
    if colours.dtype.kind == "f":
        colours = np.nan_to_num(colours, copy=False)
    darkest, brightest = colours.min(initial=0), colours.max(initial=0)
    if darkest < 0 or brightest > 65535:
        raise InputError(
            f"{path} has colours from {darkest:g} to {brightest:g}. "
            "Save them from 0 to 1, 255 or 65535, or rename those fields if they are not colours."
        )
    if brightest == 0:
        return None
    if colours.itemsize > 2 and brightest <= 1.001:  # fractions, which averaging can leave a hair over 1
        return colours.clip(max=1)
    return np.divide(colours, 255 if brightest <= 255 else 65535, dtype=np.float32)
