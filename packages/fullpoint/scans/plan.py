"""Every choice of `fullpoint train`, made from the scans unless the user has made it."""

import hashlib
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fullpoint.compatibility import MOST_DENSER, MOST_SPARSER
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
from fullpoint.scans.collection import SurveyedScan, survey_folder, with_labels, without_copies
from fullpoint.scans.holdout import Holdout, hold_out
from fullpoint.scans.inheritance import (
    has_same_classes,
    inherited_voxel_size,
    layers_to_renew,
    weights_without,
)
from fullpoint.scans.inputs import input_names, measured_inputs
from fullpoint.scans.wishes import Wishes
from fullpoint.settings import Experiment, Recipe
from fullpoint.units import length_text
from fullpoint.validation import suggestion
from fullpoint_core.errors import InputError
from fullpoint_core.networks.transformer import NETWORKS as TRANSFORMERS
from fullpoint_datasets.survey import FEWEST_TO_JUDGE

VALIDATION = "validation"
DEFAULT_MINUTES = 10.0
SIZES = ("small", "full")
SMALL: dict[str, dict[str, Any]] = {  # each network's options at that size. PointNet++ is small as it is
    **{name: {"depths": [1, 1, 1, 2, 1], "widths": [32, 64, 128, 256, 256]} for name in TRANSFORMERS},
    "pointnet2": {},
    "fpconv": {},
    "minkunet": {"depths": [1] * 8, "widths": [32, 32, 64, 96, 64, 64, 32, 32]},
}

_VOXELS_PER_TALLNESS = 42  # so that a crop can reach from the foot of a wall or a tree to its top
_VOXELS_PER_UNIT = 25  # as in S3DIS, where a voxel is 4 cm and the unit a metre


@dataclass(frozen=True, eq=False)
class Plan:
    holdout: Holdout
    classes: tuple[str, ...]
    labelling: Labelling
    counts: Counts
    preprocessing: Preprocessing
    experiment: Experiment
    first_weights: dict[str, torch.Tensor]
    new_layers: tuple[str, ...]  # those that `first_weights` leaves out


def make_plan(wishes: Wishes) -> Plan:
    on_cpu = choose_device(wishes.device).type == "cpu"
    base, base_network = read_model(wishes.start_from) if wishes.start_from else (None, None)
    network, options = _network(wishes, base, on_cpu)
    names = given_names(wishes.names, wishes.folder)

    scans = survey_folder(wishes.folder, wishes.labels, wishes.units)
    field = wishes.labels or label_field_among((scan.labels for scan in scans), wishes.folder)
    training, validation = _labelled_scans(wishes, scans, field)
    counts = sum((scan.counts_in(field) for scan in [*training, *validation]), Counts())

    ignored = ignored_codes(wishes.ignore, counts, (base.names_by_code if base else {}) | names)
    kin = base if base and has_same_classes(base, counts, ignored, names) else None
    if kin:
        names = kin.names_by_code | names
        ignored = kin.labelling.ignored if wishes.ignore is None else ignored
    labelling = _labelling(field, counts, ignored)
    classes = names_of(labelling.codes, names)
    holdout = Holdout(training, validation) if validation else hold_out(training, labelling, wishes.seed)
    scans = [*holdout.training, *holdout.validation]

    spacing = _spacing(scans, on_purpose=wishes.voxel_size is not None)
    tallness = statistics.median(scan.survey.tallness for scan in scans)
    voxel_size = (
        wishes.voxel_size
        or (inherited_voxel_size(kin, spacing) if kin else None)
        or float(f"{max(spacing, tallness / _VOXELS_PER_TALLNESS):.2g}")
    )
    inputs = measured_inputs(input_names(wishes, base, scans), scans, field, _VOXELS_PER_UNIT * voxel_size)
    recipe = _recipe(wishes, voxel_size, on_cpu)

    first_weights, digest = {}, None
    new_layers: tuple[str, ...] = ()
    if wishes.start_from and base and base_network:
        new_layers = layers_to_renew(base, inputs, kin is not None and kin.labelling.codes == labelling.codes)
        first_weights = weights_without(base_network, new_layers)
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
    return Plan(holdout, classes, labelling, counts, preprocessing, experiment, first_weights, new_layers)


def _network(wishes: Wishes, base: ModelCard | None, on_cpu: bool) -> tuple[str, dict[str, Any]]:
    if base:
        design = base.architecture
        if design.task != "segmentation" or design.network not in TRANSFORMERS:
            raise InputError(
                f"{wishes.start_from} is a {design.network} for {design.task}. --start-from takes a "
                f"segmentation model of {' or '.join(TRANSFORMERS)}."
            )
        return design.network, design.options
    network, size = wishes.network or "fptransformer", wishes.size or ("small" if on_cpu else "full")
    for option, choice, known in ("--network", network, SMALL), ("--size", size, SIZES):
        if choice not in known:
            raise InputError(f"{option} is {choice!r}, which is unknown. {suggestion(choice, known)}")
    return network, SMALL[network] if size == "small" else {}


def _labelled_scans(
    wishes: Wishes, scans: list[SurveyedScan], field: str
) -> tuple[list[SurveyedScan], list[SurveyedScan]]:
    """Those to train on, and those of --val."""
    validation = []
    if wishes.val:
        validation = without_copies(with_labels(survey_folder(wishes.val, field, wishes.units), field), field)
    training = without_copies(with_labels(scans, field), field, of=validation)
    if not training:
        raise InputError(f"Every scan of {wishes.folder} is also in --val. Validate on other scans.")
    return training, validation


def _labelling(field: str, counts: Counts, ignored: tuple[int, ...]) -> Labelling:
    codes = sorted(counts.keys() - set(ignored))
    if not 2 <= len(codes) <= MOST_CLASSES:
        raise InputError(
            f"Training takes 2 to {MOST_CLASSES} classes, and {field} gives {len(codes):,}. "
            "Check --labels and --ignore."
        )
    return Labelling(codes=tuple(codes), field=field, ignored=ignored)


def _spacing(scans: Sequence[SurveyedScan], on_purpose: bool) -> float:
    """The median. Scans far from it are named, and those very far refused unless mixed `on_purpose`."""
    spacings = sorted((scan.survey.spacing, scan.scan.path) for scan in scans if scan.survey.spacing)
    if not spacings:
        raise InputError(f"No scan has {FEWEST_TO_JUDGE} distinct points. Train on larger scans.")
    usual, example = spacings[(len(spacings) - 1) // 2]
    for spacing, path in reversed(spacings):
        ratio = max(spacing / usual, usual / spacing)
        fact = f"Points are {length_text(spacing)} apart in {path}, and {length_text(usual)} in {example}."
        if ratio > MOST_DENSER and not on_purpose:
            raise InputError(f"{fact} Save all the scans in the same units. If they are, give --voxel-size.")
        if ratio > MOST_SPARSER:
            print(f"{fact} Check that they are in the same units.")
    return statistics.median(spacing for spacing, _ in spacings)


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
