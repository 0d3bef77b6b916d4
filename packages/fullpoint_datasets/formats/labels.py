"""Which field of a scan holds its labels."""

from collections.abc import Iterable, Mapping

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.fields import are_whole, plain_name

_LABEL_NAMES = {
    *("label", "labels", "labelid", "class", "classes", "classid", "classlabel", "classification"),
    *("semantic", "semantics", "semanticlabel", "semanticclass", "semanticid", "semanticgt", "semlabel"),
    *("semclass", "segment", "category", "categoryid", "gt", "truth", "groundtruth"),
}


def label_candidates(names: Iterable[str]) -> list[str]:
    """The fields that are named like labels. Only their values matter to `guess_label_field`."""
    return [name for name in names if plain_name(name) in _LABEL_NAMES]


def guess_label_field(fields: Mapping[str, np.ndarray], source: object = "The scan") -> str | None:
    """The field that is named like a label and holds several whole numbers, or None.

    `fields` may hold every value, or only the distinct ones of one file or of many.
    If several fields qualify, the error names them and `source`.
    """
    found = [name for name in label_candidates(fields) if _holds_classes(fields[name])]
    if len(found) > 1:
        raise InputError(
            f"{source} has several fields that could be the labels: {', '.join(found)}. "
            "Choose one with --labels."
        )
    return found[0] if found else None


def _holds_classes(values: np.ndarray) -> bool:
    if values.ndim != 1 or len(values) == 0 or not are_whole(values):
        return False
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))  # these two pass over NaN
