"""Reading LAS and LAZ, a chunk at a time."""

import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import laspy
import lazrs
import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS
from fullpoint_datasets.formats.las_crs import coordinate_system
from fullpoint_datasets.formats.scan import CHUNK_POINTS, MOST_POINTS, Scan, check_promise, reading

_VLR_BYTES, _EVLR_BYTES = 54, 60  # without their content
_EVERYTHING = laspy.DecompressionSelection.all()


def open_scan(path: Path) -> Scan:
    header = read_header(path)
    names = tuple(name for name in header.point_format.dimension_names if name not in (*"XYZ", *CHANNELS))
    system = coordinate_system(header)

    @cache  # it can take a pass over the file, so it waits for the first chunk
    def white() -> int | None:
        return _white_level(path) if "red" in header.point_format.standard_dimension_names else None

    def chunks() -> Iterator[Cloud]:
        return (_cloud_of(records, names, white()) for records in read_records(path))

    return Scan(
        path, header.point_count, names, chunks, system.metres_per_unit, system.name, system.geographic
    )


def read_header(path: Path) -> laspy.LasHeader:
    """The header with its VLRs and EVLRs, once the file is known to hold what it promises."""
    _check_record_counts(path)
    with laspy.open(path) as reader:
        header = reader.header
    if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
        raise ValueError("a scale is zero, or a scale or offset is not finite")
    check_promise(path, header.point_count, _room_for_points(path, header))
    if header.point_count > MOST_POINTS:
        raise InputError(f"{path} has {header.point_count:,} points. Split it into at most {MOST_POINTS:,}.")
    return header


def read_records(
    path: Path, selection: laspy.DecompressionSelection = _EVERYTHING
) -> Iterator[laspy.ScaleAwarePointRecord]:
    """The points as stored. A file without any gives one empty chunk, which still has the fields."""
    with reading(path), laspy.open(path, decompression_selection=selection, read_evlrs=False) as reader:
        points = reader.header.point_count
        for start in range(0, max(points, 1), CHUNK_POINTS):
            records = reader.read_points(CHUNK_POINTS)
            if len(records) < min(CHUNK_POINTS, points - start):
                check_promise(path, points, start + len(records))
            yield records


def _cloud_of(records: laspy.ScaleAwarePointRecord, names: tuple[str, ...], white: int | None) -> Cloud:
    xyz = np.empty((len(records), 3))
    for axis, name in enumerate("XYZ"):
        xyz[:, axis] = records.array[name] * records.scales[axis] + records.offsets[axis]
    rgb = None
    if white:
        rgb = np.divide(np.column_stack([records.array[name] for name in CHANNELS]), white, dtype=np.float32)
    return Cloud(xyz, rgb, {name: np.array(records[name]) for name in names})


def _white_level(path: Path) -> int | None:
    """The standard says 65535, but many files hold 8-bit colours, and many hold only zeros."""
    brightest = 0
    for records in read_records(path, laspy.DecompressionSelection.base().decompress_rgb()):
        brightest = max(brightest, *(records.array[name].max(initial=0) for name in CHANNELS))
        if brightest > 255:
            return 65535
    return 255 if brightest else None


def _check_record_counts(path: Path) -> None:
    """laspy takes these counts on trust, and would build billions of empty records."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(247).ljust(247, b"\0")
    if not start.startswith(b"LASF"):
        raise ValueError("it does not start with LASF")
    minor_version, first_point, vlrs, first_evlr, evlrs = struct.unpack("<25xB70xII131xQI", start)
    check_promise(path, first_point, size, "bytes of header")
    check_promise(path, vlrs, first_point // _VLR_BYTES, "VLRs")
    if minor_version >= 4 and evlrs:
        check_promise(path, evlrs, (size - first_evlr) // _EVLR_BYTES, "EVLRs")


def _room_for_points(path: Path, header: laspy.LasHeader) -> int:
    size = path.stat().st_size
    if not header.are_points_compressed or header.point_count == 0:
        end = header.start_of_first_evlr if header.number_of_evlrs else size
        return (end - header.offset_to_point_data) // header.point_format.size
    layout = header.vlrs.get("LasZipVlr")[0].record_data
    if layout[0] == 1:  # the first LASzip compressor kept no table of chunks
        return MOST_POINTS
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        (table,) = struct.unpack("<q", file.read(8))
        if table > 0:  # -1 in a file that was written to a pipe
            check_promise(path, table + 8, size, "bytes")
            file.seek(table + 4)
            check_promise(path, int.from_bytes(file.read(4), "little"), size // 20, "chunks")
        file.seek(header.offset_to_point_data)
        return sum(points for points, _ in lazrs.read_chunk_table(file, lazrs.LazVlr(layout)))
