"""Where KITTI's files are. This needs the standard library only."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fullpoint_core.errors import InputError
from fullpoint_datasets.kitti.split import SPLITS, standard_split

CLASSES = ("Car", "Pedestrian", "Cyclist")
FOLDERS = {"velodyne": ".bin", "calib": ".txt", "label_2": ".txt", "image_2": ".png", "planes": ".txt"}
LISTS = "ImageSets"

_NEEDED = ("velodyne", "calib", "label_2")
_MOST_TEXT_BYTES = 10_000_000

File = Path | zipfile.Path


class FrameFiles(NamedTuple):
    name: str
    split: str
    scan: File
    calibration: File
    labels: File
    image: File | None
    road: File | None


def find_frames(source: Path) -> list[FrameFiles]:
    """The frames that `ImageSets` lists. Without it, those of the standard split that have a scan."""
    if not source.is_dir():
        raise InputError(f"{source} is not a folder. Give the one that holds KITTI's `training` folder.")
    training = source / "training" if (source / "training").is_dir() else source
    found = {folder: files_by_name(training / folder, suffix) for folder, suffix in FOLDERS.items()}
    if missing := [folder for folder in _NEEDED if not found[folder]]:
        raise InputError(
            f"{source} has no files in training/{missing[0]}. docs/kitti.md says what to download."
        )
    split = _listed_split(training.parent / LISTS) or _standard_split_of(found["velodyne"])
    for folder in _NEEDED:
        if lacking := [name for name in split if name not in found[folder]]:
            raise InputError(
                f"{source} lacks training/{folder}/{lacking[0]}{FOLDERS[folder]} and {len(lacking) - 1:,} more "
                f"such files. Restore them, or list only the frames that you have in {LISTS}."
            )
    scans, calibrations, labels, images, roads = found.values()
    return [
        FrameFiles(
            name,
            split[name],
            scans[name],
            calibrations[name],
            labels[name],
            images.get(name),
            roads.get(name),
        )
        for name in sorted(split)
    ]


def files_by_name(folder: File, suffix: str) -> dict[str, File]:
    files = folder.iterdir() if folder.is_dir() else ()
    return {
        file.stem: file for file in files if file.suffix.lower() == suffix and not file.name.startswith(".")
    }


def read_names(file: File) -> list[str]:
    """A list of frames, one a line. A spreadsheet's 8 is frame 000008."""
    names = {}
    for where, words in words_by_line(file):
        if len(words) > 1:
            raise InputError(f"{where} has {len(words)} words. Give one frame a line, such as 000008.")
        names[words[0].zfill(6) if words[0].isdecimal() else words[0]] = None
    if not names:
        raise InputError(f"{file} lists no frames. Give one a line, such as 000008.")
    return list(names)


def words_by_line(file: File) -> Iterator[tuple[str, list[str]]]:
    """Each line that is not blank or a comment: how to name it in a message, and its words."""
    with file.open("rb") as stream:
        data = stream.read(_MOST_TEXT_BYTES + 1)
    if len(data) > _MOST_TEXT_BYTES or b"\0" in data:
        raise InputError(f"{file} is not a short text. Give one of KITTI's text files, in ASCII or UTF-8.")
    name = str(file)
    for number, line in enumerate(data.decode("utf-8-sig", errors="replace").splitlines(), start=1):
        if (words := line.split()) and not words[0].startswith("#"):
            yield f"{name}, line {number}", words


def _listed_split(lists: File) -> dict[str, str]:
    files, split = files_by_name(lists, ".txt"), {}
    for part in SPLITS if files.keys() & set(SPLITS) else ():
        if part not in files:
            raise InputError(
                f"{lists} lacks {part}.txt. Add it, or remove the folder to get the standard split."
            )
        for name in read_names(files[part]):
            if split.setdefault(name, part) != part:
                raise InputError(f"{lists} lists frame {name} for both training and validation. Remove one.")
    return split


def _standard_split_of(scans: dict[str, File]) -> dict[str, str]:
    standard = standard_split()
    if unknown := scans.keys() - standard.keys():
        raise InputError(
            f"{scans[min(unknown)]} is no frame of KITTI. List your frames in {LISTS}/train.txt and val.txt."
        )
    return {name: standard[name] for name in scans}
