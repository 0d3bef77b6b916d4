"""KITTI's text files: labels, results, calibration and road planes. A fault is named with its line."""

import math
from collections.abc import Sequence

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import OBJECT, UNLABELLED
from fullpoint_datasets.kitti.layout import words_by_line
from fullpoint_datasets.sources import RawPath

TYPES = ("Car", "Pedestrian", "Cyclist", "Van", "Person_sitting", "Truck", "Tram", "Misc", UNLABELLED)

_SPELLING = {name.lower(): name for name in TYPES}
_COLUMNS = "type truncation occlusion alpha left top right bottom h w l x y z rotation"
_LABEL_WIDTH, _RESULT_WIDTH = 15, 16


def read_labels(file: RawPath) -> np.ndarray:
    """`OBJECT` records. A score is allowed, as in labels that a detector made."""
    rows = []
    for where, words in words_by_line(file):
        if len(words) not in (_LABEL_WIDTH, _RESULT_WIDTH):
            raise _wrong_width(where, words, _COLUMNS)
        rows.append(row := _row(where, words))
        _, truncation, occlusion, _, (left, top, right, bottom), size, *_ = row
        if row[0] != UNLABELLED and (min(size) <= 0 or right < left or bottom < top):
            raise InputError(f"{where} has a box without size. The columns should be: {_COLUMNS}.")
        if truncation > 1 or occlusion > 3:
            raise InputError(f"{where} should start with the type, a truncation to 1 and an occlusion to 3.")
    return np.array(rows, OBJECT)


def read_results(file: RawPath) -> np.ndarray:
    rows = []
    for where, words in words_by_line(file):
        if len(words) == _LABEL_WIDTH:
            raise InputError(f"{where} has 15 values, as a label does. A result ends with a 16th, its score.")
        if len(words) != _RESULT_WIDTH:
            raise _wrong_width(where, words, f"{_COLUMNS} score")
        rows.append(_row(where, words))
    return np.array(rows, OBJECT)


def format_objects(objects: np.ndarray, *, scores: bool) -> str:
    lines = []
    for name, truncation, occlusion, alpha, pixels, size, base, rotation, score in objects.tolist():
        numbers = " ".join(f"{value:.4f}" for value in (alpha, *pixels, *size, *base, rotation))
        ending = f" {score:.8g}\n" if scores else "\n"  # rounding would tie the scores near 1
        lines.append(f"{'_'.join(name.split())} {truncation:.2f} {occlusion:.0f} {numbers}{ending}")
    return "".join(lines)


def read_matrices(file: RawPath, shapes: dict[str, tuple[int, int]]) -> list[np.ndarray]:
    """The named matrices of a calibration file, whose lines are `name: values`, row by row."""
    names, found = {name.lower(): name for name in shapes}, {}
    for where, words in words_by_line(file):
        key, *values = " ".join(words).replace(":", " ", 1).split() or [""]
        if (name := names.get(key.lower())) is None:
            continue
        if name in found:
            raise InputError(f"{where} gives {name} a second time. Keep one.")
        if len(values) != (count := math.prod(shapes[name])):
            raise InputError(f"{where} gives {name} {len(values)} values. Give {count}, parted by spaces.")
        found[name] = np.reshape(_numbers(where, values), shapes[name])
        if np.linalg.matrix_rank(found[name][:, :3]) < 3:
            raise InputError(f"{where}: {name} cannot be inverted. Restore the calibration file.")
    if missing := [name for name in shapes if name not in found]:
        raise InputError(f"{file} has no line for {', '.join(missing)}. Give a KITTI calibration file.")
    return [found[name] for name in shapes]


def read_road(file: RawPath) -> np.ndarray:
    """a, b, c, d of the plane a x + b y + c z + d = 0, which end the file."""
    where, words = [(str(file), []), *words_by_line(file)][-1]
    if len(words) != 4 or not (plane := _numbers(where, words))[1]:
        raise InputError(f"{where} should end with a, b, c and d of the road's plane. Restore or remove it.")
    return np.array(plane)


def _row(where: str, words: list[str]) -> tuple:
    values = [*_numbers(where, words[1:]), 0.0]
    name = _SPELLING.get(words[0].lower(), words[0])
    return name, *values[:3], values[3:7], values[7:10], values[10:13], values[13], values[14]


def _numbers(where: str, words: Sequence[str]) -> list[float]:
    try:
        if math.isfinite(sum(values := list(map(float, words)))):
            return values
    except ValueError:
        pass
    if len(words) > 1:
        return [value for word in words for value in _numbers(where, [word])]
    raise InputError(f"{where} has {words[0][:40]!r} in place of a number. Write a finite one, such as -1.5.")


def _wrong_width(where: str, words: list[str], columns: str) -> InputError:
    return InputError(
        f"{where} has {len(words)} values. Give these {len(columns.split())}, parted by spaces: {columns}."
    )
