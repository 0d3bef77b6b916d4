"""Whether a scan is like those that a model learned from. Outside them, a network is confidently wrong."""

import logging

import numpy as np

from fullpoint.model_folder import Preprocessing
from fullpoint.units import length_text
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import find_field
from fullpoint_datasets.inputs import COLOUR, Inputs, ScaledField
from fullpoint_datasets.survey import FEWEST_TO_JUDGE, Survey

MOST_SPARSER = 2.0  # feet taken for metres are 3.3 times sparser
MOST_DENSER = 8.0  # thinning cures density, but not a scan of something else, or in kilometres
RETURN_FIELDS = ("return_number", "number_of_returns")

_DENSER_WITHOUT_REMARK = 2.5
_MOST_SHIFT, _MOST_STRETCH = 3.0, 8.0  # of a field's values, in the training data's deviations
_STEEPEST = 200.0  # height over width

log = logging.getLogger(__name__)


def only_inputs(cloud: Cloud, inputs: Inputs, name: object) -> Cloud:
    """The cloud with what the network takes and nothing else, under the model's names."""
    if inputs.colour and cloud.rgb is None:
        raise _lacks(name, COLOUR)
    fields = {}
    for field in inputs.fields:
        spelling = find_field(cloud, field.name)
        if spelling is None or not is_scalar(cloud.fields[spelling]):
            raise _lacks(name, field.name)
        fields[field.name] = cloud.fields[spelling].astype(np.float32)
    return Cloud(cloud.xyz, cloud.rgb if inputs.colour else None, fields)


def is_scalar(values: np.ndarray) -> bool:
    return values.ndim == 1 and values.dtype.kind in "biuf"


def varies(values: np.ndarray) -> bool:
    """Whether these tell any two points apart. Programs fill what they lack with one value, or NaN."""
    rows = values.reshape(len(values), -1)
    rows = rows[np.isfinite(rows).all(axis=1)]
    return bool((rows != rows[:1]).any())


def check_scan(found: Survey, preprocessing: Preprocessing, name: object) -> None:
    """`found` is the survey of `only_inputs`."""
    if found.points < FEWEST_TO_JUDGE:
        return
    check_not_degrees(found, name)
    _check_spacing(found.spacing, preprocessing, name)
    if found.sample.rgb is not None and not varies(found.sample.rgb):
        raise _lacks(name, COLOUR)
    for field in preprocessing.inputs.fields:
        _check_field(found.sample.fields[field.name], field, name)


def check_not_degrees(found: Survey, name: object) -> None:
    if not found.points:
        return
    low, high = np.quantile(found.sample.xyz, [0.02, 0.98], axis=0, method="nearest")  # without strays
    *widths, height = high - low
    if height > _STEEPEST * max(widths) > 0:
        raise InputError(
            f"{name} is {max(widths):.2g} units wide and {height:.3g} high, so x and y seem to be degrees. "
            "Project it first, to UTM for example."
        )


def _check_spacing(spacing: float | None, preprocessing: Preprocessing, name: object) -> None:
    trained = preprocessing.spacing
    if spacing is None or trained is None:
        return
    ours, theirs = length_text(spacing), length_text(trained)
    fact = f"The points of {name} are {ours} apart, and the model learned from points {theirs} apart."
    if not trained / MOST_DENSER <= spacing <= MOST_SPARSER * trained:
        raise InputError(
            f"{fact} If it is not in metres, say so with --units. If it is, train on scans like it, "
            "or use --force to label it all the same."
        )
    if spacing < trained / _DENSER_WITHOUT_REMARK:
        log.warning(f"{fact} It is thinned to match, which is right if both are in the same units.")


def _check_field(values: np.ndarray, field: ScaledField, name: object) -> None:
    values = values[np.isfinite(values)].astype(np.float64)
    if not values.any():  # programs fill what they lack with 0 or NaN
        raise _lacks(name, field.name)
    shift, stretch = abs(values.mean() - field.mean) / field.deviation, values.std() / field.deviation
    # Over open ground, every pulse or nearly every one has a single return.
    squeezed = stretch < 1 / _MOST_STRETCH and varies(values) and field.name not in RETURN_FIELDS
    if shift > _MOST_SHIFT or stretch > _MOST_STRETCH or squeezed:
        raise InputError(
            f"The {field.name} of {name} is {values.mean():.4g} ± {values.std():.3g}, and the model learned "
            f"from {field.mean:.4g} ± {field.deviation:.3g}. Rescale it, or train with --inputs "
            "that leave it out, or use --force to label it all the same."
        )


def _lacks(name: object, what: str) -> InputError:
    return InputError(
        f"This model was trained on {what}, and {name} has none. "
        f"Export the scan with its {what}, or train with --inputs that leave it out."
    )
