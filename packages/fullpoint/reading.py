"""`fp.read`: a scan as one cloud that knows its units, so that a model can convert them."""

import os
from dataclasses import replace
from pathlib import Path

from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats import files

_STATE_THEIR_UNITS = (".las", ".laz")


def read(path: str | os.PathLike[str]) -> Cloud:
    """A whole scan, in file order and in its own coordinates, with any points that are not finite."""
    cloud = files.read(path)
    if Path(path).suffix.lower() not in _STATE_THEIR_UNITS:
        return cloud
    return replace(cloud, metres_per_unit=files.open_scan(path).metres_per_unit)
