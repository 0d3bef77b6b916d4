"""`fullpoint predict`: scans in, and the same scans out with two more fields."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fullpoint.prediction import Model
from fullpoint.progress import progress_report
from fullpoint.scans.batch import Failures, scans_at
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE
from fullpoint_datasets.formats.files import READABLE, WRITABLE, Scan, open_scan, write_with_fields

_FALLBACK_SUFFIX = (
    ".ply"  # for formats that are only read: it keeps every field, and points that are not finite
)


def destinations(sources: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Where each scan's labelled copy goes. A folder's layout is kept."""
    to_file = not out.is_dir() and (out.suffix.lower() in READABLE or out.exists())
    targets = {}
    for source in sources:
        for path in scans_at(source):
            if source.is_dir() and _lies_below(out, source) and _lies_below(path, out):
                continue  # an earlier run's output
            target = out / (path.relative_to(source) if source.is_dir() else path.name)
            suffix = target.suffix if target.suffix.lower() in WRITABLE else _FALLBACK_SUFFIX
            targets[path] = out if to_file else target.with_suffix(suffix)
    if not targets:
        raise InputError(f"Every scan lies in {out}, where the output goes. Choose another --out.")
    if to_file and len(targets) > 1:
        raise InputError(f"There are {len(targets)} scans, and {out} is one file. Give --out a folder.")
    if to_file and out.suffix.lower() not in WRITABLE:
        raise InputError(f"{out} is in no format that can be written. Use one of {', '.join(WRITABLE)}.")
    _refuse_clashes(targets)
    return targets


def label_files(
    model: Model,
    targets: Mapping[Path, Path],
    *,
    set_classification: bool = False,
    overwrite: bool = False,
    units: str | None = None,
    force: bool = False,
) -> None:
    failures = Failures(len(targets))
    for path, target in targets.items():
        with failures.noted():
            if target.exists() and not overwrite:
                raise InputError(f"{target} exists already. Use --overwrite to replace it.")
            scan = open_scan(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            labels, confidence, unlabelled = _predict_to_disk(model, scan, target.parent, units, force)
            added = {"prediction": labels, "confidence": confidence}
            write_with_fields(scan, target, added, classification=labels if set_classification else None)
            remark = (
                f" {unlabelled:,} are not finite, and have the prediction {IGNORE}." if unlabelled else ""
            )
            print(f"Wrote {target} with {scan.points:,} points.{remark}", flush=True)
    failures.raise_if_any()


@contextmanager
def labelling_progress(scan: Scan) -> Iterator[Callable[[float], None]]:
    """A bar in points, to be told the share that is done."""
    with progress_report(f"Labelling {scan.path.name}", scan.points) as progress:
        yield lambda share: progress.reach(round(share * scan.points))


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


def _array_on_disk(length: int, kind: type, folder: Path) -> np.ndarray:
    with tempfile.TemporaryFile(dir=folder) as file:  # the map keeps it until it is dropped
        return np.memmap(file, kind, "w+", shape=max(length, 1))[:length]


def _lies_below(path: Path, folder: Path) -> bool:
    return folder.resolve() in path.resolve().parents


def _refuse_clashes(targets: Mapping[Path, Path]) -> None:
    inputs = {_identity(path) for path in targets}
    sources: dict[Path, Path] = {}
    for path, target in targets.items():
        if target.exists() and _identity(target) in inputs:
            raise InputError(f"{target} is an input, and inputs are never replaced. Choose another --out.")
        if (other := sources.setdefault(target, path)) != path:
            raise InputError(f"{other} and {path} would both become {target}. Label them one at a time.")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file: links, and other letter cases."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else None
