"""E57 files: every scan, moved by its pose.

pye57's own readers drop invalid points and unknown fields and refuse 16-bit colour, so this uses its binding.
"""

from contextlib import closing
from pathlib import Path

import numpy as np
from pye57 import E57, ScanHeader, libe57
from pye57.utils import convert_spherical_to_cartesian, get_node

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS, Columns, cloud_of, stacked
from fullpoint_datasets.formats.scan import check_fits_in_memory, check_promise

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_NUMBERS = (libe57.FloatNode, libe57.IntegerNode, libe57.ScaledIntegerNode)


def read(path: Path) -> Cloud:
    with closing(libe57.ImageFile(str(path), "r")) as image:
        scans = ScanHeader.from_data3d(image.root()["data3D"])
        if not scans:
            raise InputError(f"{path} holds no scan. Export it again with its points.")
        points = sum(scan.point_count for scan in scans)
        check_promise(path, points, 8 * path.stat().st_size)  # a point takes a bit or more
        check_fits_in_memory(path, points)
        return cloud_of(stacked([_read_scan(image, scan, path) for scan in scans]), path)


def _read_scan(image: libe57.ImageFile, scan: ScanHeader, path: Path) -> Columns:
    prototype = libe57.StructureNode(scan.points.prototype())
    nodes = {name: get_node(prototype, name) for name in scan.point_fields}
    columns = {name: np.empty(scan.point_count) for name in nodes if isinstance(nodes[name], _NUMBERS)}
    if scan.point_count:
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in columns.items():
            buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True))
        with closing(scan.points.reader(buffers)) as reader:
            check_promise(path, scan.point_count, reader.read())

    placed = dict(zip("xyz", _take_positions(columns, scan).T, strict=True))
    for channel in CHANNELS:
        if (name := f"color{channel.title()}") in columns:
            placed[channel] = _unit_colours(columns.pop(name), name, nodes[name], scan)
    for name, values in columns.items():
        if isinstance(nodes[name], libe57.IntegerNode):
            values = values.astype(np.int32 if np.abs(values).max(initial=0) < 2**31 else np.int64)
        placed[name] = values
    return placed


def _take_positions(columns: Columns, scan: ScanHeader) -> np.ndarray:
    if _CARTESIAN[0] in columns:
        xyz = np.column_stack([columns.pop(name) for name in _CARTESIAN])
        invalid = columns.pop("cartesianInvalidState", None)
    else:
        xyz = convert_spherical_to_cartesian(np.column_stack([columns.pop(name) for name in _SPHERICAL]))
        invalid = columns.pop("sphericalInvalidState", None)
    if invalid is not None:
        xyz[invalid != 0] = np.nan
    # pye57 takes a pose's numbers in the order stored, which is not always w, x, y, z.
    rotation = [_number(scan, f"pose/rotation/{part}", float(part == "w")) for part in "wxyz"]
    translation = [_number(scan, f"pose/translation/{axis}", 0.0) for axis in "xyz"]
    return E57.to_global(xyz, rotation, np.array(translation))


def _unit_colours(values: np.ndarray, name: str, node: libe57.Node, scan: ScanHeader) -> np.ndarray:
    """By the scan's stated limits, or else the field's own. Scans in one file can differ."""
    if isinstance(node, libe57.IntegerNode) and node.maximum() <= 65535:
        white = node.maximum()
    else:
        white = next((level for level in (1, 255) if values.max(initial=0) <= level), 65535)
    black = _number(scan, f"colorLimits/{name}Minimum", 0.0)
    white = _number(scan, f"colorLimits/{name}Maximum", white)
    return ((values - black) / ((white - black) or 1)).clip(0, 1)


def _number(scan: ScanHeader, address: str, default: float) -> float:
    if not scan.node.isDefined(address):
        return default
    node = get_node(scan.node, address)
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()
