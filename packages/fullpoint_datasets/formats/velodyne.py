"""KITTI's .bin scans: rows of float32 x, y, z and reflectance, with no header to tell them by."""

from pathlib import Path

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud

_ROW_BYTES = 16
_FARTHEST, _BRIGHTEST = 1e7, 65535  # other bytes, read as floats, soon pass these


def read(path: Path) -> Cloud:
    points = points_of(path.read_bytes(), path)
    return Cloud(points[:, :3], fields={"intensity": points[:, 3].copy()})


def points_of(data: bytes, name: object) -> np.ndarray:
    """(N, 4) float32, read-only."""
    if not _are_rows(data):
        raise InputError(
            f"{name} is cut short, or is not a KITTI scan, with rows of float32 x, y, z and reflectance. "
            "Copy it again, or export it as LAS, PLY or PCD."
        )
    return np.frombuffer(data, "<f4").reshape(-1, 4)


def starts_with_rows(path: Path) -> bool:
    """Many other programs name their files .bin too."""
    with path.open("rb") as file:
        return _are_rows(file.read(1024 * _ROW_BYTES))


def _are_rows(data: bytes) -> bool:
    """Rows of another width would put coordinates, some of them negative, in the place of the reflectance."""
    if len(data) % _ROW_BYTES or data.startswith(b"CCB2"):  # CloudCompare's
        return False
    numbers = np.frombuffer(data, "<f4")
    reflectance, huge = numbers[3::4], abs(numbers) > _FARTHEST
    return not (((reflectance < 0) | (reflectance > _BRIGHTEST)).any() or np.isfinite(numbers[huge]).any())
