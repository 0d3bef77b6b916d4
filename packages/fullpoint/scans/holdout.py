"""What to validate on: whole files, or a corner of one. Scattered points would leak their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fullpoint.model_folder import Labelling
from fullpoint.scans.classes import codes_in, indices_of
from fullpoint.scans.collection import SurveyedScan
from fullpoint_datasets.cloud import IGNORE, Cloud

SHARE = 0.1
FEWEST_FOR_WHOLE_FILES = 8
_ENOUGH_TO_CHOOSE = 10_000_000  # points, which are read again to compare their corners


@dataclass(frozen=True)
class Corner:
    """The part of a scan that lies beyond a point, both in x and in y."""

    scan: SurveyedScan
    inner: tuple[float, float]  # the point, measured from the scan's lowest x and y
    outwards: tuple[int, int]  # -1 or 1 along each axis

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        x, y = ((xyz[:, axis] - self.inner[axis]) * self.outwards[axis] >= 0 for axis in range(2))
        return x & y

    @property
    def name(self) -> str:
        east, north = self.outwards
        return f"{'north' if north > 0 else 'south'}-{'east' if east > 0 else 'west'}"


@dataclass(frozen=True)
class Holdout:
    training: Sequence[SurveyedScan]
    validation: Sequence[SurveyedScan] = ()
    corner: Corner | None = None  # of one of the training scans


def hold_out(scans: Sequence[SurveyedScan], labelling: Labelling, seed: int) -> Holdout:
    assert labelling.field
    by_code = [scan.counts_in(labelling.field) for scan in scans]
    counts = np.array([[found[code] for code in labelling.codes] for found in by_code])  # (scans, classes)
    if len(scans) >= FEWEST_FOR_WHOLE_FILES and (files := _spare_files(scans, counts, seed)):
        return Holdout([scan for scan in scans if scan not in files], files)
    return Holdout(scans, corner=_best_corner(scans, counts, labelling))


def _starved(held: np.ndarray, totals: np.ndarray) -> int:
    """How many classes would lose over a third of their points to validation."""
    return int(np.sum(3 * held > totals))


def _spare_files(scans: Sequence[SurveyedScan], counts: np.ndarray, seed: int) -> list[SurveyedScan]:
    """A random share of the files, but none that would starve a class."""
    totals = counts.sum(axis=0)
    held = np.zeros_like(totals)
    files: list[SurveyedScan] = []
    for index in np.random.default_rng(seed).permutation(len(scans)):
        wanted = len(files) < round(SHARE * len(scans)) and counts[index].any()
        if wanted and not _starved(held + counts[index], totals):
            held += counts[index]
            files.append(scans[index])
    return files


def _best_corner(scans: Sequence[SurveyedScan], counts: np.ndarray, labelling: Labelling) -> Corner:
    """Of the largest scans' corners, the one that starves the fewest classes, and then shows each best."""
    totals, sizes = counts.sum(axis=0), counts.sum(axis=1)
    held: dict[Corner, np.ndarray] = {}
    read = 0
    for index in np.argsort(-sizes, kind="stable"):
        if sizes[index] and read < _ENOUGH_TO_CHOOSE:
            read += scans[index].scan.points
            share = min(0.5, SHARE * totals.sum() / sizes[index])
            held |= _counted(_corners(scans[index], share, labelling), labelling)

    def merit(corner: Corner) -> tuple[bool, int, int, float]:
        found = held[corner]
        shown = np.sqrt(np.minimum(found / totals, SHARE)).sum()  # a class's first points matter most
        return bool(found.any()), -int(np.sum(found == totals)), -_starved(found, totals), shown

    return max(held, key=merit)


def _corners(scan: SurveyedScan, share: float, labelling: Labelling) -> list[Corner]:
    """Four, each with that share of the labelled points."""
    sample = scan.survey.sample
    labelled = _classes_in(sample, scan, labelling) != IGNORE
    xy = (sample.xyz - scan.survey.low)[labelled if labelled.any() else ~labelled, :2]
    corners = []
    for east, north in product((-1, 1), (-1, 1)):
        x, y = (xy * (east, north)).T
        inner_x = np.quantile(x, 1 - np.sqrt(share))
        inner_y = np.quantile(y[x >= inner_x], 1 - np.sqrt(share))
        corners.append(Corner(scan, (float(inner_x * east), float(inner_y * north)), (east, north)))
    return corners


def _counted(corners: Sequence[Corner], labelling: Labelling) -> dict[Corner, np.ndarray]:
    """The points of each class in one scan's corners. Its sample would miss the rare classes."""
    scan, classes = corners[0].scan, len(labelling.codes)
    held = {corner: np.zeros(classes, np.int64) for corner in corners}
    for chunk in scan.scan.chunks():
        labels, xyz = _classes_in(chunk, scan, labelling), chunk.xyz - scan.survey.low
        labelled = chunk.finite & (labels != IGNORE)
        for corner in corners:
            held[corner] += np.bincount(labels[labelled & corner.holds(xyz)], minlength=classes)
    return held


def _classes_in(cloud: Cloud, scan: SurveyedScan, labelling: Labelling) -> np.ndarray:
    assert labelling.field
    return indices_of(codes_in(cloud, labelling.field, scan.scan.path), labelling.codes)
