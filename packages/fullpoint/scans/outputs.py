"""The fields that `predict` adds, by which its outputs are told from people's originals."""

from pathlib import Path

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.files import Scan, open_scan

ADDED_FIELDS = ("prediction", "confidence")


def is_output(scan: Scan) -> bool:
    return set(ADDED_FIELDS) <= set(scan.field_names)


def holds_output(path: Path) -> bool:
    """A file that cannot be read may be someone's only copy, so it does not count."""
    try:
        return is_output(open_scan(path))
    except InputError:
        return False


def names_for_originals(scan: Scan) -> dict[str, str]:
    """Free names for the scan's own fields that the added ones would replace."""
    names = {}
    for name in () if is_output(scan) else ADDED_FIELDS:
        free = name
        while free in scan.field_names:
            free = f"original_{free}"
        if free != name:
            names[name] = free
    return names
