"""KITTI's scoring as its development kit words it: one frame, threshold and label at a time."""

import numpy as np

from fullpoint_core.geometry.boxes import box_iou_3d, box_iou_bev

LIMITS = [(40, 0, 0.15), (25, 1, 0.3), (25, 2, 0.5)]
NEIGHBOURS = {"Car": "Van", "Pedestrian": "Person_sitting"}
COUNTS, IGNORED, SKIPPED = range(3)


def average_precisions(labels, results, name, view):
    """{"R11": [easy, moderate, hard], "R40": [...]}"""
    tables = [overlaps(truths, found, view) for truths, found in zip(labels, results, strict=True)]
    curves = [precisions(labels, results, tables, name, view, limits) for limits in LIMITS]
    return {"R11": [100 * np.mean(c[::4]) for c in curves], "R40": [100 * np.mean(c[1:]) for c in curves]}


def overlaps(truths, found, view):
    if view == "2d":
        return [[pixel_overlap(a, b) for b in found["pixels"].tolist()] for a in truths["pixels"].tolist()]
    boxes = (  # camera x and z as the ground plane, where the rotation runs clockwise
        np.reshape(
            [(x, z, y - h / 2, long, w, h, -turn) for *_, (h, w, long), (x, y, z), turn, _ in rows], (-1, 7)
        )
        for rows in (truths.tolist(), found.tolist())
    )
    return (box_iou_bev if view == "bev" else box_iou_3d)(*boxes).tolist()


def pixel_overlap(a, b, of_second=False):
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0
    first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (second if of_second else first + second - width * height)


def precisions(labels, results, tables, name, view, limits):
    least = 0.7 if name == "Car" else 0.5
    frames = []
    for truths, found, table in zip(labels, results, tables, strict=True):
        regions = truths["pixels"][truths["type"] == "DontCare"].tolist() if view == "2d" else []
        forgiven = [any(pixel_overlap(a, b, True) > least for a in regions) for b in found["pixels"].tolist()]
        roles = (
            [truth_role(row, name, limits) for row in truths],
            [found_role(row, name, limits) for row in found],
        )
        frames.append((*roles, found["score"].tolist(), table, forgiven))

    objects = sum(frame[0].count(COUNTS) for frame in frames)
    scores = sorted((score for frame in frames for score in match(*frame, least, None)[0]), reverse=True)
    curve, recall = [], 0
    for i, score in enumerate(scores):
        if i < len(scores) - 1 and (i + 2) / objects - recall < recall - (i + 1) / objects:
            continue
        recall += 1 / 40
        outcomes = [match(*frame, least, score) for frame in frames]
        true, false = sum(len(hits) for hits, _ in outcomes), sum(false for _, false in outcomes)
        curve.append(true / max(true + false, 1))
    return [max(curve[slot:], default=0) for slot in range(41)]


def truth_role(row, name, limits):
    height = row["pixels"][3] - row["pixels"][1]
    if row["type"] == name:
        within = height > limits[0] and row["occlusion"] <= limits[1] and row["truncation"] <= limits[2]
        return COUNTS if within else IGNORED
    return IGNORED if row["type"] == NEIGHBOURS.get(name) else SKIPPED


def found_role(row, name, limits):
    if row["pixels"][3] - row["pixels"][1] < limits[0]:
        return IGNORED
    return COUNTS if row["type"] == name else SKIPPED


def match(truth_roles, found_roles, scores, table, forgiven, least, threshold):
    """The scores of the true positives, and the number of false ones."""
    free = [j for j, role in enumerate(found_roles) if role != SKIPPED]
    free = [j for j in free if threshold is None or scores[j] >= threshold]
    hits = []
    for role, row in zip(truth_roles, table, strict=True):
        if role == SKIPPED or not (near := [j for j in free if row[j] > least]):
            continue
        if threshold is None:
            best = max(near, key=scores.__getitem__)
        else:
            best = max((j for j in near if found_roles[j] == COUNTS), key=row.__getitem__, default=near[0])
        free.remove(best)
        if role == found_roles[best] == COUNTS:
            hits.append(scores[best])
    return hits, sum(found_roles[j] == COUNTS and not forgiven[j] for j in free)
