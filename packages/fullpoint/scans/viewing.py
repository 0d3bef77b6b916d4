"""`fullpoint view`: a scan's page, with class names from wherever they are known."""

from pathlib import Path

from fullpoint.model_folder import read_card
from fullpoint.scans.classes import given_names
from fullpoint.viewer.page import write_page
from fullpoint_datasets.formats.files import find_field, open_scan


def view_scan(path: Path, out: Path, *, labels: str | None, model: Path | None, names: str | None) -> None:
    scan, class_names = open_scan(path), given_names(names, path)
    if model:
        card = read_card(model)
        class_names = card.names_by_code | class_names
        if labels is None and card.labelling.field:
            labels = find_field(scan.field_names, card.labelling.field)
    write_page(scan, out, truth_field=labels, class_names=class_names or None)
    print(f"Wrote {out}. Open it in a browser.")
