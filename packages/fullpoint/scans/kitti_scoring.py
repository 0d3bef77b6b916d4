"""`fullpoint score kitti`: two folders of text files in, average precision out. It needs no torch."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import LEVELS, OBJECT
from fullpoint_datasets.kitti.layout import files_by_name, read_names
from fullpoint_datasets.kitti.split import standard_split
from fullpoint_datasets.kitti.text import TYPES, read_labels, read_results
from fullpoint_datasets.sources import RawPath
from fullpoint_evaluation.kitti import KittiScores, score_frames

_VIEW_TITLES = {"2d": "2D", "bev": "bird's-eye", "3d": "3D"}


def score_folders(labels: Path, results: Path, *, frames: Path | None, as_json: bool) -> None:
    """The scores go to standard output, and any remarks to standard error."""
    label_files, result_files = _text_files(labels, "label_2"), _text_files(results, "data")
    if frames and not frames.is_file():
        raise InputError(f"{frames} is not a file. Give --frames a list of frames, such as val.txt.")
    names = read_names(frames) if frames else _frames_meant(label_files, result_files)
    if unlabelled := [name for name in names if name not in label_files]:
        raise InputError(
            f"{labels} has no labels for {len(unlabelled):,} of the frames, such as {unlabelled[0]}.txt. "
            "Give the labels of these results, or list the frames to score with --frames."
        )
    truths = [read_labels(label_files[name]) for name in names]
    found = [
        read_results(result_files[name]) if name in result_files else np.zeros(0, OBJECT) for name in names
    ]
    scores = score_frames(truths, found)

    remarks = scores.ceilings()
    if not frames and (unused := result_files.keys() - set(names)):
        remarks.append(
            f"The standard validation split was scored, and not the {len(unused):,} results of training "
            f"frames, such as {min(unused)}. To score other frames, list them with --frames."
        )
    if missing := [name for name in names if name not in result_files]:
        remarks.append(
            f"{len(missing):,} of {len(names):,} frames, such as {missing[0]}, have no result file, so their "
            "objects count as missed. To score only some frames, list them with --frames."
        )
    types = Counter(
        name for frame in (*truths, *found) for name in frame["type"].tolist() if name not in TYPES
    )
    if types:
        remarks.append(
            f"{types.total():,} rows have types that KITTI lacks, such as {', '.join(sorted(types)[:5])}."
        )
    print(json.dumps(scores.ap, indent=2) if as_json else _table(scores, len(names)), flush=True)
    for remark in remarks:
        print(remark, file=sys.stderr)


def _text_files(folder: Path, usual_subfolder: str) -> dict[str, RawPath]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give one with a text file for each frame.")
    if files := files_by_name(folder / usual_subfolder, ".txt") or files_by_name(folder, ".txt"):
        return files
    raise InputError(
        f"{folder} holds no .txt files. Give the folder with one for each frame, such as 000008.txt."
    )


def _frames_meant(labels: dict[str, RawPath], results: dict[str, RawPath]) -> list[str]:
    """Every frame, unless the labels are all of KITTI's: its training frames would flatter a detector."""
    split = standard_split()
    if labels.keys() == split.keys() >= results.keys():
        return [name for name in split if split[name] == "val"]
    return sorted(labels | results)


def _table(scores: KittiScores, frames: int) -> str:
    levels = "".join(f"{level:>10}" for level in LEVELS)
    lines = [f"{f'AP in percent, {frames:,} frames':32}{'R11':30}    R40", f"{'':26}{levels}    {levels}"]
    for name, views in scores.ap.items():
        for number, (view, samplings) in enumerate(views.items()):
            figures = ("".join(f"{value:10.2f}" for value in values) for values in samplings.values())
            lines.append(f"  {'' if number else name:12}{_VIEW_TITLES[view]:12}{'    '.join(figures)}")
    return "\n".join(lines)
