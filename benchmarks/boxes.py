"""Box geometry against shapely and plain torch, and KITTI from files to scores. All on generated data."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import shapely
import torch

from benchmarks.timing import seconds
from fullpoint_core.geometry import boxes as geometry
from fullpoint_datasets import kitti
from fullpoint_datasets.generated.kitti import generate
from fullpoint_datasets.kitti.sampling import MOVES, TOP_UP, training_frame
from fullpoint_datasets.kitti.store import PreparedFrames
from fullpoint_datasets.kitti.text import format_objects

FRAMES, SCORED_FRAMES = 64, 3769
NOISE = np.array([0.3, 0.3, 0.1, 0.05, 0.05, 0.05, 0.1], np.float32)  # of a proposal around its object


def report(title: str, ours: float, peer: str = "", theirs: float = 0) -> None:
    against = f"   {peer:<12}{theirs * 1e3:8.1f} ms{theirs / ours:7.1f}x" if peer else ""
    print(f"{title:<52}{ours * 1e3:9.2f} ms{against}", flush=True)


def footprints(boxes: torch.Tensor) -> np.ndarray:
    return shapely.polygons(geometry.box_corners(boxes.double())[:, :4, :2].numpy())


def shapely_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Only the pairs whose bounds meet are intersected."""
    rows, columns = shapely.STRtree(b).query(a)
    common, table = shapely.area(shapely.intersection(a[rows], b[columns])), np.zeros((len(a), len(b)))
    table[rows, columns] = common / (shapely.area(a)[rows] + shapely.area(b)[columns] - common)
    return table


def shapely_nms(boxes: torch.Tensor, scores: torch.Tensor, threshold: float, keep: int) -> list[int]:
    order = scores.argsort(descending=True, stable=True)
    ranked, kept = footprints(boxes[order]), []
    for row in range(len(ranked)):
        if not (shapely_iou(ranked[kept], ranked[row : row + 1]) > threshold).any():
            kept.append(row)
        if len(kept) == keep:
            break
    return order[kept].tolist()


def compare_geometry(data: PreparedFrames, rng: np.random.Generator) -> None:
    sample = training_frame(data, data.scenes[0], rng, points=16384, augmentations=[TOP_UP])
    pos, truth = torch.from_numpy(sample.pos), torch.from_numpy(sample.boxes)
    proposals = torch.from_numpy(
        rng.choice(sample.boxes, 9000) + NOISE * rng.standard_normal((9000, 7), np.float32)
    )
    scores = torch.from_numpy(rng.random(9000))

    kept = geometry.nms_bev(proposals, scores, 0.8, keep=512)
    assert kept.tolist() == shapely_nms(proposals, scores, 0.8, 512)
    report(
        "Suppression of 9,000 proposals to 512",
        seconds(lambda: geometry.nms_bev(proposals, scores, 0.8, keep=512)),
        "shapely",
        seconds(lambda: shapely_nms(proposals, scores, 0.8, 512)),
    )
    report("Suppression of all 9,000, at IoU 0.5", seconds(lambda: geometry.nms_bev(proposals, scores, 0.5)))
    regions = proposals[kept]
    report(
        "Rotated IoU of 512 boxes with each other",
        seconds(lambda: geometry.box_iou_bev(regions, regions)),
        "shapely",
        seconds(lambda: shapely_iou(footprints(regions), footprints(regions))),
    )
    for title, work in {
        "512 of 16,384 points for each of 128 regions": lambda path: geometry.first_points_in_boxes(
            pos, regions[:128], 512, path=path
        ),
        f"16,384 points among {len(truth)} boxes": lambda path: geometry.box_of_points(pos, truth, path=path),
    }.items():
        ours, plain = (seconds(partial(work, path)) for path in ("kernels", "plain"))
        report(title, ours, "plain torch", plain)


def time_scoring(data: PreparedFrames, folder: Path, rng: np.random.Generator) -> None:
    """As many frames as KITTI validates on, with ten results each."""
    for name in "labels", "results":
        (folder / name).mkdir()
    for number in range(SCORED_FRAMES):
        frame = data.load(data.scenes[number % len(data.scenes)])
        found = rng.choice(frame.objects[frame.objects["type"] != "DontCare"], 10)
        found["base"] += rng.normal(0, 0.1, (10, 3))
        found["score"] = rng.random(10)
        (folder / f"labels/{number:06}.txt").write_text(format_objects(frame.objects, scores=False))
        (folder / f"results/{number:06}.txt").write_text(format_objects(found, scores=True))
    command = [sys.executable, "-m", "fullpoint", "score", "kitti", folder / "labels", folder / "results"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    for run in "compiling", "again":
        took = seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True), 1)
        report(f"`fullpoint score kitti`, {SCORED_FRAMES:,} frames, {run}", took)


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    generate(folder / "raw", FRAMES - 1, 1)
    report(
        "Preparing a frame", seconds(lambda: kitti.prepare(folder / "raw", folder / "prepared"), 3) / FRAMES
    )
    data = PreparedFrames(folder / "prepared")
    options = {"points": 16384, "augmentations": [TOP_UP, *MOVES]}
    drawing = seconds(lambda: [training_frame(data, info, rng, **options) for info in data.scenes], 3)
    report("A training frame, with pasted objects", drawing / FRAMES)
    compare_geometry(data, rng)
    time_scoring(data, folder, rng)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
