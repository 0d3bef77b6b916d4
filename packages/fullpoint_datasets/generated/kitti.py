"""A stand-in for KITTI: ray-cast scans of generated streets, written in the official layout."""

import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import UNLABELLED
from fullpoint_datasets.generated.stand_ins import stand_in, write_lines
from fullpoint_datasets.generated.streets import LABELLED, Thing, cast_rays, random_street
from fullpoint_datasets.kitti.camera import PNG_START, Camera
from fullpoint_datasets.kitti.layout import FOLDERS, LISTS
from fullpoint_datasets.kitti.split import SPLITS
from fullpoint_datasets.kitti.text import format_objects

_MOUNTING = np.array([[0, -1, 0, 0], [0, 0, -1, -0.08], [1, 0, 0, -0.27], [0, 0, 0, 1]])
_CAMERA = Camera(_MOUNTING, np.array([[720, 0, 610, 45], [0, 720, 175, 0], [0, 0, 1, 0.0]]), (1242, 375))
_MOST_FRAMES = 100_000
_RANGE, _RANGE_NOISE = 80, 0.015  # metres
_FEWEST_POINTS = 3  # of an object that gets a box
_VISIBLE_SHARES = (0.8, 0.4)  # below which the occlusion is 1, and 2


def generate(out: Path | str, train_frames: int, val_frames: int, beams: int = 64, seed: int = 0) -> None:
    """Only the forward quarter is scanned. The real scanner has 64 beams; fewer thin both directions."""
    if train_frames + val_frames > _MOST_FRAMES:
        raise InputError(f"There are {train_frames + val_frames:,} frames. Give at most {_MOST_FRAMES:,}.")
    if not 8 <= beams <= 128:
        raise InputError(f"beams is {beams}. Give 8 to 128.")
    image, calibration = _blank_png(*_CAMERA.size), _calibration().encode()
    names = [f"{number:06}" for number in range(train_frames + val_frames)]
    with stand_in(
        out, "KITTI", seed=seed, train_frames=train_frames, val_frames=val_frames, beams=beams
    ) as root:
        for folder in (LISTS, *(f"training/{name}" for name in FOLDERS)):
            (root / folder).mkdir(parents=True)
        for split, own in zip(SPLITS, (names[:train_frames], names[train_frames:]), strict=True):
            write_lines(root / LISTS / f"{split}.txt", own)
            for number, name in enumerate(own):
                rng = np.random.default_rng([seed, SPLITS.index(split), number])
                points, objects, road = _frame(beams, rng)
                contents = {
                    "velodyne": points.tobytes(),
                    "calib": calibration,
                    "label_2": format_objects(objects, scores=False).encode(),
                    "image_2": image,
                    "planes": f"# Plane\nWidth 4\nHeight 1\n{_line(road)}\n".encode(),
                }
                for folder, suffix in FOLDERS.items():
                    (root / "training" / folder / f"{name}{suffix}").write_bytes(contents[folder])


def _frame(beams: int, rng: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, labels, and the road's plane as the camera sees it."""
    things, ground = random_street(rng)
    azimuths, elevations = np.radians(np.linspace(-45, 45, 8 * beams)), np.radians(np.linspace(2, -24, beams))
    rays, lengths, hit, unhidden = cast_rays(things, ground, azimuths, elevations)
    returned = lengths < _RANGE
    rays, lengths, hit = rays[returned], lengths[returned], hit[returned]
    xyz = rays * rng.normal(lengths, _RANGE_NOISE)[:, None]
    paint = rng.uniform(0.05, 0.6, len(things) + 1)  # it says nothing of the class
    points = np.column_stack([xyz, rng.normal(paint[hit], 0.05).clip(0, 0.99)]).astype("<f4")
    seen = np.bincount(hit + 1, minlength=len(things) + 1)[1:]
    return points, _labels(things, seen, unhidden), ground @ np.linalg.inv(_CAMERA.from_scanner)


def _labels(things: list[Thing], seen: np.ndarray, unhidden: np.ndarray) -> np.ndarray:
    objects = _CAMERA.objects_of(
        np.array([thing.box for thing in things]), seen, [thing.name for thing in things]
    )
    shown, whole = (
        (box[:, 2:] - box[:, :2]).prod(axis=1) for box in (objects["pixels"], _CAMERA.outlines(objects))
    )
    objects["truncation"] = 1 - shown / whole.clip(1)
    objects["occlusion"] = sum(seen < share * unhidden for share in _VISIBLE_SHARES)
    wanted = np.isin(objects["type"], list(LABELLED)) & (shown > 0)
    placeholders = {
        "truncation": -1,
        "occlusion": -1,
        "alpha": -10,
        "size": -1,
        "base": -1000,
        "rotation": -10,
    }
    for field, value in {"type": UNLABELLED, **placeholders}.items():
        objects[field][seen < _FEWEST_POINTS] = value
    return objects[wanted]


def _calibration() -> str:
    matrices = dict.fromkeys(("P0", "P1", "P2", "P3"), _CAMERA.projection)
    matrices |= {"R0_rect": np.eye(3), "Tr_velo_to_cam": _MOUNTING[:3], "Tr_imu_to_velo": np.eye(3, 4)}
    return "".join(f"{name}: {_line(matrix)}\n" for name, matrix in matrices.items())


def _line(values: np.ndarray) -> str:
    return " ".join(f"{value:.6e}" for value in values.ravel())


def _blank_png(width: int, height: int) -> bytes:
    rows = zlib.compress(bytes((1 + width) * height))
    chunks = b"IHDR" + struct.pack(">IIB4x", width, height, 8), b"IDAT" + rows, b"IEND"
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return PNG_START[:8] + b"".join(framed)
