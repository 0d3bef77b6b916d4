"""Writing the page: the points, the style and the script in one file."""

import json
import math
import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from fullpoint.scans.box_files import BoxFile
from fullpoint.viewer import colourings
from fullpoint.viewer.boxes import drawn_boxes
from fullpoint.viewer.colourings import MOST_CLASSES, Colouring, encoded
from fullpoint.viewer.thinning import thinned
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.formats.fields import are_whole, find_field
from fullpoint_datasets.formats.labels import guess_label_field, label_candidates
from fullpoint_datasets.formats.output import writing
from fullpoint_datasets.formats.scan import Scan

MOST_POINTS_ON_A_PAGE = 10_000_000  # their text is then half of the longest string that browsers allow
_SCRIPTS = ("colours.js", "camera.js", "renderer.js", "boxes.js", "main.js")
_METRES_PER_DEGREE = 111_320


def write_page(
    scan: Scan,
    out: str | os.PathLike[str],
    *,
    truth_field: str | None = None,
    class_names: Mapping[int, str] | None = None,
    boxes: BoxFile | None = None,
    max_points: int = 1_000_000,
) -> None:
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} would be a web page. Give it a name that ends in .html.")
    if not 1 <= max_points <= MOST_POINTS_ON_A_PAGE:
        raise InputError(f"A page shows 1 to {MOST_POINTS_ON_A_PAGE:,} points, not {max_points:,}.")
    truth_field = truth_field and _existing_field(scan, truth_field)
    wanted = [truth_field] if truth_field else label_candidates(scan.field_names)
    wanted += filter(None, (find_field(scan.field_names, name) for name in ("prediction", "confidence")))
    with writing(out, scan.path) as file:
        cloud, finite_points = thinned(scan, wanted, max_points)
        if len(cloud) == 0:
            raise InputError(f"{scan.path} has no finite points to show. Export it again.")
        notes = _notes(scan, len(cloud), finite_points)
        try:
            truth_field = truth_field or guess_label_field(cloud.fields, "This scan")
        except InputError as ambiguity:
            notes.append(str(ambiguity))  # the other colourings are still worth seeing
        if truth_field:
            notes.append(f"Truth: {truth_field}")
        if boxes:
            notes.append(f"Boxes: {len(boxes.boxes):,}")
        origin = np.median(cloud.xyz, axis=0)
        scene = {
            "title": scan.path.name,
            "notes": notes,
            "origin": origin.tolist(),
            "stretch": _stretch(scan, origin),
            "decimals": 8 if scan.geographic else 3,
            "positions": encoded(cloud.xyz - origin, "<f4"),  # moved first, so float32 keeps the millimetres
            "colourings": _colourings(cloud, truth_field, class_names or {}, scan.path),
            "boxes": boxes and drawn_boxes(boxes, origin),
        }
        file.write(_html(scene).encode())


def _existing_field(scan: Scan, name: str) -> str:
    if found := find_field(scan.field_names, name):
        return found
    raise InputError(
        f"{scan.path} has no field {name!r}. Its fields: {', '.join(scan.field_names) or 'none'}."
    )


def _notes(scan: Scan, shown: int, finite: int) -> list[str]:
    notes = [f"Points: {shown:,}" if shown == finite else f"Thinned to {shown:,} of {finite:,} points"]
    if finite < scan.points:
        notes.append(f"Without a position: {scan.points - finite:,}")
    return [*notes, scan.crs.replace("_", " ")] if scan.crs else notes


def _stretch(scan: Scan, origin: np.ndarray) -> list[float]:
    """What brings the three axes to one unit."""
    if scan.geographic:
        return [_METRES_PER_DEGREE * math.cos(math.radians(origin[1])), _METRES_PER_DEGREE, 1]
    horizontal, vertical = scan.metres_per_unit or (1, 1)
    return [horizontal, horizontal, vertical]


def _colourings(
    cloud: Cloud, truth_field: str | None, class_names: Mapping[int, str], path: Path
) -> list[Colouring]:
    label_fields = {"Truth": truth_field, "Prediction": find_field(cloud, "prediction")}
    labels = {title: _codes(cloud, name, path) for title, name in label_fields.items() if name}
    found = [colourings.by_height(cloud.xyz[:, 2])]
    if cloud.rgb is not None:
        found.insert(0, colourings.by_rgb(cloud.rgb))
    found += colourings.by_class(labels, class_names)
    if len(labels) == 2:
        found.append(colourings.by_errors(*labels.values()))
    if confidence := find_field(cloud, "confidence"):
        values = cloud.fields[confidence]
        if values.ndim == 1 and values.dtype.kind in "iuf":
            unknown = (labels.get("Prediction", 0) == IGNORE) | ~np.isfinite(values)
            found.append(colourings.by_confidence(np.where(unknown, np.nan, values)))
    return found


def _codes(cloud: Cloud, name: str, path: Path) -> np.ndarray:
    values = cloud.fields[name]
    if values.ndim != 1 or not are_whole(values) or len(np.unique(values)) > MOST_CLASSES:
        raise InputError(
            f"{path}: the field {name!r} does not hold classes, which are up to {MOST_CLASSES:,} different "
            "whole numbers. Choose or rename the field."
        )
    return np.nan_to_num(values, nan=IGNORE, posinf=IGNORE, neginf=IGNORE).astype(np.int64)


def _html(scene: Mapping[str, object]) -> str:
    def part(name: str) -> str:
        return files("fullpoint.viewer").joinpath(name).read_text(encoding="utf-8")

    return Template(part("page.html")).substitute(
        style=part("page.css"),
        script="\n".join(map(part, _SCRIPTS)),
        scene=json.dumps(scene, allow_nan=False).replace("<", r"\u003c"),  # so that no name ends the element
    )
