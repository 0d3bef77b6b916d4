"""KITTI's 3D object benchmark in its official layout: `training/{velodyne,calib,label_2}/000000.*`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from fullpoint_core.errors import InputError
from fullpoint_datasets.folders import replacing
from fullpoint_datasets.kitti.layout import CLASSES, LISTS, find_frames
from fullpoint_datasets.kitti.split import SPLITS
from fullpoint_datasets.s3dis import GENERATED_MARK

# NumPy and Numba are imported where they are used, so that `check` needs the standard library only.
if TYPE_CHECKING:
    from fullpoint_datasets.kitti.store import PreparedFrames

__all__ = ["CLASSES", "SPLITS", "check", "files", "prepare"]

log = logging.getLogger(__name__)


def check(source: Path | str) -> None:
    """Raise `InputError` unless every frame has its scan, calibration and labels."""
    find_frames(Path(source))


def files(source: Path | str) -> list[Path]:
    """What `prepare` reads."""
    own = (file for frame in find_frames(Path(source)) for file in frame if isinstance(file, Path))
    return sorted([*own, *Path(source).glob(f"{LISTS}/*.txt")])


def prepare(source: Path | str, out: Path | str) -> "PreparedFrames":
    """Store each frame's points in the camera's view, with its labels, and cut out the training objects."""
    from fullpoint_datasets.kitti.preparation import write_store
    from fullpoint_datasets.kitti.store import PreparedFrames

    source, out = Path(source), Path(out)
    frames = find_frames(source)
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out} lies inside the raw data, which is never written to. Choose another folder.")
    with replacing(out) as staging:
        notes = write_store(staging, frames, generated=(source / GENERATED_MARK).exists())
    for note in notes:
        log.warning(note)
    return PreparedFrames(out)
