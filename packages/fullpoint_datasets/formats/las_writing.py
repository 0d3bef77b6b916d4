"""Writing LAS and LAZ: a copy of another such file with more fields, or a new file from a cloud."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats import las
from fullpoint_datasets.formats.fields import CHANNELS, Columns, are_whole, find_field, split_field

_NAME_BYTES = 32
_WIDTHS = ((), (2,), (3,))  # of an extra field's value for one point
_LARGEST_COORDINATE = 2**31 - 2
_FEWEST_DECIMALS, _MOST_DECIMALS = 3, 12


def copy_with_fields(
    source: Path,
    originals: Iterable[laspy.PackedPointRecord],
    file: BinaryIO,
    out: Path,
    added: Mapping[str, np.ndarray],
    codes: np.ndarray | None,
) -> None:
    """Copy the stored records as they are, so that nothing is rounded a second time."""
    header = las.read_header(source)
    if header.version.minor == 0:
        header.version = laspy.header.Version(1, 1)  # the same records, and the oldest that laspy writes
    for records in (header.vlrs, header.evlrs or []):
        # COPC's index gives the byte positions of chunks, and the copy's are different.
        records[:] = [record for record in records if record.user_id != "copc"]
    _add_dimensions(header, added, out)
    changed = {**added, **_checked_classification(header, codes, out)}

    def copies() -> Iterator[laspy.PackedPointRecord]:
        start = 0
        for original in originals:
            copy = laspy.PackedPointRecord.zeros(len(original), header.point_format)
            kept = [name for name in original.array.dtype.names if name not in added]
            copy.array[kept] = original.array[kept]
            for name, values in changed.items():
                copy[name] = values[start : start + len(copy)]
            start += len(copy)
            yield copy

    _write(file, out, header, copies())


def write_cloud(cloud: Cloud, file: BinaryIO, out: Path, codes: np.ndarray | None = None) -> None:
    """LAS 1.4. A field goes into the standard dimension of its name if it fits, or else into extra bytes."""
    point_format = 6 if cloud.rgb is None else 8 if "nir" in cloud.fields else 7
    header = laspy.LasHeader(version="1.4", point_format=point_format)
    header.generating_software = "fullpoint"
    header.global_encoding.wkt = True  # required of these point formats
    standard, extra = _sort_fields(cloud.fields, header.point_format)
    _add_dimensions(header, extra, out)

    # LAS has no NaN, so such points keep their place in the order, withheld, on top of a real point.
    finite = cloud.finite
    xyz = np.where(finite[:, None], cloud.xyz, cloud.xyz[finite.argmax()] if finite.any() else 0)
    header.scales, header.offsets = np.transpose([_grid_for(values, out) for values in xyz.T])
    columns = {
        **dict(zip("XYZ", np.rint((xyz - header.offsets) / header.scales).T, strict=True)),
        **dict.fromkeys(("return_number", "number_of_returns"), np.ones(len(cloud), np.uint8)),
        **standard,
        **extra,
        **_checked_classification(header, codes, out),
        "withheld": standard.get("withheld", np.uint8(0)) | ~finite,
    }
    if cloud.rgb is not None:
        columns.update(zip(CHANNELS, np.rint(cloud.rgb.T * 65535), strict=True))
    records = laspy.PackedPointRecord.zeros(len(cloud), header.point_format)
    for name, values in columns.items():
        records[name] = values
    _write(file, out, header, [records])


def _write(
    file: BinaryIO, out: Path, header: laspy.LasHeader, chunks: Iterable[laspy.PackedPointRecord]
) -> None:
    compress = out.suffix.lower() == ".laz"
    try:
        with laspy.LasWriter(file, header, compress, closefd=False, encoding_errors="ignore") as writer:
            for records in chunks:
                writer.write_points(_without_colons(records))
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except (laspy.LaspyException, lazrs.LazrsError) as error:  # the second is how a full disk shows in LAZ
        raise InputError(
            f"Cannot write {out} ({error}). Check the free space, or try another format."
        ) from None


def _without_colons(records: laspy.PackedPointRecord) -> laspy.PackedPointRecord:
    """The same bytes. laspy writes through a buffer, whose names cannot be like E57's `las:pointSourceId`."""
    layout = [(name.replace(":", " colon "), records.array.dtype[name]) for name in records.array.dtype.names]
    return laspy.PackedPointRecord(records.array.view(layout), records.point_format)


def _sort_fields(fields: Columns, point_format: laspy.PointFormat) -> tuple[Columns, Columns]:
    """The fields that go into standard dimensions, and the others under names that clash with none."""
    standard: Columns = {}
    extra: Columns = {}
    for field, values in fields.items():
        extra.update([(field, values)] if values.shape[1:] in _WIDTHS else split_field(field, values))
    for dimension in point_format.standard_dimensions:
        name = find_field(extra, dimension.name)
        if name and dimension.name not in (*"XYZ", *CHANNELS) and _fits(extra[name], dimension):
            standard[dimension.name] = extra.pop(name).astype(dimension.dtype or np.uint8)
    taken = _reserved_names(point_format)
    return standard, {f"original_{name}" if name in taken else name: extra[name] for name in extra}


def _reserved_names(point_format: laspy.PointFormat) -> set[str]:
    packed = laspy.PointFormat(point_format.id).dtype().names
    return {*"xyz", *packed, *point_format.standard_dimension_names, *laspy.point.dims.OLD_LASPY_NAMES}


def _fits(values: np.ndarray, dimension: laspy.DimensionInfo) -> bool:
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        return False
    if dimension.kind == laspy.DimensionKind.FloatingPoint:
        return True
    lowest, highest = values.min(initial=0).item(), values.max(initial=0).item()
    return dimension.min <= lowest and highest <= dimension.max and are_whole(values)


def _checked_classification(header: laspy.LasHeader, codes: np.ndarray | None, out: Path) -> Columns:
    if codes is None:
        return {}
    dimension = header.point_format.dimension_by_name("classification")
    if not _fits(codes, dimension):
        raise InputError(
            f"{out}: the classification of LAS point format {header.point_format.id} holds whole numbers "
            f"from 0 to {dimension.max}, and these codes run from {codes.min()} to {codes.max()}. "
            "Leave the classification as it is, and keep them in a field of their own."
        )
    return {"classification": codes}


def _add_dimensions(header: laspy.LasHeader, fields: Mapping[str, np.ndarray], out: Path) -> None:
    """Describe the fields as extra bytes, in place of any that have their names."""
    for name, values in fields.items():
        if name in _reserved_names(header.point_format) or not 0 < len(name.encode()) <= _NAME_BYTES:
            raise InputError(
                f"{out} cannot have an extra field called {name!r}. "
                f"Give it a name of up to {_NAME_BYTES} bytes that LAS does not already use."
            )
        if values.dtype.kind not in "iuf" or values.shape[1:] not in _WIDTHS:
            raise InputError(f"{out} cannot hold {name!r}, which is not numbers, up to 3 a point. Write CSV.")
    kept = {
        description.format_name(): description
        for vlr in header.vlrs.get("ExtraBytesVlr")
        for description in vlr.extra_bytes_structs
        if description.format_name() not in fields
    }
    header.remove_extra_dims(set(fields) & set(header.point_format.extra_dimension_names))
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, np.dtype((v.dtype, v.shape[1:]))) for name, v in fields.items()]
    )
    for vlr in header.vlrs.get("ExtraBytesVlr"):
        # laspy has rebuilt the descriptions without their no-data values.
        vlr.extra_bytes_structs = [kept.get(new.format_name(), new) for new in vlr.extra_bytes_structs]
        for description in vlr.extra_bytes_structs:
            if description.data_type:  # it would also state a range, taken from each chunk's first point
                description.options &= ~(description.MIN_BIT_MASK | description.MAX_BIT_MASK)


def _grid_for(values: np.ndarray, out: Path) -> tuple[float, float]:
    """One axis's scale and offset: the coarsest decimal grid that holds the values, or else the finest."""
    offset = float(np.rint((values.min() + values.max()) / 2)) if len(values) else 0.0
    shifted = values - offset
    reach = np.abs(shifted).max(initial=0)
    if reach * 10**_FEWEST_DECIMALS > _LARGEST_COORDINATE:
        raise InputError(
            f"{out}: the points span {2 * reach:g} units, too far for LAS to keep {_FEWEST_DECIMALS} "
            "decimals. Write PLY, PCD or CSV."
        )
    rounding = 4 * np.spacing(abs(offset) + reach)
    for decimals in range(_FEWEST_DECIMALS, _MOST_DECIMALS + 1):
        is_finest = reach * 10 ** (decimals + 1) > _LARGEST_COORDINATE
        if is_finest or (np.abs(shifted.round(decimals) - shifted) <= rounding).all():
            break
    return 10.0**-decimals, offset
