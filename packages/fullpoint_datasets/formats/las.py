"""Reading LAS and LAZ, a chunk at a time."""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import laspy
import lazrs
import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS, blocks, side_by_side
from fullpoint_datasets.formats.las_crs import coordinate_system
from fullpoint_datasets.formats.scan import (
    CHUNK_POINTS,
    MOST_POINTS,
    Scan,
    check_fits_in_memory,
    check_promise,
    reading,
)
from fullpoint_datasets.spill import Spill

_VLR_BYTES, _EVLR_BYTES = 54, 60  # without their content
_UNCHUNKED = 1  # the first LASzip compressor, which kept no table of chunks
_LAYERED, _STANDARD_LAYERS = 3, 9  # the compressor of point formats 6 and up, and what all of them have
_MOST_CHUNK_BYTES = 2**30  # LAZ is unpacked a chunk at a time, and a usual one is 2 MB
_PEEK_POINTS = 100_000
_COLOUR_ALONE = laspy.DecompressionSelection.base().decompress_rgb()
_EVERYTHING = laspy.DecompressionSelection.all()


def read(path: Path) -> Cloud:
    points = read_header(path).point_count
    check_fits_in_memory(path, points)
    (records,) = read_records(path, max(points, 1))
    return _cloud_of(records, _white_level(records[rows] for rows in blocks(points)))


def open_scan(path: Path, spill: Spill | None = None) -> Scan:
    header = read_header(path)
    if header.are_points_compressed and header.point_count:
        _check_last_point(path, header)
    system = coordinate_system(header)
    stored = (
        _replayed(path, header, spill)
        if spill and header.are_points_compressed
        else partial(read_records, path)
    )

    @cache  # it can take a pass over the file, so it waits for the first chunk
    def white() -> int | None:
        return _white_level(read_records(path, _PEEK_POINTS, _COLOUR_ALONE))

    def chunks() -> Iterator[Cloud]:
        return (_cloud_of(records, white()) for records in stored())

    names = _field_names(header.point_format)
    return Scan(
        path,
        header.point_count,
        names,
        chunks,
        system.metres_per_unit,
        system.name,
        system.geographic,
        stored,
    )


def read_header(path: Path) -> laspy.LasHeader:
    """The header with its VLRs and EVLRs, once the file is known to hold what it promises."""
    _check_record_counts(path)
    with laspy.open(path) as reader:
        header = reader.header
    if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
        raise ValueError("a scale is zero, or a scale or offset is not finite")
    room = _room_for_points(path, header)
    check_promise(path, header.point_count, room)
    if header.point_count == 0 and room and not header.are_points_compressed:  # its writer never finished
        raise InputError(f"{path} counts no points but holds {room:,}. Export it again, or repair the count.")
    if header.point_count > MOST_POINTS:
        raise InputError(f"{path} has {header.point_count:,} points. Split it into at most {MOST_POINTS:,}.")
    return header


def read_records(
    path: Path, size: int | None = None, selection: laspy.DecompressionSelection = _EVERYTHING
) -> Iterator[laspy.ScaleAwarePointRecord]:
    """The points as stored. A file without any gives one empty chunk, which still has the fields."""
    size = size or CHUNK_POINTS
    with reading(path), laspy.open(path, decompression_selection=selection, read_evlrs=False) as reader:
        points = reader.header.point_count
        for start in range(0, max(points, 1), size):
            records = reader.read_points(size)
            if len(records) < min(size, points - start):
                check_promise(path, points, start + len(records))
            yield records


def _replayed(
    path: Path, header: laspy.LasHeader, spill: Spill
) -> Callable[[], Iterator[laspy.ScaleAwarePointRecord]]:
    """As `read_records`, but the first whole pass is kept on disk, and later ones decompress nothing."""
    kept: list[tuple[int, int]] = []

    def records() -> Iterator[laspy.ScaleAwarePointRecord]:
        for offset, count in kept:
            array = spill.get(offset, count, header.point_format.dtype())
            yield laspy.ScaleAwarePointRecord(array, header.point_format, header.scales, header.offsets)
        if not kept:
            places = []
            for chunk in read_records(path):
                places.append((spill.put(chunk.array), len(chunk)))
                yield chunk
            kept[:] = places

    return records


def _cloud_of(records: laspy.ScaleAwarePointRecord, white: int | None) -> Cloud:
    stored, point_format = records.array, records.point_format
    xyz = np.empty((len(stored), 3))
    names = [name for name in stored.dtype.names if name not in (*"XYZ", *CHANNELS)]
    columns = {name: np.empty(len(stored), stored.dtype[name]) for name in names}
    for rows in blocks(len(stored)):
        block = stored[rows]
        for axis, name in enumerate("XYZ"):
            np.add(block[name] * records.scales[axis], records.offsets[axis], out=xyz[rows, axis])
        for name, values in columns.items():
            values[rows] = block[name]
    for name, (byte, bits) in records.sub_fields_dict.items():
        columns[name] = columns[byte] & bits.mask
        columns[name] //= bits.mask & -bits.mask  # the mask's lowest bit
    for dimension in point_format.extra_dimensions:
        if dimension.is_scaled:
            columns[dimension.name] = np.array(records[dimension.name])
    rgb = None
    if white:
        rgb = side_by_side([stored[name] for name in CHANNELS], np.float32)
        rgb /= white
    return Cloud(xyz, rgb, {name: columns[name] for name in _field_names(point_format)})


def _field_names(point_format: laspy.PointFormat) -> tuple[str, ...]:
    return tuple(name for name in point_format.dimension_names if name not in (*"XYZ", *CHANNELS))


def _white_level(chunks: Iterable[laspy.ScaleAwarePointRecord]) -> int | None:
    """The standard says 65535, but many files hold 8-bit colours, and many hold only zeros."""
    brightest = 0
    for records in chunks:
        if "red" not in records.point_format.standard_dimension_names:
            break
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
    if layout[0] == _UNCHUNKED:
        return MOST_POINTS
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        (table,) = struct.unpack("<q", file.read(8))
        if table > 0:  # -1 in a file that was written to a pipe
            check_promise(path, table + 8, size, "bytes")
            file.seek(table + 4)
            check_promise(path, int.from_bytes(file.read(4), "little"), size // 20, "chunks")
        file.seek(header.offset_to_point_data)
        chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(layout))
    # lazrs allocates what these numbers say, and ends the process if it cannot.
    check_promise(path, sum(stored for _, stored in chunks), size, "bytes")
    if any(points * header.point_format.size > _MOST_CHUNK_BYTES for points, _ in chunks):
        raise ValueError("one of its compressed chunks would unpack to more than 1 GB")
    if layout[0] == _LAYERED:
        _check_layers(path, header, [stored for _, stored in chunks])
    return sum(points for points, _ in chunks)


def _check_layers(path: Path, header: laspy.LasHeader, chunk_sizes: Iterable[int]) -> None:
    """A chunk starts with a plain point, a count and its layers' sizes, up to 4 GB, which lazrs allocates."""
    point_format = header.point_format
    optional = {"red", "nir", "wavepacket_index"} & set(point_format.standard_dimension_names)
    layers = _STANDARD_LAYERS + len(optional) + point_format.num_extra_bytes
    start_of_chunk = struct.Struct(f"<{point_format.size + 4}x{layers}I")
    with path.open("rb") as file:
        position = header.offset_to_point_data + 8
        for size in chunk_sizes:
            if size >= start_of_chunk.size:  # an empty chunk has none of this
                file.seek(position)
                sizes = start_of_chunk.unpack(file.read(start_of_chunk.size))
                check_promise(path, start_of_chunk.size + sum(sizes), size, "bytes in a chunk")
            position += size


def _check_last_point(path: Path, header: laspy.LasHeader) -> None:
    """A table of equal chunks does not say how full the last one is."""
    layout = header.vlrs.get("LasZipVlr")[0].record_data
    if layout[0] == _UNCHUNKED or lazrs.LazVlr(layout).uses_variable_size_chunks():
        return
    with laspy.open(path, read_evlrs=False) as reader:
        try:
            reader.seek(header.point_count - 1)
            reader.read_points(1)
        except lazrs.LazrsError:
            check_promise(path, header.point_count, header.point_count - 1)
