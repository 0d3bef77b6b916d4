"""What to validate on: whole files, or a corner of one. Scattered points would leak their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fullpoint.scans.classes import Counts
from fullpoint.scans.collection import SurveyedScan

SHARE = 0.1
FEWEST_FOR_WHOLE_FILES = 8


@dataclass(frozen=True)
class Corner:
    """The part of a scan up to this far from its lowest x and y."""

    scan: SurveyedScan
    width: float
    depth: float

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz[:, 0] <= self.width) & (xyz[:, 1] <= self.depth)


@dataclass(frozen=True)
class Holdout:
    training: Sequence[SurveyedScan]
    validation: Sequence[SurveyedScan] = ()
    corner: Corner | None = None  # of one of the training scans


def hold_out(scans: Sequence[SurveyedScan], field: str, seed: int) -> Holdout:
    if len(scans) >= FEWEST_FOR_WHOLE_FILES and (files := _spare_files(scans, field, seed)):
        return Holdout([scan for scan in scans if scan not in files], files)
    return Holdout(scans, corner=_corner(scans))


def _spare_files(scans: Sequence[SurveyedScan], field: str, seed: int) -> list[SurveyedScan]:
    """A random share of the files, but none that would take a third of any class away from training."""
    totals = sum((scan.counts_in(field) for scan in scans), Counts())
    held = Counts()
    files: list[SurveyedScan] = []
    for index in np.random.default_rng(seed).permutation(len(scans)):
        with_it = held + scans[index].counts_in(field)
        if len(files) < round(SHARE * len(scans)) and all(
            3 * with_it[code] <= totals[code] for code in totals
        ):
            held = with_it
            files.append(scans[index])
    return files


def _corner(scans: Sequence[SurveyedScan]) -> Corner:
    largest = max(scans, key=lambda scan: scan.survey.points)
    share = min(0.5, SHARE * sum(scan.survey.points for scan in scans) / largest.survey.points)
    x, y, _ = (largest.survey.sample.xyz - largest.survey.low).T
    width = np.quantile(x, np.sqrt(share))
    return Corner(largest, float(width), float(np.quantile(y[x <= width], np.sqrt(share))))
