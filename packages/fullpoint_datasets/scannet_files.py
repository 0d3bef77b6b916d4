"""The files of one ScanNet scene, read into a cloud."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.formats import ply
from fullpoint_datasets.formats.scan import reading
from fullpoint_datasets.scannet import LABEL_TABLE, NYU40_IDS, SceneFiles
from fullpoint_datasets.sources import RawPath, read_json, read_text

_CURE = "Download the scene again."

_LABEL_OF_ID = np.full(42, IGNORE, np.int8)  # the last entry stands for the stray ids, such as 149
_LABEL_OF_ID[list(NYU40_IDS.values())] = range(len(NYU40_IDS))


def read_scene(paths: SceneFiles, ids: Mapping[str, int]) -> Cloud:
    """The mesh's vertices. `ids` gives the NYU40 id of each raw category."""
    mesh, labelled = _read_vertices(paths.mesh), _read_vertices(paths.labels)
    if mesh.rgb is None:
        raise InputError(f"{paths.mesh} has no colours. {_CURE}")
    if "label" not in labelled.fields:
        raise InputError(f"{paths.labels} has no property named label. {_CURE}")
    _check_count(paths.labels, len(labelled), len(mesh))
    fields = {"label": _labels_of(labelled.fields["label"])}
    if paths.segments and paths.aggregation:
        segment_of_vertex = _read_segments(paths.segments)
        _check_count(paths.segments, len(segment_of_vertex), len(mesh))
        fields |= _instances(paths.aggregation, segment_of_vertex, ids)

    alignment = _read_alignment(paths.info) if paths.info else np.eye(4)
    return Cloud(mesh.xyz @ alignment[:3, :3].T + alignment[:3, 3], mesh.rgb, fields)


def read_label_table(path: RawPath) -> dict[str, int]:
    rows = csv.DictReader(read_text(path).splitlines(), delimiter="\t")
    if not {"raw_category", "nyu40id"} <= set(rows.fieldnames or ()):
        raise InputError(
            f"{path} does not start with the tab-separated names raw_category and nyu40id. Download it again."
        )
    try:
        return {row["raw_category"]: int(row["nyu40id"]) for row in rows if row["raw_category"]}
    except (ValueError, TypeError, csv.Error):
        raise InputError(f"{path}, line {rows.line_num}, has no whole nyu40id. Download it again.") from None


def _labels_of(nyu40_ids: np.ndarray) -> np.ndarray:
    return _LABEL_OF_ID.take(nyu40_ids.astype(np.int64), mode="clip")


def _read_vertices(path: RawPath) -> Cloud:
    with reading(file := cast(Path, path)):  # they only open and name the file
        return ply.read(file)


def _read_segments(path: RawPath) -> np.ndarray:
    content = read_json(path)
    try:
        return np.fromiter(content["segIndices"], np.int64)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path} has no list of whole numbers named segIndices. {_CURE}") from None


def _instances(path: RawPath, segment_of_vertex: np.ndarray, ids: Mapping[str, int]) -> dict[str, np.ndarray]:
    """A later object takes over an earlier one's segments, which removes the twins of scene0217_00."""
    content = read_json(path)
    try:
        objects = [(str(o["label"]), np.fromiter(o["segments"], np.int64)) for o in content["segGroups"]]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path} has no segGroups, each with a label and segments. {_CURE}") from None
    if unknown := [name for name, _ in objects if name not in ids]:
        raise InputError(f"{path} has a {unknown[0]!r}, which {LABEL_TABLE} lacks. Download both again.")

    segments, place_of_vertex = np.unique(segment_of_vertex, return_inverse=True)
    owners = np.full(len(segments), IGNORE)
    for number, (_, own) in enumerate(objects):
        owners[np.isin(segments, own)] = number
    kept = np.unique(owners[owners != IGNORE])
    numbers = np.where(owners == IGNORE, IGNORE, np.searchsorted(kept, owners)).astype(np.int32)
    labels = _labels_of(np.array([*(ids[name] for name, _ in objects), 0]))[owners]  # no owner: the last, 0
    return {"instance": numbers[place_of_vertex], "instance_label": labels[place_of_vertex]}


def _read_alignment(path: RawPath) -> np.ndarray:
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        key, _, values = line.partition("=")
        if key.strip().lower() == "axisalignment":
            try:
                return np.asarray_chkfinite(values.split(), np.float64).reshape(4, 4)
            except ValueError:
                raise InputError(f"{path}, line {number}: axisAlignment is not 16 numbers. {_CURE}") from None
    raise InputError(f"{path} has no axisAlignment line, which came with v2 of ScanNet. {_CURE}")


def _check_count(path: RawPath, count: int, vertices: int) -> None:
    if count != vertices:
        raise InputError(f"{path} describes {count:,} vertices, but the mesh has {vertices:,}. {_CURE}")
