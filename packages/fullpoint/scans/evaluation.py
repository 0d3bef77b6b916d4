"""`fullpoint evaluate`: a model against the labels in people's files."""

import json
import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np

from fullpoint.model_folder import read_card
from fullpoint.models.rooms import Model
from fullpoint.results import FORMAT, Result
from fullpoint.scans.batch import Failures, kind_of, scans_at
from fullpoint.scans.classes import (
    MOST_CLASSES,
    Counts,
    LabelCounter,
    codes_in,
    has_labels,
    label_field_among,
)
from fullpoint.scans.description import print_scores
from fullpoint.scans.labelling import labelling_progress
from fullpoint.units import check_units
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE
from fullpoint_datasets.formats.files import Scan, find_field, open_scan
from fullpoint_evaluation.scores import segmentation_scores

Pairs = Counter[tuple[int, int]]  # points by true and predicted code


def check_labels_points(folder: Path) -> None:
    if (task := read_card(folder).architecture.task) != "segmentation":
        raise InputError(
            f"{folder} is a model for {task}, and `evaluate` scores segmentation only. The pipeline scores "
            "it on its benchmark, and `fullpoint score kitti` scores KITTI's result files."
        )


def evaluate_files(
    model: Model, folder: Path, *, as_json: bool, labels: str | None, units: str | None, force: bool
) -> None:
    check_units(units)
    paths = scans_at(folder)
    pairs, failures = Pairs(), Failures(len(paths))
    with redirect_stdout(sys.stderr):  # progress stays out of the JSON
        for path in paths:
            with failures.noted():
                scan = open_scan(path)
                pairs += _compare(model, scan, _truth_field(model, scan, labels), units, force)
    if not pairs:
        failures.raise_if_any()
    result = replace(_result(model, pairs), data=kind_of(paths))
    if as_json:
        print(json.dumps(FORMAT.marked(result.document()), indent=2))
    else:
        print_scores(str(folder), result)
    failures.raise_if_any()


def _truth_field(model: Model, scan: Scan, asked: str | None) -> str:
    """The field asked for, or the one that the model learned from, or a guess."""
    learned = model.card.labelling.field
    field = asked or (learned and find_field(scan.field_names, learned))
    counter = LabelCounter(scan, field)
    for chunk in scan.chunks():
        counter.count(chunk)
    field = field or label_field_among([counter.counts], scan.path)
    _check_codes(counter.counts[field], field, scan)
    return field


def _check_codes(counts: Counts, field: str, scan: Scan) -> None:
    if not has_labels(counts, field, scan.path) or len(counts) > MOST_CLASSES:
        raise InputError(f"{scan.path} has no class labels in {field}. Name their field with --labels.")


def _compare(model: Model, scan: Scan, field: str, units: str | None, force: bool) -> Pairs:
    pairs = Pairs()
    with labelling_progress(scan) as report:
        parts = model.predict_scan(scan, units=units, force=force, report=report)
        for part, chunk in zip(parts, scan.chunks(), strict=True):
            truth = codes_in(chunk, field, scan.path)
            counted = ~np.isin(truth, [IGNORE, *model.card.labelling.ignored]) & (part.labels != IGNORE)
            keys, counts = np.unique((truth << 32 | part.labels)[counted], return_counts=True)
            pairs.update(
                {divmod(key, 2**32): count for key, count in zip(keys.tolist(), counts.tolist(), strict=True)}
            )
    return pairs


def _result(model: Model, pairs: Pairs) -> Result:
    """A true class that the model never learned is scored too, and all its points are errors."""
    unknown = sorted({truth for truth, _ in pairs} - set(model.codes))
    places = {code: place for place, code in enumerate([*model.codes, *unknown])}
    confusion = np.zeros((len(places), len(places)), np.int64)
    for (truth, predicted), count in pairs.items():
        confusion[places[truth], places[predicted]] = count
    classes = [*model.classes, *(f"{code} (not learned)" for code in unknown)]
    return Result.of(segmentation_scores(confusion, classes), [model.card.training])
