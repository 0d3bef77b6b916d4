"""Where KITTI's files are. This needs the standard library only."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fullpoint_core.errors import InputError
from fullpoint_datasets import sources
from fullpoint_datasets.archives import is_archive, mounted
from fullpoint_datasets.kitti.split import SPLITS, standard_split
from fullpoint_datasets.sources import RawPath, by_name, child

CLASSES = ("Car", "Pedestrian", "Cyclist")
FOLDERS = {"velodyne": ".bin", "calib": ".txt", "label_2": ".txt", "image_2": ".png", "planes": ".txt"}
LISTS = "ImageSets"

_NEEDED = ("velodyne", "calib", "label_2")


class FrameFiles(NamedTuple):
    """In the order of `FOLDERS`."""

    scan: RawPath
    calibration: RawPath
    labels: RawPath
    image: RawPath | None
    road: RawPath | None


class Found(NamedTuple):
    root: RawPath
    frames: list[tuple[str, str, FrameFiles]]  # name, split, files
    lists: list[RawPath]
    notes: list[str]


@contextmanager
def found_in(source: Path | str) -> Iterator[Found]:
    """The source may also be a folder of the official archives, which unpack into one another."""
    source = Path(source)
    packed = by_name(source).values() if source.is_dir() and not _is_root(source) else ()
    archives = [Path(str(path)) for path in packed if any(folder in path.name for folder in FOLDERS)]
    if archives := list(filter(is_archive, archives)):
        with mounted(*archives) as root:
            yield _find(root, child(source, LISTS))
    else:
        with sources.opened(source, _is_root, "the folder that holds KITTI's training/velodyne") as top:
            yield _find(top, child(top, LISTS))


def files_by_name(folder: RawPath | None, suffix: str) -> dict[str, RawPath]:
    """Under their stems, in lower case."""
    return {
        name.removesuffix(suffix): file for name, file in by_name(folder).items() if name.endswith(suffix)
    }


def read_names(file: RawPath) -> list[str]:
    """A list of frames, one a line. A spreadsheet's 8 is frame 000008."""
    names = []
    for where, words in words_by_line(file):
        if len(words) > 1:
            raise InputError(f"{where} has {len(words)} words. Give one frame a line, such as 000008.")
        names.append(words[0].zfill(6) if words[0].isdecimal() else words[0].lower())
    if not names:
        raise InputError(f"{file} lists no frames. Give one a line, such as 000008.")
    return list(dict.fromkeys(names))


def words_by_line(file: RawPath) -> Iterator[tuple[str, list[str]]]:
    """Each line that is not blank or a comment: how to name it in a message, and its words."""
    name = str(file)
    for number, line in enumerate(sources.read_text(file).splitlines(), start=1):
        if (words := line.split()) and not words[0].startswith("#"):
            yield f"{name}, line {number}", words


def _is_root(folder: RawPath) -> object:
    return child(child(folder, "training"), "velodyne")


def _find(root: RawPath, lists_folder: RawPath | None) -> Found:
    """The frames that the lists name. Without lists, those that have a scan, in the standard split."""
    folders = by_name(root) | by_name(child(root, "training"))  # the planes' archive has no training/
    found = {name: files_by_name(folders.get(name), suffix) for name, suffix in FOLDERS.items()}
    if missing := [name for name in _NEEDED if not found[name]]:
        raise InputError(
            f"{root} has no training/{missing[0]}. Add data_object_{missing[0]}.zip; see docs/kitti.md."
        )
    scans, standard = found["velodyne"], standard_split()
    lists: list[RawPath] = []
    notes: list[str] = []
    if lists_folder:
        cure = "Add it, or remove the folder to get the standard split."
        lists = [sources.required(lists_folder, f"{split}.txt", cure) for split in SPLITS]
        listed = sources.match_lists(
            list(zip(SPLITS, lists, map(read_names, lists), strict=True)), scans, notes
        )
    elif unknown := scans.keys() - standard.keys():
        raise InputError(
            f"{scans[min(unknown)]} is no frame of KITTI. List your frames in {LISTS}/train.txt and val.txt."
        )
    else:
        listed = [(name, standard[name], scan) for name, scan in scans.items()]

    for folder in _NEEDED:
        if lacking := [name for name, *_ in listed if name not in found[folder]]:
            raise InputError(
                f"{root} lacks {len(lacking):,} of the files in training/{folder}, such as "
                f"{lacking[0]}{FOLDERS[folder]}. Restore them, or list the whole frames in {LISTS}."
            )
    _, calibrations, labels, images, roads = found.values()
    frames = [
        (name, split, FrameFiles(scan, calibrations[name], labels[name], images.get(name), roads.get(name)))
        for name, split, scan in listed
    ]
    return Found(root, frames, lists, notes)
