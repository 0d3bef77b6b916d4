"""`fullpoint predict` with a model of single objects: each scan shows one."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from fullpoint.documents import Format
from fullpoint.models.shapes import Category, Classifier, NormalEstimator, PartLabeller
from fullpoint.scans.batch import for_each, scans_at
from fullpoint.scans.destinations import COPIES, Output, destinations, readable_by, write_each
from fullpoint.scans.outputs import ADDED_FIELDS, names_for_originals
from fullpoint.scans.request import Request
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.files import open_scan, write_with_fields

CATEGORY_FORMAT = Format("fullpoint-category", 1)
_NORMALS = ("nx", "ny", "nz")
_MOST_POINTS = 5_000_000  # more are a scene, not an object
_RUNNERS_UP = 2


def classify_files(model: Classifier, request: Request) -> None:
    """Print each scan's likeliest classes. With `--out`, also save all their probabilities."""

    def classify(path: Path, target: Path | None = None) -> None:
        category = model.predict(_object_in(path))
        best = list(category.probabilities.items())[: 1 + _RUNNERS_UP]
        print(f"{path}: {', '.join(f'{name} {share:.1%}' for name, share in best)}", flush=True)
        if target:
            CATEGORY_FORMAT.write_json(target, category)

    if request.out:
        kind = Output(
            (".json",), ".json", readable_by(lambda path: CATEGORY_FORMAT.read_json(path, Category))
        )
        write_each(destinations(request.scans, request.out, kind), kind, request.overwrite, classify)
    else:
        for_each([path for source in request.scans for path in scans_at(source)], classify)


def add_normals(model: NormalEstimator, request: Request) -> None:
    """A scan with normals may be someone's original, so none is ever replaced."""
    kind = COPIES._replace(is_earlier=lambda path: False)
    _copy_with(request, kind, lambda cloud: dict(zip(_NORMALS, model.predict(cloud).T, strict=True)))


def label_parts(model: PartLabeller, request: Request) -> None:
    if (category := request.category) is None:
        raise InputError(f"Say with --category what the scans show: {', '.join(model.categories)}.")

    def parts_of(cloud: Cloud) -> dict[str, np.ndarray]:
        found = model.predict(cloud, category)
        return dict(zip(ADDED_FIELDS, (found.labels.astype(np.int16), found.confidence), strict=True))

    _copy_with(request, COPIES, parts_of)


def _copy_with(
    request: Request, kind: Output, fields_of: Callable[[Cloud], Mapping[str, np.ndarray]]
) -> None:
    def write(path: Path, target: Path) -> None:
        scan, cloud = open_scan(path), _object_in(path)
        added = fields_of(cloud)
        renamed = names_for_originals(scan, tuple(added))
        write_with_fields(
            scan, target, {new: cloud.fields[name] for name, new in renamed.items()} | dict(added)
        )
        remarks = (f"Its own {name} is kept as {new}." for name, new in renamed.items())
        print(f"Wrote {target} with {', '.join(added)} for {scan.points:,} points.", *remarks, flush=True)

    write_each(destinations(request.scans, request.needed_out, kind), kind, request.overwrite, write)


def _object_in(path: Path) -> Cloud:
    if (scan := open_scan(path)).points > _MOST_POINTS:
        raise InputError(f"{path} has {scan.points:,} points. Give one object, of at most {_MOST_POINTS:,}.")
    if not scan.points or not (cloud := Cloud.joined(list(scan.chunks()))).finite.any():
        raise InputError(f"{path} has no finite point. Give the points of one object.")
    return cloud
