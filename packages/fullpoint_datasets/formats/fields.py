"""Per-point fields, whose names every program spells in its own way."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud

Columns = dict[str, np.ndarray]
CHANNELS = ("red", "green", "blue")
EXACT_IN_DOUBLE = 2**53

_COORDINATES = (
    "x y z",
    *(f"easting northing {height}" for height in ("elevation", "elev", "height", "z")),
    *(f"x_{unit} y_{unit} z_{unit}" for unit in ("m", "cm", "mm", "ft")),
    "point_x point_y point_z",  # ArcGIS
    "points:0 points:1 points:2",  # ParaView
)
_COLOURS = ("red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue", "rf gf bf")
_BLOCK_ROWS = 8192
_LONGEST_NAME = 256  # that is compared: the search for a unit is quadratic


def plain_name(name: str) -> str:
    """`scalar_GPS_Time`, `GpsTime` and `gps time [s]` are all `gpstime`."""
    return re.sub(r"^scalar[_ ]|\s*[(\[].*[)\]]$|[\W_]", "", name.strip()[:_LONGEST_NAME].casefold())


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
    packed = find_field(columns, "rgb") or find_field(columns, "rgba")
    rgb = None
    if channels:
        rgb = _unit_colours([columns[name] for name in channels], path)
    elif packed and columns[packed].ndim == 1 and columns[packed].dtype.kind in "iuf":
        rgb, channels = _unit_colours(_unpacked_colours(columns[packed]), path), [packed]
    fields = {
        name: np.array(values, values.dtype.newbyteorder("="))
        for name, values in columns.items()
        if name not in axes + channels
    }
    return Cloud(side_by_side([columns[name] for name in axes], np.float64), rgb, fields)


def blocks(rows: int) -> Iterator[slice]:
    """Runs of rows that stay in the processor's cache while their columns are copied one by one."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))


def side_by_side(columns: Sequence[np.ndarray], dtype: DTypeLike) -> np.ndarray:
    """`np.column_stack` into a given type, in one pass through memory."""
    first, shape = columns[0], (len(columns[0]), len(columns))
    adjacent = np.lib.stride_tricks.as_strided(first, shape, (first.strides[0], first.itemsize))
    if all(a.__array_interface__ == b.__array_interface__ for a, b in zip(adjacent.T, columns, strict=True)):
        # They are neighbours in a record, so each row can move as one item.
        items = adjacent.view(f"V{len(columns) * first.itemsize}")
        return items.copy().view(first.dtype).astype(dtype, copy=False)
    table = np.empty(shape, dtype)
    for rows in blocks(len(table)):
        for place, values in enumerate(columns):
            table[rows, place] = values[rows]
    return table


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


def _unpacked_colours(packed: np.ndarray) -> list[np.ndarray]:
    """PCL and ROS keep the bits 0xAARRGGBB, usually in a float. Text may give them as an integer."""
    is_integer = packed.dtype.kind != "f" or (((packed >= 0) & (packed < 2**32)).all() and are_whole(packed))
    bits = packed.astype(np.uint32) if is_integer else packed.astype(np.float32, copy=False).view(np.uint32)
    return [(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)]


def _unit_colours(channels: Sequence[np.ndarray], path: Path) -> np.ndarray | None:
    """Colours in 0..1, or None if all are black, which is how files say that they have none."""
    colours = side_by_side(channels, np.result_type(*channels))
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
