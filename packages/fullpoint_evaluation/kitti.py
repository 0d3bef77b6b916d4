"""KITTI's average precision, by the rules of its development kit. docs/kitti.md lists them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fullpoint_core.geometry.camera_boxes import LEVELS, OBJECT, pixel_heights
from fullpoint_evaluation.kitti_pairs import VIEWS, Pairs, overlapping_pairs

SLOTS = 41  # of the precision curve: recall 0, 1/40 … 1


class Rule(NamedTuple):
    overlap: float  # which a match must exceed
    neighbour: str | None  # a type that is no fault to find, nor to miss


RULES = {"Car": Rule(0.7, "Van"), "Pedestrian": Rule(0.5, "Person_sitting"), "Cyclist": Rule(0.5, None)}


@dataclass(frozen=True)
class KittiScores:
    # In percent, by class, view ("2d", "bev", "3d") and sampling ("R11", "R40"): easy, moderate and hard.
    ap: dict[str, dict[str, dict[str, list[float]]]]
    objects: dict[str, list[int]]  # how many count at each level

    def figures(self) -> dict[str, float]:
        """3D AP under flat keys, such as `car_moderate_r40`."""
        return {
            f"{name}_{level}_{sampling}".lower(): value
            for name, views in self.ap.items()
            for sampling, values in views["3d"].items()
            for level, value in zip(LEVELS, values, strict=True)
        }

    def ceilings(self) -> list[str]:
        """A line for each class that has too few objects for a perfect detector to score 100."""
        lines = []
        for name, counts in self.objects.items():
            best = " / ".join(f"{100 * np.clip(count - 1, 0, SLOTS - 1) / (SLOTS - 1):g}" for count in counts)
            if not any(counts):
                lines.append(f"{name} has no object that counts at any level, so its AP is 0.")
            elif min(counts) < SLOTS:
                lines.append(
                    f"{name} has only {' / '.join(map(str, counts))} objects (easy / moderate / hard). "
                    f"Each fills at most one of the official method's {SLOTS} steps of recall, "
                    f"so even perfect detections get an R40 of {best}."
                )
        return lines


def score_frames(labels: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> KittiScores:
    """Each frame's labels and results are `OBJECT` records. Labels must be unfiltered."""
    truths, found = (np.concatenate([np.zeros(0, OBJECT), *frames]) for frames in (labels, results))
    least = min(rule.overlap for rule in RULES.values())
    pairs, covered = overlapping_pairs(truths, found, list(map(len, labels)), list(map(len, results)), least)
    scores, heights = found["score"].copy(), pixel_heights(found)
    ap: dict[str, dict[str, dict[str, list[float]]]] = {}
    objects: dict[str, list[int]] = {}
    for name, rule in RULES.items():
        ap[name], objects[name] = {view: {"R11": [], "R40": []} for view in VIEWS}, []
        own_truth, own_found = truths["type"] == name, found["type"] == name
        related = own_truth | (truths["type"] == rule.neighbour)
        for level in LEVELS.values():
            small = heights < level.height  # these take part whatever their class, and never count
            truth_counts, found_counts = own_truth & level.admits(truths), own_found & ~small
            objects[name].append(int(truth_counts.sum()))
            for view, near in pairs.items():
                rivals = near.where(
                    related[near.truth] & (own_found | small)[near.found] & (near.iou > rule.overlap)
                )
                blamed = found_counts & (covered <= rule.overlap) if view == "2d" else found_counts
                curve = _precisions(rivals, scores, truth_counts, found_counts, blamed)
                ap[name][view]["R11"].append(100 * float(curve[::4].mean()))
                ap[name][view]["R40"].append(100 * float(curve[1:].mean()))
    return KittiScores(ap, objects)


def _precisions(
    pairs: Pairs, scores: np.ndarray, truth_counts: np.ndarray, found_counts: np.ndarray, blamed: np.ndarray
) -> np.ndarray:
    """(41,) the best precision at each score threshold or a lower one. `blamed` are false unless matched."""
    score, counts = scores[pairs.found], truth_counts[pairs.truth] & found_counts[pairs.found]
    by_score = _matches(pairs, -score, np.ones((len(score), 1), bool))[:, 0]
    thresholds = np.array(list(_thresholds(score[by_score & counts], int(truth_counts.sum()))))

    matched = _matches(pairs, -pairs.iou * found_counts[pairs.found], score[:, None] >= thresholds)
    true = matched[counts].sum(axis=0)
    claims = np.searchsorted(np.sort(-scores[blamed]), -thresholds, side="right")
    false = claims - matched[blamed[pairs.found]].sum(axis=0)
    precisions = np.pad(true / np.maximum(true + false, 1), (0, SLOTS - len(thresholds)))
    return np.maximum.accumulate(precisions[::-1])[::-1]


def _thresholds(scores: np.ndarray, objects: int) -> Iterator[float]:
    """For each step of recall, the unused score whose recall is nearest. The sum rounds as the kit's does."""
    recall = 0.0
    for rank, score in enumerate(np.sort(scores)[::-1].tolist(), start=1):
        if rank == len(scores) or (rank + 1) / objects - recall >= recall - rank / objects:
            yield score
            recall += 1 / (SLOTS - 1)


def _matches(pairs: Pairs, cost: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """(pairs, T): in file order, each label takes its cheapest free result, under T sets of allowed pairs.

    Frames and sets do not affect each other, so one step tries the next pair of every frame in all sets.
    """
    order = np.lexsort((pairs.found, cost, pairs.truth))
    turns = np.arange(len(order)) - np.searchsorted(pairs.frame, pairs.frame)
    steps = np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1])
    truth, found = (np.unique(side, return_inverse=True)[1] for side in (pairs.truth, pairs.found))
    matched, truth_taken, found_taken = np.zeros((3, *allowed.shape), bool)
    for step in steps:
        matched[step] = taken = allowed[step] & ~(truth_taken[truth[step]] | found_taken[found[step]])
        truth_taken[truth[step]] |= taken
        found_taken[found[step]] |= taken
    return matched
