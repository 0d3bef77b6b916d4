"""Which inputs `fullpoint train` gives the network: those asked for, or those that every scan has."""

from collections.abc import Sequence

import numpy as np

from fullpoint.compatibility import RETURN_FIELDS, is_scalar, varies
from fullpoint.model_folder import ModelCard
from fullpoint.scans.collection import SurveyedScan
from fullpoint.scans.wishes import Wishes, items_of
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.fields import find_field, plain_name
from fullpoint_datasets.inputs import COLOUR, HEIGHT, POSITION, SWITCHES, Inputs, ScaledField

_USUAL_INPUTS = (HEIGHT, COLOUR, "intensity", *RETURN_FIELDS)


def input_names(wishes: Wishes, base: ModelCard | None, scans: Sequence[SurveyedScan]) -> list[str]:
    if wishes.inputs is not None:
        return [{"color": COLOUR, "rgb": COLOUR}.get(name, name) for name in items_of(wishes.inputs)]
    wanted = base.preprocessing.inputs.names if base else _USUAL_INPUTS
    names = []
    for name in wanted:
        if (lacking := _scan_without(name, scans)) is None:
            names.append(name)
        elif any(varies(_sample_of(name, scan)) for scan in scans):
            print(f"Training without {name}, which is missing or constant in {lacking.scan.path}.")
    return names or [HEIGHT]


def measured_inputs(names: list[str], scans: Sequence[SurveyedScan], label_field: str, unit: float) -> Inputs:
    if not names or {plain_name(label_field), "label"} & set(map(plain_name, names)):
        raise InputError("--inputs should name at least one input, and not the labels. Try height.")
    fields = []
    for name in dict.fromkeys(names):
        if lacking := _scan_without(name, scans):
            raise InputError(f"--inputs has {name!r}, which is missing or constant in {lacking.scan.path}.")
        if name not in SWITCHES:
            values = np.concatenate([_sample_of(name, scan) for scan in scans], dtype=np.float64)
            values = values[np.isfinite(values)]
            fields.append(ScaledField(name, float(values.mean()), float(values.std())))
    switches = {name: name in names for name in SWITCHES}
    return Inputs(**switches, fields=tuple(fields), unit=unit)


def _scan_without(name: str, scans: Sequence[SurveyedScan]) -> SurveyedScan | None:
    if name in (POSITION, HEIGHT):
        return None
    return next((scan for scan in scans if not varies(_sample_of(name, scan))), None)


def _sample_of(name: str, scan: SurveyedScan) -> np.ndarray:
    """An input that the scan lacks is all zero."""
    sample = scan.survey.sample
    if name == COLOUR and sample.rgb is not None:
        return sample.rgb
    spelling = find_field(sample, name)
    return sample.fields[spelling] if spelling and is_scalar(sample.fields[spelling]) else np.zeros(1)
