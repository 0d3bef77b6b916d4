"""A stand-in for ScanNet v2: scans of generated homes, in the official layout. Its meshes have no faces."""

import json
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fullpoint_datasets.augmentation import rotate_z
from fullpoint_datasets.generated.homes import HOME_TYPES, HomePlan
from fullpoint_datasets.generated.rooms import ScannedItem, check_spacing, scan_until
from fullpoint_datasets.generated.stand_ins import stand_in, write_lines
from fullpoint_datasets.scannet import LABEL_TABLE, NYU40_IDS, SPLITS, SUFFIXES
from fullpoint_datasets.voxels import voxelize

# The raw categories are the floor plans' names. The benchmark ignores the ids of the last two.
_IDS = {"bookcase" if name == "bookshelf" else name: id_ for name, id_ in NYU40_IDS.items()}
_SCORED = frozenset(_IDS)
_IDS |= {"ceiling": 22, "clutter": 40}

_SEGMENT_SIZE = 1.0  # metres
_VERTEX = [*((axis, "<f4") for axis in "xyz"), *((name, "u1") for name in ("red", "green", "blue", "alpha"))]
_PLY_TYPES = {"<f4": "float", "u1": "uchar", "<u2": "ushort"}


def generate(out: Path | str, train: int, val: int, spacing: float, seed: int = 0) -> None:
    """Write so many scenes with points about `spacing` metres apart. Each split's first has every class."""
    check_spacing(spacing)
    with stand_in(out, "ScanNet", train=train, val=val, spacing=spacing, seed=seed) as folder:
        for place, (split, count) in enumerate(zip(SPLITS, (train, val), strict=True)):
            names = [f"scene{place * train + number:04d}_00" for number in range(count)]
            for number, name in enumerate(names):
                rng = np.random.default_rng([seed, place, number])
                scene_type = list(HOME_TYPES)[number % len(HOME_TYPES)]
                wanted = () if number else _SCORED
                items = scan_until(wanted, HomePlan, HOME_TYPES[scene_type], spacing, rng)
                items = [item for item in items if item.name != "ceiling"]  # few real scans look up
                _write_scene(folder / "scans" / name, items, scene_type, rng)
            write_lines(folder / f"scannetv2_{split}.txt", names)
        rows = (f"{row}\t{name}\t{id_}" for row, (name, id_) in enumerate(_IDS.items(), start=1))
        write_lines(folder / LABEL_TABLE, ["id\traw_category\tnyu40id", *rows])


def _write_scene(folder: Path, items: list[ScannedItem], scene_type: str, rng: Generator) -> None:
    xyz = np.concatenate([item.xyz for item in items])
    colours = np.concatenate([item.colours for item in items])
    ids = np.repeat([_IDS[item.name] for item in items], [len(item.xyz) for item in items])

    # As in the real files, the mesh lies askew, and the alignment turns it onto the axes around the origin.
    turn, centre = rotate_z(rng), np.array([*xyz[:, :2].mean(axis=0), 0])
    askew = (xyz - centre) @ turn
    corner = askew.min(axis=0)
    alignment = np.block([[turn, (turn @ corner)[:, None]], [np.eye(4)[3:]]])
    columns = [*(askew - corner).T, *colours.T, np.full(len(xyz), 255)]

    segments: list[int] = []
    groups = []
    for number, item in enumerate(items):
        own = len(segments) + voxelize(item.xyz, _SEGMENT_SIZE).of_point
        groups.append({"objectId": number, "segments": np.unique(own).tolist(), "label": item.name})
        segments += own.tolist()

    matrix = " ".join(f"{value:.6f}" for value in alignment.ravel())
    contents = {
        "mesh": _ply(columns, _VERTEX),
        "labels": _ply([*columns, ids], [*_VERTEX, ("label", "<u2")]),
        "info": f"axisAlignment = {matrix}\nsceneType = {scene_type}\n".encode(),
        "segments": json.dumps({"segIndices": segments}).encode(),
        "aggregation": json.dumps({"sceneId": folder.name, "segGroups": groups}).encode(),
    }
    folder.mkdir(parents=True)
    for role, data in contents.items():
        (folder / f"{folder.name}{SUFFIXES[role]}").write_bytes(data)


def _ply(columns: list[np.ndarray], layout: list[tuple[str, str]]) -> bytes:
    header = [
        *("ply", "format binary_little_endian 1.0", f"element vertex {len(columns[0])}"),
        *(f"property {_PLY_TYPES[code]} {name}" for name, code in layout),
        *("element face 0", "property list uchar int vertex_indices", "end_header", ""),
    ]
    return "\n".join(header).encode() + np.rec.fromarrays(columns, dtype=np.dtype(layout)).tobytes()
