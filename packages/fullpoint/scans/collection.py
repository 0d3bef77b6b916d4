"""Labelled scans, read once through to learn what training needs to know about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fullpoint.compatibility import check_not_degrees
from fullpoint.progress import progress_report
from fullpoint.scans.batch import Failures, scans_at
from fullpoint.scans.classes import Counts, LabelCounter, has_labels
from fullpoint.scans.outputs import is_output
from fullpoint.units import in_metres
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.fields import find_field
from fullpoint_datasets.formats.files import open_scan
from fullpoint_datasets.formats.scan import Scan
from fullpoint_datasets.survey import Survey, survey

_SAMPLE_POINTS_IN_ALL = 2_000_000


@dataclass(frozen=True, eq=False)
class SurveyedScan:
    scan: Scan  # in metres
    survey: Survey
    labels: dict[str, Counts]  # of each field that could hold them

    def counts_in(self, field: str) -> Counts:
        spelling = find_field(self.labels, field)
        return self.labels[spelling] if spelling else Counts()


def surveyed(scan: Scan, label_field: str | None = None) -> SurveyedScan:
    counter = LabelCounter(scan, label_field)
    return SurveyedScan(scan, survey(map(counter.count, scan.chunks()), scan.points), counter.counts)


def survey_folder(folder: Path, label_field: str | None, units: str | None) -> list[SurveyedScan]:
    """Scans that cannot be read are reported and left out."""
    paths = scans_at(folder)
    scans, failures = [], Failures(len(paths))
    with progress_report(f"Reading {folder}", len(paths)) as progress:
        for path in paths:
            with failures.noted():
                scan = surveyed(in_metres(open_scan(path), units), label_field)
                check_not_degrees(scan.survey, path)
                scans.append(_with_smaller_sample(scan, _SAMPLE_POINTS_IN_ALL // len(paths)))
            progress.advance()
    if not scans:
        failures.raise_if_any()
    return scans


def with_labels(scans: Sequence[SurveyedScan], field: str) -> list[SurveyedScan]:
    labelled = [scan for scan in scans if has_labels(scan.counts_in(field), field, scan.scan.path)]
    for scan in scans:
        if scan not in labelled:
            print(f"Left out {scan.scan.path}, which has no labels in {field}.")
    if not labelled:
        raise InputError(f"No scan has labels in {field}. Name the labels' field with --labels.")
    return labelled


def without_copies(
    scans: Sequence[SurveyedScan], field: str, of: Sequence[SurveyedScan] = ()
) -> list[SurveyedScan]:
    """One of each scan, and none that is in `of`. Validation on a copy would score the training points."""
    seen: dict[tuple[float, ...], list[SurveyedScan]] = defaultdict(list)
    for scan in of:
        seen[_outline(scan)].append(scan)
    kept = set()
    for scan in sorted(scans, key=lambda scan: is_output(scan.scan)):  # originals first
        alike = seen[_outline(scan)]
        twin = next((other for other in alike if _same_labels(scan, other, field)), None)
        if twin is None:
            alike.append(scan)
            kept.add(scan)
        elif twin.scan.path.resolve() != scan.scan.path.resolve():  # --val may lie in the training folder
            print(f"Left out {scan.scan.path}, which has the same points as {twin.scan.path}.")
    return [scan for scan in scans if scan in kept]


def _outline(scan: SurveyedScan) -> tuple[float, ...]:
    return scan.survey.points, *scan.survey.low.round(3), *scan.survey.high.round(3)


def _same_labels(scan: SurveyedScan, other: SurveyedScan, field: str) -> bool:
    """An output of `predict` is a copy even if --set-classification has changed its labels."""
    return scan.counts_in(field) == other.counts_in(field) or is_output(scan.scan) or is_output(other.scan)


def _with_smaller_sample(scan: SurveyedScan, most: int) -> SurveyedScan:
    sample = scan.survey.sample
    kept = np.arange(0, len(sample), max(1, len(sample) // max(most, 256)))
    return replace(scan, survey=replace(scan.survey, sample=sample.take(kept)))
