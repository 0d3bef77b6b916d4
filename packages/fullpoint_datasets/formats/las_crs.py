"""The coordinate system of a LAS file, from its WKT or its GeoTIFF keys."""

from typing import NamedTuple

import laspy

_MODEL_KEY, _HORIZONTAL_UNIT_KEY, _VERTICAL_SYSTEM_KEY, _VERTICAL_UNIT_KEY = 1024, 3076, 4096, 4099
_PROJECTED_MODEL, _GEOGRAPHIC_MODEL = 1, 2
_METRES_IN = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}  # by EPSG code: metre, foot, US survey foot


class CoordinateSystem(NamedTuple):
    name: str | None = None
    metres_per_unit: tuple[float, float] | None = None
    geographic: bool = False


def coordinate_system(header: laspy.LasHeader) -> CoordinateSystem:
    if not any(record.user_id == "LASF_Projection" for record in [*header.vlrs, *(header.evlrs or [])]):
        return CoordinateSystem()
    import pyproj  # only now, since it takes as long to import as laspy

    keys = {key.id: key.value_offset for vlr in header.vlrs.get("GeoKeyDirectoryVlr") for key in vlr.geo_keys}
    try:
        crs = header.parse_crs()
    except pyproj.exceptions.CRSError:
        crs = None  # the points are still good, and the keys may still give their units
    name = crs.name if crs else None
    # Of a projection without an EPSG code, laspy reports only the geographic system beneath it.
    projected = keys.get(_MODEL_KEY) == _PROJECTED_MODEL
    if not projected and (crs.is_geographic if crs else keys.get(_MODEL_KEY) == _GEOGRAPHIC_MODEL):
        return CoordinateSystem(name, geographic=True)

    axes = crs.axis_info if crs and not crs.is_geographic else []
    if str(keys.get(_VERTICAL_SYSTEM_KEY)) in pyproj.get_codes("EPSG", "VERTICAL_CRS"):
        axes = [*axes, *pyproj.CRS.from_epsg(keys[_VERTICAL_SYSTEM_KEY]).axis_info]
    level = next((axis.unit_conversion_factor for axis in axes if axis.direction != "up"), None)
    up = next((axis.unit_conversion_factor for axis in axes if axis.direction == "up"), None)
    horizontal = _METRES_IN.get(keys.get(_HORIZONTAL_UNIT_KEY, 0), level)
    vertical = _METRES_IN.get(keys.get(_VERTICAL_UNIT_KEY, 0), up)
    return CoordinateSystem(name, (horizontal, vertical or horizontal) if horizontal else None)
