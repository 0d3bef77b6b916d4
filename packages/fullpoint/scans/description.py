"""What the commands say about scans, plans, models and scores. Plain text, since names are people's own."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from fullpoint.compatibility import is_scalar
from fullpoint.model_folder import CARD_FILE, ModelCard, Preprocessing, read_card
from fullpoint.results import Result
from fullpoint.scans.batch import for_each, scans_at
from fullpoint.scans.classes import Counts
from fullpoint.scans.collection import surveyed
from fullpoint.scans.holdout import Holdout
from fullpoint.scans.plan import SMALL, Plan
from fullpoint.settings import Experiment
from fullpoint.units import length_text
from fullpoint_datasets.formats.files import Scan, open_scan

_MOST_LISTED = 40
_WIDTH = 96


def describe(path: Path) -> None:
    if (path / CARD_FILE).exists():
        _print_model(path, read_card(path))
    else:
        for_each(scans_at(path), lambda scan: _print_scan(open_scan(scan)))


def print_plan(plan: Plan) -> None:
    training, labelling = plan.holdout.training, plan.labelling
    points = sum(scan.survey.points for scan in training)
    names = dict(zip(labelling.codes, plan.classes, strict=True))
    _print_facts(
        "\nChosen for this training (`fullpoint train --help` lists the options that change it)",
        {
            "Scans": f"{len(training)}, with {points:,} points",
            "Validation": _holdout_text(plan.holdout),
            "Labels": labelling.field,
            "Classes": _shares_text(plan.counts, names),
            "Ignored": _listed(labelling.ignored),
            **_preprocessing_facts(plan.preprocessing),
            "Network": _network_text(plan.experiment),
            "New layers": (_listed(plan.new_layers) or "none") if plan.first_weights else None,
            "Length": plan.experiment.budget,
            "Peak rate": f"{plan.experiment.recipe.learning_rate:g}",
        },
    )


def print_scores(title: str, result: Result) -> None:
    print(f"{title}: {result.summary}" + (" of GENERATED DATA" if result.data == "generated" else ""))
    scores, ious = result.scores, result.scores.by_class["iou"]
    width = max(map(len, ["class", *scores.classes]))
    print(f"  {'class':{width}}    IoU  {'points':>13}")
    for name, row in zip(scores.classes, scores.confusion, strict=True):
        iou = f"{ious[name]:.1f}" if name in ious else "-"
        print(f"  {name:{width}}  {iou:>5}  {sum(row):13,}")


def _print_model(folder: Path, card: ModelCard) -> None:
    record, task, preprocessing = card.training, card.architecture.task, card.preprocessing
    if task == "segmentation":
        classes = _listed(_class_text(code, name) for code, name in card.names_by_code.items())
        facts = {"Classes": classes, "Ignored": _listed(card.labelling.ignored)}
        inputs = _preprocessing_facts(preprocessing)
    else:
        parts = [f"{name} ({len(codes)})" for name, codes in card.labelling.categories.items()]
        facts = {"Parts of": _listed(parts)} if parts else {"Classes": _listed(card.classes)}
        inputs = {"Inputs": _listed(preprocessing.inputs.names) or "position"}
    data = record.data if record.data == "own" else f"{record.data} {record.experiment.dataset}"
    _print_facts(
        str(folder),
        {
            "Task": task,
            "Network": f"{_network_text(record.experiment)}, {record.parameters:,} parameters",
            **({} if task == "normals" else facts),
            **inputs,
            "Training": f"{record.steps:,} steps on {record.trained_points:,} points of {data} data",
        },
    )


def _print_scan(scan: Scan) -> None:
    found = surveyed(scan)
    survey = found.survey
    unit = "degrees" if scan.geographic else "not stated, so taken to be metres"
    if scan.metres_per_unit:
        unit = "{:.6g} m across and {:.6g} m up".format(*scan.metres_per_unit)
    lost = f", of which {scan.points - survey.points:,} are not finite" if survey.points < scan.points else ""
    _print_facts(
        str(scan.path),
        {
            "Points": f"{scan.points:,}{lost}",
            "System": scan.crs,
            "Unit": unit,
            "From": "  ".join(f"{value:.10g}" for value in survey.low),
            "To": "  ".join(f"{value:.10g}" for value in survey.high),
            "Spacing": f"{survey.spacing:.3g}" if survey.spacing else None,
            "Colour": "no" if survey.sample.rgb is None else "yes",
            "Fields": _listed(_field_text(name, values) for name, values in survey.sample.fields.items()),
            **{name: _shares_text(counts) for name, counts in found.labels.items()},
        },
    )


def _preprocessing_facts(preprocessing: Preprocessing) -> dict[str, str | None]:
    flat_width = 2 * math.sqrt(preprocessing.crop_points / math.pi) * preprocessing.voxel_size
    return {
        "Inputs": _listed(preprocessing.inputs.names),
        "Spacing": length_text(preprocessing.spacing) if preprocessing.spacing else None,
        "Voxels": length_text(preprocessing.voxel_size),
        "Crops": f"{preprocessing.crop_points:,} points, up to about {length_text(flat_width)} across",
    }


def _network_text(experiment: Experiment) -> str:
    sizes = {"small": SMALL.get(experiment.network) or None, "full": {}}
    parts = [experiment.network, *(name for name, size in sizes.items() if size == experiment.options)]
    if backbone := experiment.options.get("backbone"):
        parts[0] += f" on {backbone}"
    return ", ".join([*parts, "from an earlier model"] if experiment.start_from else parts)


def _holdout_text(holdout: Holdout) -> str:
    if corner := holdout.corner:
        return f"the {corner.name} corner of {corner.scan.scan.path.name}"
    return _listed(scan.scan.path.name for scan in holdout.validation)


def _shares_text(counts: Counts, names: Mapping[int, str] | None = None) -> str:
    names = names or {code: str(code) for code in sorted(counts)}
    total = sum(counts[code] for code in names)
    return _listed(
        f"{_class_text(code, name)} ({counts[code] / (total or 1):.1%})" for code, name in names.items()
    )


def _class_text(code: int, name: str) -> str:
    return name if name == str(code) else f"{code}={name}"


def _field_text(name: str, values: np.ndarray) -> str:
    return f"{name} (constant)" if is_scalar(values) and (values == values[0]).all() else name


def _listed(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def _print_facts(title: str, facts: Mapping[str, str | None]) -> None:
    width = max(map(len, facts))
    print(title)
    for name, fact in facts.items():
        for number, line in enumerate(textwrap.wrap(fact or "", _WIDTH - width, break_on_hyphens=False)):
            print(f"  {'' if number else name:{width}}  {line}")
    print(flush=True)
