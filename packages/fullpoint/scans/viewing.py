"""`fullpoint view`: a scan's page, with class names from wherever they are known."""

import sys
from pathlib import Path

from fullpoint.model_folder import read_card
from fullpoint.scans.box_files import JSON, read_boxes
from fullpoint.scans.classes import given_names
from fullpoint.viewer.page import write_page
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.files import find_field, open_scan


def view_scan(
    path: Path,
    out: Path,
    *,
    labels: str | None,
    model: Path | None,
    names: str | None,
    boxes: Path | None,
    calibration: Path | None,
) -> None:
    if path.suffix.lower() == JSON:
        raise InputError(f"{path} is not a scan. To see boxes, give their scan and --boxes {path}.")
    found = read_boxes(boxes, path, calibration) if boxes else None
    if found and Path(found.scan).stem != path.stem:
        print(
            f"warning: The boxes of {boxes} were found in {found.scan}, not in {path.name}.", file=sys.stderr
        )
    scan, class_names = open_scan(path), given_names(names, path)
    if model:
        card = read_card(model)
        class_names = card.names_by_code | class_names
        if labels is None and card.labelling.field:
            labels = find_field(scan.field_names, card.labelling.field)
    write_page(scan, out, truth_field=labels, class_names=class_names or None, boxes=found)
    print(f"Wrote {out}. Open it in a browser.")
