"""KITTI's 3D object benchmark in its official layout: `training/{velodyne,calib,label_2}/000000.*`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fullpoint_datasets import sources
from fullpoint_datasets.kitti.layout import CLASSES, found_in
from fullpoint_datasets.kitti.split import SPLITS

if TYPE_CHECKING:
    from fullpoint_datasets.kitti.store import PreparedFrames

__all__ = ["CLASSES", "SPLITS", "check", "files", "prepare"]


def check(source: Path | str) -> None:
    with found_in(source):
        pass


def files(source: Path | str) -> list[Path]:
    with found_in(source) as found:
        paths = [*found.lists, *(path for *_, frame in found.frames for path in frame)]
        return sources.on_disk(found.root, filter(None, paths))


def prepare(source: Path | str, out: Path | str) -> "PreparedFrames":
    """Store each frame's points in the camera's view, with its labels, and cut out the training objects."""
    from fullpoint_datasets.kitti.preparation import write_store
    from fullpoint_datasets.kitti.store import PreparedFrames

    with found_in(source) as found, sources.preparing(source, out, found.notes) as workshop:
        write_store(found, workshop)
    return PreparedFrames(out)
