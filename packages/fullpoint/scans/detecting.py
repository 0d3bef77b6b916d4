"""`fullpoint predict` with a detector: scans in, and a file of boxes out for each."""

from collections import Counter
from pathlib import Path

from fullpoint.models.detector import THRESHOLD, Detector
from fullpoint.reading import read
from fullpoint.scans import box_files
from fullpoint.scans.box_files import JSON, KITTI, BoxFile
from fullpoint.scans.destinations import Output, destinations, names_a_file, readable_by, write_each
from fullpoint.scans.request import Request
from fullpoint.units import in_metres
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.files import open_scan
from fullpoint_datasets.kitti.camera import Camera

_SUFFIX_OF = {"json": JSON, "kitti": KITTI}


def detect_in_files(model: Detector, request: Request) -> None:
    """KITTI's text is for scoring, so by default it keeps every box."""
    suffix = _suffix(request)
    threshold = {JSON: THRESHOLD, KITTI: 0.0}[suffix] if request.threshold is None else request.threshold
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold is {threshold}. Give a score from 0 to 1.")
    needs_camera = suffix == KITTI or request.calibration
    learnt_a_view = model.card.training.experiment.dataset == "kitti"

    def write(path: Path, target: Path) -> None:
        camera = box_files.camera_of(path, request.calibration) if needs_camera or learnt_a_view else None
        if needs_camera and camera is None:
            raise box_files.no_calibration(path)
        cloud = _cloud_at(path, camera, request.units)
        try:
            found = model.detect(cloud, threshold=threshold, units=request.units, force=request.force)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        labels = [model.classes[number] for number in found.classes]
        boxes = box_files.boxes_from(found.boxes.numpy(), labels, found.scores.tolist())
        box_files.write_boxes(
            BoxFile(path.name, model.classes, boxes), target, camera if suffix == KITTI else None
        )
        counts = ", ".join(f"{count:,} {label}" for label, count in Counter(labels).most_common())
        print(
            f"Wrote {target} with the boxes that score {threshold:g} or more: {counts or 'none'}.", flush=True
        )

    kind = Output((suffix,), suffix, readable_by(box_files.read_found))
    write_each(destinations(request.scans, request.needed_out, kind), kind, request.overwrite, write)


def _suffix(request: Request) -> str:
    if request.format not in (None, *_SUFFIX_OF):
        raise InputError(f"--format is {request.format!r}. Choose {' or '.join(_SUFFIX_OF)}.")
    out = request.needed_out
    if request.format or not names_a_file(out):
        return _SUFFIX_OF[request.format or "json"]
    if out.suffix.lower() not in _SUFFIX_OF.values():
        raise InputError(
            f"A detector writes boxes, which {out} cannot hold. Give a {JSON}, a {KITTI} or a folder."
        )
    return out.suffix.lower()


def _cloud_at(path: Path, camera: Camera | None, units: str | None) -> Cloud:
    """With a camera, only what it sees: nothing else is labelled in KITTI."""
    scan = open_scan(path)
    converted = in_metres(scan, units) is not scan  # which also refuses degrees
    if camera and converted:
        raise InputError(f"{path} is not in metres, and KITTI's calibration is. Convert the scan first.")
    cloud = read(path)
    return cloud.where(camera.sees(cloud.xyz)) if camera else cloud
