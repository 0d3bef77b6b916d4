"""ShapeNetPart's scores, which average over shapes where rooms' add up their points."""

from collections.abc import Sequence

import numpy as np

from fullpoint_evaluation.scores import Scores


def shape_iou(truth: np.ndarray, predicted: np.ndarray, parts: Sequence[int]) -> float:
    """The mean over all the category's parts. One that is neither there nor predicted scores 1."""
    true, said = (labels[:, None] == np.array(parts) for labels in (truth, predicted))
    shared, union = (true & said).sum(axis=0), (true | said).sum(axis=0)
    return float(np.where(union, shared / union.clip(min=1), 1).mean())


def part_scores(shapes: Sequence[tuple[int, float]], categories: Sequence[str]) -> Scores:
    """From each shape's category and IoU."""
    numbers, ious = map(np.array, zip(*shapes, strict=True))
    iou = {name: float(100 * ious[numbers == n].mean()) for n, name in enumerate(categories) if n in numbers}
    figures = {"instance_miou": float(100 * ious.mean()), "class_miou": float(np.mean(list(iou.values())))}
    absent = tuple(name for name in categories if name not in iou)
    return Scores(figures, {"shapes": len(shapes)}, {"iou": iou}, absent)
