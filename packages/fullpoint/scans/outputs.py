"""The fields that `predict` adds, by which its outputs are told from people's originals."""

from collections.abc import Sequence

from fullpoint_datasets.formats.files import Scan

ADDED_FIELDS = ("prediction", "confidence")


def is_output(scan: Scan) -> bool:
    return set(ADDED_FIELDS) <= set(scan.field_names)


def names_for_originals(scan: Scan, added: Sequence[str] = ADDED_FIELDS) -> dict[str, str]:
    """Free names for the scan's own fields that the added ones would replace."""
    names = {}
    for name in () if is_output(scan) and added == ADDED_FIELDS else added:
        free = name
        while free in scan.field_names:
            free = f"original_{free}"
        if free != name:
            names[name] = free
    return names
