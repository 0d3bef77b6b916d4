"""People's classes: which field holds them, their codes, and their names."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from fullpoint.compatibility import is_scalar
from fullpoint.scans.wishes import items_of
from fullpoint.validation import suggestion, validated
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.formats.fields import are_whole, find_field, plain_name
from fullpoint_datasets.formats.files import is_las
from fullpoint_datasets.formats.labels import guess_label_field, label_candidates
from fullpoint_datasets.formats.scan import Scan

NAMES_FILE = "classes.json"
MOST_CLASSES = 256

Counts = Counter[int]  # points by class code


def codes_in(cloud: Cloud, field: str, name: object) -> np.ndarray:
    """(N,) int64. A gap or a negative number marks a point without a label, and becomes `IGNORE`."""
    spelling = find_field(cloud, field)
    if spelling is None:
        raise InputError(f"{name} has no field {field!r}. Its fields: {', '.join(cloud.fields) or 'none'}.")
    values = cloud.fields[spelling]
    if not _could_be_codes(values):
        raise InputError(f"The {field} of {name} is not whole numbers. Name the labels' field with --labels.")
    return np.where(values >= 0, values.astype(np.float64), IGNORE).astype(np.int64)


class LabelCounter:
    """Counts the codes in one field of a scan, or in every field that is named like labels."""

    def __init__(self, scan: Scan, field: str | None = None) -> None:
        self._scan, self._asked = scan, field is not None
        self.counts = {name: Counts() for name in ([field] if field else label_candidates(scan.field_names))}

    def count(self, chunk: Cloud) -> Cloud:
        for name in list(self.counts):
            if not self._asked and not _could_be_codes(chunk.fields[name]):
                del self.counts[name]
                continue
            codes = codes_in(chunk, name, self._scan.path)
            codes, counts = np.unique(codes[(codes != IGNORE) & chunk.finite], return_counts=True)
            self.counts[name].update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
        return chunk


def has_labels(counts: Counts, field: str, path: Path) -> bool:
    """A LAS file that was never classified has the code 0 throughout. Anywhere else, 0 is a class."""
    never_classified = {0} if is_las(path) and plain_name(field) == "classification" else set()
    return bool(counts.keys() - never_classified)


def label_field_among(counted: Iterable[Mapping[str, Counts]], source: object) -> str:
    """The one field that holds several classes, from what `LabelCounter` found in each scan."""
    spellings: dict[str, str] = {}
    codes: dict[str, list[int]] = {}
    for counts in counted:
        for name, found in counts.items():
            codes.setdefault(spellings.setdefault(plain_name(name), name), []).extend(found)
    field = guess_label_field({name: np.array(found) for name, found in codes.items()}, source)
    if field is None:
        raise InputError(
            f"{source} has no field that is named like labels and holds several classes. "
            "Name one with --labels; `fullpoint info` lists the fields."
        )
    return field


def indices_of(labels: np.ndarray, codes: Sequence[int]) -> np.ndarray:
    """Each label's place among the ascending `codes`, or `IGNORE`."""
    places = np.searchsorted(codes, labels).clip(max=len(codes) - 1)
    return np.where(np.take(codes, places) == labels, places, IGNORE)


def given_names(text: str | None, beside: Path) -> dict[int, str]:
    """Names from a `classes.json` in or beside that path, and then from `2=ground,6=building`."""
    names: dict[int, str] = {}
    path = (beside if beside.is_dir() else beside.parent) / NAMES_FILE
    if path.is_file():
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f'{path} is not JSON ({error}). Write it like {{"2": "ground"}}.') from None
        names = validated(dict[int, str], document, path)
    for item in items_of(text):
        code, _, name = (part.strip() for part in item.partition("="))
        if not (code.isdecimal() and name):
            raise InputError(f"--names has {item!r}. Write code=name, as in 2=ground,6=building.")
        names[int(code)] = name
    return names


def names_of(codes: Iterable[int], given: Mapping[int, str]) -> tuple[str, ...]:
    """A class without a name goes by its code."""
    names = tuple(given.get(code) or str(code) for code in codes)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two classes are called {twice[0]!r}. Give each its own name.")
    return names


def ignored_codes(text: str | None, present: Collection[int], names: Mapping[int, str]) -> tuple[int, ...]:
    known = {str(code): code for code in sorted(present)} | {name: code for code, name in names.items()}
    for item in items_of(text):
        if item not in known and not item.isdecimal():
            raise InputError(f"--ignore has {item!r}, which is no class. {suggestion(item, known)}")
    return tuple(sorted({int(item) if item.isdecimal() else known[item] for item in items_of(text)}))


def _could_be_codes(values: np.ndarray) -> bool:
    return is_scalar(values) and not (values.astype(np.float64) >= 2**31).any() and are_whole(values)
