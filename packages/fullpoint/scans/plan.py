"""Every choice of `fullpoint train`, made from the scans unless the user has made it."""

import hashlib
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fullpoint.compatibility import is_scalar, varies
from fullpoint.hardware import choose_device
from fullpoint.model_folder import WEIGHTS_FILE, Labelling, ModelCard, Preprocessing, read_model
from fullpoint.scans.classes import (
    MOST_CLASSES,
    Counts,
    given_names,
    ignored_codes,
    label_field_among,
    names_of,
)
from fullpoint.scans.collection import SurveyedScan, survey_folder, with_labels
from fullpoint.scans.holdout import Holdout, hold_out
from fullpoint.scans.wishes import Wishes, items_of
from fullpoint.settings import Experiment, Recipe
from fullpoint.units import length_text
from fullpoint.validation import suggestion
from fullpoint_core.errors import InputError
from fullpoint_core.networks.factory import NETWORKS
from fullpoint_datasets.formats.fields import find_field, plain_name
from fullpoint_datasets.inputs import HEIGHT, Inputs, ScaledField
from fullpoint_datasets.survey import FEWEST_TO_JUDGE

VALIDATION = "validation"
DEFAULT_MINUTES = 10.0
SIZES: dict[str, dict[str, Any]] = {
    "small": {"depths": [1, 1, 1, 2, 1], "widths": [32, 64, 128, 256, 256]},
    "full": {},
}

_USUAL_INPUTS = (HEIGHT, "colour", "intensity", "return_number", "number_of_returns")
_VOXELS_PER_TALLNESS = 42  # so that a crop can reach from the foot of a wall or a tree to its top
_VOXELS_PER_UNIT = 25  # as in S3DIS, where a voxel is 4 cm and the unit a metre
_MOST_SPACING_RATIO = 100.0  # between training scans; beyond it one of them is in other units


@dataclass(frozen=True, eq=False)
class Plan:
    holdout: Holdout
    classes: tuple[str, ...]
    labelling: Labelling
    counts: Counts
    preprocessing: Preprocessing
    experiment: Experiment
    first_weights: dict[str, torch.Tensor]


def make_plan(wishes: Wishes) -> Plan:
    on_cpu = choose_device(wishes.device).type == "cpu"
    base, base_network = read_model(wishes.start_from) if wishes.start_from else (None, None)
    network, options = _network(wishes, base, on_cpu)
    names = given_names(wishes.names, wishes.folder)

    scans = survey_folder(wishes.folder, wishes.labels, wishes.units)
    field = wishes.labels or label_field_among((scan.labels for scan in scans), wishes.folder)
    holdout = _holdout(wishes, with_labels(scans, field), field)
    scans = [*holdout.training, *holdout.validation]
    counts = sum((scan.counts_in(field) for scan in scans), Counts())
    labelling = _labelling(field, counts, ignored_codes(wishes.ignore, counts, names))
    classes = names_of(labelling.codes, names)

    spacing = _spacing(scans)
    tallness = statistics.median(scan.survey.tallness for scan in scans)
    voxel_size = wishes.voxel_size or float(f"{max(spacing, tallness / _VOXELS_PER_TALLNESS):.2g}")
    inputs = _inputs(_input_names(wishes, base, scans), scans, field, _VOXELS_PER_UNIT * voxel_size)
    recipe = _recipe(wishes, voxel_size, on_cpu)

    first_weights, digest = {}, None
    if wishes.start_from and base and base_network:
        same_classes = base.labelling.codes == labelling.codes and base.classes == classes
        first_weights = _reusable(base_network, base.preprocessing.inputs.names == inputs.names, same_classes)
        digest = hashlib.sha256((wishes.start_from / WEIGHTS_FILE).read_bytes()).hexdigest()[:16]
    experiment = Experiment(
        name=wishes.out.resolve().name,
        budget=f"{recipe.minutes:g} min" if recipe.minutes else f"{recipe.steps} steps",
        dataset="scans",
        test=VALIDATION,
        network=network,
        options=options,
        recipe=recipe,
        seed=wishes.seed,
        start_from=digest,
    )
    preprocessing = Preprocessing(
        voxel_size=voxel_size, crop_points=recipe.crop_points, inputs=inputs, spacing=spacing
    )
    return Plan(holdout, classes, labelling, counts, preprocessing, experiment, first_weights)


def _network(wishes: Wishes, base: ModelCard | None, on_cpu: bool) -> tuple[str, dict[str, Any]]:
    if base:
        return base.architecture.network, base.architecture.options
    network, size = wishes.network or "fptransformer", wishes.size or ("small" if on_cpu else "full")
    for option, choice, known in ("--network", network, NETWORKS), ("--size", size, SIZES):
        if choice not in known:
            raise InputError(f"{option} is {choice!r}, which is unknown. {suggestion(choice, known)}")
    return network, SIZES[size]


def _holdout(wishes: Wishes, scans: list[SurveyedScan], field: str) -> Holdout:
    if wishes.val is None:
        return hold_out(scans, field, wishes.seed)
    validation = with_labels(survey_folder(wishes.val, field, wishes.units), field)
    held = {scan.scan.path.resolve() for scan in validation}  # they may lie inside the training folder
    training = [scan for scan in scans if scan.scan.path.resolve() not in held]
    if not training:
        raise InputError(f"Every scan of {wishes.folder} is also in --val. Validate on other scans.")
    return Holdout(training, validation)


def _labelling(field: str, counts: Counts, ignored: tuple[int, ...]) -> Labelling:
    codes = sorted(counts.keys() - set(ignored))
    if not 2 <= len(codes) <= MOST_CLASSES:
        raise InputError(
            f"Training takes 2 to {MOST_CLASSES} classes, and {field} gives {len(codes):,}. "
            "Check --labels and --ignore."
        )
    return Labelling(codes=tuple(codes), field=field, ignored=ignored)


def _spacing(scans: Sequence[SurveyedScan]) -> float:
    spacings = sorted((scan.survey.spacing, scan.scan.path) for scan in scans if scan.survey.spacing)
    if not spacings:
        raise InputError(f"No scan has {FEWEST_TO_JUDGE} distinct points. Train on larger scans.")
    (finest, densest), (coarsest, sparsest) = spacings[0], spacings[-1]
    if coarsest > _MOST_SPACING_RATIO * finest:
        raise InputError(
            f"Points are {length_text(finest)} apart in {densest} and {length_text(coarsest)} in {sparsest}. "
            "Save all the scans in the same units."
        )
    return statistics.median(spacing for spacing, _ in spacings)


def _input_names(wishes: Wishes, base: ModelCard | None, scans: Sequence[SurveyedScan]) -> list[str]:
    if wishes.inputs is not None:
        return [{"color": "colour", "rgb": "colour"}.get(name, name) for name in items_of(wishes.inputs)]
    wanted = base.preprocessing.inputs.names if base else _USUAL_INPUTS
    return [name for name in wanted if _scan_without(name, scans) is None] or [HEIGHT]


def _inputs(names: list[str], scans: Sequence[SurveyedScan], label_field: str, unit: float) -> Inputs:
    if not names or {plain_name(label_field), "label"} & set(map(plain_name, names)):
        raise InputError("--inputs should name at least one input, and not the labels. Try height.")
    fields = []
    for name in dict.fromkeys(names):
        if lacking := _scan_without(name, scans):
            raise InputError(f"--inputs has {name!r}, which is missing or constant in {lacking.scan.path}.")
        if name not in ("position", HEIGHT, "colour"):
            values = np.concatenate([_sample_of(name, scan) for scan in scans], dtype=np.float64)
            values = values[np.isfinite(values)]
            fields.append(ScaledField(name, float(values.mean()), float(values.std())))
    switches = {name: name in names for name in ("position", HEIGHT, "colour")}
    return Inputs(**switches, fields=tuple(fields), unit=unit)


def _scan_without(name: str, scans: Sequence[SurveyedScan]) -> SurveyedScan | None:
    if name in ("position", HEIGHT):
        return None
    return next((scan for scan in scans if not varies(_sample_of(name, scan))), None)


def _sample_of(name: str, scan: SurveyedScan) -> np.ndarray:
    """An input that the scan lacks is all zero."""
    sample = scan.survey.sample
    if name == "colour" and sample.rgb is not None:
        return sample.rgb
    spelling = find_field(sample, name)
    return sample.fields[spelling] if spelling and is_scalar(sample.fields[spelling]) else np.zeros(1)


def _recipe(wishes: Wishes, voxel_size: float, on_cpu: bool) -> Recipe:
    """Small crops on a CPU, where many steps teach more than wide views."""
    crops = 2 if on_cpu else 4
    return Recipe(
        optimizer="adamw",
        learning_rate=wishes.learning_rate or (0.004 if wishes.start_from else 0.008),
        weight_decay=0.05,
        warmup=0.05,
        class_balance=0.5,
        frozen_norms=0.3,
        steps=wishes.steps,
        minutes=None if wishes.steps else wishes.minutes or DEFAULT_MINUTES,
        voxel_size=voxel_size,
        crop_points=wishes.crop_points or (6144 if on_cpu else 32_768),
        crops_per_step=crops,
        crops_per_device=crops,
        augmentations=("rotate_z", "flip", "scale", "colour_shift", "colour_jitter"),
        visits="by_size",
    )


def _reusable(network: torch.nn.Module, same_inputs: bool, same_classes: bool) -> dict[str, torch.Tensor]:
    """All the weights but those of the first and last layers, if these now mean something else."""
    renewed = (*(() if same_inputs else ("stem.",)), *(() if same_classes else ("head.1.",)))
    return {name: weight for name, weight in network.state_dict().items() if not name.startswith(renewed)}
