"""`fullpoint predict`: scans in, and the same scans out with two more fields."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from fullpoint.models.rooms import Model
from fullpoint.progress import progress_report
from fullpoint.scans.destinations import COPIES, write_each
from fullpoint.scans.outputs import ADDED_FIELDS, names_for_originals
from fullpoint.units import check_units
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE
from fullpoint_datasets.formats.files import (
    Scan,
    find_field,
    highest_class_code,
    open_scan,
    write_with_fields,
)
from fullpoint_datasets.spill import spill_in


def label_files(
    model: Model,
    targets: Mapping[Path, Path],
    *,
    set_classification: bool = False,
    overwrite: bool = False,
    units: str | None = None,
    force: bool = False,
) -> None:
    check_units(units)

    def write(path: Path, target: Path) -> None:
        with spill_in(target.parent) as spill:
            _label_file(model, open_scan(path, spill), target, set_classification, units, force)

    write_each(targets, COPIES, overwrite, write)


@contextmanager
def labelling_progress(scan: Scan) -> Iterator[Callable[[float], None]]:
    """A bar in points, to be told the share that is done."""
    with progress_report(f"Labelling {scan.path.name}", scan.points) as progress:
        yield lambda share: progress.reach(round(share * scan.points))


def _label_file(
    model: Model, scan: Scan, target: Path, set_classification: bool, units: str | None, force: bool
) -> None:
    if set_classification and max(model.codes) > (highest := highest_class_code(scan, target)):
        raise InputError(
            f"The classification of {target} holds codes up to {highest}, and the model has "
            f"{max(model.codes)}. Leave out --set-classification, or write PLY, PCD or CSV."
        )
    labels, confidence, unlabelled = _predict_to_disk(model, scan, target.parent, units, force)
    renamed = names_for_originals(scan)
    added = {new: _field_of(scan, name, target.parent) for name, new in renamed.items()}
    added.update(zip(ADDED_FIELDS, (labels, confidence), strict=True))
    classification = None
    if set_classification:
        classification = _with_own_classes(labels, scan, target.parent) if unlabelled else labels
    write_with_fields(scan, target, added, classification=classification)

    remarks = [f"Its own {name} is kept as {new}." for name, new in renamed.items()]
    if unlabelled:
        remarks.insert(0, f"{unlabelled:,} are not finite, and have the prediction {IGNORE}.")
    print(f"Wrote {target} with {scan.points:,} points.", *remarks, flush=True)


def _with_own_classes(labels: np.ndarray, scan: Scan, scratch: Path) -> np.ndarray:
    """Points without a label keep their class, or get 0, which to LAS is "never classified"."""
    field = find_field(scan.field_names, "classification")
    own = np.nan_to_num(_field_of(scan, field, scratch)) if field else 0
    return np.where(labels == IGNORE, own, labels)


def _field_of(scan: Scan, name: str, scratch: Path) -> np.ndarray:
    """Memory-mapped, unless the scan is one chunk."""
    parts = (chunk.fields[name] for chunk in scan.chunks())
    first = next(parts)
    if len(first) == scan.points:
        return first
    values, start = _array_on_disk(scan.points, (first.dtype, first.shape[1:]), scratch), 0
    for part in chain([first], parts):
        values[start : start + len(part)] = part
        start += len(part)
    return values


def _predict_to_disk(
    model: Model, scan: Scan, scratch: Path, units: str | None, force: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Memory-mapped labels and confidences, and how many points have no label."""
    label_type = np.int16 if max(model.codes) < 2**15 else np.int32
    labels, confidence = (_array_on_disk(scan.points, kind, scratch) for kind in (label_type, np.float32))
    start = unlabelled = 0
    with labelling_progress(scan) as report:
        for part in model.predict_scan(scan, units=units, force=force, scratch=scratch, report=report):
            rows = slice(start, start + len(part.labels))
            labels[rows], confidence[rows] = part.labels, part.confidence
            start, unlabelled = rows.stop, unlabelled + int(np.sum(part.labels == IGNORE))
    return labels, confidence, unlabelled


def _array_on_disk(length: int, kind: DTypeLike, folder: Path) -> np.ndarray:
    with tempfile.TemporaryFile(dir=folder) as file:  # the map keeps it until it is dropped
        return np.memmap(file, kind, "w+", shape=max(length, 1))[:length]
