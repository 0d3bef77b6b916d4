"""Everything is measured in metres. A scan that states no unit is taken to be in metres."""

from dataclasses import replace

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.scan import Scan

METRES_IN = {
    "m": 1.0,
    "cm": 0.01,
    "mm": 0.001,
    "km": 1000.0,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
    "in": 0.0254,
}


def check_units(units: str | None) -> None:
    if units is not None and units not in METRES_IN:
        raise InputError(f"There is no unit {units!r}. Choose from {', '.join(METRES_IN)}.")


def metres_per_axis(units: str | None, stated: tuple[float, float] | None) -> tuple[float, float, float]:
    """In one unit along x, y and z. `units` overrides the horizontal and vertical ones that a file states."""
    check_units(units)
    across, up = (METRES_IN[units],) * 2 if units else stated or (1.0, 1.0)
    return across, across, up


def in_metres(scan: Scan, units: str | None = None) -> Scan:
    """The scan, converted as it is read. `units` overrides what the file states."""
    if scan.geographic and units is None:
        raise InputError(f"{scan.path} is in degrees ({scan.crs}). Project it first, to UTM for example.")
    scale = metres_per_axis(units, scan.metres_per_unit)
    if scale == (1, 1, 1):
        return scan
    return replace(
        scan,
        chunks=lambda: (replace(chunk, xyz=chunk.xyz * scale) for chunk in scan.chunks()),
        metres_per_unit=(1.0, 1.0),
    )


def length_text(metres: float) -> str:
    for unit in "km", "m", "cm":
        if metres >= METRES_IN[unit]:
            return f"{metres / METRES_IN[unit]:.3g} {unit}"
    return f"{metres * 1000:.3g} mm"
