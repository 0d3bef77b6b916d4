"""Names for columns that have none, judged from their values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.fields import CHANNELS, Columns, are_whole

_NORMALS = ("nx", "ny", "nz")
_SMALL_CODE = 64  # classes and return numbers stay below this, and some colour of a real scan does not
_DIMMEST_CHANNEL = 32  # the brightest value of a channel that is used at all


def name_columns(columns: Sequence[np.ndarray], path: Path, cure: str) -> Columns:
    """x, y, z, then any normals, intensity, colour and label. The rest are `column_4`, `column_5`..."""
    if _start_with_numbering(columns):
        raise InputError(
            f"{path} does not name its columns, and the first could be x, or a number for each point, "
            f"row or scan. {cure}."
        )
    names = ["x", "y", "z"]
    if _are_normals(columns[3:6]):
        names += _NORMALS
    rest = columns[len(names) :]
    colour_first, colour_second = _are_colours(rest[:3]), _are_colours(rest[1:4])
    is_leica = len(columns) == 4 or (len(columns) == 7 and not any(map(_are_small_codes, columns[4:])))
    if path.suffix.lower() == ".pts" and is_leica:  # the format fixes these, but others borrow its suffix
        names[3:] = ["intensity", *CHANNELS]
    elif colour_first and colour_second and not _are_codes_after_colours(rest):
        raise InputError(
            f"{path} does not name its columns, which could be x y z red green blue and more, "
            f"or x y z intensity red green blue. {cure}."
        )
    elif colour_first or colour_second:
        names += CHANNELS if colour_first else ["intensity", *CHANNELS]
        if _are_normals(columns[len(names) :][:3]) and "nx" not in names:
            names += _NORMALS
        if len(columns) == len(names) + 1 and _are_codes(columns[-1]):
            names.append("label")
    names += [f"column_{place + 1}" for place in range(len(names), len(columns))]
    return dict(zip(names, columns, strict=False))


def _start_with_numbering(columns: Sequence[np.ndarray]) -> bool:
    """Whole numbers, then three columns that look more like coordinates: surveyors' and scanners' rows."""
    start = next((place for place, values in enumerate(columns) if not are_whole(values)), 0)
    trio = columns[start : start + 3]
    if start not in (1, 2) or not _are_numbers(trio) or any(map(are_whole, trio)):
        return False
    return not _are_normals(columns[3:6]) and not _are_colours(columns[3:6])


def _are_numbers(trio: Sequence[np.ndarray]) -> bool:
    return len(trio) == 3 and all(values.dtype.kind in "iuf" and len(values) for values in trio)


def _are_normals(trio: Sequence[np.ndarray]) -> bool:
    if not _are_numbers(trio):
        return False
    lengths = np.linalg.norm(np.column_stack([values[:: len(values) // 1000 + 1] for values in trio]), axis=1)
    return bool(np.mean(np.abs(lengths - 1) < 0.01) > 0.9)


def _are_colours(trio: Sequence[np.ndarray]) -> bool:
    if not _are_numbers(trio) or any(np.fmin.reduce(values) < 0 for values in trio):
        return False
    brightest = [np.fmax.reduce(values) for values in trio]
    if not all(are_whole(values) for values in trio):
        return bool(max(brightest) <= 1)
    if any(map(_are_small_codes, trio)):  # such as intensity, return number and class
        return False
    return bool(_SMALL_CODE <= max(brightest) <= 255 or 255 < min(brightest) <= max(brightest) <= 65535)


def _are_codes(values: np.ndarray) -> bool:
    return are_whole(values) and bool(np.fmax.reduce(values) <= 255)


def _are_small_codes(values: np.ndarray) -> bool:
    return are_whole(values) and bool(0 < np.fmax.reduce(values, initial=0) < _DIMMEST_CHANNEL)


def _are_codes_after_colours(columns: Sequence[np.ndarray]) -> bool:
    """Whether the fourth column is too small to be blue, beside three that span the range of colours."""
    *colours, last = (np.fmax.reduce(values) for values in columns[:4])
    if max(colours) <= 1:
        return are_whole(columns[3])
    return bool(last < _SMALL_CODE <= min(colours))
